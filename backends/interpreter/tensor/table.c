/* Which kernel runs each element-wise, movement and reduction operator, and on which types. */
#include "interpreter/tensor/formulas.h"
#include "interpreter/tensor/kernels.h"

static bool is_ordered(const tn_node *node) {
    return !tn_is_complex(node->inputs[0]);
}

static bool is_numeric(const tn_node *node) {
    return is_ordered(node) && node->inputs[0]->dtype != TN_BOOL;
}

static bool is_complex(const tn_node *node) {
    return tn_is_complex(node->inputs[0]) && tn_node_activation(node) == TN_ACTIVATION_NONE;
}

static bool stays_complex(const tn_node *node) {
    return tn_is_complex(node->inputs[0]) && tn_is_complex(node->outputs[0]);
}

static bool has_formula(const tn_node *node) {
    const tn_formula *formula = tn_formula_of(node->op);
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_number_class kind = tn_class_of(node->inputs[i]->dtype);
        if (tn_is_complex(node->inputs[i]) ||
            !(formula->on[kind] || (kind == TN_CLASS_REAL && formula->math)))
            return false;
    }
    return true;
}

static bool same_quantization(const tn_quantization *a, const tn_quantization *b) {
    if (a == b || !a || !b)
        return a == b;
    if (a->count != b->count ||
        (a->count > 1 && (a->axis != b->axis || a->block_size != b->block_size)))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->scales[i] != b->scales[i] || tn_zero_point(a, i) != tn_zero_point(b, i))
            return false;
    return true;
}

/* Whether stored numbers mean the same in these inputs as in the first output. */
static bool shares_scale(const tn_node *node, size_t first, size_t end) {
    const tn_quantization *quant = node->outputs[0]->quant;
    for (size_t i = first; i < end; i++)
        if (!same_quantization(node->inputs[i]->quant, quant))
            return false;
    return true;
}

/* Whether a greater stored number is always a greater real one. */
static bool stored_in_order(const tn_value *value) {
    return !tn_is_complex(value) &&
           (!value->quant || (value->quant->count == 1 && value->quant->scales[0] > 0));
}

static bool can_rank(const tn_node *node) {
    return stored_in_order(node->inputs[0]);
}

static bool can_pick(const tn_node *node) {
    return can_rank(node) && shares_scale(node, 0, 1);
}

static bool can_pick_among_inputs(const tn_node *node) {
    return can_rank(node) && shares_scale(node, 0, node->input_count);
}

static bool can_select(const tn_node *node) {
    const tn_quantization *quant = node->outputs[0]->quant;
    return shares_scale(node, 1, 3) && (!quant || quant->count == 1);
}

static bool can_concat(const tn_node *node) {
    return shares_scale(node, 0, node->input_count);
}

static bool keeps_type(const tn_node *node) {
    return node->inputs[0]->dtype == node->outputs[0]->dtype;
}

static bool has_one_zero(const tn_node *node) {
    const tn_quantization *quant = node->inputs[0]->quant;
    return !quant || quant->count == 1 || !quant->zero_points;
}

static bool can_accumulate(const tn_node *node, int32_t kind) {
    if (kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN)
        return can_pick(node);
    return is_numeric(node) && !tn_node_is_quantized(node);
}

static bool can_reduce(const tn_node *node) {
    return can_accumulate(node, ((const tn_reduce_attrs *)node->attrs)->kind);
}

static bool can_cumulate(const tn_node *node) {
    return can_accumulate(node, ((const tn_cumulate_attrs *)node->attrs)->kind);
}

/* Updates without a quantization of their own are taken as stored numbers. */
static bool can_update(const tn_node *node) {
    const size_t update = node->op == TN_OP_UPDATE_SLICE ? 1 : 2;
    return !node->inputs[update]->quant || shares_scale(node, update, update + 1);
}

static bool can_scatter(const tn_node *node) {
    const int32_t mode = tn_scatter_mode_of(node);
    if (mode == TN_SCATTER_ADD || mode == TN_SCATTER_MUL)
        return is_ordered(node) && !tn_node_is_quantized(node);
    return can_update(node) && (mode == TN_SCATTER_REPLACE || can_rank(node));
}

#define PLAIN(OP, accepts, name) TN_KERNEL(OP, 0, accepts, tn_tensor_run_##name, NULL)
#define FORMULA(OP) PLAIN(OP, has_formula, formula)
/* Works on stored numbers, quantized or not. */
#define STORED(OP, accepts, name)                                                                  \
    TN_KERNEL(OP, TN_KERNEL_QUANTIZED, accepts, tn_tensor_run_##name, NULL)

#define TN_KERNEL_IS_WANTED(flags) true

const tn_kernel tn_tensor_kernels[] = {
    FORMULA(ABS),
    FORMULA(NEG),
    FORMULA(SIGN),
    FORMULA(FLOOR),
    FORMULA(CEIL),
    FORMULA(ROUND),
    FORMULA(SQRT),
    FORMULA(RSQRT),
    FORMULA(RECIPROCAL),
    FORMULA(SQUARE),
    FORMULA(EXP),
    FORMULA(LOG),
    FORMULA(SIN),
    FORMULA(COS),
    FORMULA(TAN),
    FORMULA(ASIN),
    FORMULA(ACOS),
    FORMULA(ATAN),
    FORMULA(SINH),
    FORMULA(COSH),
    FORMULA(TANH),
    FORMULA(ASINH),
    FORMULA(ACOSH),
    FORMULA(ATANH),
    FORMULA(ERF),
    FORMULA(NOT),
    FORMULA(REAL),
    FORMULA(IMAG),
    FORMULA(SIGMOID),
    FORMULA(SOFTPLUS),
    FORMULA(SILU),
    FORMULA(HARD_SWISH),
    FORMULA(LEAKY_RELU),
    FORMULA(ELU),
    FORMULA(HARD_SIGMOID),
    FORMULA(GELU),
    FORMULA(ADD),
    FORMULA(SUB),
    FORMULA(MUL),
    FORMULA(DIV),
    FORMULA(POW),
    FORMULA(FLOOR_DIV),
    FORMULA(MOD),
    FORMULA(REM),
    FORMULA(SQUARED_DIFFERENCE),
    FORMULA(PRELU),
    FORMULA(ATAN2),
    FORMULA(AND),
    FORMULA(OR),
    FORMULA(XOR),
    FORMULA(SHIFT_LEFT),
    FORMULA(SHIFT_RIGHT),
    FORMULA(EQUAL),
    FORMULA(NOT_EQUAL),
    FORMULA(LESS),
    FORMULA(LESS_EQUAL),
    FORMULA(GREATER),
    FORMULA(GREATER_EQUAL),
    PLAIN(ABS, is_complex, complex),
    PLAIN(REAL, is_complex, complex),
    PLAIN(IMAG, is_complex, complex),
    PLAIN(NEG, is_complex, complex),
    PLAIN(ADD, is_complex, complex),
    PLAIN(SUB, is_complex, complex),
    PLAIN(MUL, is_complex, complex),
    PLAIN(DIV, is_complex, complex),
    PLAIN(RELU, is_numeric, clamp),
    PLAIN(CLIP, is_numeric, clamp),
    PLAIN(ADD_N, is_numeric, add_n),
    STORED(MAX, can_pick_among_inputs, formula),
    STORED(MIN, can_pick_among_inputs, formula),
    STORED(SELECT, can_select, select),
    PLAIN(CAST, stays_complex, complex),
    STORED(CAST, NULL, cast),

    STORED(SHAPE, NULL, shape),
    STORED(IDENTITY, NULL, view),
    STORED(BITCAST, NULL, view),
    STORED(RESHAPE, NULL, view),
    STORED(SQUEEZE, NULL, view),
    STORED(UNSQUEEZE, NULL, view),
    STORED(TRANSPOSE, NULL, transpose),
    STORED(CONCAT, can_concat, concat),
    STORED(SPLIT, NULL, split),
    STORED(SLICE, NULL, slice),
    STORED(UPDATE_SLICE, can_update, update_slice),
    STORED(PAD, has_one_zero, pad),
    STORED(TILE, NULL, tile),
    STORED(EXPAND, NULL, expand),
    STORED(DEPTH_TO_SPACE, NULL, depth),
    STORED(SPACE_TO_DEPTH, NULL, depth),
    STORED(SPACE_TO_BATCH, has_one_zero, batch),
    STORED(BATCH_TO_SPACE, NULL, batch),

    PLAIN(RANGE, NULL, range),
    STORED(GATHER, keeps_type, gather),
    STORED(GATHER_ELEMENTS, NULL, elements),
    STORED(SCATTER_ELEMENTS, can_scatter, elements),
    STORED(GATHER_ND, NULL, slices),
    STORED(SCATTER_ND, can_scatter, slices),
    STORED(ONE_HOT, NULL, one_hot),
    STORED(REVERSE_SEQUENCE, NULL, reverse_sequence),
    STORED(TRIANGLE, has_one_zero, triangle),

    STORED(REDUCE, can_reduce, reduce),
    STORED(ARG_REDUCE, can_rank, arg_reduce),
    STORED(CUMULATE, can_cumulate, cumulate),
    PLAIN(NON_ZERO, is_ordered, non_zero),
    TN_KERNEL(TOP_K, TN_KERNEL_QUANTIZED, can_pick, tn_tensor_run_top_k, tn_top_k_scratch),
    TN_KERNEL(UNIQUE, TN_KERNEL_QUANTIZED, can_pick, tn_tensor_run_unique, tn_unique_scratch),
    {0},
};
