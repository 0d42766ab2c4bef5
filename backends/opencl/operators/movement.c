/* Operators that move elements in a pattern that follows from the shapes. */
#include "common/pad.h"
#include "common/quant/unary.h"
#include "opencl/operators/operator.h"

enum {
    TABLE_SIZE = 256
};

typedef struct view {
    const tn_value *value;
    ptrdiff_t start, strides[TN_MAX_RANK];
} view;

static view view_of(const tn_value *value) {
    view dense = {value};
    tn_dense_strides(&value->shape, dense.strides);
    return dense;
}

static tn_cl_nest nest_over(const tn_shape *box, const view *to, const view *from) {
    tn_loops loops;
    tn_loops_init(&loops);
    for (int32_t i = 0; i < box->rank; i++)
        tn_loops_add(&loops, (tn_loop){box->dims[i], {to->strides[i], from->strides[i]}});
    return tn_cl_nest_of(&loops);
}

static tn_status move(const tn_cl_plan *plan, tn_cl_nest nest, const view *to, const view *from) {
    const tn_cl_move arguments = {nest, (int)to->start, (int)from->start,
                                  (int)tn_dtype_size(to->value->dtype)};
    const tn_cl_work work = {TN_CL_KERNEL_MOVE, tn_cl_groups_for(nest.size), to->value,
                             from->value};
    return tn_cl_launch(plan, work, &arguments, sizeof arguments);
}

/* Writes all of an output from a view. */
static tn_status read_view(const tn_cl_plan *plan, const tn_value *output, const view *from) {
    const view to = view_of(output);
    return move(plan, nest_over(&output->shape, &to, from), &to, from);
}

static int32_t axis_attribute(const tn_cl_plan *plan) {
    return tn_axis_resolve(((const tn_axis_attrs *)plan->node->attrs)->axis, plan->x->shape.rank);
}

static tn_status plan_copy(const tn_cl_plan *plan) {
    view from = view_of(plan->y);
    from.value = plan->x;
    return read_view(plan, plan->y, &from);
}

static tn_status plan_transpose(const tn_cl_plan *plan) {
    const tn_value *permutation = tn_cl_input(plan, 1);
    const int32_t rank = plan->x->shape.rank;
    const view dense = view_of(plan->x);
    view from = {plan->x};
    for (int32_t i = 0; i < rank; i++)
        from.strides[i] = dense.strides[tn_axis_resolve(
            permutation ? tn_value_integer(permutation, i) : -1 - i, rank)];
    return read_view(plan, plan->y, &from);
}

static tn_status plan_slice(const tn_cl_plan *plan) {
    const tn_slice slice =
        tn_slice_resolve(&plan->x->shape, tn_cl_input(plan, 1), tn_cl_input(plan, 2),
                         tn_cl_input(plan, 3), tn_cl_input(plan, 4));
    view from = view_of(plan->x);
    for (int32_t i = 0; i < plan->x->shape.rank; i++) {
        from.start += slice.start[i] * from.strides[i];
        from.strides[i] *= slice.step[i];
    }
    return read_view(plan, plan->y, &from);
}

static tn_status plan_split(const tn_cl_plan *plan) {
    const int32_t axis = axis_attribute(plan);
    view from = view_of(plan->x);
    for (size_t i = 0; i < plan->node->output_count; i++) {
        const tn_value *part = tn_call_output(plan->call, plan->node, i);
        TN_TRY(read_view(plan, part, &from));
        from.start += part->shape.dims[axis] * from.strides[axis];
    }
    return TN_OK;
}

/* Expand too, which repeats only axes of length 1, but may add some in front. */
static tn_status plan_tile(const tn_cl_plan *plan) {
    const view to = view_of(plan->y), from = view_of(plan->x);
    const tn_shape *input = &plan->x->shape, *output = &plan->y->shape;
    tn_loops loops;
    tn_loops_init(&loops);
    for (int32_t i = 0, own = input->rank - output->rank; i < output->rank; i++, own++) {
        const ptrdiff_t length = own < 0 ? 1 : input->dims[own];
        tn_loops_add(&loops, (tn_loop){output->dims[i] / length, {length * to.strides[i]}});
        tn_loops_add(&loops, (tn_loop){length, {to.strides[i], own < 0 ? 0 : from.strides[own]}});
    }
    return move(plan, tn_cl_nest_of(&loops), &to, &from);
}

/* ---- Concat ---- */

static bool rescales(const tn_node *node, size_t input) {
    if (!node->outputs[0]->quant)
        return false;
    const tn_affine from = tn_affine_of(node->inputs[input]), to = tn_affine_of(node->outputs[0]);
    return !tn_affine_same(&from, &to);
}

static bool is_concat(const tn_node *node) {
    if (node->op != TN_OP_CONCAT || !tn_cl_is_movable(node->outputs[0]))
        return false;
    return !tn_node_is_quantized(node) || tn_cl_is_8_bit(node, node->input_count);
}

static size_t tabulate_concat(const tn_node *node, void *table) {
    size_t size = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!rescales(node, i))
            continue;
        const tn_unary unary = tn_unary_of_concat(node, i);
        if (table)
            tn_cl_tabulate_unary(&unary, node->inputs[i], (uint8_t *)table + size);
        size += TABLE_SIZE;
    }
    return size;
}

static tn_status plan_concat(const tn_cl_plan *plan) {
    const int32_t axis = axis_attribute(plan);
    view to = view_of(plan->y);
    int tables = 0;
    for (size_t i = 0; i < plan->node->input_count; i++) {
        const view part = view_of(tn_cl_input(plan, i));
        const tn_cl_nest nest = nest_over(&part.value->shape, &to, &part);
        if (rescales(plan->node, i)) {
            const tn_cl_lookup arguments = {nest, (int)to.start, TABLE_SIZE * tables++, 1};
            const tn_cl_work work = {TN_CL_KERNEL_LOOKUP, tn_cl_groups_for(nest.size), plan->y,
                                     part.value};
            TN_TRY(tn_cl_launch(plan, work, &arguments, sizeof arguments));
        } else {
            TN_TRY(move(plan, nest, &to, &part));
        }
        to.start += part.value->shape.dims[axis] * to.strides[axis];
    }
    return TN_OK;
}

/* ---- Pad ---- */

static bool is_pad(const tn_node *node) {
    const tn_value *x = node->inputs[0];
    return node->op == TN_OP_PAD && tn_cl_is_movable(x) && (!x->quant || x->quant->count == 1);
}

static tn_status plan_pad(const tn_cl_plan *plan) {
    const int32_t mode = ((const tn_pad_attrs *)plan->node->attrs)->mode;
    const tn_value *pads = tn_cl_input(plan, 1), *filler = tn_cl_input(plan, 2);
    tn_cl_map map = tn_cl_map_of(plan);
    map.has_filler = filler != NULL;
    map.zero_point = plan->x->quant ? tn_zero_point(plan->x->quant, 0) : 0;
    const tn_cl_work work = {TN_CL_KERNEL_REMAP, tn_cl_groups_for(map.size), plan->y, plan->x,
                             filler};
    TN_TRY(tn_cl_launch(plan, work, &map, sizeof map));
    for (int axis = 0; axis < map.rank; axis++) {
        const int64_t before = tn_value_integer(pads, 2 * axis),
                      after = tn_value_integer(pads, 2 * axis + 1);
        const int64_t cropped = before < 0 ? -before : 0;
        const int64_t kept = plan->x->shape.dims[axis] - cropped + (after < 0 ? after : 0);
        int *sources = tn_cl_append(plan, map.axes[axis].length * sizeof *sources);
        if (!sources)
            return TN_ERROR_MEMORY;
        for (int i = 0; i < map.axes[axis].length; i++) {
            const int64_t index = i - before - cropped;
            if (index >= 0 && index < kept)
                sources[i] = (int)(cropped + index);
            else
                sources[i] = mode == TN_PAD_CONSTANT
                                 ? -1
                                 : (int)(cropped + tn_pad_source(mode, index, kept));
        }
    }
    return TN_OK;
}

/* ---- Those that take any type ---- */

typedef tn_status planner(const tn_cl_plan *plan);

static planner *planner_of(tn_op op) {
    static planner *const planners[] = {
        [TN_OP_IDENTITY] = plan_copy,       [TN_OP_RESHAPE] = plan_copy,
        [TN_OP_SQUEEZE] = plan_copy,        [TN_OP_UNSQUEEZE] = plan_copy,
        [TN_OP_TRANSPOSE] = plan_transpose, [TN_OP_SLICE] = plan_slice,
        [TN_OP_SPLIT] = plan_split,         [TN_OP_TILE] = plan_tile,
        [TN_OP_EXPAND] = plan_tile,
    };
    return (size_t)op < TN_LENGTH(planners) ? planners[op] : NULL;
}

static bool is_strided(const tn_node *node) {
    return planner_of(node->op) && tn_cl_is_movable(node->inputs[0]);
}

static tn_status plan_strided(const tn_cl_plan *plan) {
    return planner_of(plan->node->op)(plan);
}

const tn_cl_operator tn_cl_movement_operators[] = {
    {is_strided, plan_strided},
    {is_concat, plan_concat, tabulate_concat},
    {is_pad, plan_pad},
    {0},
};
