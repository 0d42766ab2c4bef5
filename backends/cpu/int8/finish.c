#include "cpu/int8/finish.h"

/* Whether the half that rounds the final shift can be added to any product without overflow. */
static bool can_fold(tn_multiplier m, int64_t bias, size_t depth) {
    const double reach = (double)depth * 255 * 255 + (double)(bias < 0 ? -bias : bias);
    const double high = (reach < 0x1p31 ? reach : 0x1p31) * m.value / 0x1p31;
    return m.shift <= 0 && high + (double)((1U << -m.shift) / 2) + 2 < 0x1p31;
}

static tn_cpu_finish_method method_of(const tn_node *node, const tn_requantizer *requantizer) {
    if (tn_cpu_needs_wide_sums(node))
        return TN_CPU_FINISH_WIDE;
    if (requantizer->rule != TN_SUM_NARROW)
        return requantizer->rule == TN_SUM_FLOAT ? TN_CPU_FINISH_FLOAT : TN_CPU_FINISH_AS_IS;
    return requantizer->output.min >= requantizer->output.zero_point ? TN_CPU_FINISH_RECTIFIED
                                                                     : TN_CPU_FINISH_FOLDED;
}

void tn_cpu_finisher_init(tn_cpu_finisher *finisher, const tn_node *node, size_t groups,
                          size_t columns, size_t depth, void *memory) {
    const size_t padded = tn_cpu_round_up(columns, TN_PANEL), panels = groups * padded / TN_PANEL;
    const tn_value *biases = tn_node_input(node, 2);
    if (node->op == TN_OP_MAT_MUL_INTEGER) {
        *finisher = (tn_cpu_finisher){TN_CPU_FINISH_AS_IS, TN_I32, .panels = memory};
        return;
    }
    tn_cpu_finisher f = {
        .dtype = node->outputs[0]->dtype,
        .requantizer = tn_requantizer_of(node),
        .panels = memory,
        .wide_bias = (int64_t *)((tn_cpu_panel_scales *)memory + panels),
    };
    f.method = method_of(node, &f.requantizer);
    for (size_t channel = 0; channel < groups * columns; channel++) {
        const size_t place = channel / columns * padded + channel % columns;
        const size_t lane = place % TN_PANEL;
        tn_cpu_panel_scales *panel = &f.panels[place / TN_PANEL];
        const tn_channel_scale scale = tn_requantizer_channel(&f.requantizer, channel);
        const int64_t bias = biases ? tn_value_integer(biases, channel) : 0;
        if (f.method == TN_CPU_FINISH_WIDE)
            f.wide_bias[place] = bias;
        else
            panel->start[lane] = (uint32_t)bias;
        if (f.requantizer.rule == TN_SUM_FLOAT)
            panel->scale[lane] = scale.scale;
        else
            panel->multiplier[lane] = scale.multiplier.value;
        panel->shift[lane] = scale.multiplier.shift;
        if (f.method <= TN_CPU_FINISH_RECTIFIED &&
            !can_fold(scale.multiplier, (int32_t)(uint32_t)bias, depth))
            f.method = TN_CPU_FINISH_RESCALE;
    }
    /* The folded methods multiply unsigned numbers. */
    for (size_t i = 0; f.method <= TN_CPU_FINISH_RECTIFIED && i < panels * TN_PANEL; i++)
        f.panels[i / TN_PANEL].start[i % TN_PANEL] ^= 0x80000000U;
    *finisher = f;
}

typedef struct vector_scales {
    vu32 multiplier;
    vi32 shift;
} vector_scales;

/* What does not depend on the sums leaves the loops around this. */
TN_INLINE vi32 to_steps(tn_cpu_finish_method method, vu32 sums, vector_scales s) {
    if (method == TN_CPU_FINISH_FLOAT)
        return vi32_nearest(vf32_from_i32((vi32)sums) * (vf32)s.multiplier);
    if (method == TN_CPU_FINISH_RESCALE)
        return vi32_rescale((vi32)sums, s.multiplier, s.shift);
    return vi32_rescale_folded(sums, s.multiplier, s.shift, method == TN_CPU_FINISH_FOLDED);
}

/* Each round makes one vector of bytes: two whole rows, or four that are one vector of sums wide.
 */
TN_INLINE void finish_bytes(tn_cpu_finish_method method, size_t vectors, const tn_cpu_finisher *f,
                            const tn_cpu_panel_scales *panel, const uint32_t *sums,
                            const tn_cpu_results *results) {
    const size_t together = 4 / vectors, width = vectors * TN_LANES;
    const size_t rows = results->rows, columns = results->columns, stride = results->stride;
    const size_t whole_rows = columns == width ? rows / together * together : 0;
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(f->dtype, &f->requantizer.output);
    vector_scales scales[2];
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++)
        scales[v] = (vector_scales){vu32_load(panel->multiplier + v * TN_LANES),
                                    (vi32)vu32_load(panel->shift + v * TN_LANES)};
    uint8_t *to = (uint8_t *)results->data + results->first;
    for (size_t row = 0; row < rows; row += together, sums += together * TN_PANEL) {
        vi32 steps[4];
        TN_UNROLL
        for (size_t i = 0; i < 4; i++) {
            const vu32 sum = vu32_load(sums + i / vectors * TN_PANEL + i % vectors * TN_LANES);
            steps[i] = to_steps(method, sum, scales[i % vectors]);
        }
        const vi8 bytes = vi8_from_steps(steps, &narrowing);
        if (__builtin_expect(row < whole_rows, true)) {
            TN_UNROLL
            for (size_t i = 0; i < together; i++)
                if (vectors == 2)
                    vi8_store_half(to + (row + i) * stride, bytes, i);
                else
                    vi8_store_quarter(to + (row + i) * stride, bytes, i);
        } else {
            const vi8 copy = bytes;
            for (size_t i = 0; i < together && row + i < rows; i++)
                tn_cpu_copy_few(to + (row + i) * stride, (const char *)&copy + i * width, columns);
        }
    }
}

TN_INLINE void finish_by(tn_cpu_finish_method method, const tn_cpu_finisher *f, size_t panel,
                         const uint32_t *sums, const tn_cpu_results *results) {
    if (results->columns > TN_LANES)
        finish_bytes(method, 2, f, &f->panels[panel], sums, results);
    else
        finish_bytes(method, 1, f, &f->panels[panel], sums, results);
}

static void finish_words(const tn_cpu_finisher *f, size_t panel, const uint32_t *sums,
                         const tn_cpu_results *results) {
    const size_t rows = results->rows, stride = results->stride;
    const bool is_real = f->method == TN_CPU_FINISH_REAL;
    for (size_t i = 0; i < results->columns; i += TN_LANES) {
        const size_t column = panel * TN_PANEL + i, rest = results->columns - i;
        vf32 scale = vf32_zero(), bias = vf32_splat(-0.0F); /* which changes no number */
        if (is_real)
            scale = f->one_real_scale ? vf32_splat(f->real_scales[0])
                                      : vf32_load_upto(f->real_scales + column, rest);
        if (f->real_bias)
            bias = vf32_load_upto(f->real_bias + column, rest);
        char *to = (char *)results->data + (results->first + i) * sizeof *sums;
        for (size_t row = 0; row < rows; row++) {
            const vi32 sum = (vi32)vu32_load(sums + row * TN_PANEL + i);
            const vi8 result = is_real ? (vi8)(vf32_from_i32(sum) * scale + bias) : (vi8)sum;
            vi8_store_upto(to + row * stride * sizeof *sums, result, rest * sizeof *sums);
        }
    }
}

void tn_cpu_finish_sums(const tn_cpu_finisher *finisher, size_t panel, const uint32_t *sums,
                        const tn_cpu_results *results) {
    switch (finisher->method) {
    case TN_CPU_FINISH_FOLDED:
        finish_by(TN_CPU_FINISH_FOLDED, finisher, panel, sums, results);
        break;
    case TN_CPU_FINISH_RECTIFIED:
        finish_by(TN_CPU_FINISH_RECTIFIED, finisher, panel, sums, results);
        break;
    case TN_CPU_FINISH_RESCALE:
        finish_by(TN_CPU_FINISH_RESCALE, finisher, panel, sums, results);
        break;
    case TN_CPU_FINISH_FLOAT:
        finish_by(TN_CPU_FINISH_FLOAT, finisher, panel, sums, results);
        break;
    default:
        finish_words(finisher, panel, sums, results);
    }
}

void tn_cpu_finish_wide_sums(const tn_cpu_finisher *finisher, size_t panel, const int64_t *sums,
                             const tn_cpu_results *results) {
    const tn_cpu_panel_scales *scales = &finisher->panels[panel];
    for (size_t i = 0; i < results->columns; i++) {
        const tn_channel_scale scale = {{scales->multiplier[i], scales->shift[i]},
                                        scales->scale[i]};
        const uint64_t bias = (uint64_t)finisher->wide_bias[panel * TN_PANEL + i];
        for (size_t row = 0; row < results->rows; row++) {
            const int64_t sum = (int64_t)((uint64_t)sums[row * TN_PANEL + i] + bias);
            tn_stored_set(finisher->dtype, results->data,
                          results->first + row * results->stride + i,
                          tn_requantize(&finisher->requantizer, &scale, sum));
        }
    }
}
