#include "runtime/builtin_plugins.h"

#ifdef TN_LINKED_BACKENDS
tn_plugin_entry tn_register_interpreter_backend, tn_register_cpu_backend;

tn_plugin_entry *const tn_builtin_plugins[] = {tn_register_interpreter_backend,
                                               tn_register_cpu_backend, NULL};
#else
tn_plugin_entry *const tn_builtin_plugins[] = {NULL};
#endif
