/* Takes a run of element-wise nodes, and turns each stretch of them whose results have one shape
 * into a sweep (sweep.h). */
#include "cpu/tensor/sweep.h"

/* An upper limit on the operands that a node adds to a sweep. */
static size_t operands_needed(const tn_node *node) {
    return node->op == TN_OP_ADD_N ? 2 * (size_t)node->input_count : node->input_count + 1;
}

/* All but the operands; it does nothing if the node is not for this operator. */
static tn_sweep_instruction instruction_of(const tn_node *node) {
    tn_sweep_instruction instruction = {tn_cpu_formula_of(node).kernel};
    if (instruction.kernel)
        instruction.activation = tn_cpu_own_activation(node);
    else if (!tn_cpu_activation_of(node, &instruction.activation))
        instruction.activation.function = TN_CPU_IDENTITY;
    return instruction;
}

static bool accepts(const tn_node *node) {
    const tn_sweep_instruction instruction = instruction_of(node);
    if (node->op == TN_OP_ADD_N &&
        (node->input_count < 2 || operands_needed(node) > TN_SWEEP_OPERANDS))
        return false;
    return instruction.activation.function ? tn_cpu_is_f32(node->outputs[0]) : !!instruction.kernel;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    size_t operands = operands_needed(node);
    while ((node = tn_cpu_next_node(compiler, node)) && accepts(node) &&
           (operands += operands_needed(node)) <= TN_SWEEP_OPERANDS)
        tn_cpu_absorb(compiler, operation, node);
    return TN_OK;
}

/* ---- Writing the program ---- */

typedef struct writer {
    tn_cpu_plan *plan;
    tn_sweep *sweep;
    const tn_node *const *nodes;
    size_t node_count;
    size_t count;                          /* of the elements in each result */
    uint64_t free_slots;                   /* that local operands have finished with */
    uint8_t reads_left[TN_SWEEP_OPERANDS]; /* of each local operand */
    size_t cycles;                         /* for 8 elements */
} writer;

static uint8_t add_operand(writer *w, const tn_value *value, tn_dtype dtype, tn_operand_kind kind) {
    tn_sweep *sweep = w->sweep;
    size_t slot = 0;
    if (kind == TN_OPERAND_LOCAL && w->free_slots) {
        slot = (size_t)__builtin_ctzll(w->free_slots);
        w->free_slots &= w->free_slots - 1;
    } else if (kind != TN_OPERAND_WHOLE) {
        slot = sweep->slot_count++;
    }
    sweep->operands[sweep->operand_count] =
        (tn_sweep_operand){NULL, value, kind, (uint32_t)tn_dtype_size(dtype), slot};
    return (uint8_t)sweep->operand_count++;
}

static uint8_t operand_for(writer *w, const tn_value *input) {
    const tn_value *value = tn_cpu_resolved(w->plan, input);
    for (size_t i = 0; i < w->sweep->operand_count; i++)
        if (w->sweep->operands[i].value == value)
            return (uint8_t)i;
    return add_operand(w, value, value->dtype,
                       tn_value_count(value) == w->count ? TN_OPERAND_WHOLE : TN_OPERAND_BROADCAST);
}

/* `output` is NULL for a partial sum. */
static uint8_t result_for(writer *w, const tn_value *output, tn_dtype dtype) {
    uint8_t reads = !output;
    for (size_t n = 0; output && n < w->node_count; n++)
        for (size_t i = 0; i < w->nodes[n]->input_count; i++)
            reads += w->nodes[n]->inputs[i] == output;
    const bool local = !output || (reads > 0 && reads == output->use_count);
    const uint8_t operand = add_operand(w, tn_cpu_resolved(w->plan, output), dtype,
                                        local ? TN_OPERAND_LOCAL : TN_OPERAND_WHOLE);
    w->reads_left[operand] = reads;
    return operand;
}

/* Appends an instruction, which has its first `count` operands, and returns its result. */
static uint8_t emit(writer *w, const tn_node *node, tn_sweep_instruction instruction, size_t count,
                    bool last) {
    const tn_value *output = node->outputs[0];
    instruction.result = result_for(w, last ? output : NULL, output->dtype);
    for (size_t i = 0; i < count; i++) {
        const tn_sweep_operand *operand = &w->sweep->operands[instruction.operands[i]];
        if (operand->kind == TN_OPERAND_LOCAL && --w->reads_left[instruction.operands[i]] == 0)
            w->free_slots |= (uint64_t)1 << operand->slot;
    }
    for (size_t i = count; i < TN_LENGTH(instruction.operands); i++)
        instruction.operands[i] = instruction.operands[count - 1];
    w->sweep->instructions[w->sweep->instruction_count++] = instruction;
    w->cycles += tn_cpu_formula_of(node).cycles;
    if (instruction.activation.function)
        w->cycles += tn_cpu_activation_cycles(&instruction.activation, 8);
    return instruction.result;
}

static void write_node(writer *w, const tn_node *node) {
    tn_sweep_instruction instruction = instruction_of(node);
    if (node->op != TN_OP_ADD_N) {
        for (size_t i = 0; i < node->input_count; i++)
            instruction.operands[i] = operand_for(w, node->inputs[i]);
        emit(w, node, instruction, node->input_count, true);
        return;
    }
    instruction.operands[0] = operand_for(w, node->inputs[0]);
    for (size_t i = 1; i < node->input_count; i++) {
        instruction.operands[1] = operand_for(w, node->inputs[i]);
        instruction.operands[0] = emit(w, node, instruction, 2, i + 1 == node->input_count);
    }
}

/* ---- Planning ---- */

/* A division is always the first instruction, so its divisor is in memory by now. */
static tn_status check_divisor(const void *arguments, const tn_host *host, tn_error *err) {
    const tn_sweep *sweep = arguments;
    const tn_sweep_operand *divisor = &sweep->operands[sweep->instructions[0].operands[1]];
    const void *data = divisor->data;
    for (size_t i = 0, count = tn_value_count(divisor->value); i < count; i++)
        if (divisor->size == 4 ? ((const int32_t *)data)[i] == 0 : ((const int64_t *)data)[i] == 0)
            return host->fail(err, TN_ERROR_ARGUMENT, "integer division by zero");
    return TN_OK;
}

static bool is_result(const tn_sweep *sweep, size_t operand) {
    for (size_t i = 0; i < sweep->instruction_count; i++)
        if (sweep->instructions[i].result == operand)
            return true;
    return false;
}

/* The last result is written after every read of a tile, so it can go over an input. */
static void reuse_an_input(tn_cpu_plan *plan, const tn_sweep *sweep) {
    const tn_value *output = sweep->operands[sweep->operand_count - 1].value;
    for (size_t i = 0; i < sweep->operand_count; i++) {
        const tn_sweep_operand *operand = &sweep->operands[i];
        if (operand->kind == TN_OPERAND_WHOLE && operand->value->dtype == output->dtype &&
            !is_result(sweep, i) && tn_cpu_in_place(plan, output, operand->value))
            return;
    }
}

static const tn_value *result_of(const tn_cpu_plan *plan, const tn_node *node) {
    return tn_cpu_resolved(plan, node->outputs[0]);
}

static tn_status add_sweep(tn_cpu_plan *plan, const tn_cpu_operation *operation, uint32_t first,
                           uint32_t end) {
    const tn_value *result = result_of(plan, operation->nodes[first]);
    writer w = {plan, NULL, operation->nodes + first, end - first, tn_value_count(result)};
    size_t most = 0;
    for (size_t n = 0; n < w.node_count; n++)
        most += operands_needed(w.nodes[n]);
    tn_sweep *sweep = w.sweep = tn_cpu_plan_allocate(plan, 1, sizeof *sweep);
    if (!sweep || !(sweep->operands = tn_cpu_plan_allocate(plan, most, sizeof *sweep->operands)) ||
        !(sweep->instructions = tn_cpu_plan_allocate(plan, most / 2, sizeof *sweep->instructions)))
        return TN_ERROR_MEMORY;
    for (size_t n = 0; n < w.node_count; n++)
        write_node(&w, w.nodes[n]);
    tn_cpu_step step = {
        .kernel = "elementwise",
        .cycles = tn_cpu_product(w.count / 8, w.cycles),
        .check = tn_cpu_formula_of(w.nodes[0]).divides ? check_divisor : NULL,
        .first_node = first,
        .node_count = end - first,
        .arguments = sweep,
    };
    TN_TRY(tn_cpu_lay_out_sweep(plan, sweep, &result->shape, &step));
    if (end == operation->node_count)
        reuse_an_input(plan, sweep);
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < sweep->operand_count; i++)
        if (sweep->operands[i].kind != TN_OPERAND_LOCAL)
            tn_cpu_bind(plan, &sweep->operands[i].data, sweep->operands[i].value);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    for (uint32_t first = 0, end; first < operation->node_count; first = end) {
        const tn_value *result = result_of(plan, operation->nodes[first]);
        for (end = first + 1; end < operation->node_count; end++)
            if (!tn_shape_equal(&result_of(plan, operation->nodes[end])->shape, &result->shape) ||
                tn_cpu_formula_of(operation->nodes[end]).divides)
                break;
        if (tn_value_count(result) > 0)
            TN_TRY(add_sweep(plan, operation, first, end));
    }
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_elementwise_operator) = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
};
