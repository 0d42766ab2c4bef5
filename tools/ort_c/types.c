/* Descriptions of types and shapes. Each is a copy, which outlives what it describes. */
#include "compat.h"

static const tn_dtype dtypes[] = {
    [1] = TN_F32,  [2] = TN_U8,     [3] = TN_I8,    [4] = TN_U16,   [5] = TN_I16,  [6] = TN_I32,
    [7] = TN_I64,  [8] = TN_STRING, [9] = TN_BOOL,  [10] = TN_F16,  [11] = TN_F64, [12] = TN_U32,
    [13] = TN_U64, [14] = TN_C64,   [15] = TN_C128, [16] = TN_BF16, [21] = TN_U4,  [22] = TN_I4,
};

ONNXTensorElementDataType ort_element_type(tn_dtype dtype) {
    for (unsigned i = 0; i < ORT_LENGTH(dtypes); i++)
        if (dtypes[i] == dtype)
            return i;
    return 0;
}

tn_dtype ort_dtype_named(const char *name) {
    for (size_t i = 0; name && i < ORT_LENGTH(dtypes); i++)
        if (dtypes[i] && !strcmp(tn_dtype_name(dtypes[i]), name))
            return dtypes[i];
    return TN_DTYPE_NONE;
}

OrtStatus *ort_read_dtype(ONNXTensorElementDataType element, tn_dtype *dtype) {
    *dtype = element < ORT_LENGTH(dtypes) ? dtypes[element] : TN_DTYPE_NONE;
    return *dtype
               ? NULL
               : ort_fail(ORT_NOT_IMPLEMENTED, "Tenon has no tensors of element type %u", element);
}

OrtStatus *ort_read_shape(const int64_t *dims, size_t rank, tn_shape *shape) {
    if (rank > TN_MAX_RANK)
        return ort_fail(ORT_NOT_IMPLEMENTED, "a shape has up to %d dimensions, not %zu",
                        TN_MAX_RANK, rank);
    if (rank && !dims)
        return ort_fail(ORT_INVALID_ARGUMENT, "the dimensions are NULL");
    *shape = (tn_shape){(int32_t)rank};
    for (size_t i = 0; i < rank; i++)
        shape->dims[i] = dims[i];
    return NULL;
}

/* ---- Tensors ---- */

static size_t rank_of(const OrtTensorTypeAndShapeInfo *info) {
    return info->shape.rank < 0 ? 0 : (size_t)info->shape.rank;
}

static void free_names(OrtTensorTypeAndShapeInfo *info) {
    for (size_t i = 0; i < TN_MAX_RANK; i++) {
        free(info->names[i]);
        info->names[i] = NULL;
    }
}

OrtStatus *ort_CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo **out) {
    return ort_made(*out = calloc(1, sizeof **out));
}

void ort_ReleaseTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo *info) {
    if (info)
        free_names(info);
    free(info);
}

OrtStatus *ort_SetTensorElementType(OrtTensorTypeAndShapeInfo *info,
                                    ONNXTensorElementDataType element) {
    info->element = element;
    return NULL;
}

OrtStatus *ort_SetDimensions(OrtTensorTypeAndShapeInfo *info, const int64_t *dims, size_t rank) {
    return ort_read_shape(dims, rank, &info->shape);
}

OrtStatus *ort_SetSymbolicDimensions(OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t count) {
    if (count > TN_MAX_RANK)
        return ort_fail(ORT_NOT_IMPLEMENTED, "a shape has up to %d dimensions", TN_MAX_RANK);
    free_names(info);
    for (size_t i = 0; i < count; i++)
        if (names[i])
            ORT_TRY(ort_made(info->names[i] = strdup(names[i])));
    return NULL;
}

OrtStatus *ort_GetTensorElementType(const OrtTensorTypeAndShapeInfo *info,
                                    ONNXTensorElementDataType *out) {
    *out = info->element;
    return NULL;
}

bool ort_TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo *info) {
    return info->shape.rank != TN_UNKNOWN;
}

OrtStatus *ort_GetDimensionsCount(const OrtTensorTypeAndShapeInfo *info, size_t *out) {
    *out = rank_of(info);
    return NULL;
}

OrtStatus *ort_GetDimensions(const OrtTensorTypeAndShapeInfo *info, int64_t *dims, size_t room) {
    for (size_t i = 0; i < room && i < rank_of(info); i++)
        dims[i] = info->shape.dims[i];
    return NULL;
}

OrtStatus *ort_GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo *info, const char **names,
                                     size_t room) {
    for (size_t i = 0; i < room && i < rank_of(info); i++)
        names[i] = info->names[i] ? info->names[i] : "";
    return NULL;
}

OrtStatus *ort_GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo *info, size_t *out) {
    *out = rank_of(info) ? (size_t)tn_shape_count(&info->shape) : 1;
    return NULL;
}

/* ---- Any type ---- */

OrtStatus *ort_type_copy(const OrtTypeInfo *type, OrtTypeInfo **out) {
    OrtTypeInfo *made = malloc(sizeof *made);
    ORT_TRY(ort_made(made));
    *made = *type;
    memset(made->tensor.names, 0, sizeof made->tensor.names);
    OrtStatus *status =
        ort_SetSymbolicDimensions(&made->tensor, (const char **)type->tensor.names, TN_MAX_RANK);
    if (status)
        ort_ReleaseTypeInfo(made);
    *out = status ? NULL : made;
    return status;
}

void ort_ReleaseTypeInfo(OrtTypeInfo *type) {
    if (type)
        free_names(&type->tensor);
    free(type);
}

OrtStatus *ort_GetOnnxTypeFromTypeInfo(const OrtTypeInfo *type, ONNXType *out) {
    *out = type->layers[0];
    return NULL;
}

OrtStatus *ort_GetDenotationFromTypeInfo(const OrtTypeInfo *type, const char **out, size_t *size) {
    (void)type;
    *out = "";
    *size = 0;
    return NULL;
}

OrtStatus *ort_CastTypeInfoToTensorInfo(const OrtTypeInfo *type,
                                        const OrtTensorTypeAndShapeInfo **out) {
    *out = type->layers[0] == ONNX_TYPE_TENSOR ? &type->tensor : NULL;
    return NULL;
}

static OrtStatus *cast(const OrtTypeInfo *type, ONNXType layer, const OrtTypeInfo **out) {
    *out = type->layers[0] == layer ? type : NULL;
    return NULL;
}

OrtStatus *ort_CastTypeInfoToMapTypeInfo(const OrtTypeInfo *type, const OrtMapTypeInfo **out) {
    return cast(type, ONNX_TYPE_MAP, out);
}

OrtStatus *ort_CastTypeInfoToSequenceTypeInfo(const OrtTypeInfo *type,
                                              const OrtSequenceTypeInfo **out) {
    return cast(type, ONNX_TYPE_SEQUENCE, out);
}

OrtStatus *ort_CastTypeInfoToOptionalTypeInfo(const OrtTypeInfo *type,
                                              const OrtOptionalTypeInfo **out) {
    return cast(type, ONNX_TYPE_OPTIONAL, out);
}

static OrtStatus *copy_inner(const OrtTypeInfo *type, OrtTypeInfo **out) {
    OrtTypeInfo inner = *type;
    memcpy(inner.layers, type->layers + 1, sizeof type->layers - sizeof *type->layers);
    return ort_type_copy(&inner, out);
}

OrtStatus *ort_GetMapKeyType(const OrtMapTypeInfo *type, ONNXTensorElementDataType *out) {
    *out = type->key;
    return NULL;
}

OrtStatus *ort_GetMapValueType(const OrtMapTypeInfo *type, OrtTypeInfo **out) {
    return copy_inner(type, out);
}

OrtStatus *ort_GetSequenceElementType(const OrtSequenceTypeInfo *type, OrtTypeInfo **out) {
    return copy_inner(type, out);
}

OrtStatus *ort_GetOptionalContainedTypeInfo(const OrtOptionalTypeInfo *type, OrtTypeInfo **out) {
    return copy_inner(type, out);
}

/* ---- The types of values ---- */

OrtStatus *ort_GetTensorTypeAndShape(const OrtValue *value, OrtTensorTypeAndShapeInfo **out) {
    ORT_TRY(ort_tensor_check(value));
    ORT_TRY(ort_made(*out = malloc(sizeof **out)));
    **out = (OrtTensorTypeAndShapeInfo){ort_element_type(value->dtype), value->shape};
    return NULL;
}

OrtStatus *ort_GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                         ONNXTensorElementDataType *element,
                                                         const int64_t **dims, size_t *rank) {
    ORT_TRY(ort_tensor_check(value));
    *element = ort_element_type(value->dtype);
    *rank = (size_t)value->shape.rank;
    *dims = *rank ? value->shape.dims : NULL;
    return NULL;
}

OrtStatus *ort_GetTypeInfo(const OrtValue *value, OrtTypeInfo **out) {
    OrtTypeInfo type = {0};
    ONNXType *layer = type.layers;
    *out = NULL;
    if (value->type == ONNX_TYPE_UNKNOWN)
        return NULL;
    type.tensor.shape = value->type == ONNX_TYPE_TENSOR ? value->shape : (tn_shape){TN_UNKNOWN};
    if (value->type == ONNX_TYPE_SEQUENCE) {
        *layer++ = ONNX_TYPE_SEQUENCE;
        value = value->item_count ? value->items[0] : value;
    }
    if (value->type == ONNX_TYPE_MAP) {
        *layer++ = ONNX_TYPE_MAP;
        type.key = ort_element_type(value->items[0]->dtype);
        value = value->items[1];
    }
    *layer = ONNX_TYPE_TENSOR;
    type.tensor.element = ort_element_type(value->dtype);
    return ort_type_copy(&type, out);
}
