/* Winograd's minimal filtering. A tile of inputs and the filter are each evaluated, as polynomials,
 * at a few points; one matrix product for each point replaces one for each tap and output; and the
 * tile of outputs is interpolated from the results. */
#ifndef TENON_CPU_LINEAR_WINOGRAD_H
#define TENON_CPU_LINEAR_WINOGRAD_H

#include "cpu/linear/layer.h"

#define tn_cpu_winograd_variants TN_ISA(tn_cpu_winograd_variants)
#define tn_cpu_winograd_filter_matrix TN_ISA(tn_cpu_winograd_filter_matrix)
#define tn_cpu_winograd_recovery_matrix TN_ISA(tn_cpu_winograd_recovery_matrix)

enum {
    TN_CPU_WINOGRAD_SIDE = 8,
    TN_CPU_WINOGRAD_POINTS = 36
}; /* at most */

/* One axis of a tile, which has outputs + kernel - 1 points: 1, 4, 6 or 8. */
typedef struct tn_cpu_winograd_axis {
    size_t outputs, kernel;
} tn_cpu_winograd_axis;

static inline size_t tn_cpu_winograd_side(tn_cpu_winograd_axis axis) {
    return axis.outputs + axis.kernel - 1;
}

/* Where a tile's results go. Its `rows` by `pixels` outputs are those that lie in the image. */
typedef struct tn_cpu_winograd_target {
    const tn_cpu_split *split;
    const float *bias, *addend; /* either may be NULL */
    float *output;
    size_t channels;
    size_t width; /* of the image */
    size_t output_stride, addend_stride;
    size_t rows, pixels;
} tn_cpu_winograd_target;

typedef struct tn_cpu_winograd_variant {
    const char *name;
    tn_cpu_winograd_axis y, x;
    /* From a tile's pixels, of at least TN_LANES channels, to its points, `pitch` floats apart. */
    void (*spread)(const float *const *pixels, size_t channels, float *points, size_t pitch);
    /* From points in whole vectors to the target. Returns whether every sum was finite. */
    bool (*collect)(const float *points, size_t pitch, const tn_cpu_winograd_target *target);
} tn_cpu_winograd_variant;

/* Ends with one that has no name. */
extern const tn_cpu_winograd_variant tn_cpu_winograd_variants[];

typedef float tn_cpu_winograd_matrix[TN_CPU_WINOGRAD_SIDE][TN_CPU_WINOGRAD_SIDE];

/* [point][tap]: from a filter to its points. */
void tn_cpu_winograd_filter_matrix(tn_cpu_winograd_axis axis, tn_cpu_winograd_matrix matrix);

/* [tap][point]: and back. */
void tn_cpu_winograd_recovery_matrix(tn_cpu_winograd_axis axis, tn_cpu_winograd_matrix matrix);

#endif
