/* Attention. A block of queries meets one block of keys at a time, so that the scores stay in
 * cache; each query keeps its largest score so far, and rescales its result when that rises.
 * A head's keys and values are packed once, unless there are too few queries to pay for it. */
#include "cpu/linear/gemm.h"
#include "cpu/sequence/rows.h"

enum {
    BLOCK_QUERIES = 4 * TN_CPU_GEMM_ROWS,
    BLOCK_KEYS = 16 * TN_CPU_GEMM_VECTORS * TN_LANES,
    FEW_QUERIES = 3, /* for each head */
    MIX_VECTORS = 4,
};

/* q, k, v or the result, as [batches, heads, length, depth] in either order of the middle two. */
typedef struct sequence {
    float *data;
    size_t heads, length, depth;
    size_t head_stride, time_stride;
} sequence;

typedef struct attention {
    sequence q, k, v, y;
    const float *mask;
    const tn_shape *shape;            /* the result's */
    size_t mask_strides[TN_MAX_RANK]; /* along [..., H, S, T] */
    float scale;
    bool causal, packs;
    size_t block_queries, query_blocks; /* of a head */
    size_t block_keys;                  /* whole vectors */
    size_t key_floats, value_floats;    /* of a packed block */
} attention;

typedef struct workspace {
    float *peaks, *sums; /* for each query */
    float *scores;
    float *packed; /* for each block: its keys, then its values */
} workspace;

/* Some queries of one head. */
typedef struct block {
    const float *q, *k, *v, *mask;
    float *y;
    size_t first, count;
} block;

static float *head_of(const sequence *s, size_t batch, size_t head) {
    return s->data + batch * s->heads * s->length * s->depth + head * s->head_stride;
}

static const float *mask_of(const attention *a, size_t batch, size_t head, size_t query) {
    const int32_t rank = a->shape->rank;
    size_t start = head * a->mask_strides[rank - 3] + query * a->mask_strides[rank - 2];
    for (int32_t axis = rank - 4; axis >= 0; batch /= (size_t)a->shape->dims[axis--])
        start += batch % (size_t)a->shape->dims[axis] * a->mask_strides[axis];
    return a->mask + start;
}

static void pack_head(const attention *a, const block *b, float *packed) {
    for (size_t key = 0; key < a->k.length; key += a->block_keys) {
        const size_t keys = tn_cpu_min(a->block_keys, a->k.length - key);
        tn_cpu_gemm_pack(packed, b->k + key * a->k.time_stride, a->k.depth, keys, 1,
                         a->k.time_stride);
        packed += a->key_floats;
        tn_cpu_gemm_pack(packed, b->v + key * a->v.time_stride, keys, a->v.depth, a->v.time_stride,
                         1);
        packed += a->value_floats;
    }
}

/* ---- One block of queries and one of keys ---- */

static void score(const attention *a, const block *b, const workspace *w, size_t key, size_t keys) {
    const float *packed = w->packed + key / a->block_keys * (a->key_floats + a->value_floats);
    if (a->packs) {
        tn_cpu_gemm_run(&(tn_cpu_gemm){b->q, a->q.time_stride, packed, w->scores, a->block_keys,
                                       b->count, keys, a->q.depth});
        return;
    }
    for (size_t r = 0; r < b->count; r++)
        tn_cpu_gemm_run_narrow(&(tn_cpu_gemm){
            b->k + key * a->k.time_stride, a->k.time_stride, b->q + r * a->q.time_stride,
            w->scores + r * a->block_keys, 1, keys, 1, a->q.depth});
}

/* Scales a query's scores, and adds its mask. A row of scores is whole vectors. */
static void adjust(const attention *a, float *scores, const float *mask, size_t key, size_t keys) {
    const vf32 scale = vf32_splat(a->scale);
    const bool varies = a->mask_strides[a->shape->rank - 1];
    const vf32 uniform = vf32_splat(mask && !varies ? *mask : 0);
    size_t i = 0;
    for (; varies && i + TN_LANES <= keys; i += TN_LANES)
        vf32_store(scores + i, vf32_fma(vf32_load(scores + i), scale, vf32_load(mask + key + i)));
    for (; i < keys; i += TN_LANES) {
        const vf32 addend = varies ? vf32_load_part(mask + key + i, keys - i) : uniform;
        vf32_store(scores + i, vf32_fma(vf32_load_upto(scores + i, keys - i), scale, addend));
    }
}

static size_t visible_keys(const attention *a, size_t query, size_t key, size_t keys) {
    if (!a->causal)
        return keys;
    return query < key ? 0 : tn_cpu_min(query - key + 1, keys);
}

/* Turns scores into weights that have yet to be divided by their sums. */
static void weigh(const attention *a, const block *b, const workspace *w, size_t key, size_t keys) {
    const size_t mask_stride = a->mask_strides[a->shape->rank - 2];
    for (size_t r = 0; r < b->count; r++) {
        float *scores = w->scores + r * a->block_keys;
        const size_t visible = visible_keys(a, b->first + r, key, keys);
        adjust(a, scores, b->mask ? b->mask + r * mask_stride : NULL, key, visible);
        const float peak = tn_cpu_row_peak(scores, visible);
        if (key == 0) {
            w->peaks[r] = peak;
            w->sums[r] = 0;
        } else if (peak > w->peaks[r]) {
            const float factor = expf(w->peaks[r] - peak);
            float *y = b->y + r * a->y.time_stride;
            tn_cpu_row_rescale(y, y, a->y.depth, 0, factor);
            w->sums[r] *= factor;
            w->peaks[r] = peak;
        }
    }
    for (size_t r = 0; r < b->count; r++) {
        float *scores = w->scores + r * a->block_keys;
        const size_t visible = visible_keys(a, b->first + r, key, keys);
        /* While every key is masked out, the weights are zeros. */
        const float peak = w->peaks[r] == -INFINITY ? 0 : w->peaks[r];
        w->sums[r] += tn_cpu_row_exp(scores, scores, visible, peak);
        if (visible < keys)
            memset(scores + visible, 0, (keys - visible) * sizeof *scores);
    }
}

/* Adds up weighted rows of the values where they lie, over `count` of their columns. */
TN_INLINE void mix_columns(float *y, const float *weights, const float *v, size_t stride,
                           size_t keys, bool adds, size_t vectors, size_t count) {
    vf32 sums[MIX_VECTORS];
    TN_UNROLL
    for (size_t i = 0; i < vectors; i++)
        sums[i] = adds ? vf32_load_upto(y + i * TN_LANES, count) : vf32_zero();
    for (size_t t = 0; t < keys; t++) {
        TN_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[i] = vf32_fma(vf32_splat(weights[t]),
                               vf32_load_upto(v + t * stride + i * TN_LANES, count), sums[i]);
    }
    TN_UNROLL
    for (size_t i = 0; i < vectors; i++)
        vf32_store_upto(y + i * TN_LANES, sums[i], count);
}

static void mix(const attention *a, const block *b, const workspace *w, size_t key, size_t keys) {
    const size_t depth = a->v.depth, stride = a->v.time_stride, wide = MIX_VECTORS * TN_LANES;
    if (a->packs) {
        /* A panel's rows are as many as were packed, even if no query sees the last of them. */
        const size_t packed_keys = tn_cpu_min(a->block_keys, a->k.length - key);
        const float *packed = w->packed + key / a->block_keys * (a->key_floats + a->value_floats);
        const tn_cpu_epilogue adding = {.residual = key > 0 ? b->y : NULL,
                                        .residual_stride = a->y.time_stride};
        for (size_t column = 0, width; column < depth; column += width) {
            width = tn_cpu_min(tn_cpu_gemm_panel_width(depth - column), depth - column);
            tn_cpu_gemm_run(&(tn_cpu_gemm){
                w->scores, a->block_keys, packed + a->key_floats + column * packed_keys,
                b->y + column, a->y.time_stride, b->count, width, keys, &adding, 0, column});
        }
        return;
    }
    for (size_t r = 0; r < b->count; r++) {
        const float *weights = w->scores + r * a->block_keys, *v = b->v + key * stride;
        float *y = b->y + r * a->y.time_stride;
        size_t i = 0;
        for (; i + wide <= depth; i += wide)
            mix_columns(y + i, weights, v + i, stride, keys, key > 0, MIX_VECTORS, TN_LANES);
        for (; i < depth; i += TN_LANES)
            mix_columns(y + i, weights, v + i, stride, keys, key > 0, 1, depth - i);
    }
}

static void attend(const attention *a, const block *b, const workspace *w) {
    const size_t length = visible_keys(a, b->first + b->count - 1, 0, a->k.length);
    for (size_t key = 0; key < length; key += a->block_keys) {
        const size_t keys = tn_cpu_min(a->block_keys, length - key);
        /* Only whole panels of the packed keys can be left out. */
        const size_t packed_keys = tn_cpu_min(a->block_keys, a->k.length - key);
        size_t scored = keys;
        for (size_t panel = 0; a->packs && keys < packed_keys; panel++)
            if ((scored = tn_cpu_gemm_panel_start(panel, packed_keys)) >= keys)
                break;
        score(a, b, w, key, scored);
        weigh(a, b, w, key, keys);
        mix(a, b, w, key, keys);
    }
    for (size_t r = 0; r < b->count; r++) {
        float *y = b->y + r * a->y.time_stride;
        tn_cpu_row_rescale(y, y, a->y.depth, 0, 1 / w->sums[r]);
    }
}

/* An item is one block of one head's queries. */
static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const attention *a = arguments;
    workspace w = {scratch};
    w.sums = w.peaks + BLOCK_QUERIES;
    w.scores = w.sums + BLOCK_QUERIES;
    w.packed = w.scores + a->block_queries * a->block_keys;
    size_t packed_group = SIZE_MAX;
    for (size_t item = begin; item < end; item++) {
        const size_t first = item % a->query_blocks * a->block_queries;
        const size_t head = item / a->query_blocks % a->q.heads;
        const size_t batch = item / a->query_blocks / a->q.heads;
        const size_t group = head / (a->q.heads / a->k.heads);
        const block b = {
            head_of(&a->q, batch, head) + first * a->q.time_stride,
            head_of(&a->k, batch, group),
            head_of(&a->v, batch, group),
            a->mask ? mask_of(a, batch, head, first) : NULL,
            head_of(&a->y, batch, head) + first * a->y.time_stride,
            first,
            tn_cpu_min(a->block_queries, a->q.length - first),
        };
        if (a->packs && packed_group != batch * a->k.heads + group)
            pack_head(a, &b, w.packed);
        packed_group = batch * a->k.heads + group;
        attend(a, &b, &w);
    }
}

/* With no keys, each result is an empty sum. */
static void clear(const void *arguments, size_t begin, size_t end, void *scratch) {
    const attention *a = arguments;
    (void)scratch;
    memset(a->y.data + begin, 0, (end - begin) * sizeof(float));
}

/* ---- Planning ---- */

static sequence sequence_of(const tn_attention_attrs *attrs, const tn_value *value) {
    const int64_t *dims = value->shape.dims + value->shape.rank - 3;
    const size_t outer = (size_t)dims[0], inner = (size_t)dims[1], depth = (size_t)dims[2];
    if (attrs->heads_inside)
        return (sequence){NULL, inner, outer, depth, depth, inner * depth};
    return (sequence){NULL, outer, inner, depth, inner * depth, depth};
}

/* The size of the nearly equal parts, in whole units and within `limit`, that `count` is cut into.
 */
static size_t even_part(size_t count, size_t limit, size_t unit) {
    return tn_cpu_round_up(tn_cpu_divide_up(count, tn_cpu_divide_up(count, limit)), unit);
}

static tn_cpu_step choose_blocks(attention *a, size_t heads) {
    const size_t queries = a->q.length, keys = a->k.length;
    a->packs = queries > FEW_QUERIES;
    a->block_queries = tn_cpu_min(even_part(queries, BLOCK_QUERIES, TN_CPU_GEMM_ROWS), queries);
    a->query_blocks = tn_cpu_divide_up(queries, a->block_queries);
    a->block_keys = even_part(keys, BLOCK_KEYS, TN_LANES);
    if (a->packs) {
        a->key_floats = tn_cpu_gemm_packed_count(a->k.depth, a->block_keys);
        a->value_floats = tn_cpu_gemm_packed_count(a->block_keys, a->v.depth);
    }
    const size_t packed =
        tn_cpu_product(tn_cpu_divide_up(keys, a->block_keys), a->key_floats + a->value_floats);
    const size_t floats = (size_t)2 * BLOCK_QUERIES + a->block_queries * a->block_keys + packed;
    return (tn_cpu_step){
        .kernel = "attention",
        .task = run,
        .count = heads * a->query_blocks,
        .cycles = tn_cpu_gemm_cycles(heads * (queries + 2), keys, a->k.depth + a->v.depth + 24),
        .scratch = tn_cpu_product(floats, sizeof(float)),
    };
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_attention_attrs *attrs = node->attrs;
    const tn_value *y = tn_cpu_twin(plan, node->outputs[0]), *mask = tn_cpu_input(plan, node, 3);
    attention sizes = {
        sequence_of(attrs, tn_cpu_input(plan, node, 0)),
        sequence_of(attrs, tn_cpu_input(plan, node, 1)),
        sequence_of(attrs, tn_cpu_input(plan, node, 2)),
        sequence_of(attrs, y),
        .shape = &y->shape,
        .scale = attrs->scale,
        .causal = attrs->causal,
    };
    if (sizes.scale == 0 && sizes.q.depth > 0)
        sizes.scale = (float)(1 / sqrt((double)sizes.q.depth));
    size_t stride = 1;
    for (int32_t back = 1; mask && back <= mask->shape.rank; back++) {
        const size_t length = (size_t)mask->shape.dims[mask->shape.rank - back];
        sizes.mask_strides[y->shape.rank - back] = length == 1 ? 0 : stride;
        stride *= length;
    }
    const size_t count = tn_value_count(y);
    const tn_cpu_step step = sizes.k.length > 0
                                 ? choose_blocks(&sizes, count / sizes.y.length / sizes.y.depth)
                                 : (tn_cpu_step){"attention", clear, count};
    attention *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = sizes;
    tn_cpu_bind(plan, &a->q.data, node->inputs[0]);
    tn_cpu_bind(plan, &a->k.data, node->inputs[1]);
    tn_cpu_bind(plan, &a->v.data, node->inputs[2]);
    tn_cpu_bind(plan, &a->mask, mask);
    tn_cpu_bind(plan, &a->y.data, y);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_attention_operator) = {
    .op = TN_OP_ATTENTION,
    .accepts = tn_cpu_all_f32,
    .reshape = reshape,
};
