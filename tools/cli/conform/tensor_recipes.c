/* Recipes for element-wise operators, data movement and reductions. */
#include "draw.h"

static const conform_range positive = {0.25, 4}, within_one = {-0.95, 0.95}, above_one = {1, 4};

/* ---- Element-wise ---- */

static const tn_value *unary_over(conform_draw *d, conform_range range) {
    const tn_shape shape = draw_shape(d, 0, 4);
    return NODE(d, d->op, NULL, 4, draw_input(d, &shape, range));
}

static const tn_value *unary(conform_draw *d) {
    return unary_over(d, ANY_NUMBER);
}

static const tn_value *unary_positive(conform_draw *d) {
    return unary_over(d, d->op == TN_OP_ACOSH ? above_one : positive);
}

static const tn_value *unary_within_one(conform_draw *d) {
    return unary_over(d, within_one);
}

static const tn_value *clip(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 0, 4);
    return NODE(d, d->op, (&(tn_clip_attrs){-1, 2}), 4, draw_input(d, &shape, ANY_NUMBER));
}

/* The shape with some axes, chosen for good, of length 1, and perhaps some leading ones dropped. */
static tn_shape broadcast_from(conform_draw *d, const tn_shape *full) {
    const int32_t dropped = draw_chance(d, 3) ? (int32_t)draw_between(d, 0, full->rank) : 0;
    const bool whole = draw_chance(d, 2);
    tn_shape shape = {full->rank - dropped};
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = !whole && draw_chance(d, 2) ? 1 : full->dims[dropped + axis];
    return shape;
}

static const tn_value *binary_over(conform_draw *d, conform_range left, conform_range right,
                                   double spread) {
    const tn_shape full = draw_shape(d, 0, 5);
    const tn_shape a = draw_chance(d, 4) ? broadcast_from(d, &full) : full;
    const tn_shape b = broadcast_from(d, &full);
    const tn_shape row = {full.rank > 0, {full.dims[full.rank > 0 ? full.rank - 1 : 0]}};
    const tn_arithmetic_attrs attrs = {draw_chance(d, 2) ? 0 : (int32_t)draw_between(d, 1, 3)};
    const tn_value *x = draw_input(d, &a, left);
    const tn_value *y =
        draw_chance(d, 4) ? draw_constant(d, &row, right) : draw_input(d, &b, right);
    return NODE(d, d->op, tn_op_describe(d->op)->attrs_size ? &attrs : NULL, spread, x, y);
}

static const tn_value *binary(conform_draw *d) {
    return binary_over(d, ANY_NUMBER, ANY_NUMBER, 8);
}

static const tn_value *division(conform_draw *d) {
    return binary_over(d, d->op == TN_OP_POW ? above_one : ANY_NUMBER, above_one, 8);
}

static const tn_value *comparison(conform_draw *d) {
    return binary_over(d, ANY_NUMBER, ANY_NUMBER, 0);
}

/* Operands that all share one quantization. */
static const tn_value *alike(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 0, 4), other = broadcast_from(d, &shape);
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER), *y = draw_input_like(d, x, &other);
    const tn_value *operands[] = {x, y, x};
    if (d->op == TN_OP_SELECT)
        operands[0] = draw_plain_input(d, TN_BOOL, &shape, ANY_NUMBER);
    const tn_type type = cli_value_type(x);
    return draw_node_as(d, d->op, NULL, &type, 1, operands,
                        tn_op_describe(d->op)->max_inputs == 2 ? 2 : 3);
}

static const tn_value *cast(conform_draw *d) {
    static const tn_dtype types[] = {TN_F32, TN_F16, TN_I32, TN_I64, TN_U8, TN_BOOL};
    const tn_cast_attrs attrs = {types[draw_between(d, 0, LENGTH(types) - 1)]};
    const tn_shape shape = draw_shape(d, 0, 4);
    return NODE(d, d->op, &attrs, 0, draw_input(d, &shape, ANY_NUMBER));
}

static const tn_value *quantize(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 0, 4);
    const tn_value *x = draw_chance(d, 2) ? draw_plain_input(d, TN_F32, &shape, ANY_NUMBER)
                                          : draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, NULL, 4, x);
}

/* For an operator that takes one tensor and no attributes but its defaults. */
static const tn_value *bare(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 2, 4);
    return NODE(d, d->op, NULL, 0, draw_input(d, &shape, ANY_NUMBER));
}

/* ---- Movement ---- */

static const tn_value *view(conform_draw *d) {
    const tn_shape shape = {3, {1, draw_free_length(d, 1, 8), draw_channels(d)}};
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, NULL, 0, x,
                d->op == TN_OP_RESHAPE ? INTS(d, shape.dims[2], -1) : INTS(d, 0));
}

static const tn_value *transpose(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 1, 5);
    int64_t order[TN_MAX_RANK];
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        const int64_t other = draw_between(d, 0, axis);
        order[axis] = other == axis ? axis : order[other];
        order[other] = axis;
    }
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, NULL, 0, x, draw_ints(d, &(tn_shape){1, {shape.rank}}, order));
}

static const tn_value *concat(conform_draw *d) {
    tn_shape shape = draw_shape(d, 1, 4);
    const tn_axis_attrs attrs = {draw_between(d, 0, shape.rank - 1)};
    const tn_value *parts[3] = {draw_input(d, &shape, ANY_NUMBER)};
    for (size_t i = 1; i < LENGTH(parts); i++) {
        shape.dims[attrs.axis] = draw_channels(d);
        parts[i] = draw_chance(d, 4) ? draw_input(d, &shape, ANY_NUMBER)
                                     : draw_input_like(d, parts[0], &shape);
    }
    return draw_node(d, d->op, &attrs, 0, parts, LENGTH(parts));
}

static const tn_value *split(conform_draw *d) {
    tn_shape shape = draw_shape(d, 1, 4);
    const tn_axis_attrs attrs = {draw_between(d, 0, shape.rank - 1)};
    const int64_t first = draw_channels(d);
    shape.dims[attrs.axis] += first;
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER), *inputs[] = {x, INTS(d, first, -1)};
    return draw_node_as(d, d->op, &attrs, NULL, 2, inputs, LENGTH(inputs));
}

static const tn_value *slice(conform_draw *d) {
    static const int64_t steps[] = {1, 1, 1, 2, 3, -1, -2};
    const tn_shape shape = draw_shape(d, 1, 4), list = {1, {shape.rank}};
    int64_t numbers[3][TN_MAX_RANK];
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        const int64_t step = numbers[2][axis] = steps[draw_between(d, 0, LENGTH(steps) - 1)];
        numbers[0][axis] = step > 0 ? draw_between(d, 0, 1) : draw_between(d, -2, -1);
        numbers[1][axis] = draw_chance(d, 3) ? (step > 0 ? -1 : 0) : step * 1000;
    }
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, NULL, 0, x, draw_ints(d, &list, numbers[0]),
                draw_ints(d, &list, numbers[1]), NULL, draw_ints(d, &list, numbers[2]));
}

static const tn_value *update_slice(conform_draw *d) {
    const tn_shape shape = {2, {draw_free_length(d, 3, 4), 9}};
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    const tn_value *update = draw_input_like(d, x, &(tn_shape){2, {2, draw_between(d, 1, 9)}});
    return NODE(d, d->op, NULL, 0, x, update,
                draw_plain_input(d, TN_I32, &(tn_shape){1, {2}}, (conform_range){-2, 9}));
}

static const tn_value *pad(conform_draw *d) {
    const tn_pad_attrs attrs = {draw_chance(d, 2) ? 0 : (int32_t)draw_between(d, 1, TN_PAD_WRAP)};
    tn_shape shape = draw_shape(d, 1, 4);
    int64_t pads[2 * TN_MAX_RANK];
    for (int32_t i = 0; i < 2 * shape.rank; i++) {
        pads[i] = draw_between(d, 0, 2);
        shape.dims[i / 2] += attrs.mode != TN_PAD_CONSTANT;
    }
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, &attrs, 0, x, draw_ints(d, &(tn_shape){2, {shape.rank, 2}}, pads));
}

static const tn_value *repeat(conform_draw *d) {
    const tn_shape shape = {3, {draw_free_length(d, 1, 4), 1, draw_channels(d)}};
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, NULL, 0, x, INTS(d, 1, 3, d->op == TN_OP_TILE ? 2 : 1));
}

static const tn_value *range(conform_draw *d) {
    const tn_value *start = draw_input(d, &(tn_shape){0}, (conform_range){-4, 0});
    const tn_value *limit = draw_input(d, &(tn_shape){0}, (conform_range){1, 30});
    return NODE(d, d->op, NULL, 0, start, limit, draw_constant(d, &(tn_shape){0}, above_one));
}

/* Indices from -3 to 2 suit every axis of this. */
static const tn_value *indexable(conform_draw *d, int64_t channels) {
    return draw_input(d, &(tn_shape){3, {draw_free_length(d, 3, 3), 3, channels}}, ANY_NUMBER);
}

static const tn_value *indices(conform_draw *d, const tn_shape *shape) {
    return draw_plain_input(d, draw_chance(d, 2) ? TN_I32 : TN_I64, shape, (conform_range){-3, 2});
}

static const tn_value *gather(conform_draw *d) {
    const int64_t channels = draw_channels(d) + 2;
    const tn_gather_attrs attrs = {draw_between(d, 0, 2)};
    const tn_value *x = indexable(d, channels);
    const tn_shape shape = draw_shape(d, 0, 2);
    return NODE(d, d->op, &attrs, 0, x, indices(d, &shape));
}

static const tn_value *by_elements(conform_draw *d) {
    const tn_shape shape = {3, {2, 3, draw_channels(d)}};
    const tn_value *x = indexable(d, shape.dims[2]), *places = indices(d, &shape);
    const bool scatters = d->op == TN_OP_SCATTER_ELEMENTS;
    return NODE(d, d->op, NULL, 0, x, places, scatters ? draw_input_like(d, x, &shape) : NULL);
}

static const tn_value *by_coordinates(conform_draw *d) {
    const tn_shape updates = {2, {draw_free_length(d, 1, 5), draw_channels(d)}};
    const tn_value *x = indexable(d, updates.dims[1]);
    const tn_value *places = indices(d, &(tn_shape){2, {updates.dims[0], 2}});
    const bool scatters = d->op == TN_OP_SCATTER_ND;
    return NODE(d, d->op, NULL, 0, x, places, scatters ? draw_input_like(d, x, &updates) : NULL);
}

static const tn_value *one_hot(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 0, 2);
    const tn_value *places = indices(d, &shape), *on = draw_constant(d, &(tn_shape){0}, above_one);
    return NODE(d, d->op, NULL, 0, places, INTS(d, 5), on, draw_input_like(d, on, &(tn_shape){0}));
}

static const tn_value *reverse_sequence(conform_draw *d) {
    const tn_shape shape = {3, {draw_free_length(d, 1, 3), 5, draw_channels(d)}};
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    return NODE(
        d, d->op, NULL, 0, x,
        draw_plain_input(d, TN_I32, &(tn_shape){1, {shape.dims[0]}}, (conform_range){0, 5}));
}

static const tn_value *blocks(conform_draw *d) {
    const int64_t height = 2 * draw_free_length(d, 1, 3), width = 2 * draw_free_length(d, 1, 3);
    const tn_value *x =
        draw_input(d, &(tn_shape){4, {4, height, width, 4 * draw_channels(d)}}, ANY_NUMBER);
    if (tn_op_describe(d->op)->max_inputs == 1)
        return NODE(d, d->op, (&(tn_depth_attrs){2, draw_chance(d, 2)}), 0, x);
    return NODE(d, d->op, NULL, 0, x, INTS(d, 2, 2),
                draw_ints(d, &(tn_shape){2, {2, 2}}, (int64_t[]){1, 1, 0, 2}));
}

/* ---- Reductions ---- */

static const tn_value *reduce(conform_draw *d) {
    const tn_shape shape = draw_shape(d, 1, 4);
    const tn_reduce_attrs attrs = {(int32_t)draw_between(d, 0, TN_REDUCE_MIN), draw_chance(d, 2)};
    const int64_t first = draw_between(d, 0, shape.rank - 1),
                  second = draw_between(d, -shape.rank, -1);
    const tn_value *x =
        draw_input(d, &shape, attrs.kind == TN_REDUCE_PRODUCT ? within_one : ANY_NUMBER);
    const tn_value *inputs[] = {x, INTS(d, first, second)};
    const tn_type same = cli_value_type(x);
    if (attrs.kind == TN_REDUCE_MAX || attrs.kind == TN_REDUCE_MIN)
        return draw_node_as(d, d->op, &attrs, &same, 1, inputs, LENGTH(inputs));
    return draw_node(d, d->op, &attrs, 6, inputs, LENGTH(inputs));
}

/* The second input is an axis, or for TopK a count. */
static const tn_value *along_axis(conform_draw *d) {
    tn_shape shape = draw_shape(d, 2, 4);
    shape.dims[shape.rank - 1] += 3;
    const int64_t number = draw_between(d, 0, shape.rank - 1);
    const tn_value *x = draw_input(d, &shape, ANY_NUMBER);
    return NODE(d, d->op, NULL, 0, x, draw_ints(d, &(tn_shape){0}, &number));
}

#define ROW(OP, recipe)                                                                            \
    { TN_OP_##OP, recipe }

/* clang-format off */
const conform_row conform_tensor_rows[] = {
    ROW(ABS, unary), ROW(NEG, unary), ROW(SIGN, unary), ROW(FLOOR, unary), ROW(CEIL, unary),
    ROW(ROUND, unary), ROW(SQUARE, unary), ROW(EXP, unary), ROW(SIN, unary), ROW(COS, unary),
    ROW(ATAN, unary), ROW(SINH, unary), ROW(COSH, unary), ROW(TANH, unary), ROW(ASINH, unary),
    ROW(ERF, unary), ROW(NOT, unary), ROW(RELU, unary), ROW(SIGMOID, unary), ROW(SOFTPLUS, unary),
    ROW(SILU, unary), ROW(HARD_SWISH, unary), ROW(LEAKY_RELU, unary), ROW(ELU, unary),
    ROW(HARD_SIGMOID, unary), ROW(GELU, unary), ROW(CLIP, clip),
    ROW(SQRT, unary_positive), ROW(RSQRT, unary_positive), ROW(RECIPROCAL, unary_positive),
    ROW(LOG, unary_positive), ROW(ACOSH, unary_positive),
    ROW(TAN, unary_within_one), ROW(ASIN, unary_within_one), ROW(ACOS, unary_within_one),
    ROW(ATANH, unary_within_one),

    ROW(ADD, binary), ROW(SUB, binary), ROW(MUL, binary), ROW(SQUARED_DIFFERENCE, binary),
    ROW(PRELU, binary), ROW(ATAN2, binary), ROW(AND, binary), ROW(OR, binary), ROW(XOR, binary),
    ROW(DIV, division), ROW(POW, division), ROW(FLOOR_DIV, division), ROW(MOD, division),
    ROW(REM, division), ROW(SHIFT_LEFT, division), ROW(SHIFT_RIGHT, division),
    ROW(EQUAL, comparison), ROW(NOT_EQUAL, comparison), ROW(LESS, comparison),
    ROW(LESS_EQUAL, comparison), ROW(GREATER, comparison), ROW(GREATER_EQUAL, comparison),
    ROW(MAX, alike), ROW(MIN, alike), ROW(SELECT, alike), ROW(ADD_N, alike),
    ROW(CAST, cast), ROW(QUANTIZE, quantize), ROW(DEQUANTIZE, bare), ROW(DYNAMIC_QUANTIZE, bare),

    ROW(IDENTITY, bare), ROW(RESHAPE, view), ROW(SQUEEZE, view), ROW(UNSQUEEZE, view),
    ROW(TRANSPOSE, transpose), ROW(CONCAT, concat), ROW(SPLIT, split), ROW(SLICE, slice),
    ROW(UPDATE_SLICE, update_slice), ROW(PAD, pad), ROW(TILE, repeat), ROW(EXPAND, repeat),
    ROW(RANGE, range), ROW(GATHER, gather), ROW(GATHER_ELEMENTS, by_elements),
    ROW(SCATTER_ELEMENTS, by_elements), ROW(GATHER_ND, by_coordinates),
    ROW(SCATTER_ND, by_coordinates), ROW(ONE_HOT, one_hot), ROW(REVERSE_SEQUENCE, reverse_sequence),
    ROW(TRIANGLE, bare), ROW(DEPTH_TO_SPACE, blocks), ROW(SPACE_TO_DEPTH, blocks),
    ROW(SPACE_TO_BATCH, blocks), ROW(BATCH_TO_SPACE, blocks),

    ROW(REDUCE, reduce), ROW(ARG_REDUCE, along_axis), ROW(CUMULATE, along_axis),
    ROW(TOP_K, along_axis), ROW(NON_ZERO, bare), ROW(UNIQUE, bare),
    {0},
};
/* clang-format on */
