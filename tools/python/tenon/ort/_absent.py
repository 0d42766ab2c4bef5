"""What Tenon lacks. Programs may import these names, and get an error only when they use one."""

from typing import NoReturn

from tenon.ort import _errors


class _Absent:
    def __init__(self, *arguments: object, **keywords: object) -> None:
        self._refuse()

    @classmethod
    def _refuse(cls, *arguments: object, **keywords: object) -> NoReturn:
        raise _errors.lacking(cls.__name__)


class AdapterFormat(_Absent):
    read_adapter = _Absent.__dict__["_refuse"]


class LoraAdapter(_Absent): ...


class ModelCompiler(_Absent): ...


class SparseTensor(_Absent):
    sparse_coo_from_numpy = sparse_csr_from_numpy = _Absent.__dict__["_refuse"]


def register_execution_provider_library(name: str, path: str) -> None:
    raise _errors.lacking("register_execution_provider_library")


def unregister_execution_provider_library(name: str) -> None:
    raise _errors.lacking("unregister_execution_provider_library")
