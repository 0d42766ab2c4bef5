/* A few rows go through the packed panels as they are, at the speed of memory. More rows pay for
 * unpacking a strip of columns into the first cache, a chunk of the depth at a time. */
#include "cpu/product/blocks.h"

#include "cpu/product/epilogue.h"

enum {
    TILE_ROWS = TN_CPU_BLOCK_TILE_ROWS,
    STRIP = TN_CPU_BLOCK_STRIP_COLUMNS,
    MOST_LONE_ROWS = 3,
    GROUP_STRIPS = 8, /* that use a chunk of the rounded rows while it is in the second cache */
    MOST_BAND_ROWS = 264,
    ROUNDING_CYCLES = 20, /* for a run */
};

typedef struct product {
    const tn_cpu_target *target;
    const tn_cpu_block_matrix *matrix;
    const float *a;
    tn_cpu_rounded_run *rounded;
    tn_cpu_output c;
    tn_cpu_epilogue epilogue;
    size_t rows, strips;
    size_t cached_strips;         /* that lone rows take turns at */
    size_t band_rows, chunk_runs; /* for tiles */
} product;

static const char *panels_at(const tn_cpu_block_matrix *m, size_t column) {
    return m->panels + column / m->kernels->lanes * m->layout.panel_bytes;
}

static tn_cpu_range columns_of(const product *p, size_t first_strip, size_t end_strip) {
    return (tn_cpu_range){first_strip * STRIP, tn_cpu_min(end_strip * STRIP, p->matrix->columns)};
}

static tn_cpu_block_call call_at(const product *p, size_t row, tn_cpu_range columns) {
    return (tn_cpu_block_call){
        .layout = &p->matrix->layout,
        .columns = columns.end - columns.begin,
        .addend = p->epilogue.bias ? p->epilogue.bias + columns.begin : NULL,
        .c = (float *)p->c.data + row * p->c.stride + columns.begin,
        .c_stride = p->c.stride,
    };
}

static void finish(const product *p, tn_cpu_range rows, tn_cpu_range columns) {
    const tn_cpu_output results = tn_cpu_output_at(&p->c, sizeof(float), rows.begin, columns.begin);
    tn_cpu_finish_results(p->target, &p->epilogue, &results, rows.end - rows.begin,
                          columns.end - columns.begin);
}

/* Where the thread that starts at this strip is likely to start in the next product. */
static const char *next_start(const product *p, size_t strip) {
    const tn_cpu_block_matrix *next = p->matrix->next ? p->matrix->next : p->matrix;
    return panels_at(next, (size_t)((uint64_t)next->columns * strip / p->strips) / STRIP * STRIP);
}

/* Each thread rounds the rows for itself, which is quicker than waiting for another. */
static void multiply_lone_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const product *p = arguments;
    const tn_cpu_block_matrix *m = p->matrix;
    m->kernels->round(&m->layout, p->a, p->rows, 1, scratch);
    for (size_t strip = begin, stop; strip < end; strip = stop) {
        stop = tn_cpu_min(strip + p->cached_strips, end);
        for (size_t row = 0; row < p->rows; row++) {
            tn_cpu_block_call call = call_at(p, row, columns_of(p, strip, stop));
            call.a = (const tn_cpu_rounded_run *)scratch + row * m->layout.runs;
            call.b = panels_at(m, strip * STRIP);
            call.next_b = stop < end ? panels_at(m, stop * STRIP) : next_start(p, begin);
            m->kernels->multiply_row(&call);
        }
    }
    finish(p, (tn_cpu_range){0, p->rows}, columns_of(p, begin, end));
}

static void round_tiles(const void *arguments, size_t begin, size_t end, void *scratch) {
    const product *p = arguments;
    const tn_cpu_block_layout *layout = &p->matrix->layout;
    const size_t first = begin * TILE_ROWS, tile_runs = TILE_ROWS * layout->runs;
    (void)scratch;
    if (end * TILE_ROWS > p->rows)
        memset(p->rounded + (end - 1) * tile_runs, 0, tile_runs * sizeof *p->rounded);
    p->matrix->kernels->round(layout, p->a + first * layout->runs * TN_RUN_LENGTH,
                              tn_cpu_min(end * TILE_ROWS, p->rows) - first, TILE_ROWS,
                              p->rounded + begin * tile_runs);
}

static void multiply_chunk(const product *p, tn_cpu_range rows, size_t strip, tn_cpu_range runs,
                           char *unpacked) {
    const tn_cpu_block_matrix *m = p->matrix;
    const tn_cpu_range columns = columns_of(p, strip, strip + 1);
    m->kernels->unpack(&m->layout, panels_at(m, columns.begin), columns.end - columns.begin, runs,
                       unpacked);
    for (size_t row = rows.begin; row < rows.end; row += TILE_ROWS) {
        tn_cpu_block_call call = call_at(p, row, columns);
        call.a = p->rounded + row * m->layout.runs + runs.begin * TILE_ROWS;
        call.b = unpacked;
        call.rows = tn_cpu_min(rows.end - row, TILE_ROWS);
        call.runs = runs.end - runs.begin;
        if (runs.begin > 0) {
            call.addend = call.c;
            call.addend_stride = call.c_stride;
        }
        m->kernels->multiply_tile(&call);
    }
}

/* An item is a strip of a band of rows. */
static void multiply_bands(const void *arguments, size_t begin, size_t end, void *scratch) {
    const product *p = arguments;
    const size_t runs = p->matrix->layout.runs;
    for (size_t count; begin < end; begin += count) {
        const size_t row = begin / p->strips * p->band_rows, first = begin % p->strips;
        const tn_cpu_range rows = {row, tn_cpu_min(row + p->band_rows, p->rows)};
        count = tn_cpu_min(tn_cpu_min(end - begin, p->strips - first), GROUP_STRIPS);
        for (size_t run = 0; run < runs; run += p->chunk_runs)
            for (size_t strip = first; strip < first + count; strip++)
                multiply_chunk(p, rows, strip,
                               (tn_cpu_range){run, tn_cpu_min(run + p->chunk_runs, runs)}, scratch);
        finish(p, rows, columns_of(p, first, first + count));
    }
}

/* The size of the fewest equal parts of `count` that are no larger than `most`. */
static size_t even_part(size_t count, size_t most) {
    return tn_cpu_divide_up(count, tn_cpu_divide_up(count, tn_cpu_max(most, 1)));
}

static bool add_lone_rows(tn_cpu_plan *plan, product *p, const tn_value *a) {
    const tn_cpu_block_matrix *m = p->matrix;
    const size_t strip_bytes = STRIP / m->kernels->lanes * m->layout.panel_bytes;
    p->cached_strips = p->rows == 1 ? p->strips : tn_cpu_divide_up(p->target->l2 / 4, strip_bytes);
    const tn_cpu_step step = {
        .kernel = "block_rows",
        .task = multiply_lone_rows,
        .count = p->strips,
        .cycles = p->strips * strip_bytes / 8 * p->rows,
        .scratch = p->rows * m->layout.runs * sizeof *p->rounded,
        .costly_start = true,
        .arguments = p,
    };
    if (!tn_cpu_add_step(plan, &step, 0))
        return false;
    tn_cpu_bind(plan, &p->a, a);
    return true;
}

static bool add_tiles(tn_cpu_plan *plan, product *p, const tn_value *a) {
    const tn_cpu_block_matrix *m = p->matrix;
    const size_t tiles = tn_cpu_divide_up(p->rows, TILE_ROWS);
    const size_t runs = tn_cpu_product(tiles * TILE_ROWS, m->layout.runs);
    const tn_value *rounded = tn_cpu_temporary(plan, tn_cpu_product(runs, sizeof *p->rounded));
    const tn_cpu_step rounding = {"block_round", round_tiles, tiles,
                                  tn_cpu_product(runs, ROUNDING_CYCLES), .arguments = p};
    if (!rounded || !tn_cpu_add_step(plan, &rounding, 0))
        return false;
    tn_cpu_bind(plan, &p->a, a);
    tn_cpu_bind(plan, &p->rounded, rounded);

    p->chunk_runs = even_part(m->layout.runs, p->target->l1 * 5 / 8 / TN_CPU_UNPACKED_RUN_BYTES);
    const size_t row_bytes =
        p->chunk_runs * sizeof *p->rounded + sizeof(float) * GROUP_STRIPS * STRIP;
    const size_t most_rows = tn_cpu_min(p->target->l2 / 2 / row_bytes, MOST_BAND_ROWS);
    p->band_rows = even_part(tiles, most_rows / TILE_ROWS) * TILE_ROWS;
    const tn_cpu_step step = {
        .kernel = "block_tiles",
        .task = multiply_bands,
        .count = tn_cpu_divide_up(p->rows, p->band_rows) * p->strips,
        .cycles = tn_cpu_product(runs, 5 * tn_cpu_divide_up(m->columns, m->kernels->lanes)),
        .scratch = p->chunk_runs * TN_CPU_UNPACKED_RUN_BYTES,
        .arguments = p,
    };
    if (!tn_cpu_add_step(plan, &step, 0))
        return false;
    tn_cpu_bind(plan, &p->rounded, rounded);
    return true;
}

tn_cpu_epilogue *tn_cpu_blocks_add_steps(tn_cpu_plan *plan, const tn_cpu_block_matrix *matrix,
                                         const tn_value *a, const tn_value *c) {
    product *p = tn_cpu_plan_allocate(plan, 1, sizeof *p);
    if (!p)
        return NULL;
    *p = (product){plan->target, matrix, .rows = tn_value_count(c) / matrix->columns,
                   .strips = tn_cpu_divide_up(matrix->columns, STRIP)};
    if (!(p->rows <= MOST_LONE_ROWS ? add_lone_rows : add_tiles)(plan, p, a))
        return NULL;
    tn_cpu_bind_rows(plan, &p->c.data, &p->c.stride, c);
    return &p->epilogue;
}
