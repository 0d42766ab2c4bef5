"""Operators that move or index elements."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cases import (
    EVERY_KIND,
    NUMBERS,
    Case,
    Draw,
    builtin,
    family,
    fixed,
    result,
    single,
)
from files import Operator, options


@family
def reshaping(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(EVERY_KIND, 1):
        x = draw.tensor(kind, [2, 1, 3, 1])
        y, index = x.like(), draw.choice(["i32", "i64"])
        yield builtin("RESHAPE", kind, [x, draw.parameter([3, -1])], y)
        yield builtin("RESHAPE", f"{kind} by options", [x], y, options("Reshape", newShape=[-1, 2]))
        one = draw.tensor(kind, [1, 1])
        yield builtin("RESHAPE", "to a scalar", [one], one.like(), options("Reshape", newShape=[0]))
        for dims in ([], [-1], [1, 3]):
            yield builtin("SQUEEZE", f"{kind} {dims}", [x], y, options("Squeeze", squeezeDims=dims))
        yield builtin("EXPAND_DIMS", kind, [x, draw.parameter(draw.axis(5), index)], y)
        yield builtin("TRANSPOSE", kind, [x, draw.parameter(draw.random.permutation(4) - 4)], y)
        yield builtin("TILE", kind, [x, draw.parameter([1, 2, 2, 1], index)], y)
        shape = draw.parameter([2, 2, 2, 3, 1], index)
        yield single(kind, Operator("BROADCAST_TO", [x, shape], [y], version=2))
        yield builtin("SHAPE", kind, [x], result("i64"), options("Shape", outType=4))
        yield builtin("RANK", kind, [x], result("i32"))
        yield builtin("FILL", kind, [draw.parameter([2, 3], index), draw.alike(x, kind, [])], y)
    for kind in ("f32", "i32", "i64"):
        yield builtin("RANGE", kind, [draw.parameter(n, kind) for n in (7, -2, -2.5)], result(kind))
    for shapes in ([[3, 1], [2, 1, 4]], [[1, 0, 5], [1]], [[2, 1], [1, 3]]):
        yield builtin("BROADCAST_ARGS", "", [draw.parameter(s) for s in shapes], result("i32"))


@family
def joining(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(EVERY_KIND):
        shape = draw.shape()
        x, axis = draw.tensor(kind, shape), draw.axis(len(shape))
        parts = [x, draw.tensor(kind, shape) if kind == "qu8" else draw.alike(x, kind, shape)]
        yield builtin("CONCATENATION", kind, parts, x.like(), options("Concatenation", axis=axis))
        table = options("Pack", valuesCount=2, axis=draw.axis(len(shape) + 1))
        yield builtin("PACK", kind, [x, draw.alike(x, kind, shape)], x.like(), table)
        outputs = [x.like() for _ in range(shape[axis])]
        yield single(
            kind, Operator("UNPACK", [x], outputs, options("Unpack", num=shape[axis], axis=axis))
        )
    for kind in draw.some(NUMBERS):
        x = draw.tensor(kind, [6, 2, 6])
        outputs = [x.like() for _ in range(3)]
        for role in ("constant", "input"):
            where = replace(fixed(draw.choice([0, 2, -1])), role=role)
            table = options("Split", numSplits=3)
            yield single(f"{kind} {role}", Operator("SPLIT", [where, x], outputs, table))
            operands = [x, draw.parameter([1, -1, 2]), where]
            table = options("SplitV", numSplits=3)
            yield single(f"{kind} {role}", Operator("SPLIT_V", operands, outputs, table))


@family
def padding(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(NUMBERS):
        x = draw.tensor(kind, [3, 2, 3])
        pads = draw.parameter(draw.random.integers(0, 2, [3, 2]), draw.choice(["i32", "i64"]))
        value = draw.alike(x, kind, draw.choice([[], [1]]))
        yield builtin("PAD", kind, [x, pads], x.like())
        yield builtin("PADV2", kind, [x, pads, value], x.like())
        yield builtin(
            "MIRROR_PAD", kind, [x, pads], x.like(), options("MirrorPad", mode=draw.flag())
        )
        yield builtin("DILATE", kind, [x, draw.parameter([2, 1, 3]), value], x.like())
        x = draw.tensor(kind, [4, 2, 4, 4])
        for name in ("DepthToSpace", "SpaceToDepth"):
            code = name.replace("To", "_TO_").upper()
            yield builtin(code, kind, [x], x.like(), options(name, blockSize=2))
        for rank in (3, 4):
            x = draw.tensor(kind, [4, 3, 3, 2][:rank])
            geometry = [draw.parameter([2] * (rank - 2)), draw.parameter([[1, 0]] * (rank - 2))]
            yield builtin("SPACE_TO_BATCH_ND", f"{kind} rank {rank}", [x, *geometry], x.like())
            yield builtin("BATCH_TO_SPACE_ND", f"{kind} rank {rank}", [x, *geometry], x.like())


@family
def slicing(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(EVERY_KIND):
        x, index = draw.tensor(kind, [3, 4, 3]), draw.choice(["i32", "i64"])
        starts = draw.parameter([1, 0, 2], index)
        yield builtin(
            "SLICE",
            kind,
            [x, starts, draw.parameter([-1, 3, 1], index)],
            draw.alike(x, kind, []).like(),
        )
        yield builtin(
            "REVERSE_V2", kind, [x, draw.parameter(draw.choice([[1], [-1], [0, 1]]))], x.like()
        )
        operands = [x, draw.alike(x, kind, [2, 2, 3]), draw.parameter([2, -1, 1])]
        yield builtin("DYNAMIC_UPDATE_SLICE", kind, operands, x.like())
        table = options("ReverseSequence", seqDim=1, batchDim=2)
        yield builtin(
            "REVERSE_SEQUENCE", kind, [x, draw.parameter([4, 0, 2], index)], x.like(), table
        )


@family
def strided_slices(draw: Draw) -> Iterator[Case]:
    """NumPy gives the results, since TensorFlow Lite gets some mixtures of masks wrong."""
    for number in range(24):
        x = draw.tensor(draw.choice(EVERY_KIND), [3, 4, 3])
        kinds = [draw.choice(["index", "range", "range"]) for _ in range(draw.integer(1, 3))]
        for extra in ("new", "new", "ellipsis"):
            if draw.integer(0, 2) == 0:
                kinds.insert(draw.integer(0, len(kinds)), extra)
        starts = [draw.integer(-3, 2) for _ in kinds]
        ends = [draw.integer(-5, 5) for _ in kinds]
        steps = [draw.choice([1, 1, 2, -1, -2]) if kind == "range" else 1 for kind in kinds]
        open_starts, open_ends = ([k == "range" and draw.flag() for k in kinds] for _ in range(2))
        subscript = tuple(
            {
                "index": starts[i],
                "range": slice(
                    None if open_starts[i] else starts[i],
                    None if open_ends[i] else ends[i],
                    steps[i],
                ),
                "new": None,
                "ellipsis": ...,
            }[kind]
            for i, kind in enumerate(kinds)
        )
        masks = {"beginMask": open_starts, "endMask": open_ends}
        for mask, kind in (("ellipsis", "ellipsis"), ("newAxis", "new"), ("shrinkAxis", "index")):
            masks[mask + "Mask"] = [other == kind for other in kinds]
        fields = {key: sum(bit << i for i, bit in enumerate(bits)) for key, bits in masks.items()}
        table = options("StridedSlice", offset=number % 6 == 0, **fields)
        if table.offset:
            ends = [end - start for start, end in zip(starts, ends, strict=True)]
        operands = [x, *map(draw.parameter, (starts, ends, steps))]
        case = builtin("STRIDED_SLICE", str(subscript), operands, x.like(), table)
        expected = [np.asarray(x.data[subscript])]
        yield replace(case, inputs=[*case.inputs] * 2, expected=[expected] * 2)


@family
def gathering(draw: Draw) -> Iterator[Case]:
    for kind in draw.some(EVERY_KIND):
        x, index = draw.tensor(kind, [2, 3, 3]), draw.choice(["i16", "i32", "i64"])
        table = options("Gather", axis=draw.choice([1, -1]), batchDims=draw.choice([0, 1, -1]))
        yield builtin("GATHER", kind, [x, draw.indices([2, 2], 3, index)], x.like(), table)
        indices = draw.indices([2, draw.integer(1, 3)], 2, index)
        yield builtin("GATHER_ND", kind, [x, indices], x.like())
        updates = draw.tensor(kind, [5, 2])
        operands = [draw.indices([5, 2], 2), updates, draw.parameter([2, 3, 2])]
        yield builtin("SCATTER_ND", kind, operands, updates.like())
        if kind == "bool":
            continue  # TensorFlow writes beyond its buffers
        yield builtin("MATRIX_DIAG", kind, [x], x.like())
        for rows, columns in ((2, 4), (4, 2)):
            operands = [draw.alike(x, kind, [2, rows, columns]), draw.alike(x, kind, [2, 2])]
            yield builtin("MATRIX_SET_DIAG", f"{kind} {rows}x{columns}", operands, x.like())
    for kind in draw.some(["f32", "i8", "u8", "i32", "i64", "bool"]):
        on, off = draw.tensor(kind, []), draw.tensor(kind, [])
        operands = [draw.tensor("i32", [2, 3], -2, 4), draw.parameter(3), on, off]
        yield builtin(
            "ONE_HOT", kind, operands, result(kind), options("OneHot", axis=draw.integer(-1, 2))
        )
        for places, shape, values in (
            ([[0, 1], [2, 0]], [3, 2], [2]),
            ([1, 3], [5], [2]),
            ([[1]], [4], []),
        ):
            operands = [
                draw.parameter(places),
                draw.parameter(shape),
                draw.tensor(kind, values),
                off,
            ]
            yield builtin(
                "SPARSE_TO_DENSE",
                f"{kind} {shape}",
                operands,
                result(kind),
                options("SparseToDense"),
            )


@family
def segments(draw: Draw) -> Iterator[Case]:
    for kind in ("f32", "i32"):
        x = draw.tensor(kind, [4, 2, 2])
        yield builtin("SEGMENT_SUM", kind, [x, draw.parameter([0, 0, 1, 2])], x.like())
        for name in ("SUM", "PROD", "MAX", "MIN"):
            ids = draw.tensor("i32", draw.choice([[4], [4, 2]]), -1.4, 2.4)
            yield builtin(f"UNSORTED_SEGMENT_{name}", kind, [x, ids, draw.parameter(4)], x.like())


@family
def lookups(draw: Draw) -> Iterator[Case]:
    ids = draw.indices([4], 5)
    for form, axis in (("f32", None), ("hybrid", None), ("hybrid", 0), ("hybrid4", 0)):
        yield builtin(
            "EMBEDDING_LOOKUP", form, [ids, draw.weights(form, [5, 4], axis)], result("f32")
        )
    table = draw.weights("qi8", [5, 3])
    yield builtin("EMBEDDING_LOOKUP", "qi8", [ids, table], table.like())
    packed = draw.weights("int4", [5, 4])
    unpacked = replace(packed.like(), file_type=None)
    case = builtin("GATHER", "int4", [packed, ids], unpacked, options("Gather"))
    yield replace(case, expected=[[packed.data[ids.data]]])
    places = draw.parameter([[0, 0, 0], [0, 0, 1], [2, 1, 0], [2, 1, 2]])
    for combiner in range(3):
        operands = [ids, places, draw.parameter([3, 2, 3]), draw.tensor("f32", [4], 0.5)]
        operands.append(draw.tensor("f32", [5, 2, 2]))
        chosen = options("EmbeddingLookupSparse", combiner=combiner)
        yield builtin("EMBEDDING_LOOKUP_SPARSE", str(combiner), operands, result("f32"), chosen)
    operands = [draw.parameter([7, -3, 8, 0]), fixed([-3, 0, 7]), draw.tensor("f32", [3, 2])]
    yield single("", Operator("HASHTABLE_LOOKUP", operands, [result("f32"), result("u8")]))
