/* MatMul. */
#include "common/weights.h"
#include "interpreter/network/sums.h"

static tn_product product_of(const tn_kernel_call *k) {
    tn_product p = tn_product_resolve(k->node, &k->inputs[0]->shape, &k->inputs[1]->shape);
    tn_product_merge_batches(&p);
    return p;
}

/* Computes a panel's columns of one batch. */
static tn_status multiply_columns(const tn_kernel_call *k, const tn_product *p, int64_t batch,
                                  int64_t column, int64_t *work) {
    const float *a = k->inputs[0]->data;
    const int64_t a_start = tn_product_a_offset(p, batch), b_start = tn_product_b_offset(p, batch);
    int64_t starts[TN_LANES];
    for (int lane = 0; lane < TN_LANES; lane++)
        starts[lane] = b_start + tn_lane_channel(column, lane, p->columns) * p->b_column_stride;
    tn_panel_fill(k->scratch, k->inputs[1], starts, p->b_depth_stride, p->depth);
    for (int64_t row = 0; row < p->rows; row++) {
        tn_lanes sums = {{0}};
        if (p->depth > 0)
            tn_panel_multiply(&sums, a + a_start + row * p->a_row_stride, p->a_depth_stride,
                              k->scratch, p->depth);
        tn_panel_store(k, &sums, (batch * p->rows + row) * p->columns, column, p->columns);
        TN_TRY(tn_pace(k, work, p->depth));
    }
    return TN_OK;
}

tn_status tn_run_mat_mul(const tn_kernel_call *k) {
    const tn_product p = product_of(k);
    int64_t work = 0;
    for (int64_t batch = 0; batch < p.batches; batch++)
        for (int64_t column = 0; column < p.columns; column += TN_LANES)
            TN_TRY(multiply_columns(k, &p, batch, column, &work));
    return TN_OK;
}

size_t tn_mat_mul_scratch(const tn_kernel_call *k) {
    return tn_scratch_size(product_of(k).depth, sizeof(tn_lanes));
}

tn_status tn_run_wide_mat_mul(const tn_kernel_call *k) {
    const tn_product p = product_of(k);
    int64_t work = 0;
    for (int64_t index = 0; index < p.batches * p.rows * p.columns; index++) {
        const int64_t column = index % p.columns, row = index / p.columns % p.rows;
        const int64_t batch = index / p.columns / p.rows;
        const int64_t a = tn_product_a_offset(&p, batch) + row * p.a_row_stride;
        const int64_t b = tn_product_b_offset(&p, batch) + column * p.b_column_stride;
        tn_wide_sum sum = {0};
        for (int64_t d = 0; d < p.depth; d++)
            tn_wide_multiply(k, &sum, a + d * p.a_depth_stride, b + d * p.b_depth_stride);
        tn_wide_store(k, sum, index, column);
        TN_TRY(tn_pace(k, &work, p.depth));
    }
    return TN_OK;
}
