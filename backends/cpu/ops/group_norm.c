/* GroupNorm in three steps: each channel's moments over blocks of pixels that fit the cache, their
 * combination into each group's, and the rescaling, with any activation that follows. */
#include "cpu/kernels/norm.h"
#include "cpu/ops/fusion.h"
#include "cpu/ops/lines.h"

#include <math.h>

enum {
    LEAST_ROWS = 32,   /* in a block */
    LEAST_COLUMNS = 64 /* that pixels of few channels are joined into */
};

/* The rows of an image's table, each with one float for every column. */
enum {
    CENTRES,
    FACTORS,
    SHIFTS,
    FIRST_MOMENTS /* then for each block: its means, and the squares about them */
};

/* An image is a matrix with one or more whole pixels in a row. If its last row is not full, that
 * is a block of its own. */
typedef struct group_norm {
    const tn_cpu_kernels *kernels;
    const float *x, *scale, *bias;
    float *y, *tables;
    size_t size, channels, groups; /* of an image */
    size_t rows, columns, block_rows, blocks;
    size_t scale_step, bias_step;
    float epsilon;
    tn_cpu_activation activation;
} group_norm;

typedef struct block {
    size_t start;
    tn_cpu_norm_block part; /* with no result as yet */
    float *table, *moments;
} block;

static block block_at(const group_norm *g, size_t image, size_t place) {
    const size_t first = tn_cpu_min(place * g->block_rows, g->rows);
    const size_t start = image * g->size + first * g->columns;
    float *table = g->tables + image * (FIRST_MOMENTS + 2 * g->blocks) * g->columns;
    return (block){
        .start = start,
        .part = {.x = g->x + start,
                 .rows = first < g->rows ? tn_cpu_min(g->block_rows, g->rows - first) : 1,
                 .columns = first < g->rows ? g->columns : g->size - first * g->columns,
                 .stride = g->columns},
        .table = table,
        .moments = table + (FIRST_MOMENTS + 2 * place) * g->columns,
    };
}

static void measure(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const block b = block_at(g, index / g->blocks, index % g->blocks);
        g->kernels->norm->column_moments(&b.part, b.moments, b.moments + g->columns);
    }
}

/* An item is one group of one image. */
static void combine(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    const size_t columns = g->columns, width = g->channels / g->groups, size = g->size / g->groups;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const size_t image = index / g->groups, first = index % g->groups * width;
        const block start = block_at(g, image, 0);
        const double guess = start.moments[first];
        double sum = 0, squares = 0;
        for (size_t place = 0; place < g->blocks; place++) {
            const block b = block_at(g, image, place);
            for (size_t pixel = first; pixel < b.part.columns; pixel += g->channels) {
                for (size_t c = pixel; c < pixel + width; c++) {
                    const double offset = b.moments[c] - guess, rows = (double)b.part.rows;
                    sum += rows * offset;
                    squares += b.moments[columns + c] + rows * offset * offset;
                }
            }
        }
        const double offset = sum / (double)size;
        const double factor = 1 / sqrt(squares / (double)size - offset * offset + g->epsilon);
        for (size_t c = first; c < first + width; c++) {
            for (float *at = start.table + c; at < start.table + columns; at += g->channels) {
                at[CENTRES * columns] = (float)(guess + offset);
                at[FACTORS * columns] =
                    (float)(g->scale ? factor * g->scale[c * g->scale_step] : factor);
                at[SHIFTS * columns] = g->bias ? g->bias[c * g->bias_step] : 0;
            }
        }
    }
}

static void rescale(const void *arguments, size_t begin, size_t end, void *scratch) {
    const group_norm *g = arguments;
    const size_t columns = g->columns;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        block b = block_at(g, index / g->blocks, index % g->blocks);
        b.part.y = g->y + b.start;
        g->kernels->norm->rescale_columns(&b.part, b.table + CENTRES * columns,
                                          b.table + FACTORS * columns, b.table + SHIFTS * columns);
        const tn_cpu_patch pixels = {.data = b.part.y,
                                     .stride = g->channels,
                                     .rows = b.part.rows * b.part.columns / g->channels,
                                     .columns = g->channels};
        g->kernels->activation->finish(&(tn_cpu_epilogue){.after = g->activation}, &pixels);
    }
}

/* Joins pixels until they fill whole vectors, if there are enough to leave a block of rows. */
static size_t columns_for(size_t channels, size_t size, size_t lanes) {
    size_t columns = channels;
    while (channels < 2 * lanes && (columns % lanes != 0 || columns < LEAST_COLUMNS) &&
           2 * columns * LEAST_ROWS <= size)
        columns *= 2;
    return columns;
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
        .size = lines.length * lines.inner,
        .channels = lines.inner,
        .groups = attrs->groups > 0 ? (size_t)attrs->groups : lines.inner,
        .scale_step = scale && tn_value_count(scale) > 1,
        .bias_step = bias && tn_value_count(bias) > 1,
        .epsilon = attrs->epsilon,
        .activation = *(const tn_cpu_activation *)operation->data,
    };
    sizes.columns = columns_for(sizes.channels, sizes.size, plan->kernels->lanes);
    sizes.rows = sizes.size / sizes.columns;
    sizes.block_rows = tn_cpu_max(plan->target->l1 / 2 / sizeof(float) / sizes.columns, LEAST_ROWS);
    sizes.blocks =
        tn_cpu_divide_up(sizes.rows, sizes.block_rows) + (sizes.size % sizes.columns > 0);
    const size_t count = tn_value_count(x), blocks = lines.outer * sizes.blocks;
    const size_t table_rows = lines.outer * FIRST_MOMENTS + 2 * blocks;
    const tn_value *tables =
        tn_cpu_temporary(plan, tn_cpu_product(table_rows, sizes.columns * sizeof(float)));
    const tn_cpu_step steps[] = {
        {.kernel = "group_moments", .task = measure, .count = blocks, .cycles = count / 2},
        {.kernel = "group_moments",
         .task = combine,
         .count = lines.outer * sizes.groups,
         .cycles = blocks * sizes.columns},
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
