/* Where the bins and samples of RoiAlign lie. */
#ifndef TENON_COMMON_REGIONS_H
#define TENON_COMMON_REGIONS_H

#include "tenon/plugin.h"

/* A bin's place along one axis of the input. */
typedef struct tn_extent {
    double start, size;
    int64_t length; /* of the axis */
} tn_extent;

typedef struct tn_neighbours {
    int64_t places[2];
    double weights[2];
} tn_neighbours;

/* Refuses a region, with its scaled edges, of an image that is not there or is absurdly far out. */
tn_status tn_roi_check(const tn_host *host, const tn_shape *images, size_t region, int64_t entry,
                       const float edges[4], tn_error *err);

/* Bin `index` of `count`, between a region's scaled edges. */
tn_extent tn_roi_bin(const tn_roi_attrs *attrs, double low, double high, int64_t index,
                     int64_t count, int64_t length);

/* May be negative. */
int64_t tn_roi_sample_count(const tn_roi_attrs *attrs, tn_extent bin);

/* A sample more than one element outside has no weight. Any other has some on its first place. */
tn_neighbours tn_roi_sample(tn_extent bin, int64_t sample, int64_t samples);

#endif
