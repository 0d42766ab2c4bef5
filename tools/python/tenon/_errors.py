"""An exception for each tn_status. The message is the library's."""

import sys
import warnings


class Error(RuntimeError):
    """Any failure that Tenon reports."""


class ArgumentError(Error, ValueError):
    """A wrong call, or data of the wrong type, shape or value."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class FormatError(Error, ValueError):
    """A file is damaged, or of another kind."""


class ModelError(Error, ValueError):
    """A node's operands or attributes do not fit together."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but beyond this build or these backends."""


class NotFoundError(Error, ValueError):
    """Nothing has that name."""


class BackendError(Error):
    """A plugin did not load, or its device failed."""


class LimitError(Error):
    """There is not enough memory, or the model is beyond a limit."""


class CancelledError(Error):
    """Model.cancel ended the run."""


class TimedOutError(Error):
    """Compiling, or a run, took longer than the timeout."""


class DivergedError(Error):
    """A training loss is no longer finite."""


class ModelWarning(UserWarning):
    """Something that Tenon went on with, but not as it was asked to."""


_BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: LimitError,
    3: FileError,
    4: FormatError,
    5: ModelError,
    6: UnsupportedError,
    7: NotFoundError,
    8: BackendError,
    9: LimitError,
    10: CancelledError,
    11: TimedOutError,
    12: DivergedError,
}


def from_status(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message)


def warn(message: str) -> None:
    """Points at the caller's line, however deep in the package the warning arose."""
    frame, level = sys._getframe(), 1
    while frame.f_back and str(frame.f_globals.get("__package__")).split(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ModelWarning, stacklevel=level)
