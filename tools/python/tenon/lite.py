"""Stands in for tflite_runtime.interpreter, ai_edge_litert.interpreter and tf.lite."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tenon import _core, _switch
from tenon._arrays import Array, conform, encode_strings
from tenon._errors import Error, ModelError
from tenon._model import Model, Settings
from tenon._source import Entry, Source, StrPath
from tenon._specs import Shape, TensorSpec

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]


def install() -> None:
    """Makes tflite_runtime and ai_edge_litert give Tenon, in this process and those it starts."""
    _switch.install("lite", ["ai_edge_litert", "tflite_runtime"])


class OpResolverType(enum.Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2  # selects Tenon's interpreter backend
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: object = None) -> None:
    """Always raises ValueError, which is how programs learn to go on without their delegate."""
    raise ValueError(f"Tenon cannot load the delegate {library}; it has backends of its own")


def _stand_in(shape: Shape) -> tuple[int, ...]:
    """TensorFlow Lite shows an unknown dimension as 1."""
    return tuple(1 if dim is None else dim for dim in shape or ())


def _loosened(partial: Shape, shape: tuple[int, ...]) -> Shape:
    if partial is None:
        return None
    if len(partial) != len(shape):
        return shape
    return tuple(old if old == new else None for old, new in zip(partial, shape, strict=True))


def _details(spec: TensorSpec, index: int, shape: tuple[int, ...]) -> dict[str, Any]:
    quant = spec.quantization
    scales, zero_points = (quant.scales, quant.zero_points) if quant else ((), ())
    signature = shape if spec.shape is None else [-1 if dim is None else dim for dim in spec.shape]
    return {
        "name": spec.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(signature if -1 in signature else shape, np.int32),
        "dtype": np.bytes_ if spec.element_type == "string" else spec.dtype.type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": quant.axis if quant else 0,
            "block_size": quant.block_size if quant else 0,
        },
        "sparsity_parameters": {},
    }


def _blank(shape: tuple[int, ...], spec: TensorSpec) -> Array:
    is_text = spec.element_type == "string"
    return np.full(shape, b"", object) if is_text else np.zeros(shape, spec.dtype)


def _as_lite(array: Array) -> Array:
    """LiteRT gives strings as bytes."""
    if array.dtype != object:
        return array
    shape, texts = encode_strings(array, "")
    return np.array(texts, object).reshape(shape)


class _Graph:
    """One graph's executable, and its tensors: the inputs, and then the outputs."""

    def __init__(self, model: Model, entry: Entry) -> None:
        self.model = model
        self.input_count = len(entry.inputs)
        self.specs = entry.graph_inputs + entry.graph_outputs
        self.tensors = [_blank(_stand_in(spec.shape), spec) for spec in self.specs]
        self.compiled_for = tuple(spec.shape for spec in entry.inputs)

    def details(self, index: int) -> dict[str, Any]:
        return _details(self.specs[index], index, self.tensors[index].shape)

    def resize(self, index: int, shape: tuple[int, ...]) -> bool:
        changes: bool = shape != self.tensors[index].shape
        if changes:
            self.tensors[index] = _blank(shape, self.specs[index])
        return changes

    def fit(self, inputs: Sequence[Array]) -> None:
        """Any input may be resized, whatever the model declares. A dimension that has been is
        compiled as unknown, so that resizing it again costs no further compile."""
        shapes = tuple(map(_loosened, self.compiled_for, (array.shape for array in inputs)))
        if shapes != self.compiled_for:
            settings = replace(self.model._settings, shapes=shapes)
            self.model = Model._compile(self.model._source, settings, self.model)
            self.compiled_for = shapes

    def allocate(self) -> None:
        inputs = self.tensors[: self.input_count]
        self.fit(inputs)
        try:
            shapes = self.model._prepare(*inputs)
        except ModelError:
            # Only a run can tell, if a shape depends on an input that is still all zeros.
            if not any(array.dtype.kind == "i" and array.itemsize > 2 for array in inputs):
                raise
            return
        for index, shape in enumerate(shapes, self.input_count):
            self.resize(index, _stand_in(shape))


class SignatureRunner:
    """Called with arrays by name, of any shapes that the model can take."""

    def __init__(self, graph: _Graph, entry: Entry) -> None:
        self._graph = graph
        self._entry = entry

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        names = [spec.name for spec in self._entry.inputs]
        if inputs.keys() != set(names):
            raise ValueError(f"the signature takes {names}, not {list(inputs)}")
        arrays = [conform(inputs[s.name], s.element_type, s.name) for s in self._entry.inputs]
        self._graph.fit(arrays)
        results = [_as_lite(result) for result in self._graph.model._run(*arrays)]
        self._graph.tensors[:] = [*arrays, *results]
        return {spec.name: array for spec, array in zip(self._entry.outputs, results, strict=True)}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {spec.name: self._graph.details(i) for i, spec in enumerate(self._entry.inputs)}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        outputs = enumerate(self._entry.outputs, self._graph.input_count)
        return {spec.name: self._graph.details(index) for index, spec in outputs}


class Interpreter(_core.Slots):
    """Only inputs and outputs have tensor indices: take them from the details."""

    def __init__(
        self,
        model_path: StrPath | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
    ) -> None:
        origin = model_content if model_path is None else model_path
        if origin is None or (model_path is not None and model_content is not None):
            raise ValueError("give either model_path or model_content")
        if experimental_delegates or experimental_preserve_all_tensors:
            raise ValueError("Tenon takes no delegates, and does not keep intermediate tensors")
        if num_threads is not None and num_threads < 1 and num_threads != -1:
            raise ValueError(f"num_threads cannot be {num_threads}")
        backend = "interpreter" if experimental_op_resolver_type.name == "BUILTIN_REF" else "cpu"
        threads = 0 if num_threads == -1 else num_threads or 1  # one is LiteRT's default
        try:
            self._source = Source.load(origin)
            settings = Settings.parse(self._source, {"backends": backend, "threads": threads})
            self._main = _Graph(Model._compile(self._source, settings), self._source.entry(None))
        except Error as error:
            raise ValueError(str(error)) from error
        self._tensors = self._main.tensors
        self._runners: dict[str, SignatureRunner] = {}
        self._allocated = False

    def _check_index(self, index: int) -> None:
        if not 0 <= index < len(self._tensors):
            raise ValueError(f"there is no tensor {index}; take indices from the details")

    def get_input_details(self) -> list[dict[str, Any]]:
        return self.get_tensor_details()[: self._main.input_count]

    def get_output_details(self) -> list[dict[str, Any]]:
        return self.get_tensor_details()[self._main.input_count :]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        if subgraph_index != 0:
            raise ValueError("only the main graph's tensors can be listed")
        return [self._main.details(index) for index in range(len(self._tensors))]

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False
    ) -> None:
        if not 0 <= input_index < self._main.input_count:
            raise ValueError(f"tensor {input_index} is not an input")
        shape = tuple(int(dim) for dim in tensor_size)
        declared = self._main.specs[input_index].shape
        if strict and _loosened(declared, shape) != declared:
            raise RuntimeError(f"with strict, only the unknown dimensions of {declared} can change")
        if self._main.resize(input_index, shape):
            self._allocated = False
            self._let_go()

    def _hold_tensors(self) -> None:
        """Lets the base class serve set_tensor, invoke and get_tensor, until a shape changes."""
        self._let_go()
        self._hold(self._main.model, tuple(self._tensors))

    def allocate_tensors(self) -> None:
        self._main.allocate()
        self._allocated = True
        self._hold_tensors()

    def _set_tensor(self, tensor_index: int, value: Any) -> None:
        self._check_index(tensor_index)
        if not self._allocated:
            raise ValueError("the tensor is unallocated; call allocate_tensors first")
        tensor, spec = self._tensors[tensor_index], self._main.specs[tensor_index]
        array = conform(value, spec.element_type, spec.name)
        if array.shape != tensor.shape:
            raise ValueError(f"tensor {tensor_index} has shape {tensor.shape}, not {array.shape}")
        tensor[...] = array

    def _get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        self._check_index(tensor_index if subgraph_index == 0 else -1)
        return self._tensors[tensor_index].copy()

    def _invoke(self) -> None:
        if not self._allocated:
            raise RuntimeError("the model is not ready; call allocate_tensors first")
        self._replace_outputs(self._main.model._run(*self._tensors[: self._main.input_count]))

    def _replace_outputs(self, outputs: Sequence[Array]) -> None:
        self._tensors[self._main.input_count :] = map(_as_lite, outputs)
        self._hold_tensors()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor. Call it again when the shape has changed."""
        self._check_index(tensor_index)
        return lambda: self._tensors[tensor_index].view()

    def reset_all_variables(self) -> None:
        self._main.model.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {
                "inputs": sorted(spec.name for spec in entry.inputs),
                "outputs": sorted(spec.name for spec in entry.outputs),
            }
            for key, entry in self._source.entries.items()
            if key is not None
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        if signature_key is None:
            keys = self._main.model.signatures
            if len(keys) != 1:
                raise ValueError(f"give a signature_key: the model has {len(keys)} signatures")
            signature_key = keys[0]
        if signature_key not in self._runners:
            entry = self._source.entry(signature_key)
            graph = _Graph(self._main.model.signature(signature_key), entry)
            self._runners[signature_key] = SignatureRunner(graph, entry)
        return self._runners[signature_key]


if __name__ == "__main__":
    _switch.main("tenon.lite", install)
