#include "cpu/kernels/integer_gates.h"

#include "cpu/kernels/portable/steps.h"

#define HALVES (2 * TN_LANES) /* in a vector */

TN_INLINE vi32 load_signed(const int16_t *from) {
    return (vi32_load_u16(from) ^ 32768) - 32768;
}

TN_INLINE vi32 bounded(vi32 v, int32_t min, int32_t max) {
    return vi32_min(vi32_max(v, vi32_splat(min)), vi32_splat(max));
}

static void accumulate(int16_t *gate, const int32_t *sums, const int32_t *biases,
                       tn_multiplier multiplier, size_t count) {
    for (size_t first = 0; first < count; first += HALVES) {
        vi32 results[2];
        TN_UNROLL
        for (size_t v = 0; v < 2; v++) {
            const size_t i = first + v * TN_LANES;
            const vu32 sum = vu32_load(sums + i) + (biases ? vu32_load(biases + i) : (vu32){0});
            const vi32 term = bounded(vi32_rescale_by((vi32)sum, multiplier), -65536, 65536);
            results[v] = bounded(load_signed(gate + i) + term, INT16_MIN, INT16_MAX);
        }
        vi16_store(gate + first, vi16_narrow(results));
    }
}

/* ---- The functions of common/quant/fixed_point.c, at 16 bits ---- */

TN_INLINE vi16 choose(vi16 mask, vi16 if_set, vi16 if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

TN_INLINE vi16 times(vi16 a, int32_t constant) {
    return vi16_multiply_high(a, vi16_splat(constant));
}

/* Saturates a sum that is not negative. */
TN_INLINE vi16 positive_sum(vi16 a, vi16 b) {
    return (vi16)vu16_min((vu16)a + (vu16)b, (vu16)vi16_splat(INT16_MAX));
}

TN_INLINE vi16 exp_near_zero(vi16 a) {
    enum {
        ONE_THIRD = 10923,
        EXP_OF_MINUS_EIGHTH = 28918
    };
    const vi16 x = a + 4096, x2 = vi16_multiply_high(x, x);
    const vi16 x3 = vi16_multiply_high(x2, x), x4 = vi16_multiply_high(x2, x2);
    const vi16 high = times(((x4 + 2) >> 2) + x3, ONE_THIRD) + x2;
    const vi16 series = x + ((high + 1 + (high >> 15)) >> 1);
    return positive_sum(vi16_splat(EXP_OF_MINUS_EIGHTH), times(series, EXP_OF_MINUS_EIGHTH));
}

/* e^-|x|, for x that is not 0. */
TN_INLINE vi16 decay(vi16 x, int32_t integer_bits) {
    static const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0};
    const int32_t quarter_bit = 13 - integer_bits;
    const vu16 sign = (vu16)(x >> 15), negative = sign - ((vu16)x ^ sign);
    const vu16 fraction = negative | (uint16_t)(0xffff << quarter_bit);
    const vi16 quarters = (vi16)(fraction - negative) >> quarter_bit;
    vi16 result = exp_near_zero((vi16)(fraction << integer_bits));
    for (int32_t bit = 0; bit < 7 && bit < integer_bits + 2; bit++)
        result =
            choose((vi16)((vu16)quarters << (15 - bit)) >> 15, times(result, factors[bit]), result);
    return result & ((quarters - 128) >> 15);
}

TN_INLINE vi16 two_over_one_plus(vi16 a) {
    enum {
        Q2_48_OVER_17 = 23130,
        Q2_MINUS_32_OVER_17 = -15420
    };
    const vi16 half = (vi16)(((vu16)a + 32768) >> 1);
    vi16 x = Q2_48_OVER_17 + times(half, Q2_MINUS_32_OVER_17);
    TN_UNROLL
    for (int step = 0; step < 3; step++)
        x += vi16_multiply_high(x, 8192 - vi16_multiply_high(half, x)) * 4;
    return x;
}

static void sigmoids(int16_t *to, const int16_t *from, int32_t integer_bits, size_t count) {
    for (size_t i = 0; i < count; i += HALVES) {
        const vi16 x = vi16_load(from + i), half = two_over_one_plus(decay(x, integer_bits));
        const vi16 result = positive_sum(half, half) ^ ((x >> 15) & INT16_MAX);
        vi16_store(to + i, choose(x == 0, vi16_splat(1 << 14), result));
    }
}

static void tanhs(int16_t *to, const int16_t *from, int32_t integer_bits, size_t count) {
    for (size_t i = 0; i < count; i += HALVES) {
        const vi16 x = vi16_load(from + i), sign = x >> 15;
        const vi16 quarter = two_over_one_plus(decay(x, integer_bits + 1)) - 8192;
        const vi16 magnitude =
            choose(quarter > 8191, vi16_splat(INT16_MAX), (vi16)((vu16)quarter << 2));
        vi16_store(to + i, ((magnitude ^ sign) - sign) & (x != 0));
    }
}

/* ---- The cell ---- */

/* tn_shift_rounding, for a shift that is not 0. */
TN_INLINE vi32 shift_rounding(vi32 x, int32_t shift) {
    return (x + (1 << (shift - 1)) + (x >> 31)) >> shift;
}

static void update_cell(const tn_integer_lstm *lstm, int16_t *cell, const int16_t *gates,
                        size_t stride, size_t count) {
    const bool is_coupled = !lstm->gates[TN_LSTM_INPUT_GATE].weights;
    const int32_t shift = 30 + lstm->cell_exponent;
    const tn_lstm_bounds bounds = lstm->cell_bounds;
    for (size_t first = 0; first < count; first += HALVES) {
        vi32 results[2];
        TN_UNROLL
        for (size_t v = 0; v < 2; v++) {
            const int16_t *at = gates + first + v * TN_LANES;
            const vi32 forget = load_signed(at + TN_LSTM_FORGET_GATE * stride);
            const vi32 admit = is_coupled ? INT16_MAX - forget : load_signed(at);
            const vi32 kept = shift_rounding(forget * load_signed(cell + first + v * TN_LANES), 15);
            const vi32 added =
                shift_rounding(admit * load_signed(at + TN_LSTM_CELL_GATE * stride), shift);
            results[v] = bounded(kept + added, bounds.min, bounds.max);
        }
        vi16_store(cell + first, vi16_narrow(results));
    }
}

static void emit(const tn_cpu_storage *storage, void *to, const int16_t *a, const int16_t *b,
                 tn_multiplier multiplier, size_t count) {
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(storage);
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi32 steps[4];
        TN_EACH_OF_GROUP(v) {
            const size_t at = i + v * TN_LANES;
            steps[v] = vi32_rescale_by(load_signed(a + at) * load_signed(b + at), multiplier);
        }
        vi32_write_group(&writer, to, i, count - i, steps);
    }
}

const tn_cpu_integer_gates_kernels TN_ISA(tn_cpu_integer_gates) = {
    .accumulate = accumulate,
    .sigmoid = sigmoids,
    .tanh = tanhs,
    .update_cell = update_cell,
    .emit = emit,
};
