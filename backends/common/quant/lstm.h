/* The scales and bounds of an IntegerLSTM, and its layer normalization. A gate's sum has 3 integer
 * bits in 16, and its result has none. */
#ifndef TENON_COMMON_QUANT_LSTM_H
#define TENON_COMMON_QUANT_LSTM_H

#include "common/quant/affine.h"

enum {
    TN_LSTM_INPUT_GATE,
    TN_LSTM_FORGET_GATE,
    TN_LSTM_CELL_GATE,
    TN_LSTM_OUTPUT_GATE,
    TN_LSTM_GATES
};

enum {
    TN_LSTM_GATE_INTEGER_BITS = 3,
    TN_LSTM_GATE_FRACTION_BITS = 12
};

/* The node's inputs. */
enum {
    TN_LSTM_WEIGHTS = 1,
    TN_LSTM_RECURRENT_WEIGHTS = 5,
    TN_LSTM_PEEPHOLES = 9,
    TN_LSTM_BIASES = 12,
    TN_LSTM_PROJECTION = 16,
    TN_LSTM_PROJECTION_BIAS = 17,
    TN_LSTM_HIDDEN = 18,
    TN_LSTM_CELL = 19,
    TN_LSTM_NORM_SCALES = 20,
};

/* All zeros for an input gate that is 1 - forget. With norm scales, the bias follows the norm. */
typedef struct tn_lstm_gate {
    const tn_value *weights, *recurrent_weights, *peephole, *bias, *norm_scales;
    tn_multiplier from_input, from_hidden, from_cell;
} tn_lstm_gate;

typedef struct tn_lstm_bounds {
    int32_t min, max;
} tn_lstm_bounds;

typedef struct tn_integer_lstm {
    tn_lstm_gate gates[TN_LSTM_GATES];
    const tn_value *projection, *projection_bias;
    bool is_wide;                 /* x and h have 16 bits, and sums 64 */
    int32_t cell_exponent;        /* of its scale */
    tn_affine state, unprojected; /* h, and h before any projection */
    tn_multiplier to_unprojected, to_state;
    tn_lstm_bounds cell_bounds, projection_bounds;
} tn_integer_lstm;

/* `inputs` are the node's own, or those of a run. */
tn_integer_lstm tn_integer_lstm_of(const tn_node *node, const tn_value *const *inputs);

/* Rescales a sum of products, with its bias. */
static inline int32_t tn_lstm_rescale(const tn_integer_lstm *lstm, uint64_t sum, tn_multiplier m) {
    return lstm->is_wide ? tn_rescale_wide((int64_t)sum, m) : tn_rescale((int32_t)(uint32_t)sum, m);
}

/* An element of h, from the projection's sum. */
static inline int32_t tn_lstm_project(const tn_integer_lstm *lstm, uint64_t sum) {
    return tn_saturate(tn_affine_offset(&lstm->state, tn_lstm_rescale(lstm, sum, lstm->to_state)),
                       lstm->projection_bounds.min, lstm->projection_bounds.max);
}

/* In place, for a gate with norm scales. `count` is not 0. */
void tn_lstm_normalize(const tn_lstm_gate *gate, int16_t *sums, size_t count);

#endif
