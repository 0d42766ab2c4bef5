/* Raises the rotary embedding, whose features i and i + N form a pair, from its two spellings. With
 * a and b the halves of x, those are
 *
 *     x * cos + concat(-b, a) * sin                    where each table has its angles twice
 *     concat(a * cos - b * sin, b * cos + a * sin) */
#include "passes/rules.h"

enum {
    MOST_VISITS = 32 /* to the nodes that make a table */
};

/* -1 if it is not known, and 1 for a scalar. */
static int64_t width_of(const tn_value *value) {
    const int32_t rank = value->shape.rank;
    return rank > 0 ? value->shape.dims[rank - 1] : rank == 0 ? 1 : TN_UNKNOWN;
}

static bool along_last_axis(const tn_node *node, const tn_value *value) {
    return value->shape.rank > 0 && tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis,
                                                    value->shape.rank) == value->shape.rank - 1;
}

static const tn_node *joined_pair(const tn_value *value) {
    const tn_node *node = tn_plain_source(value, TN_OP_CONCAT);
    return node && node->input_count == 2 && along_last_axis(node, value) ? node : NULL;
}

/* The value whose first half (0) or second half (1) along the last axis this is. */
static tn_value *whole_of(const tn_value *part, int64_t half) {
    const tn_node *node = tn_source(part);
    if (!tn_is_plain(node) || (node->op != TN_OP_SPLIT && node->op != TN_OP_SLICE))
        return NULL;
    tn_value *x = node->inputs[0];
    const int32_t last = x->shape.rank - 1;
    if (last < 0 || width_of(part) <= 0 || width_of(x) != 2 * width_of(part))
        return NULL;
    if (node->op == TN_OP_SPLIT)
        return node->output_count == 2 && node->outputs[half] == part ? x : NULL;
    unsigned axes;
    if (!tn_has_constant_parameters(node) ||
        !tn_read_axes(tn_node_input(node, 3), x->shape.rank, &axes) || axes != 1U << last)
        return NULL;
    const tn_slice slice = tn_slice_of(node);
    return slice.step[last] == 1 && slice.start[last] == half * width_of(part) ? x : NULL;
}

static bool has_equal_halves(const tn_value *constant) {
    const size_t half = (size_t)width_of(constant) / 2 * tn_dtype_size(constant->dtype);
    const char *rows = constant->data;
    for (size_t at = 0; half > 0 && at < tn_value_bytes(constant); at += 2 * half)
        if (memcmp(rows + at, rows + at + half, half) != 0)
            return false;
    return half > 0;
}

/* Whether each row of the output is a row of input 0, given that they have one length. */
static bool keeps_rows(const tn_node *node) {
    const int32_t rank = node->inputs[0]->shape.rank;
    tn_permutation order;
    unsigned axes;
    if (tn_read_permutation(node, &order))
        return order.axes[order.rank - 1] == order.rank - 1;
    if (node->op == TN_OP_GATHER)
        return tn_axis_resolve(((const tn_gather_attrs *)node->attrs)->axis, rank) < rank - 1;
    if (node->op == TN_OP_SLICE)
        return tn_read_axes(tn_node_input(node, 3), rank, &axes) && !(axes >> (rank - 1));
    return tn_is_reshaping(node) || node->op == TN_OP_EXPAND;
}

/* Whether the rows are sure to have this length, and a second half that repeats the first. */
static bool repeats(const tn_value *table, int64_t width, int *visits) {
    if (width_of(table) != width || table->quant || ++*visits > MOST_VISITS)
        return false;
    if (tn_is_constant(table))
        return has_equal_halves(table);
    const tn_node *node = tn_source(table);
    if (joined_pair(table))
        return node->inputs[0] == node->inputs[1];
    if (!tn_is_plain(node) || node->input_count == 0)
        return false;
    if (!tn_has_trait(node, TN_TRAIT_ELEMENTWISE))
        return width_of(node->inputs[0]) == width && keeps_rows(node) &&
               repeats(node->inputs[0], width, visits);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && width_of(node->inputs[i]) != 1 &&
            !repeats(node->inputs[i], width, visits))
            return false;
    return true;
}

/* The other factor of a product that has this one. */
static tn_value *factor_beside(const tn_value *product, const tn_value *factor) {
    const tn_node *node = tn_plain_source(product, TN_OP_MUL);
    if (!node || (node->inputs[0] != factor && node->inputs[1] != factor))
        return NULL;
    return node->inputs[node->inputs[0] == factor];
}

static tn_value *emit_slice(tn_emitter *e, tn_value *x, int64_t end) {
    return TN_EMIT(e, SLICE, NULL, x, TN_EMIT_INTS(e, 0), TN_EMIT_INTS(e, end),
                   TN_EMIT_INTS(e, -1));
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
    tn_value *leading = emit_slice(e, TN_EMIT(e, SHAPE, NULL, table), -1);
    return TN_EMIT(e, EXPAND, NULL, x, TN_EMIT(e, CONCAT, NULL, leading, TN_EMIT_INTS(e, 1)));
}

static bool replace(tn_rewriter *r, tn_node *node, tn_value *x, tn_value *cosines,
                    tn_value *sines) {
    const int64_t pairs = width_of(x) / 2;
    if (!tn_dtype_is_float(x->dtype) || !tn_same_shape(r, cosines, sines))
        return false;
    x = emit_spread(r, x, cosines);
    if (width_of(cosines) > pairs) {
        cosines = emit_slice(&r->e, cosines, pairs);
        sines = emit_slice(&r->e, sines, pairs);
    }
    return tn_replace(r, node, TN_EMIT(&r->e, ROTARY, NULL, x, cosines, sines));
}

/* The x of concat(-b, a). */
static tn_value *unturned(const tn_value *value) {
    const tn_node *pair = joined_pair(value);
    tn_value *x = pair ? whole_of(pair->inputs[1], 0) : NULL;
    const tn_value *b = x ? tn_argument_of(pair->inputs[0], TN_OP_NEG) : NULL;
    return b && whole_of(b, 1) == x ? x : NULL;
}

static bool raise_sum(tn_rewriter *r, tn_node *node) {
    for (size_t i = 0; i < 4; i++) {
        const tn_node *product = tn_plain_source(node->inputs[i / 2], TN_OP_MUL);
        tn_value *x = product ? unturned(product->inputs[i % 2]) : NULL;
        tn_value *cosines = x ? factor_beside(node->inputs[1 - i / 2], x) : NULL;
        tn_value *sines = x ? product->inputs[1 - i % 2] : NULL;
        int visits = 0;
        if (cosines && repeats(cosines, width_of(x), &visits) &&
            repeats(sines, width_of(x), &visits))
            return replace(r, node, x, cosines, sines);
    }
    return false;
}

/* The factor of a product that is this half of some value. */
static tn_value *half_in(const tn_value *product, int64_t half) {
    const tn_node *node = tn_plain_source(product, TN_OP_MUL);
    for (size_t i = 0; node && i < 2; i++)
        if (whole_of(node->inputs[i], half))
            return node->inputs[i];
    return NULL;
}

static bool raise_halves(tn_rewriter *r, tn_node *node) {
    const tn_node *real = tn_plain_source(node->inputs[0], TN_OP_SUB);
    const tn_node *imaginary = tn_plain_source(node->inputs[1], TN_OP_ADD);
    const tn_value *a = real && imaginary ? half_in(real->inputs[0], 0) : NULL;
    const tn_value *b = a ? half_in(real->inputs[1], 1) : NULL;
    if (!b || whole_of(a, 0) != whole_of(b, 1))
        return false;
    tn_value *cosines = factor_beside(real->inputs[0], a);
    tn_value *sines = factor_beside(real->inputs[1], b);
    for (size_t i = 0; i < 2; i++)
        if (factor_beside(imaginary->inputs[i], b) == cosines &&
            factor_beside(imaginary->inputs[1 - i], a) == sines && cosines->shape.rank > 0 &&
            width_of(cosines) == width_of(a))
            return replace(r, node, whole_of(a, 0), cosines, sines);
    return false;
}

bool tn_raise_rotary(tn_rewriter *r, tn_node *node) {
    if (!TN_BUILD_OP_ROTARY || !tn_is_plain(node))
        return false;
    if (node->op == TN_OP_ADD)
        return raise_sum(r, node);
    return node->op == TN_OP_CONCAT && joined_pair(node->outputs[0]) && raise_halves(r, node);
}
