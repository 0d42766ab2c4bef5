/* Takes a run of element-wise nodes, and turns each stretch of them whose results have one shape
 * into one loop (fused_loop.h). A reduction at the end takes its terms straight from the last. */
#include "cpu/ops/reduce.h"

enum {
    TEMPORARIES = 2, /* operands that hold what a formula has on its way */
    NODE_OPERANDS = TN_FUSED_OPERANDS - TEMPORARIES,
};

typedef struct elementwise {
    tn_cpu_formula *formulas; /* by node */
    uint32_t count;           /* of the element-wise nodes */
    const tn_node *reduction; /* that follows them, or NULL */
} elementwise;

/* An upper limit on the operands that a node adds to a loop. */
static size_t operands_needed(const tn_node *node) {
    return node->op == TN_OP_ADD_N ? 2 * (size_t)node->input_count : node->input_count + 1;
}

/* Any set can tell which formulas there are. */
static bool accepts(const tn_node *node) {
    if (node->op == TN_OP_ADD_N && (node->input_count < 2 || operands_needed(node) > NODE_OPERANDS))
        return false;
    return tn_cpu_formula_of(tn_cpu_isas[0].kernels, node).term_count > 0;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    elementwise *own = operation->data;
    const tn_node *node = operation->nodes[0];
    size_t operands = operands_needed(node);
    while ((node = tn_cpu_next_node(compiler, node)) && accepts(node) &&
           (operands += operands_needed(node)) <= NODE_OPERANDS)
        tn_cpu_absorb(compiler, operation, node);
    own->count = operation->node_count;
    if (node && node == tn_cpu_sole_consumer(compiler, tn_cpu_result(operation)) &&
        tn_cpu_is_reduction(node) && node->inputs[0] == tn_cpu_result(operation))
        tn_cpu_absorb(compiler, operation, own->reduction = node);
    own->formulas = tn_cpu_allocate(compiler, own->count, sizeof *own->formulas);
    if (!own->formulas)
        return TN_ERROR_MEMORY;
    for (size_t n = 0; n < own->count; n++)
        own->formulas[n] = tn_cpu_formula_of(compiler->target->isa->kernels, operation->nodes[n]);
    return TN_OK;
}

/* ---- Writing the program ---- */

typedef struct writer {
    tn_cpu_plan *plan;
    tn_fused_loop *fused;
    const tn_node *const *nodes;
    size_t node_count;
    size_t count;                          /* of the elements in each result */
    uint64_t free_slots;                   /* that local operands have finished with */
    uint8_t reads_left[TN_FUSED_OPERANDS]; /* of each local operand */
    uint8_t temporaries[TEMPORARIES];      /* 0 until they are needed: that is always an input */
    size_t cycles;                         /* for 8 elements */
} writer;

static uint8_t add_operand(writer *w, const tn_value *value, size_t size, tn_operand_kind kind) {
    tn_fused_loop *fused = w->fused;
    size_t slot = 0;
    if (kind == TN_OPERAND_LOCAL && w->free_slots) {
        slot = (size_t)__builtin_ctzll(w->free_slots);
        w->free_slots &= w->free_slots - 1;
    } else if (kind != TN_OPERAND_WHOLE) {
        slot = fused->slot_count++;
    }
    fused->operands[fused->operand_count] =
        (tn_fused_operand){.value = value, .kind = kind, .size = (uint32_t)size, .slot = slot};
    return (uint8_t)fused->operand_count++;
}

static uint8_t operand_for(writer *w, const tn_value *input) {
    const tn_value *value = tn_cpu_resolved(w->plan, input);
    for (size_t i = 0; i < w->fused->operand_count; i++)
        if (w->fused->operands[i].value == value)
            return (uint8_t)i;
    return add_operand(w, value, tn_dtype_size(value->dtype),
                       tn_value_count(value) == w->count ? TN_OPERAND_WHOLE : TN_OPERAND_BROADCAST);
}

/* `output` is NULL for a partial sum. */
static uint8_t result_for(writer *w, const tn_value *output, tn_dtype dtype) {
    uint8_t reads = !output;
    for (size_t n = 0; output && n < w->node_count; n++)
        for (size_t i = 0; i < w->nodes[n]->input_count; i++)
            reads += w->nodes[n]->inputs[i] == output;
    const bool local = !output || (reads > 0 && reads == output->use_count);
    const uint8_t operand = add_operand(w, tn_cpu_resolved(w->plan, output), tn_dtype_size(dtype),
                                        local ? TN_OPERAND_LOCAL : TN_OPERAND_WHOLE);
    w->reads_left[operand] = reads;
    return operand;
}

static uint8_t temporary(writer *w, size_t index, const tn_cpu_formula *formula) {
    if (!w->temporaries[index])
        w->temporaries[index] = add_operand(w, NULL, 1, TN_OPERAND_LOCAL);
    tn_fused_operand *operand = &w->fused->operands[w->temporaries[index]];
    operand->size = (uint32_t)tn_cpu_max(operand->size, formula->working_size);
    return w->temporaries[index];
}

static uint8_t emit(writer *w, const tn_cpu_term *term, uint8_t result, uint8_t first,
                    uint8_t second, uint8_t third) {
    w->fused->instructions[w->fused->instruction_count++] =
        (tn_fused_instruction){.term = *term, .result = result, .operands = {first, second, third}};
    return result;
}

/* Appends the instructions that take `count` operands to `result`. */
static void write_formula(writer *w, const tn_cpu_formula *formula, uint8_t result,
                          const uint8_t *operands, size_t count) {
    uint8_t wide[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        wide[i] = i < count ? operands[i] : wide[0];
        if (formula->widen[i])
            wide[i] = emit(w, &(tn_cpu_term){.map = formula->widen[i]}, temporary(w, i, formula),
                           wide[i], wide[i], TN_NO_OPERAND);
    }
    uint8_t first = wide[formula->mirrored], second = wide[!formula->mirrored];
    for (size_t i = 0; i < formula->term_count; i++) {
        const uint8_t to = i + 1 == formula->term_count ? result : temporary(w, i % 2, formula);
        first = second =
            emit(w, &formula->terms[i], to, first, second, count > 2 ? operands[2] : TN_NO_OPERAND);
    }
    for (size_t i = 0; i < count; i++) {
        const tn_fused_operand *operand = &w->fused->operands[operands[i]];
        if (operand->kind == TN_OPERAND_LOCAL && --w->reads_left[operands[i]] == 0)
            w->free_slots |= (uint64_t)1 << operand->slot;
    }
    w->cycles += formula->cycles;
}

static void write_node(writer *w, const tn_node *node, const tn_cpu_formula *formula) {
    const tn_value *output = node->outputs[0];
    uint8_t operands[3] = {operand_for(w, node->inputs[0])};
    if (node->op != TN_OP_ADD_N) {
        for (size_t i = 1; i < node->input_count; i++)
            operands[i] = operand_for(w, node->inputs[i]);
        if (formula->divides)
            w->fused->divisor = &w->fused->operands[operands[1]];
        write_formula(w, formula, result_for(w, output, output->dtype), operands,
                      node->input_count);
        return;
    }
    for (size_t i = 1; i < node->input_count; i++) {
        operands[1] = operand_for(w, node->inputs[i]);
        const uint8_t sum =
            result_for(w, i + 1 == node->input_count ? output : NULL, output->dtype);
        write_formula(w, formula, sum, operands, 2);
        operands[0] = sum;
    }
}

/* ---- Planning ---- */

/* A division is always the first node, so its divisor is in memory by now. */
static tn_status check_divisor(const void *arguments, const tn_host *host, tn_error *err) {
    const tn_fused_operand *divisor = ((const tn_fused_loop *)arguments)->divisor;
    const void *data = divisor->data;
    for (size_t i = 0, count = tn_value_count(divisor->value); i < count; i++)
        if (divisor->size == 8   ? ((const int64_t *)data)[i] == 0
            : divisor->size == 4 ? ((const int32_t *)data)[i] == 0
                                 : tn_load_integer(divisor->value->dtype, data, i) == 0)
            return host->fail(err, TN_ERROR_ARGUMENT, "integer division by zero");
    return TN_OK;
}

static bool is_result(const tn_fused_loop *fused, size_t operand) {
    for (size_t i = 0; i < fused->instruction_count; i++)
        if (fused->instructions[i].result == operand)
            return true;
    return false;
}

static tn_fused_operand *last_result(const tn_fused_loop *fused) {
    return &fused->operands[fused->instructions[fused->instruction_count - 1].result];
}

/* The last result is written after every read of a tile, so it can go over an input. */
static void reuse_an_input(tn_cpu_plan *plan, const tn_fused_loop *fused) {
    const tn_value *output = last_result(fused)->value;
    for (size_t i = 0; i < fused->operand_count; i++) {
        const tn_fused_operand *operand = &fused->operands[i];
        if (operand->kind == TN_OPERAND_WHOLE && operand->value->dtype == output->dtype &&
            !is_result(fused, i) && tn_cpu_in_place(plan, output, operand->value))
            return;
    }
}

static const tn_value *result_of(const tn_cpu_plan *plan, const tn_node *node) {
    return tn_cpu_resolved(plan, node->outputs[0]);
}

/* With `streams`, the loop becomes part of the operation's reduction. */
static tn_status add_loop(tn_cpu_plan *plan, const tn_cpu_operation *operation, uint32_t first,
                          uint32_t end, bool streams) {
    const elementwise *own = operation->data;
    const tn_value *result = result_of(plan, operation->nodes[first]);
    const tn_cpu_formula *formulas = own->formulas + first;
    writer w = {.plan = plan,
                .nodes = operation->nodes + first,
                .node_count = end - first,
                .count = tn_value_count(result)};
    size_t operands = TEMPORARIES, instructions = 0;
    for (size_t n = 0; n < w.node_count; n++) {
        const tn_cpu_formula *formula = &formulas[n];
        operands += operands_needed(w.nodes[n]);
        instructions += (formula->term_count + !!formula->widen[0] + !!formula->widen[1]) *
                        (w.nodes[n]->op == TN_OP_ADD_N ? w.nodes[n]->input_count : 1);
    }
    tn_fused_loop *fused = w.fused = tn_cpu_plan_allocate(plan, 1, sizeof *fused);
    if (!fused ||
        !(fused->operands = tn_cpu_plan_allocate(plan, operands, sizeof *fused->operands)) ||
        !(fused->instructions =
              tn_cpu_plan_allocate(plan, instructions, sizeof *fused->instructions)))
        return TN_ERROR_MEMORY;
    for (size_t n = 0; n < w.node_count; n++)
        write_node(&w, w.nodes[n], &formulas[n]);
    tn_cpu_step step = {
        .kernel = "elementwise",
        .cycles = tn_cpu_product(w.count / 8, w.cycles),
        .check = fused->divisor ? check_divisor : NULL,
        .first_node = first,
        .node_count = end - first,
        .arguments = fused,
    };
    TN_TRY(tn_cpu_lay_out_fused_loop(plan, fused, &result->shape, &step));
    if (streams) {
        last_result(fused)->kind = TN_OPERAND_STREAMED;
        return tn_cpu_add_reduction(plan, own->reduction, &step);
    }
    if (end == own->count)
        reuse_an_input(plan, fused);
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind_fused_loop(plan, fused);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const elementwise *own = operation->data;
    bool streams = false;
    for (uint32_t first = 0, end; first < own->count; first = end) {
        const tn_value *result = result_of(plan, operation->nodes[first]);
        for (end = first + 1; end < own->count; end++)
            if (!tn_shape_equal(&result_of(plan, operation->nodes[end])->shape, &result->shape) ||
                own->formulas[end].divides)
                break;
        streams = end == own->count && own->reduction && !own->formulas[first].divides &&
                  tn_cpu_reduction_streams(plan, own->reduction);
        if (tn_value_count(result) > 0)
            TN_TRY(add_loop(plan, operation, first, end, streams));
    }
    return own->reduction && !streams ? tn_cpu_add_reduction(plan, own->reduction, NULL) : TN_OK;
}

const tn_cpu_operator tn_cpu_elementwise_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(elementwise),
};
