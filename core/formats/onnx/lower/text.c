/* TfIdfVectorizer, over integer tokens. */
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"

/* How often each of the `grams` [count, length] occurs in each row of x, with this step between
 * its tokens. */
static tn_value *count_matches(tn_emitter *e, tn_value *x, tn_value *grams, int64_t length,
                               int64_t step) {
    tn_value *offsets = BY_NUMBER(e, MUL, count_to(e, integer(e, length)), (double)step);
    tn_value *start_count =
        BY_NUMBER(e, SUB, length_of(e, x, -1), (double)(length - 1) * (double)step);
    tn_value *starts = BINARY(e, UNSQUEEZE, count_to(e, start_count), TN_EMIT_INTS(e, 1, 2));
    tn_value *same = BINARY(e, EQUAL, gather(e, x, BINARY(e, ADD, starts, offsets), -1), grams);
    tn_value *found = reduce(e, TN_REDUCE_MIN, same, TN_EMIT_INTS(e, -1), false);
    return reduce(e, TN_REDUCE_SUM, cast(e, found, TN_F32), TN_EMIT_INTS(e, -2), false);
}

/* The counts of all the n-grams of the pool, in its order. */
static tn_value *count_grams(const tn_onnx_node *n, tn_value *x, tn_value *rows) {
    tn_emitter *e = n->e;
    const tn_ints pool = tn_onnx_ints(n, "pool_int64s");
    const tn_ints starts = tn_onnx_ints(n, "ngram_counts");
    const int64_t shortest = tn_onnx_size(n, "min_gram_length");
    const int64_t longest = tn_onnx_size(n, "max_gram_length");
    const int64_t skips = tn_onnx_int(n, "max_skip_count", 0);
    tn_value *all = NULL;
    for (int64_t length = 1; length <= (int64_t)starts.count; length++) {
        const int64_t start = starts.items[length - 1];
        const int64_t end =
            length < (int64_t)starts.count ? starts.items[length] : (int64_t)pool.count;
        if (start < 0 || end < start || end > (int64_t)pool.count || (end - start) % length)
            return tn_onnx_invalid(n, "ngram_counts does not fit the pool");
        if (start == end)
            continue;
        const int64_t dims[] = {(end - start) / length, length};
        tn_value *grams = tn_emit_ints(e, pool.items + start, (size_t)(end - start));
        grams = tn_onnx_reshape_to(e, grams, 2, dims);
        tn_value *counts = BINARY(e, EXPAND, tn_emit_scalar(e, TN_F32, 0),
                                  CONCAT(e, 0, rows, TN_EMIT_INTS(e, dims[0])));
        const bool counted = length >= shortest && length <= longest;
        for (int64_t skip = 0; counted && skip <= (length > 1 ? skips : 0) && tn_onnx_ok(n->reader);
             skip++)
            counts = BINARY(e, ADD, counts, count_matches(e, x, grams, length, skip + 1));
        all = all ? CONCAT(e, -1, all, counts) : counts;
    }
    return all ? all : tn_onnx_invalid(n, "the pool is empty");
}

static void lower_tf_idf(tn_onnx_node *n) {
    enum {
        TF,
        IDF,
        TF_IDF
    };
    tn_emitter *e = n->e;
    if (tn_onnx_has(n, "pool_strings"))
        tn_onnx_unsupported(n, "element type string is not supported");
    if (tn_onnx_int(n, "max_skip_count", 0) > UINT8_MAX)
        tn_onnx_unsupported(n, "max_skip_count is over %d", UINT8_MAX);
    tn_value *rows = dims_of(e, n->in[0], 0, -1);
    tn_value *counts = count_grams(n, cast(e, n->in[0], TN_I64), rows);
    const tn_ints indexes = tn_onnx_ints(n, "ngram_indexes");
    tn_value *places = tn_emit_ints(e, indexes.items, indexes.count);
    tn_value *width = BY_NUMBER(e, ADD, reduce(e, TN_REDUCE_MAX, places, NULL, true), 1);
    tn_value *zeros = BINARY(e, EXPAND, number_like(e, counts, 0), CONCAT(e, 0, rows, width));
    const tn_scatter_elements_attrs attrs = {-1, TN_SCATTER_ADD};
    tn_value *y = TN_EMIT(e, SCATTER_ELEMENTS, &attrs, zeros,
                          BINARY(e, EXPAND, places, shape_of(e, counts)), counts);
    const int32_t mode = tn_onnx_choice(n, "mode", "TF,IDF,TFIDF");
    tn_value *weights = tn_onnx_float_vector(n, "weights");
    y = mode == IDF ? BY_NUMBER(e, MIN, y, 1) : y;
    n->out[0] = weights && mode != TF ? BINARY(e, MUL, y, weights) : y;
}

const tn_onnx_operator tn_onnx_text_operators[] = {
    {"TfIdfVectorizer", lower_tf_idf, 1},
    {0},
};
