#include "compat.h"

#include <stdlib.h>

static const TfLiteType lite_types[] = {
    [TN_F32] = 1,  [TN_I32] = 2,  [TN_U8] = 3,   [TN_I64] = 4,   [TN_BOOL] = 6,   [TN_I16] = 7,
    [TN_C64] = 8,  [TN_I8] = 9,   [TN_F16] = 10, [TN_F64] = 11,  [TN_C128] = 12,  [TN_U64] = 13,
    [TN_U32] = 16, [TN_U16] = 17, [TN_I4] = 18,  [TN_BF16] = 19, [TN_STRING] = 5,
};

static TfLiteIntArray *make_ints(size_t capacity) {
    return calloc(1, sizeof(TfLiteIntArray) + capacity * sizeof(int));
}

static void write_dims(TfLiteIntArray *dims, const tn_shape *shape, int unknown) {
    dims->size = shape->rank < 0 ? 0 : shape->rank;
    for (int i = 0; i < dims->size; i++)
        dims->data[i] = shape->dims[i] == TN_UNKNOWN ? unknown : (int)shape->dims[i];
}

static bool describe_quantization(compat_tensor *tensor, const tn_quantization *quant) {
    TfLiteAffineQuantization *affine = &tensor->affine;
    affine->scale = malloc(sizeof *affine->scale + quant->count * sizeof(float));
    affine->zero_point = make_ints(quant->count);
    if (!affine->scale || !affine->zero_point)
        return false;
    affine->scale->size = affine->zero_point->size = (int)quant->count;
    affine->quantized_dimension = quant->count > 1 ? quant->axis : 0;
    for (size_t i = 0; i < quant->count; i++) {
        affine->scale->data[i] = quant->scales[i];
        affine->zero_point->data[i] = tn_zero_point(quant, i);
    }
    tensor->visible.quantization.type = kTfLiteAffineQuantization;
    tensor->visible.quantization.params = affine;
    if (quant->count == 1)
        tensor->visible.params =
            (TfLiteQuantizationParams){quant->scales[0], tn_zero_point(quant, 0)};
    return true;
}

bool compat_tensor_init(compat_tensor *tensor, const tn_value *value,
                        const compat_reporter *reporter) {
    TfLiteTensor *visible = &tensor->visible;
    const bool has_lite_type = (size_t)value->dtype < sizeof lite_types / sizeof *lite_types;
    tensor->reporter = reporter;
    tensor->dtype = value->dtype;
    visible->type = has_lite_type ? lite_types[value->dtype] : 0;
    visible->name = value->name;
    visible->buffer_handle = -1;
    visible->dims = make_ints(TN_MAX_RANK);
    visible->dims_signature = make_ints(TN_MAX_RANK);
    if (!visible->dims || !visible->dims_signature)
        return false;
    write_dims(visible->dims_signature, &value->shape, -1);
    compat_tensor_show(tensor, &value->shape, NULL);
    return !value->quant || describe_quantization(tensor, value->quant);
}

void compat_tensor_clear(compat_tensor *tensor) {
    free(tensor->visible.dims);
    free(tensor->visible.dims_signature);
    free(tensor->packed);
    free(tensor->affine.scale);
    free(tensor->affine.zero_point);
}

void compat_tensor_show(compat_tensor *tensor, const tn_shape *shape, void *data) {
    write_dims(tensor->visible.dims, shape, 1);
    const tn_shape shown = compat_tensor_shape(tensor);
    tensor->visible.bytes = (size_t)tn_shape_bytes(&shown, tensor->dtype);
    tensor->visible.data = data;
    tensor->visible.allocation_type = tensor->custom.data ? kTfLiteCustom : kTfLiteArenaRw;
    if (tensor->dtype == TN_STRING) {
        tensor->visible.bytes = tensor->packed_size;
        tensor->visible.data = tensor->packed;
        tensor->visible.allocation_type = kTfLiteDynamic;
    }
}

tn_shape compat_tensor_shape(const compat_tensor *tensor) {
    tn_shape shape = {tensor->visible.dims->size};
    for (int32_t i = 0; i < shape.rank; i++)
        shape.dims[i] = tensor->visible.dims->data[i];
    return shape;
}

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor) {
    return tensor->type;
}

int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor) {
    return tensor->dims->size;
}

int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t axis) {
    return axis >= 0 && axis < tensor->dims->size ? tensor->dims->data[axis] : -1;
}

size_t TfLiteTensorByteSize(const TfLiteTensor *tensor) {
    return tensor->bytes;
}

void *TfLiteTensorData(const TfLiteTensor *tensor) {
    return tensor->data;
}

const char *TfLiteTensorName(const TfLiteTensor *tensor) {
    return tensor->name;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor) {
    return tensor->params;
}

static TfLiteStatus copy(const TfLiteTensor *tensor, void *to, const void *from, size_t size) {
    const compat_reporter *reporter = ((const compat_tensor *)tensor)->reporter;
    if (size != tensor->bytes)
        return compat_report(reporter, "tensor \"%s\" has %zu bytes, and the buffer has %zu",
                             tensor->name, tensor->bytes, size);
    if (size && (!to || !from))
        return compat_report(reporter, "tensor \"%s\": %s", tensor->name,
                             tensor->data ? "the buffer is NULL"
                                          : "it has no memory; call AllocateTensors first");
    if (size)
        memmove(to, from, size);
    return kTfLiteOk;
}

/* As in TensorFlow Lite, it leaves a tensor that is not dynamic alone. */
TfLiteStatus TfLiteTensorRealloc(size_t size, TfLiteTensor *tensor) {
    compat_tensor *own = (compat_tensor *)tensor;
    if (own->dtype != TN_STRING || size == own->packed_size)
        return kTfLiteOk;
    char *packed = realloc(own->packed, size ? size : 1);
    if (!packed)
        return compat_report(own->reporter, "tensor \"%s\": out of memory", tensor->name);
    if (size > own->packed_size)
        memset(packed + own->packed_size, 0, size - own->packed_size);
    tensor->data = own->packed = packed;
    tensor->bytes = own->packed_size = size;
    return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *data, size_t size) {
    if (data && data != tensor->data && TfLiteTensorRealloc(size, tensor) != kTfLiteOk)
        return kTfLiteError;
    return copy(tensor, tensor->data, data, size);
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *data, size_t size) {
    return copy(tensor, data, tensor->data, size);
}
