/* Element-wise operators on real numbers, spelled as the tables of quantized operators need them:
 * another order of the same operations could move a result across a rounding boundary. */
#ifndef TENON_COMMON_QUANT_REAL_H
#define TENON_COMMON_QUANT_REAL_H

#include "tenon/graph.h"

bool tn_real_has_unary(tn_op op);
float tn_real_unary(const tn_node *node, float x);

/* A comparison gives 0 or 1. Activations are left to the caller. */
bool tn_real_has_binary(tn_op op);
float tn_real_binary(tn_op op, float a, float b);

static inline bool tn_op_compares(tn_op op) {
    return op >= TN_OP_EQUAL && op <= TN_OP_GREATER_EQUAL;
}

#endif
