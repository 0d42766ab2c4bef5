#include "cpu/int8/pack.h"

#define NO_WEIGHT SIZE_MAX

enum {
    MOST_QUAD_DEPTH = 1 << 20 /* keeps the numbers of a band's quads small */
};

/* u8 weights are packed as the i8 that is 128 less. */
static int32_t flip_of(const tn_cpu_weight_source *source) {
    return source->dtype == TN_U8 ? 128 : 0;
}

static int32_t zero_point_of(const tn_cpu_weight_source *source, size_t channel) {
    const tn_quantization *zero_points = &source->zero_points;
    return (zero_points->count ? tn_zero_point(zero_points, channel % zero_points->count) : 0) -
           flip_of(source);
}

tn_cpu_int8_weights tn_cpu_weights_plan(const tn_cpu_weight_source *source,
                                        bool zero_points_known) {
    const tn_filter *filter = &source->filter;
    tn_cpu_int8_weights weights = {
        .form = source->dtype == TN_I4 ? TN_CPU_WEIGHTS_NIBBLES : TN_CPU_WEIGHTS_BYTES,
        .groups = (size_t)filter->groups,
        .columns = (size_t)filter->outputs,
        .group_panels = tn_cpu_divide_up((size_t)filter->outputs, TN_PANEL),
        .run_pairs = tn_cpu_divide_up(source->run_taps * (size_t)filter->inputs, 2),
    };
    for (size_t i = 0; i < tn_cpu_max(source->zero_points.count, 1); i++)
        if (!zero_points_known || zero_point_of(source, i) != 0)
            weights.form = TN_CPU_WEIGHTS_OFFSET;
    weights.pairs = (size_t)filter->taps / source->run_taps * weights.run_pairs;
    if (source->prefers_quads && weights.form == TN_CPU_WEIGHTS_BYTES && filter->groups == 1 &&
        filter->taps * filter->inputs < MOST_QUAD_DEPTH) {
        weights.form = TN_CPU_WEIGHTS_QUADS;
        weights.pairs = weights.run_pairs =
            2 * tn_cpu_divide_up((size_t)(filter->taps * filter->inputs), 4);
    }
    weights.panel_bytes =
        tn_cpu_header_bytes(weights.form) + weights.pairs * tn_cpu_pair_bytes(weights.form);
    return weights;
}

/* Walks a channel's weights in the order in which they are packed. */
typedef struct walk {
    const tn_cpu_weight_source *source;
    size_t tap, input, run_end;
} walk;

/* The next weight's distance from the channel's first; NO_WEIGHT past the end of an odd run. */
static inline size_t next_weight(walk *w) {
    const tn_filter *filter = &w->source->filter;
    if (w->tap == w->run_end)
        return NO_WEIGHT;
    const size_t tap = w->source->tap_order ? w->source->tap_order[w->tap] : w->tap;
    const size_t at = tap * (size_t)filter->tap_stride + w->input * (size_t)filter->input_stride;
    if (++w->input == (size_t)filter->inputs) {
        w->input = 0;
        w->tap++;
    }
    return at;
}

/* A pair or a quad: `width` weights for each channel of a whole panel, `stride` from one channel's
 * to the next. The common layouts each have a loop that the compiler can do well. */
TN_INLINE void copy_unit(size_t width, const uint8_t *from, const size_t at[4], size_t stride,
                         int32_t flip, int8_t *restrict to) {
    const uint8_t *lines[4];
    bool adjacent = true;
    TN_UNROLL
    for (size_t k = 0; k < width; k++) {
        lines[k] = from + at[k];
        adjacent &= at[k] == at[0] + k;
    }
    if (adjacent) {
        TN_UNROLL
        for (size_t i = 0; i < TN_PANEL; i++) {
            uint32_t word = 0;
            memcpy(&word, lines[0] + i * stride, width);
            word ^= (uint32_t)flip * 0x01010101U;
            memcpy(to + width * i, &word, width);
        }
    } else if (stride == 1) {
        for (size_t i = 0; i < TN_PANEL; i++) {
            TN_UNROLL
            for (size_t k = 0; k < width; k++)
                to[width * i + k] = (int8_t)(lines[k][i] ^ flip);
        }
    } else {
        for (size_t i = 0, place = 0; i < TN_PANEL; i++, place += stride) {
            uint32_t word = 0;
            TN_UNROLL
            for (size_t k = 0; k < width; k++)
                word |= (uint32_t)lines[k][place] << 8 * k;
            word ^= (uint32_t)flip * 0x01010101U;
            memcpy(to + width * i, &word, width);
        }
    }
}

typedef struct panel_source {
    tn_cpu_weight_form form;
    const tn_cpu_weight_source *source;
    size_t first, columns;
    int16_t zero_points[2 * TN_PANEL]; /* each twice */
} panel_source;

/* Missing weights get their channel's zero point, so that they count for nothing. */
static void gather_unit(size_t width, const panel_source *p, const size_t at[4], int8_t *to) {
    const tn_cpu_weight_source *source = p->source;
    int8_t bytes[4 * TN_PANEL];
    for (size_t i = 0; i < TN_PANEL; i++) {
        const size_t first = p->first + i * (size_t)source->filter.output_stride;
        for (size_t k = 0; k < width; k++)
            bytes[width * i + k] =
                (int8_t)(i < p->columns && at[k] != NO_WEIGHT
                             ? tn_stored_get(source->dtype, source->data, first + at[k]) -
                                   flip_of(source)
                             : p->zero_points[2 * i]);
    }
    if (p->form != TN_CPU_WEIGHTS_NIBBLES)
        memcpy(to, bytes, width * TN_PANEL);
    for (size_t i = 0; p->form == TN_CPU_WEIGHTS_NIBBLES && i < TN_PANEL; i++)
        to[i] = (int8_t)((bytes[i] & 15) + bytes[TN_PANEL + i] * 16);
}

TN_INLINE void pack_units(size_t width, const panel_source *p, size_t pairs, size_t run_taps,
                          int8_t *to) {
    const tn_cpu_weight_source source = *p->source;
    const bool is_plain = p->columns == TN_PANEL && tn_dtype_size(source.dtype) == 1;
    const size_t unit_bytes = width / 2 * tn_cpu_pair_bytes(p->form);
    walk w = {&source, 0, 0, 0};
    for (size_t pair = 0; pair < pairs; pair += width / 2, to += unit_bytes) {
        size_t at[4];
        if (w.tap == w.run_end)
            w.run_end += run_taps;
        TN_UNROLL
        for (size_t k = 0; k < width; k++)
            at[k] = next_weight(&w);
        if (is_plain && at[width - 1] != NO_WEIGHT)
            copy_unit(width, (const uint8_t *)source.data + p->first, at,
                      (size_t)source.filter.output_stride, flip_of(&source), to);
        else
            gather_unit(width, p, at, to);
    }
}

void tn_cpu_weights_pack(const tn_cpu_int8_weights *weights, const tn_cpu_weight_source *source,
                         size_t panel, int8_t *to) {
    const size_t group = panel / weights->group_panels;
    const size_t column = panel % weights->group_panels * TN_PANEL;
    panel_source p = {
        .form = weights->form,
        .source = source,
        .first = source->first + group * (size_t)source->filter.group_stride +
                 column * (size_t)source->filter.output_stride,
        .columns = tn_cpu_min(weights->columns - column, TN_PANEL),
    };
    for (size_t i = 0; p.form == TN_CPU_WEIGHTS_OFFSET && i < 2 * p.columns; i++)
        p.zero_points[i] =
            (int16_t)zero_point_of(source, group * weights->columns + column + i / 2);
    memcpy(to, p.zero_points, tn_cpu_header_bytes(p.form));
    if (p.form == TN_CPU_WEIGHTS_QUADS)
        pack_units(4, &p, weights->pairs, (size_t)source->filter.taps, to);
    else
        pack_units(2, &p, weights->pairs, source->run_taps, to + tn_cpu_header_bytes(p.form));
}

tn_status tn_cpu_weights_pack_constant(tn_cpu_compiler *compiler, tn_cpu_int8_weights *weights,
                                       const tn_cpu_weight_source *source) {
    *weights = tn_cpu_weights_plan(source, true);
    int8_t *data = tn_cpu_allocate_raw(compiler, tn_cpu_panel_count(weights), weights->panel_bytes);
    if (!data)
        return TN_ERROR_MEMORY;
    for (size_t panel = 0; panel < tn_cpu_panel_count(weights); panel++)
        tn_cpu_weights_pack(weights, source, panel, data + panel * weights->panel_bytes);
    weights->data = data;
    return TN_OK;
}
