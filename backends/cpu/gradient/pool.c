/* PoolGradient. Windows may overlap, so an item of work is a whole image. */
#include "common/taps.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/vector.h"

typedef struct pool_arguments {
    tn_window window;
    bool is_max, count_pads;
    size_t channels, input_pixels, output_pixels; /* of one image */
    const float *x, *dy;
    float *dx;
} pool_arguments;

/* Lists where the window's pixels lie in an image, and counts them. */
static size_t list_taps(const pool_arguments *a, const tn_taps *taps, size_t *offsets) {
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
    return count;
}

TN_INLINE void add_to(float *to, vf32 term, size_t left) {
    vf32_store_upto(to, vf32_load_upto(to, left) + term, left);
}

/* Gives the gradient to the first NaN, or else to the first of the largest. */
static void give_to_largest(const float *x, float *dx, const size_t *offsets, size_t count,
                            vf32 gradient, size_t left) {
    vf32 largest = vf32_load_upto(x + offsets[0], left);
    for (size_t i = 1; i < count; i++)
        largest = vf32_max(largest, vf32_load_upto(x + offsets[i], left));
    for (size_t i = 0; i < count; i++) {
        const vf32 candidate = vf32_load_upto(x + offsets[i], left);
        const vi32 wins = (candidate == largest) | vf32_is_nan(candidate);
        add_to(dx + offsets[i], (vf32)((vi32)gradient & wins), left);
        gradient = (vf32)((vi32)gradient & ~wins);
    }
}

static void spread_window(const pool_arguments *a, size_t pixel, size_t *offsets) {
    tn_taps taps[TN_MAX_SPATIAL];
    const size_t start = tn_taps_of_pixel(&a->window, pixel, taps) * a->input_pixels * a->channels;
    const size_t count = list_taps(a, taps, offsets);
    for (size_t channel = 0; count > 0 && channel < a->channels; channel += TN_LANES) {
        const size_t left = a->channels - channel;
        vf32 gradient = vf32_load_upto(a->dy + pixel * a->channels + channel, left);
        if (a->is_max) {
            give_to_largest(a->x + start + channel, a->dx + start + channel, offsets, count,
                            gradient, left);
            continue;
        }
        gradient /= vf32_splat((float)tn_taps_divisor(taps, a->count_pads));
        for (size_t i = 0; i < count; i++)
            add_to(a->dx + start + channel + offsets[i], gradient, left);
    }
}

static void spread_images(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const size_t image_count = a->input_pixels * a->channels;
    for (size_t image = begin; image < end; image++) {
        memset(a->dx + image * image_count, 0, image_count * sizeof(float));
        for (size_t pixel = 0; pixel < a->output_pixels; pixel++)
            spread_window(a, image * a->output_pixels + pixel, scratch);
    }
}

/* A run cannot be stopped within an image, so vast windows are left to the interpreter. */
static bool accepts(const tn_node *node) {
    const tn_ints kernel = ((const tn_pool_attrs *)node->attrs)->kernel;
    size_t taps = 1;
    for (size_t i = 0; i < kernel.count; i++)
        taps = tn_cpu_product(taps, (size_t)kernel.items[i]);
    return !tn_node_is_quantized(node) && taps <= 4096;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_pool_attrs *attrs = node->attrs;
    const tn_value *x = tn_cpu_input(plan, node, 0), *dy = tn_cpu_input(plan, node, 1);
    const tn_window window = tn_window_resolve(node, &x->shape, NULL, &dy->shape);
    const size_t images = (size_t)x->shape.dims[0],
                 channels = (size_t)x->shape.dims[x->shape.rank - 1];
    size_t most_taps = 1;
    for (size_t i = 0; i < TN_MAX_SPATIAL; i++)
        most_taps *= tn_cpu_min((size_t)window.axes[i].kernel, (size_t)window.axes[i].input);
    const tn_cpu_step step = {"pool_gradient", spread_images, images,
                              tn_cpu_product(tn_value_count(dy), most_taps) / 2,
                              tn_cpu_product(most_taps, sizeof(size_t))};
    pool_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (pool_arguments){window,
                          attrs->kind == TN_POOL_MAX,
                          attrs->count_pads,
                          channels,
                          tn_value_count(x) / images / channels,
                          tn_value_count(dy) / images / channels};
    tn_cpu_bind(plan, &a->x, a->is_max ? x : NULL);
    tn_cpu_bind(plan, &a->dy, dy);
    tn_cpu_bind(plan, &a->dx, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_pool_gradient_operator) = {
    .op = TN_OP_POOL_GRADIENT,
    .accepts = accepts,
    .reshape = reshape,
};
