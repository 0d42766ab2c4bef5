/* The tile for 16-bit numbers on both sides, as Winograd's transforms leave them. */

#include "cpu/kernels/portable/pairs.h"
#include "cpu/kernels/winograd.h"

#define TILE_MOST_ROWS 6
#define TILE_IS_DENSE 2
#define TILE_WEIGHT_BYTES TN_VECTOR_BYTES

TN_INLINE vi16 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return vi16_load(b + vector * TN_VECTOR_BYTES);
}

#include "cpu/kernels/portable/tile.h"

extern const tn_cpu_winograd_kernels TN_ISA(tn_cpu_integer_winograd);

const tn_cpu_tile TN_ISA(tn_cpu_i16_tile) = {
    .input = TN_I16,
    .weights = TN_I16,
    .step = 2,
    TILE_SHAPE,
    .rows = 6,
    .cost = TILE_COST,
    .multiply = multiply,

    .winograd = &TN_ISA(tn_cpu_integer_winograd),
};
