/* The Winograd method (kernels/winograd.h). A filter that is larger than a variant's, or strided,
 * is cut into pieces, which act as further input channels. A piece's taps lie a stride apart, and a
 * tile's outputs a dilation apart, so that their inputs are evenly spaced.
 *
 * Integer weights are transformed as they are needed: transformed, they would take eight times the
 * memory, and reading that is no quicker. */
#ifndef TENON_CPU_PRODUCT_WINOGRAD_H
#define TENON_CPU_PRODUCT_WINOGRAD_H

#include "cpu/kernels/winograd.h"
#include "cpu/product/layer.h"

/* Tiles and pieces are combs: `size` items, `spacing` apart, that interlock to cover a length. */
static inline size_t tn_cpu_comb_count(size_t length, size_t size, size_t spacing) {
    const size_t period = tn_cpu_product(size, spacing);
    return length / period * spacing + tn_cpu_min(length % period, spacing);
}

static inline size_t tn_cpu_comb_start(size_t index, size_t size, size_t spacing) {
    return spacing == 1 ? index * size : index / spacing * size * spacing + index % spacing;
}

typedef struct tn_cpu_winograd_layout {
    const tn_cpu_winograd_variant *variant;
    size_t points, taps; /* of a piece */
    size_t pieces_y, pieces_x;
    tn_cpu_matrix matrix; /* of one point; its depth is the input channels of all the pieces */
    size_t weight_pitch;  /* from point to point, or for integers from tap to tap */
} tn_cpu_winograd_layout;

typedef struct tn_cpu_winograd {
    tn_cpu_layer layer;
    tn_cpu_winograd_layout layout;
    size_t tiles_y, tiles_x, tile_count, block_tiles, group_tiles;
    size_t input_pitch, output_pitch; /* from tile to tile */
    size_t *offsets;                  /* of each piece's inputs from a tile's first */
    size_t reach_y, reach_x;          /* and how far those go, in pixels */
    bool by_columns;                  /* threads share out the panels, instead of the tiles */
    /* In scratch, after a block's transformed inputs. The last three differ for f32 and integers.
     */
    size_t outputs_at, tiles_at, padding_at, weights_at, lists_at, rest_at;
} tn_cpu_winograd;

typedef struct tn_cpu_winograd_tile {
    const char *image;
    const char *inside;  /* its first input, if none of them is padding */
    ptrdiff_t y, x;      /* its first input */
    size_t first;        /* its first output pixel, among all */
    size_t rows, pixels; /* of its outputs that lie in the image */
    /* A bit for each output that must not be taken from the transforms; see winograd_guard.c. */
    uint16_t zeros, nans, redone;
} tn_cpu_winograd_tile;

/* A thread's share of a layer. */
typedef struct tn_cpu_winograd_share {
    const tn_cpu_winograd *w;
    tn_cpu_range columns;
    char *scratch;
    const char *padding; /* a pixel of it */
    tn_cpu_winograd_input input;
    bool has_recovered_filter;
} tn_cpu_winograd_share;

/* The input at (y, x), counted in dilations from the tile's first. */
static inline const char *tn_cpu_winograd_pixel(const tn_cpu_winograd_share *s,
                                                const tn_cpu_winograd_tile *t, size_t y, size_t x) {
    const tn_cpu_geometry *g = &s->w->layer.form.sizes;
    y = (size_t)t->y + y * g->y.dilation;
    x = (size_t)t->x + x * g->x.dilation;
    return y < g->y.input && x < g->x.input
               ? t->image + (y * g->x.input + x) * g->inputs * sizeof(float)
               : s->padding;
}

/* Where a piece starts along each axis of the filter. */
static inline size_t tn_cpu_winograd_piece_y(const tn_cpu_winograd_layout *layout,
                                             const tn_cpu_geometry *g, size_t y) {
    return tn_cpu_comb_start(y, layout->variant->y.kernel, g->y.stride);
}

static inline size_t tn_cpu_winograd_piece_x(const tn_cpu_winograd_layout *layout,
                                             const tn_cpu_geometry *g, size_t x) {
    return tn_cpu_comb_start(x, layout->variant->x.kernel, g->x.stride);
}

/* ---- winograd_weights.c ---- */

tn_cpu_winograd_layout tn_cpu_winograd_layout_of(const tn_cpu_form *form);

/* The filter's tap that is a piece's `tap`, counted row by row; SIZE_MAX if that lies beyond it. */
size_t tn_cpu_winograd_tap(const tn_cpu_geometry *g, const tn_cpu_winograd_layout *layout,
                           size_t piece, size_t tap);

/* From an f32 filter's points back to its taps. */
tn_cpu_winograd_map tn_cpu_winograd_recovery(tn_cpu_winograd_axis axis);

size_t tn_cpu_winograd_variant_cycles(const tn_cpu_form *form);
size_t tn_cpu_winograd_cycles(tn_cpu_form *form);
size_t tn_cpu_winograd_packed_bytes(const tn_cpu_form *form);
void tn_cpu_winograd_pack(const tn_cpu_form *form, const void *filter, char *packed);

/* ---- winograd_guard.c, for f32 ---- */

/* Sets the last three offsets, from `weights_at` on, and returns the end. */
size_t tn_cpu_winograd_lay_out_guard(tn_cpu_winograd *w);

/* Once a tile's inputs are transformed, to `points`: marks its outputs, and may do that again. */
void tn_cpu_winograd_inspect(tn_cpu_winograd_share *share, tn_cpu_winograd_tile *tile,
                             char *points);

/* Once its outputs are written: writes the marked ones again. */
void tn_cpu_winograd_mend(tn_cpu_winograd_share *share, const tn_cpu_winograd_tile *tile);

#endif
