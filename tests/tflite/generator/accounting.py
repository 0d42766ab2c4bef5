"""What a newer schema may add to a file: it is either understood or refused."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cases import Case, Draw, builtin, family, result
from files import Table, options
from storage import dense_layer


def refused(case: Case, error: str) -> Case:
    return replace(case, inputs=[], expected=None, error=error)


@family
def unread_parts(draw: Draw) -> Iterator[Case]:
    x, weights = draw.tensor("f32", [1, 4]), draw.weights("f32", [2, 4])
    newer = Table([("Int8", 0), ("Int32", 7)])
    yield refused(builtin("MUL", "newer option", [x, x], x.like(), newer), "option 1 is not")
    yield refused(builtin("ABS", "newer option", [x], x.like(), newer), "option 1 is not")
    yield refused(builtin("ABS", "newer input", [x, None, x], x.like()), "input 2 is not")
    specified = Table([*[("Int8", 0)] * 5, ("Int32", [1])])
    layer = builtin("FULLY_CONNECTED", "quant_spec", [x, weights], result("f32"), specified)
    yield refused(layer, "quant_spec is not supported")
    harmless = options("FullyConnected", asymmetricQuantizeInputs=True)
    yield builtin("FULLY_CONNECTED", "harmless option", [x, weights], result("f32"), harmless)


@family
def block_shapes(draw: Draw) -> Iterator[Case]:
    nibbles = draw.weights("int4", [4, 32])
    for shape in ([1, 16], [2, 1], [2, 16]):
        scales = draw.tensor("f16", [4 // shape[0], 32 // shape[1]], 0.05, 0.2).constant()
        real = nibbles.data * np.kron(scales.data.astype(np.float32), np.ones(shape))
        weights = replace(nibbles, scales=(), blocks=(scales, 32), block_shape=shape, real=real)
        case = dense_layer(draw, f"block_shape {shape}", weights)
        yield case if 1 in shape else refused(case, "its block_shape must be")
