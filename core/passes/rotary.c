/* Raises the rotary embedding from its two spellings. With a and b the first and the second feature
 * of each pair, those are
 *
 *     x * cos + join(-b, a) * sin
 *     join(a * cos - b * sin, b * cos + a * sin)
 *
 * A pair is a feature from each half of x, which a Concat joins again. Or it is two neighbours, and
 * then the join stacks them on a new last axis. */
#include "passes/rules.h"

enum {
    MOST_VIEWS = 4 /* in a row */
};

/* -1 if it is not known, and 1 for a scalar. */
static int64_t width_of(const tn_value *value) {
    const int32_t rank = value->shape.rank;
    return rank > 0 ? value->shape.dims[rank - 1] : rank == 0 ? 1 : TN_UNKNOWN;
}

static bool is_last_axis(int64_t axis, const tn_value *value) {
    return value->shape.rank > 0 &&
           tn_axis_resolve(axis, value->shape.rank) == value->shape.rank - 1;
}

static const tn_node *joined_pair(const tn_value *value) {
    const tn_node *node = tn_plain_source(value, TN_OP_CONCAT);
    return node && node->input_count == 2 &&
                   is_last_axis(((const tn_axis_attrs *)node->attrs)->axis, value)
               ? node
               : NULL;
}

/* Whether `split` has the shape of `flat`, but for cutting its last axis into runs of a length. */
static bool is_cut(const tn_rewriter *r, const tn_value *split, const tn_value *flat, int64_t run) {
    const int32_t last = flat->shape.rank - 1;
    if (last < 0 || split->shape.rank != last + 2 || width_of(split) != run ||
        width_of(flat) <= 0 || split->shape.dims[last] * run != width_of(flat))
        return false;
    for (int32_t axis = 0; axis < last; axis++)
        if (!tn_same_dimension(r, split, axis, flat, axis))
            return false;
    return true;
}

/* The value before any views of it. */
static tn_value *viewed(tn_value *value) {
    for (int i = 0; value && i < MOST_VIEWS && tn_is_reshaping(tn_source(value)); i++)
        value = value->producer->inputs[0];
    return value;
}

/* The value before views that add or drop a last axis of length 1. */
static tn_value *without_unit_axis(const tn_rewriter *r, tn_value *value) {
    for (int i = 0; value && i < MOST_VIEWS && tn_is_reshaping(tn_source(value)); i++) {
        tn_value *input = value->producer->inputs[0];
        if (!is_cut(r, value, input, 1) && !is_cut(r, input, value, 1))
            break;
        value = input;
    }
    return value;
}

/* The value of whose last axis this is the first (0) or the second (1) half, or with a step of 2
 * the even or the odd features. */
static tn_value *whole_of(const tn_value *part, int64_t which, int64_t step) {
    const tn_node *node = tn_source(part);
    if (!tn_is_plain(node) || (node->op != TN_OP_SPLIT && node->op != TN_OP_SLICE))
        return NULL;
    tn_value *x = node->inputs[0];
    const int32_t last = x->shape.rank - 1;
    if (last < 0 || width_of(part) <= 0 || width_of(x) != 2 * width_of(part))
        return NULL;
    if (node->op == TN_OP_SPLIT)
        return step == 1 && node->output_count == 2 && node->outputs[which] == part ? x : NULL;
    unsigned axes;
    if (!tn_has_constant_parameters(node) ||
        !tn_read_axes(tn_node_input(node, 3), x->shape.rank, &axes) || axes != 1U << last)
        return NULL;
    const tn_slice slice = tn_slice_of(node);
    return slice.step[last] == step && slice.start[last] == which * (step == 1 ? width_of(part) : 1)
               ? x
               : NULL;
}

/* Where the first or the second features of the pairs were taken from. */
typedef struct pairs {
    tn_value *of; /* NULL if they are no such features */
    bool stacked; /* `of` is [..., N, 2], and not [..., 2N] */
} pairs;

static pairs pairs_of(const tn_rewriter *r, tn_value *part, int64_t which, bool interleaved) {
    if (!interleaved)
        return (pairs){whole_of(part, which, 1)};
    part = without_unit_axis(r, part);
    if (whole_of(part, which, 2))
        return (pairs){whole_of(part, which, 2)};
    tn_value *x = whole_of(part, which, 1);
    const tn_node *pick = tn_plain_source(part, TN_OP_GATHER);
    const tn_gather_attrs *attrs = pick ? pick->attrs : NULL;
    if (pick && attrs->batch_dims == 0 && is_last_axis(attrs->axis, pick->inputs[0]) &&
        tn_is_constant(pick->inputs[1]) && pick->inputs[1]->shape.rank == 0 &&
        tn_value_integer(pick->inputs[1], 0) == which)
        x = pick->inputs[0];
    return (pairs){x && x->shape.rank > 1 && width_of(x) == 2 ? x : NULL, true};
}

static pairs common_pairs(const tn_rewriter *r, tn_value *a, tn_value *b, bool interleaved) {
    const pairs first = pairs_of(r, a, 0, interleaved), second = pairs_of(r, b, 1, interleaved);
    return first.of == second.of && first.stacked == second.stacked ? first : (pairs){0};
}

/* The other factor of a product that has this one. */
static tn_value *factor_beside(const tn_value *product, const tn_value *factor) {
    const tn_node *node = tn_plain_source(product, TN_OP_MUL);
    if (!node || (node->inputs[0] != factor && node->inputs[1] != factor))
        return NULL;
    return node->inputs[node->inputs[0] == factor];
}

/* ---- Emitting ---- */

static tn_value *emit_expanded(tn_rewriter *r, tn_value *x, tn_value *shape) {
    return TN_EMIT(&r->e, EXPAND, NULL, x, shape);
}

/* x, broadcast against the table's leading axes as the formula would. */
static tn_value *emit_spread(tn_rewriter *r, tn_value *x, tn_value *table) {
    tn_emitter *e = &r->e;
    const int32_t offset = x->shape.rank - table->shape.rank;
    bool fits = offset >= 0;
    for (int32_t i = 0; fits && i + 1 < table->shape.rank; i++)
        fits = table->shape.dims[i] == 1 || tn_same_dimension(r, table, i, x, offset + i);
    if (fits)
        return x;
    tn_value *leading = TN_EMIT(e, SLICE, NULL, TN_EMIT(e, SHAPE, NULL, table), TN_EMIT_INTS(e, 0),
                                TN_EMIT_INTS(e, -1));
    return emit_expanded(r, x, TN_EMIT(e, CONCAT, NULL, leading, TN_EMIT_INTS(e, 1)));
}

static tn_value *emit_rotary(tn_rewriter *r, const tn_rotary_attrs *attrs, tn_value *x,
                             tn_value *cosines, tn_value *sines) {
    const int64_t angles = attrs->per_feature ? width_of(x) : width_of(x) / 2;
    if (!tn_dtype_is_float(x->dtype) || cosines->shape.rank < 0 || sines->shape.rank < 0)
        return NULL;
    if (!tn_same_shape(r, cosines, sines) || width_of(cosines) != angles ||
        cosines->shape.rank == 0) {
        sines = emit_expanded(r, sines, TN_EMIT_INTS(&r->e, angles));
        cosines = emit_expanded(r, cosines, TN_EMIT(&r->e, SHAPE, NULL, sines));
        sines = emit_expanded(r, sines, TN_EMIT(&r->e, SHAPE, NULL, cosines));
    }
    return TN_EMIT(&r->e, ROTARY, attrs, emit_spread(r, x, cosines), cosines, sines);
}

/* Keeps x's first `kept` axes, and makes the rest [2 * count], or [count, 2] if `stacks`. */
static tn_value *emit_pairs_as(tn_rewriter *r, tn_value *x, int32_t kept, int64_t count,
                               bool stacks) {
    int64_t target[TN_MAX_RANK + 1] = {0};
    if (!x || kept < 0 || kept >= TN_MAX_RANK || count <= 0)
        return NULL;
    target[kept] = stacks ? count : 2 * count;
    target[kept + 1] = 2;
    return TN_EMIT(&r->e, RESHAPE, &(tn_reshape_attrs){.copy_zeros = true}, x,
                   tn_emit_ints(&r->e, target, (size_t)kept + 1 + stacks));
}

/* ---- The two spellings ---- */

/* Whether `turned` is join(-b, a) of x. */
static bool turns(const tn_rewriter *r, tn_value *turned, tn_value *x, bool interleaved) {
    const tn_node *join = joined_pair(interleaved ? viewed(turned) : turned);
    if (!join || (interleaved &&
                  (!is_cut(r, join->outputs[0], turned, 2) || !is_cut(r, join->outputs[0], x, 2))))
        return false;
    tn_value *negated = interleaved ? without_unit_axis(r, join->inputs[0]) : join->inputs[0];
    const pairs found =
        common_pairs(r, join->inputs[1], tn_argument_of(negated, TN_OP_NEG), interleaved);
    return found.of && (found.stacked ? viewed(found.of) == viewed(x) && is_cut(r, found.of, x, 2)
                                      : found.of == x);
}

static bool raise_sum(tn_rewriter *r, tn_node *node, bool interleaved) {
    for (size_t i = 0; i < 8; i++) {
        const tn_node *own = tn_plain_source(node->inputs[i / 4], TN_OP_MUL);
        const tn_node *other = tn_plain_source(node->inputs[1 - i / 4], TN_OP_MUL);
        const size_t x = i % 2, turned = i / 2 % 2;
        if (own && other && turns(r, other->inputs[turned], own->inputs[x], interleaved))
            return tn_replace(r, node,
                              emit_rotary(r, &(tn_rotary_attrs){interleaved, true}, own->inputs[x],
                                          own->inputs[1 - x], other->inputs[1 - turned]));
    }
    return false;
}

/* The factor of a product that is the first or the second features of some pairs. */
static tn_value *member_in(const tn_rewriter *r, const tn_value *product, int64_t which,
                           bool interleaved, size_t side) {
    const tn_node *node = tn_plain_source(product, TN_OP_MUL);
    return node && pairs_of(r, node->inputs[side], which, interleaved).of ? node->inputs[side]
                                                                          : NULL;
}

static bool raise_parts(tn_rewriter *r, tn_node *node, bool interleaved, size_t sides) {
    tn_value *parts[] = {node->inputs[0], node->inputs[1]};
    for (size_t i = 0; interleaved && i < 2; i++) {
        parts[i] = without_unit_axis(r, parts[i]);
        if (!is_cut(r, node->inputs[i], parts[i], 1))
            return false;
    }
    const tn_node *real = tn_plain_source(parts[0], TN_OP_SUB);
    const tn_node *imaginary = tn_plain_source(parts[1], TN_OP_ADD);
    tn_value *a =
        real && imaginary ? member_in(r, real->inputs[0], 0, interleaved, sides % 2) : NULL;
    tn_value *b = a ? member_in(r, real->inputs[1], 1, interleaved, sides / 2) : NULL;
    const pairs found = common_pairs(r, a, b, interleaved);
    const int32_t rank = found.of ? found.of->shape.rank - found.stacked : 0;
    /* A table could spread a single pair. */
    if (!found.of || a->shape.rank != rank || b->shape.rank != rank ||
        width_of(parts[0]) != width_of(a))
        return false;
    tn_value *cosines = factor_beside(real->inputs[0], a);
    tn_value *sines = factor_beside(real->inputs[1], b);
    const size_t side = factor_beside(imaginary->inputs[0], b) != cosines;
    if (factor_beside(imaginary->inputs[side], b) != cosines ||
        factor_beside(imaginary->inputs[1 - side], a) != sines)
        return false;
    tn_value *x =
        found.stacked ? emit_pairs_as(r, found.of, rank - 1, width_of(a), false) : found.of;
    tn_value *y = x ? emit_rotary(r, &(tn_rotary_attrs){interleaved}, x, cosines, sines) : NULL;
    return tn_replace(r, node,
                      interleaved ? emit_pairs_as(r, y, parts[0]->shape.rank - 1, width_of(a), true)
                                  : y);
}

bool tn_raise_rotary(tn_rewriter *r, tn_node *node) {
    if (!TN_BUILD_OP_ROTARY || !tn_is_plain(node))
        return false;
    if (node->op == TN_OP_ADD)
        return raise_sum(r, node, false) || raise_sum(r, node, true);
    for (size_t i = 0; node->op == TN_OP_CONCAT && joined_pair(node->outputs[0]) && i < 8; i++)
        if (raise_parts(r, node, i / 4, i % 4))
            return true;
    return false;
}
