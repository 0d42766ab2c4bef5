#include "cpu/kernels/other_types.h"

#include "cpu/kernels/portable/doubles.h"
#include "cpu/kernels/portable/maps.h"

/* ---- Element-wise loops ---- */

/* These types share the code for the end of a run, which goes through whole vectors. */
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

#define OTHER(name, type, expression)                                                              \
    FUNCTION(name, type, expression)                                                               \
    HEAD(name) {                                                                                   \
        map_other(name##_vector, name, sizeof((type){0}[0]), result, first, second, third, count); \
    }
#define F64(name, expression) OTHER(name##_f64, vf64, expression)
/* What may overflow is done unsigned, which gives the same bits. */
#define WRAPPING(name, expression)                                                                 \
    OTHER(name##_i32, vu32, expression) OTHER(name##_i64, vu64, expression)
#define SIGNED(name, expression)                                                                   \
    OTHER(name##_i32, vi32, expression) OTHER(name##_i64, vi64, expression)
#define LOGICAL(name, expression) OTHER(name##_bool, vu8, expression)

/* For lanes of any size. */
#define PICK(mask, a, b) (vf32)(((vi32)(mask) & (vi32)(a)) | (~(vi32)(mask) & (vi32)(b)))

#define COMPARISON(name, expression)                                                               \
    ELEMENTS(name##_f64, uint8_t, double, double, false, expression)                               \
    ELEMENTS(name##_i32, uint8_t, int32_t, int32_t, false, expression)                             \
    ELEMENTS(name##_i64, uint8_t, int64_t, int64_t, false, expression)

/* clang-format off */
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

COMPARISON(equal, a == b)
COMPARISON(unequal, a != b)
COMPARISON(less, a < b)
COMPARISON(at_most, a <= b)
ELEMENTS(select_8, uint8_t, uint8_t, uint8_t, true, a ? b : c)
ELEMENTS(select_16, any_16_bits, uint8_t, any_16_bits, true, a ? b : c)
ELEMENTS(select_64, any_64_bits, uint8_t, any_64_bits, true, a ? b : c)
UNARY(root_f64, double, double, sqrt(a))
UNARY(f32_to_f64, double, float, a)
UNARY(f64_to_f32, float, double, a)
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

#define ON_INTEGERS(OP, cost, name) \
    TN_CPU_MAP(I32, OP, cost, name##_i32), TN_CPU_MAP(I64, OP, 2 * (cost), name##_i64)
#define ON_NUMBERS(OP, cost, name) \
    TN_CPU_MAP(F64, OP, 2 * (cost), name##_f64), ON_INTEGERS(OP, cost, name)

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
    TN_CPU_MAP(F64, TN_OP_DIV, 8, divide_f64),
    TN_CPU_MAP(F64, TN_OP_SQUARED_DIFFERENCE, 4, squared_difference_f64),
    TN_CPU_MAP(F64, TN_OP_PRELU, 4, prelu_f64),
    TN_CPU_MAP(F64, TN_OP_ABS, 4, absolute_f64),
    TN_CPU_MAP(F64, TN_OP_NEG, 4, negate_f64),
    TN_CPU_MAP(F64, TN_OP_SQUARE, 4, square_f64),
    TN_CPU_MAP(F64, TN_CPU_MAP_CUBE, 4, cube_f64),
    TN_CPU_MAP(F64, TN_OP_FLOOR, 8, round_down_f64),
    TN_CPU_MAP(F64, TN_OP_CEIL, 8, round_up_f64),
    TN_CPU_MAP(F64, TN_OP_ROUND, 6, round_even_f64),
    TN_CPU_MAP(F64, TN_OP_SQRT, 10, root_f64),
    TN_CPU_MAP(F64, TN_OP_RECIPROCAL, 8, reciprocal_f64),
    TN_CPU_MAP(F64, TN_OP_EXP, 16, exponential_f64),
    TN_CPU_MAP(F64, TN_OP_LOG, 20, logarithm_f64),
    TN_CPU_MAP(F64, TN_OP_CLIP, 4, clip_f64),
    TN_CPU_MAP(F64, TN_OP_LEAKY_RELU, 4, leaky_relu_f64),
    TN_CPU_MAP(F64, TN_OP_SIGMOID, 50, sigmoid_f64),
    TN_CPU_MAP(F64, TN_OP_TANH, 50, tanh_f64),
    ON_INTEGERS(TN_OP_AND, 2, and),
    ON_INTEGERS(TN_OP_OR, 2, or),
    ON_INTEGERS(TN_OP_XOR, 2, xor),
    TN_CPU_MAP(BOOL, TN_OP_AND, 1, and_bool),
    TN_CPU_MAP(BOOL, TN_OP_MIN, 1, and_bool),
    TN_CPU_MAP(BOOL, TN_OP_OR, 1, or_bool),
    TN_CPU_MAP(BOOL, TN_OP_MAX, 1, or_bool),
    TN_CPU_MAP(BOOL, TN_OP_XOR, 1, xor_bool),
    TN_CPU_MAP(BOOL, TN_OP_NOT_EQUAL, 1, xor_bool),
    TN_CPU_MAP(BOOL, TN_OP_EQUAL, 1, equal_bool),
    TN_CPU_MAP(BOOL, TN_OP_NOT, 1, not_bool),
    TN_CPU_MAP(I8, TN_OP_SELECT, 1, select_8),
    TN_CPU_MAP(I16, TN_OP_SELECT, 2, select_16),
    TN_CPU_MAP(I64, TN_OP_SELECT, 8, select_64),
    TN_CPU_CAST(F32, F64, f32_to_f64),
    TN_CPU_CAST(F64, F32, f64_to_f32),
    TN_CPU_CAST(I32, I64, i32_to_i64),
    TN_CPU_CAST(I64, I32, i64_to_i32),
    TN_CPU_CAST(I32, I16, i32_to_16_bits),
    TN_CPU_CAST(I16, I32, i16_to_i32),
    TN_CPU_CAST(I32, U16, i32_to_16_bits),
    TN_CPU_CAST(U16, I32, u16_to_i32),
    TN_CPU_CAST(I32, I8, i32_to_8_bits),
    TN_CPU_CAST(I8, I32, i8_to_i32),
    TN_CPU_CAST(I32, U8, i32_to_8_bits),
    TN_CPU_CAST(U8, I32, u8_to_i32),
    TN_CPU_CAST(I32, F64, i32_to_f64),
    TN_CPU_CAST(I64, F64, i64_to_f64),
    TN_CPU_CAST(I64, F32, i64_to_f32),
    TN_CPU_CAST(I64, U32, i64_to_i32),
    TN_CPU_CAST(I32, BOOL, i32_to_bool),
    TN_CPU_CAST(I64, BOOL, i64_to_bool),
};
/* clang-format on */

/* ---- Reductions ---- */

#define LANES(type) (TN_VECTOR_BYTES / sizeof(type))

/* Three at a time shorten the chain that the total waits on. */
TN_INLINE vf32 reduce_vectors(vf32 (*combine)(vf32, vf32), const char *from, size_t count) {
    const size_t size = TN_VECTOR_BYTES;
    vf32 total = vf32_load(from);
    size_t i = 1;
    for (; i + 3 <= count; i += 3) {
        const char *next = from + i * size;
        total = combine(total, combine(combine(vf32_load(next), vf32_load(next + size)),
                                       vf32_load(next + 2 * size)));
    }
    for (; i < count; i++)
        total = combine(total, vf32_load(from + i * size));
    return total;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression): the arguments are types. */
#define REDUCER(name, type, start, expression, by_lanes, scales)                                   \
    TN_INLINE type name##_of(type a, type b) {                                                     \
        return (type)(expression);                                                                 \
    }                                                                                              \
    static TN_NOINLINE void name##_columns(const tn_cpu_reduction *r, type *restrict to,           \
                                           const type *restrict from) {                            \
        const size_t width = r->width, whole = width / LANES(type) * LANES(type);                  \
        const size_t terms = r->terms, step = r->term_step;                                        \
        for (size_t i = 0; i < width; i++)                                                         \
            to[i] = start;                                                                         \
        for (size_t t = 0; t < terms; t++) {                                                       \
            for (size_t i = 0; i < whole; i++)                                                     \
                to[i] = name##_of(to[i], from[t * step + i]);                                      \
            for (size_t i = whole; i < width; i++)                                                 \
                to[i] = name##_of(to[i], from[t * step + i]);                                      \
        }                                                                                          \
    }                                                                                              \
    typedef type name##_lanes __attribute__((vector_size(TN_VECTOR_BYTES)));                       \
    TN_INLINE vf32 name##_by_lanes(vf32 first, vf32 second) {                                      \
        const name##_lanes a = (name##_lanes)first, b = (name##_lanes)second;                      \
        return (vf32)(by_lanes);                                                                   \
    }                                                                                              \
    TN_INLINE type name##_row(const type *from, size_t count) {                                    \
        type total = start;                                                                        \
        size_t done = 0;                                                                           \
        if (count >= 4 * LANES(type)) {                                                            \
            const size_t vectors = count / LANES(type);                                            \
            const name##_lanes lanes =                                                             \
                (name##_lanes)reduce_vectors(name##_by_lanes, (const char *)from, vectors);        \
            for (size_t i = 0; i < LANES(type); i++)                                               \
                total = name##_of(total, lanes[i]);                                                \
            done = vectors * LANES(type);                                                          \
        }                                                                                          \
        for (; done < count; done++)                                                               \
            total = name##_of(total, from[done]);                                                  \
        return total;                                                                              \
    }                                                                                              \
    static void name(const tn_cpu_reduction *given, void *results, const void *terms) {            \
        const tn_cpu_reduction r = *given;                                                         \
        for (size_t g = 0; g < r.groups; g++) {                                                    \
            type *to = (type *)results + g * r.to_step;                                            \
            const type *from = r.terms ? (const type *)terms + g * r.from_step : NULL;             \
            if (r.width == 1 && r.term_step <= 1)                                                  \
                *to = name##_row(from, r.terms);                                                   \
            else                                                                                   \
                name##_columns(&r, to, from);                                                      \
            for (size_t i = 0; (scales) && r.scale != 1 && i < r.width; i++)                       \
                to[i] = (type)(to[i] * r.scale);                                                   \
        }                                                                                          \
    }
#define ARITHMETIC(name, type, start, expression, scales)                                          \
    REDUCER(name, type, start, expression, expression, scales)
#define PICKING(name, type, start, wins)                                                           \
    REDUCER(name, type, start, (wins) ? a : b, PICK(wins, a, b), false)
#define EXTREMES(suffix, type, lowest, highest)                                                    \
    PICKING(greatest_##suffix, type, lowest, (a > b) | (a != a))                                   \
    PICKING(least_##suffix, type, highest, (a < b) | (a != a))

/* What may overflow is done unsigned, which gives the same bits. */
/* clang-format off */
ARITHMETIC(sum_f64, double, 0, a + b, true)
ARITHMETIC(sum_i32, uint32_t, 0, a + b, false)
ARITHMETIC(sum_i64, uint64_t, 0, a + b, false)
ARITHMETIC(product_f32, float, 1, (a * b), false)
ARITHMETIC(product_f64, double, 1, (a * b), false)
EXTREMES(f64, double, -INFINITY, INFINITY)
EXTREMES(i32, int32_t, INT32_MIN, INT32_MAX)
EXTREMES(i64, int64_t, INT64_MIN, INT64_MAX)
EXTREMES(u8, uint8_t, 0, UINT8_MAX)
EXTREMES(i8, int8_t, INT8_MIN, INT8_MAX)
EXTREMES(i16, int16_t, INT16_MIN, INT16_MAX)
ARITHMETIC(least_bool, uint8_t, 1, (a & b), false)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression) */

const tn_cpu_other_types_kernels TN_ISA(tn_cpu_other_types) = {
    .rows = rows,
    .row_count = TN_LENGTH(rows),
    .reducers =
        {
            /* By kind: sum, mean, product, maximum and minimum. */
            [TN_F32] = {NULL, NULL, product_f32},
            [TN_F64] = {sum_f64, sum_f64, product_f64, greatest_f64, least_f64},
            [TN_I32] = {sum_i32, NULL, NULL, greatest_i32, least_i32},
            [TN_I64] = {sum_i64, NULL, NULL, greatest_i64, least_i64},
            [TN_I16] = {NULL, NULL, NULL, greatest_i16, least_i16},
            [TN_U8] = {NULL, NULL, NULL, greatest_u8, least_u8},
            [TN_I8] = {NULL, NULL, NULL, greatest_i8, least_i8},
            [TN_BOOL] = {NULL, NULL, NULL, greatest_u8, least_bool},
        },
};
