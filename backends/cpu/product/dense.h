/* A constant matrix that is packed for plain products, as the weights of a recurrent layer are. */
#ifndef TENON_CPU_PRODUCT_DENSE_H
#define TENON_CPU_PRODUCT_DENSE_H

#include "cpu/engine/plan.h"
#include "cpu/product/gemm.h"

typedef struct tn_cpu_dense {
    tn_cpu_operands operands; /* the caller may give an integer input its zero point */
    tn_cpu_matrix matrix;
    const char *packed;
} tn_cpu_dense;

/* Whether a value of [columns, depth] can be packed for f32 inputs. */
bool tn_cpu_dense_accepts(const tn_value *weights);

/* Packs a range of the columns of such a value, or of one with 8 bits for integer inputs. The
 * caller then calls tn_cpu_packed. */
tn_status tn_cpu_dense_pack(tn_cpu_compiler *compiler, tn_dtype input, const tn_value *weights,
                            tn_cpu_range columns, tn_cpu_dense *dense);

/* Computes a range of the panels of c = epilogue(a * matrix), where the rows of a lie end to end.
 * `scratch` is tn_cpu_gemm_scratch's. */
void tn_cpu_dense_multiply(const tn_cpu_dense *dense, const void *a, size_t rows,
                           tn_cpu_range panels, tn_cpu_output c, const tn_cpu_epilogue *epilogue,
                           void *scratch);

/* Adds a step for all of such a product, and returns its epilogue for the caller to fill and bind.
 * NULL, with the error filled, if there is no memory. */
tn_cpu_epilogue *tn_cpu_dense_add_step(tn_cpu_plan *plan, const tn_cpu_dense *dense, size_t rows,
                                       const tn_value *a, const tn_value *c);

#endif
