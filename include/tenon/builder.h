/* Makes a model in memory. Each node is checked as it is added, and its outputs' types inferred.
 *
 * A builder's first error is kept: later calls do nothing and return placeholders, and
 * tn_builder_finish reports it. So a whole graph can be written with one check at the end.
 * Graphs and values belong to the builder, and then to the model. Everything passed in is copied.
 */
#ifndef TENON_BUILDER_H
#define TENON_BUILDER_H

#include "tenon/model.h"

TN_BEGIN_DECLS

typedef struct tn_builder tn_builder;

/* Starts a model, with its main graph open. */
TN_API tn_status tn_builder_create(tn_runtime *runtime, tn_builder **builder, tn_error *err);
TN_API void tn_builder_release(tn_builder *builder);

/* The first error so far, if any. */
TN_API tn_status tn_builder_status(const tn_builder *builder, tn_error *err);

/* Hands over the model. After that the builder can only be released. */
TN_API tn_status tn_builder_finish(tn_builder *builder, tn_model **model, tn_error *err);

/* These add to the graph that is open. Names may be NULL. */
TN_API const tn_value *tn_builder_input(tn_builder *builder, const char *name, const tn_type *type);
TN_API const tn_value *tn_builder_constant(tn_builder *builder, const char *name,
                                           const tn_type *type, const void *data, size_t size);
TN_API void tn_builder_output(tn_builder *builder, const char *name, const tn_value *value);

/* Rounds `count` f32, f16 or bf16 weights to TN_Q8_0 or TN_Q4_0, for a constant. The count is a
 * multiple of 32, and tn_shape_bytes gives the size of `blocks`. Nothing needs to be aligned. Fails
 * if a weight is not finite, or is too large for the block's f16 scale. */
TN_API tn_status tn_quantize_weights(tn_dtype block_type, void *blocks, tn_dtype dtype,
                                     const void *weights, size_t count, tn_error *err);

typedef struct tn_node_spec {
    size_t size;
    tn_op op;
    tn_rounding rounding;
    const char *name;
    const void *attrs; /* the operator's struct from ops.h, whole; NULL for its defaults */
    size_t attrs_size;
    const tn_value *const *inputs; /* NULL for an optional input that is absent */
    size_t input_count;
    size_t output_count; /* 0 for the fewest that the operator has */
    /* NULL, or an element type and a quantization for each output: needed where the inputs do not
     * imply them. Shapes are always inferred. */
    const tn_type *output_types;
} tn_node_spec;

/* Adds a node, and returns its first output; the others are in that value's producer->outputs.
 * Returns a placeholder, which has no producer, after an error or if there is no output. */
TN_API const tn_value *tn_builder_node(tn_builder *builder, const tn_node_spec *spec);

/* Opens another graph, for a control-flow attribute or a signature; closing it returns to the one
 * that was open before. Values cannot be used outside their own graph. */
TN_API void tn_builder_open_graph(tn_builder *builder, const char *name);
TN_API const tn_graph *tn_builder_close_graph(tn_builder *builder);

/* Names a closed graph, or the main one if `graph` is NULL, as a way into the model. */
TN_API void tn_builder_signature(tn_builder *builder, const char *key, const tn_graph *graph);

/* Adds a variable, and returns its index. `initial` may be NULL for zeros. */
TN_API int64_t tn_builder_variable(tn_builder *builder, const char *name, const tn_type *type,
                                   const void *initial, size_t size);

TN_END_DECLS

#endif
