/* Each quantized operator of one operand as a function of one stored number, which a backend may
 * call for each element or put in a table. */
#ifndef TENON_COMMON_QUANT_UNARY_H
#define TENON_COMMON_QUANT_UNARY_H

#include "common/quant/affine.h"
#include "common/quant/curve.h"

typedef struct tn_unary {
    int32_t (*apply)(const struct tn_unary *unary, int32_t stored);
    const tn_node *node;
    tn_affine input, output;
    tn_multiplier multiplier, second_multiplier;
    const int32_t *knots;
} tn_unary;

/* Element-wise operators, and a Quantize from one per-tensor quantization to another. */
bool tn_unary_accepts(const tn_node *node);
tn_unary tn_unary_of(const tn_node *node);

/* Optional: makes an operator on 16 bits quicker, with memory that must last as long as it does. */
void tn_unary_tabulate(tn_unary *unary, int32_t knots[TN_CURVE_KNOTS]);

/* What a Concat does to the elements of one input. */
tn_unary tn_unary_of_concat(const tn_node *node, size_t input);

#endif
