#include "common/quant/affine.h"

#include <math.h>

bool tn_is_per_tensor(const tn_value *value) {
    const size_t size = tn_dtype_size(value->dtype);
    if (!value->quant || value->quant->count != 1 || !tn_dtype_is_integer(value->dtype) ||
        (size != 1 && size != 2))
        return false;
    const tn_affine affine = tn_affine_of(value);
    return affine.zero_point >= affine.min && affine.zero_point <= affine.max;
}

tn_affine tn_affine_at(const tn_value *value, size_t index) {
    const tn_dtype_info *type = tn_dtype_describe(value->dtype);
    const bool is_signed = type->family == 'i';
    tn_affine affine = {.scale = 1};
    affine.max = type->bits >= 32 ? INT32_MAX : (1 << (type->bits - is_signed)) - 1;
    affine.min = is_signed ? -affine.max - 1 : 0;
    if (value->quant) {
        affine.scale = value->quant->scales[index];
        affine.zero_point = tn_zero_point(value->quant, index);
    }
    return affine;
}

tn_affine tn_affine_bounded(tn_affine affine, tn_bounds bounds, tn_rounding rounding) {
    const int32_t min = tn_quantize(&affine, bounds.min, rounding);
    affine.max = tn_quantize(&affine, bounds.max, rounding);
    affine.min = min < affine.max ? min : affine.max;
    return affine;
}

tn_affine tn_affine_of_result(const tn_node *node) {
    return tn_affine_bounded(tn_affine_of(node->outputs[0]),
                             tn_activation_bounds(tn_node_activation(node)), node->rounding);
}

int32_t tn_affine_round(const tn_affine *affine, float steps, tn_rounding rounding) {
    if (!(steps > -0x1p31F))
        return affine->min;
    if (steps >= 0x1p31F)
        return affine->max;
    /* By hand, so that the caller's rounding mode does not matter. */
    int32_t whole = (int32_t)steps;
    const float rest = fabsf(steps - (float)whole);
    if (rest > 0.5F || (rest == 0.5F && (rounding == TN_ROUNDING_FIXED_POINT || whole % 2 != 0)))
        whole += steps > 0 ? 1 : -1;
    return tn_affine_offset(affine, whole);
}

void tn_stored_set(tn_dtype dtype, void *data, size_t index, int32_t stored) {
    uint8_t *bytes = data;
    switch (tn_dtype_describe(dtype)->bits) {
    case 4:
        bytes[index / 2] =
            (uint8_t)(index % 2 ? (bytes[index / 2] & 15) | (stored & 15) << 4 : stored & 15);
        break;
    case 8:
        bytes[index] = (uint8_t)stored;
        break;
    case 16:
        ((uint16_t *)data)[index] = (uint16_t)stored;
        break;
    default:
        ((int32_t *)data)[index] = stored;
    }
}
