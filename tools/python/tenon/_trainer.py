"""Trains the float32 weights of an ordinary model."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, NamedTuple

from tenon import _core
from tenon._arrays import Array, as_array, element_type
from tenon._builder import choose
from tenon._errors import ArgumentError
from tenon._model import Model, count_argument, load
from tenon._source import PathOrBytes, StrPath

# In the order of the C enums, after their defaults.
_LOSSES = ["mse", "mae", "cross_entropy", "sparse_cross_entropy", "binary_cross_entropy"]
_SCORES = ["probabilities", "logits"]
_OPTIMIZERS = ["sgd", "adam", "adamw"]


class Metrics(NamedTuple):
    """Means over the rows."""

    rows: int
    loss: float
    accuracy: float
    mse: float
    mae: float


class Epoch(NamedTuple):
    training: Metrics  # each row as it was before its update
    validation: Metrics | None


class Progress(NamedTuple):
    steps: int
    epochs: int  # that are complete
    current: Metrics  # over the rows of the epoch under way


def _enum(what: str, choice: str | None, choices: Sequence[str]) -> int:
    return 0 if choice is None else 1 + choose(what, choice, choices)


def _columns(x: Any, y: Any) -> tuple[tuple[str, Array], ...]:
    arrays = [as_array(column) for column in (*(x if isinstance(x, tuple) else [x]), y)]
    return tuple((element_type(array.dtype), array) for array in arrays)


class Trainer:
    """Works on its own copy of the weights, with the backends that the model was loaded with.

    An option left at None, or a count left at 0, takes the library's default. In the methods, `x`
    is an array of rows, or a tuple of them if the model has several inputs, and `y` holds the
    targets.
    """

    def __init__(
        self,
        model: Model | PathOrBytes,
        *,
        loss: str | None = None,
        scores: Literal["probabilities", "logits"] | None = None,
        output: int = 0,
        optimizer: Literal["sgd", "adam", "adamw"] | None = None,
        learning_rate: float | None = None,
        momentum: float = 0,
        weight_decay: float | None = None,
        betas: tuple[float | None, float | None] | None = None,
        epsilon: float | None = None,
        clip_norm: float = 0,
        weights: str | Sequence[str] = (),
        last_layers: int = 0,
        biases_only: bool = False,
        batch_size: int = 0,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        compiled = model if isinstance(model, Model) else load(model)
        beta1, beta2 = (None, None) if betas is None else betas
        rates = (learning_rate, weight_decay, beta1, beta2, epsilon)  # as the TN_GIVEN_ bits
        options = (
            count_argument("output", output),
            _enum("loss", loss, _LOSSES),
            _enum("scores", scores, _SCORES),
            _enum("optimizer", optimizer, _OPTIMIZERS),
            tuple(0 if rate is None else rate for rate in rates),
            sum(1 << bit for bit, rate in enumerate(rates) if rate is not None),
            momentum,
            clip_norm,
            (weights,) if isinstance(weights, str) else tuple(weights),
            count_argument("last_layers", last_layers),
            biases_only,
            count_argument("batch_size", batch_size),
            seed,
            shuffle,
        )
        settings = compiled._settings.to_core()
        self._handle = _core.trainer_create(compiled._source.handle, settings, options)
        self._lock = threading.RLock()  # fit's callback comes back in
        self._fitting = False
        self._process = os.getpid()

    def _turn(self) -> AbstractContextManager[object]:
        """The lock, unless a fork left its holder behind."""
        if self._process != os.getpid():
            if not self._lock.acquire(blocking=False):
                raise ArgumentError("another thread was using the trainer when the process forked")
            self._process = os.getpid()
            self._lock.release()
        return self._lock

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._turn():
            return function(self._handle, *arguments)

    @contextmanager
    def _updating(self) -> Iterator[None]:
        with self._turn():
            if self._fitting:
                raise ArgumentError("fit's callback cannot train or restore")
            self._fitting = True
            try:
                yield
            finally:
                self._fitting = False

    def fit(
        self,
        x: Any,
        y: Any,
        *,
        epochs: int = 0,
        validation: tuple[Any, Any] | None = None,
        callback: Callable[["Trainer"], object] | None = None,
    ) -> list[Epoch]:
        """Goes on until `epochs` are complete, counting earlier ones, and returns the history.

        `callback` runs after each batch. It may evaluate, checkpoint, save and set the learning
        rate, and ends the fit by raising an exception.
        """
        with self._updating():
            _core.trainer_fit(
                self._handle,
                _columns(x, y),
                _columns(*validation) if validation else (),
                count_argument("epochs", epochs),
                None if callback is None else lambda: callback(self),
            )
            return self.history

    def step(self, x: Any, y: Any) -> Metrics:
        """Updates the weights once, with all the rows. The metrics are from before the update."""
        with self._updating():
            return Metrics(*_core.trainer_step(self._handle, _columns(x, y)))

    def gradients(self, x: Any, y: Any) -> dict[str, Array]:
        """The gradient of the loss for each weight. Updates nothing."""
        with self._updating():
            _core.trainer_differentiate(self._handle, _columns(x, y))
            return self._named(gradients=True)

    def evaluate(self, x: Any, y: Any) -> Metrics:
        return Metrics(*self._call(_core.trainer_evaluate, _columns(x, y)))

    def _named(self, gradients: bool) -> dict[str, Array]:
        named: dict[str, Array] = {}
        for index, (name, array) in enumerate(self._call(_core.trainer_weights, gradients)):
            named[name if name and name not in named else f"{name}#{index}"] = array
        return named

    @property
    def weights(self) -> dict[str, Array]:
        """Copies of the tensors that train, in the layout of the model's file."""
        return self._named(gradients=False)

    @property
    def history(self) -> list[Epoch]:
        return [
            Epoch(Metrics(*training), Metrics(*validation) if validation[0] else None)
            for training, validation in self._call(_core.trainer_history)
        ]

    @property
    def progress(self) -> Progress:
        steps, epochs, current, _ = self._call(_core.trainer_status)
        return Progress(steps, epochs, Metrics(*current))

    @property
    def learning_rate(self) -> float:
        return float(self._call(_core.trainer_status)[-1])

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._call(_core.trainer_set_learning_rate, rate)

    def checkpoint(self, path: StrPath) -> None:
        """Writes the weights, the optimizer's state and the progress."""
        self._call(_core.trainer_checkpoint, os.fsencode(path))

    def restore(self, path: StrPath) -> None:
        with self._updating():
            _core.trainer_restore(self._handle, os.fsencode(path))

    def save(self, path: StrPath) -> None:
        """Writes the model with its present weights: in its own format, or JSON if it was built."""
        self._call(_core.trainer_save, os.fsencode(path))
