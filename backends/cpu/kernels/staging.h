/* The loops that bring a product's operands into the form that a tile reads, and that combine sums
 * afterwards. */
#ifndef TENON_CPU_KERNELS_STAGING_H
#define TENON_CPU_KERNELS_STAGING_H

#include "common/support.h"
#include "cpu/kernels/sizes.h"

/* How a row or an image of floats was rounded to unsigned bytes. */
typedef struct tn_cpu_sample {
    float scale;
    uint8_t zero_point;
} tn_cpu_sample;

/* `rows` runs of `bytes` each. Distances are in bytes. */
typedef struct tn_cpu_runs {
    char *to;
    const char *from;
    size_t to_stride, from_stride;
    const size_t *from_offsets; /* optional: instead of the stride */
    size_t rows, bytes;
    uint32_t flip;       /* XORed with what is read; it repeats with each element */
    const float *scales; /* optional, for adding floats: one for each element of a run */
} tn_cpu_runs;

typedef void tn_cpu_runs_fn(const tn_cpu_runs *runs);

typedef struct tn_cpu_staging_kernels {
    tn_cpu_runs_fn *copy;
    tn_cpu_runs_fn *widen;     /* unsigned bytes, to 16 bits */
    tn_cpu_runs_fn *shorten;   /* f32 to bf16 */
    tn_cpu_runs_fn *transpose; /* word k of run r becomes word r of the run at to + k * to_stride */
    /* These add to what is there. */
    tn_cpu_runs_fn *add_f32, *add_i32, *add_i64, *add_i32_to_i64;
    /* `pattern` repeats with each element. */
    void (*fill)(void *to, uint32_t pattern, size_t bytes);
    /* Each sum loses its column's zero point times the word at its run's `from`. */
    void (*subtract_outer)(const tn_cpu_runs *sums, const uint32_t *zero_points);
    /* Takes 0 in. The maximum is NaN if any number is not finite. */
    tn_bounds (*finite_range)(const float *from, size_t count);
    void (*round)(uint8_t *to, const float *from, size_t count, tn_cpu_sample sample);
} tn_cpu_staging_kernels;

#endif
