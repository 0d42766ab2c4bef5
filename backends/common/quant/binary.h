/* Each quantized operator of two operands as a function of two stored numbers. */
#ifndef TENON_COMMON_QUANT_BINARY_H
#define TENON_COMMON_QUANT_BINARY_H

#include "common/quant/affine.h"

/* Under the fixed-point rule, Add and Sub shift each operand left by `headroom`, bring it to a
 * common scale with its multiplier, and rescale the result; Mul rescales the product. */
typedef struct tn_binary {
    int32_t (*apply)(const struct tn_binary *binary, int32_t a, int32_t b);
    const tn_node *node;
    tn_affine a, b, output;
    int32_t headroom;
    tn_multiplier a_multiplier, b_multiplier, output_multiplier;
} tn_binary;

bool tn_binary_accepts(const tn_node *node);
tn_binary tn_binary_of(const tn_node *node);

#endif
