#include "cpu/product/dense.h"

bool tn_cpu_dense_accepts(const tn_value *weights) {
    return tn_cpu_is_constant(weights) && weights->shape.rank == 2 && tn_value_count(weights) > 0 &&
           (tn_cpu_is_f32(weights) || tn_cpu_operands_for(NULL, TN_F32, weights, 0).coding);
}

tn_status tn_cpu_dense_pack(tn_cpu_compiler *compiler, tn_dtype input, const tn_value *weights,
                            tn_cpu_range columns, tn_cpu_dense *dense) {
    const size_t depth = (size_t)weights->shape.dims[1], count = columns.end - columns.begin;
    dense->operands = tn_cpu_operands_for(compiler->target, input, weights, 0);
    dense->matrix = tn_cpu_choose_matrix(&dense->operands, 1, depth, count, false);
    char *packed = tn_cpu_allocate_raw(compiler, dense->matrix.bytes, 1);
    if (!packed)
        return TN_ERROR_MEMORY;
    tn_cpu_pack(&dense->matrix, &dense->operands,
                &(tn_cpu_source){.data = weights->data,
                                 .first = columns.begin * depth,
                                 .inputs = depth,
                                 .outputs = count,
                                 .input_stride = 1,
                                 .output_stride = depth,
                                 .first_channel = columns.begin},
                packed);
    dense->packed = packed;
    return TN_OK;
}

void tn_cpu_dense_multiply(const tn_cpu_dense *dense, const void *a, size_t rows,
                           tn_cpu_range panels, tn_cpu_output c, const tn_cpu_epilogue *epilogue,
                           void *scratch) {
    const tn_cpu_matrix *m = &dense->matrix;
    const tn_cpu_staging staging = tn_cpu_staging_of(&dense->operands, m->tile, NULL);
    tn_cpu_gemm_run(&(tn_cpu_gemm){.matrix = m,
                                   .b = dense->packed,
                                   .rows = rows,
                                   .columns = tn_cpu_panel_columns(m, panels.begin, panels.end),
                                   .a = a,
                                   .a_stride = m->segment_depth * staging.stored_size,
                                   .staging = &staging,
                                   .c = c,
                                   .epilogue = epilogue,
                                   .scratch = scratch});
}

typedef struct dense_step {
    const tn_cpu_dense *dense;
    const char *a;
    size_t rows;
    bool by_columns;
    tn_cpu_output c;
    tn_cpu_epilogue epilogue;
} dense_step;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const dense_step *s = arguments;
    const tn_cpu_matrix *m = &s->dense->matrix;
    const tn_cpu_range items = {begin, end},
                       rows = s->by_columns ? (tn_cpu_range){0, s->rows} : items;
    const tn_cpu_requantization *q = s->epilogue.requantization;
    tn_cpu_dense_multiply(
        s->dense, s->a + rows.begin * m->segment_depth * tn_dtype_size(s->dense->operands.input),
        rows.end - rows.begin, s->by_columns ? items : (tn_cpu_range){0, tn_cpu_panel_count(m)},
        tn_cpu_output_at(&s->c, tn_dtype_size(q ? q->dtype : TN_F32), rows.begin, 0), &s->epilogue,
        scratch);
}

tn_cpu_epilogue *tn_cpu_dense_add_step(tn_cpu_plan *plan, const tn_cpu_dense *dense, size_t rows,
                                       const tn_value *a, const tn_value *c) {
    const tn_cpu_matrix *m = &dense->matrix;
    const bool by_columns = rows > 0 && tn_cpu_prefers_columns(m, 1, rows, plan->threads);
    const tn_cpu_step step = {.kernel = "gemm",
                              .task = run,
                              .count = by_columns ? tn_cpu_panel_count(m) : rows,
                              .cycles = tn_cpu_matrix_cycles(m, rows, false),
                              .scratch = tn_cpu_gemm_scratch(m, rows),
                              .costly_start = true};
    dense_step *s = tn_cpu_add_step(plan, &step, sizeof *s);
    if (!s)
        return NULL;
    *s = (dense_step){
        .dense = dense, .rows = rows, .by_columns = by_columns, .c = {.stride = m->columns}};
    tn_cpu_bind(plan, &s->a, a);
    tn_cpu_bind(plan, &s->c.data, c);
    return &s->epilogue;
}
