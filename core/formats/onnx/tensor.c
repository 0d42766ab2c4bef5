#include "formats/onnx/tensor.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/number.h"
#include "formats/formats.h"
#include "formats/onnx/schema.h"
#include "graph/value.h"
#include "tenon/tensor.h"

enum {
    STRING_TYPE = 8
};

/* By ONNX's number. The gaps, and those beyond, are the types of narrow.h. */
static const uint8_t element_types[] = {
    TN_DTYPE_NONE, TN_F32,    TN_U8,   TN_I8,        TN_U16, TN_I16, TN_I32,
    TN_I64,        TN_STRING, TN_BOOL, TN_F16,       TN_F64, TN_U32, TN_U64,
    TN_C64,        TN_C128,   TN_BF16, [21] = TN_U4, TN_I4,
};

const char *tn_onnx_missing_dtype(int64_t number) {
    return !TN_BUILD_OS && number == STRING_TYPE ? "string" : NULL;
}

tn_status tn_onnx_dtype(int64_t number, tn_dtype *dtype, tn_error *err) {
    const tn_onnx_narrow *narrow = tn_onnx_narrow_type(number);
    const char *missing = narrow ? narrow->name : tn_onnx_missing_dtype(number);
    if (missing)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "element type %s is not supported", missing);
    if (number <= 0 || (uint64_t)number >= TN_LENGTH(element_types))
        return tn_fail(err, number <= 0 ? TN_ERROR_FORMAT : TN_ERROR_UNSUPPORTED,
                       "element type %lld is unknown", (long long)number);
    *dtype = (tn_dtype)element_types[number];
    return TN_OK;
}

static tn_status storage_dtype(int64_t number, tn_dtype *dtype, tn_error *err) {
    const tn_onnx_narrow *narrow = tn_onnx_narrow_type(number);
    if (!narrow)
        return tn_onnx_dtype(number, dtype, err);
    *dtype = narrow->storage;
    return TN_OK;
}

const tn_onnx_narrow *tn_onnx_narrow_of_tensor(tn_proto tensor) {
    return tn_onnx_narrow_type(tn_proto_integer(tensor, TENSOR_DATA_TYPE, 0));
}

const tn_onnx_narrow *tn_onnx_narrow_of_type(tn_proto type) {
    tn_kind kind;
    return tn_onnx_narrow_type(tn_proto_integer(tn_onnx_unwrap_type(type, &kind), TYPE_ELEMENT, 0));
}

tn_proto tn_onnx_unwrap_type(tn_proto type, tn_kind *kind) {
    const tn_proto optional = tn_proto_child(type, TYPE_OPTIONAL);
    if (optional.data)
        type = tn_proto_child(optional, TYPE_ELEMENT);
    const tn_proto sequence = tn_proto_child(type, TYPE_SEQUENCE);
    if (sequence.data)
        type = tn_proto_child(sequence, TYPE_ELEMENT);
    *kind = (optional.data ? TN_KIND_OPTIONAL : 0) | (sequence.data ? TN_KIND_SEQUENCE : 0);
    return tn_proto_child(type, TYPE_TENSOR);
}

static tn_status add_dimension(tn_shape *shape, int64_t length, tn_error *err) {
    if (shape->rank == TN_MAX_RANK)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "its rank is over %d", TN_MAX_RANK);
    shape->dims[shape->rank++] = length;
    return TN_OK;
}

tn_status tn_onnx_read_type(tn_proto proto, tn_type *type, tn_error *err) {
    *type = (tn_type){.shape.rank = TN_UNKNOWN};
    const tn_proto tensor = tn_onnx_unwrap_type(proto, &type->kind);
    if (!tensor.data)
        return tn_fail(err, TN_ERROR_UNSUPPORTED,
                       "its type is not that of a tensor, a sequence of tensors or an optional");
    TN_TRY(storage_dtype(tn_proto_integer(tensor, TYPE_ELEMENT, 0), &type->dtype, err));
    tn_proto dims = tn_proto_child(tensor, TYPE_SHAPE);
    if (!dims.data || type->kind & TN_KIND_SEQUENCE)
        return TN_OK;
    type->shape.rank = 0;
    for (tn_proto dim; tn_proto_next_child(&dims, SHAPE_DIM, &dim);) {
        const int64_t length = tn_proto_integer(dim, DIM_VALUE, TN_UNKNOWN);
        TN_TRY(add_dimension(&type->shape, length < 0 ? TN_UNKNOWN : length, err));
    }
    return tn_type_check(type, TN_ERROR_FORMAT, err);
}

tn_status tn_onnx_tensor_type(tn_proto tensor, tn_type *type, tn_error *err) {
    *type = (tn_type){0};
    TN_TRY(storage_dtype(tn_proto_integer(tensor, TENSOR_DATA_TYPE, 0), &type->dtype, err));
    tn_proto_numbers dims = {tensor, TENSOR_DIMS, TN_WIRE_VARINT};
    for (uint64_t length; tn_proto_next_number(&dims, &length);) {
        if (length > INT64_MAX)
            return tn_fail(err, TN_ERROR_FORMAT, "a dimension is negative");
        TN_TRY(add_dimension(&type->shape, (int64_t)length, err));
    }
    return tn_type_check(type, TN_ERROR_FORMAT, err);
}

/* The tensor's type if a file holds it in fewer bits than Tenon does; otherwise NULL. */
static const tn_onnx_narrow *widened_type(tn_proto tensor) {
    const tn_onnx_narrow *narrow = tn_onnx_narrow_of_tensor(tensor);
    return narrow && !tn_onnx_fills_storage(narrow) ? narrow : NULL;
}

int64_t tn_onnx_stored_bytes(tn_proto tensor, const tn_type *type) {
    const tn_onnx_narrow *narrow = widened_type(tensor);
    const int64_t count = tn_shape_count(&type->shape);
    return narrow ? count / 8 * narrow->bits + (count % 8 * narrow->bits + 7) / 8
                  : tn_shape_bytes(&type->shape, type->dtype);
}

/* The codes are a stream of bits, the lowest first. */
static tn_status widen_codes(const tn_type *type, size_t bits, tn_arena *arena, tn_bytes *data,
                             tn_error *err) {
    const size_t size = (size_t)tn_shape_bytes(&type->shape, type->dtype);
    const uint8_t *packed = data->data;
    void *wide = tn_arena_alloc(arena, size + 1, 1, err);
    if (!wide)
        return TN_ERROR_MEMORY;
    const int sign = type->dtype == TN_I4 ? 1 << (bits - 1) : 0;
    unsigned pending = 0;
    for (size_t i = 0, held = 0, count = (size_t)tn_shape_count(&type->shape); i < count; i++) {
        for (; held < bits; held += 8)
            pending |= (unsigned)*packed++ << held;
        tn_store_integer(type->dtype, wide, i, ((int)(pending % (1U << bits)) ^ sign) - sign);
        pending >>= bits;
        held -= bits;
    }
    *data = (tn_bytes){wide, size};
    return TN_OK;
}

tn_status tn_onnx_accept_data(tn_proto tensor, const tn_type *type, tn_arena *arena,
                              tn_bytes *stored, tn_error *err) {
    const tn_bytes data = *stored;
    const int64_t needed = tn_onnx_stored_bytes(tensor, type);
    if ((uint64_t)needed != data.size)
        return tn_fail(err, TN_ERROR_FORMAT, "it has %zu bytes, but %s%pS needs %lld", data.size,
                       tn_dtype_name(type->dtype), (const void *)&type->shape, (long long)needed);
    for (size_t i = 0; type->dtype == TN_BOOL && i < data.size; i++)
        if (((const uint8_t *)data.data)[i] > 1)
            return tn_fail(err, TN_ERROR_FORMAT, "a bool is neither 0 nor 1");
    const tn_onnx_narrow *narrow = widened_type(tensor);
    return narrow ? widen_codes(type, (size_t)narrow->bits, arena, stored, err) : TN_OK;
}

/* The field that lists a type's elements, and the unsigned type that each of its numbers fills. */
static tn_proto_numbers listed_elements(tn_proto tensor, tn_dtype dtype, tn_dtype *unit) {
    const size_t size = tn_dtype_size(dtype);
    *unit = size <= 1 ? TN_U8 : size == 2 ? TN_U16 : size == 4 || dtype == TN_C64 ? TN_U32 : TN_U64;
    if (dtype == TN_F32 || dtype == TN_C64)
        return (tn_proto_numbers){tensor, TENSOR_FLOAT_DATA, TN_WIRE_32_BITS};
    if (dtype == TN_F64 || dtype == TN_C128)
        return (tn_proto_numbers){tensor, TENSOR_DOUBLE_DATA, TN_WIRE_64_BITS};
    if (dtype == TN_U32 || dtype == TN_U64)
        return (tn_proto_numbers){tensor, TENSOR_UINT64_DATA, TN_WIRE_VARINT};
    return (tn_proto_numbers){tensor, dtype == TN_I64 ? TENSOR_INT64_DATA : TENSOR_INT32_DATA,
                              TN_WIRE_VARINT};
}

/* A packed list of floats has the same bytes as raw data. */
static tn_proto packed_floats(tn_proto_numbers numbers, uint64_t size) {
    for (tn_proto_field field;
         numbers.wire != TN_WIRE_VARINT && tn_proto_next(&numbers.rest, &field);)
        if (field.number == numbers.number && field.bytes.size == size)
            return field.bytes;
    return (tn_proto){0};
}

tn_status tn_onnx_strings(tn_proto message, uint32_t field, tn_arena *arena, tn_bytes *data,
                          tn_error *err) {
    const size_t count = tn_proto_count_children(message, field);
    tn_string *strings = tn_arena_alloc(arena, count, sizeof *strings, err);
    if (!strings)
        return TN_ERROR_MEMORY;
    tn_proto text;
    for (size_t i = 0; i < count && tn_proto_next_child(&message, field, &text); i++)
        strings[i] = (tn_string){tn_proto_chars(text), text.size};
    *data = (tn_bytes){strings, count * sizeof *strings};
    return tn_strings_keep(arena, strings, count, err);
}

static tn_status string_data(tn_proto tensor, const tn_type *type, tn_arena *arena, tn_bytes *data,
                             tn_error *err) {
    TN_TRY(tn_onnx_strings(tensor, TENSOR_STRING_DATA, arena, data, err));
    if ((int64_t)data->size != tn_shape_bytes(&type->shape, TN_STRING))
        return tn_fail(err, TN_ERROR_FORMAT, "it has %zu strings, and the shape %pS",
                       data->size / sizeof(tn_string), (const void *)&type->shape);
    return TN_OK;
}

tn_status tn_onnx_tensor_data(tn_proto tensor, const tn_type *type, tn_arena *arena, tn_bytes *data,
                              tn_error *err) {
    if (tn_is_string(type->dtype))
        return string_data(tensor, type, arena, data, err);
    tn_dtype unit;
    tn_proto_numbers numbers = listed_elements(tensor, type->dtype, &unit);
    tn_proto stored = tn_proto_child(tensor, TENSOR_RAW_DATA);
    if (stored.size == 0)
        stored = packed_floats(numbers, (uint64_t)tn_shape_bytes(&type->shape, type->dtype));
    *data = (tn_bytes){stored.data, stored.size};
    if (stored.size == 0) {
        const size_t count = tn_proto_count_numbers(numbers);
        void *decoded = tn_arena_alloc(arena, count + 1, tn_dtype_size(unit), err);
        if (!decoded)
            return TN_ERROR_MEMORY;
        uint64_t bits = 0;
        for (size_t i = 0; i < count && tn_proto_next_number(&numbers, &bits); i++)
            tn_store_integer(unit, decoded, i, (int64_t)bits);
        *data = (tn_bytes){decoded, count * tn_dtype_size(unit)};
        /* A list does not pack 6-bit floats, so they are as Tenon holds them. */
        if (widened_type(tensor) && type->dtype == TN_U8)
            tensor = (tn_proto){0};
    }
    return tn_onnx_accept_data(tensor, type, arena, data, err);
}

/* ---- .pb files ---- */

static tn_status load_tensor(tn_runtime *runtime, tn_proto proto, tn_kind kind, tn_tensor **tensor,
                             tn_error *err) {
    tn_type type;
    TN_TRY(tn_onnx_tensor_type(proto, &type, err));
    if (tn_proto_integer(proto, TENSOR_IS_EXTERNAL, 0))
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "its contents are in another file");
    tn_arena arena = {&runtime->heap};
    tn_bytes data;
    type.kind = kind;
    tn_status status = tn_onnx_tensor_data(proto, &type, &arena, &data, err);
    if (status == TN_OK)
        status = tn_tensor_create(runtime, &type, tensor, err);
    if (status == TN_OK)
        status = tn_tensor_resize(*tensor, &type.shape, err);
    if (status == TN_OK)
        status = tn_tensor_write(*tensor, data.data, data.size, err);
    tn_arena_clear(&arena);
    return status;
}

/* The file gives no element type for an empty sequence or an absent optional, so those are f32. */
static tn_status create_empty(tn_runtime *runtime, tn_proto first_item, tn_kind kind,
                              tn_tensor **tensor, tn_error *err) {
    tn_type type = {TN_F32};
    if (first_item.data)
        TN_TRY(tn_onnx_tensor_type(first_item, &type, err));
    type = (tn_type){type.dtype, kind, {TN_UNKNOWN}};
    return tn_tensor_create(runtime, &type, tensor, err);
}

static tn_status load_sequence(tn_runtime *runtime, tn_proto proto, tn_tensor **sequence,
                               tn_error *err) {
    tn_status status = create_empty(runtime, tn_proto_child(proto, SEQUENCE_TENSOR),
                                    TN_KIND_SEQUENCE, sequence, err);
    for (tn_proto child; status == TN_OK && tn_proto_next_child(&proto, SEQUENCE_TENSOR, &child);) {
        tn_tensor *item = NULL;
        status = load_tensor(runtime, child, TN_KIND_TENSOR, &item, err);
        if (status == TN_OK)
            status = tn_tensor_append(*sequence, item, err);
        tn_tensor_release(item);
    }
    return status;
}

static tn_status load_optional_sequence(tn_runtime *runtime, tn_proto proto, tn_tensor **optional,
                                        tn_error *err) {
    TN_TRY(create_empty(runtime, tn_proto_child(proto, SEQUENCE_TENSOR), TN_KIND_OPTIONAL_SEQUENCE,
                        optional, err));
    if (!proto.data)
        return TN_OK;
    tn_tensor *sequence = NULL;
    tn_status status = load_sequence(runtime, proto, &sequence, err);
    if (status == TN_OK)
        status = tn_tensor_copy(*optional, sequence, err);
    tn_tensor_release(sequence);
    return status;
}

static tn_status load_value(tn_runtime *runtime, tn_proto proto, tn_kind kind, tn_tensor **tensor,
                            tn_error *err) {
    if (kind == TN_KIND_SEQUENCE)
        return load_sequence(runtime, proto, tensor, err);
    if (kind == TN_KIND_OPTIONAL_SEQUENCE)
        return load_optional_sequence(runtime, tn_proto_child(proto, OPTIONAL_SEQUENCE), tensor,
                                      err);
    if (kind == TN_KIND_OPTIONAL) {
        proto = tn_proto_child(proto, OPTIONAL_TENSOR);
        if (!proto.data)
            return create_empty(runtime, proto, kind, tensor, err);
    }
    return load_tensor(runtime, proto, kind, tensor, err);
}

tn_status tn_onnx_read_tensor(tn_runtime *runtime, tn_mapping bytes, tn_kind kind,
                              tn_tensor **tensor, tn_error *err) {
    bool damaged = false;
    *tensor = NULL;
    tn_status status =
        load_value(runtime, (tn_proto){bytes.data, bytes.size, &damaged}, kind, tensor, err);
    if (damaged)
        status = tn_fail(err, TN_ERROR_FORMAT, "not an ONNX tensor file, or a damaged one");
    if (status != TN_OK) {
        tn_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}
