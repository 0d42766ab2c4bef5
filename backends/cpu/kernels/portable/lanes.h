/* Work across the lanes of a vector, for kernels that fold a row into one number. */
#ifndef TENON_CPU_KERNELS_PORTABLE_LANES_H
#define TENON_CPU_KERNELS_PORTABLE_LANES_H

#include "cpu/kernels/portable/vector.h"

/* A mask of the first `count` lanes. */
TN_INLINE vi32 vi32_first_lanes(size_t count) {
    vi32 lanes;
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        lanes[i] = (int32_t)i;
    return lanes < (int32_t)count;
}

/* Loads fewer elements than a vector holds, with `filler` in the other lanes. */
TN_INLINE vf32 vf32_load_filled(const float *from, size_t count, float filler) {
    return vf32_select(vi32_first_lanes(count), vf32_load_part(from, count), vf32_splat(filler));
}

/* The largest lane. None may be NaN. */
TN_INLINE float vf32_peak(vf32 v) {
    TN_UNROLL
    for (size_t distance = TN_LANES / 2; distance > 0; distance /= 2) {
        vf32 swapped;
        TN_UNROLL
        for (size_t lane = 0; lane < TN_LANES; lane++)
            swapped[lane] = v[lane ^ distance];
        v = vf32_at_least(v, swapped);
    }
    return v[0];
}

/* Lane r of block[c] becomes element c of row r. Both counts are cut to TN_LANES, and lanes beyond
 * them are zeros. */
static inline void vf32_load_transposed(vf32 block[TN_LANES], const float *from, size_t stride,
                                        size_t rows, size_t columns) {
    vf32 v[TN_LANES];
    if (columns >= TN_LANES) {
        TN_UNROLL
        for (size_t r = 0; r < TN_LANES; r++)
            v[r] = r < rows ? vf32_load(from + r * stride) : vf32_zero();
    } else {
        TN_UNROLL
        for (size_t r = 0; r < TN_LANES; r++)
            v[r] = r < rows ? vf32_load_part(from + r * stride, columns) : vf32_zero();
    }
    vf32_transpose(v);
    TN_UNROLL
    for (size_t c = 0; c < TN_LANES; c++)
        block[c] = v[c];
}

/* The reverse, which spoils the block. */
static inline void vf32_store_transposed(float *to, size_t stride, vf32 block[TN_LANES],
                                         size_t rows, size_t columns) {
    vf32_transpose(block);
    for (size_t r = 0; r < tn_cpu_min(rows, TN_LANES); r++)
        vf32_store_upto(to + r * stride, block[r], columns);
}

#endif
