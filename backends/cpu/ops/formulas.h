/* How an element-wise node is computed: its operands are widened to a working type, and a short
 * chain of loops takes them to the result. */
#ifndef TENON_CPU_OPS_FORMULAS_H
#define TENON_CPU_OPS_FORMULAS_H

#include "cpu/engine/operator.h"
#include "cpu/kernels/activation.h"
#include "cpu/kernels/elementwise.h"

/* A loop, an f32 activation, or the one and then the other. */
typedef struct tn_cpu_term {
    tn_cpu_map *map;
    double parameters[2];
    tn_cpu_activation activation;
} tn_cpu_term;

enum {
    TN_CPU_MOST_TERMS = 4
};

typedef struct tn_cpu_formula {
    tn_cpu_map *widen[2];                 /* for the first two operands; NULL if they need none */
    tn_cpu_term terms[TN_CPU_MOST_TERMS]; /* each after the first takes the result of the last */
    size_t term_count;                    /* 0 if there is no formula */
    size_t cycles;                        /* roughly, for 8 elements */
    size_t working_size;                  /* of the largest element on the way */
    bool mirrored;                        /* the two operands change places */
    bool divides;                         /* the second operand is an integer that must not be 0 */
} tn_cpu_formula;

/* For one node, or one of the sums in an AddN. */
tn_cpu_formula tn_cpu_formula_of(const tn_cpu_kernels *kernels, const tn_node *node);

/* The set's loop for a function, or else a scalar one; NULL if there is neither. `to` is
 * TN_DTYPE_NONE but for a Cast. */
const tn_cpu_map_row *tn_cpu_find_map(const tn_cpu_kernels *kernels, uint32_t function,
                                      tn_dtype dtype, tn_dtype to);

#endif
