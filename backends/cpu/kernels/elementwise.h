/* Element-wise loops over flat runs. They compute in five working types: f32, f64, i32, i64 and
 * bool. Any other type is converted to one of those, and back, but for some arithmetic in f16. */
#ifndef TENON_CPU_KERNELS_ELEMENTWISE_H
#define TENON_CPU_KERNELS_ELEMENTWISE_H

#include "cpu/kernels/sizes.h"

/* `result` may be one of the operands, but must not overlap them otherwise. A function of one
 * operand gets it twice. `third` is a Select's last operand, or else two parameters, as doubles. */
typedef void tn_cpu_map(void *result, const void *first, const void *second, const void *third,
                        size_t count);

/* Functions are named by their operators' numbers, or by these, which no operator has. */
enum {
    TN_CPU_MAP_CUBE = 1000,
    TN_CPU_MAP_HALF_POWER, /* unlike a square root at -0 and -infinity */
};

typedef struct tn_cpu_map_row {
    uint16_t function;
    uint8_t dtype;  /* of the operands; a Select's is the signed integer of that size */
    uint8_t cycles; /* roughly, for 8 elements */
    tn_cpu_map *map;
    uint8_t to; /* the type that a Cast gives */
} tn_cpu_map_row;

#define TN_CPU_MAP(TYPE, OP, cost, name)                                                           \
    { .function = (OP), .dtype = TN_##TYPE, .cycles = (cost), .map = (name) }
#define TN_CPU_CAST(FROM, TO, name)                                                                \
    { .function = TN_OP_CAST, .dtype = TN_##FROM, .cycles = 3, .map = (name), .to = TN_##TO }

typedef struct tn_cpu_elementwise_kernels {
    /* Those of f32; other_types.h has more. Every set has the same rows. Greater and GreaterEqual
     * are Less and LessEqual, mirrored. */
    const tn_cpu_map_row *rows;
    size_t row_count;
    /* to[i] = scales[i * scale_step] * (from[i] - zero_point), where the step is 0 or 1. */
    void (*dequantize)(float *to, const void *from, size_t count, bool is_signed, float zero_point,
                       const float *scales, size_t scale_step);
} tn_cpu_elementwise_kernels;

#endif
