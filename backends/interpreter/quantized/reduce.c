#include "common/loops.h"
#include "common/quant/average.h"
#include "interpreter/quantized/kernels.h"

#include <math.h>

typedef struct reduction {
    const tn_value *x;
    tn_reduction kind;
    tn_average average;
    tn_multiplier multiplier;
    tn_loops reduced; /* over the elements that make one result */
    int64_t divisor;
} reduction;

static bool is_reduced(const tn_value *axes, int32_t axis, int32_t rank) {
    for (size_t i = 0; axes && i < tn_value_count(axes); i++)
        if (tn_axis_resolve(tn_value_integer(axes, i), rank) == axis)
            return true;
    return !axes;
}

/* A product is rescaled after each factor, by the same share of the whole ratio of scales. */
static int64_t combine(const reduction *r, int64_t so_far, int32_t steps) {
    switch (r->kind) {
    case TN_REDUCE_MAX:
        return steps > so_far ? steps : so_far;
    case TN_REDUCE_MIN:
        return steps < so_far ? steps : so_far;
    case TN_REDUCE_PRODUCT:
        return tn_rescale_wide(so_far * steps, r->multiplier);
    default:
        return so_far + steps;
    }
}

static int32_t reduce_one(const reduction *r, ptrdiff_t first) {
    const tn_average *average = &r->average;
    const tn_loop *row = tn_loops_row(&r->reduced);
    bool is_empty = true;
    int64_t result = 0;
    float real_product = 1;
    tn_cursor at;
    for (tn_cursor_start(&at, &r->reduced, 0); at.rows_left > 0; tn_cursor_next(&at, &r->reduced))
        for (ptrdiff_t i = 0; i < row->count; i++, is_empty = false) {
            const int32_t stored = tn_stored(r->x, first + at.offsets[0] + i * row->strides[0]);
            const int32_t steps = stored - average->input.zero_point;
            result = is_empty ? steps : combine(r, result, steps);
            if (r->kind == TN_REDUCE_PRODUCT)
                real_product *= tn_dequantize(&average->input, stored);
        }
    switch (r->kind) {
    case TN_REDUCE_MAX:
        return is_empty ? average->output.min : tn_average_pool(average, result, 1);
    case TN_REDUCE_MIN:
        return is_empty ? average->output.max : tn_average_pool(average, result, 1);
    case TN_REDUCE_PRODUCT:
        if (is_empty || average->rounding == TN_ROUNDING_HALF_EVEN)
            return tn_quantize(&average->output, real_product, average->rounding);
        return tn_affine_offset(&average->output, tn_rescale_wide(result, r->multiplier));
    default:
        return tn_average_reduce(average, r->multiplier, result, r->divisor);
    }
}

tn_status tn_quantized_reduce(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    tn_value *y = k->outputs[0];
    reduction r = {
        .x = x,
        .kind = ((const tn_reduce_attrs *)k->attrs)->kind,
        .average = tn_average_of(k->node),
    };
    ptrdiff_t strides[TN_MAX_RANK];
    tn_dense_strides(&x->shape, strides);
    tn_loops kept;
    tn_loops_init(&kept);
    tn_loops_init(&r.reduced);
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        tn_loops_add(is_reduced(tn_kernel_input(k, 1), axis, x->shape.rank) ? &r.reduced : &kept,
                     (tn_loop){(ptrdiff_t)x->shape.dims[axis], {strides[axis]}});

    const int64_t count = (int64_t)(tn_value_count(x) / tn_value_count(y));
    r.divisor = r.kind == TN_REDUCE_MEAN ? count : 1;
    if (r.kind == TN_REDUCE_PRODUCT && count > 0)
        r.multiplier = tn_multiplier_from(r.average.input.scale /
                                          pow(r.average.output.scale, 1.0 / (double)count));
    else
        r.multiplier = tn_average_multiplier(&r.average, r.divisor);

    const tn_loop *row = tn_loops_row(&kept);
    size_t to = 0;
    tn_cursor at;
    for (tn_cursor_start(&at, &kept, 0); at.rows_left > 0; tn_cursor_next(&at, &kept))
        for (ptrdiff_t i = 0; i < row->count; i++)
            tn_store(y, to++, reduce_one(&r, at.offsets[0] + i * row->strides[0]));
    return TN_OK;
}
