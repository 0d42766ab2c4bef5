/* Operators that rescale a tensor by its own statistics: the softmaxes and the norms. */
#include "common/loops.h"
#include "interpreter/network/network.h"

/* A tensor as [outer, length, groups, width]. The length * width elements that have one outer
 * index and one group share their statistics, and are called a set here. */
typedef struct layout {
    int64_t outer, length, groups, width;
} layout;

typedef struct set {
    int64_t first, length, stride, width;
} set;

typedef void set_fn(const tn_kernel_call *k, set s);

static int64_t set_size(set s) {
    return s.length * s.width;
}

static int64_t member(set s, int64_t i) {
    return s.first + (s.width == 1 ? i * s.stride : i / s.width * s.stride + i % s.width);
}

static tn_status for_each_set(const tn_kernel_call *k, layout l, set_fn *rescale) {
    const int64_t stride = l.groups * l.width;
    int64_t work = 0;
    for (int64_t outer = 0; outer < l.outer; outer++) {
        for (int64_t group = 0; group < l.groups; group++) {
            const set s = {outer * l.length * stride + group * l.width, l.length, stride, l.width};
            rescale(k, s);
            TN_TRY(tn_pace(k, &work, set_size(s)));
        }
    }
    return TN_OK;
}

/* Sets that span axes `first` up to, but not including, `end`. */
static layout spanning(const tn_shape *shape, int32_t first, int32_t end) {
    return (layout){(int64_t)tn_dims_product(shape, 0, first),
                    (int64_t)tn_dims_product(shape, first, end),
                    (int64_t)tn_dims_product(shape, end, shape->rank), 1};
}

static layout along(const tn_shape *shape, int64_t axis) {
    const int32_t first = tn_axis_resolve(axis, shape->rank);
    return spanning(shape, first, first + 1);
}

/* The quotient makes up for what rounding lost. log1p itself would add to firmware's size. */
static double log_of_one_plus(double x) {
    const double sum = 1 + x;
    return sum == 1 ? x : log(sum) * (x / (sum - 1));
}

static void softmax(const tn_kernel_call *k, set s) {
    const double beta = ((const tn_softmax_attrs *)k->attrs)->beta;
    const tn_value *x = k->inputs[0];
    double largest = -INFINITY;
    for (int64_t i = 0; i < set_size(s); i++)
        largest = tn_real_max(largest, beta * tn_real_load(x, member(s, i)));
    /* The largest's own 1 is kept apart, since it would swallow small terms. */
    double ones = 0, rest = 0;
    for (int64_t i = 0; i < set_size(s); i++) {
        const double power = exp(beta * tn_real_load(x, member(s, i)) - largest);
        *(power == 1 ? &ones : &rest) += power;
    }
    const double sum = ones + rest, log_sum = log_of_one_plus(ones - 1 + rest);
    for (int64_t i = 0; i < set_size(s); i++) {
        const double shifted = beta * tn_real_load(x, member(s, i)) - largest;
        tn_real_store(k->outputs[0], member(s, i),
                      k->node->op == TN_OP_SOFTMAX ? exp(shifted) / sum : shifted - log_sum);
    }
}

tn_status tn_run_softmax(const tn_kernel_call *k) {
    const tn_softmax_attrs *attrs = k->attrs;
    return for_each_set(k, along(&k->inputs[0]->shape, attrs->axis), softmax);
}

static double mean_of(const tn_value *x, set s) {
    double sum = 0;
    for (int64_t i = 0; i < set_size(s); i++)
        sum += tn_real_load(x, member(s, i));
    return sum / (double)set_size(s);
}

static double squares_about(const tn_value *x, set s, double centre) {
    double sum = 0;
    for (int64_t i = 0; i < set_size(s); i++) {
        const double deviation = tn_real_load(x, member(s, i)) - centre;
        sum += deviation * deviation;
    }
    return sum;
}

static void centre_and_divide(const tn_kernel_call *k, set s, double centre, double divisor) {
    for (int64_t i = 0; i < set_size(s); i++)
        tn_real_store(k->outputs[0], member(s, i),
                      (tn_real_load(k->inputs[0], member(s, i)) - centre) / divisor);
}

static void standardize(const tn_kernel_call *k, set s) {
    const double epsilon = k->node->op == TN_OP_GROUP_NORM
                               ? ((const tn_group_norm_attrs *)k->attrs)->epsilon
                               : ((const tn_norm_attrs *)k->attrs)->epsilon;
    const double centre = k->node->op == TN_OP_RMS_NORM ? 0 : mean_of(k->inputs[0], s);
    const double variance = squares_about(k->inputs[0], s, centre) / (double)set_size(s);
    centre_and_divide(k, s, centre, sqrt(variance + epsilon));
}

/* Applies the scale and the bias to the output, in place. With `per_channel`, they are taken as
 * vectors whatever their shapes. */
static void scale_and_shift(const tn_kernel_call *k, bool per_channel) {
    tn_value *y = k->outputs[0];
    for (size_t input = 1; input <= 2; input++) {
        const tn_value *operand = tn_kernel_input(k, input);
        if (!operand)
            continue;
        const tn_shape vector = {1, {tn_shape_count(&operand->shape)}};
        const tn_shape *shapes[] = {&y->shape, per_channel ? &vector : &operand->shape};
        tn_loops loops;
        tn_cursor at;
        tn_loops_broadcast(&loops, &y->shape, shapes, TN_LENGTH(shapes));
        const tn_loop *row = tn_loops_row(&loops);
        for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops)) {
            for (ptrdiff_t i = 0; i < row->count; i++) {
                const double a = tn_real_load(y, at.offsets[0] + i);
                const double b = tn_real_load(operand, at.offsets[1] + i * row->strides[1]);
                tn_real_store(y, at.offsets[0] + i, input == 1 ? a * b : a + b);
            }
        }
    }
}

tn_status tn_run_layer_norm(const tn_kernel_call *k) {
    const tn_shape *shape = &k->inputs[0]->shape;
    const int32_t axis = tn_axis_resolve(((const tn_norm_attrs *)k->attrs)->axis, shape->rank);
    TN_TRY(for_each_set(k, spanning(shape, axis, shape->rank), standardize));
    scale_and_shift(k, false);
    return TN_OK;
}

tn_status tn_run_group_norm(const tn_kernel_call *k) {
    const tn_group_norm_attrs *attrs = k->attrs;
    const tn_shape *shape = &k->inputs[0]->shape;
    layout l = spanning(shape, 1, shape->rank - 1);
    if (attrs->groups > 0) {
        l.width = l.groups / attrs->groups;
        l.groups = attrs->groups;
    }
    TN_TRY(for_each_set(k, l, standardize));
    scale_and_shift(k, true);
    return TN_OK;
}

static void make_unit_length(const tn_kernel_call *k, set s) {
    const double length = sqrt(squares_about(k->inputs[0], s, 0));
    centre_and_divide(k, s, 0, tn_real_max(length, ((const tn_norm_attrs *)k->attrs)->epsilon));
}

tn_status tn_run_l2_norm(const tn_kernel_call *k) {
    const tn_norm_attrs *attrs = k->attrs;
    return for_each_set(k, along(&k->inputs[0]->shape, attrs->axis), make_unit_length);
}

tn_status tn_run_lrn(const tn_kernel_call *k) {
    const tn_lrn_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0];
    const int64_t channels = x->shape.dims[x->shape.rank - 1], count = tn_shape_count(&x->shape);
    int64_t work = 0;
    for (int64_t index = 0; index < count; index++) {
        const int64_t earlier = index % channels, later = channels - 1 - earlier;
        const int64_t before = (attrs->size - 1) / 2 < earlier ? (attrs->size - 1) / 2 : earlier;
        const int64_t after = attrs->size / 2 < later ? attrs->size / 2 : later;
        const set neighbours = {index - before, before + 1 + after, 1, 1};
        const double base = attrs->bias + attrs->alpha * squares_about(x, neighbours, 0);
        tn_real_store(k->outputs[0], index, tn_real_load(x, index) / pow(base, attrs->beta));
        TN_TRY(tn_pace(k, &work, neighbours.length));
    }
    return TN_OK;
}
