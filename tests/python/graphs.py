"""Small models for the tests."""

import numpy as np
import tenon


def unary(op="Identity", dtype="float32", shape=None, **options):
    builder = tenon.Builder()
    builder.output("y", builder.node(op, builder.input("x", dtype, shape)))
    return builder.finish(**options)


def sum_and_difference():
    builder = tenon.Builder()
    a, b = (builder.input(name, "float32", [None]) for name in "ab")
    builder.output("sum", builder.node("Add", a, b))
    builder.output("difference", builder.node("Sub", a, b))
    return builder.finish()


def accumulator():
    """Adds its input to a total. The signature "peek" reads that."""
    builder = tenon.Builder()
    total = builder.variable("total", np.float32(0))
    with builder.graph() as peek:
        builder.output("total", builder.node("ReadVariable", variable=total))
    builder.signature("peek", peek)
    x = builder.input("x", "float32", [])
    updated = builder.node("Add", builder.node("ReadVariable", variable=total), x)
    builder.node("WriteVariable", updated, variable=total, outputs=0)
    builder.output("total", updated)
    return builder.finish()


def doubling(with_variable=False, **options):
    """Doubles its input until it reaches 100, which for 0 is never."""
    builder = tenon.Builder()
    if with_variable:
        builder.variable("unused", np.float32(0))
    with builder.graph("condition") as condition:
        builder.output("more", builder.node("Less", builder.input("x", "float32", []), 100.0))
    with builder.graph("body") as body:
        builder.output("x", builder.node("Mul", builder.input("x", "float32", []), 2.0))
    start = builder.input("start", "float32", [])
    (end,) = builder.node("While", start, condition=condition, body=body, outputs=1)
    builder.output("end", end)
    return builder.finish(**options)


def linear(weights):
    builder = tenon.Builder()
    x = builder.input("x", "float32", [None, len(weights)])
    builder.output("y", builder.node("MatMul", x, builder.constant(weights, name="w")))
    return builder.finish()
