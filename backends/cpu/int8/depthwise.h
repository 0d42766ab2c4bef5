/* An integer Conv with one filter for each channel. */
#ifndef TENON_CPU_INT8_DEPTHWISE_H
#define TENON_CPU_INT8_DEPTHWISE_H

#include "cpu/int8/layer.h"

#define tn_cpu_int8_depthwise_accepts TN_ISA(tn_cpu_int8_depthwise_accepts)
#define tn_cpu_int8_depthwise_pack TN_ISA(tn_cpu_int8_depthwise_pack)
#define tn_cpu_int8_depthwise_plan TN_ISA(tn_cpu_int8_depthwise_plan)
#define tn_cpu_int8_depthwise_rows TN_ISA(tn_cpu_int8_depthwise_rows)

typedef struct tn_cpu_int8_depthwise_layer {
    tn_cpu_finisher finisher;
    tn_cpu_widening widening;
    const int16_t *weights; /* [panel][row][pair of taps][channel][2] */
    size_t element_size;    /* of the input */
    size_t channels, kernel_rows, row_pairs;
} tn_cpu_int8_depthwise_layer;

typedef struct tn_cpu_int8_depthwise {
    const uint8_t *input;
    void *output;
    size_t output_stride, input_size;
    const tn_cpu_int8_depthwise_layer *layer;
    tn_cpu_split split;
    tn_window_axis y, x;
    /* The band's column c zips pixel c * column_step - before with the one a dilation on. */
    size_t columns, column_step;
    size_t pixel_step, pair_step; /* in the band's columns */
    size_t sums_at, wide_sums_at; /* in scratch */
} tn_cpu_int8_depthwise;

bool tn_cpu_int8_depthwise_accepts(const tn_node *node);
tn_status tn_cpu_int8_depthwise_pack(tn_cpu_compiler *compiler, const tn_node *node,
                                     tn_cpu_int8_depthwise_layer *layer);

/* Fills all of `a` but what must be bound, and describes a step that takes it as its arguments. */
tn_cpu_step tn_cpu_int8_depthwise_plan(tn_cpu_int8_depthwise *a, const tn_cpu_plan *plan,
                                       const tn_node *node,
                                       const tn_cpu_int8_depthwise_layer *layer);

/* For up to `split.band_rows` rows. Of `to`, only the place of their first pixel is used. */
void tn_cpu_int8_depthwise_rows(const tn_cpu_int8_depthwise *a, size_t image, tn_cpu_span rows,
                                tn_cpu_span panels, tn_cpu_results to, void *scratch);

#endif
