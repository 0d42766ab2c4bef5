/* One direction of an LSTM, a GRU or an RNN. */
#ifndef TENON_ONNX_LOWER_RECURRENT_H
#define TENON_ONNX_LOWER_RECURRENT_H

#include "formats/onnx/lower/shared.h"

/* All operands but the first three may be NULL. */
typedef struct tn_onnx_direction {
    tn_op op;
    bool reverse, batch_major;
    bool variation; /* an LSTM's input_forget, or a GRU's linear_before_reset */
    float clip;
    tn_onnx_activation functions[3]; /* as many as the operator has */
    tn_value *x, *weights, *recurrence;
    tn_value *input_bias, *hidden_bias, *lengths, *hidden, *cell, *peepholes;
    tn_value *out[3];
} tn_onnx_direction;

/* Fills `out` by a loop over time, for activations that Tenon's recurrent operators lack. */
void tn_onnx_spell_direction(tn_onnx_reader *reader, tn_onnx_direction *d);

#endif
