"""A session's compiled models.

Most runs use the declared one. A run that feeds an initializer, or gives a shape to a scalar as ONNX
Runtime allows, has another, which is compiled when it is first needed.
"""

import contextlib
import threading
from collections.abc import Collection
from typing import Any

import numpy as np

from tenon import _model
from tenon._errors import Error
from tenon._model import Model, Options, Settings
from tenon._source import Source
from tenon.ort._metadata import NodeArg
from tenon.ort._origin import Origin

Inputs = dict[str, Any]
Shapes = frozenset[tuple[str, tuple[int | None, ...]]]  # of scalars, by their names


class Program:
    """A model serves one run at a time, so this has as many clones as have ever run at once."""

    def __init__(self, source: Source, options: Options, shapes: Shapes = frozenset()) -> None:
        options = {**options, "shapes": {**options.get("shapes", {}), **dict(shapes)}}
        self.first = _model._compile(source, Settings.parse(source, options))
        self.idle = [self.first]
        self.shaped = {name for name, _ in shapes}

    def take(self) -> Model:
        """Append it to `idle` afterwards."""
        try:
            return self.idle.pop()
        except IndexError:
            return self.first.clone()

    def output_ranks(self, inputs: Inputs) -> list[int | None]:
        model = self.first.clone()
        shapes = model._prepare(*(inputs.get(spec.name) for spec in model.inputs))
        return [None if shape is None else len(shape) for shape in shapes]


class Programs:
    def __init__(
        self, origin: Origin, source: Source, options: Options, initializers: Collection[NodeArg]
    ) -> None:
        self._origin, self._options = origin, options
        self._initializers = frozenset(arg.name for arg in initializers)
        self.declared = Program(source, options)
        self._scalars = [spec.name for spec in source.entry(None).inputs if spec.shape == ()]
        self._scalars += [arg.name for arg in initializers if not arg.shape]
        self._by_form = {(frozenset[str](), Shapes()): self.declared}
        self._lock = threading.Lock()  # over compiling

    def find(self, inputs: Inputs) -> Program:
        """Also makes scalars of the inputs that the program takes so."""
        fed = self._initializers.intersection(inputs)
        shapes = {n: shape for n in self._scalars if (shape := np.shape(inputs.get(n, 0)))}
        if not (fed or shapes):
            return self.declared
        forms = frozenset(
            (name, shape if set(shape) == {1} else (None,) * len(shape))
            for name, shape in shapes.items()
        )
        program = self._by_form.get((fed, forms))
        if program is None:
            with self._lock:
                program = self._settle(fed, forms, inputs)
        inputs.update(_as_scalars(inputs, shapes.keys() - program.shaped))
        return program

    def _compile(self, fed: frozenset[str], forms: Shapes) -> Program:
        if (fed, forms) in self._by_form:
            return self._by_form[fed, forms]
        source = self._origin.load(sorted(fed)) if fed else self.declared.first._source
        return Program(source, self._options, forms)

    def _settle(self, fed: frozenset[str], forms: Shapes, inputs: Inputs) -> Program:
        """One element of a higher rank is taken as the scalar, unless its rank reaches an output.

        That spares a second copy of the packed weights.
        """
        singles = {name for name, shape in forms if None not in shape}
        others = frozenset(form for form in forms if form[0] not in singles)
        chosen = plain = self._by_form[fed, others] = self._compile(fed, others)
        # Some operators take only a scalar, where ONNX Runtime's take any one element.
        with contextlib.suppress(Error):
            exact = self._compile(fed, forms)
            ours = plain.output_ranks(inputs | _as_scalars(inputs, singles))
            ranks = zip(exact.output_ranks(inputs), ours, strict=True)
            if any(None not in pair and pair[0] != pair[1] for pair in ranks):
                chosen = exact
        self._by_form[fed, forms] = chosen
        return chosen


def _as_scalars(inputs: Inputs, names: Collection[str]) -> Inputs:
    return {name: _only_element(inputs[name]) for name in names}


def _only_element(value: Any) -> Any:
    if isinstance(value, list | tuple):  # these have no element type, and are given the input's
        return _only_element(value[0])
    return np.reshape(value, ()) if np.ndim(value) else value
