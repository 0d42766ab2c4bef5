"""Element types, and the slow path for arguments that cannot be used as they are."""

from typing import Any

import numpy as np
import numpy.typing as npt

from tenon._errors import ArgumentError

Array = npt.NDArray[Any]

# By Tenon's names. The last three have no NumPy type, so a wider one stands in.
_NUMPY_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(numpy_name)
    for name, numpy_name in {
        **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
        **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
        **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
        "bool": "bool",
        "c64": "complex64",
        "c128": "complex128",
        "string": "object",
        "bf16": "float32",
        "i4": "int8",
        "u4": "uint8",
    }.items()
}
_NARROW_NAMES = {"bfloat16": "bf16", "int4": "i4", "uint4": "u4"}  # as ml_dtypes has them
_NARROW_RANGES = {"i4": (-8, 7), "u4": (0, 15)}


def numpy_dtype(element_type: str) -> np.dtype[Any]:
    return _NUMPY_DTYPES[element_type]


def element_type(dtype: npt.DTypeLike) -> str:
    """Tenon's name for a NumPy type. The strings "bfloat16", "int4" and "uint4" work too."""
    name = dtype if isinstance(dtype, str) and dtype in _NARROW_NAMES else np.dtype(dtype).name
    if name not in _NARROW_NAMES and np.dtype(dtype).kind in "UST":
        return "string"
    for known, numpy_type in _NUMPY_DTYPES.items():
        if numpy_type.name == name:
            return known
    if name not in _NARROW_NAMES:
        raise ArgumentError(f"there are no tensors of {name}")
    return _NARROW_NAMES[name]


def as_array(value: Any) -> Array:
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return np.from_dlpack(value)
    return np.asarray(memoryview(value) if isinstance(value, bytes) else value)


def is_untyped(value: object) -> bool:
    """Whether it is made of Python's numbers, which take on the type that is needed."""
    return not isinstance(value, np.generic) and isinstance(
        value, int | float | complex | list | tuple | range
    )


def _from_numbers(value: Any, dtype: np.dtype[Any]) -> Array:
    natural = np.asarray(value)
    if natural.size and natural.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
        raise ValueError("not all of it is numbers")
    with np.errstate(invalid="ignore"):
        array = natural.astype(dtype)
    if dtype.kind in "biu" and not np.array_equal(array, natural):
        raise ValueError("its numbers do not fit")
    return array


def conform(value: Any, wanted: str, name: str) -> Array:
    """A dense, aligned array in the machine's byte order. An array's type is never changed."""
    if wanted == "string":
        shape, texts = encode_strings(value, name)
        return np.array(texts, object).reshape(shape)
    dtype = numpy_dtype(wanted)
    try:
        array = _from_numbers(value, dtype) if is_untyped(value) else as_array(value)
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise ArgumentError(f'"{name}" takes an array of {dtype.name}: {error}') from error
    if array.dtype.name != dtype.name and _NARROW_NAMES.get(array.dtype.name) != wanted:
        raise ArgumentError(f'"{name}" takes {dtype.name}, not {array.dtype.name}')
    array = np.require(array, dtype, ["C", "A", "E"])
    if wanted in _NARROW_RANGES:
        low, high = _NARROW_RANGES[wanted]
        if ((array < low) | (array > high)).any():
            raise ArgumentError(f'"{name}" takes numbers from {low} to {high}')
    return array


def encode_strings(value: Any, name: str) -> tuple[tuple[int, ...], list[bytes]]:
    """The shape and the elements of an array of str or bytes."""
    array = np.asarray(value, dtype=object)
    texts = []
    for item in array.flat:
        if not isinstance(item, str | bytes):
            raise ArgumentError(f'"{name}" takes strings, not {type(item).__name__}')
        texts.append(item.encode(errors="surrogateescape") if isinstance(item, str) else item)
    return array.shape, texts


def decode_strings(shape: tuple[int, ...], texts: list[bytes]) -> Array:
    """An array of str, as ONNX Runtime gives. Bytes that are not UTF-8 survive a round trip."""
    strings = [text.decode(errors="surrogateescape") for text in texts]
    return np.array(strings, dtype=object).reshape(shape)
