#include "common/quant/curve.h"

#include <math.h>

enum {
    PIECES = TN_CURVE_KNOTS - 1,
    LAST_SIGMOID_KNOT = 255,
};

/* An f64 operation on f32 operands, rounded to f32, equals the f32 operation. */
static double keep(const tn_curve *curve, double x) {
    return curve->in_f32 ? (float)x : x;
}

static int32_t saturate(double x) {
    return x >= INT16_MAX ? INT16_MAX : x > INT16_MIN ? (int32_t)x : INT16_MIN;
}

static double real_of(const tn_curve *curve, double scale, int32_t steps) {
    return keep(curve, scale * steps);
}

/* The function's value in steps of the output. It is not rounded, even to f32. */
static double steps_at(const tn_curve *curve, double x) {
    const double low = real_of(curve, curve->output_scale, INT16_MIN - curve->output_zero_point);
    const double high = real_of(curve, curve->output_scale, INT16_MAX - curve->output_zero_point);
    return curve->function(curve->context, x) * keep(curve, 65536 / keep(curve, high - low));
}

static double whole_steps_at(const tn_curve *curve, double x) {
    return round(keep(curve, steps_at(curve, x)));
}

/* A knot is moved off the function by half the error in the middle of the piece that it starts.
 * A product and a sum round once, as in TensorFlow Lite on a CPU that fuses them. Its builds that
 * round twice put an occasional knot one step away. */
static int32_t knot(const tn_curve *curve, int32_t index) {
    const double low = real_of(curve, curve->input_scale, INT16_MIN - curve->input_zero_point);
    const double high = real_of(curve, curve->input_scale, INT16_MAX - curve->input_zero_point);
    if (index == PIECES)
        return saturate(whole_steps_at(curve, high));
    const double width = keep(curve, high - low) / PIECES;
    const double start = keep(curve, low + width * index);
    const double end = keep(curve, low + width * (index + 1));
    const double at_start = whole_steps_at(curve, start);
    const double on_chord = round(keep(curve, steps_at(curve, end) + at_start) / 2);
    const double on_function = whole_steps_at(curve, keep(curve, start + width / 2));
    return saturate(keep(curve, at_start - round(keep(curve, on_chord - on_function) / 2)));
}

void tn_curve_tabulate(const tn_curve *curve, int32_t knots[TN_CURVE_KNOTS]) {
    for (int32_t i = 0; i <= PIECES; i++)
        knots[i] = knot(curve, i);
}

int16_t tn_curve_at(const tn_curve *curve, const int32_t *knots, int16_t x) {
    const int32_t piece = PIECES / 2 + (x >> 7);
    const int32_t start = knots ? knots[piece] : knot(curve, piece);
    const int16_t rise = (int16_t)((knots ? knots[piece + 1] : knot(curve, piece + 1)) - start);
    return (int16_t)(start + ((rise * (x & 127) + 64) >> 7));
}

static double sigmoid_in_steps(double position) {
    return 65536 / (1 + exp(-position / 24));
}

static int32_t sigmoid_knot(uint32_t index) {
    if (index == LAST_SIGMOID_KNOT)
        return UINT16_MAX;
    const double start = sigmoid_in_steps(index);
    const double on_chord = (start + sigmoid_in_steps(index + 1)) / 2;
    return (int32_t)round(start + (sigmoid_in_steps(index + 0.5) - on_chord) / 2);
}

void tn_curve_tabulate_sigmoid(int32_t knots[TN_CURVE_KNOTS]) {
    for (uint32_t i = 0; i <= LAST_SIGMOID_KNOT; i++)
        knots[i] = sigmoid_knot(i);
}

/* Sigmoid of |x| with 16 + `bits` fraction bits, where a piece is 2^bits steps of x. */
static int32_t upper_sigmoid(const int32_t *knots, int32_t x, int32_t bits, int32_t beyond) {
    const uint32_t magnitude = x < 0 ? 0U - (uint32_t)x : (uint32_t)x;
    const uint32_t piece = magnitude >> bits;
    if (piece >= LAST_SIGMOID_KNOT)
        return beyond;
    const int32_t start = knots ? knots[piece] : sigmoid_knot(piece);
    const int32_t end = knots ? knots[piece + 1] : sigmoid_knot(piece + 1);
    const int32_t along = (int32_t)(magnitude - (piece << bits));
    return (start << bits) + along * (end - start);
}

int16_t tn_curve_sigmoid(const int32_t *knots, int32_t x) {
    const int32_t upper = upper_sigmoid(knots, x, 9, INT16_MAX << 10);
    return (int16_t)(((x >= 0 ? upper : (1 << 25) - upper - 1) + (1 << 9)) >> 10);
}

/* tanh x = 2 sigmoid(2x) - 1. */
int16_t tn_curve_tanh(const int32_t *knots, int32_t x) {
    const int32_t magnitude = upper_sigmoid(knots, x, 8, UINT16_MAX << 8) - (1 << 23);
    return (int16_t)(((x >= 0 ? magnitude : -magnitude - 1) + (1 << 7)) >> 8);
}
