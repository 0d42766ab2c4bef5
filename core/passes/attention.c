/* Raises softmax(q k' * scale + mask) v to Attention. */
#include "base/number.h"
#include "passes/bands.h"
#include "passes/rules.h"

#include <math.h>

enum {
    MOST_STEPS = 10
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

/* What the steps come to. The mask is a band, the Selects, or the first term that is added. The
 * bias is a term beside that. */
typedef struct operands {
    tn_value *mask, *starts, *ends, *cap, *bias;
    bool selects, bias_is_moderate;
    double highest_fill;
} operands;

/* The first step that hides keys may become a band. */
static bool take_band(tn_rewriter *r, const tn_node *node, size_t side, tn_value *operand,
                      operands *o) {
    const bool selects = node->op == TN_OP_SELECT;
    tn_band band;
    if (!tn_emit_band(r, operand, selects && side == 1, &band))
        return false;
    double fill = band.outside;
    if (selects)
        tn_read_scalar(node->inputs[3 - side], &fill);
    if (!(fill <= TN_HIDING_MASK))
        return false;
    tn_value *mask = TN_EMIT(&r->e, ADD, NULL, band.zeros, tn_emit_scalar(&r->e, TN_F32, fill));
    *o = (operands){mask, band.starts, band.ends, .selects = selects, .highest_fill = fill};
    return true;
}

/* `kept`, or else zeros, where the Select keeps the scores, and the fill where it does not. */
static tn_value *emit_selected(tn_emitter *e, tn_value *condition, size_t side, tn_value *kept,
                               double fill) {
    tn_value *inputs[3] = {condition};
    inputs[side] = kept ? kept : tn_emit_scalar(e, TN_F32, 0);
    inputs[3 - side] = tn_emit_scalar(e, TN_F32, fill);
    return tn_emit(e, TN_OP_SELECT, NULL, NULL, inputs, 3);
}

static bool is_moderate(const tn_value *term) {
    bool moderate = tn_is_constant(term);
    for (size_t i = 0; moderate && i < tn_value_count(term); i++)
        moderate = tn_is_moderate_term(tn_load_number(term->dtype, term->data, i));
    return moderate;
}

/* Two extreme terms are not added up first: they could cancel, and then swallow no score. */
static bool take_term(tn_emitter *e, tn_value *term, bool moderate, operands *o) {
    if (o->bias && (moderate || o->bias_is_moderate)) {
        o->bias = TN_EMIT(e, ADD, NULL, o->bias, term);
        o->bias_is_moderate &= moderate;
        return true;
    }
    if (o->bias && o->mask)
        return false;
    o->mask = o->mask ? o->mask : o->bias;
    o->bias = term;
    o->bias_is_moderate = moderate;
    return true;
}

static bool take_mask(tn_rewriter *r, const scoring *s, size_t step, operands *o) {
    const tn_node *node = s->steps[step];
    const size_t side = s->sides[step];
    tn_value *operand = emit_step_operand(r, s, step, node->op == TN_OP_ADD ? 1 - side : 0);
    bool may_band = TN_BUILD_OP_BANDED_ATTENTION && !o->mask && !o->bias && !s->regrouped;
    for (size_t later = 0; later < step; later++)
        may_band &= s->steps[later]->op != TN_OP_SELECT;
    if (!operand)
        return false;
    if (may_band && take_band(r, node, side, operand, o))
        return true;
    if (node->op == TN_OP_ADD)
        return take_term(&r->e, operand, is_moderate(node->inputs[1 - side]), o);
    if (o->mask && !o->selects)
        return false;
    double fill;
    tn_read_scalar(node->inputs[3 - side], &fill);
    o->mask = emit_selected(&r->e, operand, side, o->mask, fill);
    o->bias = o->bias ? emit_selected(&r->e, operand, side, o->bias, 0) : NULL;
    o->highest_fill = fmax(o->highest_fill, fill);
    o->selects = true;
    return true;
}

/* The sum of a mask and a bias could overflow, where that of their multiples does not. */
static bool take_factor(tn_emitter *e, double factor, operands *o) {
    tn_value **term = o->mask ? &o->mask : &o->bias;
    if (!*term)
        return true;
    o->highest_fill *= o->mask ? factor : 1;
    o->bias_is_moderate = false;
    *term = TN_EMIT(e, MUL, NULL, *term, tn_emit_scalar(e, TN_F32, factor));
    return factor > 0 && !(o->mask && o->bias);
}

/* The steps' factors go into the scale, and those after a Tanh into the cap too. */
static bool emit_operands(tn_rewriter *r, const scoring *s, tn_attention_attrs *attrs,
                          operands *o) {
    double scale = 1, factor;
    double before_tanh = 0; /* the scale there */
    *o = (operands){.highest_fill = -INFINITY};
    for (size_t i = s->count; i-- > 0;) {
        const tn_node *node = s->steps[i];
        if (node->op == TN_OP_TANH) {
            if (o->mask || o->bias || before_tanh != 0 || !isnormal(scale))
                return false;
            before_tanh = scale;
            scale = 1;
        } else if (tn_scaled_operand(node, &factor)) {
            scale *= factor;
            if (!take_factor(&r->e, factor, o))
                return false;
        } else if (!regroups(node) && !take_mask(r, s, i, o)) {
            return false;
        }
    }
    if (!o->mask) {
        o->mask = o->bias;
        o->bias = NULL;
    }
    scale *= attrs->scale;
    if (before_tanh != 0 && !isnormal((float)scale))
        return false;
    o->cap = before_tanh != 0 ? tn_emit_scalar(&r->e, TN_F32, scale) : NULL;
    attrs->scale = (float)(o->cap ? before_tanh * scale : scale);
    attrs->masking = o->selects ? TN_MASKING_SELECTED : TN_MASKING_ADDED;
    return isnormal(attrs->scale) && (!o->selects || o->highest_fill <= TN_HIDING_MASK);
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
    tn_value *q = s.product->inputs[0], *k = s.product->inputs[1], *v = node->inputs[1];
    tn_attention_attrs attrs = {.scale = along->beta, .clears_nan = guarded != NULL};
    operands o;
    if (tn_axis_resolve(along->axis, rank) != rank - 1 || !batches_agree(q, k, v) ||
        !emit_operands(r, &s, &attrs, &o) || (o.mask && along->beta != 1))
        return false;
    q = emit_flipped(r, q, inner->transpose_a);
    k = emit_flipped(r, k, !inner->transpose_b);
    v = emit_flipped(r, v, outer->transpose_b);
    if (!o.starts && !o.ends && !o.cap && !o.bias && !guarded)
        return tn_replace(r, node, TN_EMIT(&r->e, ATTENTION, &attrs, q, k, v, o.mask));
    return TN_BUILD_OP_BANDED_ATTENTION &&
           tn_replace(r, node,
                      TN_EMIT(&r->e, BANDED_ATTENTION, &attrs, q, k, v, o.mask, o.starts, o.ends,
                              NULL, o.cap, o.bias));
}

bool tn_raise_attention(tn_rewriter *r, tn_node *node) {
    return node->op == TN_OP_MAT_MUL ? raise_products(r, node) : tn_absorb_into_attention(r, node);
}
