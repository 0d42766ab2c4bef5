/* Winograd's minimal filtering. A tile of inputs and the filter are each evaluated, as polynomials,
 * at a few points; one matrix product for each point replaces one for each tap and output; and the
 * tile of outputs is interpolated from the results.
 *
 * A filter that is larger than the tile's, or strided, is cut into pieces, which act as further
 * input channels. A piece's taps lie a stride apart, and a tile's outputs a dilation apart, so that
 * their inputs are evenly spaced. */
#ifndef TENON_CPU_LINEAR_WINOGRAD_H
#define TENON_CPU_LINEAR_WINOGRAD_H

#include "cpu/linear/layer.h"

#define tn_cpu_winograd_variants TN_ISA(tn_cpu_winograd_variants)
#define tn_cpu_winograd_filter_matrix TN_ISA(tn_cpu_winograd_filter_matrix)
#define tn_cpu_winograd_recovery_matrix TN_ISA(tn_cpu_winograd_recovery_matrix)
#define tn_cpu_winograd_cycles TN_ISA(tn_cpu_winograd_cycles)
#define tn_cpu_winograd_choose TN_ISA(tn_cpu_winograd_choose)
#define tn_cpu_winograd_packed_count TN_ISA(tn_cpu_winograd_packed_count)
#define tn_cpu_winograd_pack TN_ISA(tn_cpu_winograd_pack)

enum {
    TN_CPU_WINOGRAD_SIDE = 8, /* both at most */
    TN_CPU_WINOGRAD_POINTS = 36
};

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
    size_t row_step, pixel_step; /* in pixels */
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

/* ---- A layer under one variant (winograd_weights.c) ---- */

/* Tiles and pieces are combs: `size` items, `spacing` apart, that interlock to cover a length. */
static inline size_t tn_cpu_comb_count(size_t length, size_t size, size_t spacing) {
    const size_t period = tn_cpu_product(size, spacing);
    return length / period * spacing + tn_cpu_min(length % period, spacing);
}

static inline size_t tn_cpu_comb_start(size_t index, size_t size, size_t spacing) {
    return spacing == 1 ? index * size : index / spacing * size * spacing + index % spacing;
}

typedef struct tn_cpu_winograd {
    const tn_cpu_winograd_variant *variant;
    size_t points;
    size_t pieces_y, pieces_x;
    size_t depth;         /* the input channels of all the pieces */
    size_t point_weights; /* floats: the weights are a packed matrix for each point */
} tn_cpu_winograd;

/* `variant` counts from 1, as tn_cpu_form's does. */
static inline tn_cpu_winograd tn_cpu_winograd_layout(const tn_cpu_form *f, unsigned variant) {
    const tn_cpu_winograd_variant *v = &tn_cpu_winograd_variants[variant - 1];
    tn_cpu_winograd layout = {v, tn_cpu_winograd_side(v->y) * tn_cpu_winograd_side(v->x),
                              tn_cpu_comb_count(f->y.kernel, v->y.kernel, f->y.stride),
                              tn_cpu_comb_count(f->x.kernel, v->x.kernel, f->x.stride)};
    layout.depth = layout.pieces_y * layout.pieces_x * f->inputs;
    layout.point_weights = tn_cpu_gemm_packed_count(layout.depth, f->outputs);
    return layout;
}

/* The filter's tap that is a piece's `tap`, counted row by row; SIZE_MAX if that lies beyond it. */
static inline size_t tn_cpu_winograd_tap(const tn_cpu_form *f, const tn_cpu_winograd *layout,
                                         size_t piece, size_t tap) {
    const tn_cpu_winograd_variant *v = layout->variant;
    const size_t y = tn_cpu_comb_start(piece / layout->pieces_x, v->y.kernel, f->y.stride) +
                     tap / v->x.kernel * f->y.stride;
    const size_t x = tn_cpu_comb_start(piece % layout->pieces_x, v->x.kernel, f->x.stride) +
                     tap % v->x.kernel * f->x.stride;
    return y < f->y.kernel && x < f->x.kernel ? y * f->x.kernel + x : SIZE_MAX;
}

size_t tn_cpu_winograd_cycles(const tn_cpu_form *f, const tn_cpu_winograd *layout);
unsigned tn_cpu_winograd_choose(const tn_cpu_form *f);
size_t tn_cpu_winograd_packed_count(const tn_cpu_form *f);
void tn_cpu_winograd_pack(const tn_cpu_form *f, const void *filter, float *packed);

#endif
