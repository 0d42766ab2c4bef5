#include "cpu/ops/formulas.h"

#include "cpu/ops/fusion.h"
#include "cpu/ops/move.h"
#include "tenon/half.h"

#include <math.h>

typedef struct composer {
    const tn_cpu_kernels *kernels;
    tn_cpu_formula formula;
    bool failed;
} composer;

/* It holds every number of the given type. */
static tn_dtype working_type(tn_dtype dtype) {
    if (dtype == TN_F16 || dtype == TN_BF16)
        return TN_F32;
    if (dtype == TN_I8 || dtype == TN_U8 || dtype == TN_I16 || dtype == TN_U16)
        return TN_I32;
    return dtype == TN_U32 ? TN_I64 : dtype;
}

static tn_cpu_map *find(composer *c, uint32_t function, tn_dtype dtype, tn_dtype to) {
    const tn_cpu_map_row *row = tn_cpu_find_map(c->kernels, function, dtype, to);
    tn_cpu_formula *formula = &c->formula;
    c->failed |= !row;
    formula->cycles += row ? row->cycles : 0;
    formula->working_size = tn_cpu_max(formula->working_size, tn_dtype_size(dtype));
    formula->working_size = tn_cpu_max(formula->working_size, tn_dtype_size(to));
    return row ? row->map : NULL;
}

static tn_cpu_map *find_cast(composer *c, tn_dtype from, tn_dtype to) {
    return from == to ? NULL : find(c, TN_OP_CAST, from, to);
}

static void append(composer *c, tn_cpu_term term) {
    if (term.map || term.activation.function)
        c->formula.terms[c->formula.term_count++] = term;
}

static void append_cast(composer *c, tn_dtype from, tn_dtype to) {
    append(c, (tn_cpu_term){.map = find_cast(c, from, to)});
}

/* An f32 activation joins the term before it, if there is one. */
static void append_activation(composer *c, tn_cpu_activation activation) {
    tn_cpu_formula *formula = &c->formula;
    formula->cycles += tn_cpu_activation_cycles(&activation, 8);
    if (formula->term_count > 0)
        formula->terms[formula->term_count - 1].activation = activation;
    else
        append(c, (tn_cpu_term){.activation = activation});
}

static void append_clamp(composer *c, tn_dtype working, tn_bounds bounds) {
    if (working == TN_F32)
        append_activation(
            c,
            (tn_cpu_activation){.function = TN_CPU_CLAMP, .alpha = bounds.min, .beta = bounds.max});
    else
        append(c, (tn_cpu_term){.map = find(c, TN_OP_CLIP, working, TN_DTYPE_NONE),
                                .parameters = {bounds.min, bounds.max}});
}

/* Of an integer type of at most 16 bits. */
static tn_bounds range_of(tn_dtype dtype) {
    const tn_dtype_info *type = tn_dtype_describe(dtype);
    const float count = (float)(1 << type->bits), lowest = type->family == 'i' ? -count / 2 : 0;
    return (tn_bounds){.min = lowest, .max = lowest + count - 1};
}

static bool is_short_integer(tn_dtype dtype) {
    return working_type(dtype) == TN_I32 && dtype != TN_I32;
}

static void compose_cast(composer *c, tn_dtype from, tn_dtype to) {
    from = from == TN_BOOL ? TN_U8 : from;
    if (tn_cpu_find_map(c->kernels, TN_OP_CAST, from, to)) {
        append_cast(c, from, to);
        return;
    }
    const tn_dtype source = working_type(from), target = working_type(to);
    /* These would be rounded twice, or not saturate. */
    c->failed = (from == TN_F64 && target == TN_F32) ||
                (to == TN_BF16 && tn_dtype_size(from) > 2) ||
                (to == TN_U32 && tn_dtype_is_float(from));
    append_cast(c, from, source);
    if (tn_dtype_is_float(from) && is_short_integer(to))
        append_clamp(c, source, range_of(to));
    append_cast(c, source, target);
    append_cast(c, target, to);
}

static void compose_select(composer *c, tn_dtype dtype) {
    static const tn_dtype by_size[17] = {[1] = TN_I8, [2] = TN_I16, [4] = TN_I32, [8] = TN_I64};
    append(c, (tn_cpu_term){
                  .map = find(c, TN_OP_SELECT, by_size[tn_dtype_size(dtype)], TN_DTYPE_NONE)});
}

static double only_number(const tn_value *constant) {
    double wide;
    uint16_t half;
    switch (constant->dtype) {
    case TN_F32:
        return tn_cpu_load_f32(constant->data, 0);
    case TN_F64:
        memcpy(&wide, constant->data, sizeof wide);
        return wide;
    case TN_F16:
    case TN_BF16:
        memcpy(&half, constant->data, sizeof half);
        return constant->dtype == TN_F16 ? tn_f16_to_f32(half) : tn_bf16_to_f32(half);
    default:
        return (double)tn_value_integer(constant, 0);
    }
}

/* The function of the base alone that a Pow comes to, if there is one. */
static uint32_t power_function(const tn_value *base, const tn_value *exponent) {
    if (!tn_cpu_is_constant(exponent) || tn_value_count(exponent) != 1)
        return TN_OP_POW;
    const double number = only_number(exponent);
    if (!tn_dtype_is_float(base->dtype))
        return number == 2 && base->dtype == exponent->dtype ? TN_OP_SQUARE : TN_OP_POW;
    return number == 2     ? TN_OP_SQUARE
           : number == 3   ? TN_CPU_MAP_CUBE
           : number == 0.5 ? TN_CPU_MAP_HALF_POWER
           : number == -1  ? TN_OP_RECIPROCAL
                           : TN_OP_POW;
}

static uint32_t function_of(const tn_node *node) {
    switch (node->op) {
    case TN_OP_ADD_N:
        return TN_OP_ADD;
    case TN_OP_GREATER:
        return TN_OP_LESS;
    case TN_OP_GREATER_EQUAL:
        return TN_OP_LESS_EQUAL;
    case TN_OP_POW:
        return power_function(node->inputs[0], node->inputs[1]);
    default:
        return node->op;
    }
}

static void append_function(composer *c, const tn_node *node, uint32_t function, tn_dtype working) {
    const tn_dtype dtype = node->inputs[0]->dtype;
    tn_cpu_activation activation = tn_cpu_unary_activation(node);
    if (activation.function == TN_CPU_CLAMP) {
        tn_bounds bounds = {.min = activation.alpha, .max = activation.beta};
        if (is_short_integer(dtype)) {
            const tn_bounds range = range_of(dtype);
            bounds.min = fminf(bounds.min, range.max);
            bounds.max = fmaxf(bounds.max, range.min);
        }
        c->failed |= dtype == TN_U32;
        append_clamp(c, working, bounds);
    } else if (activation.function && working == TN_F32) {
        append_activation(c, activation);
    } else {
        tn_cpu_term term = {.map = find(c, function, working, TN_DTYPE_NONE),
                            .parameters = {activation.alpha, activation.beta}};
        const tn_clip_attrs *range = node->attrs;
        if (node->op == TN_OP_GELU)
            term.parameters[0] = activation.function == TN_CPU_GELU_TANH;
        if (node->op == TN_OP_CLIP_GRADIENT) {
            term.parameters[0] = range->min;
            term.parameters[1] = range->max;
        }
        append(c, term);
    }
}

static void compose_function(composer *c, const tn_node *node) {
    const tn_op op = node->op;
    const tn_dtype dtype = node->inputs[0]->dtype;
    const uint32_t function = function_of(node);
    const bool has_own_loop =
        !tn_node_activation(node) && tn_cpu_find_map(c->kernels, function, dtype, TN_DTYPE_NONE);
    const tn_dtype working = has_own_loop ? dtype : working_type(dtype);
    const bool real = tn_dtype_is_float(dtype);
    for (size_t i = 1; i < node->input_count && !(op == TN_OP_POW && real); i++)
        c->failed |= node->inputs[i]->dtype != dtype;
    c->formula.widen[0] = find_cast(c, dtype, working);
    if (node->input_count > 1 && (op != TN_OP_POW || function == TN_OP_POW))
        c->formula.widen[1] = find_cast(c, node->inputs[1]->dtype, working);
    c->formula.mirrored = op == TN_OP_GREATER || op == TN_OP_GREATER_EQUAL;
    c->formula.divides =
        !real && (op == TN_OP_DIV || op == TN_OP_FLOOR_DIV || op == TN_OP_MOD || op == TN_OP_REM);
    append_function(c, node, function, working);
    if (tn_node_activation(node)) {
        c->failed |= !real && dtype != working; /* it would have to wrap before it is clamped */
        append_clamp(c, working, tn_activation_bounds(tn_node_activation(node)));
    }
    if (node->outputs[0]->dtype == dtype)
        append_cast(c, working, dtype);
}

/* Whether a quantized node only picks among stored numbers. */
static bool selects_stored(const tn_node *node) {
    const tn_value *output = node->outputs[0];
    return node->op == TN_OP_SELECT && tn_cpu_same_encoding(node->inputs[1], output) &&
           tn_cpu_same_encoding(node->inputs[2], output);
}

tn_cpu_formula tn_cpu_formula_of(const tn_cpu_kernels *kernels, const tn_node *node) {
    composer c = {.kernels = kernels};
    if ((node->op > TN_OP_CAST && node->op != TN_OP_CLIP_GRADIENT) ||
        (tn_node_is_quantized(node) && !selects_stored(node)))
        return c.formula;
    if (node->op == TN_OP_CAST)
        compose_cast(&c, node->inputs[0]->dtype, node->outputs[0]->dtype);
    else if (node->op == TN_OP_SELECT)
        compose_select(&c, node->outputs[0]->dtype);
    else
        compose_function(&c, node);
    return c.failed ? (tn_cpu_formula){0} : c.formula;
}
