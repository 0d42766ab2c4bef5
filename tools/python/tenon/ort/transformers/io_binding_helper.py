"""Converts between ONNX Runtime's, NumPy's and PyTorch's names for element types."""

import importlib
from typing import Any

import numpy as np

from tenon.ort import InferenceSession, NodeArg, _types

_NUMBERS = {_types.TENSOR_NAMES[number]: number for number in _types.STORAGE}
_NUMPY_NAMES = {_types.TENSOR_NAMES[number]: name for name, number in _types.NUMBERS.items()}


def _look_up(table: dict[str, Any], key: str) -> Any:
    if key not in table:
        raise ValueError(f'"{key}" is not one of {list(table)}')
    return table[key]


def _types_of(args: list[NodeArg]) -> dict[str, str]:
    return {arg.name: arg.type for arg in args}


def _map_types(session: InferenceSession, convert: Any) -> dict[str, Any]:
    return {arg.name: convert(arg.type) for arg in session.get_inputs() + session.get_outputs()}


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> Any:
        return _look_up(_types_of(ort_session.get_inputs()), name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> Any:
        return _look_up(_types_of(ort_session.get_outputs()), name)

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> Any:
        return _look_up(_NUMBERS, ort_type)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return _look_up(np.sctypeDict, _look_up(_NUMPY_NAMES, ort_type))

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return getattr(importlib.import_module("torch"), _look_up(_NUMPY_NAMES, ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return TypeHelper.ort_type_to_torch_type(_types.TENSOR_NAMES[_types.number_of(numpy_type)])

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return _look_up(np.sctypeDict, str(torch_type).removeprefix("torch."))

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _map_types(ort_session, TypeHelper.ort_type_to_onnx_type)

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _map_types(ort_session, TypeHelper.ort_type_to_numpy_type)

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _map_types(ort_session, TypeHelper.ort_type_to_torch_type)
