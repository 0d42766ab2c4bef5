/* Attention, one query at a time, and the rotary embedding. */
#include "common/cache.h"
#include "interpreter/network/network.h"

/* q, k, v or the result, as [batches, heads, length, depth] in either order of the middle two. */
typedef struct sequence {
    const tn_shape *shape;
    int64_t heads, length, depth;
    int64_t head_stride, time_stride;
} sequence;

typedef struct attention {
    sequence q, k, v, y;
    double scale;
} attention;

typedef struct query {
    int64_t batch, head, time;
} query;

/* A cache is read where it lies, since a run may see little of it. */
static double cached(const tn_value *cache, int64_t index) {
    if (cache->dtype == TN_F32 || cache->dtype == TN_F64)
        return tn_real_load(cache, index);
    return tn_cache_load(cache->dtype, cache->data, (size_t)index);
}

static sequence sequence_of(const tn_kernel_call *k, const tn_value *value) {
    const int64_t *dims = value->shape.dims + value->shape.rank - 3;
    if (((const tn_attention_attrs *)k->attrs)->heads_inside)
        return (sequence){&value->shape, dims[1], dims[0], dims[2], dims[2], dims[1] * dims[2]};
    return (sequence){&value->shape, dims[0], dims[1], dims[2], dims[1] * dims[2], dims[2]};
}

/* Where the row of `s` starts that serves this batch and head of the result. */
static int64_t row_start(const attention *a, const sequence *s, query at, int64_t time) {
    int64_t start = at.head / (a->y.heads / s->heads) * s->head_stride;
    int64_t stride = s->heads * s->length * s->depth;
    for (int32_t axis = s->shape->rank - 4; axis >= 0; at.batch /= a->y.shape->dims[axis--]) {
        start += at.batch % s->shape->dims[axis] * stride;
        stride *= s->shape->dims[axis];
    }
    return start + (s->length == 1 ? 0 : time * s->time_stride);
}

/* Where this query's row starts, in an operand that broadcasts to [..., H, S, T]. */
static int64_t query_start(const tn_kernel_call *k, const tn_value *operand, query at) {
    const tn_shape *shape = &k->outputs[0]->shape;
    int64_t index[TN_MAX_RANK] = {0}, start = 0;
    index[shape->rank - 3] = at.head;
    index[shape->rank - 2] = at.time;
    for (int32_t axis = shape->rank - 4; axis >= 0; at.batch /= shape->dims[axis--])
        index[axis] = at.batch % shape->dims[axis];
    for (int32_t axis = 0; axis < operand->shape.rank; axis++) {
        const int64_t dim = operand->shape.dims[axis];
        start = start * dim + (dim == 1 ? 0 : index[shape->rank - operand->shape.rank + axis]);
    }
    return start;
}

/* This query's number in the starts or the ends, brought within 0 to `most`. */
static int64_t band_edge(const tn_kernel_call *k, const tn_value *edges, query at, int64_t most) {
    const int64_t edge = tn_value_integer(edges, (size_t)query_start(k, edges, at));
    return edge < 0 ? 0 : edge > most ? most : edge;
}

/* Applies the mask's row for this query to its scores, of which the first is that of key `first`.
 * A sum is rounded as f32 arithmetic rounds it, since models count on a large mask to swallow the
 * score. */
static void apply_mask(const tn_kernel_call *k, query at, double *scores, int64_t first,
                       int64_t keys) {
    const tn_value *mask = k->inputs[3];
    const int64_t start = query_start(k, mask, at);
    const bool spreads = mask->shape.rank == 0 || mask->shape.dims[mask->shape.rank - 1] == 1;
    const bool selects = ((const tn_attention_attrs *)k->attrs)->masking == TN_MASKING_SELECTED;
    for (int64_t t = 0; t < keys; t++) {
        const double element = tn_real_load(mask, start + (spreads ? 0 : first + t));
        const double sum = selects && element <= TN_HIDING_MASK ? element : scores[t] + element;
        scores[t] = mask->dtype == TN_F64 ? sum : (float)sum;
    }
}

static void softmax(double *scores, int64_t count, double sink, bool guarded) {
    double largest = sink;
    for (int64_t t = 0; t < count; t++)
        largest = tn_real_max(largest, scores[t]);
    if (guarded && largest == -INFINITY) {
        for (int64_t t = 0; t < count; t++)
            scores[t] = 0;
        return;
    }
    double sum = exp(sink - largest);
    for (int64_t t = 0; t < count; t++) {
        scores[t] = exp(scores[t] - largest);
        sum += scores[t];
    }
    for (int64_t t = 0; t < count; t++)
        scores[t] /= sum;
}

static void attend(const tn_kernel_call *k, const attention *a, query at) {
    const tn_attention_attrs *attrs = k->attrs;
    const tn_value *starts = tn_kernel_input(k, 4), *ends = tn_kernel_input(k, 5);
    const tn_value *sinks = tn_kernel_input(k, 6), *cap = tn_kernel_input(k, 7);
    const int64_t most = attrs->causal && at.time < a->v.length ? at.time + 1 : a->v.length;
    const int64_t end = ends ? band_edge(k, ends, at, most) : most;
    const int64_t first = starts ? band_edge(k, starts, at, end) : 0, keys = end - first;
    const int64_t q_row = row_start(a, &a->q, at, at.time),
                  k_first = row_start(a, &a->k, at, first);
    double *scores = k->scratch;
    for (int64_t t = 0; t < keys; t++) {
        const int64_t k_row = k_first + (a->k.length == 1 ? 0 : t * a->k.time_stride);
        double sum = 0;
        for (int64_t d = 0; d < a->q.depth; d++)
            sum += tn_real_load(k->inputs[0], q_row + d) * cached(k->inputs[1], k_row + d);
        scores[t] = a->scale * sum;
        if (cap)
            scores[t] = tn_real_load(cap, 0) * tanh(scores[t] / tn_real_load(cap, 0));
    }
    if (tn_kernel_input(k, 3))
        apply_mask(k, at, scores, first, keys);
    softmax(scores, keys, sinks ? tn_real_load(sinks, query_start(k, sinks, at)) : -INFINITY,
            attrs->masking == TN_MASKING_GUARDED);

    const int64_t v_row = row_start(a, &a->v, at, first);
    const int64_t y_row = row_start(a, &a->y, at, at.time);
    for (int64_t e = 0; e < a->v.depth; e++) {
        double sum = 0;
        for (int64_t t = 0; t < keys; t++)
            sum += scores[t] * cached(k->inputs[2], v_row + t * a->v.time_stride + e);
        tn_real_store(k->outputs[0], y_row + e, sum);
    }
}

tn_status tn_run_attention(const tn_kernel_call *k) {
    attention a = {sequence_of(k, k->inputs[0]), sequence_of(k, k->inputs[1]),
                   sequence_of(k, k->inputs[2]), sequence_of(k, k->outputs[0]),
                   ((const tn_attention_attrs *)k->attrs)->scale};
    if (a.scale == 0 && a.q.depth > 0)
        a.scale = 1 / sqrt((double)a.q.depth);
    const int64_t queries = tn_shape_count(&k->outputs[0]->shape) / a.y.depth;
    int64_t work = 0;
    for (int64_t i = 0; i < queries; i++) {
        const int64_t head = i / a.y.length;
        attend(k, &a, (query){head / a.y.heads, head % a.y.heads, i % a.y.length});
        TN_TRY(tn_pace(k, &work, a.v.length * (a.k.depth + a.v.depth)));
    }
    return TN_OK;
}

size_t tn_attention_scratch(const tn_kernel_call *k) {
    return tn_scratch_size(sequence_of(k, k->inputs[2]).length, sizeof(double));
}

/* Which row of a table serves this row of x. */
static int64_t table_row(const tn_shape *table, const tn_shape *x, int64_t row) {
    int64_t found = 0, stride = 1;
    for (int32_t back = 2; back <= table->rank; row /= x->dims[x->rank - back++]) {
        found += row % table->dims[table->rank - back] * stride;
        stride *= table->dims[table->rank - back];
    }
    return found;
}

tn_status tn_run_rotary(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0], *cosines = k->inputs[1], *sines = k->inputs[2];
    const bool interleaved = ((const tn_rotary_attrs *)k->attrs)->interleaved;
    const int64_t depth = x->shape.dims[x->shape.rank - 1];
    const int64_t pairs = cosines->shape.dims[cosines->shape.rank - 1];
    tn_value *y = k->outputs[0];
    memcpy(y->data, x->data, tn_value_bytes(y));
    for (int64_t row = 0; row < tn_shape_count(&x->shape) / depth; row++) {
        const int64_t angles = table_row(&cosines->shape, &x->shape, row) * pairs;
        for (int64_t i = 0; i < pairs; i++) {
            const int64_t first = row * depth + (interleaved ? 2 * i : i);
            const int64_t second = first + (interleaved ? 1 : pairs);
            const double a = tn_real_load(x, first), b = tn_real_load(x, second);
            const double cosine = tn_real_load(cosines, angles + i);
            const double sine = tn_real_load(sines, angles + i);
            tn_real_store(y, first, a * cosine - b * sine);
            tn_real_store(y, second, a * sine + b * cosine);
        }
    }
    return TN_OK;
}
