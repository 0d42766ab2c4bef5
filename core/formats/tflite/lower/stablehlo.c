/* The StableHLO operators that converters leave where no builtin fits. */
#include "formats/tflite/lowering.h"

/* ---- Options and bodies ---- */

typedef struct axis_list {
    int64_t items[2 * TN_MAX_RANK];
    size_t count;
} axis_list;

/* Every item lies from `least` to `most`. */
static axis_list read_list(const tfl_operator *op, uint32_t slot, int64_t least, int64_t most) {
    const tn_flat_vector stored = tn_tfl_list(op, slot, TN_I64);
    axis_list list = {0};
    for (; list.count < stored.count; list.count++) {
        const int64_t item = tn_flat_integer_at(stored, (int64_t)list.count);
        if (list.count == TN_LENGTH(list.items) || item < least || item > most) {
            tn_tfl_fail(op, TN_ERROR_MODEL, "option %u is out of range", (unsigned)slot);
            return (axis_list){0};
        }
        list.items[list.count] = item;
    }
    return list;
}

static int64_t item_or(const axis_list *list, size_t index, int64_t fallback) {
    return index < list->count ? list->items[index] : fallback;
}

/* -1 if it is not there. */
static int32_t find(const axis_list *list, int64_t item) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == item)
            return (int32_t)i;
    return -1;
}

typedef struct combiner {
    tn_op op;
    tn_reduction reduction;
    tn_scatter_mode mode;
} combiner;

/* What the subgraph in that slot makes of two scalars. With no `op`, it gives the second. */
static combiner read_combiner(const tfl_operator *op, uint32_t slot) {
    static const combiner known[] = {
        {TN_OP_ADD, TN_REDUCE_SUM, TN_SCATTER_ADD}, {TN_OP_MUL, TN_REDUCE_PRODUCT, TN_SCATTER_MUL},
        {TN_OP_MAX, TN_REDUCE_MAX, TN_SCATTER_MAX}, {TN_OP_MIN, TN_REDUCE_MIN, TN_SCATTER_MIN},
        {TN_OP_OR, TN_REDUCE_MAX, TN_SCATTER_MAX},  {TN_OP_AND, TN_REDUCE_MIN, TN_SCATTER_MIN},
    };
    tfl_reader *reader = op->scope->reader;
    const tn_graph *body =
        tn_tfl_read_body(reader, tn_tfl_int(op, slot, 0),
                         (const tfl_slot[]){{tn_emit_scalar(op->e, tn_tfl_output_dtype(op, 0), 0)},
                                            {tn_emit_scalar(op->e, tn_tfl_output_dtype(op, 0), 0)}},
                         2);
    if (body && body->output_count == 1 && body->outputs[0] == body->inputs[1])
        return (combiner){.mode = TN_SCATTER_REPLACE};
    const tn_node *node = body && body->output_count == 1 ? body->outputs[0]->producer : NULL;
    const bool takes_both = node && node->input_count == 2 && node->inputs[0] != node->inputs[1] &&
                            body->node_count == 1 && !tn_is_constant(node->inputs[0]) &&
                            !tn_is_constant(node->inputs[1]);
    for (size_t i = 0; takes_both && i < TN_LENGTH(known); i++) {
        const bool is_logical = node->op == TN_OP_OR || node->op == TN_OP_AND;
        const bool is_clamped = (node->op == TN_OP_ADD || node->op == TN_OP_MUL) &&
                                ((const tn_arithmetic_attrs *)node->attrs)->activation;
        if (node->op == known[i].op && !is_clamped &&
            (!is_logical || node->outputs[0]->dtype == TN_BOOL))
            return known[i];
    }
    tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "its body must be one sum, product, minimum or maximum");
    return known[0];
}

/* ---- Pad and ReduceWindow ---- */

/* `gaps` go between the elements of each axis, and then a pair of `pads` around it. */
static tn_value *spread_and_pad(const tfl_operator *op, tn_value *x, tn_value *fill,
                                const int64_t *gaps, const int64_t *pads) {
    tn_emitter *e = op->e;
    const int32_t rank = tn_tfl_input_shape(op, 0).rank;
    bool padded = false;
    for (int32_t axis = 0; axis < rank; axis++) {
        if (gaps[axis] > 0)
            x = tn_tfl_dilate(e, x, axis - rank, tn_emit_scalar(e, TN_I64, (double)gaps[axis] + 1),
                              fill);
        padded |= pads[2 * axis] || pads[2 * axis + 1];
    }
    if (!padded)
        return x;
    tn_value *pairs =
        TN_EMIT(e, RESHAPE, NULL, tn_tfl_ints(e, pads, 2 * (size_t)rank), TFL_INTS(e, rank, 2));
    return TN_EMIT(e, PAD, NULL, x, pairs, fill);
}

static tn_value *plain_input(const tfl_operator *op, size_t index) {
    return tn_tfl_relabel(op->e, tn_tfl_input(op, index), NULL);
}

static tn_value *scalar_input(const tfl_operator *op, size_t index) {
    return TN_EMIT(op->e, RESHAPE, NULL, plain_input(op, index), tn_tfl_ints(op->e, NULL, 0));
}

static tn_value *lower_pad(const tfl_operator *op) {
    const axis_list before = read_list(op, 0, INT32_MIN, INT32_MAX);
    const axis_list after = read_list(op, 1, INT32_MIN, INT32_MAX);
    const axis_list gaps = read_list(op, 2, 0, INT32_MAX);
    int64_t pads[2 * TN_MAX_RANK];
    for (size_t i = 0; i < TN_LENGTH(pads); i++)
        pads[i] = (i % 2 ? after : before).items[i / 2];
    return spread_and_pad(op, plain_input(op, 0), scalar_input(op, 1), gaps.items, pads);
}

typedef struct window {
    int64_t sizes[TN_MAX_RANK], strides[TN_MAX_RANK], dilations[TN_MAX_RANK];
} window;

static bool moves(const window *w, int32_t axis) {
    return w->sizes[axis] != 1 || w->strides[axis] != 1;
}

/* NULL unless the window is that of a pool, which backends have kernels for. */
static tn_value *as_pool(tn_emitter *e, tn_value *x, int32_t rank, const window *w,
                         tn_reduction kind) {
    if (x->dtype != TN_F32 || rank < 3 || rank > 5 || moves(w, 0) || moves(w, rank - 1) ||
        (kind != TN_REDUCE_MAX && kind != TN_REDUCE_SUM))
        return NULL;
    const size_t spatial = (size_t)rank - 2;
    const tn_pool_attrs attrs = {{w->sizes + 1, spatial},
                                 {w->strides + 1, spatial},
                                 {w->dilations + 1, spatial},
                                 .kind = kind == TN_REDUCE_MAX ? TN_POOL_MAX : TN_POOL_AVERAGE};
    double taps = 1;
    for (size_t i = 0; i < spatial; i++)
        taps *= (double)attrs.kernel.items[i];
    tn_value *y = TN_EMIT(e, POOL, &attrs, x);
    return kind == TN_REDUCE_MAX ? y : TFL_BY_NUMBER(e, MUL, y, taps);
}

static tn_value *lower_reduce_window(const tfl_operator *op) {
    enum {
        SIZES,
        STRIDES,
        SPREADS,
        DILATIONS,
        PADS,
        BODY
    };
    tn_emitter *e = op->e;
    axis_list lists[PADS + 1];
    for (uint32_t slot = SIZES; slot <= PADS; slot++)
        lists[slot] = read_list(op, slot, slot == PADS ? INT32_MIN : 1, INT32_MAX);
    window w;
    int64_t gaps[TN_MAX_RANK];
    for (size_t i = 0; i < TN_MAX_RANK; i++) {
        w.sizes[i] = item_or(&lists[SIZES], i, 1);
        w.strides[i] = item_or(&lists[STRIDES], i, 1);
        w.dilations[i] = item_or(&lists[DILATIONS], i, 1);
        gaps[i] = item_or(&lists[SPREADS], i, 1) - 1;
    }
    const combiner body = read_combiner(op, BODY);
    if (!body.op)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "its body must combine both its inputs");
    const int32_t rank = tn_tfl_input_shape(op, 0).rank;
    tn_value *first = scalar_input(op, 1);
    tn_value *x = spread_and_pad(op, plain_input(op, 0), first, gaps, lists[PADS].items);
    tn_value *pooled = as_pool(e, x, rank, &w, body.reduction);
    for (int32_t axis = 0; !pooled && axis < rank; axis++) {
        tn_value *const numbers[] = {tn_emit_scalar(e, TN_I64, (double)w.sizes[axis]),
                                     tn_emit_scalar(e, TN_I64, (double)w.strides[axis]),
                                     tn_emit_scalar(e, TN_I64, (double)w.dilations[axis])};
        if (moves(&w, axis))
            x = tn_tfl_reduce_windows(e, x, axis, body.reduction, numbers);
    }
    return tn_emit(e, body.op, NULL, NULL, TN_LIST(tn_value *, pooled ? pooled : x, first));
}

/* ---- Gather and Scatter ----
 *
 * Both name boxes in an operand by their first corners. The axes that every box covers whole go
 * last, and the others become one. A box is then a list of rows. */

typedef struct boxes {
    /* What the options say. */
    axis_list box_axes; /* of the result or the updates */
    axis_list dropped;  /* the operand's axes that have no such axis */
    axis_list indexed;  /* the operand's axis for each number of a corner */
    int64_t corner_axis;
    int64_t sizes[TN_MAX_RANK];
    /* What follows. */
    int32_t rank, batch_rank, cut_count;
    int64_t order[TN_MAX_RANK]; /* of the operand's axes, with those that boxes cut first */
    axis_list layout;           /* of the result's axes: the batch, and then as in `order` */
    tn_value *corners;          /* i64 [boxes, numbers] */
    tn_value *batch_shape;
    tn_value *shape, *rows; /* of the operand in `order`; and it as [rows, whole axes...] */
} boxes;

static tn_value *shape_part(tn_emitter *e, tn_value *shape, int64_t start, int64_t end) {
    return tn_tfl_slice(e, shape, 0, start, end);
}

static tn_value *product(tn_emitter *e, tn_value *list) {
    return TN_EMIT(e, REDUCE, (&(tn_reduce_attrs){TN_REDUCE_PRODUCT, true}), list);
}

static tn_value *undo_transpose(tn_emitter *e, tn_value *x, const int64_t *order, size_t count) {
    int64_t inverse[2 * TN_MAX_RANK] = {0};
    for (size_t i = 0; i < count; i++)
        inverse[order[i]] = (int64_t)i;
    return TN_EMIT(e, TRANSPOSE, NULL, x, tn_tfl_ints(e, inverse, count));
}

static void read_corners(const tfl_operator *op, boxes *b) {
    tn_emitter *e = op->e;
    const int32_t rank = tn_tfl_input_shape(op, 1).rank;
    tn_value *corners = tn_tfl_cast(e, plain_input(op, 1), TN_I64);
    b->batch_rank = rank - (b->corner_axis < rank);
    if (b->corner_axis >= rank)
        corners = tn_tfl_unsqueeze(e, corners, -1);
    int64_t order[TN_MAX_RANK + 1];
    for (int32_t i = 0; i < b->batch_rank; i++)
        order[i] = i + (i >= b->corner_axis);
    order[b->batch_rank] = b->corner_axis;
    corners =
        TN_EMIT(e, TRANSPOSE, NULL, corners, tn_tfl_ints(e, order, (size_t)b->batch_rank + 1));
    b->batch_shape = shape_part(e, TN_EMIT(e, SHAPE, NULL, corners), 0, -1);
    b->corners = TN_EMIT(e, RESHAPE, NULL, corners,
                         TN_EMIT(e, CONCAT, NULL, product(e, b->batch_shape),
                                 TFL_INTS(e, (int64_t)b->indexed.count)));
}

/* The place of one of the operand's axes among those that a box keeps. */
static size_t kept_place(const boxes *b, int64_t axis) {
    size_t place = 0;
    for (int64_t earlier = 0; earlier < axis; earlier++)
        place += find(&b->dropped, earlier) < 0;
    return place;
}

static bool arrange(const tfl_operator *op, boxes *b, tn_value *x) {
    tn_emitter *e = op->e;
    const tn_shape shape = tn_tfl_input_shape(op, 0);
    b->rank = shape.rank;
    read_corners(op, b);
    const size_t result_rank = (size_t)b->batch_rank + b->box_axes.count;
    for (int64_t axis = 0; axis < (int64_t)result_rank && result_rank <= TN_MAX_RANK; axis++)
        if (find(&b->box_axes, axis) < 0)
            b->layout.items[b->layout.count++] = axis;
    if (kept_place(b, b->rank) != b->box_axes.count || b->layout.count != (size_t)b->batch_rank ||
        result_rank > TN_MAX_RANK) {
        tn_tfl_fail(op, TN_ERROR_MODEL, "its lists of axes do not fit its inputs");
        return false;
    }
    int32_t count = 0;
    for (int pass = 0; pass < 2; pass++) {
        b->cut_count = count;
        for (int32_t axis = 0; axis < b->rank; axis++) {
            const bool kept = find(&b->dropped, axis) < 0;
            const bool whole = kept && find(&b->indexed, axis) < 0 &&
                               (b->sizes[axis] < 0 || b->sizes[axis] == shape.dims[axis]);
            if (whole == (pass == 1))
                b->order[count++] = axis;
            if (whole == (pass == 1) && kept)
                b->layout.items[b->layout.count++] = b->box_axes.items[kept_place(b, axis)];
        }
    }
    x = TN_EMIT(e, TRANSPOSE, NULL, x, tn_tfl_ints(e, b->order, (size_t)b->rank));
    b->shape = TN_EMIT(e, SHAPE, NULL, x);
    b->rows = TN_EMIT(e, RESHAPE, NULL, x,
                      TN_EMIT(e, CONCAT, NULL, product(e, shape_part(e, b->shape, 0, b->cut_count)),
                              shape_part(e, b->shape, b->cut_count, b->rank)));
    return e->status == TN_OK;
}

/* The rows of all the boxes, as one list. With `clamps` a box is moved to lie within the operand.
 * Otherwise a row that lies outside is negative. */
static tn_value *list_rows(tn_emitter *e, const boxes *b, bool clamps) {
    tn_value *count = shape_part(e, TN_EMIT(e, SHAPE, NULL, b->corners), 0, 1);
    tn_value *origin = tn_tfl_fill(e, TN_I64, 0, TN_EMIT(e, CONCAT, NULL, count, TFL_INTS(e, 1)));
    tn_value *rows = origin;
    for (int32_t i = 0; i < b->cut_count; i++) {
        const int32_t number = find(&b->indexed, b->order[i]);
        const double size = (double)b->sizes[b->order[i]];
        tn_value *length = tn_tfl_element(e, b->shape, i);
        tn_value *start = number < 0 ? origin : tn_tfl_slice(e, b->corners, 1, number, number + 1);
        if (clamps)
            start = TFL_BY_NUMBER(
                e, MAX, TN_EMIT(e, MIN, NULL, start, TFL_BY_NUMBER(e, SUB, length, size)), 0);
        tn_value *places =
            TN_EMIT(e, ADD, NULL, start, tn_tfl_count_to(e, tn_emit_scalar(e, TN_I64, size)));
        places = tn_tfl_unsqueeze(e, places, 1);
        rows = TN_EMIT(e, ADD, NULL, TN_EMIT(e, MUL, NULL, tn_tfl_unsqueeze(e, rows, 2), length),
                       places);
        if (!clamps) {
            tn_value *inside = TN_EMIT(e, AND, NULL, TFL_BY_NUMBER(e, GREATER_EQUAL, places, 0),
                                       TN_EMIT(e, LESS, NULL, places, length));
            rows = TN_EMIT(e, SELECT, NULL, inside, rows, tn_emit_scalar(e, TN_I64, -1));
        }
        rows = TN_EMIT(e, RESHAPE, &(tn_reshape_attrs){true}, rows, TFL_INTS(e, 0, -1));
    }
    return TN_EMIT(e, RESHAPE, NULL, rows, TFL_INTS(e, -1));
}

/* The lists of axes start in that slot. */
static boxes read_boxes(const tfl_operator *op, uint32_t slot) {
    boxes b = {read_list(op, slot, 0, TN_MAX_RANK - 1), read_list(op, slot + 1, 0, TN_MAX_RANK - 1),
               read_list(op, slot + 2, 0, TN_MAX_RANK - 1), tn_tfl_option(op, slot + 3, TN_I64, 0)};
    if (b.corner_axis < 0 || b.corner_axis > tn_tfl_input_shape(op, 1).rank)
        tn_tfl_fail(op, TN_ERROR_MODEL, "index_vector_dim is out of range");
    return b;
}

static tn_value *lower_gather(const tfl_operator *op) {
    enum {
        SIZES = 4,
        ARE_SORTED
    };
    tn_emitter *e = op->e;
    tn_tfl_dismiss(op, ARE_SORTED);
    boxes b = read_boxes(op, 0);
    const axis_list sizes = read_list(op, SIZES, 0, INT32_MAX);
    memcpy(b.sizes, sizes.items, sizeof b.sizes);
    if (e->status != TN_OK || !arrange(op, &b, plain_input(op, 0)))
        return NULL;
    axis_list box = {0};
    for (int32_t i = 0; i < b.cut_count; i++)
        if (find(&b.dropped, b.order[i]) < 0)
            box.items[box.count++] = b.sizes[b.order[i]];
    tn_value *shape = TN_EMIT(e, CONCAT, NULL, b.batch_shape, tn_tfl_ints(e, box.items, box.count),
                              shape_part(e, b.shape, b.cut_count, b.rank));
    tn_value *y =
        TN_EMIT(e, RESHAPE, NULL, TN_EMIT(e, GATHER, NULL, b.rows, list_rows(e, &b, true)), shape);
    return undo_transpose(e, y, b.layout.items, b.layout.count);
}

/* Updates that lie outside the operand go to an extra first row. */
static tn_value *lower_scatter(const tfl_operator *op) {
    enum {
        ARE_SORTED = 0,
        ARE_UNIQUE = 5,
        BODY
    };
    tn_emitter *e = op->e;
    tn_tfl_dismiss(op, ARE_SORTED);
    tn_tfl_dismiss(op, ARE_UNIQUE);
    boxes b = read_boxes(op, 1);
    const tn_scatter_nd_attrs attrs = {read_combiner(op, BODY).mode};
    const tn_shape given = tn_tfl_input_shape(op, 2);
    for (int32_t axis = 0; axis < TN_MAX_RANK; axis++)
        b.sizes[axis] = find(&b.dropped, axis) >= 0
                            ? 1
                            : given.dims[item_or(&b.box_axes, kept_place(&b, axis), 0)];
    if (e->status != TN_OK || !arrange(op, &b, plain_input(op, 0)))
        return NULL;
    tn_value *rows = TFL_BY_NUMBER(e, ADD, TFL_BY_NUMBER(e, MAX, list_rows(e, &b, false), -1), 1);
    tn_value *row_shape = shape_part(e, b.shape, b.cut_count, b.rank);
    tn_value *updates = TN_EMIT(e, TRANSPOSE, NULL, plain_input(op, 2),
                                tn_tfl_ints(e, b.layout.items, b.layout.count));
    updates = TN_EMIT(e, RESHAPE, NULL, updates,
                      TN_EMIT(e, CONCAT, NULL, TN_EMIT(e, SHAPE, NULL, rows), row_shape));
    tn_value *extra =
        tn_tfl_fill(e, b.rows->dtype, 0, TN_EMIT(e, CONCAT, NULL, TFL_INTS(e, 1), row_shape));
    tn_value *y = TN_EMIT(e, SCATTER_ND, &attrs, TN_EMIT(e, CONCAT, NULL, extra, b.rows),
                          tn_tfl_unsqueeze(e, rows, 1), updates);
    y = TN_EMIT(e, RESHAPE, NULL, tn_tfl_slice(e, y, 0, 1, INT64_MAX), b.shape);
    return undo_transpose(e, y, b.order, (size_t)b.rank);
}

static tn_value *lower_binary(const tfl_operator *op) {
    tn_value *a = tn_tfl_input(op, 0);
    return tn_tfl_result(op, (tn_op)op->variant, NULL, TN_LIST(tn_value *, a, tn_tfl_input(op, 1)));
}

const tfl_builtin tn_tfl_stablehlo[] = {
    TFL_BUILTIN(163, STABLEHLO_ADD, lower_binary, TN_OP_ADD),
    TFL_BUILTIN(165, STABLEHLO_MULTIPLY, lower_binary, TN_OP_MUL),
    TFL_BUILTIN(166, STABLEHLO_MAXIMUM, lower_binary, TN_OP_MAX),
    TFL_BUILTIN(181, STABLEHLO_MINIMUM, lower_binary, TN_OP_MIN),
    TFL_BUILTIN(176, STABLEHLO_AND, lower_binary, TN_OP_AND),
    TFL_BUILTIN(183, STABLEHLO_OR, lower_binary, TN_OP_OR),
    TFL_BUILTIN(207, STABLEHLO_SHIFT_LEFT, lower_binary, TN_OP_SHIFT_LEFT),
    TFL_BUILTIN(195, STABLEHLO_PAD, lower_pad, 0),
    TFL_BUILTIN(198, STABLEHLO_REDUCE_WINDOW, lower_reduce_window, 0),
    TFL_BUILTIN(201, STABLEHLO_GATHER, lower_gather, 0),
    TFL_BUILTIN(190, STABLEHLO_SCATTER, lower_scatter, 0),
    TFL_BUILTIN(191, STABLEHLO_COMPARE, tn_tfl_lower_compare, 0),
    TFL_BUILTIN(199, STABLEHLO_SORT, tn_tfl_lower_sort, 0),
    TFL_BUILTIN(204, STABLEHLO_RNG_BIT_GENERATOR, tn_tfl_lower_random_bits, 0),
    {0},
};
