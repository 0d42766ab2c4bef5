#include "cpu/kernels/quantized_window.h"

#include "cpu/kernels/portable/lanes.h"
#include "cpu/kernels/portable/steps.h"

/* ---- Pools ---- */

#define EACH_TAP(tap, run, first)                                                                  \
    for (size_t z = 0; z < (run)->taps[0]; z++)                                                    \
        for (size_t y = 0; y < (run)->taps[1]; y++)                                                \
            for (size_t x = 0, tap = (first) + z * (run)->tap_steps[0] + y * (run)->tap_steps[1];  \
                 x < (run)->taps[2]; x++, (tap) += (run)->tap_steps[2])

TN_INLINE vi8 load_tap(const tn_cpu_window_run *run, size_t at) {
    return vi8_load_upto(run->input + at, (size_t)(run->input_end - run->input) - at);
}

/* Flipped so that bytes compare as signed and halves as unsigned, and the wanted one is largest. */
TN_INLINE void find_extremes(size_t size, const tn_cpu_window_function *f,
                             const tn_cpu_window_run *shared) {
    const tn_cpu_window_run run = *shared;
    const bool reverses = f->formula == TN_CPU_WINDOW_SMALLEST;
    const int32_t worst = reverses ? f->output.affine.max : f->output.affine.min;
    const int32_t best = reverses ? f->output.affine.min : f->output.affine.max;
    const vi8 flip = vi8_splat(-reverses) ^
                     (size == 1 ? vi8_splat(f->output.dtype == TN_U8 ? INT8_MIN : 0)
                                : (vi8)vi16_splat(f->output.dtype == TN_I16 ? INT16_MIN : 0));
    const vi8 min = flip ^ (size == 1 ? vi8_splat(worst) : (vi8)vi16_splat(worst));
    const vi8 max = flip ^ (size == 1 ? vi8_splat(best) : (vi8)vi16_splat(best));
    for (size_t w = 0; w < run.windows; w++) {
        for (size_t at = 0; at < run.channels * size; at += TN_VECTOR_BYTES) {
            vi8 v = min;
            EACH_TAP(tap, &run, w * run.input_step + at) {
                const vi8 next = load_tap(&run, tap) ^ flip;
                v = size == 1 ? vi8_max(v, next) : (vi8)vu16_max((vu16)v, (vu16)next);
            }
            v = size == 1 ? vi8_min(v, max) : (vi8)vu16_min((vu16)v, (vu16)max);
            vi8_store_upto(run.output + w * run.output_step + at, v ^ flip,
                           run.channels * size - at);
        }
    }
}

/* `pairs` has summed pairs of bytes as 16-bit numbers, and `odds` the second of each. */
TN_INLINE void add_byte_sums(vi32 sums[4], vu16 pairs, vu16 odds) {
    vi16 halves[2];
    vi16_zip((vi16)(pairs - (odds << 8)), (vi16)odds, halves);
    TN_UNROLL
    for (size_t half = 0; half < 2; half++) {
        vi16 words[2];
        vi16_zip(halves[half], vi16_splat(0), words);
        sums[2 * half] += (vi32)words[0];
        sums[2 * half + 1] += (vi32)words[1];
    }
}

/* Adds the window's unsigned bytes, in the order of vu32_spread. */
TN_INLINE void sum_bytes(const tn_cpu_window_run *run, size_t first, vi8 flip, vi32 sums[4]) {
    enum {
        MOST_TERMS = UINT16_MAX / UINT8_MAX
    };
    vu16 pairs = {0}, odds = {0};
    size_t terms = 0;
    EACH_TAP(tap, run, first) {
        const vu16 bytes = (vu16)(load_tap(run, tap) ^ flip);
        pairs += bytes;
        odds += bytes >> 8;
        if (++terms == MOST_TERMS) {
            add_byte_sums(sums, pairs, odds);
            pairs = odds = (vu16){0};
            terms = 0;
        }
    }
    add_byte_sums(sums, pairs, odds);
}

/* The sums of the window's steps of 16 bits, in order. */
TN_INLINE void sum_halves(const tn_cpu_window_run *run, size_t first, tn_cpu_widening widening,
                          vi32 sums[4]) {
    const tn_cpu_step_reader reader = {.is_wide = true, .widening = widening};
    TN_EACH_OF_GROUP(v) sums[v] = vi32_splat(0);
    EACH_TAP(tap, run, first) {
        vi32 steps[4];
        vi32_read_group(&reader, run->input + tap, 0,
                        ((size_t)(run->input_end - run->input) - tap) / 2, steps);
        TN_EACH_OF_GROUP(v) sums[v] += steps[v];
    }
}

/* Halves go away from the stored 0, not from the zero point. */
TN_INLINE void stored_means(const tn_cpu_storage *input, int32_t divisor, vi32 sums[4]) {
    enum {
        MOST_IN_F32 = 1 << 23 /* below this, a division in f32 truncates to the true quotient */
    };
    const int32_t zero_point = input->affine.zero_point;
    TN_EACH_OF_GROUP(v) {
        const vi32 stored = sums[v] + divisor * zero_point, sign = stored >> 31;
        sums[v] = stored + ((divisor / 2 ^ sign) - sign);
    }
    if (divisor <= MOST_IN_F32 >> 8 * input->size) {
        TN_EACH_OF_GROUP(v) {
            sums[v] = __builtin_convertvector(vf32_from_i32(sums[v]) / (float)divisor, vi32);
        }
    } else {
        int32_t numbers[TN_GROUP];
        TN_EACH_OF_GROUP(v) vu32_store((uint32_t *)numbers + v * TN_LANES, (vu32)sums[v]);
        for (size_t i = 0; i < TN_GROUP; i++)
            numbers[i] /= divisor;
        TN_EACH_OF_GROUP(v) sums[v] = (vi32)vu32_load(numbers + v * TN_LANES);
    }
    TN_EACH_OF_GROUP(v) sums[v] -= zero_point;
}

TN_INLINE void divide(const tn_cpu_window_function *f, const tn_cpu_quantizer *quantizer,
                      int32_t divisor, vi32 sums[4]) {
    if (f->formula == TN_CPU_WINDOW_STORED_MEAN) {
        stored_means(&f->input, divisor, sums);
    } else if (f->formula == TN_CPU_WINDOW_RESCALED_SUM) {
        TN_EACH_OF_GROUP(v) sums[v] = vi32_rescale_by(sums[v], f->multiplier);
    } else {
        vf32 means[4];
        TN_EACH_OF_GROUP(v) {
            means[v] = vf32_from_i32(sums[v]) * f->input.affine.scale / (float)divisor;
        }
        vi32_quantize_group(quantizer, means, sums);
    }
}

static void pool(const tn_cpu_window_function *function, const tn_cpu_window_run *shared) {
    if (function->formula <= TN_CPU_WINDOW_SMALLEST) {
        if (function->input.size == 1)
            find_extremes(1, function, shared);
        else
            find_extremes(2, function, shared);
        return;
    }
    const tn_cpu_window_function f = *function;
    const tn_cpu_window_run run = *shared;
    const tn_cpu_widening widening = tn_cpu_step_reader_of(&f.input).widening;
    const tn_cpu_quantizer quantizer = tn_cpu_quantizer_of(f.output.affine.scale, f.rounding);
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(&f.output);
    const int32_t taps = (int32_t)(run.taps[0] * run.taps[1] * run.taps[2]);
    for (size_t w = 0; w < run.windows; w++) {
        char *to = run.output + w * run.output_step;
        for (size_t c = 0; c < run.channels; c += TN_GROUP) {
            const size_t first = w * run.input_step + c * f.input.size;
            vi32 sums[4];
            if (writer.is_wide) {
                sum_halves(&run, first, widening, sums);
            } else {
                TN_EACH_OF_GROUP(v) sums[v] = vi32_splat(-taps * widening.zero_point);
                sum_bytes(&run, first, vi8_splat(widening.flip), sums);
            }
            divide(&f, &quantizer, run.divisor, sums);
            if (writer.is_wide) {
                vi32_write_group(&writer, to, c, run.channels - c, sums);
            } else {
                const vi8 bytes = vi8_narrow_spread(sums, writer.narrowing.zero_point);
                vi8_store_upto(to + c, vi8_bound(bytes, &writer.narrowing), run.channels - c);
            }
        }
    }
}

/* The sum of the lanes, whose halves add up exactly in f32. */
TN_INLINE int64_t total_of(vi32 v) {
    return (int64_t)vf32_sum(vf32_from_i32(v >> 16)) * 65536 +
           (int64_t)vf32_sum(vf32_from_i32(v & 65535));
}

static int64_t sum_row(const tn_cpu_storage *storage, const void *from, size_t count) {
    enum {
        PIECE = 1 << 16 /* of which a lane takes a quarter at most */
    };
    const tn_cpu_step_reader reader = tn_cpu_step_reader_of(storage);
    int64_t total = 0;
    for (size_t i = 0; i < count;) {
        vi32 sum = {0};
        for (const size_t end = tn_cpu_min(i + PIECE, count); i < end; i += TN_GROUP) {
            vi32 steps[4];
            vi32_read_group(&reader, from, i, count - i, steps);
            sum += (steps[0] + steps[1]) + (steps[2] + steps[3]);
        }
        total += total_of(sum);
    }
    /* The last group was filled up with stored zeros. */
    return total + (int64_t)(tn_cpu_round_up(count, TN_GROUP) - count) * storage->affine.zero_point;
}

/* ---- Resizing ---- */

/* tn_bilinear_blend. */
TN_INLINE vi32 blend(tn_dtype dtype, const tn_bilinear_place *row, const tn_bilinear_place *column,
                     const vi32 corners[4]) {
    if (dtype == TN_U8) {
        const float down = row->real_weight, right = column->real_weight;
        const vf32 sum = vf32_from_i32(corners[0]) * (1 - down) * (1 - right) +
                         vf32_from_i32(corners[2]) * down * (1 - right) +
                         vf32_from_i32(corners[1]) * (1 - down) * right +
                         vf32_from_i32(corners[3]) * down * right;
        return __builtin_convertvector(sum + 0.5F, vi32);
    }
    const vi32 top = corners[0] * 1024 + (corners[1] - corners[0]) * column->weight;
    const vi32 bottom = corners[2] * 1024 + (corners[3] - corners[2]) * column->weight;
    const vi32 sum = top * 1024 + (bottom - top) * row->weight;
    return (sum + (1 << 19) + (sum >> 31)) >> 20;
}

TN_INLINE vi32 load_corner(tn_dtype dtype, const uint8_t *from, const uint8_t *end) {
    uint8_t few[TN_LANES] = {0};
    if ((size_t)(end - from) < TN_LANES)
        from = memcpy(few, from, (size_t)(end - from));
    return dtype == TN_U8 ? vi32_load_u8(from) : vi32_load_i8(from);
}

/* A vector may run on into the next pixel, which is then written over. */
TN_INLINE void blend_pixels(tn_dtype dtype, const tn_cpu_bilinear_run *run, int32_t *to) {
    const tn_bilinear_place row = *run->row;
    const size_t channels = run->channels;
    for (size_t x = 0; x < run->pixels; x++, to += channels) {
        const tn_bilinear_place column = run->columns[x];
        for (size_t c = 0; c < channels; c += TN_LANES) {
            vi32 corners[4];
            TN_EACH_OF_GROUP(i) {
                const size_t at = (i % 2 ? column.high : column.low) * channels + c;
                corners[i] =
                    load_corner(dtype, (i / 2 ? run->bottom : run->top) + at, run->input_end);
            }
            vu32_store((uint32_t *)to + c, (vu32)blend(dtype, &row, &column, corners));
        }
    }
}

TN_INLINE void load_words(const int32_t *from, vi32 words[4]) {
    TN_EACH_OF_GROUP(v) words[v] = (vi32)vu32_load(from + v * TN_LANES);
}

static void bilinear(const tn_cpu_bilinear_run *shared, int32_t *scratch) {
    const tn_cpu_bilinear_run run = *shared;
    if (run.dtype == TN_U8)
        blend_pixels(TN_U8, &run, scratch);
    else
        blend_pixels(TN_I8, &run, scratch);
    const int32_t flip = run.dtype == TN_U8 ? -128 : 0;
    for (size_t i = 0, count = run.pixels * run.channels; i < count; i += TN_GROUP) {
        vi32 stored[4];
        load_words(scratch + i, stored);
        vi8_store_upto(run.output + i, vi8_narrow(stored, vi16_splat(flip)) ^ vi8_splat(flip),
                       count - i);
    }
}

/* ---- Softmax ---- */

static uint8_t largest_byte(const uint8_t *from, size_t count, int32_t flip) {
    int32_t largest = 0;
    if (count < TN_LANES) {
        for (size_t i = 0; i < count; i++)
            largest = (from[i] ^ flip) > largest ? from[i] ^ flip : largest;
    } else {
        vi32 lanes = vi32_load_u8(from + count - TN_LANES) ^ flip;
        for (size_t i = 0; i + TN_LANES < count; i += TN_LANES)
            lanes = vi32_max(lanes, vi32_load_u8(from + i) ^ flip);
        largest = (int32_t)vf32_peak(vf32_from_i32(lanes));
    }
    return (uint8_t)(largest ^ flip);
}

static int64_t weigh_row(const tn_cpu_softmax_table *restrict table, int32_t *restrict weights,
                         const uint8_t *distances, size_t count) {
    enum {
        PIECE = 64 * TN_LANES /* whose terms fit in the lanes */
    };
    const uint32_t shift = (uint32_t)table->term_shift, half = (1U << shift) / 2;
    int64_t total = 0;
    for (size_t i = 0; i < count;) {
        vu32 sum = {0};
        for (const size_t end = tn_cpu_min(i + PIECE, count); i < end; i += TN_LANES) {
            vu32 found = (vu32)vi32_lookup(table->weights, distances + i);
            if (count - i < TN_LANES)
                found &= (vu32)vi32_first_lanes(count - i);
            vu32_store((uint32_t *)weights + i, found);
            sum += (found + half) >> shift;
        }
        total += total_of((vi32)sum);
    }
    return total;
}

/* Each pass goes through all the rows, so that one row's slow fold hides behind the next row. */
static void weigh(const tn_cpu_softmax_table *table, const tn_cpu_softmax_rows *shared) {
    const tn_cpu_softmax_rows s = *shared;
    for (size_t at = 0; at < s.rows * s.length; at += s.length) {
        const vu8 largest =
            (vu8)vi8_splat(largest_byte(s.input + at, s.length, table->dtype == TN_I8 ? 128 : 0));
        for (size_t i = at; i < at + s.length; i += TN_VECTOR_BYTES) {
            const vu8 distances = largest - (vu8)vi8_load_upto(s.input + i, s.rows * s.length - i);
            memcpy(s.distances + i, &distances, sizeof distances);
        }
    }
    for (size_t r = 0; r < s.rows; r++)
        s.totals[r] =
            weigh_row(table, s.weights + r * s.length, s.distances + r * s.length, s.length);
}

static void rescale_weights(const tn_cpu_storage *output, void *to, const int32_t *weights,
                            size_t count, tn_multiplier multiplier) {
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(output);
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi32 steps[4];
        load_words(weights + i, steps);
        TN_EACH_OF_GROUP(v) steps[v] = vi32_rescale_by(steps[v], multiplier);
        vi32_write_group(&writer, to, i, count - i, steps);
    }
}

static void scale_weights(const tn_cpu_storage *output, void *to, const int32_t *weights,
                          size_t count, float factor, tn_rounding rounding) {
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(output);
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi32 steps[4];
        load_words(weights + i, steps);
        vf32 shares[4];
        TN_EACH_OF_GROUP(v) shares[v] = vf32_from_i32(steps[v]) * factor;
        vi32_round_group(shares, rounding, steps);
        vi32_write_group(&writer, to, i, count - i, steps);
    }
}

/* Finds the weights and totals of a group of lines. */
static void weigh_lanes(const tn_cpu_softmax_lanes *lanes, const char *from, size_t count,
                        vi32 (*weights)[4], vi32 totals[4]) {
    const tn_cpu_softmax_table *table = lanes->table;
    const size_t length = lanes->length;
    const uint32_t shift = (uint32_t)table->term_shift, half = (1U << shift) / 2;
    const vi8 flip = vi8_splat(table->dtype == TN_U8 ? INT8_MIN : 0);
    vi8 bytes[TN_CPU_SOFTMAX_SHORT], largest = vi8_splat(INT8_MIN);
    for (size_t i = 0; i < length; i++) {
        bytes[i] = vi8_load_upto(from + i * lanes->stride, count) ^ flip;
        largest = vi8_max(largest, bytes[i]);
    }
    for (size_t i = 0; i < length; i++)
        bytes[i] = (vi8)((vu8)largest - (vu8)bytes[i]);
    for (size_t v = 0; v < 4; v++) {
        vu32 total = {0};
        for (size_t i = 0; i < length; i++) {
            weights[i][v] = vi32_lookup(table->weights, (uint8_t *)&bytes[i] + v * TN_LANES);
            total += ((vu32)weights[i][v] + half) >> shift;
        }
        totals[v] = (vi32)total;
    }
}

/* tn_fixed_reciprocal of totals in Q12. Those of short lines are exact in f32, whose exponent then
 * counts their leading zeros. */
TN_INLINE vi32 reciprocal(vi32 total, vi32 *shift) {
    enum {
        Q2_48_OVER_17 = 1515870810,
        Q2_MINUS_32_OVER_17 = -1010580540
    };
    const vi32 zeros = 127 + 31 - ((vi32)vf32_from_i32(total) >> 23);
    const vi32 half = total << (zeros - 1);
    vi32 x = Q2_48_OVER_17 + vi32_multiply_high(vi32_splat(Q2_MINUS_32_OVER_17), half);
    for (int step = 0; step < 3; step++)
        x += vi32_multiply_high((1 << 29) - vi32_multiply_high(x, half), x) * 4;
    *shift = zeros - 12;
    return vi32_min(x, vi32_splat((1 << 30) - 1)) * 2 - (x >= 1 << 30);
}

static void softmax_lanes(const tn_cpu_softmax_lanes *lanes, void *to, const void *from,
                          size_t count) {
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(lanes->output);
    const int32_t output_shift = 8 * (int32_t)lanes->output->size - 31;
    for (size_t first = 0; first < count; first += TN_GROUP) {
        vi32 weights[TN_CPU_SOFTMAX_SHORT][4], totals[4];
        weigh_lanes(lanes, (const char *)from + first, count - first, weights, totals);
        for (size_t v = 0; v < 4; v++) {
            if (lanes->is_fixed_point) {
                vi32 shift;
                const vi32 value = reciprocal(totals[v], &shift);
                for (size_t i = 0; i < lanes->length; i++)
                    weights[i][v] = vi32_rescale(weights[i][v], value, shift + output_shift);
            } else {
                const vf32 factor = 1 / (vf32_from_i32(totals[v]) * lanes->output->affine.scale);
                for (size_t i = 0; i < lanes->length; i++)
                    weights[i][v] =
                        vi32_round(vf32_from_i32(weights[i][v]) * factor, lanes->rounding);
            }
        }
        for (size_t i = 0; i < lanes->length; i++)
            vi32_write_group(&writer, to, i * lanes->stride + first, count - first, weights[i]);
    }
}

const tn_cpu_quantized_window_kernels TN_ISA(tn_cpu_quantized_window) = {
    .pool = pool,
    .sum_row = sum_row,
    .bilinear = bilinear,
    .weigh = weigh,
    .rescale_weights = rescale_weights,
    .scale_weights = scale_weights,
    .softmax_lanes = softmax_lanes,
};
