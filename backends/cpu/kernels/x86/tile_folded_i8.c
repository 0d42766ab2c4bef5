#include "cpu/kernels/x86/tile_folded.h"

#define TILE_IS_FLOAT 0

typedef vu32 tile_sums;

TN_INLINE vu32 add_products(vu32 sums, vu64 input, vu64 weights) {
    return vu32_add_quad_products(sums, (vu8)input, (vi8)weights);
}

#include "cpu/kernels/portable/tile.h"

const tn_cpu_tile TN_ISA(tn_cpu_folded_i8_tile) = {
    .input = TN_U8,
    .cost = 9,
    .weights = TN_I8,
    .step = 8,
    TILE_SHAPE,
    .rows = 8,
    .multiply = multiply,
};
