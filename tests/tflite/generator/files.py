"""Describes small models, and writes them as TFLite or Circle files."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

flatbuffers = importlib.import_module("flatbuffers")
schema = importlib.import_module("tensorflow.lite.python.schema_py_generated")

Array = NDArray[Any]

FILE_TYPES = {
    "float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7,
    "complex64": 8, "int8": 9, "float64": 10, "complex128": 11, "uint64": 12, "uint32": 15,
    "uint16": 16,
}  # fmt: skip
STRING, RESOURCE, LIST, INT4, INT2 = 5, 13, 14, 17, 19
MXFP4, MXINT8 = -6, -7
CUSTOM, LARGE_CODE = 32, 127


@dataclass
class Table:
    """A table that TensorFlow 2.18's schema lacks: a FlatBuffers type and a number for each slot.

    A list in place of a number is a vector of 32-bit integers.
    """

    fields: Sequence[tuple[str, float | list[int]]]

    def Pack(self, builder: Any) -> Any:  # the schema's code calls it by this name
        fields = [
            ("UOffsetTRelative", builder.CreateNumpyVector(np.array(value, np.int32)))
            if isinstance(value, list)
            else (kind, value)
            for kind, value in self.fields
        ]
        builder.StartObject(len(fields))
        for slot, (kind, number) in enumerate(fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, number, 0)
        return builder.EndObject()


@dataclass(eq=False)
class Tensor:
    """A graph input if it has data and is neither constant nor variable."""

    data: Array
    role: str = "input"  # or "constant", "variable", "computed"
    scales: Sequence[float] = ()
    zero_points: Sequence[int] = ()
    axis: int = 0
    name: str | None = None
    signature: Sequence[int] | None = None
    file_type: int | None = None
    stored: bytes | None = None  # the buffer, where it is not just the data
    offset: int = 0  # where in the file the test will put the buffer, which is left out
    sparsity: Any = None
    blocks: "tuple[Tensor, int] | None" = None  # the scales and the size
    block_shape: Sequence[int] = ()
    compressed: bool = False  # Circle's Huffman codes
    mx_axis: int | None = None  # as ONE writes it; TICO uses `axis`
    real: Array | None = None  # float weights that stand in for these in TensorFlow

    def constant(self) -> "Tensor":
        return replace(self, role="constant")

    def variable(self) -> "Tensor":
        return replace(self, role="variable")

    def like(self) -> "Tensor":
        """An operator's output of this type."""
        return replace(self, role="computed", stored=None, sparsity=None, real=None)


@dataclass
class Operator:
    kind: str | int  # a builtin's name or code
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Any = None
    intermediates: Sequence[Tensor] = ()
    custom: str | None = None
    custom_options: bytes = b""
    version: int = 1


@dataclass
class Graph:
    inputs: Sequence[Tensor]
    operators: Sequence[Operator]
    outputs: Sequence[Tensor]


@dataclass
class Signature:
    key: str
    graph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass
class Model:
    graphs: Sequence[Graph]
    signatures: Sequence[Signature] = ()
    metadata: dict[str, bytes] = field(default_factory=dict)
    circle: bool = False


def options(name: str, /, **fields: Any) -> Any:
    table = getattr(schema, name + "OptionsT")()
    for key, value in fields.items():
        getattr(table, key)  # a misspelt field would be dropped silently
        setattr(table, key, value)
    return table


class Writer:
    """With `plain`, weights are replaced by their float stand-ins, and 4 bits by 8."""

    def __init__(self, model: Model, plain: bool) -> None:
        self.model = model
        self.plain = plain
        self.file = schema.ModelT()
        self.file.version = 3
        self.file.operatorCodes = []
        self.file.buffers = [schema.BufferT()]
        self.buffer_indices: dict[bytes, int] = {}
        self.tensors: list[Tensor] = []

    def buffer(self, contents: bytes) -> int:
        if contents not in self.buffer_indices:
            entry = schema.BufferT()
            entry.data = np.frombuffer(contents, np.uint8)
            self.buffer_indices[contents] = len(self.file.buffers)
            self.file.buffers.append(entry)
        return self.buffer_indices[contents]

    def index(self, tensor: Tensor | None) -> int:
        if tensor is None:
            return -1
        if tensor not in self.tensors:
            self.tensors.append(tensor)
        return self.tensors.index(tensor)

    def quantization(self, tensor: Tensor) -> Any:
        table = schema.QuantizationParametersT()
        if tensor.blocks:
            scales, size = tensor.blocks
            table.detailsType = 2
            numbers = [("Int32", number) for number in (self.index(scales), -1, size)]
            shape = [("Int32", list(tensor.block_shape))] if tensor.block_shape else []
            table.details = Table([*numbers, *shape])
        elif len(tensor.scales):
            table.scale = list(tensor.scales)
            table.zeroPoint = list(tensor.zero_points) or [0] * len(tensor.scales)
            table.quantizedDimension = tensor.axis
        elif tensor.mx_axis is not None:
            table.detailsType, table.details = 2, Table([("Int32", tensor.mx_axis)])
        elif tensor.file_type in (MXFP4, MXINT8):
            table.quantizedDimension = tensor.axis
        else:
            return None
        return table

    def tensor(self, tensor: Tensor) -> Any:
        if self.plain and tensor.real is not None:
            tensor = Tensor(tensor.real.astype(np.float32), "constant")
        elif self.plain and tensor.file_type == INT4:
            tensor = replace(tensor, file_type=None, stored=None)
        table = schema.TensorT()
        table.name = tensor.name
        table.shape = list(tensor.data.shape) or None
        table.shapeSignature = tensor.signature
        table.type = tensor.file_type or FILE_TYPES[tensor.data.dtype.name]
        if tensor.file_type == LIST:
            table.variantTensors = [schema.VariantSubTypeT()]
            table.variantTensors[0].type = FILE_TYPES[tensor.data.dtype.name]
        table.isVariable = tensor.role == "variable"
        table.sparsity = tensor.sparsity
        table.quantization = self.quantization(tensor)
        if tensor.offset:
            table.buffer = len(self.file.buffers)
            self.file.buffers.append(schema.BufferT())
            self.file.buffers[-1].offset = tensor.offset
            self.file.buffers[-1].size = tensor.data.nbytes
        elif tensor.role == "constant":
            table.buffer = self.buffer(tensor.stored or tensor.data.tobytes())
        if tensor.compressed:  # in a slot that TensorFlow's schema lacks
            slots = {
                0: ("Int32", table.shape),
                1: ("Int8", table.type),
                2: ("Uint32", table.buffer),
            }
            return Table([slots.get(slot, ("Int8", int(slot == 10))) for slot in range(11)])
        return table

    def operator(self, operator: Operator) -> Any:
        kind = operator.kind
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind) if isinstance(kind, str) else kind
        code.deprecatedBuiltinCode = min(code.builtinCode, LARGE_CODE)
        code.customCode = operator.custom
        code.version = operator.version
        table = schema.OperatorT()
        table.opcodeIndex = len(self.file.operatorCodes)
        self.file.operatorCodes.append(code)
        table.inputs = [self.index(tensor) for tensor in operator.inputs]
        table.outputs = [self.index(tensor) for tensor in operator.outputs]
        table.intermediates = [self.index(tensor) for tensor in operator.intermediates] or None
        table.customOptions = list(operator.custom_options) or None
        name = type(operator.options).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions2, name):
            table.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
            table.builtinOptions2 = operator.options
        elif operator.options:
            table.builtinOptionsType = getattr(schema.BuiltinOptions, name, 255)
            table.builtinOptions = operator.options
        return table

    def graph(self, number: int) -> Any:
        graph = self.model.graphs[number]
        self.tensors = []
        table = schema.SubGraphT()
        table.inputs = [self.index(tensor) for tensor in graph.inputs]
        table.operators = [self.operator(operator) for operator in graph.operators]
        table.outputs = [self.index(tensor) for tensor in graph.outputs]
        table.tensors = [self.tensor(tensor) for tensor in self.tensors]
        for signature in self.model.signatures:
            if signature.graph == number:
                self.signature(signature)
        return table

    def ports(self, named: dict[str, Tensor]) -> list[Any]:
        ports = [schema.TensorMapT() for _ in named]
        for port, (name, tensor) in zip(ports, named.items(), strict=True):
            port.name, port.tensorIndex = name, self.index(tensor)
        return ports

    def signature(self, signature: Signature) -> None:
        table = schema.SignatureDefT()
        table.signatureKey, table.subgraphIndex = signature.key, signature.graph
        table.inputs, table.outputs = self.ports(signature.inputs), self.ports(signature.outputs)
        self.file.signatureDefs = [*(self.file.signatureDefs or []), table]

    def write(self) -> bytes:
        self.file.subgraphs = [self.graph(number) for number in range(len(self.model.graphs))]
        for name, contents in self.model.metadata.items():
            entry = schema.MetadataT()
            entry.name, entry.buffer = name, self.buffer(contents)
            self.file.metadata = [*(self.file.metadata or []), entry]
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.file.Pack(builder), b"CIR0" if self.model.circle else b"TFL3")
        return bytes(builder.Output())
