/* Arithmetic on sizes, for every part of the backend. */
#ifndef TENON_CPU_KERNELS_SIZES_H
#define TENON_CPU_KERNELS_SIZES_H

#include "common/support.h"

/* Element `index` of f32 data with any alignment. */
static inline float tn_cpu_load_f32(const void *data, size_t index) {
    float number;
    memcpy(&number, (const char *)data + index * sizeof number, sizeof number);
    return number;
}

typedef struct tn_cpu_range {
    size_t begin, end;
} tn_cpu_range;

static inline size_t tn_cpu_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t tn_cpu_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t tn_cpu_divide_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit;
}

static inline size_t tn_cpu_round_up(size_t count, size_t unit) {
    return tn_cpu_divide_up(count, unit) * unit;
}

/* A product of sizes that saturates, at a size that no allocation will grant. */
static inline size_t tn_cpu_product(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) || product > SIZE_MAX / 4 ? SIZE_MAX / 4
                                                                            : product;
}

#endif
