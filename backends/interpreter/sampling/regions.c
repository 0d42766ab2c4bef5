#include "common/regions.h"
#include "interpreter/sampling/sampling.h"

typedef struct bin {
    const tn_value *x;
    int64_t first; /* the element at row 0 and column 0, in this batch entry and channel */
    tn_extent rows, columns;
} bin;

static double element(const bin *b, int64_t row, int64_t column) {
    return tn_real_load(b->x, b->first + (row * b->columns.length + column) * b->x->shape.dims[3]);
}

static tn_status align(const tn_kernel_call *k, const bin *b, int64_t *work, double *result) {
    const tn_roi_attrs *attrs = k->attrs;
    const int64_t rows = tn_roi_sample_count(attrs, b->rows);
    const int64_t columns = tn_roi_sample_count(attrs, b->columns);
    *result = 0;
    if (rows <= 0 || columns <= 0)
        return TN_OK;
    double sum = 0;
    double largest = -INFINITY;
    for (int64_t row = 0; row < rows; row++) {
        const tn_neighbours y = tn_roi_sample(b->rows, row, rows);
        for (int64_t column = 0; column < columns; column++) {
            const tn_neighbours x = tn_roi_sample(b->columns, column, columns);
            for (int i = 0; i < 4; i++) {
                const double term = y.weights[i / 2] * x.weights[i % 2] *
                                    element(b, y.places[i / 2], x.places[i % 2]);
                sum += term;
                largest = tn_real_max(largest, term);
            }
        }
        TN_TRY(tn_pace(k, work, 4 * columns));
    }
    *result = attrs->kind == TN_POOL_MAX ? largest : sum / (double)(rows * columns);
    return TN_OK;
}

static int64_t clamp_to_axis(double place, tn_extent axis) {
    return (int64_t)fmin(fmax(place, 0), (double)axis.length);
}

static tn_status pool(const tn_kernel_call *k, const bin *b, int64_t *work, double *result) {
    const int64_t top = clamp_to_axis(b->rows.start, b->rows);
    const int64_t bottom = clamp_to_axis(b->rows.start + b->rows.size, b->rows);
    const int64_t left = clamp_to_axis(b->columns.start, b->columns);
    const int64_t right = clamp_to_axis(b->columns.start + b->columns.size, b->columns);
    *result = top < bottom && left < right ? -INFINITY : 0;
    for (int64_t row = top; row < bottom; row++)
        for (int64_t column = left; column < right; column++)
            *result = tn_real_max(*result, element(b, row, column));
    return tn_pace(k, work, (bottom - top) * (right - left));
}

/* Bin `index` of `count`, between a region's scaled edges. */
static tn_extent bin_extent(const tn_kernel_call *k, double low, double high, int64_t index,
                            int64_t count, int64_t length) {
    if (k->node->op == TN_OP_ROI_POOL) {
        const double whole = fmax(round(high) - round(low) + 1, 1);
        const double start = floor(whole * (double)index / (double)count);
        const double end = ceil(whole * (double)(index + 1) / (double)count);
        return (tn_extent){round(low) + start, end - start, length};
    }
    return tn_roi_bin(k->attrs, low, high, index, count, length);
}

static tn_status run_region(const tn_kernel_call *k, int64_t region, int64_t *work) {
    const tn_roi_attrs *attrs = k->attrs;
    const int64_t *dims = k->inputs[0]->shape.dims;
    const int64_t entry = tn_value_integer(k->inputs[2], (size_t)region);
    float edges[4];
    for (int64_t i = 0; i < 4; i++)
        edges[i] = (float)tn_real_load(k->inputs[1], 4 * region + i) * attrs->scale;
    TN_TRY(tn_roi_check(k->call->host, &k->inputs[0]->shape, (size_t)region, entry, edges, k->err));
    const int64_t bins = attrs->height * attrs->width;
    for (int64_t i = 0; i < bins; i++) {
        bin b = {k->inputs[0], entry * dims[1] * dims[2] * dims[3],
                 bin_extent(k, edges[1], edges[3], i / attrs->width, attrs->height, dims[1]),
                 bin_extent(k, edges[0], edges[2], i % attrs->width, attrs->width, dims[2])};
        for (int64_t channel = 0; channel < dims[3]; channel++, b.first++) {
            double result = 0;
            TN_TRY((k->node->op == TN_OP_ROI_POOL ? pool : align)(k, &b, work, &result));
            tn_real_store(k->outputs[0], (region * bins + i) * dims[3] + channel, result);
        }
    }
    return TN_OK;
}

tn_status tn_run_regions(const tn_kernel_call *k) {
    int64_t work = 0;
    for (int64_t region = 0; region < k->inputs[1]->shape.dims[0]; region++)
        TN_TRY(run_region(k, region, &work));
    return TN_OK;
}
