#include "runtime/builtin_plugins.h"

#include "build_config.h"

tn_plugin_entry tn_register_interpreter_backend, tn_register_cpu_backend;

tn_plugin_entry *const tn_builtin_plugins[] = {
#ifdef TN_LINKED_BACKENDS
    tn_register_interpreter_backend,
#if TN_BUILD_CPU
    tn_register_cpu_backend,
#endif
#endif
    NULL,
};
