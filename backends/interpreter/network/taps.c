#include "interpreter/network/taps.h"

/* Evenly spaced taps along one axis, and the inputs under them. */
typedef struct axis_taps {
    int64_t count, padded_count;
    int64_t tap, input;
    int64_t tap_step, input_step;
} axis_taps;

/* How many of a window's taps lie less than `distance` from its start. */
static int64_t taps_within(const tn_window_axis *axis, int64_t distance) {
    if (distance <= 0)
        return 0;
    return distance >= tn_window_span(axis) ? axis->kernel : (distance - 1) / axis->dilation + 1;
}

static axis_taps forward_taps(const tn_window_axis *axis, int64_t output) {
    const int64_t start = output * axis->stride - axis->before;
    const int64_t skipped = taps_within(axis, -start);
    return (axis_taps){
        .count = taps_within(axis, axis->input - start) - skipped,
        .padded_count = taps_within(axis, axis->input + axis->after - start),
        .tap = skipped,
        .input = start + skipped * axis->dilation,
        .tap_step = 1,
        .input_step = axis->dilation,
    };
}

static axis_taps transposed_taps(const tn_window_axis *axis, int64_t output) {
    axis_taps found = {0};
    for (int64_t tap = 0; tap < axis->kernel; tap++) {
        const int64_t start = output + axis->before - tap * axis->dilation;
        const int64_t input = start / axis->stride;
        if (start < 0 || start % axis->stride != 0 || input >= axis->input)
            continue;
        if (++found.count == 1) {
            found.tap = tap;
            found.input = input;
        } else if (found.count == 2) {
            found.tap_step = tap - found.tap;
            found.input_step = input - found.input;
        }
    }
    return found;
}

tn_tap_cursor tn_tap_cursor_of(const tn_window *window, bool transposed, int64_t pixel) {
    tn_tap_cursor t = {.count = 1, .padded_count = 1};
    int64_t tap_stride = 1, pixel_stride = 1;
    for (int i = TN_MAX_SPATIAL - 1; i >= 0; i--) {
        const tn_window_axis *axis = &window->axes[i];
        const int64_t output = pixel % axis->output;
        const axis_taps along =
            transposed ? transposed_taps(axis, output) : forward_taps(axis, output);
        t.count *= along.count;
        t.padded_count *= along.padded_count;
        t.axes[i].count = along.count;
        /* Places and steps that are never used may lie far enough out to overflow. */
        if (along.count > 0) {
            t.tap += along.tap * tap_stride;
            t.pixel += along.input * pixel_stride;
        }
        if (along.count > 1) {
            t.axes[i].tap_step = along.tap_step * tap_stride;
            t.axes[i].pixel_step = along.input_step * pixel_stride;
        }
        pixel /= axis->output;
        tap_stride *= axis->kernel;
        pixel_stride *= axis->input;
    }
    t.pixel += pixel * pixel_stride; /* what is left is the batch */
    return t;
}
