/* Pack and Unpack, where small codes are a stream of bits along one axis, and DequantizePacked. */
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"
#include "graph/value.h"

#include <math.h>

/* A group of codes is one number in base `radix`, stored in `width` bits. */
typedef struct coding {
    int64_t radix, group, width;
    int64_t powers[63]; /* of the radix, for each code of a group */
} coding;

static coding read_coding(const tn_onnx_node *n) {
    const bool by_bits = tn_onnx_has(n, "bits");
    const int64_t bits = by_bits ? tn_onnx_size(n, "bits") : 0;
    coding c = {by_bits ? 1 << (bits < 9 ? bits : 9) : tn_onnx_size(n, "radix"),
                by_bits ? 1 : tn_onnx_size(n, "group_size")};
    int64_t limit = 1;
    bool fits = c.radix >= 2 && c.radix <= 256;
    for (int64_t i = 0; fits && i < c.group; i++) {
        c.powers[i] = limit;
        fits = tn_checked_mul(limit, c.radix, &limit);
    }
    if (!fits) {
        tn_onnx_invalid(n, "a code must fit 8 bits, and a group of them 63");
        return (coding){2, 1, 1};
    }
    while ((limit - 1) >> c.width)
        c.width++;
    return c;
}

static tn_value *divide_up(tn_emitter *e, tn_value *count, int64_t divisor) {
    return BY_NUMBER(e, DIV, BY_NUMBER(e, ADD, count, (double)divisor - 1), (double)divisor);
}

/* Takes indices [rows, columns] along the middle axis of x. Those beyond its end give 0. */
static tn_value *take(tn_emitter *e, tn_value *x, tn_value *indices) {
    tn_value *pads =
        tn_onnx_reshape_to(e, TN_EMIT_INTS(e, 0, 0, 0, 1, 0, 0), 2, (const int64_t[]){3, 2});
    return gather(e, BINARY(e, PAD, x, pads), BINARY(e, MIN, indices, length_of(e, x, 1)), 1);
}

/* Cuts the bits along the middle axis of x, `from` to an element, into `count` numbers of `to`. */
static tn_value *recut(tn_emitter *e, tn_value *x, int64_t from, int64_t to, tn_value *count) {
    tn_value *starts = unsqueeze(e, BY_NUMBER(e, MUL, count_to(e, count), (double)to), 1);
    tn_value *sources = BINARY(e, ADD, BY_NUMBER(e, DIV, starts, (double)from),
                               count_to(e, integer(e, to / from + 2)));
    tn_value *shifts =
        unsqueeze(e, BINARY(e, SUB, BY_NUMBER(e, MUL, sources, (double)from), starts), 2);
    tn_value *pieces = take(e, x, sources);
    /* A shift by a negative amount gives 0. */
    pieces = BINARY(e, OR, BINARY(e, SHIFT_LEFT, pieces, shifts),
                    BINARY(e, SHIFT_RIGHT, pieces, UNARY(e, NEG, shifts)));
    pieces = BINARY(e, AND, pieces, TN_EMIT_INTS(e, INT64_MAX >> (63 - to)));
    return reduce(e, TN_REDUCE_SUM, pieces, TN_EMIT_INTS(e, 2), false);
}

static void lower_pack(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const coding c = read_coding(n);
    const int64_t axis = tn_onnx_axis(n, "axis", -1);
    const tn_dtype word = tn_onnx_dtype_attribute(n, "output_type", TN_U8);
    const int64_t word_bits = word == TN_U32 ? 32 : 8;
    if (word != TN_U8 && word != TN_U32)
        tn_onnx_invalid(n, "output_type must be uint8 or uint32");
    tn_value *x = tn_onnx_isolate_axis(e, cast(e, n->in[0], TN_I64), axis);
    tn_value *groups = divide_up(e, length_of(e, x, 1), c.group);
    tn_value *firsts = unsqueeze(e, BY_NUMBER(e, MUL, count_to(e, groups), (double)c.group), 1);
    x = take(e, x, BINARY(e, ADD, firsts, count_to(e, integer(e, c.group))));
    x = BINARY(e, MUL, x, from_end(e, tn_emit_ints(e, c.powers, (size_t)c.group), -2));
    x = recut(e, reduce(e, TN_REDUCE_SUM, x, TN_EMIT_INTS(e, 2), false), c.width, word_bits,
              divide_up(e, BY_NUMBER(e, MUL, groups, (double)c.width), word_bits));
    n->out[0] = tn_onnx_restore_axes(e, cast(e, x, word), n->in[0], axis);
}

static void lower_unpack(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const coding c = read_coding(n);
    const int64_t axis = tn_onnx_axis(n, "axis", -1);
    tn_value *count = as_scalar(e, n->in[1]);
    tn_value *x = recut(e, tn_onnx_isolate_axis(e, cast(e, n->in[0], TN_I64), axis),
                        n->in[0]->dtype == TN_U32 ? 32 : 8, c.width, divide_up(e, count, c.group));
    tn_value *places = count_to(e, count);
    tn_value *powers = gather(e, tn_emit_ints(e, c.powers, (size_t)c.group),
                              BY_NUMBER(e, MOD, places, (double)c.group), 0);
    x = gather(e, x, BY_NUMBER(e, DIV, places, (double)c.group), 1);
    x = BY_NUMBER(e, MOD, BINARY(e, DIV, x, unsqueeze(e, powers, 1)), (double)c.radix);
    n->out[0] = tn_onnx_restore_axes(e, cast(e, x, TN_U8), n->in[0], axis);
}

/* ---- DequantizePacked ---- */

enum {
    MXFP4_ELEMENTS = 32,
    MXFP4_BYTES = 17,
    FLOAT4 = 23 /* ONNX's number for the type */
};

/* Each row is a power of two, and then codes: first in the bytes' low halves, then in the high. */
static tn_value *decode_mxfp4(tn_emitter *e, tn_value *rows) {
    rows = cast(e, rows, TN_I32);
    tn_value *pairs = tn_onnx_slice(e, rows, 1, 1, MXFP4_BYTES);
    tn_value *codes =
        CONCAT(e, 1, BY_NUMBER(e, AND, pairs, 15), BY_NUMBER(e, SHIFT_RIGHT, pairs, 4));
    /* As in GGUF, the last exponent is no NaN, and only half of its power fits an f32. */
    tn_value *halves = tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = {1, {UINT8_MAX + 1}}});
    for (int code = 0; code <= UINT8_MAX && e->status == TN_OK; code++)
        ((float *)halves->data)[code] = ldexpf(1, code - 128);
    return BINARY(e, MUL, gather(e, halves, tn_onnx_slice(e, rows, 1, 0, 1), 0),
                  BY_NUMBER(e, MUL, tn_onnx_decode(e, codes, tn_onnx_narrow_type(FLOAT4)), 2));
}

/* The rows are a table of that block type, which Gather decodes. */
static tn_value *decode_blocks(tn_emitter *e, tn_value *rows, tn_dtype dtype, int64_t count) {
    const tn_type type = {dtype, .shape = {2, {count, tn_dtype_describe(dtype)->block_elements}}};
    tn_value *table = tn_is_constant(rows) ? tn_onnx_view_constant(e, rows, &type, 0)
                                           : TN_EMIT(e, BITCAST, &(tn_cast_attrs){dtype}, rows);
    return gather(e, table, count_to(e, integer(e, count)), 0);
}

/* TN_DTYPE_NONE for MXFP4. */
static tn_dtype read_block_type(const tn_onnx_node *n) {
    static const char prefix[] = "gguf:";
    const size_t skipped = sizeof prefix - 1;
    const tn_proto format = tn_proto_child(tn_onnx_attribute(n, "format"), ATTRIBUTE_STRING);
    if (format.size > skipped && memcmp(format.data, prefix, skipped) == 0)
        for (tn_dtype dtype = TN_Q4_0; tn_dtype_is_block(dtype); dtype++)
            if (tn_proto_is((tn_proto){format.data + skipped, format.size - skipped},
                            tn_dtype_name(dtype)))
                return dtype;
    if (!tn_proto_is(format, "gguf:mxfp4"))
        tn_onnx_unsupported(n, "format \"%.*s\" is not supported", TN_PROTO_TEXT(format));
    return TN_DTYPE_NONE;
}

static void lower_dequantize_packed(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_dtype dtype = read_block_type(n);
    const int64_t elements = dtype ? tn_dtype_describe(dtype)->block_elements : MXFP4_ELEMENTS;
    const int64_t bytes = dtype ? tn_dtype_describe(dtype)->block_bytes : MXFP4_BYTES;
    const tn_ints shape = tn_onnx_ints(n, "shape");
    const tn_dtype output = tn_onnx_dtype_attribute(n, "output_dtype", TN_F32);
    bool fits =
        n->in[0]->dtype == TN_U8 && shape.count && shape.items[shape.count - 1] % elements == 0;
    int64_t count = 1;
    for (size_t i = 0; i < shape.count; i++)
        fits &= shape.items[i] >= 0 && tn_checked_mul(count, shape.items[i], &count);
    count /= elements;
    const int64_t given = tn_shape_count(&n->in[0]->shape);
    if (!fits || (given >= 0 && (given % bytes != 0 || given / bytes != count))) {
        tn_onnx_invalid(n, "the bytes and the shape must be whole blocks of %s, and as many",
                        dtype ? tn_dtype_name(dtype) : "mxfp4");
        return;
    }
    tn_value *rows = tn_onnx_reshape_to(e, n->in[0], 2, (const int64_t[]){count, bytes});
    tn_value *y = dtype ? decode_blocks(e, rows, dtype, count) : decode_mxfp4(e, rows);
    n->out[0] = cast(e, reshape(e, y, tn_emit_ints(e, shape.items, shape.count)), output);
}

const tn_onnx_operator tn_onnx_packing_operators[] = {
    {"DequantizePacked", lower_dequantize_packed, 1},
    {"Pack", lower_pack, 1},
    {"Unpack", lower_unpack, 2},
    {0},
};
