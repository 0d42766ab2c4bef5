/* Updates in place.
 *
 * A node with TN_TRAIT_UPDATES may write into its input's memory if that input is state (an input
 * of the graph, or a host node's result), nothing reads it afterwards, and the result leaves as
 * state again, perhaps through more such nodes. Compiling finds those nodes. Each run then looks
 * at who else holds the memory, and gives the output either that or memory of its own. */
#ifndef TENON_RUNTIME_IN_PLACE_H
#define TENON_RUNTIME_IN_PLACE_H

#include "runtime/frame.h"

#define TN_BUILD_UPDATES                                                                           \
    (TN_BUILD_OP_UPDATE_CACHE + TN_BUILD_OP_UPDATE_SLICE + TN_BUILD_OP_SCATTER_ELEMENTS +          \
         TN_BUILD_OP_SCATTER_ND >                                                                  \
     0)

/* Fills the plan's `updates`, and marks the nodes that must open a region for their sake. */
tn_status tn_find_updates(tn_plan *plan, tn_choice *choices, tn_error *err);

/* Gives the update's output its input's memory, if that can be done in this run. */
tn_status tn_update_provide(tn_frame *frame, const tn_update *update, bool *provided,
                            tn_error *err);

/* Whether an output of the graph is its input after nothing but updates in place. */
bool tn_updates_input(const tn_plan *plan, size_t output, size_t input);

#endif
