/* Turns a block of integer sums into a layer's results. Tiles leave their sums in a small buffer,
 * so none of them needs to know how a layer rounds. */
#ifndef TENON_CPU_KERNELS_REQUANTIZE_H
#define TENON_CPU_KERNELS_REQUANTIZE_H

#include "cpu/kernels/activation.h"
#include "cpu/kernels/quantized.h"
#include "cpu/kernels/staging.h"

typedef enum tn_cpu_rescaling {
    TN_CPU_RESCALE_FAST,      /* a tn_cpu_fast_rescale, to bytes */
    TN_CPU_RESCALE_RECTIFIED, /* the same, but what is negative is clamped, so may round wrongly */
    TN_CPU_RESCALE_FLOAT,     /* times an f32, and to nearest */
    TN_CPU_RESCALE_FIXED,     /* tn_rescale */
    TN_CPU_RESCALE_NONE,      /* to i32 */
    TN_CPU_RESCALE_REAL,      /* to f32: times the epilogue's `scales`, plus its bias */
    /* These take 64-bit sums, which do not include the bias. */
    TN_CPU_RESCALE_WIDE_FIXED,
    TN_CPU_RESCALE_WIDE_FLOAT,
} tn_cpu_rescaling;

enum {
    TN_CPU_SPARE_COLUMNS = 64, /* each list by column starts over, for this many more */
    TN_CPU_SPARE_ROWS = 4,     /* of sums beyond the last may be read, and ignored */
};

typedef struct tn_cpu_requantization {
    tn_cpu_rescaling method;
    tn_dtype dtype; /* of the results */
    tn_affine output;
    size_t columns;
    bool has_one_scale;   /* for TN_CPU_RESCALE_REAL */
    uint32_t *start;      /* of each 32-bit sum: the bias, and a fast rescale's `raise` */
    uint32_t *multiplier; /* or an f32's bits */
    int32_t *shift;
    uint32_t *addend;
    int32_t *negative_below;
    uint64_t *wide_bias; /* in the place of the last two */
    /* For TN_CPU_RESCALE_REAL, if the input was rounded in the run: each sample, and the rows of
     * the result that it has. The multipliers are then the scales, and `start` is zeros. */
    const tn_cpu_sample *samples;
    size_t sample_rows;
} tn_cpu_requantization;

/* Where a block of a layer's results goes. */
typedef struct tn_cpu_output {
    char *data;           /* of its first */
    size_t stride;        /* in elements */
    size_t row, column;   /* of its first within the whole, for the epilogue */
    const size_t *pixels; /* optional: its row r is that many rows after the first, and not r */
} tn_cpu_output;

typedef struct tn_cpu_sums {
    const void *data;
    size_t stride; /* in elements */
    size_t rows, columns;
    /* With samples: each column's sum of weights. The sums allow for the first row's zero point. */
    const uint32_t *of_weights;
} tn_cpu_sums;

/* The sample that a row of a block of results is from. */
static inline const tn_cpu_sample *tn_cpu_sample_at(const tn_cpu_requantization *q,
                                                    const tn_cpu_output *block, size_t row) {
    const size_t place = block->row + (block->pixels ? block->pixels[row] : row);
    return q->samples + (q->sample_rows == 1 ? place : place / q->sample_rows);
}

typedef struct tn_cpu_requantize_kernels {
    void (*run)(const tn_cpu_epilogue *epilogue, const tn_cpu_sums *sums, const tn_cpu_output *to);
} tn_cpu_requantize_kernels;

#endif
