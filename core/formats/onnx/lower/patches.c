/* Operators that are spelled by working out where each tap of each window lies. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "tenon/geometry.h"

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

/* The same for all axes at once, as indices into the flattened image. */
static tn_value *flat_places(const tn_onnx_node *n, int64_t spatial, tn_value *taps,
                             tn_value *padded) {
    tn_emitter *e = n->e;
    tn_value *places = integer(e, 0);
    for (int64_t axis = 0; axis < spatial; axis++) {
        tn_value *length = item_of(e, padded, axis);
        places = BINARY(e, ADD, BINARY(e, MUL, places, length),
                        tap_places(n, axis, spatial, item_of(e, taps, axis), length));
    }
    return places;
}

/* Adds every tap into a padded image, and then crops it. */
static void lower_col2im(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int64_t spatial = tn_onnx_spatial_count(n, n->in[1], 0);
    const int64_t *pads = tn_onnx_pad_pairs(n, (size_t)spatial);
    if (!pads)
        return;
    int64_t totals[TN_MAX_SPATIAL];
    for (int64_t axis = 0; axis < spatial; axis++)
        totals[axis] = pads[2 * axis] + pads[2 * axis + 1];
    tn_value *padded = BINARY(e, ADD, n->in[1], tn_emit_ints(e, totals, (size_t)spatial));
    tn_value *places = flatten(e, flat_places(n, spatial, n->in[2], padded));
    tn_value *channels = BINARY(e, DIV, dims_of(e, n->in[0], 1, 2), product_of(e, n->in[2]));
    tn_value *planes = CONCAT(e, 0, dims_of(e, n->in[0], 0, 1), channels);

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
        places = regroup(e, tn_onnx_to_grid(e, places, length, false),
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
    tn_onnx_dismiss(n, "kernel_shape"); /* the filter has it */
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
    if (tn_onnx_optional(n, 4))
        samples = BINARY(e, MUL, samples,
                         reshape(e, n->in[4], CONCAT(e, 0, images, TN_EMIT_INTS(e, 1, -1))));
    samples = reshape(e, samples, CONCAT(e, 0, batch, TN_EMIT_INTS(e, groups, -1), windows));
    tn_value *rows = CONCAT(e, 0, TN_EMIT_INTS(e, groups, -1), dims_of(e, samples, 2, 3));
    tn_value *y = reshape(e, BINARY(e, MAT_MUL, reshape(e, filter, rows), samples),
                          CONCAT(e, 0, batch, dims_of(e, filter, 0, 1), output_dims));
    n->out[0] = tn_onnx_optional(n, 3) ? BINARY(e, ADD, y, from_end(e, n->in[3], 1 - rank)) : y;
}

const tn_onnx_operator tn_onnx_patch_operators[] = {
    {"Col2Im", lower_col2im, 3},
    {"DeformConv", lower_deform_conv, 3},
    {0},
};
