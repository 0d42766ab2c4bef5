/* An operator's inputs, outputs and fused activation. */
#include "formats/tflite/lowering.h"

tn_value *tn_tfl_fail(const tfl_operator *op, tn_status code, const char *format, ...) {
    tn_emitter *e = op->e;
    if (e->status == TN_OK) {
        va_list args;
        va_start(args, format);
        tn_vfail(e->err, code, format, args);
        va_end(args);
        tn_emit_check(e, tn_context(e->err, code, "node %d (%s \"%s\")", (int)e->source_index,
                                    op->kind, e->name));
    }
    return &e->placeholder;
}

static uint64_t input_bit(size_t index) {
    return (uint64_t)1 << (index < 63 ? index : 63);
}

static void refuse(const tfl_operator *op, const char *what, int32_t number) {
    tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "%s %d is not supported", what, (int)number);
}

void tn_tfl_refuse_the_rest(const tfl_operator *op) {
    const int32_t option = tn_flat_other_slot(op->options, op->consumed->options);
    const int32_t field = tn_flat_other_slot(op->table, (1U << OPERATOR_SLOTS) - 1);
    if (option >= 0)
        refuse(op, "option", option);
    if (field >= 0)
        refuse(op, "field", field);
    for (uint32_t i = 0; i < op->inputs.count; i++)
        if (!(op->consumed->inputs & input_bit(i)) && tn_tfl_optional(op, i))
            refuse(op, "input", (int32_t)i);
}

int64_t tn_tfl_option(const tfl_operator *op, uint32_t slot, tn_dtype type, int32_t fallback) {
    tn_tfl_dismiss(op, slot);
    return tn_flat_integer(op->options, slot, type, fallback);
}

tn_activation tn_tfl_activation(const tfl_operator *op, uint32_t slot) {
    static const tn_activation clamps[] = {
        [FUSED_NONE] = TN_ACTIVATION_NONE,   [FUSED_RELU] = TN_ACTIVATION_RELU,
        [FUSED_RELU1] = TN_ACTIVATION_RELU1, [FUSED_RELU6] = TN_ACTIVATION_RELU6,
        [FUSED_TANH] = TN_ACTIVATION_NONE,
    };
    const int32_t fused = tn_tfl_byte(op, slot);
    if (fused >= 0 && fused <= FUSED_TANH)
        return clamps[fused];
    refuse(op, "fused activation", fused);
    return TN_ACTIVATION_NONE;
}

tn_value *tn_tfl_finish_activation(const tfl_operator *op, uint32_t slot, tn_value *x) {
    return tn_tfl_byte(op, slot) == FUSED_TANH ? TFL_RESULT(op, TANH, NULL, x) : x;
}

tn_value *tn_tfl_activate(const tfl_operator *op, uint32_t slot, tn_value *x) {
    switch (tn_tfl_activation(op, slot)) {
    case TN_ACTIVATION_RELU:
        return TFL_RESULT(op, RELU, NULL, x);
    case TN_ACTIVATION_RELU6:
        return TFL_RESULT(op, CLIP, (&(tn_clip_attrs){0, 6}), x);
    case TN_ACTIVATION_RELU1:
        return TFL_RESULT(op, CLIP, (&(tn_clip_attrs){-1, 1}), x);
    default:
        return tn_tfl_finish_activation(op, slot, x);
    }
}

int64_t tn_tfl_input_tensor(const tfl_operator *op, size_t index) {
    op->consumed->inputs |= input_bit(index);
    return index < op->inputs.count ? tn_flat_integer_at(op->inputs, (int64_t)index) : -1;
}

tn_value *tn_tfl_input(const tfl_operator *op, size_t index) {
    const int64_t tensor = tn_tfl_input_tensor(op, index);
    if (tensor == -1)
        return tn_tfl_fail(op, TN_ERROR_MODEL, "input %zu is missing", index);
    return tn_tfl_value(op->scope, tensor);
}

tn_value **tn_tfl_inputs(const tfl_operator *op) {
    tn_tfl_input(op, 0);
    tn_value **inputs = tn_tfl_scratch(op, op->inputs.count, sizeof *inputs);
    for (uint32_t i = 0; inputs && i < op->inputs.count; i++)
        inputs[i] = tn_tfl_input(op, i);
    return inputs;
}

tn_value *tn_tfl_optional(const tfl_operator *op, size_t index) {
    tn_value *input = tn_tfl_input_tensor(op, index) == -1 ? NULL : tn_tfl_input(op, index);
    return tn_is_constant(input) && tn_shape_count(&input->shape) == 0 ? NULL : input;
}

/* The first hybrid models kept signed weights in unsigned tensors. */
tn_value *tn_tfl_hybrid_weights(const tfl_operator *op, tn_value *weights) {
    if (weights->dtype != TN_U8 || !weights->quant || weights->quant->zero_points ||
        op->scope->reader->circle)
        return weights;
    const tn_type type = {TN_I8, .quant = weights->quant};
    return TN_EMIT_AS(op->e, BITCAST, &(tn_cast_attrs){TN_I8}, &type, weights);
}

tn_value *tn_tfl_weights(const tfl_operator *op, tn_value *weights, const tn_value *x) {
    if (!weights || !tn_dtype_is_float(x->dtype))
        return weights;
    return tn_dtype_is_float(weights->dtype) ? tn_tfl_cast(op->e, weights, x->dtype)
                                             : tn_tfl_hybrid_weights(op, weights);
}

tn_shape tn_tfl_input_shape(const tfl_operator *op, size_t index) {
    tn_shape shape = tn_tfl_input(op, index)->shape;
    if (op->e->status != TN_OK)
        return (tn_shape){0};
    const tn_shape declared = tn_tfl_tensor_shape(
        op->scope->reader, tn_flat_child_at(op->scope->tensors, tn_tfl_input_tensor(op, index)),
        true);
    if (shape.rank < 0)
        shape = tn_shape_unknown(declared.rank);
    for (int32_t i = 0; shape.rank == declared.rank && i < shape.rank; i++)
        if (shape.dims[i] < 0 && declared.dims[i] >= 0)
            shape.dims[i] = declared.dims[i];
    return shape;
}

size_t tn_tfl_list_length(const tfl_operator *op, size_t index, size_t most) {
    const tn_shape shape = tn_tfl_input_shape(op, index);
    const int64_t count = tn_shape_count(&shape);
    const tn_value *list = tn_tfl_input(op, index);
    if (count < 0 || count > (int64_t)most || !tn_dtype_is_integer(list->dtype))
        tn_tfl_fail(op, TN_ERROR_MODEL,
                    "input %zu is %pV, and must be a known number of integers, up to %zu", index,
                    (const void *)list, most);
    return op->e->status == TN_OK ? (size_t)count : 0;
}

void *tn_tfl_scratch(const tfl_operator *op, size_t count, size_t item_size) {
    if (op->e->status != TN_OK || !tn_emit_spend(op->e, (uint64_t)count * item_size))
        return NULL;
    void *items = tn_arena_alloc(&op->scope->reader->scratch, count, item_size, op->e->err);
    if (!items)
        tn_emit_check(op->e, TN_ERROR_MEMORY);
    return items;
}

static int64_t output_tensor(const tfl_operator *op, size_t index) {
    if (index < op->outputs.count)
        return tn_flat_integer_at(op->outputs, (int64_t)index);
    tn_tfl_fail(op, TN_ERROR_MODEL, "output %zu is missing", index);
    return 0;
}

tn_type tn_tfl_output_type(const tfl_operator *op, size_t index) {
    return tn_tfl_lasting_type(op->scope, output_tensor(op, index), true);
}

tn_dtype tn_tfl_output_dtype(const tfl_operator *op, size_t index) {
    tfl_type declared;
    tn_tfl_tensor_type(op->scope, output_tensor(op, index), true, &declared);
    return declared.type.dtype;
}

void tn_tfl_set_output(const tfl_operator *op, size_t index, tn_value *value) {
    const int64_t tensor = output_tensor(op, index);
    if (TN_BUILD_OS && value->kind == TN_KIND_SEQUENCE) {
        tn_tfl_slot(op->scope, tensor)->value = value;
        return;
    }
    tfl_type declared;
    tn_tfl_tensor_type(op->scope, tensor, true, &declared);
    if (value->dtype != declared.type.dtype)
        tn_tfl_fail(op, TN_ERROR_MODEL, "output %zu is %s, but the file declares %s", index,
                    tn_dtype_name(value->dtype), tn_dtype_name(declared.type.dtype));
    if (!tn_tfl_ok(op->scope->reader))
        return;
    /* Indices and counts sometimes carry a scale that means nothing. */
    if (tn_dtype_size(value->dtype) <= 2 &&
        !tn_quantization_equal(value->quant, declared.type.quant))
        value = tn_tfl_relabel(op->e, value, tn_tfl_output_type(op, index).quant);
    value = tn_tfl_as_stored(op->scope, tensor, value);
    if (value->producer && value->name[0] == '\0')
        value->name = tn_flat_string(tn_flat_child_at(op->scope->tensors, tensor), TENSOR_NAME);
    tfl_slot *slot = tn_tfl_slot(op->scope, tensor);
    slot->value = value;
    tn_tfl_write_variable(op->e, slot->variable, value);
}

void tn_tfl_update_input(const tfl_operator *op, size_t index, tn_value *value) {
    if (op->e->status != TN_OK)
        return;
    tfl_slot *slot = tn_tfl_slot(op->scope, tn_tfl_input_tensor(op, index));
    if (!slot->variable || !slot->variable->value)
        return;
    const tn_shape *shape = &slot->variable->value->shape;
    if (shape->rank >= 0 && shape->rank != value->shape.rank)
        value = TN_EMIT(op->e, RESHAPE, NULL, value,
                        tn_tfl_ints(op->e, shape->dims, (size_t)shape->rank));
    slot->value = value;
    tn_tfl_write_variable(op->e, slot->variable, value);
}

tn_value *tn_tfl_result(const tfl_operator *op, tn_op code, const void *attrs,
                        tn_value *const *inputs, size_t count) {
    tn_type type = tn_tfl_output_type(op, 0);
    if (tn_dtype_size(type.dtype) > 2 && code != TN_OP_QUANTIZE && !inputs[0]->quant)
        type.quant = NULL;
    return tn_emit(op->e, code, attrs, &type, inputs, count);
}
