"""Reads what describes an ONNX model and has no part in running it: metadata and axis names."""

import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

Data = bytes | mmap.mmap
Span = tuple[int, int]


@dataclass
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 2**63 - 1  # as ONNX Runtime reports a model without one
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class _Message:
    """A protobuf message within a file that the library has already accepted."""

    def __init__(self, data: Data, span: Span) -> None:
        self._data, self._span = data, span

    def _varint(self, at: int) -> tuple[int, int]:
        number = shift = 0
        while self._data[at] & 0x80:
            number |= (self._data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
        return number | self._data[at] << shift, at + 1

    def _fields(self, wanted: int) -> Iterator[int | Span]:
        at, end = self._span
        while at < end:
            key, at = self._varint(at)
            if key & 7 in (1, 5):
                at += 8 if key & 7 == 1 else 4
                continue
            number, at = self._varint(at)
            if key >> 3 == wanted:
                yield (at, at + number) if key & 7 == 2 else number
            at += number if key & 7 == 2 else 0

    def messages(self, number: int, *deeper: int) -> Iterator["_Message"]:
        for span in self._fields(number):
            if isinstance(span, tuple):
                message = _Message(self._data, span)
                yield from message.messages(*deeper) if deeper else [message]

    def text(self, *path: int) -> str:
        spans = [message._span for message in self.messages(*path)]
        return self._data[slice(*spans[-1])].decode(errors="replace") if spans else ""

    def integer(self, number: int, default: int) -> int:
        return next((value for value in self._fields(number) if isinstance(value, int)), default)


def _describe(data: Data) -> tuple[ModelMetadata, dict[str, list[str]]]:
    model = _Message(data, (0, len(data)))  # the field numbers are those of onnx.proto
    metadata = ModelMetadata(
        producer_name=model.text(2),
        graph_name=model.text(7, 2),
        domain=model.text(4),
        description=model.text(6),
        graph_description=model.text(7, 10),
        version=model.integer(5, ModelMetadata.version),
        custom_metadata_map={entry.text(1): entry.text(2) for entry in model.messages(14)},
    )
    axis_names = {
        value.text(1): [dim.text(2) for dim in value.messages(2, 1, 2, 1)]
        for value in (*model.messages(7, 11), *model.messages(7, 12))
    }
    return metadata, axis_names


def describe(origin: str | os.PathLike[str] | bytes) -> tuple[ModelMetadata, dict[str, list[str]]]:
    """The metadata, and for each input and output its axes' names, empty where there is none."""
    if isinstance(origin, bytes):
        return _describe(origin)
    with open(origin, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return _describe(data)
