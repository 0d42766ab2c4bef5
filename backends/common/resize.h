/* Where each output of a Resize comes from, one axis at a time. */
#ifndef TENON_COMMON_RESIZE_H
#define TENON_COMMON_RESIZE_H

#include "tenon/plugin.h"

typedef struct tn_resize_axis {
    const tn_resize_attrs *attrs;
    int64_t input, output; /* lengths */
    bool unchanged;        /* each output is the input at the same index */
    /* TensorFlow multiplies by the ratio of the lengths where ONNX divides by its inverse. The two
     * round differently in f32, which decides ties between neighbours. */
    bool multiplies;
    float scale;
    float scaled_length; /* the output's length before it was made whole */
    float start, end;    /* of the region, as fractions */
} tn_resize_axis;

/* Describes an axis of a Resize whose output is not empty. `inputs` has the node's inputs, with
 * full shapes and the contents of all but the first. */
tn_resize_axis tn_resize_resolve(const tn_node *node, const tn_value *const *inputs,
                                 const tn_shape *output, int32_t axis);

/* The place in the input that an output index maps to. It may lie beyond either end. */
float tn_resize_position(const tn_resize_axis *axis, int64_t index);

/* The input index for nearest interpolation; -1 if the output is to be the attribute `outside`. */
int64_t tn_resize_nearest(const tn_resize_axis *axis, int64_t index);

/* Consecutive input indices, all in bounds. There are none if the output is to be `outside`. */
typedef struct tn_resize_span {
    int64_t first, count;
} tn_resize_span;

/* At least the count of every span: 2 for linear and 4 for cubic, unless they antialias. */
int64_t tn_resize_max_taps(const tn_resize_axis *axis);

/* The inputs whose weighted sum is an output, in any mode. Fills `count` weights. */
tn_resize_span tn_resize_taps(const tn_resize_axis *axis, int64_t index, float *weights);

#endif
