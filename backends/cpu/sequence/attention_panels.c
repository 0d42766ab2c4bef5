/* Attention with a query in each lane. The scores and the result are transposed, so the keys and
 * values need no packing, and the softmax needs nothing across lanes.
 *
 * A panel of queries meets one block of keys at a time, which keeps the scores in cache. Each query
 * has its largest score so far, and what it has gathered is rescaled when that rises. */
#include "cpu/sequence/attention.h"

enum {
    MOST_VECTORS = TN_CPU_GEMM_VECTORS,
    MOST_QUERIES = MOST_VECTORS * TN_LANES,
    TILE_ROWS = 4,
    BLOCK_KEYS = 128,
};

/* Each matrix here has a row of the panel's width. A tile may write rows beyond their ends. */
typedef struct panel {
    const tn_cpu_attention *attention;
    tn_cpu_head head;
    size_t first, count; /* of the queries */
    size_t key, keys;    /* the present block */
    float *queries, *scores, *result;
    vf32 peaks[MOST_VECTORS], block_peaks[MOST_VECTORS];
    vf32 sums[MOST_VECTORS];
    vf32 decays[MOST_VECTORS]; /* of the earlier blocks' weights */
} panel;

typedef vf32 tile[TILE_ROWS][MOST_VECTORS];

#define EACH(i, count)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t i = 0; i < (count); i++)
#define EACH_SUM(r, v) EACH(r, TILE_ROWS) EACH(v, vectors)

/* Adds rows[r][k * step] * b[k], for every k. */
TN_INLINE void accumulate(tile sums, const float *const rows[TILE_ROWS], size_t step,
                          const float *b, size_t depth, size_t vectors) {
    size_t k = 0;
    const size_t end = depth * step;
    do {
        vf32 columns[MOST_VECTORS];
        EACH(v, vectors) columns[v] = vf32_load(b + v * TN_LANES);
        EACH_SUM(r, v) sums[r][v] = vf32_fma(vf32_splat(rows[r][k]), columns[v], sums[r][v]);
        b += vectors * TN_LANES;
        k += step;
    } while (k != end);
}

TN_INLINE float *place(float *matrix, size_t row, size_t vector, size_t vectors) {
    return matrix + (row * vectors + vector) * TN_LANES;
}

/* A tile's rows past the last key repeat that key. */
TN_INLINE void score(panel *p, size_t vectors) {
    const tn_cpu_head *h = &p->head;
    const size_t keys = p->keys, depth = p->attention->k.depth;
    const bool masked_by_query = h->mask && h->mask_query_stride;
    const tn_masking masking = p->attention->masking;
    float *scores = p->scores;
    vi32 lanes;
    EACH(i, TN_LANES) lanes[i] = (int32_t)i;
    for (size_t row = 0; row < keys; row += TILE_ROWS) {
        const float *rows[TILE_ROWS];
        size_t index[TILE_ROWS];
        tile sums = {0};
        EACH(r, TILE_ROWS) {
            index[r] = tn_cpu_min(row + r, keys - 1);
            rows[r] = h->k + (p->key + index[r]) * h->k_stride;
        }
        accumulate(sums, rows, 1, p->queries, depth, vectors);
        if (masked_by_query) {
            EACH_SUM(r, v) {
                const vf32 mask = vf32_load(place(scores, index[r], v, vectors));
                sums[r][v] = vf32_masked(sums[r][v], mask, masking);
            }
        } else if (h->mask) {
            EACH_SUM(r, v) {
                const float mask = h->mask[(p->key + index[r]) * h->mask_key_stride];
                sums[r][v] = vf32_masked(sums[r][v], vf32_splat(mask), masking);
            }
        }
        if (p->attention->causal && p->key + row + TILE_ROWS > p->first) {
            EACH_SUM(r, v) {
                const int32_t hidden = (int32_t)(p->key + index[r] - p->first - v * TN_LANES);
                sums[r][v] = vf32_select(lanes < hidden, vf32_splat(-INFINITY), sums[r][v]);
            }
        }
        EACH(v, vectors) {
            vf32 peak = p->block_peaks[v];
            EACH(r, TILE_ROWS) {
                vf32_store(place(scores, row + r, v, vectors), sums[r][v]);
                peak = vf32_at_least(peak, sums[r][v]);
            }
            p->block_peaks[v] = peak;
        }
    }
}

/* Turns one vector's scores into weights that have yet to be divided by their sums. */
static void weigh(panel *p, size_t vector, size_t vectors) {
    const vf32 peak = p->block_peaks[vector];
    /* While every key is masked out, the weights are zeros. */
    const vf32 shift = vf32_select(peak == -INFINITY, vf32_zero(), peak);
    const size_t width = vectors * TN_LANES;
    float *scores = p->scores + vector * TN_LANES;
    vf32 sum = vf32_zero();
    size_t rest = p->keys;
    for (; rest >= TILE_ROWS; rest -= TILE_ROWS, scores += TILE_ROWS * width) {
        vf32 weights[TILE_ROWS];
        EACH(r, TILE_ROWS) weights[r] = vf32_load(scores + r * width) - shift;
        vf32_weights(weights, TILE_ROWS);
        EACH(r, TILE_ROWS) vf32_store(scores + r * width, weights[r]);
        sum += (weights[0] + weights[1]) + (weights[2] + weights[3]);
    }
    for (; rest > 0; rest--, scores += width) {
        const vf32 weight = vf32_weight(vf32_load(scores) - shift);
        vf32_store(scores, weight);
        sum += weight;
    }
    p->decays[vector] = vf32_weight(p->peaks[vector] - shift);
    p->sums[vector] = vf32_fma(p->sums[vector], p->decays[vector], sum);
    p->peaks[vector] = peak;
}

TN_INLINE void mix(panel *p, size_t vectors) {
    const size_t depth = p->attention->v.depth, stride = p->head.v_stride;
    float *result = p->result;
    for (size_t row = 0; row < depth; row += TILE_ROWS) {
        const float *rows[TILE_ROWS];
        tile sums = {0};
        EACH(r, TILE_ROWS) rows[r] = p->head.v + p->key * stride + tn_cpu_min(row + r, depth - 1);
        accumulate(sums, rows, stride, p->scores, p->keys, vectors);
        if (p->key > 0) {
            EACH_SUM(r, v)
            sums[r][v] =
                vf32_fma(vf32_load(place(result, row + r, v, vectors)), p->decays[v], sums[r][v]);
        }
        EACH_SUM(r, v) vf32_store(place(result, row + r, v, vectors), sums[r][v]);
    }
}

#define DEFINE_TILES(vectors)                                                                      \
    static void score_##vectors(panel *p) {                                                        \
        score(p, vectors);                                                                         \
    }                                                                                              \
    static void mix_##vectors(panel *p) {                                                          \
        mix(p, vectors);                                                                           \
    }
DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)

static const struct {
    void (*score)(panel *p), (*mix)(panel *p);
} tiles[MOST_VECTORS] = {{score_1, mix_1}, {score_2, mix_2}, {score_3, mix_3}};

static void write_result(panel *p, size_t vectors) {
    const tn_cpu_sequence *y = &p->attention->y;
    for (size_t v = 0; v < vectors; v++) {
        const vf32 factor = vf32_normalizer(p->sums[v], p->attention->masking);
        const size_t queries = tn_cpu_min(p->count - v * TN_LANES, TN_LANES);
        float *to = p->head.y + (p->first + v * TN_LANES) * y->time_stride;
        for (size_t row = 0; row < y->depth; row += TN_LANES) {
            vf32 block[TN_LANES];
            EACH(r, TN_LANES) {
                const size_t index = tn_cpu_min(row + r, y->depth - 1);
                block[r] = vf32_load(place(p->result, index, v, vectors)) * factor;
            }
            vf32_transpose(block);
            for (size_t i = 0; i < queries; i++)
                vf32_store_upto(to + i * y->time_stride + row, block[i], y->depth - row);
        }
    }
}

static void attend(panel *p) {
    const tn_cpu_attention *a = p->attention;
    const tn_cpu_head *h = &p->head;
    const size_t vectors = tn_cpu_divide_up(p->count, TN_LANES);
    const size_t length = a->causal ? tn_cpu_min(p->first + p->count, a->k.length) : a->k.length;
    tn_cpu_gemm_pack(p->queries, h->q + p->first * a->q.time_stride, a->q.depth, p->count, 1,
                     a->q.time_stride);
    tn_cpu_row_rescale(p->queries, p->queries, a->q.depth * vectors * TN_LANES, 0, a->scale);
    for (size_t v = 0; v < vectors; v++) {
        p->peaks[v] = p->block_peaks[v] = vf32_splat(-INFINITY);
        p->sums[v] = vf32_zero();
    }
    for (p->key = 0; p->key < length; p->key += BLOCK_KEYS) {
        p->keys = tn_cpu_min(length - p->key, BLOCK_KEYS);
        if (h->mask && h->mask_query_stride)
            tn_cpu_gemm_pack(
                p->scores, h->mask + p->first * h->mask_query_stride + p->key * h->mask_key_stride,
                p->keys, p->count, h->mask_key_stride, h->mask_query_stride);
        tiles[vectors - 1].score(p);
        for (size_t v = 0; v < vectors; v++)
            weigh(p, v, vectors);
        tiles[vectors - 1].mix(p);
    }
    write_result(p, vectors);
}

/* Rows that lie far apart compete for the same few places in the cache. */
static bool gathers(const tn_cpu_attention *a) {
    return a->k.time_stride != a->k.depth && a->q.length > MOST_QUERIES;
}

static void gather_rows(const tn_cpu_sequence *s, const float *from, float *to) {
    for (size_t t = 0; t < s->length; t++, from += s->time_stride, to += s->depth)
        for (size_t i = 0; i < s->depth; i += TN_LANES)
            vf32_store(to + i, vf32_load_upto(from + i, s->depth - i));
}

/* A vector may be written past the end. */
static size_t gathered_count(const tn_cpu_attention *a, const tn_cpu_sequence *s) {
    return gathers(a) ? tn_cpu_round_up(s->length * s->depth, TN_LANES) + TN_LANES : 0;
}

/* An item is one panel of one head. */
static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_cpu_attention *a = arguments;
    const size_t panels = tn_cpu_gemm_panel_count(a->q.length);
    panel p = {a, .scores = scratch};
    p.queries = p.scores + (size_t)BLOCK_KEYS * MOST_QUERIES;
    p.result = p.queries + a->q.depth * MOST_QUERIES;
    float *keys = p.result + (a->v.depth + TILE_ROWS) * MOST_QUERIES;
    float *values = keys + gathered_count(a, &a->k);
    tn_cpu_head gathered = {0};
    for (size_t item = begin; item < end; item++) {
        p.head = tn_cpu_head_at(a, item / panels);
        if (gathers(a)) {
            if (gathered.k != p.head.k || gathered.v != p.head.v) {
                gather_rows(&a->k, p.head.k, keys);
                gather_rows(&a->v, p.head.v, values);
                gathered = p.head;
            }
            p.head.k = keys;
            p.head.v = values;
            p.head.k_stride = a->k.depth;
            p.head.v_stride = a->v.depth;
        }
        p.first = tn_cpu_gemm_panel_start(item % panels, a->q.length);
        p.count = tn_cpu_gemm_panel_start(item % panels + 1, a->q.length) - p.first;
        attend(&p);
    }
}

tn_cpu_step tn_cpu_attend_by_panels(const tn_cpu_attention *a, size_t heads) {
    const size_t depths = a->k.depth + a->v.depth;
    const size_t floats = tn_cpu_product(BLOCK_KEYS + depths + TILE_ROWS, MOST_QUERIES) +
                          gathered_count(a, &a->k) + gathered_count(a, &a->v);
    return (tn_cpu_step){
        .kernel = "attention",
        .task = run,
        .count = heads * tn_cpu_gemm_panel_count(a->q.length),
        .cycles =
            tn_cpu_gemm_cycles(tn_cpu_product(heads, a->k.length + 8), a->q.length, depths + 8),
        .scratch = tn_cpu_product(floats, sizeof(float)),
    };
}
