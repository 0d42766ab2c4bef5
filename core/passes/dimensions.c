#include "passes/dimensions.h"

#include "base/error.h"
#include "ops/infer.h"
#include "passes/match.h"
#include "passes/permutation.h"

enum {
    MOST_STEPS = 48
};

/* A dimension's symbol is that of the one it copies, or else its own. Never 0. */
static uint32_t symbol_of(const tn_rewriter *r, const tn_value *value, int32_t axis) {
    const uint32_t own = value->id * TN_MAX_RANK + (uint32_t)axis;
    return own < r->symbol_count && r->symbols[own] ? r->symbols[own] : own + 1;
}

/* 0 unless the value has this axis, and its length is unknown. */
static uint32_t copy_of(const tn_rewriter *r, const tn_value *value, int32_t axis) {
    const bool unknown = axis >= 0 && axis < value->shape.rank && value->shape.dims[axis] < 0;
    return unknown ? symbol_of(r, value, axis) : 0;
}

/* The symbol on which all agree, of the first `count` operands that are not broadcast. */
static uint32_t copy_through_broadcast(const tn_rewriter *r, const tn_node *node, uint32_t count,
                                       int32_t from_end) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) {
        const tn_value *input = node->inputs[i];
        const int32_t axis = input->shape.rank - from_end;
        if (input->shape.rank >= 0 && (axis < 0 || input->shape.dims[axis] == 1))
            continue;
        const uint32_t symbol = copy_of(r, input, axis);
        if (!symbol || (found && found != symbol))
            return 0;
        found = symbol;
    }
    return found;
}

static uint32_t copy_through_mat_mul(const tn_rewriter *r, const tn_node *node, int32_t from_end) {
    const tn_mat_mul_attrs *attrs = node->attrs;
    const tn_value *a = node->inputs[0], *b = node->inputs[1];
    if (a->shape.rank < 2 || b->shape.rank < 2)
        return 0;
    if (from_end == 1)
        return copy_of(r, b, b->shape.rank - (attrs->transpose_b ? 2 : 1));
    if (from_end == 2)
        return copy_of(r, a, a->shape.rank - (attrs->transpose_a ? 1 : 2));
    return copy_through_broadcast(r, node, 2, from_end);
}

static uint32_t copy_through_attention(const tn_rewriter *r, const tn_node *node,
                                       int32_t from_end) {
    const int32_t time = ((const tn_attention_attrs *)node->attrs)->heads_inside ? 3 : 2;
    const tn_value *q = node->inputs[0];
    const uint32_t symbol = from_end == time  ? copy_of(r, q, q->shape.rank - time)
                            : from_end > time ? copy_through_broadcast(r, node, 3, from_end)
                                              : 0;
    for (size_t i = 3; i < node->input_count; i++) {
        const tn_value *mask = node->inputs[i];
        if (!tn_masks_scores(node, i))
            continue;
        const int32_t axis = mask->shape.rank - (from_end == time ? 2 : from_end);
        if (mask->shape.rank < 0 ||
            (axis >= 0 && mask->shape.dims[axis] != 1 && copy_of(r, mask, axis) != symbol))
            return 0;
    }
    return symbol;
}

/* A part without length may have any other dimensions, so one that may be empty proves nothing. */
static uint32_t copy_through_concat(const tn_rewriter *r, const tn_node *node, int32_t axis) {
    const int32_t along =
        tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis, node->outputs[0]->shape.rank);
    uint32_t shared = copy_of(r, node->inputs[0], axis);
    for (uint32_t i = 0; i < node->input_count && axis != along; i++) {
        const tn_value *part = node->inputs[i];
        if (part->shape.rank > along && part->shape.dims[along] > 0)
            return copy_of(r, part, axis);
        shared = copy_of(r, part, axis) == shared ? shared : 0;
    }
    return axis != along ? shared : 0;
}

/* The product of the other dimensions, if exactly one is unknown; otherwise TN_UNKNOWN. */
static int64_t count_beside_unknown(tn_shape shape, int32_t *axis) {
    for (*axis = 0; *axis < shape.rank; ++*axis) {
        if (shape.dims[*axis] < 0) {
            shape.dims[*axis] = 1;
            return tn_shape_count(&shape);
        }
    }
    return TN_UNKNOWN;
}

static uint32_t copy_through_reshape(const tn_rewriter *r, const tn_node *node, int32_t axis) {
    const tn_value *x = node->inputs[0], *target = node->inputs[1];
    tn_term terms[TN_MAX_RANK];
    size_t term_count;
    int32_t from, to;
    const bool copy_zeros = ((const tn_reshape_attrs *)node->attrs)->copy_zeros;
    if (!tn_is_constant(target) && tn_trace_terms(target, terms, &term_count) && terms[axis].of &&
        (!copy_zeros || tn_term_is_dimension(r, &terms[axis], x, axis)))
        return copy_of(r, terms[axis].of, (int32_t)terms[axis].number);
    if (copy_zeros && tn_is_constant(target) && tn_value_integer(target, (size_t)axis) == 0)
        return copy_of(r, x, axis);
    const int64_t count = count_beside_unknown(x->shape, &from);
    return count > 0 && count == count_beside_unknown(node->outputs[0]->shape, &to)
               ? copy_of(r, x, from)
               : 0;
}

static uint32_t copy_through_expand(const tn_rewriter *r, const tn_node *node, int32_t from_end) {
    const tn_value *x = node->inputs[0];
    const uint32_t own = copy_of(r, x, x->shape.rank - from_end);
    tn_term terms[TN_MAX_RANK];
    size_t count;
    if (x->shape.rank < 0 || !tn_trace_terms(node->inputs[1], terms, &count))
        return 0;
    const tn_term *term = (size_t)from_end <= count ? &terms[count - (size_t)from_end] : NULL;
    if (!term || term->known)
        return !term || term->number == 1 ? own : 0;
    const uint32_t asked = term->of ? copy_of(r, term->of, (int32_t)term->number) : 0;
    const bool spreads = from_end > x->shape.rank || x->shape.dims[x->shape.rank - from_end] == 1;
    return spreads || own == asked ? asked : 0;
}

bool tn_counts_from_zero(const tn_node *node) {
    int64_t start, step;
    size_t count;
    return node && node->op == TN_OP_RANGE && tn_read_ints(node->inputs[0], &start, 1, &count) &&
           tn_read_ints(node->inputs[2], &step, 1, &count) && start == 0 && step == 1;
}

static uint32_t copy_through_range(const tn_rewriter *r, const tn_node *node) {
    tn_term terms[TN_MAX_RANK];
    size_t count;
    return node->outputs[0]->dtype == TN_I64 && tn_counts_from_zero(node) &&
                   tn_trace_terms(node->inputs[1], terms, &count) && count == 1 && terms[0].of
               ? copy_of(r, terms[0].of, (int32_t)terms[0].number)
               : 0;
}

/* For an operator that adds or removes only known dimensions, and so keeps the unknown in order. */
static uint32_t copy_in_order(const tn_rewriter *r, const tn_value *x, const tn_value *output,
                              int32_t axis, unsigned skipped) {
    int32_t place = 0;
    for (int32_t i = 0; i < axis; i++)
        place += output->shape.dims[i] < 0;
    for (int32_t i = 0; i < x->shape.rank; i++)
        if (x->shape.dims[i] < 0 && !(skipped >> i & 1) && place-- == 0)
            return symbol_of(r, x, i);
    return 0;
}

static uint32_t copy_through_gather(const tn_rewriter *r, const tn_node *node, int32_t axis) {
    const tn_gather_attrs *attrs = node->attrs;
    const tn_value *x = node->inputs[0], *indices = node->inputs[1];
    const int32_t first = tn_axis_resolve(attrs->axis, x->shape.rank);
    if (attrs->batch_dims != 0 || x->shape.rank < 0 || indices->shape.rank < 0)
        return 0;
    if (axis >= first && axis < first + indices->shape.rank)
        return copy_of(r, indices, axis - first);
    return copy_of(r, x, axis < first ? axis : axis + 1 - indices->shape.rank);
}

/* The axes that a Slice or a Pad may change; all of them if that is not known. */
static unsigned changed_axes(const tn_node *node, int32_t rank) {
    int64_t pads[2 * TN_MAX_RANK];
    size_t count;
    unsigned axes = 0;
    if (node->op == TN_OP_SLICE)
        return tn_read_axes(tn_node_input(node, 3), rank, &axes) ? axes : ~0U;
    if (!tn_read_ints(node->inputs[1], pads, TN_LENGTH(pads), &count))
        return ~0U;
    for (size_t i = 0; i < count; i++)
        axes |= (unsigned)(pads[i] != 0) << i / 2;
    return axes;
}

/* The symbol of the operand's dimension that this one of an output copies; 0 if there is none. */
static uint32_t copied_symbol(const tn_rewriter *r, const tn_node *node, const tn_value *output,
                              int32_t axis) {
    const tn_value *x = tn_node_input(node, 0);
    const int32_t rank = output->shape.rank;
    tn_permutation order;
    unsigned axes;
    if (tn_has_trait(node, TN_TRAIT_ELEMENTWISE))
        return copy_through_broadcast(r, node, node->input_count, rank - axis);
    switch (node->op) {
    case TN_OP_IDENTITY:
    case TN_OP_BITCAST:
    case TN_OP_SOFTMAX:
    case TN_OP_LOG_SOFTMAX:
    case TN_OP_LAYER_NORM:
    case TN_OP_RMS_NORM:
    case TN_OP_GROUP_NORM:
    case TN_OP_ROTARY:
    case TN_OP_DYNAMIC_QUANTIZE:
        return copy_of(r, x, axis);
    case TN_OP_ATTENTION:
    case TN_OP_BANDED_ATTENTION:
        return copy_through_attention(r, node, rank - axis);
    case TN_OP_MAT_MUL_INTEGER:
        return axis < rank - 1 && node->inputs[1]->shape.rank == 2 ? copy_of(r, x, axis) : 0;
    case TN_OP_CONV:
    case TN_OP_CONV_INTEGER:
    case TN_OP_CONV_TRANSPOSE:
    case TN_OP_POOL:
        return axis == 0 ? copy_of(r, x, 0) : 0;
    case TN_OP_REDUCE:
        return tn_reduced_axes(node, &axes) ? copy_in_order(r, x, output, axis, axes) : 0;
    case TN_OP_SQUEEZE:
        return tn_read_axes(tn_node_input(node, 1), x->shape.rank, &axes)
                   ? copy_in_order(r, x, output, axis, axes)
                   : 0;
    case TN_OP_UNSQUEEZE:
        return tn_has_constant_parameters(node) ? copy_in_order(r, x, output, axis, 0) : 0;
    case TN_OP_CONCAT:
        return copy_through_concat(r, node, axis);
    case TN_OP_SPLIT:
        return axis != tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis, rank)
                   ? copy_of(r, x, axis)
                   : 0;
    case TN_OP_SLICE:
    case TN_OP_PAD:
        return changed_axes(node, rank) >> axis & 1 ? 0 : copy_of(r, x, axis);
    case TN_OP_TRANSPOSE:
        return tn_read_permutation(node, &order) ? copy_of(r, x, order.axes[axis]) : 0;
    case TN_OP_MAT_MUL:
        return copy_through_mat_mul(r, node, rank - axis);
    case TN_OP_RESHAPE:
        return copy_through_reshape(r, node, axis);
    case TN_OP_EXPAND:
        return copy_through_expand(r, node, rank - axis);
    case TN_OP_RANGE:
        return copy_through_range(r, node);
    case TN_OP_GATHER:
        return copy_through_gather(r, node, axis);
    default:
        return 0;
    }
}

tn_status tn_track_dimensions(tn_rewriter *r, const tn_node *node, tn_error *err) {
    for (uint32_t i = 0; i < node->output_count && !(node->flags & TN_NODE_DOUBTFUL); i++) {
        const tn_value *output = node->outputs[i];
        for (int32_t axis = 0; axis < output->shape.rank; axis++) {
            const size_t own = (size_t)output->id * TN_MAX_RANK + (size_t)axis;
            if (output->shape.dims[axis] >= 0)
                continue;
            if (own >= r->symbol_count) {
                TN_TRY(TN_RESERVE(r->e.model->heap, r->symbols, own + 1, err));
                r->symbol_count = own + 1;
            }
            r->symbols[own] = copied_symbol(r, node, output, axis);
        }
    }
    return TN_OK;
}

bool tn_same_dimension(const tn_rewriter *r, const tn_value *a, int32_t a_axis, const tn_value *b,
                       int32_t b_axis) {
    return a->shape.dims[a_axis] == b->shape.dims[b_axis] &&
           copy_of(r, a, a_axis) == copy_of(r, b, b_axis);
}

bool tn_same_shape(const tn_rewriter *r, const tn_value *a, const tn_value *b) {
    if (a->shape.rank < 0 || a->shape.rank != b->shape.rank)
        return a == b;
    for (int32_t axis = 0; axis < a->shape.rank; axis++)
        if (!tn_same_dimension(r, a, axis, b, axis))
            return false;
    return true;
}

bool tn_term_is_dimension(const tn_rewriter *r, const tn_term *term, const tn_value *value,
                          int32_t axis) {
    if (axis >= value->shape.rank)
        return false;
    if (term->known)
        return term->number >= 0 && term->number == value->shape.dims[axis];
    return term->of && tn_same_dimension(r, term->of, (int32_t)term->number, value, axis);
}

bool tn_same_term(const tn_rewriter *r, const tn_term *a, const tn_term *b) {
    if (b->of)
        return tn_term_is_dimension(r, a, b->of, (int32_t)b->number);
    return !a->of && a->arithmetic == b->arithmetic && a->number == b->number;
}

static bool is_index_vector(const tn_value *value) {
    const int64_t count = tn_shape_count(&value->shape);
    return (value->dtype == TN_I32 || value->dtype == TN_I64) && value->kind == TN_KIND_TENSOR &&
           !value->quant && value->shape.rank <= 1 && count >= 0 && count <= TN_MAX_RANK;
}

/* Moves to the operand's element that this one copies; NULL if there is none. */
static const tn_value *element_source(const tn_node *node, int64_t *index) {
    const tn_value *x = tn_node_input(node, 0);
    if (!x || !is_index_vector(x))
        return NULL;
    if (node->op == TN_OP_CAST || tn_is_reshaping(node))
        return x;
    if (node->op == TN_OP_GATHER && tn_is_constant(node->inputs[1])) {
        *index = tn_value_integer(node->inputs[1], (size_t)*index);
        *index += *index < 0 ? (int64_t)tn_value_count(x) : 0;
        return x;
    }
    if (node->op == TN_OP_SLICE && tn_has_constant_parameters(node)) {
        const tn_slice slice = tn_slice_of(node);
        *index = slice.start[0] + *index * slice.step[0];
        return x;
    }
    for (uint32_t i = 0; node->op == TN_OP_CONCAT && i < node->input_count; i++) {
        if (!is_index_vector(node->inputs[i]))
            return NULL;
        if (*index < (int64_t)tn_value_count(node->inputs[i]))
            return node->inputs[i];
        *index -= (int64_t)tn_value_count(node->inputs[i]);
    }
    return NULL;
}

static bool trace(const tn_value *value, int64_t index, int *steps, tn_term *term);

static bool trace_operand(const tn_value *operand, int64_t index, int *steps, tn_term *term) {
    return trace(operand, tn_shape_count(&operand->shape) == 1 ? 0 : index, steps, term);
}

/* PyTorch's expand replaces each -1 of a shape by Select(Equal(shape, -1), 1, shape). */
static bool trace_choice(const tn_node *node, int64_t index, int *steps, tn_term *term) {
    const tn_node *test = tn_source_if(node->inputs[0], TN_OP_EQUAL);
    tn_term a, b;
    if (!test || !trace_operand(test->inputs[0], index, steps, &a) ||
        !trace_operand(test->inputs[1], index, steps, &b) || !b.known ||
        !(a.known || (a.of && b.number < 0)))
        return false;
    return trace_operand(node->inputs[a.known && a.number == b.number ? 1 : 2], index, steps, term);
}

static bool trace_arithmetic(const tn_node *node, int64_t index, int *steps, tn_term *term) {
    if (!tn_is_plain(node) || !trace_operand(node->inputs[0], index, steps, term) ||
        !trace_operand(node->inputs[1], index, steps, term))
        return false;
    *term = (tn_term){.number = index, .arithmetic = node};
    return true;
}

static bool trace(const tn_value *value, int64_t index, int *steps, tn_term *term) {
    bool narrowed = false;
    for (; value && (*steps)-- > 0; value = element_source(value->producer, &index)) {
        if (!is_index_vector(value) || index < 0 || index >= (int64_t)tn_value_count(value))
            return false;
        narrowed |= value->dtype == TN_I32;
        const tn_node *node = tn_source(value);
        if (node && (node->op == TN_OP_MUL || node->op == TN_OP_DIV || node->op == TN_OP_ADD ||
                     node->op == TN_OP_FLOOR_DIV))
            return trace_arithmetic(node, index, steps, term);
        if (node && node->op == TN_OP_SELECT)
            return !narrowed && trace_choice(node, index, steps, term);
        if (node && node->op != TN_OP_SHAPE)
            continue;
        if (node ? node->inputs[0]->shape.rank <= index : !tn_is_constant(value))
            return false;
        const int64_t number =
            node ? node->inputs[0]->shape.dims[index] : tn_value_integer(value, (size_t)index);
        *term = node && number < 0 ? (tn_term){false, index, node->inputs[0]}
                                   : (tn_term){true, number, NULL};
        return !narrowed || (number >= INT32_MIN && number <= INT32_MAX);
    }
    return false;
}

bool tn_trace_terms(const tn_value *value, tn_term terms[TN_MAX_RANK], size_t *count) {
    if (!is_index_vector(value))
        return false;
    *count = tn_value_count(value);
    for (size_t i = 0; i < *count; i++) {
        int steps = MOST_STEPS;
        if (!trace(value, (int64_t)i, &steps, &terms[i]))
            return false;
    }
    return true;
}

bool tn_reshapes_to(const tn_rewriter *r, const tn_node *node, const tn_value *x) {
    tn_term terms[TN_MAX_RANK];
    size_t count;
    if (node->op != TN_OP_RESHAPE || !tn_trace_terms(node->inputs[1], terms, &count) ||
        (int32_t)count != x->shape.rank)
        return false;
    for (int32_t i = 0; i < x->shape.rank; i++)
        if (!tn_term_is_dimension(r, &terms[i], x, i))
            return false;
    return true;
}

/* A known number times some unknown dimensions. */
typedef struct monomial {
    int64_t factor;
    uint32_t symbols[TN_MAX_RANK];
    size_t count;
} monomial;

static bool multiply(monomial *m, const monomial *other) {
    if (m->count + other->count > TN_LENGTH(m->symbols))
        return false;
    for (size_t i = 0; i < other->count; i++)
        m->symbols[m->count++] = other->symbols[i];
    return tn_checked_mul(m->factor, other->factor, &m->factor);
}

/* False if the result might not be whole. */
static bool divide(monomial *m, const monomial *divisor) {
    for (size_t i = 0; i < divisor->count; i++) {
        size_t at = 0;
        while (at < m->count && m->symbols[at] != divisor->symbols[i])
            at++;
        if (at == m->count)
            return false;
        m->symbols[at] = m->symbols[--m->count];
    }
    if (divisor->factor == 0 || m->factor % divisor->factor != 0)
        return false;
    m->factor /= divisor->factor;
    return true;
}

static bool find_remainder(const tn_rewriter *r, const tn_node *reshape, int *steps,
                           monomial *remainder);

/* A dimension that a Reshape's -1 gave is taken apart, as when windows are split off a batch. */
static bool multiply_by_dimension(const tn_rewriter *r, monomial *m, const tn_value *value,
                                  int32_t axis, int *steps) {
    if (axis >= value->shape.rank)
        return false;
    if (value->shape.dims[axis] >= 0)
        return multiply(m, &(monomial){.factor = value->shape.dims[axis]});
    const uint32_t symbol = symbol_of(r, value, axis);
    const tn_node *origin =
        tn_source_if(r->e.graph->values[(symbol - 1) / TN_MAX_RANK], TN_OP_RESHAPE);
    monomial parts;
    if (!origin || !tn_is_constant(origin->inputs[1]) ||
        tn_value_integer(origin->inputs[1], (symbol - 1) % TN_MAX_RANK) != -1 ||
        !find_remainder(r, origin, steps, &parts))
        parts = (monomial){.factor = 1, .symbols = {symbol}, .count = 1};
    return multiply(m, &parts);
}

static bool multiply_by_term(const tn_rewriter *r, monomial *m, const tn_term *term, int *steps) {
    if (term->known)
        return term->number > 0 && multiply(m, &(monomial){.factor = term->number});
    if (term->of)
        return multiply_by_dimension(r, m, term->of, (int32_t)term->number, steps);
    for (size_t side = 0; side < 2; side++) {
        tn_term operand;
        if (term->arithmetic->op != TN_OP_MUL ||
            !trace_operand(term->arithmetic->inputs[side], term->number, steps, &operand) ||
            !multiply_by_term(r, m, &operand, steps))
            return false;
    }
    return true;
}

/* What the target's -1 stands for, or 1 if it has none. False unless the target is sure to fit. */
static bool find_remainder(const tn_rewriter *r, const tn_node *reshape, int *steps,
                           monomial *remainder) {
    const bool copy_zeros = ((const tn_reshape_attrs *)reshape->attrs)->copy_zeros;
    const tn_value *x = reshape->inputs[0];
    monomial taken = {.factor = 1};
    tn_term terms[TN_MAX_RANK];
    size_t count = 0, free_axes = 0;
    bool fits =
        (*steps)-- > 0 && x->shape.rank >= 0 && tn_trace_terms(reshape->inputs[1], terms, &count);
    unsigned copied = 0;
    for (int32_t i = 0; fits && i < (int32_t)count; i++) {
        const bool copies = terms[i].known && terms[i].number == 0 && copy_zeros;
        if (copies ? i < x->shape.rank : tn_term_is_dimension(r, &terms[i], x, i))
            copied |= 1U << i;
        else if (terms[i].known && terms[i].number == -1)
            free_axes++;
        else
            fits = multiply_by_term(r, &taken, &terms[i], steps);
    }
    *remainder = (monomial){.factor = 1};
    for (int32_t i = 0; fits && i < x->shape.rank; i++)
        fits = (copied >> i & 1) || multiply_by_dimension(r, remainder, x, i, steps);
    return fits && divide(remainder, &taken) &&
           (free_axes == 1 || (free_axes == 0 && remainder->count == 0 && remainder->factor == 1));
}

bool tn_always_fits(const tn_rewriter *r, const tn_node *node) {
    const tn_shape *shape = &node->inputs[0]->shape;
    monomial remainder;
    int steps = MOST_STEPS;
    unsigned axes;
    if (tn_has_constant_parameters(node) && tn_shape_count(shape) >= 0)
        return true;
    if (node->op == TN_OP_RESHAPE)
        return find_remainder(r, node, &steps, &remainder);
    if (node->op == TN_OP_UNSQUEEZE)
        return shape->rank >= 0 && tn_has_constant_parameters(node);
    return tn_read_axes(tn_node_input(node, 1), shape->rank, &axes) &&
           (axes & ~tn_unit_axes(shape)) == 0;
}
