/* Cuts a graph into stages, and stages into units. See program.h. */
#include "runtime/program.h"

#include "base/error.h"
#include "runtime/in_place.h"

typedef struct partitioner {
    tn_plan *plan;
    const tn_choice *choices;
    uint32_t placed; /* nodes in plan->order */
    tn_error *err;
} partitioner;

/* Values are still numbered in the nodes' order, so a stage made those from `first_id` on. */
static bool needs_stage_results(const tn_node *node, uint32_t first_id) {
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (input && tn_is_shape_input(node, i) && input->known == TN_KNOWN_AT_RUN &&
            input->id >= first_id)
            return true;
    }
    return false;
}

static uint32_t stage_length(const tn_graph *graph, uint32_t first) {
    uint32_t first_id = UINT32_MAX;
    for (uint32_t i = first; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        const tn_unit_kind kind = tn_node_unit_kind(node);
        if (kind == TN_UNIT_HOST)
            return i == first ? 1 : i - first;
        if (needs_stage_results(node, first_id))
            return i - first;
        if (kind == TN_UNIT_REGION && (tn_op_describe(node->op)->traits & TN_TRAIT_SIZES_ITSELF))
            return i + 1 - first;
        if (first_id == UINT32_MAX && node->output_count)
            first_id = node->outputs[0]->id;
    }
    return graph->node_count - first;
}

static tn_status note_reason(partitioner *c, const char *reason) {
    tn_plan *plan = c->plan;
    if (!plan->reasons)
        plan->reasons = tn_arena_alloc(&plan->graph->model->arena, plan->graph->node_count,
                                       sizeof *plan->reasons, c->err);
    if (!plan->reasons)
        return TN_ERROR_MEMORY;
    plan->reasons[c->placed] = reason;
    return TN_OK;
}

/* Adds a node to the stage's last unit if it can join that, and otherwise to a new one. */
static tn_status place(partitioner *c, tn_stage *stage, uint32_t index, tn_unit_kind kind) {
    tn_plan *plan = c->plan;
    const tn_choice *choice = &c->choices[index];
    const tn_unit *last = stage->unit_count ? &plan->units[plan->unit_count - 1] : NULL;
    if (!last || kind != TN_UNIT_REGION || last->backend != choice->backend ||
        choice->opens_region || tn_program_is_observed(plan->program)) {
        TN_TRY(TN_RESERVE(plan->program->heap, plan->units, plan->unit_count + (size_t)1, c->err));
        plan->units[plan->unit_count++] = (tn_unit){.region.nodes = &plan->order[c->placed],
                                                    .kind = kind,
                                                    .plan = plan,
                                                    .backend = choice->backend};
        stage->unit_count++;
    }
    if (choice->reason)
        TN_TRY(note_reason(c, choice->reason));
    plan->units[plan->unit_count - 1].region.node_count++;
    plan->order[c->placed++] = plan->graph->nodes[index];
    return TN_OK;
}

static tn_status partition(partitioner *c) {
    static const tn_unit_kind kinds_in_order[] = {TN_UNIT_SHAPE, TN_UNIT_REGION, TN_UNIT_HOST};
    tn_plan *plan = c->plan;
    while (c->placed < plan->graph->node_count) {
        TN_TRY(
            TN_RESERVE(plan->program->heap, plan->stages, plan->stage_count + (size_t)1, c->err));
        tn_stage *stage = &plan->stages[plan->stage_count++];
        *stage = (tn_stage){c->placed, stage_length(plan->graph, c->placed), plan->unit_count};
        for (size_t k = 0; k < sizeof kinds_in_order / sizeof *kinds_in_order; k++)
            for (uint32_t i = stage->first_node; i < stage->first_node + stage->node_count; i++)
                if (tn_node_unit_kind(plan->graph->nodes[i]) == kinds_in_order[k])
                    TN_TRY(place(c, stage, i, kinds_in_order[k]));
    }
    return TN_OK;
}

/* Gives each unit's values consecutive ids. */
static void renumber(tn_plan *plan) {
    tn_graph *graph = plan->graph;
    while (plan->first_made < graph->value_count && !graph->values[plan->first_made]->producer)
        plan->first_made++;
    uint32_t id = plan->first_made;
    for (size_t u = 0; u < plan->unit_count; u++) {
        tn_region *region = &plan->units[u].region;
        region->first_value_id = id;
        for (size_t i = 0; i < region->node_count; i++)
            for (size_t j = 0; j < region->nodes[i]->output_count; j++)
                region->nodes[i]->outputs[j]->id = id++;
        region->value_count = id - region->first_value_id;
    }
    tn_graph_sort_values(graph);
}

static tn_status complete_unit(tn_unit *unit, tn_error *err) {
    tn_program *program = unit->plan->program;
    const tn_node *node = unit->region.nodes[0];
    if (unit->kind == TN_UNIT_SHAPE || tn_counts_tokens(node))
        return tn_program_interpreter(program, &unit->backend, err);
    for (size_t i = 0; unit->kind == TN_UNIT_HOST && tn_node_subgraph(node, i); i++)
        TN_TRY(tn_partition(program, tn_node_subgraph(node, i), &unit->subplans[i], err));
    return TN_OK;
}

tn_status tn_partition(tn_program *program, tn_graph *graph, tn_plan **plan, tn_error *err) {
    tn_arena *arena = &program->model->arena;
    tn_plan *made = *plan = tn_arena_alloc(arena, 1, sizeof *made, err);
    if (!made)
        return TN_ERROR_MEMORY;
    *made = (tn_plan){program, graph, .next = program->plans};
    program->plans = made;
    made->order = tn_arena_alloc(arena, graph->node_count, sizeof *made->order, err);
    tn_choice *choices =
        made->order ? tn_alloc(program->heap, graph->node_count, sizeof *choices, err) : NULL;
    if (!choices)
        return TN_ERROR_MEMORY;

    if (TN_BUILD_OP_UPDATE_CACHE && TN_BUILD_OS)
        tn_hoist_token_counts(graph);
    tn_graph_tidy(graph);
    tn_mark_shape_arithmetic(graph);
    tn_status status = tn_choose_backends(program, graph, choices, err);
    if (status == TN_OK && TN_BUILD_UPDATES)
        status = tn_find_updates(made, choices, err);
    if (status == TN_OK)
        status = partition(&(partitioner){made, choices, 0, err});
    tn_free(program->heap, choices);
    TN_TRY(status);
    renumber(made);
    for (size_t i = 0; i < made->unit_count; i++)
        TN_TRY(complete_unit(&made->units[i], err));
    return tn_plan_connect(made, err);
}
