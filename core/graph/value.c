#include "graph/value.h"

#include "base/checked.h"
#include "base/error.h"

#include <math.h>

tn_shape tn_shape_unknown(int32_t rank) {
    tn_shape shape = {rank};
    for (int32_t i = 0; i < rank && i < TN_MAX_RANK; i++)
        shape.dims[i] = TN_UNKNOWN;
    return shape;
}

tn_shape tn_shape_common(const tn_shape *a, const tn_shape *b) {
    tn_shape common = tn_shape_unknown(a->rank == b->rank ? a->rank : TN_UNKNOWN);
    for (int32_t i = 0; i < common.rank; i++)
        if (a->dims[i] == b->dims[i])
            common.dims[i] = a->dims[i];
    return common;
}

bool tn_quantization_equal(const tn_quantization *a, const tn_quantization *b) {
    if (a == b || !a || !b)
        return a == b;
    if (a->count != b->count ||
        (a->count > 1 && (a->axis != b->axis || a->block_size != b->block_size)))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->scales[i] != b->scales[i] || tn_zero_point(a, i) != tn_zero_point(b, i))
            return false;
    return true;
}

tn_quantization *tn_quantization_copy(tn_arena *arena, const tn_quantization *quant,
                                      tn_error *err) {
    tn_quantization *copy = tn_arena_copy(arena, quant, sizeof *quant, err);
    if (!copy)
        return NULL;
    copy->scales = tn_arena_copy(arena, quant->scales, quant->count * sizeof(float), err);
    if (copy->scales && quant->zero_points) {
        const tn_shape shape = {1, {(int64_t)quant->count}};
        const size_t size = (size_t)tn_shape_bytes(&shape, quant->zero_point_type);
        copy->zero_points = tn_arena_copy(arena, quant->zero_points, size, err);
        if (!copy->zero_points)
            return NULL;
    }
    return copy->scales ? copy : NULL;
}

tn_status tn_shape_check(const tn_shape *shape, tn_dtype dtype, tn_status code, tn_error *err) {
    if (shape->rank < TN_UNKNOWN || shape->rank > TN_MAX_RANK)
        return tn_fail(err, code, "rank %d is not between 0 and %d", (int)shape->rank, TN_MAX_RANK);
    tn_shape known = {shape->rank < 0 ? 0 : shape->rank};
    bool partial = false;
    for (int32_t i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < TN_UNKNOWN)
            return tn_fail(err, code, "shape %pS has a negative dimension", shape);
        partial |= shape->dims[i] == TN_UNKNOWN;
        known.dims[i] = shape->dims[i] > 0 ? shape->dims[i] : 1;
    }
    const int64_t bytes = tn_shape_bytes(&known, dtype);
    if (bytes < 0 || (!partial && (uint64_t)bytes > PTRDIFF_MAX / 2))
        return tn_fail(err, code, "%s%pS is too large", tn_dtype_name(dtype), shape);
    return TN_OK;
}

tn_status tn_quantization_fits(const tn_quantization *quant, const tn_shape *shape, tn_status code,
                               tn_error *err) {
    if (!quant || quant->count == 1 || shape->rank == TN_UNKNOWN)
        return TN_OK;
    if (quant->axis < 0 || quant->axis >= shape->rank)
        return tn_fail(err, code, "shape %pS has no axis %d to be quantized along", shape,
                       (int)quant->axis);
    int64_t needed = shape->dims[quant->axis];
    if (quant->block_size && needed != TN_UNKNOWN) {
        tn_shape blocks = *shape;
        blocks.dims[quant->axis] = (needed + quant->block_size - 1) / quant->block_size;
        needed = tn_shape_count(&blocks);
    }
    if (needed != TN_UNKNOWN && (uint64_t)needed != quant->count)
        return tn_fail(err, code, "shape %pS needs %lld scales along axis %d, and has %zu", shape,
                       (long long)needed, (int)quant->axis, quant->count);
    return TN_OK;
}

static tn_status check_quantization(const tn_type *type, tn_status code, tn_error *err) {
    const tn_quantization *quant = type->quant;
    if (!tn_dtype_is_integer(type->dtype) && type->dtype != TN_U2)
        return tn_fail(err, code, "%s cannot be quantized", tn_dtype_name(type->dtype));
    if (!quant || quant->count == 0 || !quant->scales || quant->block_size < 0 ||
        (quant->zero_points && !tn_dtype_is_integer(quant->zero_point_type)))
        return tn_fail(err, code, "quantization needs scales, and integer zero points");
    TN_TRY(tn_quantization_fits(quant, &type->shape, code, err));

    const tn_dtype_info *stored = tn_dtype_describe(type->dtype);
    const int bits = type->dtype == TN_U2 ? 2 : stored->bits;
    const int64_t span = (int64_t)1 << (bits < 32 ? bits : 31);
    const int64_t lowest = stored->family == 'i' ? -span / 2 : 0;
    const bool may_not_fit =
        quant->zero_points && (quant->zero_point_type != type->dtype || bits >= 32);
    for (size_t i = 0; i < quant->count; i++) {
        const int64_t zero =
            may_not_fit ? tn_load_integer(quant->zero_point_type, quant->zero_points, i) : 0;
        if (!isfinite(quant->scales[i]))
            return tn_fail(err, code, "scale %g is not finite", (double)quant->scales[i]);
        if (zero < lowest || zero >= lowest + span)
            return tn_fail(err, code, "zero point %lld does not fit %s", (long long)zero,
                           stored->name);
    }
    return TN_OK;
}

static tn_status check_blocks(const tn_type *type, tn_status code, tn_error *err) {
    const tn_dtype_info *block = tn_dtype_describe(type->dtype);
    const tn_shape *shape = &type->shape;
    if (shape->rank < 1 || shape->dims[shape->rank - 1] % block->block_elements != 0)
        return tn_fail(err, code, "the last axis of %s%pS is not a multiple of %d", block->name,
                       shape, block->block_elements);
    return TN_OK;
}

tn_status tn_type_check(const tn_type *type, tn_status code, tn_error *err) {
    if (tn_dtype_is_block(type->dtype))
        return tn_fail(err, code, "only a constant can be %s", tn_dtype_name(type->dtype));
    return tn_constant_type_check(type, code, err);
}

tn_status tn_variable_type_check(const tn_type *type, tn_status code, tn_error *err) {
    const bool is_cache = type->dtype == TN_Q8_0 && type->kind == TN_KIND_TENSOR;
    return (is_cache ? tn_constant_type_check : tn_type_check)(type, code, err);
}

tn_status tn_constant_type_check(const tn_type *type, tn_status code, tn_error *err) {
    if (tn_dtype_describe(type->dtype)->family == 0)
        return tn_fail(err, code, "%d is no element type", (int)type->dtype);
    if ((unsigned)type->kind > TN_KIND_OPTIONAL_SEQUENCE)
        return tn_fail(err, code, "%d is no kind of value", (int)type->kind);
    TN_TRY(tn_shape_check(&type->shape, type->dtype, code, err));
    if (tn_dtype_is_block(type->dtype))
        TN_TRY(check_blocks(type, code, err));
    return type->quant || type->dtype == TN_U2 ? check_quantization(type, code, err) : TN_OK;
}

tn_status tn_constant_align(tn_model *model, tn_value *constant, tn_error *err) {
    if ((uintptr_t)constant->data % tn_dtype_alignment(constant->dtype) == 0)
        return TN_OK;
    tn_blob *blob = tn_blob_create(&model->blobs, tn_value_bytes(constant), err);
    if (!blob)
        return TN_ERROR_MEMORY;
    memcpy(blob->data, constant->data, tn_value_bytes(constant));
    tn_constant_evict(model, constant);
    tn_blob_release(constant->storage);
    constant->storage = blob;
    constant->data = blob->data;
    return TN_OK;
}

void tn_constant_evict(const tn_model *model, const tn_value *constant) {
    const size_t worth_a_system_call = 32768;
    if (tn_value_bytes(constant) < worth_a_system_call)
        return;
    const tn_model_file *file = tn_model_file_of(model, constant->data);
    if (!TN_BUILD_OS || !file || !file->mapped || file->has_own_pages)
        return;
    /* Reading it may have mapped its neighbours again, as far as a huge page reaches. */
    const size_t reach = file->loan ? (size_t)2 << 20 : 1;
    const size_t offset = (size_t)((const uint8_t *)constant->data - file->bytes.data);
    const size_t first = offset - offset % reach;
    const size_t end = tn_align_up(offset + tn_value_bytes(constant), reach);
    tn_evict_mapped(file->bytes.data + first,
                    (end < file->bytes.size ? end : file->bytes.size) - first);
}
