"""Transforms, boxes, hashes, random numbers, and the operators that only Circle has."""

import importlib
import struct
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cases import RELU, Case, Draw, builtin, family, fixed, result, single
from files import CUSTOM, Array, Operator, Table, Tensor, options

flexbuffers = importlib.import_module("flatbuffers.flexbuffers")

INSTANCE_NORM, GRU, RMS_NORM, ROPE, ATTENTION = -2, -5, -6, -7, -9


@family
def transforms(draw: Draw) -> Iterator[Case]:
    for lengths in ([4, 8], [2, 2], [1, 4]):
        operands = [draw.tensor("f32", [2, 3, 5], -1, 1), draw.parameter(lengths)]
        yield builtin("RFFT2D", str(lengths), operands, result("c64"))


@family
def suppression(draw: Draw) -> Iterator[Case]:
    boxes, scores = draw.tensor("f32", [12, 4], 0, 1), draw.tensor("f32", [12], 0, 1)
    operands = [
        boxes,
        scores,
        draw.parameter(draw.integer(3, 14)),
        fixed(0.3, "f32"),
        fixed(0.2, "f32"),
    ]
    yield single("", Operator("NON_MAX_SUPPRESSION_V4", operands, [result("i32"), result("i32")]))
    for sigma in (0, 0.1):
        outputs = [result("i32"), result("f32"), result("i32")]
        yield single(
            f"sigma {sigma}",
            Operator("NON_MAX_SUPPRESSION_V5", [*operands, fixed(sigma, "f32")], outputs),
        )


@family
def detection(draw: Draw) -> Iterator[Case]:
    # TensorFlow leaves unused places unwritten unless `regular`, so those cases fill them all.
    for kind, regular, per_box in (
        ("f32", False, 1),
        ("f32", False, 2),
        ("f32", True, 1),
        ("qu8", True, 1),
    ):
        settings = {
            "max_detections": draw.integer(3, 20) if regular else 3, "max_classes_per_detection": per_box,
            "detections_per_class": 4, "use_regular_nms": regular, "num_classes": 3,
            "nms_score_threshold": 0.3, "nms_iou_threshold": 0.4,
            "y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0,
        }  # fmt: skip
        scores = draw.tensor(kind, [1, 14, draw.integer(3, 4)], 0, 1)
        operands = [
            draw.tensor(kind, [1, 14, 4]),
            scores,
            draw.tensor(kind, [14, 4], 0.2, 1).constant(),
        ]
        operator = Operator(CUSTOM, operands, [result("f32") for _ in range(4)])
        operator.custom = "TFLite_Detection_PostProcess"
        operator.custom_options = bytes(flexbuffers.Dumps(settings))
        yield single(f"{kind} {regular} {per_box}", operator)


@family
def mediapipe(draw: Draw) -> Iterator[Case]:
    x, w, bias = (
        draw.tensor("f32", [1, 2, 2, 2]),
        draw.weights("f32", [1, 3, 2, 2]),
        fixed([0.5], "f32"),
    )
    full = np.full([1, 5, 5, 1], 0.5, np.float32)
    for row, column in np.ndindex(2, 2):
        full[0, row * 2 : row * 2 + 3, column * 3 : column * 3 + 2, 0] += (
            w.data[0] @ x.data[0, row, column]
        )
    operator = Operator(CUSTOM, [x, w, bias], [result("f32")], custom="Convolution2DTransposeBias")
    operator.custom_options = struct.pack("<3i", 2, 3, 2)
    yield replace(single("valid", operator), expected=[[full]])


@family
def hashing(draw: Draw) -> Iterator[Case]:
    for width in (1, 7, 20, 45, 60, 61, 150):  # each range of lengths has its own formula
        operands = [draw.weights("f32", [3, 5]), draw.tensor("u8", [2, width], 0, 255)]
        operands += [draw.tensor("f32", [2])] if draw.flag() else []
        table = options("LSHProjection", type=draw.integer(1, 2))
        yield builtin("LSH_PROJECTION", f"{width} bytes", operands, result("i32"), table)


@family
def random_numbers(draw: Draw) -> Iterator[Case]:
    table = options("Random", seed=draw.integer(1, 2**40), seed2=draw.integer(1, 2**40))
    for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        yield single("", Operator(name, [fixed([2, 3])], [result("f32")], table), runs=2)
    operands = [draw.tensor("f32", [2, 5], -1, 1), draw.parameter(7)]
    yield single(
        "", Operator("MULTINOMIAL", operands, [result(draw.choice(["i32", "i64"]))], table), runs=2
    )


def circle(name: str, operator: Operator, expected: Array) -> Case:
    case = single("", operator)
    case.model.circle = True
    return replace(case, name=name, expected=[[expected.astype(np.float32)]])


def rotate(x: Array, sines: Array, cosines: Array) -> Array:
    first, second = np.split(x, 2, -1)
    return np.asarray(x * cosines + np.concatenate([-second, first], -1) * sines)


@family
def circle_layers(draw: Draw) -> Iterator[Case]:
    scale, bias = draw.weights("f32", [3]), draw.weights("f32", [3])
    table = Table([("Float32", 0.01), ("Int8", RELU)])
    for shape, axes, spread in (([2, 2, 4, 3], (1, 2), [3]), ([2, 3, 4], (2,), [3, 1])):
        x = draw.tensor("f32", shape)
        y = (x.data - x.data.mean(axes, keepdims=True)) / np.sqrt(
            x.data.var(axes, keepdims=True) + 0.01
        )
        y = np.maximum(y * scale.data.reshape(spread) + bias.data.reshape(spread), 0)
        yield circle(
            f"INSTANCE_NORM {shape}",
            Operator(INSTANCE_NORM, [x, scale, bias], [x.like()], table),
            y,
        )

    x = draw.tensor("f32", [1, 2, 3])
    y = scale.data * x.data / np.sqrt(np.mean(x.data**2, -1, keepdims=True) + 0.01)
    table = Table([("Float32", 0.01)])
    yield circle("RMS_NORM", Operator(RMS_NORM, [x, scale], [x.like()], table), y)

    x, sines, cosines = (draw.tensor("f32", [1, heads, 1, 4]) for heads in (3, 1, 1))
    y = rotate(x.data, sines.data, cosines.data)
    yield circle("ROPE", Operator(ROPE, [x, sines, cosines], [x.like()]), y)

    x, h = draw.tensor("f32", [3, 1, 2]), draw.tensor("f32", [1, 1, 4], -1, 1)
    w, w_bias, r, r_bias = (draw.weights("f32", s) for s in ([12, 2], [12], [12, 4], [12]))
    y = h.data
    for step in x.data:
        a, c = (
            np.split(step @ w.data.T + w_bias.data, 3, -1),
            np.split(y @ r.data.T + r_bias.data, 3, -1),
        )
        update, reset = (1 / (1 + np.exp(-a[i] - c[i])) for i in range(2))
        y = update * y + (1 - update) * np.tanh(a[2] + reset * c[2])
    yield circle("GRU", Operator(GRU, [x, w, w_bias, r, r_bias, h], [h.like()]), y)


@family
def circle_attention(draw: Draw) -> Iterator[Case]:
    heads, depth, tokens = 2, 4, 3
    weights = [draw.weights("f32", [heads * depth] * 2) for _ in range(4)]
    keys, values = np.zeros([2, tokens, heads, depth], np.float32)
    runs, expected = [], []
    for position in range(tokens):
        x, cosines, sines = (
            draw.tensor("f32", [1, 1, n], -1, 1).data for n in (heads * depth, depth, depth)
        )
        mask = np.where(np.arange(tokens) > position, -1e9, 0).astype(np.float32).reshape(1, 1, -1)
        query, key, values[position] = ((x @ w.data.T).reshape(heads, depth) for w in weights[:3])
        keys[position] = rotate(key, sines[0], cosines[0])
        scores = np.einsum("hd,thd->ht", rotate(query, sines[0], cosines[0]), keys)
        odds = np.exp(scores / np.sqrt(depth) + mask[0])
        mixed = np.einsum("ht,thd->hd", odds / odds.sum(-1, keepdims=True), values)
        runs.append([x, cosines, sines, mask, np.array([position], np.int64)])
        expected.append([(mixed.reshape(1, 1, -1) @ weights[3].data.T).astype(np.float32)])
    given = [Tensor(data) for data in runs[0]]
    caches = [Tensor(keys[None], name=name) for name in ("keys", "values")]
    operator = Operator(
        ATTENTION, [given[0], *weights, *given[1:4], *caches, given[4]], [result("f32")]
    )
    yield replace(circle("ATTENTION", operator, keys), inputs=runs, expected=expected)
