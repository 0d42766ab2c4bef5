"""What a session says of its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tenon import _maps
from tenon._specs import Shape, TensorSpec
from tenon.ort import _types

Metadata = Mapping[str, str]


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


def _dims(inferred: Sequence[int | None] | None, declared: str | None) -> Sequence[int | None]:
    """Fills what is unknown from a list such as "-1,5"."""
    sizes = [int(size) if size.isdecimal() else None for size in (declared or "").split(",")]
    if inferred is None:
        return sizes if declared else ()
    if len(sizes) != len(inferred):
        return inferred
    return [size if dim is None else dim for dim, size in zip(inferred, sizes, strict=True)]


def _shape(inferred: Shape, metadata: Metadata, prefix: str) -> list[int | str | None]:
    return [
        metadata.get(f"{prefix}.dimension.{i}") or None if dim is None else dim
        for i, dim in enumerate(_dims(inferred, metadata.get(f"{prefix}.shape")))
    ]


def _node_arg(spec: TensorSpec, metadata: Metadata, prefix: str) -> NodeArg:
    type_name = _types.TENSOR_NAMES[_types.FROM_TENON[spec.element_type]]
    type_name = f"seq({type_name})" if spec.is_sequence else type_name
    type_name = f"optional({type_name})" if spec.is_optional else type_name
    return NodeArg(
        spec.name, type_name, [] if spec.is_sequence else _shape(spec.shape, metadata, prefix)
    )


def node_args(side: str, specs: Sequence[TensorSpec], metadata: Metadata) -> list[NodeArg]:
    args = [_node_arg(spec, metadata, f"{side}.{index}") for index, spec in enumerate(specs)]
    for index, keys in _maps.keys_by_index(metadata, side).items():
        name = _maps.type_name(keys, args[index].type)
        args[index] = NodeArg(args[index].name, name if side == "input" else f"seq({name})", [])
    return args


def initializers(metadata: Metadata) -> list[NodeArg]:
    """Those that are inputs too."""
    args: list[NodeArg] = []
    while f"initializer.{len(args)}.name" in metadata:
        prefix = f"initializer.{len(args)}"
        type_name = _types.TENSOR_NAMES[_types.FROM_TENON[metadata[f"{prefix}.type"]]]
        args.append(NodeArg(metadata[f"{prefix}.name"], type_name, _shape(None, metadata, prefix)))
    return args


def with_sizes(args: Sequence[NodeArg], sizes: Mapping[str, int]) -> list[NodeArg]:
    """Puts sizes in the place of dimensions' names."""
    return [
        NodeArg(
            arg.name, arg.type, [sizes.get(d, d) if isinstance(d, str) else d for d in arg.shape]
        )
        for arg in args
    ]


def describe(facts: Metadata) -> ModelMetadata:
    version, custom = facts.get("version", ""), "custom."
    return ModelMetadata(
        producer_name=facts.get("producer", ""),
        graph_name=facts.get("name", ""),
        domain=facts.get("domain", ""),
        description=facts.get("description", ""),
        graph_description=facts.get("graph_description", ""),
        version=int(version) if version.removeprefix("-").isdecimal() else ModelMetadata.version,
        custom_metadata_map={
            name.removeprefix(custom): text
            for name, text in facts.items()
            if name.startswith(custom)
        },
    )
