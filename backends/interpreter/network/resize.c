/* Resize. Both recursions here go one level deeper for each axis. */
#include "common/resize.h"
#include "common/loops.h"
#include "interpreter/network/network.h"

typedef struct axis_state {
    tn_resize_axis map;
    tn_resize_span span; /* of the current output */
    float *weights;
} axis_state;

typedef struct resizer {
    const tn_kernel_call *k;
    axis_state *axes;
    int32_t depth; /* the later axes are unchanged, and make up a row */
    int64_t row_length;
    int64_t written, work;
} resizer;

/* The weighted sum over the spans from `axis` on. `row` is the flat index over the axes before. */
static double interpolate(const resizer *r, int32_t axis, int64_t row, int64_t column) {
    if (axis == r->depth)
        return tn_real_load(r->k->inputs[0], row * r->row_length + column);
    const axis_state *a = &r->axes[axis];
    double sum = 0;
    for (int64_t i = 0; i < a->span.count; i++)
        sum += a->weights[i] *
               interpolate(r, axis + 1, row * a->map.input + a->span.first + i, column);
    return sum;
}

static tn_status write_row(resizer *r) {
    const tn_resize_attrs *attrs = r->k->attrs;
    tn_value *y = r->k->outputs[0];
    int64_t taps = 1, row = 0;
    for (int32_t axis = 0; axis < r->depth; axis++) {
        taps *= r->axes[axis].span.count;
        row = row * r->axes[axis].map.input + r->axes[axis].span.first;
    }
    if (taps == 1 && attrs->mode == TN_RESIZE_NEAREST) {
        const size_t size = tn_dtype_size(y->dtype);
        memcpy((char *)y->data + r->written * size,
               (const char *)r->k->inputs[0]->data + row * r->row_length * size,
               (size_t)r->row_length * size);
    } else {
        for (int64_t i = 0; i < r->row_length; i++)
            tn_real_store(y, r->written + i, taps == 0 ? attrs->outside : interpolate(r, 0, 0, i));
    }
    r->written += r->row_length;
    return tn_pace(r->k, &r->work, taps * r->row_length);
}

static tn_status write_axis(resizer *r, int32_t axis) {
    if (axis == r->depth)
        return write_row(r);
    axis_state *a = &r->axes[axis];
    for (int64_t i = 0; i < a->map.output; i++) {
        a->span = tn_resize_taps(&a->map, i, a->weights);
        TN_TRY(write_axis(r, axis + 1));
    }
    return TN_OK;
}

/* The scratch holds each axis's state, and then each one's weights. */
tn_status tn_run_resize(const tn_kernel_call *k) {
    const tn_shape *shape = &k->outputs[0]->shape;
    resizer r = {k, k->scratch};
    float *weights = (float *)(r.axes + TN_MAX_RANK);
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        axis_state *a = &r.axes[axis];
        a->map = tn_resize_resolve(k->node, k->inputs, shape, axis);
        a->weights = weights;
        weights += tn_resize_max_taps(&a->map);
        r.depth = a->map.unchanged ? r.depth : axis + 1;
    }
    r.row_length = (int64_t)tn_dims_product(shape, r.depth, shape->rank);
    return write_axis(&r, 0);
}

size_t tn_resize_scratch(const tn_kernel_call *k) {
    const tn_shape *shape = &k->outputs[0]->shape;
    int64_t floats = TN_MAX_RANK * sizeof(axis_state) / sizeof(float);
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const tn_resize_axis map = tn_resize_resolve(k->node, k->inputs, shape, axis);
        floats += tn_resize_max_taps(&map);
    }
    return tn_scratch_size(floats, sizeof(float));
}
