"""What is known of a value apart from its contents."""

from dataclasses import dataclass
from typing import Any, NewType, Self

import numpy as np
import numpy.typing as npt

from tenon._arrays import numpy_dtype

Shape = tuple[int | None, ...] | None
Handle = NewType("Handle", object)  # a capsule from the extension


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), per tensor, along `axis`, or in blocks along it."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0
    block_size: int = 0

    def _to_core(self) -> tuple[bytes, bytes, int, int]:
        scales = np.asarray(self.scales, np.float32).tobytes()
        return scales, np.asarray(self.zero_points, np.int32).tobytes(), self.axis, self.block_size


@dataclass(frozen=True)
class TensorSpec:
    """An input, an output or a value. None in `shape`, or for it, means unknown."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    quantization: Quantization | None
    element_type: str  # Tenon's name, which also tells "bf16", "i4" and "u4"
    is_sequence: bool
    is_optional: bool

    @classmethod
    def _from_core(cls, name: str, element_type: str, kind: int, shape: Shape, quant: Any) -> Self:
        quantization = None
        if quant:
            scales: npt.NDArray[np.float32] = np.frombuffer(quant[0], np.float32)
            quantization = Quantization(tuple(scales.tolist()), tuple(quant[1]), *quant[2:])
        dtype = numpy_dtype(element_type)
        return cls(name, dtype, shape, quantization, element_type, bool(kind & 1), bool(kind & 2))
