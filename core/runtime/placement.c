/* Which backend runs which node, and why. */
#include "runtime/program.h"

#include "base/error.h"
#include "base/text.h"
#include "graph/value.h"
#include "ops/infer.h"

/* Heavy operators stay with the fast backends even when their inputs follow from shapes. */
static bool follows_from_shapes(const tn_node *node) {
    const unsigned excluded = TN_TRAIT_HOST | TN_TRAIT_EFFECTS | TN_TRAIT_HEAVY;
    if (node->op == TN_OP_SHAPE)
        return true;
    if ((tn_op_describe(node->op)->traits & excluded) || (node->flags & TN_NODE_DOUBTFUL))
        return false;
    bool varies = false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->known == TN_KNOWN_AT_RUN)
            return false;
        varies |= node->inputs[i] && node->inputs[i]->known == TN_KNOWN_AT_RESHAPE;
    }
    return varies;
}

void tn_mark_shape_arithmetic(tn_graph *graph) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        if (!follows_from_shapes(node))
            continue;
        for (size_t j = 0; j < node->output_count; j++)
            node->outputs[j]->known = TN_KNOWN_AT_RESHAPE;
        if (node->op == TN_OP_SHAPE) /* it reads no contents, so it must not hinder fusion */
            node->inputs[0]->use_count--;
    }
}

/* An input of integers whose shape may change, or a Cast of one. */
static bool may_be_mask(const tn_value *value) {
    const tn_node *cast = value->producer;
    return !value->quant && !tn_dtype_is_float(value->dtype) && tn_shape_count(&value->shape) < 0 &&
           value->known == TN_KNOWN_AT_RUN &&
           (!cast || (cast->op == TN_OP_CAST && !cast->inputs[0]->producer));
}

static void hoist(tn_graph *graph, tn_node *node, uint32_t *hoisted) {
    uint32_t index = *hoisted;
    if (!node || tn_counts_tokens(node))
        return;
    while (graph->nodes[index] != node)
        index++;
    memmove(graph->nodes + *hoisted + 1, graph->nodes + *hoisted,
            (index - *hoisted) * sizeof(tn_node *));
    graph->nodes[(*hoisted)++] = node;
    node->flags |= TN_NODE_COUNTS_TOKENS;
}

void tn_hoist_token_counts(tn_graph *graph) {
    enum {
        MOST_HOISTED = 8
    };
    bool has_cache = false;
    for (size_t i = 0; i < graph->node_count; i++)
        has_cache |= graph->nodes[i]->op == TN_OP_UPDATE_CACHE;
    for (uint32_t i = 0, hoisted = 0; has_cache && i < graph->node_count && hoisted < MOST_HOISTED;
         i++) {
        tn_node *node = graph->nodes[i];
        if (node->op != TN_OP_REDUCE || (node->flags & TN_NODE_DOUBTFUL) ||
            !may_be_mask(node->inputs[0]) || !tn_is_constant(tn_node_input(node, 1)))
            continue;
        hoist(graph, (tn_node *)node->inputs[0]->producer, &hoisted);
        hoist(graph, node, &hoisted);
    }
}

static bool selects(const char *selector, size_t length, const tn_node *node) {
    uint32_t index;
    if (selector[0] == '#' && tn_parse_count(selector + 1, length - 1, &index))
        return (int32_t)index == node->source_index;
    return tn_item_is(selector, length, tn_op_describe(node->op)->name) ||
           tn_item_is(selector, length, node->name);
}

static tn_status backend_called(tn_program *program, const char *name, tn_backend **backend,
                                tn_error *err) {
    for (size_t i = 0; i < program->options.backend_count; i++) {
        *backend = program->options.backends[i];
        if (tn_equal_ignoring_case(tn_backend_name(*backend), name))
            return TN_OK;
    }
    if (tn_equal_ignoring_case(name, "interpreter"))
        return tn_program_interpreter(program, backend, err);
    return tn_fail(err, TN_ERROR_ARGUMENT,
                   "the placement names \"%s\", which is not among the backends", name);
}

/* The backend of the last rule that selects the node; NULL if none does. */
static tn_status find_override(tn_program *program, const tn_node *node, tn_backend **chosen,
                               tn_error *err) {
    const char *rest = program->options.placement, *rule;
    *chosen = NULL;
    for (size_t length; tn_next_item(&rest, ',', &rule, &length);) {
        char name[TN_LONGEST_BACKEND_NAME + 1];
        tn_backend *backend;
        size_t target = length;
        while (target > 0 && rule[target - 1] != '=')
            target--;
        if (target < 2)
            return tn_fail(err, TN_ERROR_ARGUMENT, "placement \"%.*s\" is not WHAT=BACKEND",
                           (int)length, rule);
        tn_format(name, sizeof name, "%.*s", (int)(length - target), rule + target);
        TN_TRY(backend_called(program, name, &backend, err));
        if (selects(rule, target - 1, node))
            *chosen = backend;
    }
    return TN_OK;
}

typedef struct offer {
    const tn_node *node;
    const tn_backend *shunned; /* a device that would take it, but is not worth the copies */
    tn_backend *taker;
    bool requested;
    char refusals[256];
} offer;

/* `scratch` receives each reason on its way into the offer. */
static void make_offer(offer *o, tn_backend *backend, tn_error *scratch) {
    if (o->taker || !backend)
        return;
    const size_t length = strlen(o->refusals);
    const bool shunned = backend == o->shunned;
    if (!shunned && tn_backend_ask(backend, o->node, scratch) == TN_OK)
        o->taker = backend;
    else
        tn_format(o->refusals + length, sizeof o->refusals - length, "%s%s: %s", length ? "; " : "",
                  tn_backend_name(backend),
                  shunned ? "too little work to pay for the copies" : scratch->message);
}

/* Leaves `taker` NULL if every backend refuses. */
static tn_status find_taker(tn_program *program, offer *o, tn_error *err) {
    const tn_compile_options *options = &program->options;
    /* Strings point into the host's memory, and older plugins do not know their size. */
    const bool for_interpreter = o->node->flags & TN_NODE_DOUBTFUL || tn_node_has_strings(o->node);
    tn_backend *backend;
    TN_TRY(find_override(program, o->node, &backend, err));
    make_offer(o, for_interpreter ? NULL : backend, err);
    o->requested = o->taker != NULL;
    if (o->requested)
        tn_format(o->refusals, sizeof o->refusals, "placed by request");
    for (size_t i = 0; !for_interpreter && i < options->backend_count; i++)
        if (options->backends[i] != backend)
            make_offer(o, options->backends[i], err);
    if (TN_BUILD_OP_CUSTOM && !o->taker && o->node->op == TN_OP_CUSTOM) {
        if (!program->custom)
            TN_TRY(tn_backend_open(program->runtime, &tn_custom_backend, "threads=1",
                                   &program->custom, err));
        make_offer(o, program->custom, err);
    }
    if (!o->taker && (for_interpreter || !options->no_fallback)) {
        TN_TRY(tn_program_interpreter(program, &backend, err));
        make_offer(o, backend, err);
    }
    return TN_OK;
}

/* Adds each kind of refusal in the graph and its subgraphs to `list`, once. */
static void list_refusals(tn_program *program, const tn_graph *graph, tn_error *list,
                          tn_error *scratch) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        for (size_t j = 0; tn_node_subgraph(node, j); j++)
            list_refusals(program, tn_node_subgraph(node, j), list, scratch);
        offer o = {node};
        if (tn_node_unit_kind(node) != TN_UNIT_REGION ||
            find_taker(program, &o, scratch) != TN_OK || o.taker)
            continue;
        tn_fail(scratch, TN_ERROR_UNSUPPORTED, " %s (%s) at", tn_op_describe(node->op)->name,
                o.refusals);
        if (!tn_find_text(list->message, scratch->message))
            tn_error_append(list, "%s%s node %d", strchr(list->message, '(') ? "," : "",
                            scratch->message, (int)node->source_index);
    }
}

__attribute__((noinline)) static tn_status fail_unsupported(tn_program *program, tn_error *err) {
    tn_error scratch;
    tn_fail(err, TN_ERROR_UNSUPPORTED, "no backend can run");
    list_refusals(program, program->model->main, err, &scratch);
    return TN_ERROR_UNSUPPORTED;
}

/* Leaves the choice as it was if nobody takes the node. */
static tn_status choose(tn_program *program, const tn_node *node, const tn_backend *shunned,
                        tn_choice *choice, tn_error *err) {
    offer o = {node, shunned};
    TN_TRY(find_taker(program, &o, err));
    if (!o.taker)
        return TN_OK;
    *choice = (tn_choice){o.taker, NULL, o.requested};
    if (o.refusals[0])
        choice->reason =
            tn_arena_string(&program->model->arena, o.refusals, strlen(o.refusals), err);
    return o.refusals[0] && !choice->reason ? TN_ERROR_MEMORY : TN_OK;
}

/* A variable stays on a device, and so costs no copies. */
static bool is_variable_access(const tn_node *node) {
    return TN_BUILD_OP_READ_VARIABLE + TN_BUILD_OP_WRITE_VARIABLE > 0 && node &&
           (node->op == TN_OP_READ_VARIABLE || node->op == TN_OP_WRITE_VARIABLE);
}

/* Weighs the host's time for some nodes against the time to copy their values to a device and back.
 * The unit is a multiply-add on one core, which takes about as long as a byte takes to cross a bus.
 * Where a shape is partial, the device is given the benefit of the doubt. */
static bool pays_for_copies(tn_node *const *nodes, size_t count) {
    const float round_trip = 200000, per_element = 4;
    float gain = -round_trip;
    for (size_t n = 0; n < count; n++) {
        const tn_node *node = nodes[n];
        if (node->output_count == 0 || tn_shape_count(&node->outputs[0]->shape) < 0)
            return true;
        gain += (float)tn_node_multiply_adds(node, NULL);
        gain += per_element * (float)tn_value_count(node->outputs[0]) -
                (float)tn_value_bytes(node->outputs[0]);
        for (size_t i = 0; i < node->input_count; i++) {
            const tn_value *input = node->inputs[i];
            if (!input || tn_is_constant(input) || input->use_count == 0 ||
                is_variable_access(input->producer))
                continue;
            /* A value that is made and used up here is not copied after all. */
            const float bytes = (float)tn_value_bytes(input);
            gain +=
                input->id >= nodes[0]->outputs[0]->id ? bytes / (float)input->use_count : -bytes;
        }
    }
    return gain > 0;
}

/* Takes from a device each run of nodes, between other backends' nodes, that is too small for it.
 */
static tn_status drain_islands(tn_program *program, const tn_graph *graph, tn_choice *choices,
                               tn_error *err) {
    size_t computing = graph->node_count;
    for (size_t i = 0; i < graph->node_count; i++)
        computing -= is_variable_access(graph->nodes[i]);
    for (size_t first = 0, end; first < graph->node_count; first = end) {
        const tn_backend *backend = choices[first].backend;
        bool requested = false;
        for (end = first; end < graph->node_count &&
                          (choices[end].backend == backend ||
                           (backend && tn_node_unit_kind(graph->nodes[end]) == TN_UNIT_SHAPE));
             end++)
            requested |= choices[end].requested;
        const bool is_whole_model = graph == program->model->main && end - first == computing;
        if (!backend || !backend->api->device || requested || is_whole_model ||
            pays_for_copies(graph->nodes + first, end - first))
            continue;
        for (size_t i = first; i < end; i++)
            if (choices[i].backend)
                TN_TRY(choose(program, graph->nodes[i], backend, &choices[i], err));
    }
    return TN_OK;
}

tn_status tn_choose_backends(tn_program *program, const tn_graph *graph, tn_choice *choices,
                             tn_error *err) {
    for (size_t i = 0; i < graph->node_count; i++) {
        if (tn_node_unit_kind(graph->nodes[i]) != TN_UNIT_REGION)
            continue;
        TN_TRY(choose(program, graph->nodes[i], NULL, &choices[i], err));
        if (!choices[i].backend)
            return fail_unsupported(program, err);
    }
    return drain_islands(program, graph, choices, err);
}
