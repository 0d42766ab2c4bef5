/* Conv and ConvTranspose, which differ only in the taps that reach an output. */
#include "interpreter/network/sums.h"
#include "interpreter/network/taps.h"

typedef struct conv {
    tn_filter filter;
    tn_window window;
    bool transposed;
    int64_t input_channels, channels, pixels;
} conv;

static conv conv_of(const tn_kernel_call *k) {
    const tn_shape *x = &k->inputs[0]->shape, *filter = &k->inputs[1]->shape;
    const tn_shape *y = &k->outputs[0]->shape;
    return (conv){
        .filter = tn_filter_resolve(k->attrs, filter),
        .window = tn_window_resolve(k->node, x, filter, y),
        .transposed = k->node->op == TN_OP_CONV_TRANSPOSE,
        .input_channels = x->dims[x->rank - 1],
        .channels = y->dims[y->rank - 1],
        .pixels = tn_shape_count(y) / y->dims[y->rank - 1],
    };
}

/* The first of the input channels that an output channel reads. */
static int64_t first_input(const tn_filter *f, int64_t channel) {
    return channel / f->outputs * f->inputs;
}

/* Its weight for that input channel, at a tap. */
static int64_t first_weight(const tn_filter *f, int64_t channel, int64_t tap) {
    return channel / f->outputs * f->group_stride + channel % f->outputs * f->output_stride +
           tap * f->tap_stride;
}

/* Without input channels there is nothing to sum, however many taps the filter claims. */
static tn_tap_cursor taps_of(const conv *c, int64_t pixel) {
    return c->filter.inputs > 0 ? tn_tap_cursor_of(&c->window, c->transposed, pixel)
                                : (tn_tap_cursor){0};
}

/* The panel has a row for each tap and input channel. */
static void fill_panel(const tn_kernel_call *k, const conv *c, int64_t first_channel) {
    const tn_filter *f = &c->filter;
    tn_lanes *panel = k->scratch;
    for (int64_t tap = 0; tap < f->taps && f->inputs > 0; tap++) {
        int64_t starts[TN_LANES];
        for (int lane = 0; lane < TN_LANES; lane++)
            starts[lane] = first_weight(f, tn_lane_channel(first_channel, lane, c->channels), tap);
        tn_panel_fill(panel + tap * f->inputs, k->inputs[1], starts, f->input_stride, f->inputs);
    }
}

/* Lanes in different groups read different channels of the pixel. */
static void multiply_pixel(tn_lanes *sums, const float *pixel, const int64_t firsts[TN_LANES],
                           const tn_lanes *panel, int64_t inputs) {
    if (firsts[0] == firsts[TN_LANES - 1]) {
        tn_panel_multiply(sums, pixel + firsts[0], 1, panel, inputs);
        return;
    }
    for (int64_t i = 0; i < inputs; i++)
        for (int lane = 0; lane < TN_LANES; lane++)
            sums->of[lane] += pixel[firsts[lane] + i] * panel[i].of[lane];
}

tn_status tn_run_conv(const tn_kernel_call *k) {
    const conv c = conv_of(k);
    const int64_t inputs = c.filter.inputs;
    const float *x = k->inputs[0]->data;
    const tn_lanes *panel = k->scratch;
    int64_t work = 0;
    for (int64_t channel = 0; channel < c.channels; channel += TN_LANES) {
        int64_t firsts[TN_LANES];
        for (int lane = 0; lane < TN_LANES; lane++)
            firsts[lane] = first_input(&c.filter, tn_lane_channel(channel, lane, c.channels));
        fill_panel(k, &c, channel);
        for (int64_t pixel = 0; pixel < c.pixels; pixel++) {
            tn_lanes sums = {{0}};
            for (tn_tap_cursor t = taps_of(&c, pixel); tn_tap_cursor_next(&t);)
                multiply_pixel(&sums, x + t.pixel * c.input_channels, firsts,
                               panel + t.tap * inputs, inputs);
            tn_panel_store(k, &sums, pixel * c.channels, channel, c.channels);
            TN_TRY(tn_pace(k, &work, c.filter.taps * inputs));
        }
    }
    return TN_OK;
}

size_t tn_conv_scratch(const tn_kernel_call *k) {
    const tn_filter f = tn_filter_resolve(k->attrs, &k->inputs[1]->shape);
    return tn_scratch_size(f.taps * f.inputs, sizeof(tn_lanes));
}

tn_status tn_run_wide_conv(const tn_kernel_call *k) {
    const conv c = conv_of(k);
    const tn_filter *f = &c.filter;
    int64_t work = 0;
    for (int64_t index = 0; index < c.pixels * c.channels; index++) {
        const int64_t channel = index % c.channels;
        tn_wide_sum sum = {0};
        for (tn_tap_cursor t = taps_of(&c, index / c.channels); tn_tap_cursor_next(&t);) {
            const int64_t input = t.pixel * c.input_channels + first_input(f, channel);
            const int64_t weight = first_weight(f, channel, t.tap);
            for (int64_t i = 0; i < f->inputs; i++)
                tn_wide_multiply(k, &sum, input + i, weight + i * f->input_stride);
        }
        tn_wide_store(k, sum, index, channel);
        TN_TRY(tn_pace(k, &work, f->taps * f->inputs));
    }
    return TN_OK;
}
