/* Attention for many queries. A panel of them meets one block of keys at a time, which keeps the
 * scores in cache. Each query has its largest score so far, and what it has gathered is rescaled
 * when that rises. Keys that none of the panel's queries may see are never read, and a block that
 * the mask hides is left out where that cannot show. */
#include "cpu/ops/attention.h"

#include "cpu/kernels/copy.h"

#include <float.h>
#include <math.h>

typedef struct panel {
    tn_cpu_query_panel queries, scores, result;
    float *room;  /* for a block of keys or values that are stored narrower */
    size_t first; /* of the queries */
    tn_cpu_key_range seen[TN_CPU_MOST_QUERIES];
    tn_cpu_key_range by_any, by_all;
    tn_cpu_running_softmax softmax;
    bool has_result; /* some block has been gathered */
} panel;

static size_t panel_width(const tn_cpu_attention *a) {
    return TN_CPU_QUERY_VECTORS * a->kernels->lanes;
}

static size_t panel_count(const tn_cpu_attention *a) {
    return tn_cpu_divide_up(a->q.length, panel_width(a));
}

/* The vectors are shared out evenly, since a panel of one vector is slow. */
static size_t panel_start(const tn_cpu_attention *a, size_t index) {
    const size_t lanes = a->kernels->lanes, panels = panel_count(a);
    const size_t missing = panels * TN_CPU_QUERY_VECTORS - tn_cpu_divide_up(a->q.length, lanes);
    return tn_cpu_min((index * TN_CPU_QUERY_VECTORS - index * missing / panels) * lanes,
                      a->q.length);
}

static void find_keys(const tn_cpu_attention *a, const tn_cpu_head *head, panel *p) {
    p->by_any = (tn_cpu_key_range){.start = a->k.length};
    p->by_all = (tn_cpu_key_range){.end = a->k.length};
    const bool varies = a->causal || head->starts || head->ends;
    for (size_t i = 0; i < (varies ? p->queries.queries : 1); i++) {
        const tn_cpu_key_range keys = p->seen[i] = tn_cpu_keys_of(a, head, p->first + i);
        p->by_any.start = tn_cpu_min(p->by_any.start, keys.start);
        p->by_any.end = tn_cpu_max(p->by_any.end, keys.end);
        p->by_all.start = tn_cpu_max(p->by_all.start, keys.start);
        p->by_all.end = tn_cpu_min(p->by_all.end, keys.end);
    }
}

/* The part of a mask or a bias for the panel's queries, from this key on. */
static tn_cpu_attention_operand block_of(tn_cpu_attention_operand terms, const panel *p,
                                         size_t key) {
    if (terms.data)
        terms.data += p->first * terms.row_stride + key * terms.column_stride;
    return terms;
}

/* Applies a mask of one row outside the queries' bands, in the block that starts at `key`. */
static void mask_outside(const tn_cpu_attention *a, const panel *p, size_t key,
                         tn_cpu_attention_operand mask, tn_masking masking) {
    tn_cpu_query_panel scores = p->scores;
    if (p->by_all.start <= key) { /* skip what every query sees */
        const size_t seen = tn_cpu_min(tn_cpu_max(p->by_all.end, key) - key, scores.rows);
        if (seen == scores.rows)
            return;
        scores.data += seen * scores.vectors * a->kernels->lanes;
        scores.rows -= seen;
        key += seen;
    }
    int32_t starts[TN_CPU_MOST_QUERIES] = {0}, ends[TN_CPU_MOST_QUERIES] = {0};
    for (size_t i = 0; i < scores.queries; i++) {
        starts[i] = (int32_t)tn_cpu_min(tn_cpu_max(p->seen[i].start, key) - key, scores.rows);
        ends[i] = (int32_t)tn_cpu_min(tn_cpu_max(p->seen[i].end, key) - key, scores.rows);
    }
    mask = block_of(mask, p, key);
    a->kernels->attention->mask_outside(&scores, starts, ends, &mask, masking);
}

static void attend_block(const tn_cpu_attention *a, const tn_cpu_head *head, panel *p, size_t key) {
    static const float unseen = -INFINITY;
    const tn_cpu_attention_kernels *kernels = a->kernels->attention;
    const tn_cpu_attention_operand mask = block_of(head->mask, p, key);
    const tn_cpu_attention_operand bias = block_of(head->bias, p, key);
    tn_cpu_cache_rows rows = tn_cpu_take_rows(a, head->k, key, p->scores.rows, p->room);
    const tn_cpu_attention_operand keys = {(const float *)rows.data, rows.stride / sizeof(float),
                                           1};
    kernels->multiply(&p->scores, &keys, &p->queries, NULL);
    if (a->cap)
        kernels->cap(p->scores.data, p->scores.rows * p->scores.vectors * a->kernels->lanes,
                     *a->cap);
    if (a->masks_outside)
        mask_outside(a, p, key, head->mask, a->masking);
    else if (mask.data)
        kernels->mask(&p->scores, &mask, a->masking);
    if (bias.data)
        kernels->mask(&p->scores, &bias, TN_MASKING_ADDED);
    if (!a->masks_outside)
        mask_outside(a, p, key, (tn_cpu_attention_operand){&unseen}, TN_MASKING_SELECTED);
    kernels->weigh(&p->scores, &p->softmax);
    rows = tn_cpu_take_rows(a, head->v, key, p->scores.rows, p->room);
    const tn_cpu_attention_operand transposed_values = {
        .data = (const float *)rows.data,
        .row_stride = 1,
        .column_stride = rows.stride / sizeof(float),
    };
    kernels->multiply(&p->result, &transposed_values, &p->scores,
                      p->has_result ? p->softmax.decays : NULL);
    p->has_result = true;
}

static bool terms_are_at_most(const tn_cpu_attention *a, tn_cpu_attention_operand terms,
                              const panel *p, size_t key, float most) {
    terms = block_of(terms, p, key);
    return a->kernels->attention->is_within(&terms, terms.row_stride ? p->scores.queries : 1,
                                            terms.column_stride ? p->scores.rows : 1, -INFINITY,
                                            most);
}

static bool rows_are_within(const tn_cpu_attention *a, tn_cpu_cache_rows rows, size_t first,
                            size_t count, float limit) {
    const tn_cpu_attention_operand part = {(const float *)(rows.data + first * rows.stride),
                                           rows.stride / sizeof(float), 1};
    return rows.type == TN_F32 &&
           a->kernels->attention->is_within(&part, count, rows.depth, -limit, limit);
}

/* Whether a block that meets the mask is sure to add exactly 0 to each result: the mask hides it,
 * nothing else is large enough to make up for that, and no NaN or infinity can come of it. */
static bool is_negligible(const tn_cpu_attention *a, const tn_cpu_head *head, const panel *p,
                          size_t key) {
    const float most_factor = 1e8F, most_term = 1e28F;
    const tn_cpu_attention_operand peaks = {p->softmax.peaks}, queries = {p->queries.data};
    const size_t packed = p->queries.rows * p->queries.vectors * a->kernels->lanes;
    const tn_cpu_attention_kernels *kernels = a->kernels->attention;
    return head->mask.data && terms_are_at_most(a, head->mask, p, key, TN_HIDING_MASK) &&
           kernels->is_within(&peaks, 1, p->queries.queries, -most_term, INFINITY) &&
           (!head->bias.data || terms_are_at_most(a, head->bias, p, key, most_term)) &&
           (!a->cap || isnormal(*a->cap)) &&
           kernels->is_within(&queries, 1, packed, -most_factor, most_factor) &&
           rows_are_within(a, head->k, key, p->scores.rows, most_factor) &&
           rows_are_within(a, head->v, key, p->scores.rows, FLT_MAX);
}

static void attend_keys(const tn_cpu_attention *a, const tn_cpu_head *head, panel *p,
                        tn_cpu_key_range keys, bool all_meet_mask) {
    for (size_t key = keys.start; key < keys.end; key += p->scores.rows) {
        p->scores.rows = tn_cpu_min(keys.end - key, a->block_keys);
        if (!all_meet_mask || !is_negligible(a, head, p, key))
            attend_block(a, head, p, key);
    }
}

static void attend(const tn_cpu_attention *a, const tn_cpu_head *head, panel *p) {
    const tn_cpu_attention_kernels *kernels = a->kernels->attention;
    const size_t width = p->queries.vectors * a->kernels->lanes;
    tn_cpu_running_softmax *softmax = &p->softmax;
    for (size_t i = 0; i < TN_CPU_MOST_QUERIES; i++) {
        softmax->peaks[i] = -INFINITY;
        softmax->sums[i] = 0;
    }
    for (size_t i = 0; head->sinks && i < p->queries.queries; i++) {
        softmax->peaks[i] = head->sinks[(p->first + i) * a->sinks.strides[a->shape->rank - 2]];
        softmax->sums[i] = softmax->peaks[i] == -INFINITY ? 0 : 1;
    }
    find_keys(a, head, p);
    kernels->pack(&p->queries, head->q + p->first * a->q.time_stride, a->q.time_stride, a->scale);
    p->has_result = false;
    attend_keys(a, head, p, p->by_any, !a->masks_outside);
    if (a->masks_outside) {
        attend_keys(a, head, p, (tn_cpu_key_range){0, p->by_any.start}, true);
        attend_keys(a, head, p, (tn_cpu_key_range){p->by_any.end, a->k.length}, true);
    }
    if (!p->has_result)
        memset(p->result.data, 0, p->result.rows * width * sizeof(float));
    for (size_t i = 0; i < p->queries.queries; i++)
        softmax->sums[i] = tn_cpu_normalizer(a, softmax->sums[i]);
    kernels->unpack(&p->result, head->y + p->first * a->y.time_stride, a->y.time_stride,
                    softmax->sums);
    for (size_t i = 0; a->clears_nan && i < p->queries.queries; i++)
        if (isnan(softmax->sums[i]))
            tn_cpu_clear_query(a, head, p->first + i, head->y + (p->first + i) * a->y.time_stride);
}

/* Rows that lie far apart compete for the same few places in the cache. */
static bool gathers(const tn_cpu_attention *a) {
    return a->k.time_stride != a->k.depth && panel_count(a) > 1 && !tn_cpu_attention_widens(a);
}

static size_t gathered_count(const tn_cpu_attention *a, const tn_cpu_sequence *s) {
    return gathers(a) ? tn_cpu_product(s->length, s->depth) : 0;
}

/* Moves the operand to `copy`. `source` remembers what that holds. */
static void gather(const tn_cpu_attention *a, const tn_cpu_sequence *s, tn_cpu_cache_rows *operand,
                   float *copy, const char **source) {
    const tn_cpu_copy_tile tile = {
        .rows = 1,
        .columns = (ptrdiff_t)s->length,
        .to_column = (ptrdiff_t)(s->depth * sizeof *copy),
        .from_column = (ptrdiff_t)(s->time_stride * sizeof *copy),
        .unit = s->depth * sizeof *copy,
    };
    if (*source != operand->data)
        a->kernels->copy->copy(&tile, (char *)copy, operand->data);
    *source = operand->data;
    operand->data = (const char *)copy;
    operand->stride = s->depth * sizeof *copy;
}

/* The rows of the scores, the queries and the result. */
static size_t panel_rows(const tn_cpu_attention *a) {
    return a->block_keys + a->q.depth + tn_cpu_round_up(a->v.depth, TN_CPU_ATTENTION_ROWS);
}

/* An item is one panel of one head. */
static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_cpu_attention *a = arguments;
    const size_t panels = panel_count(a), width = panel_width(a);
    float *scores = scratch, *queries = scores + a->block_keys * width;
    float *keys = scores + panel_rows(a) * width, *values = keys + gathered_count(a, &a->k);
    const char *gathered_keys = NULL, *gathered_values = NULL;
    panel p = {
        .room = keys,
        .scores = {.data = scores},
        .queries = {.data = queries, .rows = a->q.depth},
        .result = {.data = queries + a->q.depth * width, .rows = a->v.depth},
    };
    for (size_t item = begin; item < end; item++) {
        tn_cpu_head head = tn_cpu_head_at(a, item / panels);
        if (gathers(a)) {
            gather(a, &a->k, &head.k, keys, &gathered_keys);
            gather(a, &a->v, &head.v, values, &gathered_values);
        }
        p.first = panel_start(a, item % panels);
        const size_t count = panel_start(a, item % panels + 1) - p.first;
        p.queries.queries = p.scores.queries = p.result.queries = count;
        p.queries.vectors = p.scores.vectors = p.result.vectors =
            tn_cpu_divide_up(count, a->kernels->lanes);
        attend(a, &head, &p);
    }
}

tn_status tn_cpu_attend_by_panels(tn_cpu_plan *plan, const tn_node *node, const tn_cpu_attention *a,
                                  size_t queries) {
    const size_t heads = queries / a->q.length;
    const size_t room = tn_cpu_product(a->block_keys, tn_cpu_max(a->k.depth, a->v.depth));
    const size_t floats = tn_cpu_product(panel_rows(a), panel_width(a)) + gathered_count(a, &a->k) +
                          gathered_count(a, &a->v) + (tn_cpu_attention_widens(a) ? room : 0);
    const size_t vectors = heads * tn_cpu_divide_up(a->q.length, a->kernels->lanes);
    const tn_cpu_step step = {
        .kernel = "attention",
        .task = run,
        .count = heads * panel_count(a),
        .cycles = tn_cpu_product(tn_cpu_product(vectors, a->k.length + 8),
                                 (a->k.depth + a->v.depth) / 2 + 8),
        .scratch = tn_cpu_product(floats, sizeof(float)),
    };
    tn_cpu_attention *arguments = tn_cpu_add_step(plan, &step, sizeof *arguments);
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = *a;
    tn_cpu_bind_attention(plan, node, arguments);
    return TN_OK;
}
