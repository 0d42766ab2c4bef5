"""Recurrent layers. Each case runs three times, so that its state counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from cases import RELU, TANH, Case, Draw, family, quantized, result, single
from files import Operator, Tensor, options

BATCH, STEPS, INPUTS, CELLS = 2, 3, 3, 4
RUNS = 3


def state(*shape: int) -> Tensor:
    return result("f32", shape).variable()


def sequence(draw: Draw, kind: str, time_major: bool, width: int = INPUTS) -> Tensor:
    return draw.tensor(kind, [STEPS, BATCH, width] if time_major else [BATCH, STEPS, width], -1, 1)


def rnn_direction(draw: Draw, form: str) -> list[Tensor]:
    matrices = [draw.weights(form, [CELLS, width]) for width in (INPUTS, CELLS)]
    return [*matrices, draw.weights("f32", [CELLS]), state(BATCH, CELLS)]


@family
def rnns(draw: Draw) -> Iterator[Case]:
    for form in ("f32", "hybrid"):
        table = options("RNN", fusedActivationFunction=draw.integer(0, TANH))
        operands = [draw.tensor("f32", [BATCH, INPUTS]), *rnn_direction(draw, form)]
        yield single(form, Operator("RNN", operands, [result("f32")], table), RUNS)
        table = options("SequenceRNN", timeMajor=draw.flag(), fusedActivationFunction=TANH)
        operands = [sequence(draw, "f32", table.timeMajor), *rnn_direction(draw, form)]
        yield single(
            form, Operator("UNIDIRECTIONAL_SEQUENCE_RNN", operands, [result("f32")], table), RUNS
        )
    for second in ("none", "stacked", "backward"):
        form = draw.choice(["f32", "hybrid"])
        table = options("BidirectionalSequenceRNN", timeMajor=draw.flag(), mergeOutputs=draw.flag())
        table.fusedActivationFunction = TANH
        table.timeMajor |= second == "backward"  # otherwise TensorFlow reads the wrong input
        extra = [None if second == "none" else sequence(draw, "f32", table.timeMajor)]
        extra += [
            draw.weights(form, [CELLS, INPUTS]) if second == "stacked" else None for _ in range(2)
        ]
        directions = rnn_direction(draw, form) + rnn_direction(draw, form)
        inputs = [sequence(draw, "f32", table.timeMajor), *directions, *extra]
        outputs = [result("f32") for _ in range(1 if table.mergeOutputs else 2)]
        yield single(
            f"{form} {second}", Operator("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, table), RUNS
        )


@dataclass
class Features:
    coupled: bool
    peepholes: bool
    projection: bool
    normalized: bool

    @property
    def outputs(self) -> int:
        # TensorFlow's integer peepholes need as many outputs as cells.
        return 2 if self.projection and not self.peepholes else CELLS

    def gates(self, tensors: list[Tensor], wanted: bool = True) -> list[Tensor | None]:
        return [
            t if wanted and (i > 0 or not self.coupled) else None for i, t in enumerate(tensors)
        ]

    def __str__(self) -> str:
        return " ".join(name for name, present in vars(self).items() if present)


def feature_sets(draw: Draw) -> list[Features]:
    mixed = Features(draw.flag(), draw.flag(), draw.flag(), draw.flag())
    return [Features(False, True, True, True), Features(True, False, False, False), mixed]


def lstm_weights(draw: Draw, form: str, features: Features) -> list[Tensor | None]:
    """Inputs 1 to 17."""
    tensors = features.gates([draw.weights(form, [CELLS, INPUTS]) for _ in range(4)])
    tensors += features.gates([draw.weights(form, [CELLS, features.outputs]) for _ in range(4)])
    tensors += features.gates([draw.weights(form, [CELLS]) for _ in range(3)], features.peepholes)
    tensors += features.gates([draw.weights("f32", [CELLS]) for _ in range(4)])
    if not features.projection:
        return [*tensors, None, None]
    projection = draw.weights(form, [features.outputs, CELLS])
    return [*tensors, projection, draw.weights("f32", [features.outputs])]


def lstm_operator(
    draw: Draw, kind: str, name: str, rest: list[Tensor | None], y: Tensor
) -> Operator:
    fields = {"cellClip": draw.choice([0, 0.6]), "projClip": draw.choice([0, 0.5])}
    if name == "LSTM":
        table, x = options("LSTM", **fields), draw.tensor(kind, [BATCH, INPUTS], -1, 1)
    else:
        table = options("UnidirectionalSequenceLSTM", timeMajor=draw.flag(), **fields)
        x = sequence(draw, kind, table.timeMajor)
    table.fusedActivationFunction = draw.choice([TANH, TANH, RELU]) if kind == "f32" else TANH
    return Operator(name, [x, *rest], [y], table)


def lstm_names(draw: Draw) -> list[str]:
    return draw.some(["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"], 1)


@family
def float_lstms(draw: Draw) -> Iterator[Case]:
    for form in ("f32", "hybrid"):
        for features in feature_sets(draw):
            for name in lstm_names(draw):
                rest = lstm_weights(draw, form, features)
                rest += [state(BATCH, features.outputs), state(BATCH, CELLS)]
                rest += features.gates(
                    [draw.weights("f32", [CELLS]) for _ in range(4)], features.normalized
                )
                yield single(
                    f"{form} {features}",
                    lstm_operator(draw, "f32", name, rest, result("f32")),
                    RUNS,
                )
    rest = lstm_weights(draw, "f32", Features(False, False, False, False))
    rest[4:8] = [draw.weights("f32", [CELLS]) for _ in range(4)]
    rest += [state(BATCH, CELLS), state(BATCH, CELLS)]
    operator = lstm_operator(draw, "f32", "UNIDIRECTIONAL_SEQUENCE_LSTM", rest, result("f32"))
    operator.options.diagonalRecurrentTensors = True
    yield single("diagonal", operator, RUNS)


@family
def bidirectional_lstms(draw: Draw) -> Iterator[Case]:
    for second, features in zip(("none", "stacked", "backward"), feature_sets(draw), strict=True):
        form = draw.choice(["f32", "hybrid"])
        table = options(
            "BidirectionalSequenceLSTM", timeMajor=draw.flag(), mergeOutputs=draw.flag()
        )
        table.fusedActivationFunction = TANH
        table.timeMajor |= table.mergeOutputs  # otherwise TensorFlow reads beyond its state
        inputs: list[Tensor | None] = [sequence(draw, "f32", table.timeMajor)]
        inputs += lstm_weights(draw, form, features) + lstm_weights(draw, form, features)
        inputs += [state(BATCH, width) for width in (features.outputs, CELLS) * 2]
        inputs.append(None if second == "none" else sequence(draw, "f32", table.timeMajor))
        for _ in range(2):
            matrices = [draw.weights(form, [CELLS, INPUTS]) for _ in range(4)]
            inputs += features.gates(matrices, second == "stacked")
        outputs = [result("f32") for _ in range(1 if table.mergeOutputs else 2)]
        operator = Operator("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, table)
        yield single(f"{form} {second} {features}", operator, RUNS)


def integer_bias(draw: Draw, count: int, most: int) -> Tensor:
    return replace(draw.tensor("i32", [count], -most, most).constant(), scales=[1e-4])


def integer_lstm(draw: Draw, name: str, features: Features) -> Operator:
    rest = lstm_weights(draw, "qi8", features)
    halves = [draw.tensor("qi16", [CELLS], -1, 1).constant() for _ in range(7)]
    rest[8:11] = features.gates(halves[:3], features.peepholes)
    most = 10_000_000 if features.normalized else 10_000
    rest[11:15] = features.gates([integer_bias(draw, CELLS, most) for _ in range(4)])
    rest[16] = integer_bias(draw, features.outputs, 5000) if features.projection else None
    hidden = draw.output("qi8", 1)
    y = draw.output("qi8", 2) if features.projection else hidden
    rest.append(replace(y, data=np.zeros([BATCH, features.outputs], np.int8)).variable())
    rest.append(quantized("qi16", 2.0 ** draw.integer(-14, -10), 0, [BATCH, CELLS]).variable())
    rest += features.gates(halves[3:], features.normalized)
    operator = lstm_operator(draw, "qi8", name, rest, y)
    operator.intermediates = [*(draw.output("qi16", 6) for _ in range(4)), hidden.like()]
    return operator


@family
def integer_lstms(draw: Draw) -> Iterator[Case]:
    for features in feature_sets(draw) + feature_sets(draw):
        for name in lstm_names(draw):
            yield single(f"qi8 {features}", integer_lstm(draw, name, features), RUNS)
    operator = integer_lstm(
        draw, "UNIDIRECTIONAL_SEQUENCE_LSTM", Features(False, False, False, False)
    )
    x = sequence(draw, "qi8", time_major=False)
    operator.inputs = [replace(x, signature=[BATCH, -1, INPUTS]), *operator.inputs[1:]]
    operator.options.timeMajor = False
    yield single("qi8 of any length", operator)


@family
def basic_lstms(draw: Draw) -> Iterator[Case]:
    table = options("LSTM", kernelType=1, fusedActivationFunction=TANH)
    x, weights = (
        draw.tensor("f32", [BATCH, INPUTS]),
        draw.weights("f32", [4 * CELLS, INPUTS + CELLS]),
    )
    inputs = [
        x,
        state(BATCH, CELLS),
        weights,
        draw.weights("f32", [4 * CELLS]),
        state(BATCH, CELLS),
    ]
    yield single(
        "basic f32", Operator("LSTM", inputs, [result("f32") for _ in range(4)], table), RUNS
    )

    activation, cell = quantized("qu8", 1 / 128, 128), quantized("qi16", 2**-11)
    x, h = (
        replace(activation, role="input", data=draw.tensor("qu8", [BATCH, n]).data)
        for n in (INPUTS, CELLS)
    )
    c = replace(cell, role="input", data=draw.tensor("i16", [BATCH, CELLS], -5000, 5000).data)
    # With this scale the gates' sums need no rounding, which TensorFlow does here in another way.
    weights = draw.tensor("u8", [4 * CELLS, INPUTS + CELLS], 90, 150).constant()
    weights.scales, weights.zero_points = [2**-5], [120]
    inputs = [x, h, weights, draw.bias(x, weights, 4 * CELLS), c]
    outputs = [activation, cell, activation.like(), quantized("qi16", 2**-12)]
    yield single("basic qu8", Operator("LSTM", inputs, outputs, table))


@family
def svdfs(draw: Draw) -> Iterator[Case]:
    rank, units, memory = draw.integer(1, 2), 3, draw.integer(1, 4)
    filters = rank * units
    table = options("SVDF", rank=rank, fusedActivationFunction=RELU)
    for form in ("f32", "hybrid"):
        weights = [draw.weights(form, [filters, width]) for width in (INPUTS, memory)]
        inputs = [draw.tensor("f32", [BATCH, INPUTS]), *weights, draw.weights("f32", [units])]
        inputs.append(state(BATCH, filters * memory))
        yield single(form, Operator("SVDF", inputs, [result("f32")], table), RUNS)
    time = replace(draw.tensor("i16", [filters, memory], -500, 500).constant(), scales=[0.002])
    inputs = [draw.tensor("qi8", [BATCH, INPUTS]), draw.weights("qi8", [filters, INPUTS]), time]
    inputs.append(integer_bias(draw, units, 500_000))
    inputs.append(quantized("qi16", 0.0004, 0, [BATCH, filters * memory]).variable())
    yield single("qi8", Operator("SVDF", inputs, [draw.output("qi8", 8)], table), RUNS)
