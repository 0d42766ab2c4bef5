/* A function of a 16-bit number as 512 straight pieces, which is how TensorFlow Lite computes Exp,
 * Log, Rsqrt and Softmax on that type. Knots are worked out on demand, unless the caller has the
 * memory for a table of them. */
#ifndef TENON_COMMON_QUANT_CURVE_H
#define TENON_COMMON_QUANT_CURVE_H

#include "tenon/base.h"

typedef struct tn_curve {
    double (*function)(const void *context, double x);
    const void *context;
    double input_scale, output_scale;
    int32_t input_zero_point, output_zero_point;
    bool in_f32; /* every step rounds to f32 */
} tn_curve;

#define TN_CURVE_KNOTS 513

/* In the functions that take `knots`, that may be NULL. */
void tn_curve_tabulate(const tn_curve *curve, int32_t knots[TN_CURVE_KNOTS]);
int16_t tn_curve_at(const tn_curve *curve, const int32_t *knots, int16_t x);

/* Sigmoid and tanh, to Q0, of x in steps of 1 / (3 * 4096): straight pieces too, 1/24 wide. */
void tn_curve_tabulate_sigmoid(int32_t knots[TN_CURVE_KNOTS]);
int16_t tn_curve_sigmoid(const int32_t *knots, int32_t x);
int16_t tn_curve_tanh(const int32_t *knots, int32_t x);

#endif
