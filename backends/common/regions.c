#include "common/regions.h"

#include <math.h>

/* This bounds the samples in a bin. */
#define FURTHEST_COORDINATE 1e6F

tn_status tn_roi_check(const tn_host *host, const tn_shape *images, size_t region, int64_t entry,
                       const float edges[4], tn_error *err) {
    if (entry < 0 || entry >= images->dims[0] || images->dims[1] == 0 || images->dims[2] == 0)
        return host->fail(err, TN_ERROR_ARGUMENT, "there is no image %lld in %pS", (long long)entry,
                          (const void *)images);
    for (size_t i = 0; i < 4; i++)
        if (!(fabsf(edges[i]) <= FURTHEST_COORDINATE))
            return host->fail(err, TN_ERROR_ARGUMENT, "region %zu has an edge at %g", region,
                              (double)edges[i]);
    return TN_OK;
}

tn_extent tn_roi_bin(const tn_roi_attrs *attrs, double low, double high, int64_t index,
                     int64_t count, int64_t length) {
    const double size = (attrs->half_pixel || high - low > 1 ? high - low : 1) / (double)count;
    return (tn_extent){low - (attrs->half_pixel ? 0.5 : 0) + (double)index * size, size, length};
}

int64_t tn_roi_sample_count(const tn_roi_attrs *attrs, tn_extent bin) {
    return attrs->samples ? attrs->samples : (int64_t)ceilf((float)bin.size);
}

tn_neighbours tn_roi_sample(tn_extent bin, int64_t sample, int64_t samples) {
    const double place = bin.start + ((double)sample + 0.5) * bin.size / (double)samples;
    const double last = (double)(bin.length - 1);
    if (place < -1 || place > (double)bin.length)
        return (tn_neighbours){{0, 0}, {0, 0}};
    const double inside = place < 0 ? 0 : place > last ? last : place;
    const int64_t low = (int64_t)inside;
    const double beyond = inside - (double)low;
    return (tn_neighbours){{low, low + (low + 1 < bin.length)}, {1 - beyond, beyond}};
}
