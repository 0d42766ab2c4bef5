/* ONNX spells a quantized operator as Quantize(op(Dequantize(x)...)). This makes one node of that.
 * TensorFlow Lite's own Quantize nodes round otherwise, and are left as they are. */
#include "base/number.h"
#include "passes/rules.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_MOVES = 6
};

static int bits_of(const tn_value *value) {
    return value && value->quant ? tn_dtype_describe(value->dtype)->bits : 0;
}

static bool is_activation(const tn_value *value) {
    return (bits_of(value) == 8 || bits_of(value) == 16) && !tn_has_many_scales(value) &&
           value->quant->scales[0] > 0;
}

/* Whether it only picks among its input's elements, so that it commutes with Dequantize. */
static bool only_moves(const tn_node *node) {
    switch (node->op) {
    case TN_OP_RESHAPE:
    case TN_OP_SQUEEZE:
    case TN_OP_UNSQUEEZE:
    case TN_OP_TRANSPOSE:
    case TN_OP_SLICE:
    case TN_OP_SPLIT:
    case TN_OP_TILE:
    case TN_OP_EXPAND:
    case TN_OP_GATHER:
    case TN_OP_DEPTH_TO_SPACE:
    case TN_OP_SPACE_TO_DEPTH:
        return true;
    case TN_OP_PAD: {
        double filling = 0;
        return !tn_node_input(node, 2) ||
               (tn_read_scalar(node->inputs[2], &filling) && filling == 0);
    }
    case TN_OP_POOL:
        return ((const tn_pool_attrs *)node->attrs)->kind == TN_POOL_MAX &&
               node->output_count == 1 && tn_activation_of(node) == TN_ACTIVATION_NONE;
    case TN_OP_RESIZE: {
        const tn_resize_attrs *attrs = node->attrs;
        return attrs->mode == TN_RESIZE_NEAREST && attrs->coordinates != TN_COORDINATES_CROP;
    }
    default:
        return false;
    }
}

/* The quantized value that this one is the real form of; NULL if there is none. Data movement
 * since the Dequantize is repeated on the integers. */
static tn_value *emit_quantized_form(tn_rewriter *r, tn_value *value, int moves) {
    const tn_node *node = tn_source(value);
    if (value->quant || tn_dequantized(value))
        return value->quant ? value : tn_dequantized(value);
    if (!node || moves == 0 || !only_moves(node))
        return NULL;
    tn_value *x = emit_quantized_form(r, node->inputs[0], moves - 1);
    tn_value **inputs = is_activation(x) ? tn_copy_inputs(r, node) : NULL;
    tn_value **outputs = inputs ? tn_emit_alloc(&r->e, node->output_count, sizeof *outputs) : NULL;
    if (!outputs)
        return NULL;
    inputs[0] = x;
    tn_stamp(r, node);
    r->e.rounding = TN_ROUNDING_HALF_EVEN;
    tn_emit_node(&r->e, node->op, node->attrs, inputs,
                 node->op == TN_OP_PAD ? 2 : node->input_count, outputs, node->output_count, NULL);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] == value)
            return outputs[i];
    return NULL;
}

/* The most that the products of one output channel can add to its bias, judged by their number. */
static double reach_by_depth(const tn_node *node, const tn_value *weights) {
    const tn_shape *shape = &weights->shape, *result = &node->outputs[0]->shape;
    const int64_t count = tn_shape_count(shape);
    int64_t depth = TN_UNKNOWN;
    if (node->op != TN_OP_MAT_MUL && count > 0 && result->rank > 0)
        depth = count / result->dims[result->rank - 1];
    else if (node->op == TN_OP_MAT_MUL && shape->rank > 0)
        depth = shape->dims[shape->rank == 1 || ((const tn_mat_mul_attrs *)node->attrs)->transpose_b
                                ? shape->rank - 1
                                : shape->rank - 2];
    return depth < 0 ? 1 << 30 : (double)depth * UINT8_MAX * UINT8_MAX;
}

/* The same, judged by the weights themselves, which takes longer. */
static double reach_by_weights(const tn_node *node, const tn_value *weights, int64_t channel) {
    const int64_t count = tn_shape_count(&weights->shape);
    if (!tn_is_constant(weights) || weights->shape.rank < 2 || count == 0)
        return INT32_MAX;
    const tn_channel_map map = tn_map_channels(node, &weights->shape);
    const int32_t zero = tn_zero_point(weights->quant, (size_t)channel % weights->quant->count);
    const int64_t group = channel / map.count * map.group_stride;
    int64_t sum = 0;
    for (int64_t at = group + channel % map.count * map.stride; at < group + map.group_stride;
         at += map.stride * map.count)
        for (int64_t i = 0; i < map.stride; i++)
            sum += llabs(tn_value_integer(weights, (size_t)(at + i)) - zero);
    return (double)sum * UINT8_MAX;
}

/* The largest bias with which a channel's sum cannot wrap; negative if it can without any. The
 * answer may be too low, as long as `wanted` is within it. Sums of 16-bit inputs have 64 bits. */
static double room_for_bias(const tn_node *node, tn_value *const *inputs, int64_t channel,
                            double wanted) {
    if (bits_of(inputs[0]) == 16)
        return 0x1p46;
    const double room = INT32_MAX - 1 - reach_by_depth(node, inputs[1]);
    return wanted <= room ? room : INT32_MAX - 1 - reach_by_weights(node, inputs[1], channel);
}

static bool sums_fit(const tn_node *node, tn_value *const *inputs) {
    const tn_shape *result = &node->outputs[0]->shape;
    const bool each = tn_is_constant(inputs[1]) && tn_value_count(inputs[1]) > 0 &&
                      inputs[1]->shape.rank >= 2 && result->rank > 0;
    for (int64_t i = 0; i < (each ? result->dims[result->rank - 1] : 1); i++)
        if (room_for_bias(node, inputs, i, 0) < 0)
            return false;
    return true;
}

/* The bias as integers, at the product of the scales. NULL if it is not constant, or if that would
 * move it by half a step of the output: its own steps can be coarser than those, and a channel that
 * training has switched off has tiny weights, and so a bias too large for the sum. */
static tn_value *emit_integer_bias(tn_rewriter *r, const tn_node *node, tn_value *const *inputs,
                                   float output_scale) {
    const tn_value *stored = tn_dequantized(inputs[2]) ? tn_dequantized(inputs[2]) : inputs[2];
    const tn_quantization *weights = inputs[1]->quant;
    if (!tn_is_constant(stored) || stored->shape.rank != 1 ||
        (stored->quant && stored->quant->block_size != 0))
        return NULL;
    const size_t count = tn_value_count(stored);
    if (weights->count != 1 && weights->count != count)
        return NULL;
    const tn_type type = {.dtype = bits_of(inputs[0]) == 16 ? TN_I64 : TN_I32,
                          .shape = stored->shape};
    tn_value *result = tn_emit_new_constant(&r->e, &type);
    for (size_t i = 0; i < count && r->e.status == TN_OK; i++) {
        double real = tn_load_number(stored->dtype, stored->data, i);
        if (stored->quant) {
            const size_t at = i % stored->quant->count;
            real = (real - tn_zero_point(stored->quant, at)) * stored->quant->scales[at];
        }
        const float unit = inputs[0]->quant->scales[0] * weights->scales[i % weights->count];
        const double wanted = real == 0 ? 0 : round(real / unit);
        const double room = room_for_bias(node, inputs, (int64_t)i, fabs(wanted));
        const double steps = fmax(-room, fmin(wanted, room));
        if (room < 0 || !(fabs(steps * unit - real) < 0.5 * output_scale))
            return NULL;
        tn_store_integer(type.dtype, result->data, i, (int64_t)steps);
    }
    return result;
}

/* Whether the weights have one scale, or one for each output channel. */
static bool scales_follow_outputs(const tn_node *node, const tn_value *weights) {
    const int32_t rank = weights->shape.rank;
    if (!tn_has_many_scales(weights))
        return true;
    if (weights->quant->block_size != 0 || rank < 2)
        return false;
    if (node->op == TN_OP_MAT_MUL)
        return weights->quant->axis ==
               rank - (((const tn_mat_mul_attrs *)node->attrs)->transpose_b ? 2 : 1);
    const tn_filter filter = tn_filter_resolve(node->attrs, &weights->shape);
    return weights->quant->axis == filter.output_axis &&
           (int64_t)weights->quant->count == filter.groups * filter.outputs;
}

static bool quantize_layer_inputs(tn_rewriter *r, const tn_node *node, tn_value **inputs,
                                  const tn_value *output) {
    inputs[0] = emit_quantized_form(r, inputs[0], MOST_MOVES);
    inputs[1] = emit_quantized_form(r, inputs[1], MOST_MOVES);
    if (!is_activation(inputs[0]) || bits_of(inputs[0]) != bits_of(output) ||
        bits_of(inputs[1]) != 8 || !scales_follow_outputs(node, inputs[1]))
        return false;
    if (!tn_node_input(node, 2))
        return sums_fit(node, inputs);
    inputs[2] = emit_integer_bias(r, node, inputs, output->quant->scales[0]);
    return inputs[2] != NULL;
}

/* How many of the operator's first inputs an integer kernel takes quantized; 0 if there is none. */
static uint32_t quantized_operands(const tn_node *node, int bits) {
    switch (node->op) {
    case TN_OP_CONCAT:
        return node->input_count;
    case TN_OP_REDUCE:
        return ((const tn_reduce_attrs *)node->attrs)->kind == TN_REDUCE_MEAN;
    case TN_OP_POOL:
        return ((const tn_pool_attrs *)node->attrs)->kind == TN_POOL_AVERAGE;
    case TN_OP_SOFTMAX: /* of 16 bits, it is quicker in f32 */
        return bits == 8;
    case TN_OP_CAST:
    case TN_OP_SELECT:
    case TN_OP_ADD_N:
        return 0;
    default:
        return tn_has_trait(node, TN_TRAIT_ELEMENTWISE) ? node->input_count : 0;
    }
}

static bool is_layer(const tn_node *node) {
    return node->op == TN_OP_CONV || node->op == TN_OP_CONV_TRANSPOSE || node->op == TN_OP_MAT_MUL;
}

static bool fuse_operator(tn_rewriter *r, tn_node *quantize, const tn_node *node) {
    const tn_type type = tn_value_type(quantize->outputs[0]);
    const uint32_t operands = quantized_operands(node, bits_of(quantize->outputs[0]));
    tn_value **inputs = operands > 0 || is_layer(node) ? tn_copy_inputs(r, node) : NULL;
    if (!inputs ||
        (is_layer(node) && !quantize_layer_inputs(r, node, inputs, quantize->outputs[0])))
        return false;
    for (uint32_t i = 0; i < operands; i++) {
        inputs[i] = emit_quantized_form(r, inputs[i], MOST_MOVES);
        if (!is_activation(inputs[i]) || inputs[i]->dtype != type.dtype)
            return false;
    }
    tn_stamp(r, node);
    r->e.rounding = TN_ROUNDING_HALF_EVEN;
    return tn_replace(r, quantize,
                      tn_emit(&r->e, node->op, node->attrs, &type, inputs, node->input_count));
}

/* Whether saturating to this value's type clamps at least as tightly. */
static bool saturation_covers(const tn_value *value, const tn_clip_attrs *range) {
    const double count = 1 << bits_of(value), scale = value->quant->scales[0];
    const double low = (tn_dtype_describe(value->dtype)->family == 'i' ? -count / 2 : 0) -
                       tn_zero_point(value->quant, 0);
    return range->min / scale < low + 0.49 && range->max / scale > low + count - 1.49;
}

/* Quantizers leave no pair between an operator and a change of shape that follows it. */
static bool quantize_before_view(tn_rewriter *r, tn_node *quantize, const tn_node *view) {
    const tn_node *source = tn_is_reshaping(view) ? tn_source(view->inputs[0]) : NULL;
    if (!source || view->outputs[0]->use_count > 1 || view->inputs[0]->use_count > 1 ||
        !(is_layer(source) || quantized_operands(source, bits_of(quantize->outputs[0])) > 0))
        return false;
    tn_value **inputs = tn_copy_inputs(r, view);
    if (!inputs)
        return false;
    inputs[0] = tn_emit_again(r, quantize, NULL, inputs[0]);
    return tn_replace(r, quantize,
                      tn_emit(&r->e, view->op, view->attrs, NULL, inputs, view->input_count));
}

bool tn_fuse_quantized(tn_rewriter *r, tn_node *node) {
    tn_clip_attrs range;
    if (node->op != TN_OP_QUANTIZE || node->rounding != TN_ROUNDING_HALF_EVEN ||
        !is_activation(node->outputs[0]) || !tn_is_f32(node->inputs[0]))
        return false;
    tn_value *real = node->inputs[0];
    const tn_node *source = tn_source(real);
    if (!source)
        return false;
    if (tn_read_clamp(source, &range) && saturation_covers(node->outputs[0], &range))
        return tn_replace(r, node, tn_emit_again(r, node, NULL, source->inputs[0]));
    if (source->op != TN_OP_DEQUANTIZE && !only_moves(source))
        return real->use_count == 1 && fuse_operator(r, node, source);
    tn_value *x = emit_quantized_form(r, real, MOST_MOVES);
    tn_stamp(r, node);
    if (!is_activation(x))
        return quantize_before_view(r, node, source);
    return tn_replace(r, node, x) || tn_replace(r, node, tn_emit_again(r, node, NULL, x));
}
