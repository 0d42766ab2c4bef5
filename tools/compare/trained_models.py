"""Trains models on the digits with `tenon train`, and runs what it wrote in LiteRT or ONNX Runtime.

The exit status is 1 unless each has learnt, and gives Tenon's accuracy and loss there.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from cases import ROOT, Array, reference_session, tenon
from onnx import helper, numpy_helper

DIGITS = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared")) / "digits"
LEAST_ACCURACY = 0.8


class Network:
    """An ONNX model of one image, written a node at a time, with random weights."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def weight(self, *shape: int, mean: float = 0) -> str:
        return self.constant(self.random.normal(mean, 0.2, shape).astype(np.float32))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.constant(np.array(shape)))

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", x, self.weight(inputs, outputs))
        return self.node("Add", self.weight(outputs), product)

    def finish(self, features: str, count: int) -> Any:
        features = self.reshape(features, 1, count)
        scores = self.node("Gemm", features, self.weight(10, count), self.weight(10), transB=1)
        output = self.node("Softmax", scores)
        ports = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
            for name, shape in (("image", [1, 8, 8, 1]), (output, [1, 10]))
        ]
        graph = helper.make_graph(self.nodes, "digits", ports[0], ports[1], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def convolutional() -> Any:
    n = Network()
    x = n.node("Transpose", "image", perm=[0, 3, 1, 2])
    x = n.node("Conv", x, n.weight(8, 1, 3, 3), pads=[1, 1, 1, 1])
    statistics = n.weight(8), n.weight(8, mean=1)
    x = n.node("BatchNormalization", x, n.weight(8, mean=1), n.weight(8), *statistics)
    x = n.node("MaxPool", n.node("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    return n.finish(x, 128)


def recurrent() -> Any:
    n = Network()
    weights = n.weight(2, 32, 8), n.weight(2, 32, 8), n.weight(2, 64)
    rows = n.reshape("image", 8, 1, 8)
    return n.finish(n.node("LSTM", rows, *weights, hidden_size=8, direction="bidirectional"), 128)


def attentive() -> Any:
    n = Network()
    x = n.dense(n.reshape("image", 1, 8, 8), 8, 16)
    keys = n.node("Transpose", n.dense(x, 16, 16), perm=[0, 2, 1])
    mask = n.constant(np.triu(np.full((8, 8), -1e4, np.float32), 1))
    shares = n.node("Softmax", n.node("Add", n.node("MatMul", n.dense(x, 16, 16), keys), mask))
    x = n.node("Add", x, n.node("MatMul", shares, n.dense(x, 16, 16)))
    return n.finish(n.node("LayerNormalization", x, n.weight(16, mean=1), n.weight(16)), 128)


def probabilities(model: Path, images: Array) -> Array:
    if model.suffix == ".onnx":
        session = reference_session(model)
        return np.concatenate([session.run(None, {"image": image[None]})[0] for image in images])
    interpreter = Interpreter(str(model))
    return np.asarray(interpreter.get_signature_runner()(image=images)["probabilities"])


def check(model: Path, folder: Path) -> bool:
    trained = folder / f"trained_{model.name}"
    files = {"--x": "x_train", "--y": "y_train", "--val-x": "x_test", "--val-y": "y_test"}
    data = [f"{option}={DIGITS / name}.npy" for option, name in files.items()]
    result = tenon("train", model, *data, "--lr=0.005", "--epochs=5", "-o", trained, "--json")
    if result.returncode:
        print(f"FAIL {model.name}: {result.stderr.strip()}")
        return False
    report = json.loads(result.stdout)
    labels = np.load(DIGITS / "y_test.npy")
    theirs = probabilities(trained, np.load(DIGITS / "x_test.npy"))
    accuracy = float(np.mean(theirs.argmax(axis=1) == labels))
    loss = float(-np.mean(np.log(theirs[np.arange(len(labels)), labels])))
    ours = report["val_accuracy"][-1], report["val_loss"][-1]
    good = accuracy > LEAST_ACCURACY and np.allclose((accuracy, loss), ours, rtol=1e-4)
    print(
        f"{'ok  ' if good else 'FAIL'} {model.name}: {len(report['weights'])} tensors trained;"
        f" accuracy {ours[0]:.4f} in Tenon and {accuracy:.4f} there, loss {ours[1]:.5f} and"
        f" {loss:.5f}"
    )
    return bool(good)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models = [DIGITS / "mlp.tflite", DIGITS / "cnn.tflite"]
        for make in (convolutional, recurrent, attentive):
            models.append(folder / f"{make.__name__}.onnx")
            onnx.save(make(), models[-1])
        models.append(folder / "external_data.onnx")
        onnx.save(convolutional(), models[-1], save_as_external_data=True, size_threshold=100)
        verdicts = [check(model, folder) for model in models]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
