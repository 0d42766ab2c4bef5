#include "cpu/int8/row.h"

enum {
    BLOCK_PAIRS = 8, /* 8 * 2 * 15 * 128 is under 2^15 */
    PANELS = 4,      /* at once, and in one item */
    SUM_PANELS = 16 * PANELS,
    SUM_BYTES = (SUM_PANELS + 2) * TN_PANEL * sizeof(uint32_t),
    PAIR_BYTES = 2 * TN_PANEL,
};

typedef struct row_arguments {
    tn_cpu_int8_operands operands;
    const uint32_t *weight_sums;
    tn_cpu_widening widening;
    size_t depth;
} row_arguments;

/* For each pair, its two bytes twice over: a word is the narrowest thing that splats for free. */
static void repeat_pairs(const row_arguments *r, uint32_t *high, uint32_t *low) {
    const uint8_t *from = r->operands.input;
    const vi8 flip = vi8_splat(r->widening.flip);
    for (size_t i = 0; i < r->depth; i += TN_VECTOR_BYTES) {
        const vi16 pairs = (vi16)(vi8_load_upto(from + i, r->depth - i) ^ flip);
        vi16 twice[2];
        vi16_zip(pairs, pairs, twice);
        vu32 words[2] = {(vu32)twice[0], (vu32)twice[1]};
        vu32_order_zipped(words);
        TN_UNROLL
        for (size_t v = 0; v < 2; v++) {
            vu32_store(high + i / 2 + v * TN_LANES, words[v] >> 4 & 0x0f0f0f0fU);
            vu32_store(low + i / 2 + v * TN_LANES, words[v] & 0x0f0f0f0fU);
        }
    }
}

typedef struct row_work {
    const uint32_t *high, *low;
    const int8_t *weights;
    size_t panel_bytes, pairs;
} row_work;

TN_INLINE void add_block(size_t panels, size_t pairs, const row_work *w, size_t first,
                         vu32 sums[PANELS][2]) {
    vi16 high[PANELS] = {0}, low[PANELS] = {0};
    for (size_t p = first; p < first + pairs; p++) {
        const vu8 high_bits = (vu8)((vu32){0} + w->high[p]),
                  low_bits = (vu8)((vu32){0} + w->low[p]);
        TN_UNROLL
        for (size_t i = 0; i < panels; i++) {
            const vi8 weights = (vi8)vu32_load(w->weights + i * w->panel_bytes + p * PAIR_BYTES);
            high[i] = vi16_add_byte_products(high[i], high_bits, weights);
            low[i] = vi16_add_byte_products(low[i], low_bits, weights);
        }
    }
    TN_UNROLL
    for (size_t i = 0; i < panels; i++) {
        vi16 both[2];
        vi16_zip(high[i], low[i], both);
        TN_UNROLL
        for (size_t v = 0; v < 2; v++)
            sums[i][v] =
                vu32_add_pair_products(sums[i][v], both[v], vi16_splat_pair((int16_t[]){16, 1}));
    }
}

TN_INLINE void multiply_panels(size_t panels, const row_arguments *r, row_work w, size_t panel,
                               uint32_t zero_point, uint32_t *to) {
    vu32 sums[PANELS][2] = {0};
    size_t pair = 0;
    w.weights += panel * w.panel_bytes;
    for (; pair + BLOCK_PAIRS <= w.pairs; pair += BLOCK_PAIRS)
        add_block(panels, BLOCK_PAIRS, &w, pair, sums);
    if (pair < w.pairs)
        add_block(panels, w.pairs - pair, &w, pair, sums);
    TN_UNROLL
    for (size_t i = 0; i < panels; i++) {
        const uint32_t *start = r->operands.layer.finisher.panels[panel + i].start;
        const uint32_t *weight_sums = r->weight_sums + (panel + i) * TN_PANEL;
        vu32_order_zipped(sums[i]);
        TN_UNROLL
        for (size_t lane = 0; lane < TN_PANEL; lane += TN_LANES)
            vu32_store(to + i * TN_PANEL + lane, sums[i][lane / TN_LANES] +
                                                     vu32_load(start + lane) -
                                                     vu32_load(weight_sums + lane) * zero_point);
    }
}

static size_t bits_count(size_t depth) {
    return tn_cpu_round_up(depth, TN_VECTOR_BYTES) / 2;
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const row_arguments *r = arguments;
    const tn_cpu_int8_operands *o = &r->operands;
    const tn_cpu_int8_weights *weights = &o->layer.weights;
    const uint32_t zero_point = (uint32_t)tn_cpu_int8_input_zero_point(o, r->widening);
    uint32_t *sums = scratch, *high = sums + SUM_BYTES / sizeof *sums,
             *low = high + bits_count(r->depth);
    repeat_pairs(r, high, low);
    const row_work w = {high, low, weights->data, weights->panel_bytes, weights->pairs};
    const size_t last = tn_cpu_min(end * PANELS, weights->group_panels);
    for (size_t first = begin * PANELS; first < last; first += SUM_PANELS) {
        const size_t count = tn_cpu_min(last - first, SUM_PANELS);
        size_t i = 0;
        for (; i + PANELS <= count; i += PANELS)
            multiply_panels(PANELS, r, w, first + i, zero_point, sums + i * TN_PANEL);
        for (; i < count; i++)
            multiply_panels(1, r, w, first + i, zero_point, sums + i * TN_PANEL);
        const size_t columns = tn_cpu_min(count * TN_PANEL, weights->columns - first * TN_PANEL);
        tn_cpu_finish_row(&o->layer.finisher, first, sums,
                          &(tn_cpu_results){o->output, first * TN_PANEL, 0, 1, columns});
    }
}

const uint32_t *tn_cpu_row_weight_sums(tn_cpu_compiler *compiler,
                                       const tn_cpu_int8_weights *weights) {
    uint32_t *sums = tn_cpu_allocate_raw(compiler, weights->group_panels, TN_PANEL * sizeof *sums);
    const int8_t *from = weights->data;
    for (size_t panel = 0; sums && panel < weights->group_panels; panel++) {
        vu32 first = {0}, second = {0};
        for (size_t pair = 0; pair < weights->pairs; pair++, from += PAIR_BYTES) {
            first = vu32_add_pair_products(first, vi16_load_i8(from), vi16_splat(1));
            second = vu32_add_pair_products(second, vi16_load_i8(from + TN_PANEL), vi16_splat(1));
        }
        vu32_store(sums + panel * TN_PANEL, first);
        vu32_store(sums + panel * TN_PANEL + TN_LANES, second);
    }
    return sums;
}

tn_cpu_int8_operands *tn_cpu_row_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                          const uint32_t *weight_sums, const tn_value *input) {
    const size_t depth = tn_value_count(input);
    const tn_cpu_step step = {
        .kernel = "int8_row",
        .task = run,
        .count = tn_cpu_divide_up(layer->weights.group_panels, PANELS),
        .cycles = layer->weights.group_panels * layer->weights.pairs * 3 / 2,
        .scratch = SUM_BYTES + 2 * bits_count(depth) * sizeof(uint32_t),
    };
    row_arguments *r = tn_cpu_add_step(plan, &step, sizeof *r);
    if (!r)
        return NULL;
    *r = (row_arguments){{.layer = *layer},
                         weight_sums,
                         tn_cpu_widening_of(input->dtype, tn_affine_of(input).zero_point),
                         depth};
    return &r->operands;
}
