/* Follows the values between a plan's units: what each region takes and gives, how long each value
 * lives and where, and what each stage must watch. */
#include "runtime/program.h"

#include "base/error.h"
#include "graph/value.h"
#include "runtime/in_place.h"

/* Marks that keep a value from being listed twice. */
typedef struct marks {
    uint32_t unit;  /* from the last listing of a region's inputs that had it */
    uint32_t watch; /* 1 + its latest watch */
} marks;

static bool plans_own_values(const tn_unit *unit) {
    return unit->backend &&
           (unit->backend->api->device || (unit->backend->api->flags & TN_BACKEND_PLANS_VALUES));
}

static bool reads_contents(const tn_node *node) {
    return node->op != TN_OP_SHAPE;
}

/* A backend that plans its own values may touch the others at any time while it runs. */
static uint32_t earliest(const tn_unit *unit, uint32_t node) {
    return tn_unit_position(unit) + (plans_own_values(unit) ? 0 : node);
}

static uint32_t latest(const tn_unit *unit, uint32_t node) {
    return tn_unit_position(unit) + (plans_own_values(unit) ? unit->region.node_count - 1 : node);
}

static void trace_node(const tn_unit *unit, uint32_t index, uint32_t stage_first_id) {
    const tn_plan *plan = unit->plan;
    const tn_node *node = unit->region.nodes[index];
    for (size_t i = 0; reads_contents(node) && i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (!input || !input->producer || !tn_plan_home(plan, input->id)->place)
            continue;
        tn_home *home = tn_plan_home(plan, input->id);
        home->last = latest(unit, index);
        if (input->id < stage_first_id)
            home->place = TN_HOME_BLOB;
    }
    const bool sizes_itself = tn_op_describe(node->op)->traits & TN_TRAIT_SIZES_ITSELF;
    const uint32_t place = unit->kind == TN_UNIT_HOST                    ? TN_HOME_NONE
                           : unit->kind == TN_UNIT_SHAPE || sizes_itself ? TN_HOME_BLOB
                                                                         : TN_HOME_ARENA;
    for (size_t i = 0; i < node->output_count; i++)
        *tn_plan_home(plan, node->outputs[i]->id) =
            (tn_home){place, earliest(unit, index), latest(unit, index)};
}

static void trace_values(const tn_plan *plan) {
    for (size_t s = 0; s < plan->stage_count; s++) {
        const tn_stage *stage = &plan->stages[s];
        const tn_unit *units = &plan->units[stage->first_unit];
        for (size_t u = 0; u < stage->unit_count; u++)
            for (uint32_t i = 0; i < units[u].region.node_count; i++)
                trace_node(&units[u], i, units[0].region.first_value_id);
    }
    for (uint32_t i = 0; TN_BUILD_UPDATES && i < plan->update_count; i++) {
        tn_home *home = tn_plan_home(plan, plan->updates[i].node->outputs[0]->id);
        home->place = TN_HOME_BLOB;
        home->update = i + 1;
    }
    for (uint32_t i = 0; i < plan->graph->output_count; i++) {
        const tn_value *output = plan->graph->outputs[i];
        if (output->producer && tn_node_unit_kind(output->producer) == TN_UNIT_REGION)
            tn_plan_home(plan, output->id)->place = TN_HOME_OUTPUT + i;
    }
}

static bool leaves(const tn_unit *unit, uint32_t id) {
    const tn_home *home = tn_plan_home(unit->plan, id);
    return home->place != TN_HOME_ARENA || tn_program_is_observed(unit->plan->program) ||
           home->last >= tn_unit_position(unit) + unit->region.node_count;
}

/* Appends the region's inputs and then its outputs to `list`, if that is not NULL. */
static void list_boundary(tn_unit *unit, marks *seen, uint32_t mark, const tn_value **list) {
    tn_region *region = &unit->region;
    uint32_t count = 0;
    for (size_t n = 0; n < region->node_count; n++) {
        for (size_t i = 0; i < region->nodes[n]->input_count; i++) {
            const tn_value *input = region->nodes[n]->inputs[i];
            if (!input || tn_is_constant(input) || seen[input->id].unit == mark ||
                input->id - region->first_value_id < region->value_count)
                continue;
            seen[input->id].unit = mark;
            if (list)
                list[count] = input;
            count++;
        }
    }
    region->input_count = count;
    for (uint32_t i = 0; i < region->value_count; i++) {
        if (!leaves(unit, region->first_value_id + i))
            continue;
        if (list)
            list[count] = unit->plan->graph->values[region->first_value_id + i];
        count++;
    }
    region->output_count = count - region->input_count;
}

static tn_status find_boundary(tn_unit *unit, marks *seen, tn_error *err) {
    tn_region *region = &unit->region;
    const uint32_t mark = 2 * tn_unit_position(unit) + 1;
    list_boundary(unit, seen, mark, NULL);
    const tn_value **list =
        tn_arena_alloc(&unit->plan->graph->model->arena, region->input_count + region->output_count,
                       sizeof *list, err);
    if (!list)
        return TN_ERROR_MEMORY;
    list_boundary(unit, seen, mark + 1, list);
    region->inputs = list;
    region->outputs = list + region->input_count;
    for (uint32_t i = 0; plans_own_values(unit) && i < region->value_count; i++)
        if (!leaves(unit, region->first_value_id + i))
            tn_plan_home(unit->plan, region->first_value_id + i)->place = TN_HOME_NONE;
    return TN_OK;
}

static tn_status find_watches(tn_plan *plan, tn_stage *stage, marks *seen, tn_error *err) {
    const uint32_t first_id = plan->units[stage->first_unit].region.first_value_id;
    stage->first_watch = plan->watch_count;
    for (size_t n = 0; n < stage->node_count; n++) {
        const tn_node *node = plan->order[stage->first_node + n];
        for (size_t i = 0; tn_node_unit_kind(node) != TN_UNIT_HOST && i < node->input_count; i++) {
            const tn_value *input = node->inputs[i];
            if (!input || tn_is_constant(input) || input->id >= first_id)
                continue;
            if (seen[input->id].watch <= stage->first_watch) {
                TN_TRY(TN_RESERVE(plan->program->heap, plan->watches, plan->watch_count + (size_t)1,
                                  err));
                plan->watches[plan->watch_count++].id = input->id;
                seen[input->id].watch = plan->watch_count;
            }
            plan->watches[seen[input->id].watch - 1].contents |=
                tn_is_shape_input(node, i) || input->known == TN_KNOWN_AT_RESHAPE;
        }
    }
    stage->watch_count = plan->watch_count - stage->first_watch;
    return TN_OK;
}

tn_status tn_plan_connect(tn_plan *plan, tn_error *err) {
    const tn_graph *graph = plan->graph;
    plan->homes = tn_arena_alloc(&graph->model->arena, graph->value_count - plan->first_made,
                                 sizeof *plan->homes, err);
    marks *seen =
        plan->homes ? tn_alloc(plan->program->heap, graph->value_count, sizeof *seen, err) : NULL;
    if (!seen)
        return TN_ERROR_MEMORY;
    trace_values(plan);
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < plan->unit_count; i++)
        status = find_boundary(&plan->units[i], seen, err);
    for (size_t i = 0; status == TN_OK && i < plan->stage_count; i++)
        status = find_watches(plan, &plan->stages[i], seen, err);
    tn_free(plan->program->heap, seen);
    return status;
}
