/* Tells from a model's last steps what its output is, and where its classes lie.
 *
 * An output is probabilities if it cannot leave 0..1, whatever follows the softmax or the sigmoid:
 * a clip, a resize, the mean of two heads. Classes are followed as a count and a stride among the
 * elements, which a reshape leaves as they are. */
#include "passes/match.h"
#include "train/formula.h"
#include "train/trainer.h"

#include <math.h>

enum {
    MOST_STEPS = 256 /* that are looked at */
};

#define SLACK 1e-4 /* for an epsilon that is added to a probability */

typedef struct range {
    double low, high;
} range;

typedef struct finding {
    range range;
    tn_class_axis classes; /* a count of 0 if they are not known */
    bool competing;        /* they came from a softmax over those classes */
    bool logarithmic;      /* and are the logarithms of its shares */
} finding;

static const finding unknown = {{-INFINITY, INFINITY}};

tn_class_axis tn_classes_along(const tn_shape *shape, int32_t axis) {
    if (axis < 0)
        return (tn_class_axis){1, 1};
    return (tn_class_axis){(size_t)shape->dims[axis],
                           (size_t)count_between(shape, axis + 1, shape->rank)};
}

int32_t tn_axis_of_classes(const tn_shape *shape, tn_class_axis classes) {
    int32_t axis = shape->rank;
    while (axis-- > 0) {
        const tn_class_axis along = tn_classes_along(shape, axis);
        if (along.count == classes.count && along.stride == classes.stride)
            break;
    }
    return axis < 0 ? -1 : axis;
}

static bool is_share(range r) {
    return r.low >= -SLACK && r.high <= 1 + SLACK;
}

static range clamped(range r, tn_clip_attrs limits) {
    return (range){fmin(fmax(r.low, limits.min), limits.max),
                   fmin(fmax(r.high, limits.min), limits.max)};
}

/* Each of these operators is monotonic in either operand, so its extremes are at the corners. */
static range combined(tn_op op, range a, range b) {
    range r = {INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        const double x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;
        const double z = op == TN_OP_ADD   ? x + y
                         : op == TN_OP_SUB ? x - y
                         : op == TN_OP_MUL ? x * y
                         : op == TN_OP_MIN ? fmin(x, y)
                         : op == TN_OP_MAX ? fmax(x, y)
                         : b.low > 0       ? x / y
                                           : NAN;
        if (isnan(z))
            return unknown.range;
        r = (range){fmin(r.low, z), fmax(r.high, z)};
    }
    return r;
}

/* Where an axis of the input is in the output; -1 if it is gone, or has another length. */
static int32_t axis_after(const tn_node *node, const tn_shape *from, int32_t axis) {
    const tn_shape *to = &node->outputs[0]->shape;
    int64_t order[TN_MAX_RANK];
    size_t count = 0;
    if (node->op == TN_OP_TRANSPOSE && !tn_node_input(node, 1))
        return from->rank - 1 - axis;
    if (node->op == TN_OP_TRANSPOSE) {
        if (tn_read_ints(node->inputs[1], order, TN_MAX_RANK, &count))
            while (count--)
                if (tn_axis_resolve(order[count], from->rank) == axis)
                    return (int32_t)count;
        return -1;
    }
    const int32_t from_end = axis + to->rank - from->rank;
    if (from_end >= 0 && to->dims[from_end] == from->dims[axis])
        return from_end;
    return axis < to->rank && to->dims[axis] == from->dims[axis] ? axis : -1;
}

static finding examine(const tn_value *value, int *steps);

/* What is known of an input, with its classes where they are in the node's output. */
static finding carried(const tn_node *node, size_t input, int *steps) {
    const tn_shape *from = &node->inputs[input]->shape, *to = &node->outputs[0]->shape;
    finding found = examine(node->inputs[input], steps);
    if (tn_has_trait(node, TN_TRAIT_VIEW) ||
        (node->op != TN_OP_TRANSPOSE && tn_shape_equal(from, to)))
        return found;
    int32_t axis = tn_axis_of_classes(from, found.classes);
    axis = axis < 0 ? axis : axis_after(node, from, axis);
    if (axis < 0)
        return (finding){found.range};
    found.classes = tn_classes_along(to, axis);
    return found;
}

static finding examine_operands(const tn_node *node, int *steps) {
    finding all = carried(node, 0, steps);
    for (size_t i = 1; i < node->input_count; i++) {
        const finding next = carried(node, i, steps);
        const range r = node->op == TN_OP_CONCAT ? (range){fmin(all.range.low, next.range.low),
                                                           fmax(all.range.high, next.range.high)}
                                                 : combined(node->op, all.range, next.range);
        if (!all.classes.count || next.competing > all.competing)
            all = next;
        all.range = r;
    }
    return all;
}

/* Whether each element of the output is one of the input's, or lies between some of them. */
static bool keeps_range(const tn_node *node) {
    const tn_op op = node->op;
    if (op == TN_OP_REDUCE)
        return ((const tn_reduce_attrs *)node->attrs)->kind != TN_REDUCE_SUM &&
               ((const tn_reduce_attrs *)node->attrs)->kind != TN_REDUCE_PRODUCT;
    return op == TN_OP_CAST || (tn_has_trait(node, TN_TRAIT_MOVES) && op != TN_OP_UPDATE_SLICE &&
                                op != TN_OP_SCATTER_ELEMENTS && op != TN_OP_SCATTER_ND);
}

static finding examine_unary(const tn_node *node, int *steps) {
    const tn_op op = node->op;
    finding found = carried(node, 0, steps);
    tn_clip_attrs limits;
    if (tn_read_clamp(node, &limits))
        found.range = clamped(found.range, limits);
    else if (op == TN_OP_LOG && found.competing && is_share(found.range))
        found = (finding){unknown.range, found.classes, true, true};
    else if (op == TN_OP_EXP && found.logarithmic)
        found = (finding){{0, 1}, found.classes, true};
    else if (op == TN_OP_SIGMOID || op == TN_OP_HARD_SIGMOID || op == TN_OP_TANH)
        found = (finding){{op == TN_OP_TANH ? -1 : 0, 1}, found.classes};
    else if (!keeps_range(node))
        found = (finding){unknown.range, found.classes};
    return found;
}

static finding examine_node(const tn_node *node, int *steps) {
    const tn_shape *shape = &node->outputs[0]->shape;
    switch (node->op) {
    case TN_OP_SOFTMAX:
    case TN_OP_LOG_SOFTMAX: {
        const bool logarithmic = node->op == TN_OP_LOG_SOFTMAX;
        const int32_t axis =
            tn_axis_resolve(((const tn_softmax_attrs *)node->attrs)->axis, shape->rank);
        return (finding){logarithmic ? unknown.range : (range){0, 1}, tn_classes_along(shape, axis),
                         true, logarithmic};
    }
    case TN_OP_CONV:
    case TN_OP_CONV_TRANSPOSE:
    case TN_OP_MAT_MUL:
        return (finding){unknown.range, tn_classes_along(shape, shape->rank - 1)};
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL:
    case TN_OP_DIV:
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_CONCAT:
        return examine_operands(node, steps);
    default:
        return tn_node_input(node, 0) ? examine_unary(node, steps) : unknown;
    }
}

static finding examine(const tn_value *value, int *steps) {
    const tn_node *node = value->producer;
    double constant;
    if (tn_read_scalar(value, &constant))
        return (finding){{constant, constant}};
    if (!node || !tn_value_count(value) || !tn_dtype_is_float(value->dtype) ||
        !tn_shape_equal(&value->shape, &node->outputs[0]->shape) || ++*steps > MOST_STEPS)
        return unknown;
    finding found = examine_node(node, steps);
    found.range = clamped(found.range, tn_range_of(tn_activation_of(node)));
    return found;
}

tn_ending tn_find_ending(const tn_value *output, const tn_shape *row, tn_class_axis *classes) {
    int steps = 0;
    const finding found = examine(output, &steps);
    const size_t span = found.classes.count * found.classes.stride;
    const bool is_softmax = found.competing && (found.logarithmic || is_share(found.range)) &&
                            found.classes.count > 1 && (size_t)tn_shape_count(row) % span == 0;
    *classes = is_softmax || tn_axis_of_classes(row, found.classes) >= 0
                   ? found.classes
                   : tn_classes_along(row, row->rank - 1);
    if (is_softmax)
        return found.logarithmic ? TN_ENDING_LOG_SOFTMAX : TN_ENDING_SOFTMAX;
    return is_share(found.range) ? TN_ENDING_SIGMOID : TN_ENDING_OPEN;
}
