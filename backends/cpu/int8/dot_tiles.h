/* Arm's products of signed bytes, which are summed in 32 bits and so need no cutting. This loop is
 * all that differs between `neon`, `neon_dot` and `neon_i8mm`; they share every other kernel. */
#ifndef TENON_CPU_INT8_DOT_TILES_H
#define TENON_CPU_INT8_DOT_TILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Some rows, times a panel of eight columns. */
typedef struct tn_cpu_dot_work {
    /* The rows go in couples, of a vector for every two quads: eight inputs of the first row, then
     * those of the second. An odd quad, or row, has a partner of any value. */
    const int8_t *inputs;
    size_t rows, quads;
    const int8_t *weights;
    bool has_least_weight; /* some may be -128 */
    uint32_t start[8];
    uint32_t *sums; /* eight for each row, with room for whole couples */
} tn_cpu_dot_work;

typedef struct tn_cpu_dot_tiles {
    bool is_native; /* one instruction multiplies bytes and sums them */
    /* Reorders a panel of quads, in place, as `multiply` wants it. */
    void (*arrange)(int8_t *weights, size_t quads);
    void (*multiply)(const tn_cpu_dot_work *work);
} tn_cpu_dot_tiles;

#endif
