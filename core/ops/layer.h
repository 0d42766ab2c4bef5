/* Checks that the layers of a network share. As in configure.h, an absent operand passes. */
#ifndef TENON_OPS_LAYER_H
#define TENON_OPS_LAYER_H

#include "ops/configure.h"

/* The better known of two dimensions that agree. */
static inline int64_t tn_layer_dim(int64_t a, int64_t b) {
    return a == TN_UNKNOWN ? b : a;
}

/* That the value is plain, or has one scale. */
tn_status tn_layer_check_one_scale(const tn_configure *c, const char *what, const tn_value *value);

/* That the value is of a float type. */
tn_status tn_layer_check_float(const tn_configure *c, const char *what, const tn_value *value);

/* That the value has `count` elements, or one if `may_be_single`. `count` may be unknown. */
tn_status tn_layer_check_length(const tn_configure *c, const char *what, const tn_value *value,
                                int64_t count, bool may_be_single);

/* That the value broadcasts to `shape`, without making it larger. */
tn_status tn_layer_check_spreads(const tn_configure *c, const char *what, const tn_value *value,
                                 const tn_shape *shape);

/* That weights suit a plain input 0: they have its type, or they are hybrid. */
tn_status tn_layer_check_weights(const tn_configure *c, const char *what, const tn_value *weights);

/* That (input, weights, bias?) and the output are in the plain, the quantized or the hybrid form.
 * Sets the output's element type. `channel_axis` is the weights' axis of output channels, the only
 * one along which the quantized form's scales may vary; TN_UNKNOWN if there is none. */
tn_status tn_layer_check_form(const tn_configure *c, const char *what, int32_t channel_axis);

/* That this operand of an integer product is plain i8 or u8, as is its zero point, two inputs on.
 */
tn_status tn_layer_check_bytes(const tn_configure *c, const char *what, size_t index);

tn_status tn_layer_check_a_bits(const tn_configure *c, int64_t bits);

#endif
