/* Table look-ups: a one-hot vector times a matrix is a row of it, and what is done to each row that
 * is looked up can be done to the table, once. */
#include "passes/rules.h"

static bool counts_from_zero(const tn_value *value, int64_t depth) {
    if (!tn_is_constant(value) || !tn_is_along_last_axis(value) ||
        tn_shape_count(&value->shape) != depth)
        return false;
    for (int64_t i = 0; i < depth; i++)
        if (tn_value_integer(value, (size_t)i) != i)
            return false;
    return true;
}

/* The indices of a value that is one-hot along its last axis. In the form Equal(indices, 0 1 2...)
 * they still have that axis. */
static tn_value *one_hot_indices(const tn_value *value, int64_t depth) {
    const tn_node *node = tn_plain_source(value, TN_OP_ONE_HOT);
    const int32_t last = value->shape.rank - 1;
    double on, off;
    if (node)
        return tn_axis_resolve(((const tn_one_hot_attrs *)node->attrs)->axis, last + 1) == last &&
                       tn_read_scalar(node->inputs[2], &on) && on == 1 &&
                       tn_read_scalar(node->inputs[3], &off) && off == 0
                   ? node->inputs[0]
                   : NULL;
    node = tn_plain_source(tn_argument_of(value, TN_OP_CAST), TN_OP_EQUAL);
    for (size_t side = 0; node && side < 2; side++) {
        tn_value *indices = node->inputs[side];
        if (indices->shape.rank == last + 1 && indices->shape.dims[last] == 1 &&
            counts_from_zero(node->inputs[1 - side], depth))
            return indices;
    }
    return NULL;
}

static bool raise_one_hot_product(tn_rewriter *r, tn_node *node) {
    const tn_mat_mul_attrs *attrs = node->attrs;
    const tn_value *hot = node->inputs[0];
    tn_value *table = node->inputs[1], *bias = tn_node_input(node, 2);
    if (!tn_is_constant(table) || !tn_is_f32(table) || table->shape.rank != 2 ||
        attrs->transpose_a || hot->shape.rank < 1 || !tn_has_constant_parameters(node))
        return false;
    const int64_t depth = table->shape.dims[attrs->transpose_b];
    tn_value *indices = one_hot_indices(hot, depth);
    if (!indices || !tn_dtype_is_integer(indices->dtype) || indices->dtype == TN_U64 ||
        hot->shape.dims[hot->shape.rank - 1] != depth || depth == 0 || depth > INT32_MAX ||
        !tn_is_finite_constant(table))
        return false;
    /* An index that is out of range gives zeros, so it goes to an added row, as `depth` or -1. */
    tn_emitter *e = &r->e;
    const tn_cast_attrs widen = {indices->dtype == TN_I32 ? TN_I32 : TN_I64};
    const bool has_last_axis = indices->shape.rank == hot->shape.rank;
    indices = TN_EMIT(e, CAST, &widen, indices);
    indices = TN_EMIT(e, MIN, NULL, indices, tn_emit_scalar(e, widen.to, (double)depth));
    indices = TN_EMIT(e, MAX, NULL, indices, tn_emit_scalar(e, widen.to, -1));
    if (has_last_axis)
        indices = TN_EMIT(e, SQUEEZE, NULL, indices, TN_EMIT_INTS(e, -1));
    if (attrs->transpose_b)
        table = TN_EMIT(e, TRANSPOSE, NULL, table);
    const tn_type row = {.dtype = TN_F32, .shape = {2, {1, table->shape.dims[1]}}};
    const tn_arithmetic_attrs clamp = {attrs->activation};
    table = TN_EMIT(e, CONCAT, NULL, table, tn_emit_new_constant(e, &row));
    bias = bias ? tn_emit_reshape(r, bias, &row.shape) : tn_emit_scalar(e, TN_F32, 0);
    table = TN_EMIT(e, ADD, &clamp, table, bias);
    return tn_replace(r, node, TN_EMIT(e, GATHER, NULL, table, indices));
}

/* Only for a table with fewer rows than are looked up, so a large one stays in its file. */
static bool apply_to_table(tn_rewriter *r, tn_node *node) {
    const size_t side = node->input_count == 2 && tn_is_constant(node->inputs[0]);
    const tn_node *gather = tn_plain_source(node->inputs[side], TN_OP_GATHER);
    if (!gather || node->input_count > 2 || node->inputs[side]->use_count > 1 ||
        !tn_is_f32(node->outputs[0]))
        return false;
    const tn_gather_attrs *attrs = gather->attrs;
    tn_value *inputs[2], *table = gather->inputs[0], *other = tn_node_input(node, 1 - side);
    if (!tn_is_constant(table) || table->shape.rank != 2 || attrs->axis != 0 ||
        attrs->batch_dims != 0 ||
        tn_least_count(&gather->inputs[1]->shape) < table->shape.dims[0] ||
        (other && (!tn_is_constant(other) || !tn_is_along_last_axis(other) ||
                   !tn_broadcasts_into(r, other, node->inputs[side]))))
        return false;
    inputs[side] = table;
    inputs[1 - side] = tn_emit_reshape(r, other, &(tn_shape){1, {TN_UNKNOWN}});
    table = tn_emit_like(r, node, NULL, inputs, node->input_count);
    tn_stamp(r, gather);
    return tn_replace(r, node, TN_EMIT(&r->e, GATHER, attrs, table, gather->inputs[1]));
}

bool tn_raise_lookups(tn_rewriter *r, tn_node *node) {
    if (node->op == TN_OP_MAT_MUL)
        return raise_one_hot_product(r, node);
    return tn_has_trait(node, TN_TRAIT_ELEMENTWISE) && apply_to_table(r, node);
}
