/* What the integer Conv, ConvTranspose and MatMul share: their packed form, and the way that their
 * work is cut into items for threads. */
#ifndef TENON_CPU_INT8_LAYER_H
#define TENON_CPU_INT8_LAYER_H

#include "common/weights.h"
#include "cpu/engine/plan.h"
#include "cpu/int8/band.h"
#include "cpu/int8/gemm.h"

#define tn_cpu_int8_layer_accepts TN_ISA(tn_cpu_int8_layer_accepts)
#define tn_cpu_int8_window_accepts TN_ISA(tn_cpu_int8_window_accepts)
#define tn_cpu_int8_layer_source TN_ISA(tn_cpu_int8_layer_source)
#define tn_cpu_int8_layer_compile TN_ISA(tn_cpu_int8_layer_compile)
#define tn_cpu_int8_layer_packed TN_ISA(tn_cpu_int8_layer_packed)
#define tn_cpu_split_plan TN_ISA(tn_cpu_split_plan)
#define tn_cpu_split_run TN_ISA(tn_cpu_split_run)
#define tn_cpu_plan_offsets TN_ISA(tn_cpu_plan_offsets)

typedef struct tn_cpu_int8_layer {
    tn_cpu_int8_weights weights;
    tn_cpu_finisher finisher;
    /* For weights in quads: each column's total, and the largest sum of inputs
     * whose products cannot saturate 16 bits, which is at least 256. */
    const uint32_t *weight_sums;
    int32_t input_limit;
    const struct tn_cpu_dot_tiles *dot_tiles; /* on Arm, what the quads are arranged for */
} tn_cpu_int8_layer;

typedef struct tn_cpu_layer_shape {
    size_t images, channels;
    tn_window_axis y, x;
    size_t run_taps; /* as the weights were packed */
    /* Of a product of matrices. If it has batches, their weights are packed one after another. */
    const tn_product *product;
} tn_cpu_layer_shape;

static inline tn_window_axis tn_cpu_unit_axis(int64_t length) {
    return (tn_window_axis){length, length, 1, 1, 1, 0, 0};
}

/* Whether each output is the input at the same index. */
static inline bool tn_cpu_is_plain_axis(const tn_window_axis *axis) {
    return axis->kernel == 1 && axis->stride == 1 && axis->before == 0 &&
           axis->output == axis->input;
}

static inline bool tn_cpu_is_pointwise(const tn_cpu_layer_shape *shape) {
    return tn_cpu_is_plain_axis(&shape->y) && tn_cpu_is_plain_axis(&shape->x);
}

/* The part of a step's arguments that its operator binds. */
typedef struct tn_cpu_int8_operands {
    const void *input;
    void *output;
    size_t output_stride;
    const uint8_t *input_zero_point; /* if it comes at run time */
    tn_cpu_int8_layer layer;
} tn_cpu_int8_operands;

/* As a tn_cpu_widening has it. */
static inline int32_t tn_cpu_int8_input_zero_point(const tn_cpu_int8_operands *operands,
                                                   tn_cpu_widening declared) {
    return operands->input_zero_point ? *operands->input_zero_point ^ declared.flip
                                      : declared.zero_point;
}

/* Judges the operands' types. */
bool tn_cpu_int8_layer_accepts(const tn_node *node);

/* Also asks for a constant filter with one or two spatial axes, and a window of ordinary size. */
bool tn_cpu_int8_window_accepts(const tn_node *node);

/* Of input 1, with each tap a run of its own. */
tn_cpu_weight_source tn_cpu_int8_layer_source(const tn_node *node, tn_filter filter);

/* Packs the weights and the bias. */
tn_status tn_cpu_int8_layer_compile(tn_cpu_compiler *compiler, const tn_node *node,
                                    const tn_cpu_weight_source *source, tn_cpu_int8_layer *layer);

/* Gives up the weights and the bias. */
void tn_cpu_int8_layer_packed(tn_cpu_compiler *compiler, const tn_node *node);

/* How many inputs, pads included, lie under that many neighbouring outputs. */
static inline size_t tn_cpu_window_reach(const tn_window_axis *axis, size_t outputs) {
    return (outputs - 1) * (size_t)axis->stride + (size_t)tn_window_span(axis);
}

/* A layer's output is images of rows, by panels of channels. */
typedef struct tn_cpu_split {
    size_t images, rows, panels;
    size_t band_rows;   /* the most that a kernel is given at once */
    size_t item_rows;   /* the fewest that are worth an item */
    size_t panel_parts; /* if not 0, items are this many parts of the panels, and not rows */
} tn_cpu_split;

/* Threads that keep to their rows from layer to layer find their inputs in their own caches. That
 * is given up only where the weights, which each of them then reads whole, are far larger. */
static inline bool tn_cpu_prefers_panels(const tn_cpu_int8_weights *weights, size_t pixels,
                                         size_t channels) {
    const size_t columns = weights->groups * weights->columns;
    return tn_cpu_panel_count(weights) * weights->panel_bytes / 6 >
           tn_cpu_product(pixels, channels + columns);
}

/* Sets `panel_parts`, and returns the number of items. */
size_t tn_cpu_split_plan(tn_cpu_split *split, size_t threads, bool prefers_panels);

typedef void tn_cpu_band_kernel(const void *arguments, size_t image, tn_cpu_span rows,
                                tn_cpu_span panels, void *scratch);

void tn_cpu_split_run(const tn_cpu_split *split, tn_cpu_span items, tn_cpu_band_kernel *kernel,
                      const void *arguments, void *scratch);

/* Room for offsets into a band of that size. NULL, with the error filled, if there is none. */
uint32_t *tn_cpu_plan_offsets(tn_cpu_plan *plan, size_t count, size_t band_bytes);

#endif
