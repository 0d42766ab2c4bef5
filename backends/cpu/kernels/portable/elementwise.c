#include "cpu/kernels/elementwise.h"

#include "cpu/kernels/portable/bytes.h"
#include "cpu/kernels/portable/doubles.h"
#include "cpu/kernels/portable/elementary.h"

/* ---- Functions of vectors, whose results are as wide as their operands ---- */

typedef vf32 vector_function(vf32 a, vf32 b, const double *parameters);

/* A cheap function gets a loop that is unrolled, and a costly one is spelled out only once. */
TN_INLINE void map_f32(vector_function *function, bool cheap, float *to, const float *a,
                       const float *b, const double *parameters, size_t count) {
    size_t i = 0;
    for (; cheap && i + 4 * TN_LANES <= count; i += 4 * TN_LANES) {
        TN_UNROLL
        for (size_t j = 0; j < 4 * TN_LANES; j += TN_LANES)
            vf32_store(to + i + j,
                       function(vf32_load(a + i + j), vf32_load(b + i + j), parameters));
    }
    for (; i < count; i += TN_LANES) {
        const size_t left = count - i;
        vf32_store_upto(
            to + i, function(vf32_load_upto(a + i, left), vf32_load_upto(b + i, left), parameters),
            left);
    }
}

/* The rarer types share the code for the end of a run, which goes through whole vectors. */
static TN_NOINLINE void map_last(tn_cpu_map *map, char *to, const char *a, const char *b,
                                 const void *parameters, size_t size, size_t bytes) {
    vi8 first = vi8_load_part(a, bytes);
    const vi8 second = vi8_load_part(b, bytes);
    map(&first, &first, &second, parameters, TN_VECTOR_BYTES / size);
    vi8_store_part(to, first, bytes);
}

TN_INLINE void map_other(vector_function *function, tn_cpu_map *whole, size_t size, char *to,
                         const char *a, const char *b, const double *parameters, size_t count) {
    const size_t bytes = count * size;
    size_t i = 0;
    for (; i + TN_VECTOR_BYTES <= bytes; i += TN_VECTOR_BYTES)
        tn_store_vector(to + i, function(vf32_load(a + i), vf32_load(b + i), parameters));
    if (i < bytes)
        map_last(whole, to + i, a + i, b + i, parameters, size, bytes - i);
}

#define HEAD(name)                                                                                 \
    static void name(void *result, const void *first, const void *second, const void *third,       \
                     size_t count)
#define FUNCTION(name, type, expression)                                                           \
    TN_INLINE vf32 name##_vector(vf32 first, vf32 second, const double *parameters) {              \
        const type a = (type)first, b = (type)second;                                              \
        (void)b, (void)parameters;                                                                 \
        return (vf32)(expression);                                                                 \
    }
#define F32(name, cheap, expression)                                                               \
    FUNCTION(name, vf32, expression)                                                               \
    HEAD(name) {                                                                                   \
        map_f32(name##_vector, cheap, result, first, second, third, count);                        \
    }
#define OTHER(name, type, expression)                                                              \
    FUNCTION(name, type, expression)                                                               \
    HEAD(name) {                                                                                   \
        map_other(name##_vector, name, sizeof((type){0}[0]), result, first, second, third, count); \
    }
#define CHEAP(name, expression) F32(name##_f32, true, expression)
#define COSTLY(name, expression) F32(name##_f32, false, expression)
#define F64(name, expression) OTHER(name##_f64, vf64, expression)
/* What may overflow is done unsigned, which gives the same bits. */
#define WRAPPING(name, expression)                                                                 \
    OTHER(name##_i32, vu32, expression) OTHER(name##_i64, vu64, expression)
#define SIGNED(name, expression)                                                                   \
    OTHER(name##_i32, vi32, expression) OTHER(name##_i64, vi64, expression)
#define LOGICAL(name, expression) OTHER(name##_bool, vu8, expression)

#define PICK(mask, a, b) vf32_select((vi32)(mask), (vf32)(a), (vf32)(b))

static TN_NOINLINE vf32 angle_of(vf32 y, vf32 x) {
    return vf32_atan2(y, x);
}

/* Saturates, with NaN as 0. */
TN_INLINE vi32 vi32_truncate(vf32 x) {
    const vf32 bounded = vf32_clamp(x, vf32_splat(-0x1p31F), vf32_splat(0x1.fffffep30F));
    return __builtin_convertvector((vf32)((vi32)bounded & ~vf32_is_nan(x)), vi32) |
           ((x >= 0x1p31F) & INT32_MAX);
}

/* clang-format off */
CHEAP(add, a + b)
CHEAP(subtract, a - b)
CHEAP(multiply, (a * b))
CHEAP(maximum, vf32_max(a, b))
CHEAP(minimum, vf32_min(a, b))
CHEAP(squared_difference, (a - b) * (a - b))
CHEAP(prelu, vf32_leaky_relu(a, b))
COSTLY(absolute, vf32_abs(a))
COSTLY(negate, -a)
CHEAP(square, (a * a))
COSTLY(cube, (a * a * a))
COSTLY(clip_gradient, (vi32)b & (a > (float)parameters[0]) & (a < (float)parameters[1]))
COSTLY(divide, a / b)
COSTLY(floor_divide, vf32_floor(a / b))
COSTLY(sign, vf32_sign(a))
COSTLY(round_down, vf32_floor(a))
COSTLY(round_up, -vf32_floor(-a))
COSTLY(round_even, vf32_round(a))
COSTLY(root, vf32_sqrt(a))
COSTLY(half_power, vf32_select(a == -INFINITY, -a, vf32_sqrt(a + 0)))
COSTLY(reciprocal_root, 1 / vf32_sqrt(a))
COSTLY(reciprocal, 1 / a)
COSTLY(exponential, vf32_exp(a))
COSTLY(logarithm, vf32_log(a))
COSTLY(sine, vf32_sine(a, 0))
COSTLY(cosine, vf32_sine(a, 1))
COSTLY(error_function, vf32_erf(a))
COSTLY(softplus, vf32_softplus(a))
COSTLY(angle, angle_of(a, b))
COSTLY(arc_tangent, angle_of(a, vf32_splat(1)))
COSTLY(arc_sine, angle_of(a, vf32_sqrt((1 - a) * (1 + a))))
COSTLY(arc_cosine, angle_of(vf32_sqrt((1 - a) * (1 + a)), a))
COSTLY(power, vf32_pow(a, b))

F64(add, a + b)
F64(subtract, a - b)
F64(multiply, (a * b))
F64(divide, a / b)
F64(maximum, vf64_max(a, b))
F64(minimum, vf64_min(a, b))
F64(squared_difference, (a - b) * (a - b))
F64(prelu, PICK(a < 0, a * b, a))
F64(leaky_relu, PICK(a < 0, a * parameters[0], a))
F64(clip, vf64_clamp(a, parameters[0], parameters[1]))
F64(absolute, vf64_abs(a))
F64(negate, -a)
F64(square, (a * a))
F64(cube, (a * a * a))
F64(reciprocal, 1 / a)
F64(round_down, vf64_floor(a))
F64(round_up, -vf64_floor(-a))
F64(round_even, vf64_round(a))
F64(exponential, vf64_exp(a))
F64(logarithm, vf64_log(a))
F64(sigmoid, 1 / (1 + vf64_exp(-a)))
F64(tanh, vf64_tanh(a))

WRAPPING(add, a + b)
WRAPPING(subtract, a - b)
WRAPPING(multiply, (a * b))
WRAPPING(and, (a & b))
WRAPPING(or, a | b)
WRAPPING(xor, a ^ b)
SIGNED(maximum, PICK(a > b, a, b))
SIGNED(minimum, PICK(a < b, a, b))
LOGICAL(and, (a & b))
LOGICAL(or, a | b)
LOGICAL(xor, a ^ b)
LOGICAL(not, (a == 0) & 1)
LOGICAL(equal, (a == b) & 1)

OTHER(f32_to_i32, vf32, vi32_truncate(a))
OTHER(i32_to_f32, vi32, vf32_from_i32(a))
/* clang-format on */

/* ---- Functions of elements, which the compiler vectorizes ---- */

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

#define COMPARISON(name, expression)                                                               \
    ELEMENTS(name##_f32, uint8_t, float, float, false, expression)                                 \
    ELEMENTS(name##_f64, uint8_t, double, double, false, expression)                               \
    ELEMENTS(name##_i32, uint8_t, int32_t, int32_t, false, expression)                             \
    ELEMENTS(name##_i64, uint8_t, int64_t, int64_t, false, expression)
#define UNARY(name, to, from, expression) ELEMENTS(name, to, from, from, false, expression)

/* A Select moves elements of any type. */
typedef uint16_t any_16_bits __attribute__((may_alias));
typedef uint32_t any_32_bits __attribute__((may_alias));
typedef uint64_t any_64_bits __attribute__((may_alias));

/* clang-format off */
COMPARISON(equal, a == b)
COMPARISON(unequal, a != b)
COMPARISON(less, a < b)
COMPARISON(at_most, a <= b)
ELEMENTS(select_8, uint8_t, uint8_t, uint8_t, true, a ? b : c)
ELEMENTS(select_16, any_16_bits, uint8_t, any_16_bits, true, a ? b : c)
ELEMENTS(select_32, any_32_bits, uint8_t, any_32_bits, true, a ? b : c)
ELEMENTS(select_64, any_64_bits, uint8_t, any_64_bits, true, a ? b : c)
UNARY(root_f64, double, double, sqrt(a))
UNARY(f32_to_f64, double, float, a)
UNARY(f32_to_bf16, uint16_t, float, tn_f32_to_bf16(a))
UNARY(f32_to_bool, uint8_t, float, a != 0)
UNARY(f64_to_f32, float, double, a)
UNARY(bf16_to_f32, float, uint16_t, tn_bf16_to_f32(a))
UNARY(i32_to_f64, double, int32_t, a)
UNARY(i32_to_i64, int64_t, int32_t, a)
UNARY(i32_to_16_bits, uint16_t, int32_t, a)
UNARY(i32_to_8_bits, uint8_t, int32_t, a)
UNARY(i32_to_bool, uint8_t, int32_t, a != 0)
UNARY(i64_to_f32, float, int64_t, a)
UNARY(i64_to_f64, double, int64_t, a)
UNARY(i64_to_i32, int32_t, int64_t, a)
UNARY(i64_to_bool, uint8_t, int64_t, a != 0)
UNARY(i16_to_i32, int32_t, int16_t, a)
UNARY(u16_to_i32, int32_t, uint16_t, a)
UNARY(i8_to_i32, int32_t, int8_t, a)
UNARY(u8_to_i32, int32_t, uint8_t, a)
UNARY(i8_to_f32, float, int8_t, a)
UNARY(u8_to_f32, float, uint8_t, a)
/* clang-format on */

HEAD(f32_to_f16) {
    uint16_t *to = result;
    const float *from = first;
    size_t i = 0;
    (void)second, (void)third;
    for (; i + TN_LANES <= count; i += TN_LANES)
        vf32_store_f16(to + i, vf32_load(from + i));
    for (; i < count; i++)
        to[i] = tn_f32_to_f16(from[i]);
}

HEAD(f16_to_f32) {
    float *to = result;
    const uint16_t *from = first;
    size_t i = 0;
    (void)second, (void)third;
    for (; i + TN_LANES <= count; i += TN_LANES)
        vf32_store(to + i, vf32_load_f16(from + i));
    for (; i < count; i++)
        to[i] = tn_f16_to_f32(from[i]);
}

static void dequantize(float *to, const void *from, size_t count, bool is_signed, float zero_point,
                       const float *scales, size_t scale_step) {
    const int8_t *bytes = from;
    const int32_t mask = is_signed ? -1 : 255;
    size_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES) {
        const vf32 scale = scale_step ? vf32_load(scales + i) : vf32_splat(*scales);
        vf32_store(to + i, scale * (vf32_from_i32(vi32_load_i8(bytes + i) & mask) - zero_point));
    }
    for (; i < count; i++)
        to[i] = scales[i * scale_step] * ((float)(bytes[i] & mask) - zero_point);
}

/* clang-format off */
#define ON(TYPE, OP, cost, name) {.function = (OP), .dtype = TN_##TYPE, .cycles = (cost), .map = (name)}
#define ON_FLOATS(OP, cost, name) ON(F32, OP, cost, name##_f32), ON(F64, OP, 2 * (cost), name##_f64)
#define ON_INTEGERS(OP, cost, name) ON(I32, OP, cost, name##_i32), ON(I64, OP, 2 * (cost), name##_i64)
#define ON_NUMBERS(OP, cost, name) ON_FLOATS(OP, cost, name), ON_INTEGERS(OP, cost, name)
#define CAST(FROM, TO, name) \
    {.function = TN_OP_CAST, .dtype = TN_##FROM, .cycles = 3, .map = (name), .to = TN_##TO}

static const tn_cpu_map_row rows[] = {
    ON_NUMBERS(TN_OP_ADD, 2, add),
    ON_NUMBERS(TN_OP_MUL, 2, multiply),
    ON_NUMBERS(TN_OP_SUB, 2, subtract),
    ON_NUMBERS(TN_OP_MAX, 2, maximum),
    ON_NUMBERS(TN_OP_MIN, 2, minimum),
    ON_NUMBERS(TN_OP_EQUAL, 4, equal),
    ON_NUMBERS(TN_OP_NOT_EQUAL, 4, unequal),
    ON_NUMBERS(TN_OP_LESS, 4, less),
    ON_NUMBERS(TN_OP_LESS_EQUAL, 4, at_most),
    ON_FLOATS(TN_OP_DIV, 4, divide),
    ON_FLOATS(TN_OP_SQUARED_DIFFERENCE, 2, squared_difference),
    ON_FLOATS(TN_OP_PRELU, 2, prelu),
    ON_FLOATS(TN_OP_ABS, 2, absolute),
    ON_FLOATS(TN_OP_NEG, 2, negate),
    ON_FLOATS(TN_OP_SQUARE, 2, square),
    ON_FLOATS(TN_CPU_MAP_CUBE, 2, cube),
    ON_FLOATS(TN_OP_FLOOR, 4, round_down),
    ON_FLOATS(TN_OP_CEIL, 4, round_up),
    ON_FLOATS(TN_OP_ROUND, 3, round_even),
    ON_FLOATS(TN_OP_SQRT, 5, root),
    ON_FLOATS(TN_OP_RECIPROCAL, 4, reciprocal),
    ON_FLOATS(TN_OP_EXP, 8, exponential),
    ON_FLOATS(TN_OP_LOG, 10, logarithm),
    ON(F32, TN_OP_FLOOR_DIV, 6, floor_divide_f32),
    ON(F32, TN_OP_SIGN, 3, sign_f32),
    ON(F32, TN_CPU_MAP_HALF_POWER, 6, half_power_f32),
    ON(F32, TN_OP_RSQRT, 8, reciprocal_root_f32),
    ON(F32, TN_OP_SIN, 20, sine_f32),
    ON(F32, TN_OP_COS, 20, cosine_f32),
    ON(F32, TN_OP_ERF, 12, error_function_f32),
    ON(F32, TN_OP_SOFTPLUS, 16, softplus_f32),
    ON(F32, TN_OP_ATAN2, 20, angle_f32),
    ON(F32, TN_OP_ATAN, 20, arc_tangent_f32),
    ON(F32, TN_OP_ASIN, 25, arc_sine_f32),
    ON(F32, TN_OP_ACOS, 25, arc_cosine_f32),
    ON(F32, TN_OP_POW, 30, power_f32),
    ON(F32, TN_OP_CLIP_GRADIENT, 3, clip_gradient_f32),
    ON(F64, TN_OP_CLIP, 4, clip_f64),
    ON(F64, TN_OP_LEAKY_RELU, 4, leaky_relu_f64),
    ON(F64, TN_OP_SIGMOID, 50, sigmoid_f64),
    ON(F64, TN_OP_TANH, 50, tanh_f64),
    ON_INTEGERS(TN_OP_AND, 2, and),
    ON_INTEGERS(TN_OP_OR, 2, or),
    ON_INTEGERS(TN_OP_XOR, 2, xor),
    ON(BOOL, TN_OP_AND, 1, and_bool),
    ON(BOOL, TN_OP_MIN, 1, and_bool),
    ON(BOOL, TN_OP_OR, 1, or_bool),
    ON(BOOL, TN_OP_MAX, 1, or_bool),
    ON(BOOL, TN_OP_XOR, 1, xor_bool),
    ON(BOOL, TN_OP_NOT_EQUAL, 1, xor_bool),
    ON(BOOL, TN_OP_EQUAL, 1, equal_bool),
    ON(BOOL, TN_OP_NOT, 1, not_bool),
    ON(I8, TN_OP_SELECT, 1, select_8),
    ON(I16, TN_OP_SELECT, 2, select_16),
    ON(I32, TN_OP_SELECT, 4, select_32),
    ON(I64, TN_OP_SELECT, 8, select_64),
    CAST(F32, F16, f32_to_f16),     CAST(F16, F32, f16_to_f32),
    CAST(F32, BF16, f32_to_bf16),   CAST(BF16, F32, bf16_to_f32),
    CAST(F32, F64, f32_to_f64),     CAST(F64, F32, f64_to_f32),
    CAST(F32, I32, f32_to_i32),     CAST(I32, F32, i32_to_f32),
    CAST(I32, I64, i32_to_i64),     CAST(I64, I32, i64_to_i32),
    CAST(I32, I16, i32_to_16_bits), CAST(I16, I32, i16_to_i32),
    CAST(I32, U16, i32_to_16_bits), CAST(U16, I32, u16_to_i32),
    CAST(I32, I8, i32_to_8_bits),   CAST(I8, I32, i8_to_i32),
    CAST(I32, U8, i32_to_8_bits),   CAST(U8, I32, u8_to_i32),
    CAST(I32, F64, i32_to_f64),     CAST(I64, F64, i64_to_f64),
    CAST(I64, F32, i64_to_f32),     CAST(I64, U32, i64_to_i32),
    CAST(I8, F32, i8_to_f32),       CAST(U8, F32, u8_to_f32),
    CAST(F32, BOOL, f32_to_bool),   CAST(I32, BOOL, i32_to_bool),
    CAST(I64, BOOL, i64_to_bool),
};
/* clang-format on */

const tn_cpu_elementwise_kernels TN_ISA(tn_cpu_elementwise) = {
    .rows = rows,
    .row_count = TN_LENGTH(rows),
    .dequantize = dequantize,
};
