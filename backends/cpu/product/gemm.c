/* The loops, from the outside in: blocks of rows, groups of panels, pieces of the depth, panels.
 * Floats take all their panels as one group, and sum in C. Integers take a few at a time, and sum
 * in a buffer, from which the epilogue takes them while they are in the first-level cache. */
#include "cpu/product/gemm.h"

enum {
    LONG_DEPTH = 32,    /* for a tile to take longer than a cache miss */
    WIDE_STEPS = 64,    /* whose products of 17 bits by 9 can be summed in 32 */
    FEW_ROWS = 2,       /* are quicker one by one than through a decoded panel */
    FEW_SPLIT_ROWS = 6, /* likewise, with a word decoder */
};

/* ---- Blocking ---- */

static size_t full_width(const tn_cpu_matrix *m) {
    return m->tile->lanes * m->tile->vectors;
}

/* The size of the equal parts, no larger than `limit`, that `count` is cut into. */
static size_t even_part(size_t count, size_t limit) {
    return count <= limit ? count : tn_cpu_divide_up(count, tn_cpu_divide_up(count, limit));
}

/* After a row's sums. */
static size_t split_row_at(const tn_cpu_matrix *m, size_t row) {
    return 4 * TN_CPU_MOST_COLUMNS + row * tn_cpu_round_up(64 + m->row_bytes, TN_ALIGNMENT);
}

/* Where things are in scratch, which starts with a decoded piece of a panel, or else split rows. */
typedef struct scratch_layout {
    size_t sums, totals, row_sums, rows, prepared, end;
} scratch_layout;

static scratch_layout lay_out(const tn_cpu_matrix *m, size_t rows) {
    rows = tn_cpu_min(rows, m->block_rows);
    const size_t sums = (m->block_rows + TN_CPU_SPARE_ROWS) * tn_cpu_panel_width(m, 0) * 4;
    const size_t bytes = tn_cpu_product(rows, m->row_bytes);
    scratch_layout at = {
        .sums = m->coding ? tn_cpu_max(2 * m->target->l1,
                                       m->word_decoder ? split_row_at(m, FEW_SPLIT_ROWS) : 0)
                          : 0};
    at.totals = at.sums + tn_cpu_round_up(sums + 4, TN_ALIGNMENT);
    at.row_sums = at.totals + (m->tile->input == TN_I16 ? 2 * (at.totals - at.sums) : 0);
    at.rows = at.row_sums + (m->has_zero_points ? rows * TN_ALIGNMENT : 0);
    at.prepared = at.rows + (m->tile->step > 1 ? tn_cpu_round_up(bytes, TN_ALIGNMENT) : 0);
    at.end = at.prepared + tn_cpu_product(bytes / 4 + 64, m->tile->prepared_bytes);
    return at;
}

size_t tn_cpu_gemm_scratch(const tn_cpu_matrix *m, size_t rows) {
    return m->columns ? tn_cpu_round_up(lay_out(m, rows).end, TN_ALIGNMENT) : 0;
}

/* A product under way. */
typedef struct product {
    const tn_cpu_gemm *gemm;
    const tn_cpu_matrix *matrix;
    const tn_cpu_epilogue *epilogue;
    tn_cpu_divided_epilogue parts;
    tn_cpu_windows windows; /* as the tile finds them; with no `rows` they are dense */
    size_t segment_steps, segment_bytes;
    bool gathers, buffers, is_wide, streams_b;
    bool by_rows; /* codes are multiplied as they are read */
    size_t sum_size, result_size;
    size_t block_rows, group_panels, piece_steps, piece_segments;
    scratch_layout at;
    /* The present block and group. */
    const char *a, *b;
    size_t row;
    tn_cpu_range group;
    char *sums, *totals;
    size_t total_stride;
    tn_cpu_strip strip, row_strip;
} product;

static void choose_pieces(product *p) {
    const tn_cpu_matrix *m = p->matrix;
    size_t limit = p->is_wide ? WIDE_STEPS : SIZE_MAX / 2;
    /* With one tile of rows, B is read only once, and best from end to end. */
    if (!m->is_integer && !m->tile->depth_lanes && (m->coding ? !p->by_rows : p->gemm->rows > 6))
        limit = m->cached_steps;
    const size_t slack = p->is_wide ? 0 : limit / 2;
    p->piece_steps = p->segment_steps;
    p->piece_segments = p->windows.selected || p->by_rows ? 1 : p->windows.count;
    if (p->segment_steps > limit + slack) {
        p->piece_steps = tn_cpu_round_up(even_part(p->segment_steps, limit), 4);
        p->piece_segments = 1;
    } else if (p->piece_segments * p->segment_steps > limit + slack) {
        p->piece_segments = even_part(p->windows.count, tn_cpu_max(limit / p->segment_steps, 1));
    }
}

static void choose_blocks(product *p) {
    const tn_cpu_gemm *g = p->gemm;
    const tn_cpu_matrix *m = p->matrix;
    size_t limit = g->rows;
    p->group_panels = SIZE_MAX;
    if (p->gathers || p->buffers || p->is_wide || m->has_zero_points || m->tile->prepare ||
        m->coding) {
        const size_t most = m->block_rows;
        p->at = lay_out(m, g->rows);
        if (m->is_integer || p->gathers || p->buffers)
            limit = most;
        if (p->buffers || p->is_wide)
            p->group_panels = (uint32_t)(most + TN_CPU_SPARE_ROWS) /
                              (uint32_t)(tn_cpu_min(g->rows, most) + TN_CPU_SPARE_ROWS);
    }
    if (!m->is_integer && limit == g->rows && limit > TN_CPU_LEAST_ROWS + TN_CPU_LEAST_ROWS / 2) {
        const size_t steps = p->piece_steps * p->piece_segments;
        const size_t fitting = p->streams_b
                                   ? m->target->l2 / 2 / (m->word_bytes * (steps + full_width(m)))
                                   : m->target->l1 / 2 / (m->word_bytes * (steps + m->columns));
        limit = tn_cpu_max(fitting, TN_CPU_LEAST_ROWS);
    }
    p->block_rows =
        g->rows <= limit ? g->rows : tn_cpu_round_up(even_part(g->rows, limit), m->tile->rows);
}

/* Whether the tile needs A copied into dense rows of whole words. */
static bool needs_gathering(const tn_cpu_gemm *g) {
    const tn_cpu_matrix *m = g->matrix;
    const bool is_ragged = m->segment_depth != m->segment_steps * m->tile->step;
    if (m->tile->prepare)
        return g->windows || g->a_step || is_ragged || g->a_stride != m->segment_depth;
    return g->staging && !g->is_staged &&
           (g->staging->converts || is_ragged || (g->a_step && m->tile->step > 1));
}

/* Readies a few rows for a word decoder, if they lie in one piece and it can take them. */
static bool split_rows(const product *p) {
    const tn_cpu_gemm *g = p->gemm;
    const tn_cpu_matrix *m = p->matrix;
    bool can = g->rows <= FEW_SPLIT_ROWS && m->segments == 1 && p->windows.count == 1;
    for (size_t row = 0; can && row < g->rows; row++) {
        const size_t offset =
            g->windows ? g->windows->rows[row] + *g->windows->segments : row * g->a_stride;
        can = m->word_decoder->split((const float *)(g->a + offset), m->segment_depth,
                                     (char *)g->scratch + split_row_at(m, row));
    }
    return can;
}

static void start_product(product *p, const tn_cpu_gemm *g) {
    static const tn_cpu_epilogue no_epilogue;
    static const size_t whole_row = 0;
    static const float one = 1;
    const tn_cpu_matrix *m = p->matrix = g->matrix;
    const tn_cpu_epilogue *e = p->epilogue = g->epilogue ? g->epilogue : &no_epilogue;
    const size_t word = m->input_word_bytes;
    p->gemm = g;
    p->gathers = needs_gathering(g);
    p->buffers = e->requantization || g->c.pixels;
    p->is_wide = g->staging && g->staging->has_wide_sums;
    p->streams_b = tn_cpu_matrix_streams(m, tn_cpu_max(g->stack.count, 1));
    p->sum_size = m->tile->input == TN_F64 ? 8 : 4;
    p->result_size =
        e->requantization ? tn_dtype_size(e->requantization->dtype) : p->sum_size << p->is_wide;
    p->parts.has_rest = false;
    p->parts.first = (tn_cpu_inline_epilogue){
        .bias = e->requantization ? (const void *)e->requantization->start : e->bias};
    if (!p->buffers && g->epilogue)
        tn_cpu_divide_epilogue(e, true, &p->parts);
    const size_t *selected = g->windows ? g->windows->selected : NULL;
    const bool is_dense = !g->windows || p->gathers;
    p->windows = is_dense ? (tn_cpu_windows){.segments = &whole_row,
                                             .count = selected ? g->windows->count : 1,
                                             .selected = selected}
                          : *g->windows;
    p->segment_steps = m->segment_steps * (is_dense && !selected ? m->segments : 1);
    p->segment_bytes = is_dense ? p->segment_steps * word : 0;
    if (p->segment_steps == 0)
        p->windows.count = 0;
    tn_cpu_strip *s = &p->strip; /* the rest is set as it changes */
    s->a_stride = p->gathers ? p->windows.count * p->segment_bytes : g->windows ? 0 : g->a_stride;
    s->a_step = g->a_step && !p->gathers ? g->a_step : word;
    s->panel_bytes = full_width(m) * m->column_bytes;
    s->prepared = s->column_sums = NULL;
    s->segment_steps = 0;
    s->stack = (tn_cpu_stack){.count = 1};
    s->prefetches_c = !p->buffers && g->stack.count == 0 && m->column_bytes >= 4 * LONG_DEPTH;
    p->by_rows = m->coding && (m->word_decoder ? split_rows(p) : g->rows <= FEW_ROWS);
    if (p->by_rows)
        p->row_strip = (tn_cpu_strip){.rows = 1,
                                      .a = (const char *)&one,
                                      .segments = &whole_row,
                                      .segment_count = 1,
                                      .segment_steps = 1,
                                      .b = g->scratch,
                                      .panel_bytes = 4 * full_width(m),
                                      .stack = {.count = 1}};
    choose_pieces(p);
    choose_blocks(p);
}

/* ---- The rows of A ---- */

static void gather_rows(const product *p, const char *a, size_t rows, char *to) {
    const tn_cpu_gemm *g = p->gemm;
    const tn_cpu_matrix *m = p->matrix;
    const tn_cpu_staging *staging = g->staging;
    tn_cpu_runs runs = {.to = to,
                        .from = a,
                        .to_stride = p->strip.a_stride,
                        .from_stride = g->a_stride,
                        .from_offsets = g->windows ? g->windows->rows + p->row : NULL,
                        .rows = rows,
                        .bytes = m->segment_depth * staging->stored_size,
                        .flip = g->is_staged ? 0 : staging->flip};
    size_t count = g->windows ? g->windows->count : 1;
    size_t pitch = m->segment_steps * m->tile->step * staging->size;
    if (g->a_step) { /* then each element is taken as a segment */
        count = m->segment_depth;
        pitch = staging->size;
        runs.bytes = staging->stored_size;
    } else if (!g->windows && runs.from_stride == runs.bytes &&
               m->segment_depth == m->segment_steps * m->tile->step) {
        runs.bytes *= rows;
        runs.rows = 1;
    }
    for (size_t i = 0; i < count && runs.bytes > 0; i++, runs.to += pitch) {
        runs.from = a + (g->windows ? g->windows->segments[i] : i * g->a_step);
        staging->convert(&runs);
    }
}

static void start_block(product *p, const char *a, size_t rows) {
    const tn_cpu_gemm *g = p->gemm;
    const tn_cpu_tile *tile = p->matrix->tile;
    tn_cpu_strip *s = &p->strip;
    s->a = g->windows ? a : a + p->row * g->a_stride;
    s->rows = rows;
    s->row_offsets = p->windows.rows ? p->windows.rows + p->row : NULL;
    s->zero_point = g->staging ? g->staging->zero_point : 0;
    const tn_cpu_requantization *q = p->epilogue->requantization;
    if (q && q->samples)
        s->zero_point += tn_cpu_sample_at(q, &g->c, p->row)->zero_point;
    if (p->gathers) {
        gather_rows(p, s->a, rows, (char *)g->scratch + p->at.rows);
        s->a = (char *)g->scratch + p->at.rows;
    }
    if (tile->prepare && p->windows.count > 0) {
        s->segment_steps = p->segment_steps;
        tile->prepare(s, p->gathers || g->is_staged ? 0 : g->staging->flip,
                      g->columns.end - g->columns.begin, (char *)g->scratch + p->at.prepared);
    }
    p->a = s->a;
}

/* ---- One piece of the depth, times one panel ---- */

typedef struct piece {
    size_t start, steps; /* within B */
    bool is_first, is_last;
} piece;

static void sum_integers(const product *p, tn_cpu_strip *s, size_t column, const piece *k) {
    const tn_cpu_matrix *m = p->matrix;
    uint32_t recounted[TN_CPU_MOST_COLUMNS];
    s->column_sums = s->zero_point ? (const uint32_t *)(p->b + m->sums_at) + column : NULL;
    if (s->zero_point && k->steps < m->segments * m->segment_steps) {
        tn_cpu_sum_columns(m->tile, s, recounted);
        s->column_sums = recounted;
    }
    m->tile->multiply(s);
    s->column_sums = NULL;
}

/* Each row's sum of inputs, times a column's zero point, is what that column has too much. */
static void sum_rows(const product *p, const piece *k) {
    const tn_cpu_matrix *m = p->matrix;
    const size_t ones = tn_cpu_round_up(m->columns, m->tile->lanes);
    tn_cpu_strip s = p->strip;
    s.b = p->b + ones * m->column_bytes + k->start * m->tile->lanes * m->word_bytes;
    s.columns = 1;
    s.c = (char *)p->gemm->scratch + p->at.row_sums;
    s.c_stride = 4 * m->tile->lanes;
    s.epilogue = (tn_cpu_inline_epilogue){0};
    sum_integers(p, &s, ones, k);
}

static void multiply_integers(product *p, size_t column, size_t width, const piece *k) {
    const tn_cpu_matrix *m = p->matrix;
    const tn_cpu_staging_kernels *kernels = m->target->isa->kernels->staging;
    tn_cpu_strip *s = &p->strip;
    sum_integers(p, s, column, k);
    if (m->has_zero_points)
        kernels->subtract_outer(&(tn_cpu_runs){.to = s->c,
                                               .from = (char *)p->gemm->scratch + p->at.row_sums,
                                               .to_stride = s->c_stride,
                                               .from_stride = 4 * m->tile->lanes,
                                               .rows = s->rows,
                                               .bytes = 4 * width},
                                (const uint32_t *)(p->b + m->zero_points_at) + column);
    if (!p->is_wide)
        return;
    char *totals = p->totals + 8 * (column - p->group.begin);
    const size_t together = p->total_stride == 8 * width ? s->rows : 1;
    for (size_t row = 0; k->is_first && row < s->rows; row += together)
        kernels->fill(totals + row * p->total_stride, 0, together * 8 * width);
    kernels->add_i32_to_i64(&(tn_cpu_runs){.to = totals,
                                           .from = s->c,
                                           .to_stride = p->total_stride,
                                           .from_stride = s->c_stride,
                                           .rows = s->rows,
                                           .bytes = 4 * width});
}

static void decode_panels(const product *p, size_t column, size_t width, const piece *k,
                          const void *row) {
    const tn_cpu_matrix *m = p->matrix;
    for (size_t i = 0; i < width; i += full_width(m)) {
        const tn_cpu_coded_panel panel = tn_cpu_coded_panel_at(
            m, p->b + (column + i) * m->column_bytes, tn_cpu_min(width, full_width(m)));
        (m->word_decoder ? m->word_decoder->decode
                         : m->tile->decode)(&panel, (tn_cpu_range){k->start, k->start + k->steps},
                                            row, (float *)p->gemm->scratch + i);
    }
}

static void multiply_codes(product *p, size_t column, size_t width, const piece *k) {
    const tn_cpu_matrix *m = p->matrix;
    tn_cpu_strip *s = &p->strip;
    s->b = p->gemm->scratch;
    s->next_b = 0;
    if (!p->by_rows || k->steps == 0) {
        decode_panels(p, column, width, k, NULL);
        m->tile->multiply(s);
        return;
    }
    /* A row's sums get their epilogue from the tile, as a panel that is multiplied by 1. */
    tn_cpu_strip *sums = &p->row_strip;
    sums->columns = s->columns;
    sums->epilogue = s->epilogue;
    for (size_t row = 0; row < s->rows; row++) {
        const size_t offset = s->row_offsets ? s->row_offsets[row] : row * s->a_stride;
        decode_panels(p, column, width, k,
                      m->word_decoder ? s->b + split_row_at(m, row) : s->a + offset + *s->segments);
        sums->c = s->c + row * s->c_stride;
        if (row > 0 && sums->epilogue.addend)
            sums->epilogue.addend += sums->epilogue.addend_stride;
        m->tile->multiply(sums);
    }
}

/* The first piece starts from the bias and the residual, and later ones add to its sums. */
static void set_epilogue(product *p, size_t column, const piece *k) {
    const tn_cpu_inline_epilogue *whole = &p->parts.first;
    const size_t row = p->gemm->c.row + p->row, start = p->gemm->c.column + column;
    tn_cpu_strip *s = &p->strip;
    tn_cpu_inline_epilogue *e = &s->epilogue;
    *e = (tn_cpu_inline_epilogue){.clamps_low = k->is_last && whole->clamps_low,
                                  .clamps_high = k->is_last && whole->clamps_high,
                                  .low = whole->low,
                                  .high = whole->high};
    if (k->is_first && whole->bias)
        e->bias = (const char *)whole->bias + start * p->sum_size;
    if (k->is_first && whole->addend && start < whole->addend_columns) {
        e->addend = whole->addend + row * whole->addend_stride + start * sizeof(float);
        e->addend_stride = whole->addend_stride;
        e->addend_columns = tn_cpu_min(s->columns, whole->addend_columns - start);
    } else if (!k->is_first && !p->is_wide) {
        e->addend = s->c;
        e->addend_stride = s->c_stride;
        e->addend_columns = s->columns;
    }
}

/* The part of B that is used after the panel that ends at `column`: the next panel, or more of the
 * group's first, or the next group, or the next B. */
static uintptr_t next_part(const product *p, size_t column, const piece *k) {
    const tn_cpu_matrix *m = p->matrix;
    size_t start = k->start, pitch = 0;
    if (column >= p->group.end) {
        start = k->is_last ? 0 : k->start + k->steps;
        column = k->is_last ? column : p->group.begin;
    }
    if (column >= p->gemm->columns.end) {
        column = p->gemm->columns.begin;
        pitch = p->gemm->stack.b_pitch;
    }
    return (uintptr_t)p->b + pitch + column * m->column_bytes +
           start * tn_cpu_panel_width(m, column) * m->word_bytes;
}

static void run_piece(product *p, const piece *k) {
    const tn_cpu_matrix *m = p->matrix;
    const size_t full = full_width(m), more = (m->tile->row_panels - 1) * full;
    tn_cpu_strip *s = &p->strip;
    if (m->has_zero_points &&
        (p->group.begin == p->gemm->columns.begin || !k->is_first || !k->is_last))
        sum_rows(p, k);
    for (size_t column = p->group.begin, width; column < p->group.end; column += width) {
        width = tn_cpu_panel_width(m, column);
        s->b = p->b + column * m->column_bytes + (m->coding ? 0 : k->start * width * m->word_bytes);
        if (s->rows == 1 && (!m->coding || (p->by_rows && k->steps > 0)) &&
            column + more < p->group.end && tn_cpu_panel_width(m, column + more) == full)
            width += more;
        s->columns = tn_cpu_min(width, m->columns - column);
        s->c = p->sums + (column - p->group.begin) * p->sum_size;
        s->next_b = p->streams_b && s->rows > 1 ? next_part(p, column + width, k) : 0;
        set_epilogue(p, column, k);
        if (m->is_integer)
            multiply_integers(p, column, width, k);
        else if (m->coding)
            multiply_codes(p, column, width, k);
        else
            m->tile->multiply(s);
    }
}

/* ---- The outer loops ---- */

/* Pieces are parts of one long segment, or several short ones. With no depth there is still one. */
static void run_pieces(product *p) {
    const tn_cpu_windows *w = &p->windows;
    tn_cpu_strip *s = &p->strip;
    if (w->count == 0) {
        s->segment_count = 0;
        run_piece(p, &(piece){.is_first = true, .is_last = true});
    }
    for (size_t segment = 0; segment < w->count; segment += p->piece_segments) {
        s->segments = w->segments + (w->rows ? segment : 0);
        s->segment_count = tn_cpu_min(p->piece_segments, w->count - segment);
        for (size_t step = 0; step < p->segment_steps; step += p->piece_steps) {
            s->a = p->a + segment * p->segment_bytes + step * s->a_step;
            s->segment_steps = tn_cpu_min(p->piece_steps, p->segment_steps - step);
            run_piece(p, &(piece){.start = (w->selected ? w->selected[segment] : segment) *
                                               p->segment_steps +
                                           step,
                                  .steps = s->segment_count * s->segment_steps,
                                  .is_first = segment == 0 && step == 0,
                                  .is_last = segment + s->segment_count == w->count &&
                                             step + s->segment_steps == p->segment_steps});
        }
    }
}

static void run_group(product *p, const tn_cpu_output *results, size_t width) {
    const tn_cpu_matrix *m = p->matrix;
    const size_t rows = p->strip.rows, columns = p->group.end - p->group.begin;
    char *scratch = p->gemm->scratch;
    /* The epilogue is quickest on rows that lie end to end. A lone write to each can overlap. */
    if (p->epilogue->requantization && columns < width && columns <= m->tile->lanes &&
        !p->is_wide && !p->windows.selected && !m->has_zero_points && !m->tile->prepare)
        width = columns;
    const bool in_scratch = p->buffers || p->is_wide;
    p->sums = in_scratch ? scratch + p->at.sums : results->data;
    p->strip.c_stride = (in_scratch ? width : results->stride) * p->sum_size;
    if (p->is_wide) {
        p->totals = p->buffers ? scratch + p->at.totals : results->data;
        p->total_stride = (p->buffers ? width : results->stride) * sizeof(int64_t);
    }
    run_pieces(p);
    if (p->buffers)
        tn_cpu_store_sums(m->target, p->epilogue,
                          &(tn_cpu_sums){p->is_wide ? p->totals : p->sums, width, rows, columns,
                                         (const uint32_t *)(p->b + m->sums_at) + p->group.begin},
                          results);
    else if (p->parts.has_rest)
        tn_cpu_finish_results(m->target, &p->parts.rest, results, rows, columns);
}

static void run_blocks(product *p, size_t index) {
    const tn_cpu_gemm *g = p->gemm;
    p->b = g->b + index * g->stack.b_pitch;
    for (p->row = 0; p->row < g->rows; p->row += p->block_rows) {
        start_block(p, g->a + index * g->stack.a_pitch,
                    tn_cpu_min(p->block_rows, g->rows - p->row));
        for (size_t column = g->columns.begin, end; column < g->columns.end; column = end) {
            end = p->group_panels == SIZE_MAX ? g->columns.end : column;
            for (size_t i = 0; i < p->group_panels && end < g->columns.end; i++)
                end += tn_cpu_panel_width(p->matrix, end);
            p->group = (tn_cpu_range){column, tn_cpu_min(end, g->columns.end)};
            tn_cpu_output results = tn_cpu_output_at(&g->c, p->result_size, p->row, column);
            results.data += index * g->stack.c_pitch;
            run_group(p, &results, end - column);
        }
    }
}

void tn_cpu_gemm_run(const tn_cpu_gemm *g) {
    if (g->rows == 0 || g->columns.begin == g->columns.end)
        return;
    product p;
    start_product(&p, g);
    size_t count = tn_cpu_max(g->stack.count, 1);
    /* Small products go quicker if the tile itself goes through their stack. */
    if (count > 1 && p.piece_steps == p.segment_steps &&
        g->columns.end - g->columns.begin <= tn_cpu_panel_width(g->matrix, g->columns.begin)) {
        p.strip.stack = g->stack;
        count = 1;
    }
    for (size_t i = 0; i < count; i++)
        run_blocks(&p, i);
}
