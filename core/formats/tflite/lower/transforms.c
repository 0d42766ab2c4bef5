/* The custom operators that LiteRT has for spectrograms, cepstra and Hadamard rotations. Their
 * tables are spelled in f64, and folded when the model is compiled. */
#include "formats/tflite/lowering.h"

#include <math.h>

#define PI 3.141592653589793

static int64_t size_option(const tfl_operator *op, const char *key, double fallback) {
    const int64_t size = (int64_t)tn_tfl_custom_option(op, key, fallback);
    if (size < 1)
        tn_tfl_fail(op, TN_ERROR_MODEL, "the option \"%s\" must be positive", key);
    return size < 1 ? 1 : size;
}

static tn_value *indices(tn_emitter *e, int64_t count) {
    return tn_tfl_count_to(e, tn_emit_scalar(e, TN_I64, (double)count));
}

static tn_value *numbers(tn_emitter *e, int64_t count) {
    return tn_tfl_cast(e, indices(e, count), TN_F64);
}

/* [samples, channels] -> [channels, frames, bins], with a periodic Hann window. */
static tn_value *lower_spectrogram(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const int64_t size = size_option(op, "window_size", NAN);
    int64_t length = 1;
    while (length < size)
        length *= 2;
    tn_value *x = TN_EMIT(e, TRANSPOSE, NULL, tn_tfl_input(op, 0));
    tn_value *limit = TFL_BY_NUMBER(e, SUB, tn_tfl_length(e, x, 1), (double)size - 1);
    tn_value *starts = TN_EMIT(e, RANGE, NULL, tn_emit_scalar(e, TN_I64, 0), limit,
                               tn_emit_scalar(e, TN_I64, (double)size_option(op, "stride", NAN)));
    x = TN_EMIT(e, GATHER, &(tn_gather_attrs){1}, x,
                TN_EMIT(e, ADD, NULL, tn_tfl_unsqueeze(e, starts, 1), indices(e, size)));
    tn_value *sines =
        TN_EMIT(e, SIN, NULL, TFL_BY_NUMBER(e, MUL, numbers(e, size), PI / (double)size));
    x = TN_EMIT(e, MUL, NULL, x, tn_tfl_cast(e, TN_EMIT(e, SQUARE, NULL, sines), x->dtype));
    x = TN_EMIT(e, DFT, (&(tn_dft_attrs){-2, .one_sided = true}), tn_tfl_unsqueeze(e, x, -1),
                tn_emit_scalar(e, TN_I64, (double)length));
    tn_value *power = TN_EMIT(e, REDUCE, NULL, TN_EMIT(e, SQUARE, NULL, x), TFL_INTS(e, -1));
    return tn_tfl_custom_option(op, "magnitude_squared", 0) != 0 ? power
                                                                 : TN_EMIT(e, SQRT, NULL, power);
}

/* [bins, bands]: triangles that are evenly spaced on the mel scale, whose factor cancels out. */
static tn_value *mel_weights(const tfl_operator *op, tn_value *bin_count, int64_t bands) {
    tn_emitter *e = op->e;
    const double lowest = tn_tfl_custom_option(op, "lower_frequency_limit", 20);
    const double highest = tn_tfl_custom_option(op, "upper_frequency_limit", 4000);
    const double start = log1p(lowest / 700);
    const double spacing = (log1p(highest / 700) - start) / (double)(bands + 1);
    tn_value *rate = tn_tfl_cast(e, tn_tfl_input(op, 1), TN_F64);
    bin_count = tn_tfl_cast(e, bin_count, TN_F64);
    tn_value *bin_width = TN_EMIT(e, DIV, NULL, TFL_BY_NUMBER(e, MUL, rate, 0.5),
                                  TFL_BY_NUMBER(e, SUB, bin_count, 1));
    tn_value *bins = tn_tfl_cast(
        e, tn_tfl_unsqueeze(e, tn_tfl_count_to(e, tn_tfl_cast(e, bin_count, TN_I64)), 1), TN_F64);
    tn_value *hertz = TN_EMIT(e, MUL, NULL, bins, bin_width);
    tn_value *mels =
        TN_EMIT(e, LOG, NULL, TFL_BY_NUMBER(e, ADD, TFL_BY_NUMBER(e, DIV, hertz, 700), 1));
    tn_value *place = TFL_BY_NUMBER(e, DIV, TFL_BY_NUMBER(e, SUB, mels, start + spacing), spacing);
    tn_value *distance = TN_EMIT(e, ABS, NULL, TN_EMIT(e, SUB, NULL, place, numbers(e, bands)));
    tn_value *weights =
        TN_EMIT(e, RELU, NULL, TN_EMIT(e, NEG, NULL, TFL_BY_NUMBER(e, SUB, distance, 1)));
    /* The bin nearest to the lowest frequency is left out too. */
    tn_value *skipped = TN_EMIT(e, DIV, NULL, tn_emit_scalar(e, TN_F64, lowest), bin_width);
    tn_value *used = TN_EMIT(e, GREATER, NULL, bins, TFL_BY_NUMBER(e, ADD, skipped, 0.5));
    return tn_tfl_cast(e, TN_EMIT(e, MUL, NULL, weights, tn_tfl_cast(e, used, TN_F64)), TN_F32);
}

/* (squared magnitudes [channels, frames, bins], the sample rate) */
static tn_value *lower_mfcc(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const int64_t bands = size_option(op, "filterbank_channel_count", 40);
    tn_value *x = TN_EMIT(e, SQRT, NULL, tn_tfl_input(op, 0));
    x = TN_EMIT(e, MAT_MUL, NULL, x, mel_weights(op, tn_tfl_length(e, x, -1), bands));
    x = TN_EMIT(e, LOG, NULL, TFL_BY_NUMBER(e, MAX, x, 1e-12));
    tn_value *centres = tn_tfl_unsqueeze(e, TFL_BY_NUMBER(e, ADD, numbers(e, bands), 0.5), 1);
    tn_value *angles = TN_EMIT(e, MUL, NULL, TFL_BY_NUMBER(e, MUL, centres, PI / (double)bands),
                               numbers(e, size_option(op, "dct_coefficient_count", 13)));
    tn_value *cosines =
        TFL_BY_NUMBER(e, MUL, TN_EMIT(e, COS, NULL, angles), sqrt(2 / (double)bands));
    return TN_EMIT(e, MAT_MUL, NULL, x, tn_tfl_cast(e, cosines, TN_F32));
}

static tn_value *hadamard_matrix(tn_emitter *e, int64_t size) {
    tn_value *matrix = tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = {2, {size, size}}});
    const float entry = (float)(1 / sqrt((double)size));
    for (int64_t i = 0; e->status == TN_OK && i < size * size; i++)
        ((float *)matrix->data)[i] =
            __builtin_parityll((uint64_t)(i / size & i % size)) ? -entry : entry;
    return matrix;
}

/* Rotates each run of that many elements. A large matrix is the Kronecker product of small ones. */
static tn_value *lower_hadamard(const tfl_operator *op) {
    enum {
        LARGEST_FACTOR = 64
    };
    tn_emitter *e = op->e;
    const int64_t size = size_option(op, "hadamard_size", NAN);
    if (size & (size - 1))
        return tn_tfl_fail(op, TN_ERROR_MODEL, "hadamard_size must be a power of two");
    tn_value *x = tn_tfl_input(op, 0), *y = x;
    for (int64_t done = 1, factor; done < size; done *= factor) {
        factor = size / done < LARGEST_FACTOR ? size / done : LARGEST_FACTOR;
        tn_value *matrix = hadamard_matrix(e, factor);
        y = done == 1 ? TN_EMIT(e, MAT_MUL, NULL,
                                TN_EMIT(e, RESHAPE, NULL, y, TFL_INTS(e, -1, factor)), matrix)
                      : TN_EMIT(e, MAT_MUL, NULL, matrix,
                                TN_EMIT(e, RESHAPE, NULL, y, TFL_INTS(e, -1, factor, done)));
    }
    return TN_EMIT(e, RESHAPE, NULL, y, TN_EMIT(e, SHAPE, NULL, x));
}

const tfl_builtin tn_tfl_transforms[] = {
    TFL_BUILTIN(BUILTIN_CUSTOM, AudioSpectrogram, lower_spectrogram, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, Mfcc, lower_mfcc, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexAudioSpectrogram, lower_spectrogram, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexMfcc, lower_mfcc, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, aeq.hadamard_rotation, lower_hadamard, 0),
    {0},
};
