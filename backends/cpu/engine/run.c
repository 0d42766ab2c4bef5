/* Runs the planned steps. */
#include "cpu/engine/engine.h"

/* Where part `index` starts, when `count` items are cut into `parts` nearly equal ones. The
 * caller, which starts soonest, gets a larger one. */
static size_t part_start(size_t count, size_t parts, size_t index) {
    return count / parts * index + tn_cpu_divide_up(count % parts * index, parts);
}

/* The context is the step itself, which other cores can keep in cache from run to run. */
static void run_part(void *context, size_t part, size_t thread) {
    const tn_cpu_planned_step *step = context;
    const size_t parts = (size_t)step->rounds * step->parts, index = step->first_part + part;
    step->task(step->arguments, part_start(step->count, parts, index),
               part_start(step->count, parts, index + 1),
               step->scratch ? step->scratch + thread * step->scratch_size : NULL);
}

static tn_status run_rounds(tn_cpu_planned_step *step, const tn_call *call, tn_error *err) {
    for (uint32_t round = 0; round < step->rounds; round++) {
        if (round > 0 && call->host->step_done(call, NULL, err) != TN_OK)
            return call->host->blame(err, step->report.nodes[0]);
        if (step->rounds > 1)
            step->first_part = (size_t)round * step->parts;
        call->host->parallel_for(call, step->parts, run_part, step);
    }
    return TN_OK;
}

static void update_bindings(tn_cpu_instance *instance, void *workspace) {
    const tn_cpu_binding *bindings = instance->bindings.items;
    const bool moved = !workspace || workspace != instance->bound_workspace;
    const size_t count = moved ? instance->bindings.count : instance->outside_count;
    for (size_t i = 0; i < count; i++) {
        char *base = bindings[i].outside ? *bindings[i].outside : workspace;
        const char *address = base ? base + bindings[i].offset : NULL;
        /* Writing only what changed leaves the arguments in the other cores' caches. */
        if (memcmp(bindings[i].pointer, &address, sizeof address) != 0)
            memcpy(bindings[i].pointer, &address, sizeof address);
    }
    for (size_t i = 0; moved && i < instance->steps.count; i++) {
        tn_cpu_planned_step *step = (tn_cpu_planned_step *)instance->steps.items + i;
        step->scratch = workspace ? (char *)workspace + instance->scratch_offset : NULL;
        step->scratch_size = instance->scratch_size;
    }
    instance->bound_workspace = workspace;
}

static void run_setups(tn_cpu_list *setups) {
    const tn_cpu_setup *items = setups->items;
    for (size_t i = 0; i < setups->count; i++)
        items[i].function(items[i].arguments);
    setups->count = 0;
}

static bool is_current(const tn_cpu_planned_step *step) {
    return step->watched && step->version != 0 && step->version == step->watched->version;
}

tn_status tn_cpu_run(void *state, const tn_call *call, tn_error *err) {
    tn_cpu_instance *instance = state;
    const tn_host *host = call->host;
    update_bindings(instance, call->workspace);
    if (instance->setups.count > 0)
        run_setups(&instance->setups);
    for (size_t i = 0; i < instance->steps.count; i++) {
        tn_cpu_planned_step *step = (tn_cpu_planned_step *)instance->steps.items + i;
        if (is_current(step))
            continue;
        if (step->check && !step->checks_last && step->check(step->arguments, host, err) != TN_OK)
            return host->blame(err, step->report.nodes[0]);
        if (step->run && step->run(step->arguments, call, step->scratch, err) != TN_OK)
            return host->blame(err, step->report.nodes[0]);
        if (step->parts > 1 || step->rounds > 1) {
            TN_TRY(run_rounds(step, call, err));
        } else if (step->count > 0) {
            step->task(step->arguments, 0, step->count, step->scratch);
        }
        if (step->checks_last && step->check(step->arguments, host, err) != TN_OK)
            return host->blame(err, step->report.nodes[0]);
        if (step->watched)
            step->version = step->watched->version;
        TN_TRY(host->step_done(call, &step->report, err));
    }
    return TN_OK;
}
