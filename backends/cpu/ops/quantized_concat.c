/* A Concat that brings some of its operands to the result's quantization. Each operand is a matrix
 * whose rows become pieces of the result's rows. */
#include "common/loops.h"
#include "cpu/kernels/copy.h"
#include "cpu/ops/quantized_unary.h"

enum {
    BLOCK = 2048,  /* the most elements in an item */
    LONG_ROW = 256 /* shorter rows are mapped many at once, and then spread out */
};

typedef struct placement {
    const tn_cpu_unary_map *map; /* NULL if the operand is only copied */
    tn_cpu_copier *copy;
    const char *input;
    char *output;
    size_t rows, columns;
    size_t offset, stride;          /* in the result's elements */
    size_t input_size, output_size; /* of an element */
} placement;

static void place_rows(const placement *p, size_t row, size_t rows, size_t column, size_t columns,
                       void *scratch) {
    const char *from = p->input + (row * p->columns + column) * p->input_size;
    char *to = p->output + (row * p->stride + p->offset + column) * p->output_size;
    if (p->map && rows == 1) {
        p->map->run(p->map, to, from, columns);
        return;
    }
    if (p->map) {
        p->map->run(p->map, scratch, from, rows * columns);
        from = scratch;
    }
    const tn_cpu_copy_tile tile = {
        .rows = 1,
        .columns = (ptrdiff_t)rows,
        .to_column = (ptrdiff_t)(p->stride * p->output_size),
        .from_column = (ptrdiff_t)(columns * p->output_size),
        .unit = columns * p->output_size,
    };
    p->copy(&tile, to, from);
}

static size_t block_rows(const placement *p) {
    return p->columns < LONG_ROW ? BLOCK / p->columns : 1;
}

static size_t row_blocks(const placement *p) {
    return tn_cpu_divide_up(p->columns, BLOCK);
}

/* An item is some short rows, or a piece of a long one. */
static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const placement *p = arguments;
    const size_t rows = block_rows(p), across = row_blocks(p);
    for (size_t item = begin; item < end; item++) {
        const size_t row = item / across * rows, column = item % across * BLOCK;
        place_rows(p, row, tn_cpu_min(p->rows - row, rows), column,
                   tn_cpu_min(p->columns - column, BLOCK), scratch);
    }
}

static bool keeps_its_numbers(const tn_value *input, const tn_value *output) {
    const tn_affine from = tn_affine_of(input), to = tn_affine_of(output);
    return input->dtype == output->dtype && tn_affine_same(&from, &to);
}

static bool accepts(const tn_node *node) {
    bool rescales = false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || !tn_is_per_tensor(node->inputs[i]))
            return false;
        rescales |= !keeps_its_numbers(node->inputs[i], node->outputs[0]);
    }
    return rescales && tn_is_per_tensor(node->outputs[0]);
}

typedef struct concat {
    tn_cpu_unary_map *maps; /* for each operand; one that keeps its numbers has no `run` */
} concat;

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    concat *c = operation->data;
    c->maps = tn_cpu_allocate(compiler, node->input_count, sizeof *c->maps);
    if (!c->maps)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_unary function = tn_unary_of_concat(node, i);
        if (!keeps_its_numbers(node->inputs[i], node->outputs[0]))
            TN_TRY(tn_cpu_unary_map_init(compiler, &c->maps[i], &function, node->inputs[i]));
    }
    return TN_OK;
}

static tn_status add_placement(tn_cpu_plan *plan, const placement *p, const tn_value *output,
                               const tn_value *input) {
    const tn_cpu_step step = {
        .kernel = "int8_concat",
        .task = run,
        .count = tn_cpu_divide_up(p->rows, block_rows(p)) * row_blocks(p),
        .cycles =
            tn_cpu_product(p->rows * p->columns / 16, p->map ? p->map->cycles : 1) + p->rows * 2,
        .scratch = BLOCK * p->output_size,
    };
    placement *arguments = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = *p;
    tn_cpu_bind(plan, &arguments->input, input);
    tn_cpu_bind(plan, &arguments->output, output);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_cpu_unary_map *maps = ((const concat *)operation->data)->maps;
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const int32_t rank = output->shape.rank;
    const int32_t axis = tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis, rank);
    const size_t rows = tn_dims_product(&output->shape, 0, axis);
    placement p = {.copy = plan->kernels->copy->copy,
                   .rows = rows,
                   .stride = tn_value_count(output) / rows,
                   .output_size = tn_dtype_size(output->dtype)};
    for (size_t i = 0; i < node->input_count; i++, p.offset += p.columns) {
        const tn_value *input = tn_cpu_input(plan, node, i);
        p.map = maps[i].run ? &maps[i] : NULL;
        p.columns = tn_value_count(input) / rows;
        p.input_size = tn_dtype_size(input->dtype);
        if (p.columns > 0)
            TN_TRY(add_placement(plan, &p, output, input));
    }
    return TN_OK;
}

const tn_cpu_operator tn_cpu_quantized_concat_operator = {
    .op = TN_OP_CONCAT,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(concat),
};
