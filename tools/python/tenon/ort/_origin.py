"""What a session is made from: a model, and the parts of it that the options give."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tenon import _core
from tenon._arrays import Array
from tenon._source import Source
from tenon.ort import _errors, _types


@dataclass(frozen=True)
class Weights:
    array: Array
    is_optional: bool  # the model need not have an initializer of that name

    def to_core(self, name: str) -> tuple[Any, ...]:
        element_type = _types.TO_TENON[_types.number_of(self.array.dtype)]
        dense = np.ascontiguousarray(self.array).reshape(-1).view(np.uint8)
        return name, element_type, self.array.shape, dense, self.is_optional


@dataclass(frozen=True)
class Origin:
    model: str | bytes  # a path, or the file's contents
    weights: dict[str, Weights] = field(default_factory=dict)
    files: dict[str, Any] = field(default_factory=dict)  # of external data, as buffers
    folder: str = ""  # of the other external data

    def load(self, fed: Sequence[str] = ()) -> Source:
        """The initializers that are to be `fed` become inputs."""
        if not (self.weights or self.files or self.folder or fed):
            return Source.load(self.model)
        model = self.model
        path, contents = (b"", model) if isinstance(model, bytes) else (os.fsencode(model), b"")
        weights = tuple(weights.to_core(name) for name, weights in self.weights.items())
        parts = os.fsencode(self.folder), weights, tuple(self.files.items()), tuple(fed)
        return Source(_core.load_onnx(path, contents, *parts))

    def as_one_file(self, source: Source) -> bytes:
        """The ONNX model that was loaded as `source`, with all its weights inside."""
        if (contents := source._self_contained_bytes()) is not None:
            return contents
        if self.files:
            raise _errors.lacking("optimized_model_filepath for data files in memory")
        try:
            import onnx
        except ImportError:
            raise _errors.lacking("way to save these weights without the onnx package") from None
        is_path = isinstance(self.model, str)
        path = Path(os.fsdecode(self.model) if is_path else "")
        model = onnx.load_from_string(
            self.model if isinstance(self.model, bytes) else path.read_bytes()
        )
        self._replace(model.graph)
        onnx.load_external_data_for_model(model, self.folder or str(path.parent))
        return bytes(model.SerializeToString())

    def _replace(self, graph: Any) -> None:
        from onnx import helper, numpy_helper

        for tensor in graph.initializer:
            if given := self.weights.get(tensor.name):
                tensor.CopyFrom(numpy_helper.from_array(given.array, tensor.name))
        for node in graph.node:
            if node.op_type == "Constant" and (given := self.weights.get(node.output[0])):
                value = helper.make_attribute("value", numpy_helper.from_array(given.array))
                node.attribute[0].CopyFrom(value)
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    self._replace(attribute.g)
