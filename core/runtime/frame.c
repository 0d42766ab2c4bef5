/* Making, running and destroying frames. */
#include "runtime/frame.h"

#include "base/checked.h"
#include "base/error.h"
#include "graph/value.h"
#include "ops/infer.h"
#include "runtime/device.h"
#include "runtime/in_place.h"
#include "runtime/tensor.h"

static tn_heap *heap_of(const tn_frame *frame) {
    return frame->runner->program->heap;
}

static tn_status make_running_values(tn_frame *frame, tn_error *err) {
    const tn_graph *graph = frame->plan->graph;
    size_t count = 0;
    for (size_t i = 0; i < graph->value_count; i++)
        count += !tn_is_constant(graph->values[i]);
    TN_TRY(TN_RESERVE(heap_of(frame), frame->running_values, count, err));
    TN_TRY(TN_RESERVE(heap_of(frame), frame->values, graph->value_count, err));
    for (size_t i = 0, made = 0; i < graph->value_count; i++) {
        frame->values[i] = graph->values[i];
        if (tn_is_constant(graph->values[i]))
            continue;
        frame->values[i] = &frame->running_values[made++];
        *frame->values[i] = *graph->values[i];
        frame->values[i]->storage = NULL;
        tn_slot_clear(frame->values[i]);
    }
    return TN_OK;
}

static tn_status make_unit(tn_frame *frame, size_t index, tn_error *err) {
    const tn_unit *unit = &frame->plan->units[index];
    const tn_node *node = unit->region.nodes[0];
    tn_unit_instance *instance = &frame->units[index];
    instance->frame = frame;
    instance->blobs = &frame->runner->state->blobs;
    TN_TRY(tn_unit_instantiate(instance, unit, frame->values, err));
    for (size_t i = 0; i < TN_LENGTH(unit->subplans) && unit->subplans[i]; i++)
        TN_TRY(tn_frame_create(frame->runner, unit->subplans[i], &instance->subframes[i], err));
    if (node->op == TN_OP_WHILE)
        TN_TRY(TN_RESERVE(heap_of(frame), instance->slots, node->input_count, err));
    return TN_OK;
}

/* On failure the frame is left for the caller to destroy. */
tn_status tn_frame_create(tn_runner *runner, const tn_plan *plan, tn_frame **frame, tn_error *err) {
    tn_heap *heap = runner->program->heap;
    tn_frame *made = *frame = tn_alloc(heap, 1, sizeof *made, err);
    if (!made)
        return TN_ERROR_MEMORY;
    made->runner = runner;
    made->plan = plan;
    TN_TRY(make_running_values(made, err));
    TN_TRY(TN_RESERVE(heap, made->stages, plan->stage_count, err));
    TN_TRY(TN_RESERVE(heap, made->snapshots, plan->watch_count, err));
    TN_TRY(TN_RESERVE(heap, made->units, plan->unit_count, err));
    for (size_t i = 0; i < plan->unit_count; i++)
        TN_TRY(make_unit(made, i, err));
    return TN_OK;
}

void tn_frame_destroy(tn_frame *frame) {
    if (!frame)
        return;
    tn_heap *heap = heap_of(frame);
    for (size_t i = 0; frame->units && i < frame->plan->unit_count; i++) {
        tn_unit_instance *instance = &frame->units[i];
        tn_device_release_layout(instance);
        tn_unit_release_instance(instance);
        for (size_t j = 0; j < TN_LENGTH(instance->subframes); j++)
            tn_frame_destroy(instance->subframes[j]);
        tn_free(heap, instance->slots);
        tn_free(heap, instance->counters);
    }
    for (size_t i = 0; i < tn_allocated_size(frame->running_values) / sizeof *frame->running_values;
         i++)
        tn_slot_clear(&frame->running_values[i]);
    for (size_t i = 0; frame->snapshots && i < frame->plan->watch_count; i++)
        tn_blob_release(frame->snapshots[i].contents);
    void *const parts[] = {frame->values,    frame->running_values, frame->units, frame->stages,
                           frame->snapshots, frame->blocks,         frame->arena, frame};
    if (TN_BUILD_OS)
        tn_free(heap, frame->changes);
    for (size_t i = 0; i < TN_LENGTH(parts); i++)
        tn_free(heap, parts[i]);
}

tn_status tn_frame_provide(tn_frame *frame, tn_value *running, tn_error *err) {
    const uint32_t place = tn_plan_home(frame->plan, running->id)->place;
    const uint32_t update = tn_plan_home(frame->plan, running->id)->update;
    bool provided = false;
    if (TN_BUILD_UPDATES && update)
        TN_TRY(tn_update_provide(frame, &frame->plan->updates[update - 1], &provided, err));
    if (provided)
        return TN_OK;
    if (place < TN_HOME_OUTPUT || !frame->outputs)
        return tn_slot_provide(&frame->runner->state->blobs, running, err);
    tn_tensor *tensor = frame->outputs[place - TN_HOME_OUTPUT];
    TN_TRY(tn_tensor_resize(tensor, &running->shape, err));
    running->data = tensor->data;
    return TN_OK;
}

static tn_status provide_outputs(tn_frame *frame, const tn_region *region, tn_error *err) {
    for (size_t i = 0; i < region->output_count; i++) {
        tn_value *running = frame->values[region->outputs[i]->id];
        if (tn_plan_home(frame->plan, running->id)->place != TN_HOME_ARENA &&
            !(tn_op_describe(running->producer->op)->traits & TN_TRAIT_SIZES_ITSELF))
            TN_TRY(tn_frame_provide(frame, running, err));
    }
    return TN_OK;
}

static tn_status run_region(tn_unit_instance *instance, tn_error *err) {
    tn_runner *runner = instance->frame->runner;
    const tn_region *region = &instance->unit->region;
    if (runner->program->options.profile) {
        instance->next_counter = 0;
        runner->step_start = tn_clock();
    }
    if (tn_unit_is_on_device(instance->unit))
        return tn_device_run(instance, err);
    TN_TRY(tn_fetch_inputs(instance, err));
    TN_TRY(provide_outputs(instance->frame, region, err));
    for (size_t i = 0; TN_BUILD_UPDATES && i < region->output_count; i++) {
        const tn_blob *blob = instance->call.values[region->outputs[i]->id]->storage;
        if (blob && blob->mirror) /* an update in place leaves a device's copy behind */
            blob->mirror->is_current = false;
    }
    return tn_unit_run(instance, err);
}

static tn_status run_unit(tn_unit_instance *instance, tn_error *err) {
    const tn_unit *unit = instance->unit;
    if (unit->kind == TN_UNIT_SHAPE)
        return TN_OK;
    tn_status (*run)(tn_unit_instance *, tn_error *) =
        unit->kind == TN_UNIT_HOST ? tn_host_node_run : run_region;
    return tn_program_is_observed(unit->plan->program) ? tn_observe(instance, run, err)
                                                       : run(instance, err);
}

tn_status tn_frame_run(tn_frame *frame, tn_error *err) {
    for (size_t s = 0; s < frame->plan->stage_count; s++) {
        const tn_stage *stage = &frame->plan->stages[s];
        tn_unit_instance *units = &frame->units[stage->first_unit];
        if (units[0].unit->kind != TN_UNIT_HOST)
            TN_TRY(tn_stage_reshape(frame, s, err));
        for (size_t i = 0; i < stage->unit_count; i++)
            TN_TRY(run_unit(&units[i], err));
    }
    return TN_OK;
}

void tn_frame_finish(tn_frame *frame) {
    const tn_plan *plan = frame->plan;
    for (size_t i = 0; i < plan->graph->input_count; i++)
        tn_slot_clear(tn_frame_input(frame, i));
    for (size_t i = 0; TN_BUILD_UPDATES && i < plan->update_count; i++) {
        tn_value *updated = frame->values[plan->updates[i].node->outputs[0]->id];
        tn_blob_release(updated->storage);
        updated->storage = NULL;
    }
    for (size_t s = 0; s < plan->stage_count; s++) {
        const tn_unit *unit = &plan->units[plan->stages[s].first_unit];
        for (size_t i = 0; unit->kind == TN_UNIT_HOST && i < unit->region.value_count; i++)
            tn_slot_clear(frame->values[unit->region.first_value_id + i]);
    }
}

static bool needs_run_contents(const tn_frame *frame, const tn_stage *stage) {
    const tn_watch *watches = frame->plan->watches;
    for (size_t i = stage->first_watch; i < stage->first_watch + stage->watch_count; i++)
        if (watches[i].contents && frame->values[watches[i].id]->known == TN_KNOWN_AT_RUN)
            return true;
    return false;
}

/* Reads a variable, which changes nothing, or passes over a count or a write. False if the node's
 * shapes cannot be told without a run. */
static bool look_past(tn_unit_instance *instance, bool *written, tn_error *err) {
    const tn_node *node = instance->unit->region.nodes[0];
    if (tn_counts_tokens(node))
        return tn_node_configure(instance->unit->plan->graph->model, node, instance->call.values,
                                 err) == TN_OK;
    if (node->op == TN_OP_WRITE_VARIABLE || node->op == TN_OP_CALL_ONCE)
        return *written = true;
    return node->op == TN_OP_READ_VARIABLE &&
           (!*written || tn_shape_count(&node->outputs[0]->shape) >= 0) &&
           tn_host_node_run(instance, err) == TN_OK; /* if not, a sibling may yet write it */
}

/* Values with ids below `*settled` get their shapes. */
static tn_status prepare_stages(tn_frame *frame, uint32_t *settled, tn_error *err) {
    bool written = false;
    for (size_t s = 0; s < frame->plan->stage_count; s++) {
        const tn_stage *stage = &frame->plan->stages[s];
        tn_unit_instance *units = &frame->units[stage->first_unit];
        *settled = units->unit->region.first_value_id;
        if (units->unit->kind == TN_UNIT_HOST) {
            if (look_past(units, &written, err))
                continue;
            return TN_OK;
        }
        if (needs_run_contents(frame, stage))
            return TN_OK;
        TN_TRY(tn_stage_reshape(frame, s, err));
        for (size_t i = 0; i < stage->unit_count; i++)
            if (units[i].unit->kind == TN_UNIT_REGION)
                TN_TRY(provide_outputs(frame, &units[i].unit->region, err));
        const tn_node *last = frame->plan->order[stage->first_node + stage->node_count - 1];
        if (tn_op_describe(last->op)->traits & TN_TRAIT_SIZES_ITSELF) {
            *settled = last->outputs[0]->id;
            return TN_OK;
        }
    }
    *settled = UINT32_MAX;
    return TN_OK;
}

tn_status tn_frame_prepare(tn_frame *frame, tn_error *err) {
    uint32_t settled;
    TN_TRY(prepare_stages(frame, &settled, err));
    for (size_t i = 0; i < frame->plan->graph->output_count; i++) {
        const tn_value *running = tn_frame_output(frame, i);
        if (running->id < settled && running->kind == TN_KIND_TENSOR)
            TN_TRY(tn_tensor_resize(frame->outputs[i], &running->shape, err));
    }
    return TN_OK;
}

uint64_t tn_frame_memory(const tn_frame *frame, tn_memory_use use) {
    uint64_t bytes = 0;
    for (size_t i = 0; frame && i < frame->plan->stage_count; i++) {
        const tn_stage_instance *stage = &frame->stages[i];
        const size_t needed = use == TN_MEMORY_ARENA ? stage->arena_bytes : stage->workspace_bytes;
        bytes = needed > bytes ? needed : bytes;
    }
    for (size_t i = 0; frame && i < frame->plan->unit_count; i++)
        for (size_t j = 0; j < TN_LENGTH(frame->units[i].subframes); j++)
            bytes += tn_frame_memory(frame->units[i].subframes[j], use);
    return bytes;
}
