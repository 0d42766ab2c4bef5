/* The right-hand side of a product, packed for a tile (kernels/tile.h). Its memory is its panels.
 * Integers go on with a panel of ones if they have zero points, the sum of each column, and then
 * any zero points. */
#ifndef TENON_CPU_PRODUCT_MATRIX_H
#define TENON_CPU_PRODUCT_MATRIX_H

#include "cpu/product/operands.h"

typedef struct tn_cpu_matrix {
    const tn_cpu_target *target;
    const tn_cpu_tile *tile;
    size_t columns;
    /* The depth is in segments, each of which starts a new word. */
    size_t segments, segment_depth, segment_steps;
    size_t input_word_bytes, row_bytes; /* of A, as the tile reads it */
    size_t word_bytes, column_bytes;    /* the panel that starts at a column is that far in */
    tn_cpu_coding coding;
    const tn_cpu_word_decoder *word_decoder; /* if the codes are in words */
    size_t block_depth;                      /* the rows of codes that share a scale */
    bool is_integer, has_zero_points;
    size_t cached_steps;                   /* of a panel, which stay in the first-level cache */
    size_t block_rows;                     /* the most, for a product that goes through scratch */
    size_t sums_at, zero_points_at, bytes; /* for codes, the first two count rows of a panel */
} tn_cpu_matrix;

enum {
    TN_CPU_LEAST_ROWS = 48 /* in a block, for the weights that it reads to be worth their way */
};

/* Whether so many of these are too large to be read again and again from the second-level cache. */
static inline bool tn_cpu_matrix_streams(const tn_cpu_matrix *m, size_t count) {
    return m->coding || m->bytes * count > m->target->l2 / 16 * 3;
}

tn_cpu_matrix tn_cpu_matrix_of(const tn_cpu_operands *operands, const tn_cpu_tile *tile,
                               size_t segments, size_t segment_depth, size_t columns);

/* Roughly what a product with that many rows takes. SIZE_MAX if the tile is not for plain products
 * of this kind. `is_strided` says that the elements of a row of A lie apart. */
size_t tn_cpu_matrix_cycles(const tn_cpu_matrix *matrix, size_t rows, bool is_strided);

/* With the quickest tile. */
tn_cpu_matrix tn_cpu_choose_matrix(const tn_cpu_operands *operands, size_t rows, size_t depth,
                                   size_t columns, bool is_strided);

/* The width of the panel that starts at a column. A last panel of one vector would be slow. */
static inline size_t tn_cpu_panel_width(const tn_cpu_matrix *m, size_t column) {
    const size_t lanes = m->tile->lanes, full = lanes * m->tile->vectors,
                 rest = m->columns - column;
    if (rest <= full)
        return (rest + lanes - 1) & -lanes;
    return rest <= full + lanes && m->tile->vectors > 2 ? full - lanes : full;
}

/* Columns may be shared out, among threads or among calls, in whole panels. */
static inline size_t tn_cpu_panel_count(const tn_cpu_matrix *m) {
    return tn_cpu_divide_up(m->columns, m->tile->lanes * m->tile->vectors);
}

/* The first column of a panel; the number of columns for one after the last. */
static inline size_t tn_cpu_panel_start(const tn_cpu_matrix *m, size_t panel) {
    const size_t before = (panel - 1) * m->tile->lanes * m->tile->vectors;
    return panel == 0                      ? 0
           : panel < tn_cpu_panel_count(m) ? before + tn_cpu_panel_width(m, before)
                                           : m->columns;
}

static inline tn_cpu_range tn_cpu_panel_columns(const tn_cpu_matrix *m, size_t begin, size_t end) {
    return (tn_cpu_range){tn_cpu_panel_start(m, begin), tn_cpu_panel_start(m, end)};
}

/* Where weights are before they are packed. They need no alignment, and strides count elements.
 * The depth is taps of `inputs` each. Any columns past `outputs` are those of the next taps. */
typedef struct tn_cpu_source {
    const void *data;
    size_t first;
    size_t inputs, outputs;
    size_t tap_stride, input_stride, output_stride;
    size_t first_channel; /* among the scales and zero points */
} tn_cpu_source;

/* Writes all of the matrix's `bytes`. Quantized weights for floats must be coded. */
void tn_cpu_pack(const tn_cpu_matrix *matrix, const tn_cpu_operands *operands,
                 const tn_cpu_source *source, void *packed);

/* Just the weights of one panel. */
void tn_cpu_pack_panel(const tn_cpu_matrix *matrix, tn_dtype stored, const tn_cpu_source *source,
                       size_t column, void *panel);

/* Whether the matrix is one segment, whose weights are still the floats of this type. */
static inline bool tn_cpu_matrix_keeps(const tn_cpu_matrix *m, tn_dtype stored) {
    return m->segments == 1 && m->tile->step == 1 && !m->tile->depth_lanes &&
           (m->coding ? m->coding >= TN_CPU_F16S : stored == TN_F32 && m->tile->weights == TN_F32);
}

/* Copies a column's weights out of such a matrix. */
void tn_cpu_matrix_column_read(const tn_cpu_matrix *matrix, const char *packed, size_t column,
                               char *to);

/* The sums, in whole vectors, of the columns of a strip's integer B. */
void tn_cpu_sum_columns(const tn_cpu_tile *tile, const tn_cpu_strip *of, uint32_t *sums);

static inline tn_cpu_coded_panel tn_cpu_coded_panel_at(const tn_cpu_matrix *m, const char *panel,
                                                       size_t width) {
    return (tn_cpu_coded_panel){.coding = m->coding,
                                .width = width,
                                .block_depth = m->block_depth,
                                .codes = panel,
                                .scales = panel + m->sums_at * width,
                                .zero_points = panel + m->zero_points_at * width};
}

#endif
