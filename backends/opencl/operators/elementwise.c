/* Element-wise operators: f32 by formula, and 8 bits by a table of the interpreter's results. */
#include "common/quant/binary.h"
#include "common/quant/unary.h"
#include "opencl/operators/operator.h"

enum {
    BYTES = 256
};

/* Over y, a and b. */
static tn_cl_nest broadcast(const tn_cl_plan *plan, const tn_shape *a, const tn_shape *b) {
    tn_loops loops;
    tn_loops_broadcast(&loops, &plan->y->shape, (const tn_shape *[]){&plan->y->shape, a, b}, 3);
    return tn_cl_nest_of(&loops);
}

/* The first input stands in for the second, which a unary operator lacks. */
static const tn_value *second_input(const tn_cl_plan *plan) {
    return tn_cl_input(plan, plan->node->input_count > 1);
}

/* ---- f32 ---- */

static int formula_of(tn_op op) {
#define ROW(NAME, expression) [TN_OP_##NAME] = TN_CL_##NAME,
    static const uint8_t formulas[] = {TN_CL_ARITHMETIC(ROW) TN_CL_FUNCTIONS(ROW)};
    return (size_t)op < TN_LENGTH(formulas) ? formulas[op] : TN_CL_NO_FORMULA;
}

static void read_attributes(const tn_node *node, tn_cl_formula *to) {
    switch (node->op) {
    case TN_OP_CLIP:
        to->alpha = ((const tn_clip_attrs *)node->attrs)->min;
        to->beta = ((const tn_clip_attrs *)node->attrs)->max;
        break;
    case TN_OP_HARD_SIGMOID:
        to->alpha = ((const tn_hard_sigmoid_attrs *)node->attrs)->alpha;
        to->beta = ((const tn_hard_sigmoid_attrs *)node->attrs)->beta;
        break;
    case TN_OP_LEAKY_RELU:
        to->alpha = ((const tn_leaky_relu_attrs *)node->attrs)->alpha;
        break;
    case TN_OP_ELU:
        to->alpha = ((const tn_elu_attrs *)node->attrs)->alpha;
        break;
    case TN_OP_GELU:
        to->alpha = ((const tn_gelu_attrs *)node->attrs)->approximate;
        break;
    default:
        break;
    }
}

tn_status tn_cl_launch_formula(const tn_cl_plan *plan, int formula, const tn_value *a,
                               const tn_value *b, const tn_shape *b_shape) {
    tn_cl_formula arguments = {broadcast(plan, &a->shape, b_shape), formula,
                               .output = tn_cl_output_format(plan->node)};
    read_attributes(plan->node, &arguments);
    const tn_cl_work work = {formula < TN_CL_FIRST_FUNCTION ? TN_CL_KERNEL_ARITHMETIC
                                                            : TN_CL_KERNEL_FUNCTION,
                             tn_cl_groups_for(arguments.nest.size), plan->y, a, b};
    return tn_cl_launch(plan, work, &arguments, sizeof arguments);
}

static bool has_formula(const tn_node *node) {
    return formula_of(node->op) != TN_CL_NO_FORMULA && tn_cl_is_f32(node, 2);
}

static tn_status plan_formula(const tn_cl_plan *plan) {
    const tn_value *b = second_input(plan);
    return tn_cl_launch_formula(plan, formula_of(plan->node->op), plan->x, b, &b->shape);
}

static bool is_add_n(const tn_node *node) {
    return node->op == TN_OP_ADD_N && node->input_count > 1 &&
           tn_cl_is_f32(node, node->input_count);
}

static tn_status plan_add_n(const tn_cl_plan *plan) {
    for (size_t i = 1; i < plan->node->input_count; i++) {
        const tn_value *term = tn_cl_input(plan, i);
        TN_TRY(
            tn_cl_launch_formula(plan, TN_CL_ADD, i == 1 ? plan->x : plan->y, term, &term->shape));
    }
    return TN_OK;
}

/* ---- Other plain types ---- */

static int plain_formula_of(tn_op op) {
    static const tn_op ops[] = {
        [TN_CL_PLAIN_CAST] = TN_OP_CAST, [TN_CL_PLAIN_SELECT] = TN_OP_SELECT,
        [TN_CL_PLAIN_ADD] = TN_OP_ADD,   [TN_CL_PLAIN_SUB] = TN_OP_SUB,
        [TN_CL_PLAIN_MUL] = TN_OP_MUL,   [TN_CL_PLAIN_MAX] = TN_OP_MAX,
        [TN_CL_PLAIN_MIN] = TN_OP_MIN,
    };
    for (size_t i = 0; i < TN_LENGTH(ops); i++)
        if (ops[i] == op)
            return (int)i;
    return -1;
}

static bool is_plain(const tn_node *node) {
    const int formula = plain_formula_of(node->op);
    const int from = tn_cl_type_of(node->inputs[0]), to = tn_cl_type_of(node->outputs[0]);
    if (formula < 0 || tn_node_is_quantized(node) || tn_node_activation(node) != TN_ACTIVATION_NONE)
        return false;
    if (formula == TN_CL_PLAIN_SELECT)
        return tn_cl_is_movable(node->outputs[0]);
    if (to >= TN_CL_I32)
        return from >= TN_CL_BOOL;
    return formula == TN_CL_PLAIN_CAST && from != TN_CL_NO_TYPE &&
           (to == TN_CL_F32 || (from == TN_CL_F32 && (to == TN_CL_F16 || to == TN_CL_BF16)));
}

static tn_status plan_plain(const tn_cl_plan *plan) {
    const tn_value *b = second_input(plan), *c = tn_cl_input(plan, plan->node->input_count - 1);
    const tn_shape *const shapes[] = {&plan->y->shape, &plan->x->shape, &b->shape, &c->shape};
    tn_loops loops;
    tn_loops_broadcast(&loops, &plan->y->shape, shapes, TN_LENGTH(shapes));
    const tn_cl_plain arguments = {tn_cl_nest_of(&loops), plain_formula_of(plan->node->op),
                                   tn_cl_type_of(plan->x), tn_cl_type_of(plan->y),
                                   (int)tn_dtype_size(plan->y->dtype)};
    const tn_cl_work work = {
        TN_CL_KERNEL_PLAIN, tn_cl_groups_for(arguments.nest.size), plan->y, plan->x, b, c};
    return tn_cl_launch(plan, work, &arguments, sizeof arguments);
}

/* ---- 8 bits ---- */

static tn_status plan_lookup(const tn_cl_plan *plan) {
    const tn_value *b = second_input(plan);
    const tn_cl_lookup arguments = {broadcast(plan, &plan->x->shape, &b->shape),
                                    .entry_size = (int)tn_dtype_size(plan->y->dtype),
                                    .has_b = plan->node->input_count > 1};
    const tn_cl_work work = {TN_CL_KERNEL_LOOKUP, tn_cl_groups_for(arguments.nest.size), plan->y,
                             plan->x, b};
    return tn_cl_launch(plan, work, &arguments, sizeof arguments);
}

static bool is_byte(const tn_value *value) {
    return tn_dtype_size(value->dtype) == 1;
}

static bool is_unary(const tn_node *node) {
    return tn_cl_is_8_bit(node, 1) && tn_unary_accepts(node);
}

static size_t tabulate_unary(const tn_node *node, void *table) {
    const tn_unary unary = tn_unary_of(node);
    if (table)
        tn_cl_tabulate_unary(&unary, node->inputs[0], table);
    return BYTES;
}

static bool is_binary(const tn_node *node) {
    return tn_binary_accepts(node) && is_byte(node->inputs[0]) && is_byte(node->inputs[1]) &&
           is_byte(node->outputs[0]);
}

static size_t tabulate_binary(const tn_node *node, void *table) {
    const tn_binary binary = tn_binary_of(node);
    uint8_t *results = table;
    for (int32_t b = binary.b.min; results && b <= binary.b.max; b++)
        for (int32_t a = binary.a.min; a <= binary.a.max; a++)
            results[(uint8_t)a + BYTES * (uint8_t)b] = (uint8_t)binary.apply(&binary, a, b);
    return (size_t)BYTES * BYTES;
}

static bool is_dequantize(const tn_node *node) {
    return node->op == TN_OP_DEQUANTIZE && tn_is_per_tensor(node->inputs[0]) &&
           is_byte(node->inputs[0]) && tn_cl_is_f32(node, 0);
}

static size_t tabulate_dequantize(const tn_node *node, void *table) {
    const tn_affine input = tn_affine_of(node->inputs[0]);
    float *reals = table;
    for (int32_t stored = input.min; reals && stored <= input.max; stored++)
        reals[(uint8_t)stored] = tn_dequantize(&input, stored);
    return BYTES * sizeof *reals;
}

static bool is_quantize(const tn_node *node) {
    return node->op == TN_OP_QUANTIZE && node->inputs[0]->dtype == TN_F32 &&
           tn_cl_is_8_bit(node, 0);
}

static tn_status plan_quantize(const tn_cl_plan *plan) {
    const tn_cl_quantize arguments = {(int)tn_value_count(plan->y),
                                      tn_cl_output_format(plan->node)};
    const tn_cl_work work = {TN_CL_KERNEL_QUANTIZE, tn_cl_groups_for(arguments.size), plan->y,
                             plan->x};
    return tn_cl_launch(plan, work, &arguments, sizeof arguments);
}

const tn_cl_operator tn_cl_elementwise_operators[] = {
    {has_formula, plan_formula},
    {is_add_n, plan_add_n},
    {is_plain, plan_plain},
    {is_unary, plan_lookup, tabulate_unary},
    {is_binary, plan_lookup, tabulate_binary},
    {is_dequantize, plan_lookup, tabulate_dequantize},
    {is_quantize, plan_quantize},
    {0},
};
