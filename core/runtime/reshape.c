/* Readies a stage for new shapes: infers them, does the shape arithmetic, lets the backends choose
 * their kernels, and lays out the arena. Only nodes and regions that a change reaches are redone.
 */
#include "runtime/frame.h"

#include "base/checked.h"
#include "base/error.h"
#include "graph/value.h"
#include "ops/infer.h"
#include "runtime/device.h"
#include "runtime/planner.h"

/* Firmware reshapes a stage whole. */
#define FOLLOWS_CHANGES TN_BUILD_OS

/* What has become of a value since its stage was last reshaped. */
enum {
    NEW_SHAPE = 1,
    NEW_CONTENTS = 2
};

static unsigned change_of(const tn_frame *frame, size_t index) {
    const tn_watch *watch = &frame->plan->watches[index];
    const tn_snapshot *snapshot = &frame->snapshots[index];
    const tn_value *running = frame->values[watch->id];
    if (!tn_shape_equal(&running->shape, &snapshot->shape))
        return NEW_SHAPE;
    return watch->contents && tn_value_bytes(running) &&
                   memcmp(running->data, snapshot->contents->data, tn_value_bytes(running)) != 0
               ? NEW_CONTENTS
               : 0;
}

static bool input_is_new(const tn_frame *frame, const tn_node *node, size_t index) {
    const tn_value *input = node->inputs[index];
    const unsigned change = input ? frame->changes[input->id] : 0;
    return change == NEW_SHAPE ||
           (change && (input->known == TN_KNOWN_AT_RESHAPE || tn_is_shape_input(node, index)));
}

static bool must_infer(const tn_frame *frame, const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (input_is_new(frame, node, i))
            return true;
    return tn_op_describe(node->op)->traits & TN_TRAIT_SIZES_ITSELF;
}

/* The length that a cache must have rises with each token, and shows only in the output's shape. */
static bool must_reshape(const tn_frame *frame, const tn_region *region) {
    for (size_t n = 0; n < region->node_count; n++) {
        const tn_node *node = region->nodes[n];
        for (size_t i = 0; i < node->input_count; i++)
            if (input_is_new(frame, node, i) && !(node->op == TN_OP_UPDATE_CACHE && i == 3))
                return true;
        for (size_t i = 0; i < node->output_count; i++)
            if (frame->changes[node->outputs[i]->id])
                return true;
    }
    return false;
}

static tn_status take_snapshot(tn_frame *frame, size_t index, tn_error *err) {
    const tn_watch *watch = &frame->plan->watches[index];
    const tn_value *declared = frame->plan->graph->values[watch->id];
    const tn_value *running = frame->values[watch->id];
    tn_snapshot *snapshot = &frame->snapshots[index];
    if (tn_slot_is_empty(running))
        return tn_fail(err, TN_ERROR_ARGUMENT, "value \"%s\" is absent", running->name);
    if (!tn_shape_fits(&running->shape, &declared->shape))
        return tn_fail(err, TN_ERROR_ARGUMENT, "value \"%s\" has shape %pS, and must fit %pS",
                       running->name, &running->shape, &declared->shape);
    TN_TRY(tn_quantization_fits(running->quant, &running->shape, TN_ERROR_ARGUMENT, err));
    snapshot->shape = running->shape;
    if (!watch->contents || tn_value_bytes(running) == 0)
        return TN_OK;
    if (!snapshot->contents || snapshot->contents->capacity < tn_value_bytes(running)) {
        tn_blob_release(snapshot->contents);
        snapshot->contents =
            tn_blob_create(&frame->runner->state->blobs, tn_value_bytes(running), err);
        if (!snapshot->contents)
            return TN_ERROR_MEMORY;
    }
    memcpy(snapshot->contents->data, running->data, tn_value_bytes(running));
    return TN_OK;
}

/* `shape_unit` is NULL for a node in a region. */
static tn_status infer_node(tn_frame *frame, const tn_node *node, tn_unit_instance *shape_unit,
                            tn_error *err) {
    TN_TRY(tn_node_configure(frame->plan->graph->model, node, frame->values, err));
    if (!shape_unit)
        return TN_OK;
    TN_TRY(tn_unit_evaluate(shape_unit, err));
    for (size_t i = 0; i < node->output_count; i++)
        frame->values[node->outputs[i]->id]->version = tn_state_new_version(frame->runner->state);
    return TN_OK;
}

/* Infers a node again if it must, and notes what that changed. Several outputs, or large contents,
 * are taken to be new. */
static tn_status follow_changes(tn_frame *frame, const tn_node *node, tn_unit_instance *shape_unit,
                                tn_error *err) {
    unsigned change = 0;
    if (must_infer(frame, node)) {
        const tn_value *y = node->output_count == 1 ? frame->values[node->outputs[0]->id] : NULL;
        const tn_shape shape = y ? y->shape : (tn_shape){0};
        const size_t size = y && shape_unit ? tn_value_bytes(y) : 0;
        char contents[sizeof shape.dims];
        if (size > 0 && size <= sizeof contents)
            memcpy(contents, y->data, size);
        TN_TRY(infer_node(frame, node, shape_unit, err));
        if (!y || !tn_shape_equal(&shape, &y->shape))
            change = NEW_SHAPE;
        else if (size > sizeof contents || (size > 0 && memcmp(contents, y->data, size) != 0))
            change = NEW_CONTENTS;
    }
    for (size_t i = 0; i < node->output_count; i++)
        frame->changes[node->outputs[i]->id] = (uint8_t)change;
    return TN_OK;
}

static tn_status infer_shapes(tn_frame *frame, const tn_stage *stage, bool whole, tn_error *err) {
    tn_unit_instance *next = &frame->units[stage->first_unit];
    for (size_t i = 0; i < stage->node_count; i++) {
        const tn_node *node = frame->plan->graph->nodes[stage->first_node + i];
        tn_unit_instance *shape_unit = tn_node_unit_kind(node) == TN_UNIT_SHAPE ? next++ : NULL;
        TN_TRY((whole ? infer_node : follow_changes)(frame, node, shape_unit, err));
    }
    return TN_OK;
}

static void *moved(const void *pointer, uintptr_t old_arena, char *new_arena) {
    return pointer && new_arena ? new_arena + ((uintptr_t)pointer - old_arena) : NULL;
}

/* Nothing in the arena is alive between stages, so only pointers move. */
static void follow_arena(tn_frame *frame, uintptr_t old) {
    const tn_plan *plan = frame->plan;
    for (uint32_t id = plan->first_made; id < plan->graph->value_count; id++)
        if (tn_plan_home(plan, id)->place == TN_HOME_ARENA)
            frame->values[id]->data = moved(frame->values[id]->data, old, frame->arena);
    for (size_t i = 0; i < plan->unit_count; i++)
        frame->units[i].call.workspace = moved(frame->units[i].call.workspace, old, frame->arena);
    for (size_t i = 0; !frame->arena && i < plan->stage_count; i++)
        frame->stages[i].shaped = false;
}

void tn_frame_pass_arena(tn_frame *to, tn_frame *from) {
    to->arena = from->arena;
    from->last_arena = (uintptr_t)from->arena;
    from->arena = NULL;
    if ((uintptr_t)to->arena != to->last_arena)
        follow_arena(to, to->last_arena);
    /* After a failure to grow, the arena may have started again from less. */
    for (size_t i = 0; i < to->plan->stage_count; i++)
        if (to->stages[i].arena_bytes + to->stages[i].workspace_bytes >
            tn_allocated_size(to->arena))
            to->stages[i].shaped = false;
}

static tn_status grow_arena(tn_frame *frame, size_t size, tn_error *err) {
    tn_heap *heap = frame->runner->program->heap;
    const size_t capacity = tn_allocated_size(frame->arena);
    const uintptr_t old = (uintptr_t)frame->arena;
    if (frame->arena && size <= capacity)
        return TN_OK;
    tn_free(heap, frame->arena);
    const size_t roomy = capacity + capacity / 4; /* shapes that grew once tend to grow again */
    frame->arena = roomy > size ? tn_alloc_aligned(heap, roomy, err) : NULL;
    if (!frame->arena)
        frame->arena = tn_alloc_aligned(heap, size, err);
    follow_arena(frame, old);
    return frame->arena ? TN_OK : TN_ERROR_MEMORY;
}

/* A region that keeps values in its workspace gets a block for it. The other regions share the
 * space after the last block, so that scratch space does not scatter the values. */
static bool has_workspace_block(const tn_unit_instance *instance) {
    return instance->needs.value_bytes != 0;
}

static tn_status list_blocks(tn_frame *frame, const tn_unit_instance *instance, size_t *count,
                             tn_error *err) {
    const tn_region *region = &instance->unit->region;
    const uint32_t position = tn_unit_position(instance->unit);
    tn_heap *heap = frame->runner->program->heap;
    size_t needed = *count + 1;
    for (uint32_t i = 0; i < region->value_count; i++)
        needed += tn_plan_home(frame->plan, region->first_value_id + i)->place == TN_HOME_ARENA;
    TN_TRY(TN_RESERVE(heap, frame->blocks, needed, err));
    for (uint32_t i = 0; i < region->value_count; i++) {
        const tn_value *running = frame->values[region->first_value_id + i];
        const tn_home *home = tn_plan_home(frame->plan, running->id);
        if (home->place == TN_HOME_ARENA)
            frame->blocks[(*count)++] =
                (tn_block){tn_value_bytes(running), home->first, home->last};
    }
    if (has_workspace_block(instance))
        frame->blocks[(*count)++] =
            (tn_block){instance->needs.value_bytes + instance->needs.scratch_bytes, position,
                       position + region->node_count - 1};
    return TN_OK;
}

/* Takes the blocks in the order in which list_blocks made them. */
static void bind_blocks(tn_frame *frame, tn_unit_instance *instance, size_t *next, size_t end) {
    const tn_region *region = &instance->unit->region;
    for (uint32_t i = 0; i < region->value_count; i++)
        if (tn_plan_home(frame->plan, region->first_value_id + i)->place == TN_HOME_ARENA)
            frame->values[region->first_value_id + i]->data =
                frame->arena + frame->blocks[(*next)++].offset;
    instance->call.workspace =
        frame->arena + (has_workspace_block(instance) ? frame->blocks[(*next)++].offset : end);
}

static tn_status reshape_regions(tn_frame *frame, size_t index, bool whole, tn_error *err) {
    const tn_stage *stage = &frame->plan->stages[index];
    tn_unit_instance *first = &frame->units[stage->first_unit], *end = first + stage->unit_count;
    size_t count = 0, scratch_within = 0, scratch_after = 0;
    while (first != end && first->unit->kind == TN_UNIT_SHAPE)
        first++;
    for (tn_unit_instance *instance = first; instance != end; instance++) {
        if (whole || must_reshape(frame, &instance->unit->region))
            TN_TRY(tn_unit_is_on_device(instance->unit) ? tn_device_reshape(instance, err)
                                                        : tn_unit_reshape(instance, err));
        TN_TRY(list_blocks(frame, instance, &count, err));
        size_t *scratch = has_workspace_block(instance) ? &scratch_within : &scratch_after;
        if (instance->needs.scratch_bytes > *scratch)
            *scratch = instance->needs.scratch_bytes;
    }
    const size_t planned = tn_plan_blocks(frame->blocks, count);
    if (planned >= SIZE_MAX / 2)
        return tn_fail(err, TN_ERROR_MEMORY, "the values are too large for memory");
    TN_TRY(grow_arena(frame, planned + scratch_after, err));
    size_t next = 0;
    for (tn_unit_instance *instance = first; instance != end; instance++)
        bind_blocks(frame, instance, &next, planned);
    frame->stages[index].arena_bytes = planned - scratch_within;
    frame->stages[index].workspace_bytes = scratch_within + scratch_after;
    return TN_OK;
}

tn_status tn_stage_reshape(tn_frame *frame, size_t index, tn_error *err) {
    const tn_stage *stage = &frame->plan->stages[index];
    const bool whole = !FOLLOWS_CHANGES || !frame->stages[index].shaped;
    unsigned changes = frame->stages[index].shaped ? 0 : NEW_SHAPE;
    if (FOLLOWS_CHANGES && !frame->changes)
        TN_TRY(TN_RESERVE(frame->runner->program->heap, frame->changes,
                          frame->plan->graph->value_count, err));
    for (size_t i = stage->first_watch; i < stage->first_watch + stage->watch_count; i++) {
        const tn_watch *watch = &frame->plan->watches[i];
        if (watch->contents)
            TN_TRY(tn_slot_fetch(frame->values[watch->id], err));
        const unsigned change = frame->stages[index].shaped ? change_of(frame, i) : NEW_SHAPE;
        if (FOLLOWS_CHANGES)
            frame->changes[watch->id] = (uint8_t)change;
        changes |= change;
    }
    if (!changes)
        return TN_OK;
    frame->stages[index].shaped = false;
    for (size_t i = stage->first_watch; i < stage->first_watch + stage->watch_count; i++)
        if (whole || frame->changes[frame->plan->watches[i].id])
            TN_TRY(take_snapshot(frame, i, err));
    TN_TRY(infer_shapes(frame, stage, whole, err));
    TN_TRY(reshape_regions(frame, index, whole, err));
    frame->stages[index].shaped = true;
    return TN_OK;
}
