/* Attention absorbs what exporters do to its operands: scaling, repeating the heads of keys and
 * values, and transposing. */
#include "passes/rules.h"

#include <math.h>

enum {
    MOST_STEPS = 10,
    MOST_INPUTS = 9,
};

static void list_inputs(const tn_node *node, tn_value *inputs[MOST_INPUTS]) {
    for (size_t i = 0; i < MOST_INPUTS; i++)
        inputs[i] = tn_node_input(node, i);
}

static bool absorb_scale(tn_rewriter *r, tn_node *node) {
    tn_attention_attrs attrs = *(const tn_attention_attrs *)node->attrs;
    tn_value *inputs[MOST_INPUTS];
    list_inputs(node, inputs);
    for (size_t i = 0; i < 2; i++) {
        double factor;
        const tn_node *moves[MOST_STEPS];
        size_t count = 0;
        tn_value *x = inputs[i];
        for (; count < MOST_STEPS && x->use_count == 1 &&
               (tn_is_reshaping(tn_source(x)) || tn_source_if(x, TN_OP_TRANSPOSE));
             x = x->producer->inputs[0])
            moves[count++] = x->producer;
        inputs[i] = tn_scaled_operand(tn_source(x), &factor);
        if (!inputs[i] || !isnormal((float)(attrs.scale * factor))) {
            inputs[i] = node->inputs[i];
            continue;
        }
        while (count > 0)
            inputs[i] = tn_emit_again(r, moves[--count], NULL, inputs[i]);
        attrs.scale = (float)(attrs.scale * factor);
        return tn_replace(r, node, tn_emit_like(r, node, &attrs, inputs, node->input_count));
    }
    return false;
}

/* The [..., G, 1, T, D] whose heads were each repeated to make this [..., H, T, D]. */
static tn_value *unrepeated(const tn_rewriter *r, const tn_value *value) {
    const tn_value *repeated = tn_argument_of(value, TN_OP_RESHAPE);
    tn_value *x = tn_argument_of(repeated, TN_OP_EXPAND);
    const int32_t heads = value->shape.rank - 3;
    if (!x || heads < 0 || x->shape.rank != heads + 4 || repeated->shape.rank != heads + 4 ||
        x->shape.dims[heads + 1] != 1)
        return NULL;
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        if (axis != heads + 1 && !tn_same_dimension(r, x, axis, repeated, axis))
            return NULL;
    for (int32_t axis = 0; axis < heads; axis++)
        if (!tn_same_dimension(r, x, axis, value, axis))
            return NULL;
    const int64_t *from = repeated->shape.dims + heads, *to = value->shape.dims + heads;
    return from[0] > 0 && from[1] > 0 && to[0] > 0 && to[0] % from[0] == 0 &&
                   to[0] / from[0] == from[1] && from[3] > 0 && to[2] == from[3]
               ? x
               : NULL;
}

/* Where that is not sure from the dimensions, it is if the Expand and the Reshape ask for the same
 * ones: any other would fail. The two then stay as checks, and repeat nothing. */
static tn_value *emit_checked_heads(tn_rewriter *r, const tn_value *value) {
    enum {
        REPEATS = 2
    };
    tn_emitter *e = &r->e;
    const tn_node *merge = tn_plain_source(value, TN_OP_RESHAPE);
    const tn_node *expand = merge ? tn_plain_source(merge->inputs[0], TN_OP_EXPAND) : NULL;
    tn_term from[TN_MAX_RANK], to[TN_MAX_RANK];
    size_t from_count, to_count;
    if (!expand || !tn_trace_terms(expand->inputs[1], from, &from_count) || from_count != 5 ||
        !tn_trace_terms(merge->inputs[1], to, &to_count) || to_count != 4 ||
        ((const tn_reshape_attrs *)merge->attrs)->copy_zeros)
        return NULL;
    const tn_shape *shape = &expand->inputs[0]->shape;
    const int64_t repeats = from[REPEATS].number, groups = shape->dims[1];
    if (shape->rank != 5 || shape->dims[REPEATS] != 1 || groups < 1 || !from[REPEATS].known ||
        repeats < 2 || !to[1].known || to[1].number % groups != 0 ||
        to[1].number / groups != repeats || !tn_same_term(r, &from[0], &to[0]) ||
        !tn_same_term(r, &from[3], &to[2]) || !tn_same_term(r, &from[4], &to[3]))
        return NULL;
    tn_value *x =
        TN_EMIT(e, EXPAND, NULL, expand->inputs[0],
                TN_EMIT(e, DIV, NULL, expand->inputs[1], TN_EMIT_INTS(e, 1, 1, repeats, 1, 1)));
    return TN_EMIT(e, RESHAPE, NULL, x,
                   TN_EMIT(e, DIV, NULL, merge->inputs[1], TN_EMIT_INTS(e, 1, repeats, 1, 1)));
}

static bool share_heads(tn_rewriter *r, tn_node *node) {
    tn_value *inputs[MOST_INPUTS];
    list_inputs(node, inputs);
    const int32_t heads = inputs[1]->shape.rank - 3;
    if (((const tn_attention_attrs *)node->attrs)->heads_inside || heads < 0 ||
        inputs[0]->shape.rank != heads + 3 || inputs[0]->shape.dims[heads] <= 1)
        return false; /* the repeats may be what sets the number of heads */
    for (size_t i = 1; i <= 2; i++) {
        tn_value *x = unrepeated(r, inputs[i]);
        inputs[i] = x ? TN_EMIT(&r->e, SQUEEZE, NULL, x, TN_EMIT_INTS(&r->e, -3))
                      : emit_checked_heads(r, inputs[i]);
        if (!inputs[i])
            return false;
    }
    return tn_replace(r, node, tn_emit_like(r, node, NULL, inputs, node->input_count));
}

static bool absorb_head_transposes(tn_rewriter *r, tn_node *node) {
    tn_attention_attrs attrs = *(const tn_attention_attrs *)node->attrs;
    tn_value *inputs[MOST_INPUTS];
    list_inputs(node, inputs);
    const int32_t rank = inputs[0]->shape.rank;
    if (attrs.heads_inside || rank < 3)
        return false;
    const tn_permutation swap = tn_permutation_swap(rank, rank - 3);
    int gain = 0;
    for (size_t i = 0; i < 3; i++) {
        tn_permutation order;
        if (inputs[i]->shape.rank != rank || inputs[i]->dtype != inputs[0]->dtype ||
            tn_source_if(inputs[i], TN_OP_UPDATE_CACHE))
            return false;
        if (tn_untransposed(inputs[i], &order))
            gain += tn_permutation_equal(&order, &swap);
        else
            gain -= !tn_moves_only_ones(&inputs[i]->shape, &swap);
    }
    if (gain <= 0)
        return false;
    for (size_t i = 0; i < 3; i++)
        inputs[i] = tn_emit_transpose(r, inputs[i], &swap);
    attrs.heads_inside = true;
    tn_value *y = tn_emit_like(r, node, &attrs, inputs, node->input_count);
    return tn_replace(r, node, tn_emit_transpose(r, y, &swap));
}

/* PyTorch transposes keys as a stack of matrices, between two reshapes that merge and restore the
 * leading axes. */
static bool transpose_directly(tn_rewriter *r, tn_node *node) {
    tn_permutation order;
    const tn_value *stack = tn_untransposed(node->inputs[0], &order);
    const tn_node *merge = tn_plain_source(stack, TN_OP_RESHAPE);
    const tn_permutation flip = tn_permutation_swap(3, 1);
    tn_term before[TN_MAX_RANK], after[TN_MAX_RANK];
    size_t count, rank;
    if (!merge || !tn_permutation_equal(&order, &flip) ||
        !tn_trace_terms(merge->inputs[1], before, &count) ||
        !tn_trace_terms(node->inputs[1], after, &rank) || rank < 4)
        return false;
    tn_value *x = merge->inputs[0];
    if (x->shape.rank != (int32_t)rank || !before[0].known || before[0].number != -1)
        return false;
    const int32_t last = x->shape.rank - 1;
    const tn_permutation swap = tn_permutation_swap(x->shape.rank, last - 1);
    for (int32_t axis = 0; axis <= last; axis++)
        if (!tn_term_is_dimension(r, &after[axis], x, swap.axes[axis]) ||
            (axis >= last - 1 && !tn_term_is_dimension(r, &before[axis - last + 2], x, axis)))
            return false;
    return tn_replace(r, node, tn_emit_transpose(r, x, &swap));
}

bool tn_absorb_into_attention(tn_rewriter *r, tn_node *node) {
    if (node->op == TN_OP_RESHAPE)
        return tn_is_plain(node) && transpose_directly(r, node);
    return (node->op == TN_OP_ATTENTION || node->op == TN_OP_BANDED_ATTENTION) &&
           (absorb_scale(r, node) || share_heads(r, node) || absorb_head_transposes(r, node));
}
