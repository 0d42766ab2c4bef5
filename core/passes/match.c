#include "passes/match.h"

#include "base/number.h"
#include "passes/dimensions.h"

#include <math.h>

bool tn_has_trait(const tn_node *node, unsigned trait) {
    return node && (tn_op_describe(node->op)->traits & trait);
}

tn_node *tn_source(const tn_value *value) {
    tn_node *node = value ? value->producer : NULL;
    return node && !(node->flags & TN_NODE_DOUBTFUL) ? node : NULL;
}

tn_node *tn_source_if(const tn_value *value, tn_op op) {
    tn_node *node = tn_source(value);
    return node && node->op == op ? node : NULL;
}

bool tn_is_plain(const tn_node *node) {
    if (!node || tn_activation_of(node) != TN_ACTIVATION_NONE || tn_decodes_weights(node))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->quant)
            return false;
    return node->output_count > 0 && !node->outputs[0]->quant;
}

tn_node *tn_plain_source(const tn_value *value, tn_op op) {
    tn_node *node = tn_source_if(value, op);
    return tn_is_plain(node) ? node : NULL;
}

tn_value *tn_argument_of(const tn_value *value, tn_op op) {
    const tn_node *node = tn_plain_source(value, op);
    return node ? node->inputs[0] : NULL;
}

int32_t *tn_activation_field(tn_op op, const void *attrs) {
    switch (op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL:
    case TN_OP_DIV:
        return &((tn_arithmetic_attrs *)attrs)->activation;
    case TN_OP_CONV:
    case TN_OP_CONV_TRANSPOSE:
        return &((tn_conv_attrs *)attrs)->activation;
    case TN_OP_POOL:
        return &((tn_pool_attrs *)attrs)->activation;
    case TN_OP_MAT_MUL:
        return &((tn_mat_mul_attrs *)attrs)->activation;
    default:
        return NULL;
    }
}

tn_activation tn_activation_of(const tn_node *node) {
    const int32_t *field = node ? tn_activation_field(node->op, node->attrs) : NULL;
    return field ? (tn_activation)*field : TN_ACTIVATION_NONE;
}

tn_clip_attrs tn_range_of(tn_activation activation) {
    static const tn_clip_attrs ranges[] = {
        [TN_ACTIVATION_NONE] = {-INFINITY, INFINITY},
        [TN_ACTIVATION_RELU] = {0, INFINITY},
        [TN_ACTIVATION_RELU6] = {0, 6},
        [TN_ACTIVATION_RELU1] = {-1, 1},
    };
    return ranges[activation];
}

tn_activation tn_activation_for(const tn_clip_attrs *range) {
    for (tn_activation each = TN_ACTIVATION_RELU; each <= TN_ACTIVATION_RELU1; each++)
        if (range->min == tn_range_of(each).min && range->max == tn_range_of(each).max)
            return each;
    return TN_ACTIVATION_NONE;
}

bool tn_read_clamp(const tn_node *node, tn_clip_attrs *range) {
    if (!node || (node->op != TN_OP_RELU && node->op != TN_OP_CLIP))
        return false;
    *range =
        node->op == TN_OP_CLIP ? *(const tn_clip_attrs *)node->attrs : (tn_clip_attrs){0, INFINITY};
    return range->min <= range->max;
}

bool tn_is_reshaping(const tn_node *node) {
    return node &&
           (node->op == TN_OP_RESHAPE || node->op == TN_OP_SQUEEZE ||
            node->op == TN_OP_UNSQUEEZE) &&
           tn_same_elements(node->inputs[0], node->outputs[0]) &&
           !tn_has_many_scales(node->inputs[0]);
}

bool tn_has_constant_parameters(const tn_node *node) {
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !tn_is_constant(node->inputs[i]))
            return false;
    return true;
}

tn_slice tn_slice_of(const tn_node *node) {
    return tn_slice_resolve(&node->inputs[0]->shape, node->inputs[1], node->inputs[2],
                            tn_node_input(node, 3), tn_node_input(node, 4));
}

tn_channel_map tn_map_channels(const tn_node *layer, const tn_shape *weights) {
    const int64_t all = tn_shape_count(weights), *end = weights->dims + weights->rank;
    if (layer->op == TN_OP_MAT_MUL)
        return ((const tn_mat_mul_attrs *)layer->attrs)->transpose_b
                   ? (tn_channel_map){end[-1], end[-2], all}
                   : (tn_channel_map){1, end[-1], all};
    const tn_filter filter = tn_filter_resolve(layer->attrs, weights);
    const int64_t count = weights->dims[filter.output_axis];
    return (tn_channel_map){filter.output_stride, count,
                            count == filter.groups * filter.outputs ? all : filter.group_stride};
}

bool tn_same_elements(const tn_value *a, const tn_value *b) {
    return a->dtype == b->dtype && a->kind == b->kind && tn_quantization_equal(a->quant, b->quant);
}

bool tn_shapes_may_agree(const tn_shape *a, const tn_shape *b) {
    if (a->rank < 0 || b->rank < 0)
        return true;
    for (int32_t i = 0; i < a->rank && a->rank == b->rank; i++)
        if (a->dims[i] != b->dims[i] && a->dims[i] >= 0 && b->dims[i] >= 0)
            return false;
    return a->rank == b->rank;
}

bool tn_is_f32(const tn_value *value) {
    return value && value->dtype == TN_F32;
}

unsigned tn_unit_axes(const tn_shape *shape) {
    unsigned axes = 0;
    for (int32_t axis = 0; axis < shape->rank; axis++)
        axes |= (unsigned)(shape->dims[axis] == 1) << axis;
    return axes;
}

int64_t tn_least_count(const tn_shape *shape) {
    tn_shape least = *shape;
    for (int32_t axis = 0; axis < least.rank; axis++)
        least.dims[axis] = least.dims[axis] < 0 ? 1 : least.dims[axis];
    return tn_shape_count(&least);
}

bool tn_has_many_scales(const tn_value *value) {
    return value && value->quant && (value->quant->count != 1 || value->quant->block_size != 0);
}

tn_value *tn_dequantized(const tn_value *value) {
    const tn_node *node = tn_source_if(value, TN_OP_DEQUANTIZE);
    return node && tn_is_f32(value) && node->inputs[0]->quant ? node->inputs[0] : NULL;
}

bool tn_is_weight(const tn_value *value) {
    return tn_is_constant(value) || tn_is_constant(tn_dequantized(value));
}

bool tn_is_finite_constant(const tn_value *value) {
    if (!tn_is_constant(value))
        return false;
    const size_t count = tn_dtype_is_float(value->dtype) ? tn_value_count(value) : 0;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(tn_load_number(value->dtype, value->data, i)))
            return false;
    return true;
}

bool tn_is_along_last_axis(const tn_value *value) {
    for (int32_t axis = 0; axis < value->shape.rank - 1; axis++)
        if (value->shape.dims[axis] != 1)
            return false;
    return value->shape.rank >= 0;
}

bool tn_read_scalar(const tn_value *value, double *number) {
    if (!tn_is_constant(value) || value->quant || tn_shape_count(&value->shape) != 1 ||
        tn_dtype_describe(value->dtype)->family == 'c')
        return false;
    *number = tn_load_number(value->dtype, value->data, 0);
    return true;
}

static bool is_scalar_beside(const tn_value *scalar, const tn_value *other, double *number) {
    return tn_read_scalar(scalar, number) &&
           (scalar->shape.rank == 0 || scalar->shape.rank <= other->shape.rank);
}

tn_value *tn_beside_scalar(const tn_node *node, double *number) {
    for (size_t side = 0; node && side < 2; side++)
        if (is_scalar_beside(node->inputs[1 - side], node->inputs[side], number))
            return node->inputs[side];
    return NULL;
}

bool tn_is_moderate_factor(double number) {
    return fabs(number) >= 0x1p-32 && fabs(number) <= 0x1p32;
}

bool tn_is_moderate_term(double number) {
    return fabs(number) <= 0x1p12;
}

tn_value *tn_scaled_operand(const tn_node *node, double *factor) {
    if (!node || (node->op != TN_OP_MUL && node->op != TN_OP_DIV) || !tn_is_plain(node) ||
        !tn_dtype_is_float(node->outputs[0]->dtype))
        return NULL;
    tn_value *x = tn_beside_scalar(node, factor);
    if (!x || !tn_is_moderate_factor(*factor) || (node->op == TN_OP_DIV && x != node->inputs[0]))
        return NULL;
    *factor = node->op == TN_OP_DIV ? 1 / *factor : *factor;
    return x;
}

bool tn_read_ints(const tn_value *value, int64_t *items, size_t capacity, size_t *count) {
    if (!tn_is_constant(value) || !tn_dtype_is_integer(value->dtype) ||
        tn_value_count(value) > capacity)
        return false;
    *count = tn_value_count(value);
    for (size_t i = 0; i < *count; i++)
        items[i] = tn_value_integer(value, i);
    return true;
}

bool tn_read_axes(const tn_value *value, int32_t rank, unsigned *axes) {
    int64_t items[TN_MAX_RANK];
    size_t count;
    if (rank < 0 || !tn_read_ints(value, items, TN_MAX_RANK, &count))
        return false;
    *axes = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i] < -rank || items[i] >= rank)
            return false;
        *axes |= 1U << tn_axis_resolve(items[i], rank);
    }
    return true;
}

bool tn_reduced_axes(const tn_node *node, unsigned *axes) {
    const int32_t rank = node->inputs[0]->shape.rank;
    if (tn_node_input(node, 1) || rank < 0)
        return tn_read_axes(tn_node_input(node, 1), rank, axes);
    *axes = (1U << rank) - 1;
    return true;
}

bool tn_broadcasts_into(const tn_rewriter *r, const tn_value *operand, const tn_value *value) {
    const int32_t rank = operand->shape.rank, offset = value->shape.rank - rank;
    if (rank != 0 && (rank < 0 || offset < 0))
        return false;
    for (int32_t i = 0; i < rank; i++)
        if (operand->shape.dims[i] != 1 && !tn_same_dimension(r, operand, i, value, offset + i))
            return false;
    return true;
}

tn_value **tn_copy_inputs(tn_rewriter *r, const tn_node *node) {
    tn_value **inputs = tn_emit_alloc(&r->e, node->input_count, sizeof *inputs);
    for (uint32_t i = 0; inputs && i < node->input_count; i++)
        inputs[i] = node->inputs[i];
    return inputs;
}

void *tn_copy_attrs(tn_rewriter *r, const tn_node *node) {
    const size_t size = tn_op_describe(node->op)->attrs_size;
    void *attrs = tn_emit_alloc(&r->e, 1, size);
    return attrs ? memcpy(attrs, node->attrs, size) : NULL;
}

tn_value *tn_emit_like(tn_rewriter *r, const tn_node *node, const void *attrs,
                       tn_value *const *inputs, size_t input_count) {
    tn_heap *heap = r->e.model->heap;
    const size_t count = node->output_count;
    tn_value *first = &r->e.placeholder;
    tn_type *types = r->e.status ? NULL : tn_alloc(heap, count, sizeof *types, r->e.err);
    tn_value **outputs = types ? tn_alloc(heap, count, sizeof *outputs, r->e.err) : NULL;
    if (tn_emit_check(&r->e, outputs ? TN_OK : TN_ERROR_MEMORY) && outputs) {
        for (size_t i = 0; i < count; i++)
            types[i] = tn_value_type(node->outputs[i]);
        tn_emit_node(&r->e, node->op, attrs ? attrs : node->attrs, inputs, input_count, outputs,
                     count, types);
        if (count > 0 && r->e.status == TN_OK)
            first = outputs[0];
    }
    tn_free(heap, types);
    tn_free(heap, outputs);
    return first;
}

tn_value *tn_emit_again(tn_rewriter *r, const tn_node *node, const void *attrs, tn_value *first) {
    tn_value **inputs = tn_copy_inputs(r, node);
    if (inputs && first)
        inputs[0] = first;
    return tn_emit_like(r, node, attrs, inputs, node->input_count);
}

tn_value *tn_emit_alias(tn_emitter *e, const tn_value *constant, const tn_type *type) {
    tn_value *alias =
        tn_emit_constant(e, constant->name, type, constant->data, tn_value_bytes(constant));
    if (e->status == TN_OK)
        alias->storage = tn_blob_retain(constant->storage);
    return alias;
}

tn_value *tn_emit_axes(tn_rewriter *r, unsigned axes) {
    int64_t items[TN_MAX_RANK];
    size_t count = 0;
    for (int32_t axis = 0; axis < TN_MAX_RANK; axis++)
        if (axes >> axis & 1)
            items[count++] = axis;
    return tn_emit_ints(&r->e, items, count);
}

tn_value *tn_emit_reshape(tn_rewriter *r, tn_value *x, const tn_shape *shape) {
    int32_t unknown = 0, empty = 0;
    for (int32_t i = 0; i < shape->rank; i++) {
        unknown += shape->dims[i] < 0;
        empty += shape->dims[i] == 0;
    }
    if (!x || shape->rank < 0 || unknown > (empty ? 0 : 1))
        return NULL;
    return TN_EMIT(&r->e, RESHAPE, NULL, x, tn_emit_ints(&r->e, shape->dims, (size_t)shape->rank));
}
