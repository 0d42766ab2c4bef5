/* The tile for pairs of bf16, with sums in f32. */
#include "cpu/kernels/portable/integers.h"

#define TILE_VECTORS 4
#define TILE_MOST_ROWS 6
#define TILE_SPARE(vectors) ((vectors) + 1)
#define TILE_WEIGHT_BYTES TN_VECTOR_BYTES
#define TILE_IS_FLOAT 1

typedef vf32 tile_sums;
typedef vi16 tile_input, tile_weights;

TN_INLINE vi16 load_input(const char *word) {
    return vi16_splat_pair((const int16_t *)word);
}

TN_INLINE vi16 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return vi16_load(b + vector * TN_VECTOR_BYTES);
}

TN_INLINE vf32 add_products(vf32 sums, vi16 input, vi16 weights) {
    return (vf32)_mm512_dpbf16_ps((__m512)sums, (__m512bh)weights, (__m512bh)input);
}

#include "cpu/kernels/portable/tile.h"

const tn_cpu_tile TN_ISA(tn_cpu_bf16_tile) = {
    .input = TN_BF16,
    .weights = TN_BF16,
    .step = 2,
    TILE_SHAPE,
    .rows = 6,
    .cost = 9,
    .multiply = multiply,
};
