/* Copies a graph in another order, and spoils a few of its nodes on the way, so that each pattern
 * also comes as a near miss, with extreme constants, and with readers of its inner values. */
#include "random.h"

#include "base/number.h"
#include "passes/match.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct copier {
    tn_builder *builder;
    const tn_graph *graph;
    const tn_value **copies; /* by id; NULL until it is made */
} copier;

double random_extreme(void) {
    static const double numbers[] = {0,    1,       1e-40, 1e-30,    1e-9,     1e9,
                                     1e30, FLT_MAX, NAN,   INFINITY, INFINITY, 0};
    return numbers[random_below(TN_LENGTH(numbers))] * (random_below(2) ? 1 : -1);
}

static const tn_value *copy_constant(copier *c, const tn_value *constant, const void *data) {
    const tn_type type = tn_value_type(constant);
    return tn_builder_constant(c->builder, NULL, &type, data, tn_value_bytes(constant));
}

static const tn_value *spoil_constant(copier *c, const tn_value *constant) {
    void *data = test_keep(malloc(tn_value_bytes(constant)), free);
    const size_t index = (size_t)random_below((int64_t)tn_value_count(constant));
    const double number = tn_load_number(TN_F32, constant->data, index);
    memcpy(data, constant->data, tn_value_bytes(constant));
    tn_store_number(TN_F32, data, index, random_below(3) ? random_extreme() : number * 1.01);
    return copy_constant(c, constant, data);
}

/* Another value that could stand in its place; itself if there is none. */
static const tn_value *look_alike(const copier *c, const tn_value *value) {
    const uint32_t count = c->graph->value_count, first = (uint32_t)random_below(count);
    for (uint32_t i = 0; i < count; i++) {
        const tn_value *other = c->copies[(first + i) % count];
        if (other && other != value && tn_same_elements(other, value) &&
            tn_shape_equal(&other->shape, &value->shape))
            return other;
    }
    return value;
}

static void swap_operands(const tn_value **inputs, size_t count) {
    const tn_value *last = inputs[count - 1];
    inputs[count - 1] = inputs[count - 2];
    inputs[count - 2] = last;
}

static void spoil(copier *c, tn_node_spec *spec, const tn_value **inputs, void *attrs) {
    const tn_value **operand = &inputs[random_below((int64_t)spec->input_count)];
    int32_t *activation = tn_activation_field(spec->op, attrs);
    const int32_t kind = random_below(6);
    if (tn_op_describe(spec->op)->shape_inputs >> (operand - inputs) & 1)
        return; /* a Resize by 1e9 would take all memory */
    if (kind == 0 && spec->input_count >= 2 &&
        (tn_op_describe(spec->op)->traits & TN_TRAIT_ELEMENTWISE))
        swap_operands(inputs, spec->input_count);
    else if (kind == 1 && spec->op >= TN_OP_ADD && spec->op <= TN_OP_DIV)
        spec->op = (tn_op)(TN_OP_ADD + random_below(4));
    else if (kind == 2 && activation)
        *activation = 1 + random_below(3);
    else if (tn_is_f32(*operand) && tn_is_constant(*operand) && tn_value_count(*operand) > 0)
        *operand = spoil_constant(c, *operand);
    else if (tn_is_f32(*operand))
        *operand = look_alike(c, *operand);
}

static void copy_node(copier *c, const tn_node *node, bool spoilt) {
    const tn_value *inputs[8];
    tn_type types[4];
    int64_t attrs[32];
    tn_node_spec spec = {.size = sizeof spec,
                         .op = node->op,
                         .rounding = node->rounding,
                         .attrs = node->attrs ? attrs : NULL,
                         .attrs_size = tn_op_describe(node->op)->attrs_size,
                         .inputs = inputs,
                         .input_count = node->input_count,
                         .output_count = node->output_count,
                         .output_types = types};
    if (node->attrs)
        memcpy(attrs, node->attrs, spec.attrs_size);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? c->copies[node->inputs[i]->id] : NULL;
    for (size_t i = 0; i < node->output_count; i++)
        types[i] = tn_value_type(node->outputs[i]);
    if ((node->op == TN_OP_ADD || node->op == TN_OP_MUL) && random_below(3) == 0)
        swap_operands(inputs, 2);
    if (spoilt)
        spoil(c, &spec, inputs, attrs);
    const tn_value *first = tn_builder_node(c->builder, &spec);
    for (size_t i = 0; i < node->output_count; i++)
        c->copies[node->outputs[i]->id] = first->producer ? first->producer->outputs[i] : first;
}

static bool is_ready(const copier *c, const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !c->copies[node->inputs[i]->id])
            return false;
    return !c->copies[node->outputs[0]->id];
}

/* A Shape does not count, since it keeps no node from being dropped, and so no error. */
static bool has_reader(const copier *c, const tn_value *value) {
    uint32_t readers = value->use_count;
    for (size_t i = 0; i < c->graph->value_count; i++) {
        const tn_node *measure = tn_source_if(c->copies[i], TN_OP_SHAPE);
        readers -= measure && measure->inputs[0] == value;
    }
    return readers > 0;
}

/* NULL if what was spoilt left no valid graph. */
static tn_model *try_variant(const tn_graph *graph, int32_t spoilt) {
    copier c = {test_builder(), graph,
                test_keep(calloc(graph->value_count, sizeof(tn_value *)), free)};
    for (size_t i = 0; i < graph->input_count; i++) {
        const tn_type type = tn_value_type(graph->inputs[i]);
        c.copies[graph->inputs[i]->id] = tn_builder_input(c.builder, NULL, &type);
    }
    for (size_t i = 0; i < graph->value_count; i++)
        if (tn_is_constant(graph->values[i]))
            c.copies[i] = copy_constant(&c, graph->values[i], graph->values[i]->data);
    for (size_t left = graph->node_count; left > 0; left--) {
        size_t n = (size_t)random_below(graph->node_count);
        while (!is_ready(&c, graph->nodes[n]))
            n = (n + 1) % graph->node_count;
        copy_node(&c, graph->nodes[n], random_below(graph->node_count) < spoilt);
    }
    for (size_t n = 0; n < graph->node_count; n++) {
        const tn_value *value = c.copies[graph->nodes[n]->outputs[0]->id];
        if (!has_reader(&c, value) || random_below(4 * (int64_t)graph->node_count) == 0)
            tn_builder_output(c.builder, NULL, value);
    }
    if (graph->node_count == 0)
        tn_builder_output(c.builder, NULL, c.copies[graph->outputs[0]->id]);
    tn_model *model;
    return tn_builder_finish(c.builder, &model, NULL) == TN_OK ? TEST_KEEP(model, model) : NULL;
}

tn_model *random_variant(const tn_model *model) {
    tn_model *variant = NULL;
    for (int32_t spoilt = random_below(3); !variant && spoilt >= 0; spoilt--)
        variant = try_variant(tn_model_graph(model), spoilt);
    ck_assert_ptr_nonnull(variant);
    return variant;
}
