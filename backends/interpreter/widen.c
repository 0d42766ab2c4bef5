#include "interpreter/widen.h"

#include "tenon/half.h"

static bool is_half(const tn_value *value) {
    return value && (value->dtype == TN_F16 || value->dtype == TN_BF16);
}

static uint64_t widened_bytes(const tn_value *value) {
    const uint64_t bytes = (uint64_t)tn_value_count(value) * sizeof(float);
    return (bytes + TN_ALIGNMENT - 1) / TN_ALIGNMENT * TN_ALIGNMENT;
}

static tn_value *stand_in_for(const tn_value *value, tn_value *stand_in, void *memory) {
    *stand_in = *value;
    stand_in->dtype = TN_F32;
    stand_in->data = memory;
    return stand_in;
}

size_t tn_stand_in_count(const tn_kernel *kernel, const tn_node *node) {
    size_t count = 0;
    if (!(kernel->flags & TN_KERNEL_WIDENS))
        return 0;
    for (size_t i = 0; i < node->input_count; i++)
        count += is_half(node->inputs[i]);
    for (size_t i = 0; i < node->output_count; i++)
        count += is_half(node->outputs[i]);
    return count;
}

uint64_t tn_stand_ins_measure(const tn_node *node, tn_value **operands, tn_value *stand_ins,
                              unsigned shape_inputs) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        if (!is_half(operands[i]))
            continue;
        bytes += widened_bytes(operands[i]);
        if (i >= 16 || !(shape_inputs >> i & 1))
            operands[i] = stand_in_for(operands[i], stand_ins++, NULL);
    }
    return bytes;
}

void *tn_stand_ins_enter(const tn_node *node, tn_value **operands, tn_value *stand_ins,
                         void *memory) {
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const tn_value *value = operands[i];
        if (!is_half(value))
            continue;
        const size_t count = tn_value_count(value);
        const uint16_t *from = value->data;
        float *to = memory;
        operands[i] = stand_in_for(value, stand_ins++, memory);
        for (size_t j = 0; i < node->input_count && j < count; j++)
            to[j] = value->dtype == TN_F16 ? tn_f16_to_f32(from[j]) : tn_bf16_to_f32(from[j]);
        if (count > 0)
            memory = (char *)memory + widened_bytes(value);
    }
    return memory;
}

void tn_stand_ins_leave(const tn_kernel_call *k) {
    for (size_t i = 0; i < k->node->output_count; i++) {
        const tn_value *output = tn_call_output(k->call, k->node, i);
        if (!is_half(output))
            continue;
        const float *from = k->outputs[i]->data;
        uint16_t *to = output->data;
        for (size_t j = 0, count = tn_value_count(output); j < count; j++)
            to[j] = output->dtype == TN_F16 ? tn_f32_to_f16(from[j]) : tn_f32_to_bf16(from[j]);
    }
}
