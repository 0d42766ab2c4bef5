/* Watching a run: cancellation, the time limit, observers and performance counters. */
#include "runtime/frame.h"

#include "base/error.h"
#include "ops/infer.h"
#include "runtime/device.h"

tn_status tn_runner_check_time(const tn_runner *runner, tn_error *err) {
    if (runner->timeout && tn_clock() - runner->run_start > runner->timeout)
        return tn_fail(err, TN_ERROR_TIMEOUT, "the run passed its time limit of %g seconds",
                       (double)runner->timeout / 1e9);
    return TN_OK;
}

tn_status tn_runner_poll(const tn_runner *runner, tn_error *err) {
    if (atomic_load_explicit(&runner->cancelled, memory_order_relaxed))
        return tn_fail(err, TN_ERROR_CANCELLED, "the run was cancelled");
    return tn_runner_check_time(runner, err);
}

static tn_status notify(const tn_program *program, tn_observer_fn *observer,
                        const tn_observation *seen, tn_error *err) {
    const size_t count = seen->node->input_count + (seen->outputs ? seen->node->output_count : 0);
    for (size_t i = 0; TN_BUILD_MIRRORS && i < count; i++) /* the outputs follow the inputs */
        if (seen->inputs[i])
            TN_TRY(tn_slot_fetch(seen->inputs[i], err));
    const tn_status status =
        observer ? observer(program->options.observer_context, seen, tn_blank(err)) : TN_OK;
    if (status != TN_OK && !err->message[0])
        tn_fail(err, status, "an observer ended the run");
    return tn_node_blame(err, status, seen->node);
}

/* Lists a node's running values, inputs first. False if any is something other than a tensor. */
static bool list_operands(const tn_call *call, const tn_node *node, const tn_value **operands) {
    bool plain = true;
    for (size_t i = 0; i < node->input_count + (size_t)node->output_count; i++) {
        operands[i] = i < node->input_count ? tn_call_input(call, node, i)
                                            : tn_call_output(call, node, i - node->input_count);
        plain &= !operands[i] || operands[i]->kind == TN_KIND_TENSOR;
    }
    return plain;
}

tn_status tn_observe(tn_unit_instance *instance,
                     tn_status (*run)(tn_unit_instance *instance, tn_error *err), tn_error *err) {
    const tn_unit *unit = instance->unit;
    const tn_program *program = unit->plan->program;
    const tn_node *node = unit->region.nodes[0];
    const size_t count = node->input_count + (size_t)node->output_count;
    tn_blob *list = tn_blob_create(instance->blobs, count * sizeof(tn_value *), err);
    if (!list)
        return TN_ERROR_MEMORY;
    const tn_value **operands = list->data;
    const bool plain = list_operands(&instance->call, node, operands);
    tn_observation seen = {node, unit->backend ? tn_backend_name(unit->backend) : "host", operands};
    tn_status status = plain ? notify(program, program->options.before_node, &seen, err) : TN_OK;
    if (status == TN_OK)
        status = run(instance, err);
    seen.outputs = operands + node->input_count;
    if (status == TN_OK && plain)
        status = notify(program, program->options.after_node, &seen, err);
    tn_blob_release(list);
    return status;
}

static bool counts(const tn_counter *counter, const tn_step *step) {
    return counter->node_count == step->node_count && strcmp(counter->kernel, step->kernel) == 0 &&
           (step->node_count == 0 || counter->nodes[0] == step->nodes[0]);
}

static tn_status add_counter(tn_unit_instance *instance, const tn_step *step, tn_error *err) {
    tn_runner *runner = instance->frame->runner;
    tn_heap *heap = runner->program->heap;
    TN_TRY(TN_RESERVE(heap, runner->counters, runner->counter_count + 1, err));
    TN_TRY(TN_RESERVE(heap, instance->counters, instance->counter_count + (size_t)1, err));
    tn_counter *counter =
        tn_alloc(heap, 1, sizeof *counter + step->node_count * sizeof(tn_node *), err);
    if (!counter)
        return TN_ERROR_MEMORY;
    const tn_node **nodes = (const tn_node **)(counter + 1);
    for (size_t i = 0; i < step->node_count; i++)
        nodes[i] = step->nodes[i];
    *counter = (tn_counter){tn_backend_name(instance->unit->backend), step->kernel, nodes,
                            step->node_count};
    runner->counters[runner->counter_count++] = counter;
    instance->counters[instance->counter_count++] = counter;
    return TN_OK;
}

/* Steps come in the same order in each run, until a reshape chooses other kernels. So the unit's
 * counters are kept in the order of the latest run, and the first one tried is usually right. */
static tn_status next_counter(tn_unit_instance *instance, const tn_step *step, tn_counter **counter,
                              tn_error *err) {
    uint32_t found = instance->next_counter;
    while (found < instance->counter_count && !counts(instance->counters[found], step))
        found++;
    if (found == instance->counter_count)
        TN_TRY(add_counter(instance, step, err));
    *counter = instance->counters[found];
    instance->counters[found] = instance->counters[instance->next_counter];
    instance->counters[instance->next_counter++] = *counter;
    return TN_OK;
}

tn_status tn_count_step(tn_unit_instance *instance, const tn_step *step, tn_error *err) {
    tn_runner *runner = instance->frame->runner;
    const uint64_t now = tn_clock();
    const tn_counter *previous =
        instance->next_counter ? instance->counters[instance->next_counter - 1] : NULL;
    tn_counter *counter;
    TN_TRY(next_counter(instance, step, &counter, err));
    counter->calls++;
    counter->last_start = runner->step_start - runner->run_start;
    counter->last_duration = now - runner->step_start;
    counter->nanoseconds += counter->last_duration;
    /* A node that takes several steps has its arithmetic counted in the first. */
    const bool continues = previous && previous->node_count && step->node_count &&
                           previous->nodes[0] == step->nodes[0];
    for (size_t i = 0; !continues && i < step->node_count; i++)
        counter->multiply_adds += tn_node_multiply_adds(step->nodes[i], instance->call.values);
    runner->step_start = tn_clock();
    return TN_OK;
}
