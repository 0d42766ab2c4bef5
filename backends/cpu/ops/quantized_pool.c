/* A quantized Pool, and a Reduce to a sum, a mean or an extreme, which is a pool over one window.
 */
#include "common/loops.h"
#include "common/quant/average.h"
#include "common/taps.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/quantized_window.h"

enum {
    FEW_PIXELS = 16,      /* then threads share out the channels too, */
    BLOCK_CHANNELS = 256, /* this many at a time */
};

/* An item is one block of channels of one output pixel. */
typedef struct pooling {
    const tn_cpu_quantized_window_kernels *kernels;
    const char *input;
    char *output;
    size_t input_bytes, output_stride;
    tn_window window;
    size_t channels, block_channels, blocks;
    tn_average average;
    tn_cpu_window_function function;
    bool counts_pads;
    int64_t divisor; /* of a Reduce; 0 for a Pool */
} pooling;

/* How many windows along a row, from this pixel's on, lie wholly inside the input; at least 1. */
static size_t alike_windows(const tn_window_axis *axis, const tn_taps *taps, size_t pixel) {
    if (taps->count < axis->kernel || axis->output == 1)
        return 1;
    const int64_t room = axis->input - 1 - taps->first - (axis->kernel - 1) * axis->dilation;
    return tn_cpu_min((size_t)(room / axis->stride + 1),
                      (size_t)axis->output - pixel % (size_t)axis->output);
}

static void pool_blocks(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pooling *p = arguments;
    const tn_window_axis *axes = p->window.axes;
    const size_t size = p->function.input.size;
    tn_cpu_window_run run = {
        .input_end = p->input_bytes ? p->input + p->input_bytes : p->input,
        .input_step = (size_t)axes[2].stride * p->channels * size,
        .output_step = p->output_stride * size,
    };
    (void)scratch;
    while (begin < end) {
        const size_t pixel = begin / p->blocks, block = begin % p->blocks;
        const size_t channel = block * p->block_channels;
        tn_taps taps[TN_MAX_SPATIAL];
        const size_t image = tn_taps_of_pixel(&p->window, pixel, taps);
        size_t first = channel * size, stride = p->channels * size;
        for (size_t i = TN_MAX_SPATIAL; i-- > 0; stride *= (size_t)axes[i].input) {
            run.taps[i] = (size_t)taps[i].count;
            run.tap_steps[i] = stride * (size_t)axes[i].dilation;
            first += (size_t)taps[i].first * stride;
        }
        const bool is_empty = tn_taps_divisor(taps, false) == 0;
        const int64_t divisor = p->divisor ? p->divisor : tn_taps_divisor(taps, p->counts_pads);
        const size_t blocks = tn_cpu_min(p->blocks - block, end - begin);
        run.input = is_empty ? p->input : p->input + image * stride + first;
        run.output = p->output + (pixel * p->output_stride + channel) * size;
        run.windows =
            p->blocks > 1 ? 1 : tn_cpu_min(alike_windows(&axes[2], &taps[2], pixel), end - begin);
        run.channels = tn_cpu_min(p->channels - channel, blocks * p->block_channels);
        run.divisor = divisor > 0 ? (int32_t)divisor : 1;
        p->kernels->pool(&p->function, &run);
        begin += run.windows * blocks;
    }
}

/* For a sum or a mean along the last axis, or one too long for 32 bits. An item is one
 * output. */
static void reduce_lines(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pooling *p = arguments;
    const tn_cpu_storage *input = &p->function.input;
    const size_t length = (size_t)p->window.axes[2].input, channels = p->channels;
    (void)scratch;
    for (size_t to = begin; to < end; to++) {
        const size_t first = to / channels * length * channels + to % channels;
        int64_t sum = 0;
        if (channels == 1 && length > 0)
            sum = p->kernels->sum_row(input, p->input + first * input->size, length);
        for (size_t i = 0; channels > 1 && i < length; i++)
            sum += tn_stored_get(input->dtype, p->input, first + i * channels) -
                   input->affine.zero_point;
        tn_stored_set(p->function.output.dtype, p->output, to,
                      tn_average_reduce(&p->average, p->function.multiplier, sum, p->divisor));
    }
}

static bool keeps_its_width(const tn_node *node) {
    return tn_average_accepts(node) &&
           tn_dtype_size(node->inputs[0]->dtype) == tn_dtype_size(node->outputs[0]->dtype);
}

/* Whether a sum of this many fits in 31 bits, with half as many more for its rounding. */
static bool sum_fits(const tn_node *node, double taps) {
    return taps * (1 << 8 * tn_dtype_size(node->inputs[0]->dtype)) <= INT32_MAX;
}

static bool accepts_pool(const tn_node *node) {
    const tn_pool_attrs *attrs = node->attrs;
    if (!keeps_its_width(node) || node->inputs[0]->dtype != node->outputs[0]->dtype)
        return false;
    double taps = 1;
    for (size_t i = 0; i < attrs->kernel.count; i++)
        taps *= (double)attrs->kernel.items[i];
    return attrs->kind == TN_POOL_MAX ? tn_average_of(node).keeps_scale : sum_fits(node, taps);
}

/* All but the window, the formula and the divisor. */
static pooling describe(const tn_cpu_plan *plan, const tn_node *node, size_t channels) {
    const tn_average average = tn_average_of(node);
    const size_t pixels = tn_value_count(tn_cpu_resolved(plan, node->outputs[0])) / channels;
    const size_t block_channels = pixels < FEW_PIXELS ? BLOCK_CHANNELS : channels;
    return (pooling){
        .kernels = plan->kernels->quantized_window,
        .input_bytes = tn_value_bytes(tn_cpu_input(plan, node, 0)),
        .output_stride = channels,
        .channels = channels,
        .block_channels = block_channels,
        .blocks = tn_cpu_divide_up(channels, block_channels),
        .average = average,
        .function = {.formula = TN_CPU_WINDOW_REAL_MEAN,
                     .input = tn_cpu_storage_of(node->inputs[0]),
                     .output = tn_cpu_storage_with(node->outputs[0], average.output),
                     .rounding = node->rounding},
    };
}

static tn_cpu_step step_for(const tn_cpu_plan *plan, const tn_node *node, const pooling *p) {
    const tn_window_axis *axes = p->window.axes;
    const size_t pixels = tn_value_count(tn_cpu_resolved(plan, node->outputs[0])) / p->channels;
    const size_t groups = pixels * tn_cpu_divide_up(p->channels, 4 * plan->kernels->lanes);
    size_t taps = 1;
    for (size_t i = 0; i < TN_MAX_SPATIAL; i++)
        taps = tn_cpu_product(taps, tn_cpu_min((size_t)axes[i].kernel, (size_t)axes[i].input));
    return (tn_cpu_step){
        .kernel = node->op == TN_OP_POOL ? "int8_pool" : "int8_reduce",
        .task = pool_blocks,
        .count = pixels * p->blocks,
        .cycles = tn_cpu_product(groups, 2 * taps + 20),
    };
}

static pooling *add_step(tn_cpu_plan *plan, const tn_cpu_step *step, const tn_node *node,
                         const pooling *p) {
    pooling *arguments = tn_cpu_add_step(plan, step, sizeof *p);
    if (arguments) {
        *arguments = *p;
        tn_cpu_bind(plan, &arguments->input, node->inputs[0]);
    }
    return arguments;
}

static tn_status reshape_pool(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_pool_attrs *attrs = node->attrs;
    const tn_shape *shape = &tn_cpu_input(plan, node, 0)->shape;
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    pooling p = describe(plan, node, (size_t)shape->dims[shape->rank - 1]);
    p.window = tn_window_resolve(node, shape, NULL, &output->shape);
    p.counts_pads = attrs->count_pads;
    if (attrs->kind == TN_POOL_MAX)
        p.function.formula = TN_CPU_WINDOW_LARGEST;
    else if (p.average.keeps_scale && node->rounding == TN_ROUNDING_FIXED_POINT)
        p.function.formula = TN_CPU_WINDOW_STORED_MEAN;
    const tn_cpu_step step = step_for(plan, node, &p);
    pooling *arguments = add_step(plan, &step, node, &p);
    if (!arguments)
        return TN_ERROR_MEMORY;
    tn_cpu_bind_rows(plan, &arguments->output, &arguments->output_stride, output);
    return TN_OK;
}

/* Bit i is set if axis i is reduced. */
static uint32_t reduced_axes(const tn_value *axes, int32_t rank) {
    uint32_t mask = axes ? 0 : (1U << rank) - 1;
    for (size_t i = 0; axes && i < tn_value_count(axes); i++)
        mask |= 1U << tn_axis_resolve(tn_value_integer(axes, i), rank);
    return mask;
}

static bool is_extreme(int32_t kind) {
    return kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN;
}

/* The axes must be neighbours. */
static bool accepts_reduce(const tn_node *node) {
    const tn_value *axes = tn_node_input(node, 1);
    const int32_t rank = node->inputs[0]->shape.rank;
    const int32_t kind = ((const tn_reduce_attrs *)node->attrs)->kind;
    if (!keeps_its_width(node) || rank < 0 || (axes && !tn_cpu_is_constant(axes)))
        return false;
    const bool keeps_its_numbers =
        tn_average_of(node).keeps_scale && node->inputs[0]->dtype == node->outputs[0]->dtype;
    if (is_extreme(kind) ? !keeps_its_numbers : kind > TN_REDUCE_MEAN)
        return false;
    const uint32_t mask = reduced_axes(axes, rank);
    return mask != 0 && ((mask + (mask & -mask)) & mask) == 0;
}

static tn_window_axis whole_axis(int64_t length) {
    return (tn_window_axis){
        .input = length, .output = 1, .kernel = length, .stride = 1, .dilation = 1};
}

static tn_status reshape_reduce(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_shape *shape = &tn_cpu_input(plan, node, 0)->shape;
    const uint32_t mask = reduced_axes(tn_node_input(node, 1), shape->rank);
    const int32_t first = __builtin_ctz(mask), end = first + __builtin_popcount(mask);
    const int64_t length = (int64_t)tn_dims_product(shape, first, end);
    pooling p = describe(plan, node, tn_dims_product(shape, end, shape->rank));
    p.window = (tn_window){.axes = {whole_axis(1), whole_axis(1), whole_axis(length)}};
    const int32_t kind = ((const tn_reduce_attrs *)node->attrs)->kind;
    p.divisor = kind == TN_REDUCE_MEAN ? length : 1;
    p.function.multiplier = tn_average_multiplier(&p.average, p.divisor);
    if (is_extreme(kind))
        p.function.formula = kind == TN_REDUCE_MAX ? TN_CPU_WINDOW_LARGEST : TN_CPU_WINDOW_SMALLEST;
    else if (node->rounding == TN_ROUNDING_FIXED_POINT)
        p.function.formula = TN_CPU_WINDOW_RESCALED_SUM;
    tn_cpu_step step = step_for(plan, node, &p);
    if (!is_extreme(kind) && (p.channels == 1 || !sum_fits(node, (double)length))) {
        step.task = reduce_lines;
        step.count = tn_dims_product(shape, 0, first) * p.channels;
        step.cycles = tn_cpu_product(step.count, (size_t)length / (p.channels == 1 ? 4 : 1) + 50);
    }
    pooling *arguments = add_step(plan, &step, node, &p);
    if (!arguments)
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &arguments->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_quantized_pool_operator = {
    .op = TN_OP_POOL,
    .accepts = accepts_pool,
    .reshape = reshape_pool,
};

const tn_cpu_operator tn_cpu_quantized_reduce_operator = {
    .op = TN_OP_REDUCE,
    .accepts = accepts_reduce,
    .reshape = reshape_reduce,
};
