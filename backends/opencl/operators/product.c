/* Conv, ConvTranspose and MatMul. The kernels take weights at any strides, so nothing is packed. */
#include "common/quant/requantizer.h"
#include "common/weights.h"
#include "opencl/operators/operator.h"

enum {
    THIN = TN_CL_TILE / 4 /* with fewer rows or columns, most of a tile would be wasted */
};

static bool is_product(const tn_node *node) {
    if (node->op == TN_OP_CONV || node->op == TN_OP_CONV_TRANSPOSE)
        return tn_cl_window_is_modest(node);
    return node->op == TN_OP_MAT_MUL;
}

static bool arrives_as_f32(const tn_value *value) {
    return !value || value->dtype == TN_F32 ||
           (value->known == TN_KNOWN_CONSTANT && tn_weights_readable(value));
}

/* Plain, or hybrid with constant weights. */
static bool is_real(const tn_node *node) {
    return is_product(node) && tn_cl_is_f32(node, 1) && arrives_as_f32(node->inputs[1]) &&
           arrives_as_f32(tn_node_input(node, 2));
}

static bool is_quantized(const tn_node *node) {
    const tn_value *bias = tn_node_input(node, 2);
    return is_product(node) && tn_cl_is_8_bit(node, 1) && tn_requantizer_accepts(node) &&
           tn_dtype_size(node->inputs[1]->dtype) == 1 && (!bias || bias->dtype == TN_I32) &&
           node->inputs[1]->quant->count > 0;
}

static size_t tabulate_channels(const tn_node *node, void *table) {
    const tn_requantizer requantizer = tn_requantizer_of(node);
    const size_t count = node->inputs[1]->quant->count;
    tn_cl_channel *channels = table;
    for (size_t i = 0; channels && i < count; i++) {
        const tn_channel_scale scale = tn_requantizer_channel(&requantizer, i);
        channels[i] = (tn_cl_channel){scale.multiplier.value, scale.multiplier.shift,
                                      scale.weight_zero_point, scale.scale};
    }
    return count * sizeof *channels;
}

static tn_status describe_conv(const tn_cl_plan *plan, tn_cl_product *p, tn_loops *parts) {
    const tn_shape *filter_shape = &tn_cl_input(plan, 1)->shape;
    const tn_filter f = tn_filter_resolve(plan->node->attrs, filter_shape);
    tn_loops_add(parts, (tn_loop){f.groups, {f.outputs, f.inputs, f.group_stride, f.outputs}});
    p->transposed = plan->node->op == TN_OP_CONV_TRANSPOSE;
    p->y_row_stride = (int)(f.groups * f.outputs);
    p->rows = (int)tn_value_count(plan->y) / p->y_row_stride;
    p->columns = (int)f.outputs;
    p->inputs = (int)f.inputs;
    p->taps = f.inputs > 0 ? (int)f.taps : 0;
    p->a_pixel_stride = (int)(f.groups * f.inputs);
    p->a_input_stride = 1;
    p->b_column_stride = (int)f.output_stride;
    p->b_input_stride = (int)f.input_stride;
    p->b_tap_stride = (int)f.tap_stride;
    return tn_cl_window_of(plan, filter_shape, p->window);
}

/* Each row is an image of one pixel. */
static void describe_mat_mul(const tn_cl_plan *plan, tn_cl_product *p, tn_loops *parts) {
    tn_product m = tn_product_resolve(plan->node, &plan->x->shape, &tn_cl_input(plan, 1)->shape);
    tn_product_merge_batches(&m);
    ptrdiff_t y_stride = m.batches * m.rows * m.columns;
    for (int32_t i = 0; i < m.batch_rank; i++) {
        y_stride /= m.batch_dims[i];
        tn_loops_add(parts, (tn_loop){m.batch_dims[i],
                                      {y_stride, m.a_batch_strides[i], m.b_batch_strides[i]}});
    }
    for (size_t i = 0; i < TN_CL_SPATIAL; i++)
        p->window[i] = (tn_cl_window_axis){1, 1, 1, 1, 1};
    p->rows = (int)m.rows;
    p->columns = p->y_row_stride = (int)m.columns;
    p->inputs = (int)m.depth;
    p->taps = 1;
    p->a_pixel_stride = (int)m.a_row_stride;
    p->a_input_stride = (int)m.a_depth_stride;
    p->b_column_stride = (int)m.b_column_stride;
    p->b_input_stride = (int)m.b_depth_stride;
}

static tn_status plan_product(const tn_cl_plan *plan) {
    const tn_value *weights = tn_cl_input(plan, 1), *bias = tn_cl_input(plan, 2);
    tn_cl_product p = {
        .has_bias = bias != NULL,
        .scale_count = weights->quant ? (int)weights->quant->count : 0,
        .weight_sign_bit = tn_cl_sign_bit(weights),
        .input = tn_cl_input_format(plan->node),
        .output = tn_cl_output_format(plan->node),
    };
    tn_loops parts;
    tn_loops_init(&parts);
    if (plan->node->op == TN_OP_MAT_MUL)
        describe_mat_mul(plan, &p, &parts);
    else
        TN_TRY(describe_conv(plan, &p, &parts));
    p.parts = tn_cl_nest_of(&parts);

    const bool tiled = p.rows >= THIN && p.columns >= THIN;
    const size_t tiles = tn_cl_pieces(p.rows, TN_CL_TILE) * tn_cl_pieces(p.columns, TN_CL_TILE);
    const size_t strips = tn_cl_pieces(p.rows, TN_CL_RUN) * p.columns;
    const tn_cl_work work = {
        tn_cl_kernel_for(plan, tiled ? TN_CL_KERNEL_TILED : TN_CL_KERNEL_DIRECT),
        tiled ? tiles * p.parts.size : tn_cl_pieces(strips * p.parts.size, TN_CL_GROUP),
        plan->y,
        plan->x,
        weights,
        bias};
    return tn_cl_launch(plan, work, &p, sizeof p);
}

const tn_cl_operator tn_cl_product_operators[] = {
    {is_real, plan_product, .widens_constants = true},
    {is_quantized, plan_product, tabulate_channels},
    {0},
};
