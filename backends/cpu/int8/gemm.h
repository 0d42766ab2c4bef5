/* The product of rows of 16-bit steps with packed weights, which is the heart of convolutions and
 * matrix products alike. Rows, and pairs within a row, are found through tables of offsets, so a
 * window over an image is a row like any other and nothing is gathered. */
#ifndef TENON_CPU_INT8_GEMM_H
#define TENON_CPU_INT8_GEMM_H

#include "cpu/int8/finish.h"
#include "cpu/int8/pack.h"

#define tn_cpu_multiply_panels TN_ISA(tn_cpu_multiply_panels)

enum {
    TN_CPU_TILE_ROWS = 6,
    TN_CPU_SUM_ROWS = 16 * TN_CPU_TILE_ROWS, /* that are finished at once */
};

/* Room for 32-bit sums, and for the 64-bit ones that they may be added into. */
#define TN_CPU_SUM_BYTES ((TN_CPU_SUM_ROWS + TN_CPU_SPARE_ROWS) * TN_PANEL * 12)

/* The sums of up to TN_CPU_TILE_ROWS rows with one panel, which stay in registers. */
typedef struct tn_cpu_tile {
    const int16_t *rows[TN_CPU_TILE_ROWS];
    const uint32_t *offsets; /* where each pair is in a row; with 16-bit weights they are dense */
    size_t pairs;
    const int8_t *panel, *weights; /* the panel's start, and the first pair to be used */
    const uint32_t *start;         /* of the first row's sums */
    size_t start_stride;
    uint32_t *sums;
} tn_cpu_tile;

TN_INLINE void tn_cpu_multiply_tile(tn_cpu_weight_form form, size_t height, size_t vectors,
                                    const tn_cpu_tile *tile) {
    const int16_t *rows[TN_CPU_TILE_ROWS];
    vu32 sums[TN_CPU_TILE_ROWS][2];
    TN_UNROLL
    for (size_t r = 0; r < height; r++) {
        rows[r] = tile->rows[r];
        __asm__("" : "+r"(rows[r])); /* one register each, rather than an addition for each load */
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[r][v] = vu32_load(tile->start + r * tile->start_stride + v * TN_LANES);
    }
    const int8_t *pair = tile->weights;
    for (size_t p = 0; p < tile->pairs; p++, pair += tn_cpu_pair_bytes(form)) {
        const size_t offset = form == TN_CPU_WEIGHTS_WORDS ? 2 * p : tile->offsets[p];
        vi16 weights[2];
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            weights[v] = vi16_load_weights(form, tile->panel, pair, v);
        TN_UNROLL
        for (size_t r = 0; r < height; r++) {
            const vi16 steps = vi16_splat_pair(rows[r] + offset);
            TN_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[r][v] = vu32_add_pair_products(sums[r][v], steps, weights[v]);
        }
    }
    TN_UNROLL
    for (size_t r = 0; r < height; r++) {
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            vu32_store(tile->sums + r * TN_PANEL + v * TN_LANES, sums[r][v]);
    }
}

typedef struct tn_cpu_span {
    size_t begin, end;
} tn_cpu_span;

/* Finished results for several panels. */
typedef struct tn_cpu_panels {
    const tn_cpu_int8_weights *weights;
    const tn_cpu_finisher *finisher;
    const int16_t *input;
    size_t group_inputs;     /* from one group's part of the input to the next */
    const uint32_t *rows;    /* where each starts in the input */
    const uint32_t *offsets; /* where each pair is in a row */
    tn_cpu_span pairs, panels;
    tn_cpu_results results; /* at the first column of all; `columns` is not used */
    void *scratch;          /* TN_CPU_SUM_BYTES */
} tn_cpu_panels;

void tn_cpu_multiply_panels(const tn_cpu_panels *work);

#endif
