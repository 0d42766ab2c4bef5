#include "cpu/kernels/winograd.h"
#include "cpu/kernels/x86/tile_folded.h"

#define TILE_IS_FLOAT 1

typedef vf32 tile_sums;

TN_INLINE vf32 add_products(vf32 sums, vu64 input, vu64 weights) {
    return vf32_fma((vf32)input, (vf32)weights, sums);
}

#include "cpu/kernels/portable/tile.h"

extern const tn_cpu_winograd_kernels tn_cpu_winograd_avx2, TN_ISA(tn_cpu_winograd);

#define TILE                                                                                       \
    .input = TN_F32, .weights = TN_F32, .step = 2, TILE_SHAPE, .rows = 8, .cost = 9,               \
    .multiply = multiply

/* The first is for layers with too few input channels for the wide transforms. */
const tn_cpu_tile TN_ISA(tn_cpu_folded_f32_tiles)[2] = {
    {TILE, .winograd = &tn_cpu_winograd_avx2},
    {TILE, .winograd = &TN_ISA(tn_cpu_winograd)},
};
