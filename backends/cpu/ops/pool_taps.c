/* The f32 pools that go through a list of each window's taps: a maximum with its indices, and
 * PoolGradient. */
#include "common/taps.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/reduce.h"

#include <math.h>

enum {
    MOST_TAPS = 4096 /* since a run cannot be stopped within an image of a gradient */
};

typedef struct pool_arguments {
    const tn_cpu_reduce_kernels *kernels;
    tn_window window;
    bool count_pads;
    size_t channels, input_pixels, output_pixels; /* of one image */
    size_t most_taps;
    const float *x, *dy; /* `x` is NULL for the gradient of an average */
    float *y, *dx;
    int64_t *indices;
} pool_arguments;

/* Lists where the window's pixels lie in an image. */
static tn_cpu_window_taps list_taps(const pool_arguments *a, const tn_taps *taps, size_t *offsets) {
    const tn_window_axis *axes = a->window.axes;
    size_t count = 0;
    for (int64_t z = 0; z < taps[0].count; z++) {
        for (int64_t y = 0; y < taps[1].count; y++) {
            const int64_t line = (taps[0].first + z * axes[0].dilation) * axes[1].input +
                                 taps[1].first + y * axes[1].dilation;
            for (int64_t x = 0; x < taps[2].count; x++)
                offsets[count++] =
                    (size_t)(line * axes[2].input + taps[2].first + x * axes[2].dilation) *
                    a->channels;
        }
    }
    return (tn_cpu_window_taps){.offsets = offsets, .count = count, .channels = a->channels};
}

static bool has_few_taps(const tn_node *node, size_t most) {
    const tn_ints kernel = ((const tn_pool_attrs *)node->attrs)->kernel;
    size_t taps = 1;
    for (size_t i = 0; i < kernel.count; i++)
        taps = tn_cpu_product(taps, (size_t)kernel.items[i]);
    return taps <= most;
}

/* Completes the step with its cost, and with scratch for a list of taps. */
static pool_arguments *add_step(tn_cpu_plan *plan, const tn_node *node, const tn_value *pooled,
                                tn_cpu_step step) {
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const size_t images = (size_t)x->shape.dims[0];
    const size_t channels = (size_t)x->shape.dims[x->shape.rank - 1];
    pool_arguments wanted = {
        .kernels = plan->kernels->reduce,
        .window = tn_window_resolve(node, &x->shape, NULL, &pooled->shape),
        .count_pads = ((const tn_pool_attrs *)node->attrs)->count_pads,
        .channels = channels,
        .input_pixels = tn_value_count(x) / images / channels,
        .output_pixels = tn_value_count(pooled) / images / channels,
        .most_taps = 1,
    };
    for (size_t i = 0; i < TN_MAX_SPATIAL; i++)
        wanted.most_taps *=
            tn_cpu_min((size_t)wanted.window.axes[i].kernel, (size_t)wanted.window.axes[i].input);
    step.cycles = tn_cpu_product(tn_value_count(pooled), wanted.most_taps) / 2;
    step.scratch += tn_cpu_product(wanted.most_taps, sizeof(size_t));
    pool_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (a)
        *a = wanted;
    return a;
}

/* ---- A maximum with its indices ---- */

static void index_pixels(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    size_t *offsets = scratch;
    uint32_t *winners = (uint32_t *)(offsets + a->most_taps);
    for (size_t pixel = begin; pixel < end; pixel++) {
        tn_taps taps[TN_MAX_SPATIAL];
        const size_t start =
            tn_taps_of_pixel(&a->window, pixel, taps) * a->input_pixels * a->channels;
        const tn_cpu_window_taps window = list_taps(a, taps, offsets);
        float *y = a->y + pixel * a->channels;
        int64_t *indices = a->indices + pixel * a->channels;
        if (window.count > 0)
            a->kernels->find_largest(&window, a->x + start, y, winners);
        for (size_t i = 0; i < window.count; i++)
            offsets[i] /= a->channels;
        for (size_t c = 0; c < window.channels; c++) {
            indices[c] = window.count > 0 ? (int64_t)offsets[winners[c]] : -1;
            if (window.count == 0)
                y[c] = -INFINITY;
        }
    }
}

static bool accepts_indexed(const tn_node *node) {
    return node->output_count == 2 && tn_cpu_is_f32(node->inputs[0]) &&
           tn_cpu_is_f32(node->outputs[0]) && !tn_node_activation(node) &&
           has_few_taps(node, INT32_MAX);
}

static tn_status reshape_indexed(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *y = tn_cpu_resolved(plan, node->outputs[0]);
    const size_t channels = (size_t)y->shape.dims[y->shape.rank - 1];
    pool_arguments *a =
        add_step(plan, node, y,
                 (tn_cpu_step){.kernel = "pool_with_indices",
                               .task = index_pixels,
                               .count = tn_value_count(y) / channels,
                               .scratch = tn_cpu_product(channels, sizeof(uint32_t))});
    if (!a)
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->x, node->inputs[0]);
    tn_cpu_bind(plan, &a->y, y);
    tn_cpu_bind(plan, &a->indices, node->outputs[1]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_indexed_pool_operator = {
    .op = TN_OP_POOL,
    .accepts = accepts_indexed,
    .reshape = reshape_indexed,
};

/* ---- PoolGradient. Windows may overlap, so an item is a whole image. ---- */

static void spread_images(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const size_t image_count = a->input_pixels * a->channels;
    for (size_t image = begin; image < end; image++) {
        float *dx = memset(a->dx + image * image_count, 0, image_count * sizeof(float));
        for (size_t i = 0; i < a->output_pixels; i++) {
            const size_t pixel = image * a->output_pixels + i;
            tn_taps taps[TN_MAX_SPATIAL];
            tn_taps_of_pixel(&a->window, pixel, taps);
            const tn_cpu_window_taps window = list_taps(a, taps, scratch);
            if (window.count > 0)
                a->kernels->add_gradient(&window, a->x ? a->x + image * image_count : NULL,
                                         a->dy + pixel * a->channels,
                                         (float)tn_taps_divisor(taps, a->count_pads), dx);
        }
    }
}

static bool accepts_gradient(const tn_node *node) {
    return !tn_node_is_quantized(node) && has_few_taps(node, MOST_TAPS);
}

static tn_status reshape_gradient(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *dy = tn_cpu_input(plan, node, 1);
    pool_arguments *a = add_step(plan, node, dy,
                                 (tn_cpu_step){.kernel = "pool_gradient",
                                               .task = spread_images,
                                               .count = (size_t)dy->shape.dims[0]});
    if (!a)
        return TN_ERROR_MEMORY;
    if (((const tn_pool_attrs *)node->attrs)->kind == TN_POOL_MAX)
        tn_cpu_bind(plan, &a->x, node->inputs[0]);
    tn_cpu_bind(plan, &a->dy, dy);
    tn_cpu_bind(plan, &a->dx, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_pool_gradient_operator = {
    .op = TN_OP_POOL_GRADIENT,
    .accepts = accepts_gradient,
    .reshape = reshape_gradient,
};
