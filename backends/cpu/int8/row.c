/* The product of a single row with weights in quads, which runs about as fast as they can be read.
 * A block of the row whose numbers are small is multiplied as it is. Any other is split into its
 * high and low four bits, whose products can be summed over the whole block in 16 bits. */
#include "cpu/int8/cut.h"
#include "cpu/int8/narrow.h"

enum {
    BLOCK_QUADS = TN_LANES, /* at most 8, since 8 * 2 * 15 * 128 is under 2^15 */
    PANELS = 2,             /* at once */
    ITEM_PANELS = 4,
    SUM_PANELS = 16 * ITEM_PANELS,
    SUM_BYTES = (SUM_PANELS + 2) * TN_PANEL * sizeof(uint32_t),
    QUAD_BYTES = 4 * TN_PANEL,
};

typedef struct row_arguments {
    tn_cpu_int8_operands operands;
    tn_cpu_widening widening;
    size_t depth;
} row_arguments;

typedef struct row_work {
    const tn_cpu_int8_layer *layer;
    const uint32_t *whole, *high, *low;
    const bool *is_small; /* by block */
    uint32_t zero_point;
} row_work;

TN_INLINE void add_small_block(size_t vectors, const row_work *w, const int8_t *weights,
                               size_t first, vu32 *sums) {
    const size_t panel_bytes = w->layer->weights.panel_bytes;
    TN_UNROLL
    for (size_t i = 0; i < BLOCK_QUADS; i += 2) {
        const size_t quad = first + i;
        const vu8 even = vu8_splat_quad(w->whole[quad]), odd = vu8_splat_quad(w->whole[quad + 1]);
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const int8_t *from =
                weights + v / 2 * panel_bytes + quad * QUAD_BYTES + v % 2 * TN_VECTOR_BYTES;
            const vi16 products = vi16_byte_products(even, (vi8)vu32_load(from)) +
                                  vi16_byte_products(odd, (vi8)vu32_load(from + QUAD_BYTES));
            sums[v] = vu32_add_pair_products(sums[v], products, vi16_splat(1));
        }
    }
}

TN_INLINE void add_block(size_t vectors, const row_work *w, const int8_t *weights, size_t first,
                         size_t end, vu32 *sums) {
    const size_t panel_bytes = w->layer->weights.panel_bytes;
    vi16 high[2 * PANELS] = {0}, low[2 * PANELS] = {0};
    for (size_t quad = first; quad < end; quad++) {
        const vu8 high_bits = vu8_splat_quad(w->high[quad]),
                  low_bits = vu8_splat_quad(w->low[quad]);
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vi8 bytes = (vi8)vu32_load(weights + v / 2 * panel_bytes + quad * QUAD_BYTES +
                                             v % 2 * TN_VECTOR_BYTES);
            high[v] = vi16_add_byte_products(high[v], high_bits, bytes);
            low[v] = vi16_add_byte_products(low[v], low_bits, bytes);
        }
    }
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = vu32_add_pair_products(vu32_add_pair_products(sums[v], high[v], vi16_splat(16)),
                                         low[v], vi16_splat(1));
}

TN_INLINE void multiply_panels(size_t panels, const row_work *w, size_t panel, uint32_t *to) {
    const tn_cpu_int8_weights *weights = &w->layer->weights;
    const size_t quads = weights->pairs / 2;
    vu32 sums[2 * PANELS];
    TN_UNROLL
    for (size_t v = 0; v < 2 * panels; v++)
        sums[v] = tn_cpu_narrow_start(w->layer, panel + v / 2, v % 2, w->zero_point);
    const int8_t *from = weights->data + panel * weights->panel_bytes;
    for (size_t quad = 0; quad < quads; quad += BLOCK_QUADS)
        if (w->is_small[quad / BLOCK_QUADS])
            add_small_block(2 * panels, w, from, quad, sums);
        else
            add_block(2 * panels, w, from, quad, tn_cpu_min(quad + BLOCK_QUADS, quads), sums);
    TN_UNROLL
    for (size_t v = 0; v < 2 * panels; v++)
        vu32_store(to + v * TN_LANES, sums[v]);
}

static row_work split_row(const row_arguments *r, uint32_t *whole) {
    const tn_cpu_int8_operands *o = &r->operands;
    const size_t depth = r->depth, quads = tn_cpu_round_up(depth, TN_VECTOR_BYTES) / 4;
    uint32_t *high = whole + quads, *low = high + quads;
    bool *is_small = (bool *)(low + quads);
    const vi8 flip = vi8_splat(r->widening.flip);
    const vi16 limit = vi16_splat(o->layer.input_limit);
    for (size_t i = 0; i < depth; i += TN_VECTOR_BYTES) {
        const vu32 bytes = (vu32)(vi8_load_upto((const uint8_t *)o->input + i, depth - i) ^ flip);
        vu32_store(whole + i / 4, bytes);
        vu32_store(high + i / 4, bytes >> 4 & 0x0f0f0f0fU);
        vu32_store(low + i / 4, bytes & 0x0f0f0f0fU);
        is_small[i / TN_VECTOR_BYTES] =
            i + TN_VECTOR_BYTES <= depth &&
            !vi32_any((vi32)(vi16_shared_sums((vu8)bytes, true) > limit) != 0);
    }
    return (row_work){&o->layer, whole,    high,
                      low,       is_small, (uint32_t)tn_cpu_int8_input_zero_point(o, r->widening)};
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const row_arguments *r = arguments;
    const tn_cpu_int8_operands *o = &r->operands;
    const tn_cpu_int8_weights *weights = &o->layer.weights;
    uint32_t *sums = scratch;
    const row_work w = split_row(r, sums + SUM_BYTES / sizeof *sums);
    const size_t last = tn_cpu_min(end * ITEM_PANELS, weights->group_panels);
    for (size_t first = begin * ITEM_PANELS; first < last; first += SUM_PANELS) {
        const size_t count = tn_cpu_min(last - first, SUM_PANELS);
        size_t i = 0;
        for (; i + PANELS <= count; i += PANELS)
            multiply_panels(PANELS, &w, first + i, sums + i * TN_PANEL);
        for (; i < count; i++)
            multiply_panels(1, &w, first + i, sums + i * TN_PANEL);
        const size_t columns = tn_cpu_min(count * TN_PANEL, weights->columns - first * TN_PANEL);
        tn_cpu_finish_row(&o->layer.finisher, first, sums,
                          &(tn_cpu_results){o->output, first * TN_PANEL, 0, 1, columns});
    }
}

tn_cpu_int8_operands *tn_cpu_row_add_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                          const tn_value *input) {
    const size_t depth = tn_value_count(input);
    const tn_cpu_step step = {
        .kernel = "int8_row",
        .task = run,
        .count = tn_cpu_divide_up(layer->weights.group_panels, ITEM_PANELS),
        .cycles = layer->weights.group_panels * layer->weights.pairs * 3 / 2,
        .scratch = SUM_BYTES + 4 * tn_cpu_round_up(depth, TN_VECTOR_BYTES),
    };
    row_arguments *r = tn_cpu_add_step(plan, &step, sizeof *r);
    if (!r)
        return NULL;
    *r = (row_arguments){
        {.layer = *layer}, tn_cpu_widening_of(input->dtype, tn_affine_of(input).zero_point), depth};
    return &r->operands;
}
