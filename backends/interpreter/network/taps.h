/* The taps of one window that fall on the input, and not in the padding, in row-major order:
 *
 *     for (tn_tap_cursor t = tn_tap_cursor_of(&window, false, pixel); tn_tap_cursor_next(&t);)
 *         sum += x[t.pixel] * filter[t.tap];
 *
 * A pixel is a flat index over the batch and the spatial axes. */
#ifndef TENON_INTERPRETER_NETWORK_TAPS_H
#define TENON_INTERPRETER_NETWORK_TAPS_H

#include "tenon/geometry.h"

typedef struct tn_tap_cursor {
    int64_t tap, pixel;   /* the current one, and the input's pixel under it */
    int64_t count;        /* of taps on the input */
    int64_t padded_count; /* of taps on the input or its pads; not for a transposed window */
    int64_t visited;
    struct {
        int64_t index, count, tap_step, pixel_step;
    } axes[TN_MAX_SPATIAL];
} tn_tap_cursor;

/* For a pixel of the output. A transposed window gives the inputs that add to that pixel. */
tn_tap_cursor tn_tap_cursor_of(const tn_window *window, bool transposed, int64_t pixel);

/* Moves to the first tap, and then to each next one. False after the last. */
static inline bool tn_tap_cursor_next(tn_tap_cursor *t) {
    if (t->visited == t->count)
        return false;
    if (t->visited++ == 0)
        return true;
    for (int i = TN_MAX_SPATIAL - 1; i >= 0; i--) {
        const int64_t move = t->axes[i].index + 1 < t->axes[i].count ? 1 : -t->axes[i].index;
        t->axes[i].index += move;
        t->tap += move * t->axes[i].tap_step;
        t->pixel += move * t->axes[i].pixel_step;
        if (move > 0)
            break;
    }
    return true;
}

#endif
