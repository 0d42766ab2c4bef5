/* A constant right-hand side of a product, packed in the panels of linear/gemm.h. Weights of 8 or
 * 4 bits stay that small, and are widened as they are used. */
#ifndef TENON_CPU_SEQUENCE_MATRIX_H
#define TENON_CPU_SEQUENCE_MATRIX_H

#include "cpu/linear/gemm.h"

#define tn_cpu_matrix_accepts TN_ISA(tn_cpu_matrix_accepts)
#define tn_cpu_matrix_pack TN_ISA(tn_cpu_matrix_pack)
#define tn_cpu_matrix_scratch TN_ISA(tn_cpu_matrix_scratch)
#define tn_cpu_matrix_multiply TN_ISA(tn_cpu_matrix_multiply)
#define tn_cpu_plan_product TN_ISA(tn_cpu_plan_product)

typedef enum tn_cpu_coding {
    TN_CPU_FLOATS,
    TN_CPU_BYTES, /* whose zero points are all 0 */
    TN_CPU_OFFSET_BYTES,
    TN_CPU_NIBBLES,
} tn_cpu_coding;

typedef struct tn_cpu_matrix {
    const char *packed;
    tn_cpu_coding coding;
    size_t depth, columns;
    size_t block_depth; /* the rows that share a scale */
    size_t column_bytes;
} tn_cpu_matrix;

/* Whether a value can be packed. `depth_axis` is 0, or 1 if it is transposed. */
bool tn_cpu_matrix_accepts(const tn_value *weights, int32_t depth_axis);

/* Packs `columns` of its columns, from `first` on. The caller then calls tn_cpu_packed. */
tn_status tn_cpu_matrix_pack(tn_cpu_compiler *compiler, const tn_value *weights, int32_t depth_axis,
                             size_t first, size_t columns, tn_cpu_matrix *matrix);

/* The bytes that a product needs. */
size_t tn_cpu_matrix_scratch(const tn_cpu_matrix *matrix);

/* Computes the columns of panels `begin` up to `end`. `gemm` describes the whole product, but for
 * its `packed`, `columns` and `depth`. It has an epilogue, and the rows of its A are adjacent
 * floats. */
void tn_cpu_matrix_multiply(const tn_cpu_matrix *matrix, const tn_cpu_gemm *gemm, size_t begin,
                            size_t end, void *scratch);

/* Adds a step for c = fusion(a * matrix + bias). The bias may be NULL. */
tn_status tn_cpu_plan_product(tn_cpu_plan *plan, const tn_cpu_matrix *matrix, size_t rows,
                              const tn_value *a, const tn_value *bias, const tn_cpu_fusion *fusion,
                              const tn_value *c);

#endif
