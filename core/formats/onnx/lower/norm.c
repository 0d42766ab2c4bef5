/* Softmax and the normalizations. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

#include <float.h>

static tn_value *hardmax(tn_emitter *e, tn_value *x, int64_t axis) {
    tn_value *best = BINARY(e, ARG_REDUCE, x, integer(e, axis));
    return TN_EMIT(e, ONE_HOT, &(tn_one_hot_attrs){axis}, best, length_of(e, x, axis),
                   number_like(e, x, 1), number_like(e, x, 0));
}

tn_value *tn_onnx_softmax(tn_emitter *e, tn_op op, tn_value *x, int64_t axis, int64_t opset) {
    const bool flattened = opset < 13 && axis != -1 && axis != x->shape.rank - 1;
    const tn_softmax_attrs attrs = {flattened ? -1 : axis, .beta = 1};
    tn_value *rows = flattened ? tn_onnx_to_matrix(e, x, axis) : x;
    tn_value *y =
        op == TN_OP_ONE_HOT ? hardmax(e, rows, attrs.axis) : tn_emit(e, op, &attrs, NULL, &rows, 1);
    return flattened ? reshape(e, y, shape_of(e, x)) : y;
}

static void lower_softmax(tn_onnx_node *n) {
    const int64_t axis = tn_onnx_axis(n, "axis", n->opset < 13 ? 1 : -1);
    n->out[0] = tn_onnx_softmax(n->e, (tn_op)n->variant, n->in[0], axis, n->opset);
}

static float epsilon(const tn_onnx_node *n) {
    return tn_onnx_float(n, "epsilon", 1e-5F);
}

typedef struct moments {
    tn_value *mean, *variance;
} moments;

/* They keep the rank of x. */
static moments measure(tn_emitter *e, tn_value *x, tn_value *axes) {
    x = widen(e, x);
    tn_value *mean = reduce(e, TN_REDUCE_MEAN, x, axes, true);
    return (moments){mean,
                     reduce(e, TN_REDUCE_MEAN, BINARY(e, SQUARED_DIFFERENCE, x, mean), axes, true)};
}

static tn_value *running_average(const tn_onnx_node *n, tn_value *earlier, tn_value *present) {
    const double momentum = tn_onnx_float(n, "momentum", 0.9F);
    return BINARY(n->e, ADD, BY_NUMBER(n->e, MUL, earlier, momentum),
                  BY_NUMBER(n->e, MUL, cast(n->e, present, earlier->dtype), 1 - momentum));
}

static void lower_batch_norm(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    moments used = {n->in[3], n->in[4]};
    const bool is_test = tn_onnx_flag(n, "is_test", false);
    const bool spatial = tn_onnx_flag(n, "spatial", true);
    tn_onnx_dismiss(n, "momentum"); /* unless it trains */
    if (tn_onnx_flag(n, "training_mode", n->opset < 14 && !is_test && tn_onnx_wants(n, 1))) {
        if (!spatial)
            tn_onnx_unsupported(n, "training with spatial=0 is not supported");
        used = measure(e, x, CONCAT(e, 0, TN_EMIT_INTS(e, 0), tn_onnx_axes_from(e, x, 2)));
        used = (moments){flatten(e, used.mean), flatten(e, used.variance)};
        n->out[1] = running_average(n, n->in[3], used.mean);
        n->out[2] = running_average(n, n->in[4], used.variance);
        n->out[3] = cast(e, used.mean, x->dtype);
        n->out[4] = cast(e, used.variance, x->dtype);
    }
    const tn_dtype wide = x->dtype == TN_F64 ? TN_F64 : TN_F32;
    tn_value *deviation =
        UNARY(e, SQRT, BY_NUMBER(e, ADD, cast(e, used.variance, wide), epsilon(n)));
    tn_value *factor = BINARY(e, DIV, cast(e, n->in[1], wide), deviation);
    tn_value *term =
        BINARY(e, SUB, cast(e, n->in[2], wide), BINARY(e, MUL, cast(e, used.mean, wide), factor));
    /* Early opsets allow one for each place. */
    if (factor->shape.rank <= 1) {
        factor = tn_onnx_along_axis(e, factor, x, 1);
        term = tn_onnx_along_axis(e, term, x, 1);
    }
    n->out[0] =
        BINARY(e, ADD, BINARY(e, MUL, x, cast(e, factor, x->dtype)), cast(e, term, x->dtype));
}

static void lower_layer_norm(tn_onnx_node *n) {
    const tn_dtype stash = tn_onnx_dtype_attribute(n, "stash_type", TN_F32);
    tn_emitter *e = n->e;
    const tn_norm_attrs attrs = {tn_onnx_axis(n, "axis", -1), epsilon(n)};
    /* RMSNormalization gives the type of its scale, which may be too narrow for the input. */
    tn_value *x = n->in[0]->dtype == n->in[1]->dtype ? n->in[0] : widen(e, n->in[0]);
    tn_value *inputs[] = {x, cast(e, n->in[1], x->dtype),
                          cast(e, tn_onnx_optional(n, 2), x->dtype)};
    n->out[0] = cast(e, tn_emit(e, (tn_op)n->variant, &attrs, NULL, inputs, 3), n->in[1]->dtype);
    if (n->variant != TN_OP_LAYER_NORM || !(tn_onnx_wants(n, 1) || tn_onnx_wants(n, 2)))
        return;
    const moments found = measure(e, x, tn_onnx_axes_from(e, x, attrs.axis));
    n->out[1] = cast(e, found.mean, stash);
    n->out[2] = cast(e, UNARY(e, RSQRT, BY_NUMBER(e, ADD, found.variance, attrs.epsilon)), stash);
}

static tn_value *group_norm(const tn_onnx_node *n, int64_t groups, tn_value *scale,
                            tn_value *bias) {
    const tn_group_norm_attrs attrs = {groups, epsilon(n)};
    const int32_t rank = n->in[0]->shape.rank;
    tn_value *x = tn_onnx_channels_last(n->e, n->in[0], rank);
    return tn_onnx_channels_first(n->e, TN_EMIT(n->e, GROUP_NORM, &attrs, x, scale, bias), rank);
}

static void lower_instance_norm(tn_onnx_node *n) {
    n->out[0] = group_norm(n, 0, n->in[1], n->in[2]);
}

static void lower_group_norm(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int64_t groups = tn_onnx_size(n, "num_groups");
    tn_value *scale = n->in[1];
    tn_value *bias = n->in[2];
    tn_onnx_dismiss(n, "stash_type"); /* the statistics are never taken in less than f32 */
    if (n->opset < 21) {              /* one of each for a group, not for a channel */
        tn_value *channels = length_of(e, n->in[0], 1);
        tn_value *group_of =
            BINARY(e, DIV, count_to(e, channels), BINARY(e, DIV, channels, length_of(e, scale, 0)));
        scale = gather(e, scale, group_of, 0);
        bias = gather(e, bias, group_of, 0);
    }
    n->out[0] = group_norm(n, groups, scale, bias);
}

static void lower_lp_norm(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_norm_attrs attrs = {tn_onnx_axis(n, "axis", -1), FLT_MIN};
    const int64_t p = tn_onnx_int(n, "p", 2);
    if (p != 1) {
        n->out[0] =
            p == 2 ? TN_EMIT(e, L2_NORM, &attrs, n->in[0]) : tn_onnx_invalid(n, "p must be 1 or 2");
        return;
    }
    tn_value *x = widen(e, n->in[0]);
    tn_value *length =
        reduce(e, TN_REDUCE_SUM, UNARY(e, ABS, x), TN_EMIT_INTS(e, attrs.axis), true);
    n->out[0] = cast(e, BINARY(e, DIV, x, BY_NUMBER(e, MAX, length, FLT_MIN)), n->in[0]->dtype);
}

/* NULL for all. Before opset 9, a flag chose between two lists. */
static tn_value *normalized_axes(const tn_onnx_node *n) {
    if (n->opset < 9 && tn_onnx_flag(n, "across_channels", false))
        return TN_EMIT_INTS(n->e, 0, 1, 2, 3);
    tn_value *axes = tn_onnx_int_vector(n, "axes");
    if (!axes)
        return TN_EMIT_INTS(n->e, 0, 2, 3);
    return tn_shape_count(&axes->shape) ? axes : NULL;
}

static void lower_mean_variance_norm(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = widen(e, n->in[0]);
    const moments found = measure(e, x, normalized_axes(n));
    const float least = tn_onnx_float(n, "epsilon", 1e-9F);
    tn_value *y = BINARY(e, SUB, x, found.mean);
    if (n->opset >= 9 || tn_onnx_flag(n, "normalize_variance", true))
        y = BINARY(e, DIV, y, BY_NUMBER(e, ADD, UNARY(e, SQRT, found.variance), least));
    n->out[0] = cast(e, y, n->in[0]->dtype);
}

static void lower_lrn(tn_onnx_node *n) {
    const int64_t size = tn_onnx_size(n, "size");
    const tn_lrn_attrs attrs = {size, tn_onnx_float(n, "bias", 1),
                                tn_onnx_float(n, "alpha", 1e-4F) / (float)size,
                                tn_onnx_float(n, "beta", 0.75F)};
    const int32_t rank = n->in[0]->shape.rank;
    tn_value *x = tn_onnx_channels_last(n->e, n->in[0], rank);
    n->out[0] = tn_onnx_channels_first(n->e, TN_EMIT(n->e, LRN, &attrs, x), rank);
}

const tn_onnx_operator tn_onnx_norm_operators[] = {
    {"BatchNormalization", lower_batch_norm, 5},
    {"GroupNormalization", lower_group_norm, 3},
    {"Hardmax", lower_softmax, 1, TN_OP_ONE_HOT},
    {"InstanceNormalization", lower_instance_norm, 3},
    {"LRN", lower_lrn, 1},
    {"LayerNormalization", lower_layer_norm, 2, TN_OP_LAYER_NORM},
    {"LogSoftmax", lower_softmax, 1, TN_OP_LOG_SOFTMAX},
    {"LpNormalization", lower_lp_norm, 1},
    {"MeanVarianceNormalization", lower_mean_variance_norm, 1},
    {"RMSNormalization", lower_layer_norm, 2, TN_OP_RMS_NORM},
    /* ONNX Runtime's optimizer puts this one in the default domain. */
    {"SimplifiedLayerNormalization", lower_layer_norm, 2, TN_OP_RMS_NORM},
    {"Softmax", lower_softmax, 1, TN_OP_SOFTMAX},
    {0},
};
