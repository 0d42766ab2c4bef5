/* Calling an application's custom operator. */
#ifndef TENON_OPS_CUSTOM_H
#define TENON_OPS_CUSTOM_H

#include "tenon/runtime.h"

enum {
    TN_CUSTOM_MAX_OPERANDS = 32
};

typedef tn_status tn_custom_callback(const tn_custom_call *call, tn_error *err);

/* Calls one of `op`'s callbacks on a node's operands, or on the running ones among `values`. */
tn_status tn_custom_invoke(const tn_custom_op *op, tn_custom_callback *callback,
                           const tn_node *node, tn_value *const *values, tn_error *err);

#endif
