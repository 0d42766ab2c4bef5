/* Operators that rescale a tensor by its own statistics: the softmaxes and the norms. */
#include "ops/layer.h"

/* The output has the input's shape. Both are of one float type, or both are quantized. */
static tn_status set_like_input(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *y = tn_out(c, 0);
    TN_TRY(tn_set_output(c, 0, x->quant && y->quant ? y->dtype : x->dtype, &x->shape));
    if (x->quant) {
        if (!y->quant)
            return tn_invalid(c, "input is quantized, so the output must be declared quantized");
        TN_TRY(tn_layer_check_one_scale(c, "input", x));
        return tn_layer_check_one_scale(c, "output", y);
    }
    TN_TRY(tn_layer_check_float(c, "input", x));
    TN_TRY(tn_check_dtype(c, "scale", tn_in(c, 1), x->dtype));
    return tn_check_dtype(c, "bias", tn_in(c, 2), x->dtype);
}

static tn_status configure_along(const tn_configure *c, int64_t axis) {
    const tn_value *x = tn_in(c, 0);
    int32_t resolved = 0;
    TN_TRY(set_like_input(c));
    return tn_has_rank(x) ? tn_check_axis(c, axis, x->shape.rank, &resolved) : TN_OK;
}

static tn_status configure_softmax(const tn_configure *c) {
    return configure_along(c, ((const tn_softmax_attrs *)c->node->attrs)->axis);
}

static tn_status configure_norm(const tn_configure *c) {
    TN_TRY(configure_along(c, ((const tn_norm_attrs *)c->node->attrs)->axis));
    TN_TRY(tn_layer_check_spreads(c, "scale", tn_in(c, 1), &tn_in(c, 0)->shape));
    return tn_layer_check_spreads(c, "bias", tn_in(c, 2), &tn_in(c, 0)->shape);
}

static tn_status configure_group_norm(const tn_configure *c) {
    const int64_t groups = ((const tn_group_norm_attrs *)c->node->attrs)->groups;
    TN_TRY(set_like_input(c));
    TN_TRY(tn_check_rank(c, "input", tn_in(c, 0), 2, TN_MAX_RANK));
    const int64_t channels = tn_dim(tn_in(c, 0), -1);
    if (groups < 0)
        return tn_invalid(c, "groups cannot be %lld", (long long)groups);
    if (groups > 0 && channels > 0 && channels % groups != 0)
        return tn_invalid(c, "input has %lld channels, which %lld groups do not divide",
                          (long long)channels, (long long)groups);
    TN_TRY(tn_layer_check_length(c, "scale", tn_in(c, 1), channels, true));
    return tn_layer_check_length(c, "bias", tn_in(c, 2), channels, true);
}

static tn_status configure_lrn(const tn_configure *c) {
    const int64_t size = ((const tn_lrn_attrs *)c->node->attrs)->size;
    TN_TRY(set_like_input(c));
    if (size < 1)
        return tn_invalid(c, "size must be positive, not %lld", (long long)size);
    return tn_check_rank(c, "input", tn_in(c, 0), 1, TN_MAX_RANK);
}

const tn_configure_row tn_norm_rows[] = {
    TN_CONFIGURE(SOFTMAX, configure_softmax), TN_CONFIGURE(LOG_SOFTMAX, configure_softmax),
    TN_CONFIGURE(LAYER_NORM, configure_norm), TN_CONFIGURE(RMS_NORM, configure_norm),
    TN_CONFIGURE(L2_NORM, configure_norm),    TN_CONFIGURE(GROUP_NORM, configure_group_norm),
    TN_CONFIGURE(LRN, configure_lrn),         {0},
};
