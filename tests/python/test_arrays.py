import array
import sys
import tracemalloc

import numpy as np
import pytest
import tenon
from graphs import sum_and_difference, unary
from numpy.testing import assert_array_equal


class OnlyDLPack:
    def __init__(self, contents):
        self.__dlpack__ = contents.__dlpack__
        self.__dlpack_device__ = contents.__dlpack_device__


GRID = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("code", "efdbhiqlBHIQ?FD")
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_type_goes_in_and_out(code, shape):
    x = np.arange(1, np.prod(shape) + 1).reshape(shape).astype(code)
    assert_array_equal(unary(dtype=code)(x), x, strict=True)


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("bfloat16", np.float32([1, 3.14159, -2]), np.float32([1, 3.140625, -2])),
        ("int4", [-8, 7, -1], np.int8([-8, 7, -1])),
        ("uint4", np.uint8([15, 0, 9]), np.uint8([15, 0, 9])),
    ],
)
def test_types_that_numpy_lacks_are_widened(dtype, given, expected):
    assert_array_equal(unary(dtype=dtype)(given), expected, strict=True)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (GRID.T, GRID.T),
        (GRID[::-1, ::2], GRID[::-1, ::2]),
        (GRID.astype(">f4"), GRID),
        (np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1), GRID.ravel()),
        (np.broadcast_to(np.float32(2), (2, 2)), np.full((2, 2), 2)),
        (memoryview(GRID), GRID),
        (array.array("f", [1, 2]), [1, 2]),
        (OnlyDLPack(GRID), GRID),
        (OnlyDLPack(GRID.T), GRID.T),
        ([[1, 2.5]], [[1, 2.5]]),
        (np.float32(3), 3),
    ],
)
def test_any_layout_is_taken(given, expected):
    assert_array_equal(unary("Neg")(given), -np.asarray(expected, np.float32), strict=True)


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, OnlyDLPack])
def test_dense_inputs_are_not_copied(wrap):
    builder = tenon.Builder()
    builder.output("shape", builder.node("Shape", builder.input("x", "float32", [None])))
    model, x = builder.finish(), wrap(np.zeros(1 << 20, np.float32))
    tracemalloc.start()
    try:
        assert model(x) == [1 << 20]
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_results_outlive_calls_inputs_and_the_model():
    model = unary()
    inputs = [np.full(length, length, np.float32) for length in (3, 900, 1, 3)]
    results = [model(x) for x in inputs]
    for x in inputs:
        x[:] = 0
    del model
    assert [result.sum() for result in results] == [9, 900 * 900, 1, 9]


@pytest.mark.parametrize(
    ("dtype", "given", "message"),
    [
        ("float32", np.zeros(2), '"x" takes float32, not float64'),
        ("int32", np.zeros(2, np.uint32), "takes int32, not uint32"),
        ("int8", [1, 300], "do not fit"),
        ("int8", [1, 1.5], "do not fit"),
        ("int4", [1, 8], "from -8 to 7"),
        ("float32", ["1", "2"], "not all of it is numbers"),
        ("float32", np.zeros(3, np.float32), r"\[3\] does not fit \[2\]"),
        ("float32", np.zeros([1] * 9, np.float32), "more than 8 dimensions"),
        ("float32", None, 'input "x" is missing'),
    ],
)
def test_wrong_inputs_are_named_and_do_no_harm(dtype, given, message):
    model = unary(dtype=dtype, shape=[2])
    with pytest.raises(tenon.ArgumentError, match=message):
        model(given)
    assert_array_equal(model([1, 2]), [1, 2])


def test_calls_keep_no_references():
    model, a, wrong = sum_and_difference(), np.ones(2, np.float32), np.ones(3, np.float32)
    before = sys.getrefcount(a)
    model(a, b=a)
    for b in (wrong, None):
        with pytest.raises(tenon.Error):
            model(a, b)
    assert sys.getrefcount(a) == before


def test_sequences_are_lists():
    builder = tenon.Builder()
    items = builder.input("items", "int64", None, sequence=True)
    builder.output("longer", builder.node("SequenceInsert", items, [7]))
    model = builder.finish()
    assert model.inputs[0].is_sequence
    assert [item.tolist() for item in model([[1, 2], np.int64([3])])] == [[1, 2], [3], [7]]
    assert [item.tolist() for item in model([])] == [[7]]


@pytest.mark.parametrize(("sequence", "present"), [(False, [1, 2]), (True, [])])
def test_optionals_may_be_none(sequence, present):
    builder = tenon.Builder()
    builder.output("y", builder.input("x", "int32", [2], optional=True, sequence=sequence))
    model = builder.finish()
    assert list(model(present)) == present
    assert model(None) is None
    assert model() is None
