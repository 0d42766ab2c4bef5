/* Operators that slide a window over spatial axes: Conv, ConvTranspose, Pool, and their gradients.
 */
#include "ops/layer.h"

/* With attributes and lengths within these, no sum in geometry.h or a kernel can overflow. */
#define MAX_ATTRIBUTE ((int64_t)1 << 30)
#define MAX_LENGTH ((int64_t)1 << 60)

static tn_status check_range(const tn_configure *c, const char *what, int64_t number,
                             int64_t least) {
    if (number < least || number > MAX_ATTRIBUTE)
        return tn_invalid(c, "%s must be from %lld to %lld, not %lld", what, (long long)least,
                          (long long)MAX_ATTRIBUTE, (long long)number);
    return TN_OK;
}

/* A list is empty, or has `per_axis` items for each spatial axis. It settles an unknown rank. */
static tn_status check_list(const tn_configure *c, const char *what, tn_ints list, size_t per_axis,
                            int64_t least, int32_t *rank) {
    if (list.count == 0)
        return TN_OK;
    if (list.count % per_axis != 0 || list.count > per_axis * TN_MAX_SPATIAL)
        return tn_invalid(c, "%s has %zu items, but needs %zu for each of 1 to %d spatial axes",
                          what, list.count, per_axis, TN_MAX_SPATIAL);
    if (*rank == TN_UNKNOWN)
        *rank = (int32_t)(list.count / per_axis) + 2;
    if (list.count != per_axis * (size_t)(*rank - 2))
        return tn_invalid(c, "%s has %zu items, but there are %d spatial axes", what, list.count,
                          (int)*rank - 2);
    for (size_t i = 0; i < list.count; i++)
        TN_TRY(check_range(c, what, list.items[i], least));
    return TN_OK;
}

static tn_status check_lists(const tn_configure *c, tn_ints strides, tn_ints dilations,
                             tn_ints pads, int32_t *rank) {
    const bool may_crop =
        c->node->op == TN_OP_CONV_TRANSPOSE || c->node->op == TN_OP_FILTER_GRADIENT;
    const int64_t least_pad = may_crop ? -MAX_ATTRIBUTE : 0;
    TN_TRY(check_list(c, "strides", strides, 1, 1, rank));
    TN_TRY(check_list(c, "dilations", dilations, 1, 1, rank));
    return check_list(c, "pads", pads, 2, least_pad, rank);
}

/* Sets axis->output, if the rest of the axis is known. */
static tn_status count_windows(const tn_configure *c, tn_window_axis *axis, int32_t padding,
                               bool ceil_mode) {
    if (axis->input == TN_UNKNOWN)
        return TN_OK;
    if (axis->input > MAX_LENGTH)
        return tn_invalid(c, "input length %lld is too large", (long long)axis->input);
    if (padding != TN_PADDING_EXPLICIT) {
        axis->output = (axis->input + axis->stride - 1) / axis->stride;
        return TN_OK;
    }
    if (axis->kernel == TN_UNKNOWN)
        return TN_OK;
    const int64_t padded = axis->input + axis->before + axis->after;
    const int64_t room =
        padded - tn_window_span(axis) + axis->stride + (ceil_mode ? axis->stride - 1 : 0);
    if (room < 0 && axis->input > 0)
        return tn_invalid(c, "a window of %lld does not fit in a padded length of %lld",
                          (long long)tn_window_span(axis), (long long)padded);
    axis->output = room < 0 ? 0 : room / axis->stride;
    if (ceil_mode && axis->output > 0 &&
        (axis->output - 1) * axis->stride >= axis->input + axis->before)
        axis->output--;
    return TN_OK;
}

/* Sets axis->output for spatial axis `index` of a ConvTranspose, if that follows. */
static tn_status spread_windows(const tn_configure *c, tn_window_axis *axis, int32_t padding,
                                size_t index) {
    const tn_value *sizes = tn_in(c, 3);
    int64_t length = 0;
    if (!tn_checked_mul(axis->input, axis->stride, &length) || length > MAX_LENGTH)
        return tn_invalid(c, "input length %lld is too large", (long long)axis->input);
    if (sizes) {
        if (!tn_has_contents(sizes))
            return TN_OK;
        length = tn_value_integer(sizes, index);
    } else if (axis->input == TN_UNKNOWN) {
        return TN_OK;
    } else if (padding == TN_PADDING_EXPLICIT && axis->input > 0) {
        if (axis->kernel == TN_UNKNOWN)
            return TN_OK;
        length += tn_window_span(axis) - axis->stride - axis->before - axis->after;
    }
    if (length < 0 || length > MAX_LENGTH)
        return tn_invalid(c, "the output cannot have length %lld", (long long)length);
    axis->output = length;
    return TN_OK;
}

static tn_status count_channels(const tn_configure *c, const tn_shape *filter, int64_t *outputs) {
    const tn_conv_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    const tn_filter axes = tn_filter_resolve(attrs, filter);
    int64_t inputs = filter->dims[axes.input_axis];
    *outputs = filter->dims[axes.output_axis];

    /* One of the two axes spans all the groups, and the other only one. */
    const bool inputs_grouped = attrs->filter_layout == TN_FILTER_IOHW;
    const int64_t whole = inputs_grouped ? inputs : *outputs;
    int64_t *part = inputs_grouped ? outputs : &inputs;
    if (whole != TN_UNKNOWN && whole % attrs->groups != 0)
        return tn_invalid(c, "filter has %lld %s channels, which %lld groups do not divide",
                          (long long)whole, inputs_grouped ? "input" : "output",
                          (long long)attrs->groups);
    if (*part != TN_UNKNOWN && !tn_checked_mul(*part, attrs->groups, part))
        return tn_invalid(c, "filter has too many channels");
    if (!tn_dims_agree(inputs, tn_dim(x, -1)))
        return tn_invalid(c, "filter has %lld input channels, input %pS has %lld",
                          (long long)inputs, (const void *)&x->shape, (long long)tn_dim(x, -1));
    if (c->node->op == TN_OP_CONV_INTEGER)
        return tn_layer_check_length(c, "the filter's zero point", tn_in(c, 3), *outputs, true);
    return tn_layer_check_length(c, "bias", tn_in(c, 2), *outputs, false);
}

static tn_status check_integer_form(const tn_configure *c) {
    TN_TRY(tn_set_output(c, 0, TN_I32, NULL));
    TN_TRY(tn_layer_check_bytes(c, "input", 0));
    TN_TRY(tn_layer_check_bytes(c, "filter", 1));
    if (((const tn_conv_attrs *)c->node->attrs)->activation != TN_ACTIVATION_NONE)
        return tn_invalid(c, "it cannot have an activation");
    return tn_layer_check_length(c, "the input's zero point", tn_in(c, 2), 1, false);
}

/* Checks all but the dimensions, and finds the operands' rank if anything tells it. */
static tn_status check_conv(const tn_configure *c, int32_t *rank) {
    const tn_conv_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *filter = tn_in(c, 1);
    const tn_shape axes = tn_shape_unknown(filter->shape.rank); /* the rest is not checked yet */
    TN_TRY(c->node->op == TN_OP_CONV_INTEGER
               ? check_integer_form(c)
               : tn_layer_check_form(c, "filter", tn_filter_resolve(attrs, &axes).output_axis));
    TN_TRY(check_range(c, "groups", attrs->groups, 1));
    TN_TRY(tn_layer_check_a_bits(c, attrs->a_bits));
    TN_TRY(tn_check_rank(c, "input", x, 3, TN_MAX_SPATIAL + 2));
    TN_TRY(tn_check_rank(c, "filter", filter, 3, TN_MAX_SPATIAL + 2));
    TN_TRY(tn_check_integer(c, "output sizes", tn_in(c, 3)));
    *rank = tn_has_rank(x) ? x->shape.rank : filter->shape.rank;
    if (tn_has_rank(filter) && filter->shape.rank != *rank)
        return tn_invalid(c, "filter %pS and input %pS differ in rank",
                          (const void *)&filter->shape, (const void *)&x->shape);
    return check_lists(c, attrs->strides, attrs->dilations, attrs->pads, rank);
}

static tn_status configure_conv(const tn_configure *c) {
    const tn_conv_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    int32_t rank = TN_UNKNOWN;
    TN_TRY(check_conv(c, &rank));
    if (rank == TN_UNKNOWN)
        return TN_OK;
    const bool transposed = c->node->op == TN_OP_CONV_TRANSPOSE;
    if (transposed)
        TN_TRY(tn_layer_check_length(c, "output sizes", tn_in(c, 3), rank - 2, false));

    tn_shape shape = tn_shape_unknown(rank);
    const tn_shape filter = tn_has_rank(tn_in(c, 1)) ? tn_in(c, 1)->shape : shape;
    shape.dims[0] = tn_dim(x, 0);
    TN_TRY(count_channels(c, &filter, &shape.dims[rank - 1]));
    for (int32_t i = 0; i < rank - 2; i++) {
        tn_window_axis axis = tn_window_axis_declared(c->node, &filter, (size_t)i);
        axis.input = tn_dim(x, 1 + i);
        if (axis.kernel != TN_UNKNOWN)
            TN_TRY(check_range(c, "the filter's spatial sizes", axis.kernel, 1));
        TN_TRY(transposed ? spread_windows(c, &axis, attrs->padding, (size_t)i)
                          : count_windows(c, &axis, attrs->padding, false));
        shape.dims[1 + i] = axis.output;
    }
    return tn_set_output(c, 0, tn_out(c, 0)->dtype, &shape);
}

/* The shape of what pooling input 0 gives. */
static tn_status pooled_shape(const tn_configure *c, tn_shape *shape) {
    const tn_pool_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    int32_t rank = x->shape.rank;
    if (attrs->kernel.count == 0)
        return tn_invalid(c, "kernel is empty");
    TN_TRY(tn_check_rank(c, "input", x, 3, TN_MAX_SPATIAL + 2));
    TN_TRY(check_list(c, "kernel", attrs->kernel, 1, 1, &rank));
    TN_TRY(check_lists(c, attrs->strides, attrs->dilations, attrs->pads, &rank));

    *shape = tn_has_rank(x) ? x->shape : tn_shape_unknown(rank);
    int64_t taps = 1;
    for (int32_t i = 0; i < rank - 2; i++) {
        tn_window_axis axis = tn_window_axis_declared(c->node, NULL, (size_t)i);
        axis.input = shape->dims[1 + i];
        taps *= axis.kernel;
        TN_TRY(check_range(c, "the size of the window", taps, 1));
        TN_TRY(count_windows(c, &axis, attrs->padding, attrs->ceil_mode));
        shape->dims[1 + i] = axis.output;
    }
    return TN_OK;
}

static tn_status configure_pool(const tn_configure *c) {
    const tn_pool_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    tn_shape shape;
    TN_TRY(tn_set_output(c, 0, x->dtype, NULL));
    TN_TRY(tn_set_output(c, 1, TN_I64, NULL));
    TN_TRY(tn_layer_check_one_scale(c, "input", x));
    TN_TRY(tn_layer_check_one_scale(c, "output", tn_out(c, 0)));
    if (attrs->kind != TN_POOL_MAX && tn_out(c, 1))
        return tn_invalid(c, "only max pooling gives indices");
    TN_TRY(pooled_shape(c, &shape));
    TN_TRY(tn_set_output(c, 0, x->dtype, &shape));
    return tn_set_output(c, 1, TN_I64, &shape);
}

/* ---- Gradients ---- */

static tn_status check_gradient_types(const tn_configure *c) {
    TN_TRY(tn_set_output(c, 0, TN_F32, NULL));
    TN_TRY(tn_check_dtype(c, "input", tn_in(c, 0), TN_F32));
    return tn_check_dtype(c, "gradient", tn_in(c, 1), TN_F32);
}

/* For a gradient shaped as input 0, given the shape of the forward result. */
static tn_status configure_input_gradient(const tn_configure *c, const tn_shape *result) {
    const tn_value *dy = tn_in(c, 1);
    bool agrees = tn_dims_agree(dy->shape.rank, result->rank);
    for (int32_t i = 0; agrees && i < result->rank; i++)
        agrees = tn_dims_agree(tn_dim(dy, i), result->dims[i]);
    if (!agrees)
        return tn_invalid(c, "gradient %pS is not shaped as the result, %pS",
                          (const void *)&dy->shape, (const void *)result);
    return tn_set_output(c, 0, TN_F32, &tn_in(c, 0)->shape);
}

static tn_status configure_clip_gradient(const tn_configure *c) {
    TN_TRY(check_gradient_types(c));
    return configure_input_gradient(c, &tn_in(c, 0)->shape);
}

static tn_status configure_pool_gradient(const tn_configure *c) {
    tn_shape pooled;
    TN_TRY(check_gradient_types(c));
    TN_TRY(pooled_shape(c, &pooled));
    return configure_input_gradient(c, &pooled);
}

static tn_status configure_filter_gradient(const tn_configure *c) {
    const tn_conv_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *dy = tn_in(c, 1), *sizes = tn_in(c, 2);
    int32_t rank = x->shape.rank;
    TN_TRY(check_gradient_types(c));
    if (attrs->filter_layout != TN_FILTER_HWIO || attrs->padding != TN_PADDING_EXPLICIT)
        return tn_invalid(c, "the layout must be hwio, and the padding explicit");
    TN_TRY(check_range(c, "groups", attrs->groups, 1));
    TN_TRY(tn_check_integer(c, "sizes", sizes));
    TN_TRY(tn_check_rank(c, "input", x, 3, TN_MAX_SPATIAL + 2));
    TN_TRY(check_lists(c, attrs->strides, attrs->dilations, attrs->pads, &rank));
    if (rank == TN_UNKNOWN)
        return TN_OK;
    TN_TRY(tn_check_rank(c, "gradient", dy, rank, rank));
    TN_TRY(tn_layer_check_length(c, "sizes", sizes, rank - 2, false));
    const int64_t inputs = tn_dim(x, -1), outputs = tn_dim(dy, -1);
    if (!tn_dims_agree(tn_dim(x, 0), tn_dim(dy, 0)) || (inputs > 0 && inputs % attrs->groups) ||
        (outputs > 0 && outputs % attrs->groups))
        return tn_invalid(c, "input %pS and gradient %pS do not fit together in %lld groups",
                          (const void *)&x->shape, (const void *)&dy->shape,
                          (long long)attrs->groups);

    tn_shape shape = tn_shape_unknown(rank);
    for (int32_t i = 0; i < rank - 2 && tn_has_contents(sizes); i++) {
        shape.dims[i] = tn_value_integer(sizes, (size_t)i);
        TN_TRY(check_range(c, "the filter's spatial sizes", shape.dims[i], 1));
        if (tn_dim(dy, 1 + i) != TN_UNKNOWN)
            TN_TRY(check_range(c, "the gradient's spatial sizes", tn_dim(dy, 1 + i), 0));
    }
    shape.dims[rank - 2] = inputs == TN_UNKNOWN ? TN_UNKNOWN : inputs / attrs->groups;
    shape.dims[rank - 1] = outputs;
    return tn_set_output(c, 0, TN_F32, &shape);
}

const tn_configure_row tn_window_rows[] = {
    TN_CONFIGURE(CONV, configure_conv),
    TN_CONFIGURE(CONV_TRANSPOSE, configure_conv),
    TN_CONFIGURE(CONV_INTEGER, configure_conv),
    TN_CONFIGURE(POOL, configure_pool),
    TN_CONFIGURE(FILTER_GRADIENT, configure_filter_gradient),
    TN_CONFIGURE(POOL_GRADIENT, configure_pool_gradient),
    TN_CONFIGURE(CLIP_GRADIENT, configure_clip_gradient),
    {0},
};
