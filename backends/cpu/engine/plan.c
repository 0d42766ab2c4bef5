/* Instances, and the list of steps that `reshape` makes for them. */
#include "cpu/engine/engine.h"

enum {
    CYCLES_PER_THREAD = 6000, /* less than this does not pay for handing work to a thread */
    CYCLES_PER_PART = 200000, /* longer shares are cut up, so that an idle thread can help */
    MOST_PARTS_PER_THREAD = 4,
    CYCLES_PER_ROUND = 1 << 27, /* some tens of milliseconds */
    SCRATCH_GAP = 32 * 1024,    /* or a core's prefetcher runs on into the next thread's scratch */
    COPY_BLOCK = 4096,
};

tn_status tn_cpu_instantiate(void *state, void **result, tn_error *err) {
    const tn_cpu_program *program = state;
    tn_cpu_instance *instance = program->host->allocate(program->host, sizeof *instance, err);
    if (!instance)
        return TN_ERROR_MEMORY;
    *instance = (tn_cpu_instance){.program = program};
    *result = instance;
    return TN_OK;
}

void tn_cpu_release_instance(void *state) {
    tn_cpu_instance *instance = state;
    const tn_host *host = instance->program->host;
    tn_cpu_pool_release(&instance->pool, host);
    tn_cpu_list_release(&instance->steps, host);
    tn_cpu_list_release(&instance->setups, host);
    tn_cpu_list_release(&instance->places, host);
    tn_cpu_list_release(&instance->bindings, host);
    tn_cpu_list_release(&instance->blocks, host);
    host->release(host, instance);
}

void *tn_cpu_plan_reserve(tn_cpu_plan *plan, size_t count, size_t size) {
    tn_cpu_pool *pool = &((tn_cpu_instance *)plan)->pool;
    return tn_cpu_pool_take(pool, plan->host, tn_cpu_product(count, size), plan->err);
}

void *tn_cpu_plan_allocate(tn_cpu_plan *plan, size_t count, size_t size) {
    void *memory = tn_cpu_plan_reserve(plan, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *tn_cpu_add_setup(tn_cpu_plan *plan, void (*setup)(const void *arguments), size_t size) {
    tn_cpu_list *setups = &((tn_cpu_instance *)plan)->setups;
    void *arguments = tn_cpu_plan_allocate(plan, 1, size);
    tn_cpu_setup *added =
        arguments ? tn_cpu_list_extend(setups, plan->host, 1, sizeof *added, plan->err) : NULL;
    if (!added)
        return NULL;
    *added = (tn_cpu_setup){setup, arguments};
    return arguments;
}

static void divide_step(tn_cpu_planned_step *step, const tn_cpu_step *wanted, size_t threads) {
    if (wanted->phases > 0) {
        step->rounds = wanted->phases;
        step->parts = (uint32_t)(step->count / wanted->phases);
        return;
    }
    const size_t cycles = wanted->cycles;
    const size_t rounds = tn_cpu_min(cycles / CYCLES_PER_ROUND, step->count / threads);
    step->rounds = (uint32_t)tn_cpu_max(tn_cpu_min(rounds, UINT16_MAX), 1);
    size_t parts = tn_cpu_min(threads, cycles / CYCLES_PER_THREAD);
    if (threads > 1 && !wanted->costly_start && cycles / threads > CYCLES_PER_PART)
        parts *= tn_cpu_min(cycles / threads / CYCLES_PER_PART, MOST_PARTS_PER_THREAD);
    step->parts = (uint32_t)tn_cpu_max(tn_cpu_min(parts, step->count / step->rounds), 1);
}

void *tn_cpu_add_step(tn_cpu_plan *plan, const tn_cpu_step *step, size_t size) {
    tn_cpu_instance *instance = (tn_cpu_instance *)plan;
    const tn_cpu_operation *operation = &instance->program->entries[instance->entry].operation;
    void *arguments = step->arguments ? step->arguments : tn_cpu_plan_allocate(plan, 1, size);
    if (!arguments)
        return NULL;
    tn_cpu_planned_step *planned =
        tn_cpu_list_extend(&instance->steps, plan->host, 1, sizeof *planned, plan->err);
    if (!planned)
        return NULL;
    *planned = (tn_cpu_planned_step){
        .task = step->task,
        .arguments = arguments,
        .count = step->count,
        .check = step->check,
        .checks_last = step->checks_last,
        .run = step->run,
        .watched = tn_cpu_resolved(plan, step->watched),
        .report = {step->kernel, operation->nodes + step->first_node,
                   step->node_count ? step->node_count : operation->node_count},
    };
    divide_step(planned, step, plan->threads);
    instance->threaded |= planned->parts > 1;
    instance->scratch_size = tn_cpu_max(instance->scratch_size, step->scratch);
    return arguments;
}

typedef struct copy_arguments {
    const char *input;
    char *output;
    size_t offset, size;
} copy_arguments;

static void copy_blocks(const void *arguments, size_t begin, size_t end, void *scratch) {
    const copy_arguments *copy = arguments;
    const size_t start = begin * COPY_BLOCK, stop = tn_cpu_min(end * COPY_BLOCK, copy->size);
    (void)scratch;
    if (copy->output != copy->input + copy->offset) /* as it is for an update in place */
        memcpy(copy->output + start, copy->input + copy->offset + start, stop - start);
}

tn_status tn_cpu_add_copy(tn_cpu_plan *plan, const tn_value *output, const tn_value *input,
                          size_t offset) {
    const size_t size = tn_value_bytes(tn_cpu_resolved(plan, output));
    const tn_cpu_step step = {"copy", copy_blocks, tn_cpu_divide_up(size, COPY_BLOCK), size / 16};
    copy_arguments *copy = tn_cpu_add_step(plan, &step, sizeof *copy);
    if (!copy)
        return TN_ERROR_MEMORY;
    copy->offset = offset;
    copy->size = size;
    tn_cpu_bind(plan, &copy->input, input);
    tn_cpu_bind(plan, &copy->output, output);
    return TN_OK;
}

static bool has_results(const tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    if (plan->host->describe_op(operation->nodes[0]->op)->traits & TN_TRAIT_SIZES_ITSELF)
        return true;
    for (size_t n = 0; n < operation->node_count; n++)
        for (size_t i = 0; i < operation->nodes[n]->output_count; i++)
            if (tn_value_count(tn_call_output(plan->call, operation->nodes[n], i)) > 0)
                return true;
    return false;
}

tn_status tn_cpu_reshape(void *state, const tn_call *call, tn_needs *needs, tn_error *err) {
    tn_cpu_instance *instance = state;
    const tn_cpu_program *program = instance->program;
    tn_cpu_plan *plan = &instance->plan;
    *plan = (tn_cpu_plan){
        .host = call->host,
        .call = call,
        .err = err,
        .threads = tn_cpu_max(call->region->threads, 1),
        .target = &program->target,
        .kernels = program->target.isa->kernels,
    };
    tn_cpu_pool_rewind(&instance->pool);
    instance->steps.count = instance->setups.count = 0;
    instance->scratch_size = 0;
    instance->threaded = false;
    instance->status = TN_OK;
    TN_TRY(tn_cpu_start_places(instance));
    for (instance->entry = 0; instance->entry < program->entry_count; instance->entry++) {
        const tn_cpu_operation *operation = &program->entries[instance->entry].operation;
        if (!has_results(plan, operation))
            continue;
        if (operation->kind->reshape(plan, operation) != TN_OK || instance->status != TN_OK)
            return plan->host->blame(err, operation->nodes[0]);
    }
    TN_TRY(tn_cpu_finish_places(instance, &needs->value_bytes));
    instance->scratch_offset = needs->value_bytes;
    instance->scratch_size =
        tn_cpu_round_up(tn_cpu_product(instance->scratch_size, 1), TN_ALIGNMENT);
    if (instance->threaded && instance->scratch_size > 0)
        instance->scratch_size += SCRATCH_GAP;
    needs->scratch_bytes = tn_cpu_product(instance->scratch_size, plan->threads);
    return TN_OK;
}
