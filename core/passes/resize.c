/* A pointwise Conv mixes channels and a Resize mixes places, with weights that sum to 1, so the two
 * commute, bias and all. Before an upsampling, the Conv has fewer places to work on. */
#include "base/number.h"
#include "passes/rules.h"

static bool is_pointwise(const tn_node *conv) {
    const tn_shape *filter = &conv->inputs[1]->shape;
    if (tn_shape_count(filter) < 0)
        return false;
    for (int32_t i = 0; i < filter->rank - 2; i++) {
        const tn_window_axis axis = tn_window_axis_declared(conv, filter, (size_t)i);
        if (axis.kernel != 1 || axis.stride != 1 || axis.before != 0 || axis.after != 0)
            return false;
    }
    return true;
}

/* Whether it leaves the channels alone, however many there are. */
static bool ignores_channels(const tn_node *resize) {
    const tn_resize_attrs *attrs = resize->attrs;
    const tn_value *scales = tn_node_input(resize, 2);
    const int32_t rank = resize->inputs[0]->shape.rank;
    if (rank < 0 || attrs->coordinates == TN_COORDINATES_CROP)
        return false;
    for (size_t i = 0; i < (attrs->axes.count ? attrs->axes.count : (size_t)rank); i++)
        if (tn_axis_resolve(tn_ints_at(attrs->axes, i, (int64_t)i), rank) == rank - 1)
            return !tn_node_input(resize, 1) && tn_is_constant(scales) &&
                   tn_load_number(scales->dtype, scales->data, i) == 1 &&
                   attrs->coordinates != TN_COORDINATES_HALF_PIXEL_FOR_NN;
    return true;
}

/* Whether there are more places afterwards, and the channels grow by no more than the places. */
static bool saves_work(const tn_shape *small, const tn_shape *large, const tn_shape *result) {
    const int32_t last = small->rank - 1;
    double growth = 1;
    for (int32_t axis = 1; axis < last; axis++) {
        if (small->dims[axis] <= 0 || large->dims[axis] <= 0)
            return false;
        growth *= (double)large->dims[axis] / (double)small->dims[axis];
    }
    return growth > 1 && (double)result->dims[last] <= growth * (double)small->dims[last];
}

bool tn_convolve_before_resize(tn_rewriter *r, tn_node *node) {
    const tn_node *resize =
        node->op == TN_OP_CONV ? tn_plain_source(node->inputs[0], TN_OP_RESIZE) : NULL;
    if (!resize || !tn_is_f32(node->inputs[0]) || node->inputs[0]->use_count > 1 ||
        !is_pointwise(node) || !ignores_channels(resize) ||
        !saves_work(&resize->inputs[0]->shape, &node->inputs[0]->shape, &node->outputs[0]->shape))
        return false;
    /* Interpolating between infinities gives NaN. */
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !tn_is_finite_constant(node->inputs[i]))
            return false;
    tn_conv_attrs attrs = *(const tn_conv_attrs *)node->attrs;
    const tn_activation activation = tn_activation_of(node);
    const tn_clip_attrs range = tn_range_of(activation);
    attrs.activation = TN_ACTIVATION_NONE;
    tn_value *y = tn_emit_again(r, node, &attrs, resize->inputs[0]);
    tn_stamp(r, resize);
    y = tn_emit_again(r, resize, NULL, y);
    return tn_replace(r, node, activation ? TN_EMIT(&r->e, CLIP, &range, y) : y);
}
