/* Questions about types, shapes and single values. */
#ifndef TENON_GRAPH_VALUE_H
#define TENON_GRAPH_VALUE_H

#include "base/string_store.h"
#include "graph/model.h"

static inline tn_type tn_value_type(const tn_value *value) {
    return (tn_type){value->dtype, value->kind, value->shape, value->quant};
}

static inline bool tn_is_constant(const tn_value *value) {
    return value && value->known == TN_KNOWN_CONSTANT;
}

/* Whether a node turns weights of a block type, or half weights beside an f32 input, into f32. */
static inline bool tn_decodes_weights(const tn_node *node) {
    if (node->op == TN_OP_GATHER)
        return tn_dtype_is_block(node->inputs[0]->dtype);
    return node->op == TN_OP_MAT_MUL && node->inputs[0]->dtype == TN_F32 &&
           node->inputs[1]->dtype != TN_F32 && !node->inputs[1]->quant;
}

static inline bool tn_node_has_strings(const tn_node *node) {
    bool found = false;
    for (size_t i = 0; TN_BUILD_OS && i < node->input_count; i++)
        found |= node->inputs[i] && node->inputs[i]->dtype == TN_STRING;
    for (size_t i = 0; TN_BUILD_OS && i < node->output_count; i++)
        found |= node->outputs[i]->dtype == TN_STRING;
    return found;
}

/* The producer, if there is a value and this operator made it. */
static inline tn_node *tn_made_by(const tn_value *value, tn_op op) {
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

/* A shape of this rank, which may itself be TN_UNKNOWN, with no dimension known. */
tn_shape tn_shape_unknown(int32_t rank);

/* The fullest shape that both fit. */
tn_shape tn_shape_common(const tn_shape *a, const tn_shape *b);

/* Both may be NULL. */
bool tn_quantization_equal(const tn_quantization *a, const tn_quantization *b);

/* A deep copy in the arena; NULL if there is no memory. */
tn_quantization *tn_quantization_copy(tn_arena *arena, const tn_quantization *quant, tn_error *err);

/* Checks a type that comes from a file or a caller: its enums, its shape, that its size fits in
 * memory, and that its scales are finite and as many as the shape needs. Fails with `code`. */
tn_status tn_type_check(const tn_type *type, tn_status code, tn_error *err);

/* The same, but also takes the block types. */
tn_status tn_constant_type_check(const tn_type *type, tn_status code, tn_error *err);
/* Of the block types, this allows that of an 8-bit cache. */
tn_status tn_variable_type_check(const tn_type *type, tn_status code, tn_error *err);

/* Two cheap parts of that check, for when only a shape has changed. `quant` may be NULL. */
tn_status tn_shape_check(const tn_shape *shape, tn_dtype dtype, tn_status code, tn_error *err);
tn_status tn_quantization_fits(const tn_quantization *quant, const tn_shape *shape, tn_status code,
                               tn_error *err);

static inline size_t tn_dtype_alignment(tn_dtype dtype) {
    if (tn_is_string(dtype))
        return _Alignof(tn_string);
    const size_t size = tn_dtype_size(dtype) / (tn_dtype_describe(dtype)->family == 'c' ? 2 : 1);
    return size ? size : 1;
}

/* If a constant lies in a mapped file, lets the system drop its pages until they are read again. */
void tn_constant_evict(const tn_model *model, const tn_value *constant);

/* Makes a constant's data aligned for its elements, copying it if need be. For copies of models. */
tn_status tn_constant_align(tn_model *model, tn_value *constant, tn_error *err);

#endif
