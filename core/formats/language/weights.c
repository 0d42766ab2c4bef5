#include "formats/language/weights.h"

#include "base/error.h"
#include "tenon/builder.h"
#include "tenon/half.h"

tn_status tn_weights_add(tn_weights *weights, tn_bytes name, const tn_stored_weight *weight,
                         tn_error *err) {
    tn_arena *arena = &weights->model->arena;
    tn_stored_weight *copy = tn_arena_copy(arena, weight, sizeof *weight, err);
    if (!copy || !(copy->name = tn_arena_string(arena, name.data, name.size, err)))
        return TN_ERROR_MEMORY;
    if (tn_name_map_get(&weights->by_name, copy->name, name.size))
        return tn_fail(err, TN_ERROR_FORMAT, "the tensor \"%s\" appears twice", copy->name);
    copy->next = weights->last;
    weights->last = copy;
    return tn_name_map_put(&weights->by_name, copy->name, name.size, copy, err);
}

tn_stored_weight *tn_weights_take(tn_weights *weights, const char *name) {
    tn_stored_weight *weight = tn_name_map_get(&weights->by_name, name, strlen(name));
    if (weight)
        weight->taken = true;
    return weight;
}

tn_status tn_weights_check_all_taken(const tn_weights *weights, tn_error *err) {
    for (const tn_stored_weight *weight = weights->last; weight; weight = weight->next)
        if (!weight->taken)
            return tn_fail(err, TN_ERROR_UNSUPPORTED,
                           "the tensor \"%s\" has no place in this architecture", weight->name);
    return TN_OK;
}

static void evict(const tn_model *model, const uint8_t *data, tn_shape shape, tn_dtype dtype) {
    tn_constant_evict(model, &(tn_value){shape, dtype, .data = (void *)data});
}

bool tn_weights_are_equal(const tn_model *model, const tn_stored_weight *a,
                          const tn_stored_weight *b) {
    if (!b->data || a->dtype != b->dtype || !tn_shape_equal(&a->shape, &b->shape))
        return false;
    const bool are_equal = !memcmp(a->data, b->data, (size_t)tn_shape_bytes(&a->shape, a->dtype));
    evict(model, a->data, a->shape, a->dtype);
    return are_equal;
}

static bool is_plain_float(tn_dtype dtype) {
    return dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16;
}

static bool check_weight(tn_emitter *e, const tn_stored_weight *weight, tn_shape expected) {
    if (!is_plain_float(weight->dtype) && !(expected.rank == 2 && tn_dtype_is_block(weight->dtype)))
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "the tensor \"%s\" has the unsupported type %s",
                     weight->name, tn_dtype_name(weight->dtype));
    else if (!tn_shape_equal(&weight->shape, &expected))
        tn_emit_fail(e, TN_ERROR_FORMAT, "the tensor \"%s\" is %pS, where the model needs %pS",
                     weight->name, (const void *)&weight->shape, (const void *)&expected);
    return e->status == TN_OK;
}

tn_value *tn_emit_weight_rows(tn_emitter *e, const tn_stored_weight *matrix, int64_t first,
                              int64_t count, int64_t columns, tn_dtype quantize) {
    const int64_t rows =
        matrix->shape.dims[0] < first + count ? first + count : matrix->shape.dims[0];
    if (!check_weight(e, matrix, (tn_shape){2, {rows, columns}}))
        return tn_emit_placeholder(e);
    tn_type type = {matrix->dtype, .shape = {2, {count, columns}}};
    const uint8_t *data =
        matrix->data + tn_shape_bytes(&(tn_shape){2, {first, columns}}, type.dtype);
    const size_t size = (size_t)tn_shape_bytes(&type.shape, type.dtype);
    if (!quantize)
        return tn_emit_constant(e, matrix->name, &type, data, size);

    /* To quantize, the files are mapped, so what stays as it is must be copied out of them. */
    if (is_plain_float(type.dtype) && columns % tn_dtype_describe(quantize)->block_elements == 0)
        type.dtype = quantize;
    tn_value *constant = tn_emit_new_constant(e, &type);
    if (e->status != TN_OK)
        return constant;
    constant->name = matrix->name;
    if (type.dtype == matrix->dtype)
        memcpy(constant->data, data, size);
    else
        tn_emit_check(e, tn_context(e->err,
                                    tn_quantize_weights(quantize, constant->data, matrix->dtype,
                                                        data, (size_t)(count * columns), e->err),
                                    "%s", matrix->name));
    evict(e->model, data, type.shape, matrix->dtype);
    return constant;
}

tn_value *tn_emit_weight_vector(tn_emitter *e, const tn_stored_weight *vector, int64_t length,
                                float offset) {
    if (!check_weight(e, vector, (tn_shape){1, {length}}))
        return tn_emit_placeholder(e);
    tn_value *constant = tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = vector->shape});
    if (e->status != TN_OK)
        return constant;
    constant->name = vector->name;
    for (size_t i = 0; i < (size_t)length; i++) {
        const int64_t bits =
            tn_load_integer(vector->dtype == TN_F32 ? TN_U32 : TN_U16, vector->data, i);
        ((float *)constant->data)[i] =
            offset + (vector->dtype == TN_F32   ? tn_f32_from_bits((uint32_t)bits)
                      : vector->dtype == TN_F16 ? tn_f16_to_f32((uint16_t)bits)
                                                : tn_bf16_to_f32((uint16_t)bits));
    }
    return constant;
}
