"""ONNX's backend interface: `onnx.backend.test.BackendTest(tenon.onnx_backend)`.

Unlike the rest of Tenon, this module needs the `onnx` package.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import onnx
from onnx.backend.base import namedtupledict

from tenon._errors import Error, UnsupportedError
from tenon._model import Model, Options, load

__all__ = ["PreparedModel", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

# NumPy lacks these, and ONNX has types of its own for them.
_NARROW_TYPES = {
    "bf16": onnx.TensorProto.BFLOAT16,
    "i4": onnx.TensorProto.INT4,
    "u4": onnx.TensorProto.UINT4,
}


def _narrowed(result: Any, element_type: str) -> Any:
    if result is None or element_type not in _NARROW_TYPES:
        return result
    if isinstance(result, list):
        return [_narrowed(item, element_type) for item in result]
    return result.astype(onnx.helper.tensor_dtype_to_np_dtype(_NARROW_TYPES[element_type]))


class PreparedModel:
    def __init__(self, model: Model) -> None:
        self._model = model
        names = [spec.name for spec in model.outputs]
        self._result_type: Callable[..., tuple[Any, ...]] = namedtupledict("Outputs", names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list or a dictionary of inputs, or one array. Results index by name too."""
        if isinstance(inputs, Mapping):
            results = self._model._run(**inputs)
        else:
            results = self._model._run(*(inputs if isinstance(inputs, list | tuple) else [inputs]))
        types = [spec.element_type for spec in self._model.outputs]
        return self._result_type(*map(_narrowed, results, types))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(
    model: onnx.ModelProto, device: str = "CPU", **options: Unpack[Options]
) -> PreparedModel:
    if not supports_device(device):
        raise UnsupportedError(f'there is no device "{device}"; choose one with backends=...')
    # The test runner passes its tolerances here too.
    known: Any = {key: value for key, value in options.items() if key in Options.__optional_keys__}
    return PreparedModel(load(model.SerializeToString(), **known))


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **options: Unpack[Options]) -> bool:
    try:
        prepare(model, device, **options)
    except Error as error:
        return not isinstance(error, UnsupportedError)  # other faults are for `prepare` to show
    return True


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Unpack[Options]
) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any] | Mapping[str, Any],
    device: str = "CPU",
    outputs_info: object = None,
    opset_version: int | None = None,
    **options: Unpack[Options],
) -> tuple[Any, ...]:
    helper = onnx.helper
    if not isinstance(inputs, Mapping):
        inputs = dict(zip(filter(None, node.input), inputs, strict=True))
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    graph = helper.make_graph(
        [node],
        node.op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    opset = helper.make_opsetid(node.domain, opset_version or onnx.defs.onnx_opset_version())
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device, **options)
