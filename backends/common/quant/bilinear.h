/* The quantized linear Resize of an image's rows and columns, under the fixed-point rule. */
#ifndef TENON_COMMON_QUANT_BILINEAR_H
#define TENON_COMMON_QUANT_BILINEAR_H

#include "common/quant/affine.h"

/* Where an output row or column lies between two of the input's. */
typedef struct tn_bilinear_place {
    size_t low, high;
    int32_t weight;    /* of `high`, in 1024ths: for signed types */
    float real_weight; /* for u8 */
} tn_bilinear_place;

/* A Resize of axes 1 and 2 of 4 to given sizes, which keeps its quantization. */
bool tn_bilinear_accepts(const tn_node *node);

tn_bilinear_place tn_bilinear_locate(const tn_node *node, int64_t input_length,
                                     int64_t output_length, int64_t index);

/* The corners are top left, top right, bottom left and bottom right. */
int32_t tn_bilinear_blend(tn_dtype dtype, const tn_bilinear_place *row,
                          const tn_bilinear_place *column, const int32_t corners[4]);

#endif
