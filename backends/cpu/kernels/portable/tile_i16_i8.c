/* The tile for 16-bit inputs, or widened bytes, by 8-bit weights. Depthwise weights have 16. */
#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/portable/pairs.h"

#define TILE_MOST_ROWS 6
#define TILE_WEIGHT_BYTES (TN_VECTOR_BYTES / 2)

TN_INLINE vi16 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return vi16_load_i8(b + vector * TILE_WEIGHT_BYTES);
}

#include "cpu/kernels/portable/tile.h"

#define WORD_LINES 2

TN_INLINE void interleave_vector(const char *const lines[2], size_t at, size_t element_size,
                                 uint32_t flip, vu32 words[2]) {
    vi16 halves[2], pairs[2];
    TN_UNROLL
    for (size_t i = 0; i < 2; i++)
        halves[i] = element_size == 2 ? vi16_order_for_zip(vi16_load(lines[i] + at)) ^ (int16_t)flip
                                      : vi16_load_for_zip(lines[i] + at) ^ (int16_t)(flip & 255);
    vi16_zip(halves[0], halves[1], pairs);
    words[0] = (vu32)pairs[0];
    words[1] = (vu32)pairs[1];
}

#include "cpu/kernels/portable/integer_depthwise.h"

const tn_cpu_tile TN_ISA(tn_cpu_i16_i8_tile) = {
    .input = TN_I16,
    .weights = TN_I8,
    .step = 2,
    TILE_SHAPE,
    .rows = 12,
    .cost = TILE_COST,
    .multiply = multiply,
    .integer_depthwise = &integer_depthwise,
};
