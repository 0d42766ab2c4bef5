/* Small things that every backend in the tree needs. */
#ifndef TENON_COMMON_SUPPORT_H
#define TENON_COMMON_SUPPORT_H

#include "tenon/plugin.h"

#define TN_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define TN_TRY(call)                                                                               \
    do {                                                                                           \
        const tn_status tried = (call);                                                            \
        if (tried != TN_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

typedef struct tn_bounds {
    float min, max;
} tn_bounds;

/* The real numbers that a tn_activation clamps to; infinite where it does not. */
tn_bounds tn_activation_bounds(int32_t activation);

/* The activation of a node of any operator; TN_ACTIVATION_NONE if it can have none. */
tn_activation tn_node_activation(const tn_node *node);

/* Whether any input or output is quantized. */
bool tn_node_is_quantized(const tn_node *node);

#endif
