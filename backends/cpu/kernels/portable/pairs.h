/* What the two tiles that multiply pairs of 16-bit numbers share. See tile.h. */
#ifndef TENON_CPU_KERNELS_PORTABLE_PAIRS_H
#define TENON_CPU_KERNELS_PORTABLE_PAIRS_H

#include "cpu/kernels/portable/integers.h"

#define TILE_VECTORS (TN_VECTOR_REGISTERS < 32 ? 2 : 4)
#define TILE_SPARE(vectors) ((vectors) + 2)
#define TILE_IS_FLOAT 0

#ifdef TN_CPU_VNNI
#define TILE_COST 8
#elif defined __aarch64__
#define TILE_COST 16
#else
#define TILE_COST (TN_VECTOR_BYTES == 64 ? 16 : 10)
#endif

typedef vu32 tile_sums;
typedef vi16 tile_input, tile_weights;

TN_INLINE vi16 load_input(const char *word) {
    return vi16_splat_pair((const int16_t *)word);
}

TN_INLINE vu32 add_products(vu32 sums, vi16 input, vi16 weights) {
    return vu32_add_pair_products(sums, input, weights);
}

#endif
