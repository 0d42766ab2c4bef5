/* A language model's weights by name, from however many files, and their way into a graph. */
#ifndef TENON_FORMATS_LANGUAGE_WEIGHTS_H
#define TENON_FORMATS_LANGUAGE_WEIGHTS_H

#include "base/name_map.h"
#include "ops/emit.h"
#include "tenon/language.h"

typedef struct tn_stored_weight {
    const char *name; /* in the model's arena */
    tn_dtype dtype;
    tn_shape shape;
    const uint8_t *data; /* in one of the model's files */
    bool taken;
    struct tn_stored_weight *next;
} tn_stored_weight;

/* Start one as `{model, {model->heap}}`, and clear `by_name` at the end. */
typedef struct tn_weights {
    tn_model *model;
    tn_name_map by_name;
    tn_stored_weight *last;
} tn_weights;

/* Copies the name and the description. */
tn_status tn_weights_add(tn_weights *weights, tn_bytes name, const tn_stored_weight *weight,
                         tn_error *err);

/* NULL if there is none of that name. */
tn_stored_weight *tn_weights_take(tn_weights *weights, const char *name);
tn_status tn_weights_check_all_taken(const tn_weights *weights, tn_error *err);

bool tn_weights_are_equal(const tn_model *model, const tn_stored_weight *a,
                          const tn_stored_weight *b);

/* Rows of a matrix that has `columns`, where they lie or else rounded to `quantize`. */
tn_value *tn_emit_weight_rows(tn_emitter *e, const tn_stored_weight *matrix, int64_t first,
                              int64_t count, int64_t columns, tn_dtype quantize);

/* A float vector that has `length`, as f32 and with `offset` added. */
tn_value *tn_emit_weight_vector(tn_emitter *e, const tn_stored_weight *vector, int64_t length,
                                float offset);

#endif
