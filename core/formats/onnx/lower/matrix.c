/* Matrix products. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

static void lower_mat_mul(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, MAT_MUL, n->in[0], n->in[1]);
}

/* A float factor must not be rounded to an integer first. */
static tn_value *times(tn_emitter *e, tn_value *x, float factor) {
    if (factor == 1 || tn_dtype_is_float(x->dtype))
        return BY_NUMBER(e, MUL, x, factor);
    return cast(e, BY_NUMBER(e, MUL, cast(e, x, TN_F64), factor), x->dtype);
}

tn_value *tn_onnx_gemm(const tn_onnx_node *n, tn_value *a, tn_value *b, tn_value *c) {
    tn_emitter *e = n->e;
    const tn_mat_mul_attrs attrs = {.transpose_a =
                                        tn_onnx_flag(n, "transA", false) && a->shape.rank != 1,
                                    .transpose_b = tn_onnx_flag(n, "transB", false)};
    const float alpha = tn_onnx_float(n, "alpha", 1);
    const float beta = tn_onnx_float(n, "beta", 1);
    if (n->opset < 7 && a->shape.rank > 2) /* early exporters left out the Flatten */
        a = tn_onnx_to_matrix(e, a, 1);
    const bool is_bias = c && c->shape.rank == 1 && b->shape.rank == 2 && c->shape.dims[0] > 0 &&
                         c->shape.dims[0] == b->shape.dims[!attrs.transpose_b];
    if (is_bias && alpha == 1 && beta == 1)
        return TN_EMIT(e, MAT_MUL, &attrs, a, b, c);
    tn_value *product = times(e, TN_EMIT(e, MAT_MUL, &attrs, a, b), alpha);
    return c && beta != 0 ? BINARY(e, ADD, product, times(e, c, beta)) : product;
}

static void lower_gemm(tn_onnx_node *n) {
    tn_onnx_dismiss(n, "broadcast"); /* it only permits what always happens */
    n->out[0] = tn_onnx_gemm(n, n->in[0], n->in[1], tn_onnx_optional(n, 2));
}

static void lower_det(tn_onnx_node *n) {
    n->out[0] = UNARY(n->e, DETERMINANT, n->in[0]);
}

/* Each row times the matrices of the groups that it selects. */
static void lower_grouped_mat_mul(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_mat_mul_attrs attrs = {.transpose_b = tn_onnx_flag(n, "transB", false)};
    tn_value *rows = BINARY(e, UNSQUEEZE, n->in[0], TN_EMIT_INTS(e, 1, 2));
    tn_value *y =
        squeeze(e, TN_EMIT(e, MAT_MUL, &attrs, rows, gather(e, n->in[1], n->in[2], 0)), 2);
    n->out[0] = tn_onnx_optional(n, 3) ? BINARY(e, ADD, y, gather(e, n->in[3], n->in[2], 0)) : y;
}

const tn_onnx_operator tn_onnx_matrix_operators[] = {
    {"Det", lower_det, 1},        {"Einsum", tn_onnx_lower_einsum, 1},
    {"Gemm", lower_gemm, 2},      {"GroupedMatMul", lower_grouped_mat_mul, 3},
    {"MatMul", lower_mat_mul, 2}, {0},
};
