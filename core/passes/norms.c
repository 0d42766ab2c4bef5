/* Raises spelled-out normalizations and softmax. */
#include "base/number.h"
#include "passes/rules.h"

#include <math.h>

enum {
    MOST_STEPS = 4
};

/* What a statistic was taken of, and over which axes. */
typedef struct sample {
    tn_value *x;
    unsigned axes;
} sample;

static bool same_sample(sample a, sample b) {
    return a.x && a.x == b.x && a.axes == b.axes;
}

/* A statistic may change shape on its way, which keeps its elements in order. So all that matters
 * is the shape that it has where it meets x again: see `lines_up`. */
static const tn_value *skip_views(const tn_value *value) {
    for (int step = 0; step < MOST_STEPS && tn_is_reshaping(tn_source(value)); step++)
        value = value->producer->inputs[0];
    return value;
}

static bool lines_up(const tn_rewriter *r, const tn_value *statistic, sample s) {
    const int32_t missing = s.x ? s.x->shape.rank - statistic->shape.rank : -1;
    int32_t unproven = 0;
    if (missing < 0 || statistic->shape.rank < 0)
        return false;
    for (int32_t axis = 0; axis < s.x->shape.rank; axis++) {
        const int64_t length = axis < missing ? 1 : statistic->shape.dims[axis - missing];
        if (length != (s.axes >> axis & 1 ? 1 : s.x->shape.dims[axis]))
            return false;
        unproven += length < 0 && !tn_same_dimension(r, statistic, axis - missing, s.x, axis);
    }
    return unproven <= 1; /* the number of elements settles one */
}

static sample reduction_of(const tn_value *value, tn_reduction kind) {
    const tn_node *node = tn_plain_source(skip_views(value), TN_OP_REDUCE);
    sample s = {0};
    if (node && ((const tn_reduce_attrs *)node->attrs)->kind == (int32_t)kind &&
        tn_reduced_axes(node, &s.axes) && s.axes != 0)
        s.x = node->inputs[0];
    return s;
}

/* A mean, or a sum over the number of its terms. */
static sample mean_of(const tn_value *value) {
    double factor;
    const tn_value *sum = tn_scaled_operand(tn_source(skip_views(value)), &factor);
    if (!sum)
        return reduction_of(value, TN_REDUCE_MEAN);
    const sample s = reduction_of(sum, TN_REDUCE_SUM);
    for (int32_t axis = 0; s.x && axis < s.x->shape.rank; axis++)
        if (s.axes >> axis & 1)
            factor *= s.x->shape.dims[axis] > 0 ? (double)s.x->shape.dims[axis] : 0;
    return s.x && fabs(factor - 1) < 1e-6 ? s : (sample){0};
}

/* Of a Sub or a SquaredDifference of x and its mean. */
static sample centered_by(const tn_rewriter *r, const tn_node *node) {
    const sample s = node ? mean_of(node->inputs[1]) : (sample){0};
    return node && s.x == node->inputs[0] && lines_up(r, node->inputs[1], s) ? s : (sample){0};
}

/* The mean square of a sample, about its mean or about 0, plus epsilon. */
typedef struct spread {
    sample of;
    bool centered;
    double epsilon;
} spread;

/* mean(x * x) - mean(x)^2, which may have been kept from going negative. */
static sample variance_by_moments(const tn_value *value) {
    const tn_value *clamped = tn_argument_of(value, TN_OP_RELU);
    const tn_node *difference = tn_source_if(skip_views(clamped ? clamped : value), TN_OP_SUB);
    if (!difference || tn_activation_of(difference) > TN_ACTIVATION_RELU ||
        !tn_shape_equal(&difference->inputs[0]->shape, &difference->inputs[1]->shape))
        return (sample){0};
    sample squares = mean_of(difference->inputs[0]);
    squares.x = tn_argument_of(squares.x, TN_OP_SQUARE);
    const sample s = mean_of(tn_argument_of(skip_views(difference->inputs[1]), TN_OP_SQUARE));
    return same_sample(s, squares) ? s : (sample){0};
}

static spread read_spread(const tn_rewriter *r, const tn_value *value) {
    spread found = {.centered = true};
    const tn_node *sum = tn_plain_source(skip_views(value), TN_OP_ADD);
    const tn_value *variance = skip_views(tn_beside_scalar(sum, &found.epsilon));
    if (!variance || !(found.epsilon >= 0))
        return found;
    const sample squares = mean_of(variance);
    tn_value *deviation = tn_argument_of(squares.x, TN_OP_SQUARE);
    found.of = !squares.x  ? variance_by_moments(variance)
               : deviation ? centered_by(r, tn_plain_source(deviation, TN_OP_SUB))
                           : centered_by(r, tn_plain_source(squares.x, TN_OP_SQUARED_DIFFERENCE));
    if (squares.x && (!found.of.x || found.of.axes != squares.axes))
        found = (spread){{deviation, squares.axes}, false, found.epsilon};
    return found;
}

/* Of rsqrt(spread), perhaps times a constant `scale`. */
static spread read_inverse_deviation(const tn_rewriter *r, const tn_value *value,
                                     tn_value **scale) {
    const tn_node *product = tn_plain_source(value, TN_OP_MUL);
    *scale = NULL;
    if (product) {
        const bool constant_first = tn_is_constant(product->inputs[0]);
        *scale = product->inputs[!constant_first];
        value = tn_is_constant(*scale) ? product->inputs[constant_first] : NULL;
    }
    const spread found = read_spread(r, tn_argument_of(skip_views(value), TN_OP_RSQRT));
    return found.of.x && lines_up(r, value, found.of) ? found : (spread){0};
}

/* [N, spatial..., groups, channels of a group], over all but N and the groups. */
static tn_value *emit_group_norm(tn_rewriter *r, tn_value *x, float epsilon) {
    tn_shape merged = x->shape;
    const tn_group_norm_attrs attrs = {merged.dims[merged.rank - 2], epsilon};
    merged.rank--;
    if (attrs.groups <= 0 || x->shape.dims[merged.rank] <= 0 ||
        !tn_checked_mul(attrs.groups, x->shape.dims[merged.rank], &merged.dims[merged.rank - 1]))
        return NULL;
    tn_value *channels = tn_emit_reshape(r, x, &merged);
    return channels ? tn_emit_reshape(r, TN_EMIT(&r->e, GROUP_NORM, &attrs, channels), &x->shape)
                    : NULL;
}

/* Whether the sample's axes are these, but for axes of length 1. */
static bool spans(sample s, unsigned axes) {
    return ((s.axes ^ axes) & ~tn_unit_axes(&s.x->shape)) == 0;
}

/* NULL if no operator normalizes over these axes. */
static tn_value *emit_norm(tn_rewriter *r, const spread *s, tn_value *scale) {
    tn_value *x = s->of.x, *y = NULL;
    const unsigned all = (1U << x->shape.rank) - 1, last = 1U << (x->shape.rank - 1);
    const int first = __builtin_ctz((s->of.axes & ~tn_unit_axes(&x->shape)) | last);
    const tn_norm_attrs trailing = {first, (float)s->epsilon};
    const tn_group_norm_attrs instance = {0, trailing.epsilon};
    if (spans(s->of, all >> first << first))
        y = tn_emit(&r->e, s->centered ? TN_OP_LAYER_NORM : TN_OP_RMS_NORM, &trailing, NULL, &x, 1);
    else if (s->centered && x->shape.rank >= 3 && spans(s->of, all & ~last & ~1U))
        y = TN_EMIT(&r->e, GROUP_NORM, &instance, x);
    else if (s->centered && x->shape.rank >= 4 && spans(s->of, all & ~(last >> 1) & ~1U))
        y = emit_group_norm(r, x, trailing.epsilon);
    return y && scale ? TN_EMIT(&r->e, MUL, NULL, y, scale) : y;
}

/* (x - mean) / sqrt(spread) or (x - mean) * rsqrt(spread); without the mean for RmsNorm. */
static bool raise_quotient(tn_rewriter *r, tn_node *node) {
    for (size_t side = 0; side < (node->op == TN_OP_MUL ? 2 : 1); side++) {
        const tn_value *top = node->inputs[side], *other = node->inputs[1 - side];
        tn_value *scale = NULL;
        const spread s = node->op == TN_OP_MUL
                             ? read_inverse_deviation(r, other, &scale)
                             : read_spread(r, tn_argument_of(skip_views(other), TN_OP_SQRT));
        if (s.of.x && (node->op == TN_OP_MUL || lines_up(r, other, s.of)) &&
            (s.centered ? same_sample(centered_by(r, tn_plain_source(top, TN_OP_SUB)), s.of)
                        : top == s.of.x))
            return tn_replace(r, node, emit_norm(r, &s, scale));
    }
    return false;
}

static const tn_value *other_factor(const tn_value *value, const tn_value *factor) {
    const tn_node *product = tn_plain_source(value, TN_OP_MUL);
    for (size_t side = 0; product && side < 2; side++)
        if (product->inputs[side] == factor)
            return product->inputs[1 - side];
    return NULL;
}

/* Whether it is bias - mean * inverse, with or without the bias. */
static bool is_offset(const tn_rewriter *r, const tn_value *offset, const tn_value *inverse,
                      sample s, tn_value **bias) {
    const tn_value *value = skip_views(offset);
    const tn_node *node = tn_source(value);
    const bool reshaped = value != offset;
    bool negative = false;
    double number;
    *bias = NULL;
    if (tn_is_plain(node) && (node->op == TN_OP_SUB || node->op == TN_OP_ADD)) {
        const bool bias_first = node->op == TN_OP_SUB || tn_is_constant(node->inputs[0]);
        *bias = node->inputs[!bias_first];
        value = node->inputs[bias_first];
        negative = node->op == TN_OP_SUB;
    } else if (tn_argument_of(value, TN_OP_NEG)) {
        value = node->inputs[0];
        negative = true;
    }
    if (tn_read_scalar(*bias, &number) && number == 0)
        *bias = NULL;
    /* The whole offset may have been worked out in another shape, if it has nothing per channel. */
    const tn_value *factor = reshaped ? skip_views(inverse) : inverse;
    const tn_value *mean = other_factor(value, factor);
    if (!mean || !lines_up(r, reshaped ? offset : mean, s) ||
        (reshaped && (*bias || !tn_shape_equal(&mean->shape, &factor->shape))))
        return false;
    return same_sample(mean_of(negative ? mean : tn_argument_of(mean, TN_OP_NEG)), s);
}

/* x * inverse + (bias - mean * inverse), as TensorFlow's batch_normalization has it. */
static bool raise_sum(tn_rewriter *r, tn_node *node) {
    for (size_t choice = 0; choice < 4; choice++) {
        const tn_node *product = tn_plain_source(node->inputs[choice / 2], TN_OP_MUL);
        if (!product)
            continue;
        const tn_value *inverse = product->inputs[choice % 2];
        tn_value *scale, *bias;
        const spread s = read_inverse_deviation(r, inverse, &scale);
        if (!s.centered || s.of.x != product->inputs[1 - choice % 2] ||
            !is_offset(r, node->inputs[1 - choice / 2], inverse, s.of, &bias))
            continue;
        /* With an infinite scale, the two terms are infinite and may cancel to NaN. */
        if (scale && !tn_is_finite_constant(scale))
            return false;
        tn_value *y = emit_norm(r, &s, scale);
        if (y && (bias || tn_activation_of(node) != TN_ACTIVATION_NONE))
            y = TN_EMIT(&r->e, ADD, node->attrs, y, bias ? bias : tn_emit_scalar(&r->e, TN_F32, 0));
        return tn_replace(r, node, y);
    }
    return false;
}

/* A constant as the scale or bias of this norm; NULL if it varies along other axes. */
static tn_value *emit_parameter(tn_rewriter *r, const tn_node *norm, tn_value *constant) {
    const tn_shape *shape = &norm->outputs[0]->shape;
    const int32_t first =
        norm->op == TN_OP_GROUP_NORM
            ? shape->rank - 1
            : tn_axis_resolve(((const tn_norm_attrs *)norm->attrs)->axis, shape->rank);
    tn_shape own = {0};
    if (shape->rank < 1 || !tn_is_constant(constant) ||
        !tn_broadcasts_into(r, constant, norm->outputs[0]))
        return NULL;
    for (int32_t i = 0; i < constant->shape.rank; i++)
        if (own.rank > 0 || constant->shape.dims[i] != 1 || i == constant->shape.rank - 1)
            own.dims[own.rank++] = constant->shape.dims[i];
    return own.rank <= shape->rank - first ? tn_emit_reshape(r, constant, &own) : NULL;
}

/* A constant that fills the axes which a view has made of its input's last one, as a vector. */
static tn_value *emit_before_view(tn_rewriter *r, const tn_node *view, tn_value *constant) {
    const tn_shape *from = &view->inputs[0]->shape, *to = &view->outputs[0]->shape;
    if (!tn_is_constant(constant) || from->rank < 1 ||
        !tn_broadcasts_into(r, constant, view->outputs[0]))
        return NULL;
    const tn_shape vector = {1, {from->dims[from->rank - 1]}};
    int64_t count = 1;
    for (int32_t i = 1; i <= constant->shape.rank &&
                        constant->shape.dims[constant->shape.rank - i] == to->dims[to->rank - i];
         i++)
        count *= to->dims[to->rank - i];
    return count == vector.dims[0] && count == tn_shape_count(&constant->shape)
               ? tn_emit_reshape(r, constant, &vector)
               : NULL;
}

static bool absorb_parameter(tn_rewriter *r, tn_node *node) {
    const bool constant_first = tn_is_constant(node->inputs[0]);
    const tn_value *x = node->inputs[constant_first];
    const tn_node *view = x->use_count == 1 && tn_is_reshaping(tn_source(x)) ? x->producer : NULL;
    const tn_node *norm = tn_source(view ? view->inputs[0] : x);
    const size_t index = node->op == TN_OP_MUL ? 1 : 2;
    if (!norm ||
        (norm->op != TN_OP_LAYER_NORM && norm->op != TN_OP_RMS_NORM &&
         norm->op != TN_OP_GROUP_NORM) ||
        norm->outputs[0]->use_count > 1 || tn_node_input(norm, index) || tn_node_input(norm, 2))
        return false;
    tn_value *inputs[] = {norm->inputs[0], tn_node_input(norm, 1), NULL};
    tn_value *constant = node->inputs[!constant_first];
    inputs[index] = view ? emit_before_view(r, view, constant) : emit_parameter(r, norm, constant);
    if (!inputs[index])
        return false;
    const tn_activation activation = tn_activation_of(node);
    const tn_clip_attrs range = tn_range_of(activation);
    tn_stamp(r, norm);
    tn_value *y = tn_emit_like(r, norm, NULL, inputs, index + 1);
    if (view)
        y = tn_emit_again(r, view, NULL, y);
    return tn_replace(r, node, activation ? TN_EMIT(&r->e, CLIP, &range, y) : y);
}

static bool is_absent_or_all(const tn_value *value, double number) {
    if (value && !tn_is_constant(value))
        return false;
    for (size_t i = 0; value && i < tn_value_count(value); i++)
        if (tn_load_number(value->dtype, value->data, i) != number)
            return false;
    return true;
}

/* PyTorch's GroupNorm is an instance norm of channels-first x as [N, groups, -1]. */
static bool raise_regrouping(tn_rewriter *r, tn_node *node) {
    const tn_permutation swap = tn_permutation_swap(3, 1);
    tn_permutation after, before;
    const tn_node *norm =
        tn_plain_source(tn_untransposed(node->inputs[0], &after), TN_OP_GROUP_NORM);
    const tn_value *grouped = norm ? tn_untransposed(norm->inputs[0], &before) : NULL;
    tn_value *x = tn_argument_of(grouped, TN_OP_RESHAPE);
    if (!x || x->shape.rank < 3 || !tn_permutation_equal(&after, &swap) ||
        !tn_permutation_equal(&before, &swap) || !tn_same_dimension(r, x, 0, grouped, 0) ||
        !(tn_same_shape(r, x, node->outputs[0]) || tn_reshapes_to(r, node, x)))
        return false;
    tn_group_norm_attrs attrs = *(const tn_group_norm_attrs *)norm->attrs;
    const int64_t groups = grouped->shape.dims[1];
    if ((attrs.groups != 0 && attrs.groups != groups) || groups <= 0 ||
        x->shape.dims[1] % groups != 0 || x->shape.dims[1] <= 0 ||
        !is_absent_or_all(tn_node_input(norm, 1), 1) ||
        !is_absent_or_all(tn_node_input(norm, 2), 0))
        return false;
    attrs.groups = groups;
    tn_permutation order = tn_permutation_identity(x->shape.rank);
    for (int32_t i = 1; i < order.rank; i++)
        order.axes[i] = (int8_t)(i + 1 < order.rank ? i + 1 : 1);
    const tn_permutation back = tn_permutation_inverse(&order);
    tn_stamp(r, norm);
    tn_value *y = TN_EMIT(&r->e, GROUP_NORM, &attrs, tn_emit_transpose(r, x, &order));
    return tn_replace(r, node, tn_emit_transpose(r, y, &back));
}

bool tn_raise_norms(tn_rewriter *r, tn_node *node) {
    if (node->output_count != 1 || !tn_is_f32(node->outputs[0]))
        return false;
    switch (node->op) {
    case TN_OP_RESHAPE:
        return raise_regrouping(r, node);
    case TN_OP_ADD:
        return raise_sum(r, node) || absorb_parameter(r, node);
    case TN_OP_MUL:
        return (tn_is_plain(node) && raise_quotient(r, node)) || absorb_parameter(r, node);
    case TN_OP_DIV:
        return tn_is_plain(node) && raise_quotient(r, node);
    default:
        return false;
    }
}

/* The x of x - max(x), if `total` has the sums of exp(that) along the same single axis. Only with
 * the maximum taken off: without that the spelled-out form overflows, and Softmax does not. */
static tn_value *softmax_argument(const tn_rewriter *r, sample sum, const tn_value *total) {
    const tn_node *shift = tn_plain_source(tn_argument_of(sum.x, TN_OP_EXP), TN_OP_SUB);
    if (!shift || __builtin_popcount(sum.axes) != 1 || !lines_up(r, total, sum))
        return NULL;
    const sample largest = {shift->inputs[0], sum.axes};
    return same_sample(reduction_of(shift->inputs[1], TN_REDUCE_MAX), largest) &&
                   lines_up(r, shift->inputs[1], largest)
               ? largest.x
               : NULL;
}

bool tn_raise_softmax(tn_rewriter *r, tn_node *node) {
    const bool logarithm = node->op == TN_OP_SUB;
    if ((!logarithm && node->op != TN_OP_DIV && node->op != TN_OP_MUL) || !tn_is_plain(node) ||
        !(tn_is_f32(node->outputs[0]) || (logarithm && tn_dtype_is_float(node->outputs[0]->dtype))))
        return false;
    const tn_value *total = node->inputs[1];
    const sample sum = reduction_of(
        node->op == TN_OP_DIV
            ? total
            : tn_argument_of(skip_views(total), logarithm ? TN_OP_LOG : TN_OP_RECIPROCAL),
        TN_REDUCE_SUM);
    tn_value *x = softmax_argument(r, sum, total);
    if (!x || node->inputs[0] != (logarithm ? tn_argument_of(sum.x, TN_OP_EXP) : sum.x))
        return false;
    const tn_softmax_attrs attrs = {__builtin_ctz(sum.axes), 1};
    return tn_replace(
        r, node,
        tn_emit(&r->e, logarithm ? TN_OP_LOG_SOFTMAX : TN_OP_SOFTMAX, &attrs, NULL, &x, 1));
}
