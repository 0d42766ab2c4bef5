/* The transforms of Winograd's minimal filtering. A tile of inputs and the filter are each
 * evaluated, as polynomials, at a few points; one matrix product for each point replaces one for
 * each tap and output; and the tile of outputs is interpolated from the results. */
#ifndef TENON_CPU_KERNELS_WINOGRAD_H
#define TENON_CPU_KERNELS_WINOGRAD_H

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/tile.h"

enum {
    TN_CPU_WINOGRAD_SIDE = 8, /* both at most */
    TN_CPU_WINOGRAD_POINTS = 36
};

/* Along an axis the points of f32 are 0, then pairs p and -p, then infinity. These are the p, by
 * the number of pairs. They round less than the usual integers, and their products are exact. */
static const float tn_cpu_winograd_pairs[4][3] = {{0}, {1}, {0.625F, 1.5F}, {0.5F, 1, 2}};

/* One axis of a tile, which has outputs + kernel - 1 points: 1, 4, 6 or 8. */
typedef struct tn_cpu_winograd_axis {
    size_t outputs, kernel;
} tn_cpu_winograd_axis;

static inline size_t tn_cpu_winograd_side(tn_cpu_winograd_axis axis) {
    return axis.outputs + axis.kernel - 1;
}

typedef struct tn_cpu_winograd_input {
    const char *pixels[TN_CPU_WINOGRAD_POINTS];
    size_t channels; /* at least a vector */
    char *points;
    size_t pitch;                    /* bytes from point to point */
    uint32_t flip, zero_point;       /* of bytes */
    float energy[TN_CPU_MOST_LANES]; /* gains the squares of f32 inputs, in any lanes */
} tn_cpu_winograd_input;

/* Of a tile's outputs, `rows` by `pixels` lie in the image. Integer sums are written in whole
 * vectors, with no gaps between the rows, and need room for a whole tile. */
typedef struct tn_cpu_winograd_output {
    const char *points; /* in whole vectors */
    size_t pitch;
    size_t channels, rows, pixels;
    tn_cpu_inline_epilogue epilogue; /* whose addend has all the columns */
    void *data;
    size_t stride;               /* in elements */
    size_t row_step, pixel_step; /* in pixels */
} tn_cpu_winograd_output;

typedef struct tn_cpu_winograd_variant {
    const char *name;
    tn_cpu_winograd_axis y, x;
    void (*transform_input)(tn_cpu_winograd_input *input);
    void (*transform_output)(const tn_cpu_winograd_output *output);
} tn_cpu_winograd_variant;

/* A linear map along one axis. */
typedef struct tn_cpu_winograd_map {
    size_t from, to;
    float entries[TN_CPU_WINOGRAD_SIDE][TN_CPU_WINOGRAD_SIDE]; /* [to][from] */
} tn_cpu_winograd_map;

/* Grids of panels, each of `count` weights. They may be the same memory. */
typedef struct tn_cpu_winograd_filter {
    const char *from;
    char *to;
    size_t from_pitch, to_pitch, count;
    const tn_cpu_winograd_map *y, *x; /* integers go from bytes to 16 bits by a map of their own */
} tn_cpu_winograd_filter;

typedef struct tn_cpu_winograd_kernels {
    size_t input_lanes, output_lanes;        /* channels in a vector */
    const tn_cpu_winograd_variant *variants; /* ends with one that has no name */
    void (*transform_filter)(const tn_cpu_winograd_filter *filter);
    /* Whether each of four pixels has at least that share of the input's energy, which is sane. */
    bool (*have_share)(const char *const pixels[4], const tn_cpu_winograd_input *input,
                       float share);
    /* The bits of the largest magnitude, where NaN is above infinity. */
    uint32_t (*largest)(const char *pixel, size_t channels);
} tn_cpu_winograd_kernels;

#endif
