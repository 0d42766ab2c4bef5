#include "cpu/product/operands.h"

#include "common/quant/requantizer.h"
#include "cpu/kernels/quantized.h"

bool tn_cpu_operands_are_supported(const tn_node *node) {
    const tn_value *input = node->inputs[0], *weights = node->inputs[1];
    const tn_value *third = tn_node_input(node, 2), *output = node->outputs[0];
    const bool is_plain = tn_node_activation(node) == TN_ACTIVATION_NONE;
    if (tn_cpu_takes_zero_points(node))
        return !third || tn_shape_count(&third->shape) == 1;
    if (input->dtype == TN_F64)
        return node->op == TN_OP_MAT_MUL && weights->dtype == TN_F64 && is_plain;
    if (tn_cpu_is_f32(input))
        return (tn_dtype_is_float(weights->dtype) || weights->quant) && tn_cpu_is_f32(output) &&
               (!third || tn_cpu_is_f32(third));
    return tn_requantizer_accepts(node) && (!third || tn_cpu_is_constant(third)) &&
           tn_dtype_describe(weights->dtype)->bits <= 8 && (output->dtype != TN_I32 || is_plain);
}

static tn_cpu_coding coding_of(const tn_cpu_operands *o, const tn_value *weights,
                               int32_t column_axis) {
    const tn_quantization *quant = &o->quant;
    const int bits = tn_dtype_describe(weights->dtype)->bits;
    const bool by_column = quant->axis == column_axis, is_matrix = weights->shape.rank == 2;
    if (weights->dtype == TN_F16 || weights->dtype == TN_BF16)
        return weights->dtype == TN_F16 ? TN_CPU_F16S : TN_CPU_BF16S;
    const bool has_crumbs = weights->dtype == TN_U2;
    if (has_crumbs && (!is_matrix || column_axis != 0 || quant->block_size % 4))
        return TN_CPU_UNCODED;
    if (!weights->quant || (bits != 8 && bits != 4 && !has_crumbs) ||
        (quant->count > 1 &&
         (quant->block_size ? !is_matrix || by_column || quant->block_size % 2 : !by_column)))
        return TN_CPU_UNCODED;
    for (size_t i = 0; o->has_zero_points && i < quant->count; i++) {
        const int32_t zero_point = tn_cpu_weight_zero_point(o, i);
        if (zero_point < INT8_MIN || zero_point > INT8_MAX - (weights->dtype == TN_I4 ? 8 : 0))
            return TN_CPU_UNCODED;
    }
    if (has_crumbs)
        return TN_CPU_CRUMBS;
    return bits == 4 ? TN_CPU_NIBBLES : o->has_zero_points ? TN_CPU_OFFSET_BYTES : TN_CPU_BYTES;
}

static bool has_zero_points(const tn_cpu_operands *o) {
    for (size_t i = 0; i < (o->quant.zero_points ? o->quant.count : 1); i++)
        if (tn_cpu_weight_zero_point(o, i) != 0)
            return true;
    return false;
}

tn_cpu_operands tn_cpu_operands_for(const tn_cpu_target *target, tn_dtype input,
                                    const tn_value *weights, int32_t column_axis) {
    tn_cpu_operands o = {.target = target, .input = input, .weights = weights->dtype};
    if (weights->quant)
        o.quant = *weights->quant;
    o.constant = tn_cpu_is_constant(weights) ? weights : NULL;
    o.has_zero_points = has_zero_points(&o);
    if (input == TN_F32)
        o.coding = coding_of(&o, weights, column_axis);
    return o;
}

tn_cpu_operands tn_cpu_operands_of(const tn_cpu_target *target, const tn_node *node) {
    const tn_value *input = node->inputs[0], *weights = node->inputs[1];
    int32_t column_axis = weights->shape.rank - 1;
    if (node->op == TN_OP_MAT_MUL)
        column_axis -= ((const tn_mat_mul_attrs *)node->attrs)->transpose_b;
    else if (node->op != TN_OP_MAT_MUL_INTEGER)
        column_axis = tn_filter_resolve(node->attrs, &weights->shape).output_axis;
    tn_cpu_operands o = tn_cpu_operands_for(target, input->dtype, weights, column_axis);
    if (!tn_cpu_takes_zero_points(node) && tn_cpu_is_integer(&o)) {
        const tn_requantizer requantizer = tn_requantizer_of(node);
        o.zero_point = requantizer.input.zero_point;
        o.has_wide_sums = requantizer.wide_sums && requantizer.rule != TN_SUM_AS_IS;
    }
    const tn_value *zero_points = tn_cpu_takes_zero_points(node) ? tn_node_input(node, 3) : NULL;
    if (zero_points) {
        const bool is_known = tn_cpu_is_constant(zero_points);
        o.quant = (tn_quantization){.zero_points = is_known ? zero_points->data : NULL,
                                    .count = is_known ? tn_value_count(zero_points) : 0,
                                    .zero_point_type = zero_points->dtype};
        o.has_zero_points = !is_known || has_zero_points(&o);
        o.constant = is_known ? o.constant : NULL;
    }
    return o;
}

static bool may_hold_least_weight(const tn_cpu_operands *o) {
    return tn_dtype_size(o->weights) == 1 &&
           (!o->constant || (tn_value_count(o->constant) > 0 &&
                             memchr(o->constant->data, o->weights == TN_U8 ? 0 : 128,
                                    tn_value_count(o->constant))));
}

bool tn_cpu_tile_takes(const tn_cpu_tile *tile, const tn_cpu_operands *o) {
    if (!tn_cpu_is_integer(o))
        return tile->input == o->input ||
               (tile->input == TN_BF16 && o->input == TN_F32 && o->target->allows_bf16);
    if (tn_dtype_is_float(tile->input) || tn_dtype_size(tile->input) < tn_dtype_size(o->input))
        return false;
    return !tile->refuses_least_weight || !may_hold_least_weight(o);
}

static uint32_t repeat(uint32_t element, size_t size) {
    return size == 1 ? (element & 0xff) * 0x01010101U : (element & 0xffff) * 0x10001U;
}

tn_cpu_staging tn_cpu_staging_of(const tn_cpu_operands *o, const tn_cpu_tile *tile,
                                 const uint8_t *zero_point) {
    const tn_cpu_staging_kernels *kernels = o->target->isa->kernels->staging;
    tn_cpu_staging s = {.stored_size = tn_dtype_size(o->input),
                        .size = tn_dtype_size(tile->input),
                        .has_wide_sums = o->has_wide_sums};
    s.convert = s.size == s.stored_size  ? kernels->copy
                : s.size > s.stored_size ? kernels->widen
                                         : kernels->shorten;
    if (tn_cpu_is_integer(o)) {
        const int32_t stored = zero_point ? tn_stored_get(o->input, zero_point, 0) : o->zero_point;
        /* Bytes are widened as unsigned. Flipping the top bit moves a number by half the range. */
        const tn_dtype wanted = s.size > s.stored_size ? TN_U8 : tile->input;
        const int32_t half = wanted == o->input ? 0 : s.stored_size == 1 ? 128 : 32768;
        s.flip = repeat((uint32_t)half, s.stored_size);
        s.zero_point = (uint32_t)(stored + (wanted == TN_U8 ? half : -half));
        s.padding = repeat(s.zero_point, s.size);
        s.stored_padding = repeat((uint32_t)stored, s.stored_size);
    }
    s.converts = s.flip || s.size != s.stored_size;
    return s;
}
