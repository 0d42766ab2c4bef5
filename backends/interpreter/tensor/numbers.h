/* Elements of every type, widened to one of three kinds of number, so that arithmetic is written
 * once for each kind. A double holds more than twice the digits of an f32, so the basic operations
 * come out as they would in f32. */
#ifndef TENON_INTERPRETER_TENSOR_NUMBERS_H
#define TENON_INTERPRETER_TENSOR_NUMBERS_H

#include "tenon/graph.h"

typedef enum tn_number_class {
    TN_CLASS_REAL,     /* f */
    TN_CLASS_SIGNED,   /* i */
    TN_CLASS_UNSIGNED, /* u */
    TN_CLASS_BOOL,     /* u, as 0 or 1 */
    TN_CLASS_COUNT,
} tn_number_class;

typedef union tn_number {
    double f;
    int64_t i;
    uint64_t u;
    const void *attrs; /* the second operand of a formula that has only one input */
} tn_number;

/* A complex type counts as real: loads take its real part, and stores make the other part 0. */
tn_number_class tn_class_of(tn_dtype dtype);

static inline bool tn_is_complex(const tn_value *value) {
    return tn_dtype_describe(value->dtype)->family == 'c';
}

/* Reads the elements at `first`, `first + stride` and so on. */
void tn_numbers_load(const tn_value *value, ptrdiff_t first, ptrdiff_t stride, ptrdiff_t count,
                     tn_number *numbers);

/* Writes consecutive elements. Floats round to nearest, and integers wrap. */
void tn_numbers_store(const tn_value *value, ptrdiff_t first, ptrdiff_t count,
                      const tn_number *numbers);

/* Changes numbers into the class of `to`, by the rules of Cast. */
void tn_numbers_convert(tn_number_class from, tn_dtype to, ptrdiff_t count, tn_number *numbers);

/* Truncates to an integer type's range, with NaN as 0. Here bool is a range too, from 0 to 1. */
tn_number tn_number_saturate(tn_dtype dtype, double real);

static inline tn_number tn_number_at(const tn_value *value, ptrdiff_t index) {
    tn_number number;
    tn_numbers_load(value, index, 0, 1, &number);
    return number;
}

static inline void tn_number_set(const tn_value *value, ptrdiff_t index, tn_number number) {
    tn_numbers_store(value, index, 1, &number);
}

/* -1, 0 or 1. A NaN is equal to another, and greater than everything else. */
int tn_number_order(tn_number_class kind, tn_number a, tn_number b);

#endif
