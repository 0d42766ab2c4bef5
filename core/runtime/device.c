#include "runtime/device.h"

#include "base/error.h"
#include "graph/value.h"
#include "runtime/planner.h"
#include "runtime/tensor.h"

/* A device may refuse one large buffer and grant several smaller ones, so an arena has pieces. */
typedef struct arena_piece {
    tn_buffer memory;
    struct arena_piece *next;
} arena_piece;

typedef struct tn_device_arena {
    arena_piece *pieces;
    size_t piece_limit; /* lowered whenever the device refuses a piece */
    const tn_backend *space;
    struct tn_device_arena *next;
} device_arena;

typedef struct lodging {
    const arena_piece *piece; /* that its block lies in */
    bool is_used;             /* the device reads or writes some bytes of it */
    bool needs_block;         /* in some run it had no buffer of its own, though one was foreseen */
} lodging;

/* A block and a buffer for each of the region's inputs, then for each value that it makes, and last
 * for its workspace. */
typedef struct tn_device_layout {
    device_arena *arena;
    tn_block *blocks;
    lodging *lodgings;
    tn_buffer *buffers;
    size_t count, workspace_size;
} device_layout;

static tn_heap *heap_of(const tn_unit_instance *instance) {
    return instance->unit->plan->program->heap;
}

static tn_value *running_at(const tn_unit_instance *instance, size_t index) {
    const tn_region *region = &instance->unit->region;
    return instance->call
        .values[index < region->input_count ? region->inputs[index]->id
                                            : region->first_value_id + index - region->input_count];
}

/* Only while the region has its turn: another device may read the same values. */
static void attach_buffers(const tn_unit_instance *instance, bool attached) {
    const device_layout *layout = instance->layout;
    for (size_t i = 0; i + 1 < layout->count; i++)
        running_at(instance, i)->buffer = attached ? &layout->buffers[i] : NULL;
}

static tn_status create_layout(tn_unit_instance *instance, tn_error *err) {
    const tn_region *region = &instance->unit->region;
    tn_heap *heap = heap_of(instance);
    TN_TRY(TN_RESERVE(heap, instance->layout, 1, err));
    device_layout *layout = instance->layout;
    layout->count = region->input_count + (size_t)region->value_count + 1;
    TN_TRY(TN_RESERVE(heap, layout->blocks, layout->count, err));
    TN_TRY(TN_RESERVE(heap, layout->lodgings, layout->count, err));
    TN_TRY(TN_RESERVE(heap, layout->buffers, layout->count, err));

    device_arena **arena = &instance->frame->runner->device_arenas;
    while (*arena && (*arena)->space != instance->unit->backend)
        arena = &(*arena)->next;
    if (!*arena) {
        TN_TRY(TN_RESERVE(heap, *arena, 1, err));
        **arena = (device_arena){.piece_limit = SIZE_MAX, .space = instance->unit->backend};
    }
    layout->arena = *arena;
    return TN_OK;
}

static void use_until(const tn_unit_instance *instance, const tn_value *value, uint32_t time) {
    const tn_value *running = instance->call.values[value->id];
    tn_block *block = &instance->layout->blocks[running->buffer - instance->layout->buffers];
    block->size = tn_value_bytes(running);
    block->last = time;
}

/* A value that gets no size here, such as a shape input, is never on the device. */
static void find_lifetimes(const tn_unit_instance *instance) {
    const tn_region *region = &instance->unit->region;
    const bool plans_own = instance->unit->backend->api->flags & TN_BACKEND_PLANS_VALUES;
    const uint32_t end = region->node_count;
    tn_block *blocks = instance->layout->blocks, *made = blocks + region->input_count;
    memset(blocks, 0, instance->layout->count * sizeof *blocks);
    for (uint32_t n = 0; n < end; n++) {
        const tn_node *node = region->nodes[n];
        for (size_t i = 0; i < node->input_count; i++) {
            const tn_value *input = node->inputs[i];
            if (!input || tn_is_constant(input) || tn_is_shape_input(node, i))
                continue;
            if (!plans_own || input->id - region->first_value_id >= region->value_count)
                use_until(instance, input, plans_own ? end : n);
        }
        for (size_t i = 0; !plans_own && i < node->output_count; i++) {
            made[node->outputs[i]->id - region->first_value_id].first = n;
            use_until(instance, node->outputs[i], n);
        }
    }
    for (size_t i = 0; i < region->output_count; i++)
        use_until(instance, region->outputs[i], end);
    made[region->value_count] = (tn_block){instance->layout->workspace_size, 0, end};
}

/* The lowest block that has no piece yet; NULL if all have one. */
static const tn_block *lowest_unplaced(const device_layout *layout) {
    const tn_block *lowest = NULL;
    for (size_t i = 0; i < layout->count; i++)
        if (!layout->lodgings[i].piece && (!lowest || layout->blocks[i].offset < lowest->offset))
            lowest = &layout->blocks[i];
    return lowest;
}

/* Whether a block has no piece yet, and ends within `size` bytes of `base`. */
static bool belongs(const device_layout *layout, size_t index, size_t base, size_t size) {
    const tn_block *block = &layout->blocks[index];
    return !layout->lodgings[index].piece && block->offset - base + block->size <= size;
}

/* Cuts the planned span into pieces from the bottom up, and makes the blocks' offsets relative to
 * them. A block that would straddle a cut goes whole into a later piece. */
static tn_status place_blocks(const tn_unit_instance *instance, tn_error *err) {
    device_layout *layout = instance->layout;
    device_arena *arena = layout->arena;
    arena_piece **piece = &arena->pieces;
    for (size_t i = 0; i < layout->count; i++)
        layout->lodgings[i].piece = NULL;
    for (const tn_block *lowest; (lowest = lowest_unplaced(layout));) {
        const size_t base = lowest->offset, least = lowest->size;
        size_t size = least;
        for (size_t i = 0; i < layout->count; i++)
            if (belongs(layout, i, base, arena->piece_limit) && !belongs(layout, i, base, size))
                size = layout->blocks[i].offset - base + layout->blocks[i].size;
        TN_TRY(TN_RESERVE(heap_of(instance), *piece, 1, err));
        const tn_status status =
            tn_buffer_reserve(instance->unit->backend, size, &(*piece)->memory, err);
        if (status == TN_ERROR_MEMORY && size > least) {
            arena->piece_limit = size / 2;
            continue;
        }
        TN_TRY(status);
        for (size_t i = 0; i < layout->count; i++) {
            if (belongs(layout, i, base, size)) {
                layout->blocks[i].offset -= base;
                layout->lodgings[i].piece = *piece;
            }
        }
        piece = &(*piece)->next;
    }
    return TN_OK;
}

/* The tensor on this region's device that the caller bound in a value's place; NULL if none. */
static tn_resident *resident_for(const tn_unit_instance *instance, const tn_value *running) {
    const tn_frame *frame = instance->frame;
    const uint32_t inputs = frame->plan->graph->input_count;
    const uint32_t place = running->producer ? tn_plan_home(frame->plan, running->id)->place : 0;
    if (!frame->residents || (running->producer && place < TN_HOME_OUTPUT))
        return NULL;
    const bool made_here =
        running->id - instance->unit->region.first_value_id < instance->unit->region.value_count;
    tn_resident *resident =
        &frame->residents[running->producer ? inputs + place - TN_HOME_OUTPUT : running->id];
    const tn_tensor *tensor = resident->tensor;
    return tensor && tensor->buffer.space == instance->unit->backend &&
                   tn_shape_equal(&tensor->type.shape, &running->shape) &&
                   (made_here || !running->producer || resident->written)
               ? resident
               : NULL;
}

/* State can be large, so it gets no room in the arena if it is likely to lie elsewhere. */
static bool foresees_own_buffer(const tn_unit_instance *instance, const tn_value *running) {
    const tn_frame *frame = instance->frame;
    const uint32_t place = running->producer ? tn_plan_home(frame->plan, running->id)->place : 0;
    return running->storage || place == TN_HOME_BLOB ||
           (place >= TN_HOME_OUTPUT && !frame->outputs) || resident_for(instance, running);
}

static tn_status lay_out(const tn_unit_instance *instance, tn_error *err) {
    const device_layout *layout = instance->layout;
    attach_buffers(instance, true);
    find_lifetimes(instance);
    attach_buffers(instance, false);
    for (size_t i = 0; TN_BUILD_MIRRORS && i + 1 < layout->count; i++) {
        layout->lodgings[i].is_used = layout->blocks[i].size > 0;
        if (!layout->lodgings[i].needs_block &&
            foresees_own_buffer(instance, running_at(instance, i)))
            layout->blocks[i].size = 0;
    }
    if (tn_plan_blocks(layout->blocks, layout->count) >= SIZE_MAX / 2)
        return tn_fail(err, TN_ERROR_MEMORY, "the values are too large for memory");
    return place_blocks(instance, err);
}

tn_status tn_device_reshape(tn_unit_instance *instance, tn_error *err) {
    TN_TRY(create_layout(instance, err));
    TN_TRY(tn_unit_reshape(instance, err));
    instance->layout->workspace_size = instance->needs.value_bytes + instance->needs.scratch_bytes;
    instance->needs = (tn_needs){0}; /* of the host's arena */
    return lay_out(instance, err);
}

/* Finds where a value lies on the device, and leaves its buffer with no space if that is the arena.
 * An update in place comes upon its input's buffer here, since it has taken that one's blob. */
static tn_status find_own_buffer(const tn_unit_instance *instance, size_t index, tn_error *err) {
    tn_value *running = running_at(instance, index);
    tn_buffer *buffer = &instance->layout->buffers[index];
    tn_backend *space = instance->unit->backend;
    const bool is_input = index < instance->unit->region.input_count;
    if (!is_input && tn_plan_home(instance->unit->plan, running->id)->place >= TN_HOME_BLOB)
        TN_TRY(tn_frame_provide(instance->frame, running, err));
    const tn_resident *resident = resident_for(instance, running);
    *buffer = (tn_buffer){0};
    if (resident) {
        *buffer = resident->is_set_aside ? resident->aside : resident->tensor->buffer;
        buffer->size = resident->tensor->buffer.size;
    }
    if (!TN_BUILD_MIRRORS || resident || !running->storage ||
        !instance->layout->lodgings[index].is_used)
        return TN_OK;
    return (is_input ? tn_slot_send : tn_slot_claim)(space, running, buffer, err);
}

static tn_status find_own_buffers(const tn_unit_instance *instance, tn_error *err) {
    const device_layout *layout = instance->layout;
    bool was_foreseen = true;
    for (size_t i = 0; i + 1 < layout->count; i++) {
        TN_TRY(find_own_buffer(instance, i, err));
        if (TN_BUILD_MIRRORS && !layout->buffers[i].space && layout->lodgings[i].is_used &&
            layout->blocks[i].size == 0) {
            layout->lodgings[i].needs_block = true;
            was_foreseen = false;
        }
    }
    const tn_status status = was_foreseen ? TN_OK : lay_out(instance, err);
    for (size_t i = 0; TN_BUILD_MIRRORS && status != TN_OK && i < instance->unit->plan->stage_count;
         i++)
        instance->frame->stages[i].shaped = false;
    return status;
}

static tn_status upload_inputs(const tn_unit_instance *instance, tn_error *err) {
    const device_layout *layout = instance->layout;
    layout->buffers[layout->count - 1].space = NULL;
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->buffers[i].space)
            continue;
        layout->buffers[i] = layout->lodgings[i].piece->memory;
        layout->buffers[i].offset = layout->blocks[i].offset;
        layout->buffers[i].size = layout->blocks[i].size;
        if (i < instance->unit->region.input_count)
            TN_TRY(tn_buffer_write(&layout->buffers[i], running_at(instance, i)->data, err));
    }
    return TN_OK;
}

static tn_status download_outputs(const tn_unit_instance *instance, tn_error *err) {
    const tn_region *region = &instance->unit->region;
    const device_layout *layout = instance->layout;
    for (size_t i = 0; i < region->output_count; i++) {
        const tn_value *running = instance->call.values[region->outputs[i]->id];
        const arena_piece *piece = layout->lodgings[running->buffer - layout->buffers].piece;
        tn_resident *resident = resident_for(instance, running);
        if (resident)
            resident->written = true;
        if (resident ? !resident->stays : running->buffer->handle == piece->memory.handle)
            TN_TRY(tn_buffer_read(running->buffer, running->data, err));
    }
    return TN_OK;
}

tn_status tn_device_run(tn_unit_instance *instance, tn_error *err) {
    TN_TRY(find_own_buffers(instance, err));
    TN_TRY(upload_inputs(instance, err));
    attach_buffers(instance, true);
    instance->call.device_workspace = &instance->layout->buffers[instance->layout->count - 1];
    tn_status status = tn_unit_run(instance, err);
    if (status == TN_OK)
        status = download_outputs(instance, err);
    else
        tn_device_wait(instance->unit->backend, NULL); /* so that no work outlives the run */
    attach_buffers(instance, false);
    return status;
}

void tn_device_release_layout(tn_unit_instance *instance) {
    if (!instance->layout)
        return;
    if (instance->layout->arena)
        tn_device_wait(instance->unit->backend, NULL);
    tn_free(heap_of(instance), instance->layout->blocks);
    tn_free(heap_of(instance), instance->layout->lodgings);
    tn_free(heap_of(instance), instance->layout->buffers);
    tn_free(heap_of(instance), instance->layout);
}

void tn_device_release_arenas(tn_runner *runner) {
    for (device_arena *arena = runner->device_arenas, *next; arena; arena = next) {
        next = arena->next;
        for (arena_piece *piece; (piece = arena->pieces);) {
            arena->pieces = piece->next;
            tn_buffer_release(&piece->memory);
            tn_free(runner->program->heap, piece);
        }
        tn_free(runner->program->heap, arena);
    }
}

bool tn_stays_on_device(const tn_plan *plan, const tn_value *value, const tn_backend *space) {
    uint32_t uses = value->producer ? 1 : 0; /* as the graph's output */
    for (const tn_unit *unit = plan->units; unit != plan->units + plan->unit_count; unit++) {
        const tn_region *region = &unit->region;
        const bool made_here = value->id - region->first_value_id < region->value_count;
        if (made_here && unit->backend != space)
            return false;
        if (unit->backend != space)
            continue;
        for (size_t n = 0; n < region->node_count; n++)
            for (size_t i = 0; i < region->nodes[n]->input_count; i++)
                uses +=
                    region->nodes[n]->inputs[i] == value && !tn_is_shape_input(region->nodes[n], i);
    }
    return uses == value->use_count && !tn_program_is_observed(plan->program);
}
