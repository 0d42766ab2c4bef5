/* The tile for f64. */
#include "cpu/kernels/portable/doubles.h"

#define TILE_VECTORS (TN_VECTOR_REGISTERS < 16 ? 1 : TN_VECTOR_REGISTERS < 32 ? 3 : 4)
#define TILE_MOST_ROWS (TN_VECTOR_BYTES == 64 ? 6 : 4)
#define TILE_SPARE(vectors) ((vectors) + 1)
#define TILE_WEIGHT_BYTES TN_VECTOR_BYTES
#define TILE_IS_FLOAT 2

typedef vf64 tile_sums, tile_input, tile_weights;

TN_INLINE vf64 load_input(const char *word) {
    double number;
    memcpy(&number, word, sizeof number);
    return vf64_splat(number);
}

TN_INLINE vf64 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return (vf64)vf32_load(b + vector * TN_VECTOR_BYTES);
}

TN_INLINE vf64 add_products(vf64 sums, vf64 input, vf64 weights) {
    return vf64_fma(input, weights, sums);
}

#include "cpu/kernels/portable/tile.h"

const tn_cpu_tile TN_ISA(tn_cpu_f64_tile) = {
    .input = TN_F64,
    .weights = TN_F64,
    .step = 1,
    TILE_SHAPE,
    .rows = 12,
    .cost = 8,
    .multiply = multiply,
};
