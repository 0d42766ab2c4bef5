/* The part of a sliding window that falls inside the input. */
#ifndef TENON_COMMON_TAPS_H
#define TENON_COMMON_TAPS_H

#include "tenon/geometry.h"

/* Along one axis: `count` input indices from `first`, a dilation apart. */
typedef struct tn_taps {
    int64_t first, count;
    int64_t padded_count; /* with those in the pads, but none beyond them */
} tn_taps;

/* How many taps lie less than `distance` beyond the window's start. */
static inline int64_t tn_taps_within(const tn_window_axis *axis, int64_t distance) {
    const int64_t taps = distance <= 0         ? 0
                         : axis->dilation == 1 ? distance
                                               : (distance - 1) / axis->dilation + 1;
    return taps < axis->kernel ? taps : axis->kernel;
}

static inline tn_taps tn_taps_of(const tn_window_axis *axis, int64_t output) {
    const int64_t start = output * axis->stride - axis->before;
    const int64_t skipped = tn_taps_within(axis, -start);
    return (tn_taps){start + skipped * axis->dilation,
                     tn_taps_within(axis, axis->input - start) - skipped,
                     tn_taps_within(axis, axis->input + axis->after - start)};
}

/* For an output pixel counted over the whole batch. Returns which image it is in. */
static inline size_t tn_taps_of_pixel(const tn_window *window, size_t pixel,
                                      tn_taps taps[TN_MAX_SPATIAL]) {
    for (size_t i = TN_MAX_SPATIAL; i-- > 0;) {
        const size_t length = (size_t)window->axes[i].output;
        taps[i] = tn_taps_of(&window->axes[i], (int64_t)(pixel % length));
        pixel /= length;
    }
    return pixel;
}

/* What an average divides by. */
static inline int64_t tn_taps_divisor(const tn_taps taps[TN_MAX_SPATIAL], bool count_pads) {
    return count_pads ? taps[0].padded_count * taps[1].padded_count * taps[2].padded_count
                      : taps[0].count * taps[1].count * taps[2].count;
}

#endif
