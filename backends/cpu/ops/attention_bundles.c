/* Attention for few queries, as in decoding. The heads that share their keys form a bundle, which
 * reads each key and value once. If there are too few bundles for the threads, each one's keys are
 * cut into parts, and a second step merges what those gathered. */
#include "cpu/kernels/softmax.h"
#include "cpu/ops/attention.h"

#include <math.h>

enum {
    BLOCK_ELEMENTS = 4096, /* of keys or values that stay in the first cache together */
    LEAST_PART = 64,       /* keys */
    MOST_PARTS = 16,
    /* What a query gathers from a part is these two numbers, and then a weighted sum. */
    PEAK = 0,
    SUM,
    HEADER
};

typedef struct bundles {
    tn_cpu_attention a;
    size_t heads; /* in a bundle */
    size_t parts;
    float *gathered; /* by bundle, part and head, if there are several parts */
} bundles;

static size_t gathered_count(const bundles *b) {
    return b->heads * (HEADER + b->a.v.depth);
}

/* The room for a query's scores, with a sink and a vector's slack. */
static size_t score_count(size_t keys) {
    return tn_cpu_round_up(keys + 1, TN_CPU_MOST_LANES) + TN_CPU_MOST_LANES;
}

static size_t block_rows(size_t depth) {
    return tn_cpu_round_up(BLOCK_ELEMENTS / tn_cpu_max(depth, 1) + 1, TN_CPU_MOST_LANES);
}

static tn_cpu_head first_head(const bundles *b, size_t bundle) {
    return tn_cpu_head_at(&b->a, bundle / b->a.q.length * b->heads);
}

/* Rows `first` onwards, up to a block of them, in a type that the kernels read. */
static tn_cpu_cache_rows block_of(const tn_cpu_attention *a, tn_cpu_cache_rows rows, size_t first,
                                  size_t end, float *room) {
    const size_t count = tn_cpu_min(end - first, block_rows(rows.depth));
    const bool readable = rows.type == TN_F16 && a->kernels->cache->reads_halves &&
                          rows.depth % a->kernels->lanes == 0;
    return tn_cpu_take_rows(a, rows, first, count, readable ? NULL : room);
}

static void score_keys(const bundles *b, const tn_cpu_head *h, size_t query, tn_cpu_key_range keys,
                       tn_cpu_query_rows scores, float *room) {
    const tn_cpu_attention *a = &b->a;
    if (a->q.depth == 0) {
        memset(scores.data, 0, scores.count * scores.stride * sizeof(float));
        return;
    }
    const tn_cpu_query_rows queries = {(float *)h->q + query * a->q.time_stride,
                                       a->q.heads > 1 ? a->q.head_stride : 0, b->heads};
    for (size_t key = keys.start; key < keys.end;) {
        const tn_cpu_cache_rows block = block_of(a, h->k, key, keys.end, room);
        a->kernels->cache->score(&scores, &queries, &block, a->scale);
        scores.data += block.count;
        key += block.count;
    }
}

/* Applies a head's mask or bias to the part of `keys`, whose scores these are, that is in `part`.
 */
static void mask_keys(const tn_cpu_attention *a, tn_cpu_attention_operand mask, size_t offset,
                      tn_masking masking, tn_cpu_key_range part, tn_cpu_key_range keys,
                      float *scores) {
    const size_t start = tn_cpu_max(part.start, keys.start), end = tn_cpu_min(part.end, keys.end);
    if (!mask.data || start >= end)
        return;
    mask.data += offset + start * mask.column_stride;
    a->kernels->attention->mask_query(scores + (start - keys.start), &mask, end - start, masking);
}

/* Turns the scores of the bundle's head `index` into weights. */
static void weigh(const tn_cpu_attention *a, const tn_cpu_head *h, size_t index, size_t query,
                  tn_cpu_key_range keys, bool with_sink, float *scores, float *gathered) {
    const int32_t head_axis = a->shape->rank - 3;
    size_t count = keys.end - keys.start;
    if (a->cap)
        a->kernels->attention->cap(scores, count, *a->cap);
    const tn_cpu_key_range spared =
        a->masks_outside ? tn_cpu_keys_of(a, h, query) : (tn_cpu_key_range){0};
    const size_t row = index * a->mask.strides[head_axis] + query * h->mask.row_stride;
    mask_keys(a, h->mask, row, a->masking, (tn_cpu_key_range){0, spared.start}, keys, scores);
    mask_keys(a, h->mask, row, a->masking, (tn_cpu_key_range){spared.end, keys.end}, keys, scores);
    mask_keys(a, h->bias, index * a->bias.strides[head_axis] + query * h->bias.row_stride,
              TN_MASKING_ADDED, keys, keys, scores);
    if (h->sinks && with_sink)
        scores[count++] =
            h->sinks[index * a->sinks.strides[head_axis] + query * a->sinks.strides[head_axis + 1]];
    gathered[PEAK] = -INFINITY;
    gathered[SUM] = count ? a->kernels->softmax->weigh(scores, count, &gathered[PEAK]) : 0;
}

static void gather(const bundles *b, size_t bundle, size_t part, float *gathered, float *scratch) {
    const tn_cpu_attention *a = &b->a;
    const tn_cpu_head h = first_head(b, bundle);
    const size_t query = bundle % a->q.length, width = HEADER + a->v.depth;
    tn_cpu_key_range keys = tn_cpu_keys_read(a, &h, query);
    const size_t share = tn_cpu_divide_up(keys.end - keys.start, b->parts);
    keys.start = tn_cpu_min(keys.start + part * share, keys.end);
    keys.end = tn_cpu_min(keys.start + share, keys.end);

    tn_cpu_query_rows scores = {scratch, score_count(share), b->heads};
    float *room = scratch + scores.count * scores.stride;
    memset(gathered, 0, gathered_count(b) * sizeof *gathered);
    score_keys(b, &h, query, keys, scores, room);
    for (size_t i = 0; i < b->heads; i++)
        weigh(a, &h, i, query, keys, part == 0, scratch + i * scores.stride, gathered + i * width);
    const tn_cpu_query_rows sums = {gathered + HEADER, width, b->heads};
    for (size_t key = keys.start; key < keys.end;) {
        const tn_cpu_cache_rows block = block_of(a, h.v, key, keys.end, room);
        a->kernels->cache->mix(&sums, &scores, &block);
        scores.data += block.count;
        key += block.count;
    }
}

/* What each part's weighted sum is multiplied by. */
static void find_factors(const bundles *b, const float *gathered, float *factors) {
    const size_t stride = gathered_count(b);
    float peak = -INFINITY, sum = 0;
    for (size_t p = 0; p < b->parts; p++)
        peak = gathered[p * stride + PEAK] > peak ? gathered[p * stride + PEAK] : peak;
    for (size_t p = 0; p < b->parts; p++) {
        const float own = gathered[p * stride + PEAK];
        factors[p] = own == peak ? 1 : expf(own - peak);
        sum += factors[p] * gathered[p * stride + SUM];
    }
    for (size_t p = 0; p < b->parts; p++)
        factors[p] *= tn_cpu_normalizer(&b->a, sum);
}

static void merge(const bundles *b, size_t bundle, const float *gathered) {
    const tn_cpu_attention *a = &b->a;
    const tn_cpu_head h = first_head(b, bundle);
    float *y = h.y + bundle % a->q.length * a->y.time_stride;
    float factors[MOST_PARTS];
    for (size_t i = 0; i < b->heads; i++, gathered += HEADER + a->v.depth) {
        const tn_cpu_query_rows result = {y + i * a->y.head_stride, 0, 1};
        const tn_cpu_cache_rows parts = {(const char *)(gathered + HEADER),
                                         gathered_count(b) * sizeof(float), b->parts, a->v.depth,
                                         TN_F32};
        find_factors(b, gathered, factors);
        memset(result.data, 0, a->v.depth * sizeof(float));
        if (a->clears_nan && isnan(factors[0]))
            tn_cpu_clear_query(a, &h, bundle % a->q.length, result.data);
        else if (a->k.length > 0)
            a->kernels->cache->mix(&result, &(tn_cpu_query_rows){factors, 0, 1}, &parts);
    }
}

static void run_whole(const void *arguments, size_t begin, size_t end, void *scratch) {
    const bundles *b = arguments;
    float *gathered = scratch;
    for (size_t item = begin; item < end; item++) {
        gather(b, item, 0, gathered,
               gathered + tn_cpu_round_up(gathered_count(b), TN_CPU_MOST_LANES));
        merge(b, item, gathered);
    }
}

static void run_parts(const void *arguments, size_t begin, size_t end, void *scratch) {
    const bundles *b = arguments;
    for (size_t item = begin; item < end; item++)
        gather(b, item / b->parts, item % b->parts, b->gathered + item * gathered_count(b),
               scratch);
}

static void run_merges(const void *arguments, size_t begin, size_t end, void *scratch) {
    const bundles *b = arguments;
    (void)scratch;
    for (size_t item = begin; item < end; item++)
        merge(b, item, b->gathered + item * b->parts * gathered_count(b));
}

/* ---- Planning ---- */

static size_t bundle_heads(const tn_cpu_attention *a) {
    const int32_t axis = a->shape->rank - 3;
    const bool shared =
        a->k.heads == a->v.heads && a->starts.strides[axis] == 0 && a->ends.strides[axis] == 0;
    return shared ? a->y.heads / a->k.heads : 1;
}

/* The fewest that give every thread the same work, unless there is enough to go round. */
static size_t part_count(const tn_cpu_attention *a, size_t bundle_count, size_t threads) {
    size_t parts = 1;
    while (bundle_count < 4 * threads && bundle_count * parts % threads != 0 &&
           parts < tn_cpu_min(a->k.length / LEAST_PART, MOST_PARTS))
        parts++;
    return parts;
}

static tn_status add_step(tn_cpu_plan *plan, const tn_node *node, const tn_cpu_step *step,
                          const bundles *sizes, const tn_value *gathered) {
    bundles *b = tn_cpu_add_step(plan, step, sizeof *b);
    if (!b)
        return TN_ERROR_MEMORY;
    *b = *sizes;
    tn_cpu_bind_attention(plan, node, &b->a);
    tn_cpu_bind(plan, &b->gathered, gathered);
    return TN_OK;
}

tn_status tn_cpu_attend_by_bundles(tn_cpu_plan *plan, const tn_node *node,
                                   const tn_cpu_attention *a, size_t queries) {
    bundles b = {.a = *a, .heads = bundle_heads(a)};
    const size_t count = queries / b.heads;
    b.parts = part_count(a, count, plan->threads);
    const size_t room = tn_cpu_max(tn_cpu_product(block_rows(a->k.depth), a->k.depth),
                                   tn_cpu_product(block_rows(a->v.depth), a->v.depth));
    const size_t floats = tn_cpu_product(b.heads, score_count(a->k.length)) + gathered_count(&b) +
                          TN_CPU_MOST_LANES + (tn_cpu_attention_widens(a) ? room : 0);
    const size_t cycles = tn_cpu_product(a->k.length + 8, (a->k.depth + a->v.depth) / 4 + 2);
    const tn_cpu_step step = {
        .kernel = "attention_by_query",
        .task = b.parts > 1 ? run_parts : run_whole,
        .count = count * b.parts,
        .cycles = tn_cpu_product(queries, cycles),
        .scratch = tn_cpu_product(floats, sizeof(float)),
    };
    if (b.parts == 1)
        return add_step(plan, node, &step, &b, NULL);
    const tn_value *gathered =
        tn_cpu_temporary(plan, tn_cpu_product(step.count, gathered_count(&b) * sizeof(float)));
    if (!gathered)
        return TN_ERROR_MEMORY;
    TN_TRY(add_step(plan, node, &step, &b, gathered));
    const tn_cpu_step merging = {.kernel = "attention_merge", .task = run_merges, .count = count};
    return add_step(plan, node, &merging, &b, gathered);
}
