/* The one instruction set of a CPU that has no folder of its own. */
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/tile.h"

extern const tn_cpu_kernels tn_cpu_kernels_baseline;
extern const struct tn_cpu_block_kernels tn_cpu_blocks_baseline;

TN_CPU_DECLARE_TILES(baseline)

const tn_cpu_isa tn_cpu_isas[] = {
    {.name = "baseline",
     .kernels = &tn_cpu_kernels_baseline,
     .blocks = &tn_cpu_blocks_baseline,
     .tiles = {TN_CPU_FLOAT_TILES(baseline), TN_CPU_PAIR_TILES(baseline)}},
    {0},
};
