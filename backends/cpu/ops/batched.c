/* Matrix products in general: stacks of matrices that broadcast, and vectors. Each thread packs the
 * right-hand matrices that it needs, a few panels at a time. */
#include "common/weights.h"
#include "cpu/ops/fusion.h"
#include "cpu/product/gemm.h"

enum {
    CHUNK_PANELS = 16,
    MOST_BAND_ROWS = 768, /* enough to pay for packing; a run cannot be stopped within a band */
};

typedef struct batched {
    const char *a, *b;
    const uint8_t *zero_point;
    tn_cpu_output c;
    tn_cpu_epilogue epilogue;
    tn_product sizes;
    tn_cpu_operands operands;
    tn_cpu_matrix chunk;     /* the first */
    size_t output_size;      /* of an element */
    size_t bands, band_rows; /* each product is cut into bands of rows, if there are few */
} batched;

static size_t gemm_at(const tn_cpu_matrix *chunk) {
    return tn_cpu_round_up(chunk->bytes, TN_ALIGNMENT);
}

static void multiply(const batched *m, size_t matrix, tn_cpu_range rows, char *scratch) {
    const tn_product *p = &m->sizes;
    const tn_cpu_staging staging = tn_cpu_staging_of(&m->operands, m->chunk.tile, m->zero_point);
    const size_t first =
        (size_t)tn_product_a_offset(p, (int64_t)matrix) + rows.begin * p->a_row_stride;
    tn_cpu_matrix chunk = m->chunk;
    for (size_t column = 0; column < (size_t)p->columns; column += chunk.columns) {
        if (p->columns - column < chunk.columns)
            chunk = tn_cpu_matrix_of(&m->operands, chunk.tile, 1, p->depth, p->columns - column);
        const tn_cpu_source source = {.data = m->b,
                                      .first = (size_t)tn_product_b_offset(p, (int64_t)matrix) +
                                               column * p->b_column_stride,
                                      .inputs = p->depth,
                                      .outputs = chunk.columns,
                                      .input_stride = p->b_depth_stride,
                                      .output_stride = p->b_column_stride,
                                      .first_channel = column};
        tn_cpu_pack(&chunk, &m->operands, &source, scratch);
        tn_cpu_gemm_run(&(tn_cpu_gemm){
            .matrix = &chunk,
            .b = scratch,
            .rows = rows.end - rows.begin,
            .columns = {0, chunk.columns},
            .a = m->a + first * staging.stored_size,
            .a_stride = p->a_row_stride * staging.stored_size,
            .a_step = p->a_depth_stride == 1 ? 0 : p->a_depth_stride * staging.stored_size,
            .staging = &staging,
            .c = tn_cpu_output_at(&m->c, m->output_size, matrix * p->rows + rows.begin, column),
            .epilogue = &m->epilogue,
            .scratch = scratch + gemm_at(&m->chunk),
        });
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const batched *m = arguments;
    while (begin < end) {
        const size_t band = begin % m->bands, count = tn_cpu_min(m->bands - band, end - begin);
        const tn_cpu_range rows = {band * m->band_rows,
                                   tn_cpu_min((band + count) * m->band_rows, m->sizes.rows)};
        multiply(m, begin / m->bands, rows, scratch);
        begin += count;
    }
}

static bool accepts(const tn_node *node) {
    return (node->op == TN_OP_MAT_MUL || node->op == TN_OP_MAT_MUL_INTEGER) &&
           tn_cpu_operands_are_supported(node) &&
           (node->inputs[0]->dtype != TN_F32 || node->inputs[1]->dtype == TN_F32);
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    tn_cpu_fusion *fusion = operation->data;
    /* With a vector on the right, the result's last axis is not its columns. */
    if (node->outputs[0]->dtype == TN_F32 && node->inputs[1]->shape.rank >= 2)
        tn_cpu_fuse_epilogue(compiler, operation, fusion);
    else if (node->outputs[0]->dtype == TN_F32)
        fusion->after = tn_cpu_own_activation(node);
    return TN_OK;
}

static batched describe(const tn_cpu_plan *plan, const tn_node *node) {
    batched m = {.sizes = tn_product_resolve(node, &tn_cpu_input(plan, node, 0)->shape,
                                             &tn_cpu_input(plan, node, 1)->shape),
                 .operands = tn_cpu_operands_of(plan->target, node),
                 .output_size = tn_dtype_size(node->outputs[0]->dtype)};
    const tn_product *p = &m.sizes;
    tn_product_merge_batches(&m.sizes);
    m.c.stride = p->columns;
    m.operands.constant = NULL; /* it is packed in each run all the same */
    const tn_cpu_tile *tile =
        tn_cpu_choose_matrix(&m.operands, p->rows, p->depth, p->columns, p->a_depth_stride != 1)
            .tile;
    m.chunk = tn_cpu_matrix_of(&m.operands, tile, 1, p->depth,
                               tn_cpu_min(p->columns, CHUNK_PANELS * tile->lanes * tile->vectors));
    const size_t shares = p->batches % plan->threads ? plan->threads : 1;
    m.band_rows = tn_cpu_divide_up(
        p->rows, tn_cpu_round_up(tn_cpu_divide_up(p->rows, MOST_BAND_ROWS), shares));
    m.bands = tn_cpu_divide_up(p->rows, m.band_rows);
    return m;
}

/* A narrower last chunk takes its rows in taller blocks, which can need more room. */
static size_t scratch_bytes(const batched *m) {
    const tn_product *p = &m->sizes;
    const tn_cpu_matrix last =
        tn_cpu_matrix_of(&m->operands, m->chunk.tile, 1, p->depth, p->columns % m->chunk.columns);
    return gemm_at(&m->chunk) +
           tn_cpu_max(tn_cpu_gemm_scratch(&m->chunk, p->rows), tn_cpu_gemm_scratch(&last, p->rows));
}

typedef struct requantizing {
    const batched *product;
    const tn_node *node;
    void *memory;
} requantizing;

static void work_out_requantization(const void *arguments) {
    const requantizing *r = arguments;
    const tn_product *p = &r->product->sizes;
    memset(r->memory, 0, tn_cpu_requantization_bytes(p->columns));
    tn_cpu_requantization_of(r->node, &r->product->operands, p->columns, p->depth, r->memory);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const batched sizes = describe(plan, node);
    const tn_product *p = &sizes.sizes;
    const size_t chunks = p->batches * tn_cpu_divide_up(p->columns, sizes.chunk.columns);
    const tn_cpu_step step = {
        .kernel = "batched_gemm",
        .task = run,
        .count = p->batches * sizes.bands,
        .cycles = tn_cpu_product(chunks, tn_cpu_matrix_cycles(&sizes.chunk, p->rows + 4, false)),
        .scratch = scratch_bytes(&sizes),
    };
    batched *m = tn_cpu_add_step(plan, &step, sizeof *m);
    if (!m)
        return TN_ERROR_MEMORY;
    *m = sizes;
    tn_cpu_bind(plan, &m->a, node->inputs[0]);
    tn_cpu_bind(plan, &m->b, node->inputs[1]);
    tn_cpu_bind(plan, &m->c.data, tn_cpu_result(operation));
    tn_cpu_bind_epilogue(plan, &m->epilogue, operation->data,
                         m->chunk.is_integer ? NULL : tn_node_input(node, 2));
    if (tn_cpu_takes_zero_points(node)) {
        const tn_value *zero_points = tn_cpu_input(plan, node, 3);
        m->operands.quant.count = zero_points ? tn_value_count(zero_points) : 0;
        tn_cpu_bind(plan, &m->zero_point, tn_node_input(node, 2));
        tn_cpu_bind(plan, &m->operands.quant.zero_points, zero_points);
    }
    if (!m->chunk.is_integer)
        return TN_OK;
    void *memory = tn_cpu_plan_reserve(plan, 1, tn_cpu_requantization_bytes(p->columns));
    requantizing *r = memory ? tn_cpu_add_setup(plan, work_out_requantization, sizeof *r) : NULL;
    if (!r)
        return TN_ERROR_MEMORY;
    *r = (requantizing){m, node, memory};
    m->epilogue.requantization = memory;
    return TN_OK;
}

const tn_cpu_operator tn_cpu_batched_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(tn_cpu_fusion),
};
