/* The element-wise functions that vectors do not help, or that models seldom use. */
#include "cpu/kernels/other_types.h"
#include "cpu/ops/formulas.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define SCALAR(name, result_type, type, expression)                                                \
    static void name(void *result, const void *first, const void *second, const void *third,       \
                     size_t count) {                                                               \
        const double *parameters = third;                                                          \
        for (size_t i = 0; i < count; i++) {                                                       \
            const type a = ((const type *)first)[i], b = ((const type *)second)[i];                \
            (void)b, (void)parameters;                                                             \
            ((result_type *)result)[i] = (result_type)(expression);                                \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define F64(name, expression) SCALAR(name##_f64, double, double, expression)
#define LIBM(name, ...)                                                                            \
    SCALAR(name##_f32, float, float, name##f(__VA_ARGS__)) F64(name, name(__VA_ARGS__))
#define INTEGERS(name, expression)                                                                 \
    SCALAR(name##_i32, int32_t, int32_t, expression)                                               \
    SCALAR(name##_i64, int64_t, int64_t, expression)

/* Gives the remainder of a truncated division by `b` the sign of that. */
static inline double floored(double rest, double b) {
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline double to_unit(double x) {
    return x < 0 ? 0 : x > 1 ? 1 : x;
}

static double gelu(double x, bool approximate) {
    if (approximate)
        return x / (1 + exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)));
    return x * erfc(x * -0.7071067811865476) / 2;
}

typedef struct complex_f32 {
    float real, imaginary;
} complex_f32;

/* The squares cannot overflow in f64. */
static inline double magnitude(complex_f32 z) {
    const double square = (double)z.real * z.real + (double)z.imaginary * z.imaginary;
    return isnan(square) ? hypotf(z.real, z.imaginary) : sqrt(square);
}

/* A division of 32 bits is several times quicker on many CPUs. What may overflow is unsigned. */
static inline int64_t quotient(int64_t a, int64_t b) {
    if (((uint64_t)a | (uint64_t)b) >> 32 == 0)
        return (uint32_t)a / (uint32_t)b;
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static inline int64_t rest(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)quotient(a, b) * (uint64_t)b);
}

static inline bool rounds_down(int64_t a, int64_t b) {
    return (a < 0) != (b < 0) && rest(a, b) != 0;
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
    uint64_t result = exponent >= 0 || base == 1 || base == -1, factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits >>= 1, factor *= factor)
        result *= bits & 1 ? factor : 1;
    return result;
}

/* Truncates to an integer from -highest - 1 to highest, which is below a power of two. */
static inline int64_t saturate(double number, int64_t highest) {
    const double lowest = (double)(-highest - 1);
    if (fabs(number) < -lowest)
        return (int64_t)number;
    return number > 0 ? highest : number < 0 ? -highest - 1 : 0;
}

#define CLIP(name, type, highest)                                                                  \
    static void name(void *result, const void *first, const void *second, const void *third,       \
                     size_t count) {                                                               \
        const double *bounds = third;                                                              \
        const int64_t low = saturate(bounds[0], highest), high = saturate(bounds[1], highest);     \
        (void)second;                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            const int64_t a = ((const type *)first)[i], raised = a < low ? low : a;                \
            ((type *)result)[i] = (type)(raised > high ? high : raised);                           \
        }                                                                                          \
    }

/* clang-format off */
LIBM(tan, a)
F64(asin, asin(a))
F64(acos, acos(a))
F64(atan, atan(a))
LIBM(sinh, a)
LIBM(cosh, a)
LIBM(asinh, a)
LIBM(acosh, a)
LIBM(atanh, a)
F64(atan2, atan2(a, b))
LIBM(fmod, a, b)
SCALAR(modulo_f32, float, float, floored(fmodf(a, b), b))
F64(modulo, floored(fmod(a, b), b))
F64(floor_divide, floor(a / b))
F64(sign, a > 0 ? 1 : a < 0 ? -1 : a)
F64(reciprocal_root, 1 / sqrt(a))
F64(half_power, a == -INFINITY ? -a : sqrt(a + 0))
F64(power, pow(a, b))
F64(sine, sin(a))
F64(cosine, cos(a))
F64(error_function, erf(a))
F64(softplus, (a > 0 ? a : 0) + log1p(exp(-fabs(a))))
F64(silu, a / (1 + exp(-a)))
F64(hard_swish, (a * to_unit((a + 3) / 6)))
F64(hard_sigmoid, to_unit(a * parameters[0] + parameters[1]))
F64(elu, a < 0 ? parameters[0] * expm1(a) : a)
F64(gelu, gelu(a, parameters[0] != 0))
INTEGERS(negate, 0 - (uint64_t)a)
INTEGERS(absolute, a < 0 ? 0 - (uint64_t)a : (uint64_t)a)
INTEGERS(sign, (a > 0) - (a < 0))
INTEGERS(not, ~a)
INTEGERS(square, ((uint64_t)a * (uint64_t)a))
INTEGERS(squared_difference, ((uint64_t)a - (uint64_t)b) * ((uint64_t)a - (uint64_t)b))
INTEGERS(power, integer_power(a, b))
INTEGERS(divide, quotient(a, b))
INTEGERS(floor_divide, quotient(a, b) - rounds_down(a, b))
INTEGERS(modulo, rest(a, b) + (rounds_down(a, b) ? b : 0))
INTEGERS(rest, rest(a, b))
INTEGERS(shift_left, (uint64_t)b < 64 ? (uint64_t)a << b : 0)
INTEGERS(shift_right, (int64_t)a >> ((uint64_t)b < 64 ? b : 63))
CLIP(clip_i32, int32_t, INT32_MAX)
CLIP(clip_i64, int64_t, INT64_MAX)
SCALAR(magnitude_c64, float, complex_f32, magnitude(a))
SCALAR(real_c64, float, complex_f32, a.real)
SCALAR(imaginary_c64, float, complex_f32, a.imaginary)
SCALAR(f32_to_i64, int64_t, float, saturate(a, INT64_MAX))
SCALAR(f64_to_i64, int64_t, double, saturate(a, INT64_MAX))
SCALAR(f64_to_i32, int32_t, double, saturate(a, INT32_MAX))
SCALAR(f64_to_bool, uint8_t, double, a != 0)
SCALAR(i16_to_f32, float, int16_t, a)
SCALAR(u32_to_i64, int64_t, uint32_t, a)

#define ON_FLOATS(OP, name) \
    TN_CPU_MAP(F32, OP, 200, name##_f32), TN_CPU_MAP(F64, OP, 250, name##_f64)
#define ON_INTEGERS(OP, cost, name) \
    TN_CPU_MAP(I32, OP, cost, name##_i32), TN_CPU_MAP(I64, OP, cost, name##_i64)

static const tn_cpu_map_row rows[] = {
    ON_FLOATS(TN_OP_TAN, tan),
    TN_CPU_MAP(F64, TN_OP_ASIN, 250, asin_f64),
    TN_CPU_MAP(F64, TN_OP_ACOS, 250, acos_f64),
    TN_CPU_MAP(F64, TN_OP_ATAN, 250, atan_f64),
    ON_FLOATS(TN_OP_SINH, sinh),
    ON_FLOATS(TN_OP_COSH, cosh),
    ON_FLOATS(TN_OP_ASINH, asinh),
    ON_FLOATS(TN_OP_ACOSH, acosh),
    ON_FLOATS(TN_OP_ATANH, atanh),
    TN_CPU_MAP(F64, TN_OP_ATAN2, 250, atan2_f64),
    ON_FLOATS(TN_OP_REM, fmod),
    ON_FLOATS(TN_OP_MOD, modulo),
    TN_CPU_MAP(F64, TN_OP_FLOOR_DIV, 50, floor_divide_f64),
    TN_CPU_MAP(F64, TN_OP_SIGN, 16, sign_f64),
    TN_CPU_MAP(F64, TN_OP_RSQRT, 80, reciprocal_root_f64),
    TN_CPU_MAP(F64, TN_CPU_MAP_HALF_POWER, 50, half_power_f64),
    TN_CPU_MAP(F64, TN_OP_POW, 250, power_f64),
    TN_CPU_MAP(F64, TN_OP_SIN, 250, sine_f64),
    TN_CPU_MAP(F64, TN_OP_COS, 250, cosine_f64),
    TN_CPU_MAP(F64, TN_OP_ERF, 250, error_function_f64),
    TN_CPU_MAP(F64, TN_OP_SOFTPLUS, 250, softplus_f64),
    TN_CPU_MAP(F64, TN_OP_SILU, 200, silu_f64),
    TN_CPU_MAP(F64, TN_OP_HARD_SWISH, 40, hard_swish_f64),
    TN_CPU_MAP(F64, TN_OP_HARD_SIGMOID, 20, hard_sigmoid_f64),
    TN_CPU_MAP(F64, TN_OP_ELU, 200, elu_f64),
    TN_CPU_MAP(F64, TN_OP_GELU, 250, gelu_f64),
    ON_INTEGERS(TN_OP_NEG, 8, negate),
    ON_INTEGERS(TN_OP_ABS, 8, absolute),
    ON_INTEGERS(TN_OP_SIGN, 12, sign),
    ON_INTEGERS(TN_OP_NOT, 8, not),
    ON_INTEGERS(TN_OP_SQUARE, 8, square),
    ON_INTEGERS(TN_OP_SQUARED_DIFFERENCE, 8, squared_difference),
    ON_INTEGERS(TN_OP_POW, 100, power),
    ON_INTEGERS(TN_OP_DIV, 100, divide),
    ON_INTEGERS(TN_OP_FLOOR_DIV, 100, floor_divide),
    ON_INTEGERS(TN_OP_MOD, 100, modulo),
    ON_INTEGERS(TN_OP_REM, 100, rest),
    ON_INTEGERS(TN_OP_SHIFT_LEFT, 16, shift_left),
    ON_INTEGERS(TN_OP_SHIFT_RIGHT, 16, shift_right),
    ON_INTEGERS(TN_OP_CLIP, 16, clip),
    TN_CPU_MAP(C64, TN_OP_ABS, 50, magnitude_c64),
    TN_CPU_MAP(C64, TN_OP_REAL, 8, real_c64),
    TN_CPU_MAP(C64, TN_OP_IMAG, 8, imaginary_c64),
    TN_CPU_CAST(F32, I64, f32_to_i64),
    TN_CPU_CAST(F64, I64, f64_to_i64),
    TN_CPU_CAST(F64, I32, f64_to_i32),
    TN_CPU_CAST(F64, BOOL, f64_to_bool),
    TN_CPU_CAST(I16, F32, i16_to_f32),
    TN_CPU_CAST(U32, I64, u32_to_i64),
};
/* clang-format on */

static const tn_cpu_map_row *find_row(const tn_cpu_map_row *row, size_t count, uint32_t function,
                                      tn_dtype dtype, tn_dtype to) {
    for (; count > 0; count--, row++)
        if (row->function == function && row->dtype == dtype && row->to == to)
            return row;
    return NULL;
}

const tn_cpu_map_row *tn_cpu_find_map(const tn_cpu_kernels *kernels, uint32_t function,
                                      tn_dtype dtype, tn_dtype to) {
    const tn_cpu_elementwise_kernels *own = kernels->elementwise;
    const tn_cpu_other_types_kernels *other = kernels->other_types;
    const tn_cpu_map_row *row = find_row(own->rows, own->row_count, function, dtype, to);
    row = row ? row : find_row(other->rows, other->row_count, function, dtype, to);
    return row ? row : find_row(rows, TN_LENGTH(rows), function, dtype, to);
}
