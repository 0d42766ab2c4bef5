/* The part of a runtime that every layer uses. core/runtime makes it, and adds the backends. */
#ifndef TENON_BASE_RUNTIME_H
#define TENON_BASE_RUNTIME_H

#include "base/heap.h"
#include "build_config.h"

#include <stdarg.h>

typedef struct tn_custom_entry {
    tn_custom_op op;
    struct tn_custom_entry *next;
} tn_custom_entry;

struct tn_runtime {
    atomic_uint references;
    tn_heap heap;
    tn_runtime_options options;            /* with the defaults filled in */
    _Atomic(tn_custom_entry *) custom_ops; /* only ever grows, at the front */
    struct tn_manager *manager;
    void (*destroy)(tn_runtime *runtime);
};

tn_runtime *tn_runtime_retain(tn_runtime *runtime);
tn_runtime *tn_tensor_runtime(const tn_tensor *tensor);

void tn_log(const tn_runtime *runtime, tn_log_level level, const char *format, ...) TN_PRINTF(3);
void tn_vlog(const tn_runtime *runtime, tn_log_level level, const char *format, va_list args);

/* NULL if the application has registered none of that name. */
const tn_custom_op *tn_find_custom_op(const tn_runtime *runtime, const char *name);

/* Copies a caller's struct, which starts with its size and may be NULL, into a zeroed one of ours.
 * A later, larger struct is accepted if the fields that we do not know are zero. */
tn_status tn_read_options(void *ours, size_t our_size, const void *theirs, tn_error *err);

#endif
