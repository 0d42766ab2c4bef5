/* Control flow: a branch that is sure to be taken, and operands that need not be passed. */
#include "passes/rules.h"

static tn_value *moved(tn_rewriter *r, tn_value *value) {
    if (tn_is_constant(value) && !value->link) {
        const tn_type type = tn_value_type(value);
        value->link = tn_emit_alias(&r->e, value, &type);
    }
    return value ? value->link : NULL;
}

/* Emits the branch's nodes, linking each of its values to the new one. */
static tn_value **emit_branch(tn_rewriter *r, const tn_graph *branch, tn_value *const *arguments) {
    for (uint32_t i = 0; i < branch->input_count; i++)
        branch->inputs[i]->link = arguments[i];
    for (uint32_t n = 0; n < branch->node_count; n++) {
        const tn_node *node = branch->nodes[n];
        tn_value **inputs = tn_copy_inputs(r, node);
        for (uint32_t i = 0; inputs && i < node->input_count; i++)
            inputs[i] = moved(r, inputs[i]);
        tn_stamp(r, node);
        const tn_value *first = tn_emit_like(r, node, NULL, inputs, node->input_count);
        for (uint32_t i = 0; r->e.status == TN_OK && i < node->output_count; i++) {
            node->outputs[i]->link = first->producer->outputs[i];
            node->outputs[i]->link->name = node->outputs[i]->name;
        }
    }
    tn_value **results = tn_emit_alloc(&r->e, branch->output_count, sizeof *results);
    for (uint32_t i = 0; results && i < branch->output_count; i++)
        results[i] = moved(r, branch->outputs[i]);
    for (uint32_t i = 0; i < branch->value_count; i++)
        branch->values[i]->link = NULL;
    return results;
}

static bool inline_branch(tn_rewriter *r, tn_node *node) {
    double condition;
    if (!tn_read_scalar(node->inputs[0], &condition))
        return false;
    const tn_graph *branch = tn_node_subgraph(node, condition != 0 ? 0 : 1);
    if (!tn_replace_all(r, node, emit_branch(r, branch, node->inputs + 1)))
        return false;
    r->fuel += TN_REWRITES_PER_OPERAND * (size_t)branch->node_count;
    for (size_t i = 0; i < 2; i++) {
        tn_graph *emptied = tn_node_subgraph(node, i);
        emptied->node_count = emptied->output_count = 0;
        tn_graph_tidy(emptied); /* frees its constants */
    }
    return true;
}

static void close_up(tn_value **values, uint32_t *count) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < *count; i++)
        if (values[i])
            values[kept++] = values[i];
    *count = kept;
}

/* Takes away the operands from `first` on that are constant or that neither subgraph reads. The
 * subgraphs' inputs start at operand `offset`. Returns how many went. */
static uint32_t stop_passing(tn_rewriter *r, tn_node *node, uint32_t first, uint32_t offset) {
    tn_graph *graphs[] = {tn_node_subgraph(node, 0), tn_node_subgraph(node, 1)};
    uint32_t removed = 0;
    for (uint32_t i = first; i < node->input_count; i++) {
        tn_value *operand = node->inputs[i];
        tn_value **inner[] = {&graphs[0]->inputs[i - offset], &graphs[1]->inputs[i - offset]};
        const bool moves_in = tn_is_constant(operand) && tn_same_elements(operand, *inner[0]) &&
                              tn_same_elements(operand, *inner[1]);
        if (!moves_in && (*inner[0])->use_count + (*inner[1])->use_count > 0)
            continue;
        for (size_t g = 0; g < 2; g++) {
            tn_value *input = *inner[g];
            *inner[g] = NULL;
            if (!moves_in)
                continue;
            input->known = TN_KNOWN_CONSTANT;
            input->shape = operand->shape;
            input->data = operand->data;
            input->storage = tn_blob_retain(operand->storage);
        }
        node->inputs[i] = NULL;
        tn_release_use(operand);
        removed++;
    }
    if (removed == 0)
        return 0;
    close_up(node->inputs, &node->input_count);
    for (size_t g = 0; g < 2; g++) {
        close_up(graphs[g]->inputs, &graphs[g]->input_count);
        tn_graph_tidy(graphs[g]);
    }
    r->changed = true;
    return removed;
}

static void move_to_end(tn_value **values, uint32_t count, uint32_t index) {
    tn_value *value = values[index];
    memmove(values + index, values + index + 1, (count - index - 1) * sizeof *values);
    values[count - 1] = value;
}

/* Makes a fixed value of loop value `index`. */
static void fix_loop_value(tn_rewriter *r, tn_node *node, uint32_t index) {
    tn_graph *condition = tn_node_subgraph(node, 0), *body = tn_node_subgraph(node, 1);
    tn_redirect(r, node->outputs[index], node->inputs[index]);
    body->outputs[index]->use_count--;
    move_to_end(node->outputs, node->output_count--, index);
    move_to_end(body->outputs, body->output_count--, index);
    move_to_end(node->inputs, node->input_count, index);
    move_to_end(condition->inputs, condition->input_count, index);
    move_to_end(body->inputs, body->input_count, index);
}

static void simplify_loop(tn_rewriter *r, tn_node *node) {
    enum {
        MOST_FIXED_AT_ONCE = 256 /* each one shifts the others */
    };
    const tn_graph *body = tn_node_subgraph(node, 1);
    tn_while_attrs *attrs = (tn_while_attrs *)node->attrs; /* a copy has its own */
    uint32_t found = 0;
    for (uint32_t i = node->input_count - (uint32_t)attrs->fixed; i-- > 0;) {
        if (body->outputs[i] != body->inputs[i] || found == MOST_FIXED_AT_ONCE ||
            !tn_same_elements(node->inputs[i], node->outputs[i]))
            continue;
        fix_loop_value(r, node, i);
        found++;
    }
    attrs->fixed += found;
    attrs->fixed -= stop_passing(r, node, node->input_count - (uint32_t)attrs->fixed, 0);
    for (size_t g = 0; g < 2 && found > 0; g++)
        tn_graph_tidy(tn_node_subgraph(node, g));
}

bool tn_simplify_control(tn_rewriter *r, tn_node *node) {
    if (node->op == TN_OP_IF && inline_branch(r, node))
        return true;
    if (node->op == TN_OP_IF && r->e.status == TN_OK && !tn_is_constant(node->inputs[0]))
        stop_passing(r, node, 1, 1);
    if (node->op == TN_OP_WHILE)
        simplify_loop(r, node);
    return false;
}
