/* Fourier transforms, box selection, hashing and random numbers. */
#include "formats/tflite/lowering.h"

/* (x, the two lengths) -> complex */
static tn_value *lower_rfft2d(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tn_value *y = tn_tfl_unsqueeze(e, tn_tfl_input(op, 0), -1);
    tn_value *lengths = tn_tfl_input(op, 1);
    y = TN_EMIT(e, DFT, (&(tn_dft_attrs){-2, .one_sided = true}), y, tn_tfl_element(e, lengths, 1));
    y = TN_EMIT(e, DFT, &(tn_dft_attrs){-3}, y, tn_tfl_element(e, lengths, 0));
    return TN_EMIT(e, BITCAST, &(tn_cast_attrs){tn_tfl_output_dtype(op, 0)}, y);
}

/* The variant is the number of inputs. Version 5 has a sigma, and gives the scores too. */
static tn_value *lower_non_max_suppression(const tfl_operator *op) {
    const size_t count = (size_t)op->variant;
    tn_value *inputs[6] = {0}, *outputs[3];
    for (size_t i = 0; i < count; i++)
        inputs[i] = tn_tfl_input(op, i);
    tn_emit_node(op->e, TN_OP_SELECT_BOXES, NULL, inputs, count, outputs, 3, NULL);
    const bool gives_scores = count == TN_LENGTH(inputs);
    if (gives_scores)
        tn_tfl_set_output(op, 1, outputs[1]);
    tn_tfl_set_output(op, gives_scores ? 2 : 1, outputs[2]);
    return outputs[0];
}

/* (seeds [hashes, bits], x, weights?) -> every bit, or for each hash a number in its own range. */
static tn_value *lower_lsh_projection(const tfl_operator *op) {
    enum {
        SPARSE = 1,
        DENSE = 2
    };
    tn_emitter *e = op->e;
    tn_value *seeds = tn_tfl_input(op, 0);
    tn_value *x = tn_tfl_relabel(e, tn_tfl_input(op, 1), NULL);
    tn_value *bits = TN_EMIT(e, HASH_SIGNS, NULL, seeds, x, tn_tfl_optional(op, 2));
    if (tn_tfl_byte(op, 0) == DENSE)
        return TN_EMIT(e, RESHAPE, NULL, bits, TFL_INTS(e, -1));
    if (tn_tfl_byte(op, 0) != SPARSE)
        return tn_tfl_fail(op, TN_ERROR_MODEL, "the projection is neither sparse nor dense");
    tn_value *width = tn_tfl_length(e, seeds, 1);
    tn_value *places = TN_EMIT(e, SUB, NULL, width, tn_emit_scalar(e, TN_I64, 1));
    places = TN_EMIT(e, SUB, NULL, places, tn_tfl_count_to(e, width));
    bits = TN_EMIT(e, SHIFT_LEFT, NULL, tn_tfl_cast(e, bits, TN_I64), places);
    tn_value *numbers = TN_EMIT(e, REDUCE, NULL, bits, TFL_INTS(e, 1));
    tn_value *hashes = tn_tfl_count_to(e, tn_tfl_length(e, seeds, 0));
    tn_value *ranges = TN_EMIT(e, SHIFT_LEFT, NULL, hashes, width);
    return tn_tfl_cast(e, TN_EMIT(e, ADD, NULL, numbers, ranges), TN_I32);
}

enum {
    UNIFORM,
    NORMAL,
    MULTINOMIAL
};

/* The place in the stream is a variable, so each run draws afresh until the state is reset. An
 * operator without seeds gets a stream of its own, which is the same every time it is loaded. */
static tn_value *lower_random(const tfl_operator *op) {
    tn_emitter *e = op->e;
    tfl_variable position = {e->name};
    tn_tfl_define_variable(op->scope->reader, &position, &(tn_type){TN_I64}, NULL);
    /* TensorFlow Lite uses only the low halves of the seeds. */
    const int64_t seed = tn_tfl_int(op, 0, 0);
    int64_t stream = tn_tfl_int(op, 1, 0);
    if (seed == 0 && stream == 0)
        stream = ~position.index;

    tn_value *inputs[3] = {tn_tfl_input(op, 0)}, *outputs[2];
    if (op->variant == MULTINOMIAL) {
        inputs[1] = tn_tfl_input(op, 1);
        inputs[2] = tn_tfl_read_variable(e, &position);
        tn_emit_node(e, TN_OP_MULTINOMIAL, &(tn_multinomial_attrs){seed, stream}, inputs, 3,
                     outputs, 2, NULL);
    } else {
        inputs[1] = tn_tfl_read_variable(e, &position);
        tn_emit_node(e, TN_OP_PHILOX, &(tn_philox_attrs){seed, stream, op->variant == NORMAL},
                     inputs, 2, outputs, 2, NULL);
    }
    tn_tfl_write_variable(e, &position, outputs[1]);
    return tn_tfl_cast(e, outputs[0], tn_tfl_output_dtype(op, 0));
}

const tfl_builtin tn_tfl_sampling[] = {
    TFL_BUILTIN(131, RFFT2D, lower_rfft2d, 0),
    TFL_BUILTIN(120, NON_MAX_SUPPRESSION_V4, lower_non_max_suppression, 5),
    TFL_BUILTIN(121, NON_MAX_SUPPRESSION_V5, lower_non_max_suppression, 6),
    TFL_BUILTIN(15, LSH_PROJECTION, lower_lsh_projection, 0),
    TFL_BUILTIN(148, RANDOM_UNIFORM, lower_random, UNIFORM),
    TFL_BUILTIN(146, RANDOM_STANDARD_NORMAL, lower_random, NORMAL),
    TFL_BUILTIN(149, MULTINOMIAL, lower_random, MULTINOMIAL),
    {0},
};
