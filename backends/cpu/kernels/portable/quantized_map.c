#include "cpu/kernels/quantized_map.h"

#include "cpu/kernels/portable/lanes.h"
#include "cpu/kernels/portable/steps.h"

/* ---- One operand ---- */

static void quantize(const tn_cpu_storage *storage, tn_rounding rounding, void *to,
                     const float *from, size_t count) {
    const tn_cpu_quantizer quantizer = tn_cpu_quantizer_of(storage->affine.scale, rounding);
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(storage);
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vf32 reals[4];
        vi32 steps[4];
        if (count - i >= TN_GROUP) {
            TN_EACH_OF_GROUP(v) reals[v] = vf32_load(from + i + v * TN_LANES);
        } else {
            TN_EACH_OF_GROUP(v) {
                const size_t at = i + v * TN_LANES;
                reals[v] = at < count ? vf32_load_upto(from + at, count - at) : vf32_zero();
            }
        }
        vi32_quantize_group(&quantizer, reals, steps);
        vi32_write_group(&writer, to, i, count - i, steps);
    }
}

static void dequantize(const tn_cpu_storage *storage, float *to, const void *from, size_t count) {
    const tn_cpu_step_reader reader = tn_cpu_step_reader_of(storage);
    const float scale = storage->affine.scale;
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi32 steps[4];
        vi32_read_group(&reader, from, i, count - i, steps);
        if (count - i >= TN_GROUP) {
            TN_EACH_OF_GROUP(v) vf32_store(to + i + v * TN_LANES, vf32_from_i32(steps[v]) * scale);
            continue;
        }
        TN_EACH_OF_GROUP(v) {
            const size_t at = i + v * TN_LANES;
            if (at < count)
                vf32_store_upto(to + at, vf32_from_i32(steps[v]) * scale, count - at);
        }
    }
}

static tn_bounds range(const float *from, size_t count) {
    vf32 mins[4] = {0}, maxes[4] = {0};
    size_t i = 0;
    for (; i + TN_GROUP <= count; i += TN_GROUP) {
        TN_EACH_OF_GROUP(v) {
            const vf32 x = vf32_load(from + i + v * TN_LANES);
            mins[v] = vf32_at_most(mins[v], x);
            maxes[v] = vf32_at_least(maxes[v], x);
        }
    }
    vf32 min = vf32_at_most(vf32_at_most(mins[0], mins[1]), vf32_at_most(mins[2], mins[3]));
    vf32 max = vf32_at_least(vf32_at_least(maxes[0], maxes[1]), vf32_at_least(maxes[2], maxes[3]));
    for (; i < count; i += TN_LANES) {
        const vf32 x = vf32_load_upto(from + i, count - i);
        min = vf32_at_most(min, x);
        max = vf32_at_least(max, x);
    }
    return (tn_bounds){.min = -vf32_peak(-min), .max = vf32_peak(max)};
}

static void prepare_table(uint8_t table[256]) {
    tn_cpu_prepare_lookup(table);
}

static void look_up(const uint8_t table[256], uint8_t *to, const uint8_t *from, size_t count) {
    for (size_t i = 0; i < count; i += TN_VECTOR_BYTES)
        vi8_store_upto(to + i, vi8_lookup(table, vi8_load_upto(from + i, count - i)), count - i);
}

/* tn_rescale of `above` where `sign` is not negative, and of `below` elsewhere. */
TN_INLINE vi32 rescale_by_sign(vi32 sign, vi32 above, tn_multiplier above_multiplier, vi32 below,
                               tn_multiplier below_multiplier) {
    const vi32 is_below = sign >> 31;
    const vi32 value =
        above_multiplier.value ^ (is_below & (above_multiplier.value ^ below_multiplier.value));
    const vi32 shift =
        above_multiplier.shift ^ (is_below & (above_multiplier.shift ^ below_multiplier.shift));
    return vi32_rescale(above ^ (is_below & (above ^ below)), value, shift);
}

static void ramp(const tn_cpu_ramp *shared, void *to, const void *from, size_t count) {
    const tn_cpu_ramp r = *shared;
    const tn_cpu_step_reader reader = tn_cpu_step_reader_of(&r.input);
    const tn_cpu_quantizer quantizer =
        tn_cpu_quantizer_of(r.output.affine.scale, TN_ROUNDING_HALF_EVEN);
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(&r.output);
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi32 x[4];
        vi32_read_group(&reader, from, i, count - i, x);
        if (r.rounding == TN_ROUNDING_FIXED_POINT) {
            TN_EACH_OF_GROUP(v) x[v] = rescale_by_sign(x[v], x[v], r.above, x[v], r.below);
        } else {
            vf32 reals[4];
            TN_EACH_OF_GROUP(v) {
                const vf32 real = vf32_from_i32(x[v]) * r.input.affine.scale;
                reals[v] = vf32_clamp(vf32_select(real < 0, real * r.slope, real),
                                      vf32_splat(r.low), vf32_splat(r.high));
            }
            vi32_quantize_group(&quantizer, reals, x);
        }
        vi32_write_group(&writer, to, i, count - i, x);
    }
}

/* ---- Two operands ---- */

/* The next three leave their results in x. */
TN_INLINE void fixed_sum(const tn_cpu_pair_function *f, vi32 x[4], const vi32 y[4]) {
    const int32_t negates = f->op == TN_OP_ADD ? 0 : -1;
    TN_EACH_OF_GROUP(v) {
        const vi32 a = vi32_rescale_by((vi32)((vu32)x[v] << f->headroom), f->input_multipliers[0]);
        const vi32 b = vi32_rescale_by((vi32)((vu32)y[v] << f->headroom), f->input_multipliers[1]);
        x[v] = a + ((b ^ negates) - negates);
    }
    if (f->op == TN_OP_SQUARED_DIFFERENCE) {
        TN_EACH_OF_GROUP(v) x[v] *= x[v];
    }
    TN_EACH_OF_GROUP(v) x[v] = vi32_rescale_by(x[v], f->output_multiplier);
}

TN_INLINE void fixed_product(const tn_cpu_pair_function *f, vi32 x[4], const vi32 y[4]) {
    if (f->op == TN_OP_MUL) {
        TN_EACH_OF_GROUP(v) x[v] = vi32_rescale_by(x[v] * y[v], f->output_multiplier);
        return;
    }
    TN_EACH_OF_GROUP(v) {
        x[v] =
            rescale_by_sign(x[v], x[v], f->input_multipliers[0], x[v] * y[v], f->output_multiplier);
    }
}

TN_INLINE void real_function(const tn_cpu_pair_function *f, const tn_cpu_quantizer *quantizer,
                             vi32 x[4], const vi32 y[4]) {
    vf32 a[4], b[4];
    TN_EACH_OF_GROUP(v) {
        a[v] = vf32_from_i32(x[v]) * f->inputs[0].affine.scale;
        b[v] = vf32_from_i32(y[v]) * f->inputs[1].affine.scale;
    }
#define CASE(op, formula)                                                                          \
    case op:                                                                                       \
        TN_EACH_OF_GROUP(v) a[v] = (formula);                                                      \
        break
    switch (f->op) {
        CASE(TN_OP_ADD, a[v] + b[v]);
        CASE(TN_OP_SUB, a[v] - b[v]);
        CASE(TN_OP_MUL, a[v] * b[v]);
        CASE(TN_OP_DIV, a[v] / b[v]);
        CASE(TN_OP_MAX, vf32_at_least(b[v], a[v]));
        CASE(TN_OP_MIN, vf32_at_most(b[v], a[v]));
        CASE(TN_OP_SQUARED_DIFFERENCE, (a[v] - b[v]) * (a[v] - b[v]));
        CASE(TN_OP_PRELU, vf32_select(a[v] < 0, a[v] * b[v], a[v]));
    default:
        break;
    }
#undef CASE
    vi32_quantize_group(quantizer, a, x);
}

TN_INLINE void map_pairs(tn_cpu_pair_formula formula, const tn_cpu_pair_function *shared, void *to,
                         const void *a, const void *b, size_t count) {
    const tn_cpu_pair_function f = *shared;
    const tn_cpu_step_reader a_reader = tn_cpu_step_reader_of(&f.inputs[0]);
    const tn_cpu_step_reader b_reader = tn_cpu_step_reader_of(&f.inputs[1]);
    const tn_cpu_quantizer quantizer = tn_cpu_quantizer_of(f.output.affine.scale, f.rounding);
    const tn_cpu_step_writer writer = tn_cpu_step_writer_of(&f.output);
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi32 x[4], y[4];
        vi32_read_group(&a_reader, a, i, count - i, x);
        vi32_read_group(&b_reader, b, i, count - i, y);
        if (formula == TN_CPU_PAIR_FIXED_SUM)
            fixed_sum(&f, x, y);
        else if (formula == TN_CPU_PAIR_FIXED_PRODUCT)
            fixed_product(&f, x, y);
        else
            real_function(&f, &quantizer, x, y);
        vi32_write_group(&writer, to, i, count - i, x);
    }
}

static void fixed_sums(const tn_cpu_pair_function *function, void *to, const void *const from[2],
                       size_t count) {
    map_pairs(TN_CPU_PAIR_FIXED_SUM, function, to, from[0], from[1], count);
}

static void fixed_products(const tn_cpu_pair_function *function, void *to,
                           const void *const from[2], size_t count) {
    map_pairs(TN_CPU_PAIR_FIXED_PRODUCT, function, to, from[0], from[1], count);
}

static void real_functions(const tn_cpu_pair_function *function, void *to,
                           const void *const from[2], size_t count) {
    map_pairs(TN_CPU_PAIR_REAL, function, to, from[0], from[1], count);
}

/* The steps of bytes, each paired with a 0, in the order of vu32_spread. */
TN_INLINE void spread_steps(const uint8_t *from, size_t count, tn_cpu_widening widening,
                            vi16 pairs[4]) {
    vi16 steps[2];
    vi8_zip(vi8_load_upto(from, count) ^ vi8_splat(widening.flip), vi8_splat(0), steps);
    vi16_zip(steps[0] - vi16_splat(widening.zero_point), vi16_splat(0), pairs);
    vi16_zip(steps[1] - vi16_splat(widening.zero_point), vi16_splat(0), pairs + 2);
}

static void byte_products(const tn_cpu_pair_function *f, void *to, const void *const from[2],
                          size_t count) {
    const tn_cpu_widening a_widening = tn_cpu_step_reader_of(&f->inputs[0]).widening;
    const tn_cpu_widening b_widening = tn_cpu_step_reader_of(&f->inputs[1]).widening;
    const tn_cpu_fast_rescales rescales = tn_cpu_fast_rescales_splat(&f->byte_product);
    const vu32 raise = (vu32){0} + f->byte_product.raise;
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(f->output.dtype, &f->output.affine);
    const uint8_t *a = from[0], *b = from[1];
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi16 x[4], y[4];
        vi32 steps[4];
        spread_steps(a + i, count - i, a_widening, x);
        spread_steps(b + i, count - i, b_widening, y);
        TN_EACH_OF_GROUP(v) {
            const vu32 product = vu32_add_pair_products(raise, x[v], y[v]);
            steps[v] = vi32_finish_rescale(vu32_multiply_high(product, rescales.multiplier),
                                           &rescales, true);
        }
        const vi8 bytes = vi8_uncross(vi8_narrow_spread(steps, narrowing.zero_point));
        vi8_store_upto((uint8_t *)to + i, vi8_bound(bytes, &narrowing), count - i);
    }
}

static size_t estimate_sums(const tn_cpu_sum_estimate *e, uint8_t *to, const void *const from[2],
                            size_t count) {
    const vi16 high = vi16_splat_pair(e->high), low = vi16_splat_pair(e->low);
    const vi32 offset = vi32_splat(e->offset), doubt = vi32_splat(e->doubt);
    const vi8 a_flip = vi8_splat(e->flips[0]), b_flip = vi8_splat(e->flips[1]);
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(e->output.dtype, &e->output.affine);
    const uint8_t *a = from[0], *b = from[1];
    for (size_t i = 0; i < count; i += TN_GROUP) {
        vi16 both[2], pairs[4];
        vi8_zip(vi8_load_upto(a + i, count - i) ^ a_flip, vi8_load_upto(b + i, count - i) ^ b_flip,
                both);
        vi8_zip(vi8_splat(0), (vi8)both[0], pairs);
        vi8_zip(vi8_splat(0), (vi8)both[1], pairs + 2);
        vi32 sums[4];
        TN_EACH_OF_GROUP(v) {
            const vi32 fine = (vi32)vu32_add_pair_products((vu32){0}, pairs[v], low) >> 15;
            sums[v] = (vi32)vu32_add_pair_products((vu32)(fine + offset), pairs[v], high);
        }
        const vu16 least = vu16_min(vu16_min((vu16)sums[0], (vu16)sums[1]),
                                    vu16_min((vu16)sums[2], (vu16)sums[3]));
        if (vi32_any((((vi32)least & UINT16_MAX) - doubt) >> 31))
            return i;
        TN_EACH_OF_GROUP(v) sums[v] >>= 16;
        vi8_store_upto(to + i, vi8_bound(vi8_narrow_spread(sums, narrowing.zero_point), &narrowing),
                       count - i);
    }
    return count;
}

const tn_cpu_quantized_map_kernels TN_ISA(tn_cpu_quantized_map) = {
    .quantize = quantize,
    .dequantize = dequantize,
    .range = range,
    .prepare_table = prepare_table,
    .look_up = look_up,
    .ramp = ramp,
    .pairs =
        {
            [TN_CPU_PAIR_FIXED_SUM] = fixed_sums,
            [TN_CPU_PAIR_FIXED_PRODUCT] = fixed_products,
            [TN_CPU_PAIR_REAL] = real_functions,
            [TN_CPU_PAIR_BYTE_PRODUCT] = byte_products,
        },
    .estimate_sums = estimate_sums,
};
