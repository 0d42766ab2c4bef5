/* The gradient table. A family's file has a function for each operator, and a row for it. */
#ifndef TENON_TRAIN_GRADIENT_RULE_H
#define TENON_TRAIN_GRADIENT_RULE_H

#include "passes/match.h"
#include "train/formula.h"

/* A node on the way back. Its operands have full shapes, and its shape inputs are constant. */
typedef struct tn_backward {
    tn_emitter *e;
    const tn_node *node;
    tn_value *x, *y;      /* its first input and output */
    tn_value *dy;         /* the gradient of y, taken back through the node's own activation */
    tn_value *const *dys; /* that of each output; NULL where it is zero */
} tn_backward;

/* A row has one of the two functions, or neither if the gradient is zero. A family's table ends
 * with a row of zeros. */
typedef struct tn_gradient_row {
    tn_op op;
    /* The gradient of one input; NULL if there is no formula for it. It is summed over any axes
     * along which that input was broadcast. */
    tn_value *(*gradient)(const tn_backward *b, size_t input);
    /* Computes the outputs again from simpler operators, which are differentiated instead. */
    void (*spell_out)(tn_emitter *e, const tn_node *node, tn_value **outputs);
} tn_gradient_row;

#define TN_GRADIENT(OP, function)                                                                  \
    { TN_OP_##OP, function, NULL }
#define TN_SPELLED_OUT(OP, function)                                                               \
    { TN_OP_##OP, NULL, function }

extern const tn_gradient_row tn_elementwise_gradients[], tn_movement_gradients[],
    tn_reduce_gradients[], tn_layer_gradients[], tn_norm_gradients[], tn_recurrent_gradients[];

/* Ends with NULL. */
extern const tn_gradient_row *const tn_gradient_families[];

#endif
