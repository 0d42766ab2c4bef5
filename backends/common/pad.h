/* Where the elements come from that a Pad adds, in the modes other than constant. */
#ifndef TENON_COMMON_PAD_H
#define TENON_COMMON_PAD_H

#include "tenon/ops.h"

/* The index within 0..length-1 that an index outside it repeats. */
static inline int64_t tn_pad_source(int32_t mode, int64_t index, int64_t length) {
    if (mode == TN_PAD_EDGE || length == 1)
        return index < 0 ? 0 : length - 1;
    const int64_t mirror = mode == TN_PAD_REFLECT ? 2 * length - 2 : 2 * length - 1;
    const int64_t period = mode == TN_PAD_WRAP ? length : mirror + (mode == TN_PAD_SYMMETRIC);
    const int64_t phase = (index % period + period) % period;
    return phase < length ? phase : mirror - phase;
}

#endif
