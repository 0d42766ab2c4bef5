#include "common/quant/average.h"
#include "common/taps.h"
#include "interpreter/quantized/kernels.h"

typedef struct pooling {
    const tn_pool_attrs *attrs;
    const tn_value *x;
    tn_window window;
    tn_average average;
    size_t channels;
} pooling;

/* `first` is the index of this channel in the image's first pixel. */
static int32_t pool_window(const pooling *p, size_t first, const tn_taps taps[TN_MAX_SPATIAL]) {
    const tn_window_axis *axes = p->window.axes;
    int64_t sum = 0;
    int32_t largest = p->average.input.min - p->average.input.zero_point;
    for (int64_t i = 0; i < taps[0].count; i++) {
        const int64_t z = taps[0].first + i * axes[0].dilation;
        for (int64_t j = 0; j < taps[1].count; j++) {
            const int64_t y = taps[1].first + j * axes[1].dilation;
            for (int64_t l = 0; l < taps[2].count; l++) {
                const int64_t x = taps[2].first + l * axes[2].dilation;
                const size_t pixel = (size_t)((z * axes[1].input + y) * axes[2].input + x);
                const int32_t steps =
                    tn_stored(p->x, first + pixel * p->channels) - p->average.input.zero_point;
                sum += steps;
                largest = steps > largest ? steps : largest;
            }
        }
    }
    if (p->attrs->kind == TN_POOL_MAX)
        return tn_average_pool(&p->average, largest, 1);
    return tn_average_pool(&p->average, sum, tn_taps_divisor(taps, p->attrs->count_pads));
}

tn_status tn_quantized_pool(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    tn_value *y = k->outputs[0];
    const pooling p = {
        .attrs = k->attrs,
        .x = x,
        .window = tn_window_resolve(k->node, &x->shape, NULL, &y->shape),
        .average = tn_average_of(k->node),
        .channels = (size_t)x->shape.dims[x->shape.rank - 1],
    };
    const size_t image = tn_value_count(x) / (size_t)x->shape.dims[0];
    int64_t work = 0;
    for (size_t to = 0, count = tn_value_count(y); to < count; to += p.channels) {
        tn_taps taps[TN_MAX_SPATIAL];
        const size_t batch = tn_taps_of_pixel(&p.window, to / p.channels, taps);
        for (size_t channel = 0; channel < p.channels; channel++)
            tn_store(y, to + channel, pool_window(&p, batch * image + channel, taps));
        TN_TRY(
            tn_pace(k, &work, taps[0].count * taps[1].count * taps[2].count * (int64_t)p.channels));
    }
    return TN_OK;
}
