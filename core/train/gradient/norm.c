/* The norms and attention, spelled out. They are computed again on the way back, so a run keeps
 * only their inputs. */
#include "train/gradient/rule.h"

#include <math.h>

static tn_value *standardize(tn_emitter *e, tn_value *x, unsigned axes, float epsilon,
                             bool centres) {
    if (centres)
        x = subtract(e, x, tn_reduce_over(e, TN_REDUCE_MEAN, x, axes));
    tn_value *variance = tn_reduce_over(e, TN_REDUCE_MEAN, square(e, x), axes);
    return multiply(e, x, APPLY(e, RSQRT, shift(e, variance, epsilon)));
}

static void spell_layer_norm(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_norm_attrs *attrs = node->attrs;
    tn_value *x = node->inputs[0];
    const unsigned axes = ~0U << tn_axis_resolve(attrs->axis, x->shape.rank);
    tn_value *y = standardize(e, x, axes, attrs->epsilon, node->op == TN_OP_LAYER_NORM);
    outputs[0] = add(e, multiply(e, y, tn_node_input(node, 1)), tn_node_input(node, 2));
}

static tn_value *as_vector(tn_emitter *e, tn_value *x) {
    return x ? RESHAPE(e, x, -1) : NULL;
}

static void spell_group_norm(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_group_norm_attrs *attrs = node->attrs;
    const tn_shape *shape = &node->inputs[0]->shape;
    const int64_t channels = shape->dims[shape->rank - 1];
    const int64_t groups = attrs->groups ? attrs->groups : channels;
    tn_value *y = RESHAPE(e, node->inputs[0], shape->dims[0], -1, groups, channels / groups);
    y = tn_reshape_to(e, standardize(e, y, 1U << 1 | 1U << 3, attrs->epsilon, true), shape);
    y = multiply(e, y, as_vector(e, tn_node_input(node, 1)));
    outputs[0] = add(e, y, as_vector(e, tn_node_input(node, 2)));
}

/* The floor is put under the square, since a root has no slope at 0. */
static void spell_l2_norm(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_norm_attrs *attrs = node->attrs;
    tn_value *x = node->inputs[0];
    const unsigned axes = 1U << tn_axis_resolve(attrs->axis, x->shape.rank);
    tn_value *squares = tn_reduce_over(e, TN_REDUCE_SUM, square(e, x), axes);
    squares = clamp(e, squares, attrs->epsilon * attrs->epsilon, INFINITY);
    outputs[0] = multiply(e, x, APPLY(e, RSQRT, squares));
}

static void spell_lrn(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_lrn_attrs *attrs = node->attrs;
    tn_value *x = node->inputs[0];
    const int64_t pads[] = {(attrs->size - 1) / 2, attrs->size / 2};
    const tn_pool_attrs window = {.kernel = {&attrs->size, 1},
                                  .pads = {pads, 2},
                                  .kind = TN_POOL_AVERAGE,
                                  .count_pads = true};
    tn_value *lines = RESHAPE(e, square(e, x), -1, x->shape.dims[x->shape.rank - 1], 1);
    tn_value *means = tn_reshape_to(e, TN_EMIT(e, POOL, &window, lines), &x->shape);
    tn_value *base = shift(e, scale(e, means, attrs->alpha * (double)attrs->size), attrs->bias);
    outputs[0] = multiply(e, x, APPLY(e, POW, base, number(e, -attrs->beta)));
}

static tn_value *causal_mask(tn_emitter *e, int64_t queries, int64_t keys) {
    tn_value *mask = tn_zeros(e, TN_F32, &(tn_shape){2, {queries, keys}});
    for (int64_t query = 0; e->status == TN_OK && query < queries; query++)
        for (int64_t key = query + 1; key < keys; key++)
            ((float *)mask->data)[query * keys + key] = -INFINITY;
    return mask;
}

/* Takes `hidden` for the keys before each query's start, and for those from its end on. */
static tn_value *apply_band(tn_emitter *e, tn_value *scores, tn_value *hidden, const tn_node *node,
                            int64_t keys) {
    static const tn_op outside[] = {TN_OP_LESS, TN_OP_GREATER_EQUAL};
    for (size_t i = 0; i < TN_LENGTH(outside); i++) {
        tn_value *edges = tn_node_input(node, 4 + i);
        if (!edges)
            continue;
        tn_value *places =
            APPLY(e, RANGE, tn_emit_scalar(e, TN_I64, 0), tn_emit_scalar(e, TN_I64, (double)keys),
                  tn_emit_scalar(e, TN_I64, 1));
        tn_value *is_outside =
            tn_emit(e, outside[i], NULL, NULL, TN_LIST(tn_value *, places, edges));
        scores = APPLY(e, SELECT, is_outside, hidden, scores);
    }
    return scores;
}

static tn_value *apply_mask(tn_emitter *e, tn_value *scores, tn_value *mask, int32_t masking) {
    tn_value *sum = add(e, scores, mask);
    if (!mask || masking != TN_MASKING_SELECTED)
        return sum;
    return APPLY(e, SELECT, APPLY(e, LESS_EQUAL, mask, number(e, TN_HIDING_MASK)), mask, sum);
}

/* A row that is all -infinity never reaches the softmax, whose NaN would spoil the gradients. */
static tn_value *guarded_softmax(tn_emitter *e, tn_value *scores, int32_t last_axis,
                                 bool clears_nan) {
    tn_value *largest = tn_reduce_over(e, TN_REDUCE_MAX, scores, 1U << last_axis);
    tn_value *zero = number(e, 0);
    tn_value *blind = clears_nan ? APPLY(e, NOT_EQUAL, subtract(e, largest, largest), zero)
                                 : APPLY(e, EQUAL, largest, number(e, -INFINITY));
    return APPLY(e, SELECT, blind, zero, APPLY(e, SOFTMAX, APPLY(e, SELECT, blind, zero, scores)));
}

static void spell_attention(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const tn_attention_attrs *attrs = node->attrs;
    const int32_t heads = node->inputs[0]->shape.rank - 3, time = heads + 1, depth = heads + 2;
    tn_value *operands[3];
    for (size_t i = 0; i < TN_LENGTH(operands); i++)
        operands[i] =
            attrs->heads_inside ? tn_swap_axes(e, node->inputs[i], heads, time) : node->inputs[i];
    if (e->status != TN_OK)
        return;
    tn_value *q = operands[0], *k = as_f32(e, operands[1]), *v = as_f32(e, operands[2]);
    tn_value *sinks = tn_node_input(node, 6), *cap = tn_node_input(node, 7);
    if (e->status != TN_OK)
        return;

    /* The queries of the heads that share keys are taken as one longer sequence. */
    tn_shape shape = q->shape, grouped = q->shape;
    grouped.dims[heads] = k->shape.dims[heads];
    grouped.dims[time] = shape.dims[heads] / k->shape.dims[heads] * shape.dims[time];
    q = scale(e, q, attrs->scale != 0 ? attrs->scale : 1 / sqrt((double)shape.dims[depth]));
    tn_value *scores = mat_mul(e, tn_reshape_to(e, q, &grouped), false, k, true);
    if (cap) {
        cap = RESHAPE(e, cap, 1);
        scores = multiply(e, APPLY(e, TANH, divide(e, scores, cap)), cap);
    }
    shape.dims[depth] = grouped.dims[depth] = k->shape.dims[time];
    const bool masks_outside =
        attrs->masking != TN_MASKING_GUARDED && (tn_node_input(node, 4) || tn_node_input(node, 5));
    scores = tn_reshape_to(e, scores, &shape);
    tn_value *masked = apply_mask(e, scores, tn_node_input(node, 3), attrs->masking);
    scores = masks_outside ? apply_band(e, scores, masked, node, shape.dims[depth]) : masked;
    scores = add(e, scores, tn_node_input(node, 8));
    if (attrs->causal)
        scores = add(e, scores, causal_mask(e, shape.dims[time], shape.dims[depth]));
    if (!masks_outside)
        scores = apply_band(e, scores, number(e, -INFINITY), node, shape.dims[depth]);
    if (sinks) {
        tn_shape column = shape;
        column.dims[depth] = 1;
        scores = TN_EMIT(e, CONCAT, &(tn_axis_attrs){depth}, scores,
                         APPLY(e, EXPAND, sinks, dims_of(e, &column)));
    }
    const bool guarded = node->input_count > 3 && attrs->masking == TN_MASKING_GUARDED;
    tn_value *shares = guarded || attrs->clears_nan
                           ? guarded_softmax(e, scores, depth, attrs->clears_nan)
                           : APPLY(e, SOFTMAX, scores);
    if (sinks)
        shares = tn_slice_along(e, shares, depth, 0, shape.dims[depth]);
    shares = tn_reshape_to(e, shares, &grouped);
    shape.dims[depth] = v->shape.dims[depth];
    tn_value *y = tn_reshape_to(e, mat_mul(e, shares, false, v, false), &shape);
    outputs[0] = attrs->heads_inside ? tn_swap_axes(e, y, heads, time) : y;
}

/* The first or the second feature of each pair. */
static tn_value *members(tn_emitter *e, tn_value *x, int64_t which, int64_t pairs,
                         bool interleaved) {
    const int32_t last = x->shape.rank - 1;
    return interleaved ? APPLY(e, SLICE, x, TN_EMIT_INTS(e, which), TN_EMIT_INTS(e, 2 * pairs),
                               TN_EMIT_INTS(e, last), TN_EMIT_INTS(e, 2))
                       : tn_slice_along(e, x, last, which * pairs, (which + 1) * pairs);
}

static void spell_rotary(tn_emitter *e, const tn_node *node, tn_value **outputs) {
    const bool interleaved = ((const tn_rotary_attrs *)node->attrs)->interleaved;
    const bool per_feature = ((const tn_rotary_attrs *)node->attrs)->per_feature;
    tn_value *x = node->inputs[0], *table = node->inputs[1];
    const int32_t last = x->shape.rank - 1;
    const int64_t pairs = table->shape.dims[table->shape.rank - 1] / (per_feature ? 2 : 1);
    tn_value *parts[2], *cosines[2], *sines[2];
    for (int64_t i = 0; i < 2; i++) {
        parts[i] = members(e, x, i, pairs, interleaved);
        cosines[i] = per_feature ? members(e, table, i, pairs, interleaved) : table;
        sines[i] =
            per_feature ? members(e, node->inputs[2], i, pairs, interleaved) : node->inputs[2];
    }
    tn_value *real =
        subtract(e, multiply(e, parts[0], cosines[0]), multiply(e, parts[1], sines[0]));
    tn_value *imaginary =
        add(e, multiply(e, parts[0], sines[1]), multiply(e, parts[1], cosines[1]));
    const int64_t apart = interleaved ? 1 : pairs;
    const tn_axis_attrs along_last = {-1};
    tn_shape shape = x->shape;
    shape.dims[last] = 2 * pairs;
    tn_value *turned = TN_EMIT(e, CONCAT, &along_last, RESHAPE(e, real, -1, apart),
                               RESHAPE(e, imaginary, -1, apart));
    outputs[0] = TN_EMIT(e, CONCAT, &along_last, tn_reshape_to(e, turned, &shape),
                         tn_slice_along(e, x, last, 2 * pairs, x->shape.dims[last]));
}

const tn_gradient_row tn_norm_gradients[] = {
    TN_SPELLED_OUT(LAYER_NORM, spell_layer_norm),
    TN_SPELLED_OUT(RMS_NORM, spell_layer_norm),
    TN_SPELLED_OUT(GROUP_NORM, spell_group_norm),
    TN_SPELLED_OUT(L2_NORM, spell_l2_norm),
    TN_SPELLED_OUT(LRN, spell_lrn),
    TN_SPELLED_OUT(ATTENTION, spell_attention),
    TN_SPELLED_OUT(BANDED_ATTENTION, spell_attention),
    TN_SPELLED_OUT(ROTARY, spell_rotary),
    {0},
};
