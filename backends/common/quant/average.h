/* How a quantized Pool or Reduce turns what it has gathered into a stored number. Both take sums
 * of steps: of stored numbers less the input's zero point. */
#ifndef TENON_COMMON_QUANT_AVERAGE_H
#define TENON_COMMON_QUANT_AVERAGE_H

#include "common/quant/affine.h"

typedef struct tn_average {
    tn_affine input, output;
    tn_rounding rounding;
    bool keeps_scale; /* a stored number means the same in the input and the output */
} tn_average;

/* For a Pool with one output, or a Reduce. */
bool tn_average_accepts(const tn_node *node);
tn_average tn_average_of(const tn_node *node);

/* An average Pool's result. With a count of 1, that of a max Pool or of a Reduce to an extreme. */
int32_t tn_average_pool(const tn_average *average, int64_t sum, int64_t count);

/* A Reduce divides a sum by `count`, which is 1 unless it takes the mean. */
tn_multiplier tn_average_multiplier(const tn_average *average, int64_t count);
int32_t tn_average_reduce(const tn_average *average, tn_multiplier multiplier, int64_t sum,
                          int64_t count);

#endif
