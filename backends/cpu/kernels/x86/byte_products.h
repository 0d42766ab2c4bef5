/* What the tiles that multiply bytes without VNNI share. See portable/tile.h. */
#ifndef TENON_CPU_KERNELS_X86_BYTE_PRODUCTS_H
#define TENON_CPU_KERNELS_X86_BYTE_PRODUCTS_H

#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/tile.h"

#define TILE_VECTORS (TN_VECTOR_REGISTERS < 32 ? 2 : 4)
#define TILE_MOST_ROWS 6
#define TILE_IS_FLOAT 0
#define TILE_IS_DENSE 1

typedef vu32 tile_sums;

TN_INLINE vu8 splat_word(const char *word) {
    uint32_t quad;
    memcpy(&quad, word, sizeof quad);
    return vu8_splat_quad(quad);
}

/* Takes two words in each step, and adds their products while they still have 16 bits. */
void TN_ISA(tn_cpu_multiply_two_words)(const tn_cpu_strip *strip);

#endif
