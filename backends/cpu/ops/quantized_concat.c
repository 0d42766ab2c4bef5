/* A Concat that brings some of its operands to the result's quantization. Each operand is a matrix
 * whose rows become pieces of the result's rows. */
#include "common/loops.h"
#include "cpu/ops/quantized_unary.h"

enum {
    BLOCK = 2048,  /* elements in an item */
    LONG_ROW = 256 /* shorter rows are mapped many at once, and then spread out */
};

/* An item is a block of the operand. */
typedef struct placement {
    const tn_cpu_unary_map *map; /* NULL if the operand is only copied */
    const char *input;
    char *output;
    size_t count, columns;          /* of the operand's elements */
    size_t offset, stride;          /* in the result's elements */
    size_t input_size, output_size; /* of an element */
} placement;

static void place_block(const placement *p, size_t first, size_t count, void *scratch) {
    const char *from = p->input + first * p->input_size;
    const tn_cpu_unary_map *map = p->map;
    size_t from_size = p->input_size;
    if (map && p->columns < LONG_ROW) {
        map->run(map, scratch, from, count);
        map = NULL;
        from = scratch;
        from_size = p->output_size;
    }
    size_t column = first % p->columns, at = first / p->columns * p->stride + p->offset;
    for (; count > 0; column = 0, at += p->stride) {
        const size_t length = tn_cpu_min(p->columns - column, count);
        char *to = p->output + (at + column) * p->output_size;
        if (map)
            map->run(map, to, from, length);
        else
            memcpy(to, from, length * from_size);
        from += length * from_size;
        count -= length;
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const placement p = *(const placement *)arguments;
    for (size_t first = begin * BLOCK; first < end * BLOCK; first += BLOCK)
        place_block(&p, first, tn_cpu_min(p.count - first, BLOCK), scratch);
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
        .count = tn_cpu_divide_up(p->count, BLOCK),
        .cycles =
            tn_cpu_product(p->count / 16, p->map ? p->map->cycles : 1) + p->count / p->columns * 8,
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
    placement p = {.stride = tn_value_count(output) / rows,
                   .output_size = tn_dtype_size(output->dtype)};
    for (size_t i = 0; i < node->input_count; i++, p.offset += p.columns) {
        const tn_value *input = tn_cpu_input(plan, node, i);
        p.map = maps[i].run ? &maps[i] : NULL;
        p.count = tn_value_count(input);
        p.columns = p.count / rows;
        p.input_size = tn_dtype_size(input->dtype);
        if (p.count > 0)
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
