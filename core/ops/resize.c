/* Resize. */
#include "ops/layer.h"

#define MAX_LENGTH 0x1p56

/* The product is rounded to f32 while that is exact for whole numbers, so that a scale of 0.7,
 * which f32 holds as 0.69999999, takes 10 to 7. */
static double scaled_length(int64_t length, float scale) {
    const double product = (double)length * scale;
    return product < 0x1p24 ? (float)product : product;
}

/* Replaces the input's length along resized axis `index` by the output's. */
static tn_status resize_length(const tn_configure *c, size_t index, int64_t *length) {
    const tn_value *sizes = tn_in(c, 1), *scales = tn_in(c, 2);
    const int64_t input = *length;
    double scaled = TN_UNKNOWN;
    if (scales && tn_has_contents(scales)) {
        float scale;
        memcpy(&scale, (const char *)scales->data + index * sizeof scale, sizeof scale);
        if (!(scale > 0 && scale < MAX_LENGTH) || scaled_length(input, scale) >= MAX_LENGTH)
            return tn_invalid(c, "cannot resize by a scale of %g", scale);
        if (input != TN_UNKNOWN)
            scaled = scaled_length(input, scale);
    }
    *length = sizes ? TN_UNKNOWN : (int64_t)scaled;
    if (!sizes || !tn_has_contents(sizes))
        return TN_OK;

    *length = tn_value_integer(sizes, index);
    if (*length < 0 || (*length > 0 && input == 0))
        return tn_invalid(c, "cannot resize an axis%s to length %lld",
                          input == 0 ? " that is empty" : "", (long long)*length);
    /* An antialiasing filter widens as the scale shrinks; this bounds it by the input's length. */
    if (*length > 0 && scaled != TN_UNKNOWN && scaled < 0.25)
        return tn_invalid(c, "the scale is too small for an output of length %lld",
                          (long long)*length);
    return TN_OK;
}

static tn_status check_operands(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0);
    TN_TRY(tn_set_output(c, 0, x->dtype, NULL));
    if (!tn_in(c, 1) && !tn_in(c, 2))
        return tn_invalid(c, "needs sizes or scales");
    TN_TRY(tn_layer_check_one_scale(c, "input", x));
    TN_TRY(tn_layer_check_one_scale(c, "output", tn_out(c, 0)));
    TN_TRY(tn_check_integer(c, "sizes", tn_in(c, 1)));
    TN_TRY(tn_check_dtype(c, "scales", tn_in(c, 2), TN_F32));
    return tn_layer_check_float(c, "region", tn_in(c, 3));
}

static tn_status configure_resize(const tn_configure *c) {
    const tn_ints axes = ((const tn_resize_attrs *)c->node->attrs)->axes;
    const tn_value *x = tn_in(c, 0), *per_axis = tn_in(c, tn_in(c, 1) ? 1 : 2);
    TN_TRY(check_operands(c));
    tn_shape shape = x->shape;
    if (!tn_has_rank(x)) {
        const int64_t rank = axes.count == 0 ? tn_shape_count(&per_axis->shape) : TN_UNKNOWN;
        if (rank == TN_UNKNOWN || rank > TN_MAX_RANK)
            return TN_OK;
        shape = tn_shape_unknown((int32_t)rank);
    }

    const int64_t count = axes.count ? (int64_t)axes.count : shape.rank;
    TN_TRY(tn_layer_check_length(c, "sizes", tn_in(c, 1), count, false));
    TN_TRY(tn_layer_check_length(c, "scales", tn_in(c, 2), count, false));
    TN_TRY(tn_layer_check_length(c, "region", tn_in(c, 3), 2 * count, false));
    unsigned seen = 0;
    for (size_t i = 0; i < (size_t)count; i++) {
        int32_t axis = 0;
        TN_TRY(tn_check_axis(c, tn_ints_at(axes, i, (int64_t)i), shape.rank, &axis));
        if (seen >> axis & 1)
            return tn_invalid(c, "axis %d is given twice", (int)axis);
        seen |= 1U << axis;
        TN_TRY(resize_length(c, i, &shape.dims[axis]));
    }
    return tn_set_output(c, 0, x->dtype, &shape);
}

const tn_configure_row tn_resize_rows[] = {TN_CONFIGURE(RESIZE, configure_resize), {0}};
