"""What converters leave beside the builtins: StableHLO, lists of tensors and custom operators."""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from cases import Case, Draw, family, fixed, result, single
from control import apply, below, case, loop
from files import CUSTOM, LIST, Graph, Model, Operator, Table, Tensor, options

flexbuffers = importlib.import_module("flatbuffers.flexbuffers")


def with_body(name: str, operator: Operator, kind: str | None, dtype: str = "f32") -> Case:
    """The body combines two scalars by that builtin, or gives the second."""
    old, new = result(dtype), result(dtype)
    steps = [apply(kind, [old, new])] if kind else []
    made = single(name, operator)
    made.model.graphs = [
        *made.model.graphs,
        Graph([old, new], steps, steps[0].outputs if steps else [new]),
    ]
    return made


@family
def stablehlo_windows(draw: Draw) -> Iterator[Case]:
    x = draw.tensor("f32", [2, 5, 6, 3])
    table = options(
        "StablehloPad",
        edgePaddingLow=[0, -1, 2, 0],
        edgePaddingHigh=[1, 1, -2, 0],
        interiorPadding=[0, 2, 1, 0],
    )
    yield single("", Operator("STABLEHLO_PAD", [x, fixed(7, "f32")], [x.like()], table))
    for kind, first, sizes, spreads in (
        ("ADD", 0, [1, 3, 2, 1], [1, 1, 1, 1]),
        ("MAXIMUM", -np.inf, [1, 3, 2, 1], [1, 2, 1, 1]),
        ("MINIMUM", 1, [2, 1, 2, 3], [1, 1, 1, 2]),
    ):
        table = options(
            "StablehloReduceWindow",
            windowDimensions=sizes,
            windowStrides=[1, 2, 1, 1],
            baseDilations=spreads,
            windowDilations=[1, 1, 2, 1],
            padding=[0, 0, 1, 2, -1, 1, 0, 0],
            bodySubgraphIndex=1,
        )
        inputs = [x, fixed(first, "f32")]
        yield with_body(kind, Operator("STABLEHLO_REDUCE_WINDOW", inputs, [x.like()], table), kind)
    operator = Operator("STABLEHLO_REDUCE_WINDOW", inputs, [x.like()], table)
    yield replace(with_body("SUB", operator, "SUB"), inputs=[], error="its body must be")


@family
def stablehlo_boxes(draw: Draw) -> Iterator[Case]:
    x = draw.tensor("f32", [3, 4, 5, 2])
    corners = Tensor(np.array([[[0, 3], [1, 0], [9, 2]], [[2, 1], [3, 3], [1, 1]]], np.int32))
    table = options(
        "StablehloGather",
        offsetDims=[1, 3, 4],
        collapsedSliceDims=[1],
        startIndexMap=[2, 1],
        indexVectorDim=2,
        sliceSizes=[2, 1, 2, 2],
    )
    gather = single("", Operator("STABLEHLO_GATHER", [x, corners], [x.like()], table))
    boxes = [[x.data[:2, row, min(at, 3) :][:, :2] for at, row in line] for line in corners.data]
    yield replace(gather, expected=[[np.transpose(boxes, [0, 2, 1, 3, 4])]])
    for kind in ("ADD", None):
        table = options(
            "StablehloScatter",
            updateWindowDims=[0, 2, 3],
            insertedWindowDims=[1],
            scatterDimsToOperandDims=[2, 1],
            indexVectorDim=1,
            updateComputationSubgraphIndex=1,
        )
        places = Tensor(np.array([[0, 3], [4, 0], [9, 2], [1, 3 if kind else 1]], np.int32))
        updates = draw.tensor("f32", [3, 4, 2, 2])
        y = x.data.copy()
        for box, (column, row) in enumerate(places.data):
            part = y[:, row, column : column + 2]
            part[:] = updates.data[:, box, : part.shape[1]] + (part if kind else 0)
        operator = Operator("STABLEHLO_SCATTER", [x, places, updates], [x.like()], table)
        yield replace(with_body(kind or "replacing", operator, kind), expected=[[y]])


@family
def stablehlo_case(draw: Draw) -> Iterator[Case]:
    index, x = draw.indices([], 1), draw.tensor("f32", [3])
    steps = [apply("MUL", [x, fixed(factor, "f32")]) for factor in range(2, 6)]
    branches = [Graph([x], [], [x]), *(Graph([x], [step], step.outputs) for step in steps)]
    for count in (1, 5):
        table = Table([("Int32", list(range(1, count + 1)))])
        choose = Operator(209, [index, x], [x.like()], table)
        model = Model([Graph([index, x], [choose], choose.outputs), *branches])
        chosen = range(-1, count + 1)
        runs = [[np.array(number, np.int32), x.data] for number in chosen]
        expected = [[x.data * (number + 1 if 0 <= number < count else count)] for number in chosen]
        yield Case(f"STABLEHLO_CASE of {count}", model, runs, expected)


@family
def stablehlo_random_bits(draw: Draw) -> Iterator[Case]:
    """The counter's low word is about to carry."""
    for algorithm, length, kind in ((2, 2, "u32"), (2, 2, "i64"), (0, 2, "i32"), (1, 3, "u64")):
        state = Tensor(draw.random.integers(0, 2**64, length, np.uint64) | np.uint64(2**32 - 2))
        table = options("StablehloRngBitGenerator", algorithm=algorithm)
        outputs = [state.like(), result(kind, [3, 5])]
        operator = Operator("STABLEHLO_RNG_BIT_GENERATOR", [state], outputs, table)
        yield single(f"{algorithm} {kind}", operator)


@family
def stablehlo_sort(draw: Draw) -> Iterator[Case]:
    keys, others = draw.tensor("f32", [2, 5, 3]), draw.indices([2, 5, 3], 99)
    keys.data[0, :3, 0] = np.nan, 1, 1
    scalars = [result(kind) for kind in ("f32", "f32", "i32", "i32")]
    tests = [apply("NOT_EQUAL", [key, key], result("bool")) for key in scalars[:2]]
    plain = [
        apply("SELECT", [*test.outputs, fixed(np.nan, "f32"), test.inputs[0]], result("f32"))
        for test in tests
        if test.inputs[0]
    ]
    for name, direction in (("rising", 5), ("falling", 3), ("by equality", 0)):
        table = options("StablehloCompare", comparisonDirection=direction, compareType=2)
        sides = [step.outputs[0] for step in plain]
        compare = Operator("STABLEHLO_COMPARE", sides, [result("bool")], table)
        table = options("StablehloSort", dimension=1, comparatorSubgraphIndex=1)
        made = single(
            name, Operator("STABLEHLO_SORT", [keys, others], [keys.like(), others.like()], table)
        )
        comparator = Graph(scalars, [*tests, *plain, compare], compare.outputs)
        made.model.graphs = [*made.model.graphs, comparator]
        ranks = np.nan_to_num(keys.data, nan=99) * (1 if name == "rising" else -1)
        order = np.argsort(ranks, 1, kind="stable")
        expected = [[np.take_along_axis(tensor.data, order, 1) for tensor in (keys, others)]]
        yield (
            replace(made, expected=expected)
            if direction
            else replace(made, inputs=[], error="its comparator must")
        )
    table = options("StablehloCompare", comparisonDirection=4, compareType=3)
    compare = Operator("STABLEHLO_COMPARE", [others, fixed(50)], [result("bool")], table)
    yield replace(single("", compare), expected=[[others.data <= 50]])


def custom(name: str, inputs: Sequence[Tensor], output: Tensor, **settings: Any) -> Operator:
    packed = bytes(flexbuffers.Dumps(settings))
    return Operator(CUSTOM, inputs, [output], custom=name, custom_options=packed)


def as_flex(name: str, inputs: Sequence[Tensor], attributes: dict[str, Any]) -> Case:
    """As the converter writes it with SELECT_TF_OPS."""
    tensorflow = importlib.import_module("tensorflow")
    node = tensorflow.compat.v1.NodeDef(op=name)
    for key, value in attributes.items():
        setattr(node.attr[key], type(value).__name__[0], value)  # b, i or f
    vector = flexbuffers.Builder()
    with vector.Vector():
        vector.String(name)
        vector._WriteBlob(node.SerializeToString(deterministic=True), True, flexbuffers.Type.STRING)
    operator = Operator(CUSTOM, inputs, [result("f32")], custom="Flex" + name)
    made = single("", replace(operator, custom_options=bytes(vector.Finish())))
    return replace(made, like=single("", custom(name, inputs, result("f32"), **attributes)).model)


@family
def transforms_by_name(draw: Draw) -> Iterator[Case]:
    sound = draw.tensor("f32", [100, 2], -1, 1)
    for squared in (False, True):
        settings = {"window_size": 24, "stride": 30, "magnitude_squared": squared}
        yield single(str(squared), custom("AudioSpectrogram", [sound], result("f32"), **settings))
    limits = {
        "lower_frequency_limit": 300.0,
        "upper_frequency_limit": 3500.0,
        "filterbank_channel_count": 6,
        "dct_coefficient_count": 4,
    }
    inputs = [draw.tensor("f32", [1, 3, 33], 0, 4), Tensor(np.array(8000, np.int32))]
    yield single("", custom("Mfcc", inputs, result("f32"), **limits))

    settings = {"window_size": 200, "stride": 130, "magnitude_squared": True}
    for name, operands, attributes in (
        ("AudioSpectrogram", [draw.tensor("f32", [340, 1], -1, 1)], settings),
        ("Mfcc", inputs, limits),
    ):
        yield as_flex(name, operands, attributes)

    x = draw.tensor("f32", [1, 256])
    matrix = np.ones([1, 1])
    for _ in range(7):
        matrix = np.kron([[1, 1], [1, -1]], matrix) / np.sqrt(2)
    y = (x.data.reshape(-1, 128) @ matrix).reshape(1, 256).astype(np.float32)
    rotation = custom("aeq.hadamard_rotation", [x], x.like(), hadamard_size=128)
    yield replace(single("", rotation), expected=[[y]])


@family
def tensor_lists(draw: Draw) -> Iterator[Case]:
    def new_list() -> Tensor:
        return replace(result("f32"), file_type=LIST)

    def flex(name: str, inputs: Sequence[Tensor], output: Tensor) -> Operator:
        return custom("FlexTensorList" + name, inputs, output)

    x, shape = replace(draw.tensor("f32", [3, 2, 4]), signature=[3, -1, 4]), fixed([-1, 4])
    step, source, target = result("i32"), new_list(), new_list()
    get = flex("GetItem", [source, step, shape], result("f32", [2, 4]))
    negate = apply("NEG", get.outputs)
    put = flex("SetItem", [target, step, *negate.outputs], new_list())
    count = apply("ADD", [step, fixed(1)])
    values = [step, source, target]
    body = Graph(values, [get, negate, put, count], [*count.outputs, source, *put.outputs])
    unstack = flex("FromTensor", [x, shape], new_list())
    length = flex("Length", unstack.outputs, result("i32"))
    reserve = flex("Reserve", [shape, *length.outputs], new_list())
    repeat = loop([fixed(0), *unstack.outputs, *reserve.outputs])
    stack = flex("Stack", [repeat.outputs[2], shape], x.like())
    main = Graph([x], [unstack, length, reserve, repeat, stack], stack.outputs)
    yield replace(case("FlexTensorList", [main, below(3, values), body]), expected=[[-x.data]])
