#include "cpu/int8/finish.h"

static tn_cpu_finish_method method_of(const tn_node *node, const tn_requantizer *requantizer) {
    if (tn_cpu_needs_wide_sums(node))
        return TN_CPU_FINISH_WIDE;
    if (requantizer->rule != TN_SUM_NARROW)
        return requantizer->rule == TN_SUM_FLOAT ? TN_CPU_FINISH_FLOAT : TN_CPU_FINISH_AS_IS;
    return requantizer->output.min >= requantizer->output.zero_point ? TN_CPU_FINISH_RECTIFIED
                                                                     : TN_CPU_FINISH_FOLDED;
}

/* False if the method is a folded one, and the channel does not allow that. */
static bool set_channel(tn_cpu_finisher *f, size_t place, const tn_channel_scale *scale,
                        int64_t bias, size_t depth) {
    const size_t lane = place % TN_PANEL;
    tn_cpu_panel_scales *panel = &f->panels[place / TN_PANEL];
    if (f->method == TN_CPU_FINISH_WIDE)
        f->wide_bias[place] = bias;
    else
        panel->start[lane] = (uint32_t)bias;
    if (f->method > TN_CPU_FINISH_RECTIFIED) {
        panel->multiplier[lane] = scale->multiplier.value;
        panel->shift[lane] = scale->multiplier.shift;
        panel->scale[lane] = scale->scale;
        return true;
    }
    tn_cpu_fast_rescale fold;
    const int64_t reach = (int64_t)tn_cpu_min(depth, 1 << 20) * 255 * 255;
    if (!tn_cpu_fast_rescale_of(scale->multiplier, (int32_t)panel->start[lane], reach, &fold))
        return false;
    tn_cpu_fast_rescales *folds = &panel->folds[lane / TN_LANES];
    const size_t crossed = tn_cpu_crossed_lane(lane % TN_LANES);
    panel->start[lane] += fold.raise;
    folds->multiplier[lane % TN_LANES] = fold.multiplier;
    folds->addend[crossed] = fold.addend;
    folds->shift[crossed] = fold.shift;
    folds->negative_below[crossed] = fold.negative_below;
    return true;
}

static bool set_channels(tn_cpu_finisher *f, const tn_value *biases, size_t groups, size_t columns,
                         size_t depth) {
    for (size_t group = 0, channel = 0; group < groups; group++)
        for (size_t column = 0; column < columns; column++, channel++) {
            const tn_channel_scale scale = tn_requantizer_channel(&f->requantizer, channel);
            if (!set_channel(f, group * tn_cpu_round_up(columns, TN_PANEL) + column, &scale,
                             biases ? tn_value_integer(biases, channel) : 0, depth))
                return false;
        }
    return true;
}

void tn_cpu_finisher_init(tn_cpu_finisher *finisher, const tn_node *node, size_t groups,
                          size_t columns, size_t depth, void *memory) {
    *finisher = (tn_cpu_finisher){TN_CPU_FINISH_AS_IS, node->outputs[0]->dtype, .panels = memory};
    if (node->op == TN_OP_MAT_MUL_INTEGER)
        return;
    finisher->requantizer = tn_requantizer_of(node);
    finisher->wide_bias =
        (int64_t *)(finisher->panels + groups * tn_cpu_divide_up(columns, TN_PANEL));
    finisher->method = method_of(node, &finisher->requantizer);
    if (!set_channels(finisher, tn_node_input(node, 2), groups, columns, depth)) {
        finisher->method = TN_CPU_FINISH_RESCALE;
        memset(memory, 0, tn_cpu_finisher_bytes(node, groups, columns));
        set_channels(finisher, tn_node_input(node, 2), groups, columns, depth);
    }
}

/* Vector 0 or 1 of a panel's sums. */
TN_INLINE vi32 to_steps(tn_cpu_finish_method method, const uint32_t *sums,
                        const tn_cpu_panel_scales *panel, size_t vector) {
    const size_t lane = vector * TN_LANES;
    if (method == TN_CPU_FINISH_FLOAT)
        return vi32_nearest(vf32_from_i32((vi32)vu32_load(sums + lane)) *
                            vf32_load(panel->scale + lane));
    if (method == TN_CPU_FINISH_RESCALE)
        return vi32_rescale((vi32)vu32_load(sums + lane), (vi32)vu32_load(panel->multiplier + lane),
                            (vi32)vu32_load(panel->shift + lane));
    const tn_cpu_fast_rescales *folds = &panel->folds[vector];
    return vi32_finish_rescale(vu32_load_multiply_high(sums + lane, folds->multiplier), folds,
                               method == TN_CPU_FINISH_FOLDED);
}

TN_INLINE vi8 to_bytes(tn_cpu_finish_method method, const vi32 steps[4],
                       const tn_cpu_narrowing *narrowing) {
    const vi8 bytes = vi8_from_steps(steps, narrowing);
    return method <= TN_CPU_FINISH_RECTIFIED ? vi8_uncross(bytes) : bytes;
}

/* One vector of bytes: two whole rows, or four that are one vector of sums wide. */
TN_INLINE vi8 finish_rows(tn_cpu_finish_method method, size_t vectors, const uint32_t *sums,
                          const tn_cpu_panel_scales *panel, const tn_cpu_narrowing *narrowing) {
    vi32 steps[4];
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        steps[i] = to_steps(method, sums + i / vectors * TN_PANEL, panel, i % vectors);
    return to_bytes(method, steps, narrowing);
}

TN_INLINE void finish_bytes(tn_cpu_finish_method method, size_t vectors, const tn_cpu_finisher *f,
                            size_t panel, const uint32_t *sums, const tn_cpu_results *results) {
    const size_t together = 4 / vectors, width = vectors * TN_LANES;
    const size_t rows = results->rows, columns = results->columns, stride = results->stride;
    const size_t whole_rows = columns == width ? rows / together * together : 0;
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(f->dtype, &f->requantizer.output);
    tn_cpu_panel_scales scales; /* a copy, which the stores cannot be taken to change */
    TN_UNROLL
    for (size_t v = 0; v < 2; v++) {
        const tn_cpu_fast_rescales *folds = &f->panels[panel].folds[v];
        scales.folds[v] = (tn_cpu_fast_rescales){folds->multiplier, folds->addend, folds->shift,
                                                 folds->negative_below};
    }
    uint8_t *to = (uint8_t *)results->data + results->first;
    size_t row = 0;
    for (; row < whole_rows; row += together, sums += together * TN_PANEL) {
        const vi8 bytes = finish_rows(method, vectors, sums, &scales, &narrowing);
        TN_UNROLL
        for (size_t i = 0; i < together; i++)
            if (vectors == 2)
                vi8_store_half(to + (row + i) * stride, bytes, i);
            else
                vi8_store_quarter(to + (row + i) * stride, bytes, i);
    }
    for (; row < rows; row += together, sums += together * TN_PANEL) {
        const vi8 bytes = finish_rows(method, vectors, sums, &scales, &narrowing);
        for (size_t i = 0; i < together && row + i < rows; i++)
            tn_cpu_copy_few(to + (row + i) * stride, (const char *)&bytes + i * width, columns);
    }
}

TN_INLINE void finish_one_row(tn_cpu_finish_method method, const tn_cpu_finisher *f, size_t panel,
                              const uint32_t *sums, const tn_cpu_results *results) {
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(f->dtype, &f->requantizer.output);
    const size_t columns = results->columns;
    uint8_t *to = (uint8_t *)results->data + results->first;
    for (size_t column = 0; column < columns; column += 2 * TN_PANEL, panel += 2) {
        const size_t next = columns - column > TN_PANEL;
        vi32 steps[4];
        TN_UNROLL
        for (size_t i = 0; i < 4; i++)
            steps[i] = to_steps(method, sums + column + i / 2 * TN_PANEL,
                                &f->panels[panel + i / 2 * next], i % 2);
        vi8_store_upto(to + column, to_bytes(method, steps, &narrowing), columns - column);
    }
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

TN_INLINE void finish_by(tn_cpu_finish_method method, bool one_row, const tn_cpu_finisher *f,
                         size_t panel, const uint32_t *sums, const tn_cpu_results *results) {
    if (one_row)
        finish_one_row(method, f, panel, sums, results);
    else if (results->columns > TN_LANES)
        finish_bytes(method, 2, f, panel, sums, results);
    else
        finish_bytes(method, 1, f, panel, sums, results);
}

TN_INLINE void finish(bool one_row, const tn_cpu_finisher *f, size_t panel, const uint32_t *sums,
                      const tn_cpu_results *results) {
    switch (f->method) {
    case TN_CPU_FINISH_FOLDED:
        finish_by(TN_CPU_FINISH_FOLDED, one_row, f, panel, sums, results);
        break;
    case TN_CPU_FINISH_RECTIFIED:
        finish_by(TN_CPU_FINISH_RECTIFIED, one_row, f, panel, sums, results);
        break;
    case TN_CPU_FINISH_RESCALE:
        finish_by(TN_CPU_FINISH_RESCALE, one_row, f, panel, sums, results);
        break;
    case TN_CPU_FINISH_FLOAT:
        finish_by(TN_CPU_FINISH_FLOAT, one_row, f, panel, sums, results);
        break;
    default:
        finish_words(f, panel, sums, results);
    }
}

void tn_cpu_finish_sums(const tn_cpu_finisher *finisher, size_t panel, const uint32_t *sums,
                        const tn_cpu_results *results) {
    finish(false, finisher, panel, sums, results);
}

void tn_cpu_finish_row(const tn_cpu_finisher *finisher, size_t panel, const uint32_t *sums,
                       const tn_cpu_results *results) {
    finish(true, finisher, panel, sums, results);
}

static void finish_16_bit_column(tn_affine output, tn_multiplier m, uint64_t bias,
                                 const int64_t *sums, const tn_cpu_results *results,
                                 size_t column) {
    int16_t *to = (int16_t *)results->data + results->first + column;
    for (size_t row = 0; row < results->rows; row++) {
        const int64_t sum = (int64_t)((uint64_t)sums[row * TN_PANEL] + bias);
        to[row * results->stride] = (int16_t)tn_affine_offset(&output, tn_rescale_wide(sum, m));
    }
}

void tn_cpu_finish_wide_sums(const tn_cpu_finisher *finisher, size_t panel, const int64_t *sums,
                             const tn_cpu_results *results) {
    const tn_cpu_panel_scales *scales = &finisher->panels[panel];
    for (size_t i = 0; i < results->columns; i++) {
        const tn_channel_scale scale = {{scales->multiplier[i], scales->shift[i]},
                                        scales->scale[i]};
        const uint64_t bias = (uint64_t)finisher->wide_bias[panel * TN_PANEL + i];
        if (finisher->requantizer.rule == TN_SUM_WIDE && finisher->dtype == TN_I16) {
            finish_16_bit_column(finisher->requantizer.output, scale.multiplier, bias, sums + i,
                                 results, i);
            continue;
        }
        for (size_t row = 0; row < results->rows; row++) {
            const int64_t sum = (int64_t)((uint64_t)sums[row * TN_PANEL + i] + bias);
            tn_stored_set(finisher->dtype, results->data,
                          results->first + row * results->stride + i,
                          tn_requantize(&finisher->requantizer, &scale, sum));
        }
    }
}
