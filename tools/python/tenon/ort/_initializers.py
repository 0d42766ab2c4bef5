"""Puts other weights into an ONNX model. The field numbers are those of onnx.proto."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from tenon._arrays import Array
from tenon._errors import ArgumentError, FileError, FormatError
from tenon._source import StrPath
from tenon.ort._types import NUMBERS

_IR_VERSION, _MODEL_GRAPH = 1, 7
_NODE, _INITIALIZER, _INPUT, _SPARSE_INITIALIZER = 1, 5, 11, 15  # of a graph
_OUTPUT, _OP_TYPE, _ATTRIBUTE = 2, 4, 5  # of a node
_SUBGRAPH = 6  # of an attribute
_INPUT_NAME = 1
_DIMS, _DATA_TYPE, _NAME, _RAW_DATA, _EXTERNAL_DATA, _IS_EXTERNAL = 1, 2, 8, 9, 13, 14

Piece = bytes | memoryview  # a message is written as a list of these, so that weights move once


def _read_number(data: memoryview, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each field's number, its contents, and the whole of it."""
    end = 0
    while (start := end) < len(message):
        key, at = _read_number(message, start)
        if key & 7 == 2:
            size, at = _read_number(message, at)
            end = at + size
        else:
            end = _read_number(message, at)[1] if key & 7 == 0 else at + {1: 8, 5: 4}[key & 7]
        if end > len(message):
            raise IndexError
        yield key >> 3, message[at:end], message[start:end]


def _all(message: memoryview, wanted: int) -> list[memoryview]:
    return [contents for number, contents, _ in _fields(message) if number == wanted]


def _text(message: memoryview, number: int) -> str:
    return b"".join(_all(message, number)[-1:]).decode(errors="replace")


def _numbers(message: memoryview, number: int) -> list[int]:
    data, at, numbers = memoryview(b"".join(_all(message, number))), 0, []
    while at < len(data):
        value, at = _read_number(data, at)
        numbers.append(value)
    return numbers


def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def _field(number: int, pieces: list[Piece]) -> list[Piece]:
    return [_varint(number << 3 | 2), _varint(sum(map(len, pieces))), *pieces]


def _tensor(name: str, array: Array) -> list[Piece]:
    if array.dtype.name not in NUMBERS:
        raise ArgumentError(f'initializer "{name}" cannot be an array of {array.dtype.name}')
    header = [*((_DIMS, dim) for dim in array.shape), (_DATA_TYPE, NUMBERS[array.dtype.name])]
    data = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1).view(np.uint8)
    return [
        *(_varint(number << 3) + _varint(value) for number, value in header),
        *_field(_NAME, [name.encode()]),
        *_field(_RAW_DATA, [data.data]),
    ]


def _constant_name(number: int, contents: memoryview) -> str | None:
    """ONNX Runtime counts sparse tensors and Constant nodes among the initializers."""
    if number == _INITIALIZER:
        return _text(contents, _NAME)
    if number == _SPARSE_INITIALIZER:
        return _text(_all(contents, 1)[0], _NAME)
    is_constant = number == _NODE and _text(contents, _OP_TYPE) == "Constant"
    return _text(contents, _OUTPUT) if is_constant else None


def _check_alike(name: str, tensor: memoryview, array: Array) -> None:
    shape, data_type = tuple(_numbers(tensor, _DIMS)), _numbers(tensor, _DATA_TYPE)[-1]
    dtype = next((key for key, value in NUMBERS.items() if value == data_type), "another type")
    if (dtype, shape) != (array.dtype.name, array.shape):
        given = f"{array.dtype.name} {array.shape}"
        raise ArgumentError(f'initializer "{name}" is {dtype} {shape} in the model, not {given}')


class _Rewriter:
    def __init__(
        self, arrays: Mapping[str, Array], fed: Collection[str], path: Path | None
    ) -> None:
        self._arrays, self._fed, self._path = arrays, fed, path
        self._depth = 0  # of subgraphs
        self.replaced: set[str] = set()

    def graphs_within(self, message: memoryview, *numbers: int) -> list[Piece]:
        """Copies a message, and rewrites the graphs that the field numbers lead to."""
        if not numbers:
            return [piece for field in _fields(message) for piece in self._graph_field(*field)]
        pieces: list[Piece] = []
        for number, contents, whole in _fields(message):
            leads_on = number == numbers[0]
            pieces += (
                _field(number, self.graphs_within(contents, *numbers[1:])) if leads_on else [whole]
            )
        return pieces

    def _graph_field(self, number: int, contents: memoryview, whole: memoryview) -> list[Piece]:
        name = _constant_name(number, contents)
        if name in self._fed and not self._depth:
            return []
        if name and name in self._arrays:
            if number == _INITIALIZER:
                _check_alike(name, contents, self._arrays[name])
            self.replaced.add(name)
            return _field(_INITIALIZER, _tensor(name, self._arrays[name]))
        if number == _NODE:
            self._depth += 1
            node = self.graphs_within(contents, _ATTRIBUTE, _SUBGRAPH)
            self._depth -= 1
            return _field(number, node)
        if number == _INITIALIZER and self._path and any(_numbers(contents, _IS_EXTERNAL)):
            return _field(number, _with_data_inside(contents, self._path))
        return [whole]


def _with_data_inside(tensor: memoryview, model: Path) -> list[Piece]:
    """The result is loaded from memory, where it cannot refer to other files."""
    place = {_text(entry, 1): _text(entry, 2) for entry in _all(tensor, _EXTERNAL_DATA)}
    path = (model.parent / place["location"]).resolve()
    folders = model.parent.resolve(), model.resolve().parent
    if not (any(map(path.is_relative_to, folders)) and path.is_file()):
        raise FileError(f"{place['location']!r} is not a file in the model's folder")
    data = np.memmap(path, mode="r").data[int(place.get("offset", 0)) :]
    outside = _EXTERNAL_DATA, _IS_EXTERNAL
    kept = [whole for number, _, whole in _fields(tensor) if number not in outside]
    return [*kept, *_field(_RAW_DATA, [data[: int(place.get("length", len(data)))]])]


def replace(
    origin: StrPath | bytes, arrays: Mapping[str, Array], fed: Collection[str] = ()
) -> tuple[bytes, set[str]]:
    """The model with those arrays as its initializers, and the names that it had a use for.

    The initializers that are to be `fed` are left out, which makes inputs of them.
    """
    data, path = (origin, None) if isinstance(origin, bytes) else (b"", Path(origin))
    rewriter = _Rewriter(arrays, fed, path)
    try:
        pieces = rewriter.graphs_within(
            memoryview(path.read_bytes() if path else data), _MODEL_GRAPH
        )
    except ArgumentError:
        raise
    except OSError as error:
        raise FileError(str(error)) from error
    except (LookupError, ValueError, RecursionError) as error:
        raise FormatError("the model is damaged, or is not an ONNX model") from error
    return b"".join(pieces), rewriter.replaced


def overridable(origin: StrPath | bytes) -> dict[str, tuple[int, list[int]]]:
    """The element type and shape of each initializer that is an input too, if it is ONNX."""
    with contextlib.suppress(LookupError, ValueError, OSError):
        model = (
            memoryview(origin) if isinstance(origin, bytes) else np.memmap(origin, mode="r").data
        )
        if _numbers(model, _IR_VERSION)[-1] >= 4:  # before that, every initializer was an input
            fields = list(_fields(_all(model, _MODEL_GRAPH)[-1]))
            inputs = {_text(info, _INPUT_NAME) for number, info, _ in fields if number == _INPUT}
            return {
                name: (_numbers(tensor, _DATA_TYPE)[-1], _numbers(tensor, _DIMS))
                for number, tensor, _ in fields
                if number == _INITIALIZER and (name := _text(tensor, _NAME)) in inputs
            }
    return {}
