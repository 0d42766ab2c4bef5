/* The variables of an executable and its siblings, and the pool of blobs that they all draw on. */
#ifndef TENON_RUNTIME_STATE_H
#define TENON_RUNTIME_STATE_H

#include "base/string_store.h"
#include "graph/model.h"
#include "runtime/slot.h"

typedef struct tn_state {
    atomic_uint references;
    tn_model *model;
    tn_blob_pool blobs;
    uint32_t last_version;
    tn_value variables[]; /* slots, as many as the model has */
} tn_state;

tn_status tn_state_create(const tn_model *model, tn_state **state, tn_error *err);
tn_state *tn_state_retain(tn_state *state);
void tn_state_release(tn_state *state);

/* A `version` for contents that have just been written. */
uint32_t tn_state_new_version(tn_state *state);

/* A variable owns its text, so these copy it: the second into a run's store, where it outlasts the
 * variable's next write. */
tn_status tn_state_write_strings(tn_state *state, size_t index, const tn_value *value,
                                 tn_error *err);
tn_status tn_state_read_strings(tn_state *state, size_t index, tn_string_store *store,
                                tn_value *value, tn_error *err);

/* Returns the first `count` variables to their first values. */
tn_status tn_state_reset_first(tn_state *state, size_t count, tn_error *err);

/* See the functions of the same purpose in executable.h. */
tn_status tn_state_reset(tn_state *state, tn_error *err);
tn_status tn_state_save(const tn_state *state, void *data, size_t capacity, size_t *size,
                        tn_error *err);
tn_status tn_state_restore(tn_state *state, const void *data, size_t size, tn_error *err);

#endif
