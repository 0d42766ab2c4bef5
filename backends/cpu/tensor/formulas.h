/* The kernels of the element-wise operators, each over flat runs of elements. */
#ifndef TENON_CPU_TENSOR_FORMULAS_H
#define TENON_CPU_TENSOR_FORMULAS_H

#include "cpu/engine/operator.h"
#include "cpu/kernels/portable/vector.h"

#define tn_cpu_real_formula TN_ISA(tn_cpu_real_formula)
#define tn_cpu_formula_of TN_ISA(tn_cpu_formula_of)

/* `result` may be one of the operands, but must not overlap them otherwise. Operands that the
 * operator lacks are the first again. */
typedef void tn_cpu_kernel(void *result, const void *first, const void *second, const void *third,
                           size_t count);

typedef struct tn_cpu_formula {
    tn_cpu_kernel *kernel; /* NULL if there is none */
    uint8_t cycles;        /* roughly, for 8 elements */
    bool divides;          /* the second operand is an integer that must not be 0 */
} tn_cpu_formula;

/* For one node without its `activation`, or one of the sums in an AddN. The activations of
 * epilogue.h are not here. */
tn_cpu_formula tn_cpu_formula_of(const tn_node *node);

/* The part of that which takes f32 to f32. */
tn_cpu_formula tn_cpu_real_formula(const tn_node *node);

#endif
