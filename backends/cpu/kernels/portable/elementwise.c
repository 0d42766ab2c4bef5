#include "cpu/kernels/elementwise.h"

#include "cpu/kernels/portable/elementary.h"
#include "cpu/kernels/portable/maps.h"

/* ---- Functions of vectors, whose results are as wide as their operands ---- */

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

#define F32(name, cheap, expression)                                                               \
    FUNCTION(name, vf32, expression)                                                               \
    HEAD(name) {                                                                                   \
        map_f32(name##_vector, cheap, result, first, second, third, count);                        \
    }
#define CHEAP(name, expression) F32(name##_f32, true, expression)
#define COSTLY(name, expression) F32(name##_f32, false, expression)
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

F32(f32_to_i32, false, vi32_truncate(a))
F32(i32_to_f32, false, vf32_from_i32((vi32)a))
/* clang-format on */

/* ---- Functions of elements, which the compiler vectorizes ---- */

/* clang-format off */
ELEMENTS(equal_f32, uint8_t, float, float, false, a == b)
ELEMENTS(unequal_f32, uint8_t, float, float, false, a != b)
ELEMENTS(less_f32, uint8_t, float, float, false, a < b)
ELEMENTS(at_most_f32, uint8_t, float, float, false, a <= b)
ELEMENTS(select_32, any_32_bits, uint8_t, any_32_bits, true, a ? b : c)
UNARY(f32_to_bf16, uint16_t, float, tn_f32_to_bf16(a))
UNARY(f32_to_bool, uint8_t, float, a != 0)
UNARY(bf16_to_f32, float, uint16_t, tn_bf16_to_f32(a))
UNARY(i8_to_f32, float, int8_t, a)
UNARY(u8_to_f32, float, uint8_t, a)
/* clang-format on */

static TN_NOINLINE vf32 widen_one(uint16_t half) {
    return vf32_splat(tn_f16_to_f32(half));
}

static TN_NOINLINE uint16_t narrow_one(vf32 lanes) {
    return tn_f32_to_f16(lanes[0]);
}

/* The commonest arithmetic in f16 has loops that also widen and narrow. */
TN_INLINE void map_f16(vector_function *function, uint16_t *to, const uint16_t *a,
                       const uint16_t *b, size_t count) {
    size_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES)
        vf32_store_f16(to + i, function(vf32_load_f16(a + i), vf32_load_f16(b + i), NULL));
    for (; i < count; i++)
        to[i] = narrow_one(function(widen_one(a[i]), widen_one(b[i]), NULL));
}

#define F16(name)                                                                                  \
    HEAD(name##_f16) {                                                                             \
        (void)third;                                                                               \
        map_f16(name##_f32_vector, result, first, second, count);                                  \
    }

/* clang-format off */
F16(add)
F16(subtract)
F16(multiply)
F16(divide)
F16(maximum)
F16(minimum)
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
static const tn_cpu_map_row rows[] = {
    TN_CPU_MAP(F32, TN_OP_ADD, 2, add_f32),
    TN_CPU_MAP(F32, TN_OP_MUL, 2, multiply_f32),
    TN_CPU_MAP(F32, TN_OP_SUB, 2, subtract_f32),
    TN_CPU_MAP(F32, TN_OP_MAX, 2, maximum_f32),
    TN_CPU_MAP(F32, TN_OP_MIN, 2, minimum_f32),
    TN_CPU_MAP(F32, TN_OP_EQUAL, 4, equal_f32),
    TN_CPU_MAP(F32, TN_OP_NOT_EQUAL, 4, unequal_f32),
    TN_CPU_MAP(F32, TN_OP_LESS, 4, less_f32),
    TN_CPU_MAP(F32, TN_OP_LESS_EQUAL, 4, at_most_f32),
    TN_CPU_MAP(F32, TN_OP_DIV, 4, divide_f32),
    TN_CPU_MAP(F32, TN_OP_SQUARED_DIFFERENCE, 2, squared_difference_f32),
    TN_CPU_MAP(F32, TN_OP_PRELU, 2, prelu_f32),
    TN_CPU_MAP(F32, TN_OP_ABS, 2, absolute_f32),
    TN_CPU_MAP(F32, TN_OP_NEG, 2, negate_f32),
    TN_CPU_MAP(F32, TN_OP_SQUARE, 2, square_f32),
    TN_CPU_MAP(F32, TN_CPU_MAP_CUBE, 2, cube_f32),
    TN_CPU_MAP(F32, TN_OP_FLOOR, 4, round_down_f32),
    TN_CPU_MAP(F32, TN_OP_CEIL, 4, round_up_f32),
    TN_CPU_MAP(F32, TN_OP_ROUND, 3, round_even_f32),
    TN_CPU_MAP(F32, TN_OP_SQRT, 5, root_f32),
    TN_CPU_MAP(F32, TN_OP_RECIPROCAL, 4, reciprocal_f32),
    TN_CPU_MAP(F32, TN_OP_EXP, 8, exponential_f32),
    TN_CPU_MAP(F32, TN_OP_LOG, 10, logarithm_f32),
    TN_CPU_MAP(F32, TN_OP_FLOOR_DIV, 6, floor_divide_f32),
    TN_CPU_MAP(F32, TN_OP_SIGN, 3, sign_f32),
    TN_CPU_MAP(F32, TN_CPU_MAP_HALF_POWER, 6, half_power_f32),
    TN_CPU_MAP(F32, TN_OP_RSQRT, 8, reciprocal_root_f32),
    TN_CPU_MAP(F32, TN_OP_SIN, 20, sine_f32),
    TN_CPU_MAP(F32, TN_OP_COS, 20, cosine_f32),
    TN_CPU_MAP(F32, TN_OP_ERF, 12, error_function_f32),
    TN_CPU_MAP(F32, TN_OP_SOFTPLUS, 16, softplus_f32),
    TN_CPU_MAP(F32, TN_OP_ATAN2, 20, angle_f32),
    TN_CPU_MAP(F32, TN_OP_ATAN, 20, arc_tangent_f32),
    TN_CPU_MAP(F32, TN_OP_ASIN, 25, arc_sine_f32),
    TN_CPU_MAP(F32, TN_OP_ACOS, 25, arc_cosine_f32),
    TN_CPU_MAP(F32, TN_OP_POW, 30, power_f32),
    TN_CPU_MAP(F32, TN_OP_CLIP_GRADIENT, 3, clip_gradient_f32),
    TN_CPU_MAP(F16, TN_OP_ADD, 3, add_f16),
    TN_CPU_MAP(F16, TN_OP_SUB, 3, subtract_f16),
    TN_CPU_MAP(F16, TN_OP_MUL, 3, multiply_f16),
    TN_CPU_MAP(F16, TN_OP_DIV, 5, divide_f16),
    TN_CPU_MAP(F16, TN_OP_MAX, 3, maximum_f16),
    TN_CPU_MAP(F16, TN_OP_MIN, 3, minimum_f16),
    TN_CPU_MAP(I32, TN_OP_SELECT, 4, select_32),
    TN_CPU_CAST(F32, F16, f32_to_f16),
    TN_CPU_CAST(F16, F32, f16_to_f32),
    TN_CPU_CAST(F32, BF16, f32_to_bf16),
    TN_CPU_CAST(BF16, F32, bf16_to_f32),
    TN_CPU_CAST(F32, I32, f32_to_i32),
    TN_CPU_CAST(I32, F32, i32_to_f32),
    TN_CPU_CAST(I8, F32, i8_to_f32),
    TN_CPU_CAST(U8, F32, u8_to_f32),
    TN_CPU_CAST(F32, BOOL, f32_to_bool),
};
/* clang-format on */

const tn_cpu_elementwise_kernels TN_ISA(tn_cpu_elementwise) = {
    .rows = rows,
    .row_count = TN_LENGTH(rows),
    .dequantize = dequantize,
};
