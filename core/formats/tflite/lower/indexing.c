/* Gathers, scatters, and the operators that are made of them. */
#include "formats/tflite/lowering.h"

#include <float.h>

static tn_value *lower_gather(const tfl_operator *op) {
    tn_gather_attrs attrs = {tn_tfl_int(op, 0, 0), tn_tfl_int(op, 1, 0)};
    if (attrs.batch_dims < 0)
        attrs.batch_dims += tn_tfl_input_shape(op, 1).rank;
    tn_value *x = tn_tfl_input(op, 0);
    /* Four-bit tables give bytes. */
    const tn_dtype wanted = tn_tfl_output_dtype(op, 0);
    if (tn_dtype_size(x->dtype) == 0 && tn_dtype_is_integer(wanted))
        x = tn_tfl_cast(op->e, x, wanted);
    if (tn_dtype_is_float(wanted))
        return TFL_RESULT(op, GATHER, &attrs, x, tn_tfl_input(op, 1));
    return TN_EMIT(op->e, GATHER, &attrs, x, tn_tfl_input(op, 1));
}

static tn_value *lower_gather_nd(const tfl_operator *op) {
    tn_value *x = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, GATHER_ND, NULL, x, tn_tfl_input(op, 1));
}

/* (indices, table) */
static tn_value *lower_embedding_lookup(const tfl_operator *op) {
    const tn_type result = {tn_tfl_output_dtype(op, 0)};
    tn_value *indices = tn_tfl_input(op, 0), *table = tn_tfl_input(op, 1);
    if (table->quant && tn_dtype_is_float(result.dtype))
        return TN_EMIT_AS(op->e, GATHER, NULL, &result, tn_tfl_hybrid_weights(op, table), indices);
    if (table->quant && table->quant->count > 1)
        table = tn_tfl_relabel(op->e, table, NULL);
    return tn_tfl_cast(op->e, TN_EMIT(op->e, GATHER, NULL, table, indices), result.dtype);
}

/* (wanted keys, keys, rows) -> (the rows, zero where there is none; whether there was one) */
static tn_value *lower_hashtable_lookup(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *wanted = tn_tfl_unsqueeze(e, tn_tfl_input(op, 0), 1);
    tn_value *matches = TN_EMIT(e, EQUAL, NULL, wanted, tn_tfl_input(op, 1));
    matches = tn_tfl_cast(e, matches, TN_U8);
    tn_value *hits = TN_EMIT(e, REDUCE, &(tn_reduce_attrs){TN_REDUCE_MAX}, matches, TFL_INTS(e, 1));
    tn_value *places = TN_EMIT(e, ARG_REDUCE, NULL, matches, TFL_INTS(e, 1));
    tn_value *rows = TN_EMIT(e, GATHER, NULL, tn_tfl_relabel(e, tn_tfl_input(op, 2), NULL), places);
    tn_tfl_set_output(op, 1, hits);
    hits = tn_tfl_append_axes(e, tn_tfl_cast(e, hits, TN_BOOL), tn_tfl_input_shape(op, 2).rank - 1);
    return TN_EMIT(e, SELECT, NULL, hits, rows, tn_emit_scalar(e, rows->dtype, 0));
}

static tn_value *scatter(tn_emitter *e, tn_scatter_mode mode, tn_value *base, tn_value *indices,
                         tn_value *updates) {
    return TN_EMIT(e, SCATTER_ND, &(tn_scatter_nd_attrs){mode}, base, indices, updates);
}

/* The i64 list `front`, followed by the dimensions of `x` from `axis` on. */
static tn_value *shape_after(tn_emitter *e, tn_value *front, tn_value *x, int64_t axis) {
    tn_value *rest = tn_tfl_slice(e, TN_EMIT(e, SHAPE, NULL, x), 0, axis, INT64_MAX);
    return TN_EMIT(e, CONCAT, NULL, front, rest);
}

/* (indices, updates, shape) */
static tn_value *lower_scatter_nd(const tfl_operator *op) {
    tn_value *updates = tn_tfl_relabel(op->e, tn_tfl_input(op, 1), NULL);
    tn_value *zeros = tn_tfl_fill(op->e, updates->dtype, 0, tn_tfl_input(op, 2));
    return scatter(op->e, updates->dtype == TN_BOOL ? TN_SCATTER_MAX : TN_SCATTER_ADD, zeros,
                   tn_tfl_input(op, 0), updates);
}

/* (indices, shape, one value or one for each index, the value elsewhere) */
static tn_value *lower_sparse_to_dense(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* it asks to check that the indices are sorted */
    tn_emitter *e = op->e;
    const int64_t rank = (int64_t)tn_tfl_list_length(op, 1, TN_MAX_RANK);
    tn_value *indices = TN_EMIT(e, RESHAPE, NULL, tn_tfl_input(op, 0), TFL_INTS(e, -1, rank));
    tn_value *count = tn_tfl_slice(e, TN_EMIT(e, SHAPE, NULL, indices), 0, 0, 1);
    tn_value *values =
        TN_EMIT(e, EXPAND, NULL, tn_tfl_relabel(e, tn_tfl_input(op, 2), NULL), count);
    tn_value *base = tn_tfl_relabel(e, tn_tfl_input(op, 3), NULL);
    base = TN_EMIT(e, EXPAND, NULL, base, tn_tfl_input(op, 1));
    return scatter(e, TN_SCATTER_REPLACE, base, indices, values);
}

/* (x, sorted segment of each row) */
static tn_value *lower_segment_sum(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *x = tn_tfl_input(op, 0);
    tn_value *segments = tn_tfl_cast(e, tn_tfl_input(op, 1), TN_I64);
    tn_value *last = TN_EMIT(e, CONCAT, NULL, segments, TFL_INTS(e, -1));
    last = TN_EMIT(e, REDUCE, (&(tn_reduce_attrs){TN_REDUCE_MAX, true}), last);
    tn_value *count = TN_EMIT(e, ADD, NULL, last, TFL_INTS(e, 1));
    tn_value *zeros = tn_tfl_fill(e, x->dtype, 0, shape_after(e, count, x, 1));
    return scatter(e, TN_SCATTER_ADD, zeros, tn_tfl_unsqueeze(e, segments, -1), x);
}

/* (x, segments, their count). Rows with a negative segment go to an extra first one. */
static tn_value *lower_unsorted_segment(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *x = tn_tfl_input(op, 0);
    const double extreme = x->dtype == TN_F64 ? DBL_MAX : FLT_MAX;
    const double empty = op->variant == TN_SCATTER_MAX   ? -extreme
                         : op->variant == TN_SCATTER_MIN ? extreme
                                                         : op->variant == TN_SCATTER_MUL;
    tn_value *one = tn_emit_scalar(e, TN_I64, 1);
    tn_value *segments = TN_EMIT(e, ADD, NULL, tn_tfl_cast(e, tn_tfl_input(op, 1), TN_I64), one);
    segments = TN_EMIT(e, MAX, NULL, segments, tn_emit_scalar(e, TN_I64, 0));
    tn_value *count = tn_tfl_cast(e, tn_tfl_input(op, 2), TN_I64);
    count = TN_EMIT(e, ADD, NULL, count, TFL_INTS(e, 1));
    tn_value *shape = shape_after(e, count, x, tn_tfl_input_shape(op, 1).rank);
    tn_value *base = tn_tfl_fill(e, x->dtype, empty, shape);
    tn_value *all = scatter(e, op->variant, base, tn_tfl_unsqueeze(e, segments, -1), x);
    return tn_tfl_slice(e, all, 0, 1, INT64_MAX);
}

/* (rows to take, where each belongs, the shape of those places, weights, table). The last axis of
 * the places is summed or averaged away. */
static tn_value *lower_embedding_lookup_sparse(const tfl_operator *op) {
    enum {
        SUM,
        MEAN,
        ROOT_OF_SQUARES
    };
    tn_emitter *e = op->e;
    const int32_t combiner = tn_tfl_byte(op, 0), row_rank = tn_tfl_input_shape(op, 4).rank - 1;
    tn_value *table = tn_tfl_input(op, 4), *weights = tn_tfl_input(op, 3);
    tn_value *rows = TN_EMIT(e, GATHER, NULL, table, tn_tfl_input(op, 0));
    rows = TN_EMIT(e, MUL, NULL, rows, tn_tfl_append_axes(e, weights, row_rank));
    tn_value *places = tn_tfl_slice(e, tn_tfl_input(op, 1), 1, 0, -1);
    tn_value *shape = tn_tfl_cast(e, tn_tfl_slice(e, tn_tfl_input(op, 2), 0, 0, -1), TN_I64);
    tn_value *zeros = tn_tfl_fill(e, TN_F32, 0, shape_after(e, shape, table, 1));
    tn_value *sums = scatter(e, TN_SCATTER_ADD, zeros, places, rows);
    if (combiner == SUM)
        return sums;

    /* A place that nothing belongs to is divided by 1. */
    tn_value *divisors = tn_tfl_fill(e, TN_F32, 1, shape);
    tn_value *cleared = tn_tfl_fill(e, TN_F32, 0, TN_EMIT(e, SHAPE, NULL, weights));
    divisors = scatter(e, TN_SCATTER_REPLACE, divisors, places, cleared);
    if (combiner == ROOT_OF_SQUARES)
        weights = TN_EMIT(e, SQUARE, NULL, weights);
    divisors = scatter(e, TN_SCATTER_ADD, divisors, places, weights);
    if (combiner == ROOT_OF_SQUARES)
        divisors = TN_EMIT(e, SQRT, NULL, divisors);
    return TN_EMIT(e, DIV, NULL, sums, tn_tfl_append_axes(e, divisors, row_rank));
}

static tn_value *lower_one_hot(const tfl_operator *op) {
    tn_value *inputs[4];
    for (size_t i = 0; i < TN_LENGTH(inputs); i++)
        inputs[i] = tn_tfl_relabel(op->e, tn_tfl_input(op, i), NULL);
    return tn_emit(op->e, TN_OP_ONE_HOT, &(tn_one_hot_attrs){tn_tfl_int(op, 0, 0)}, NULL, inputs,
                   4);
}

static tn_value *lower_matrix_diag(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *x = tn_tfl_relabel(e, tn_tfl_input(op, 0), NULL);
    tn_value *length = tn_tfl_length(e, x, -1);
    tn_value *mask = tn_tfl_diagonal(e, length, length);
    x = tn_tfl_unsqueeze(e, x, -1);
    return TN_EMIT(e, SELECT, NULL, mask, x, tn_emit_scalar(e, x->dtype, 0));
}

/* (matrices, diagonals). The rows of a tall matrix that have no diagonal element repeat the last.
 */
static tn_value *lower_matrix_set_diag(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *x = tn_tfl_relabel(e, tn_tfl_input(op, 0), NULL);
    tn_value *diagonal = tn_tfl_relabel(e, tn_tfl_input(op, 1), NULL);
    tn_value *rows = tn_tfl_length(e, x, -2);
    tn_value *mask = tn_tfl_diagonal(e, rows, tn_tfl_length(e, x, -1));
    tn_value *length = tn_tfl_length(e, diagonal, -1);
    tn_value *last = TN_EMIT(e, SUB, NULL, length, tn_emit_scalar(e, TN_I64, 1));
    tn_value *sources = TN_EMIT(e, MIN, NULL, tn_tfl_count_to(e, rows), last);
    diagonal = TN_EMIT(e, GATHER, &(tn_gather_attrs){-1}, diagonal, sources);
    return TN_EMIT(e, SELECT, NULL, mask, tn_tfl_unsqueeze(e, diagonal, -1), x);
}

const tfl_builtin tn_tfl_indexing[] = {
    TFL_BUILTIN(36, GATHER, lower_gather, 0),
    TFL_BUILTIN(107, GATHER_ND, lower_gather_nd, 0),
    TFL_BUILTIN(7, EMBEDDING_LOOKUP, lower_embedding_lookup, 0),
    TFL_BUILTIN(33, EMBEDDING_LOOKUP_SPARSE, lower_embedding_lookup_sparse, 0),
    TFL_BUILTIN(10, HASHTABLE_LOOKUP, lower_hashtable_lookup, 0),
    TFL_BUILTIN(122, SCATTER_ND, lower_scatter_nd, 0),
    TFL_BUILTIN(68, SPARSE_TO_DENSE, lower_sparse_to_dense, 0),
    TFL_BUILTIN(125, SEGMENT_SUM, lower_segment_sum, 0),
    TFL_BUILTIN(155, UNSORTED_SEGMENT_SUM, lower_unsorted_segment, TN_SCATTER_ADD),
    TFL_BUILTIN(153, UNSORTED_SEGMENT_PROD, lower_unsorted_segment, TN_SCATTER_MUL),
    TFL_BUILTIN(154, UNSORTED_SEGMENT_MAX, lower_unsorted_segment, TN_SCATTER_MAX),
    TFL_BUILTIN(157, UNSORTED_SEGMENT_MIN, lower_unsorted_segment, TN_SCATTER_MIN),
    TFL_BUILTIN(85, ONE_HOT, lower_one_hot, 0),
    TFL_BUILTIN(113, MATRIX_DIAG, lower_matrix_diag, 0),
    TFL_BUILTIN(115, MATRIX_SET_DIAG, lower_matrix_set_diag, 0),
    {0},
};
