#include "elements.h"

#include "tenon/half.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

tn_status cli_copy_array(tn_runtime *runtime, const cli_array *array, tn_tensor **copy,
                         tn_error *err) {
    TRY(tn_tensor_create(runtime, &array->type, copy, err));
    return tn_tensor_write(*copy, array->data, tn_tensor_bytes(*copy), err);
}

static size_t numbers_per_element(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->family == 'c' ? 2 : 1;
}

size_t cli_number_count(const cli_array *array) {
    return (size_t)tn_shape_count(&array->type.shape) * numbers_per_element(array->type.dtype);
}

double cli_stored(const cli_array *array, size_t index) {
    switch (array->type.dtype) {
    case TN_F32:
    case TN_C64:
        return ((const float *)array->data)[index];
    case TN_F64:
    case TN_C128:
        return ((const double *)array->data)[index];
    case TN_F16:
        return tn_f16_to_f32(((const uint16_t *)array->data)[index]);
    case TN_BF16:
        return tn_bf16_to_f32(((const uint16_t *)array->data)[index]);
    case TN_U64:
        return (double)((const uint64_t *)array->data)[index];
    default:
        return (double)tn_load_integer(array->type.dtype, array->data, index);
    }
}

/* Which of the scales applies to an element. */
static size_t scale_index(const tn_type *type, size_t index) {
    const tn_quantization *quant = type->quant;
    if (quant->count == 1)
        return 0;
    size_t inner = 1;
    for (int32_t axis = quant->axis + 1; axis < type->shape.rank; axis++)
        inner *= (size_t)type->shape.dims[axis];
    const size_t length = (size_t)type->shape.dims[quant->axis], along = index / inner % length;
    const size_t block = (size_t)quant->block_size;
    if (block == 0)
        return along;
    const size_t blocks = (length + block - 1) / block;
    return (index / inner / length * blocks + along / block) * inner + index % inner;
}

double cli_real(const cli_array *array, size_t index) {
    const tn_quantization *quant = array->type.quant;
    if (!quant)
        return cli_stored(array, index);
    const size_t which = scale_index(&array->type, index);
    return quant->scales[which] * (cli_stored(array, index) - tn_zero_point(quant, which));
}

void cli_set_integer(const cli_array *array, size_t index, int64_t number) {
    uint8_t *bytes = array->data;
    const size_t size = tn_dtype_size(array->type.dtype);
    if (size == 0) {
        const unsigned shift = index % 2 * 4;
        bytes[index / 2] = (bytes[index / 2] & ~(15U << shift)) | ((uint64_t)number & 15) << shift;
    }
    for (size_t i = 0; i < size; i++)
        bytes[index * size + i] = (uint8_t)((uint64_t)number >> (8 * i));
}

void cli_integer_range(tn_dtype dtype, double *least, double *greatest) {
    const tn_dtype_info *type = tn_dtype_describe(dtype);
    const unsigned bits = type->family == 'b' ? 1 : type->bits - (type->family == 'i');
    const uint64_t all = bits >= 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
    *least = type->family == 'i' ? -(double)all - 1 : 0;
    *greatest = (double)(all - (all >> DBL_MANT_DIG)); /* rounded down, so that it fits */
}

void cli_set_stored(const cli_array *array, size_t index, double number) {
    double least, greatest;
    switch (array->type.dtype) {
    case TN_F32:
    case TN_C64:
        ((float *)array->data)[index] = (float)number;
        break;
    case TN_F64:
    case TN_C128:
        ((double *)array->data)[index] = number;
        break;
    case TN_F16:
        ((uint16_t *)array->data)[index] = tn_f32_to_f16((float)number);
        break;
    case TN_BF16:
        ((uint16_t *)array->data)[index] = tn_f32_to_bf16((float)number);
        break;
    case TN_STRING: /* holds no number */
        break;
    default:
        cli_integer_range(array->type.dtype, &least, &greatest);
        number = isnan(number) ? 0 : fmin(fmax(round(number), least), greatest);
        cli_set_integer(array, index, number < 0 ? (int64_t)number : (int64_t)(uint64_t)number);
    }
}

void cli_set_real(const cli_array *array, size_t index, double number) {
    const tn_quantization *quant = array->type.quant;
    if (quant) {
        const size_t which = scale_index(&array->type, index);
        number = roundf((float)number / quant->scales[which]) + (double)tn_zero_point(quant, which);
    }
    cli_set_stored(array, index, number);
}

cli_text cli_stored_text(const cli_array *array, size_t index) {
    const tn_dtype dtype = array->type.dtype;
    const long long integer = tn_load_integer(dtype, array->data, index);
    cli_text result;
    if (dtype == TN_STRING)
        snprintf(result.text, sizeof result.text, "'%.100s'", cli_string_element(array, index));
    else if (dtype == TN_U64)
        snprintf(result.text, sizeof result.text, "%llu", (unsigned long long)integer);
    else if (tn_dtype_is_integer(dtype))
        snprintf(result.text, sizeof result.text, "%lld", integer);
    else
        snprintf(result.text, sizeof result.text, "%.8g", cli_stored(array, index));
    return result;
}
