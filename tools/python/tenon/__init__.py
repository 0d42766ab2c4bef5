"""Runs and trains neural-network models: `tenon.load(path)(x)`."""

from tenon._builder import Builder, Graph, Value
from tenon._core import VERSION as __version__
from tenon._errors import (
    ArgumentError,
    BackendError,
    CancelledError,
    DivergedError,
    Error,
    FileError,
    FormatError,
    LimitError,
    ModelError,
    ModelWarning,
    NotFoundError,
    TimedOutError,
    UnsupportedError,
)
from tenon._model import Backend, Model, Node, Placement, Step, backends, list_bundle, load
from tenon._specs import Quantization, TensorSpec
from tenon._trainer import Epoch, Metrics, Progress, Trainer

__all__ = [
    "ArgumentError",
    "Backend",
    "BackendError",
    "Builder",
    "CancelledError",
    "DivergedError",
    "Epoch",
    "Error",
    "FileError",
    "FormatError",
    "Graph",
    "LimitError",
    "Metrics",
    "Model",
    "ModelError",
    "ModelWarning",
    "Node",
    "NotFoundError",
    "Placement",
    "Progress",
    "Quantization",
    "Step",
    "TensorSpec",
    "TimedOutError",
    "Trainer",
    "UnsupportedError",
    "Value",
    "__version__",
    "backends",
    "list_bundle",
    "load",
]
