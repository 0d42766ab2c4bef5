/* Random quantized operands, for comparing the integer kernels with the interpreter. */
#ifndef TENON_TESTS_CPU_INT8_H
#define TENON_TESTS_CPU_INT8_H

#include "cpu/agree.h"

#define ONE_OF(...)                                                                                \
    ((const int[]){__VA_ARGS__})[test_random() % TN_LENGTH(((const int[]){__VA_ARGS__}))]

/* Near `typical`; now and then a power of two, which makes ties common. */
static inline double test_scale(double typical) {
    double power = 1024;
    while (power > typical)
        power /= 2;
    return test_random() % 4 ? typical * (double)test_random_in(500, 2000) / 1000 : power;
}

static inline int test_zero_point(const char *dtype) {
    if (strcmp(dtype, "i16") == 0)
        return 0;
    if (dtype[1] == '4')
        return (int)test_random_in(0, 7);
    return ONE_OF(0, 128, 255, (int)test_random_in(60, 200), (int)test_random_in(60, 200)) -
           (dtype[0] == 'i' ? 128 : 0);
}

/* A type such as "i8[2,3] {0.1@-5}". */
static inline const char *test_quantized(const char *dtype, const char *dims, double scale) {
    return test_format("%s[%s] {%.9g@%d}", dtype, dims, test_scale(scale), test_zero_point(dtype));
}

static inline const char *test_8_bits(void) {
    return test_random() % 3 ? "i8" : "u8";
}

static inline const tn_value *test_add_rounded(tn_builder *builder, tn_op op, tn_rounding rounding,
                                               const void *attrs, const char *output,
                                               const tn_value *const *inputs, size_t input_count) {
    const tn_type type = test_type(output);
    const tn_node_spec spec = {
        sizeof spec, op,          rounding, NULL, attrs, attrs ? tn_op_describe(op)->attrs_size : 0,
        inputs,      input_count, 1,        &type};
    return tn_builder_node(builder, &spec);
}

static inline tn_rounding test_rounding(void) {
    return test_random() % 3 ? TN_ROUNDING_FIXED_POINT : TN_ROUNDING_HALF_EVEN;
}

#endif
