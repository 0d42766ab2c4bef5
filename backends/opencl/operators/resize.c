/* Resize. The host works out where each output comes from, and the kernels follow its tables. */
#include "common/resize.h"
#include "common/quant/bilinear.h"
#include "opencl/operators/operator.h"

enum {
    SPAN_HEADER = 2 /* ints before a span's weights */
};

static tn_resize_axis resolve_axis(const tn_cl_plan *plan, int32_t axis) {
    const tn_value *inputs[] = {plan->x, tn_cl_input(plan, 1), tn_cl_input(plan, 2),
                                tn_cl_input(plan, 3)};
    return tn_resize_resolve(plan->node, inputs, &plan->y->shape, axis);
}

static tn_status launch(const tn_cl_plan *plan, tn_cl_kernel kernel, const void *arguments,
                        size_t size) {
    const tn_cl_work work = {kernel, tn_cl_groups_for(tn_value_count(plan->y)), plan->y, plan->x};
    return tn_cl_launch(plan, work, arguments, size);
}

static bool only_moves(const tn_node *node) {
    const tn_resize_attrs *attrs = node->attrs;
    return node->op == TN_OP_RESIZE && attrs->mode == TN_RESIZE_NEAREST &&
           attrs->coordinates != TN_COORDINATES_CROP && tn_cl_is_movable(node->inputs[0]);
}

static tn_status plan_nearest(const tn_cl_plan *plan) {
    const tn_cl_map map = tn_cl_map_of(plan);
    TN_TRY(launch(plan, TN_CL_KERNEL_REMAP, &map, sizeof map));
    for (int32_t i = 0; i < map.rank; i++) {
        const tn_resize_axis axis = resolve_axis(plan, i);
        int *sources = tn_cl_append(plan, (size_t)axis.output * sizeof *sources);
        if (!sources)
            return TN_ERROR_MEMORY;
        for (int64_t index = 0; index < axis.output; index++)
            sources[index] = (int)tn_resize_nearest(&axis, index);
    }
    return TN_OK;
}

static bool is_real(const tn_node *node) {
    return node->op == TN_OP_RESIZE && tn_cl_is_f32(node, 1);
}

static tn_status plan_interpolation(const tn_cl_plan *plan) {
    tn_cl_map map = tn_cl_map_of(plan);
    map.outside = ((const tn_resize_attrs *)plan->node->attrs)->outside;
    int64_t total = 0;
    for (int32_t i = 0; i < map.rank; i++) {
        const tn_resize_axis axis = resolve_axis(plan, i);
        const int64_t entry_length = SPAN_HEADER + tn_resize_max_taps(&axis);
        if (entry_length > (TN_CL_MOST_ELEMENTS - total) / axis.output)
            return plan->call->host->fail(plan->err, TN_ERROR_UNSUPPORTED,
                                          "the filter has more than 2^30 weights");
        map.axes[i].first_entry = (int)total;
        map.axes[i].entry_length = (int)entry_length;
        total += entry_length * axis.output;
    }
    TN_TRY(launch(plan, TN_CL_KERNEL_INTERPOLATE, &map, sizeof map));
    int *entry = tn_cl_append(plan, (size_t)total * sizeof *entry);
    if (!entry)
        return TN_ERROR_MEMORY;
    for (int32_t i = 0; i < map.rank; i++) {
        const tn_resize_axis axis = resolve_axis(plan, i);
        for (int64_t index = 0; index < axis.output; index++, entry += map.axes[i].entry_length) {
            const tn_resize_span span =
                tn_resize_taps(&axis, index, (float *)(entry + SPAN_HEADER));
            entry[0] = (int)span.first;
            entry[1] = (int)span.count;
        }
    }
    return TN_OK;
}

static bool is_bilinear(const tn_node *node) {
    return node->op == TN_OP_RESIZE && tn_cl_is_8_bit(node, 1) && tn_bilinear_accepts(node) &&
           node->inputs[0]->shape.rank == 4;
}

static tn_status plan_bilinear(const tn_cl_plan *plan) {
    const int64_t *from = plan->x->shape.dims, *to = plan->y->shape.dims;
    const tn_cl_bilinear arguments = {
        .size = (int)tn_value_count(plan->y),
        .channels = (int)to[3],
        .sign_bit = tn_cl_sign_bit(plan->x),
        .input_rows = (int)from[1],
        .input_columns = (int)from[2],
        .rows = (int)to[1],
        .columns = (int)to[2],
    };
    TN_TRY(launch(plan, TN_CL_KERNEL_BILINEAR, &arguments, sizeof arguments));
    tn_cl_place *places = tn_cl_append(plan, (size_t)(to[1] + to[2]) * sizeof *places);
    if (!places)
        return TN_ERROR_MEMORY;
    for (size_t axis = 1; axis <= 2; axis++) {
        for (int64_t index = 0; index < to[axis]; index++) {
            const tn_bilinear_place at =
                tn_bilinear_locate(plan->node, from[axis], to[axis], index);
            *places++ = (tn_cl_place){(int)at.low, (int)at.high, at.weight, at.real_weight};
        }
    }
    return TN_OK;
}

const tn_cl_operator tn_cl_resize_operators[] = {
    {only_moves, plan_nearest},
    {is_real, plan_interpolation},
    {is_bilinear, plan_bilinear},
    {0},
};
