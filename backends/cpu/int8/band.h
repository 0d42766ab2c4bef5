/* A band is some rows of an image as 16-bit steps, with its padding written out as zeros. Each
 * input is widened once, in cache, however many windows and output channels then read it. */
#ifndef TENON_CPU_INT8_BAND_H
#define TENON_CPU_INT8_BAND_H

#include "cpu/kernels/portable/integers.h"

#define tn_cpu_band_fill TN_ISA(tn_cpu_band_fill)

typedef struct tn_cpu_band {
    size_t element_size; /* 2 for i16, which must have no zero point */
    tn_cpu_widening widening;
    size_t height, width, channels; /* of the image */
    /* The band's column c is the image's c * column_step - left, and rows step likewise. */
    size_t columns, row_step, column_step;
    ptrdiff_t left;
    bool transposed; /* one column wide, and stored as [channels, height] */
} tn_cpu_band;

static inline tn_cpu_band tn_cpu_band_of(const tn_value *input, int64_t height, int64_t width,
                                         int64_t channels) {
    return (tn_cpu_band){
        .element_size = tn_dtype_size(input->dtype),
        .widening = tn_cpu_widening_of(input->dtype, tn_affine_of(input).zero_point),
        .height = (size_t)height,
        .width = (size_t)width,
        .channels = (size_t)channels,
        .columns = (size_t)width,
        .row_step = 1,
        .column_step = 1,
    };
}

static inline size_t tn_cpu_band_pitch(const tn_cpu_band *band) {
    return tn_cpu_product(band->columns, band->channels);
}

/* With room for a vector to be read or written at the last element. */
static inline size_t tn_cpu_band_bytes(const tn_cpu_band *band, size_t rows) {
    const size_t count = tn_cpu_product(rows, tn_cpu_band_pitch(band)) + TN_PANEL;
    return tn_cpu_round_up(tn_cpu_product(count, sizeof(int16_t)), TN_ALIGNMENT);
}

/* `first` is the index in `data` of the image's first element. `first_row` may be outside it. */
void tn_cpu_band_fill(const tn_cpu_band *band, const void *data, size_t first, ptrdiff_t first_row,
                      size_t rows, int16_t *to);

#endif
