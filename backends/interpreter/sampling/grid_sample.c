#include "interpreter/sampling/sampling.h"

enum {
    MOST_TAPS = 4 * 4 * 4
};

/* The elements that one point is made of. */
typedef struct taps {
    int count;
    int64_t places[MOST_TAPS];
    double weights[MOST_TAPS];
} taps;

static double reflect(double place, int64_t length, bool align_corners) {
    const double low = align_corners ? 0 : -0.5;
    const double span = (double)length - align_corners;
    if (span <= 0 || !isfinite(place))
        return 0;
    const double phase = fmod(fabs(place - low), 2 * span);
    return low + (phase > span ? 2 * span - phase : phase);
}

/* Keys' cubic, with a = -0.75. */
static double cubic_weight(double distance) {
    const double a = -0.75;
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return a * (((distance - 5) * distance + 8) * distance - 4);
}

/* Splits each tap so far along one more axis, leaving out those that read zeros. */
static taps add_axis(const taps *before, const tn_grid_sample_attrs *attrs, double coordinate,
                     int64_t length) {
    const double last = (double)(length - 1);
    const double place = attrs->align_corners ? (coordinate + 1) / 2 * last
                                              : ((coordinate + 1) * (double)length - 1) / 2;
    const int count = attrs->mode == TN_RESIZE_NEAREST  ? 1
                      : attrs->mode == TN_RESIZE_LINEAR ? 2
                                                        : 4;
    const double first = count == 1 ? rint(place) : floor(place) - (count == 4);
    taps after;
    after.count = 0;
    for (int i = 0; i < count; i++) {
        double index = first + i;
        const double distance = fabs(place - index);
        double weight = count == 1 ? 1 : count == 2 ? 1 - distance : cubic_weight(distance);
        if (fabs(place) > 0x1p52) /* too far out for neighbours to differ */
            weight = i == 0;
        if (attrs->beyond_edge == TN_BEYOND_EDGE_REFLECTION)
            index = reflect(index, length, attrs->align_corners);
        if (attrs->beyond_edge != TN_BEYOND_EDGE_ZEROS)
            index = fmin(fmax(index, 0), last);
        for (int tap = 0; index >= 0 && index <= last && tap < before->count; tap++) {
            after.places[after.count] = before->places[tap] * length + (int64_t)index;
            after.weights[after.count++] = before->weights[tap] * weight;
        }
    }
    return after;
}

tn_status tn_run_grid_sample(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    const int32_t spatial = x->shape.rank - 2;
    const int64_t channels = x->shape.dims[spatial + 1];
    const int64_t points = (int64_t)tn_value_count(k->outputs[0]) / channels;
    int64_t work = 0;
    for (int64_t point = 0; point < points; point++) {
        taps t = {1, {point / (points / x->shape.dims[0])}, {1}};
        for (int32_t axis = 1; axis <= spatial; axis++)
            t = add_axis(&t, k->attrs, tn_real_load(k->inputs[1], (point + 1) * spatial - axis),
                         x->shape.dims[axis]);
        for (int64_t channel = 0; channel < channels; channel++) {
            double sum = 0;
            for (int tap = 0; tap < t.count; tap++)
                sum += t.weights[tap] * tn_real_load(x, t.places[tap] * channels + channel);
            tn_real_store(k->outputs[0], point * channels + channel, sum);
        }
        TN_TRY(tn_pace(k, &work, channels * t.count));
    }
    return TN_OK;
}
