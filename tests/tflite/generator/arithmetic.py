"""Element-wise operators and reductions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cases import (
    EVERY_KIND,
    NUMBERS,
    QUANTIZED,
    Case,
    Draw,
    builtin,
    family,
    fixed,
    quantized,
    result,
    single,
)
from files import Operator, Tensor, options

UNARY = {
    "ABS": "f32 i32 qi8 qi16", "NEG": "f32 i32 i64", "SIGN": "f32 f64 i32", "FLOOR": "f32",
    "CEIL": "f32", "ROUND": "f32", "SQUARE": "f32", "EXP": "f32 qi8 qi16", "SIN": "f32",
    "COS": "f32", "LOGICAL_NOT": "bool", "ELU": "f32 qi8", "RELU": "f32 qi8 qu8 qi16",
    "RELU6": "f32 qi8 qu8 qi16", "RELU_0_TO_1": "f32 qi8 qu8", "RELU_N1_TO_1": "f32 qi8 qu8",
    "HARD_SWISH": "f32 qi8 qu8", "ZEROS_LIKE": "f32 i32 i64",
}  # fmt: skip
POSITIVE = {"SQRT": "f32", "RSQRT": "f32 qi8 qi16", "LOG": "f32 qi8 qi16"}
BINARY = {
    "ADD": "f32 i16 i32 i64 qi8 qu8 qi16", "SUB": "f32 i32 i64 qi8 qu8 qi16",
    "MUL": "f32 i16 i32 u32 i64 c64 qi8 qu8 qi16", "SQUARED_DIFFERENCE": "f32 i32 qi8",
    "BITWISE_XOR": "i8 u8 i16 u16 i32 u32", "LOGICAL_AND": "bool", "LOGICAL_OR": "bool",
    "PRELU": "f32 qi8 qu8",
}  # fmt: skip
DIVISIONS = {"DIV": "f32 i32 qu8", "FLOOR_DIV": "f32 i8 i16 i32", "FLOOR_MOD": "f32 i8 i16 i32 i64"}
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


def broadcast_shapes(draw: Draw) -> tuple[list[int], list[int]]:
    shape = draw.shape()
    other = [length if draw.flag() else 1 for length in shape[draw.integer(0, len(shape)) :]]
    return (shape, other) if draw.flag() else (other, shape)


@family
def unary(draw: Draw) -> Iterator[Case]:
    for name, kinds in (UNARY | POSITIVE).items():
        for kind in draw.some(kinds.split(), 1):
            x = draw.tensor(kind, draw.shape(), 0.2 if name in POSITIVE else -4)
            yield builtin(name, kind, [x], draw.output(kind))
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        yield builtin(name, "c64", [draw.tensor("c64", [3])], result("f32"))


@family
def activations(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(["f32", *QUANTIZED]):
        x = draw.tensor(kind, draw.shape(), -7, 7)
        steps = 32768 if kind == "qi16" else 256
        unit, signed = result(kind), result(kind)
        if kind != "f32":
            unit = quantized(kind, 1 / steps, -128 if kind == "qi8" else 0)
            signed = quantized(kind, 1 / min(steps * (1 + (steps > 256)) / 2, 32768))
            signed.zero_points = [128 if kind == "qu8" else 0]
        yield builtin("LOGISTIC", kind, [x], unit)
        yield builtin("TANH", kind, [x], signed)
        yield builtin("SOFTMAX", kind, [x], unit, options("Softmax", beta=draw.choice([1, 0.6])))
        yield builtin("LEAKY_RELU", kind, [x], draw.output(kind), options("LeakyRelu", alpha=0.3))
        if kind == "qi16":
            continue
        yield builtin(
            "GELU", kind, [x], draw.output(kind), options("Gelu", approximate=draw.flag())
        )
        yield builtin("L2_NORMALIZATION", kind, [x], signed, options("L2Norm"))
        logs = unit if kind == "f32" else quantized(kind, 1 / 16, 127 if kind == "qi8" else 255)
        yield builtin("LOG_SOFTMAX", kind, [x], logs)


@family
def binary(draw: Draw) -> Iterator[Case]:
    for name, kinds in (BINARY | DIVISIONS).items():
        for kind in draw.some(kinds.split()):
            first, second = broadcast_shapes(draw)
            a, b = draw.tensor(kind, first, -9, 9), draw.tensor(kind, second)
            if name in DIVISIONS:
                b = draw.tensor(kind, second, *draw.choice([(1, 4), (-4, -1)]))
            table = None
            if name in ("ADD", "SUB", "MUL", "DIV"):
                fused = 0 if kind in ("c64", "u32") else draw.activation()
                table = options(name.title(), fusedActivationFunction=fused)
                table.potScaleInt16 = False
            yield builtin(name, kind, [a, b], draw.output(kind, 9), table)
    a, b = draw.tensor("f32", [2, 1, 2, 1, 2]), draw.tensor("f32", [1, 2, 1, 2, 1])
    yield builtin("MUL", "broadcast both ways", [a, b], result("f32"), options("Mul"))
    newer = single("of a later version", Operator("ADD", [a, a], [result("f32")], version=99))
    yield replace(newer, expected=[[a.data + a.data]])


@family
def other_binary(draw: Draw) -> Iterator[Case]:
    first, second = broadcast_shapes(draw)
    for kind in ("f32", "i32"):
        operands = [draw.tensor(kind, first, 0.1), draw.tensor(kind, second, 0, 3)]
        yield builtin("POW", kind, operands, result(kind))
        yield builtin("ADD_N", kind, [draw.tensor(kind, first) for _ in range(3)], result(kind))
    for kind in ("f32", "f64"):
        yield builtin("ATAN2", kind, [draw.tensor(kind, [5]) for _ in range(2)], result(kind))
    for kind in draw.some(["i8", "u8", "i16", "u16", "i32", "u32"]):
        operands = [draw.tensor(kind, [12], -100, 100), draw.tensor(kind, [12], -3, 40)]
        yield builtin("RIGHT_SHIFT", kind, operands, result(kind))
    for name in ("MAXIMUM", "MINIMUM"):
        for kind in draw.some(NUMBERS):
            a = draw.tensor(kind, first)
            yield builtin(name, kind, [a, draw.alike(a, kind, second)], a.like())
    for name in COMPARISONS:
        for kind in draw.some(NUMBERS[:-1], 1):
            operands = [draw.tensor(kind, first), draw.tensor(kind, second)]
            yield builtin(name, kind, operands, result("bool"))


@family
def select(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(EVERY_KIND):
        shape = draw.shape(2)
        a = draw.tensor(kind, shape)
        for condition in (shape, shape[:1], []):
            operands = [draw.tensor("bool", condition), a, draw.alike(a, kind, shape)]
            yield builtin("SELECT", f"{kind} by rank {len(condition)}", operands, a.like())
        operands = [draw.tensor("bool", shape[1:]), a, draw.alike(a, kind, [])]
        yield builtin("SELECT_V2", kind, operands, a.like())


@family
def conversions(draw: Draw) -> Iterator[Case]:
    plain = ["f16", "f32", "f64", "c64", "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64"]
    for source, target in draw.some([(a, b) for a in plain for b in plain], 12):
        yield builtin(
            "CAST", f"{source} to {target}", [draw.tensor(source, [4], 0)], result(target)
        )
    for source in ("f32", *QUANTIZED):
        for target in draw.some(QUANTIZED, 1):
            x = draw.tensor(source, [9])
            yield builtin("QUANTIZE", f"{source} to {target}", [x], draw.output(target, 3))
    wide = replace(result("i32"), scales=[1e-6], zero_points=[0])
    yield builtin("QUANTIZE", "qi16 to 32 bits", [draw.tensor("qi16", [5])], wide)
    channels = replace(draw.weights("qi8", [2, 3], 1), zero_points=[-3, 0, 5])
    yield builtin("QUANTIZE", "per axis", [draw.tensor("f32", [2, 3], -1, 1)], channels.like())
    yield builtin("DEQUANTIZE", "per axis", [channels], result("f32"))
    for kind in ("f16", *QUANTIZED):
        yield builtin("DEQUANTIZE", kind, [draw.tensor(kind, [5])], result("f32"))
    yield builtin("BITCAST", "wider", [draw.tensor("u8", [3, 4], 0, 255)], result("i32"))
    table = options("FakeQuant", min=-2.1, max=3.0, numBits=draw.choice([4, 8, 16]))
    yield builtin("FAKE_QUANT", "", [draw.tensor("f32", [12])], result("f32"), table)
    for kind in draw.some(["f32", "f64", "i32", "i64"]):
        table = options("Bucketize", boundaries=[-2.0, 0.0, 1.5])
        yield builtin("BUCKETIZE", kind, [draw.tensor(kind, draw.shape())], result("i32"), table)


@family
def reductions(draw: Draw) -> Iterator[Case]:
    kinds: dict[str, tuple[str, ...]] = dict.fromkeys(
        ["MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"], NUMBERS
    )
    kinds["SUM"] = ("f32", "i32", "i64", "qu8")  # the reference reads qi8 as unsigned
    for name, choices in (kinds | {"REDUCE_ANY": ("bool",), "REDUCE_ALL": ("bool",)}).items():
        for kind in draw.some(choices):
            x = draw.tensor(kind, draw.shape(), -1.6, 1.6)
            axes = [draw.axis(x.data.ndim) for _ in range(draw.integer(1, 3))]
            y = x.like() if name in ("REDUCE_MAX", "REDUCE_MIN") else draw.output(kind)
            table = options("Reducer", keepDims=draw.flag())
            yield builtin(name, kind, [x, draw.parameter(axes)], y, table)
    for name in ("ARG_MAX", "ARG_MIN"):
        for kind in draw.some(["f32", "i32", "bool", "qi8", "qu8"]):
            x, index = draw.tensor(kind, draw.shape()), draw.choice(["i32", "i64"])
            table = options(name.title().replace("_", ""), outputType=2 if index == "i32" else 4)
            yield builtin(
                name, kind, [x, draw.parameter(draw.axis(x.data.ndim))], result(index), table
            )
    for kind in draw.some(["f32", "i32", "i64"]):
        x = draw.tensor(kind, draw.shape())
        table = options("Cumsum", exclusive=draw.flag(), reverse=draw.flag())
        yield builtin("CUMSUM", kind, [x, draw.parameter(draw.axis(x.data.ndim))], x.like(), table)


@family
def searches(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(NUMBERS):
        x = draw.tensor(kind, [*draw.shape(0, 2), 6])
        count = draw.parameter(draw.integer(1, 6), draw.choice(["i16", "i32"]))
        indices = result(draw.choice(["i16", "i32"]))
        yield single(kind, Operator("TOPK_V2", [x, count], [x.like(), indices]))
        x = draw.tensor(kind, [9])
        table = options("Unique", idxOutType=4)
        yield single(kind, Operator("UNIQUE", [x], [x.like(), result("i64")], table))
    for kind in draw.some(["bool", "f32", "i8", "u8", "i32", "u32", "i64"]):
        yield builtin("WHERE", kind, [draw.tensor(kind, [3, 4], -1, 2)], result("i64"))
    for function in draw.some(range(1, 7), 3):
        kind = "bool" if function > 4 else draw.choice(["f32", "i32"])
        geometry: list[Tensor] = [
            fixed([draw.integer(1, most) for _ in range(2)], "i64") for most in (3, 2, 2)
        ]
        operands = [draw.tensor(kind, [5, 6], -2, 2), draw.tensor(kind, []), *geometry]
        table = options("ReduceWindow", reduceFunction=function)
        yield builtin("REDUCE_WINDOW", f"{function} {kind}", operands, result(kind), table)


@family
def special_numbers(draw: Draw) -> Iterator[Case]:
    x, nothing = Tensor(np.array([np.inf, np.nan, 0], np.float32)), draw.tensor("f32", [0])
    image, scalar = Tensor(x.data[1:].reshape(1, 1, 2, 1)), draw.tensor("f32", [])
    pool = options("Pool2D", padding=1, strideW=1, strideH=1, filterWidth=2, filterHeight=1)
    keep = options("Reducer", keepDims=True)
    for name, operands, table, expected in (
        ("SQRT", [x], None, [np.inf, np.nan, 0]),
        ("EXP", [x], None, [np.inf, np.nan, 1]),
        ("DIV", [fixed(1, "f32"), x], None, [0, np.nan, np.inf]),
        ("REDUCE_MAX", [x, fixed([0])], None, np.nan),
        ("AVERAGE_POOL_2D", [image], pool, [[[[np.nan]]]]),
        ("SUM", [nothing, fixed([0])], keep, [0]),
        ("SUM", [scalar, fixed([])], keep, scalar.data),
        ("SUM", [scalar, fixed([0])], None, scalar.data),
    ):
        case = builtin(name, "special", operands, result("f32"), table)
        yield replace(case, expected=[[np.array(expected, np.float32)]])
