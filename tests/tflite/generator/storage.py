"""The ways in which weights can be stored."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from cases import Case, Draw, builtin, family, fixed, pack_nibbles, result
from files import INT2, MXFP4, MXINT8, Array, Graph, Model, Operator, Tensor, options, schema

UINT4, GGML_Q4_0, GGML_Q4_1, GGML_Q8_0, GGML_Q8_1 = -1, -2, -3, -4, -5


def index_list(numbers: Sequence[int]) -> Any:
    table = schema.Uint16VectorT()
    table.values = list(numbers)
    return table


def sparse(
    data: Array, block: Sequence[int], order: Sequence[int], compressed: Sequence[int]
) -> Tensor:
    """`block` has a length for each axis, `order` permutes the axes, and `compressed` lists levels."""
    blocked = [axis for axis, length in enumerate(block) if length > 1]
    tiles = data.reshape(
        [n for size, b in zip(data.shape, block, strict=True) for n in (size // b, b)]
    )
    inner = sorted(range(data.ndim), key=lambda axis: axis not in blocked)
    tiles = tiles.transpose([2 * axis for axis in order] + [2 * axis + 1 for axis in inner])
    nodes = [tiles.reshape(tiles.shape[: data.ndim + len(blocked)])]
    table = schema.SparsityParametersT()
    table.traversalOrder = [*order, *range(data.ndim, data.ndim + len(blocked))]
    table.blockMap, table.dimMetadata = blocked, []
    lengths: Sequence[int] = nodes[0].shape
    for depth, length in enumerate(lengths):
        level = schema.DimensionMetadataT()
        kept = [
            [i for i in range(length) if depth not in compressed or node[i].any()] for node in nodes
        ]
        if depth in compressed:
            level.format, level.arraySegmentsType, level.arrayIndicesType = 1, 2, 2
            level.arraySegments = index_list(np.cumsum([0, *map(len, kept)]).tolist())
            level.arrayIndices = index_list([i for indices in kept for i in indices])
        else:
            level.denseSize = length
        nodes = [node[i] for node, indices in zip(nodes, kept, strict=True) for i in indices]
        table.dimMetadata.append(level)
    return Tensor(data, "constant", stored=np.array(nodes, data.dtype).tobytes(), sparsity=table)


def dense_layer(draw: Draw, name: str, weights: Tensor, circle: bool = False) -> Case:
    form = "hybrid" if weights.data.dtype.kind != "f" and not circle else "f32"
    x = draw.layer_input("f32", form, [2, weights.data.shape[1]], 1)
    case = builtin(
        "FULLY_CONNECTED", name, [x, weights, None], result("f32"), options("FullyConnected")
    )
    assert weights.real is not None
    case.model.circle = circle
    return replace(case, expected=[[(x.data @ weights.real.T).astype(np.float32)]])


@family
def sparse_weights(draw: Draw) -> Iterator[Case]:
    layouts = [
        ("f32", [1, 1], [0, 1], [1]), ("f16", [1, 4], [0, 1], [1]),
        ("i8", [2, 2], [0, 1], [0, 1]), ("f32", [1, 1], [1, 0], [0, 1]),
    ]  # fmt: skip
    for kind, block, order, compressed in layouts:
        data = draw.tensor(kind, [4, 8]).data * np.kron(
            draw.tensor("bool", [2, 2], -1, 2).data, np.ones([2, 4], bool)
        )
        data[0, 0] = 1
        weights = sparse(data, block, order, compressed)
        yield builtin("DENSIFY", f"{kind} {block} {order}", [weights], result(kind))
        if kind == "f32":
            yield dense_layer(draw, f"sparse {order}", replace(weights, real=data))
    weights.sparsity.dimMetadata[1].arrayIndices.values[0] = 99
    broken = builtin("DENSIFY", "out of range", [weights], result("f32"))
    yield replace(broken, inputs=[], error="sparse indices do not fit")
    vast = replace(weights, data=np.broadcast_to(np.float32(0), [2**16, 2**16]))
    yield replace(
        builtin("DENSIFY", "vast", [vast], result("f32")),
        inputs=[],
        error="would unpack to far more",
    )


@family
def small_weights(draw: Draw) -> Iterator[Case]:
    nibbles, scales = (
        draw.weights("int4", [3, 64]),
        draw.tensor("f16", [3, 2], 0.05, 0.2).constant(),
    )
    real = nibbles.data * np.repeat(scales.data.astype(np.float32), 32, 1)
    yield dense_layer(
        draw, "blockwise", replace(nibbles, scales=(), blocks=(scales, 32), real=real)
    )

    rows = nibbles.data.reshape(-1, 32)
    for file_type, payloads in (
        (GGML_Q4_0, [pack_nibbles(row.reshape(2, 16).T + 8) for row in rows]),
        (GGML_Q8_0, [row.tobytes() for row in rows]),
        (
            GGML_Q4_1,
            [
                (-8 * scale).tobytes() + pack_nibbles(row.reshape(2, 16).T + 8)
                for scale, row in zip(scales.data.ravel(), rows, strict=True)
            ],
        ),
        (GGML_Q8_1, [bytes(2) + row.tobytes() for row in rows]),
    ):
        stored = b"".join(
            s.tobytes() + p for s, p in zip(scales.data.ravel(), payloads, strict=True)
        )
        weights = Tensor(nibbles.data, "constant", file_type=file_type, stored=stored, real=real)
        yield dense_layer(draw, f"Circle type {file_type}", weights, circle=True)

    data = draw.indices([2, 5], 16).data
    weights = Tensor(
        data, "constant", [0.5, 0.25], [3, 9], file_type=UINT4, stored=pack_nibbles(data)
    )
    weights.real = (data - [[3], [9]]) * [[0.5], [0.25]]
    yield dense_layer(draw, "Circle's unsigned 4 bits", weights, circle=True)

    data = draw.indices([2, 4], 4).data - 2
    stored = ((data & 3) @ [1, 4, 16, 64]).astype(np.uint8).tobytes()
    yield dense_layer(
        draw,
        "2 bits",
        Tensor(data, "constant", [0.5], file_type=INT2, stored=stored, real=data / 2),
    )

    signed = draw.weights("hybrid", [2, 4])
    yield dense_layer(
        draw, "signed bytes in uint8", replace(signed, data=signed.data.view(np.uint8))
    )


def huffman_coded(data: bytes) -> bytes:
    """Each entry of the heap is a count, a tree, and its bytes' codes."""
    heap = [(count, f"0{byte:08b}", {byte: ""}) for byte, count in Counter(data).items()]
    heapq.heapify(heap)
    while len(heap) > 1:
        left, right = heapq.heappop(heap), heapq.heappop(heap)
        codes = {
            byte: bit + code
            for bit, side in (("0", left), ("1", right))
            for byte, code in side[2].items()
        }
        heapq.heappush(heap, (left[0] + right[0], "1" + left[1] + right[1], codes))
    _, tree, codes = heap[0]
    stream = "".join(codes[byte] for byte in data)
    sizes = np.array([len(tree), len(stream)], np.uint64)
    return sizes.tobytes() + np.packbits([bit == "1" for bit in tree + stream]).tobytes()


@family
def compressed_tensors(draw: Draw) -> Iterator[Case]:
    def copy(name: str, data: Array, stored: bytes) -> Case:
        packed = Tensor(data, "constant", stored=stored, compressed=True)
        case = builtin("CAST", name, [packed], result("i32"))
        case.model.circle = True
        return replace(case, expected=[[data.astype(np.int32)]])

    every = np.append(np.arange(256), draw.tensor("i8", [64]).data).astype(np.int8).reshape(16, 20)
    same = np.full([7], 200, np.uint8)
    coded = huffman_coded(every.tobytes())
    yield copy("of Huffman codes", every, coded)
    yield copy("of one Huffman code", same, huffman_coded(same.tobytes()))
    for name, data, stored in (
        ("too few codes", np.tile(every, 2), coded),
        ("too many codes", every[1:], coded),
        ("codes cut short", every, coded[:-1]),
    ):
        yield replace(copy(name, data, stored), inputs=[], expected=None, error="Huffman codes")


def microscaled(x: Array, file_type: int, axis: int) -> Array:
    """The nearest number of the type, by search; the larger of two that are equally near."""
    sizes = (
        np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]) / 4 if file_type == MXFP4 else np.arange(128) / 64
    )
    blocks = []
    for block in np.split(x, range(32, x.shape[axis], 32), axis):
        unit = np.ldexp(0.5, np.frexp(abs(block).max(axis, keepdims=True))[1])
        nearest = abs(abs(block / unit)[..., None] - sizes[::-1]).argmin(-1)
        blocks.append(np.sign(block) * sizes[::-1][nearest] * unit)
    return np.asarray(np.concatenate(blocks, axis), np.float32)


@family
def mx_types(draw: Draw) -> Iterator[Case]:
    for file_type in (MXFP4, MXINT8):
        x, w = draw.tensor("f32", [2, 40, 3]), draw.tensor("f32", [2, 40, 3], -99, 99).constant()
        x.data[0, :4, 0], x.data[1, 32:] = (3.999, -1.25, 2.5, 1 / 64), 0
        w = replace(w, file_type=file_type, axis=2)
        rounded = replace(x.like(), file_type=file_type, mx_axis=-2)
        total = replace(x.like(), file_type=file_type, axis=1)
        steps = [
            Operator("QUANTIZE", [x], [rounded]),
            Operator("ADD", [rounded, w], [total]),
            Operator("DEQUANTIZE", [total], [x.like()]),
        ]
        first = microscaled(x.data, file_type, 1)
        last = microscaled(first + microscaled(w.data, file_type, 2), file_type, 1)
        model = Model([Graph([x], steps, [rounded, *steps[2].outputs])], circle=True)
        yield Case(f"MX type {file_type}", model, [[x.data]], [[first, last]])


@family
def shuffled_weights(draw: Draw) -> Iterator[Case]:
    x = replace(draw.tensor("qu8", [1, 32]), zero_points=[128])
    w = replace(draw.weights("qu8", [8, 32]), zero_points=[128])
    outputs = [draw.output("qi16", 30), replace(x.like(), scales=())]
    table = options("FullyConnected", weightsFormat=1)
    operator = Operator("FULLY_CONNECTED", [x, w, draw.bias(x, w, 8)], outputs, table)
    model = Model([Graph([x], [operator], outputs[:1])])
    yield Case("FULLY_CONNECTED shuffled", model, [[x.data]])


@family
def circle_sixteen_bits(draw: Draw) -> Iterator[Case]:
    """The scales are powers of two, so that there is just one rounding."""
    x = replace(draw.tensor("i16", [1, 1, 2, 3], -9000, 9000), scales=[2**-12])
    w = replace(draw.tensor("i16", [2, 1, 1, 3], -9000, 9000).constant(), scales=[2**-14])
    bias = replace(fixed([10**7, -(10**7)], "i64"), scales=[2**-26])
    y = replace(result("i16"), scales=[2**-11])
    case = builtin(
        "CONV_2D", "16-bit weights", [x, w, bias], y, options("Conv2D", strideW=1, strideH=1)
    )
    case.model.circle = True
    sums = x.data.astype(np.int64) @ w.data[:, 0, 0].T + bias.data
    yield replace(case, expected=[[((sums + 2**14) >> 15).astype(np.int16)]])


@family
def placement(draw: Draw) -> Iterator[Case]:
    """Models that the tests examine or complete by themselves."""
    index = draw.indices([], 1)
    table = Tensor(np.broadcast_to(np.uint8(0), [3 << 28, 4]), "constant", offset=3 << 30)
    gather = Operator("GATHER", [table, index], [result("u8")], options("Gather"))
    graph = Graph([index], [gather], gather.outputs)
    yield Case("table at 3 GiB", Model([graph]), error="truncated")

    x, first, second = draw.tensor("f32", [2]), fixed([1, 2], "f32"), fixed([1, 2], "f32")
    add = Operator("ADD", [x, first], [x.like()])
    multiply = Operator("MUL", [*add.outputs, second], [x.like()])
    graph = Graph([x], [add, multiply], multiply.outputs)
    yield Case(
        "shared buffer", Model([graph], metadata={"CIRCLE_TRAINING": b"defaults"}, circle=True)
    )
