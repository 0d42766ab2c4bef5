/* A product with a packed matrix as a step, and MatMul by small weights, which is no more. */
#include "cpu/linear/layer.h"
#include "cpu/sequence/matrix.h"

typedef struct product {
    const tn_cpu_matrix *matrix;
    tn_cpu_gemm gemm;
    tn_cpu_epilogue epilogue;
    bool by_columns;
} product;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const product *p = arguments;
    tn_cpu_gemm gemm = p->gemm;
    if (!p->by_columns) {
        gemm.a += begin * gemm.a_stride;
        gemm.c += begin * gemm.c_stride;
        gemm.row = begin;
        gemm.rows = end - begin;
        begin = 0;
        end = tn_cpu_gemm_panel_count(p->matrix->columns);
    }
    tn_cpu_matrix_multiply(p->matrix, &gemm, begin, end, scratch);
}

tn_status tn_cpu_plan_product(tn_cpu_plan *plan, const tn_cpu_matrix *matrix, size_t rows,
                              const tn_value *a, const tn_value *bias, const tn_cpu_fusion *fusion,
                              const tn_value *c) {
    const bool small = matrix->coding != TN_CPU_FLOATS;
    /* Threads that share out rows each widen all the weights. */
    const bool by_columns = rows > 0 && tn_cpu_prefers_columns(plan, matrix->columns, matrix->depth,
                                                               small ? rows / 4 : rows);
    const tn_cpu_step step = {
        .kernel = small ? "hybrid_gemm" : "gemm",
        .task = run,
        .count = by_columns ? tn_cpu_gemm_panel_count(matrix->columns) : rows,
        .cycles = tn_cpu_gemm_cycles(rows, matrix->columns, matrix->depth),
        .scratch = tn_cpu_matrix_scratch(matrix),
        .costly_start = true,
    };
    product *p = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    p->matrix = matrix;
    p->by_columns = by_columns;
    p->gemm = (tn_cpu_gemm){.a_stride = matrix->depth,
                            .c_stride = matrix->columns,
                            .rows = rows,
                            .epilogue = &p->epilogue};
    tn_cpu_bind(plan, &p->gemm.a, a);
    tn_cpu_bind(plan, &p->gemm.c, c);
    tn_cpu_bind_epilogue(plan, &p->epilogue, fusion, bias);
    return TN_OK;
}

typedef struct hybrid {
    tn_cpu_matrix matrix;
    tn_cpu_fusion fusion;
} hybrid;

static bool accepts(const tn_node *node) {
    const tn_mat_mul_attrs *attrs = node->attrs;
    const tn_value *bias = tn_node_input(node, 2);
    return node->inputs[1]->quant && tn_cpu_is_f32(node->inputs[0]) && !attrs->transpose_a &&
           tn_cpu_is_f32(node->outputs[0]) && (!bias || tn_cpu_is_f32(bias)) &&
           tn_cpu_matrix_accepts(node->inputs[1], attrs->transpose_b);
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    hybrid *h = operation->data;
    const tn_value *weights = operation->nodes[0]->inputs[1];
    const bool transposed = ((const tn_mat_mul_attrs *)operation->nodes[0]->attrs)->transpose_b;
    TN_TRY(tn_cpu_matrix_pack(compiler, weights, transposed, 0,
                              (size_t)weights->shape.dims[!transposed], &h->matrix));
    tn_cpu_packed(compiler, weights);
    tn_cpu_fuse_hopefully(compiler, operation, &h->fusion);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const hybrid *h = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *a = node->inputs[0], *bias = tn_node_input(node, 2);
    const size_t rows = tn_value_count(tn_cpu_resolved(plan, node->outputs[0])) / h->matrix.columns;
    const tn_value *result = tn_cpu_result(operation);
    if (!tn_cpu_residual_is_late(plan, &h->fusion))
        return tn_cpu_plan_product(plan, &h->matrix, rows, a, bias, &h->fusion, result);
    TN_TRY(tn_cpu_plan_product(plan, &h->matrix, rows, a, bias,
                               &(tn_cpu_fusion){.after = h->fusion.before}, h->fusion.addend));
    return tn_cpu_add_late_residual(plan, &h->fusion, result);
}

const tn_cpu_operator TN_ISA(tn_cpu_hybrid_operator) = {
    .op = TN_OP_MAT_MUL,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(hybrid),
};
