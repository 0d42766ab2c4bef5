/* Element-wise nodes that depend on one 8-bit value, however many they are, as one table. */
#include "common/quant/binary.h"
#include "cpu/ops/quantized_unary.h"

enum {
    LONGEST_CHAIN = 8
};

typedef struct lookup {
    uint8_t table[256];
    tn_cpu_unary_map map;
    const tn_value *input;
} lookup;

/* The input and each node's result, as a byte for each byte of the input. */
typedef struct chain {
    size_t count;
    const tn_value *values[LONGEST_CHAIN + 1];
    uint32_t uses_left[LONGEST_CHAIN + 1];
    uint8_t tables[LONGEST_CHAIN + 1][256];
} chain;

static bool is_one_number(const tn_value *value) {
    return tn_cpu_is_constant(value) && tn_shape_count(&value->shape) == 1;
}

static bool is_tabular(const tn_node *node) {
    if (!tn_unary_accepts(node) && !tn_binary_accepts(node))
        return false;
    return tn_cpu_is_8_bits(node->inputs[0]) &&
           tn_cpu_is_8_bits(node->inputs[node->input_count - 1]) &&
           tn_cpu_is_8_bits(node->outputs[0]);
}

static bool accepts(const tn_node *node) {
    return is_tabular(node) && (node->inputs[0] == node->inputs[node->input_count - 1] ||
                                is_one_number(node->inputs[0]) || is_one_number(node->inputs[1]));
}

/* `count` if it is not there. */
static size_t find(const chain *c, const tn_value *value) {
    size_t index = 0;
    while (index < c->count && c->values[index] != value)
        index++;
    return index;
}

static bool continues(const chain *c, const tn_node *node) {
    if (!node || c->count > LONGEST_CHAIN || !is_tabular(node))
        return false;
    bool is_linked = false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (find(c, node->inputs[i]) < c->count)
            is_linked = true;
        else if (!is_one_number(node->inputs[i]))
            return false;
    }
    return is_linked;
}

static void extend(chain *c, const tn_node *node) {
    const uint8_t *operands[2];
    size_t strides[2];
    for (size_t i = 0; i < node->input_count; i++) {
        const size_t index = find(c, node->inputs[i]);
        strides[i] = index < c->count;
        operands[i] = strides[i] ? c->tables[index] : node->inputs[i]->data;
        if (strides[i])
            c->uses_left[index]--;
    }
    uint8_t *table = c->tables[c->count];
    const tn_dtype dtype = node->inputs[0]->dtype;
    if (node->input_count == 1) {
        const tn_unary unary = tn_unary_of(node);
        for (size_t i = 0; i < 256; i++)
            table[i] = (uint8_t)unary.apply(&unary, tn_stored_get(dtype, operands[0], i));
    } else {
        const tn_binary binary = tn_binary_of(node);
        for (size_t i = 0; i < 256; i++)
            table[i] = (uint8_t)binary.apply(
                &binary, tn_stored_get(dtype, operands[0], i * strides[0]),
                tn_stored_get(node->inputs[1]->dtype, operands[1], i * strides[1]));
    }
    c->uses_left[c->count] = node->outputs[0]->use_count;
    c->values[c->count++] = node->outputs[0];
}

/* Whether nothing outside the chain reads a result but the last. */
static bool is_closed(const chain *c) {
    for (size_t i = 1; i + 1 < c->count; i++)
        if (c->uses_left[i] != 0)
            return false;
    return true;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    lookup *l = operation->data;
    l->input = node->inputs[is_one_number(node->inputs[0]) ? node->input_count - 1 : 0];
    chain c = {.count = 1, .values = {l->input}};
    for (size_t i = 0; i < 256; i++)
        c.tables[0][i] = (uint8_t)i;
    size_t length = 0;
    for (; continues(&c, node); node = tn_cpu_next_node(compiler, node)) {
        extend(&c, node);
        length = is_closed(&c) ? c.count - 1 : length;
    }
    for (size_t i = 2; i <= length; i++)
        tn_cpu_absorb(compiler, operation, c.values[i]->producer);
    memcpy(l->table, c.tables[length], sizeof l->table);
    tn_cpu_unary_map_init_table(compiler, &l->map, l->table);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const lookup *l = operation->data;
    return tn_cpu_add_unary_map(plan, &l->map, tn_cpu_result(operation), l->input);
}

const tn_cpu_operator tn_cpu_quantized_chain_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(lookup),
};
