/* The operators of tabular.def. */
#include "ops/operands.h"

static tn_status check_table(const tn_configure *c, const char *what, const tn_value *value,
                             int64_t columns) {
    TN_TRY(tn_check_dtype(c, what, value, TN_I32));
    TN_TRY(tn_check_rank(c, what, value, 2, 2));
    if (!tn_dims_agree(tn_dim(value, 1), columns))
        return tn_invalid(c, "%s is %pV, and must have %d columns", what, (const void *)value,
                          (int)columns);
    return TN_OK;
}

static tn_status configure_trees(const tn_configure *c) {
    const tn_trees_attrs *attrs = c->node->attrs;
    const tn_value *x = tn_in(c, 0), *leaves = tn_in(c, 4);
    TN_TRY(tn_check_dtype(c, "the input", x, x->dtype == TN_F64 ? TN_F64 : TN_F32));
    TN_TRY(tn_check_rank(c, "the input", x, 2, 2));
    TN_TRY(check_table(c, "the table of trees", tn_in(c, 1), 2));
    TN_TRY(check_table(c, "the table of branches", tn_in(c, 2), 4));
    TN_TRY(tn_check_dtype(c, "the list of thresholds", tn_in(c, 3), x->dtype));
    TN_TRY(tn_check_count(c, "the list of thresholds", tn_in(c, 3), tn_dim(tn_in(c, 2), 0)));
    TN_TRY(tn_check_dtype(c, "the table of leaves", leaves, x->dtype));
    TN_TRY(tn_check_rank(c, "the table of leaves", leaves, 2, 2));
    if (attrs->outputs < 1 || attrs->outputs > INT32_MAX || tn_dim(leaves, 1) > attrs->outputs)
        return tn_invalid(c, "%lld outputs do not suit the leaves %pV", (long long)attrs->outputs,
                          (const void *)leaves);
    if (attrs->kind == TN_REDUCE_MEAN || attrs->kind == TN_REDUCE_PRODUCT)
        return tn_invalid(c, "kind must be sum, max or min");
    return tn_set_output_shape(c, &(tn_shape){2, {tn_dim(x, 0), attrs->outputs}});
}

static tn_status configure_couple(const tn_configure *c) {
    const tn_couple_attrs *attrs = c->node->attrs;
    const int64_t classes = attrs->classes;
    const tn_value *pairs = tn_in(c, 0);
    TN_TRY(tn_check_dtype(c, "the input", pairs, TN_F32));
    TN_TRY(tn_check_rank(c, "the input", pairs, 2, 2));
    if (classes < 2 || classes > INT16_MAX ||
        !tn_dims_agree(tn_dim(pairs, 1), classes * (classes - 1) / 2))
        return tn_invalid(c, "%pV does not hold the pairs of %lld classes", (const void *)pairs,
                          (long long)classes);
    if (attrs->slopes.count != (size_t)(classes * (classes - 1) / 2) ||
        attrs->offsets.count != attrs->slopes.count)
        return tn_invalid(c, "each pair of classes needs a slope and an offset");
    return tn_set_output_shape(c, &(tn_shape){2, {tn_dim(pairs, 0), classes}});
}

static tn_status configure_hash(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0);
    if (tn_dtype_size(x->dtype) == 0)
        return tn_invalid(c, "the elements of %pV are not whole bytes", (const void *)x);
    return tn_set_output(c, 0, TN_U32, &x->shape);
}

static bool is_wide_number(tn_dtype dtype) {
    return dtype == TN_I64 || dtype == TN_F64;
}

static tn_status configure_lookup(const tn_configure *c) {
    const tn_value *x = tn_in(c, 0), *keys = tn_in(c, 1);
    if (!is_wide_number(keys->dtype) && keys->dtype != TN_STRING)
        return tn_invalid(c, "the keys %pV must be strings, i64 or f64", (const void *)keys);
    TN_TRY(tn_check_dtype(c, "the input", x, keys->dtype));
    TN_TRY(tn_check_rank(c, "the table of keys", keys, 1, 2));
    TN_TRY(tn_check_dtype(c, "the list of numbers", tn_in(c, 2), TN_I64));
    TN_TRY(tn_check_count(c, "the list of numbers", tn_in(c, 2), tn_dim(keys, 0)));
    if (!tn_has_rank(keys) || !tn_has_rank(x))
        return tn_set_output(c, 0, TN_I64, NULL);
    tn_shape shape = x->shape;
    if (keys->shape.rank == 2 &&
        (shape.rank-- == 0 || !tn_dims_agree(tn_dim(x, -1), tn_dim(keys, 1))))
        return tn_invalid(c, "the rows of %pV and %pV differ in length", (const void *)x,
                          (const void *)keys);
    return tn_set_output(c, 0, TN_I64, &shape);
}

static tn_status check_strings(const tn_configure *c) {
    TN_TRY(tn_check_dtype(c, "the input", tn_in(c, 0), TN_STRING));
    return tn_check_alike(c, 0);
}

static tn_status configure_new_strings(const tn_configure *c) {
    TN_TRY(check_strings(c));
    tn_shape shape = tn_in(c, 0)->shape;
    if (tn_in(c, 1))
        TN_TRY(tn_broadcast(c, &shape, &tn_in(c, 1)->shape));
    return tn_set_output_shape(c, &shape);
}

static tn_status configure_cast(const tn_configure *c) {
    const tn_dtype from = tn_in(c, 0)->dtype, to = ((const tn_cast_attrs *)c->node->attrs)->to;
    const tn_dtype number = from == TN_STRING ? to : from;
    if ((from != TN_STRING && to != TN_STRING) || (!is_wide_number(number) && number != TN_U64))
        return tn_invalid(c, "one side must be strings, and the other i64, u64 or f64");
    return tn_set_output(c, 0, to, &tn_in(c, 0)->shape);
}

static tn_status configure_match(const tn_configure *c) {
    TN_TRY(check_strings(c));
    TN_TRY(tn_check_count(c, "the pattern", tn_in(c, 1), 1));
    return tn_set_output(c, 0, TN_BOOL, &tn_in(c, 0)->shape);
}

static tn_status configure_split(const tn_configure *c) {
    const tn_string_split_attrs *attrs = c->node->attrs;
    TN_TRY(check_strings(c));
    TN_TRY(tn_check_rank(c, "the input", tn_in(c, 0), 0, TN_MAX_RANK - 1));
    if (attrs->by != TN_SPLIT_AT_MATCHES)
        TN_TRY(tn_check_count(c, "the pattern", tn_in(c, 1), 1));
    TN_TRY(tn_check_count(c, "the padding", tn_in(c, 2), 1));
    tn_shape shape = tn_in(c, 0)->shape;
    TN_TRY(tn_set_output(c, 1, TN_I64, &shape));
    if (tn_shape_has_rank(&shape))
        shape.dims[shape.rank++] = TN_UNKNOWN;
    return tn_set_output_shape(c, &shape);
}

/* Any other operator would take a pointer for a number, or make one of a number. */
bool tn_node_handles_strings(const tn_node *node) {
    switch (node->op) {
    case TN_OP_SCATTER_ELEMENTS:
        return ((const tn_scatter_elements_attrs *)node->attrs)->mode == TN_SCATTER_REPLACE;
    case TN_OP_SCATTER_ND:
        return ((const tn_scatter_nd_attrs *)node->attrs)->mode == TN_SCATTER_REPLACE;
    case TN_OP_TOP_K:
        return false;
    case TN_OP_UNIQUE:
    case TN_OP_ONE_HOT:
    case TN_OP_MURMUR_HASH:
    case TN_OP_SHAPE:
    case TN_OP_EQUAL:
    case TN_OP_NOT_EQUAL:
    case TN_OP_SELECT:
    case TN_OP_CUSTOM:
    case TN_OP_LOOKUP:
    case TN_OP_STRING_CONCAT:
    case TN_OP_STRING_CASE:
    case TN_OP_STRING_CAST:
    case TN_OP_STRING_MATCH:
    case TN_OP_STRING_SPLIT:
        return true;
    default:
        return tn_op_describe(node->op)->traits & (TN_TRAIT_MOVES | TN_TRAIT_HOST);
    }
}

const tn_configure_row tn_tabular_rows[] = {
    TN_CONFIGURE(TREES, configure_trees),
    TN_CONFIGURE(COUPLE_PAIRS, configure_couple),
    TN_CONFIGURE(LOOKUP, configure_lookup),
    TN_CONFIGURE(STRING_CONCAT, configure_new_strings),
    TN_CONFIGURE(STRING_CASE, configure_new_strings),
    TN_CONFIGURE(STRING_CAST, configure_cast),
    TN_CONFIGURE(STRING_MATCH, configure_match),
    TN_CONFIGURE(STRING_SPLIT, configure_split),
    TN_CONFIGURE(MURMUR_HASH, configure_hash),
    {0},
};
