/* GroupNorm in three steps: each channel's moments over blocks of pixels that fit the cache, their
 * combination into each group's, and the rescaling, with any activation that follows. */
#include "cpu/epilogue.h"
#include "cpu/sequence/rows.h"

enum {
    BLOCK_ELEMENTS = 4096,
    LEAST_PIXELS = 32
};

/* The rows of an image's table, each with one float for every channel. */
enum {
    CENTRES,
    FACTORS,
    SHIFTS,
    FIRST_MOMENTS /* then for each block: its means, and the squares about them */
};

typedef struct group_norm {
    const float *x, *scale, *bias;
    float *y, *tables;
    size_t pixels, channels, groups;
    size_t block_pixels, blocks; /* of an image */
    size_t scale_step, bias_step;
    float epsilon;
    tn_cpu_activation activation;
} group_norm;

typedef struct block {
    size_t start, pixels;
    float *table, *moments;
} block;

static block block_at(const group_norm *g, size_t index) {
    const size_t image = index / g->blocks, place = index % g->blocks;
    const size_t first = place * g->block_pixels;
    float *table = g->tables + image * (FIRST_MOMENTS + 2 * g->blocks) * g->channels;
    return (block){(image * g->pixels + first) * g->channels,
                   tn_cpu_min(g->block_pixels, g->pixels - first), table,
                   table + (FIRST_MOMENTS + 2 * place) * g->channels};
}

TN_INLINE vf32 term(const float *x, size_t lanes, const vf32 *centre) {
    const vf32 element = vf32_load_upto(x, lanes);
    return centre ? (element - *centre) * (element - *centre) : element;
}

/* Over the pixels: the sum of some channels, or of their squares about a centre. */
TN_INLINE vf32 sum_down(const float *x, size_t pixels, size_t stride, size_t lanes,
                        const vf32 *centre) {
    vf32 sum = vf32_zero();
    size_t p = 0;
    for (; lanes >= TN_LANES && p + 4 <= pixels; p += 4) {
        const float *at = x + p * stride;
        sum += (term(at, TN_LANES, centre) + term(at + stride, TN_LANES, centre)) +
               (term(at + 2 * stride, TN_LANES, centre) + term(at + 3 * stride, TN_LANES, centre));
    }
    for (; p < pixels; p++)
        sum += term(x + p * stride, lanes, centre);
    return sum;
}

static void measure(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    const size_t channels = g->channels;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const block b = block_at(g, index);
        for (size_t c = 0; c < channels; c += TN_LANES) {
            const float *x = g->x + b.start + c;
            const vf32 mean = sum_down(x, b.pixels, channels, channels - c, NULL) / (float)b.pixels;
            const vf32 squares = sum_down(x, b.pixels, channels, channels - c, &mean);
            vf32_store_upto(b.moments + c, mean, channels - c);
            vf32_store_upto(b.moments + channels + c, squares, channels - c);
        }
    }
}

/* An item is one group of one image. */
static void combine(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    const size_t channels = g->channels, width = channels / g->groups;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const size_t first = index % g->groups * width;
        const block start = block_at(g, index / g->groups * g->blocks);
        const double guess = start.moments[first], count = (double)(g->pixels * width);
        double sum = 0, squares = 0;
        for (size_t b = 0; b < g->blocks; b++) {
            const float *means = start.moments + 2 * b * channels;
            const double pixels =
                (double)tn_cpu_min(g->block_pixels, g->pixels - b * g->block_pixels);
            for (size_t c = first; c < first + width; c++) {
                const double offset = means[c] - guess;
                sum += pixels * offset;
                squares += means[channels + c] + pixels * offset * offset;
            }
        }
        const double offset = sum / count;
        const double factor = 1 / sqrt(squares / count - offset * offset + g->epsilon);
        for (size_t c = first; c < first + width; c++) {
            start.table[CENTRES * channels + c] = (float)(guess + offset);
            start.table[FACTORS * channels + c] =
                (float)(g->scale ? factor * g->scale[c * g->scale_step] : factor);
            start.table[SHIFTS * channels + c] = g->bias ? g->bias[c * g->bias_step] : 0;
        }
    }
}

TN_INLINE void rescale_vector(float *y, const float *x, const float *table, size_t channels,
                              size_t lanes) {
    const vf32 centred =
        vf32_load_upto(x, lanes) - vf32_load_upto(table + CENTRES * channels, lanes);
    vf32_store_upto(y,
                    vf32_fma(centred, vf32_load_upto(table + FACTORS * channels, lanes),
                             vf32_load_upto(table + SHIFTS * channels, lanes)),
                    lanes);
}

static void rescale(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    const size_t channels = g->channels;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const block b = block_at(g, index);
        const float *x = g->x + b.start;
        float *y = g->y + b.start;
        for (size_t i = 0; i < b.pixels * channels; i += channels) {
            size_t c = 0;
            for (; c + TN_LANES <= channels; c += TN_LANES)
                rescale_vector(y + i + c, x + i + c, b.table + c, channels, TN_LANES);
            if (c < channels)
                rescale_vector(y + i + c, x + i + c, b.table + c, channels, channels - c);
        }
        tn_cpu_finish(&(tn_cpu_epilogue){.after = g->activation},
                      &(tn_cpu_patch){y, channels, 0, 0, b.pixels, channels});
    }
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *next = tn_cpu_sole_consumer(compiler, tn_cpu_result(operation));
    tn_cpu_activation activation;
    if (next && tn_cpu_activation_of(next, &activation)) {
        *(tn_cpu_activation *)operation->data = activation;
        tn_cpu_absorb(compiler, operation, next);
    }
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_group_norm_attrs *attrs = node->attrs;
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const tn_value *scale = tn_cpu_input(plan, node, 1), *bias = tn_cpu_input(plan, node, 2);
    const tn_cpu_lines lines = tn_cpu_lines_of(&x->shape, 1, x->shape.rank - 1);
    group_norm sizes = {
        .pixels = lines.length,
        .channels = lines.inner,
        .groups = attrs->groups > 0 ? (size_t)attrs->groups : lines.inner,
        .block_pixels = tn_cpu_max(BLOCK_ELEMENTS / lines.inner, LEAST_PIXELS),
        .scale_step = scale && tn_value_count(scale) > 1,
        .bias_step = bias && tn_value_count(bias) > 1,
        .epsilon = attrs->epsilon,
        .activation = *(const tn_cpu_activation *)operation->data,
    };
    sizes.blocks = tn_cpu_divide_up(sizes.pixels, sizes.block_pixels);
    const size_t count = tn_value_count(x), blocks = lines.outer * sizes.blocks;
    const size_t table_rows = lines.outer * FIRST_MOMENTS + 2 * blocks;
    const tn_value *tables =
        tn_cpu_temporary(plan, tn_cpu_product(table_rows, sizes.channels * sizeof(float)));
    const tn_cpu_step steps[] = {
        {"group_moments", measure, blocks, count / 2},
        {"group_moments", combine, lines.outer * sizes.groups, blocks * sizes.channels},
        {"group_norm", rescale, blocks,
         count / 4 + tn_cpu_activation_cycles(&sizes.activation, count)},
    };
    for (size_t i = 0; i < TN_LENGTH(steps); i++) {
        const bool last = steps[i].task == rescale;
        if (last)
            tn_cpu_in_place(plan, tn_cpu_result(operation), x);
        group_norm *g = tables ? tn_cpu_add_step(plan, &steps[i], sizeof *g) : NULL;
        if (!g)
            return TN_ERROR_MEMORY;
        *g = sizes;
        tn_cpu_bind(plan, &g->x, x);
        tn_cpu_bind(plan, &g->scale, scale);
        tn_cpu_bind(plan, &g->bias, bias);
        tn_cpu_bind(plan, &g->tables, tables);
        tn_cpu_bind(plan, &g->y, last ? tn_cpu_result(operation) : NULL);
    }
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_group_norm_operator) = {
    .op = TN_OP_GROUP_NORM,
    .accepts = tn_cpu_all_f32,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(tn_cpu_activation),
};
