/* TfIdfVectorizer. */
#include "formats/onnx/lower/classic.h"
#include "ops/lookup.h"

/* For each place in each row of x, which of the `grams` [count, length] starts there with this step
 * between its tokens; `count` if none does. */
static tn_value *find_grams(tn_emitter *e, tn_value *x, const tn_value *grams, int64_t step) {
    const int64_t length = grams->shape.dims[1];
    if (length == 1)
        return tn_emit_lookup(e, unsqueeze(e, x, -1), grams);
    tn_value *offsets = BY_NUMBER(e, MUL, count_to(e, integer(e, length)), (double)step);
    tn_value *start_count =
        BY_NUMBER(e, SUB, length_of(e, x, -1), (double)(length - 1) * (double)step);
    tn_value *starts = unsqueeze(e, count_to(e, start_count), 1);
    return tn_emit_lookup(e, gather(e, x, BINARY(e, ADD, starts, offsets), -1), grams);
}

typedef struct vectorizer {
    tn_value *x, *pool;
    tn_ints columns; /* of the output, for each n-gram of the pool */
    int64_t width;   /* of the output; one more column counts all that is not in the pool */
    tn_value *hits;  /* the column of each place that has been looked at */
} vectorizer;

/* Looks for `count` n-grams, from token `start` of the pool and from its n-gram `first` on. */
static void find_hits(const tn_onnx_node *n, vectorizer *v, int64_t length, int64_t start,
                      int64_t first, int64_t count) {
    tn_emitter *e = n->e;
    const int64_t skips = length > 1 ? tn_onnx_int(n, "max_skip_count", 0) : 0;
    const tn_value *grams =
        tn_onnx_view_constant(e, v->pool, &(tn_type){v->pool->dtype, .shape = {2, {count, length}}},
                              (size_t)start * tn_dtype_size(v->pool->dtype));
    tn_value *columns = CONCAT(e, 0, tn_emit_ints(e, v->columns.items + first, (size_t)count),
                               TN_EMIT_INTS(e, v->width));
    for (int64_t skip = 0; skip <= skips && tn_onnx_ok(n->reader); skip++) {
        tn_value *hits = gather(e, columns, find_grams(e, v->x, grams, skip + 1), 0);
        v->hits = v->hits ? CONCAT(e, -1, v->hits, hits) : hits;
    }
}

static void find_all_hits(const tn_onnx_node *n, vectorizer *v) {
    const tn_ints starts = tn_onnx_ints(n, "ngram_counts");
    const int64_t shortest = tn_onnx_size(n, "min_gram_length");
    const int64_t longest = tn_onnx_size(n, "max_gram_length");
    const int64_t tokens = (int64_t)tn_value_count(v->pool);
    for (int64_t length = 1, first = 0; tn_onnx_ok(n->reader) && length <= (int64_t)starts.count;
         length++) {
        const int64_t start = starts.items[length - 1];
        const int64_t end = length < (int64_t)starts.count ? starts.items[length] : tokens;
        if (start < 0 || end < start || end > tokens || (end - start) % length) {
            tn_onnx_invalid(n, "ngram_counts does not fit the pool");
            return;
        }
        const int64_t count = (end - start) / length;
        if (first + count > (int64_t)v->columns.count)
            tn_onnx_invalid(n, "ngram_indexes does not fit the pool");
        else if (count > 0 && length >= shortest && length <= longest)
            find_hits(n, v, length, start, first, count);
        first += count;
    }
}

static tn_value *count_hits(tn_emitter *e, const vectorizer *v) {
    tn_value *shape = CONCAT(e, 0, dims_of(e, v->x, 0, -1), TN_EMIT_INTS(e, v->width + 1));
    tn_value *counts = BINARY(e, EXPAND, tn_emit_scalar(e, TN_F32, 0), shape);
    if (v->hits)
        counts =
            TN_EMIT(e, SCATTER_ELEMENTS, (&(tn_scatter_elements_attrs){-1, TN_SCATTER_ADD}), counts,
                    v->hits, BINARY(e, EXPAND, number_like(e, counts, 1), shape_of(e, v->hits)));
    return tn_onnx_slice(e, counts, -1, 0, v->width);
}

static void lower_tf_idf(tn_onnx_node *n) {
    enum {
        TF,
        IDF,
        TF_IDF
    };
    tn_emitter *e = n->e;
    if (tn_onnx_int(n, "max_skip_count", 0) > UINT8_MAX)
        tn_onnx_unsupported(n, "max_skip_count is over %d", UINT8_MAX);
    vectorizer v = {n->in[0], tn_onnx_labels(n, "pool_strings", "pool_int64s"),
                    tn_onnx_ints(n, "ngram_indexes")};
    for (size_t i = 0; i < v.columns.count; i++) {
        if ((uint64_t)v.columns.items[i] > INT32_MAX)
            tn_onnx_invalid(n, "ngram_indexes is out of range");
        else if (v.columns.items[i] >= v.width)
            v.width = v.columns.items[i] + 1;
    }
    if (tn_value_count(v.pool) == 0)
        tn_onnx_invalid(n, "the pool is empty");
    find_all_hits(n, &v);
    tn_value *y = count_hits(e, &v);
    const int32_t mode = tn_onnx_choice(n, "mode", "TF,IDF,TFIDF");
    tn_value *weights = tn_onnx_float_vector(n, "weights");
    y = mode == IDF ? BY_NUMBER(e, MIN, y, 1) : y;
    n->out[0] = weights && mode != TF ? BINARY(e, MUL, y, weights) : y;
}

const tn_onnx_operator tn_onnx_text_operators[] = {
    {"TfIdfVectorizer", lower_tf_idf, 1},
    {0},
};
