"""ONNX Runtime's exceptions. A session raises one that is also Tenon's own class for the cause."""

import functools
from typing import Any

from tenon import _errors


class Fail(_errors.Error): ...


class InvalidArgument(_errors.ArgumentError): ...


class NoSuchFile(_errors.Error): ...


class NoModel(_errors.Error): ...


class EngineError(_errors.Error): ...


class RuntimeException(_errors.Error): ...


class InvalidProtobuf(_errors.Error): ...


class ModelLoaded(_errors.Error): ...


class NotImplemented(_errors.Error): ...


class InvalidGraph(_errors.Error): ...


class EPFail(_errors.Error): ...


class ModelLoadCanceled(_errors.Error): ...


class ModelRequiresCompilation(_errors.Error): ...


class NotFound(_errors.Error): ...


class DeviceReset(_errors.Error): ...


Kind = type[_errors.Error]

# By Tenon's class. Any other is a Fail.
RUNNING: dict[Kind, Kind] = {
    _errors.ArgumentError: InvalidArgument,
    _errors.NotFoundError: InvalidArgument,
    _errors.UnsupportedError: NotImplemented,
    _errors.BackendError: EPFail,
}
LOADING: dict[Kind, Kind] = RUNNING | {
    _errors.FileError: NoSuchFile,
    _errors.FormatError: InvalidProtobuf,
    _errors.ModelError: InvalidGraph,
}


@functools.cache
def _joint_class(theirs: Kind, ours: Kind) -> Kind:
    def reduce(error: Exception) -> tuple[object, ...]:
        return _joint_error, (theirs, ours, *error.args)

    members = {"__reduce__": reduce, "__module__": __name__}
    return theirs if issubclass(theirs, ours) else type(theirs.__name__, (theirs, ours), members)


def _joint_error(theirs: Any, ours: Any, *args: object) -> _errors.Error:
    return _joint_class(theirs, ours)(*args)


def translated(error: _errors.Error, kinds: dict[Kind, Kind]) -> _errors.Error:
    if type(error).__module__ != _errors.__name__:
        return error
    return _joint_error(kinds.get(type(error), Fail), type(error), *error.args)


def lacking(feature: str) -> _errors.Error:
    return translated(_errors.UnsupportedError(f"Tenon has no {feature}"), RUNNING)
