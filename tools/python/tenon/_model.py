"""A compiled model. The call itself is in the extension."""

import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypedDict, Unpack

from tenon import _core, _maps
from tenon._errors import ArgumentError, NotFoundError
from tenon._source import PathOrBytes, Source, StrPath
from tenon._specs import Shape, TensorSpec


class Backend(NamedTuple):
    name: str
    version: str
    description: str
    file: str
    problem: str | None  # why it cannot be used


class Node(NamedTuple):
    op: str
    name: str
    source_index: int  # in the model's file


class Placement(NamedTuple):
    node: Node
    backend: str
    reason: str  # why the backends preferred to that one did not get the node


class Step(NamedTuple):
    """The work of one kernel, which covers several nodes if they were fused. Sums over calls."""

    backend: str
    kernel: str
    nodes: tuple[Node, ...]
    calls: int
    nanoseconds: int
    multiply_adds: int


class Options(TypedDict, total=False):
    backends: str | Sequence[str]
    threads: int
    signature: str | None
    shapes: Mapping[str, Sequence[int | None]]
    placement: str | None
    fallback: bool
    profile: bool
    timeout: float
    max_memory: int | None
    disabled_passes: str | None


def count_argument(name: str, value: int, bits: int = 32) -> int:
    if not 0 <= operator.index(value) < 2**bits:
        raise ArgumentError(f"{name} cannot be {value}")
    return operator.index(value)


def max_memory_of(options: Options) -> int:
    return count_argument("max_memory", options.get("max_memory") or 0, bits=64)


@dataclass(frozen=True)
class Settings:
    """Options, checked and with the defaults filled in."""

    backends: tuple[str, ...]
    signature: str | None
    shapes: tuple[Shape, ...]  # none, or one for each input
    placement: str | None
    threads: int
    fallback: bool
    profile: bool
    timeout: float
    disabled_passes: str | None = None

    @classmethod
    def parse(cls, source: Source, options: Options) -> Self:
        for unknown in options.keys() - Options.__optional_keys__:
            raise TypeError(f"there is no option {unknown!r}")
        names = [spec.name for spec in source.entry(options.get("signature")).inputs]
        shapes = {name: tuple(shape) for name, shape in options.get("shapes", {}).items()}
        for unknown in shapes.keys() - names:
            raise NotFoundError(f'no input is called "{unknown}"; the model has {names}')
        backends, timeout = options.get("backends", ()), options.get("timeout", 0)
        if not timeout >= 0:  # NaN too; either would silently mean no limit
            raise ArgumentError(f"timeout cannot be {timeout}")
        return cls(
            (backends,) if isinstance(backends, str) else tuple(backends),
            options.get("signature"),
            tuple(shapes.get(name) for name in names) if shapes else (),
            options.get("placement"),
            count_argument("threads", options.get("threads", 0)),
            options.get("fallback", True),
            options.get("profile", False),
            timeout,
            options.get("disabled_passes"),
        )

    def to_core(self) -> tuple[Any, ...]:
        choice = self.backends, self.signature, self.shapes, self.placement
        running = self.threads, self.fallback, self.profile, self.timeout
        return *choice, *running, self.disabled_passes


class Model(_core.Executable):
    """A compiled model, with its state. It comes from `load` or `Builder.finish`.

    Call it with its inputs, by position or by name. It returns its output, or a tuple if it has
    several. Threads that share one take turns; `clone` lets them run at once.
    """

    _source: Source
    _settings: Settings

    @classmethod
    def _compile(cls, source: Source, settings: Settings, sibling: "Model | None" = None) -> Self:
        handle = _core.compile(source.handle, settings.to_core(), sibling)
        lock = sibling._lock() if sibling else None
        return cls(handle, lock, _core.has_variables(source.handle))._describe(source, settings)

    def _describe(self, source: Source, settings: Settings) -> Self:
        self._source, self._settings = source, settings
        return self

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        specs = self._source.entry(self._settings.signature).inputs
        shapes = self._settings.shapes or (None,) * len(specs)
        return tuple(
            spec if shape is None else replace(spec, shape=shape)
            for spec, shape in zip(specs, shapes, strict=True)
        )

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """As the model's file declares them."""
        return self._source.entry(self._settings.signature).outputs

    @property
    def format(self) -> str:
        return self._source.format

    @property
    def metadata(self) -> dict[str, str | bytes]:
        """What the file says of the model, under the C API's names. Only binary data is bytes."""
        return self._source.metadata()

    @property
    def signatures(self) -> tuple[str, ...]:
        return tuple(key for key in self._source.entries if key is not None)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """A call with names on both sides."""
        results = self._run(**inputs)
        return {spec.name: result for spec, result in zip(self.outputs, results, strict=True)}

    def signature(self, key: str) -> Self:
        """Compiles another way into the model, which shares this one's state."""
        return self._compile(self._source, replace(self._settings, signature=key, shapes=()), self)

    def clone(self) -> Self:
        """Shares the compiled programs and packed weights, and starts with fresh state."""
        clone = type(self)(self._clone(), None, _core.has_variables(self._source.handle))
        return clone._describe(self._source, self._settings)

    def profile(self, *, reset: bool = False) -> list[Step]:
        """The steps that have run, if the model was loaded with `profile=True`."""
        if not self._settings.profile:
            raise ArgumentError("the model was not loaded with profile=True")
        return [
            Step(backend, kernel, tuple(Node(*node) for node in nodes), *counts)
            for backend, kernel, nodes, *counts in self._counters(bool(reset))
        ]

    def placements(self) -> list[Placement]:
        """Where each node of the compiled graph runs."""
        return [Placement(Node(*node), *rest) for node, *rest in self._placements()]

    def save(self, path: StrPath) -> None:
        """Writes Tenon's JSON form, with large constants in a .safetensors file beside it."""
        name = os.fsdecode(path)
        if name.lower().endswith((".onnx", ".ort", ".tflite", ".circle", ".gguf", ".task")):
            raise ArgumentError(f"{name}: save writes the JSON form, so name the file .json")
        _core.save(self._source.handle, os.fsencode(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._source, self._settings, self.save_state())

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{spec.name}: {spec.element_type} {spec.shape}" for spec in side)
            for side in (self.inputs, self.outputs)
        )
        text = f"<tenon.Model ({inputs}) -> ({outputs})>"
        # The names come from the file, and a prompt sends this straight to a terminal.
        return "".join(letter if letter.isprintable() else "?" for letter in text)


class _ModelWithMaps(Model):
    """Takes a dictionary for a map, and gives a list of them for a sequence of maps."""

    def _describe(self, source: Source, settings: Settings) -> Self:
        super()._describe(source, settings)
        metadata, specs = source.metadata(), self.inputs
        keys = _maps.keys_by_index(metadata, "input")
        self._map_inputs = [(i, spec, keys[i]) for i, spec in enumerate(specs) if i in keys]
        self._output_keys = _maps.keys_by_index(metadata, "output")
        return self

    def _run(self, /, *inputs: Any, **named_inputs: Any) -> tuple[Any, ...]:
        given = list(inputs)
        for index, spec, keys in self._map_inputs:
            if index < len(given):
                given[index] = _maps.to_rows(given[index], keys, spec)
            elif spec.name in named_inputs:
                named_inputs[spec.name] = _maps.to_rows(named_inputs[spec.name], keys, spec)
        return tuple(
            _maps.to_maps(result, self._output_keys[i]) if i in self._output_keys else result
            for i, result in enumerate(super()._run(*given, **named_inputs))
        )

    def __call__(self, /, *inputs: Any, **named_inputs: Any) -> Any:
        results = self._run(*inputs, **named_inputs)
        return results[0] if len(results) == 1 else results


def _compile(source: Source, settings: Settings) -> Model:
    metadata = source.metadata()
    has_maps = any(_maps.keys_by_index(metadata, side) for side in ("input", "output"))
    return (_ModelWithMaps if has_maps else Model)._compile(source, settings)


def _unpickle(source: Source, settings: Settings, state: bytes) -> Model:
    model = _compile(source, settings)
    model.restore_state(state)
    return model


def load(model: PathOrBytes, *, mmap: bool = False, **options: Unpack[Options]) -> Model:
    """Loads and compiles a TFLite, Circle, ONNX or JSON model, from a path or from its bytes.

    With `mmap` the files are mapped rather than read, and must not change while the model lives.
    """
    source = Source.load(model, max_memory_of(options), mmap)
    return _compile(source, Settings.parse(source, options))


def list_bundle(path: StrPath) -> list[str]:
    """The models in a MediaPipe .task bundle. `load(Path(path, name))` loads one."""
    return _core.list_bundle(os.fsencode(path))


def backends() -> list[Backend]:
    """Every backend that can be found, whether it works or not."""
    return [Backend(*fields) for fields in _core.backends()]
