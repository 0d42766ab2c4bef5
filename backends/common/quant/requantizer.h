/* How a quantized Conv, ConvTranspose or MatMul turns its sums of products into stored numbers. */
#ifndef TENON_COMMON_QUANT_REQUANTIZER_H
#define TENON_COMMON_QUANT_REQUANTIZER_H

#include "common/quant/affine.h"

/* Sums wrap to 32 bits, unless the input has 16 and the bias is not i32. */
typedef enum tn_sum_rule {
    TN_SUM_AS_IS,  /* the output is i32, and takes the sums as they are */
    TN_SUM_NARROW, /* tn_rescale */
    TN_SUM_WIDE,   /* tn_rescale_wide */
    TN_SUM_FLOAT,  /* times an f32 scale, then to nearest, ties to even */
} tn_sum_rule;

typedef struct tn_requantizer {
    tn_sum_rule rule;
    tn_affine input, output;
    const tn_value *weights;
    bool wide_sums;
    bool scales_multiply_in_f32; /* on the way to a multiplier */
} tn_requantizer;

/* What differs from one output channel, or column, to the next. */
typedef struct tn_channel_scale {
    tn_multiplier multiplier;
    float scale;
    int32_t weight_zero_point;
} tn_channel_scale;

bool tn_requantizer_accepts(const tn_node *node);
tn_requantizer tn_requantizer_of(const tn_node *node);
tn_channel_scale tn_requantizer_channel(const tn_requantizer *requantizer, size_t channel);

/* `sum` is the bias plus the sum of (input - zero point) * (weight - zero point). */
int32_t tn_requantize(const tn_requantizer *requantizer, const tn_channel_scale *channel,
                      int64_t sum);

#endif
