"""Writes loop.ort beside this script. Needs onnx and onnxruntime."""

from pathlib import Path

import onnx.parser
import onnxruntime

MODEL = """
<ir_version: 10, opset_import: ["": 18], metadata_props: ["purpose": "test"]>
main (float[batch, 2] x) => (float[batch, 2] y, string[batch] label)
<float[2, 2] w = {1, 0, 1, -1}, float[2] b = {0, 1}, int64 n = {3}, string[2] s = {"no", "yes"}> {
    g = Gemm <transB = 0> (x, w, b)
    h = LeakyRelu <alpha = 0.5> (g)
    y = Loop <body = body (int64 i, bool go, float[batch, 2] v) => (bool on, float[batch, 2] u) {
        on = Identity (go)
        u = Add (v, x)
    }> (n, , h)
    best = ArgMax <axis = 1, keepdims = 0> (y)
    label = Gather (s, best)
}
"""

options = onnxruntime.SessionOptions()
options.optimized_model_filepath = str(Path(__file__).with_name("loop.ort"))
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
onnxruntime.InferenceSession(onnx.parser.parse_model(MODEL).SerializeToString(), options)
