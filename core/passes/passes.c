/* The table of passes, and the order of their sweeps. */
#include "passes/passes.h"

#include "base/error.h"
#include "base/text.h"
#include "ops/infer.h"
#include "passes/rules.h"

typedef struct pass {
    const char *name;
    tn_rule *rule; /* NULL for `state` */
    tn_pass_stage first, last;
    bool staged; /* whether its rule asks which stage it is */
} pass;

/* A node is offered to the rules in this order. */
static const pass passes[] = {
    {"dead_code", tn_drop_dead_code, TN_STAGE_SIMPLIFY, TN_STAGE_FINISH},
    {"constants", tn_fold_constants, TN_STAGE_SIMPLIFY, TN_STAGE_FINISH, true},
    {"shapes", tn_fold_shapes, TN_STAGE_SIMPLIFY, TN_STAGE_FINISH, true},
    {"control", tn_simplify_control, TN_STAGE_SIMPLIFY, TN_STAGE_FINISH},
    {"halves", tn_widen_halves, TN_STAGE_SIMPLIFY, TN_STAGE_SIMPLIFY},
    {"movement", tn_simplify_movement, TN_STAGE_SIMPLIFY, TN_STAGE_FINISH, true},
    {"arithmetic", tn_simplify_arithmetic, TN_STAGE_SIMPLIFY, TN_STAGE_FINISH},
    {"operands", tn_absorb_operands, TN_STAGE_SIMPLIFY, TN_STAGE_FUSE, true},
    {"hybrid", tn_keep_weights_small, TN_STAGE_SIMPLIFY, TN_STAGE_FUSE},
    {"activations", tn_raise_activations, TN_STAGE_RAISE, TN_STAGE_LAYOUT},
    {"norms", tn_raise_norms, TN_STAGE_RAISE, TN_STAGE_LAYOUT},
    {"softmax", tn_raise_softmax, TN_STAGE_RAISE, TN_STAGE_LAYOUT},
    {"attention", tn_raise_attention, TN_STAGE_RAISE, TN_STAGE_LAYOUT},
    {"rotary", tn_raise_rotary, TN_STAGE_RAISE, TN_STAGE_RAISE},
    {"layout", tn_move_transposes, TN_STAGE_LAYOUT, TN_STAGE_FUSE, true},
    {"lookups", tn_raise_lookups, TN_STAGE_FUSE, TN_STAGE_FUSE},
    {"windows", tn_fuse_windows, TN_STAGE_FUSE, TN_STAGE_FUSE},
    {"affine", tn_fuse_affine, TN_STAGE_FUSE, TN_STAGE_FINISH},
    {"epilogues", tn_fuse_activation, TN_STAGE_FUSE, TN_STAGE_FINISH},
    {"quantized", tn_fuse_quantized, TN_STAGE_FUSE, TN_STAGE_FUSE},
    {"upsampling", tn_convolve_before_resize, TN_STAGE_FINISH, TN_STAGE_FINISH},
    {"planes", tn_pool_by_planes, TN_STAGE_FINISH, TN_STAGE_FINISH},
    {"common", tn_merge_common, TN_STAGE_SIMPLIFY, TN_STAGE_FINISH},
    {"state", NULL, TN_STAGE_FINISH, TN_STAGE_FINISH},
};

enum {
    PASS_COUNT = TN_LENGTH(passes),
    STATE_PASS = PASS_COUNT - 1,
    /* A rule sees what follows a node only through use counts, which may fall later in a sweep. */
    MOST_ROUNDS = 2,
    /* What is learnt outside a subgraph reaches it, and comes back, one round at a time. */
    MOST_NESTED_ROUNDS = 8,
};

typedef struct schedule {
    tn_rewriter rewriter;
    bool disabled[PASS_COUNT];
    tn_rule *rules[PASS_COUNT], *untried[PASS_COUNT];
    size_t rule_count, untried_count;
    bool changed, nested; /* in this round */
} schedule;

static tn_status disable(schedule *s, const char *name, size_t length, tn_error *err) {
    bool found = false;
    for (size_t i = 0; i < PASS_COUNT; i++)
        if (tn_item_is(name, length, passes[i].name) || tn_item_is(name, length, "all"))
            found = s->disabled[i] = true;
    if (found)
        return TN_OK;
    tn_fail(err, TN_ERROR_NOT_FOUND, "no pass is called \"%.*s\"; there are: all", (int)length,
            name);
    for (size_t i = 0; i < PASS_COUNT; i++)
        tn_error_append(err, ", %s", passes[i].name);
    return TN_ERROR_NOT_FOUND;
}

/* The depth of the recursion is bounded by the runtime's limit on nesting. */
static tn_status sweep_tree(schedule *s, tn_graph *graph, bool in_subgraph, tn_error *err) {
    s->rewriter.in_subgraph = in_subgraph;
    if (s->rule_count > 0)
        TN_TRY(tn_sweep(&s->rewriter, graph, (tn_rules){s->untried, s->untried_count},
                        (tn_rules){s->rules, s->rule_count}, err));
    s->changed |= s->rewriter.changed;
    s->nested |= in_subgraph;
    if (s->rewriter.stage == passes[STATE_PASS].first && !s->disabled[STATE_PASS])
        TN_TRY(tn_order_state(graph, err));
    for (uint32_t n = 0; n < graph->node_count; n++) {
        const tn_node *node = graph->nodes[n];
        tn_graph *subgraph;
        for (size_t i = 0; (subgraph = tn_node_subgraph(node, i)); i++)
            TN_TRY(sweep_tree(s, subgraph, true, err));
    }
    return TN_OK;
}

/* If the last round changed nothing, the rules that have had their say need not be asked again. */
static void choose_rules(schedule *s, tn_pass_stage stage) {
    s->rewriter.stage = stage;
    s->rule_count = s->untried_count = 0;
    for (const pass *p = passes; p < passes + PASS_COUNT; p++) {
        if (s->disabled[p - passes] || !p->rule || stage < p->first || stage > p->last)
            continue;
        s->rules[s->rule_count++] = p->rule;
        if (s->changed || p->staged || p->first == stage)
            s->untried[s->untried_count++] = p->rule;
    }
}

static tn_status run_stage(schedule *s, tn_graph *graph, tn_pass_stage stage, tn_error *err) {
    int round = 0;
    do {
        choose_rules(s, stage);
        s->changed = s->nested = false;
        TN_TRY(sweep_tree(s, graph, false, err));
        if (s->changed && s->nested)
            TN_TRY(tn_graph_infer(graph, err));
    } while (s->changed && ++round < (s->nested ? MOST_NESTED_ROUNDS : MOST_ROUNDS));
    return TN_OK;
}

static tn_value *emit_copy(tn_emitter *e, tn_value *value) {
    const tn_type type = tn_value_type(value);
    return tn_emit(e, value->kind == TN_KIND_TENSOR ? TN_OP_IDENTITY : TN_OP_FORWARD, NULL, &type,
                   &value, 1);
}

/* An output that has become an input, or another output, needs an Identity to carry its name. */
static tn_status restore_output_names(tn_graph *graph, const char *const *names, tn_error *err) {
    const uint32_t count = graph->output_count, node_count = graph->node_count;
    tn_emitter e;
    tn_emitter_init(&e, graph->model, graph, err);
    for (uint32_t i = 0; i < graph->input_count; i++)
        graph->inputs[i]->link = graph->inputs[i]; /* marks a name that is spoken for */
    for (uint32_t i = 0; i < count; i++) {
        tn_value *output = graph->outputs[i];
        if (output->link && strcmp(output->name, names[i]) != 0)
            output = emit_copy(&e, output);
        TN_TRY(e.status);
        output->name = names[i];
        graph->outputs[i] = output->link = output;
    }
    for (uint32_t i = 0; i < graph->input_count; i++)
        graph->inputs[i]->link = NULL;
    for (uint32_t i = 0; i < count; i++)
        graph->outputs[i]->link = NULL;
    if (graph->node_count != node_count)
        tn_graph_tidy(graph);
    return TN_OK;
}

static tn_status run_stages(schedule *s, tn_graph *graph, const char **output_names,
                            tn_error *err) {
    const char *rest = s->rewriter.options->disabled, *name;
    for (size_t length; tn_next_item(&rest, ',', &name, &length);)
        TN_TRY(disable(s, name, length, err));
    for (uint32_t i = 0; i < graph->output_count; i++)
        output_names[i] = graph->outputs[i]->name;
    tn_graph_tidy(graph);
    for (tn_pass_stage stage = TN_STAGE_SIMPLIFY; stage <= TN_STAGE_FINISH; stage++)
        TN_TRY(run_stage(s, graph, stage, err));
    return restore_output_names(graph, output_names, err);
}

tn_status tn_passes_run(tn_graph *graph, const tn_pass_options *options, tn_error *err) {
    tn_heap *heap = graph->model->heap;
    schedule *s = tn_alloc(heap, 1, sizeof *s, err);
    if (!s)
        return TN_ERROR_MEMORY;
    s->rewriter.options = options;
    const char **names = tn_alloc(heap, graph->output_count, sizeof *names, err);
    const tn_status status = names ? run_stages(s, graph, names, err) : TN_ERROR_MEMORY;
    tn_free(heap, names);
    tn_free(heap, s->rewriter.pending);
    tn_free(heap, s);
    return status;
}
