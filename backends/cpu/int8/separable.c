/* A depthwise Conv, with the pointwise Conv that usually follows it. A thread's rows of the second
 * need only its own rows of the first, so threads can do both without meeting in between. */
#include "cpu/int8/depthwise.h"
#include "cpu/int8/narrow.h"

enum {
    CYCLES_PER_MEETING = 6000
};

typedef struct separable {
    tn_cpu_int8_depthwise_layer depthwise;
    tn_cpu_int8_layer pointwise; /* if the operation has a second node */
} separable;

typedef struct separable_arguments {
    tn_cpu_int8_depthwise depthwise;
    tn_cpu_narrow pointwise;
    size_t between_at; /* in scratch, beyond what either kernel uses */
} separable_arguments;

static void convolve_band(const void *arguments, size_t image, tn_cpu_span rows, tn_cpu_span panels,
                          void *scratch) {
    const separable_arguments *a = arguments;
    const size_t width = (size_t)a->depthwise.x.output, channels = a->depthwise.layer->channels;
    const size_t first = (image * a->depthwise.split.rows + rows.begin) * width;
    const size_t count = (rows.end - rows.begin) * width;
    const size_t share =
        tn_cpu_divide_up(count, tn_cpu_divide_up(count, a->pointwise.split.band_rows));
    uint8_t *between = (uint8_t *)scratch + a->between_at;
    tn_cpu_int8_depthwise_rows(&a->depthwise, image, rows, panels,
                               (tn_cpu_results){between, 0, channels}, scratch);
    for (size_t i = 0; i < count; i += share)
        tn_cpu_narrow_multiply(&a->pointwise, between + i * channels,
                               (tn_cpu_span){first + i, first + tn_cpu_min(i + share, count)},
                               (tn_cpu_span){0, a->pointwise.split.panels}, scratch);
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const separable_arguments *a = arguments;
    tn_cpu_split_run(&a->depthwise.split, (tn_cpu_span){begin, end}, convolve_band, a, scratch);
}

/* Finds the weights of a Conv that reads each pixel by itself, if they will be packed in quads. */
static bool is_pointwise(const tn_node *node, tn_cpu_weight_source *source) {
    if (!node || node->op != TN_OP_CONV || !tn_cpu_int8_window_accepts(node) ||
        tn_cpu_needs_wide_sums(node))
        return false;
    const tn_shape *shape = &node->inputs[1]->shape;
    for (int32_t i = 0; i < shape->rank - 2; i++) {
        const tn_window_axis axis = tn_window_axis_declared(node, shape, (size_t)i);
        if (axis.kernel != 1 || axis.stride != 1 || axis.before != 0 || axis.after != 0)
            return false;
    }
    *source = tn_cpu_int8_layer_source(node, tn_filter_resolve(node->attrs, shape));
    source->prefers_quads = true;
    return source->filter.inputs % 4 == 0 &&
           tn_cpu_weights_plan(source, true).form == TN_CPU_WEIGHTS_QUADS;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    separable *s = operation->data;
    TN_TRY(tn_cpu_int8_depthwise_pack(compiler, operation->nodes[0], &s->depthwise));
    const tn_node *next = tn_cpu_sole_consumer(compiler, tn_cpu_result(operation));
    tn_cpu_weight_source source;
    if (compiler->region->threads == 1 || !is_pointwise(next, &source))
        return TN_OK;
    tn_cpu_absorb(compiler, operation, next);
    return tn_cpu_int8_layer_compile(compiler, next, &source, &s->pointwise);
}

/* Whole rows of the image may not go evenly among the threads. */
static bool pays_to_join(const separable_arguments *a, const tn_cpu_step steps[2], size_t threads) {
    if (a->depthwise.split.panel_parts || a->pointwise.split.panel_parts)
        return false;
    const size_t idle_rows = tn_cpu_round_up(steps[0].count, threads) - steps[0].count;
    return steps[1].cycles / steps[0].count * idle_rows / threads < CYCLES_PER_MEETING;
}

static tn_status add_joined_step(tn_cpu_plan *plan, const tn_cpu_operation *operation,
                                 separable_arguments *a, const tn_cpu_step steps[2]) {
    const size_t band_pixels = a->depthwise.split.band_rows * (size_t)a->depthwise.x.output;
    a->between_at = tn_cpu_round_up(tn_cpu_max(steps[0].scratch, steps[1].scratch), TN_ALIGNMENT);
    const tn_cpu_step step = {
        .kernel = "int8_separable",
        .task = run,
        .count = steps[0].count,
        .cycles = steps[0].cycles + steps[1].cycles,
        .scratch = a->between_at + band_pixels * a->depthwise.layer->channels,
        .arguments = a,
    };
    tn_cpu_int8_operands *last = &a->pointwise.operands;
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->depthwise.input, operation->nodes[0]->inputs[0]);
    tn_cpu_bind_rows(plan, &last->output, &last->output_stride, tn_cpu_result(operation));
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const separable *s = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *between = tn_cpu_resolved(plan, node->outputs[0]);
    separable_arguments *a = tn_cpu_plan_allocate(plan, 1, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    tn_cpu_step steps[2] = {tn_cpu_int8_depthwise_plan(&a->depthwise, plan, node, &s->depthwise)};
    if (operation->node_count == 2) {
        const tn_cpu_layer_shape shape = {a->depthwise.split.images, s->depthwise.channels,
                                          tn_cpu_unit_axis(a->depthwise.y.output),
                                          tn_cpu_unit_axis(a->depthwise.x.output)};
        steps[1] = tn_cpu_narrow_plan(&a->pointwise, plan->threads, &s->pointwise, between, &shape);
        if (pays_to_join(a, steps, plan->threads))
            return add_joined_step(plan, operation, a, steps);
    }
    steps[0].arguments = &a->depthwise;
    steps[0].node_count = 1;
    if (!tn_cpu_add_step(plan, &steps[0], 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->depthwise.input, node->inputs[0]);
    tn_cpu_bind_rows(plan, &a->depthwise.output, &a->depthwise.output_stride, between);
    if (operation->node_count == 1)
        return TN_OK;

    tn_cpu_int8_operands *last = &a->pointwise.operands;
    steps[1].arguments = &a->pointwise;
    steps[1].first_node = steps[1].node_count = 1;
    if (!tn_cpu_add_step(plan, &steps[1], 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &last->input, between);
    tn_cpu_bind_rows(plan, &last->output, &last->output_stride, tn_cpu_result(operation));
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_separable_operator) = {
    .op = TN_OP_CONV,
    .accepts = tn_cpu_int8_depthwise_accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(separable),
};
