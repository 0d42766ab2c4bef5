/* MatMul in general: stacks of matrices that broadcast, and vectors. Each thread packs the
 * right-hand matrices that it needs, a few panels at a time. */
#include "cpu/linear/layer.h"

enum {
    CHUNK_PANELS = 16,
    MOST_BAND_ROWS = 768, /* enough to pay for packing; a run cannot be stopped within a band */
};

typedef struct batched {
    const float *a, *b;
    float *c;
    tn_cpu_epilogue epilogue;
    size_t rows, columns, depth;
    size_t a_stride, a_step, b_depth_stride, b_column_stride;
    size_t bands, band_rows; /* each product is cut into bands of rows, if there are few */
    size_t rank;             /* of the stack */
    size_t lengths[TN_MAX_RANK], a_strides[TN_MAX_RANK], b_strides[TN_MAX_RANK];
} batched;

static void multiply(const batched *m, size_t matrix, tn_cpu_range rows, float *packed) {
    const float *a = m->a + rows.begin * m->a_stride, *b = m->b;
    for (size_t axis = m->rank, rest = matrix; axis-- > 0; rest /= m->lengths[axis]) {
        a += rest % m->lengths[axis] * m->a_strides[axis];
        b += rest % m->lengths[axis] * m->b_strides[axis];
    }
    const size_t row = matrix * m->rows + rows.begin;
    const size_t panels = tn_cpu_gemm_panel_count(m->columns);
    for (size_t panel = 0; panel < panels; panel += CHUNK_PANELS) {
        const size_t column = tn_cpu_gemm_panel_start(panel, m->columns);
        const size_t columns = tn_cpu_gemm_panel_start(panel + CHUNK_PANELS, m->columns) - column;
        tn_cpu_gemm_pack(packed, b + column * m->b_column_stride, m->depth, columns,
                         m->b_depth_stride, m->b_column_stride);
        tn_cpu_gemm_run(&(tn_cpu_gemm){a, m->a_stride, packed, m->c + row * m->columns + column,
                                       m->columns, rows.end - rows.begin, columns, m->depth,
                                       &m->epilogue, row, column, .a_step = m->a_step});
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const batched *m = arguments;
    while (begin < end) {
        const size_t band = begin % m->bands, count = tn_cpu_min(m->bands - band, end - begin);
        const tn_cpu_range rows = {band * m->band_rows,
                                   tn_cpu_min((band + count) * m->band_rows, m->rows)};
        multiply(m, begin / m->bands, rows, scratch);
        begin += count;
    }
}

/* Lines the operand's stack up with the end of the result's; a broadcast axis gets stride 0. */
static void find_strides(const tn_shape *shape, size_t stride, size_t rank, size_t *strides) {
    for (int32_t axis = shape->rank - 3; axis >= 0; axis--) {
        strides[--rank] = shape->dims[axis] == 1 ? 0 : stride;
        stride *= (size_t)shape->dims[axis];
    }
}

static size_t describe(batched *m, const tn_mat_mul_attrs *attrs, const tn_shape *a,
                       const tn_shape *b, const tn_shape *c) {
    const bool transpose_a = attrs->transpose_a && a->rank > 1;
    const bool transpose_b = attrs->transpose_b && b->rank > 1;
    m->depth = (size_t)a->dims[a->rank - 1 - transpose_a];
    m->rows = a->rank > 1 ? (size_t)a->dims[a->rank - 2 + transpose_a] : 1;
    m->columns = b->rank > 1 ? (size_t)b->dims[b->rank - 1 - transpose_b] : 1;
    m->a_stride = transpose_a ? 1 : m->depth;
    m->a_step = transpose_a ? m->rows : 1;
    m->b_depth_stride = transpose_b ? 1 : m->columns;
    m->b_column_stride = transpose_b ? m->depth : 1;
    m->rank = (size_t)(c->rank - (a->rank > 1) - (b->rank > 1));
    find_strides(a, m->rows * m->depth, m->rank, m->a_strides);
    find_strides(b, m->depth * m->columns, m->rank, m->b_strides);
    size_t count = 1;
    for (size_t axis = 0; axis < m->rank; axis++)
        count *= m->lengths[axis] = (size_t)c->dims[axis];
    return count;
}

static bool accepts(const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !tn_cpu_is_f32(node->inputs[i]))
            return false;
    return tn_cpu_is_f32(node->outputs[0]);
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    tn_cpu_fusion *fusion = operation->data;
    /* With a vector on the right, the result's last axis is not its columns. */
    if (operation->nodes[0]->inputs[1]->shape.rank >= 2)
        tn_cpu_fuse_epilogue(compiler, operation, fusion);
    else
        fusion->after = tn_cpu_own_activation(operation->nodes[0]);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *a = tn_cpu_input(plan, node, 0), *b = tn_cpu_input(plan, node, 1);
    const tn_value *c = tn_cpu_resolved(plan, tn_cpu_result(operation));
    batched sizes = {0};
    const size_t count = describe(&sizes, node->attrs, &a->shape, &b->shape, &c->shape);
    const size_t shares = count % plan->threads ? plan->threads : 1;
    sizes.band_rows = tn_cpu_divide_up(
        sizes.rows, tn_cpu_round_up(tn_cpu_divide_up(sizes.rows, MOST_BAND_ROWS), shares));
    sizes.bands = tn_cpu_divide_up(sizes.rows, sizes.band_rows);
    const size_t chunk = tn_cpu_min(sizes.columns, TN_LANES * TN_CPU_GEMM_VECTORS * CHUNK_PANELS);
    const tn_cpu_step step = {
        .kernel = "batched_gemm",
        .task = run,
        .count = count * sizes.bands,
        .cycles = tn_cpu_gemm_cycles(count * (sizes.rows + 4), sizes.columns, sizes.depth),
        .scratch = tn_cpu_product(tn_cpu_gemm_packed_count(sizes.depth, chunk), sizeof(float)),
    };
    batched *m = tn_cpu_add_step(plan, &step, sizeof *m);
    if (!m)
        return TN_ERROR_MEMORY;
    *m = sizes;
    tn_cpu_bind(plan, &m->a, a);
    tn_cpu_bind(plan, &m->b, b);
    tn_cpu_bind(plan, &m->c, c);
    tn_cpu_bind_epilogue(plan, &m->epilogue, operation->data, tn_node_input(node, 2));
    return TN_OK;
}

const tn_cpu_operator tn_cpu_batched_operator = {
    .op = TN_OP_MAT_MUL,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(tn_cpu_fusion),
};
