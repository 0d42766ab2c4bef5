"""Element types, under ONNX's numbers and ONNX Runtime's names."""

from typing import Any

import numpy as np

from tenon.ort._errors import InvalidArgument

# ONNX's number, ONNX Runtime's name, Tenon's, and NumPy's (or that of the ml_dtypes package).
_TYPES = (
    (1, "float", "f32", "float32"),
    (2, "uint8", "u8", "uint8"),
    (3, "int8", "i8", "int8"),
    (4, "uint16", "u16", "uint16"),
    (5, "int16", "i16", "int16"),
    (6, "int32", "i32", "int32"),
    (7, "int64", "i64", "int64"),
    (8, "string", "string", "object"),
    (9, "bool", "bool", "bool"),
    (10, "float16", "f16", "float16"),
    (11, "double", "f64", "float64"),
    (12, "uint32", "u32", "uint32"),
    (13, "uint64", "u64", "uint64"),
    (14, "complex64", "c64", "complex64"),
    (15, "complex128", "c128", "complex128"),
    (16, "bfloat16", "bf16", "bfloat16"),
    (21, "uint4", "u4", "uint4"),
    (22, "int4", "i4", "int4"),
)
STRING, BFLOAT16 = 8, 16
TENSOR_NAMES = {number: f"tensor({name})" for number, name, _, _ in _TYPES}
FROM_TENON = {name: number for number, _, name, _ in _TYPES}
TO_TENON = {number: name for name, number in FROM_TENON.items()}

# The types whose elements are whole bytes, by NumPy's names; and the arrays that hold their bits.
NUMBERS = {name: number for number, _, _, name in _TYPES if number <= BFLOAT16 and number != STRING}
STORAGE = {number: np.dtype(name.replace("bfloat", "uint")) for name, number in NUMBERS.items()}
STORAGE_BY_NAME = {TENSOR_NAMES[number]: dtype for number, dtype in STORAGE.items()}
_BY_DTYPE = {dtype: number for number, dtype in STORAGE.items() if number != BFLOAT16}


def number_of(element_type: Any) -> int:
    """Takes one of ONNX's numbers, or whatever NumPy takes for a type."""
    if isinstance(element_type, int):
        number = element_type
    else:
        dtype = np.dtype(element_type)
        number = _BY_DTYPE.get(dtype) or NUMBERS.get(dtype.name, 0)
    if number not in STORAGE:
        raise InvalidArgument(f"there are no buffers of the element type {element_type}")
    return number
