"""What a case is, and seeded draws of the tensors that go into one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from files import INT4, Array, Graph, Model, Operator, Tensor

Item = TypeVar("Item")

# Kinds of tensor that start with "q" are quantized.
DTYPES = {
    "f16": "float16", "f32": "float32", "f64": "float64", "c64": "complex64", "bool": "bool",
    "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64",
    "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
    "qi8": "int8", "qu8": "uint8", "qi16": "int16",
}  # fmt: skip
QUANTIZED = ("qi8", "qu8", "qi16")
NUMBERS = ("f32", "i32", "i64", *QUANTIZED)
EVERY_KIND = (*NUMBERS, "bool")
RELU, RELU1, RELU6, TANH = 1, 2, 3, 4


@dataclass
class Case:
    """Without `expected` or `error`, TensorFlow gives the outputs."""

    name: str
    model: Model
    inputs: Sequence[Sequence[Array]] = ()  # for each run
    expected: Sequence[Sequence[Array]] | None = None
    error: str = ""  # part of the message with which loading must fail
    like: Model | None = None  # for TensorFlow to run in the model's place


def single(name: str, operator: Operator, runs: int = 1) -> Case:
    """One operator. Later runs take the same inputs in another order."""
    inputs = list(dict.fromkeys(t for t in operator.inputs if t and t.role == "input"))
    model = Model([Graph(inputs, [operator], operator.outputs)])
    data = [
        [np.roll(t.data, run) if t.data.ndim else t.data for t in inputs] for run in range(runs)
    ]
    return Case(f"{operator.custom or operator.kind} {name}".strip(), model, data)


def builtin(
    kind: str, name: str, inputs: Sequence[Tensor | None], output: Tensor, table: Any = None
) -> Case:
    return single(name, Operator(kind, inputs, [output], table))


def fixed(values: Any, kind: str = "i32") -> Tensor:
    return Tensor(np.asarray(values, DTYPES[kind]), "constant")


def result(kind: str, shape: Sequence[int] = ()) -> Tensor:
    return Tensor(np.zeros(shape, DTYPES[kind]), "computed")


def quantized(kind: str, scale: float, zero_point: int = 0, shape: Sequence[int] = ()) -> Tensor:
    return replace(result(kind, shape), scales=[scale], zero_points=[zero_point])


def pack_nibbles(numbers: Array) -> bytes:
    nibbles = np.append(numbers.ravel(), [0] * (numbers.size % 2)).astype(np.int64) & 15
    return (nibbles[0::2] | nibbles[1::2] << 4).astype(np.uint8).tobytes()


class Draw:
    """With `thorough`, cases cover every kind of tensor; otherwise a few of them."""

    def __init__(self, seed: Sequence[int], thorough: bool) -> None:
        self.random = np.random.default_rng(seed)
        self.thorough = thorough

    def integer(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def flag(self) -> bool:
        return self.integer(0, 1) == 1

    def choice(self, items: Sequence[Item]) -> Item:
        return items[self.integer(0, len(items) - 1)]

    def some(self, items: Sequence[Item], count: int = 2) -> list[Item]:
        order = self.random.permutation(len(items))
        return [items[i] for i in sorted(order if self.thorough else order[:count])]

    def shape(self, least_rank: int = 1, most_rank: int = 4) -> list[int]:
        return [self.integer(1, 4) for _ in range(self.integer(least_rank, most_rank))]

    def axis(self, rank: int) -> int:
        return self.integer(-rank, rank - 1)

    def activation(self) -> int:
        return self.integer(0, RELU6)

    def output(self, kind: str, reach: float = 4) -> Tensor:
        """If quantized, it spans about -reach to reach."""
        if kind not in QUANTIZED:
            return result(kind)
        scale = reach * self.random.uniform(0.7, 1.4) / (32768 if kind == "qi16" else 128)
        zero_point = 0 if kind == "qi16" else self.integer(-20, 20) + (128 if kind == "qu8" else 0)
        return quantized(kind, scale, zero_point)

    def tensor(self, kind: str, shape: Sequence[int], low: float = -4, high: float = 4) -> Tensor:
        dtype = np.dtype(DTYPES[kind])
        tensor = replace(self.output(kind, max(-low, high)), role="input")
        numbers: Array = self.random.uniform(low, high, shape)
        if kind in QUANTIZED:
            numbers = np.round(numbers / tensor.scales[0]) + tensor.zero_points[0]
            numbers = np.clip(numbers, np.iinfo(dtype).min, np.iinfo(dtype).max)
        elif dtype.kind in "iu":
            numbers = np.round(np.abs(numbers) if dtype.kind == "u" else numbers)
        elif dtype.kind == "b":
            numbers = numbers > 0
        elif dtype.kind == "c":
            numbers = numbers + 1j * self.random.uniform(low, high, shape)
        return replace(tensor, data=np.asarray(numbers, dtype))

    def layer_input(self, kind: str, form: str, shape: Sequence[int], reach: float) -> Tensor:
        """A backend may round a hybrid layer's input, but no way of doing so changes 0 and `reach`."""
        x = self.tensor(kind, shape, -reach, reach)
        if form.startswith("hybrid"):
            x.data = np.asarray((x.data > 0) * reach, np.float32)
        return x

    def alike(self, tensor: Tensor, kind: str, shape: Sequence[int]) -> Tensor:
        """Another tensor with the same quantization."""
        return replace(tensor, data=self.tensor(kind, shape).data)

    def indices(self, shape: Sequence[int], limit: int, kind: str = "i32") -> Tensor:
        return Tensor(np.asarray(self.random.integers(0, limit, shape), DTYPES[kind]))

    def parameter(self, values: Any, kind: str = "i32") -> Tensor:
        """A constant, or the same numbers as an input."""
        return replace(fixed(values, kind), role=self.choice(["constant", "input"]))

    def weights(self, form: str, shape: Sequence[int], axis: int | None = None) -> Tensor:
        """`form` is a kind, "int4", or "hybrid" or "hybrid4" for those of float arithmetic."""
        if form in ("f32", "qu8"):
            return self.tensor(form, shape, -1, 1).constant()
        most = 7 if form.endswith("4") else 127
        data = self.random.integers(-most, most + 1, shape).astype(np.int8)
        scales = self.random.uniform(0.5, 1, 1 if axis is None else shape[axis]) / most
        tensor = Tensor(data, "constant", scales.astype(np.float32).tolist(), axis=axis or 0)
        if most == 7:
            tensor.file_type, tensor.stored = INT4, pack_nibbles(data)
        if form.startswith("hybrid"):
            spread = [-1 if i == axis else 1 for i in range(len(shape))]
            tensor.real = data * np.reshape(tensor.scales, spread)
        return tensor

    def bias(self, x: Tensor, weights: Tensor, count: int) -> Tensor:
        if not x.scales:
            return self.tensor("f32", [count], -1, 1).constant()
        scales = [x.scales[0] * scale for scale in weights.scales]
        data = np.round(self.random.uniform(-1, 1, count) / scales)
        return Tensor(data.astype("int64" if x.data.itemsize == 2 else "int32"), "constant", scales)


Family = Callable[[Draw], Iterator[Case]]
FAMILIES: list[Family] = []


def family(function: Family) -> Family:
    FAMILIES.append(function)
    return function
