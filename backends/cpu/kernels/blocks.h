/* Products of f32 rows with weights that have a scale for each short run of the depth. The rows
 * are rounded to bytes, run by run, so each run is a sum of integers that is then scaled.
 *
 * Every block type (common/blocks.h) is packed into one layout, at about its stored size. A *panel*
 * has a column for each lane of a vector. Along the depth it is a series of *spans*, each of which
 * has its factors and then its runs:
 *
 *     span   factors [lane], offset factors [lane], runs
 *     run    `bits` vectors of codes; for each group: multipliers [lane], offset multipliers [lane]
 *
 * What a type lacks is left out. A *group* is a run, or half of one if the halves differ in scale.
 * The codes of a run are eight *words* of four bytes in each lane. They are cut into one or two
 * planes of 8, 4, 2 or 1 bits, the lower bits in the wider plane. A plane of p bits takes p
 * vectors, and has word w in vector w % p, from bit w / p * p of each byte. */
#ifndef TENON_CPU_KERNELS_BLOCKS_H
#define TENON_CPU_KERNELS_BLOCKS_H

#include "common/blocks.h"
#include "cpu/kernels/sizes.h"

enum {
    TN_CPU_RUN_WORDS = TN_RUN_LENGTH / 4,
    TN_CPU_BLOCK_TILE_ROWS = 6,
    TN_CPU_BLOCK_STRIP_COLUMNS = 32,
    /* Of a strip's run, once it is unpacked: the codes, and two scales and two offsets. */
    TN_CPU_UNPACKED_RUN_BYTES = TN_CPU_BLOCK_STRIP_COLUMNS * (TN_RUN_LENGTH + 16),
};

typedef struct tn_cpu_block_layout {
    tn_block_format format;
    bool has_f32_factors; /* else they are f16 */
    /* With no offset factors, an offset is -factor * its multiplier, which is a zero point. */
    bool has_offset_factors, has_offset_multipliers;
    /* A group has one byte: the multiplier below, and the offset's, negated, above. */
    bool has_nibble_multipliers;
    size_t runs, span_runs;
    size_t factor_bytes, run_bytes, span_bytes, panel_bytes;
} tn_cpu_block_layout;

/* The lower plane of codes with that many bits. */
static inline unsigned tn_cpu_low_bits(unsigned bits) {
    return bits >= 8 ? 8 : bits >= 4 ? 4 : 2;
}

/* A run of one row of the input. */
typedef struct tn_cpu_rounded_run {
    int8_t steps[TN_RUN_LENGTH];
    float scale;
    /* For each group: what its sum of products starts from, and the sum of its real values. */
    uint32_t starts[2];
    float sums[2];
} tn_cpu_rounded_run;

/* Rows times a few columns. Strides count elements. */
typedef struct tn_cpu_block_call {
    const tn_cpu_block_layout *layout;
    const tn_cpu_rounded_run *a;
    const char *b;
    const char *next_b; /* for a lone row: the weights to start fetching as b ends */
    size_t rows, columns, runs;
    const float *addend; /* what the results start from, which may be themselves; or NULL */
    float *c;
    size_t addend_stride, c_stride;
} tn_cpu_block_call;

typedef struct tn_cpu_block_kernels {
    size_t lanes;
    uint8_t byte_zero; /* the packed code of 8 bits that means 0: 128, or 0 if they are signed */

    /* Rounds rows that lie end to end. Each `together` of them go run by run: [run][row]. */
    void (*round)(const tn_cpu_block_layout *layout, const float *from, size_t rows,
                  size_t together, tn_cpu_rounded_run *to);

    /* One row, by itself, times whole panels from b on. */
    void (*multiply_row)(const tn_cpu_block_call *call);

    /* Widens a range of the runs of a strip's panels. `to` is aligned to TN_ALIGNMENT. */
    void (*unpack)(const tn_cpu_block_layout *layout, const char *panels, size_t columns,
                   tn_cpu_range runs, char *to);

    /* Up to TN_CPU_BLOCK_TILE_ROWS rows, rounded that many together, times an unpacked strip. */
    void (*multiply_tile)(const tn_cpu_block_call *call);
} tn_cpu_block_kernels;

#endif
