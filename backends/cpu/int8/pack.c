#include "cpu/int8/pack.h"

#define NO_WEIGHT SIZE_MAX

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

/* Both bytes of each of a whole panel's channels. */
static inline void copy_pair(const uint8_t *restrict first, const uint8_t *restrict second,
                             size_t stride, int32_t flip, int8_t *restrict to) {
    if (stride == 1) {
        for (size_t i = 0; i < TN_PANEL; i++) {
            to[2 * i] = (int8_t)(first[i] ^ flip);
            to[2 * i + 1] = (int8_t)(second[i] ^ flip);
        }
        return;
    }
    TN_UNROLL
    for (size_t i = 0; i < TN_PANEL; i++) {
        uint16_t both = (uint16_t)(first[i * stride] | second[i * stride] << 8);
        both ^= (uint16_t)(flip * 0x101);
        memcpy(to + 2 * i, &both, sizeof both);
    }
}

/* Missing weights get their channel's zero point, so that they count for nothing. */
static void gather_pair(tn_cpu_weight_form form, const tn_cpu_weight_source *source,
                        const size_t at[2], size_t columns, const int16_t *zero_points,
                        int8_t *to) {
    const size_t stride = (size_t)source->filter.output_stride;
    int8_t bytes[2 * TN_PANEL];
    for (size_t i = 0; i < 2 * TN_PANEL; i++) {
        bytes[i] = (int8_t)zero_points[i];
        if (i / 2 < columns && at[i % 2] != NO_WEIGHT)
            bytes[i] =
                (int8_t)(tn_stored_get(source->dtype, source->data, at[i % 2] + i / 2 * stride) -
                         flip_of(source));
    }
    if (form != TN_CPU_WEIGHTS_NIBBLES)
        memcpy(to, bytes, sizeof bytes);
    for (size_t i = 0; form == TN_CPU_WEIGHTS_NIBBLES && i < TN_PANEL; i++)
        to[i] = (int8_t)((bytes[i] & 15) + bytes[TN_PANEL + i] * 16);
}

void tn_cpu_weights_pack(const tn_cpu_int8_weights *weights, const tn_cpu_weight_source *source,
                         size_t panel, int8_t *to) {
    const size_t group = panel / weights->group_panels;
    const size_t column = panel % weights->group_panels * TN_PANEL;
    const size_t columns = tn_cpu_min(weights->columns - column, TN_PANEL);
    const size_t stride = (size_t)source->filter.output_stride;
    const size_t first =
        source->first + group * (size_t)source->filter.group_stride + column * stride;
    const bool is_plain = columns == TN_PANEL && tn_dtype_size(source->dtype) == 1;
    const uint8_t *bytes = source->data;
    int16_t zero_points[2 * TN_PANEL] = {0};
    for (size_t i = 0; weights->form == TN_CPU_WEIGHTS_OFFSET && i < 2 * columns; i++)
        zero_points[i] = (int16_t)zero_point_of(source, group * weights->columns + column + i / 2);
    memcpy(to, zero_points, tn_cpu_header_bytes(weights->form));
    to += tn_cpu_header_bytes(weights->form);

    walk w = {source, 0, 0, 0};
    for (size_t pair = 0; pair < weights->pairs; pair++, to += tn_cpu_pair_bytes(weights->form)) {
        if (w.tap == w.run_end)
            w.run_end += source->run_taps;
        const size_t one = first + next_weight(&w), other = next_weight(&w);
        if (!is_plain || other == NO_WEIGHT)
            gather_pair(weights->form, source,
                        (size_t[]){one, other == NO_WEIGHT ? other : first + other}, columns,
                        zero_points, to);
        else if (first + other == one + 1) /* lets the two loads become one */
            copy_pair(bytes + one, bytes + one + 1, stride, flip_of(source), to);
        else
            copy_pair(bytes + one, bytes + first + other, stride, flip_of(source), to);
    }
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
