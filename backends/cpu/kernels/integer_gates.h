/* The element-wise work of an IntegerLSTM (common/quant/lstm.h). Multipliers are not negative.
 *
 * Kernels work in whole groups: every array must have room for its count rounded up to
 * TN_CPU_GATE_GROUP, but for the result of `emit`. */
#ifndef TENON_CPU_KERNELS_INTEGER_GATES_H
#define TENON_CPU_KERNELS_INTEGER_GATES_H

#include "common/quant/lstm.h"
#include "cpu/kernels/storage.h"

#define TN_CPU_GATE_GROUP 64

typedef struct tn_cpu_integer_gates_kernels {
    /* Adds the rescaled sums, each with its bias if there are any, and saturates. */
    void (*accumulate)(int16_t *gate, const int32_t *sums, const int32_t *biases,
                       tn_multiplier multiplier, size_t count);
    /* tn_fixed_sigmoid16 and tn_fixed_tanh16. */
    void (*sigmoid)(int16_t *to, const int16_t *from, int32_t integer_bits, size_t count);
    void (*tanh)(int16_t *to, const int16_t *from, int32_t integer_bits, size_t count);
    /* The gates are in their order, `stride` apart. */
    void (*update_cell)(const tn_integer_lstm *lstm, int16_t *cell, const int16_t *gates,
                        size_t stride, size_t count);
    /* Stores the rescaled products of a and b. */
    void (*emit)(const tn_cpu_storage *storage, void *to, const int16_t *a, const int16_t *b,
                 tn_multiplier multiplier, size_t count);
} tn_cpu_integer_gates_kernels;

#endif
