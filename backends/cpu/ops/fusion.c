#include "cpu/ops/fusion.h"

#include <math.h>

/* ---- Recognizing nodes ---- */

static bool prelu_activation(const tn_node *node, tn_cpu_activation *activation) {
    const tn_shape *input = &node->inputs[0]->shape;
    const tn_value *slope = node->inputs[1];
    if (!tn_cpu_is_constant(slope) || !tn_cpu_is_f32(slope) || slope->shape.rank > input->rank)
        return false;
    const int64_t count = tn_shape_count(&slope->shape);
    if (count == 1) {
        *activation = (tn_cpu_activation){TN_CPU_LEAKY_RELU, tn_cpu_load_f32(slope->data, 0)};
        return true;
    }
    *activation = (tn_cpu_activation){TN_CPU_PRELU, .slopes = slope->data};
    return count > 0 && count == slope->shape.dims[slope->shape.rank - 1] &&
           count == input->dims[input->rank - 1];
}

tn_cpu_activation tn_cpu_unary_activation(const tn_node *node) {
    const tn_clip_attrs *clip = node->attrs;
    const tn_hard_sigmoid_attrs *hard = node->attrs;
    const tn_leaky_relu_attrs *leaky = node->attrs;
    const tn_elu_attrs *elu = node->attrs;
    const tn_gelu_attrs *gelu = node->attrs;
    switch (node->op) {
    case TN_OP_RELU:
        return (tn_cpu_activation){TN_CPU_CLAMP, 0, INFINITY};
    case TN_OP_CLIP:
        return (tn_cpu_activation){TN_CPU_CLAMP, clip->min, clip->max};
    case TN_OP_LEAKY_RELU:
        return (tn_cpu_activation){TN_CPU_LEAKY_RELU, leaky->alpha};
    case TN_OP_HARD_SIGMOID:
        return (tn_cpu_activation){TN_CPU_HARD_SIGMOID, hard->alpha, hard->beta};
    case TN_OP_HARD_SWISH:
        return (tn_cpu_activation){TN_CPU_HARD_SWISH};
    case TN_OP_SIGMOID:
        return (tn_cpu_activation){TN_CPU_SIGMOID};
    case TN_OP_SILU:
        return (tn_cpu_activation){TN_CPU_SILU};
    case TN_OP_TANH:
        return (tn_cpu_activation){TN_CPU_TANH};
    case TN_OP_ELU:
        return (tn_cpu_activation){TN_CPU_ELU, elu->alpha};
    case TN_OP_GELU:
        return (tn_cpu_activation){gelu->approximate ? TN_CPU_GELU_TANH : TN_CPU_GELU};
    default:
        return (tn_cpu_activation){TN_CPU_IDENTITY};
    }
}

bool tn_cpu_activation_of(const tn_node *node, tn_cpu_activation *activation) {
    const tn_value *input = tn_node_input(node, 0);
    if (!input || !tn_cpu_is_f32(input) || !tn_cpu_is_f32(node->outputs[0]))
        return false;
    if (node->op == TN_OP_PRELU)
        return prelu_activation(node, activation);
    *activation = tn_cpu_unary_activation(node);
    return activation->function != TN_CPU_IDENTITY;
}

tn_cpu_activation tn_cpu_own_activation(const tn_node *node) {
    const tn_activation activation = tn_node_activation(node);
    const tn_bounds bounds = tn_activation_bounds(activation);
    return (tn_cpu_activation){activation ? TN_CPU_CLAMP : TN_CPU_IDENTITY, bounds.min, bounds.max};
}

/* Whether two shapes are the same or, `hopefully`, look as if they will be. */
static bool shapes_match(const tn_shape *a, const tn_shape *b, bool hopefully) {
    if (!tn_shape_equal(a, b))
        return false;
    return tn_shape_count(a) >= 0 || (hopefully && a->rank > 0 && a->dims[a->rank - 1] >= 0);
}

/* What an Add adds to `value`, if their shapes match. */
static const tn_value *residual_of(const tn_node *node, const tn_value *value, bool hopefully) {
    if (node->op != TN_OP_ADD)
        return NULL;
    const tn_value *other = node->inputs[node->inputs[0] == value];
    const bool plain = tn_cpu_is_f32(other) && tn_cpu_is_f32(node->outputs[0]);
    return plain && shapes_match(&value->shape, &other->shape, hopefully) ? other : NULL;
}

/* Whether the node only puts zeros after the last axis, as networks do to widen a shortcut. */
static bool pads_columns(const tn_node *node) {
    if (!node || node->op != TN_OP_PAD ||
        ((const tn_pad_attrs *)node->attrs)->mode != TN_PAD_CONSTANT)
        return false;
    const tn_value *pads = node->inputs[1], *fill = tn_node_input(node, 2);
    const tn_shape *shape = &node->inputs[0]->shape;
    if (!tn_cpu_is_constant(pads) || shape->rank < 1 || shape->dims[shape->rank - 1] < 1 ||
        (fill && (!tn_cpu_is_constant(fill) || tn_cpu_load_f32(fill->data, 0) != 0)))
        return false;
    const size_t last = 2 * (size_t)shape->rank - 1;
    for (size_t i = 0; i < last; i++)
        if (tn_value_integer(pads, i) != 0)
            return false;
    return tn_value_integer(pads, last) > 0;
}

static void absorb_padding(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                           tn_cpu_fusion *fusion) {
    const tn_node *pad = tn_cpu_free_producer(compiler, fusion->residual);
    if (!pads_columns(pad))
        return;
    fusion->residual = pad->inputs[0];
    fusion->residual_columns = (size_t)pad->inputs[0]->shape.dims[pad->inputs[0]->shape.rank - 1];
    tn_cpu_absorb(compiler, operation, pad);
}

static void fuse(tn_cpu_compiler *compiler, tn_cpu_operation *operation, tn_cpu_fusion *fusion,
                 bool hopefully) {
    *fusion = (tn_cpu_fusion){
        .after = tn_cpu_own_activation(operation->nodes[operation->node_count - 1])};
    for (const tn_node *next; (next = tn_cpu_sole_consumer(compiler, tn_cpu_result(operation)));) {
        const tn_value *residual = residual_of(next, tn_cpu_result(operation), hopefully);
        tn_cpu_activation activation;
        if (residual && !fusion->residual)
            *fusion = (tn_cpu_fusion){fusion->after, tn_cpu_own_activation(next), residual,
                                      tn_cpu_result(operation)};
        else if (!fusion->after.function && tn_cpu_activation_of(next, &activation))
            fusion->after = activation;
        else
            break;
        if (residual && hopefully)
            absorb_padding(compiler, operation, fusion);
        tn_cpu_absorb(compiler, operation, next);
    }
}

void tn_cpu_fuse_epilogue(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                          tn_cpu_fusion *fusion) {
    fuse(compiler, operation, fusion, false);
}

void tn_cpu_fuse_hopefully(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                           tn_cpu_fusion *fusion) {
    fuse(compiler, operation, fusion, true);
}

void tn_cpu_bind_epilogue(tn_cpu_plan *plan, tn_cpu_epilogue *epilogue, const tn_cpu_fusion *fusion,
                          const tn_value *bias) {
    *epilogue = (tn_cpu_epilogue){.before = fusion->before,
                                  .after = fusion->after,
                                  .residual_columns = fusion->residual_columns};
    tn_cpu_bind(plan, &epilogue->bias, bias);
    tn_cpu_bind_rows(plan, &epilogue->residual, &epilogue->residual_stride, fusion->residual);
}

size_t tn_cpu_activation_cycles(const tn_cpu_activation *activation, size_t count) {
    return count / 8 * (activation->function >= TN_CPU_SIGMOID ? 10 : 2);
}

/* ---- A residual that turned out to broadcast. The last axis never does. ---- */

typedef struct late_residual {
    const tn_cpu_activation_kernels *kernels;
    tn_cpu_epilogue epilogue;
    const float *addend;
    float *result;
    const tn_shape *addend_shape, *residual_shape, *shape;
} late_residual;

/* The row of an operand that a row of the result comes from. */
static size_t source_row(const tn_shape *operand, const tn_shape *result, size_t row) {
    size_t source = 0, stride = 1;
    for (int32_t axis = result->rank - 2; axis >= 0; axis--) {
        source += row % (size_t)operand->dims[axis] * stride;
        stride *= (size_t)operand->dims[axis];
        row /= (size_t)result->dims[axis];
    }
    return source;
}

static void add_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const late_residual *late = arguments;
    const size_t columns = (size_t)late->shape->dims[late->shape->rank - 1];
    (void)scratch;
    for (size_t row = begin; row < end; row++) {
        const tn_cpu_patch patch = {late->result + row * columns,
                                    columns,
                                    source_row(late->residual_shape, late->shape, row),
                                    0,
                                    1,
                                    columns};
        const size_t source = source_row(late->addend_shape, late->shape, row);
        memcpy(patch.data, late->addend + source * columns, columns * sizeof(float));
        late->kernels->finish(&late->epilogue, &patch);
    }
}

tn_status tn_cpu_add_late_residual(tn_cpu_plan *plan, const tn_cpu_fusion *fusion,
                                   const tn_value *result) {
    const tn_shape *shape = &tn_cpu_resolved(plan, result)->shape;
    const size_t count = (size_t)tn_shape_count(shape);
    const size_t rows = count ? count / (size_t)shape->dims[shape->rank - 1] : 0;
    const tn_cpu_step step = {"residual", add_rows, rows, count / 2};
    late_residual *late = tn_cpu_add_step(plan, &step, sizeof *late);
    if (!late)
        return TN_ERROR_MEMORY;
    late->addend_shape = &tn_cpu_resolved(plan, fusion->addend)->shape;
    late->residual_shape = &tn_cpu_resolved(plan, fusion->residual)->shape;
    late->shape = shape;
    late->kernels = plan->kernels->activation;
    tn_cpu_bind(plan, &late->addend, fusion->addend);
    tn_cpu_bind(plan, &late->result, result);
    tn_cpu_bind_epilogue(plan, &late->epilogue, fusion, NULL);
    late->epilogue.before.function = TN_CPU_IDENTITY;
    return TN_OK;
}
