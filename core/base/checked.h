/* Arithmetic on numbers that come from a file or a caller. Each returns false on overflow. */
#ifndef TENON_BASE_CHECKED_H
#define TENON_BASE_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TN_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static inline bool tn_checked_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool tn_checked_mul(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

/* Whether `size` bytes at `offset` lie within `total`. */
static inline bool tn_range_fits(uint64_t offset, uint64_t size, uint64_t total) {
    return offset <= total && size <= total - offset;
}

/* `alignment` is a power of two. */
static inline size_t tn_align_up(size_t size, size_t alignment) {
    return (size + alignment - 1) & ~(alignment - 1);
}

#endif
