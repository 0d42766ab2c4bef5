#ifndef TENON_RUNTIME_BUILTIN_PLUGINS_H
#define TENON_RUNTIME_BUILTIN_PLUGINS_H

#include "tenon/plugin.h"

/* The plugins that are linked into this library, ending with NULL. The static library has
 * `interpreter` and `cpu`; the shared one has none, and loads them. */
extern tn_plugin_entry *const tn_builtin_plugins[];

#endif
