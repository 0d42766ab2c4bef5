/* Attention, BandedAttention and Rotary, on f32. A cache is read in the type that it has. */
#include "opencl/operators/operator.h"

#include <math.h>

static bool is_attention(const tn_node *node) {
    return (node->op == TN_OP_ATTENTION || node->op == TN_OP_BANDED_ATTENTION) &&
           tn_cl_is_f32(node, 1) && !tn_node_is_quantized(node);
}

/* One that broadcasts to the scores. */
static tn_cl_attention_operand score_operand(const tn_value *value, int rank) {
    tn_cl_attention_operand operand = {tn_cl_type_of(value), 1};
    for (int back = 1, stride = 1; value && back <= value->shape.rank && back <= rank; back++) {
        const int length = (int)value->shape.dims[value->shape.rank - back];
        operand.strides[rank - back] = length == 1 ? 0 : stride;
        stride *= length;
    }
    return operand;
}

/* q, k, v or the result, whose steps go along this axis of the scores. */
static tn_cl_attention_operand sequence_operand(const tn_cl_plan *plan, const tn_value *value,
                                                int step_axis) {
    const bool heads_inside = ((const tn_attention_attrs *)plan->node->attrs)->heads_inside;
    const int rank = value->shape.rank, heads = rank - 3 + heads_inside;
    const tn_cl_attention_operand stored = score_operand(value, rank);
    tn_cl_attention_operand operand = stored;
    operand.sharers = (int)(plan->y->shape.dims[heads] / value->shape.dims[heads]);
    operand.strides[rank - 3] = stored.strides[heads];
    operand.strides[rank - 2] = operand.strides[rank - 1] = 0;
    operand.strides[step_axis] = stored.strides[rank - 2 - heads_inside];
    return operand;
}

static tn_status plan_attention(const tn_cl_plan *plan) {
    const tn_attention_attrs *attrs = plan->node->attrs;
    const tn_value *k = tn_cl_input(plan, 1), *v = tn_cl_input(plan, 2);
    const tn_shape *shape = &plan->y->shape;
    const int rank = shape->rank, time = rank - 2 - attrs->heads_inside;
    tn_cl_attention p = {
        .rank = rank,
        .key_depth = (int)k->shape.dims[rank - 1],
        .value_depth = (int)v->shape.dims[rank - 1],
        .causal = attrs->causal,
        .guards = attrs->masking == TN_MASKING_GUARDED,
        .selects = attrs->masking == TN_MASKING_SELECTED,
        .clears_nan = attrs->clears_nan,
        .scale = attrs->scale,
        .y = sequence_operand(plan, plan->y, rank - 2),
        .q = sequence_operand(plan, plan->x, rank - 2),
        .k = sequence_operand(plan, k, rank - 1),
        .v = sequence_operand(plan, v, rank - 1),
    };
    tn_cl_attention_operand *const rest[] = {&p.mask,  &p.starts, &p.ends,
                                             &p.sinks, &p.cap,    &p.bias};
    for (size_t i = 0; i < TN_LENGTH(rest); i++)
        *rest[i] = score_operand(tn_cl_input(plan, 3 + i), rank);
    p.masks_outside = !p.guards && (p.starts.type || p.ends.type);
    if (p.scale == 0 && p.key_depth > 0)
        p.scale = (float)(1 / sqrt(p.key_depth));
    for (int axis = 0; axis < rank - 3; axis++)
        p.lengths[axis] = (int)shape->dims[axis];
    p.lengths[rank - 3] = (int)shape->dims[rank - 3 + attrs->heads_inside];
    p.lengths[rank - 2] = (int)shape->dims[time];
    p.lengths[rank - 1] = (int)v->shape.dims[time];
    const tn_cl_work work = {
        TN_CL_KERNEL_ATTENTION, tn_value_count(plan->y) / p.value_depth, plan->y, plan->x, k, v};
    return tn_cl_launch(plan, work, &p, sizeof p);
}

static bool is_rotary(const tn_node *node) {
    return node->op == TN_OP_ROTARY && tn_cl_is_f32(node, 3);
}

static tn_status plan_rotary(const tn_cl_plan *plan) {
    const tn_rotary_attrs *attrs = plan->node->attrs;
    const tn_value *cosines = tn_cl_input(plan, 1);
    const tn_shape *shape = &plan->x->shape;
    const tn_cl_attention_operand table = score_operand(cosines, shape->rank);
    tn_loops rows;
    tn_loops_init(&rows);
    for (int axis = 0; axis + 1 < shape->rank; axis++)
        tn_loops_add(&rows, (tn_loop){shape->dims[axis], {table.strides[axis]}});
    const tn_cl_rotary p = {tn_cl_nest_of(&rows),
                            (int)tn_value_count(plan->y),
                            (int)shape->dims[shape->rank - 1],
                            (int)cosines->shape.dims[cosines->shape.rank - 1] /
                                (attrs->per_feature ? 2 : 1),
                            attrs->interleaved,
                            attrs->per_feature};
    const tn_cl_work work = {
        TN_CL_KERNEL_ROTARY, tn_cl_groups_for(p.size), plan->y, plan->x, cosines,
        tn_cl_input(plan, 2)};
    return tn_cl_launch(plan, work, &p, sizeof p);
}

const tn_cl_operator tn_cl_attention_operators[] = {
    {is_attention, plan_attention},
    {is_rotary, plan_rotary},
    {0},
};
