/* The quicker form of tile_bytes.c's tile, for inputs that are small enough. */
#include "cpu/kernels/x86/byte_products.h"

#define TILE_SPARE(vectors) (2 * (vectors) + 5)
#define TILE_WEIGHT_BYTES (2 * TN_VECTOR_BYTES)

typedef struct {
    vu8 first, second;
} tile_input;

typedef struct {
    vi8 first, second;
} tile_weights;

TN_INLINE tile_input load_input(const char *words) {
    return (tile_input){splat_word(words), splat_word(words + 4)};
}

TN_INLINE tile_weights load_weights(const char *b, size_t vector, size_t vectors) {
    return (tile_weights){vi8_load_once(b + vector * TN_VECTOR_BYTES),
                          vi8_load_once(b + (vectors + vector) * TN_VECTOR_BYTES)};
}

TN_INLINE vu32 add_products(vu32 sums, tile_input input, tile_weights weights) {
    const vi16 products = vi16_byte_products(input.first, weights.first) +
                          vi16_byte_products(input.second, weights.second);
    return vu32_add_pair_products(sums, products, vi16_splat(1));
}

#include "cpu/kernels/portable/tile.h"

void TN_ISA(tn_cpu_multiply_two_words)(const tn_cpu_strip *strip) {
    tn_cpu_strip doubled = *strip;

    doubled.a_step *= 2;
    doubled.segment_steps /= 2;
    multiply(&doubled);
}
