/* Packs the common kinds of block weights four columns at a time, which keeps up with memory. */
#ifndef TENON_CPU_PRODUCT_BLOCK_QUADS_H
#define TENON_CPU_PRODUCT_BLOCK_QUADS_H

#include "cpu/product/block_matrix.h"

/* Writes the panels of a matrix whose codes have 4 bits or more, but for the factors and
 * multipliers of weights with a quantization. Their codes are XORed with `lift`. */
void tn_cpu_pack_quads(const tn_cpu_block_matrix *matrix, uint8_t lift);

#endif
