/* Grows a graph step by step. Small dimensions that repeat make a wrong axis fit, so that only the
 * values can tell. */
#include "random.h"

enum {
    MOST_STEPS = 14,
    MOST_ELEMENTS = 300
};

typedef struct grower {
    tn_builder *b;
    const tn_value *values[MOST_STEPS + 1];
    size_t count;
} grower;

static const tn_value *ints(grower *g, const int64_t *items, int32_t count) {
    const tn_type type = {.dtype = TN_I64, .shape = {1, {count}}};
    return tn_builder_constant(g->b, NULL, &type, items, (size_t)count * sizeof *items);
}

static const tn_value *one_int(grower *g, int64_t item) {
    return ints(g, &item, 1);
}

static const char *shape_text(const tn_shape *shape) {
    const char *text = "";
    for (int32_t i = 0; i < shape->rank; i++)
        text = test_format("%s%s%d", text, i ? "," : "", (int)shape->dims[i]);
    return text;
}

static const tn_value *weights(grower *g, tn_shape shape) {
    return test_constant(g->b, test_format("f32[%s] random", shape_text(&shape)));
}

static const tn_value *transpose(grower *g, const tn_value *x) {
    int64_t axes[TN_MAX_RANK] = {0};
    for (int32_t i = 0; i < x->shape.rank; i++) {
        const int32_t other = random_below(i + 1);
        axes[i] = axes[other];
        axes[other] = i;
    }
    return TEST_NODE(g->b, TRANSPOSE, NULL, x, ints(g, axes, x->shape.rank));
}

/* Merges two neighbouring axes or splits one, by a target that is constant or computed. */
static const tn_value *reshape(grower *g, const tn_value *x) {
    const int32_t rank = x->shape.rank, axis = random_below(rank);
    const bool merges = rank > 4 || (axis + 1 < rank && random_below(2));
    const int64_t part = x->shape.dims[axis] % 2 == 0 ? 2 : 1;
    const tn_value *shape = TEST_NODE(g->b, SHAPE, NULL, x), *target = ints(g, NULL, 0);
    if (merges && axis + 1 == rank)
        return x;
    for (int32_t i = 0; i < rank; i++) {
        const tn_value *next =
            i == axis         ? merges ? one_int(g, -1) : ints(g, (int64_t[]){part, -1}, 2)
                    : random_below(2) ? one_int(g, x->shape.dims[i])
                              : TEST_NODE(g->b, GATHER, NULL, shape, one_int(g, i));
        target = TEST_NODE(g->b, CONCAT, NULL, target, next);
        i += i == axis && merges;
    }
    tn_shape result = {0};
    for (int32_t i = 0; i < rank; i++) {
        if (i == axis && !merges)
            result.dims[result.rank++] = part;
        result.dims[result.rank++] = i != axis ? x->shape.dims[i]
                                     : merges  ? x->shape.dims[i] * x->shape.dims[i + 1]
                                               : x->shape.dims[i] / part;
        i += i == axis && merges;
    }
    /* The second tells the builder what the first gives. */
    return TEST_NODE(g->b, RESHAPE, NULL, TEST_NODE(g->b, RESHAPE, NULL, x, target),
                     ints(g, result.dims, result.rank));
}

static const tn_value *unary(grower *g, const tn_value *x) {
    static const tn_op ops[] = {TN_OP_TANH, TN_OP_RELU, TN_OP_NEG, TN_OP_SIGMOID};
    return test_add_node(g->b, ops[random_below(TN_LENGTH(ops))], NULL, NULL, &x, 1);
}

static bool broadcasts_into(const tn_shape *small, const tn_shape *large) {
    for (int32_t i = 1; i <= small->rank; i++)
        if (i > large->rank || (small->dims[small->rank - i] != 1 &&
                                small->dims[small->rank - i] != large->dims[large->rank - i]))
            return false;
    return true;
}

static const tn_value *binary(grower *g, const tn_value *x) {
    static const tn_op ops[] = {TN_OP_ADD, TN_OP_SUB, TN_OP_MUL, TN_OP_MAX};
    const tn_value *other = g->values[random_below((int64_t)g->count)];
    if (random_below(3) == 0)
        other = transpose(g, other);
    if (!broadcasts_into(&other->shape, &x->shape)) {
        tn_shape shape = {random_below(x->shape.rank + 1), {0}};
        for (int32_t i = 1; i <= shape.rank; i++)
            shape.dims[shape.rank - i] = random_below(2) ? 1 : x->shape.dims[x->shape.rank - i];
        other = weights(g, shape);
    }
    const int32_t side = random_below(2);
    const tn_value *inputs[] = {side ? x : other, side ? other : x};
    return test_add_node(g->b, ops[random_below(TN_LENGTH(ops))], NULL, NULL, inputs, 2);
}

static const tn_value *concat(grower *g, const tn_value *x) {
    const tn_axis_attrs attrs = {random_below(x->shape.rank)};
    const tn_value *other = g->values[random_below((int64_t)g->count)];
    return TEST_NODE(g->b, CONCAT, &attrs, x,
                     tn_shape_equal(&other->shape, &x->shape) ? other : unary(g, x));
}

static const tn_value *slice(grower *g, const tn_value *x) {
    const int32_t axis = random_below(x->shape.rank);
    return TEST_NODE(g->b, SLICE, NULL, x, one_int(g, random_below(x->shape.dims[axis])),
                     one_int(g, 99), one_int(g, axis));
}

static const tn_value *pad(grower *g, const tn_value *x) {
    int64_t pads[2 * TN_MAX_RANK] = {0};
    const tn_type type = {.dtype = TN_I64, .shape = {2, {x->shape.rank, 2}}};
    pads[random_below(2 * x->shape.rank)] = 1;
    return TEST_NODE(
        g->b, PAD, NULL, x,
        tn_builder_constant(g->b, NULL, &type, pads, 2 * (size_t)x->shape.rank * sizeof *pads));
}

static const tn_value *reduce(grower *g, const tn_value *x) {
    const tn_reduce_attrs attrs = {TN_REDUCE_MEAN, x->shape.rank < 3 || random_below(2)};
    return TEST_NODE(g->b, REDUCE, &attrs, x, one_int(g, random_below(x->shape.rank)));
}

static const tn_value *unsqueeze(grower *g, const tn_value *x) {
    return x->shape.rank > 4
               ? x
               : TEST_NODE(g->b, UNSQUEEZE, NULL, x, one_int(g, random_below(x->shape.rank + 1)));
}

static const tn_value *softmax(grower *g, const tn_value *x) {
    const tn_softmax_attrs attrs = {random_below(x->shape.rank), 1};
    return TEST_NODE(g->b, SOFTMAX, &attrs, x);
}

static const tn_value *layer(grower *g, const tn_value *x) {
    const int64_t channels = x->shape.dims[x->shape.rank - 1];
    if (x->shape.rank < 3 || x->shape.rank > 4 || random_below(3) == 0)
        return TEST_NODE(g->b, MAT_MUL, NULL, x,
                         weights(g, (tn_shape){2, {channels, 1 + random_below(3)}}));
    const tn_conv_attrs attrs = {
        .groups = 1,
        .padding = random_below(2) && x->shape.dims[1] > 1 ? TN_PADDING_EXPLICIT : TN_PADDING_SAME};
    tn_shape filter = {x->shape.rank, {random_below(2) ? channels : 2, 2, 1, 1}};
    filter.dims[filter.rank - 1] = channels;
    return TEST_NODE(g->b, CONV, &attrs, x, weights(g, filter));
}

static const tn_value *pattern(grower *g, const tn_value *x) {
    return random_pattern(g->b, x);
}

tn_model *random_graph(void) {
    typedef const tn_value *step_fn(grower *, const tn_value *);
    static step_fn *const operators[] = {
        transpose, transpose, transpose, reshape, unary,     binary,  binary, binary,
        concat,    slice,     pad,       reduce,  unsqueeze, softmax, layer,  layer,
    };
    /* Most graphs are a pattern or two with a neighbour; the rest move transposes a long way. */
    const bool has_patterns = random_below(5) > 0;
    const size_t steps = has_patterns ? 1 + (size_t)random_below(3) : MOST_STEPS;
    const tn_shape shape = {2 + random_below(3),
                            {1 + random_below(2), 1 + random_below(4), 2 + random_below(2), 2}};
    grower g = {.b = test_builder()};
    g.values[g.count++] = test_input(g.b, test_format("f32[%s]", shape_text(&shape)));
    while (g.count <= steps) {
        const tn_value *x =
            g.values[random_below(5) ? g.count - 1 : (size_t)random_below((int64_t)g.count)];
        step_fn *step = tn_value_count(x) > MOST_ELEMENTS ? slice
                        : has_patterns && random_below(4)
                            ? pattern
                            : operators[random_below(TN_LENGTH(operators))];
        const tn_value *y = step(&g, x);
        g.values[g.count++] = tn_value_count(y) > 0 ? y : x;
    }
    return test_finish(g.b, g.values[steps]);
}
