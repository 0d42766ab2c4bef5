/* STABLEHLO_RNG_BIT_GENERATOR: the counter-based generators of Salmon and others (2011), spelled
 * as integer arithmetic on all the counters at once. */
#include "formats/tflite/lowering.h"

static tn_value *bits_as(tn_emitter *e, tn_value *x, tn_dtype dtype) {
    return TN_EMIT(e, BITCAST, &(tn_cast_attrs){dtype}, x);
}

/* The low and the high half of a column of u64, as columns of u32. */
static void split_words(tn_emitter *e, tn_value *x, tn_value *words[2]) {
    tn_value *pairs = TN_EMIT(e, RESHAPE, NULL, bits_as(e, x, TN_U32), TFL_INTS(e, -1, 2));
    for (int i = 0; i < 2; i++)
        words[i] = tn_tfl_slice(e, pairs, 1, i, i + 1);
}

/* Threefry 2x32, in 20 rounds. */
static void threefry(tn_emitter *e, tn_value *const key[2], tn_value *x[2]) {
    static const uint8_t turns[] = {13, 15, 26, 6, 17, 29, 16, 24};
    tn_value *const keys[] = {
        key[0], key[1], TFL_BY_NUMBER(e, XOR, TN_EMIT(e, XOR, NULL, key[0], key[1]), 0x1bd11bda)};
    for (int round = 0;; round++) {
        if (round % 4 == 0) {
            const int given = round / 4;
            x[0] = TN_EMIT(e, ADD, NULL, x[0], keys[given % 3]);
            x[1] = TN_EMIT(e, ADD, NULL, x[1], TFL_BY_NUMBER(e, ADD, keys[(given + 1) % 3], given));
        }
        if (round == 20)
            return;
        x[0] = TN_EMIT(e, ADD, NULL, x[0], x[1]);
        tn_value *left = TFL_BY_NUMBER(e, SHIFT_LEFT, x[1], turns[round % 8]);
        tn_value *right = TFL_BY_NUMBER(e, SHIFT_RIGHT, x[1], 32 - turns[round % 8]);
        x[1] = TN_EMIT(e, XOR, NULL, TN_EMIT(e, OR, NULL, left, right), x[0]);
    }
}

/* Philox 4x32, in 10 rounds. */
static void philox(tn_emitter *e, tn_value *key[2], tn_value *x[4]) {
    static const uint32_t factors[] = {0xd2511f53, 0xcd9e8d57}, bumps[] = {0x9e3779b9, 0xbb67ae85};
    for (int round = 0; round < 10; round++) {
        tn_value *products[2][2];
        for (size_t i = 0; i < 2; i++)
            split_words(e, TFL_BY_NUMBER(e, MUL, tn_tfl_cast(e, x[2 * i], TN_U64), factors[i]),
                        products[1 - i]);
        for (size_t i = 0; i < 2; i++) {
            x[2 * i] =
                TN_EMIT(e, XOR, NULL, TN_EMIT(e, XOR, NULL, products[i][1], x[2 * i + 1]), key[i]);
            x[2 * i + 1] = products[i][0];
            key[i] = TFL_BY_NUMBER(e, ADD, key[i], bumps[i]);
        }
    }
}

/* (u64 [the key, the counter, Philox's upper counter?]) -> (the next state, bits) */
tn_value *tn_tfl_lower_random_bits(const tfl_operator *op) {
    enum {
        DEFAULT,
        PHILOX,
        THREEFRY
    };
    tn_emitter *e = op->e;
    const int32_t algorithm = tn_tfl_byte(op, 0);
    const int64_t length = (int64_t)tn_tfl_list_length(op, 0, algorithm == THREEFRY ? 2 : 3);
    const tn_type type = tn_tfl_output_type(op, 1);
    const int64_t count = tn_shape_count(&type.shape), size = (int64_t)tn_dtype_size(type.dtype);
    tn_value *state = tn_tfl_input(op, 0);
    if (algorithm < DEFAULT || algorithm > THREEFRY)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "algorithm %d is not supported",
                           (int)algorithm);
    if (state->dtype != TN_U64 || length < 2 || count < 0 || count > INT32_MAX || size < 4 ||
        !tn_dtype_is_integer(type.dtype))
        return tn_tfl_fail(op, TN_ERROR_MODEL,
                           "it must make integers of 32 or 64 bits, in a full shape, from a state "
                           "of two or three u64");
    const size_t width = algorithm == THREEFRY ? 2 : 4;
    const int64_t words = count * size / 4, blocks = (words + (int64_t)width - 1) / (int64_t)width;
    tn_value *parts[3], *key[2], *x[4];
    for (int64_t i = 0; i < 3; i++)
        parts[i] = tn_tfl_slice(e, state, 0, i % length, i % length + 1);
    tn_value *steps = tn_tfl_count_to(e, tn_emit_scalar(e, TN_I64, (double)blocks));
    split_words(e, parts[0], key);
    split_words(e, TN_EMIT(e, ADD, NULL, parts[1], tn_tfl_cast(e, steps, TN_U64)), x);
    if (algorithm == THREEFRY) {
        threefry(e, key, x);
    } else {
        split_words(e, parts[2], x + 2);
        philox(e, key, x);
    }
    tn_value *bits = tn_emit(e, TN_OP_CONCAT, &(tn_axis_attrs){1}, NULL, x, width);
    bits = tn_tfl_slice(e, TN_EMIT(e, RESHAPE, NULL, bits, TFL_INTS(e, -1)), 0, 0, words);
    if (size == 8)
        bits = TN_EMIT(e, RESHAPE, NULL, bits, TFL_INTS(e, count, 2));
    tn_tfl_set_output(op, 1,
                      TN_EMIT(e, RESHAPE, NULL, bits_as(e, bits, type.dtype),
                              tn_tfl_ints(e, type.shape.dims, (size_t)type.shape.rank)));
    parts[1] = TFL_BY_NUMBER(e, ADD, parts[1], (double)blocks);
    return tn_emit(e, TN_OP_CONCAT, NULL, NULL, parts, (size_t)length);
}
