/* Reverse-mode differentiation: adds the nodes that compute gradients to a graph whose shapes are
 * full and whose constants are folded. Start a tape as `{emitter}`. Failures go to the emitter. */
#ifndef TENON_TRAIN_GRADIENT_TAPE_H
#define TENON_TRAIN_GRADIENT_TAPE_H

#include "ops/emit.h"

typedef struct tn_tape {
    tn_emitter *e;
    struct tn_tape_entry *entries; /* by value id */
} tn_tape;

/* Asks for the gradient with respect to this value. */
void tn_tape_watch(tn_tape *tape, const tn_value *value);

/* Works back through the whole graph, from the gradient `seed` of `result`. */
void tn_tape_unwind(tn_tape *tape, tn_value *result, tn_value *seed);

/* NULL if the result does not depend on the value. */
tn_value *tn_tape_gradient(const tn_tape *tape, const tn_value *watched);

void tn_tape_clear(tn_tape *tape);

#endif
