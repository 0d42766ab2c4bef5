#include "common/quant/fixed_point.h"

#include <math.h>

/* Constants as 32-bit Q0, unless their name says otherwise. */
enum {
    ONE_THIRD = 715827883,
    EXP_OF_MINUS_EIGHTH = 1895147668,
    LN_2 = 1488522236,
    SQRT_HALF = 1518500250,
    FOURTH_ROOT_OF_HALF = 1805811301,
    Q2_48_OVER_17 = 1515870810,
    Q2_MINUS_32_OVER_17 = -1010580540,
};

tn_multiplier tn_multiplier_from(double real) {
    if (!(fabs(real) >= 0x1p-33))
        return (tn_multiplier){0, 0};
    if (fabs(real) > INT32_MAX)
        return (tn_multiplier){real > 0 ? INT32_MAX : INT32_MIN, 31};
    int shift;
    int64_t value = (int64_t)round(frexp(real, &shift) * 0x1p31);
    if (value > INT32_MAX) {
        value /= 2;
        shift++;
    }
    return shift < -31 ? (tn_multiplier){0, 0} : (tn_multiplier){(int32_t)value, shift};
}

int32_t tn_leading_zeros(uint32_t x) {
    return x == 0 ? 32 : __builtin_clz(x);
}

/* The functions below work on numbers of `width` bits, 16 or 32, held in an int32_t. */

static int32_t largest(int32_t width) {
    return INT32_MAX >> (32 - width);
}

static int32_t saturate(int32_t width, int64_t x) {
    return tn_saturate(x, -largest(width) - 1, largest(width));
}

static int32_t constant(int32_t width, int32_t as_32_bits) {
    return tn_shift_rounding(as_32_bits, 32 - width);
}

/* The product has as many integer bits as the operands together. */
static int32_t times(int32_t width, int32_t a, int32_t b) {
    return saturate(width, ((int64_t)a * b + (1 << (width - 2))) >> (width - 1));
}

static int32_t shift_left(int32_t width, int32_t x, int32_t shift) {
    return saturate(width, x * ((int64_t)1 << shift));
}

static int32_t half_sum(int32_t a, int32_t b) {
    const int64_t sum = (int64_t)a + b;
    return (int32_t)((sum + (sum >= 0 ? 1 : -1)) / 2);
}

/* e^a for a in -1/4..0 in Q0, by four terms of the series around -1/8. */
static int32_t exp_near_zero(int32_t width, int32_t a) {
    const int32_t x = a + (1 << (width - 4));
    const int32_t x2 = times(width, x, x);
    const int32_t x3 = times(width, x2, x);
    const int32_t x4 = times(width, x2, x2);
    const int32_t high = times(width, tn_shift_rounding(x4, 2) + x3, constant(width, ONE_THIRD));
    const int32_t series = x + tn_shift_rounding(high + x2, 1);
    const int32_t centre = constant(width, EXP_OF_MINUS_EIGHTH);
    return saturate(width, (int64_t)centre + times(width, centre, series));
}

/* e^x for x <= 0: the series takes the part above -1/4, and each higher bit is one factor. */
static int32_t exp_of_negative(int32_t width, int32_t x, int32_t integer_bits) {
    /* e^(-1/4), e^(-1/2), and so on to e^-16. */
    static const int32_t factors[] = {1672461947, 1302514674, 790015084, 290630308,
                                      39332535,   720401,     242};
    const int32_t quarter_bit = width - 3 - integer_bits;
    if (x == 0)
        return largest(width);
    if (x < -((int64_t)128 << quarter_bit))
        return 0;
    const int32_t fraction = (x & ((1 << quarter_bit) - 1)) - (1 << quarter_bit);
    const int32_t quarters = (fraction - x) >> quarter_bit;
    int32_t result = exp_near_zero(width, shift_left(width, fraction, integer_bits));
    for (int32_t bit = 0; bit < 7; bit++)
        if (quarters >> bit & 1)
            result = times(width, result, constant(width, factors[bit]));
    return result;
}

/* 2 / (1 + a) in Q2, for a in 0..1 in Q0, by three steps of Newton's method. */
static int32_t two_over_one_plus(int32_t width, int32_t a) {
    const int32_t half = half_sum(a, largest(width));
    int32_t x =
        constant(width, Q2_48_OVER_17) + times(width, half, constant(width, Q2_MINUS_32_OVER_17));
    for (int step = 0; step < 3; step++) {
        const int32_t error = (1 << (width - 3)) - times(width, half, x);
        x = saturate(width, (int64_t)x + shift_left(width, times(width, x, error), 2));
    }
    return x;
}

static int32_t one_over_one_plus(int32_t width, int32_t a) {
    return shift_left(width, two_over_one_plus(width, a), 1);
}

int32_t tn_fixed_exp(int32_t x) {
    return exp_of_negative(32, x, 5);
}

/* Splits x into r * 2^power, with r within a fourth root of 2 of a fourth root of 1/2 and the
 * power an odd number of quarters, and takes ln r from a rational function. Sums are in Q6. */
int32_t tn_fixed_log(int32_t x) {
    enum {
        CUBIC = 117049297,
        SQUARE = 127690142,
        OFFSET = 1057819769,
        LINEAR = 638450708
    };
    const int32_t unit = 1 << 25;
    const int32_t room_a = tn_leading_zeros((uint32_t)x) - 1;
    const int32_t r_a = shift_left(32, times(32, shift_left(32, x, room_a), SQRT_HALF), 1);
    const int32_t power_a = (11 - room_a) * unit + unit / 4;
    const int32_t room_b = tn_leading_zeros((uint32_t)times(32, x, SQRT_HALF)) - 1;
    const int32_t r_b = shift_left(32, x, room_b);
    const int32_t power_b = (12 - room_b) * unit - unit / 4;
    const int32_t r = r_a < r_b ? r_a : r_b;
    const int32_t power = power_a > power_b ? power_a : power_b;

    const int32_t p = half_sum(r, FOURTH_ROOT_OF_HALF);
    const int32_t q = 2 * (r - FOURTH_ROOT_OF_HALF);
    const int32_t q2 = times(32, q, q);
    const int32_t above = times(32, q, r) + times(32, times(32, q, q2), CUBIC);
    const int32_t below = times(32, p, OFFSET + q + times(32, SQUARE, q2)) + times(32, LINEAR, q);
    const int32_t log_r = times(32, tn_shift_rounding(above, 6), one_over_one_plus(32, below));
    return shift_left(32, times(32, power, LN_2) + log_r, 1);
}

tn_multiplier tn_fixed_reciprocal(int32_t x, int32_t integer_bits) {
    const int32_t zeros = tn_leading_zeros((uint32_t)x);
    const int32_t above_one = (int32_t)(((uint32_t)x << zeros) & INT32_MAX);
    return (tn_multiplier){one_over_one_plus(32, above_one), zeros - integer_bits};
}

/* Five steps of Newton's method in Q3, on x scaled by a power of 4. */
tn_multiplier tn_fixed_inverse_sqrt(int32_t x) {
    if (x <= 1)
        return (tn_multiplier){INT32_MAX, 0};
    int32_t shift = -11;
    for (; x >= 1 << 29; x /= 4)
        shift--;
    for (; x < 1 << 27; x *= 4)
        shift++;
    const int32_t half = tn_shift_rounding(x >> 1, 1);
    int32_t y = 1 << 28;
    for (int step = 0; step < 5; step++) {
        const int32_t cube = shift_left(32, times(32, times(32, y, y), y), 6);
        y = shift_left(32, times(32, 3 << 27, y) - times(32, half, cube), 3);
    }
    y = times(32, y, SQRT_HALF);
    return shift > 0 ? (tn_multiplier){shift_left(32, y, shift), 0} : (tn_multiplier){y, shift};
}

int16_t tn_fixed_sigmoid16(int16_t x, int32_t integer_bits) {
    if (x == 0)
        return 1 << 14;
    const int32_t upper = one_over_one_plus(16, exp_of_negative(16, x > 0 ? -x : x, integer_bits));
    return (int16_t)(x > 0 ? upper : INT16_MAX - upper);
}

int16_t tn_fixed_tanh16(int16_t x, int32_t integer_bits) {
    if (x == 0)
        return 0;
    const int32_t power = exp_of_negative(16, x > 0 ? -x : x, integer_bits + 1);
    const int32_t magnitude = shift_left(16, two_over_one_plus(16, power) - (1 << 13), 2);
    return (int16_t)(x > 0 ? magnitude : -magnitude);
}
