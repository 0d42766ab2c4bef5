#include "base/runtime.h"

#include "base/error.h"
#include "base/text.h"

const char *tn_version(void) {
    return TN_VERSION;
}

tn_runtime *tn_runtime_retain(tn_runtime *runtime) {
    atomic_fetch_add(&runtime->references, 1);
    return runtime;
}

void tn_runtime_release(tn_runtime *runtime) {
    if (runtime && atomic_fetch_sub(&runtime->references, 1) == 1)
        runtime->destroy(runtime);
}

void tn_runtime_memory(const tn_runtime *runtime, uint64_t *current, uint64_t *peak) {
    if (current)
        *current = atomic_load(&runtime->heap.current);
    if (peak)
        *peak = atomic_load(&runtime->heap.peak);
}

void tn_vlog(const tn_runtime *runtime, tn_log_level level, const char *format, va_list args) {
    char message[512];
    if (!runtime->options.log)
        return;
    tn_vformat(message, sizeof message, format, args);
    runtime->options.log(runtime->options.log_context, level, message);
}

void tn_log(const tn_runtime *runtime, tn_log_level level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tn_vlog(runtime, level, format, args);
    va_end(args);
}

const tn_custom_op *tn_find_custom_op(const tn_runtime *runtime, const char *name) {
    for (const tn_custom_entry *entry = atomic_load(&runtime->custom_ops); entry && name;
         entry = entry->next)
        if (strcmp(entry->op.name, name) == 0)
            return &entry->op;
    return NULL;
}

tn_status tn_read_options(void *ours, size_t our_size, const void *theirs, tn_error *err) {
    const size_t largest_plausible = 4096;
    memset(ours, 0, our_size);
    if (!theirs)
        return TN_OK;
    const size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > largest_plausible)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the struct's `size` is %zu; set it to its sizeof",
                       size);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return tn_fail(err, TN_ERROR_UNSUPPORTED,
                           "the struct sets a field that Tenon %s does not have", TN_VERSION);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return TN_OK;
}
