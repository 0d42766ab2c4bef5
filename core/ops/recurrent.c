/* LSTM, GRU and RNN. Each lists its operands' shapes in terms of a few named sizes. */
#include "ops/layer.h"

typedef enum size_name {
    NO_AXIS,
    BATCH,
    FEATURES,
    UNITS,
    GATES,     /* the units of all the gates */
    PEEPHOLES, /* the units of three */
    STATE,     /* the elements of h */
    SIZE_COUNT,
} size_name;

typedef enum operand_role {
    PLAIN,
    WEIGHTS,
    INTEGER
} operand_role;

typedef struct operand {
    const char *name;
    uint8_t role;
    uint8_t sizes[2];
} operand;

/* From input 1 on. */
static const operand lstm_operands[] = {
    {"w", WEIGHTS, {GATES, FEATURES}},
    {"r", WEIGHTS, {GATES, STATE}},
    {"bias", PLAIN, {GATES}},
    {"h", PLAIN, {BATCH, STATE}},
    {"c", PLAIN, {BATCH, UNITS}},
    {"lengths", INTEGER, {BATCH}},
    {"peepholes", PLAIN, {PEEPHOLES}},
    {"norm scales", PLAIN, {GATES}},
    {"projection", WEIGHTS, {STATE, UNITS}},
    {"the projection's bias", PLAIN, {STATE}},
};
static const operand gru_operands[] = {
    {"w", WEIGHTS, {GATES, FEATURES}}, {"r", WEIGHTS, {GATES, STATE}},
    {"w's bias", PLAIN, {GATES}},      {"r's bias", PLAIN, {GATES}},
    {"h", PLAIN, {BATCH, STATE}},      {"lengths", INTEGER, {BATCH}},
};
static const operand rnn_operands[] = {
    {"w", WEIGHTS, {GATES, FEATURES}}, {"r", WEIGHTS, {GATES, STATE}}, {"bias", PLAIN, {GATES}},
    {"h", PLAIN, {BATCH, STATE}},      {"lengths", INTEGER, {BATCH}},
};

enum {
    LSTM_PROJECTION = 9,
    LSTM_PROJECTION_BIAS = 10
};

static tn_status check_type(const tn_configure *c, const operand *spec, const tn_value *value) {
    const int32_t rank = spec->sizes[1] == NO_AXIS ? 1 : 2;
    TN_TRY(tn_check_rank(c, spec->name, value, rank, rank));
    if (spec->role == INTEGER)
        return tn_check_integer(c, spec->name, value);
    if (spec->role == WEIGHTS)
        return tn_layer_check_weights(c, spec->name, value);
    return tn_check_dtype(c, spec->name, value, tn_in(c, 0)->dtype);
}

/* Also learns the sizes that were not known yet. */
static tn_status check_shape(const tn_configure *c, const operand *spec, const tn_value *value,
                             int64_t *sizes) {
    if (!value || !tn_has_rank(value))
        return TN_OK;
    const tn_shape expected = {value->shape.rank, {sizes[spec->sizes[0]], sizes[spec->sizes[1]]}};
    for (int32_t axis = 0; axis < expected.rank; axis++) {
        if (!tn_dims_agree(expected.dims[axis], tn_dim(value, axis)))
            return tn_invalid(c, "%s has shape %pS, but needs %pS", spec->name,
                              (const void *)&value->shape, (const void *)&expected);
        sizes[spec->sizes[axis]] = tn_layer_dim(expected.dims[axis], tn_dim(value, axis));
    }
    return TN_OK;
}

static tn_status configure_layer(const tn_configure *c, const operand *operands, int64_t gates,
                                 bool batch_major) {
    const tn_value *x = tn_in(c, 0), *projection = tn_in(c, LSTM_PROJECTION);
    for (size_t i = 0; i < c->node->output_count; i++)
        TN_TRY(tn_set_output(c, i, x->dtype, NULL));
    TN_TRY(tn_layer_check_float(c, "input", x));
    TN_TRY(tn_check_rank(c, "input", x, 3, 3));
    for (size_t i = 1; i < c->node->input_count; i++)
        TN_TRY(check_type(c, &operands[i - 1], tn_in(c, i)));

    const int64_t rows = tn_layer_dim(tn_dim(tn_in(c, 1), 0), tn_dim(tn_in(c, 2), 0));
    if (rows != TN_UNKNOWN && rows % gates != 0)
        return tn_invalid(c, "the weights have %lld rows, which %d gates do not divide",
                          (long long)rows, (int)gates);
    const int64_t units = rows == TN_UNKNOWN ? TN_UNKNOWN : rows / gates;
    int64_t sizes[SIZE_COUNT] = {
        [BATCH] = tn_dim(x, batch_major ? 0 : 1),
        [FEATURES] = tn_dim(x, 2),
        [UNITS] = units,
        [GATES] = rows,
        [PEEPHOLES] = rows == TN_UNKNOWN ? TN_UNKNOWN : rows - units,
        [STATE] = projection ? tn_dim(projection, 0) : units,
    };
    for (size_t i = 1; i < c->node->input_count; i++)
        TN_TRY(check_shape(c, &operands[i - 1], tn_in(c, i), sizes));

    tn_shape y = {3, {tn_dim(x, 0), tn_dim(x, 1), sizes[STATE]}};
    y.dims[batch_major ? 0 : 1] = sizes[BATCH];
    TN_TRY(tn_set_output(c, 0, x->dtype, &y));
    TN_TRY(tn_set_output(c, 1, x->dtype, &(tn_shape){2, {sizes[BATCH], sizes[STATE]}}));
    return tn_set_output(c, 2, x->dtype, &(tn_shape){2, {sizes[BATCH], sizes[UNITS]}});
}

static tn_status configure_lstm(const tn_configure *c) {
    const tn_lstm_attrs *attrs = c->node->attrs;
    TN_TRY(configure_layer(c, lstm_operands, 4, attrs->batch_major));
    if (tn_in(c, LSTM_PROJECTION_BIAS) && !tn_in(c, LSTM_PROJECTION))
        return tn_invalid(c, "has a projection's bias, but no projection");
    return TN_OK;
}

static tn_status configure_gru(const tn_configure *c) {
    const tn_gru_attrs *attrs = c->node->attrs;
    return configure_layer(c, gru_operands, 3, attrs->batch_major);
}

static tn_status configure_rnn(const tn_configure *c) {
    const tn_rnn_attrs *attrs = c->node->attrs;
    return configure_layer(c, rnn_operands, 1, attrs->batch_major);
}

const tn_configure_row tn_recurrent_rows[] = {
    TN_CONFIGURE(LSTM, configure_lstm),
    TN_CONFIGURE(GRU, configure_gru),
    TN_CONFIGURE(RNN, configure_rnn),
    {0},
};
