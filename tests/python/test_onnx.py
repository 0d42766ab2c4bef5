import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
import tenon
from numpy.testing import assert_array_equal
from onnx.backend.test.runner import Runner
from tenon import onnx_backend, ort

MODEL = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17], producer_name: "test", model_version: 300,
     metadata_props: ["character": "aé"]>
    two (float[batch, 2] x) => (float[batch, 2] negated, int64[2] shape) {
        negated = Neg(x)
        shape = Shape(x)
    }
""")
X = np.float32([[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize("from_file", [False, True])
def test_a_session(from_file, tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    origin = tmp_path / "model.onnx" if from_file else MODEL.SerializeToString()
    session = ort.InferenceSession(origin, options, providers=[("CPUExecutionProvider", {})])
    assert session.get_inputs() == [ort.NodeArg("x", "tensor(float)", ["batch", 2])]
    assert session.get_outputs()[1] == ort.NodeArg("shape", "tensor(int64)", [2])
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.version) == ("test", "two", 300)
    assert meta.custom_metadata_map == {"character": "aé"}
    assert_array_equal(session.run(None, {"x": X})[0], -X)
    assert [result.tolist() for result in session.run(["shape"], {"x": [[1, 2]]})] == [[1, 2]]
    with pytest.raises(ValueError, match='no output is called "y"'):
        session.run(["y"], {"x": X})


def test_metadata_is_read_and_saved(tmp_path):
    described = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17], producer_name: "test", producer_version: "2.1",
         domain: "org.example", doc_string: "Reshapes", metadata_props: ["producer": "own", "e": ""]>
        main (float[rows] w, float[2, width] x, int64[rank] s) => (float[tall, ?] y)
        <float[1] w = {2}> {
            scaled = Mul(x, w)
            y = Reshape(scaled, s)
        }
    """)
    expected = {
        "name": "main",
        "description": "Reshapes",
        "domain": "org.example",
        "producer": "test",
        "producer_version": "2.1",
        "custom.producer": "own",
        "custom.e": "",
        "initializer.0.name": "w",
        "initializer.0.type": "f32",
        "initializer.0.shape": "-1",
        "initializer.0.dimension.0": "rows",
        "input.0.dimension.1": "width",
        "input.1.dimension.0": "rank",
        "output.0.dimension.0": "tall",
    }
    model = tenon.load(described.SerializeToString())
    assert model.metadata == expected
    model.save(tmp_path / "model.json")
    assert tenon.load(tmp_path / "model.json").metadata == expected
    session = ort.InferenceSession(described.SerializeToString())
    assert session.get_outputs()[0].shape == ["tall", None]


@pytest.mark.parametrize("rank", ["2", "rank"])
def test_an_output_has_the_sizes_that_the_file_declares(rank):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        main (float[n] x, int64[{rank}] s) => (float[rows, 5] y) {{ y = Reshape(x, s) }}
    """)
    assert ort.InferenceSession(model.SerializeToString()).get_outputs()[0].shape == ["rows", 5]


def test_threads_share_a_session():
    with pytest.warns(UserWarning, match="CUDA"):
        session = ort.InferenceSession(MODEL.SerializeToString(), None, ["CUDAExecutionProvider"])
    inputs = [np.full((rows * 100, 2), rows, np.float32) for rows in range(100)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: session.run(["negated"], {"x": x})[0], inputs)
    assert all(np.array_equal(y, -x) for x, y in zip(inputs, results, strict=True))


def test_external_weights_are_pickled(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[3,2] y) {y = Mul(x, w)}'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(X, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert_array_equal(pickle.loads(pickle.dumps(tenon.load(tmp_path / "m.onnx")))([2, 2]), 2 * X)


def test_the_backend_interface():
    assert onnx_backend.supports_device("CPU") and not onnx_backend.supports_device("CUDA")
    assert onnx_backend.is_compatible(MODEL)
    results = onnx_backend.prepare(MODEL, "CPU", rtol=1e-3).run([X])
    Runner.assert_similar_outputs([-X, np.int64([3, 2])], results, rtol=0, atol=0)
    assert_array_equal(results["negated"], -X)


def test_one_node_and_a_type_that_numpy_lacks():
    node = onnx.helper.make_node("Transpose", ["x"], ["y"])
    x = X.astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    (y,) = onnx_backend.run_node(node, [x], opset_version=21)
    assert (y.dtype, y.tolist()) == (x.dtype, X.T.tolist())
