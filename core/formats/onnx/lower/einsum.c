/* Einsum, as transposes, sums and matrix products, taking the operands from left to right. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

/* A label is a number under 64. The axes of an ellipsis come first, lined up at their end, and
 * then the letters in the order of their codes, which is the order of an implicit output. */
enum {
    FIRST_LETTER = TN_MAX_RANK,
    LABEL_LIMIT = FIRST_LETTER + 52
};
typedef uint64_t label_set;

typedef struct term {
    tn_value *value;
    uint8_t labels[LABEL_LIMIT];
    int32_t rank;
} term;

static label_set bit(unsigned label) {
    return (label_set)1 << label;
}

static label_set labels_of(const term *t) {
    label_set set = 0;
    for (int32_t i = 0; i < t->rank; i++)
        set |= bit(t->labels[i]);
    return set;
}

static int32_t find_label(const term *t, uint8_t label) {
    int32_t axis = 0;
    while (axis < t->rank && t->labels[axis] != label)
        axis++;
    return axis;
}

/* Appends the labels of `from` that are in `set`, in their order. */
static void append_labels(term *to, const term *from, label_set set) {
    for (int32_t i = 0; i < from->rank; i++)
        if (set & bit(from->labels[i]))
            to->labels[to->rank++] = from->labels[i];
}

/* ---- Parsing ---- */

/* Takes the text up to the next ',' or '-' off the equation, and the separator too. */
static tn_proto next_subscripts(tn_proto *equation) {
    tn_proto text = {equation->data, 0};
    while (text.size < equation->size && text.data[text.size] != ',' && text.data[text.size] != '-')
        text.size++;
    const size_t taken = text.size + (text.size < equation->size);
    if (taken) {
        equation->data += taken;
        equation->size -= taken;
    }
    return text;
}

static int letter_label(uint8_t c) {
    if (c >= 'A' && c <= 'Z')
        return FIRST_LETTER + c - 'A';
    return c >= 'a' && c <= 'z' ? FIRST_LETTER + 26 + c - 'a' : -1;
}

static int64_t count_letters(tn_proto text) {
    int64_t letters = 0;
    for (size_t i = 0; i < text.size; i++)
        letters += letter_label(text.data[i]) >= 0;
    return letters;
}

static bool has_ellipsis(tn_proto text) {
    return text.size && memchr(text.data, '.', text.size);
}

/* An ellipsis stands for `hidden` axes. */
static bool parse_term(tn_proto text, int64_t hidden, term *t) {
    if (hidden < 0 || count_letters(text) + hidden > TN_MAX_RANK)
        return false;
    size_t dots = 0;
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t c = text.data[i];
        if (letter_label(c) >= 0)
            t->labels[t->rank++] = (uint8_t)letter_label(c);
        else if (c != '.' && c != ' ' && c != '>')
            return false;
        if (c == '.' && ++dots == 3)
            for (int64_t axis = hidden; axis > 0; axis--)
                t->labels[t->rank++] = (uint8_t)(FIRST_LETTER - axis);
    }
    return dots == 0 || dots == 3;
}

static bool parse_equation(const tn_onnx_node *n, tn_proto equation, term *operands, term *result) {
    const bool has_arrow = equation.size && memchr(equation.data, '-', equation.size);
    label_set seen = 0;
    label_set repeated = 0;
    int64_t most_hidden = 0;
    for (size_t i = 0; i < n->input_count; i++) {
        const tn_proto text = next_subscripts(&equation);
        term *t = &operands[i];
        t->value = tn_onnx_required(n, i);
        const int64_t hidden =
            has_ellipsis(text) ? tn_onnx_rank(n, t->value) - count_letters(text) : 0;
        if (!parse_term(text, hidden, t) ||
            (t->value->shape.rank >= 0 && t->value->shape.rank != t->rank))
            return false;
        most_hidden = hidden > most_hidden ? hidden : most_hidden;
        for (int32_t axis = 0; axis < t->rank; seen |= bit(t->labels[axis++]))
            repeated |= seen & bit(t->labels[axis]);
    }
    if (has_arrow)
        return parse_term(equation, has_ellipsis(equation) ? most_hidden : 0, result) &&
               !(labels_of(result) & ~seen) &&
               __builtin_popcountll(labels_of(result)) == result->rank;
    for (unsigned label = 0; label < LABEL_LIMIT; label++)
        if (seen & bit(label) && (label < FIRST_LETTER || !(repeated & bit(label))))
            result->labels[result->rank++] = (uint8_t)label;
    return equation.size == 0;
}

/* ---- Rearranging one term ---- */

/* The term's value with the axes of `order`. Labels that it lacks become axes of length 1. */
static tn_value *arrange(tn_emitter *e, const term *t, const term *order) {
    int64_t permutation[LABEL_LIMIT];
    int64_t added[LABEL_LIMIT];
    size_t count = 0;
    size_t added_count = 0;
    bool moves = false;
    for (int32_t i = 0; i < order->rank; i++) {
        const int32_t axis = find_label(t, order->labels[i]);
        if (axis == t->rank) {
            added[added_count++] = i;
        } else {
            moves |= axis != (int32_t)count;
            permutation[count++] = axis;
        }
    }
    tn_value *x = t->value;
    x = moves ? BINARY(e, TRANSPOSE, x, tn_emit_ints(e, permutation, count)) : x;
    return added_count ? BINARY(e, UNSQUEEZE, x, tn_emit_ints(e, added, added_count)) : x;
}

static void remove_axis(term *t, int32_t axis) {
    memmove(t->labels + axis, t->labels + axis + 1, (size_t)(--t->rank - axis));
}

static void take_diagonals(tn_emitter *e, term *t) {
    for (int32_t axis = t->rank - 1; axis > 0; axis--) {
        const int32_t first = find_label(t, t->labels[axis]);
        if (first == axis)
            continue;
        tn_value *x = t->value;
        tn_value *places = tn_onnx_along_axis(e, count_to(e, length_of(e, x, first)), x, first);
        tn_value *shape = CONCAT(e, 0, dims_of(e, x, 0, axis), TN_EMIT_INTS(e, 1),
                                 dims_of(e, x, axis + 1, INT64_MAX));
        x = TN_EMIT(e, GATHER_ELEMENTS, &(tn_axis_attrs){axis}, x,
                    BINARY(e, EXPAND, places, shape));
        t->value = squeeze(e, x, axis);
        remove_axis(t, axis);
    }
}

static void sum_all_but(tn_emitter *e, term *t, label_set kept) {
    int64_t axes[LABEL_LIMIT];
    size_t count = 0;
    for (int32_t axis = t->rank - 1; axis >= 0; axis--) {
        if (!(kept & bit(t->labels[axis]))) {
            axes[count++] = axis;
            remove_axis(t, axis);
        }
    }
    if (count)
        t->value = reduce(e, TN_REDUCE_SUM, t->value, tn_emit_ints(e, axes, count), false);
}

/* ---- Products ---- */

/* Makes the axes from `first` to `middle` one, and those from there on another. */
static tn_value *as_matrices(tn_emitter *e, tn_value *x, int32_t first, int32_t middle,
                             int32_t rank) {
    if (middle == first + 1 && rank == middle + 1)
        return x;
    return reshape(e, x,
                   CONCAT(e, 0, dims_of(e, x, 0, first),
                          product_of(e, dims_of(e, x, first, middle)),
                          product_of(e, dims_of(e, x, middle, rank))));
}

static bool comes_from_softmax(const tn_value *x) {
    const int most_steps = 4;
    for (int step = 0; step < most_steps && x->producer && x->producer->input_count > 0; step++) {
        const tn_op op = x->producer->op;
        if (op != TN_OP_CAST && !(tn_op_describe(op)->traits & TN_TRAIT_MOVES))
            return op == TN_OP_SOFTMAX;
        x = x->producer->inputs[0];
    }
    return false;
}

/* Whether the `count` axes that end `left` and start at `first` in `right` may differ in length.
 * Expanding attention's weights would hide them from the pass that raises it, so there one pair of
 * open lengths is left for the product to check. */
static bool may_broadcast(const term *left, const term *right, int32_t first, int32_t count) {
    const tn_shape *a = &left->value->shape;
    const tn_shape *b = &right->value->shape;
    const bool if_open =
        count > 1 || !(comes_from_softmax(left->value) || comes_from_softmax(right->value));
    if (a->rank != left->rank || b->rank != right->rank)
        return if_open;
    for (int32_t i = 0; i < count; i++) {
        const int64_t length = a->dims[a->rank - count + i];
        if (length != b->dims[first + i] || (length < 0 && if_open))
            return true;
    }
    return false;
}

static void broadcast_summed(tn_emitter *e, term *left, term *right, int32_t first, int32_t count) {
    if (!may_broadcast(left, right, first, count))
        return;
    left->value = BINARY(e, EXPAND, left->value, dims_of(e, right->value, first, first + count));
    tn_value *ones = BINARY(e, EXPAND, integer(e, 1), TN_EMIT_INTS(e, right->rank - first - count));
    right->value = BINARY(e, EXPAND, right->value,
                          CONCAT(e, 0, dims_of(e, left->value, -count, INT64_MAX), ones));
}

/* Multiplies two terms, and sums over the labels that they share and nothing later needs. */
static term contract(tn_emitter *e, const term *a, const term *b, label_set needed) {
    const label_set shared = labels_of(a) & labels_of(b);
    term result = {0};
    append_labels(&result, a, shared & needed);
    const int32_t batch = result.rank;
    term right = result;
    append_labels(&result, a, ~shared);
    const int32_t rows_end = result.rank;
    term left = result;
    append_labels(&result, b, ~shared);
    if (!(shared & ~needed)) {
        result.value = BINARY(e, MUL, arrange(e, a, &result), arrange(e, b, &result));
        return result;
    }
    append_labels(&left, a, shared & ~needed);
    append_labels(&right, a, shared & ~needed);
    const int32_t depth_end = right.rank;
    append_labels(&right, b, ~shared);
    left.value = arrange(e, a, &left);
    right.value = arrange(e, b, &right);
    broadcast_summed(e, &left, &right, batch, depth_end - batch);
    result.value = BINARY(e, MAT_MUL, as_matrices(e, left.value, batch, rows_end, left.rank),
                          as_matrices(e, right.value, batch, depth_end, right.rank));
    if (rows_end != batch + 1 || result.rank != batch + 2)
        result.value = reshape(e, result.value,
                               CONCAT(e, 0, dims_of(e, result.value, 0, batch),
                                      dims_of(e, left.value, batch, rows_end),
                                      dims_of(e, right.value, depth_end, right.rank)));
    return result;
}

void tn_onnx_lower_einsum(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_proto equation = tn_proto_child(tn_onnx_attribute(n, "equation"), ATTRIBUTE_STRING);
    term *operands = tn_onnx_scratch(n->reader, n->input_count, sizeof *operands);
    label_set *needed_after = tn_onnx_scratch(n->reader, n->input_count, sizeof *needed_after);
    term result = {0};
    if (!needed_after || !parse_equation(n, equation, operands, &result)) {
        tn_onnx_invalid(n, "equation \"%.*s\" does not fit its inputs", TN_PROTO_TEXT(equation));
        return;
    }
    label_set needed = labels_of(&result);
    for (size_t i = n->input_count; i-- > 0; needed |= labels_of(&operands[i]))
        needed_after[i] = needed;
    term product = {0};
    for (size_t i = 0; i < n->input_count && tn_onnx_ok(n->reader); i++) {
        take_diagonals(e, &operands[i]);
        sum_all_but(e, &operands[i], needed_after[i] | labels_of(&product));
        product = i ? contract(e, &product, &operands[i], needed_after[i]) : operands[i];
    }
    if (tn_onnx_ok(n->reader))
        n->out[0] = arrange(e, &product, &result);
}
