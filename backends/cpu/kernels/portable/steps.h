/* Reads and writes quantized numbers of 8 or 16 bits as steps from their zero point. A group is
 * four vectors of steps, which is TN_GROUP elements. `count` elements are left from `index` on,
 * which may be more than a group holds. */
#ifndef TENON_CPU_KERNELS_PORTABLE_STEPS_H
#define TENON_CPU_KERNELS_PORTABLE_STEPS_H

#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/storage.h"

#define TN_GROUP (4 * TN_LANES)

#define TN_EACH_OF_GROUP(v)                                                                        \
    TN_UNROLL                                                                                      \
    for (size_t v = 0; v < 4; v++)

typedef struct tn_cpu_step_reader {
    bool is_wide;
    tn_cpu_widening widening;
} tn_cpu_step_reader;

TN_INLINE tn_cpu_step_reader tn_cpu_step_reader_of(const tn_cpu_storage *storage) {
    const int32_t flip = storage->dtype == TN_I8 ? 128 : storage->dtype == TN_I16 ? 32768 : 0;
    return (tn_cpu_step_reader){
        .is_wide = storage->size == 2,
        .widening = {.flip = flip, .zero_point = storage->affine.zero_point + flip}};
}

TN_INLINE void vi32_read_group(const tn_cpu_step_reader *reader, const void *data, size_t index,
                               size_t count, vi32 steps[4]) {
    const uint8_t *from = (const uint8_t *)data + (index << reader->is_wide);
    vi8 few[2];
    if (count < TN_GROUP) {
        const size_t size = count << reader->is_wide;
        few[0] = vi8_load_upto(from, size);
        few[1] = size > TN_VECTOR_BYTES
                     ? vi8_load_part(from + TN_VECTOR_BYTES, size - TN_VECTOR_BYTES)
                     : vi8_splat(0);
        from = (const uint8_t *)few;
    }
    if (reader->is_wide) {
        TN_EACH_OF_GROUP(v) steps[v] = vi32_load_u16(from + 2 * v * TN_LANES);
    } else {
        TN_EACH_OF_GROUP(v) steps[v] = vi32_load_u8(from + v * TN_LANES);
    }
    TN_EACH_OF_GROUP(v) steps[v] = (steps[v] ^ reader->widening.flip) - reader->widening.zero_point;
}

typedef struct tn_cpu_step_writer {
    bool is_wide;
    tn_cpu_narrowing narrowing;    /* for 8 bits */
    int32_t low, high, bias, flip; /* for 16: the steps' bounds, and their way through an i16 */
} tn_cpu_step_writer;

TN_INLINE tn_cpu_step_writer tn_cpu_step_writer_of(const tn_cpu_storage *storage) {
    const tn_affine *affine = &storage->affine;
    const int32_t flip = storage->dtype == TN_U16 ? 32768 : 0;
    return (tn_cpu_step_writer){
        .is_wide = storage->size == 2,
        .narrowing = tn_cpu_narrowing_of(storage->dtype, affine),
        .low = affine->min - affine->zero_point,
        .high = affine->max - affine->zero_point,
        .bias = affine->zero_point - flip,
        .flip = -flip,
    };
}

/* tn_affine_offset. */
TN_INLINE void vi32_write_group(const tn_cpu_step_writer *writer, void *data, size_t index,
                                size_t count, const vi32 steps[4]) {
    if (!writer->is_wide) {
        vi8_store_upto((uint8_t *)data + index, vi8_from_steps(steps, &writer->narrowing), count);
        return;
    }
    const vi32 low = vi32_splat(writer->low), high = vi32_splat(writer->high);
    TN_UNROLL
    for (size_t half = 0; half < 2; half++) {
        vi32 pair[2];
        TN_UNROLL
        for (size_t v = 0; v < 2; v++)
            pair[v] = vi32_min(vi32_max(steps[2 * half + v], low), high) + writer->bias;
        if (count > half * 2 * TN_LANES)
            vi8_store_upto((int16_t *)data + index + half * 2 * TN_LANES,
                           (vi8)(vi16_narrow(pair) ^ vi16_splat(writer->flip)),
                           2 * (count - half * 2 * TN_LANES));
    }
}

TN_INLINE void vi32_round_group(const vf32 reals[4], tn_rounding rounding, vi32 steps[4]) {
    if (rounding == TN_ROUNDING_HALF_EVEN) {
        TN_EACH_OF_GROUP(v) steps[v] = vi32_nearest(reals[v]);
    } else {
        TN_EACH_OF_GROUP(v) steps[v] = vi32_round(reals[v], TN_ROUNDING_FIXED_POINT);
    }
}

/* The division by a scale that quantizing starts with, and its rounding. */
typedef struct tn_cpu_quantizer {
    float scale, reciprocal;
    float limit;     /* whatever is larger saturates */
    bool multiplies; /* instead of dividing, with the same result */
    tn_rounding rounding;
} tn_cpu_quantizer;

TN_INLINE tn_cpu_quantizer tn_cpu_quantizer_of(float scale, tn_rounding rounding) {
    return (tn_cpu_quantizer){
        .scale = scale,
        .reciprocal = 1 / scale,
        .limit = scale * 0x1p20F,
        .multiplies = TN_FUSES_FMA && scale > 0x1p-60F && scale < 0x1p60F,
        .rounding = rounding,
    };
}

/* tn_quantize, but for the zero point. A product with the reciprocal, corrected once by its exact
 * remainder, is the correctly rounded quotient (Brisebarre, Muller and Raina, 2004), in a third of
 * a division's time. The scale's range keeps the remainder from underflowing where it matters. */
TN_INLINE void vi32_quantize_group(const tn_cpu_quantizer *q, const vf32 reals[4], vi32 steps[4]) {
    vf32 quotients[4];
    if (q->multiplies) {
        TN_EACH_OF_GROUP(v) {
            const vf32 x = vf32_at_most(reals[v], vf32_splat(q->limit)), guess = x * q->reciprocal;
            const vf32 remainder = vf32_fma(guess, vf32_splat(-q->scale), x);
            quotients[v] = vf32_fma(remainder, vf32_splat(q->reciprocal), guess);
        }
    } else {
        TN_EACH_OF_GROUP(v) quotients[v] = reals[v] / q->scale;
    }
    vi32_round_group(quotients, q->rounding, steps);
}

#endif
