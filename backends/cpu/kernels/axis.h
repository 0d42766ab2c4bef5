/* One spatial axis of a sliding window. */
#ifndef TENON_CPU_KERNELS_AXIS_H
#define TENON_CPU_KERNELS_AXIS_H

#include "cpu/kernels/sizes.h"

/* As tn_window_axis. */
typedef struct tn_cpu_axis {
    size_t input, output;
    size_t kernel, stride, dilation;
    ptrdiff_t before;
} tn_cpu_axis;

static inline bool tn_cpu_axis_is_unit(const tn_cpu_axis *axis) {
    return axis->input == 1 && axis->output == 1 && axis->kernel == 1 && axis->before == 0;
}

/* The inputs, padding included, that lie under so many neighbouring outputs. */
static inline size_t tn_cpu_axis_span(const tn_cpu_axis *axis, size_t outputs) {
    return tn_cpu_product(outputs - 1, axis->stride) +
           tn_cpu_product(axis->kernel - 1, axis->dilation) + 1;
}

/* The input that the first tap of an output reads; negative in the padding. */
static inline ptrdiff_t tn_cpu_axis_start(const tn_cpu_axis *axis, size_t output) {
    return (ptrdiff_t)(output * axis->stride) - axis->before;
}

/* How far the last window reaches beyond the input. */
static inline ptrdiff_t tn_cpu_axis_overhang(const tn_cpu_axis *axis) {
    return (ptrdiff_t)tn_cpu_axis_span(axis, axis->output) - axis->before - (ptrdiff_t)axis->input;
}

/* The i below `count` for which start + i * step lies within `length`. */
static inline tn_cpu_range tn_cpu_clip(ptrdiff_t start, size_t step, size_t count, size_t length) {
    size_t begin = start < 0 ? (size_t)-start : 0;
    size_t end = start < (ptrdiff_t)length ? (size_t)((ptrdiff_t)length - start) : 0;
    if (step != 1) {
        begin = tn_cpu_divide_up(begin, step);
        end = tn_cpu_divide_up(end, step);
    }
    end = tn_cpu_min(end, count);
    return (tn_cpu_range){tn_cpu_min(begin, end), end};
}

/* The taps of an output that lie within the input. */
static inline tn_cpu_range tn_cpu_axis_taps(const tn_cpu_axis *axis, size_t output) {
    return tn_cpu_clip(tn_cpu_axis_start(axis, output), axis->dilation, axis->kernel, axis->input);
}

#endif
