/* The operators that only Circle has. */
#include "formats/tflite/lowering.h"

/* (x, scale, bias). Channels come last at rank 4, and second at rank 3. */
static tn_value *lower_instance_norm(const tfl_operator *op) {
    enum {
        EPSILON,
        ACTIVATION
    };
    tn_emitter *e = op->e;
    const tn_group_norm_attrs attrs = {0, tn_tfl_float(op, EPSILON)};
    tn_value *swap = tn_tfl_input_shape(op, 0).rank == 3 ? TFL_INTS(e, 0, 2, 1) : NULL;
    tn_value *x = tn_tfl_input(op, 0), *scale = tn_tfl_optional(op, 1);
    if (swap)
        x = TN_EMIT(e, TRANSPOSE, NULL, x, swap);
    x = TN_EMIT(e, GROUP_NORM, &attrs, x, scale, tn_tfl_optional(op, 2));
    if (swap)
        x = TN_EMIT(e, TRANSPOSE, NULL, x, swap);
    return tn_tfl_activate(op, ACTIVATION, x);
}

static tn_value *lower_rms_norm(const tfl_operator *op) {
    const tn_norm_attrs attrs = {-1, tn_tfl_float(op, 0)};
    tn_value *x = tn_tfl_input(op, 0), *scale = tn_tfl_optional(op, 1);
    return TN_EMIT(op->e, RMS_NORM, &attrs, x, scale, tn_tfl_optional(op, 2));
}

/* Rotates each element of the first half of the last axis with its partner in the second. */
static tn_value *rotate(tn_emitter *e, tn_value *x, tn_value *sines, tn_value *cosines) {
    const tn_axis_attrs last = {-1};
    tn_value *halves[2];
    tn_emit_node(e, TN_OP_SPLIT, &last, &x, 1, halves, 2, NULL);
    tn_value *turned = TN_EMIT(e, CONCAT, &last, TN_EMIT(e, NEG, NULL, halves[1]), halves[0]);
    turned = TN_EMIT(e, MUL, NULL, turned, sines);
    return TN_EMIT(e, ADD, NULL, TN_EMIT(e, MUL, NULL, x, cosines), turned);
}

/* (x, sines, cosines) */
static tn_value *lower_rope(const tfl_operator *op) {
    if (tn_tfl_int(op, 0, 0) != 0)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "only the GPT_NEOX mode is supported");
    tn_value *x = tn_tfl_input(op, 0), *sines = tn_tfl_input(op, 1);
    return rotate(op->e, x, sines, tn_tfl_input(op, 2));
}

/* (x, w, its bias, r, its bias, state) -> the last state. Circle ignores the options. */
static tn_value *lower_gru(const tfl_operator *op) {
    for (uint32_t slot = 0; slot < 3; slot++)
        tn_tfl_dismiss(op, slot);
    static const uint8_t sources[] = {0, 1, 3, 2, 4};
    tn_emitter *e = op->e;
    tn_value *inputs[6], *outputs[2], *state = tn_tfl_input(op, 5);
    for (size_t i = 0; i < TN_LENGTH(sources); i++)
        inputs[i] = i < 3 ? tn_tfl_input(op, sources[i]) : tn_tfl_optional(op, sources[i]);
    const tn_shape shape = tn_tfl_input_shape(op, 3);
    inputs[5] = TN_EMIT(e, RESHAPE, NULL, state, TFL_INTS(e, -1, shape.dims[1]));
    tn_emit_node(e, TN_OP_GRU, &(tn_gru_attrs){.reset_after = true}, inputs, 6, outputs, 2, NULL);
    return TN_EMIT(e, RESHAPE, NULL, outputs[1], TN_EMIT(e, SHAPE, NULL, state));
}

enum {
    QUERY = 1,
    KEY,
    VALUE,
    OUTPUT,
    COSINES,
    SINES,
    MASK,
    KEY_CACHE,
    VALUE_CACHE,
    POSITION
};

static tn_value *project(const tfl_operator *op, tn_value *x, size_t weights) {
    return TN_EMIT(op->e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, x,
                   tn_tfl_weights(op, tn_tfl_input(op, weights), x));
}

/* Writes this token's row into a cache [1, tokens, heads, depth], and gives the whole. */
static tn_value *remember(const tfl_operator *op, size_t cache, tn_value *row, tn_value *starts) {
    tn_value *updated = TN_EMIT(op->e, UPDATE_SLICE, NULL, tn_tfl_input(op, cache), row, starts);
    tn_tfl_update_input(op, cache, updated);
    return updated;
}

/* One token of self-attention. */
static tn_value *lower_attention(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const tn_shape cache = tn_tfl_input_shape(op, KEY_CACHE);
    if (cache.rank != 4)
        return tn_tfl_fail(op, TN_ERROR_MODEL, "the key cache must have rank 4");
    tn_value *x = tn_tfl_input(op, 0), *heads[VALUE + 1];
    tn_value *sines = tn_tfl_input(op, SINES), *cosines = tn_tfl_input(op, COSINES);
    for (size_t i = QUERY; i <= VALUE; i++) {
        tn_value *projected = project(op, x, i);
        heads[i] = TN_EMIT(e, RESHAPE, NULL, projected, TFL_INTS(e, 1, 1, -1, cache.dims[3]));
        if (i != VALUE)
            heads[i] = rotate(e, heads[i], sines, cosines);
    }
    tn_value *position = tn_tfl_cast(e, tn_tfl_input(op, POSITION), TN_I64);
    position = TN_EMIT(e, RESHAPE, NULL, position, TFL_INTS(e, 1));
    tn_value *starts = TN_EMIT(e, MUL, NULL, position, TFL_INTS(e, 0, 1, 0, 0));
    tn_value *keys = remember(op, KEY_CACHE, heads[KEY], starts);
    tn_value *values = remember(op, VALUE_CACHE, heads[VALUE], starts);
    tn_value *y = TN_EMIT(e, ATTENTION, &(tn_attention_attrs){.heads_inside = true}, heads[QUERY],
                          keys, values, tn_tfl_optional(op, MASK));
    return project(op, TN_EMIT(e, RESHAPE, NULL, y, TFL_INTS(e, 1, 1, -1)), OUTPUT);
}

const tfl_builtin tn_tfl_circle[] = {
    TFL_BUILTIN(-2, INSTANCE_NORM, lower_instance_norm, 0),
    TFL_BUILTIN(-5, GRU, lower_gru, 0),
    TFL_BUILTIN(-6, RMS_NORM, lower_rms_norm, 0),
    TFL_BUILTIN(-7, ROPE, lower_rope, 0),
    TFL_BUILTIN(BUILTIN_CIRCLE_ATTENTION, ATTENTION, lower_attention, 0),
    {0},
};
