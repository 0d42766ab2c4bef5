/* Shape arithmetic, as far as partly known shapes settle it. */
#include "base/number.h"
#include "passes/rules.h"

static bool fold_known_terms(tn_rewriter *r, tn_node *node) {
    tn_term terms[TN_MAX_RANK];
    size_t count;
    if (node->output_count != 1 || !tn_trace_terms(node->outputs[0], terms, &count) || count == 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!terms[i].known)
            return false;
    const tn_type type = tn_value_type(node->outputs[0]);
    tn_value *constant = tn_emit_new_constant(&r->e, &type);
    for (size_t i = 0; i < count && r->e.status == TN_OK; i++)
        tn_store_integer(type.dtype, constant->data, i, terms[i].number);
    return tn_replace(r, node, constant);
}

/* Measures an earlier value of the same shape, so that this one loses a reader, and can fuse. */
static bool measure_earlier(tn_rewriter *r, tn_node *node) {
    const tn_value *x = node->inputs[0];
    const tn_node *source = tn_source(x);
    if (x->shape.rank == 0) {
        const tn_type type = tn_value_type(node->outputs[0]);
        return tn_replace(r, node, tn_emit_new_constant(&r->e, &type));
    }
    for (uint32_t i = 0; tn_has_trait(source, TN_TRAIT_ELEMENTWISE) && i < source->input_count; i++)
        if (r->stage == TN_STAGE_FUSE && tn_same_shape(r, source->inputs[i], x))
            return tn_replace(r, node, tn_emit_again(r, node, NULL, source->inputs[i]));
    return false;
}

/* Whether the -1 at `axis` of a target is just the same dimension of x. */
static bool remainder_is_copy(const tn_value *x, const int64_t *target, size_t count, size_t axis) {
    int64_t theirs = 1, ours = 1;
    if ((int32_t)axis >= x->shape.rank || x->shape.dims[axis] >= 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (target[i] > 0 && !tn_checked_mul(ours, target[i], &ours))
            return false;
    for (size_t i = 0; i < (size_t)x->shape.rank; i++)
        if (i != axis && (i >= count || target[i] != 0) &&
            (x->shape.dims[i] < 0 || !tn_checked_mul(theirs, x->shape.dims[i], &theirs)))
            return false;
    return ours == theirs;
}

/* Spells a Reshape's target as a constant, with 0 for a dimension of x and -1 for what is left. */
static bool spell_target(const tn_rewriter *r, const tn_node *node, const tn_term *terms,
                         size_t count, int64_t *target) {
    const bool copy_zeros = ((const tn_reshape_attrs *)node->attrs)->copy_zeros;
    const tn_value *x = node->inputs[0];
    size_t remainders = 0, remainder = 0;
    bool replaces_length = false;
    for (size_t i = 0; i < count; i++) {
        if (terms[i].known && (terms[i].number < -1 || (terms[i].number == 0 && !copy_zeros)))
            return false;
        target[i] = terms[i].known                                      ? terms[i].number
                    : tn_term_is_dimension(r, &terms[i], x, (int32_t)i) ? 0
                                                                        : -1;
        if (target[i] == -1) {
            replaces_length |= !terms[i].known;
            remainders++;
            remainder = i;
        }
    }
    /* A -1 takes whatever is left, where the length might not have been that. */
    if (replaces_length && !tn_always_fits(r, node))
        return false;
    if (remainders == 1 && remainder_is_copy(x, target, count, remainder))
        target[remainder] = 0;
    return remainders <= 1;
}

static bool fix_reshape_target(tn_rewriter *r, tn_node *node) {
    tn_term terms[TN_MAX_RANK];
    int64_t target[TN_MAX_RANK];
    size_t count;
    if (!tn_trace_terms(node->inputs[1], terms, &count) ||
        !spell_target(r, node, terms, count, target))
        return false;
    bool is_news = !tn_is_constant(node->inputs[1]);
    for (size_t i = 0; i < count; i++)
        is_news |= target[i] != terms[i].number;
    const tn_reshape_attrs attrs = {.copy_zeros = true};
    return is_news && tn_replace(r, node,
                                 tn_emit_like(r, node, &attrs,
                                              TN_LIST(tn_value *, node->inputs[0],
                                                      tn_emit_ints(&r->e, target, count))));
}

/* A dimension that x has anyway may as well be 1. */
static bool fix_expand_target(tn_rewriter *r, tn_node *node) {
    tn_value *x = node->inputs[0];
    tn_term terms[TN_MAX_RANK];
    int64_t target[TN_MAX_RANK];
    size_t count;
    if (tn_is_constant(node->inputs[1]) || x->shape.rank < 0 ||
        !tn_trace_terms(node->inputs[1], terms, &count))
        return false;
    for (int32_t i = 0, axis = x->shape.rank - (int32_t)count; i < (int32_t)count; i++, axis++) {
        if (!terms[i].known && (axis < 0 || !tn_term_is_dimension(r, &terms[i], x, axis)))
            return false;
        target[i] = terms[i].known ? terms[i].number : 1;
    }
    return tn_replace(
        r, node,
        tn_emit_like(r, node, NULL, TN_LIST(tn_value *, x, tn_emit_ints(&r->e, target, count))));
}

bool tn_fold_shapes(tn_rewriter *r, tn_node *node) {
    if (fold_known_terms(r, node))
        return true;
    if (node->op == TN_OP_SHAPE)
        return measure_earlier(r, node);
    if (node->op == TN_OP_EXPAND)
        return fix_expand_target(r, node);
    return node->op == TN_OP_RESHAPE && fix_reshape_target(r, node);
}
