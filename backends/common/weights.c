#include "common/weights.h"

#include "common/blocks.h"
#include "tenon/half.h"

bool tn_weights_readable(const tn_value *weights) {
    return weights->quant || tn_dtype_is_block(weights->dtype) ||
           (tn_dtype_is_float(weights->dtype) && weights->dtype != TN_F64);
}

static void read_floats(const tn_value *weights, int64_t first, int64_t stride, int64_t count,
                        float *to) {
    const uint8_t *bytes = weights->data;
    if (weights->dtype == TN_F32 && stride == 1 && count > 0) {
        memcpy(to, bytes + first * sizeof *to, (size_t)count * sizeof *to);
        return;
    }
    for (int64_t i = 0, at = first; i < count; i++, at += stride) {
        if (weights->dtype == TN_F32) {
            memcpy(&to[i], bytes + at * sizeof *to, sizeof *to);
        } else {
            uint16_t half;
            memcpy(&half, bytes + at * sizeof half, sizeof half);
            to[i] = weights->dtype == TN_F16 ? tn_f16_to_f32(half) : tn_bf16_to_f32(half);
        }
    }
}

static void read_blocks(const tn_value *weights, int64_t first, int64_t stride, int64_t count,
                        float *to) {
    float reals[TN_RUN_LENGTH];
    for (int64_t i = 0, at = first, decoded = -1; i < count; i++, at += stride) {
        if (at / TN_RUN_LENGTH != decoded) {
            tn_coded_run run;
            decoded = at / TN_RUN_LENGTH;
            tn_coded_run_read(weights->dtype, weights->data, (size_t)decoded, &run);
            tn_coded_run_decode(tn_block_format_of(weights->dtype), &run, reals);
        }
        to[i] = reals[at % TN_RUN_LENGTH];
    }
}

static void read_integers(const tn_value *weights, int64_t first, int64_t stride, int64_t count,
                          float *to) {
    const uint8_t *bytes = weights->data;
    const int bits = tn_dtype_describe(weights->dtype)->bits;
    if (bits > 8) {
        for (int64_t i = 0, at = first; i < count; i++, at += stride)
            to[i] = (float)tn_value_integer(weights, (size_t)at);
        return;
    }
    const int sign = tn_dtype_describe(weights->dtype)->family == 'i' ? 1 << (bits - 1) : 0;
    for (int64_t i = 0, at = first; i < count; i++, at += stride) {
        const int stored = bits == 8   ? bytes[at]
                           : bits == 4 ? bytes[at >> 1] >> ((at & 1) * 4) & 15
                                       : bytes[at >> 2] >> ((at & 3) * 2) & 3;
        to[i] = (float)((stored ^ sign) - sign);
    }
}

/* Consecutive elements whose scales are all the same one, or are consecutive too. */
typedef struct scale_run {
    int64_t length;
    int64_t first_scale;
    bool shared;
} scale_run;

static scale_run scale_run_at(const tn_value *weights, int64_t at) {
    const tn_quantization *quant = weights->quant;
    if (quant->count == 1)
        return (scale_run){INT64_MAX, 0, true};
    int64_t inner = 1;
    for (int32_t axis = quant->axis + 1; axis < weights->shape.rank; axis++)
        inner *= weights->shape.dims[axis];
    const int64_t length = weights->shape.dims[quant->axis], block = quant->block_size;
    const int64_t outer = at / inner / length, along = at / inner % length, within = at % inner;
    if (block == 0)
        return inner > 1 ? (scale_run){inner - within, along, true}
                         : (scale_run){length - along, along, false};

    const int64_t scale = (outer * ((length + block - 1) / block) + along / block) * inner + within;
    if (inner > 1)
        return (scale_run){inner - within, scale, false};
    const int64_t left_in_block = block - along % block;
    return (scale_run){left_in_block < length - along ? left_in_block : length - along, scale,
                       true};
}

void tn_weights_read(const tn_value *weights, int64_t first, int64_t stride, int64_t count,
                     float *to) {
    const tn_quantization *quant = weights->quant;
    if (!quant) {
        (tn_dtype_is_block(weights->dtype) ? read_blocks : read_floats)(weights, first, stride,
                                                                        count, to);
        return;
    }
    read_integers(weights, first, stride, count, to);
    for (int64_t i = 0; i < count;) {
        const scale_run run = scale_run_at(weights, first + i * stride);
        const int64_t reach = (run.length - 1) / stride + 1;
        const int64_t end = reach < count - i ? i + reach : count;
        for (int64_t index = run.first_scale; i < end; index += stride) {
            const float scale = quant->scales[index];
            const float zero_point = (float)tn_zero_point(quant, (size_t)index);
            for (const int64_t stop = run.shared ? end : i + 1; i < stop; i++)
                to[i] = scale * (to[i] - zero_point);
        }
    }
}

/* Counts from the last axis, which is 1; axes before the first have length 1. */
static int64_t dim_from_end(const tn_shape *shape, int32_t place) {
    return place <= shape->rank ? shape->dims[shape->rank - place] : 1;
}

tn_product tn_product_resolve(const tn_node *node, const tn_shape *a, const tn_shape *b) {
    const tn_mat_mul_attrs *attrs = node->op == TN_OP_MAT_MUL ? node->attrs : NULL;
    const bool a_transposed = attrs && attrs->transpose_a && a->rank > 1;
    const bool b_transposed = (attrs && attrs->transpose_b) || b->rank == 1;
    const int32_t rank = a->rank > b->rank ? a->rank : b->rank;
    tn_product p = {
        .batches = 1,
        .rows = dim_from_end(a, a_transposed ? 1 : 2),
        .depth = dim_from_end(a, a_transposed ? 2 : 1),
        .columns = dim_from_end(b, b_transposed ? 2 : 1),
        .batch_rank = rank > 2 ? rank - 2 : 0,
    };
    p.a_row_stride = a_transposed ? 1 : p.depth;
    p.a_depth_stride = a_transposed ? p.rows : 1;
    p.b_column_stride = b_transposed ? p.depth : 1;
    p.b_depth_stride = b_transposed ? 1 : p.columns;

    int64_t a_stride = p.rows * p.depth, b_stride = p.columns * p.depth;
    for (int32_t axis = p.batch_rank - 1; axis >= 0; axis--) {
        const int64_t a_dim = dim_from_end(a, rank - axis), b_dim = dim_from_end(b, rank - axis);
        p.batch_dims[axis] = a_dim == 1 ? b_dim : a_dim;
        p.a_batch_strides[axis] = a_dim == 1 ? 0 : a_stride;
        p.b_batch_strides[axis] = b_dim == 1 ? 0 : b_stride;
        p.batches *= p.batch_dims[axis];
        a_stride *= a_dim;
        b_stride *= b_dim;
    }
    return p;
}

void tn_product_merge_batches(tn_product *product) {
    for (int32_t axis = 0; axis < product->batch_rank; axis++)
        if (product->b_batch_strides[axis] != 0)
            return;
    if (product->a_depth_stride != 1 || product->a_row_stride != product->depth)
        return;
    product->rows *= product->batches;
    product->batches = 1;
    product->batch_rank = 0;
}

static int64_t batch_offset(const tn_product *product, const int64_t *strides, int64_t batch) {
    int64_t offset = 0;
    for (int32_t axis = product->batch_rank - 1; axis >= 0; axis--) {
        offset += batch % product->batch_dims[axis] * strides[axis];
        batch /= product->batch_dims[axis];
    }
    return offset;
}

int64_t tn_product_a_offset(const tn_product *product, int64_t batch) {
    return batch_offset(product, product->a_batch_strides, batch);
}

int64_t tn_product_b_offset(const tn_product *product, int64_t batch) {
    return batch_offset(product, product->b_batch_strides, batch);
}
