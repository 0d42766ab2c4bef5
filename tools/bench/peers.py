"""Each runtime behind one interface, at its best settings for latency.

Making an engine loads the runtime, and `open` loads a model. A session's `invoke` is the thinnest
call that the runtime's Python package has for running on inputs that are already in place.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from suite import Array, Workload


@dataclass
class Session:
    invoke: Callable[[], object]
    outputs: Callable[[], list[Array]]  # of the latest run, in the model's order
    close: Callable[[], None] = lambda: None


class Engine(Protocol):
    version: str
    formats: tuple[str, ...]

    def open(self, workload: Workload, threads: int) -> Session: ...


class LiteRt:
    """The interpreter, which hands what it can to XNNPACK by default."""

    formats: tuple[str, ...] = (".tflite",)

    def __init__(self) -> None:
        self.module = importlib.import_module("ai_edge_litert.interpreter")
        self.version: str = importlib.import_module("ai_edge_litert").__version__

    def open(self, workload: Workload, threads: int) -> Session:
        interpreter = self.module.Interpreter(model_path=str(workload.path), num_threads=threads)
        inputs = list(zip(interpreter.get_input_details(), workload.inputs, strict=True))
        for detail, array in inputs:
            if tuple(detail["shape"]) != array.shape:
                interpreter.resize_tensor_input(detail["index"], array.shape)
        interpreter.allocate_tensors()
        for detail, array in inputs:
            interpreter.set_tensor(detail["index"], array)
        outputs = interpreter.get_output_details()
        return Session(
            interpreter._interpreter.Invoke,  # skips the wrapper's checks, written in Python
            lambda: [interpreter.get_tensor(detail["index"]) for detail in outputs],
        )


class OnnxRuntime:
    """All graph optimisations, with inputs and outputs bound ahead of the run."""

    formats: tuple[str, ...] = (".onnx",)

    def __init__(self) -> None:
        self.module = importlib.import_module("onnxruntime")
        self.module.disable_telemetry_events()
        self.version: str = self.module.__version__

    def open(self, workload: Workload, threads: int) -> Session:
        options = self.module.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.graph_optimization_level = self.module.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.log_severity_level = 3
        session = self.module.InferenceSession(
            str(workload.path), options, providers=["CPUExecutionProvider"]
        )
        binding = session.io_binding()
        for name, array in zip(workload.input_names, workload.inputs, strict=True):
            binding.bind_cpu_input(name, array)
        for name in workload.output_names:
            binding.bind_output(name)
        return Session(
            functools.partial(session.run_with_iobinding, binding), binding.copy_outputs_to_cpu
        )


class OpenVino:
    """The latency hint and static shapes, in f32 where it would otherwise choose bf16."""

    formats: tuple[str, ...] = (".tflite", ".onnx")

    def __init__(self) -> None:
        # The package imports its model converter if it can, and that sends usage statistics.
        modules: dict[str, Any] = sys.modules
        modules["openvino.tools.ovc"] = None
        self.module = importlib.import_module("openvino")
        self.core = self.module.Core()
        self.core.get_versions("CPU")  # loads the plugin
        self.version: str = self.module.__version__.split("-")[0]

    @staticmethod
    def in_order(ports: list[Any], names: list[str]) -> list[int]:
        """The position among `ports` of each name, since they may be in another order."""
        positions = {name: i for i, port in enumerate(ports) for name in port.get_names()}
        return [positions.get(name, i) for i, name in enumerate(names)]

    def open(self, workload: Workload, threads: int) -> Session:
        model = self.core.read_model(workload.path)
        inputs = dict(
            zip(self.in_order(model.inputs, workload.input_names), workload.inputs, strict=True)
        )
        if any(port.partial_shape.is_dynamic for port in model.inputs):
            model.reshape({i: self.module.PartialShape(list(a.shape)) for i, a in inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": 1,
            "ENABLE_HYPER_THREADING": True,
        }
        compiled = self.core.compile_model(model, "CPU", settings)
        request = compiled.create_infer_request()
        for index, array in inputs.items():
            request.get_input_tensor(index).data[...] = array
        outputs = self.in_order(compiled.outputs, workload.output_names)
        native: Any = super(self.module.InferRequest, request)  # skips the Python wrapper
        return Session(
            functools.partial(native.infer, {}, True, False),
            lambda: [np.array(request.get_output_tensor(index).data) for index in outputs],
        )


PEERS: dict[str, type[LiteRt | OnnxRuntime | OpenVino]] = {
    "litert": LiteRt,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
}
