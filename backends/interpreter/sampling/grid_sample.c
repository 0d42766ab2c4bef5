#include "common/grid.h"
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

/* Splits each tap so far along one more axis. */
static taps add_axis(const taps *before, const tn_grid_sample_attrs *attrs, double coordinate,
                     int64_t length) {
    tn_grid_tap along[TN_MOST_GRID_TAPS];
    const size_t count = tn_grid_taps(attrs, coordinate, length, along);
    taps after;
    after.count = 0;
    for (size_t i = 0; i < count; i++) {
        for (int tap = 0; tap < before->count; tap++) {
            after.places[after.count] = before->places[tap] * length + along[i].place;
            after.weights[after.count++] = before->weights[tap] * along[i].weight;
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
