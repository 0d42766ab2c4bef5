/* Products of matrices: MatMul, MatMulInteger and Attention, with its cache and its rotary
 * embedding. */
#include "ops/infer.h"
#include "ops/layer.h"
#include "ops/operands.h"

/* An operand as a stack of matrices. A vector is one matrix, and loses its other axis. */
typedef struct factor {
    tn_shape batch;
    int64_t depth; /* the dimension that is summed over */
    int64_t kept;
    int32_t kept_axis; /* TN_UNKNOWN for a vector, and where the rank is */
} factor;

static factor factor_of(const tn_value *value, bool depth_last) {
    const int32_t rank = value->shape.rank;
    factor f = {value->shape, tn_dim(value, -1), rank == 1 ? 1 : TN_UNKNOWN, TN_UNKNOWN};
    if (rank >= 2) {
        f.depth = tn_dim(value, depth_last ? -1 : -2);
        f.kept_axis = depth_last ? rank - 2 : rank - 1;
        f.kept = value->shape.dims[f.kept_axis];
    }
    f.batch.rank = rank >= 2 ? rank - 2 : 0;
    return f;
}

static tn_status check_factors(const tn_configure *c) {
    TN_TRY(tn_check_rank(c, "a", tn_in(c, 0), 1, TN_MAX_RANK));
    return tn_check_rank(c, "b", tn_in(c, 1), 1, TN_MAX_RANK);
}

static tn_status set_product(const tn_configure *c, const factor *a, const factor *b) {
    if (!tn_dims_agree(a->depth, b->depth))
        return tn_invalid(c, "cannot multiply %pS by %pS: inner dimensions %lld and %lld differ",
                          (const void *)&tn_in(c, 0)->shape, (const void *)&tn_in(c, 1)->shape,
                          (long long)a->depth, (long long)b->depth);
    if (!tn_has_rank(tn_in(c, 0)) || !tn_has_rank(tn_in(c, 1)))
        return TN_OK;
    tn_shape shape = a->batch;
    TN_TRY(tn_broadcast(c, &shape, &b->batch));
    if (a->kept_axis != TN_UNKNOWN)
        shape.dims[shape.rank++] = a->kept;
    if (b->kept_axis != TN_UNKNOWN)
        shape.dims[shape.rank++] = b->kept;
    return tn_set_output(c, 0, tn_out(c, 0)->dtype, &shape);
}

static tn_status configure_mat_mul(const tn_configure *c) {
    const tn_mat_mul_attrs *attrs = c->node->attrs;
    TN_TRY(check_factors(c));
    TN_TRY(tn_layer_check_a_bits(c, attrs->a_bits));
    const factor a = factor_of(tn_in(c, 0), !attrs->transpose_a);
    const factor b = factor_of(tn_in(c, 1), attrs->transpose_b);
    TN_TRY(tn_layer_check_form(c, "b", b.kept_axis));
    TN_TRY(tn_layer_check_length(c, "bias", tn_in(c, 2), b.kept, false));
    return set_product(c, &a, &b);
}

static tn_status configure_mat_mul_integer(const tn_configure *c) {
    static const char *const zero_point_names[] = {"a's zero point", "b's zero point"};
    TN_TRY(tn_set_output(c, 0, TN_I32, NULL));
    TN_TRY(check_factors(c));
    const factor factors[] = {factor_of(tn_in(c, 0), true), factor_of(tn_in(c, 1), false)};
    for (size_t i = 0; i < 2; i++) {
        TN_TRY(tn_layer_check_bytes(c, i == 0 ? "a" : "b", i));
        TN_TRY(
            tn_layer_check_length(c, zero_point_names[i], tn_in(c, 2 + i), factors[i].kept, true));
    }
    return set_product(c, &factors[0], &factors[1]);
}

/* That a cache can hold elements of this type. */
static tn_status check_cache_type(const tn_configure *c, const char *what, const tn_value *cache,
                                  tn_dtype dtype) {
    const tn_dtype stored = cache->dtype;
    const bool narrows = dtype == TN_F32 && (stored == TN_F16 || stored == TN_BF16 ||
                                             stored == TN_Q8_0 || stored == TN_I8);
    return narrows ? TN_OK : tn_check_dtype(c, what, cache, dtype);
}

static tn_status check_attention_types(const tn_configure *c, int32_t *rank) {
    static const char *const names[] = {"q", "k", "v"};
    const tn_value *q = tn_in(c, 0);
    TN_TRY(tn_set_output(c, 0, q->dtype, NULL));
    TN_TRY(tn_layer_check_float(c, "q", q));
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        const tn_value *operand = tn_in(c, i);
        const bool settled = *rank != TN_UNKNOWN;
        TN_TRY(c->node->op == TN_OP_BANDED_ATTENTION
                   ? check_cache_type(c, names[i], operand, q->dtype)
                   : tn_check_dtype(c, names[i], operand, q->dtype));
        TN_TRY(tn_check_rank(c, names[i], operand, settled ? *rank : 3,
                             settled ? *rank : TN_MAX_RANK));
        *rank = settled ? *rank : operand->shape.rank;
    }
    TN_TRY(tn_check_dtype(c, "sinks", tn_in(c, 6), q->dtype));
    TN_TRY(tn_check_dtype(c, "cap", tn_in(c, 7), q->dtype));
    TN_TRY(tn_check_count(c, "cap", tn_in(c, 7), 1));
    TN_TRY(tn_check_dtype(c, "bias", tn_in(c, 8), q->dtype));
    return tn_check_dtype(c, "mask", tn_in(c, 3), q->dtype);
}

/* `dim`, unless that is 1 and so spreads to `other`. */
static int64_t spread(int64_t dim, int64_t other) {
    return dim == 1 ? other : dim;
}

static int64_t spreading_dim(const tn_value *x, int32_t axis) {
    return !x || (tn_has_rank(x) && x->shape.rank < -axis) ? 1 : tn_dim(x, axis);
}

/* Of the mask and of what acts as one, any of which may enlarge the scores. */
static int64_t mask_dim(const tn_configure *c, int32_t axis) {
    int64_t dim = 1;
    for (size_t i = 3; i < c->node->input_count; i++)
        if (tn_masks_scores(c->node, i))
            dim = spread(dim, spreading_dim(tn_in(c, i), axis));
    return dim;
}

static tn_status check_band(const tn_configure *c, tn_shape scores) {
    static const char *const names[] = {"starts", "ends"};
    const tn_attention_attrs *attrs = c->node->attrs;
    const tn_value *mask = tn_in(c, 3);
    if (attrs->masking != TN_MASKING_GUARDED && (tn_in(c, 4) || tn_in(c, 5)) &&
        (!mask || attrs->causal || spreading_dim(mask, -2) != 1))
        return tn_invalid(c, "a band that is not \"guarded\" needs a mask of one row, and no "
                             "`causal`");
    TN_TRY(tn_layer_check_spreads(c, "bias", tn_in(c, 8), &scores));
    scores.dims[scores.rank - 1] = 1;
    for (size_t i = 0; i < TN_LENGTH(names); i++) {
        TN_TRY(tn_check_dtype(c, names[i], tn_in(c, 4 + i), TN_I64));
        TN_TRY(tn_layer_check_spreads(c, names[i], tn_in(c, 4 + i), &scores));
    }
    return tn_layer_check_spreads(c, "sinks", tn_in(c, 6), &scores);
}

static tn_status configure_attention(const tn_configure *c) {
    const tn_attention_attrs *attrs = c->node->attrs;
    const tn_value *q = tn_in(c, 0), *k = tn_in(c, 1), *v = tn_in(c, 2), *mask = tn_in(c, 3);
    int32_t rank = TN_UNKNOWN;
    TN_TRY(check_attention_types(c, &rank));
    if (rank == TN_UNKNOWN)
        return TN_OK;

    const int32_t head_axis = rank - (attrs->heads_inside ? 2 : 3);
    const int32_t time_axis = rank - (attrs->heads_inside ? 3 : 2);
    const int64_t keys = spread(tn_dim(k, time_axis), mask_dim(c, -1));
    tn_shape scores = {rank};
    bool fits =
        tn_dims_agree(tn_dim(q, -1), tn_dim(k, -1)) && tn_dims_agree(keys, tn_dim(v, time_axis));
    for (int32_t axis = 0; axis < rank - 3; axis++) {
        scores.dims[axis] = spread(tn_dim(q, axis), mask_dim(c, axis - rank));
        for (size_t i = 1; i <= 2; i++) {
            const int64_t dim = tn_dim(tn_in(c, i), axis), so_far = spread(scores.dims[axis], dim);
            fits = fits && (dim == 1 || tn_dims_agree(so_far, dim));
            scores.dims[axis] = dim == 1 ? so_far : tn_layer_dim(so_far, dim);
        }
    }
    if (!fits)
        return tn_invalid(c, "q %pS, k %pS and v %pS do not fit together", (const void *)&q->shape,
                          (const void *)&k->shape, (const void *)&v->shape);
    const int64_t heads = spread(spread(tn_dim(q, head_axis), mask_dim(c, -3)),
                                 spread(tn_dim(k, head_axis), tn_dim(v, head_axis)));
    for (size_t i = 1; i <= 2; i++) {
        const int64_t groups = tn_dim(tn_in(c, i), head_axis);
        if (heads > 0 && groups != TN_UNKNOWN && (groups == 0 || heads % groups != 0))
            return tn_invalid(c, "%s's %lld heads do not divide q's %lld", i == 1 ? "k" : "v",
                              (long long)groups, (long long)heads);
    }

    scores.dims[rank - 3] = heads;
    scores.dims[rank - 2] = spread(tn_dim(q, time_axis), mask_dim(c, -2));
    scores.dims[rank - 1] = keys;
    TN_TRY(tn_layer_check_spreads(c, "mask", mask, &scores));
    if (c->node->op == TN_OP_BANDED_ATTENTION)
        TN_TRY(check_band(c, scores));
    else if (attrs->clears_nan)
        return tn_invalid(c, "only BandedAttention takes `clears_nan`");
    tn_shape shape = scores;
    shape.dims[head_axis] = heads;
    shape.dims[time_axis] = scores.dims[rank - 2];
    shape.dims[rank - 1] = tn_dim(v, -1);
    return tn_set_output(c, 0, q->dtype, &shape);
}

static tn_status configure_rotary(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *cosines = tn_in(c, 1), *sines = tn_in(c, 2);
    TN_TRY(tn_set_output_shape(c, &x->shape));
    TN_TRY(tn_layer_check_float(c, "input", x));
    TN_TRY(tn_check_alike(c, 0));
    TN_TRY(tn_check_rank(c, "input", x, 1, TN_MAX_RANK));
    TN_TRY(tn_check_rank(c, "cosines", cosines, 1, TN_MAX_RANK));
    tn_shape table = cosines->shape, turned = x->shape;
    if (!tn_shape_merge(&table, &sines->shape))
        return tn_invalid(c, "cosines %pS and sines %pS differ", (const void *)&cosines->shape,
                          (const void *)&sines->shape);
    const bool per_feature = ((const tn_rotary_attrs *)c->node->attrs)->per_feature;
    const int64_t angles = tn_dim(cosines, -1), features = tn_dim(x, -1);
    if (per_feature && angles % 2 == 1)
        return tn_invalid(c, "%lld features do not form pairs", (long long)angles);
    if (features != TN_UNKNOWN && angles > (per_feature ? features : features / 2))
        return tn_invalid(c, "%lld angles are too many for %lld features", (long long)angles,
                          (long long)features);
    if (tn_has_rank(x))
        turned.dims[turned.rank - 1] = angles;
    return tn_layer_check_spreads(c, "cosines", cosines, &turned);
}

static tn_status configure_update_cache(const tn_configure *c) {
    const tn_value *cache = tn_in(c, 0), *x = tn_in(c, 1), *length = tn_in(c, 3);
    TN_TRY(tn_set_output_shape(c, NULL));
    TN_TRY(check_cache_type(c, "cache", cache, x->dtype));
    TN_TRY(tn_check_dtype(c, "starts", tn_in(c, 2), TN_I64));
    TN_TRY(tn_check_list(c, "length", length, 1));
    tn_shape shape = tn_has_rank(cache) ? cache->shape : tn_shape_unknown(x->shape.rank);
    if (!tn_shape_has_rank(&shape))
        return TN_OK;
    int32_t axis;
    TN_TRY(
        tn_check_axis(c, ((const tn_update_cache_attrs *)c->node->attrs)->axis, shape.rank, &axis));
    if (cache->dtype == TN_Q8_0 && axis == shape.rank - 1)
        return tn_invalid(c, "the steps of a q8_0 cache cannot lie along its blocks");
    tn_shape others = x->shape;
    others.dims[axis] = TN_UNKNOWN;
    if (!tn_shape_merge(&shape, &others))
        return tn_invalid(c, "update %pS does not suit cache %pS", (const void *)&x->shape,
                          (const void *)&cache->shape);
    TN_TRY(tn_layer_check_length(c, "starts", tn_in(c, 2), axis > 0 ? shape.dims[0] : 1, true));
    if (length && !tn_has_contents(length))
        shape.dims[axis] = TN_UNKNOWN;
    else if (length && shape.dims[axis] != TN_UNKNOWN && tn_list_item(length, 0) > shape.dims[axis])
        shape.dims[axis] = tn_list_item(length, 0);
    if (shape.dims[axis] != TN_UNKNOWN && tn_dim(x, axis) > shape.dims[axis])
        return tn_invalid(c, "%lld steps do not fit in a cache of %lld", (long long)tn_dim(x, axis),
                          (long long)shape.dims[axis]);
    return tn_set_output_shape(c, &shape);
}

const tn_configure_row tn_matrix_rows[] = {
    TN_CONFIGURE(MAT_MUL, configure_mat_mul),
    TN_CONFIGURE(MAT_MUL_INTEGER, configure_mat_mul_integer),
    TN_CONFIGURE(ATTENTION, configure_attention),
    TN_CONFIGURE(BANDED_ATTENTION, configure_attention),
    TN_CONFIGURE(ROTARY, configure_rotary),
    TN_CONFIGURE(UPDATE_CACHE, configure_update_cache),
    {0},
};
