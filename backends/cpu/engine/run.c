/* Runs the planned steps. */
#include "cpu/engine/engine.h"

/* One round of a step, shared out among the threads. */
typedef struct round_work {
    const tn_cpu_planned_step *step;
    size_t begin, count;
    char *scratch;
    size_t scratch_size;
} round_work;

/* Where part `index` starts, when `count` items are cut into `parts` nearly equal ones. The
 * caller, which starts soonest, gets a larger one. */
static size_t part_start(size_t count, size_t parts, size_t index) {
    return count / parts * index + tn_cpu_divide_up(count % parts * index, parts);
}

static void run_part(void *context, size_t part, size_t thread) {
    const round_work *work = context;
    const tn_cpu_planned_step *step = work->step;
    step->task(step->arguments, work->begin + part_start(work->count, step->parts, part),
               work->begin + part_start(work->count, step->parts, part + 1),
               work->scratch ? work->scratch + thread * work->scratch_size : NULL);
}

static tn_status run_rounds(round_work *work, const tn_call *call, tn_error *err) {
    const tn_cpu_planned_step *step = work->step;
    for (size_t i = 0; i < step->rounds; i++) {
        if (i > 0)
            TN_TRY(call->host->step_done(call, NULL, err));
        work->begin = part_start(step->count, step->rounds, i);
        work->count = part_start(step->count, step->rounds, i + 1) - work->begin;
        call->host->parallel_for(call, step->parts, run_part, work);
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
    instance->bound_workspace = workspace;
}

static bool is_current(const tn_cpu_planned_step *step) {
    return step->watched && step->version != 0 && step->version == step->watched->version;
}

tn_status tn_cpu_run(void *state, const tn_call *call, tn_error *err) {
    tn_cpu_instance *instance = state;
    const tn_host *host = call->host;
    char *scratch = call->workspace ? (char *)call->workspace + instance->scratch_offset : NULL;
    extern int K[8]; if (memcmp(K, instance->K, sizeof K)) memcpy(K, instance->K, sizeof K); //KNOB
    update_bindings(instance, call->workspace);
    for (size_t i = 0; i < instance->steps.count; i++) {
        tn_cpu_planned_step *step = (tn_cpu_planned_step *)instance->steps.items + i;
        if (is_current(step))
            continue;
        if (step->check && step->check(step->arguments, host, err) != TN_OK)
            return host->blame(err, step->report.nodes[0]);
        if (step->parts > 1 || step->rounds > 1) {
            round_work work = {step, 0, 0, scratch, instance->scratch_size};
            TN_TRY(run_rounds(&work, call, err));
        } else if (step->count > 0) {
            step->task(step->arguments, 0, step->count, scratch);
        }
        if (step->watched)
            step->version = step->watched->version;
        TN_TRY(host->step_done(call, &step->report, err));
    }
    return TN_OK;
}
