/* The tile and the depthwise kernels for sets that sum four products of bytes in 32 bits. Their
 * integer layer gives that as vu32_add_quad_products, with the registers that it needs in
 * TN_QUAD_SPARE and its part of the descriptor in TN_QUAD_TILE. It also gives vu32_zip_quads, whose
 * word i is byte i of each of four vectors. */
#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/portable/integers.h"

#define TILE_VECTORS (TN_VECTOR_REGISTERS < 32 ? 3 : 4)
#define TILE_SPARE(vectors) ((vectors) + TN_QUAD_SPARE)
#define TILE_WEIGHT_BYTES TN_VECTOR_BYTES
#define TILE_IS_FLOAT 0

typedef vu32 tile_sums;
typedef vu8 tile_input;
typedef vi8 tile_weights;

TN_INLINE vu8 load_input(const char *word) {
    uint32_t quad;
    memcpy(&quad, word, sizeof quad);
    return vu8_splat_quad(quad);
}

TN_INLINE vi8 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return (vi8)vu32_load(b + vector * TN_VECTOR_BYTES);
}

TN_INLINE vu32 add_products(vu32 sums, vu8 input, vi8 weights) {
    return vu32_add_quad_products(sums, input, weights);
}

#include "cpu/kernels/portable/tile.h"

#define WORD_LINES 4

TN_INLINE void interleave_vector(const char *const lines[4], size_t at, size_t element_size,
                                 uint32_t flip, vu32 words[4]) {
    vu32 bytes[4];
    (void)element_size;
    TN_UNROLL
    for (size_t i = 0; i < 4; i++)
        bytes[i] = vu32_load(lines[i] + at) ^ flip;
    vu32_zip_quads(bytes, words);
}

#include "cpu/kernels/portable/integer_depthwise.h"

const tn_cpu_tile TN_ISA(tn_cpu_i8_tile) = {
    TN_QUAD_TILE,
    .weights = TN_I8,
    .step = 4,
    TILE_SHAPE,
    .rows = TN_VECTOR_REGISTERS < 32 ? 12 : 24,
    .multiply = multiply,
    .integer_depthwise = &integer_depthwise,
};
