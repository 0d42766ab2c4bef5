/* WebAssembly's one instruction set. A module cannot hold instructions that its engine may lack, so
 * there is nothing to choose from when it runs. */
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/tile.h"

extern const tn_cpu_kernels tn_cpu_kernels_simd128;
extern const struct tn_cpu_block_kernels tn_cpu_blocks_simd128;

TN_CPU_DECLARE_TILES(simd128)

const tn_cpu_isa tn_cpu_isas[] = {
    {.name = "simd128",
     .kernels = &tn_cpu_kernels_simd128,
     .blocks = &tn_cpu_blocks_simd128,
     .tiles = {TN_CPU_FLOAT_TILES(simd128), TN_CPU_PAIR_TILES(simd128)}},
    {0},
};
