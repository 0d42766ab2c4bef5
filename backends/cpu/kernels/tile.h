/* A tile multiplies a few rows of A by a few vectors of B's columns, with its sums in registers.
 * Every product of the backend, in any type, is made of the tiles that its instruction set lists.
 *
 * A tile goes through the depth in steps. In each it takes one *word* of every row of A, which is
 * `step` neighbouring elements, and multiplies that by one word of every column of B. B is packed
 * in *panels* of up to `vectors` vectors: [step][column][element of the word]. */
#ifndef TENON_CPU_KERNELS_TILE_H
#define TENON_CPU_KERNELS_TILE_H

#include "cpu/kernels/sizes.h"

/* The part of an epilogue that is done in registers: clamp(sum + bias + addend). */
typedef struct tn_cpu_inline_epilogue {
    const void *bias;   /* for each column, in the type of the sums; or NULL */
    const char *addend; /* or NULL */
    size_t addend_stride;
    size_t addend_columns; /* it is 0 beyond these */
    bool clamps_low, clamps_high;
    float low, high;
} tn_cpu_inline_epilogue;

/* Several products of one size, whose matrices lie these many bytes apart. */
typedef struct tn_cpu_stack {
    size_t count;
    size_t a_pitch, b_pitch, c_pitch;
} tn_cpu_stack;

/* Some rows of A times one panel of B, over some of the depth. Distances are in bytes. */
typedef struct tn_cpu_strip {
    size_t rows, columns;
    /* Step i of segment s of row r is at a + row_offsets[r] + segments[s] + i * a_step. */
    const char *a;
    const size_t *row_offsets; /* or NULL; then, and only then, the stride is not 0 */
    const size_t *segments;
    size_t a_stride, a_step;
    size_t segment_count, segment_steps;
    const char *b;
    size_t panel_bytes; /* for a lone row, whose columns may be `row_panels` whole panels */
    char *c;            /* integer sums are written in whole vectors, row by row */
    size_t c_stride;
    tn_cpu_inline_epilogue epilogue;
    /* Integer sums also start from -zero_point * column_sums, unless those are NULL. */
    const uint32_t *column_sums;
    uint32_t zero_point;
    const void *prepared; /* what the tile's `prepare` left */
    tn_cpu_stack stack;
    /* The part of B to fetch meanwhile, or 0. Not a pointer: it can overshoot. */
    uintptr_t next_b;
    bool prefetches_c; /* and the addend: a tile takes long enough to hide that */
} tn_cpu_strip;

/* How the quantized weights of a float product are kept small. Such a panel is its codes, row by
 * row; then an f32 scale for each block and column; then a zero point byte for each. Half
 * weights are only their rows. */
typedef enum tn_cpu_coding {
    TN_CPU_UNCODED,
    TN_CPU_BYTES,        /* signed, with no zero points */
    TN_CPU_OFFSET_BYTES, /* signed */
    TN_CPU_NIBBLES,      /* unsigned; two rows share a byte, the earlier in the low bits */
    TN_CPU_CRUMBS,       /* likewise four rows, of 2 bits; depths are multiples of four */
    TN_CPU_F16S,
    TN_CPU_BF16S,
} tn_cpu_coding;

static inline size_t tn_cpu_rows_in_a_byte(tn_cpu_coding coding) {
    return coding == TN_CPU_CRUMBS ? 4 : coding == TN_CPU_NIBBLES ? 2 : 1;
}

typedef struct tn_cpu_coded_panel {
    tn_cpu_coding coding;
    size_t width, block_depth;
    const char *codes, *scales, *zero_points;
} tn_cpu_coded_panel;

/* With no `row`, decodes a range of the depth into a plain panel at `to`. With one, writes its
 * products with that range. A range starts with the first row of a byte. */
typedef void tn_cpu_decoder(const tn_cpu_coded_panel *panel, tn_cpu_range depth, const float *row,
                            float *to);

/* A set may be quicker with bytes of one block if each four rows of them share a word, and have
 * their top bit flipped. A range of those starts at a multiple of four, and is decoded up to one.
 */
typedef struct tn_cpu_word_decoder {
    size_t lanes;
    /* Makes what `decode` takes as its row, for the whole depth, in at most 64 + 4 * depth bytes.
     * False if it cannot take these numbers. */
    bool (*split)(const float *row, size_t depth, void *to);
    tn_cpu_decoder *decode;
} tn_cpu_word_decoder;

enum {
    TN_CPU_MOST_COLUMNS = 128,      /* of any strip */
    TN_CPU_MOST_PREPARED_ROWS = 256 /* that any `prepare` takes */
};

typedef struct tn_cpu_tile {
    tn_dtype input, weights; /* the elements of A and of packed B */
    size_t step;             /* elements in a word */
    size_t lanes;            /* columns in a vector */
    size_t vectors;          /* in a full panel */
    size_t rows;             /* any count will do, but multiples of this are the quickest */
    size_t row_panels;
    size_t cost;        /* cycles for 16 steps of one row and one vector */
    size_t depth_lanes; /* if not 0, a vector holds that much of the depth, for a lone column */
    bool refuses_least_weight; /* -128 */
    void (*multiply)(const tn_cpu_strip *strip);

    /* Optional. Rewrites the strip's A, whose rows lie end to end and are yet to be XORed with
     * `flip`, for products with that many columns in all. */
    void (*prepare)(tn_cpu_strip *strip, uint32_t flip, size_t columns, void *scratch);
    size_t prepared_bytes; /* of scratch for each word of A, and for 64 words more */

    /* Optional: the other kernels that go with this tile's types and width. */
    tn_cpu_decoder *decode;
    const struct tn_cpu_depthwise_kernels *depthwise;
    const struct tn_cpu_integer_depthwise_kernels *integer_depthwise;
    const struct tn_cpu_winograd_kernels *winograd;
} tn_cpu_tile;

/* For a list of sets: the tiles that kernels/portable/ gives every vector layer. */
#define TN_CPU_DECLARE_TILES(isa)                                                                  \
    extern const tn_cpu_tile tn_cpu_f32_tile_##isa, tn_cpu_narrow_tile_##isa,                      \
        tn_cpu_f64_tile_##isa, tn_cpu_i16_i8_tile_##isa, tn_cpu_i16_tile_##isa;
#define TN_CPU_FLOAT_TILES(isa)                                                                    \
    &tn_cpu_f32_tile_##isa, &tn_cpu_narrow_tile_##isa, &tn_cpu_f64_tile_##isa
#define TN_CPU_PAIR_TILES(isa) &tn_cpu_i16_i8_tile_##isa, &tn_cpu_i16_tile_##isa

#endif
