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

/* The keys from `start` up to, but not including, `end`. */
typedef struct key_range {
    int64_t start, end;
} key_range;

/* Applies this query's row of a mask or a bias to some of its scores, which are indexed by key. A
 * sum is rounded as f32 arithmetic rounds it, since models count on a large mask to swallow the
 * score. */
static void apply_mask(const tn_kernel_call *k, const tn_value *mask, bool selects, query at,
                       double *scores, key_range keys) {
    if (!mask)
        return;
    const int64_t start = query_start(k, mask, at);
    const bool spreads = mask->shape.rank == 0 || mask->shape.dims[mask->shape.rank - 1] == 1;
    for (int64_t t = keys.start; t < keys.end; t++) {
        const double element = tn_real_load(mask, start + (spreads ? 0 : t));
        const double sum = selects && element <= TN_HIDING_MASK ? element : scores[t] + element;
        scores[t] = mask->dtype == TN_F64 ? sum : (float)sum;
    }
}

static void softmax(double *scores, key_range keys, double sink, bool guarded) {
    double largest = sink;
    for (int64_t t = keys.start; t < keys.end; t++)
        largest = tn_real_max(largest, scores[t]);
    if (guarded && largest == -INFINITY) {
        for (int64_t t = keys.start; t < keys.end; t++)
            scores[t] = 0;
        return;
    }
    double sum = exp(sink - largest);
    for (int64_t t = keys.start; t < keys.end; t++) {
        scores[t] = exp(scores[t] - largest);
        sum += scores[t];
    }
    for (int64_t t = keys.start; t < keys.end; t++)
        scores[t] /= sum;
}

static void attend(const tn_kernel_call *k, const attention *a, query at) {
    const tn_attention_attrs *attrs = k->attrs;
    const tn_value *starts = tn_kernel_input(k, 4), *ends = tn_kernel_input(k, 5);
    const tn_value *sinks = tn_kernel_input(k, 6), *cap = tn_kernel_input(k, 7);
    const int64_t most = attrs->causal && at.time < a->v.length ? at.time + 1 : a->v.length;
    const int64_t end = ends ? band_edge(k, ends, at, most) : most;
    const key_range band = {starts ? band_edge(k, starts, at, end) : 0, end};
    const bool masks_outside = attrs->masking != TN_MASKING_GUARDED && (starts || ends);
    const key_range keys = masks_outside ? (key_range){0, most} : band;
    const int64_t q_row = row_start(a, &a->q, at, at.time), k_first = row_start(a, &a->k, at, 0);
    double *scores = k->scratch;
    for (int64_t t = keys.start; t < keys.end; t++) {
        const int64_t k_row = k_first + (a->k.length == 1 ? 0 : t * a->k.time_stride);
        double sum = 0;
        for (int64_t d = 0; d < a->q.depth; d++)
            sum += tn_real_load(k->inputs[0], q_row + d) * cached(k->inputs[1], k_row + d);
        scores[t] = a->scale * sum;
        if (cap)
            scores[t] = tn_real_load(cap, 0) * tanh(scores[t] / tn_real_load(cap, 0));
    }
    const key_range spared = masks_outside ? band : (key_range){keys.end, keys.end};
    const tn_value *mask = tn_kernel_input(k, 3);
    const bool selects = attrs->masking == TN_MASKING_SELECTED;
    apply_mask(k, mask, selects, at, scores, (key_range){keys.start, spared.start});
    apply_mask(k, mask, selects, at, scores, (key_range){spared.end, keys.end});
    apply_mask(k, tn_kernel_input(k, 8), false, at, scores, keys);
    softmax(scores, keys, sinks ? tn_real_load(sinks, query_start(k, sinks, at)) : -INFINITY,
            attrs->masking == TN_MASKING_GUARDED);
    for (int64_t t = keys.start; attrs->clears_nan && t < keys.end; t++)
        scores[t] = isnan(scores[t]) ? 0 : scores[t];

    const int64_t v_row = row_start(a, &a->v, at, 0);
    const int64_t y_row = row_start(a, &a->y, at, at.time);
    for (int64_t e = 0; e < a->v.depth; e++) {
        double sum = 0;
        for (int64_t t = keys.start; t < keys.end; t++)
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
    const tn_rotary_attrs *attrs = k->attrs;
    const int64_t depth = x->shape.dims[x->shape.rank - 1];
    const int64_t width = cosines->shape.dims[cosines->shape.rank - 1];
    const int64_t pairs = attrs->per_feature ? width / 2 : width;
    tn_value *y = k->outputs[0];
    memcpy(y->data, x->data, tn_value_bytes(y));
    for (int64_t row = 0; row < tn_shape_count(&x->shape) / depth; row++) {
        const int64_t angles = table_row(&cosines->shape, &x->shape, row) * width;
        for (int64_t i = 0; i < pairs; i++) {
            const int64_t first = attrs->interleaved ? 2 * i : i;
            const int64_t features[] = {first, first + (attrs->interleaved ? 1 : pairs)};
            for (size_t j = 0; j < 2; j++) {
                const int64_t angle = angles + (attrs->per_feature ? features[j] : i);
                const double own = tn_real_load(x, row * depth + features[j]);
                const double other = tn_real_load(x, row * depth + features[1 - j]);
                tn_real_store(y, row * depth + features[j],
                              own * tn_real_load(cosines, angle) +
                                  (j ? other : -other) * tn_real_load(sines, angle));
            }
        }
    }
    return TN_OK;
}
