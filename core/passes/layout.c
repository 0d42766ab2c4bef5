/* Moves transposes towards each other, so that they cancel.
 *
 * First they sink: op(Transpose(x)) becomes Transpose(op'(x)), in the hope of meeting another.
 * Then, in a later stage so that the two cannot undo each other for ever, those that are left move
 * up wherever that leaves fewer. */
#include "passes/rules.h"

enum {
    MOST_LIFTED = 16 /* operands that one transpose looks at on its way up */
};

/* A node whose first input is `x`, transposed by `order`. */
typedef struct sinking {
    tn_rewriter *r;
    tn_node *node;
    tn_value *x;
    tn_permutation order;
} sinking;

/* ---- Operators with several operands ---- */

static bool keeps_any_layout(const tn_node *node) {
    if (!node || node->output_count != 1 || tn_has_many_scales(node->outputs[0]))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] &&
            (node->inputs[i]->shape.rank < 0 || tn_has_many_scales(node->inputs[i])))
            return false;
    if (node->op == TN_OP_BITCAST)
        return tn_dtype_describe(node->inputs[0]->dtype)->bits ==
               tn_dtype_describe(node->outputs[0]->dtype)->bits;
    return node->op == TN_OP_CONCAT || tn_has_trait(node, TN_TRAIT_ELEMENTWISE);
}

static tn_shape broadcast_to_rank(const tn_shape *shape, int32_t rank) {
    tn_shape wide = {rank, {0}};
    for (int32_t i = 0, added = rank - shape->rank; i < rank; i++)
        wide.dims[i] = i < added ? 1 : shape->dims[i - added];
    return wide;
}

static bool is_negligible(const tn_value *operand, const tn_permutation *order,
                          const tn_value *result) {
    enum {
        NEGLIGIBLE_SHARE = 8
    };
    const tn_shape wide = broadcast_to_rank(&operand->shape, order->rank);
    const int64_t count = tn_shape_count(&wide);
    return tn_moves_only_ones(&wide, order) ||
           (count >= 0 && count <= tn_shape_count(&result->shape) / NEGLIGIBLE_SHARE);
}

/* Whether transposing this operand would leave next to nothing to do at run time. */
static bool transposes_freely(const tn_value *operand, const tn_permutation *order,
                              const tn_value *result) {
    tn_permutation earlier;
    const tn_value *source = tn_untransposed(operand, &earlier);
    if (source && earlier.rank == order->rank) {
        const tn_permutation both = tn_permutation_then(&earlier, order);
        if (tn_moves_only_ones(&source->shape, &both))
            return true;
    }
    return tn_is_weight(operand) || is_negligible(operand, order, result);
}

static tn_value *emit_transposed_operand(tn_rewriter *r, tn_value *operand,
                                         const tn_permutation *order) {
    const int32_t added = order->rank - operand->shape.rank;
    if (operand->shape.rank == 0 || (tn_is_constant(operand) && tn_value_count(operand) == 1))
        return operand;
    if (added > 0)
        operand = TN_EMIT(&r->e, UNSQUEEZE, NULL, operand, tn_emit_axes(r, (1U << added) - 1));
    return tn_emit_transpose(r, operand, order);
}

/* The node's result, transposed, as the node applied to transposed operands. */
static tn_value *emit_on_transposed(tn_rewriter *r, const tn_node *node,
                                    const tn_permutation *order) {
    tn_value **inputs = tn_copy_inputs(r, node);
    for (uint32_t i = 0; inputs && i < node->input_count; i++)
        inputs[i] = emit_transposed_operand(r, inputs[i], order);
    if (node->op != TN_OP_CONCAT)
        return tn_emit_like(r, node, NULL, inputs, node->input_count);
    const int32_t axis = tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis, order->rank);
    const tn_axis_attrs attrs = {tn_permutation_inverse(order).axes[axis]};
    return tn_emit_like(r, node, &attrs, inputs, node->input_count);
}

/* Whether it has lately come out of an operator that needs its channels last. */
static bool is_channels_last(const tn_value *value) {
    enum {
        MOST_STEPS = 8
    };
    const tn_node *node = tn_source(value);
    for (int step = 0; step < MOST_STEPS && node && node->input_count > 0; step++) {
        if (node->op == TN_OP_CONV || node->op == TN_OP_CONV_TRANSPOSE ||
            node->op == TN_OP_CONV_INTEGER || node->op == TN_OP_POOL ||
            node->op == TN_OP_GROUP_NORM)
            return true;
        if (!keeps_any_layout(node) && node->op != TN_OP_SLICE && node->op != TN_OP_SPLIT &&
            node->op != TN_OP_RESIZE)
            return false;
        node = tn_source(node->inputs[0]);
    }
    return false;
}

/* Towards channels last, one new transpose is worth it: the rest of a residual path follows. */
static bool sinking_pays(const tn_node *node, const tn_value *source, const tn_permutation *back) {
    bool may_add = is_channels_last(source);
    for (uint32_t i = 0; i < node->input_count; i++) {
        tn_permutation order;
        const tn_value *operand = node->inputs[i], *its_source = tn_untransposed(operand, &order);
        if (transposes_freely(operand, back, node->outputs[0]))
            continue;
        if (!may_add || is_channels_last(its_source ? its_source : operand))
            return false;
        may_add = false;
    }
    return true;
}

/* Whether sinking would put no transpose in front of the node. */
static bool all_transposed_by(const tn_node *node, const tn_permutation *order) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        tn_permutation own;
        const tn_value *operand = node->inputs[i];
        if (!tn_is_constant(operand) && operand->shape.rank > 0 &&
            !(tn_untransposed(operand, &own) && tn_permutation_equal(&own, order)))
            return false;
    }
    return true;
}

static bool sink_through_all_operands(tn_rewriter *r, tn_node *node) {
    enum {
        MOST_CANDIDATES = 4
    };
    const tn_value *result = node->outputs[0];
    for (uint32_t i = 0; i < node->input_count && i < MOST_CANDIDATES; i++) {
        tn_permutation order;
        const tn_value *source = tn_untransposed(node->inputs[i], &order);
        if (!source || order.rank != result->shape.rank)
            continue;
        const tn_permutation back = tn_permutation_inverse(&order);
        /* A negligible transpose leads no other operand, or they would lead it back. Nor may it
         * grow into a costly one by broadcasting. */
        const bool pays =
            !is_negligible(node->inputs[i], &back, result)
                ? sinking_pays(node, source, &back)
                : all_transposed_by(node, &order) &&
                      (node->op == TN_OP_CONCAT || is_negligible(result, &back, result));
        if (pays)
            return tn_replace(r, node,
                              tn_emit_transpose(r, emit_on_transposed(r, node, &back), &order));
    }
    return false;
}

/* How many transposes go, less how many come, if this value's transpose moves up as far as pays. */
static int gain_of_lifting(const tn_value *value, const tn_permutation *order, int *steps) {
    tn_permutation earlier;
    const tn_node *node = tn_source(value);
    if (tn_untransposed(value, &earlier) && earlier.rank == order->rank) {
        earlier = tn_permutation_then(&earlier, order);
        return (value->use_count == 1) - !tn_permutation_is_identity(&earlier);
    }
    if (transposes_freely(value, order, value))
        return 0;
    if (value->use_count > 1 || value->shape.rank != order->rank || !keeps_any_layout(node) ||
        (*steps -= (int)node->input_count) < 0)
        return -1;
    int gain = 0;
    for (uint32_t i = 0; i < node->input_count; i++)
        gain += gain_of_lifting(node->inputs[i], order, steps);
    return gain > -1 ? gain : -1;
}

static bool lift(const sinking *s) {
    int steps = MOST_LIFTED;
    const tn_node *source = tn_source(s->x);
    if (!keeps_any_layout(source) || s->x->use_count > 1 ||
        tn_moves_only_ones(&s->x->shape, &s->order) || gain_of_lifting(s->x, &s->order, &steps) < 0)
        return false;
    tn_stamp(s->r, source);
    return tn_replace(s->r, s->node, emit_on_transposed(s->r, source, &s->order));
}

/* ---- Operators with one operand ---- */

/* The order of the axes that remain when these output axes go. */
static tn_permutation without_axes(const tn_permutation *order, unsigned axes) {
    const unsigned sources = tn_permutation_source_axes(order, axes);
    tn_permutation rest = {0};
    for (int32_t i = 0; i < order->rank; i++)
        if (!(axes >> i & 1))
            rest.axes[rest.rank++] =
                (int8_t)(order->axes[i] -
                         __builtin_popcount(sources & ((1U << order->axes[i]) - 1)));
    return rest;
}

/* Emits the node on x, with `parameter`, unless it is NULL, as its input `index`. Its results lack
 * the axes in `removed`. */
static bool finish(const sinking *s, const void *attrs, size_t index, tn_value *parameter,
                   unsigned removed) {
    tn_rewriter *r = s->r;
    const size_t count =
        parameter && index >= s->node->input_count ? index + 1 : s->node->input_count;
    tn_value *inputs[5] = {s->x};
    for (size_t i = 1; i < count; i++)
        inputs[i] = parameter && i == index ? parameter : tn_node_input(s->node, i);
    const tn_value *first = tn_emit_like(r, s->node, attrs, inputs, count);
    const tn_permutation order = without_axes(&s->order, removed);
    tn_value **results = tn_emit_alloc(&r->e, s->node->output_count, sizeof *results);
    for (uint32_t i = 0; results && i < s->node->output_count; i++)
        results[i] = tn_emit_transpose(r, first->producer->outputs[i], &order);
    return tn_replace_all(r, s->node, results);
}

static int64_t source_axis(const sinking *s, int64_t axis) {
    return s->order.axes[tn_axis_resolve(axis, s->order.rank)];
}

/* For operators whose first attribute is their axis. */
static bool sink_along_axis(const sinking *s, unsigned removed) {
    int64_t *axis = tn_copy_attrs(s->r, s->node);
    if (axis)
        *axis = source_axis(s, *axis);
    return axis && finish(s, axis, 0, NULL, removed);
}

static bool sink_softmax(const sinking *s) {
    const int32_t last = s->order.rank - 1;
    const int32_t axis = tn_axis_resolve(*(const int64_t *)s->node->attrs, s->order.rank);
    /* Kernels are at their best along the last axis. */
    return last >= 0 && (axis != last || s->order.axes[axis] == last) && sink_along_axis(s, 0);
}

static bool sink_gather(const sinking *s) {
    const tn_gather_attrs *attrs = s->node->attrs;
    const int32_t rank = s->node->inputs[1]->shape.rank;
    return attrs->batch_dims == 0 && (rank == 0 || rank == 1) &&
           sink_along_axis(s, rank == 0 ? 1U << tn_axis_resolve(attrs->axis, s->order.rank) : 0);
}

static bool sink_slice(const sinking *s) {
    const tn_value *given = tn_node_input(s->node, 3);
    const int64_t length = tn_shape_count(&s->node->inputs[1]->shape);
    int64_t axes[TN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    size_t count = (size_t)length;
    if (given ? !tn_read_ints(given, axes, TN_MAX_RANK, &count)
              : length < 0 || length > s->order.rank)
        return false;
    for (size_t i = 0; i < count; i++)
        axes[i] = source_axis(s, axes[i]);
    return finish(s, NULL, 3, tn_emit_ints(&s->r->e, axes, count), 0);
}

/* For Pad and Tile, whose second input has an entry for each axis. */
static bool sink_with_list(const sinking *s) {
    const tn_permutation back = tn_permutation_inverse(&s->order);
    int64_t axes[TN_MAX_RANK];
    if (s->node->inputs[1]->shape.rank < 1 || s->node->inputs[1]->shape.dims[0] != back.rank)
        return false;
    for (int32_t i = 0; i < back.rank; i++)
        axes[i] = back.axes[i];
    return finish(s, NULL, 1,
                  TN_EMIT(&s->r->e, GATHER, NULL, s->node->inputs[1],
                          tn_emit_ints(&s->r->e, axes, (size_t)back.rank)),
                  0);
}

/* For Reduce, ArgReduce and Squeeze, whose second input lists axes. */
static bool sink_reduction(const sinking *s, bool keep_dims) {
    unsigned axes;
    if (s->node->op == TN_OP_REDUCE
            ? !tn_reduced_axes(s->node, &axes)
            : !tn_read_axes(tn_node_input(s->node, 1), s->order.rank, &axes))
        return false;
    return finish(s, NULL, 1, tn_emit_axes(s->r, tn_permutation_source_axes(&s->order, axes)),
                  keep_dims ? 0 : axes);
}

static bool sink_resize(const sinking *s) {
    tn_resize_attrs attrs = *(const tn_resize_attrs *)s->node->attrs;
    const size_t count = attrs.axes.count ? attrs.axes.count : (size_t)s->order.rank;
    int64_t axes[TN_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        axes[i] = source_axis(s, tn_ints_at(attrs.axes, i, (int64_t)i));
    attrs.axes = (tn_ints){axes, count};
    return finish(s, &attrs, 0, NULL, 0);
}

static bool sink_norm(const sinking *s) {
    const int32_t rank = s->order.rank;
    const int32_t first = tn_axis_resolve(((const tn_norm_attrs *)s->node->attrs)->axis, rank);
    for (int32_t axis = first; axis < rank; axis++)
        if (s->order.axes[axis] != axis)
            return false;
    for (uint32_t i = 1; i < s->node->input_count; i++) {
        const tn_value *input = s->node->inputs[i];
        if (input && (input->shape.rank < 0 || input->shape.rank > rank - first))
            return false;
    }
    return finish(s, NULL, 0, NULL, 0);
}

/* A scale or a bias for each channel, as one that broadcasts to [N, groups, width, ...]. */
static tn_value *emit_by_channel(tn_rewriter *r, tn_value *parameter, const tn_shape *grouped,
                                 bool has_width) {
    tn_shape shape = {grouped->rank - 1};
    for (int32_t i = 0; i < shape.rank; i++)
        shape.dims[i] = i <= has_width ? grouped->dims[i + 1] : 1;
    if (tn_shape_count(&parameter->shape) == 1)
        shape.rank = 0;
    else if (!has_width)
        shape.dims[0] = tn_shape_count(&parameter->shape);
    return tn_emit_reshape(r, parameter, &shape);
}

/* With the channels first, each group's elements lie together, so this is a LayerNorm. */
static bool sink_group_norm(const sinking *s) {
    tn_rewriter *r = s->r;
    const tn_group_norm_attrs *attrs = s->node->attrs;
    const tn_shape *shape = &s->x->shape;
    int steps = MOST_LIFTED;
    if (shape->rank < 3 || s->order.axes[0] != 0 || s->order.axes[shape->rank - 1] != 1 ||
        s->node->inputs[0]->use_count > 1 || gain_of_lifting(s->x, &s->order, &steps) >= 0)
        return false;
    const bool has_width = attrs->groups != 0 && attrs->groups != shape->dims[1];
    tn_shape grouped = *shape;
    if (has_width) {
        if (tn_shape_count(shape) <= 0)
            return false;
        grouped = (tn_shape){4,
                             {shape->dims[0], attrs->groups, shape->dims[1] / attrs->groups,
                              tn_shape_count(shape) / shape->dims[0] / shape->dims[1]}};
    }
    tn_value *inputs[3] = {has_width ? tn_emit_reshape(r, s->x, &grouped) : s->x};
    for (size_t i = 1; i < 3; i++) {
        tn_value *parameter = tn_node_input(s->node, i);
        if (parameter && (tn_shape_count(&parameter->shape) < 1 ||
                          !(inputs[i] = emit_by_channel(r, parameter, &grouped, has_width))))
            return false;
    }
    const tn_norm_attrs trailing = {.axis = 2, .epsilon = attrs->epsilon};
    tn_value *y = tn_emit(&r->e, TN_OP_LAYER_NORM, &trailing, NULL, inputs, 3);
    return tn_replace(
        r, s->node, tn_emit_transpose(r, has_width ? tn_emit_reshape(r, y, shape) : y, &s->order));
}

static bool measure_source(const sinking *s) {
    int64_t axes[TN_MAX_RANK];
    for (int32_t i = 0; i < s->order.rank; i++)
        axes[i] = s->order.axes[i];
    tn_value *shape = tn_emit_again(s->r, s->node, NULL, s->x);
    return tn_replace(s->r, s->node,
                      TN_EMIT(&s->r->e, GATHER, NULL, shape,
                              tn_emit_ints(&s->r->e, axes, (size_t)s->order.rank)));
}

/* Its scale and zero point are the same in any order. */
static bool sink_dynamic_quantize(const sinking *s) {
    tn_value *bytes = tn_emit_again(s->r, s->node, NULL, s->x);
    if (!bytes->producer)
        return false;
    tn_value *const *made = bytes->producer->outputs;
    tn_value *results[] = {tn_emit_transpose(s->r, bytes, &s->order), made[1], made[2]};
    return tn_replace_all(s->r, s->node, results);
}

/* ---- Reshaping ---- */

static bool sink_unsqueeze(const sinking *s) {
    const int32_t rank = s->node->outputs[0]->shape.rank;
    int32_t keys[TN_MAX_RANK];
    unsigned added;
    if (!tn_read_axes(s->node->inputs[1], rank, &added))
        return false;
    for (int32_t i = 0, from = 0; i < rank; i++)
        keys[i] = !(added >> i & 1) ? s->order.axes[from++] : i > 0 ? keys[i - 1] : -1;
    const tn_permutation order = tn_permutation_of_keys(keys, rank);
    tn_value *axes = tn_emit_axes(s->r, tn_permutation_source_axes(&order, added));
    return tn_replace(
        s->r, s->node,
        tn_emit_transpose(s->r, TN_EMIT(&s->r->e, UNSQUEEZE, NULL, s->x, axes), &order));
}

static bool is_fixed_reshaping(const tn_node *node) {
    return tn_is_reshaping(node) && tn_has_constant_parameters(node);
}

static bool sink_reshape(const sinking *s) {
    const tn_shape *result = &s->node->outputs[0]->shape;
    tn_permutation order;
    if (!is_fixed_reshaping(s->node) ||
        !tn_permutation_past_reshape(&s->x->shape, &s->order, result, &order))
        return false;
    const tn_permutation back = tn_permutation_inverse(&order);
    const tn_shape shape = tn_permute_shape(result, &back);
    return tn_replace(s->r, s->node,
                      tn_emit_transpose(s->r, tn_emit_reshape(s->r, s->x, &shape), &order));
}

static bool join_across_reshape(const sinking *s) {
    const tn_node *view = tn_source(s->x);
    tn_permutation first, both;
    tn_shape split;
    if (!is_fixed_reshaping(view) || s->x->use_count > 1 || view->inputs[0]->use_count > 1)
        return false;
    tn_value *x = tn_untransposed(view->inputs[0], &first);
    if (!x ||
        !tn_permutation_across_reshape(&x->shape, &first, &s->x->shape, &s->order, &split, &both))
        return false;
    x = tn_emit_transpose(s->r, tn_emit_reshape(s->r, x, &split), &both);
    return tn_replace(s->r, s->node, tn_emit_reshape(s->r, x, &s->node->outputs[0]->shape));
}

static bool sink_through_first_operand(const sinking *s) {
    const void *attrs = s->node->attrs;
    switch (s->node->op) {
    case TN_OP_SHAPE:
        return measure_source(s);
    case TN_OP_SPLIT:
        return sink_along_axis(s, 0);
    case TN_OP_SOFTMAX:
    case TN_OP_LOG_SOFTMAX:
    case TN_OP_L2_NORM:
        return sink_softmax(s);
    case TN_OP_GATHER:
        return sink_gather(s);
    case TN_OP_SLICE:
        return sink_slice(s);
    case TN_OP_PAD:
    case TN_OP_TILE:
        return sink_with_list(s);
    case TN_OP_REDUCE:
        return sink_reduction(s, ((const tn_reduce_attrs *)attrs)->keep_dims);
    case TN_OP_ARG_REDUCE:
        return sink_reduction(s, ((const tn_arg_reduce_attrs *)attrs)->keep_dims);
    case TN_OP_SQUEEZE:
        return sink_reduction(s, false);
    case TN_OP_UNSQUEEZE:
        return sink_unsqueeze(s);
    case TN_OP_RESHAPE:
        return sink_reshape(s);
    case TN_OP_RESIZE:
        return sink_resize(s);
    case TN_OP_DYNAMIC_QUANTIZE:
        return sink_dynamic_quantize(s);
    case TN_OP_LAYER_NORM:
    case TN_OP_RMS_NORM:
        return sink_norm(s);
    case TN_OP_GROUP_NORM:
        return sink_group_norm(s);
    default:
        return false;
    }
}

bool tn_move_transposes(tn_rewriter *r, tn_node *node) {
    sinking s = {r, node, tn_node_input(node, 0)};
    if (r->stage > TN_STAGE_LAYOUT)
        return tn_read_permutation(node, &s.order) && (lift(&s) || join_across_reshape(&s));
    if (keeps_any_layout(node))
        return sink_through_all_operands(r, node);
    s.x = tn_untransposed(s.x, &s.order);
    if (!s.x || node->output_count == 0 || tn_has_many_scales(node->outputs[0]))
        return false;
    /* The integer kernels of these choose their arithmetic by the axes that they are given. */
    if (s.x->quant && (node->op == TN_OP_REDUCE || node->op == TN_OP_RESIZE ||
                       !tn_has_trait(node, TN_TRAIT_MOVES)))
        return false;
    return sink_through_first_operand(&s);
}
