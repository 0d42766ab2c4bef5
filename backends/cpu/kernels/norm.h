/* The passes from which the f32 norms are made. A result may be written over its input. */
#ifndef TENON_CPU_KERNELS_NORM_H
#define TENON_CPU_KERNELS_NORM_H

#include "cpu/kernels/sizes.h"

/* A rectangle of the input, and the same one of the result. */
typedef struct tn_cpu_norm_block {
    const float *x;
    float *y;
    size_t rows, columns, stride;
} tn_cpu_norm_block;

/* A scale or a bias: a number for each column if it `varies`, or else one for all. */
typedef struct tn_cpu_norm_parameter {
    const float *data;
    bool varies;
} tn_cpu_norm_parameter;

/* x / (bias + alpha * s)^beta, where s sums `window` squares, `before` of them before x's own. */
typedef struct tn_cpu_local_response {
    size_t before, window;
    float bias, alpha, beta;
} tn_cpu_local_response;

typedef struct tn_cpu_norm_kernels {
    /* These two give each row's, or each column's, mean and the sum of its squares about that.
     * Without `means`, the squares are about 0. */
    void (*row_moments)(const tn_cpu_norm_block *block, float *means, float *squares);
    void (*column_moments)(const tn_cpu_norm_block *block, float *means, float *squares);
    /* (x - centres[row]) * factors[row] * scale + bias. */
    void (*rescale_rows)(const tn_cpu_norm_block *block, const float *centres, const float *factors,
                         tn_cpu_norm_parameter scale, tn_cpu_norm_parameter bias);
    /* (x - centres[column]) * factors[column] + shifts[column]. */
    void (*rescale_columns)(const tn_cpu_norm_block *block, const float *centres,
                            const float *factors, const float *shifts);
    /* Along each row. The scratch is zeros: a row, a window and a vector of them. */
    void (*local_response)(const tn_cpu_norm_block *block, const tn_cpu_local_response *response,
                           float *scratch);
} tn_cpu_norm_kernels;

#endif
