/* Finds the reference kernel for a node. */
#ifndef TENON_INTERPRETER_LOOKUP_H
#define TENON_INTERPRETER_LOOKUP_H

#include "interpreter/kernel.h"

/* Fails with TN_ERROR_UNSUPPORTED, and a reason that names the operands' types. */
tn_status tn_kernel_find(const tn_host *host, const tn_node *node, const tn_kernel **kernel,
                         tn_error *reason);

#endif
