/* An integer MatMul, and MatMulInteger with the steps that take its result back to f32. */
#include "cpu/int8/direct.h"
#include "cpu/int8/narrow.h"

typedef struct mat_mul {
    tn_cpu_int8_layer layer;
    bool is_packed;
    const tn_value *real_scales, *real_bias;
} mat_mul;

static bool is_integer(const tn_node *node) {
    return node->op == TN_OP_MAT_MUL_INTEGER;
}

static bool accepts(const tn_node *node) {
    if (node->op == TN_OP_MAT_MUL)
        return tn_cpu_int8_layer_accepts(node);
    const tn_value *zero_point = tn_node_input(node, 2);
    return is_integer(node) && (!zero_point || tn_shape_count(&zero_point->shape) == 1);
}

/* MatMulInteger's zero points are left without contents unless they are constant. */
static tn_cpu_weight_source source_of(const tn_node *node, const tn_product *p,
                                      const tn_value *zero_points) {
    const tn_filter filter = {.groups = 1,
                              .outputs = p->columns,
                              .inputs = p->depth,
                              .taps = 1,
                              .output_stride = p->b_column_stride,
                              .input_stride = p->b_depth_stride};
    tn_cpu_weight_source source = tn_cpu_int8_layer_source(node, filter);
    if (zero_points)
        source.zero_points = (tn_quantization){
            .zero_points = tn_cpu_is_constant(zero_points) ? zero_points->data : NULL,
            .count = tn_value_count(zero_points),
            .zero_point_type = zero_points->dtype,
        };
    return source;
}

/* The other operand of a node that takes the result and one f32 number for each column, or a
 * single one if `allows_one`. NULL if the next node is anything else. */
static const tn_value *absorb_by_column(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                                        tn_op op, bool allows_one) {
    const tn_value *result = tn_cpu_result(operation);
    const tn_node *next = tn_cpu_sole_consumer(compiler, result);
    if (!next || next->op != op || tn_node_activation(next) != TN_ACTIVATION_NONE)
        return NULL;
    const tn_value *other = next->inputs[next->inputs[0] == result];
    const int32_t rank = other->shape.rank;
    const int64_t count = tn_shape_count(&other->shape);
    if (!tn_cpu_is_f32(other) || count < 1 || (rank > 1 && rank > result->shape.rank))
        return NULL;
    const int64_t columns = (int64_t)((mat_mul *)operation->data)->layer.weights.columns;
    if (count == 1 ? !allows_one : count != columns || other->shape.dims[rank - 1] != count)
        return NULL;
    tn_cpu_absorb(compiler, operation, next);
    return other;
}

/* Dynamic quantization goes on: Cast, Mul by the scales, Add the bias. */
static void absorb_real_steps(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    mat_mul *m = operation->data;
    const tn_node *cast = tn_cpu_sole_consumer(compiler, tn_cpu_result(operation));
    if (!cast || cast->op != TN_OP_CAST || !tn_cpu_is_f32(cast->outputs[0]))
        return;
    static const float one = 1;
    tn_cpu_absorb(compiler, operation, cast);
    m->real_scales = absorb_by_column(compiler, operation, TN_OP_MUL, true);
    m->real_bias = absorb_by_column(compiler, operation, TN_OP_ADD, false);
    m->layer.finisher.method = TN_CPU_FINISH_REAL;
    m->layer.finisher.real_scales = &one;
    m->layer.finisher.one_real_scale = !m->real_scales || tn_value_count(m->real_scales) == 1;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *b = node->inputs[1];
    const tn_value *zero_points = is_integer(node) ? tn_node_input(node, 3) : NULL;
    mat_mul *m = operation->data;
    m->is_packed = tn_cpu_is_constant(b) && b->shape.rank == 2 && tn_value_count(b) > 0 &&
                   (!zero_points || tn_cpu_is_constant(zero_points));
    if (!m->is_packed)
        return TN_OK;
    const tn_mat_mul_attrs *attrs = is_integer(node) ? NULL : node->attrs;
    const tn_shape one_row = {1, {b->shape.dims[attrs && attrs->transpose_b]}};
    const tn_product p = tn_product_resolve(node, &one_row, &b->shape);
    tn_cpu_weight_source source = source_of(node, &p, zero_points);
    source.prefers_quads = !tn_cpu_needs_wide_sums(node) && !(attrs && attrs->transpose_a);
    TN_TRY(tn_cpu_int8_layer_compile(compiler, node, &source, &m->layer));
    if (is_integer(node))
        absorb_real_steps(compiler, operation);
    return TN_OK;
}

typedef struct pack_arguments {
    tn_cpu_weight_source source;
    tn_cpu_int8_weights weights;
    int8_t *packed;
} pack_arguments;

static void pack_panels(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pack_arguments *a = arguments;
    const size_t panels = a->weights.group_panels;
    tn_cpu_weight_source source = a->source;
    (void)scratch;
    for (size_t i = begin; i < end; i++) {
        source.first = i / panels * (size_t)(source.filter.inputs * source.filter.outputs);
        tn_cpu_weights_pack(&a->weights, &source, i % panels,
                            a->packed + i * a->weights.panel_bytes);
    }
}

/* Adds a step that packs every matrix of b in each run, and returns what it writes to. */
static const tn_value *pack_at_run_time(tn_cpu_plan *plan, const tn_node *node, const tn_product *p,
                                        tn_cpu_int8_layer *layer) {
    const tn_value *b = tn_cpu_input(plan, node, 1);
    const tn_value *zero_points = is_integer(node) ? tn_cpu_input(plan, node, 3) : NULL;
    const tn_cpu_weight_source source = source_of(node, p, zero_points);
    const size_t columns = (size_t)p->columns, depth = (size_t)p->depth;
    layer->weights = tn_cpu_weights_plan(&source, !zero_points);
    const size_t matrices = depth > 0 ? tn_value_count(b) / (depth * columns) : 1;
    const tn_cpu_step step = {
        .kernel = "int8_pack",
        .task = pack_panels,
        .count = matrices * layer->weights.group_panels,
        .cycles = tn_value_count(b) / 2,
    };
    void *scales = tn_cpu_plan_allocate(plan, 1, tn_cpu_finisher_bytes(node, 1, columns));
    const tn_value *packed =
        tn_cpu_temporary(plan, tn_cpu_product(step.count, layer->weights.panel_bytes) + 1);
    pack_arguments *a = scales && packed ? tn_cpu_add_step(plan, &step, sizeof *a) : NULL;
    if (!a)
        return NULL;
    tn_cpu_finisher_init(&layer->finisher, node, 1, columns, depth, scales);
    *a = (pack_arguments){source, layer->weights, NULL};
    tn_cpu_bind(plan, &a->source.data, b);
    tn_cpu_bind(plan, &a->source.zero_points.zero_points, zero_points);
    tn_cpu_bind(plan, &a->packed, packed);
    return packed;
}

static tn_cpu_int8_operands *add_product_step(tn_cpu_plan *plan, const tn_cpu_int8_layer *layer,
                                              const tn_value *a, const tn_product *p) {
    const tn_cpu_layer_shape shape = {
        (size_t)p->batches, (size_t)p->depth, tn_cpu_unit_axis(p->rows), tn_cpu_unit_axis(1), 1, p};
    if (layer->weights.form != TN_CPU_WEIGHTS_QUADS)
        return tn_cpu_direct_add_step(plan, "int8_mat_mul", layer, a, shape);
    return tn_cpu_narrow_add_step(plan, layer, a, &shape);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const mat_mul *m = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *a = tn_cpu_input(plan, node, 0);
    tn_product *p = tn_cpu_plan_allocate(plan, 1, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = tn_product_resolve(node, &a->shape, &tn_cpu_input(plan, node, 1)->shape);
    tn_product_merge_batches(p);
    tn_cpu_int8_layer layer = m->layer;
    const tn_value *packed = m->is_packed ? NULL : pack_at_run_time(plan, node, p, &layer);
    if (!m->is_packed && !packed)
        return TN_ERROR_MEMORY;

    tn_cpu_int8_operands *d = add_product_step(plan, &layer, a, p);
    if (!d)
        return TN_ERROR_MEMORY;
    d->output_stride = (size_t)p->columns;
    tn_cpu_bind(plan, &d->input, a);
    tn_cpu_bind(plan, &d->output, tn_cpu_result(operation));
    tn_cpu_bind(plan, &d->layer.weights.data, packed);
    tn_cpu_bind(plan, &d->input_zero_point, is_integer(node) ? tn_node_input(node, 2) : NULL);
    tn_cpu_bind(plan, &d->layer.finisher.real_scales, m->real_scales);
    tn_cpu_bind(plan, &d->layer.finisher.real_bias, m->real_bias);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_mat_mul_operator) = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(mat_mul),
};
