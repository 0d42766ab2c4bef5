#include "train/gradient/tape.h"

#include "train/gradient/rule.h"

typedef struct tn_tape_entry {
    bool varies; /* with something that is watched */
    tn_value *gradient;
} entry;

static void unwind_nodes(tn_tape *tape, uint32_t first, uint32_t end);

const tn_gradient_row *const tn_gradient_families[] = {
    tn_layer_gradients,
    tn_elementwise_gradients,
    tn_movement_gradients,
    tn_reduce_gradients,
    tn_norm_gradients,
    tn_recurrent_gradients,
    NULL,
};

static const tn_gradient_row *find_row(tn_op op) {
    for (const tn_gradient_row *const *family = tn_gradient_families; *family; family++)
        for (const tn_gradient_row *row = *family; row->op != TN_OP_NONE; row++)
            if (row->op == op)
                return row;
    return NULL;
}

/* Gives every value so far an entry. */
static bool make_room(tn_tape *tape) {
    tn_emitter *e = tape->e;
    return e->status == TN_OK && tn_emit_check(e, TN_RESERVE(e->model->heap, tape->entries,
                                                             e->graph->value_count, e->err));
}

static bool varies(const tn_tape *tape, const tn_value *value) {
    return value && tape->entries[value->id].varies;
}

static bool has_varying_input(const tn_tape *tape, const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (varies(tape, node->inputs[i]))
            return true;
    return false;
}

/* Indices, shapes and truth values do not vary smoothly, but quantized numbers stand for reals. */
static void mark_varying(tn_tape *tape, uint32_t first, uint32_t end) {
    for (uint32_t n = first; n < end; n++) {
        const tn_node *node = tape->e->graph->nodes[n];
        const tn_gradient_row *row = find_row(node->op);
        if (!has_varying_input(tape, node) || (row && !row->gradient && !row->spell_out))
            continue;
        for (size_t i = 0; i < node->output_count; i++) {
            const tn_value *output = node->outputs[i];
            tape->entries[output->id].varies =
                output->quant || node->op == TN_OP_DYNAMIC_QUANTIZE ||
                (!tn_dtype_is_integer(output->dtype) && output->dtype != TN_BOOL);
        }
    }
}

static void accumulate(tn_tape *tape, const tn_value *value, tn_value *gradient) {
    tn_value **sum = &tape->entries[value->id].gradient;
    *sum = *sum ? add(tape->e, *sum, gradient) : gradient;
}

static void refuse(tn_emitter *e, const tn_node *node, const char *why) {
    if (e->status != TN_OK)
        return;
    tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "%s; train only the layers after it", why);
    tn_node_blame(e->err, e->status, node);
}

/* NULL if there is none. */
static const char *obstacle(const tn_tape *tape, const tn_node *node) {
    if (!find_row(node->op))
        return "this operator has no gradient";
    for (size_t i = 0; i < (size_t)node->input_count + node->output_count; i++) {
        const bool is_input = i < node->input_count;
        const tn_value *value = is_input ? node->inputs[i] : node->outputs[i - node->input_count];
        const bool shapes = is_input && i < 16 && tn_op_describe(node->op)->shape_inputs >> i & 1;
        if (varies(tape, value) && !tn_is_f32(value))
            return "it has no gradient, since it does not work in f32";
        if (value && (tn_shape_count(&value->shape) < 0 || (shapes && !tn_is_constant(value))))
            return "it has no gradient, since its shapes depend on the data";
    }
    return NULL;
}

/* The recursion is shallow: what is spelled out has only simpler operators. */
static void unwind_spelled_out(tn_tape *tape, const tn_gradient_row *row, const tn_backward *b) {
    const uint32_t first = b->e->graph->node_count;
    tn_value **outputs = tn_emit_alloc(b->e, b->node->output_count, sizeof *outputs);
    if (outputs)
        row->spell_out(b->e, b->node, outputs);
    if (!outputs || !make_room(tape))
        return;
    const uint32_t end = b->e->graph->node_count;
    mark_varying(tape, first, end);
    for (size_t i = 0; i < b->node->output_count; i++)
        if (b->dys[i] && varies(tape, outputs[i]))
            accumulate(tape, outputs[i], b->dys[i]);
    unwind_nodes(tape, first, end);
}

static void unwind_inputs(tn_tape *tape, const tn_gradient_row *row, tn_backward *b) {
    const tn_activation activation = tn_activation_of(b->node);
    if (activation != TN_ACTIVATION_NONE) {
        const tn_clip_attrs range = tn_range_of(activation);
        b->dy = TN_EMIT(b->e, CLIP_GRADIENT, &range, b->y, b->dy);
    }
    for (size_t i = b->node->input_count; i-- > 0 && b->e->status == TN_OK;) {
        const tn_value *input = b->node->inputs[i];
        if (!varies(tape, input) || tn_value_count(input) == 0)
            continue;
        tn_value *gradient = row->gradient(b, i);
        if (gradient)
            accumulate(tape, input, tn_sum_to_shape(b->e, gradient, &input->shape));
        else
            refuse(b->e, b->node, "this form of the operator has no gradient");
    }
}

static void unwind_node(tn_tape *tape, const tn_node *node) {
    tn_emitter *e = tape->e;
    bool reached = false;
    for (size_t i = 0; i < node->output_count; i++)
        reached |= tape->entries[node->outputs[i]->id].gradient != NULL;
    if (!reached || !has_varying_input(tape, node))
        return;
    if (obstacle(tape, node))
        refuse(e, node, obstacle(tape, node));
    tn_value **dys = tn_emit_alloc(e, node->output_count, sizeof *dys);
    if (!dys)
        return;
    for (size_t i = 0; i < node->output_count; i++)
        dys[i] = tape->entries[node->outputs[i]->id].gradient;
    e->name = node->name;
    e->source_index = node->source_index;
    e->rounding = node->rounding;
    const tn_gradient_row *row = find_row(node->op);
    tn_backward b = {e, node, node->inputs[0], node->outputs[0], dys[0], dys};
    if (row->spell_out)
        unwind_spelled_out(tape, row, &b);
    else
        unwind_inputs(tape, row, &b);
}

static void unwind_nodes(tn_tape *tape, uint32_t first, uint32_t end) {
    for (uint32_t n = end; n-- > first && tape->e->status == TN_OK;)
        unwind_node(tape, tape->e->graph->nodes[n]);
}

/* A gradient would be lost, unnoticed, on its way through a variable. */
static void refuse_stored_values(tn_tape *tape) {
    const tn_graph *graph = tape->e->graph;
    bool *holds_varying = tn_emit_alloc(tape->e, graph->model->variable_count, sizeof(bool));
    for (uint32_t n = 0; holds_varying && n < graph->node_count; n++) {
        const tn_node *node = graph->nodes[n];
        const tn_variable_attrs *attrs = node->attrs;
        if (node->op == TN_OP_WRITE_VARIABLE)
            holds_varying[attrs->variable] = has_varying_input(tape, node);
        else if (node->op == TN_OP_READ_VARIABLE && holds_varying[attrs->variable])
            refuse(tape->e, node, "no gradient passes through a variable");
    }
}

void tn_tape_watch(tn_tape *tape, const tn_value *value) {
    if (make_room(tape))
        tape->entries[value->id].varies = true;
}

void tn_tape_unwind(tn_tape *tape, tn_value *result, tn_value *seed) {
    const uint32_t end = tape->e->graph->node_count;
    if (!make_room(tape))
        return;
    mark_varying(tape, 0, end);
    refuse_stored_values(tape);
    if (varies(tape, result))
        accumulate(tape, result, seed);
    unwind_nodes(tape, 0, end);
}

tn_value *tn_tape_gradient(const tn_tape *tape, const tn_value *watched) {
    return tape->e->status == TN_OK ? tape->entries[watched->id].gradient : NULL;
}

void tn_tape_clear(tn_tape *tape) {
    tn_free(tape->e->model->heap, tape->entries);
    tape->entries = NULL;
}
