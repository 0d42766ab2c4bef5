/* The instruction sets of x86-64. A layer takes the quickest of its set's tiles, or the first of
 * equals, so narrow layers get the narrower vectors. */
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/tile.h"

extern const tn_cpu_kernels tn_cpu_kernels_baseline, tn_cpu_kernels_avx2, tn_cpu_kernels_avx512;
extern const struct tn_cpu_block_kernels tn_cpu_blocks_baseline, tn_cpu_blocks_avx2,
    tn_cpu_blocks_avx_vnni, tn_cpu_blocks_avx512, tn_cpu_blocks_avx512_vnni;

TN_CPU_DECLARE_TILES(baseline)
TN_CPU_DECLARE_TILES(avx2)
TN_CPU_DECLARE_TILES(avx512)
extern const tn_cpu_tile tn_cpu_bytes_tile_avx2, tn_cpu_bytes_tile_avx512,
    tn_cpu_bf16_tile_avx512_bf16;
extern const tn_cpu_tile tn_cpu_i8_tile_avx_vnni, tn_cpu_i16_i8_tile_avx_vnni;
extern const tn_cpu_tile tn_cpu_i8_tile_avx512_vnni, tn_cpu_i16_i8_tile_avx512_vnni;

extern const tn_cpu_tile tn_cpu_folded_f32_tiles_avx512[2], tn_cpu_folded_i8_tile_avx512_vnni;
extern const tn_cpu_word_decoder tn_cpu_word_decoder_avx_vnni, tn_cpu_word_decoder_avx512_vnni;

#define WIDE_FLOAT_TILES                                                                           \
    TN_CPU_FLOAT_TILES(avx2), TN_CPU_FLOAT_TILES(avx512), &tn_cpu_folded_f32_tiles_avx512[0],      \
        &tn_cpu_folded_f32_tiles_avx512[1]
#define VNNI_TILES(isa) &tn_cpu_i8_tile_##isa, &tn_cpu_i16_i8_tile_##isa

enum {
    AVX512 = TN_CPU_HAS_AVX2 | TN_CPU_HAS_AVX512
};

const tn_cpu_isa tn_cpu_isas[] = {
    {.name = "avx512_bf16",
     .word_decoder = &tn_cpu_word_decoder_avx512_vnni,
     .needs = AVX512 | TN_CPU_HAS_AVX512_VNNI | TN_CPU_HAS_AVX512_BF16,
     .kernels = &tn_cpu_kernels_avx512,
     .blocks = &tn_cpu_blocks_avx512_vnni,
     .tiles = {WIDE_FLOAT_TILES, VNNI_TILES(avx512_vnni), &tn_cpu_folded_i8_tile_avx512_vnni,
               &tn_cpu_bf16_tile_avx512_bf16}},
    {.name = "avx512_vnni",
     .word_decoder = &tn_cpu_word_decoder_avx512_vnni,
     .needs = AVX512 | TN_CPU_HAS_AVX512_VNNI,
     .kernels = &tn_cpu_kernels_avx512,
     .blocks = &tn_cpu_blocks_avx512_vnni,
     .tiles = {WIDE_FLOAT_TILES, VNNI_TILES(avx512_vnni), &tn_cpu_folded_i8_tile_avx512_vnni}},
    {.name = "avx512",
     .needs = AVX512,
     .kernels = &tn_cpu_kernels_avx512,
     .blocks = &tn_cpu_blocks_avx512,
     .tiles = {WIDE_FLOAT_TILES, TN_CPU_PAIR_TILES(avx2), TN_CPU_PAIR_TILES(avx512),
               &tn_cpu_bytes_tile_avx2, &tn_cpu_bytes_tile_avx512}},
    {.name = "avx_vnni",
     .word_decoder = &tn_cpu_word_decoder_avx_vnni,
     .needs = TN_CPU_HAS_AVX2 | TN_CPU_HAS_AVX_VNNI,
     .kernels = &tn_cpu_kernels_avx2,
     .blocks = &tn_cpu_blocks_avx_vnni,
     .tiles = {TN_CPU_FLOAT_TILES(avx2), VNNI_TILES(avx_vnni)}},
    {.name = "avx2",
     .needs = TN_CPU_HAS_AVX2,
     .kernels = &tn_cpu_kernels_avx2,
     .blocks = &tn_cpu_blocks_avx2,
     .tiles = {TN_CPU_FLOAT_TILES(avx2), TN_CPU_PAIR_TILES(avx2), &tn_cpu_bytes_tile_avx2}},
    {.name = "baseline",
     .kernels = &tn_cpu_kernels_baseline,
     .blocks = &tn_cpu_blocks_baseline,
     .tiles = {TN_CPU_FLOAT_TILES(baseline), TN_CPU_PAIR_TILES(baseline)}},
    {0},
};
