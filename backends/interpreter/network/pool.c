/* Pool. A window that lies wholly in the padding has an average of 0, and as its maximum the
 * type's lowest number, with index -1. */
#include "interpreter/network/network.h"
#include "interpreter/network/taps.h"

static double average(const tn_value *x, tn_tap_cursor t, int64_t channel, bool count_pads) {
    const int64_t channels = x->shape.dims[x->shape.rank - 1];
    double sum = 0;
    while (tn_tap_cursor_next(&t))
        sum += tn_real_load(x, t.pixel * channels + channel);
    return t.count == 0 ? 0 : sum / (double)(count_pads ? t.padded_count : t.count);
}

/* The first NaN wins, or else the first of equals. */
static double maximum(const tn_value *x, tn_tap_cursor t, int64_t channel, int64_t *pixel) {
    const int64_t channels = x->shape.dims[x->shape.rank - 1];
    double best = -INFINITY;
    *pixel = -1;
    while (!isnan(best) && tn_tap_cursor_next(&t)) {
        const double number = tn_real_load(x, t.pixel * channels + channel);
        if (*pixel < 0 || !(number <= best)) {
            best = number;
            *pixel = t.pixel;
        }
    }
    return best;
}

tn_status tn_run_pool(const tn_kernel_call *k) {
    const tn_pool_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0];
    tn_value *y = k->outputs[0], *indices = tn_kernel_output(k, 1);
    const tn_window window = tn_window_resolve(k->node, &x->shape, NULL, &y->shape);
    const tn_bounds bounds = tn_activation_bounds(attrs->activation);
    const int64_t image_size = window.axes[0].input * window.axes[1].input * window.axes[2].input;
    const int64_t channels = y->shape.dims[y->shape.rank - 1];
    const int64_t pixels = tn_shape_count(&y->shape) / channels;
    int64_t work = 0;
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        const tn_tap_cursor taps = tn_tap_cursor_of(&window, false, pixel);
        for (int64_t channel = 0; channel < channels; channel++) {
            const int64_t index = pixel * channels + channel;
            int64_t source = -1;
            const double result = attrs->kind == TN_POOL_MAX
                                      ? maximum(x, taps, channel, &source)
                                      : average(x, taps, channel, attrs->count_pads);
            tn_real_store(y, index, tn_real_clamp(result, bounds));
            if (indices)
                ((int64_t *)indices->data)[index] = source < 0 ? -1 : source % image_size;
            TN_TRY(tn_pace(k, &work, taps.count));
        }
    }
    return TN_OK;
}

tn_status tn_run_pool_gradient(const tn_kernel_call *k) {
    const tn_pool_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0], *dy = k->inputs[1];
    const tn_window window = tn_window_resolve(k->node, &x->shape, NULL, &dy->shape);
    const int64_t channels = x->shape.dims[x->shape.rank - 1];
    float *dx = memset(k->outputs[0]->data, 0, tn_value_bytes(x));
    int64_t work = 0;
    for (int64_t index = 0, count = tn_shape_count(&dy->shape); index < count; index++) {
        const float gradient = ((const float *)dy->data)[index];
        const int64_t channel = index % channels;
        tn_tap_cursor t = tn_tap_cursor_of(&window, false, index / channels);
        int64_t source = -1;
        if (attrs->kind == TN_POOL_MAX)
            maximum(x, t, channel, &source);
        if (source >= 0)
            dx[source * channels + channel] += gradient;
        while (attrs->kind == TN_POOL_AVERAGE && tn_tap_cursor_next(&t))
            dx[t.pixel * channels + channel] +=
                gradient / (float)(attrs->count_pads ? t.padded_count : t.count);
        TN_TRY(tn_pace(k, &work, t.count));
    }
    return TN_OK;
}
