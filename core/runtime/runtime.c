#include "base/block.h"
#include "base/error.h"
#include "base/platform/container.h"
#include "runtime/builtin_plugins.h"
#include "runtime/manager.h"

enum {
    DEFAULT_MAX_NODES = 4000000,
    DEFAULT_MAX_NESTING = 64
};

static void destroy(tn_runtime *runtime) {
    tn_manager_destroy(runtime->manager);
    for (tn_custom_entry *entry = atomic_load(&runtime->custom_ops), *next; entry; entry = next) {
        next = entry->next;
        tn_free(&runtime->heap, entry);
    }
    const tn_allocator allocator = runtime->heap.allocator;
    allocator.release(allocator.context, runtime);
}

static tn_status complete_options(tn_runtime_options *options, uint64_t container_memory,
                                  tn_error *err) {
    if (options->block && options->allocator.allocate)
        return tn_fail(err, TN_ERROR_ARGUMENT, "give an allocator or a block, not both");
    if (options->block)
        TN_TRY(tn_block_allocator(options->block, options->block_size, &options->allocator, err));
    else if (!options->allocator.allocate && !options->allocator.release)
        options->allocator = tn_default_allocator();
    if (!options->allocator.allocate || !options->allocator.release)
        return tn_fail(err, TN_ERROR_ARGUMENT, "give a block, or an allocator with both functions");
    if (options->max_memory == 0) /* beyond it the system would grant memory, and then kill us */
        options->max_memory = tn_tighter_limit(tn_machine_memory(), container_memory);
    if (options->max_memory == 0 || options->max_memory > PTRDIFF_MAX)
        options->max_memory = PTRDIFF_MAX;
    if (options->max_nodes == 0)
        options->max_nodes = DEFAULT_MAX_NODES;
    if (options->max_nesting == 0)
        options->max_nesting = DEFAULT_MAX_NESTING;
    return TN_OK;
}

tn_status tn_runtime_create(const tn_runtime_options *options, tn_runtime **runtime,
                            tn_error *err) {
    tn_runtime_options settings;
    *runtime = NULL;
    TN_TRY(tn_read_options(&settings, sizeof settings, options, err));
    const tn_container_limits container = tn_container();
    TN_TRY(complete_options(&settings, container.memory, err));
    tn_runtime *made = settings.allocator.allocate(settings.allocator.context, sizeof *made);
    if (!made)
        return tn_fail(err, TN_ERROR_MEMORY, "out of memory for the runtime");
    memset(made, 0, sizeof *made);
    atomic_init(&made->references, 1);
    made->heap.allocator = settings.allocator;
    made->heap.limit = (size_t)settings.max_memory;
    made->options = settings;
    made->options.backend_path = NULL; /* the caller's string; the manager keeps a copy */
    made->destroy = destroy;

    tn_status status = tn_manager_create(made, settings.backend_path, err);
    if (status == TN_OK)
        made->manager->most_default_threads =
            (uint32_t)tn_tighter_limit(container.cpus, TN_MAX_THREADS);
    for (size_t i = 0; status == TN_OK && tn_builtin_plugins[i]; i++)
        status = tn_runtime_add_plugin(made, tn_builtin_plugins[i], err);
    if (status == TN_OK)
        *runtime = made;
    else
        destroy(made);
    return status;
}

size_t tn_runtime_block_needed(const tn_runtime *runtime) {
    return tn_block_needed(&runtime->heap.allocator);
}

tn_status tn_runtime_add_custom_op(tn_runtime *runtime, const tn_custom_op *op, tn_error *err) {
    tn_custom_op copy;
    TN_TRY(tn_read_options(&copy, sizeof copy, op, err));
    if (!copy.name || !copy.run)
        return tn_fail(err, TN_ERROR_ARGUMENT, "a custom operator needs a name and a run function");
    const size_t name_size = strlen(copy.name) + 1;
    tn_custom_entry *entry = tn_alloc(&runtime->heap, 1, sizeof *entry + name_size, err);
    if (!entry)
        return TN_ERROR_MEMORY;
    entry->op = copy;
    entry->op.name = memcpy(entry + 1, copy.name, name_size);

    tn_mutex_lock(runtime->manager->lock);
    const bool taken = tn_find_custom_op(runtime, copy.name) != NULL;
    if (!taken) {
        entry->next = atomic_load(&runtime->custom_ops);
        atomic_store(&runtime->custom_ops, entry);
    }
    tn_mutex_unlock(runtime->manager->lock);
    if (!taken)
        return TN_OK;
    tn_free(&runtime->heap, entry);
    return tn_fail(err, TN_ERROR_ARGUMENT, "custom operator %s is registered already", copy.name);
}
