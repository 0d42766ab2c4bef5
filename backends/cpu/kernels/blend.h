/* Weighted sums of f32 pixels, for resizing and sampling. */
#ifndef TENON_CPU_KERNELS_BLEND_H
#define TENON_CPU_KERNELS_BLEND_H

#include "common/resize.h"
#include "cpu/kernels/sizes.h"

/* Along one axis, each output is a weighted sum of a span of neighbouring inputs. */
typedef struct tn_cpu_blend_axis {
    size_t input, output;
    size_t most; /* the weights that each output has room for */
    tn_resize_span *spans;
    float *weights;
} tn_cpu_blend_axis;

typedef struct tn_cpu_tap {
    size_t offset; /* in elements */
    float weight;
} tn_cpu_tap;

typedef struct tn_cpu_tap_list {
    tn_cpu_tap *items;
    size_t count;
} tn_cpu_tap_list;

/* A point among four pixels: the first is at `from`, and the weights are those of the later ones.
 */
typedef struct tn_cpu_bilinear_point {
    size_t to, from; /* offsets, in elements */
    float down, across;
} tn_cpu_bilinear_point;

/* No result may overlap an operand. */
typedef struct tn_cpu_blend_kernels {
    /* Writes the outputs from `first` up to `end` of a row whose pixels have `width` elements. */
    void (*blend_along)(const tn_cpu_blend_axis *axis, float *to, const float *from, size_t first,
                        size_t end, size_t width);
    /* Sums runs of `width` elements, one for each tap. */
    void (*blend_runs)(tn_cpu_tap_list taps, float *to, const float *from, size_t width);
    /* As that, with a run for each pair of a row and a column. */
    void (*blend_area)(tn_cpu_tap_list rows, tn_cpu_tap_list columns, float *to, const float *from,
                       size_t width);
    /* For pixels of `width` elements, in rows of `row` elements. */
    void (*blend_points)(const tn_cpu_bilinear_point *points, size_t count, float *to,
                         const float *from, size_t width, size_t row);
} tn_cpu_blend_kernels;

#endif
