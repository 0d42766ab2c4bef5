#include "common/quant/bilinear.h"

#include <math.h>

enum {
    ONE = 1024
};

bool tn_bilinear_accepts(const tn_node *node) {
    const tn_resize_attrs *attrs = node->attrs;
    const tn_value *input = node->inputs[0];
    if (!tn_is_per_tensor(input) || !tn_is_per_tensor(node->outputs[0]) ||
        node->rounding != TN_ROUNDING_FIXED_POINT)
        return false;
    const int32_t rank = input->shape.rank;
    return attrs->mode == TN_RESIZE_LINEAR && attrs->coordinates <= TN_COORDINATES_ALIGN_CORNERS &&
           !attrs->antialias && !tn_node_input(node, 2) && (rank == 4 || rank == TN_UNKNOWN) &&
           attrs->axes.count == 2 && attrs->axes.items[0] == 1 && attrs->axes.items[1] == 2;
}

static size_t within(int64_t index, int64_t length) {
    return (size_t)(index < 0 ? 0 : index < length ? index : length - 1);
}

tn_bilinear_place tn_bilinear_locate(const tn_node *node, int64_t input_length,
                                     int64_t output_length, int64_t index) {
    const int32_t coordinates = ((const tn_resize_attrs *)node->attrs)->coordinates;
    const bool centred = coordinates == TN_COORDINATES_HALF_PIXEL;
    const bool aligned = coordinates == TN_COORDINATES_ALIGN_CORNERS && output_length > 1;
    const int64_t from = input_length - aligned;
    const int64_t to = output_length - aligned;
    tn_bilinear_place place = {0};
    if (node->inputs[0]->dtype == TN_U8) {
        const float scale = (float)from / (float)to;
        const float at = centred ? ((float)index + 0.5F) * scale - 0.5F : (float)index * scale;
        place.low = within((int64_t)floorf(at), input_length);
        place.high = within((int64_t)ceilf(at), input_length);
        place.real_weight = at - (float)place.low;
        return place;
    }
    const int64_t scale = (ONE * from + to / 2) / to;
    const int64_t at = index * scale + (centred ? scale / 2 - ONE / 2 : 0);
    place.low = within(at / ONE, input_length);
    place.high = within((at + ONE - 1) / ONE, input_length);
    place.weight = place.low == place.high ? 0 : (int32_t)(at % ONE);
    return place;
}

int32_t tn_bilinear_blend(tn_dtype dtype, const tn_bilinear_place *row,
                          const tn_bilinear_place *column, const int32_t corners[4]) {
    if (dtype == TN_U8) {
        const float down = row->real_weight;
        const float right = column->real_weight;
        const float sum = (float)corners[0] * (1 - down) * (1 - right) +
                          (float)corners[2] * down * (1 - right) +
                          (float)corners[1] * (1 - down) * right + (float)corners[3] * down * right;
        return (int32_t)fminf(fmaxf(sum + 0.5F, 0), UINT8_MAX);
    }
    const int64_t top = corners[0] * (ONE - column->weight) + corners[1] * column->weight;
    const int64_t bottom = corners[2] * (ONE - column->weight) + corners[3] * column->weight;
    const int64_t sum = top * (ONE - row->weight) + bottom * row->weight;
    return (int32_t)((sum + (sum > 0 ? 1 : -1) * (ONE * ONE / 2)) / (ONE * ONE));
}
