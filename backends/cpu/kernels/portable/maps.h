/* What element-wise loops (kernels/elementwise.h) are written with. */
#ifndef TENON_CPU_KERNELS_PORTABLE_MAPS_H
#define TENON_CPU_KERNELS_PORTABLE_MAPS_H

#include "cpu/kernels/elementwise.h"
#include "cpu/kernels/portable/bytes.h"
#include "cpu/kernels/portable/integers.h"

/* On the bits of any type whose results are as wide as its operands. */
typedef vf32 vector_function(vf32 a, vf32 b, const double *parameters);

#define HEAD(name)                                                                                 \
    static void name(void *result, const void *first, const void *second, const void *third,       \
                     size_t count)
#define FUNCTION(name, type, expression)                                                           \
    TN_INLINE vf32 name##_vector(vf32 first, vf32 second, const double *parameters) {              \
        const type a = (type)first, b = (type)second;                                              \
        (void)b, (void)parameters;                                                                 \
        return (vf32)(expression);                                                                 \
    }

/* A loop over a function of elements, which the compiler vectorizes. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define ELEMENTS(name, result_type, first_type, other_type, ternary, expression)                   \
    TN_INLINE result_type name##_one(first_type a, other_type b, other_type c) {                   \
        (void)b, (void)c;                                                                          \
        return (result_type)(expression);                                                          \
    }                                                                                              \
    HEAD(name) {                                                                                   \
        result_type *to = result;                                                                  \
        const first_type *a = first;                                                               \
        const other_type *b = second, *c = (ternary) ? third : second;                             \
        size_t i = 0;                                                                              \
        for (; i + TN_BLOCK <= count; i += TN_BLOCK) {                                             \
            TN_INDEPENDENT                                                                         \
            for (size_t j = 0; j < TN_BLOCK; j++)                                                  \
                to[i + j] = name##_one(a[i + j], b[i + j], c[i + j]);                              \
        }                                                                                          \
        for (; i < count; i++)                                                                     \
            to[i] = name##_one(a[i], b[i], c[i]);                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define UNARY(name, to, from, expression) ELEMENTS(name, to, from, from, false, expression)

/* A Select moves elements of any type. */
typedef uint16_t any_16_bits __attribute__((may_alias));
typedef uint32_t any_32_bits __attribute__((may_alias));
typedef uint64_t any_64_bits __attribute__((may_alias));

#endif
