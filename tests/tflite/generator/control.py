"""Control flow, state, signatures, and models that must be refused."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from cases import Case, Draw, family, fixed, result, single
from files import CUSTOM, RESOURCE, STRING, Graph, Model, Operator, Signature, Tensor, options


def case(name: str, graphs: Sequence[Graph], runs: int = 1) -> Case:
    return Case(name, Model(graphs), [[tensor.data for tensor in graphs[0].inputs]] * runs)


def apply(kind: str, inputs: Sequence[Tensor], output: Tensor | None = None) -> Operator:
    return Operator(kind, inputs, [output or inputs[0].like()])


def below(limit: int, values: Sequence[Tensor]) -> Graph:
    """A loop's condition on the first of its values."""
    test = apply("LESS", [values[0], fixed(limit)], result("bool"))
    return Graph(values, [test], test.outputs)


def loop(values: Sequence[Tensor], condition: int = 1) -> Operator:
    table = options("While", condSubgraphIndex=condition, bodySubgraphIndex=condition + 1)
    return Operator("WHILE", values, [value.like() for value in values], table)


def branch(values: Sequence[Tensor], then: int, otherwise: int) -> Operator:
    table = options("If", thenSubgraphIndex=then, elseSubgraphIndex=otherwise)
    return Operator("IF", values, [values[1].like()], table)


@family
def loops(draw: Draw) -> Iterator[Case]:
    count, total = result("i32"), result("i32")
    step, add = apply("ADD", [count, fixed(1)]), apply("ADD", [total, count])
    body = Graph([count, total], [step, add], [*step.outputs, *add.outputs])
    run = loop([fixed(0), fixed(0)])
    summing = case(
        "WHILE without inputs", [Graph([], [run], run.outputs[1:]), below(16, body.inputs), body]
    )
    yield replace(summing, expected=[[np.array(120, np.int32)]])

    a, b = draw.tensor("f32", [2]), draw.tensor("f32", [2])
    run = loop([fixed(0), a, b])
    body = Graph([count, a, b], [step], [*step.outputs, b, a])
    swapping = case(
        "WHILE swaps", [Graph([a, b], [run], run.outputs[1:]), below(3, body.inputs), body]
    )
    yield replace(swapping, expected=[[b.data, a.data]])

    grow = Operator("CONCATENATION", [a, b], [a.like()], options("Concatenation"))
    body = Graph([count, a, b], [step, grow], [*step.outputs, *grow.outputs, b])
    growing = case(
        "WHILE outgrows its declared shape", [swapping.model.graphs[0], below(2, body.inputs), body]
    )
    yield replace(growing, expected=[[np.concatenate([a.data, b.data, b.data]), b.data]])


@family
def branches(draw: Draw) -> Iterator[Case]:
    condition, x = draw.tensor("bool", [1]), draw.tensor("f32", [3])
    live, negate = apply("ABS", [x]), apply("NEG", [x])
    choose = branch([condition, x], 1, 2)
    add = apply("ADD", [*choose.outputs, *live.outputs])
    main = Graph([condition, x], [live, choose, add], [*add.outputs, *live.outputs])
    graphs = [main, Graph([x], [], [x]), Graph([x], [negate], negate.outputs)]
    runs = [[np.array([taken]), x.data] for taken in (True, False, True)]
    expected = [[sign * x.data + abs(x.data), abs(x.data)] for sign in (1, -1, 1)]
    yield Case("IF with an empty branch", Model(graphs), runs, expected)

    table = options(
        "StableHLOComposite", name="twice", decompositionSubgraphIndex=1, compositeAttributes=[0]
    )
    first = Operator("STABLEHLO_COMPOSITE", [x], [x.like()], table)
    second = Operator("STABLEHLO_COMPOSITE", first.outputs, [x.like()], table)
    double = apply("MUL", [x, fixed(2, "f32")])
    graphs = [Graph([x], [first, second], second.outputs), Graph([x], [double], double.outputs)]
    yield replace(case("STABLEHLO_COMPOSITE", graphs), expected=[[4 * x.data]])


@family
def shapes(draw: Draw) -> Iterator[Case]:
    x = replace(draw.tensor("i32", [1, 2]), signature=[1, -1])
    runs = [[draw.tensor("i32", [1, length]).data] for length in (2, 5, 2)]
    yield Case("no operators", Model([Graph([x], [], [x])]), runs, runs)
    x, w = (
        replace(draw.tensor("f32", [1, 2, 3]), signature=[-1, -1, 3]),
        draw.weights("f32", [2, 3]),
    )
    dense = single("at three shapes", Operator("FULLY_CONNECTED", [x, w], [result("f32")]))
    runs = [[draw.tensor("f32", shape).data] for shape in ([1, 2, 3], [3, 1, 3], [1, 2, 3])]
    yield replace(dense, inputs=runs, expected=[[run[0].reshape(-1, 3) @ w.data.T] for run in runs])


def handle(name: str = "total") -> Operator:
    resource = replace(result("i32"), file_type=RESOURCE)
    return Operator(
        "VAR_HANDLE", [], [resource], options("VarHandle", container="", sharedName=name)
    )


def accumulate(resource: Tensor, amount: Tensor) -> list[Operator]:
    """The second operator's output is the new value."""
    read = apply("READ_VARIABLE", [resource], amount.like())
    add = apply("ADD", [*read.outputs, amount])
    return [read, add, Operator("ASSIGN_VARIABLE", [resource, *add.outputs], [])]


@family
def variables(draw: Draw) -> Iterator[Case]:
    x, total = draw.tensor("f32", [2]), handle()
    resource = total.outputs[0]
    start = Graph(
        [], [total, Operator("ASSIGN_VARIABLE", [resource, fixed([1, 2], "f32")], [])], []
    )
    once = Operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    steps = accumulate(resource, x)
    adding = Graph([x], [once, total, *steps], steps[1].outputs)
    yield case("variables", [adding, start], runs=3)

    count = result("i32")
    step, run = apply("ADD", [count, fixed(1)]), loop([fixed(0), resource, x], condition=2)
    body = Graph([count, resource, x], [step, *steps], [*step.outputs, resource, x])
    read = apply("READ_VARIABLE", [run.outputs[1]], x.like())
    graphs = [
        Graph([x], [once, total, run, read], read.outputs),
        start,
        below(3, body.inputs),
        body,
    ]
    totals = [[(3 * run * x.data + [1, 2]).astype(np.float32)] for run in (1, 2)]
    yield replace(case("a handle passed to WHILE", graphs, runs=2), expected=totals)

    grown = replace(x.like(), signature=[-1])
    read = apply("READ_VARIABLE", [resource], grown)
    join = Operator("CONCATENATION", [grown, x], [grown.like()], options("Concatenation"))
    keep = Operator("ASSIGN_VARIABLE", [resource, *join.outputs], [])
    graphs = [Graph([x], [once, total, read, join, keep], join.outputs), start]
    lists = [[np.concatenate([[1, 2], *[x.data] * run]).astype(np.float32)] for run in (1, 2)]
    yield replace(case("a variable that grows", graphs, runs=2), expected=lists)

    def word(text: bytes) -> Tensor:
        stored = np.array([1, 12, 12 + len(text)], np.int32).tobytes() + text
        return replace(fixed([0]), file_type=STRING, stored=stored)

    start_word = Graph([], [total, Operator("ASSIGN_VARIABLE", [resource, word(b"old")], [])], [])
    read = apply("READ_VARIABLE", [resource], word(b"").like())
    keep = Operator("ASSIGN_VARIABLE", [resource, word(b"newer")], [])
    same = apply("EQUAL", [*read.outputs, word(b"old")], result("bool"))
    graphs = [Graph([], [once, total, read, keep, same], same.outputs), start_word]
    answers = [[np.array([answer])] for answer in (True, False)]
    yield replace(case("a variable of strings", graphs, runs=2), expected=answers)

    x1, x2 = (replace(result("f32", [1]), role="input") for _ in range(2))
    subtract = apply("SUB", [x1, x2])
    graphs = [Graph([x2, x1], [subtract], subtract.outputs), start, adding]
    signatures = [
        Signature("subtract", 0, {"x1": x1, "x2": x2}, {"difference": subtract.outputs[0]}),
        Signature("add", 2, {"amount": x}, {"total": adding.outputs[0]}),
    ]
    yield Case("signatures", Model(graphs, signatures))


@family
def refusals(draw: Draw) -> Iterator[Case]:
    x, flag = draw.tensor("f32", [2]), draw.tensor("bool", [])

    def refused(name: str, error: str, *operators: Operator, more: Sequence[Graph] = ()) -> Case:
        return Case(
            name, Model([Graph([x, flag], operators, operators[-1].outputs), *more]), error=error
        )

    def custom(name: str) -> Operator:
        return Operator(CUSTOM, [x], [x.like()], custom=name, custom_options=b"\x03")

    text = Operator("SKIP_GRAM", [x], [replace(x.like(), file_type=STRING)])
    unknown = [
        custom("FlexErf"),
        apply("STABLEHLO_IOTA", [x]),
        custom("Mine"),
        custom("FlexErf"),
        text,
    ]
    listing = (
        'not supported: FlexErf, STABLEHLO_IOTA, custom operator "Mine", SKIP_GRAM, '
        "builtin operator 999"
    )
    later = Graph([x], [apply("HASHTABLE", [x]), Operator(999, [x], [x.like()])], [x])
    yield refused("everything unsupported", listing, *unknown, more=[later])
    yield refused("custom", 'custom operator "Scale"', custom("Scale"))
    bcq = refused("BCQ", "not supported: BCQ_GATHER", Operator(-4, [x], [x.like()]))
    bcq.model.circle = True
    yield bcq
    yield refused("a cycle", "subgraph 0 calls itself", branch([flag, x], 0, 0))
    yield refused("no such subgraph", "there is no subgraph 7", branch([flag, x], 7, 7))
    yield refused("a missing input", "input 1 is missing", apply("ADD", [x]))
    yield refused(
        "an unwritten tensor", "before any operator writes it", apply("ADD", [x, x.like()])
    )
    short = replace(x.constant(), stored=b"abc")
    yield refused("a short buffer", "needs 8 bytes, but its buffer has 3", apply("ADD", [x, short]))
    yield refused(
        "a wrong type", "but the file declares i32", apply("TRANSPOSE", [x], result("i32"))
    )
    deep = Tensor(np.zeros([1] * 9, np.float32), "constant")
    yield refused("rank 9", "its rank is 9", apply("ADD", [x, deep]))
    yield refused("no options", '"num_classes" is missing', custom("TFLite_Detection_PostProcess"))

    levels = [branch([flag, x, flag], level + 1, level + 1) for level in range(5)]
    nest = [Graph([x, flag], [level], level.outputs) for level in levels]
    yield Case("nested five deep", Model([*nest, Graph([x, flag], [], [x])]))
