/* Raises softmax(q k' * scale + mask) v to Attention, which then absorbs the scaling and the
 * transposing of its operands. */
#include "passes/rules.h"

#include <math.h>

enum {
    MOST_STEPS = 10,
    MOST_INPUTS = 8,
};

static bool is_bare_product(const tn_node *node) {
    return node && node->op == TN_OP_MAT_MUL && tn_is_plain(node) && !tn_node_input(node, 2) &&
           tn_is_f32(node->outputs[0]) && node->inputs[0]->shape.rank >= 3 &&
           node->inputs[0]->shape.rank == node->inputs[1]->shape.rank;
}

/* The nodes between the product of q and k and the softmax, last first. */
typedef struct scoring {
    const tn_node *product;
    const tn_node *steps[MOST_STEPS];
    size_t sides[MOST_STEPS]; /* the input that carries the scores */
    size_t count;
    bool regrouped; /* whether any step reshapes */
} scoring;

static bool hides(const tn_value *value) {
    double number;
    return tn_read_scalar(value, &number) && number <= TN_HIDING_MASK;
}

/* Whether it changes only the leading axes, as between [B * H, S, T] and [B, H, S, T]. */
static bool regroups(const tn_node *node) {
    if (!tn_is_reshaping(node))
        return false;
    const tn_shape *from = &node->inputs[0]->shape, *to = &node->outputs[0]->shape;
    return tn_shape_count(from) > 0 && tn_shape_count(to) > 0 && from->rank >= 2 && to->rank >= 2 &&
           from->dims[from->rank - 1] == to->dims[to->rank - 1] &&
           from->dims[from->rank - 2] == to->dims[to->rank - 2];
}

static bool carries_scores(const tn_node *node, size_t side) {
    double factor;
    if (regroups(node) || (node->op == TN_OP_TANH && TN_BUILD_OP_BANDED_ATTENTION))
        return side == 0;
    if (node->op == TN_OP_SELECT)
        return side > 0 && hides(node->inputs[3 - side]);
    return node->op == TN_OP_ADD || tn_scaled_operand(node, &factor) == node->inputs[side];
}

static bool find_scoring(const tn_value *value, scoring *s, size_t depth) {
    const tn_node *node = tn_source(value);
    if (!tn_is_plain(node) || value->use_count > 1)
        return false;
    s->product = node;
    s->count = depth;
    if (is_bare_product(node))
        return true;
    for (size_t side = 0; depth < MOST_STEPS && side < node->input_count && side < 3; side++) {
        s->steps[depth] = node;
        s->sides[depth] = side;
        if (carries_scores(node, side) && find_scoring(node->inputs[side], s, depth + 1)) {
            s->regrouped |= regroups(node);
            return true;
        }
    }
    return false;
}

/* A mask that is known to enlarge the scores stays outside, where the product is computed once. */
static bool fits_scores(const tn_value *mask, const tn_value *scores) {
    const int32_t offset = scores->shape.rank - mask->shape.rank;
    for (int32_t i = 0; i < mask->shape.rank && offset >= 0; i++)
        if (scores->shape.dims[offset + i] == 1 && mask->shape.dims[i] != 1)
            return false;
    return offset >= 0;
}

/* Gives a mask for `regrouped` scores the leading axes of the `scores` that they came from. */
static tn_value *emit_regrouped(tn_rewriter *r, tn_value *mask, const tn_shape *regrouped,
                                const tn_shape *scores) {
    tn_shape spread = *regrouped, result = *scores;
    if (mask->shape.rank <= 2 || tn_shape_equal(regrouped, scores))
        return mask;
    if (tn_shape_count(&mask->shape) < 0 || tn_shape_count(regrouped) < 0)
        return NULL;
    tn_shape plane = {2, {0}};
    for (int32_t i = 1; i <= 2; i++)
        plane.dims[2 - i] = spread.dims[spread.rank - i] = result.dims[result.rank - i] =
            mask->shape.dims[mask->shape.rank - i];
    if (tn_shape_count(&plane) == tn_shape_count(&mask->shape))
        return tn_emit_reshape(r, mask, &plane);
    mask =
        TN_EMIT(&r->e, EXPAND, NULL, mask, tn_emit_ints(&r->e, spread.dims, (size_t)spread.rank));
    return tn_emit_reshape(r, mask, &result);
}

/* A step's mask or condition, in a shape that suits the product of q and k. */
static tn_value *emit_step_operand(tn_rewriter *r, const scoring *s, size_t step, size_t index) {
    tn_value *operand = s->steps[step]->inputs[index];
    const tn_value *scores = s->steps[step]->inputs[s->sides[step]];
    if (!fits_scores(operand, scores))
        return NULL;
    return s->regrouped ? emit_regrouped(r, operand, &scores->shape, &s->product->outputs[0]->shape)
                        : operand;
}

/* The mask is what the steps make of scores of 0, in their own order, so that it overflows just
 * where they do. Their factors go into the scale, and those after a Tanh into the cap too. */
static bool emit_mask(tn_rewriter *r, const scoring *s, tn_attention_attrs *attrs, tn_value **mask,
                      tn_value **cap) {
    tn_emitter *e = &r->e;
    double scale = 1, highest_fill = -INFINITY, number;
    double before_tanh = 0; /* the scale there */
    for (size_t i = s->count; i-- > 0;) {
        const tn_node *node = s->steps[i];
        const size_t side = s->sides[i];
        if (regroups(node))
            continue;
        if (node->op == TN_OP_TANH) {
            if (*mask || before_tanh != 0 || !isnormal(scale))
                return false;
            before_tanh = scale;
            scale = 1;
            continue;
        }
        if (tn_scaled_operand(node, &number)) {
            if (*mask && !(number > 0))
                return false;
            scale *= number;
            highest_fill *= *mask ? number : 1;
            *mask = *mask ? TN_EMIT(e, MUL, NULL, *mask, tn_emit_scalar(e, TN_F32, number)) : NULL;
            continue;
        }
        tn_value *operand = emit_step_operand(r, s, i, node->op == TN_OP_ADD ? 1 - side : 0);
        if (!operand)
            return false;
        if (node->op == TN_OP_ADD) {
            *mask = *mask ? TN_EMIT(e, ADD, NULL, *mask, operand) : operand;
            continue;
        }
        tn_value *inputs[3] = {operand};
        tn_read_scalar(node->inputs[3 - side], &number);
        inputs[side] = *mask ? *mask : tn_emit_scalar(e, TN_F32, 0);
        inputs[3 - side] = tn_emit_scalar(e, TN_F32, number);
        *mask = tn_emit(e, TN_OP_SELECT, NULL, NULL, inputs, 3);
        highest_fill = fmax(highest_fill, number);
        attrs->masking = TN_MASKING_SELECTED;
    }
    scale *= attrs->scale;
    if (before_tanh != 0 && !isnormal((float)scale))
        return false;
    *cap = before_tanh != 0 ? tn_emit_scalar(e, TN_F32, scale) : NULL;
    attrs->scale = (float)(*cap ? before_tanh * scale : scale);
    return isnormal(attrs->scale) && highest_fill <= TN_HIDING_MASK;
}

static tn_value *emit_flipped(tn_rewriter *r, tn_value *x, bool flip) {
    const tn_permutation swap = tn_permutation_swap(x->shape.rank, x->shape.rank - 2);
    return flip ? tn_emit_transpose(r, x, &swap) : x;
}

/* Likewise for operands that are known to broadcast, unless k and v are shared among heads. */
static bool batches_agree(const tn_value *q, const tn_value *k, const tn_value *v) {
    const int32_t heads = q->shape.rank - 3;
    if (v->shape.rank != q->shape.rank)
        return false;
    for (int32_t axis = 0; axis <= heads; axis++) {
        const bool single = k->shape.dims[axis] == 1;
        if (single != (v->shape.dims[axis] == 1) ||
            (single != (q->shape.dims[axis] == 1) && !(single && axis == heads)))
            return false;
    }
    return true;
}

/* PyTorch zeroes the weights of a query that may see no key: Select(p != p, 0, p). Gives p. */
static const tn_value *unguarded(const tn_value *weights) {
    const tn_node *guard = tn_plain_source(weights, TN_OP_SELECT);
    const tn_node *test = guard ? tn_plain_source(guard->inputs[0], TN_OP_NOT_EQUAL) : NULL;
    double number;
    if (!test || weights->use_count > 1 || guard->inputs[0]->use_count > 1 ||
        !tn_read_scalar(guard->inputs[1], &number) || number != 0 ||
        guard->inputs[1]->shape.rank > guard->inputs[2]->shape.rank)
        return NULL;
    const tn_value *p = guard->inputs[2];
    return test->inputs[0] == p && test->inputs[1] == p && p->use_count == 3 ? p : NULL;
}

/* The same guard on the result, which is smaller. Weights of 0 give 0, or NaN if v is not finite.
 */
static tn_value *emit_guard(tn_rewriter *r, tn_value *y, tn_value *v) {
    tn_emitter *e = &r->e;
    const tn_reduce_attrs sum = {TN_REDUCE_SUM, true};
    tn_value *nothing = TN_EMIT(e, MUL, NULL, v, tn_emit_scalar(e, TN_F32, 0));
    nothing = TN_EMIT(e, REDUCE, &sum, nothing, TN_EMIT_INTS(e, -2));
    return TN_EMIT(e, SELECT, NULL, TN_EMIT(e, NOT_EQUAL, NULL, y, y), nothing, y);
}

static bool raise_products(tn_rewriter *r, tn_node *node) {
    const tn_mat_mul_attrs *outer = node->attrs;
    const tn_value *weights = node->inputs[0];
    const bool regrouped = weights->use_count == 1 && regroups(tn_source(weights));
    if (regrouped)
        weights = weights->producer->inputs[0];
    const tn_value *guarded = unguarded(weights);
    const tn_node *softmax = tn_plain_source(guarded ? guarded : weights, TN_OP_SOFTMAX);
    scoring s = {0};
    if (!softmax || !is_bare_product(node) || outer->transpose_a || weights->use_count > 1 ||
        !find_scoring(softmax->inputs[0], &s, 0))
        return false;
    if ((regrouped || s.regrouped) &&
        !tn_shape_equal(&node->inputs[0]->shape, &s.product->outputs[0]->shape))
        return false;
    const tn_softmax_attrs *along = softmax->attrs;
    const tn_mat_mul_attrs *inner = s.product->attrs;
    const int32_t rank = weights->shape.rank;
    tn_value *q = s.product->inputs[0], *k = s.product->inputs[1], *v = node->inputs[1],
             *mask = NULL, *cap = NULL;
    tn_attention_attrs attrs = {.scale = along->beta, .masking = TN_MASKING_ADDED};
    if (tn_axis_resolve(along->axis, rank) != rank - 1 || !batches_agree(q, k, v) ||
        !emit_mask(r, &s, &attrs, &mask, &cap) || (mask && along->beta != 1))
        return false;
    q = emit_flipped(r, q, inner->transpose_a);
    k = emit_flipped(r, k, !inner->transpose_b);
    v = emit_flipped(r, v, outer->transpose_b);
    tn_value *y =
        cap ? TN_EMIT(&r->e, BANDED_ATTENTION, &attrs, q, k, v, mask, NULL, NULL, NULL, cap)
            : TN_EMIT(&r->e, ATTENTION, &attrs, q, k, v, mask);
    return tn_replace(r, node, guarded ? emit_guard(r, y, v) : y);
}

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

static bool share_heads(tn_rewriter *r, tn_node *node) {
    tn_value *inputs[MOST_INPUTS];
    list_inputs(node, inputs);
    for (size_t i = 1; i <= 2; i++)
        inputs[i] = unrepeated(r, inputs[i]);
    if (((const tn_attention_attrs *)node->attrs)->heads_inside || !inputs[1] || !inputs[2])
        return false;
    const int32_t heads = node->inputs[1]->shape.rank - 3;
    if (inputs[0]->shape.rank != heads + 3 || inputs[0]->shape.dims[heads] <= 1)
        return false; /* the repeats may be what sets the number of heads */
    for (size_t i = 1; i <= 2; i++)
        inputs[i] = TN_EMIT(&r->e, SQUEEZE, NULL, inputs[i], TN_EMIT_INTS(&r->e, -3));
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

bool tn_raise_attention(tn_rewriter *r, tn_node *node) {
    if (node->op == TN_OP_ATTENTION || node->op == TN_OP_BANDED_ATTENTION)
        return absorb_scale(r, node) || share_heads(r, node) || absorb_head_transposes(r, node);
    return node->op == TN_OP_MAT_MUL && raise_products(r, node);
}
