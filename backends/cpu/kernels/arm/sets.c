/* The instruction sets of AArch64. */
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/tile.h"

extern const tn_cpu_kernels tn_cpu_kernels_baseline, tn_cpu_kernels_neon;
extern const struct tn_cpu_block_kernels tn_cpu_blocks_baseline, tn_cpu_blocks_neon,
    tn_cpu_blocks_neon_dot;

TN_CPU_DECLARE_TILES(baseline)
TN_CPU_DECLARE_TILES(neon)
extern const tn_cpu_tile tn_cpu_i8_tile_neon, tn_cpu_i8_tile_neon_dot, tn_cpu_matrix_tile_neon_i8mm;

#define NEON_TILES TN_CPU_FLOAT_TILES(neon), TN_CPU_PAIR_TILES(neon)

const tn_cpu_isa tn_cpu_isas[] = {
    {.name = "neon_i8mm",
     .needs = TN_CPU_HAS_NEON_DOT | TN_CPU_HAS_NEON_I8MM,
     .kernels = &tn_cpu_kernels_neon,
     .blocks = &tn_cpu_blocks_neon_dot,
     .tiles = {NEON_TILES, &tn_cpu_i8_tile_neon_dot, &tn_cpu_matrix_tile_neon_i8mm}},
    {.name = "neon_dot",
     .needs = TN_CPU_HAS_NEON_DOT,
     .kernels = &tn_cpu_kernels_neon,
     .blocks = &tn_cpu_blocks_neon_dot,
     .tiles = {NEON_TILES, &tn_cpu_i8_tile_neon_dot}},
    {.name = "neon",
     .kernels = &tn_cpu_kernels_neon,
     .blocks = &tn_cpu_blocks_neon,
     .tiles = {NEON_TILES, &tn_cpu_i8_tile_neon}},
    {.name = "baseline",
     .kernels = &tn_cpu_kernels_baseline,
     .blocks = &tn_cpu_blocks_baseline,
     .tiles = {TN_CPU_FLOAT_TILES(baseline), TN_CPU_PAIR_TILES(baseline)}},
    {0},
};
