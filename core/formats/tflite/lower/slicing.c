/* Slices and splits. Their bounds are worked out here when they are constant, and by nodes when
 * they are not. */
#include "formats/tflite/lowering.h"

enum {
    MOST_ENTRIES = 2 * TN_MAX_RANK
};

static tn_value *repeat(tn_emitter *e, int64_t number, size_t count) {
    int64_t items[MOST_ENTRIES];
    for (size_t i = 0; i < count; i++)
        items[i] = number;
    return tn_tfl_ints(e, items, count);
}

/* (x, starts, sizes), where a size of -1 takes the rest. */
static tn_value *lower_slice(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *x = tn_tfl_input(op, 0);
    tn_value *starts = tn_tfl_input(op, 1);
    tn_value *sizes = tn_tfl_input(op, 2), *ends;
    if (tn_is_constant(starts) && tn_is_constant(sizes) &&
        tn_shape_equal(&starts->shape, &sizes->shape)) {
        int64_t items[TN_MAX_RANK];
        const size_t count = tn_tfl_list_length(op, 1, TN_MAX_RANK);
        for (size_t i = 0; i < count; i++) {
            const int64_t size = tn_value_integer(sizes, i);
            if (size < 0 || !tn_checked_add(tn_value_integer(starts, i), size, &items[i]))
                items[i] = INT64_MAX;
        }
        ends = tn_tfl_ints(e, items, count);
    } else {
        sizes = tn_tfl_cast(e, sizes, starts->dtype);
        tn_value *open = TN_EMIT(e, LESS, NULL, sizes, tn_emit_scalar(e, starts->dtype, 0));
        tn_value *lengths = TN_EMIT(e, SHAPE, &(tn_shape_attrs){starts->dtype}, x);
        ends = TN_EMIT(e, SELECT, NULL, open, lengths, TN_EMIT(e, ADD, NULL, starts, sizes));
    }
    return TN_EMIT(e, SLICE, NULL, x, starts, ends);
}

static tn_value *lower_reverse(const tfl_operator *op) {
    const size_t count = tn_tfl_list_length(op, 1, TN_MAX_RANK);
    tn_value *backwards = repeat(op->e, -1, count);
    tn_value *ends = repeat(op->e, INT64_MIN, count);
    tn_value *x = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, SLICE, NULL, x, backwards, ends, tn_tfl_input(op, 1), backwards);
}

/* ---- STRIDED_SLICE: NumPy's subscripts, with a bit in each mask for each entry ---- */

enum {
    BEGIN_MASK,
    END_MASK,
    ELLIPSIS_MASK,
    NEW_AXIS_MASK,
    SHRINK_MASK,
    END_IS_OFFSET
};

typedef struct subscript {
    uint32_t count, ellipsis; /* the place of the ellipsis, or `count` */
    uint32_t new_axes, indices, ranges;
} subscript;

static bool has_bit(uint32_t mask, uint32_t bit) {
    return (mask >> bit) & 1;
}

/* An entry's axis, in a tensor that has axes for the entries in `present`. Those after an ellipsis
 * count from the end, so the rank need not be known. */
static int64_t axis_of(const subscript *s, uint32_t entry, uint32_t present) {
    return entry < s->ellipsis ? __builtin_popcount(present & ((1U << entry) - 1))
                               : -__builtin_popcount(present >> entry);
}

static tn_value *list_axes(tn_emitter *e, const subscript *s, uint32_t entries, uint32_t present) {
    int64_t axes[MOST_ENTRIES];
    size_t count = 0;
    for (uint32_t i = 0; i < s->count; i++)
        if (has_bit(entries, i))
            axes[count++] = axis_of(s, i, present);
    return tn_tfl_ints(e, axes, count);
}

/* The items of `list` that `entries` marks, as i64. */
static tn_value *pick(tn_emitter *e, const subscript *s, tn_value *list, uint32_t entries) {
    int64_t items[MOST_ENTRIES];
    size_t count = 0;
    for (uint32_t i = 0; i < s->count; i++)
        if (has_bit(entries, i))
            items[count++] = tn_is_constant(list) ? tn_value_integer(list, i) : i;
    tn_value *picked = tn_tfl_ints(e, items, count);
    return tn_is_constant(list) ? picked
                                : tn_tfl_cast(e, TN_EMIT(e, GATHER, NULL, list, picked), TN_I64);
}

/* The starts or the ends of the ranges in `entries`. Those in `open` become `far` for a forward
 * step, and the opposite extreme for a backward one. */
static tn_value *range_bounds(tn_emitter *e, const subscript *s, uint32_t entries, uint32_t open,
                              tn_value *bounds, tn_value *steps, int64_t far) {
    const bool constant = tn_is_constant(bounds) || (entries & ~open) == 0;
    int64_t items[MOST_ENTRIES];
    size_t count = 0;
    if (constant && tn_is_constant(steps)) {
        for (uint32_t i = 0; i < s->count; i++)
            if (has_bit(entries, i))
                items[count++] = !has_bit(open, i)                ? tn_value_integer(bounds, i)
                                 : tn_value_integer(steps, i) > 0 ? far
                                                                  : ~far;
        return tn_tfl_ints(e, items, count);
    }
    tn_value *given = pick(e, s, bounds, entries);
    if ((entries & open) == 0)
        return given;
    for (uint32_t i = 0; i < s->count; i++)
        if (has_bit(entries, i))
            items[count++] = has_bit(open, i);
    tn_value *is_open = tn_tfl_cast(e, tn_tfl_ints(e, items, count), TN_BOOL);
    tn_value *zero = TFL_INTS(e, 0);
    tn_value *forward = TN_EMIT(e, GREATER, NULL, pick(e, s, steps, entries), zero);
    tn_value *extremes = TN_EMIT(e, SELECT, NULL, forward, TFL_INTS(e, far), TFL_INTS(e, ~far));
    return TN_EMIT(e, SELECT, NULL, is_open, extremes, given);
}

static tn_value *slice_ranges(const tfl_operator *op, const subscript *s, tn_value *x) {
    tn_emitter *e = op->e;
    const uint32_t open_starts = (uint32_t)tn_tfl_int(op, BEGIN_MASK, 0);
    const uint32_t open_ends = (uint32_t)tn_tfl_int(op, END_MASK, 0);
    tn_value *starts = tn_tfl_input(op, 1), *ends = tn_tfl_input(op, 2);
    tn_value *steps = tn_tfl_input(op, 3);
    uint32_t unit_steps = 0;
    for (uint32_t i = 0; tn_is_constant(steps) && i < s->count; i++)
        unit_steps |= (uint32_t)(tn_value_integer(steps, i) == 1) << i;
    const uint32_t entries = s->ranges & ~(open_starts & open_ends & unit_steps);
    const bool ends_are_offsets = tn_tfl_byte(op, END_IS_OFFSET);
    if (entries == 0)
        return x;
    if (ends_are_offsets)
        ends = TN_EMIT(e, ADD, NULL, starts, ends);
    tn_value *inputs[5] = {x};
    inputs[1] = range_bounds(e, s, entries, open_starts, starts, steps, INT64_MIN);
    inputs[2] = range_bounds(e, s, entries, open_ends, ends, steps, INT64_MAX);
    inputs[3] = list_axes(e, s, entries, s->ranges);
    inputs[4] = entries & ~unit_steps ? pick(e, s, steps, entries) : NULL;
    return tn_emit(e, TN_OP_SLICE, NULL, NULL, inputs, inputs[4] ? 5 : 4);
}

/* An index becomes a Gather, whose shape is known even when the index is a loop's counter. */
static tn_value *lower_strided_slice(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *x = tn_tfl_input(op, 0);
    subscript s = {(uint32_t)tn_tfl_list_length(op, 1, MOST_ENTRIES)};
    if (tn_tfl_list_length(op, 2, MOST_ENTRIES) != s.count ||
        tn_tfl_list_length(op, 3, MOST_ENTRIES) != s.count || e->status != TN_OK)
        return tn_tfl_fail(op, TN_ERROR_MODEL, "its starts, ends and steps differ in length");
    const uint32_t all = (1U << s.count) - 1;
    const uint32_t ellipsis = (uint32_t)tn_tfl_int(op, ELLIPSIS_MASK, 0) & all;
    if (ellipsis & (ellipsis - 1))
        return tn_tfl_fail(op, TN_ERROR_MODEL, "it has more than one ellipsis");
    s.ellipsis = ellipsis ? (uint32_t)__builtin_ctz(ellipsis) : s.count;
    s.new_axes = (uint32_t)tn_tfl_int(op, NEW_AXIS_MASK, 0) & all & ~ellipsis;
    s.indices = (uint32_t)tn_tfl_int(op, SHRINK_MASK, 0) & all & ~ellipsis & ~s.new_axes;
    s.ranges = all & ~ellipsis & ~s.new_axes & ~s.indices;

    for (uint32_t i = 0, present = s.ranges | s.indices; i < s.count; i++) {
        if (!has_bit(s.indices, i))
            continue;
        tn_value *index = has_bit((uint32_t)tn_tfl_int(op, BEGIN_MASK, 0), i)
                              ? tn_emit_scalar(e, TN_I64, 0)
                              : tn_tfl_element(e, tn_tfl_input(op, 1), i);
        x = TN_EMIT(e, GATHER, &(tn_gather_attrs){axis_of(&s, i, present)}, x, index);
        present &= ~(1U << i);
    }
    x = slice_ranges(op, &s, x);
    if (s.new_axes)
        x = TN_EMIT(e, UNSQUEEZE, NULL, x, list_axes(e, &s, s.new_axes, s.ranges | s.new_axes));
    return x;
}

/* ---- Splits ---- */

/* One part for each output; NULL on failure. */
static tn_value **split(const tfl_operator *op, tn_value *x, tn_value *sizes, int64_t axis) {
    tn_value **parts = tn_tfl_scratch(op, op->outputs.count, sizeof *parts);
    if (parts && op->outputs.count == 1)
        parts[0] = x;
    else if (parts)
        tn_emit_node(op->e, TN_OP_SPLIT, &(tn_axis_attrs){axis}, (tn_value *[]){x, sizes},
                     sizes ? 2 : 1, parts, op->outputs.count, NULL);
    return parts;
}

/* An axis that is not a constant cannot be Split's attribute, but it can be Slice's input. */
static void split_by_slices(const tfl_operator *op, tn_value *x, tn_value *sizes, tn_value *axis) {
    tn_emitter *e = op->e;
    tn_value *zero = TFL_INTS(e, 0);
    axis = TN_EMIT(e, RESHAPE, NULL, axis, TFL_INTS(e, 1));
    tn_value *length = TN_EMIT(e, GATHER, NULL, TN_EMIT(e, SHAPE, NULL, x), axis);
    if (sizes) {
        sizes = tn_tfl_cast(e, sizes, TN_I64);
        tn_value *given = TN_EMIT(e, REDUCE, NULL, TN_EMIT(e, MAX, NULL, sizes, zero));
        tn_value *rest = TN_EMIT(e, SUB, NULL, length, given);
        sizes = TN_EMIT(e, SELECT, NULL, TN_EMIT(e, LESS, NULL, sizes, zero), rest, sizes);
    } else {
        tn_value *count = TFL_INTS(e, op->outputs.count);
        sizes = TN_EMIT(e, EXPAND, NULL, TN_EMIT(e, DIV, NULL, length, count), count);
    }
    tn_value *start = zero;
    for (uint32_t i = 0; i < op->outputs.count && e->status == TN_OK; i++) {
        tn_value *end = TN_EMIT(e, ADD, NULL, start, tn_tfl_element(e, sizes, i));
        tn_tfl_set_output(op, i, TN_EMIT(e, SLICE, NULL, x, start, end, axis));
        start = end;
    }
}

enum {
    SPLIT_EVENLY,
    SPLIT_BY_SIZES
};

/* (axis, x) or (x, sizes, axis) */
static tn_value *lower_split(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* the number of outputs */
    const bool by_sizes = op->variant == SPLIT_BY_SIZES;
    const size_t axis_index = by_sizes ? 2 : 0;
    tn_value *x = tn_tfl_input(op, by_sizes ? 0 : 1);
    tn_value *sizes = by_sizes ? tn_tfl_input(op, 1) : NULL;
    tn_value *axis = tn_tfl_input(op, axis_index);
    if (!tn_is_constant(axis) || tn_tfl_list_length(op, axis_index, 1) != 1) {
        split_by_slices(op, x, sizes, axis);
        return NULL;
    }
    tn_value **parts = split(op, x, sizes, tn_value_integer(axis, 0));
    for (uint32_t i = 0; parts && i < op->outputs.count; i++)
        tn_tfl_set_output(op, i, parts[i]);
    return NULL;
}

static tn_value *lower_unpack(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* the number of outputs */
    const int64_t axis = tn_tfl_int(op, 1, 0);
    tn_value **parts = split(op, tn_tfl_input(op, 0), NULL, axis);
    tn_value *axes = TFL_INTS(op->e, axis);
    for (uint32_t i = 0; parts && i < op->outputs.count; i++)
        tn_tfl_set_output(op, i, TN_EMIT(op->e, SQUEEZE, NULL, parts[i], axes));
    return NULL;
}

const tfl_builtin tn_tfl_slicing[] = {
    TFL_BUILTIN(65, SLICE, lower_slice, 0),
    TFL_BUILTIN(45, STRIDED_SLICE, lower_strided_slice, 0),
    TFL_BUILTIN(105, REVERSE_V2, lower_reverse, 0),
    TFL_BUILTIN(49, SPLIT, lower_split, SPLIT_EVENLY),
    TFL_BUILTIN(102, SPLIT_V, lower_split, SPLIT_BY_SIZES),
    TFL_BUILTIN(88, UNPACK, lower_unpack, 0),
    {0},
};
