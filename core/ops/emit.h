/* Adds checked nodes to a graph, inferring their outputs' types: for importers, passes, gradients
 * and the builder.
 *
 * The first failure is kept in `status`. After it, every call does nothing and gives a harmless
 * placeholder value, so a lowering reads as a formula and is checked once, at the end.
 *
 * Attributes are copied, with their lists and text. Names, quantization and constants' data are
 * borrowed: they must be static, in the model's arena, or in one of its files. */
#ifndef TENON_OPS_EMIT_H
#define TENON_OPS_EMIT_H

#include "base/checked.h"
#include "graph/allowance.h"
#include "graph/graph.h"
#include "graph/value.h"

typedef struct tn_emitter {
    tn_model *model;
    tn_graph *graph; /* where nodes go; may be switched at any time */
    tn_error *err;
    tn_status status;
    /* What new nodes are stamped with. */
    const char *name;
    int32_t source_index;
    tn_rounding rounding;
    bool in_subgraph; /* shapes that do not fit make a node doubtful, and are no failure */
    tn_value placeholder;
} tn_emitter;

void tn_emitter_init(tn_emitter *e, tn_model *model, tn_graph *graph, tn_error *err);

tn_value *tn_emit_placeholder(tn_emitter *e);

/* Records a failure, unless there was one already, and returns the placeholder. */
tn_value *tn_emit_fail(tn_emitter *e, tn_status code, const char *format, ...) TN_PRINTF(3);

/* Records the status of a call that was given `e->err`. True if all is still well. */
bool tn_emit_check(tn_emitter *e, tn_status status);

/* Counts bytes that loading makes or scans outside the model's arena. False if that passes the
 * model's allowance. Firmware has a heap too small to need one. */
static inline bool tn_emit_spend(tn_emitter *e, uint64_t bytes) {
    return !TN_BUILD_OS || (e->status == TN_OK &&
                            tn_emit_check(e, tn_model_spend(e->model, e->model, bytes, e->err)));
}

/* Zeroed memory in the model's arena; NULL after any failure. */
void *tn_emit_alloc(tn_emitter *e, size_t count, size_t item_size);

tn_value *tn_emit_input(tn_emitter *e, const char *name, const tn_type *type);

/* Adds a graph output, through an Identity if the value already has another name. */
void tn_emit_output(tn_emitter *e, const char *name, tn_value *value);

/* `data` need not be aligned. `size` must be that of the type. */
tn_value *tn_emit_constant(tn_emitter *e, const char *name, const tn_type *type, const void *data,
                           size_t size);

/* A constant of zeros for the caller to fill, after checking `e->status`. */
tn_value *tn_emit_new_constant(tn_emitter *e, const tn_type *type);

/* An i64 vector, and a rank-0 constant. These copy. */
tn_value *tn_emit_ints(tn_emitter *e, const int64_t *items, size_t count);
tn_value *tn_emit_scalar(tn_emitter *e, tn_dtype dtype, double number);

/* Adds a node and fills `outputs`. NULL `attrs` means the defaults. `declared` is NULL, or has an
 * element type and a quantization for each output; TN_DTYPE_NONE leaves that one to inference.
 * Failures name the node. */
void tn_emit_node(tn_emitter *e, tn_op op, const void *attrs, tn_value *const *inputs,
                  size_t input_count, tn_value **outputs, size_t output_count,
                  const tn_type *declared);

/* Adds a node with its fewest outputs, and returns the first. `declared` is for that one alone. */
tn_value *tn_emit(tn_emitter *e, tn_op op, const void *attrs, const tn_type *declared,
                  tn_value *const *inputs, size_t input_count);

/* The arguments as an array and its length. */
#define TN_LIST(type, ...) (type[]){__VA_ARGS__}, TN_LENGTH(((type[]){__VA_ARGS__}))

/* TN_EMIT(e, ADD, NULL, a, b); TN_EMIT_AS(e, QUANTIZE, NULL, &type, x); TN_EMIT_INTS(e, 0, 2, 1) */
#define TN_EMIT(e, OP, attrs, ...) TN_EMIT_AS(e, OP, attrs, NULL, __VA_ARGS__)
#define TN_EMIT_AS(e, OP, attrs, declared, ...)                                                    \
    tn_emit(e, TN_OP_##OP, attrs, declared, TN_LIST(tn_value *, __VA_ARGS__))
#define TN_EMIT_INTS(e, ...) tn_emit_ints(e, TN_LIST(int64_t, __VA_ARGS__))

#endif
