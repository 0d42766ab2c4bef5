/* GroupNorm in three steps: each channel's moments over blocks of pixels that fit the cache, their
 * combination into each group's, and the rescaling, with any activation that follows. */
#include "cpu/kernels/norm.h"
#include "cpu/ops/fusion.h"
#include "cpu/ops/lines.h"

#include <math.h>

enum {
    LEAST_PIXELS = 32 /* in a block */
};

/* The rows of an image's table, each with one float for every channel. */
enum {
    CENTRES,
    FACTORS,
    SHIFTS,
    FIRST_MOMENTS /* then for each block: its means, and the squares about them */
};

typedef struct group_norm {
    const tn_cpu_kernels *kernels;
    const float *x, *scale, *bias;
    float *y, *tables;
    size_t pixels, channels, groups;
    size_t block_pixels, blocks; /* of an image */
    size_t scale_step, bias_step;
    float epsilon;
    tn_cpu_activation activation;
} group_norm;

typedef struct block {
    size_t start;
    tn_cpu_norm_block pixels; /* a row for each, with no result as yet */
    float *table, *moments;
} block;

static block block_at(const group_norm *g, size_t index) {
    const size_t image = index / g->blocks, place = index % g->blocks;
    const size_t first = place * g->block_pixels, start = (image * g->pixels + first) * g->channels;
    float *table = g->tables + image * (FIRST_MOMENTS + 2 * g->blocks) * g->channels;
    return (block){
        .start = start,
        .pixels = {.x = g->x + start,
                   .rows = tn_cpu_min(g->block_pixels, g->pixels - first),
                   .columns = g->channels,
                   .stride = g->channels},
        .table = table,
        .moments = table + (FIRST_MOMENTS + 2 * place) * g->channels,
    };
}

static void measure(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const block b = block_at(g, index);
        g->kernels->norm->column_moments(&b.pixels, b.moments, b.moments + g->channels);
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

static void rescale(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    const size_t channels = g->channels;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        block b = block_at(g, index);
        b.pixels.y = g->y + b.start;
        g->kernels->norm->rescale_columns(&b.pixels, b.table + CENTRES * channels,
                                          b.table + FACTORS * channels,
                                          b.table + SHIFTS * channels);
        const tn_cpu_patch patch = {
            .data = b.pixels.y, .stride = channels, .rows = b.pixels.rows, .columns = channels};
        g->kernels->activation->finish(&(tn_cpu_epilogue){.after = g->activation}, &patch);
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
        .kernels = plan->kernels,
        .pixels = lines.length,
        .channels = lines.inner,
        .groups = attrs->groups > 0 ? (size_t)attrs->groups : lines.inner,
        .block_pixels =
            tn_cpu_max(plan->target->l1 / 2 / sizeof(float) / lines.inner, LEAST_PIXELS),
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
        {.kernel = "group_moments", .task = measure, .count = blocks, .cycles = count / 2},
        {.kernel = "group_moments",
         .task = combine,
         .count = lines.outer * sizes.groups,
         .cycles = blocks * sizes.channels},
        {.kernel = "group_norm",
         .task = rescale,
         .count = blocks,
         .cycles = count / 4 + tn_cpu_activation_cycles(&sizes.activation, count)},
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

const tn_cpu_operator tn_cpu_group_norm_operator = {
    .op = TN_OP_GROUP_NORM,
    .accepts = tn_cpu_all_f32,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(tn_cpu_activation),
};
