/* What the folded tiles of AVX-512 share (portable/tile.h). A vector holds eight columns, two lanes
 * deep. That wastes no lanes on 8, 24 or 40 columns, and halves the loads for 16. */
#ifndef TENON_CPU_KERNELS_X86_TILE_FOLDED_H
#define TENON_CPU_KERNELS_X86_TILE_FOLDED_H

#include "cpu/kernels/portable/integers.h"

#define TILE_FOLDS 1
#define TILE_VECTORS 3
#define TILE_SPARE(vectors) ((vectors) + 1)
#define TILE_WEIGHT_BYTES TN_VECTOR_BYTES

typedef vu64 tile_input, tile_weights;

TN_INLINE vu64 load_input(const char *word) {
    uint64_t bits;
    memcpy(&bits, word, sizeof bits);
    return (vu64){0} + bits;
}

TN_INLINE vu64 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return (vu64)vu32_load(b + vector * TN_VECTOR_BYTES);
}

#endif
