/* The com.microsoft operators whose weights are codes of a few bits, with a scale for each block.
 */
#include "base/number.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "tenon/geometry.h"

static int64_t block_count(const tn_onnx_blocks *w) {
    return (w->depth + w->block_size - 1) / w->block_size;
}

static int64_t bytes_for(int64_t codes, int64_t bits) {
    return (codes * bits + 7) / 8;
}

/* Whether a constant of bytes holds exactly these rows of codes, each padded to a whole byte. */
static bool holds_rows(const tn_value *value, int64_t rows, int64_t columns, int64_t bits) {
    int64_t bytes = 0;
    return value->dtype == TN_U8 && tn_checked_mul(rows, bytes_for(columns, bits), &bytes) &&
           tn_shape_count(&value->shape) == bytes;
}

/* Makes each byte of the last axis several numbers. */
static tn_value *unpack_in_order(tn_emitter *e, tn_value *bytes, int64_t bits, bool high_first) {
    if (bits == 8)
        return bytes;
    int64_t shifts[4];
    const size_t count = bits == 2 ? 4 : 2;
    for (size_t i = 0; i < count; i++)
        shifts[high_first ? count - 1 - i : i] = (int64_t)i * bits;
    tn_value *codes = BINARY(e, SHIFT_RIGHT, unsqueeze(e, bytes, -1),
                             cast(e, tn_emit_ints(e, shifts, count), TN_U8));
    tn_value *length = BY_NUMBER(e, MUL, dims_of(e, bytes, -1, INT64_MAX), (double)count);
    return reshape(e, BY_NUMBER(e, AND, codes, bits == 2 ? 3 : 15),
                   CONCAT(e, 0, dims_of(e, bytes, 0, -1), length));
}

static tn_value *unpack(tn_emitter *e, tn_value *bytes, int64_t bits) {
    return unpack_in_order(e, bytes, bits, false);
}

/* Copies rows of zero points, `stride` of them apart, into one dense list of `dtype`. */
static const void *repack(tn_emitter *e, const tn_onnx_blocks *w, const tn_value *packed,
                          int64_t columns, int64_t stride, tn_dtype dtype) {
    if (packed && stride == columns && w->bits != 2)
        return packed->data;
    const tn_shape shape = {2, {w->rows, columns}};
    uint8_t *codes = tn_emit_alloc(e, (size_t)tn_shape_bytes(&shape, dtype), 1);
    if (codes && !packed)
        return memset(codes, (1 << (w->bits - 1)) * (dtype == TN_U4 ? 0x11 : 1),
                      (size_t)tn_shape_bytes(&shape, dtype));
    for (int64_t i = 0; codes && i < w->rows * columns; i++) {
        const int64_t bit = (i / columns * stride + i % columns) * w->bits;
        const int code = ((const uint8_t *)packed->data)[bit / 8] >> bit % 8;
        tn_store_integer(dtype, codes, (size_t)i, code & ((1 << w->bits) - 1));
    }
    return codes;
}

/* How many codes apart the rows of zero points lie; 0 if they do not fit. */
static int64_t zero_point_stride(const tn_onnx_blocks *w, const tn_value *zero_points) {
    const int64_t blocks = block_count(w);
    if (!zero_points || holds_rows(zero_points, w->rows, blocks, w->bits))
        return bytes_for(blocks, w->bits) * 8 / w->bits;
    return blocks == 1 && holds_rows(zero_points, 1, w->rows, w->bits);
}

/* The weights as a quantized constant, padded to whole blocks. Without packed zero points, each is
 * the middle of the range. */
static tn_value *as_constant(const tn_onnx_node *n, const tn_onnx_blocks *w,
                             const tn_value *zero_points) {
    tn_emitter *e = n->e;
    const int64_t blocks = block_count(w);
    const int64_t columns = blocks * w->block_size;
    const int64_t stride = zero_point_stride(w, zero_points);
    if (w->block_size * w->bits % 8 || !holds_rows(w->codes, w->rows, columns, w->bits) ||
        tn_shape_count(&w->scales->shape) != w->rows * blocks || stride == 0)
        tn_onnx_invalid(n, "its weights, scales and zero points do not fit K, N and block_size");
    tn_quantization *quant = tn_emit_alloc(e, 1, sizeof *quant);
    if (!quant)
        return &e->placeholder;
    const tn_dtype zero_type = w->bits == 8 ? TN_U8 : TN_U4;
    const tn_type type = {w->bits == 2 ? TN_U2 : zero_type, .shape = {2, {w->rows, columns}},
                          quant};
    *quant = (tn_quantization){tn_onnx_scales(e, w->scales),
                               repack(e, w, zero_points, blocks, stride, zero_type),
                               tn_value_count(w->scales),
                               zero_type,
                               .axis = 1,
                               .block_size = (int32_t)w->block_size};
    return tn_onnx_view_constant(e, w->codes, &type, 0);
}

static tn_value *by_rows(tn_emitter *e, const tn_onnx_blocks *w, tn_value *x) {
    return reshape(e, x, TN_EMIT_INTS(e, w->rows, -1));
}

/* The real weights [rows, depth], for the forms that a quantization cannot describe. */
static tn_value *as_floats(tn_emitter *e, const tn_onnx_blocks *w) {
    tn_value *blocks =
        w->groups ? tn_onnx_slice(e, w->groups, 0, 0, w->depth)
                  : BY_NUMBER(e, DIV, count_to(e, integer(e, w->depth)), (double)w->block_size);
    tn_value *zeros = tn_emit_scalar(e, TN_F32, 1 << (w->bits - 1));
    if (w->zero_points) {
        zeros = by_rows(e, w, w->zero_points);
        zeros =
            gather(e, cast(e, zeros->dtype == TN_U8 ? unpack(e, zeros, w->bits) : zeros, TN_F32),
                   blocks, 1);
    }
    tn_value *codes = tn_onnx_slice(e, unpack(e, by_rows(e, w, w->codes), w->bits), 1, 0, w->depth);
    return BINARY(e, MUL, BINARY(e, SUB, cast(e, codes, TN_F32), zeros),
                  gather(e, cast(e, by_rows(e, w, w->scales), TN_F32), blocks, 1));
}

static tn_value *times_rows(tn_emitter *e, tn_value *a, tn_value *rows, tn_value *bias) {
    return TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, a, rows, bias);
}

/* What float zero points add to a product that took the middle of the range for them. */
static tn_value *zero_point_term(tn_emitter *e, const tn_onnx_blocks *w, tn_value *a) {
    tn_value *shape =
        CONCAT(e, 0, dims_of(e, a, 0, -1), TN_EMIT_INTS(e, block_count(w), w->block_size));
    tn_value *sums = reduce(e, TN_REDUCE_SUM, reshape(e, a, shape), TN_EMIT_INTS(e, -1), false);
    tn_value *steps = BINARY(e, SUB, tn_emit_scalar(e, TN_F32, 1 << (w->bits - 1)),
                             cast(e, by_rows(e, w, w->zero_points), TN_F32));
    return times_rows(e, sums, BINARY(e, MUL, steps, cast(e, by_rows(e, w, w->scales), TN_F32)),
                      NULL);
}

/* Exporters often list the groups even if they are the blocks, in order. */
static bool reorders(tn_emitter *e, const tn_onnx_blocks *w) {
    if (!w->groups)
        return false;
    bool differs = !tn_is_constant(w->groups) || !tn_dtype_is_integer(w->groups->dtype) ||
                   tn_shape_count(&w->groups->shape) < w->depth ||
                   !tn_emit_spend(e, (uint64_t)w->depth);
    for (int64_t i = 0; !differs && i < w->depth; i++)
        differs = tn_value_integer(w->groups, (size_t)i) != i / w->block_size;
    return differs;
}

/* The columns in the order of their groups; NULL unless each group has a block's worth. */
static tn_value *order_of_groups(tn_emitter *e, const tn_onnx_blocks *w) {
    const int64_t blocks = block_count(w);
    if (!tn_is_constant(w->groups) || !tn_dtype_is_integer(w->groups->dtype) ||
        tn_shape_count(&w->groups->shape) < w->depth || blocks * w->block_size != w->depth ||
        w->depth > INT32_MAX || !holds_rows(w->codes, w->rows, w->depth, w->bits))
        return NULL;
    int32_t *filled = tn_emit_alloc(e, (size_t)blocks, sizeof *filled);
    tn_value *order = tn_emit_new_constant(e, &(tn_type){TN_I32, .shape = {1, {w->depth}}});
    for (int32_t i = 0; e->status == TN_OK && i < w->depth; i++) {
        const int64_t group = tn_value_integer(w->groups, (size_t)i);
        if (group < 0 || group >= blocks || filled[group] == w->block_size)
            return NULL;
        ((int32_t *)order->data)[group * w->block_size + filled[group]++] = i;
    }
    return e->status == TN_OK ? order : NULL;
}

static tn_value *reorder_codes(tn_emitter *e, const tn_onnx_blocks *w, const int32_t *order) {
    const int64_t row_bytes = bytes_for(w->depth, w->bits);
    const tn_type type = {TN_U8, .shape = {2, {w->rows, row_bytes}}};
    const size_t size = tn_value_bytes(w->codes);
    uint8_t *sorted = tn_emit_spend(e, size) ? tn_emit_alloc(e, size, 1) : NULL;
    for (int64_t row = 0; sorted && row < w->rows; row++) {
        const uint8_t *from = (const uint8_t *)w->codes->data + row * row_bytes;
        for (int64_t i = 0; i < w->depth; i++) {
            const uint64_t old = (uint64_t)order[i] * w->bits, place = (uint64_t)i * w->bits;
            sorted[row * row_bytes + place / 8] |= (from[old / 8] >> old % 8 & ((1 << w->bits) - 1))
                                                   << place % 8;
        }
    }
    return tn_emit_constant(e, w->codes->name, &type, sorted, size);
}

static bool check_bits(const tn_onnx_node *n, int64_t bits) {
    if (bits != 2 && bits != 4 && bits != 8)
        tn_onnx_unsupported(n, "weights of %lld bits are not supported", (long long)bits);
    return tn_onnx_ok(n->reader);
}

tn_value *tn_onnx_block_product(const tn_onnx_node *n, tn_value *a, const tn_onnx_blocks *w,
                                tn_value *bias) {
    tn_emitter *e = n->e;
    if (!check_bits(n, w->bits))
        return &e->placeholder;
    const tn_dtype dtype = a->dtype;
    const tn_value *packed_zeros =
        w->zero_points && w->zero_points->dtype == TN_U8 ? w->zero_points : NULL;
    a = cast(e, a, TN_F32);
    bias = cast(e, bias, TN_F32);
    const bool is_known = tn_is_constant(w->codes) && tn_is_constant(w->scales) &&
                          (!packed_zeros || tn_is_constant(packed_zeros));
    const bool is_shuffled = is_known && reorders(e, w);
    tn_value *order = is_shuffled ? order_of_groups(e, w) : NULL;
    if (!is_known || (is_shuffled && !order))
        return cast(e, times_rows(e, a, as_floats(e, w), bias), dtype);
    tn_onnx_blocks sorted = *w;
    if (order) {
        sorted.codes = reorder_codes(e, w, order->data);
        a = gather(e, a, order, -1);
    }
    const int64_t padding = block_count(w) * w->block_size - w->depth;
    if (padding) {
        tn_value *shape = CONCAT(e, 0, dims_of(e, a, 0, -1), TN_EMIT_INTS(e, padding));
        a = CONCAT(e, -1, a, BINARY(e, EXPAND, number_like(e, a, 0), shape));
    }
    const tn_mat_mul_attrs attrs = {.transpose_b = true, .a_bits = w->allows_8_bits ? 8 : 0};
    tn_value *y = TN_EMIT(e, MAT_MUL, &attrs, a, as_constant(n, &sorted, packed_zeros), bias);
    if (w->zero_points && !packed_zeros)
        y = BINARY(e, ADD, y, zero_point_term(e, w, a));
    return cast(e, y, dtype);
}

static void lower_mat_mul_n_bits(tn_onnx_node *n) {
    enum {
        A,
        CODES,
        SCALES,
        ZERO_POINTS,
        GROUPS,
        BIAS,
        INPUT_COUNT
    };
    tn_value **in = tn_onnx_inputs(n, INPUT_COUNT);
    const int64_t int8_accuracy = 4;
    tn_onnx_allow_default(n, "weight_prepacked", 0); /* the other layouts are a GPU's */
    const tn_onnx_blocks w = {in[CODES],
                              in[SCALES],
                              in[ZERO_POINTS],
                              in[GROUPS],
                              tn_onnx_size(n, "N"),
                              tn_onnx_size(n, "K"),
                              tn_onnx_size(n, "block_size"),
                              tn_onnx_int(n, "bits", 4),
                              tn_onnx_int(n, "accuracy_level", 0) == int8_accuracy};
    n->out[0] = tn_onnx_block_product(n, in[A], &w, in[BIAS]);
}

/* The blocks run on from row to row, and each code picks a fraction of its block's scale. */
static void lower_mat_mul_bnb4(tn_onnx_node *n) {
    static const float fractions[][16] = {
        /* FP4: a sign, and twelfths. */
        {0, 0.0625F / 12, 8.0F / 12, 1, 4.0F / 12, 6.0F / 12, 2.0F / 12, 3.0F / 12, -0.0F,
         -0.0625F / 12, -8.0F / 12, -1, -4.0F / 12, -6.0F / 12, -2.0F / 12, -3.0F / 12},
        /* NF4: quantiles of the normal distribution, from the QLoRA paper. */
        {-1, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0,
         0.07958030F, 0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F, 0.56261700F, 0.72295684F,
         1},
    };
    tn_emitter *e = n->e;
    const int64_t kind = tn_onnx_int(n, "quant_type", 1);
    const int64_t rows = tn_onnx_size(n, "N");
    const int64_t depth = tn_onnx_size(n, "K");
    tn_onnx_dismiss(n, "training_mode"); /* it asks for gradients */
    if (kind != 0 && kind != 1)
        tn_onnx_unsupported(n, "quant_type %lld is not supported", (long long)kind);
    tn_value *table = tn_emit_constant(e, "", &(tn_type){TN_F32, .shape = {1, {16}}},
                                       fractions[kind != 0], sizeof *fractions);
    tn_value *weights =
        gather(e, table, cast(e, unpack_in_order(e, flatten(e, n->in[1]), 4, true), TN_I32), 0);
    tn_value *shape = CONCAT(e, 0, shape_of(e, flatten(e, n->in[2])),
                             TN_EMIT_INTS(e, tn_onnx_size(n, "block_size")));
    tn_value *scales =
        BINARY(e, EXPAND, unsqueeze(e, cast(e, flatten(e, n->in[2]), TN_F32), 1), shape);
    weights = BINARY(e, MUL, tn_onnx_slice(e, weights, 0, 0, rows * depth),
                     tn_onnx_slice(e, flatten(e, scales), 0, 0, rows * depth));
    weights = reshape(e, cast(e, weights, n->in[0]->dtype), TN_EMIT_INTS(e, rows, depth));
    const tn_mat_mul_attrs attrs = {.transpose_b = tn_onnx_flag(n, "transB", true)};
    n->out[0] = TN_EMIT(e, MAT_MUL, &attrs, n->in[0], weights);
}

/* Only the gathered rows are dequantized. */
static void lower_gather_blocks(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int32_t rank = tn_onnx_rank(n, n->in[0]);
    const int64_t bits = tn_onnx_int(n, "bits", 4);
    if (tn_axis_resolve(tn_onnx_axis(n, "gather_axis", 0), rank) != 0 || rank < 2 ||
        tn_axis_resolve(tn_onnx_axis(n, "quantize_axis", 1), rank) != rank - 1)
        tn_onnx_unsupported(n, "only gathering rows, with blocks along them, is supported");
    if (!check_bits(n, bits))
        return;
    tn_value *rows = gather(e, n->in[0], n->in[1], 0);
    tn_onnx_scaling scaling = {gather(e, n->in[2], n->in[1], 0),
                               tn_onnx_optional(n, 3) ? gather(e, n->in[3], n->in[1], 0) : NULL, -1,
                               tn_onnx_has(n, "block_size") ? tn_onnx_size(n, "block_size") : 128};
    if (rows->dtype == TN_U8) {
        scaling.zero_point = scaling.zero_point ? unpack(e, scaling.zero_point, bits)
                                                : number_like(e, rows, 1 << (bits - 1));
        rows = unpack(e, rows, bits);
    }
    n->out[0] = tn_onnx_dequantize(n, rows, scaling, n->in[2]->dtype);
}

const tn_onnx_operator tn_onnx_block_weight_operators[] = {
    {"GatherBlockQuantized", lower_gather_blocks, 3},
    {"MatMulBnb4", lower_mat_mul_bnb4, 3},
    {"MatMulNBits", lower_mat_mul_n_bits, 3},
    {0},
};
