/* Calls a backend on a unit, at each level from compiling to running. */
#include "runtime/frame.h"

#include "base/error.h"
#include "graph/value.h"
#include "ops/infer.h"

tn_status tn_unit_compile(tn_unit *unit, tn_error *err) {
    tn_backend *backend = unit->backend;
    const uint32_t forced = unit->plan->program->options.threads;
    const uint32_t threads = forced ? forced : backend->threads;
    TN_TRY(tn_program_poll(unit->plan->program, err));
    unit->region.threads = unit->kind == TN_UNIT_REGION ? threads : 1;
    TN_TRY(tn_manager_pool(backend->runtime->manager, unit->region.threads, &unit->pool, err));
    unit->program = backend->state;
    if (backend->api->compile)
        TN_TRY(tn_backend_result(
            backend,
            backend->api->compile(backend->state, &unit->region, &unit->program, tn_blank(err)),
            err));
    unit->compiled = true;
    return TN_OK;
}

void tn_unit_release(tn_unit *unit) {
    if (unit->compiled && unit->backend->api->release_program)
        unit->backend->api->release_program(unit->program);
}

void tn_unit_constant_packed(const tn_region *region, const tn_value *constant) {
    const tn_plan *plan = ((const tn_unit *)region)->plan;
    if (!plan->packed_uses || !tn_is_constant(constant) || tn_program_is_observed(plan->program) ||
        ++plan->packed_uses[constant->id] != constant->use_count)
        return;
    tn_value *value = plan->graph->values[constant->id];
    tn_constant_evict(plan->graph->model, value);
    /* Integers stay: they may be shape inputs, which the host reads at every reshape. */
    if (value->storage && (value->quant || !tn_dtype_is_integer(value->dtype))) {
        tn_blob_release(value->storage);
        value->storage = NULL;
        value->data = NULL;
    }
}

tn_status tn_unit_instantiate(tn_unit_instance *instance, const tn_unit *unit,
                              tn_value *const *values, tn_error *err) {
    const tn_backend *backend = unit->backend;
    instance->unit = unit;
    instance->call = (tn_call){&unit->plan->program->runtime->manager->host, &unit->region, values};
    if (!backend)
        return TN_OK;
    instance->instance = unit->program;
    if (backend->api->instantiate)
        TN_TRY(tn_backend_result(
            backend, backend->api->instantiate(unit->program, &instance->instance, tn_blank(err)),
            err));
    instance->instantiated = true;
    return TN_OK;
}

void tn_unit_release_instance(tn_unit_instance *instance) {
    if (instance->instantiated && instance->unit->backend->api->release_instance)
        instance->unit->backend->api->release_instance(instance->instance);
}

tn_status tn_unit_reshape(tn_unit_instance *instance, tn_error *err) {
    const tn_backend *backend = instance->unit->backend;
    tn_needs *needs = &instance->needs;
    *needs = (tn_needs){0};
    if (!backend->api->reshape)
        return TN_OK;
    tn_status status =
        backend->api->reshape(instance->instance, &instance->call, needs, tn_blank(err));
    if (status == TN_OK && (needs->value_bytes | needs->scratch_bytes) > PTRDIFF_MAX / 2)
        status = tn_fail(err, TN_ERROR_MEMORY, "its workspace is too large for memory");
    return tn_backend_result(backend, status, err);
}

tn_status tn_unit_run(tn_unit_instance *instance, tn_error *err) {
    const tn_backend *backend = instance->unit->backend;
    const tn_status status = backend->api->run(instance->instance, &instance->call, tn_blank(err));
    return status == TN_OK ? TN_OK : tn_backend_result(backend, status, err);
}

tn_status tn_unit_evaluate(tn_unit_instance *instance, tn_error *err) {
    const tn_node *node = instance->unit->region.nodes[0];
    TN_TRY(tn_unit_reshape(instance, err));
    if (!(tn_op_describe(node->op)->traits & TN_TRAIT_SIZES_ITSELF))
        for (size_t i = 0; i < node->output_count; i++)
            TN_TRY(tn_slot_provide(instance->blobs, tn_call_output(&instance->call, node, i), err));
    const size_t workspace_bytes = instance->needs.value_bytes + instance->needs.scratch_bytes;
    tn_blob *workspace = NULL;
    if (workspace_bytes && !(workspace = tn_blob_create(instance->blobs, workspace_bytes, err)))
        return TN_ERROR_MEMORY;
    instance->call.workspace = workspace ? workspace->data : NULL;
    const tn_status status = tn_unit_run(instance, err);
    instance->call.workspace = NULL;
    tn_blob_release(workspace);
    return status;
}

/* ---- Folding ---- */

/* Evaluates a node on the graph's own values, as a unit that lasts for this call. */
static tn_status evaluate_in_place(tn_program *program, tn_graph *graph, const tn_node *node,
                                   tn_error *err) {
    tn_plan plan = {program, graph};
    tn_unit unit = {.region = {.nodes = &node,
                               .outputs = (const tn_value *const *)node->outputs,
                               .node_count = 1,
                               .output_count = node->output_count,
                               .first_value_id = node->outputs[0]->id,
                               .value_count = node->output_count},
                    .kind = TN_UNIT_SHAPE,
                    .plan = &plan};
    tn_unit_instance instance = {.blobs = &graph->model->blobs};
    TN_TRY(tn_program_interpreter(program, &unit.backend, err));
    TN_TRY(tn_backend_ask(unit.backend, node, err));
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            TN_TRY(tn_constant_align(graph->model, node->inputs[i], err));
    TN_TRY(tn_node_configure(graph->model, node, graph->values, err));
    tn_status status = tn_unit_compile(&unit, err);
    if (status == TN_OK)
        status = tn_unit_instantiate(&instance, &unit, graph->values, err);
    if (status == TN_OK)
        status = tn_unit_evaluate(&instance, err);
    tn_unit_release_instance(&instance);
    tn_unit_release(&unit);
    return status;
}

tn_status tn_fold_node(void *evaluator, tn_graph *graph, const tn_node *node, tn_error *err) {
    tn_heap *heap = graph->model->heap;
    if (node->output_count == 0)
        return TN_OK;
    tn_shape *before = tn_alloc(heap, node->output_count, sizeof *before, err);
    if (!before)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < node->output_count; i++)
        before[i] = node->outputs[i]->shape;
    const tn_status status = evaluate_in_place(evaluator, graph, node, err);
    for (size_t i = 0; i < node->output_count; i++) {
        tn_value *output = node->outputs[i];
        if (status == TN_OK) {
            output->known = TN_KNOWN_CONSTANT;
            output->producer = NULL;
        } else {
            tn_slot_clear(output);
            output->shape = before[i];
        }
    }
    for (size_t i = 0; status == TN_OK && i < node->input_count; i++)
        if (tn_is_constant(node->inputs[i]))
            tn_constant_evict(graph->model, node->inputs[i]);
    tn_free(heap, before);
    return status;
}
