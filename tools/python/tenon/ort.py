"""Stands in for onnxruntime's InferenceSession."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenon import _initializers, _maps, _ort_options
from tenon._errors import NotFoundError
from tenon._model import load
from tenon._ort_options import (
    ExecutionMode,
    GraphOptimizationLevel,
    OrtValue,
    RunOptions,
    SessionOptions,
)
from tenon._source import StrPath
from tenon._specs import TensorSpec

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
    "get_device",
]

_PROVIDER = "CPUExecutionProvider"
_TYPE_NAMES = {
    "f32": "float",
    "f64": "double",
    "bf16": "bfloat16",
    "i4": "int4",
    "u4": "uint4",
    "string": "string",
}


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    return "CPU"


@dataclass
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 2**63 - 1  # as ONNX Runtime reports a model without one
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


def _node_arg(spec: TensorSpec, metadata: Mapping[str, str], prefix: str) -> NodeArg:
    type_name = f"tensor({_TYPE_NAMES.get(spec.element_type, spec.dtype.name)})"
    type_name = f"seq({type_name})" if spec.is_sequence else type_name
    type_name = f"optional({type_name})" if spec.is_optional else type_name
    dims = spec.shape or ()
    shape = [
        metadata.get(f"{prefix}{i}") or None if dim is None else dim for i, dim in enumerate(dims)
    ]
    return NodeArg(spec.name, type_name, [] if spec.is_sequence else shape)


def _with_initializers(origin: StrPath | bytes, options: Any) -> StrPath | bytes:
    arrays, required = _ort_options.initializers(options)
    if not arrays:
        return origin
    model, replaced = _initializers.replace(origin, arrays)
    for name in required - replaced:
        raise NotFoundError(f'no initializer is called "{name}"')
    return model


class InferenceSession:
    """Several threads may run one session at once. The options may be ONNX Runtime's own."""

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self.set_providers(providers, provider_options)
        self._options = SessionOptions() if sess_options is None else sess_options
        _ort_options.check_session_options(self._options)
        fuses = _ort_options.fuses_quantization(
            self._options, kwargs.get("disabled_optimizers") or ()
        )
        self._model = load(
            _with_initializers(path_or_bytes, self._options),
            threads=max(self._options.intra_op_num_threads, 0),
            disabled_passes=None if fuses else "quantized",
        )
        self._idle = [self._model]
        self._output_indices = {spec.name: i for i, spec in enumerate(self._model.outputs)}
        self._metadata = {
            name: text if isinstance(text, str) else text.decode(errors="replace")
            for name, text in self._model.metadata.items()
        }

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        for name in output_names or ():
            if name not in self._output_indices:
                known = list(self._output_indices)
                raise NotFoundError(f'no output is called "{name}"; the model has {known}')
        try:
            model = self._idle.pop()
        except IndexError:
            model = self._model.clone()
        if run_options is None:
            try:
                results = model._run(**input_feed)
            finally:
                self._idle.append(model)
        else:
            with _ort_options.terminable(model, run_options, self._idle.append):
                results = model._run(**input_feed)
        if not output_names:
            return list(results)
        return [results[self._output_indices[name]] for name in output_names]

    def _metadata_under(self, prefix: str) -> dict[str, str]:
        entries = self._metadata.items()
        return {name[len(prefix) :]: text for name, text in entries if name.startswith(prefix)}

    def _node_args(self, side: str, specs: Sequence[TensorSpec]) -> list[NodeArg]:
        args = [
            _node_arg(spec, self._metadata, f"{side}.{index}.dimension.")
            for index, spec in enumerate(specs)
        ]
        for index, keys in _maps.keys_by_index(self._metadata, side).items():
            name = _maps.type_name(keys, args[index].type)
            args[index] = NodeArg(args[index].name, name if side == "input" else f"seq({name})", [])
        return args

    def get_inputs(self) -> list[NodeArg]:
        return self._node_args("input", self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return self._node_args("output", self._model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return []

    def get_modelmeta(self) -> ModelMetadata:
        facts = self._metadata
        version = facts.get("version", "")
        return ModelMetadata(
            producer_name=facts.get("producer", ""),
            graph_name=facts.get("name", ""),
            domain=facts.get("domain", ""),
            description=facts.get("description", ""),
            graph_description=facts.get("graph_description", ""),
            version=int(version)
            if version.removeprefix("-").isdecimal()
            else ModelMetadata.version,
            custom_metadata_map=self._metadata_under("custom."),
        )

    def get_session_options(self) -> Any:
        return self._options

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Warns of any provider but the CPU's, as ONNX Runtime does of one that it lacks."""
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name not in (_PROVIDER, "AzureExecutionProvider"):  # ONNX Runtime's default pair
                warnings.warn(f"Tenon has no {name}, and runs on the CPU", stacklevel=2)
