/* Quantized operators of one operand: by a table of results, or by a kernel if they are straight
 * lines, or else an element at a time. */
#include "cpu/ops/quantized_unary.h"

#include <math.h>

enum {
    BLOCK = 256,       /* elements in an item */
    LEAST_TABLED = 512 /* fewer elements of 16 bits do not pay for a table */
};

static void look_up_bytes(const tn_cpu_unary_map *map, void *to, const void *from, size_t count) {
    map->kernels->look_up(map->table, to, from, count);
}

static void look_up_wide(const tn_cpu_unary_map *map, void *to, const void *from, size_t count) {
    const uint16_t *table = map->table, *halves = from;
    const uint8_t *bytes = from;
    if (map->ramp.input.size == 1) {
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = table[bytes[i]];
    } else if (map->ramp.output.size == 1) {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = (uint8_t)table[halves[i]];
    } else {
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = table[halves[i]];
    }
}

static void run_ramp(const tn_cpu_unary_map *map, void *to, const void *from, size_t count) {
    map->kernels->ramp(&map->ramp, to, from, count);
}

static void apply_each(const tn_cpu_unary_map *map, void *to, const void *from, size_t count) {
    const tn_unary *function = &map->function;
    for (size_t i = 0; i < count; i++)
        tn_stored_set(map->ramp.output.dtype, to, i,
                      function->apply(function, tn_stored_get(map->ramp.input.dtype, from, i)));
}

/* Whether the function is a ramp, which this completes. */
static bool find_ramp(const tn_unary *function, tn_cpu_ramp *ramp) {
    const tn_node *node = function->node;
    ramp->rounding = node->rounding;
    ramp->above = ramp->below = function->multiplier;
    ramp->slope = 1;
    ramp->low = -INFINITY;
    ramp->high = INFINITY;
    switch (node->op) {
    case TN_OP_CONCAT:
        return node->rounding == TN_ROUNDING_HALF_EVEN;
    case TN_OP_QUANTIZE:
        break;
    case TN_OP_RELU:
        ramp->low = 0;
        break;
    case TN_OP_CLIP:
        ramp->low = ((const tn_clip_attrs *)node->attrs)->min;
        ramp->high = ((const tn_clip_attrs *)node->attrs)->max;
        break;
    case TN_OP_LEAKY_RELU:
        ramp->slope = ((const tn_leaky_relu_attrs *)node->attrs)->alpha;
        ramp->below = function->second_multiplier;
        break;
    default:
        return false;
    }
    return ramp->above.value >= 0 && ramp->below.value >= 0;
}

void tn_cpu_unary_map_init_table(tn_cpu_compiler *compiler, tn_cpu_unary_map *map,
                                 uint8_t table[256]) {
    map->kernels = compiler->target->isa->kernels->quantized_map;
    map->kernels->prepare_table(table);
    map->table = table;
    map->run = look_up_bytes;
    map->cycles = 4;
    map->ramp.input.size = map->ramp.output.size = 1;
}

static tn_status tabulate(tn_cpu_compiler *compiler, tn_cpu_unary_map *map) {
    const tn_cpu_storage *input = &map->ramp.input;
    const bool is_narrow = input->size == 1 && map->ramp.output.size == 1;
    const size_t entries = (size_t)1 << 8 * input->size;
    void *table = tn_cpu_allocate_raw(compiler, entries, is_narrow ? 1 : 2);
    if (!table)
        return TN_ERROR_MEMORY;
    for (int32_t stored = input->affine.min; stored <= input->affine.max; stored++) {
        const int32_t result = map->function.apply(&map->function, stored);
        if (is_narrow)
            ((uint8_t *)table)[(uint8_t)stored] = (uint8_t)result;
        else
            ((uint16_t *)table)[(size_t)stored % entries] = (uint16_t)result;
    }
    map->table = table;
    map->run = look_up_wide;
    map->cycles = 24;
    if (is_narrow)
        tn_cpu_unary_map_init_table(compiler, map, table);
    return TN_OK;
}

tn_status tn_cpu_unary_map_init(tn_cpu_compiler *compiler, tn_cpu_unary_map *map,
                                const tn_unary *function, const tn_value *input) {
    *map = (tn_cpu_unary_map){
        .run = apply_each,
        .cycles = 240,
        .kernels = compiler->target->isa->kernels->quantized_map,
        .function = *function,
        .ramp = {.input = tn_cpu_storage_of(input),
                 .output = tn_cpu_storage_with(function->node->outputs[0], function->output)},
    };
    const size_t input_size = map->ramp.input.size, output_size = map->ramp.output.size;
    if (input_size > 2 || output_size > 2)
        return TN_OK;
    if (input_size + output_size > 2 && find_ramp(function, &map->ramp)) {
        map->run = run_ramp;
        map->cycles = 16;
        return TN_OK;
    }
    if (input_size == 1)
        return tabulate(compiler, map);
    int32_t *knots = tn_cpu_allocate_raw(compiler, TN_CURVE_KNOTS, sizeof *knots);
    if (!knots)
        return TN_ERROR_MEMORY;
    tn_unary_tabulate(&map->function, knots);
    const int64_t count = tn_shape_count(&input->shape);
    return count >= 0 && count < LEAST_TABLED ? TN_OK : tabulate(compiler, map);
}

typedef struct mapping {
    const tn_cpu_unary_map *map;
    const char *input;
    char *output;
    size_t count;
} mapping;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const mapping *m = arguments;
    const tn_cpu_unary_map *map = m->map;
    const size_t first = begin * BLOCK;
    (void)scratch;
    map->run(map, m->output + first * map->ramp.output.size,
             m->input + first * map->ramp.input.size, tn_cpu_min(end * BLOCK, m->count) - first);
}

tn_status tn_cpu_add_unary_map(tn_cpu_plan *plan, const tn_cpu_unary_map *map,
                               const tn_value *output, const tn_value *input) {
    const size_t count = tn_value_count(tn_cpu_resolved(plan, input));
    const tn_cpu_step step = {
        .kernel = map->table ? "int8_lookup" : "int8_unary",
        .task = run,
        .count = tn_cpu_divide_up(count, BLOCK),
        .cycles = tn_cpu_product(count / 16, map->cycles),
    };
    tn_cpu_in_place(plan, output, input);
    mapping *m = tn_cpu_add_step(plan, &step, sizeof *m);
    if (!m)
        return TN_ERROR_MEMORY;
    *m = (mapping){.map = map, .count = count};
    tn_cpu_bind(plan, &m->input, input);
    tn_cpu_bind(plan, &m->output, output);
    return TN_OK;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_unary function = tn_unary_of(node);
    return tn_cpu_unary_map_init(compiler, operation->data, &function, node->inputs[0]);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    return tn_cpu_add_unary_map(plan, operation->data, node->outputs[0], node->inputs[0]);
}

const tn_cpu_operator tn_cpu_quantized_unary_operator = {
    .accepts = tn_unary_accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(tn_cpu_unary_map),
};
