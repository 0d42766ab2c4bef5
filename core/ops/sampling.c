/* The operators of sampling.def. */
#include "ops/layer.h"
#include "ops/operands.h"

static tn_status check_dim(const tn_configure *c, const char *what, const tn_value *value,
                           int32_t axis, int64_t length) {
    if (tn_dims_agree(tn_dim(value, axis), length))
        return TN_OK;
    return tn_invalid(c, "axis %d of %s %pV should have length %lld", (int)axis, what,
                      (const void *)value, (long long)length);
}

static tn_status check_floats(const tn_configure *c, const char *what, const tn_value *value,
                              int32_t least_rank, int32_t most_rank) {
    TN_TRY(tn_layer_check_float(c, what, value));
    return tn_check_rank(c, what, value, least_rank, most_rank);
}

static tn_status configure_dft(const tn_configure *c) {
    const tn_dft_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    const tn_value *given = tn_in(c, 1);
    TN_TRY(check_floats(c, "the input", x, 2, TN_MAX_RANK));
    TN_TRY(tn_check_list(c, "the length", given, 1));
    if (!tn_has_rank(x))
        return tn_set_output_shape(c, &x->shape);
    int32_t axis = 0;
    TN_TRY(tn_check_axis(c, attrs->axis, x->shape.rank, &axis));
    if (axis == x->shape.rank - 1 || tn_dim(x, -1) == 0 || tn_dim(x, -1) > 2)
        return tn_invalid(c, "the last axis of %pV must hold the parts of a number",
                          (const void *)x);
    const bool to_real = attrs->inverse && attrs->one_sided;
    int64_t length = x->shape.dims[axis];
    const bool known = given ? tn_has_contents(given) : length != TN_UNKNOWN;
    if (given)
        length = tn_list_item(given, 0);
    else if (to_real && known)
        length = 2 * (length - 1);
    if (known && (length < 1 || length > INT32_MAX))
        return tn_invalid(c, "length %lld is out of range", (long long)length);
    tn_shape shape = x->shape;
    shape.dims[axis] = known && attrs->one_sided && !to_real ? length / 2 + 1 : length;
    shape.dims[shape.rank - 1] = to_real ? 1 : 2;
    return tn_set_output_shape(c, &shape);
}

static tn_status configure_determinant(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0);
    TN_TRY(check_floats(c, "the input", x, 2, TN_MAX_RANK));
    TN_TRY(check_dim(c, "the input", x, -1, tn_dim(x, -2)));
    tn_shape shape = x->shape;
    shape.rank = tn_has_rank(x) ? shape.rank - 2 : TN_UNKNOWN;
    return tn_set_output_shape(c, &shape);
}

static tn_status configure_grid_sample(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0);
    const tn_value *grid = tn_in(c, 1);
    const int32_t rank = tn_has_rank(x) ? x->shape.rank : grid->shape.rank;
    TN_TRY(check_floats(c, "the input", x, 3, 2 + TN_MAX_SPATIAL));
    TN_TRY(check_floats(c, "the grid", grid, 3, 2 + TN_MAX_SPATIAL));
    tn_shape shape = tn_has_rank(grid) ? grid->shape : tn_shape_unknown(rank);
    if (rank == TN_UNKNOWN)
        return tn_set_output_shape(c, &shape);
    TN_TRY(tn_check_rank(c, "the grid", grid, rank, rank));
    TN_TRY(check_dim(c, "the grid", grid, 0, tn_dim(x, 0)));
    TN_TRY(check_dim(c, "the grid", grid, -1, rank - 2));
    shape.dims[rank - 1] = tn_dim(x, -1);
    return tn_set_output_shape(c, &shape);
}

static tn_status configure_roi(const tn_configure *c) {
    const tn_roi_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0);
    const tn_value *regions = tn_in(c, 1);
    TN_TRY(check_floats(c, "the input", x, 4, 4));
    TN_TRY(check_floats(c, "the regions", regions, 2, 2));
    TN_TRY(check_dim(c, "the regions", regions, 1, 4));
    TN_TRY(tn_check_list(c, "the batch entries", tn_in(c, 2), tn_dim(regions, 0)));
    if (attrs->height < 1 || attrs->width < 1 || attrs->samples < 0 || attrs->samples > INT16_MAX)
        return tn_invalid(c, "height, width or samples is out of range");
    const tn_shape shape = {4, {tn_dim(regions, 0), attrs->height, attrs->width, tn_dim(x, 3)}};
    return tn_set_output_shape(c, &shape);
}

static tn_status configure_suppression(const tn_configure *c) {
    const tn_value *boxes = tn_in(c, 0);
    const tn_value *scores = tn_in(c, 1);
    TN_TRY(check_floats(c, "the boxes", boxes, 3, 3));
    TN_TRY(check_floats(c, "the scores", scores, 3, 3));
    TN_TRY(check_dim(c, "the boxes", boxes, 2, 4));
    TN_TRY(check_dim(c, "the scores", scores, 0, tn_dim(boxes, 0)));
    TN_TRY(check_dim(c, "the scores", scores, 2, tn_dim(boxes, 1)));
    TN_TRY(tn_check_list(c, "the most for each class", tn_in(c, 2), 1));
    for (size_t i = 3; i <= 4; i++) {
        TN_TRY(tn_layer_check_float(c, "a threshold", tn_in(c, i)));
        TN_TRY(tn_check_count(c, "a threshold", tn_in(c, i), 1));
    }
    return tn_set_output(c, 0, TN_I64, &(tn_shape){2, {TN_UNKNOWN, 3}});
}

const tn_configure_row tn_sampling_rows[] = {
    TN_CONFIGURE(DFT, configure_dft),
    TN_CONFIGURE(DETERMINANT, configure_determinant),
    TN_CONFIGURE(GRID_SAMPLE, configure_grid_sample),
    TN_CONFIGURE(ROI_ALIGN, configure_roi),
    TN_CONFIGURE(ROI_POOL, configure_roi),
    TN_CONFIGURE(NON_MAX_SUPPRESSION, configure_suppression),

    {0},
};
