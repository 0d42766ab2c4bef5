/* The loops of depthwise convolution. */
#ifndef TENON_CPU_KERNELS_DEPTHWISE_H
#define TENON_CPU_KERNELS_DEPTHWISE_H

#include "cpu/kernels/axis.h"
#include "cpu/kernels/tile.h"

/* ---- f32: a line of the output at a time ---- */

/* The channels are taken a vector at a time, and the weights lie as [vector][tap][lane]. A last
 * vector that would be partial is moved back to overlap the one before, if there is one. */
static inline size_t tn_cpu_depthwise_channel(size_t first, size_t channels, size_t lanes) {
    return channels < lanes ? 0 : tn_cpu_min(first, channels - lanes);
}

typedef struct tn_cpu_depthwise_line {
    const tn_cpu_axis *x;
    size_t channels;
    /* The input lines that the filter's rows fall on, leaving out those in the padding, and the
     * weights of the first vector for each. */
    const float **inputs, **weights;
    size_t row_count;
    size_t vector_weights;           /* floats from one vector's weights to the next */
    tn_cpu_inline_epilogue epilogue; /* with no addend */
    float *output;
    size_t output_stride;
} tn_cpu_depthwise_line;

/* Computes pixels `begin` up to `end`. Those must be at least 4, or the whole line. */
typedef void tn_cpu_depthwise_fn(const tn_cpu_depthwise_line *line, size_t begin, size_t end);

typedef struct tn_cpu_depthwise_kernels {
    tn_cpu_depthwise_fn *(*choose)(const tn_cpu_axis *x, size_t channels);
} tn_cpu_depthwise_kernels;

/* ---- Integers ----
 * As many input lines as a tile's word has elements are interleaved into one line of words, so that
 * one multiplication covers that many rows of the filter. */

typedef struct tn_cpu_interleaving {
    const char *const *lines; /* a word's worth for each line of words */
    size_t count;             /* of lines of words */
    size_t element_size;
    uint32_t flip;
    /* Each of the runs has a vector's worth of words for each element of a word. */
    size_t offset, runs, run_stride;
    uint32_t *words;
    size_t line_stride;
} tn_cpu_interleaving;

/* Sums for vectors of channels, by lines of words, by pixels. Each such line gives a line of sums
 * for each phase. Distances are in words. */
typedef struct tn_cpu_word_sums {
    size_t vectors, lines, pixels, taps, phases;
    const uint32_t *words;
    const size_t *tap_offsets;
    size_t line_stride, pixel_stride;
    const uint32_t *weights; /* [vector][tap][phase][lane] */
    const uint32_t *bias, *weight_sums;
    uint32_t zero_point;
    uint32_t *sums;
    size_t sum_line_stride, sum_pixel_stride;
} tn_cpu_word_sums;

typedef struct tn_cpu_integer_depthwise_kernels {
    void (*interleave)(const tn_cpu_interleaving *work);
    void (*sum)(const tn_cpu_word_sums *work);
} tn_cpu_integer_depthwise_kernels;

#endif
