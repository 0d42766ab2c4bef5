"""A model before it is compiled, and how it travels to another process."""

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tenon import _core
from tenon._errors import Error, NotFoundError
from tenon._specs import Handle, TensorSpec

StrPath = str | os.PathLike[str]
PathOrBytes = StrPath | bytes | bytearray | memoryview


@dataclass(frozen=True)
class Entry:
    """A way into a model. The `graph_` specs have the graph's names, not the signature's."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    graph_inputs: tuple[TensorSpec, ...]
    graph_outputs: tuple[TensorSpec, ...]


def _file_identity(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does. It is empty if there is no file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _text_if_any(data: bytes) -> str | bytes:
    try:
        return data if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return data


class Source:
    def __init__(self, handle: Handle, max_memory: int = 0) -> None:
        self.handle, self._max_memory = handle, max_memory
        self.format, entries = _core.describe(handle)
        self.entries: dict[str | None, Entry] = {
            key: Entry(*(tuple(TensorSpec._from_core(*s) for s in side) for side in sides))
            for key, *sides in entries
        }
        self._data: bytes | None = None
        self._file: tuple[Path, tuple[int, ...]] | None = None

    @classmethod
    def load(cls, origin: PathOrBytes, max_memory: int = 0, mmap: bool = False) -> Self:
        if isinstance(origin, bytes | bytearray | memoryview):
            data = bytes(origin)
            source = cls(_core.load_bytes(data, max_memory), max_memory)
            source._data = data
        else:
            identity = _file_identity(Path(origin))
            source = cls(_core.load_file(os.fsencode(origin), max_memory, mmap), max_memory)
            source._file = Path(origin).absolute(), identity
        return source

    def entry(self, key: str | None) -> Entry:
        if key not in self.entries:
            known = ", ".join(f'"{name}"' for name in self.entries if name is not None) or "none"
            raise NotFoundError(f'no signature is called "{key}"; the model has {known}')
        return self.entries[key]

    def metadata(self) -> dict[str, str | bytes]:
        return {name: _text_if_any(data) for name, data in _core.metadata(self.handle)}

    def _self_contained_bytes(self) -> bytes | None:
        with contextlib.suppress(OSError, Error):
            if self._file:
                path, identity = self._file
                data = path.read_bytes()
                if _file_identity(path) == identity:
                    _core.load_bytes(data)  # refuses a model that refers to other files
                    return data
        return self._data

    def _as_files(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            _core.save(self.handle, os.fsencode(Path(folder, "model.json")))
            return {file.name: file.read_bytes() for file in Path(folder).iterdir()}

    def limited_to(self, max_memory: int) -> "Source":
        """A limit belongs to the runtime that a model was made in, so this makes a copy."""
        return _from_files(self._as_files(), max_memory) if max_memory else self

    def __reduce__(self) -> tuple[Any, ...]:
        """Carries the contents, since the receiver may see other files."""
        if (data := self._self_contained_bytes()) is not None:
            return Source.load, (data, self._max_memory)
        return _from_files, (self._as_files(), self._max_memory)


def _from_files(files: dict[str, bytes], max_memory: int = 0) -> Source:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        handle = _core.load_file(os.fsencode(Path(folder, "model.json")), max_memory)
        return Source(handle, max_memory)
