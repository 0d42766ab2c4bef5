#include "opencl/operators/operator.h"

#include "common/quant/unary.h"
#include "common/weights.h"

#include <stdlib.h>

_Static_assert(TN_CL_RANK == TN_MAX_RANK && TN_CL_SPATIAL == TN_MAX_SPATIAL &&
                   TN_LOOP_OPERANDS == 4,
               "the kernels' arguments must hold what the host's structs do");

const tn_cl_operator *tn_cl_find_operator(const tn_node *node) {
    static const tn_cl_operator *const families[] = {
        tn_cl_elementwise_operators, tn_cl_movement_operators,   tn_cl_product_operators,
        tn_cl_resize_operators,      tn_cl_statistics_operators, tn_cl_attention_operators,
        tn_cl_indexing_operators};
    if (!tn_node_input(node, 0) || node->inputs[0]->kind != TN_KIND_TENSOR ||
        node->output_count == 0)
        return NULL;
    for (size_t i = 0; i < TN_LENGTH(families); i++)
        for (const tn_cl_operator *row = families[i]; row->accepts; row++)
            if (row->accepts(node))
                return row;
    return NULL;
}

/* The node's inputs, then its outputs. */
static const tn_value *operand_at(const tn_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index]
                                     : node->outputs[index - node->input_count];
}

tn_status tn_cl_check_sizes(const tn_cl_device *device, const tn_cl_operator *row,
                            const tn_node *node, const tn_call *call, tn_error *err) {
    const tn_host *host = device->host;
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_value *value = operand_at(node, i);
        value = value && call ? call->values[value->id] : value;
        const int64_t count = value ? tn_shape_count(&value->shape) : 0;
        if (count <= 0)
            continue;
        if (count > TN_CL_MOST_ELEMENTS)
            return host->fail(err, TN_ERROR_UNSUPPORTED, "%pV has more than 2^30 elements",
                              (void *)value);
        const bool widened = row->widens_constants && value->known == TN_KNOWN_CONSTANT &&
                             tn_weights_readable(value);
        if ((widened ? count * sizeof(float) : tn_value_bytes(value)) > device->largest_buffer)
            return host->fail(err, TN_ERROR_UNSUPPORTED,
                              "%pV exceeds the device's largest allocation, %llu bytes",
                              (void *)value, (unsigned long long)device->largest_buffer);
    }
    return TN_OK;
}

/* ---- Types ---- */

static bool all_operands(const tn_node *node, size_t inputs, bool (*test)(const tn_value *)) {
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_value *value = i < inputs || i >= node->input_count ? operand_at(node, i) : NULL;
        if (value && !test(value))
            return false;
    }
    return true;
}

static bool is_f32(const tn_value *value) {
    return value->dtype == TN_F32 && !value->quant;
}

static bool is_8_bit(const tn_value *value) {
    return tn_is_per_tensor(value) && tn_dtype_size(value->dtype) == 1;
}

bool tn_cl_is_f32(const tn_node *node, size_t inputs) {
    return all_operands(node, inputs, is_f32);
}

bool tn_cl_is_8_bit(const tn_node *node, size_t inputs) {
    return all_operands(node, inputs, is_8_bit);
}

bool tn_cl_is_movable(const tn_value *value) {
    const size_t size = tn_dtype_size(value->dtype);
    return size == 1 || size == 2 || size == 4 || size == 8;
}

int tn_cl_type_of(const tn_value *value) {
    static const uint8_t types[] = {
        [TN_F32] = TN_CL_F32,   [TN_F16] = TN_CL_F16,   [TN_BF16] = TN_CL_BF16,
        [TN_Q8_0] = TN_CL_Q8_0, [TN_BOOL] = TN_CL_BOOL, [TN_I8] = TN_CL_I8,
        [TN_I32] = TN_CL_I32,   [TN_I64] = TN_CL_I64,
    };
    return value && !value->quant && (size_t)value->dtype < TN_LENGTH(types) ? types[value->dtype]
                                                                             : TN_CL_NO_TYPE;
}

void tn_cl_tabulate_unary(const tn_unary *unary, const tn_value *input, uint8_t *table) {
    const tn_affine range = tn_affine_of(input);
    for (int32_t stored = range.min; stored <= range.max; stored++)
        table[(uint8_t)stored] = (uint8_t)unary->apply(unary, stored);
}

/* ---- Arguments ---- */

tn_cl_nest tn_cl_nest_of(const tn_loops *loops) {
    tn_cl_nest nest = {.size = 1, .depth = loops->depth};
    for (int level = 0; level < nest.depth; level++) {
        const tn_loop *loop = &loops->loops[nest.depth - 1 - level];
        nest.counts[level] = (int)loop->count;
        nest.size *= (int)loop->count;
        for (size_t i = 0; i < TN_LOOP_OPERANDS; i++)
            nest.strides[level][i] = (int)loop->strides[i];
    }
    return nest;
}

static tn_cl_format format_of(const tn_node *node, const tn_value *value, tn_affine affine) {
    const tn_bounds bounds = tn_activation_bounds(tn_node_activation(node));
    return (tn_cl_format){
        .scale = affine.scale,
        .zero_point = affine.zero_point,
        .min = affine.min,
        .max = affine.max,
        .sign_bit = tn_cl_sign_bit(value),
        .half_even = node->rounding == TN_ROUNDING_HALF_EVEN,
        .real_min = bounds.min,
        .real_max = bounds.max,
    };
}

tn_cl_format tn_cl_input_format(const tn_node *node) {
    const tn_value *x = node->inputs[0];
    return format_of(node, x, x->quant ? tn_affine_of(x) : (tn_affine){0});
}

tn_cl_format tn_cl_output_format(const tn_node *node) {
    const tn_value *y = node->outputs[0];
    return format_of(node, y, y->quant ? tn_affine_of_result(node) : (tn_affine){0});
}

static bool are_modest(tn_ints list) {
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] > 1 << 14 || list.items[i] < -(1 << 14))
            return false;
    return true;
}

bool tn_cl_window_is_modest(const tn_node *node) {
    const tn_pool_attrs *pool = node->attrs;
    const tn_conv_attrs *conv = node->attrs;
    if (node->op == TN_OP_POOL)
        return are_modest(pool->kernel) && are_modest(pool->strides) &&
               are_modest(pool->dilations) && are_modest(pool->pads);
    return are_modest(conv->strides) && are_modest(conv->dilations) && are_modest(conv->pads);
}

tn_status tn_cl_window_of(const tn_cl_plan *plan, const tn_shape *filter, tn_cl_window_axis *axes) {
    const tn_window window =
        tn_window_resolve(plan->node, &plan->x->shape, filter, &plan->y->shape);
    for (size_t i = 0; i < TN_MAX_SPATIAL; i++) {
        const tn_window_axis *a = &window.axes[i];
        if (a->input > TN_CL_MOST_ELEMENTS ||
            tn_window_span(a) + llabs(a->before) > TN_CL_MOST_ELEMENTS / 2)
            return plan->call->host->fail(plan->err, TN_ERROR_UNSUPPORTED,
                                          "the window is too large for 32-bit indices");
        axes[i] =
            (tn_cl_window_axis){(int)a->input,    (int)a->output, (int)a->kernel, (int)a->stride,
                                (int)a->dilation, (int)a->before, (int)a->after};
    }
    return TN_OK;
}

tn_cl_map tn_cl_map_of(const tn_cl_plan *plan) {
    const tn_shape *shape = &plan->y->shape;
    tn_cl_map map = {(int)tn_value_count(plan->y), shape->rank, (int)tn_dtype_size(plan->y->dtype)};
    ptrdiff_t strides[TN_MAX_RANK];
    tn_dense_strides(&plan->x->shape, strides);
    for (int i = 0, entries = 0; i < map.rank; entries += map.axes[i++].length)
        map.axes[i] = (tn_cl_mapped_axis){(int)shape->dims[i], (int)strides[i], entries, 1};
    return map;
}
