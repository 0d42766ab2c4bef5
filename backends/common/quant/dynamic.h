/* DynamicQuantize's choice of quantization. */
#ifndef TENON_COMMON_QUANT_DYNAMIC_H
#define TENON_COMMON_QUANT_DYNAMIC_H

#include "common/quant/affine.h"

/* The u8 quantization of the reals from min to max, which include 0. */
static inline tn_affine tn_affine_spanning(float min, float max) {
    tn_affine affine = {.scale = max == min ? 1 : (max - min) / UINT8_MAX, .max = UINT8_MAX};
    affine.zero_point = tn_quantize(&affine, -min, TN_ROUNDING_HALF_EVEN);
    return affine;
}

#endif
