/* A layer is a convolution, a transposed one, or a product with one matrix, which is a pointwise
 * convolution over its rows. A method is one way to compute layers, with its own layout of the
 * weights. */
#ifndef TENON_CPU_PRODUCT_LAYER_H
#define TENON_CPU_PRODUCT_LAYER_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/axis.h"
#include "cpu/product/gemm.h"

/* The sizes of a layer. When it is compiled, a length that is not known yet is 0. */
typedef struct tn_cpu_geometry {
    size_t batch;
    tn_cpu_axis z, y, x;
    /* As tn_filter. */
    size_t groups, outputs, inputs, taps;
    size_t group_stride, output_stride, input_stride, tap_stride;
    size_t input_step; /* between the channels of a pixel; more than 1 for a transposed matrix */
    size_t is_transposed;
    size_t turns; /* how often the axes were moved along, to make a column of pixels a line */
} tn_cpu_geometry;

/* From the graph's values, if the filter's shape is full, or from resolved ones. `earlier` is the
 * one that the weights were packed for, if any. */
tn_cpu_geometry tn_cpu_geometry_of(const tn_node *node, const tn_value *input,
                                   const tn_value *filter, const tn_value *output,
                                   const tn_cpu_geometry *earlier);

/* A layer, and the way that was chosen to compute it. */
typedef struct tn_cpu_form {
    tn_cpu_geometry sizes;
    tn_cpu_operands operands;
    size_t output_size; /* of an element */
    bool rounds_input;  /* it is f32, and becomes the operands' bytes (rounding.h) */
    size_t cycles;
    const struct tn_cpu_method *method;
    const tn_cpu_tile *tile;
    size_t variant; /* the method's own */
} tn_cpu_form;

/* Sets the last four to the quickest way. Weights that it cannot keep coded must come as f32. */
void tn_cpu_choose_method(tn_cpu_form *form);

/* The largest sum of a column's magnitudes, for constant integer weights; INT64_MAX if unknown. */
int64_t tn_cpu_largest_column(const tn_cpu_form *form);

/* What every method's arguments start with. */
typedef struct tn_cpu_layer {
    tn_cpu_form form;
    const char *input, *weights;
    const uint8_t *zero_point; /* the input's, if it comes with the run */
    tn_cpu_staging staging;    /* unless it does */
    tn_cpu_output output;
    tn_cpu_epilogue epilogue;
} tn_cpu_layer;

/* Holds input line i at i % lines. */
typedef struct tn_cpu_ring {
    const char *data;
    size_t lines;
} tn_cpu_ring;

/* Computes some lines of a layer into `to`, which starts at the first of them. `from` stands in for
 * the layer's input unless its data is NULL: for a pointwise layer it is just those lines. */
typedef void tn_cpu_lines_fn(const tn_cpu_layer *layer, tn_cpu_ring from, const tn_cpu_output *to,
                             tn_cpu_range lines, void *scratch);

/* A layer on its way to becoming a step, or part of one. */
typedef struct tn_cpu_stage {
    const tn_value *input; /* a method may put a step in front, and read its result instead */
    tn_cpu_layer *layer;   /* the start of the method's arguments, with its form filled in */
    tn_cpu_step step;
    bool adds_in_place; /* it reads each element of a residual once, before writing that result */
    tn_cpu_lines_fn *lines; /* if it can be part of a chain */
    bool is_depthwise, is_pointwise;
} tn_cpu_stage;

typedef struct tn_cpu_method {
    /* With the form's tile; SIZE_MAX if it does not suit. May set the variant. */
    size_t (*cycles)(tn_cpu_form *form);
    size_t (*packed_bytes)(const tn_cpu_form *form);
    void (*pack)(const tn_cpu_form *form, const void *filter, char *packed);
    /* The stage comes with its input, and with zeros for `size` bytes of arguments. */
    tn_status (*plan)(tn_cpu_plan *plan, tn_cpu_stage *stage);
    size_t size;
} tn_cpu_method;

extern const tn_cpu_method tn_cpu_direct_method, tn_cpu_depthwise_method,
    tn_cpu_integer_depthwise_method, tn_cpu_transposed_method, tn_cpu_winograd_method;

/* ---- Shared between methods ---- */

/* A line is the output pixels that differ only in x. */
static inline size_t tn_cpu_line_count(const tn_cpu_geometry *g) {
    return g->batch * g->z.output * g->y.output;
}

/* A length that is not known yet is taken to be a modest one. */
static inline size_t tn_cpu_expected_length(const tn_cpu_axis *axis, size_t modest) {
    return axis->output ? axis->output : tn_cpu_product(modest, axis->dilation);
}

static inline size_t tn_cpu_expected_pixels(const tn_cpu_geometry *g) {
    return tn_cpu_product(
        tn_cpu_product(tn_cpu_max(g->batch, 1), tn_cpu_max(g->z.output, 1)),
        tn_cpu_product(tn_cpu_expected_length(&g->y, 16), tn_cpu_expected_length(&g->x, 64)));
}

/* The time of products that take so many cycles in cache, with weights of that size. */
static inline size_t tn_cpu_with_weights(const tn_cpu_target *target, size_t cycles, size_t bytes) {
    return tn_cpu_max(cycles, bytes / (bytes <= 8 * target->l2 ? 12 : 4)) + bytes / 16;
}

/* One group's weights. */
static inline tn_cpu_source tn_cpu_source_of(const tn_cpu_geometry *g, const void *filter,
                                             size_t group) {
    return (tn_cpu_source){.data = filter,
                           .first = group * g->group_stride,
                           .inputs = g->inputs,
                           .outputs = g->outputs,
                           .tap_stride = g->tap_stride,
                           .input_stride = g->input_stride,
                           .output_stride = g->output_stride,
                           .first_channel = group * g->outputs};
}

static inline tn_cpu_staging tn_cpu_layer_staging(const tn_cpu_layer *layer) {
    return layer->zero_point
               ? tn_cpu_staging_of(&layer->form.operands, layer->form.tile, layer->zero_point)
               : layer->staging;
}

/* Whether each group has one input, and too few outputs to fill a matrix product by itself. */
static inline bool tn_cpu_is_depthwise(const tn_cpu_geometry *g) {
    return !g->is_transposed && g->inputs == 1 && g->groups > 1 && g->outputs <= 8;
}

/* If a depthwise layer has several outputs for each input, first repeats the inputs that often. */
tn_status tn_cpu_plan_repetition(tn_cpu_plan *plan, tn_cpu_stage *stage);

/* ---- Chains: a depthwise layer and its neighbours as one step (chain.c) ---- */

/* The stages that gain by it; an empty range at the end if there are none. */
tn_cpu_range tn_cpu_find_chain(const tn_cpu_stage *stages, size_t count, size_t threads);
tn_status tn_cpu_plan_chain(tn_cpu_plan *plan, const tn_cpu_stage *stages, size_t count,
                            tn_cpu_step *step);

#endif
