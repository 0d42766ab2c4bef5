/* Which elements a point of GridSample is made of, one axis at a time. */
#ifndef TENON_COMMON_GRID_H
#define TENON_COMMON_GRID_H

#include "tenon/plugin.h"

#include <math.h>

enum {
    TN_MOST_GRID_TAPS = 4
};

typedef struct tn_grid_tap {
    int64_t place;
    double weight;
} tn_grid_tap;

static inline double tn_grid_reflect(double place, int64_t length, bool align_corners) {
    const double low = align_corners ? 0 : -0.5;
    const double span = (double)length - align_corners;
    if (span <= 0 || !isfinite(place))
        return 0;
    const double phase = fmod(fabs(place - low), 2 * span);
    return low + (phase > span ? 2 * span - phase : phase);
}

/* Keys' cubic, with a = -0.75. */
static inline double tn_grid_cubic_weight(double distance) {
    const double a = -0.75;
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return a * (((distance - 5) * distance + 8) * distance - 4);
}

/* Lists the taps and counts them, leaving out those that read zeros. */
static inline size_t tn_grid_taps(const tn_grid_sample_attrs *attrs, double coordinate,
                                  int64_t length, tn_grid_tap taps[TN_MOST_GRID_TAPS]) {
    const double last = (double)(length - 1);
    const double place = attrs->align_corners ? (coordinate + 1) / 2 * last
                                              : ((coordinate + 1) * (double)length - 1) / 2;
    const int count = attrs->mode == TN_RESIZE_NEAREST  ? 1
                      : attrs->mode == TN_RESIZE_LINEAR ? 2
                                                        : 4;
    const double first = count == 1 ? rint(place) : floor(place) - (count == 4);
    size_t found = 0;
    for (int i = 0; i < count; i++) {
        double index = first + i;
        const double distance = fabs(place - index);
        double weight = count == 1 ? 1 : count == 2 ? 1 - distance : tn_grid_cubic_weight(distance);
        if (fabs(place) > 0x1p52) /* too far out for neighbours to differ */
            weight = i == 0;
        if (attrs->beyond_edge == TN_BEYOND_EDGE_REFLECTION && !(index >= 0 && index <= last))
            index = tn_grid_reflect(index, length, attrs->align_corners);
        if (attrs->beyond_edge != TN_BEYOND_EDGE_ZEROS)
            index = index > last ? last : index > 0 ? index : 0;
        if (index >= 0 && index <= last)
            taps[found++] = (tn_grid_tap){.place = (int64_t)index, .weight = weight};
    }
    return found;
}

#endif
