/* Work on quantized numbers in which a result depends on many of them. */
#ifndef TENON_CPU_KERNELS_QUANTIZED_WINDOW_H
#define TENON_CPU_KERNELS_QUANTIZED_WINDOW_H

#include "common/quant/bilinear.h"
#include "cpu/kernels/storage.h"
#include "tenon/geometry.h"

/* What tn_average_pool or tn_average_reduce comes to. */
typedef enum tn_cpu_window_formula {
    TN_CPU_WINDOW_LARGEST, /* of the stored numbers */
    TN_CPU_WINDOW_SMALLEST,
    TN_CPU_WINDOW_STORED_MEAN,
    TN_CPU_WINDOW_REAL_MEAN,
    TN_CPU_WINDOW_RESCALED_SUM,
} tn_cpu_window_formula;

typedef struct tn_cpu_window_function {
    tn_cpu_window_formula formula;
    tn_cpu_storage input, output;
    tn_rounding rounding;
    tn_multiplier multiplier; /* of a rescaled sum */
} tn_cpu_window_function;

/* Windows of one size over some channels. Distances are in bytes. A sum must fit in 31 bits. */
typedef struct tn_cpu_window_run {
    const char *input;     /* the first window's first tap */
    const char *input_end; /* reading may go on past the channels, as far as this */
    char *output;
    size_t windows, input_step, output_step;
    size_t taps[TN_MAX_SPATIAL], tap_steps[TN_MAX_SPATIAL];
    size_t channels;
    int32_t divisor;
} tn_cpu_window_run;

/* Some neighbouring pixels of a linear Resize of bytes, between two rows of its input. */
typedef struct tn_cpu_bilinear_run {
    tn_dtype dtype;
    const uint8_t *top, *bottom, *input_end;
    uint8_t *output;
    const tn_bilinear_place *row, *columns;
    size_t pixels, channels;
} tn_cpu_bilinear_run;

/* The weight of each distance below a row's largest byte. A weight is below 2^31, and adds itself
 * to the total after a rounding shift that leaves no more than 2^24. */
typedef struct tn_cpu_softmax_table {
    int32_t weights[256];
    int32_t term_shift;
    tn_dtype dtype; /* of the bytes */
} tn_cpu_softmax_table;

/* Rows of bytes, end to end, and what a kernel finds of each byte and each row. */
typedef struct tn_cpu_softmax_rows {
    const uint8_t *input;
    size_t rows, length;
    uint8_t *distances;
    int32_t *weights;
    int64_t *totals;
} tn_cpu_softmax_rows;

#define TN_CPU_SOFTMAX_SHORT 32 /* the greatest length of a short line */

/* Short lines side by side, one in each lane. */
typedef struct tn_cpu_softmax_lanes {
    const tn_cpu_softmax_table *table;
    const tn_cpu_storage *output;
    bool is_fixed_point; /* then as tn_softmax_normalizer has it, or else tn_real_softmax_factor */
    tn_rounding rounding;
    size_t length;
    size_t stride; /* in elements, along a line of the input or the output */
} tn_cpu_softmax_lanes;

/* The scratch, distances and weights must have room for this many more than their count. */
#define TN_CPU_SPARE_ELEMENTS 64

typedef struct tn_cpu_quantized_window_kernels {
    void (*pool)(const tn_cpu_window_function *function, const tn_cpu_window_run *run);
    /* The sum of the steps of adjacent elements. */
    int64_t (*sum_row)(const tn_cpu_storage *storage, const void *from, size_t count);
    /* The scratch has a number for each result. */
    void (*bilinear)(const tn_cpu_bilinear_run *run, int32_t *scratch);
    void (*weigh)(const tn_cpu_softmax_table *table, const tn_cpu_softmax_rows *rows);
    /* These two store weights times a multiplier that is not negative, or times a factor in f32. */
    void (*rescale_weights)(const tn_cpu_storage *output, void *to, const int32_t *weights,
                            size_t count, tn_multiplier multiplier);
    void (*scale_weights)(const tn_cpu_storage *output, void *to, const int32_t *weights,
                          size_t count, float factor, tn_rounding rounding);
    /* The whole Softmax of `count` lines. `to` may be `from`. */
    void (*softmax_lanes)(const tn_cpu_softmax_lanes *lanes, void *to, const void *from,
                          size_t count);
} tn_cpu_quantized_window_kernels;

#endif
