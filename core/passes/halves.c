/* Computes in f32 what a model asks for in f16 or bf16, for a backend that has only f32 kernels.
 * Each node is put between casts, and then reads past the cast that ends the node before it. */
#include "passes/rules.h"

static bool is_half(const tn_value *value) {
    return value && (value->dtype == TN_F16 || value->dtype == TN_BF16) && !value->quant;
}

/* The f32 value that this pass has narrowed; NULL for any other. The model's own casts stay. */
static tn_value *before_narrowing(const tn_value *value) {
    const tn_node *cast = tn_source_if(value, TN_OP_CAST);
    return cast && (cast->flags & TN_NODE_NARROWS) ? cast->inputs[0] : NULL;
}

static tn_value *emit_widened(tn_emitter *e, tn_value *value) {
    if (!is_half(value))
        return value;
    tn_value *wide = before_narrowing(value);
    return wide ? wide : TN_EMIT(e, CAST, &(tn_cast_attrs){TN_F32}, value);
}

static tn_value *emit_narrowed(tn_emitter *e, tn_value *value, tn_dtype dtype) {
    tn_value *narrow = TN_EMIT(e, CAST, &(tn_cast_attrs){dtype}, value);
    if (narrow->producer)
        narrow->producer->flags |= TN_NODE_NARROWS;
    return narrow;
}

static bool is_left_alone(const tn_node *node) {
    return tn_has_trait(node, TN_TRAIT_HOST | TN_TRAIT_EFFECTS) || node->op == TN_OP_BITCAST ||
           node->op == TN_OP_UPDATE_CACHE;
}

/* Attention reads a cache as it is stored. */
static bool stays_narrow(const tn_node *node, uint32_t index) {
    return node->op == TN_OP_BANDED_ATTENTION && (index == 1 || index == 2) &&
           !before_narrowing(node->inputs[index]);
}

bool tn_computes_in_halves(const tn_node *node) {
    if (is_left_alone(node) || node->op == TN_OP_CAST || node->op == TN_OP_SHAPE ||
        tn_decodes_weights(node) ||
        (tn_has_trait(node, TN_TRAIT_MOVES) && node->op != TN_OP_POOL && node->op != TN_OP_RESIZE))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (is_half(node->inputs[i]) && !stays_narrow(node, i))
            return true;
    return is_half(node->outputs[0]);
}

/* A node that does no arithmetic only follows its operands, so that a table stays small. */
static bool gains(const tn_node *node) {
    if (is_left_alone(node) || (node->op == TN_OP_CAST && is_half(node->outputs[0])))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (before_narrowing(node->inputs[i]))
            return true;
    return tn_computes_in_halves(node);
}

/* A small matrix is better off in f32, where scales can be folded into it. */
static bool is_kept_weight(const tn_rewriter *r, const tn_node *node, uint32_t index) {
    const size_t least_count = 1 << 16;
    const tn_value *input = node->inputs[index];
    return r->options->keeps_half_weights && node->op == TN_OP_MAT_MUL && index == 1 &&
           !((const tn_mat_mul_attrs *)node->attrs)->transpose_a && tn_is_constant(input) &&
           input->shape.rank == 2 && tn_value_count(input) >= least_count;
}

bool tn_widen_halves(tn_rewriter *r, tn_node *node) {
    if (!r->options->widens_halves || !gains(node))
        return false;
    tn_emitter *e = &r->e;
    tn_value **inputs = tn_emit_alloc(e, node->input_count, sizeof(tn_value *));
    tn_value **outputs = tn_emit_alloc(e, node->output_count, sizeof(tn_value *));
    tn_type *types = tn_emit_alloc(e, node->output_count, sizeof *types);
    if (!inputs || !outputs || !types)
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        inputs[i] = stays_narrow(node, i) || is_kept_weight(r, node, i)
                        ? node->inputs[i]
                        : emit_widened(e, node->inputs[i]);
    for (uint32_t i = 0; i < node->output_count; i++) {
        types[i] = tn_value_type(node->outputs[i]);
        types[i].dtype = is_half(node->outputs[i]) ? TN_F32 : types[i].dtype;
    }
    tn_emit_node(e, node->op, node->attrs, inputs, node->input_count, outputs, node->output_count,
                 types);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (is_half(node->outputs[i]))
            outputs[i] = emit_narrowed(e, outputs[i], node->outputs[i]->dtype);
    return tn_replace_all(r, node, outputs);
}
