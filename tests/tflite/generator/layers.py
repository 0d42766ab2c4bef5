"""Convolutions, matrix products, pooling and resizing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from cases import QUANTIZED, Case, Draw, builtin, family, fixed, quantized, result
from files import Tensor, options

# The kind of the activations, and the form of the weights.
FORMS = [
    ("f32", "f32"), ("qi8", "qi8"), ("qu8", "qu8"), ("qi16", "qi8"), ("qi8", "int4"),
    ("f32", "hybrid"), ("f32", "hybrid4"),
]  # fmt: skip


def window(draw: Draw, axes: str = "HW", dilated: bool = True) -> dict[str, Any]:
    fields = {"padding": draw.integer(0, 1), "fusedActivationFunction": draw.activation()}
    for axis in axes:
        fields["stride" + axis] = draw.integer(1, 3)
        if dilated:
            fields[f"dilation{axis}Factor"] = draw.integer(1, 2)
    return fields


def channel_axis(draw: Draw, form: str, axis: int) -> int | None:
    return axis if form != "qu8" and draw.flag() else None


@family
def convolutions(draw: Draw) -> Iterator[Case]:
    for kind, form in FORMS:
        name = f"{kind} by {form}"
        depth, groups = draw.integer(1, 3), draw.choice([1, 1, 2])
        shape = [draw.integer(1, 2), draw.integer(5, 6), 5, depth * groups]
        x = draw.layer_input(kind, form, shape, 1)
        kernel = [draw.integer(1, 3), draw.integer(1, 3)]
        w = draw.weights(form, [4, *kernel, depth], channel_axis(draw, form, 0))
        table = options("Conv2D", **window(draw))
        yield builtin("CONV_2D", name, [x, w, draw.bias(x, w, 4)], draw.output(kind), table)

        multiplier = draw.integer(1, 2)
        outputs = depth * groups * multiplier
        w = draw.weights(form, [1, *kernel, outputs], channel_axis(draw, form, 3))
        table = options("DepthwiseConv2D", depthMultiplier=multiplier, **window(draw))
        operands = [x, w, draw.bias(x, w, outputs)]
        yield builtin("DEPTHWISE_CONV_2D", name, operands, draw.output(kind), table)


def transposed_size(draw: Draw, length: int, kernel: int, stride: int, valid: bool) -> int:
    return (length - 1) * stride + (kernel if valid else 1) + draw.integer(0, stride - 1)


@family
def transposed_convolutions(draw: Draw) -> Iterator[Case]:
    for kind, form in draw.some([pair for pair in FORMS if pair[1] != "int4"], 4):
        x, fields = draw.tensor(kind, [1, 2, 3, 2], -1, 1), window(draw, dilated=False)
        kernel = [draw.integer(1, 4), draw.integer(1, 4)]
        sizes = [
            transposed_size(
                draw, x.data.shape[1 + i], kernel[i], fields["stride" + axis], fields["padding"]
            )
            for i, axis in enumerate("HW")
        ]
        w = draw.weights(form, [2, *kernel, 2], channel_axis(draw, form, 0))
        operands = [draw.parameter([1, *sizes, 2]), w, x, draw.bias(x, w, 2)][: draw.integer(3, 4)]
        table = options("TransposeConv", **fields)
        yield builtin("TRANSPOSE_CONV", f"{kind} by {form}", operands, draw.output(kind), table)


@family
def volumes(draw: Draw) -> Iterator[Case]:
    fields = window(draw, "DHW")
    x, w = draw.tensor("f32", [1, 3, 3, 5, 2]), draw.weights("f32", [2, 1, 3, 2, 2])
    table = options("Conv3D", **fields)
    yield builtin("CONV_3D", "", [x, w, draw.bias(x, w, 2)], result("f32"), table)
    x, w = draw.tensor("f32", [1, 2, 1, 2, 2]), draw.weights("f32", [2, 1, 3, 1, 2])
    spans = [(w.data.shape[i] - 1) * fields[f"dilation{a}Factor"] + 1 for i, a in enumerate("DHW")]
    sizes = [
        transposed_size(
            draw, x.data.shape[1 + i], spans[i], fields["stride" + a], fields["padding"]
        )
        for i, a in enumerate("DHW")
    ]
    operands = [draw.parameter([1, *sizes, 1]), w, x, draw.bias(x, w, 1)]
    yield builtin("CONV_3D_TRANSPOSE", "", operands, result("f32"), table)


@family
def matrix_products(draw: Draw) -> Iterator[Case]:
    for kind, form in FORMS:
        keep = draw.flag()
        shape = draw.choice([[6], [2, 6], [2, 2, 6]] if keep else [[2, 3, 2], [3, 6]])
        x = draw.layer_input(kind, form, shape, 4)
        w = draw.weights(form, [3, 6], channel_axis(draw, form, 0))
        operands = [x, w, draw.choice([draw.bias(x, w, 3), None])]
        table = options(
            "FullyConnected", keepNumDims=keep, fusedActivationFunction=draw.activation()
        )
        yield builtin("FULLY_CONNECTED", f"{kind} by {form}", operands, draw.output(kind, 8), table)
    for kind in draw.some(["f32", "qi8", "qi16", "hybrid"]):
        table = options("BatchMatMul", adjX=draw.flag(), adjY=draw.flag())
        shape = [3, 2, 4] if table.adjY else [3, 4, 2]
        stored = "f32" if kind == "hybrid" else kind
        a = draw.layer_input(stored, kind, [2, 1, 4, 3] if table.adjX else [2, 1, 3, 4], 1)
        b = draw.weights(kind, shape) if kind == "hybrid" else draw.tensor(kind, shape)
        yield builtin("BATCH_MATMUL", kind, [a, b], draw.output(stored), table)
    a, b = (replace(draw.weights("qi8", [2, 2]), role="input") for _ in range(2))
    wide = replace(result("i32"), scales=[a.scales[0] * b.scales[0]], zero_points=[0])
    yield builtin("BATCH_MATMUL", "qi8 to 32 bits", [a, b], wide, options("BatchMatMul"))
    x, w = draw.tensor("qu8", [2, 6]), draw.weights("qu8", [3, 6])
    operands = [x, w, draw.bias(x, w, 3)]
    yield builtin(
        "FULLY_CONNECTED", "qu8 to qi16", operands, draw.output("qi16"), options("FullyConnected")
    )


@family
def known_troubles(draw: Draw) -> Iterator[Case]:
    """Cases that other runtimes have got wrong."""
    multiplier = 1583594044 / 2**40
    x = Tensor(np.zeros([1, 1, 1, 1], np.int8), scales=[1.0])
    w = Tensor(np.ones([1, 1, 1, 1], np.int8), "constant", [multiplier])
    operands = [x, w, replace(fixed([7984]), scales=[multiplier])]
    table = options("Conv2D", strideW=1, strideH=1)
    case = builtin("CONV_2D", "rounds twice", operands, quantized("qi8", 1), table)
    yield replace(case, expected=[[np.full([1, 1, 1, 1], 12, np.int8)]])

    x = Tensor(np.array([[10]], np.int8), scales=[1.0])
    w = Tensor(np.ones([2, 1], np.int8), "constant", [1.0, 2.0])
    case = builtin("FULLY_CONNECTED", "per channel", [x, w, None], quantized("qi8", 1))
    yield replace(case, expected=[[np.array([[10, 20]], np.int8)]])

    for kind in ("qi8", "qi16"):
        x, w, y = draw.tensor(kind, [1, 30, 5]), draw.weights("qi8", [2, 5]), draw.output(kind)
        for keep in (False, True):
            table = options("FullyConnected", keepNumDims=keep)
            yield builtin(
                "FULLY_CONNECTED", f"{kind} rank 3, keeping {keep}", [x, w, None], y, table
            )


@family
def pooling(draw: Draw) -> Iterator[Case]:
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        for kind in ["f32"] if name == "L2_POOL_2D" else draw.some(["f32", *QUANTIZED]):
            x = draw.tensor(kind, [1, 5, 4, 2], -7, 7)
            size = {"filterHeight": draw.integer(1, 4), "filterWidth": draw.integer(1, 4)}
            table = options("Pool2D", **size, **window(draw, dilated=False))
            yield builtin(name, kind, [x], x.like(), table)
    table = options(
        "LocalResponseNormalization", radius=draw.integer(0, 3), bias=2, alpha=0.5, beta=0.7
    )
    x = draw.tensor("f32", [1, 1, 2, 6])
    yield builtin("LOCAL_RESPONSE_NORMALIZATION", "", [x], x.like(), table)


@family
def resizing(draw: Draw) -> Iterator[Case]:
    for name, title in (("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor")):
        for corners, centers in ((False, False), (True, False), (False, True)):
            for kind in draw.some(["f32", *QUANTIZED], 1):
                x = draw.tensor(kind, [1, draw.integer(1, 6), draw.integer(1, 6), 1])
                size = draw.parameter([draw.integer(1, 9), draw.integer(1, 9)])
                table = options("Resize" + title, alignCorners=corners, halfPixelCenters=centers)
                yield builtin(
                    "RESIZE_" + name, f"{kind} {corners} {centers}", [x, size], x.like(), table
                )
