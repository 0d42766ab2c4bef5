/* Layers that read an operand as it was before it was transposed, dequantized or reshaped. */
#include "passes/rules.h"

/* A computed operand's transpose may yet cancel, so it is absorbed only once the layout is set. */
static bool absorb_into_mat_mul(tn_rewriter *r, tn_node *node) {
    tn_mat_mul_attrs attrs = *(const tn_mat_mul_attrs *)node->attrs;
    tn_value *inputs[] = {node->inputs[0], node->inputs[1], tn_node_input(node, 2)};
    for (size_t side = 0; side < 2; side++) {
        tn_permutation order;
        tn_value *source = tn_untransposed(inputs[side], &order);
        if (!source || order.rank < 2 || (r->stage < TN_STAGE_FUSE && !tn_is_weight(source)))
            continue;
        const tn_permutation swap = tn_permutation_swap(order.rank, order.rank - 2);
        const tn_permutation rest = tn_permutation_then(&order, &swap);
        if (!tn_moves_only_ones(&source->shape, &rest) ||
            tn_moves_only_ones(&source->shape, &order))
            continue;
        inputs[side] = tn_emit_transpose(r, source, &rest);
        *(side ? &attrs.transpose_b : &attrs.transpose_a) ^= true;
        return tn_replace(r, node, tn_emit_like(r, node, &attrs, inputs, node->input_count));
    }
    return false;
}

/* A constant of shape [1..., M, N] as a matrix; NULL for any other value. */
static tn_value *emit_plain_matrix(tn_rewriter *r, const tn_value *value) {
    const int32_t ones = value->shape.rank - 2;
    if (!tn_is_constant(value) || ones < 1 || (~tn_unit_axes(&value->shape) & ((1U << ones) - 1)))
        return NULL;
    tn_type type = tn_value_type(value);
    type.shape = (tn_shape){2, {value->shape.dims[ones], value->shape.dims[ones + 1]}};
    if (tn_has_many_scales(value)) {
        tn_quantization *quant = tn_emit_alloc(&r->e, 1, sizeof *quant);
        if (!quant || value->quant->axis < ones)
            return NULL;
        *quant = *value->quant;
        quant->axis -= ones;
        type.quant = quant;
    }
    return tn_emit_alias(&r->e, value, &type);
}

/* Backends pack a constant matrix once, but take a stack of them for a batch. Attention has been
 * raised by now, which wants operands of one rank. */
static bool drop_leading_ones(tn_rewriter *r, tn_node *node) {
    for (size_t side = 0; side < 2 && r->stage == TN_STAGE_FUSE; side++) {
        tn_value *matrix = emit_plain_matrix(r, node->inputs[side]);
        tn_value **inputs = matrix ? tn_copy_inputs(r, node) : NULL;
        if (!inputs || node->outputs[0]->shape.rank < 0)
            continue;
        inputs[side] = matrix;
        tn_value *y = tn_emit_like(r, node, NULL, inputs, node->input_count);
        const int32_t lost = node->outputs[0]->shape.rank - y->shape.rank;
        if (lost > 0)
            y = TN_EMIT(&r->e, UNSQUEEZE, NULL, y, tn_emit_axes(r, (1U << lost) - 1));
        return tn_replace(r, node, y);
    }
    return false;
}

static bool absorb_into_filter(tn_rewriter *r, tn_node *node) {
    const tn_conv_attrs *given = node->attrs;
    tn_permutation order;
    tn_value *source = tn_untransposed(node->inputs[1], &order);
    if (!tn_is_weight(source) || order.rank < 3)
        return false;
    const tn_filter now = tn_filter_resolve(given, &node->inputs[1]->shape);
    tn_conv_attrs attrs = *given;
    for (attrs.filter_layout = 0; attrs.filter_layout <= TN_FILTER_HWOI; attrs.filter_layout++) {
        const tn_filter then = tn_filter_resolve(&attrs, &source->shape);
        bool fits = order.axes[now.output_axis] == then.output_axis &&
                    order.axes[now.input_axis] == then.input_axis && now.outputs == then.outputs &&
                    now.inputs == then.inputs;
        for (int32_t i = 0; i < order.rank - 2; i++)
            fits &= order.axes[now.first_spatial_axis + i] == then.first_spatial_axis + i;
        tn_value *inputs[] = {node->inputs[0], source, tn_node_input(node, 2),
                              tn_node_input(node, 3)};
        if (fits)
            return tn_replace(r, node, tn_emit_like(r, node, &attrs, inputs, node->input_count));
    }
    return false;
}

/* Reshape(MatMul(x as rows, w)), back to x's leading dimensions, is MatMul(x, w). */
static bool skip_flattening(tn_rewriter *r, tn_node *node) {
    const tn_node *product = tn_source_if(node->inputs[0], TN_OP_MAT_MUL);
    const tn_node *flatten = product ? tn_source(product->inputs[0]) : NULL;
    tn_term terms[TN_MAX_RANK];
    size_t count;
    if (!tn_is_reshaping(flatten) || !tn_is_reshaping(node) || node->inputs[0]->use_count > 1 ||
        ((const tn_mat_mul_attrs *)product->attrs)->transpose_a ||
        product->inputs[1]->shape.rank != 2 || product->inputs[0]->shape.rank != 2 ||
        !tn_always_fits(r, flatten) || !tn_trace_terms(node->inputs[1], terms, &count))
        return false;
    tn_value *x = flatten->inputs[0];
    const int32_t last = x->shape.rank - 1;
    const int64_t columns = node->inputs[0]->shape.dims[1];
    if (last < 1 || (int32_t)count != last + 1 || columns <= 0 || !terms[last].known ||
        terms[last].number != columns || x->shape.dims[last] <= 0 ||
        x->shape.dims[last] != product->inputs[0]->shape.dims[1])
        return false;
    for (int32_t axis = 0; axis < last; axis++)
        if (!tn_term_is_dimension(r, &terms[axis], x, axis) &&
            !(terms[axis].known && terms[axis].number == -1))
            return false;
    tn_stamp(r, product);
    return tn_replace(r, node, tn_emit_again(r, product, NULL, x));
}

bool tn_absorb_operands(tn_rewriter *r, tn_node *node) {
    switch (node->op) {
    case TN_OP_MAT_MUL:
        return absorb_into_mat_mul(r, node) || drop_leading_ones(r, node);
    case TN_OP_MAT_MUL_INTEGER:
        return drop_leading_ones(r, node);
    case TN_OP_CONV:
    case TN_OP_CONV_TRANSPOSE:
        return absorb_into_filter(r, node);
    case TN_OP_RESHAPE:
        return skip_flattening(r, node);
    default:
        return false;
    }
}

bool tn_keep_weights_small(tn_rewriter *r, tn_node *node) {
    size_t index = node->op == TN_OP_GATHER ? 0 : 1;
    if (node->op == TN_OP_LSTM && !tn_dequantized(node->inputs[index]))
        index++;
    if (node->op != TN_OP_GATHER && node->op != TN_OP_MAT_MUL && node->op != TN_OP_CONV &&
        node->op != TN_OP_CONV_TRANSPOSE && node->op != TN_OP_LSTM)
        return false;
    tn_value *weights = tn_dequantized(node->inputs[index]);
    if (!tn_is_constant(weights) || tn_dtype_describe(weights->dtype)->bits > 8 ||
        !tn_is_f32(node->outputs[0]) || weights->shape.rank < 2)
        return false;
    tn_value **inputs = tn_copy_inputs(r, node);
    if (inputs)
        inputs[index] = weights;
    const tn_value *first = tn_emit_like(r, node, NULL, inputs, node->input_count);
    return first->producer && tn_replace_all(r, node, first->producer->outputs);
}
