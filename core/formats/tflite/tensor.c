/* A tensor's type, quantization and constant contents. */
#include "base/number.h"
#include "formats/tflite/reader.h"

#include <float.h>

typedef struct element_type {
    int8_t code;
    uint8_t dtype;
    const char *refusal;
} element_type;

/* The negative codes are Circle's. */
static const element_type element_types[] = {
    {0, TN_F32},
    {1, TN_F16},
    {2, TN_I32},
    {3, TN_U8},
    {4, TN_I64},
    {5, TN_BUILD_OS ? TN_STRING : TN_DTYPE_NONE, TN_BUILD_OS ? NULL : "string tensors"},
    {6, TN_BOOL},
    {7, TN_I16},
    {8, TN_C64},
    {9, TN_I8},
    {10, TN_F64},
    {11, TN_C128},
    {12, TN_U64},
    {TYPE_RESOURCE, TN_DTYPE_NONE},
    {TYPE_LIST, TN_DTYPE_NONE},
    {15, TN_U32},
    {16, TN_U16},
    {17, TN_I4},
    {18, TN_BF16},
    {TYPE_INT2, TN_I4},
    {20, TN_U4},
    {21, TN_DTYPE_NONE, "FLOAT8_E4M3FN tensors"},
    {22, TN_DTYPE_NONE, "FLOAT8_E5M2 tensors"},
    {-1, TN_U4},
    {TYPE_GGML_Q4_0, TN_I4},
    {TYPE_GGML_Q4_1, TN_F32},
    {TYPE_GGML_Q8_0, TN_I8},
    {TYPE_GGML_Q8_1, TN_I8},
    {TYPE_MXFP4, TN_F32, TN_BUILD_OS ? NULL : "MXFP4 tensors"},
    {TYPE_MXINT8, TN_F32, TN_BUILD_OS ? NULL : "MXINT8 tensors"},
};

enum {
    DETAILS_CUSTOM = 1,
    DETAILS_MX = 2, /* in Circle */
    HUFFMAN = 1
};

static const element_type *element_type_of(tn_flat_table tensor) {
    static const element_type unknown = {0, TN_DTYPE_NONE, "tensors of an unknown type"};
    const int64_t code = tn_flat_integer(tensor, TENSOR_TYPE, TN_I8, 0);
    for (size_t i = 0; i < TN_LENGTH(element_types); i++)
        if (element_types[i].code == code)
            return &element_types[i];
    return &unknown;
}

tn_dtype tn_tfl_item_dtype(tn_flat_table list) {
    const tn_flat_vector kinds = tn_flat_children(list, TENSOR_ITEMS);
    return kinds.count == 1 ? element_type_of(tn_flat_child_at(kinds, 0))->dtype : TN_DTYPE_NONE;
}

static bool is_ggml(int32_t code) {
    return code >= TYPE_GGML_Q8_1 && code <= TYPE_GGML_Q4_0;
}

static int64_t details_kind(tn_flat_table quantization) {
    return tn_flat_integer(quantization, QUANTIZATION_DETAILS_KIND, TN_U8, 0);
}

static bool is_blockwise(const tfl_reader *reader, tn_flat_table quantization) {
    return details_kind(quantization) == (reader->circle ? 3 : 2);
}

/* ONE compresses only constants of bytes. */
static bool is_huffman_coded(const tfl_reader *reader, tn_flat_table tensor) {
    return TN_BUILD_OS && reader->circle &&
           tn_flat_integer(tensor, TENSOR_STORED_OTHERWISE, TN_I8, 0) == HUFFMAN &&
           element_type_of(tensor)->code > 0 &&
           tn_dtype_size(element_type_of(tensor)->dtype) == 1 &&
           !tn_flat_child(tensor, TENSOR_SPARSITY).start &&
           !tn_flat_integer(tensor, TENSOR_IS_VARIABLE, TN_BOOL, 0);
}

const char *tn_tfl_tensor_refusal(const tfl_reader *reader, tn_flat_table tensor) {
    const tn_flat_table quantization = tn_flat_child(tensor, TENSOR_QUANTIZATION);
    if (element_type_of(tensor)->refusal)
        return element_type_of(tensor)->refusal;
    if (tn_flat_integer(tensor, TENSOR_STORED_OTHERWISE, reader->circle ? TN_I8 : TN_U32, 0) &&
        !is_huffman_coded(reader, tensor))
        return reader->circle ? "compressed tensors of this kind" : "tensors in external buffers";
    if (details_kind(quantization) > DETAILS_CUSTOM && !is_blockwise(reader, quantization) &&
        !(details_kind(quantization) == DETAILS_MX && tn_tfl_is_mx(tensor)))
        return reader->circle ? "MX quantization of other types" : "multi-axis quantization";
    if (!TN_BUILD_FLOAT &&
        (is_blockwise(reader, quantization) || is_ggml(element_type_of(tensor)->code)))
        return "weights in blocks (add float to -Dtypes)";
    if (tn_flat_other_slot(tensor, (1U << TENSOR_SLOTS) - 1) >= 0 ||
        tn_flat_other_slot(quantization, (1U << QUANTIZATION_SLOTS) - 1) >= 0 ||
        tn_flat_other_slot(tn_flat_child(quantization, QUANTIZATION_DETAILS),
                           (1U << BLOCKWISE_SLOTS) - 1) >= 0)
        return "tensors with fields of a newer schema";
    return NULL;
}

static const char *tensor_name(const tfl_scope *scope, int64_t index) {
    return tn_flat_string(tn_flat_child_at(scope->tensors, index), TENSOR_NAME);
}

static void blame_tensor(const tfl_scope *scope, int64_t index) {
    const tn_emitter *e = &scope->reader->e;
    tn_context(e->err, e->status, "tensor %lld (\"%s\")", (long long)index,
               tensor_name(scope, index));
}

tn_shape tn_tfl_tensor_shape(tfl_reader *reader, tn_flat_table tensor, bool signature) {
    tn_flat_vector dims = tn_flat_list(tensor, TENSOR_SHAPE_SIGNATURE, TN_I32);
    if (!signature || dims.count == 0)
        dims = tn_flat_list(tensor, TENSOR_SHAPE, TN_I32);
    tn_shape shape = {0};
    if (dims.count > TN_MAX_RANK) {
        tn_emit_fail(&reader->e, TN_ERROR_UNSUPPORTED, "its rank is %u, and the most is %d",
                     (unsigned)dims.count, TN_MAX_RANK);
        return shape;
    }
    shape.rank = (int32_t)dims.count;
    for (int32_t i = 0; i < shape.rank; i++)
        shape.dims[i] = tn_flat_integer_at(dims, i);
    return shape;
}

/* The numbers as aligned f32: where they are if possible. */
static const float *read_scales(tfl_reader *reader, tn_dtype dtype, const void *data,
                                size_t count) {
    if (dtype == TN_F32 && (uintptr_t)data % _Alignof(float) == 0)
        return data;
    float *scales = tn_tfl_unpack_space(reader, (int64_t)count * (int64_t)sizeof *scales);
    for (size_t i = 0; scales && i < count; i++)
        scales[i] = (float)tn_load_number(dtype, data, i);
    return scales;
}

static void read_zero_points(tfl_reader *reader, tn_dtype dtype, const void *data, size_t count,
                             tn_quantization *quant) {
    bool all_zero = true;
    tn_emit_spend(&reader->e, count);
    for (size_t i = 0; i < count && all_zero; i++)
        all_zero = tn_load_integer(dtype, data, i) == 0;
    if (all_zero)
        return;
    quant->zero_point_type = dtype;
    if (count == quant->count) {
        quant->zero_points = data;
    } else if (count == 1) {
        void *repeated = tn_tfl_unpack_space(reader, (int64_t)quant->count * 8);
        for (size_t i = 0; repeated && i < quant->count; i++)
            tn_store_integer(dtype, repeated, i, tn_load_integer(dtype, data, 0));
        quant->zero_points = repeated;
    } else {
        tn_emit_fail(&reader->e, TN_ERROR_FORMAT, "it has %zu scales but %zu zero points",
                     quant->count, count);
    }
}

/* The contents of a tensor that holds another's scales or zero points. */
static const void *read_parameters(tfl_scope *scope, int64_t index, tn_dtype *dtype,
                                   size_t *count) {
    const tn_flat_table tensor = tn_flat_child_at(scope->tensors, index);
    const tn_bytes bytes =
        tn_tfl_buffer(scope->reader, tn_flat_integer(tensor, TENSOR_BUFFER, TN_U32, 0));
    const tn_shape shape = tn_tfl_tensor_shape(scope->reader, tensor, false);
    *dtype = element_type_of(tensor)->dtype;
    *count = 0;
    if (*dtype != TN_DTYPE_NONE && tn_shape_bytes(&shape, *dtype) == (int64_t)bytes.size)
        *count = (size_t)tn_shape_count(&shape);
    return bytes.data;
}

/* Without a shape, blocks run along the last axis, whatever dimension the file names. */
static void read_block_shape(tfl_reader *reader, tn_flat_table details, tfl_type *declared) {
    const tn_flat_vector shape = tn_flat_list(details, BLOCKWISE_SHAPE, TN_I32);
    tn_quantization *quant = &declared->quant;
    quant->axis = declared->type.shape.rank - 1;
    quant->block_size =
        shape.count ? 1 : (int32_t)tn_flat_integer(details, BLOCKWISE_SIZE, TN_I32, 0);
    for (uint32_t axis = 0; axis < shape.count && tn_tfl_ok(reader); axis++) {
        const int32_t size = (int32_t)tn_flat_integer_at(shape, axis);
        if (shape.count != (uint32_t)declared->type.shape.rank ||
            (size != 1 && quant->block_size != 1))
            tn_emit_fail(&reader->e, TN_ERROR_UNSUPPORTED,
                         "its block_shape must be 1 for all axes but one");
        if (size != 1) {
            quant->axis = (int32_t)axis;
            quant->block_size = size;
        }
    }
}

static void read_blockwise(tfl_scope *scope, tn_flat_table details, tfl_type *declared) {
    tn_quantization *quant = &declared->quant;
    tn_dtype dtype;
    size_t count;
    const void *data = read_parameters(scope, tn_flat_integer(details, BLOCKWISE_SCALES, TN_I32, 0),
                                       &dtype, &count);
    read_block_shape(scope->reader, details, declared);
    if (count == 0 || !tn_dtype_is_float(dtype) || quant->block_size <= 0) {
        tn_emit_fail(&scope->reader->e, TN_ERROR_FORMAT,
                     "its blocks need a size and a constant tensor of scales");
        return;
    }
    quant->scales = read_scales(scope->reader, dtype, data, count);
    quant->count = count;
    const int64_t zero_points = tn_flat_integer(details, BLOCKWISE_ZERO_POINTS, TN_I32, -1);
    if (zero_points >= 0) {
        data = read_parameters(scope, zero_points, &dtype, &count);
        read_zero_points(scope->reader, dtype, data, count, quant);
    }
    declared->type.quant = quant;
}

static void read_quantization(tfl_scope *scope, tn_flat_table table, tfl_type *declared) {
    tfl_reader *reader = scope->reader;
    if (TN_BUILD_FLOAT && is_blockwise(reader, table)) {
        read_blockwise(scope, tn_flat_child(table, QUANTIZATION_DETAILS), declared);
        return;
    }
    const tn_flat_vector scales = tn_flat_list(table, QUANTIZATION_SCALES, TN_F32);
    const tn_flat_vector zero_points = tn_flat_list(table, QUANTIZATION_ZERO_POINTS, TN_I64);
    /* Some writers give plain integers a scale of 0. */
    if (scales.count == 0 || (scales.count == 1 && tn_load_number(TN_F32, scales.items, 0) == 0))
        return;
    if (!tn_tfl_spend(reader, ((uint64_t)scales.count + zero_points.count) / 64))
        return;
    tn_quantization *quant = &declared->quant;
    quant->scales = read_scales(reader, TN_F32, scales.items, scales.count);
    quant->count = scales.count;
    /* Early converters gave a bias the quantized dimension of its filter. */
    if (scales.count > 1 && declared->type.shape.rank > 1)
        quant->axis = (int32_t)tn_flat_integer(table, QUANTIZATION_AXIS, TN_I32, 0);
    read_zero_points(reader, TN_I64, zero_points.items, zero_points.count, quant);
    declared->type.quant = quant;
}

/* AI Edge Quantizer stores an infinite constant with an infinite scale. The largest finite scale
 * gives the same real numbers from two steps on, and no NaN. */
static void bound_constant_scale(tfl_reader *reader, tn_flat_table tensor, tn_quantization *quant) {
    static const float largest = FLT_MAX;
    if (quant->count == 1 && quant->scales && quant->scales[0] > FLT_MAX &&
        tn_tfl_buffer(reader, tn_flat_integer(tensor, TENSOR_BUFFER, TN_U32, 0)).size > 0)
        quant->scales = &largest;
}

void tn_tfl_tensor_type(tfl_scope *scope, int64_t index, bool signature, tfl_type *declared) {
    tfl_reader *reader = scope->reader;
    tn_emitter *e = &reader->e;
    const tn_flat_table tensor = tn_flat_child_at(scope->tensors, index);
    *declared = (tfl_type){{element_type_of(tensor)->dtype}};
    if (!tn_tfl_ok(reader))
        return;
    const char *refusal = tn_tfl_tensor_refusal(reader, tensor);
    if (refusal)
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "not supported: %s", refusal);
    else if (declared->type.dtype == TN_DTYPE_NONE)
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "a resource or a variant cannot be used as a tensor");
    declared->type.shape = tn_tfl_tensor_shape(reader, tensor, signature);
    if (tn_dtype_is_integer(declared->type.dtype))
        read_quantization(scope, tn_flat_child(tensor, TENSOR_QUANTIZATION), declared);
    if (TN_BUILD_FLOAT && e->status == TN_OK)
        bound_constant_scale(reader, tensor, &declared->quant);
    if (e->status == TN_OK && tn_emit_spend(e, declared->quant.count))
        tn_emit_check(e, tn_type_check(&declared->type, TN_ERROR_FORMAT, e->err));
    if (e->status != TN_OK) {
        declared->type.quant = NULL;
        blame_tensor(scope, index);
    }
}

static tn_type make_lasting(tn_emitter *e, const tfl_type *declared) {
    tn_type type = declared->type;
    tn_quantization *quant = type.quant ? tn_emit_alloc(e, 1, sizeof *quant) : NULL;
    if (quant)
        *quant = declared->quant;
    type.quant = quant;
    return type;
}

tn_type tn_tfl_lasting_type(tfl_scope *scope, int64_t index, bool signature) {
    tfl_type declared;
    tn_tfl_tensor_type(scope, index, signature, &declared);
    return make_lasting(&scope->reader->e, &declared);
}

/* The contents as a constant of this type holds them; NULL on failure. */
static const void *read_contents(tfl_reader *reader, tn_flat_table tensor, tfl_type *declared,
                                 tn_bytes stored) {
    const tn_flat_table sparsity = tn_flat_child(tensor, TENSOR_SPARSITY);
    const int8_t code = element_type_of(tensor)->code;
    const tn_type *type = &declared->type;
    const int64_t size = tn_shape_bytes(&type->shape, type->dtype);
    if (size < 0)
        tn_emit_fail(&reader->e, TN_ERROR_FORMAT, "a constant cannot have the shape %pS",
                     (const void *)&type->shape);
    else if (tn_is_string(type->dtype))
        return tn_tfl_unpack_strings(reader, type, stored);
    else if (sparsity.start)
        return tn_tfl_densify(reader, sparsity, type, stored);
    else if (is_huffman_coded(reader, tensor))
        return tn_tfl_decompress(reader, size, stored);
    else if (tn_tfl_is_mx(tensor) && (uint64_t)size != stored.size)
        tn_emit_fail(&reader->e, TN_ERROR_UNSUPPORTED,
                     "Circle defines no layout for a packed MX constant; store it as f32");
    else if (code == TYPE_INT2)
        return tn_tfl_widen_int2(reader, type, stored);
    else if (TN_BUILD_FLOAT && is_ggml(code))
        return tn_tfl_split_ggml(reader, code, declared, stored);
    else if ((uint64_t)size != stored.size)
        tn_emit_fail(&reader->e, TN_ERROR_FORMAT, "%s%pS needs %lld bytes, but its buffer has %zu",
                     tn_dtype_name(type->dtype), (const void *)&type->shape, (long long)size,
                     stored.size);
    return stored.data ? stored.data : "";
}

/* Tensors that share a buffer and a type are one value, so that they stay tied in training. */
static bool can_share(const tn_graph *graph, const tn_value *made, const tn_type *type,
                      const void *data) {
    return made && made->id < graph->value_count && graph->values[made->id] == made &&
           made->data == data && made->dtype == type->dtype &&
           tn_shape_equal(&made->shape, &type->shape) &&
           tn_quantization_equal(made->quant, type->quant);
}

tn_value *tn_tfl_constant(tfl_scope *scope, int64_t index, const tn_shape *shape) {
    tfl_reader *reader = scope->reader;
    tn_emitter *e = &reader->e;
    const tn_flat_table tensor = tn_flat_child_at(scope->tensors, index);
    const int64_t buffer = tn_flat_integer(tensor, TENSOR_BUFFER, TN_U32, 0);
    const tn_bytes stored = tn_tfl_buffer(reader, buffer);
    tfl_type declared;
    tn_tfl_tensor_type(scope, index, false, &declared);
    if (!tn_tfl_ok(reader))
        return &e->placeholder;
    if (stored.size == 0 && tn_shape_count(&declared.type.shape) != 0 &&
        !tn_flat_child(tensor, TENSOR_SPARSITY).start)
        return NULL;

    const void *data = read_contents(reader, tensor, &declared, stored);
    const int64_t size = tn_shape_bytes(&declared.type.shape, declared.type.dtype);
    if (shape)
        declared.type.shape = *shape;
    tn_value **made = &reader->constants[buffer];
    if (e->status != TN_OK || !can_share(e->graph, *made, &declared.type, data)) {
        const tn_type type = make_lasting(e, &declared);
        *made = tn_emit_constant(e, tensor_name(scope, index), &type, data, (size_t)size);
    }
    if (e->status != TN_OK)
        blame_tensor(scope, index);
    return *made;
}
