/* Sums of products: Conv, ConvTranspose, MatMul and their integer forms. Output channels are the
 * outermost loop, so that each one's multiplier is worked out once and needs no memory. */
#include "common/quant/requantizer.h"
#include "common/weights.h"
#include "interpreter/quantized/kernels.h"

/* Evenly spaced elements of a value, each less a zero point. */
typedef struct series {
    const tn_value *value;
    size_t first, stride;
    int32_t zero_point;
} series;

static int64_t dot(const series *a, const series *b, size_t count) {
    const tn_dtype a_type = a->value->dtype;
    const tn_dtype b_type = b->value->dtype;
    int64_t sum = 0;
    if ((a_type != TN_I8 && a_type != TN_U8) || (b_type != TN_I8 && b_type != TN_U8)) {
        for (size_t i = 0; i < count; i++)
            sum += (int64_t)(tn_stored(a->value, a->first + i * a->stride) - a->zero_point) *
                   (tn_stored(b->value, b->first + i * b->stride) - b->zero_point);
        return sum;
    }
    /* Flipping the top bit of an i8 gives it plus 128, so one loop serves all bytes. */
    const int32_t a_flip = a_type == TN_I8 ? 128 : 0;
    const int32_t b_flip = b_type == TN_I8 ? 128 : 0;
    const uint8_t *a_bytes = a->value->data;
    const uint8_t *b_bytes = b->value->data;
    for (size_t i = 0; i < count; i++)
        sum += ((a_bytes[a->first + i * a->stride] ^ a_flip) - (a->zero_point + a_flip)) *
               ((b_bytes[b->first + i * b->stride] ^ b_flip) - (b->zero_point + b_flip));
    return sum;
}

static int32_t zero_point_of(const tn_value *zero_points, int64_t line) {
    return zero_points ? tn_stored(zero_points, (size_t)line % tn_value_count(zero_points)) : 0;
}

/* Wraps, since a bias can be any number. */
static int64_t add_bias(int64_t sum, int64_t bias) {
    return (int64_t)((uint64_t)sum + (uint64_t)bias);
}

/* One output channel of a convolution, over one image. */
typedef struct plane {
    tn_window window;
    tn_filter filter;
    bool transposed;
    size_t channels;       /* of the input */
    series input, weights; /* at the first pixel and the first tap */
} plane;

/* The input index that a tap of this output reads; negative if there is none. */
static int64_t source_of(const plane *p, size_t axis_index, int64_t output, int64_t tap) {
    const tn_window_axis *axis = &p->window.axes[axis_index];
    int64_t index = output * axis->stride + tap * axis->dilation - axis->before;
    if (p->transposed) {
        index = output + axis->before - tap * axis->dilation;
        index = index % axis->stride == 0 ? index / axis->stride : -1;
    }
    return index < axis->input ? index : -1;
}

static int64_t window_sum(const plane *p, const int64_t at[TN_MAX_SPATIAL]) {
    const tn_window_axis *axes = p->window.axes;
    series input = p->input;
    series weights = p->weights;
    int64_t sum = 0;
    for (int64_t i = 0; i < axes[0].kernel; i++) {
        const int64_t z = source_of(p, 0, at[0], i);
        for (int64_t j = 0; z >= 0 && j < axes[1].kernel; j++) {
            const int64_t y = source_of(p, 1, at[1], j);
            for (int64_t l = 0; y >= 0 && l < axes[2].kernel; l++) {
                const int64_t x = source_of(p, 2, at[2], l);
                if (x < 0)
                    continue;
                const int64_t pixel = (z * axes[1].input + y) * axes[2].input + x;
                const int64_t tap = (i * axes[1].kernel + j) * axes[2].kernel + l;
                input.first = p->input.first + (size_t)pixel * p->channels;
                weights.first = p->weights.first + (size_t)(tap * p->filter.tap_stride);
                sum += dot(&input, &weights, (size_t)p->filter.inputs);
            }
        }
    }
    return sum;
}

tn_status tn_quantized_conv(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    const tn_value *weights = k->inputs[1];
    const bool takes_zero_points = k->node->op == TN_OP_CONV_INTEGER;
    const tn_value *biases = takes_zero_points ? NULL : tn_kernel_input(k, 2);
    tn_value *y = k->outputs[0];
    const tn_requantizer requantizer = tn_requantizer_of(k->node);
    plane p = {
        .window = tn_window_resolve(k->node, &x->shape, &weights->shape, &y->shape),
        .filter = tn_filter_resolve(k->attrs, &weights->shape),
        .transposed = k->node->op == TN_OP_CONV_TRANSPOSE,
        .channels = (size_t)x->shape.dims[x->shape.rank - 1],
        .input = {x, 0, 1,
                  takes_zero_points ? zero_point_of(tn_kernel_input(k, 2), 0)
                                    : requantizer.input.zero_point},
    };
    const tn_window_axis *axes = p.window.axes;
    const size_t image = (size_t)(axes[0].input * axes[1].input * axes[2].input) * p.channels;
    const size_t channels = (size_t)y->shape.dims[y->shape.rank - 1];
    int64_t work = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        const tn_channel_scale scale = tn_requantizer_channel(&requantizer, channel);
        const int64_t bias = biases ? tn_value_integer(biases, channel) : 0;
        const size_t group = channel / (size_t)p.filter.outputs;
        const size_t first = group * (size_t)p.filter.group_stride +
                             channel % (size_t)p.filter.outputs * (size_t)p.filter.output_stride;
        const int32_t zero_point = takes_zero_points
                                       ? zero_point_of(tn_kernel_input(k, 3), (int64_t)channel)
                                       : scale.weight_zero_point;
        p.weights = (series){weights, first, (size_t)p.filter.input_stride, zero_point};
        size_t to = channel;
        int64_t at[TN_MAX_SPATIAL];
        for (size_t batch = 0; batch < (size_t)y->shape.dims[0]; batch++) {
            p.input.first = batch * image + group * (size_t)p.filter.inputs;
            for (at[0] = 0; at[0] < axes[0].output; at[0]++)
                for (at[1] = 0; at[1] < axes[1].output; at[1]++)
                    for (at[2] = 0; at[2] < axes[2].output; at[2]++, to += channels) {
                        const int64_t sum = add_bias(window_sum(&p, at), bias);
                        tn_store(y, to, tn_requantize(&requantizer, &scale, sum));
                        TN_TRY(tn_pace(k, &work, p.filter.taps * p.filter.inputs));
                    }
        }
    }
    return TN_OK;
}

static series row_of(const tn_product *p, const tn_value *a, int64_t batch, int64_t row) {
    return (series){a, (size_t)(tn_product_a_offset(p, batch) + row * p->a_row_stride),
                    (size_t)p->a_depth_stride, 0};
}

static series column_of(const tn_product *p, const tn_value *b, int64_t batch, int64_t column) {
    return (series){b, (size_t)(tn_product_b_offset(p, batch) + column * p->b_column_stride),
                    (size_t)p->b_depth_stride, 0};
}

tn_status tn_quantized_mat_mul(const tn_kernel_call *k) {
    const tn_value *biases = tn_kernel_input(k, 2);
    const tn_requantizer requantizer = tn_requantizer_of(k->node);
    const tn_product p = tn_product_resolve(k->node, &k->inputs[0]->shape, &k->inputs[1]->shape);
    for (int64_t column = 0; column < p.columns; column++) {
        const tn_channel_scale scale = tn_requantizer_channel(&requantizer, (size_t)column);
        const int64_t bias = biases ? tn_value_integer(biases, (size_t)column) : 0;
        for (int64_t batch = 0; batch < p.batches; batch++) {
            series b = column_of(&p, k->inputs[1], batch, column);
            b.zero_point = scale.weight_zero_point;
            for (int64_t row = 0; row < p.rows; row++) {
                series a = row_of(&p, k->inputs[0], batch, row);
                a.zero_point = requantizer.input.zero_point;
                const int64_t sum = add_bias(dot(&a, &b, (size_t)p.depth), bias);
                tn_store(k->outputs[0], (size_t)((batch * p.rows + row) * p.columns + column),
                         tn_requantize(&requantizer, &scale, sum));
            }
        }
        TN_TRY(k->call->host->step_done(k->call, NULL, k->err));
    }
    return TN_OK;
}

tn_status tn_quantized_mat_mul_integer(const tn_kernel_call *k) {
    const tn_product p = tn_product_resolve(k->node, &k->inputs[0]->shape, &k->inputs[1]->shape);
    int32_t *to = k->outputs[0]->data;
    for (int64_t batch = 0; batch < p.batches; batch++) {
        for (int64_t row = 0; row < p.rows; row++) {
            series a = row_of(&p, k->inputs[0], batch, row);
            a.zero_point = zero_point_of(tn_kernel_input(k, 2), row);
            for (int64_t column = 0; column < p.columns; column++) {
                series b = column_of(&p, k->inputs[1], batch, column);
                b.zero_point = zero_point_of(tn_kernel_input(k, 3), column);
                *to++ = (int32_t)(uint32_t)dot(&a, &b, (size_t)p.depth);
            }
            TN_TRY(k->call->host->step_done(k->call, NULL, k->err));
        }
    }
    return TN_OK;
}
