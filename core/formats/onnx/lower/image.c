/* Resizing, sampling and detection. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "tenon/geometry.h"

/* Exporters give an empty tensor for an input that is absent. */
static tn_value *unless_empty(tn_value *x) {
    return x && tn_shape_count(&x->shape) != 0 ? x : NULL;
}

static void lower_upsample(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const bool nearest = tn_onnx_choice(n, "mode", "nearest,linear,bilinear") == 0;
    tn_value *scales = n->in[1] ? n->in[1] : tn_onnx_float_vector(n, "scales");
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
    n->out[0] = TN_EMIT(e, RESIZE, &attrs, n->in[0], NULL, scales);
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

/* From positions counted in elements to those of a grid, from -1 to 1. */
static tn_value *to_grid(tn_emitter *e, tn_value *places, tn_value *length, bool align_corners) {
    length = cast(e, length, places->dtype);
    tn_value *last = BY_NUMBER(e, SUB, length, 1);
    if (align_corners)
        length = last = BY_NUMBER(e, MAX, last, 1);
    return BINARY(e, DIV, BINARY(e, SUB, BY_NUMBER(e, MUL, places, 2), last), length);
}

/* The spatial axes that a vector of sizes stands for, after its first `skipped`. */
static int64_t spatial_count(const tn_onnx_node *n, const tn_value *sizes, int64_t skipped) {
    const int64_t spatial = tn_shape_count(&sizes->shape) - skipped;
    if (spatial >= 1 && spatial <= TN_MAX_SPATIAL)
        return spatial;
    tn_onnx_unsupported(n, "\"%s\" must be known to give 1 to 3 spatial axes", sizes->name);
    return 1;
}

static tn_value *item(tn_emitter *e, tn_value *vector, int64_t index) {
    return gather(e, vector, integer(e, index), 0);
}

/* Puts a vector on this axis from the end, with axes of length 1 after it. */
static tn_value *from_end(tn_emitter *e, tn_value *vector, int64_t axis) {
    return tn_onnx_along_axis(e, vector, vector, axis);
}

static void lower_affine_grid(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *theta = n->in[0];
    const int64_t spatial = spatial_count(n, n->in[1], 2);
    tn_value *shape = CONCAT(e, 0, tn_onnx_slice(e, n->in[1], 0, 2, INT64_MAX), TN_EMIT_INTS(e, 1));
    tn_value *points = BINARY(e, EXPAND, number_like(e, theta, 1), shape);
    for (int64_t axis = 0; axis < spatial; axis++) {
        tn_value *length = item(e, n->in[1], 2 + axis);
        tn_value *places = to_grid(e, cast(e, count_to(e, length), TN_F64), length,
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

/* Where along one axis each tap of each window lies, counted from the start of the padding. It
 * broadcasts to [taps along each axis..., windows along each axis...]. */
static tn_value *tap_places(const tn_onnx_node *n, int64_t axis, int64_t spatial, tn_value *taps,
                            tn_value *padded_length) {
    tn_emitter *e = n->e;
    const double dilation = (double)tn_ints_at(tn_onnx_ints(n, "dilations"), (size_t)axis, 1);
    tn_value *reach = BY_NUMBER(e, MUL, BY_NUMBER(e, SUB, taps, 1), dilation);
    tn_value *starts = TN_EMIT(e, RANGE, NULL, integer(e, 0), BINARY(e, SUB, padded_length, reach),
                               integer(e, tn_ints_at(tn_onnx_ints(n, "strides"), (size_t)axis, 1)));
    tn_value *offsets = BY_NUMBER(e, MUL, count_to(e, taps), dilation);
    return BINARY(e, ADD, from_end(e, offsets, axis - 2 * spatial),
                  from_end(e, starts, axis - spatial));
}

/* Adds every tap into a padded image, and then crops it. */
static void lower_col2im(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int64_t spatial = spatial_count(n, n->in[1], 0);
    const int64_t *pads = tn_onnx_pad_pairs(n, (size_t)spatial);
    if (!pads)
        return;
    int64_t totals[TN_MAX_SPATIAL];
    for (int64_t axis = 0; axis < spatial; axis++)
        totals[axis] = pads[2 * axis] + pads[2 * axis + 1];
    tn_value *padded = BINARY(e, ADD, n->in[1], tn_emit_ints(e, totals, (size_t)spatial));
    tn_value *places = integer(e, 0);
    for (int64_t axis = 0; axis < spatial; axis++) {
        tn_value *length = item(e, padded, axis);
        places = BINARY(e, ADD, BINARY(e, MUL, places, length),
                        tap_places(n, axis, spatial, item(e, n->in[2], axis), length));
    }
    tn_value *channels = BINARY(e, DIV, dims_of(e, n->in[0], 1, 2), product_of(e, n->in[2]));
    tn_value *planes = CONCAT(e, 0, dims_of(e, n->in[0], 0, 1), channels);
    places = flatten(e, places);
    tn_value *shape = CONCAT(e, 0, planes, shape_of(e, places));
    tn_value *zeros =
        BINARY(e, EXPAND, number_like(e, n->in[0], 0), CONCAT(e, 0, planes, product_of(e, padded)));
    const tn_scatter_elements_attrs attrs = {2, TN_SCATTER_ADD};
    tn_value *y = TN_EMIT(e, SCATTER_ELEMENTS, &attrs, zeros, BINARY(e, EXPAND, places, shape),
                          reshape(e, n->in[0], shape));
    y = reshape(e, y, CONCAT(e, 0, planes, padded));
    for (int64_t axis = 0; axis < spatial; axis++)
        y = tn_onnx_slice(e, y, 2 + axis, pads[2 * axis],
                          pads[2 * axis + 1] ? -pads[2 * axis + 1] : INT64_MAX);
    n->out[0] = y;
}

/* The grid of every tap's displaced place: [batch * groups, taps, windows, 1..., coordinates], with
 * as many axes as GridSample wants. */
static tn_value *deformed_grid(const tn_onnx_node *n, int64_t spatial, tn_value *samples_shape) {
    tn_emitter *e = n->e;
    const int64_t *pads = tn_onnx_pad_pairs(n, (size_t)spatial);
    tn_value *taps_and_windows =
        CONCAT(e, 0, dims_of(e, n->in[1], 2, INT64_MAX), dims_of(e, n->in[2], 2, INT64_MAX));
    tn_value *offsets =
        reshape(e, cast(e, n->in[2], TN_F64),
                CONCAT(e, 0, tn_onnx_slice(e, samples_shape, 0, 0, 2), TN_EMIT_INTS(e, spatial),
                       tn_onnx_slice(e, samples_shape, 0, 2, 3)));
    int64_t point_shape[2 + TN_MAX_SPATIAL] = {0, -1, 1, 1, 1};
    tn_value *grid = NULL;
    for (int64_t axis = 0; pads && axis < spatial; axis++) {
        tn_value *length = length_of(e, n->in[0], 2 + axis);
        tn_value *padded = BY_NUMBER(e, ADD, length, (double)(pads[2 * axis] + pads[2 * axis + 1]));
        tn_value *places = tap_places(n, axis, spatial, length_of(e, n->in[1], 2 + axis), padded);
        places =
            BINARY(e, EXPAND, BY_NUMBER(e, SUB, places, (double)pads[2 * axis]), taps_and_windows);
        places = reshape(e, cast(e, places, TN_F64), tn_onnx_slice(e, samples_shape, 0, 1, 3));
        places = BINARY(e, ADD, places, gather(e, offsets, integer(e, axis), 2));
        places = regroup(e, to_grid(e, places, length, false),
                         tn_emit_ints(e, point_shape, (size_t)spatial + 2));
        grid = grid ? CONCAT(e, -1, places, grid) : places;
    }
    return grid;
}

/* Samples every tap of every window, and multiplies those by the filter. */
static void lower_deform_conv(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *filter = n->in[1];
    const int32_t rank = tn_onnx_rank(n, filter);
    if (rank < 3 || rank > 2 + TN_MAX_SPATIAL) {
        tn_onnx_unsupported(n, "only 1 to 3 spatial axes are supported");
        return;
    }
    const int64_t groups = tn_onnx_int(n, "group", 1);
    tn_value *batch = dims_of(e, n->in[0], 0, 1);
    tn_value *images = BY_NUMBER(e, MUL, batch, (double)tn_onnx_int(n, "offset_group", 1));
    tn_value *output_dims = dims_of(e, n->in[2], 2, INT64_MAX);
    tn_value *windows = product_of(e, output_dims);
    tn_value *samples_shape =
        CONCAT(e, 0, images, product_of(e, dims_of(e, filter, 2, INT64_MAX)), windows);
    tn_value *x = reshape(
        e, n->in[0], CONCAT(e, 0, images, TN_EMIT_INTS(e, -1), dims_of(e, n->in[0], 2, INT64_MAX)));
    tn_value *samples =
        TN_EMIT(e, GRID_SAMPLE, &(tn_grid_sample_attrs){TN_RESIZE_LINEAR},
                tn_onnx_channels_last(e, x, rank), deformed_grid(n, rank - 2, samples_shape));
    samples = regroup(e, tn_onnx_channels_first(e, samples, rank), TN_EMIT_INTS(e, 0, 0, -1));
    if (n->in[4])
        samples = BINARY(e, MUL, samples,
                         reshape(e, n->in[4], CONCAT(e, 0, images, TN_EMIT_INTS(e, 1, -1))));
    samples = reshape(e, samples, CONCAT(e, 0, batch, TN_EMIT_INTS(e, groups, -1), windows));
    tn_value *rows = CONCAT(e, 0, TN_EMIT_INTS(e, groups, -1), dims_of(e, samples, 2, 3));
    tn_value *y = reshape(e, BINARY(e, MAT_MUL, reshape(e, filter, rows), samples),
                          CONCAT(e, 0, batch, dims_of(e, filter, 0, 1), output_dims));
    n->out[0] = n->in[3] ? BINARY(e, ADD, y, from_end(e, n->in[3], 1 - rank)) : y;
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
        n->opset >= 16 &&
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
    n->out[0] = TN_EMIT(n->e, NON_MAX_SUPPRESSION, &attrs, n->in[0], n->in[1],
                        n->in[2] ? n->in[2] : integer(n->e, 0), n->in[3], n->in[4]);
}

const tn_onnx_operator tn_onnx_image_operators[] = {
    {"AffineGrid", lower_affine_grid, 2},  {"Col2Im", lower_col2im, 3},
    {"DeformConv", lower_deform_conv, 3},  {"GridSample", lower_grid_sample, 2},
    {"MaxRoiPool", lower_max_roi_pool, 2}, {"NonMaxSuppression", lower_non_max_suppression, 2},
    {"Resize", lower_resize, 1},           {"RoiAlign", lower_roi_align, 3},
    {"Upsample", lower_upsample, 1},       {0},
};
