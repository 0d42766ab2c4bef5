#include "common/resize.h"

#include "common/weights.h"

#include <math.h>

/* As in ONNX Runtime, a place this close to halfway is a tie that the division rounded. */
#define TIE_SLACK 1e-6

static float float_at(const tn_value *value, size_t index) {
    if (value->dtype == TN_F64) {
        double wide;
        memcpy(&wide, (const char *)value->data + index * sizeof wide, sizeof wide);
        return (float)wide;
    }
    float number;
    tn_weights_read(value, (int64_t)index, 1, 1, &number);
    return number;
}

tn_resize_axis tn_resize_resolve(const tn_node *node, const tn_value *const *inputs,
                                 const tn_shape *output, int32_t axis) {
    const tn_resize_attrs *attrs = node->attrs;
    const tn_value *scales = node->input_count > 2 ? inputs[2] : NULL;
    const tn_value *region = node->input_count > 3 ? inputs[3] : NULL;
    tn_resize_axis a = {
        .attrs = attrs,
        .input = inputs[0]->shape.dims[axis],
        .output = output->dims[axis],
        .multiplies = !scales && node->rounding == TN_ROUNDING_FIXED_POINT,
        .scaled_length = (float)output->dims[axis],
        .end = 1,
    };
    a.scale = (float)a.output / (float)a.input;
    const size_t count = attrs->axes.count ? attrs->axes.count : (size_t)output->rank;
    for (size_t i = 0; i < count; i++) {
        if (tn_axis_resolve(tn_ints_at(attrs->axes, i, (int64_t)i), output->rank) != axis)
            continue;
        if (scales) {
            a.scale = float_at(scales, i);
            a.scaled_length = a.scale * (float)a.input;
        }
        if (region && attrs->coordinates == TN_COORDINATES_CROP) {
            a.start = float_at(region, i);
            a.end = float_at(region, count + i);
        }
    }
    a.unchanged = a.input == a.output && a.scale == 1 && a.start == 0 && a.end == 1;
    return a;
}

static float unscale(const tn_resize_axis *axis, float place) {
    return axis->multiplies ? place * ((float)axis->input / (float)axis->output)
                            : place / axis->scale;
}

float tn_resize_position(const tn_resize_axis *axis, int64_t index) {
    const float place = (float)index, last = (float)(axis->input - 1);
    const float intervals = (float)(axis->output - 1);
    if (axis->unchanged)
        return place;
    switch ((tn_coordinates)axis->attrs->coordinates) {
    case TN_COORDINATES_ASYMMETRIC:
        return unscale(axis, place);
    case TN_COORDINATES_ALIGN_CORNERS:
        if (intervals <= 0)
            return 0;
        return axis->multiplies ? place * (last / intervals) : place * last / intervals;
    case TN_COORDINATES_CROP:
        if (intervals <= 0)
            return 0.5F * (axis->start + axis->end) * last;
        return axis->start * last + place * (axis->end - axis->start) * last / intervals;
    case TN_COORDINATES_HALF_PIXEL_FOR_NN:
        return unscale(axis, place + 0.5F);
    case TN_COORDINATES_HALF_PIXEL_SYMMETRIC: {
        const float lost = 1 - (float)axis->output / axis->scaled_length;
        return (float)axis->input / 2 * lost + unscale(axis, place + 0.5F) - 0.5F;
    }
    case TN_COORDINATES_PYTORCH_HALF_PIXEL:
        return axis->output > 1 ? unscale(axis, place + 0.5F) - 0.5F : 0;
    case TN_COORDINATES_HALF_PIXEL:
        break;
    }
    return unscale(axis, place + 0.5F) - 0.5F;
}

/* False for a place that a crop leaves outside. Any other is kept within a step of the input, so
 * that it converts to an integer. */
static bool locate(const tn_resize_axis *axis, int64_t index, double *position) {
    const float place = tn_resize_position(axis, index);
    *position = fmin(fmax(place, -1), (double)axis->input);
    return axis->attrs->coordinates != TN_COORDINATES_CROP ||
           (place >= 0 && place <= (float)(axis->input - 1));
}

static int64_t clamp_index(const tn_resize_axis *axis, int64_t index) {
    return index < 0 ? 0 : index < axis->input ? index : axis->input - 1;
}

int64_t tn_resize_nearest(const tn_resize_axis *axis, int64_t index) {
    const int32_t rule = axis->attrs->nearest;
    double position = 0;
    if (axis->unchanged)
        return index;
    if (!locate(axis, index, &position))
        return -1;
    const double tie = axis->multiplies ? 0.5 : 0.5 + TIE_SLACK;
    const double whole = rule == TN_NEAREST_HALF_DOWN ? ceil(position - tie)
                         : rule == TN_NEAREST_HALF_UP ? floor(position + tie)
                         : rule == TN_NEAREST_FLOOR   ? floor(position)
                                                      : ceil(position);
    return clamp_index(axis, (int64_t)whole);
}

/* How much wider than usual the filter is. */
static double filter_stretch(const tn_resize_axis *axis) {
    return axis->attrs->antialias && axis->scale < 1 ? 1 / (double)axis->scale : 1;
}

static double filter_radius(const tn_resize_axis *axis) {
    return (axis->attrs->mode == TN_RESIZE_CUBIC ? 2 : 1) * filter_stretch(axis);
}

/* A tent, or Keys's cubic, at a distance within the filter's radius. */
static double filter_weight(const tn_resize_attrs *attrs, double distance) {
    const double a = attrs->cubic_a;
    if (attrs->mode == TN_RESIZE_LINEAR)
        return 1 - distance;
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return a * (((distance - 5) * distance + 8) * distance - 4);
}

static bool takes_one_input(const tn_resize_axis *axis) {
    return axis->unchanged || axis->attrs->mode == TN_RESIZE_NEAREST;
}

int64_t tn_resize_max_taps(const tn_resize_axis *axis) {
    return takes_one_input(axis) ? 1 : 2 * (int64_t)ceil(filter_radius(axis));
}

tn_resize_span tn_resize_taps(const tn_resize_axis *axis, int64_t index, float *weights) {
    const tn_resize_attrs *attrs = axis->attrs;
    if (takes_one_input(axis)) {
        const int64_t source = tn_resize_nearest(axis, index);
        weights[0] = 1;
        return source < 0 ? (tn_resize_span){0, 0} : (tn_resize_span){source, 1};
    }
    double position = 0;
    if (!locate(axis, index, &position))
        return (tn_resize_span){0, 0};

    const double radius = filter_radius(axis), stretch = filter_stretch(axis);
    const int64_t low = (int64_t)floor(position - radius) + 1;
    const int64_t high = (int64_t)ceil(position + radius) - 1;
    const int64_t first = clamp_index(axis, low);
    const tn_resize_span span = {first, clamp_index(axis, high) - first + 1};
    memset(weights, 0, (size_t)span.count * sizeof *weights);
    double total = 0;
    for (int64_t tap = low; tap <= high; tap++) {
        const int64_t source = clamp_index(axis, tap); /* the edges repeat outwards */
        if (attrs->exclude_outside && source != tap)
            continue;
        const double weight = filter_weight(attrs, fabs((double)tap - position) / stretch);
        weights[source - first] += (float)weight;
        total += weight;
    }
    for (int64_t i = 0; i < span.count && total != 0; i++)
        weights[i] = (float)(weights[i] / total);
    return span;
}
