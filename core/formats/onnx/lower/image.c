/* Resizing, sampling and detection. */
#include "base/number.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "tenon/geometry.h"

/* Exporters give an empty tensor for an input that is absent. */
static tn_value *unless_empty(tn_value *x) {
    return x && tn_shape_count(&x->shape) != 0 ? x : NULL;
}

static bool may_shrink(const tn_value *scales) {
    bool shrinks = !tn_is_constant(scales);
    for (size_t i = 0; !shrinks && i < tn_value_count(scales); i++)
        shrinks = tn_load_number(scales->dtype, scales->data, i) < 1;
    return shrinks;
}

/* Also Resize in opset 10, whose nearest neighbour lies above along an axis that shrinks. */
static void lower_upsample(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const bool nearest = tn_onnx_choice(n, "mode", "nearest,linear,bilinear") == 0;
    tn_value *scales = tn_onnx_optional(n, 1) ? n->in[1] : tn_onnx_float_vector(n, "scales");
    tn_resize_attrs attrs = {.mode = nearest ? TN_RESIZE_NEAREST : TN_RESIZE_LINEAR,
                             .coordinates = TN_COORDINATES_ASYMMETRIC,
                             .nearest = TN_NEAREST_FLOOR};
    if (!scales) {
        static const int64_t image_axes[] = {2, 3};
        attrs.axes = (tn_ints){image_axes, 2};
        scales = CONCAT(
            e, 0, as_vector(e, tn_emit_scalar(e, TN_F32, tn_onnx_float(n, "height_scale", 1))),
            as_vector(e, tn_emit_scalar(e, TN_F32, tn_onnx_float(n, "width_scale", 1))));
    }
    tn_value *x = n->in[0];
    if (nearest && n->opset >= 10 && may_shrink(scales)) {
        tn_resize_attrs shrinking = attrs;
        shrinking.nearest = TN_NEAREST_CEIL;
        x = TN_EMIT(e, RESIZE, &shrinking, x, NULL, BY_NUMBER(e, MIN, scales, 1));
        scales = BY_NUMBER(e, MAX, scales, 1);
    }
    n->out[0] = TN_EMIT(e, RESIZE, &attrs, x, NULL, scales);
}

static void lower_resize(tn_onnx_node *n) {
    enum {
        STRETCH,
        NOT_LARGER,
        NOT_SMALLER
    };
    if (n->opset < 11) {
        lower_upsample(n);
        return;
    }
    tn_emitter *e = n->e;
    const tn_resize_attrs attrs = {
        .axes = tn_onnx_ints(n, "axes"),
        .mode = tn_onnx_choice(n, "mode", "nearest,linear,cubic"),
        .coordinates =
            tn_onnx_choice(n, "coordinate_transformation_mode",
                           "half_pixel,asymmetric,align_corners,pytorch_half_pixel,"
                           "half_pixel_symmetric,tf_half_pixel_for_nn,tf_crop_and_resize"),
        .nearest =
            tn_onnx_choice(n, "nearest_mode", "round_prefer_floor,round_prefer_ceil,floor,ceil"),
        .cubic_a = tn_onnx_float(n, "cubic_coeff_a", -0.75F),
        .outside = tn_onnx_float(n, "extrapolation_value", 0),
        .exclude_outside = tn_onnx_flag(n, "exclude_outside", false),
        .antialias = tn_onnx_flag(n, "antialias", false)};
    /* The region counts only for cropping, and the scales only without sizes. */
    tn_onnx_inputs(n, 4);
    tn_value *region = attrs.coordinates == TN_COORDINATES_CROP ? unless_empty(n->in[1]) : NULL;
    tn_value *sizes = unless_empty(n->in[3]);
    tn_value *scales = sizes ? NULL : unless_empty(n->in[2]);
    const int32_t policy =
        tn_onnx_choice(n, "keep_aspect_ratio_policy", "stretch,not_larger,not_smaller");
    if (sizes && policy != STRETCH) {
        tn_value *dims = cast(e, shape_of(e, n->in[0]), TN_F32);
        if (attrs.axes.count)
            dims = gather(e, dims, tn_emit_ints(e, attrs.axes.items, attrs.axes.count), 0);
        scales = reduce(e, policy == NOT_LARGER ? TN_REDUCE_MIN : TN_REDUCE_MAX,
                        BINARY(e, DIV, cast(e, sizes, TN_F32), dims), NULL, false);
        sizes = cast(e, BY_NUMBER(e, ADD, BINARY(e, MUL, scales, dims), 0.5), TN_I64);
        scales = BINARY(e, EXPAND, scales, shape_of(e, dims));
    }
    n->out[0] = TN_EMIT(e, RESIZE, &attrs, n->in[0], sizes, scales, cast(e, region, TN_F32));
}

static void lower_grid_sample(tn_onnx_node *n) {
    static const tn_interpolation modes[] = {TN_RESIZE_LINEAR, TN_RESIZE_LINEAR, TN_RESIZE_NEAREST,
                                             TN_RESIZE_CUBIC, TN_RESIZE_CUBIC};
    const tn_grid_sample_attrs attrs = {
        modes[tn_onnx_choice(n, "mode", "linear,bilinear,nearest,cubic,bicubic")],
        tn_onnx_choice(n, "padding_mode", "zeros,border,reflection"),
        tn_onnx_flag(n, "align_corners", false)};
    const int32_t rank = n->in[0]->shape.rank;
    tn_value *x = tn_onnx_channels_last(n->e, n->in[0], rank);
    n->out[0] = tn_onnx_channels_first(n->e, TN_EMIT(n->e, GRID_SAMPLE, &attrs, x, n->in[1]), rank);
}

tn_value *tn_onnx_to_grid(tn_emitter *e, tn_value *places, tn_value *length, bool align_corners) {
    length = cast(e, length, places->dtype);
    tn_value *last = BY_NUMBER(e, SUB, length, 1);
    if (align_corners)
        length = last = BY_NUMBER(e, MAX, last, 1);
    return BINARY(e, DIV, BINARY(e, SUB, BY_NUMBER(e, MUL, places, 2), last), length);
}

int64_t tn_onnx_spatial_count(const tn_onnx_node *n, const tn_value *sizes, int64_t skipped) {
    const int64_t spatial = tn_shape_count(&sizes->shape) - skipped;
    if (spatial >= 1 && spatial <= TN_MAX_SPATIAL)
        return spatial;
    tn_onnx_unsupported(n, "\"%s\" must be known to give 1 to 3 spatial axes", sizes->name);
    return 1;
}

static void lower_affine_grid(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *theta = n->in[0];
    const int64_t spatial = tn_onnx_spatial_count(n, n->in[1], 2);
    tn_value *shape = CONCAT(e, 0, tn_onnx_slice(e, n->in[1], 0, 2, INT64_MAX), TN_EMIT_INTS(e, 1));
    tn_value *points = BINARY(e, EXPAND, number_like(e, theta, 1), shape);
    for (int64_t axis = 0; axis < spatial; axis++) {
        tn_value *length = item_of(e, n->in[1], 2 + axis);
        tn_value *places = tn_onnx_to_grid(e, cast(e, count_to(e, length), TN_F64), length,
                                           tn_onnx_flag(n, "align_corners", false));
        places = from_end(e, cast(e, places, theta->dtype), axis - spatial - 1);
        points = CONCAT(e, -1, BINARY(e, EXPAND, places, shape), points);
    }
    tn_value *grid = TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true},
                             reshape(e, points, TN_EMIT_INTS(e, -1, spatial + 1)), theta);
    n->out[0] = reshape(e, grid,
                        CONCAT(e, 0, dims_of(e, theta, 0, 1), tn_onnx_slice(e, shape, 0, 0, -1),
                               TN_EMIT_INTS(e, spatial)));
}

static tn_value *pool_regions(const tn_onnx_node *n, tn_op op, const tn_roi_attrs *attrs,
                              tn_value *regions, tn_value *entries) {
    tn_value *inputs[] = {tn_onnx_channels_last(n->e, n->in[0], 4), regions, entries};
    return tn_onnx_channels_first(n->e, tn_emit(n->e, op, attrs, NULL, inputs, 3), 4);
}

static void lower_roi_align(tn_onnx_node *n) {
    const int64_t samples = tn_onnx_int(n, "sampling_ratio", 0);
    const tn_roi_attrs attrs = {
        tn_onnx_int(n, "output_height", 1),
        tn_onnx_int(n, "output_width", 1),
        samples > 0 ? samples : 0,
        tn_onnx_float(n, "spatial_scale", 1),
        tn_onnx_choice(n, "mode", "avg,max") ? TN_POOL_MAX : TN_POOL_AVERAGE,
        (n->opset >= 16 || tn_onnx_has(n, "coordinate_transformation_mode")) &&
            !tn_onnx_choice(n, "coordinate_transformation_mode", "half_pixel,output_half_pixel")};
    n->out[0] = pool_regions(n, TN_OP_ROI_ALIGN, &attrs, n->in[1], n->in[2]);
}

static void lower_max_roi_pool(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_ints shape = tn_onnx_ints(n, "pooled_shape");
    const tn_roi_attrs attrs = {tn_ints_at(shape, 0, 0), tn_ints_at(shape, 1, 0),
                                .scale = tn_onnx_float(n, "spatial_scale", 1)};
    n->out[0] = pool_regions(n, TN_OP_ROI_POOL, &attrs, tn_onnx_slice(e, n->in[1], 1, 1, 5),
                             cast(e, gather(e, n->in[1], integer(e, 0), 1), TN_I64));
}

static void lower_non_max_suppression(tn_onnx_node *n) {
    const tn_suppression_attrs attrs = {tn_onnx_flag(n, "center_point_box", false)};
    tn_value *limit = tn_onnx_optional(n, 2);
    n->out[0] =
        TN_EMIT(n->e, NON_MAX_SUPPRESSION, &attrs, n->in[0], n->in[1],
                limit ? limit : integer(n->e, 0), tn_onnx_optional(n, 3), tn_onnx_optional(n, 4));
}

const tn_onnx_operator tn_onnx_image_operators[] = {
    {"AffineGrid", lower_affine_grid, 2},  {"GridSample", lower_grid_sample, 2},
    {"MaxRoiPool", lower_max_roi_pool, 2}, {"NonMaxSuppression", lower_non_max_suppression, 2},
    {"Resize", lower_resize, 1},           {"RoiAlign", lower_roi_align, 3},
    {"Upsample", lower_upsample, 1},       {0},
};
