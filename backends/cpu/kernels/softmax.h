/* Softmax and LogSoftmax in f32. A result may be written over its input. */
#ifndef TENON_CPU_KERNELS_SOFTMAX_H
#define TENON_CPU_KERNELS_SOFTMAX_H

#include "cpu/kernels/sizes.h"

typedef struct tn_cpu_softmax_form {
    size_t length; /* of a line */
    float beta;
    bool logarithm;
} tn_cpu_softmax_form;

typedef struct tn_cpu_softmax_kernels {
    /* For lines of adjacent floats, end to end. The scratch holds one line. */
    void (*long_rows)(const tn_cpu_softmax_form *form, float *y, const float *x, size_t rows,
                      void *scratch);
    /* The same with a line in each lane, which is quicker up to `longest_short_row`. The scratch
     * holds that many vectors. */
    void (*short_rows)(const tn_cpu_softmax_form *form, float *y, const float *x, size_t rows,
                       void *scratch);
    size_t longest_short_row;
    /* For up to a vector's worth of neighbouring lines, whose elements lie `stride` apart. The
     * scratch holds a vector for each element of a line. */
    void (*columns)(const tn_cpu_softmax_form *form, float *y, const float *x, size_t stride,
                    size_t columns, void *scratch);
    /* Replaces each score by e^(score - the largest), and returns the sum and the largest. If
     * they are all minus infinity, the weights are zeros. */
    float (*weigh)(float *scores, size_t count, float *peak);
} tn_cpu_softmax_kernels;

#endif
