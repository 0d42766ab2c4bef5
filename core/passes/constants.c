/* Constant folding. */
#include "ops/infer.h"
#include "passes/rules.h"

#include <math.h>

enum {
    /* 4-bit weights grow this much when they become f32. */
    USUAL_GROWTH = 8,
    /* Beyond that, any node may add this many bytes. */
    FREE_BYTES = 1 << 16,
    /* And the main graph, which is sure to run, this many in all: some networks' weights are one
     * number, expanded. */
    GROWTH_BUDGET = 3 << 28,
    /* Usual growth compounds, small results can take long, and a backend may pack a constant into
     * several times its size. So a model from a file also has totals, of the bytes that folding
     * holds and of its steps. What goes beyond them is left to the run. */
    HELD_FLOOR = 1 << 24,
    HELD_PER_FILE_BYTE = 2 * USUAL_GROWTH,
    /* Each byte earns this much of the growth budget. ONNX's own test networks need 78,000. */
    GROWTH_PER_FILE_BYTE = 80 << 10,
    STEPS_FLOOR = 1 << 30,
    STEPS_PER_FILE_BYTE = 256,
    FREE_STEPS = 64, /* so that shapes are always found */
};

/* A layer may yet absorb these, so that its weights stay small and stay in their file. */
static bool is_put_off(const tn_rewriter *r, const tn_node *node) {
    if (node->op == TN_OP_DEQUANTIZE)
        return r->stage < TN_STAGE_FINISH;
    return node->op == TN_OP_TRANSPOSE && r->stage == TN_STAGE_SIMPLIFY &&
           tn_dtype_is_float(node->inputs[0]->dtype) && node->inputs[0]->shape.rank >= 2;
}

/* The bytes by which the outputs exceed the usual growth, if they do. */
static int64_t excess_bytes(const tn_node *node) {
    int64_t excess = -FREE_BYTES;
    for (uint32_t i = 0; i < node->output_count && excess <= GROWTH_BUDGET; i++)
        excess += tn_shape_bytes(&node->outputs[i]->shape, node->outputs[i]->dtype);
    for (uint32_t i = 0; i < node->input_count && excess > 0; i++)
        if (node->inputs[i])
            excess -= USUAL_GROWTH * (int64_t)tn_value_bytes(node->inputs[i]);
    return excess > 0 ? excess : 0;
}

static double element_count(const tn_value *value) {
    return value ? (double)tn_value_count(value) : 0;
}

/* Roughly, the elements that evaluating a node visits. */
static double steps_of(const tn_node *node) {
    double steps = 0;
    for (uint32_t i = 0; i < node->output_count; i++)
        steps += element_count(node->outputs[i]);
    if (node->op == TN_OP_POOL) {
        const tn_ints kernel = ((const tn_pool_attrs *)node->attrs)->kernel;
        for (size_t i = 0; i < kernel.count; i++)
            steps *= (double)kernel.items[i];
    }
    const bool picks = node->op == TN_OP_GATHER || node->op == TN_OP_SLICE;
    for (uint32_t i = picks; i < node->input_count; i++)
        steps += element_count(node->inputs[i]);
    return steps + (double)tn_node_multiply_adds(node, NULL);
}

/* Counts the node's steps, unless it would pass one of the totals. */
static bool afford(tn_rewriter *r, const tn_node *node) {
    const double steps = steps_of(node);
    const double file_bytes = steps > FREE_STEPS ? (double)tn_model_file_bytes(r->e.model) : 0;
    if (file_bytes == 0)
        return true;
    double held = (double)r->e.model->blobs.bytes;
    for (uint32_t i = 0; i < node->output_count; i++)
        held += (double)tn_shape_bytes(&node->outputs[i]->shape, node->outputs[i]->dtype);
    const double growth = fmin(GROWTH_PER_FILE_BYTE * file_bytes, GROWTH_BUDGET);
    if (held > HELD_FLOOR + growth + HELD_PER_FILE_BYTE * file_bytes ||
        r->folded_steps + steps > STEPS_FLOOR + STEPS_PER_FILE_BYTE * file_bytes)
        return false;
    r->folded_steps += steps;
    return true;
}

bool tn_fold_constants(tn_rewriter *r, tn_node *node) {
    if (!tn_is_constant(tn_node_input(node, 0)) || !tn_has_constant_parameters(node) ||
        tn_has_trait(node, TN_TRAIT_EFFECTS | TN_TRAIT_HOST) || is_put_off(r, node))
        return false;
    if (tn_has_trait(node, TN_TRAIT_VIEW)) {
        const tn_type type = tn_value_type(node->outputs[0]);
        return tn_replace(r, node, tn_emit_alias(&r->e, node->inputs[0], &type));
    }
    const int64_t excess = excess_bytes(node);
    if (!r->options->evaluate || excess > (r->in_subgraph ? 0 : GROWTH_BUDGET - r->growth) ||
        !afford(r, node))
        return false;
    const tn_status status =
        r->options->evaluate(r->options->evaluator, r->e.graph, node, r->e.err);
    if (status == TN_OK)
        r->growth += excess;
    return tn_emit_check(&r->e, status);
}
