#include "passes/rewriter.h"

#include "base/error.h"
#include "ops/infer.h"
#include "passes/dimensions.h"
#include "passes/match.h"

/* A node that has gone stays in the list, without an operator, until the sweep ends. */
static bool is_gone(const tn_node *node) {
    return node->op == TN_OP_NONE;
}

bool tn_has_effects(const tn_node *node) {
    if (tn_has_trait(node, TN_TRAIT_EFFECTS) || node->op == TN_OP_WHILE)
        return true;
    const tn_graph *subgraph;
    for (size_t i = 0; node->op == TN_OP_IF && (subgraph = tn_node_subgraph(node, i)); i++)
        for (uint32_t n = 0; n < subgraph->node_count; n++)
            if (tn_has_effects(subgraph->nodes[n]))
                return true;
    return false;
}

bool tn_is_unused(const tn_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]->use_count > 0)
            return false;
    return !tn_has_effects(node);
}

/* Values whose producers are to go are chained through `link`, which nobody reads any more. */
static void release_onto(tn_value *value, tn_value **dying) {
    if (!value || --value->use_count > 0)
        return;
    if (tn_is_constant(value)) {
        tn_blob_release(value->storage);
        value->storage = NULL;
    } else if (value->producer && tn_is_unused(value->producer)) {
        value->link = *dying;
        *dying = value;
    }
}

void tn_release_use(tn_value *value) {
    tn_value *dying = NULL;
    release_onto(value, &dying);
    while (dying) {
        tn_node *node = dying->producer;
        dying = dying->link;
        node->op = TN_OP_NONE;
        for (uint32_t i = 0; i < node->input_count; i++)
            release_onto(node->inputs[i], &dying);
    }
}

static void drop(tn_node *node) {
    node->op = TN_OP_NONE;
    for (uint32_t i = 0; i < node->input_count; i++)
        tn_release_use(node->inputs[i]);
}

void tn_redirect(tn_rewriter *r, tn_value *output, tn_value *replacement) {
    if (replacement->producer && !replacement->name[0])
        replacement->name = output->name;
    replacement->use_count += output->use_count;
    output->use_count = 0;
    output->link = replacement;
    r->changed = true;
}

bool tn_replace_all(tn_rewriter *r, tn_node *node, tn_value *const *values) {
    if (r->e.status != TN_OK)
        return false;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (!values[i] || !tn_same_elements(values[i], node->outputs[i]) ||
            !tn_shapes_may_agree(&values[i]->shape, &node->outputs[i]->shape))
            return false;
    for (uint32_t i = 0; i < node->output_count; i++)
        tn_redirect(r, node->outputs[i], values[i]);
    return true;
}

bool tn_replace(tn_rewriter *r, tn_node *node, tn_value *value) {
    return node->output_count == 1 && tn_replace_all(r, node, &value);
}

void tn_stamp(tn_rewriter *r, const tn_node *node) {
    r->e.name = node->name;
    r->e.source_index = node->source_index;
    r->e.rounding = node->rounding;
}

static void follow_links(tn_value **values, size_t count) {
    for (size_t i = 0; i < count; i++)
        while (values[i] && values[i]->link)
            values[i] = values[i]->link;
}

/* Takes the graph's nodes from `first` on out of it, to be offered next. */
static tn_status make_pending(tn_rewriter *r, uint32_t first, tn_error *err) {
    tn_graph *graph = r->e.graph;
    TN_TRY(TN_RESERVE(r->e.model->heap, r->pending, r->pending_count + graph->node_count - first,
                      err));
    while (graph->node_count > first)
        r->pending[r->pending_count++] = graph->nodes[--graph->node_count];
    return TN_OK;
}

static tn_status keep(tn_graph *graph, tn_node *node, tn_error *err) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            node->inputs[i]->use_count--; /* appending counts it again */
    return tn_graph_append(graph, node, err);
}

/* Drops what a rule has emitted: all of it, or only what it did not use. */
static void take_back(tn_graph *graph, uint32_t first, bool all) {
    for (uint32_t i = graph->node_count; i-- > first;)
        if (!is_gone(graph->nodes[i]) && (all || tn_is_unused(graph->nodes[i])))
            drop(graph->nodes[i]);
    if (all)
        graph->node_count = first;
}

static tn_status settle_refusal(tn_rewriter *r, tn_error *err) {
    const tn_status status = r->e.status;
    r->e.status = TN_OK;
    if (status == TN_ERROR_MEMORY)
        return tn_fail(err, status, "%s", r->refusal.message);
    if (status != TN_OK)
        tn_log(r->e.model->runtime, TN_LOG_DEBUG, "not rewritten: %s", r->refusal.message);
    return TN_OK;
}

static tn_status offer(tn_rewriter *r, tn_node *node, tn_rules rules, tn_error *err) {
    tn_graph *graph = r->e.graph;
    const uint32_t first = graph->node_count;
    for (size_t i = 0; i < rules.count && r->fuel > 0 && !(node->flags & TN_NODE_DOUBTFUL); i++) {
        tn_stamp(r, node);
        const bool replaced = rules.items[i](r, node);
        take_back(graph, first, !replaced);
        TN_TRY(settle_refusal(r, err));
        if (replaced) {
            const char *operator_name = tn_op_describe(node->op)->name;
            drop(node);
            r->changed = true;
            if (--r->fuel == 0)
                tn_log(graph->model->runtime, TN_LOG_DEBUG,
                       "rewriting node %d (%s) does not settle in stage %d",
                       (int)node->source_index, operator_name, (int)r->stage);
            return make_pending(r, first, err);
        }
    }
    return keep(graph, node, err);
}

static tn_status offer_all(tn_rewriter *r, tn_rules untried, tn_rules all, tn_error *err) {
    TN_TRY(make_pending(r, 0, err));
    for (size_t originals = r->pending_count; r->pending_count > 0;) {
        tn_node *node = r->pending[--r->pending_count];
        if (r->pending_count < originals) {
            originals = r->pending_count;
            r->fuel =
                TN_REWRITES_PER_OPERAND * ((size_t)node->input_count + node->output_count + 1);
        }
        if (is_gone(node))
            continue;
        if (r->changed) {
            follow_links(node->inputs, node->input_count);
            TN_TRY(tn_node_infer(r->e.model, node, r->in_subgraph, err));
        }
        TN_TRY(tn_track_dimensions(r, node, err));
        TN_TRY(offer(r, node, r->changed ? all : untried, err));
    }
    return TN_OK;
}

static void close_ranks(tn_graph *graph) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (!is_gone(graph->nodes[i]))
            graph->nodes[kept++] = graph->nodes[i];
    graph->node_count = kept;
    follow_links(graph->outputs, graph->output_count);
    tn_graph_tidy(graph);
}

tn_status tn_sweep(tn_rewriter *r, tn_graph *graph, tn_rules untried, tn_rules all, tn_error *err) {
    const uint32_t value_count = graph->value_count;
    tn_emitter_init(&r->e, graph->model, graph, &r->refusal);
    r->changed = false;
    r->pending_count = 0;
    const tn_status status = offer_all(r, untried, all, err);
    tn_free(graph->model->heap, r->seen);
    tn_free(graph->model->heap, r->symbols);
    r->seen = NULL;
    r->symbols = NULL;
    r->symbol_count = 0;
    if (status == TN_OK && (r->changed || graph->value_count != value_count))
        close_ranks(graph);
    return status;
}
