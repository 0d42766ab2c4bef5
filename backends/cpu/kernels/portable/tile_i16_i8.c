/* The tile for 16-bit inputs, or widened bytes, by 8-bit weights. */
#include "cpu/kernels/portable/pairs.h"

#define TILE_WEIGHT_BYTES (TN_VECTOR_BYTES / 2)

TN_INLINE vi16 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return vi16_load_i8(b + vector * TILE_WEIGHT_BYTES);
}

#include "cpu/kernels/portable/tile.h"

const tn_cpu_tile TN_ISA(tn_cpu_i16_i8_tile) = {
    .input = TN_I16,
    .weights = TN_I8,
    .step = 2,
    TILE_SHAPE,
    .rows = 12,
    .cost = TILE_COST,
    .multiply = multiply,
};
