/* The element-wise kernels on integers and bools, and those that compare, select and cast. */
#include "cpu/tensor/formulas.h"

#include "cpu/tensor/bytes.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define KERNEL(name, blocked, result_type, first_type, other_type, expression)                     \
    TN_INLINE result_type name##_one(first_type a, other_type b, other_type c) {                   \
        (void)b, (void)c;                                                                          \
        return (result_type)(expression);                                                          \
    }                                                                                              \
    static void name(void *result, const void *first, const void *second, const void *third,       \
                     size_t count) {                                                               \
        result_type *to = result;                                                                  \
        const first_type *a = first;                                                               \
        const other_type *b = second, *c = third;                                                  \
        size_t i = 0;                                                                              \
        for (; (blocked) && i + TN_BLOCK <= count; i += TN_BLOCK) {                                \
            TN_INDEPENDENT                                                                         \
            for (size_t j = 0; j < TN_BLOCK; j++)                                                  \
                to[i + j] = name##_one(a[i + j], b[i + j], c[i + j]);                              \
        }                                                                                          \
        for (; i < count; i++)                                                                     \
            to[i] = name##_one(a[i], b[i], c[i]);                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* What may overflow is done unsigned, which gives the same bits. */
#define WRAPPING(name, expression)                                                                 \
    KERNEL(name##_32, true, uint32_t, uint32_t, uint32_t, expression)                              \
    KERNEL(name##_64, false, uint64_t, uint64_t, uint64_t, expression)
#define SIGNED(name, blocked, expression)                                                          \
    KERNEL(name##_32, blocked, int32_t, int32_t, int32_t, expression)                              \
    KERNEL(name##_64, false, int64_t, int64_t, int64_t, expression)
#define LOGICAL(name, expression) KERNEL(name##_bool, true, uint8_t, uint8_t, uint8_t, expression)
#define COMPARISON(name, expression)                                                               \
    KERNEL(name##_f32, true, uint8_t, float, float, expression)                                    \
    KERNEL(name##_32, false, uint8_t, int32_t, int32_t, expression)                                \
    KERNEL(name##_64, false, uint8_t, int64_t, int64_t, expression)
#define CAST(name, blocked, to, from, expression) KERNEL(name, blocked, to, from, from, expression)

static inline int64_t quotient(int64_t a, int64_t b) {
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static inline int64_t rest(int64_t a, int64_t b) {
    return b == -1 ? 0 : a % b;
}

static inline bool rounds_down(int64_t a, int64_t b) {
    return rest(a, b) != 0 && (a < 0) != (b < 0);
}

/* Truncates to an integer from -limit to limit - 1, where the limit is a power of two. */
static inline int64_t saturate(float number, float limit, int64_t highest) {
    if (number >= limit)
        return highest;
    return number > -limit ? (int64_t)number : number <= -limit ? -highest - 1 : 0;
}

/* clang-format off */
WRAPPING(add, a + b)
WRAPPING(subtract, a - b)
WRAPPING(multiply, (a * b))
WRAPPING(negate, 0 - a)
WRAPPING(and, (a & b))
WRAPPING(or, a | b)
WRAPPING(xor, a ^ b)
WRAPPING(not, ~a)
SIGNED(maximum, true, a > b ? a : b)
SIGNED(minimum, true, a < b ? a : b)
SIGNED(absolute, false, a < 0 ? 0 - (uint64_t)a : (uint64_t)a)
SIGNED(sign, false, (a > 0) - (a < 0))
SIGNED(divide, false, quotient(a, b))
SIGNED(floor_divide, false, quotient(a, b) - rounds_down(a, b))
SIGNED(modulo, false, rest(a, b) + (rounds_down(a, b) ? b : 0))
SIGNED(rest, false, rest(a, b))
LOGICAL(and, (a & b))
LOGICAL(or, a | b)
LOGICAL(xor, a ^ b)
LOGICAL(not, a == 0)
LOGICAL(equal, a == b)
COMPARISON(equal, a == b)
COMPARISON(unequal, a != b)
COMPARISON(less, a < b)
COMPARISON(at_most, a <= b)
COMPARISON(greater, a > b)
COMPARISON(at_least, a >= b)
KERNEL(select_8, true, uint8_t, uint8_t, uint8_t, a ? b : c)
KERNEL(select_f32, true, float, uint8_t, float, a ? b : c)
KERNEL(select_32, true, int32_t, uint8_t, int32_t, a ? b : c)
KERNEL(select_64, false, int64_t, uint8_t, int64_t, a ? b : c)
CAST(f32_to_i32, false, int32_t, float, saturate(a, 0x1p31F, INT32_MAX))
CAST(f32_to_i64, false, int64_t, float, saturate(a, 0x1p63F, INT64_MAX))
CAST(f32_to_u8, false, uint8_t, float, a > 0 ? saturate(a, 256, UINT8_MAX) : 0)
CAST(f32_to_bool, true, uint8_t, float, a != 0)
CAST(i32_to_f32, true, float, int32_t, a)
CAST(i32_to_i64, true, int64_t, int32_t, a)
CAST(i32_to_u8, false, uint8_t, int32_t, a)
CAST(i32_to_bool, false, uint8_t, int32_t, a != 0)
CAST(i64_to_f32, false, float, int64_t, a)
CAST(i64_to_i32, true, int32_t, int64_t, a)
CAST(i64_to_u8, false, uint8_t, int64_t, a)
CAST(i64_to_bool, false, uint8_t, int64_t, a != 0)
CAST(i8_to_f32, true, float, int8_t, a)
CAST(u8_to_f32, true, float, uint8_t, a)
CAST(u8_to_i32, true, int32_t, uint8_t, a)
CAST(u8_to_i64, false, int64_t, uint8_t, a)
/* clang-format on */

static void f32_to_f16(void *result, const void *first, const void *second, const void *third,
                       size_t count) {
    uint16_t *to = result;
    const float *from = first;
    size_t i = 0;
    (void)second, (void)third;
    for (; i + TN_LANES <= count; i += TN_LANES)
        vf32_store_f16(to + i, vf32_load(from + i));
    for (; i < count; i++)
        to[i] = tn_f32_to_f16(from[i]);
}

static void f16_to_f32(void *result, const void *first, const void *second, const void *third,
                       size_t count) {
    float *to = result;
    const uint16_t *from = first;
    size_t i = 0;
    (void)second, (void)third;
    for (; i + TN_LANES <= count; i += TN_LANES)
        vf32_store(to + i, vf32_load_f16(from + i));
    for (; i < count; i++)
        to[i] = tn_f16_to_f32(from[i]);
}

static tn_cpu_kernel *cast_kernel(tn_dtype from, tn_dtype to) {
    static const struct {
        tn_dtype from, to;
        tn_cpu_kernel *kernel;
    } casts[] = {
        {TN_F32, TN_I32, f32_to_i32}, {TN_F32, TN_I64, f32_to_i64},
        {TN_F32, TN_U8, f32_to_u8},   {TN_F32, TN_BOOL, f32_to_bool},
        {TN_F32, TN_F16, f32_to_f16}, {TN_F16, TN_F32, f16_to_f32},
        {TN_I32, TN_F32, i32_to_f32}, {TN_I32, TN_I64, i32_to_i64},
        {TN_I32, TN_U8, i32_to_u8},   {TN_I32, TN_BOOL, i32_to_bool},
        {TN_I64, TN_F32, i64_to_f32}, {TN_I64, TN_I32, i64_to_i32},
        {TN_I64, TN_U8, i64_to_u8},   {TN_I64, TN_BOOL, i64_to_bool},
        {TN_I8, TN_F32, i8_to_f32},   {TN_U8, TN_F32, u8_to_f32},
        {TN_U8, TN_I32, u8_to_i32},   {TN_U8, TN_I64, u8_to_i64},
    };
    from = from == TN_BOOL ? TN_U8 : from;
    for (size_t i = 0; i < TN_LENGTH(casts); i++)
        if (casts[i].from == from && casts[i].to == to)
            return casts[i].kernel;
    return NULL;
}

/* `dtype` is that of the operands, a Select's condition aside. */
static tn_cpu_kernel *typed_kernel(tn_op op, tn_dtype dtype) {
    static const struct {
        tn_op op;
        tn_cpu_kernel *on_i32, *on_i64, *on_bool, *on_f32;
    } kernels[] = {
        {TN_OP_ADD, add_32, add_64},
        {TN_OP_ADD_N, add_32, add_64},
        {TN_OP_SUB, subtract_32, subtract_64},
        {TN_OP_MUL, multiply_32, multiply_64},
        {TN_OP_NEG, negate_32, negate_64},
        {TN_OP_ABS, absolute_32, absolute_64},
        {TN_OP_SIGN, sign_32, sign_64},
        {TN_OP_DIV, divide_32, divide_64},
        {TN_OP_FLOOR_DIV, floor_divide_32, floor_divide_64},
        {TN_OP_MOD, modulo_32, modulo_64},
        {TN_OP_REM, rest_32, rest_64},
        {TN_OP_MAX, maximum_32, maximum_64, or_bool},
        {TN_OP_MIN, minimum_32, minimum_64, and_bool},
        {TN_OP_AND, and_32, and_64, and_bool},
        {TN_OP_OR, or_32, or_64, or_bool},
        {TN_OP_XOR, xor_32, xor_64, xor_bool},
        {TN_OP_NOT, not_32, not_64, not_bool},
        {TN_OP_EQUAL, equal_32, equal_64, equal_bool, equal_f32},
        {TN_OP_NOT_EQUAL, unequal_32, unequal_64, xor_bool, unequal_f32},
        {TN_OP_LESS, less_32, less_64, NULL, less_f32},
        {TN_OP_LESS_EQUAL, at_most_32, at_most_64, NULL, at_most_f32},
        {TN_OP_GREATER, greater_32, greater_64, NULL, greater_f32},
        {TN_OP_GREATER_EQUAL, at_least_32, at_least_64, NULL, at_least_f32},
        {TN_OP_SELECT, select_32, select_64, select_8, select_f32},
    };
    for (size_t i = 0; i < TN_LENGTH(kernels); i++)
        if (kernels[i].op == op)
            return dtype == TN_I32    ? kernels[i].on_i32
                   : dtype == TN_I64  ? kernels[i].on_i64
                   : dtype == TN_BOOL ? kernels[i].on_bool
                   : dtype == TN_F32  ? kernels[i].on_f32
                                      : NULL;
    return NULL;
}

tn_cpu_formula tn_cpu_formula_of(const tn_node *node) {
    const tn_cpu_formula none = {0};
    const tn_op op = node->op;
    if (op > TN_OP_CAST || tn_node_is_quantized(node))
        return none;
    const size_t first = op == TN_OP_SELECT;
    const tn_dtype dtype = node->inputs[first]->dtype, result = node->outputs[0]->dtype;
    for (size_t i = first; i < node->input_count; i++)
        if (node->inputs[i]->dtype != dtype)
            return none;
    if (op == TN_OP_CAST)
        return (tn_cpu_formula){cast_kernel(dtype, result), 6};
    if (dtype == TN_F32 && result == TN_F32 && op != TN_OP_SELECT)
        return tn_cpu_real_formula(node);
    const bool divides =
        op == TN_OP_DIV || op == TN_OP_FLOOR_DIV || op == TN_OP_MOD || op == TN_OP_REM;
    return (tn_cpu_formula){typed_kernel(op, dtype), divides ? 100 : 4, divides};
}
