/* A layer is a Conv, a ConvTranspose, or a MatMul by one matrix, which is a pointwise convolution
 * over its rows. A method is one way to compute layers, with its own layout of the weights. */
#ifndef TENON_CPU_LINEAR_LAYER_H
#define TENON_CPU_LINEAR_LAYER_H

#include "cpu/linear/gemm.h"

#define tn_cpu_form_of TN_ISA(tn_cpu_form_of)
#define tn_cpu_direct_lines TN_ISA(tn_cpu_direct_lines)
#define tn_cpu_depthwise_lines TN_ISA(tn_cpu_depthwise_lines)
#define tn_cpu_find_chain TN_ISA(tn_cpu_find_chain)
#define tn_cpu_plan_chain TN_ISA(tn_cpu_plan_chain)
#define tn_cpu_direct_method TN_ISA(tn_cpu_direct_method)
#define tn_cpu_narrow_method TN_ISA(tn_cpu_narrow_method)
#define tn_cpu_depthwise_method TN_ISA(tn_cpu_depthwise_method)
#define tn_cpu_transposed_method TN_ISA(tn_cpu_transposed_method)
#define tn_cpu_winograd_method TN_ISA(tn_cpu_winograd_method)
#define tn_cpu_layer_operator TN_ISA(tn_cpu_layer_operator)
#define tn_cpu_batched_operator TN_ISA(tn_cpu_batched_operator)

typedef struct tn_cpu_range {
    size_t begin, end;
} tn_cpu_range;

/* As tn_window_axis. */
typedef struct tn_cpu_axis {
    size_t input, output;
    size_t kernel, stride, dilation;
    ptrdiff_t before;
} tn_cpu_axis;

/* The sizes of a layer. The weights alone may be known when it is compiled: the batch and the
 * axes' lengths are then 0. */
typedef struct tn_cpu_form {
    bool transposed;
    size_t batch;
    tn_cpu_axis z, y, x;
    /* As tn_filter. */
    size_t groups, outputs, inputs, taps;
    size_t group_stride, output_stride, input_stride, tap_stride;
    size_t input_step; /* between the channels of a pixel; more than 1 for a transposed matrix */
    unsigned variant;  /* what the method's `choose` answered */
} tn_cpu_form;

/* From the graph's values, if the filter's shape is full, or from their twins. */
tn_cpu_form tn_cpu_form_of(const tn_node *node, const tn_value *input, const tn_value *filter,
                           const tn_value *output);

/* What every method's arguments start with. */
typedef struct tn_cpu_layer {
    tn_cpu_form form;
    const float *input, *weights;
    float *output;
    size_t output_stride; /* between pixels */
    tn_cpu_epilogue epilogue;
} tn_cpu_layer;

/* A layer on its way to becoming a step, or part of one. */
typedef struct tn_cpu_stage {
    const tn_value *input; /* a method may put a step in front, and read its result instead */
    /* The rest is the method's to fill. */
    tn_cpu_layer *layer; /* the start of its arguments, with nothing of that filled in */
    tn_cpu_step step;
    bool adds_in_place; /* it reads each element of a residual once, before writing that result */
    bool by_lines;      /* it can be part of a chain */
    bool depthwise, pointwise;
} tn_cpu_stage;

typedef struct tn_cpu_method {
    unsigned (*choose)(const tn_cpu_form *form);     /* 0 if it does not suit */
    size_t (*packed_count)(const tn_cpu_form *form); /* of floats */
    void (*pack)(const tn_cpu_form *form, const void *filter, float *packed);
    tn_status (*plan)(tn_cpu_plan *plan, const tn_cpu_form *form, tn_cpu_stage *stage);
} tn_cpu_method;

extern const tn_cpu_method tn_cpu_direct_method, tn_cpu_narrow_method, tn_cpu_depthwise_method,
    tn_cpu_transposed_method, tn_cpu_winograd_method;
extern const tn_cpu_operator tn_cpu_layer_operator, tn_cpu_batched_operator;

/* ---- Chains: a depthwise layer and its neighbours as one step (chain.c) ---- */

/* The stages that gain by it; an empty range at the end if there are none. */
tn_cpu_range tn_cpu_find_chain(const tn_cpu_stage *stages, size_t count, size_t threads);
tn_status tn_cpu_plan_chain(tn_cpu_plan *plan, const tn_cpu_stage *stages, size_t count,
                            tn_cpu_step *step);

/* Holds input line i at i % lines. */
typedef struct tn_cpu_ring {
    const float *data;
    size_t lines;
} tn_cpu_ring;

/* These compute some lines of a layer. `from` and `to` hold just those lines, and stand in for the
 * layer's own input and output unless they are NULL. Only a pointwise layer can take a `from`. */
void tn_cpu_direct_lines(const tn_cpu_layer *layer, const float *from, float *to,
                         tn_cpu_range lines, void *scratch);
void tn_cpu_depthwise_lines(const tn_cpu_layer *layer, tn_cpu_ring from, float *to,
                            tn_cpu_range lines, void *scratch);

/* ---- Geometry ---- */

static inline bool tn_cpu_axis_is_unit(const tn_cpu_axis *axis) {
    return axis->input == 1 && axis->output == 1 && axis->kernel == 1 && axis->before == 0;
}

static inline size_t tn_cpu_axis_span(const tn_cpu_axis *axis, size_t outputs) {
    return tn_cpu_product(outputs - 1, axis->stride) +
           tn_cpu_product(axis->kernel - 1, axis->dilation) + 1;
}

/* The input that the first tap of an output reads; negative in the padding. */
static inline ptrdiff_t tn_cpu_axis_start(const tn_cpu_axis *axis, size_t output) {
    return (ptrdiff_t)(output * axis->stride) - axis->before;
}

/* How far the last window reaches beyond the input. */
static inline ptrdiff_t tn_cpu_axis_overhang(const tn_cpu_axis *axis) {
    return (ptrdiff_t)tn_cpu_axis_span(axis, axis->output) - axis->before - (ptrdiff_t)axis->input;
}

/* The i below `count` for which start + i * step lies within `length`. */
static inline tn_cpu_range tn_cpu_clip(ptrdiff_t start, size_t step, size_t count, size_t length) {
    size_t begin = start < 0 ? (size_t)-start : 0;
    size_t end = start < (ptrdiff_t)length ? (size_t)((ptrdiff_t)length - start) : 0;
    if (step != 1) {
        begin = tn_cpu_divide_up(begin, step);
        end = tn_cpu_divide_up(end, step);
    }
    end = tn_cpu_min(end, count);
    return (tn_cpu_range){tn_cpu_min(begin, end), end};
}

/* Threads that share out rows each read all the weights, which takes enough rows to hide. Those
 * that share out columns must take half their input from another core, which is slow. */
static inline bool tn_cpu_prefers_columns(const tn_cpu_plan *plan, size_t columns, size_t depth,
                                          size_t rows) {
    const bool cached = columns * depth * sizeof(float) <= (size_t)2 << 20;
    return plan->threads > 1 && tn_cpu_gemm_panel_count(columns) > 1 &&
           rows < plan->threads * (cached ? 6 : 32);
}

/* The start of the panel that is nearest to a vector of the columns. */
static inline size_t tn_cpu_nearest_panel(size_t vector, size_t columns) {
    const size_t panel = (vector + TN_CPU_GEMM_VECTORS / 2) / TN_CPU_GEMM_VECTORS;
    return vector * TN_LANES < columns ? tn_cpu_gemm_panel_start(panel, columns) : columns;
}

/* A step's items are either `units` of rows or, `by_columns`, vectors of the outputs. Turns a range
 * of items into one of units, and returns the columns, of which there may be none. */
static inline tn_cpu_range tn_cpu_share_columns(bool by_columns, size_t outputs, size_t units,
                                                size_t *begin, size_t *end) {
    if (!by_columns)
        return (tn_cpu_range){0, outputs};
    const tn_cpu_range columns = {tn_cpu_nearest_panel(*begin, outputs),
                                  tn_cpu_nearest_panel(*end, outputs)};
    *begin = 0;
    *end = columns.begin < columns.end ? units : 0;
    return columns;
}

/* A line is the output pixels that differ only in x. */
static inline size_t tn_cpu_line_count(const tn_cpu_form *form) {
    return form->batch * form->z.output * form->y.output;
}

#endif
