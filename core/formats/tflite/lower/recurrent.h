/* What the lowerings of plain recurrent layers and of LSTMs share. */
#ifndef TENON_FORMATS_TFLITE_LOWER_RECURRENT_H
#define TENON_FORMATS_TFLITE_LOWER_RECURRENT_H

#include "formats/tflite/lowering.h"

/* The function that the fused activation in that slot names. */
tn_gate_function tn_tfl_gate_function(const tfl_operator *op, uint32_t slot);

/* A state input as [batch, units], where the units are the length of `axis` of input `weights`. */
tn_value *tn_tfl_state(const tfl_operator *op, size_t index, size_t weights, int32_t axis);

/* A bidirectional layer may have a second input. If that has weights, both directions read both
 * inputs, side by side. If not, it is what the backward direction reads. */
tn_value *tn_tfl_direction_input(const tfl_operator *op, size_t second_input, bool has_weights,
                                 bool backward);

/* The weights of two inputs that are side by side, as one f32 matrix. */
tn_value *tn_tfl_join_weights(tn_emitter *e, tn_value *first, tn_value *second);

/* Gives a bidirectional layer its two outputs, or one that merges them. */
tn_value *tn_tfl_both_directions(const tfl_operator *op, tn_value *const *y, bool merged);

#endif
