/* Fourier transforms, windows and filter banks. */
#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"

#define TURN 6.283185307179586

/* An axis that is not constant is swapped with the last but one, and back. */
static void lower_dft(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *axis = as_scalar(e, tn_onnx_optional(n, 2));
    tn_dft_attrs attrs = {tn_onnx_axis(n, "axis", n->opset < 20 ? 1 : -2),
                          tn_onnx_flag(n, "inverse", false), tn_onnx_flag(n, "onesided", false)};
    tn_value *order = NULL;
    if (tn_is_constant(axis)) {
        attrs.axis = tn_value_integer(axis, 0);
    } else if (axis) {
        tn_value *axes = count_to(e, rank_of(e, x));
        tn_value *places = CONCAT(e, 0, as_vector(e, axis), TN_EMIT_INTS(e, -2));
        tn_value *swapped = gather(e, gather(e, axes, places, 0), TN_EMIT_INTS(e, 1, 0), 0);
        order = TN_EMIT(e, SCATTER_ELEMENTS, NULL, axes, places, swapped);
        x = BINARY(e, TRANSPOSE, x, order);
    }
    tn_value *y = TN_EMIT(e, DFT, &attrs, x, tn_onnx_optional(n, 1));
    n->out[0] = order ? BINARY(e, TRANSPOSE, y, order) : y;
}

static void lower_stft(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *signal = n->in[0]->shape.rank == 2 ? unsqueeze(e, n->in[0], 2) : n->in[0];
    tn_value *window = tn_onnx_optional(n, 2);
    tn_value *total = length_of(e, signal, 1);
    tn_value *length = tn_onnx_optional(n, 3) ? cast(e, as_scalar(e, n->in[3]), TN_I64)
                       : window               ? length_of(e, window, 0)
                                              : total;
    tn_value *starts =
        TN_EMIT(e, RANGE, NULL, integer(e, 0), BY_NUMBER(e, ADD, BINARY(e, SUB, total, length), 1),
                cast(e, as_scalar(e, n->in[1]), TN_I64));
    tn_value *frames =
        gather(e, signal, BINARY(e, ADD, unsqueeze(e, starts, 1), count_to(e, length)), 1);
    if (window)
        frames = BINARY(e, MUL, frames, unsqueeze(e, window, 1));
    const tn_dft_attrs attrs = {.axis = 2, .one_sided = tn_onnx_flag(n, "onesided", true)};
    n->out[0] = TN_EMIT(e, DFT, &attrs, frames);
}

static tn_value *scalar_input(const tn_onnx_node *n, size_t index, tn_dtype dtype) {
    return cast(n->e, as_scalar(n->e, n->in[index]), dtype);
}

enum {
    HANN,
    HAMMING,
    BLACKMAN
};

static void lower_window(tn_onnx_node *n) {
    /* Of 1, cos(a) and cos(2a). */
    double weights[][3] = {
        [HANN] = {0.5, -0.5}, [HAMMING] = {25.0 / 46, -21.0 / 46}, [BLACKMAN] = {0.42, -0.5, 0.08}};
    tn_emitter *e = n->e;
    if (n->variant == HAMMING && n->opset >= 29) {
        weights[HAMMING][0] = tn_onnx_float(n, "alpha", 0.54F);
        weights[HAMMING][1] = -tn_onnx_float(n, "beta", 0.46F);
    }
    tn_value *size = scalar_input(n, 0, TN_F64);
    tn_value *period = BY_NUMBER(e, SUB, size, !tn_onnx_flag(n, "periodic", true));
    tn_value *turns = BINARY(e, DIV, count_to(e, size), period);
    tn_value *sum = number_like(e, size, weights[n->variant][0]);
    for (int harmonic = 1; harmonic <= 2; harmonic++) {
        tn_value *wave = UNARY(e, COS, BY_NUMBER(e, MUL, turns, TURN * harmonic));
        sum = BINARY(e, ADD, sum, BY_NUMBER(e, MUL, wave, weights[n->variant][harmonic]));
    }
    n->out[0] = cast(e, sum, tn_onnx_dtype_attribute(n, "output_datatype", TN_F32));
}

/* The mel scale, but for a factor that cancels out. */
static tn_value *mels(tn_emitter *e, tn_value *hertz) {
    return UNARY(e, LOG, BY_NUMBER(e, ADD, BY_NUMBER(e, DIV, hertz, 700), 1));
}

static void lower_mel_weights(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *corner_count = BY_NUMBER(e, ADD, scalar_input(n, 0, TN_F64), 2);
    tn_value *length = scalar_input(n, 1, TN_F64);
    tn_value *low = mels(e, scalar_input(n, 3, TN_F64));
    tn_value *high = mels(e, scalar_input(n, 4, TN_F64));
    tn_value *step = BINARY(e, DIV, BINARY(e, SUB, high, low), corner_count);
    tn_value *corners = BINARY(e, ADD, BINARY(e, MUL, count_to(e, corner_count), step), low);
    corners = BY_NUMBER(e, MUL, BY_NUMBER(e, SUB, UNARY(e, EXP, corners), 1), 700);
    corners = BINARY(e, FLOOR_DIV, BINARY(e, MUL, corners, BY_NUMBER(e, ADD, length, 1)),
                     scalar_input(n, 2, TN_F64));
    tn_value *left = tn_onnx_slice(e, corners, 0, 0, -2);
    tn_value *centre = tn_onnx_slice(e, corners, 0, 1, -1);
    tn_value *right = tn_onnx_slice(e, corners, 0, 2, INT64_MAX);

    tn_value *bin_count = BY_NUMBER(e, ADD, BY_NUMBER(e, FLOOR_DIV, length, 2), 1);
    tn_value *offset = BINARY(e, SUB, unsqueeze(e, count_to(e, bin_count), 1), centre);
    tn_value *side = choose(e, BY_NUMBER(e, LESS, offset, 0), BINARY(e, SUB, centre, left),
                            BINARY(e, SUB, right, centre));
    tn_value *fall = BINARY(e, DIV, UNARY(e, ABS, offset), BY_NUMBER(e, MAX, side, 1));
    tn_value *weights = UNARY(e, RELU, BINARY(e, SUB, number_like(e, fall, 1), fall));
    n->out[0] = cast(e, weights, tn_onnx_dtype_attribute(n, "output_datatype", TN_F32));
}

const tn_onnx_operator tn_onnx_signal_operators[] = {
    {"BlackmanWindow", lower_window, 1, BLACKMAN},
    {"DFT", lower_dft, 1},
    {"HammingWindow", lower_window, 1, HAMMING},
    {"HannWindow", lower_window, 1, HANN},
    {"MelWeightMatrix", lower_mel_weights, 5},
    {"STFT", lower_stft, 2},
    {0},
};
