/* How a quantized Conv, ConvTranspose or MatMul turns its sums of products into stored numbers. */
#ifndef TENON_COMMON_QUANT_PRODUCT_H
#define TENON_COMMON_QUANT_PRODUCT_H

#include "common/quant/affine.h"

/* Sums wrap to 32 bits, unless the input has 16 and the bias is not i32. */
typedef enum tn_product_rule {
    TN_PRODUCT_SUMS,   /* the output is i32, and takes the sums as they are */
    TN_PRODUCT_NARROW, /* tn_rescale */
    TN_PRODUCT_WIDE,   /* tn_rescale_wide */
    TN_PRODUCT_FLOAT,  /* times an f32 scale, then to nearest, ties to even */
} tn_product_rule;

typedef struct tn_product {
    tn_product_rule rule;
    tn_affine input, output;
    const tn_value *weights;
    bool wide_sums;
    bool scales_multiply_in_f32; /* on the way to a multiplier */
} tn_product;

/* What differs from one output channel, or column, to the next. */
typedef struct tn_product_channel {
    tn_multiplier multiplier;
    float scale;
    int32_t weight_zero_point;
} tn_product_channel;

bool tn_product_accepts(const tn_node *node);
tn_product tn_product_of(const tn_node *node);
tn_product_channel tn_product_channel_at(const tn_product *product, size_t channel);

/* `sum` is the bias plus the sum of (input - zero point) * (weight - zero point). */
int32_t tn_product_finish(const tn_product *product, const tn_product_channel *channel,
                          int64_t sum);

#endif
