"""OrtValue, which here is a NumPy array and what NumPy cannot say of it."""

import ctypes
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tenon._arrays import Array
from tenon.ort import _errors, _types

_ANY_MEMORY = ctypes.c_char * sys.maxsize  # one type for all sizes, since ctypes keeps each


@dataclass(frozen=True)
class OrtDevice:
    name: str = "cpu"
    index: int = 0

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        return cls(ort_device_name, device_id)

    def device_id(self) -> int:
        return self.index

    def device_type(self) -> int:
        return 0 if self.name == "cpu" else 1


def check_device(device_type: str | OrtDevice) -> None:
    name = device_type.name if isinstance(device_type, OrtDevice) else device_type
    if name.lower() != "cpu":
        raise _errors.lacking(f'device "{name}", only "cpu"')


class OrtValue:
    """A tensor; or, as an output, a list for a sequence, or None for an absent optional."""

    def __init__(self, contents: Any, number: Any = None) -> None:
        """`number` is that of ONNX's element type. Programs pass another value's `_ortvalue`."""
        is_value = isinstance(contents, OrtValue)
        self._contents: Any = contents._contents if is_value else contents
        self._number: int = contents._number if is_value else number

    def _get_c_value(self) -> Self:
        return self

    _ortvalue = property(_get_c_value)

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """Shares the array's memory, if that is dense."""
        check_device(device_type)
        return cls.ortvalue_from_numpy_with_onnx_type(numpy_obj, _types.number_of(numpy_obj.dtype))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        storage = _types.STORAGE[_types.number_of(onnx_element_type)]
        if data.itemsize != storage.itemsize:
            name = _types.TENSOR_NAMES[onnx_element_type]
            raise _errors.InvalidArgument(f"an array of {data.dtype} cannot hold a {name}")
        dense = np.require(data, data.dtype.newbyteorder("="), ["C", "A", "E"])
        return cls(dense.view(storage), onnx_element_type)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> Self:
        check_device(device_type)
        number = _types.number_of(element_type)
        return cls(np.zeros(shape, _types.STORAGE[number]), number)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    @classmethod
    def _at_address(cls, element_type: Any, shape: Sequence[int], address: int) -> Self:
        number = _types.number_of(element_type)
        if not address and 0 not in shape:
            raise _errors.InvalidArgument("the buffer's address is 0")
        memory: Any = _ANY_MEMORY.from_address(address) if address else None
        return cls(np.ndarray(shape, _types.STORAGE[number], memory), number)

    @classmethod
    def _from_result(cls, result: Any, number: int) -> Self:
        if number == _types.BFLOAT16 and isinstance(result, np.ndarray):
            result = np.asarray(result.view(np.uint32) >> 16, np.uint16)
        return cls(result, number)

    def _as_input(self) -> Any:
        """A model takes and gives bfloat16 as float32."""
        if self._number == _types.BFLOAT16 and self.is_tensor():
            return np.asarray(self._contents.astype(np.uint32) << 16, np.uint32).view(np.float32)
        return self._contents

    def _tensor(self) -> Array:
        if not isinstance(self._contents, np.ndarray):
            raise _errors.InvalidArgument("the value is not a tensor")
        return self._contents

    def numpy(self) -> Array:
        """Shares the value's memory."""
        if self._number == _types.BFLOAT16:
            raise _errors.NotImplemented("NumPy has no bfloat16")
        return self._tensor()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor().__dlpack_device__()

    def update_inplace(self, data: "Array | OrtValue") -> None:
        given = data if isinstance(data, OrtValue) else self.ortvalue_from_numpy(data)
        source, target = given._tensor(), self._tensor()
        if (given._number, source.size) != (self._number, target.size):
            ours, theirs = (f"{value.data_type()} {value.shape()}" for value in (self, given))
            raise _errors.InvalidArgument(f"the value is {ours}, and cannot take {theirs}")
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        return self._tensor().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        name = _types.TENSOR_NAMES[self._number]
        return f"seq({name})" if self.is_tensor_sequence() else name

    def element_type(self) -> int:
        return self._number

    def tensor_size_in_bytes(self) -> int:
        return self._tensor().nbytes

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._contents, list)


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
