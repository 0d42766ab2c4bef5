/* What an executable tells about itself. */
#include "runtime/executable.h"

#include "base/checked.h"

typedef struct listing {
    void (*visit)(void *context, const tn_placement *);
    void *context;
    int32_t regions;
} listing;

static void list_plan(listing *list, const tn_plan *plan) {
    for (size_t u = 0; u < plan->unit_count; u++) {
        const tn_unit *unit = &plan->units[u];
        tn_placement placement = {NULL, plan->graph, "host", "", -1};
        if (unit->kind == TN_UNIT_REGION) {
            placement.backend = tn_backend_name(unit->backend);
            placement.region = list->regions++;
            placement.on_device = unit->backend->api->device != NULL;
        }
        for (size_t i = 0; i < unit->region.node_count; i++) {
            const char *reason = plan->reasons ? plan->reasons[tn_unit_position(unit) + i] : NULL;
            placement.node = unit->region.nodes[i];
            placement.reason = reason                             ? reason
                               : unit->kind == TN_UNIT_SHAPE      ? "follows from shapes alone"
                               : tn_counts_tokens(placement.node) ? "counts a mask's tokens"
                                                                  : "";
            list->visit(list->context, &placement);
        }
        for (size_t i = 0; i < TN_LENGTH(unit->subplans) && unit->subplans[i]; i++)
            list_plan(list, unit->subplans[i]);
    }
}

void tn_executable_list_placements(const tn_executable *executable,
                                   void (*visit)(void *context, const tn_placement *),
                                   void *context) {
    list_plan(&(listing){visit, context, 0}, executable->runner.program->main);
}

const tn_counter *tn_executable_counter(const tn_executable *executable, size_t index) {
    return index < executable->runner.counter_count ? executable->runner.counters[index] : NULL;
}

void tn_executable_reset_counters(tn_executable *executable) {
    for (size_t i = 0; i < executable->runner.counter_count; i++) {
        tn_counter *counter = executable->runner.counters[i];
        *counter =
            (tn_counter){counter->backend, counter->kernel, counter->nodes, counter->node_count};
    }
}

uint64_t tn_executable_memory(const tn_executable *executable, tn_memory_use use) {
    uint64_t bytes = 0;
    switch (use) {
    case TN_MEMORY_ARENA:
    case TN_MEMORY_WORKSPACE:
        return tn_frame_memory(executable->frame, use);
    case TN_MEMORY_TENSORS:
        for (size_t i = 0; i < executable->input_count + executable->output_count; i++)
            bytes += tn_tensor_bytes(executable->tensors[i]);
        return bytes;
    case TN_MEMORY_DYNAMIC:
        return executable->runner.state->blobs.bytes;
    }
    return 0;
}
