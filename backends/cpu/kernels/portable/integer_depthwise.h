/* Gives an integer tile (tile.h) its `integer_depthwise` kernels. It must also define WORD_LINES,
 * the elements of a word, and interleave_vector(lines, at, element_size, flip, words). */
#ifndef TENON_CPU_KERNELS_PORTABLE_INTEGER_DEPTHWISE_H
#define TENON_CPU_KERNELS_PORTABLE_INTEGER_DEPTHWISE_H

enum {
    PASS_TAPS = 6 /* whose weights stay in registers */
};

TN_INLINE void interleave_lines(const tn_cpu_interleaving *shared, size_t element_size) {
    const tn_cpu_interleaving w = *shared;
    for (size_t line = 0; line < w.count; line++) {
        const char *lines[WORD_LINES];
        TN_UNROLL
        for (size_t i = 0; i < WORD_LINES; i++)
            lines[i] = w.lines[line * WORD_LINES + i];
        uint32_t *to = w.words + line * w.line_stride;
        for (size_t run = 0, at = w.offset; run < w.runs; run++, at += w.run_stride) {
            vu32 words[WORD_LINES];
            interleave_vector(lines, at, element_size, w.flip, words);
            TN_UNROLL
            for (size_t i = 0; i < WORD_LINES; i++, to += TN_LANES)
                vu32_store(to, words[i]);
        }
    }
}

static void interleave(const tn_cpu_interleaving *work) {
    if (WORD_LINES == 2 && work->element_size == 2)
        interleave_lines(work, 2);
    else
        interleave_lines(work, 1);
}

/* Adds `taps` taps, from `first` on. */
TN_INLINE void sum_pass(const tn_cpu_word_sums *w, size_t first, size_t taps, size_t phases,
                        bool resumes) {
    const size_t pixel_stride = w->pixel_stride, sum_stride = w->sum_pixel_stride,
                 sum_line = w->sum_line_stride;
    for (size_t lane = 0; lane < w->vectors * TN_LANES; lane += TN_LANES) {
        const vu32 start =
            vu32_load(w->bias + lane) - vu32_load(w->weight_sums + lane) * w->zero_point;
        const uint32_t *words[PASS_TAPS],
            *packed = w->weights + (lane * w->taps + first * TN_LANES) * phases;
        tile_weights weights[2 * PASS_TAPS];
        TN_UNROLL
        for (size_t i = 0; i < taps * phases; i++)
            weights[i] = (tile_weights)vu32_load(packed + i * TN_LANES);
        TN_UNROLL
        for (size_t t = 0; t < taps; t++) {
            words[t] = w->words + w->tap_offsets[first + t] + lane;
            TN_OPAQUE(words[t]);
        }
        for (size_t line = 0; line < w->lines; line++) {
            uint32_t *to = w->sums + line * phases * sum_line + lane;
            size_t at = line * w->line_stride;
            const size_t end = at + w->pixels * pixel_stride;
            do {
                vu32 sums[2];
                TN_UNROLL
                for (size_t p = 0; p < phases; p++)
                    sums[p] = resumes ? vu32_load(to + p * sum_line) : start;
                TN_UNROLL
                for (size_t t = 0; t < taps; t++) {
                    const vi8 word = vi8_load_once(words[t] + at);
                    TN_UNROLL
                    for (size_t p = 0; p < phases; p++)
                        sums[p] = add_products(sums[p], (tile_input)word, weights[t * phases + p]);
                }
                TN_UNROLL
                for (size_t p = 0; p < phases; p++)
                    vu32_store(to + p * sum_line, sums[p]);
                to += sum_stride;
            } while ((at += pixel_stride) != end);
        }
    }
}

/* Three taps are a 3x3 filter in quads, and six in pairs. */
TN_INLINE void sum_phases(const tn_cpu_word_sums *work, size_t phases) {
    size_t first = WORD_LINES == 2 && work->taps >= 6 ? 6 : work->taps >= 3 ? 3 : 1;
    if (WORD_LINES == 2 && first == 6)
        sum_pass(work, 0, 6, phases, false);
    else if (first == 3)
        sum_pass(work, 0, 3, phases, false);
    else
        sum_pass(work, 0, 1, phases, false);
    for (; first + PASS_TAPS <= work->taps; first += PASS_TAPS)
        sum_pass(work, first, PASS_TAPS, phases, true);
    for (; first + 3 <= work->taps; first += 3)
        sum_pass(work, first, 3, phases, true);
    for (; first < work->taps; first++)
        sum_pass(work, first, 1, phases, true);
}

static void sum(const tn_cpu_word_sums *work) {
    if (work->phases == 2)
        sum_phases(work, 2);
    else
        sum_phases(work, 1);
}

static const tn_cpu_integer_depthwise_kernels integer_depthwise = {.interleave = interleave,
                                                                   .sum = sum};

#endif
