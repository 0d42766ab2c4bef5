"""Makes a model in memory."""

import functools
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack, overload

import numpy as np
import numpy.typing as npt

from tenon import _core
from tenon._arrays import as_array, element_type, is_untyped
from tenon._errors import ArgumentError, NotFoundError
from tenon._model import Model, Options, Settings, count_argument, max_memory_of
from tenon._source import Source
from tenon._specs import Handle, Quantization, TensorSpec

Rounding = Literal["fixed_point", "half_even"]
OutputType = tuple[npt.DTypeLike, Quantization | None]

_ROUNDINGS = ["fixed_point", "half_even"]
# The values of tn_attr_type that need converting.
_ONE_OF, _DTYPE, _INTS, _GRAPH, _FLOATS = 4, 5, 6, 9, 10


@dataclass(frozen=True, eq=False)
class Value:
    """An input, a constant or a node's output, with its inferred type."""

    spec: TensorSpec
    _builder: "Builder" = field(repr=False)
    _handle: Handle = field(repr=False)


@dataclass(eq=False)
class Graph:
    """A subgraph. It can be used once its `with` block has ended."""

    _builder: "Builder" = field(repr=False)
    _handle: Handle | None = field(default=None, repr=False)


@functools.cache
def _operators() -> dict[str, tuple[int, dict[str, tuple[int, list[str]]]]]:
    return {
        name: (number, {attribute: (kind, choices) for attribute, kind, choices in attributes})
        for name, number, attributes in _core.operators()
    }


def choose(what: str, choice: str, choices: Sequence[str]) -> int:
    if choice not in choices:
        raise ArgumentError(f"{what} is one of {', '.join(choices)}, not {choice!r}")
    return choices.index(choice)


def _type_fields(
    dtype: npt.DTypeLike,
    quantization: Quantization | None,
    shape: Sequence[int | None] | None = None,
    kind: int = 0,
) -> tuple[Any, ...]:
    dims = None if shape is None else tuple(shape)
    return element_type(dtype), kind, dims, quantization and quantization._to_core()


def _default_dtype(contents: Any) -> np.dtype[Any]:
    dtype = as_array(contents).dtype
    return np.dtype(np.float32) if is_untyped(contents) and dtype.kind == "f" else dtype


class Builder:
    """Checks each node as it is added. After a node is refused, the builder is of no more use."""

    def __init__(self) -> None:
        self._open_handle: Handle | None = _core.builder_create()

    @property
    def _handle(self) -> Handle:
        if self._open_handle is None:
            raise ArgumentError("the builder has finished")
        return self._open_handle

    def _value(self, handle: Handle, spec: tuple[Any, ...]) -> Value:
        return Value(TensorSpec._from_core(*spec), self, handle)

    def _handle_of(self, part: Value | Graph, kind: type[Value | Graph] = Value) -> Handle:
        if not isinstance(part, kind):
            raise ArgumentError(f"expected a {kind.__name__.lower()}, not {part!r}")
        if part._builder is not self:
            raise ArgumentError(f"{part!r} does not come from this builder")
        if part._handle is None:
            raise ArgumentError("the graph is still open")
        return part._handle

    def input(
        self,
        name: str,
        dtype: npt.DTypeLike,
        shape: Sequence[int | None] | None,
        *,
        quantization: Quantization | None = None,
        sequence: bool = False,
        optional: bool = False,
    ) -> Value:
        fields = _type_fields(dtype, quantization, shape, sequence + 2 * optional)
        return self._value(*_core.builder_input(self._handle, name, fields))

    def constant(
        self,
        contents: Any,
        dtype: npt.DTypeLike | None = None,
        *,
        name: str = "",
        quantization: Quantization | None = None,
    ) -> Value:
        """Python's floats become float32 and its integers int64, unless `dtype` is given."""
        fields = _type_fields(_default_dtype(contents) if dtype is None else dtype, quantization)
        return self._value(*_core.builder_contents(self._handle, name, fields, contents, False))

    def variable(self, name: str, initial: Any, *, quantization: Quantization | None = None) -> int:
        """Returns the `variable` attribute for ReadVariable and WriteVariable."""
        fields = _type_fields(_default_dtype(initial), quantization)
        return int(_core.builder_contents(self._handle, name, fields, initial, True))

    def output(self, name: str, value: Value) -> None:
        _core.builder_output(self._handle, name, self._handle_of(value))

    def _attribute(self, op: str, name: str, value: Any) -> Any:
        known = _operators()[op][1]
        if name not in known:
            raise NotFoundError(f"{op} has no attribute {name!r}, only {list(known)}")
        kind, choices = known[name]
        if kind == _ONE_OF:
            return choose(f"{op}'s {name}", value, choices)
        if kind == _DTYPE:
            return element_type(value)
        if kind == _INTS:
            return np.array([operator.index(item) for item in value], np.int64).tobytes()
        if kind == _FLOATS:
            return np.array([float(item) for item in value], np.float32).tobytes()
        return self._handle_of(value, Graph) if kind == _GRAPH else value

    def _operand(self, operand: Any) -> Handle | None:
        if operand is None:
            return None
        return self._handle_of(operand if isinstance(operand, Value) else self.constant(operand))

    @overload
    def node(self, op: str, /, *inputs: Any, outputs: None = None, **more: Any) -> Value: ...
    @overload
    def node(self, op: str, /, *inputs: Any, outputs: int, **more: Any) -> tuple[Value, ...]: ...
    def node(
        self,
        op: str,
        /,
        *inputs: Any,
        outputs: int | None = None,
        name: str | None = None,
        types: Sequence[OutputType] = (),
        rounding: Rounding = "fixed_point",
        **attributes: Any,
    ) -> Value | tuple[Value, ...]:
        """Adds a node, and returns its first output, or a tuple if `outputs` gives their number.

        Arrays and numbers among the inputs become constants, and None is an absent input. `types`
        has a dtype and a quantization for each output, where the inputs do not imply them.
        """
        if op not in _operators():
            raise NotFoundError(f"there is no operator {op!r}")
        if types and outputs not in (None, len(types)):
            raise ArgumentError(f"{outputs} outputs need as many types, not {len(types)}")
        made = _core.builder_node(
            self._handle,
            _operators()[op][0],
            choose("rounding", rounding, _ROUNDINGS),
            name,
            {key: self._attribute(op, key, value) for key, value in attributes.items()},
            tuple(self._operand(operand) for operand in inputs),
            count_argument("outputs", outputs or 0),
            tuple(_type_fields(*output_type) for output_type in types),
        )
        values = tuple(self._value(*fields) for fields in made)
        return values[0] if outputs is None and values else values

    @contextmanager
    def graph(self, name: str | None = None) -> Iterator[Graph]:
        """Within the block, everything is added to a new graph, which sees no outer values."""
        _core.builder_open_graph(self._handle, name)
        graph = Graph(self)
        yield graph
        graph._handle = _core.builder_close_graph(self._handle)

    def signature(self, key: str, graph: Graph | None = None) -> None:
        """Names a graph, or else the main one, as a way into the model."""
        handle = self._handle_of(graph, Graph) if graph else None
        _core.builder_signature(self._handle, key, handle)

    def finish(self, **options: Unpack[Options]) -> Model:
        """Compiles the model, with the options of `tenon.load`."""
        handle, self._open_handle = self._handle, None
        source = Source(_core.builder_finish(handle)).limited_to(max_memory_of(options))
        return Model._compile(source, Settings.parse(source, options))
