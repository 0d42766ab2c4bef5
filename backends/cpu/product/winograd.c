/* The Winograd method: blocks of tiles, from their inputs to their outputs. */
#include "cpu/product/winograd.h"

typedef tn_cpu_winograd_tile tile;
typedef tn_cpu_winograd_share share;

/* Transformed tiles lie as [point][tile][channel]. An odd number of cache lines from point to point
 * keeps them from falling in a few sets. */
static size_t point_pitch(size_t count, size_t bytes) {
    return (tn_cpu_divide_up(count * bytes, 64) | 1) * 64;
}

/* ---- Inputs ---- */

/* How many of a tile's outputs lie within the axis, when the first is at `start`. */
static size_t outputs_inside(const tn_cpu_axis *axis, size_t start, size_t count) {
    return tn_cpu_clip((ptrdiff_t)start, axis->dilation, count, axis->output).end;
}

/* The place of a tile. Stepping it spares the divisions. */
typedef struct position {
    size_t image, y, x;
} position;

static void step_position(position *at, const tn_cpu_winograd *w) {
    if (++at->x < w->tiles_x)
        return;
    at->x = 0;
    at->y = at->y + 1 < w->tiles_y ? at->y + 1 : 0;
    at->image += at->y == 0;
}

static tile find_tile(const tn_cpu_winograd *w, const position *at, size_t pixel_bytes) {
    const tn_cpu_geometry *g = &w->layer.form.sizes;
    const tn_cpu_winograd_variant *v = w->layout.variant;
    const size_t y = tn_cpu_comb_start(at->y, v->y.outputs, g->y.dilation);
    const size_t x = tn_cpu_comb_start(at->x, v->x.outputs, g->x.dilation);
    tile t = {
        .image = w->layer.input + at->image * g->y.input * g->x.input * pixel_bytes,
        .y = tn_cpu_axis_start(&g->y, y),
        .x = tn_cpu_axis_start(&g->x, x),
        .first = (at->image * g->y.output + y) * g->x.output + x,
        .rows = outputs_inside(&g->y, y, v->y.outputs),
        .pixels = outputs_inside(&g->x, x, v->x.outputs),
    };
    if (t.y >= 0 && t.x >= 0 && t.y + w->reach_y < g->y.input && t.x + w->reach_x < g->x.input)
        t.inside = t.image + (t.y * g->x.input + t.x) * pixel_bytes;
    return t;
}

/* The inputs of the piece of the filter whose first is at (top, left). */
static __attribute__((noinline)) void find_pixels(share *s, const tile *t, size_t top, size_t left,
                                                  size_t pixel_bytes) {
    const tn_cpu_geometry *g = &s->w->layer.form.sizes;
    const tn_cpu_winograd_variant *v = s->w->layout.variant;
    const size_t height = tn_cpu_winograd_side(v->y), width = tn_cpu_winograd_side(v->x);
    const size_t step = g->x.stride * g->x.dilation, pitch = step * pixel_bytes;
    const size_t rows = g->y.input, columns = g->x.input, y_step = g->y.stride * g->y.dilation;
    const char **pixels = s->input.pixels, *padding = s->padding;
    for (size_t i = 0, y = top; i < height; i++, y += y_step) {
        const size_t length = y < rows ? columns : 0;
        const uintptr_t first = (uintptr_t)t->image + (y * columns + left) * pixel_bytes;
        for (size_t j = 0; j < width; j++) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            *pixels++ = left + j * step < length ? (const char *)(first + j * pitch) : padding;
    }
}

static void transform_tile(share *s, tile *t, const position *at, char *points) {
    const tn_cpu_winograd *w = s->w;
    const tn_cpu_geometry *g = &w->layer.form.sizes;
    const bool is_integer = w->layout.matrix.is_integer;
    const size_t pixel_bytes = g->inputs * (is_integer ? 1 : sizeof(float));
    *t = find_tile(w, at, pixel_bytes);
    memset(s->input.energy, 0, sizeof s->input.energy);
    s->input.points = points;
    const size_t *offsets = w->offsets;
    for (size_t y = 0; y < w->layout.pieces_y; y++) {
        for (size_t x = 0; x < w->layout.pieces_x; x++, offsets += TN_CPU_WINOGRAD_POINTS) {
            if (t->inside)
                for (size_t i = 0; i < TN_CPU_WINOGRAD_POINTS; i++)
                    s->input.pixels[i] = t->inside + offsets[i];
            else
                find_pixels(
                    s, t, (size_t)t->y + tn_cpu_winograd_piece_y(&w->layout, g, y) * g->y.dilation,
                    (size_t)t->x + tn_cpu_winograd_piece_x(&w->layout, g, x) * g->x.dilation,
                    pixel_bytes);
            w->layout.variant->transform_input(&s->input);
            s->input.points += pixel_bytes << is_integer;
        }
    }
    if (!is_integer)
        tn_cpu_winograd_inspect(s, t, points);
}

/* ---- Outputs ---- */

/* Lists where a tile's outputs are, and returns how many. */
static size_t list_outputs(const tn_cpu_geometry *g, const tile *t, size_t *pixels) {
    const size_t step = g->x.dilation, row_step = g->y.dilation * g->x.output, width = t->pixels;
    for (size_t y = t->rows, first = t->first; y > 0; y--, first += row_step, pixels += width)
        for (size_t x = 0; x < 4; x++) /* the next row writes over any extra */
            pixels[x] = first + x * step;
    return t->rows * width;
}

static void write_floats(share *s, const tile *tiles, size_t count, tn_cpu_winograd_output out) {
    const tn_cpu_layer *layer = &s->w->layer;
    const tn_cpu_geometry *g = &layer->form.sizes;
    tn_cpu_divided_epilogue parts;
    tn_cpu_divide_epilogue(&layer->epilogue, !layer->epilogue.residual_columns, &parts);
    const size_t column = s->columns.begin;
    out.epilogue = parts.first;
    out.epilogue.bias = layer->epilogue.bias ? layer->epilogue.bias + column : NULL;
    out.stride = layer->output.stride;
    out.row_step = g->x.output * g->y.dilation;
    out.pixel_step = g->x.dilation;
    for (const tile *t = tiles; t < tiles + count; t++, out.points += s->w->output_pitch) {
        tn_cpu_output to = tn_cpu_output_at(&layer->output, sizeof(float), t->first, column);
        out.data = to.data;
        out.rows = t->rows;
        out.pixels = t->pixels;
        if (parts.first.addend)
            out.epilogue.addend =
                parts.first.addend + t->first * parts.first.addend_stride + column * sizeof(float);
        s->w->layout.variant->transform_output(&out);
        const size_t run = out.pixel_step == 1 ? t->pixels : 1;
        for (size_t y = 0; parts.has_rest && y < t->rows; y++) {
            for (size_t x = 0; x < t->pixels; x += run) {
                const tn_cpu_output row =
                    tn_cpu_output_at(&to, sizeof(float), y * out.row_step + x * out.pixel_step, 0);
                tn_cpu_finish_results(layer->form.operands.target, &parts.rest, &row, run,
                                      out.channels);
            }
        }
        if (t->zeros | t->nans | t->redone)
            tn_cpu_winograd_mend(s, t);
    }
}

static void write_integers(const share *s, const tile *tiles, size_t count, size_t column,
                           tn_cpu_winograd_output out) {
    const tn_cpu_layer *layer = &s->w->layer;
    size_t *pixels = (size_t *)(s->scratch + s->w->lists_at), rows = 0;
    uint32_t *sums = (uint32_t *)(s->scratch + s->w->rest_at);
    out.epilogue.bias = layer->epilogue.requantization->start + column;
    out.stride = tn_cpu_panel_width(&s->w->layout.matrix, column);
    for (const tile *t = tiles; t < tiles + count; t++, out.points += s->w->output_pitch) {
        out.data = sums + rows * out.stride;
        out.pixels = t->pixels;
        s->w->layout.variant->transform_output(&out);
        rows += list_outputs(&layer->form.sizes, t, pixels + rows);
    }
    tn_cpu_output to = tn_cpu_output_at(&layer->output, layer->form.output_size, 0, column);
    to.pixels = pixels;
    tn_cpu_store_sums(layer->form.operands.target, &layer->epilogue,
                      &(tn_cpu_sums){sums, out.stride, rows, out.channels}, &to);
}

/* ---- Running ---- */

/* Takes a block's tiles in groups, through some columns whose points are at `b`. */
static void run_columns(share *s, size_t count, tn_cpu_range columns, const char *b,
                        size_t b_pitch) {
    const tn_cpu_winograd *w = s->w;
    const tile *tiles = (const tile *)(s->scratch + w->tiles_at);
    tn_cpu_matrix matrix = w->layout.matrix; /* whole panels are a matrix in their own right */
    matrix.columns = tn_cpu_round_up(columns.end - columns.begin, matrix.tile->lanes);
    tn_cpu_gemm gemm = {
        .matrix = &matrix,
        .b = b,
        .columns = {0, matrix.columns},
        .a_stride = w->input_pitch,
        .c = {.data = s->scratch + w->outputs_at, .stride = w->output_pitch / 4},
        .stack = {w->layout.points, point_pitch(w->block_tiles, w->input_pitch), b_pitch,
                  point_pitch(w->group_tiles, w->output_pitch)},
    };
    if (matrix.is_integer)
        matrix.bytes = 0; /* so it is not fetched ahead */
    const tn_cpu_winograd_output out = {.points = gemm.c.data,
                                        .pitch = gemm.stack.c_pitch,
                                        .channels = columns.end - columns.begin};
    for (size_t first = 0; first < count; first += gemm.rows) {
        gemm.rows = tn_cpu_min(count - first, w->group_tiles);
        gemm.a = s->scratch + first * gemm.a_stride;
        tn_cpu_gemm_run(&gemm);
        if (matrix.is_integer)
            write_integers(s, tiles + first, gemm.rows, columns.begin, out);
        else
            write_floats(s, tiles + first, gemm.rows, out);
    }
}

static size_t panel_pitch(const tn_cpu_matrix *m) {
    return point_pitch(tn_cpu_panel_width(m, 0), m->column_bytes);
}

static void run_block(share *s, size_t first, size_t count) {
    const tn_cpu_winograd *w = s->w;
    const tn_cpu_matrix *m = &w->layout.matrix;
    position at = {first / w->tiles_x / w->tiles_y, first / w->tiles_x % w->tiles_y,
                   first % w->tiles_x};
    for (size_t i = 0; i < count; i++, step_position(&at, w))
        transform_tile(s, (tile *)(s->scratch + w->tiles_at) + i, &at,
                       s->scratch + i * w->input_pitch);
    if (!m->is_integer) {
        run_columns(s, count, s->columns, w->layer.weights + s->columns.begin * m->column_bytes,
                    w->layout.weight_pitch);
        return;
    }
    for (size_t column = s->columns.begin, width; column < s->columns.end; column += width) {
        width = tn_cpu_panel_width(m, column);
        const tn_cpu_winograd_filter filter = {.from = w->layer.weights + column * m->segment_depth,
                                               .to = s->scratch + w->weights_at,
                                               .from_pitch = w->layout.weight_pitch,
                                               .to_pitch = panel_pitch(m),
                                               .count = width * m->segment_depth};
        m->tile->winograd->transform_filter(&filter);
        run_columns(s, count, (tn_cpu_range){column, tn_cpu_min(column + width, m->columns)},
                    filter.to, filter.to_pitch);
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_cpu_winograd *w = arguments;
    const tn_cpu_staging staging = tn_cpu_layer_staging(&w->layer);
    share s = {.w = w,
               .columns = {0, w->layout.matrix.columns},
               .scratch = scratch,
               .padding = (char *)scratch + w->padding_at,
               .input = {.channels = w->layer.form.sizes.inputs,
                         .pitch = point_pitch(w->block_tiles, w->input_pitch),
                         .flip = staging.flip,
                         .zero_point = staging.zero_point}};
    memset(s.scratch + w->padding_at, (uint8_t)staging.stored_padding,
           s.input.channels * staging.stored_size);
    if (w->by_columns) {
        s.columns = tn_cpu_panel_columns(&w->layout.matrix, begin, end);
        begin = 0;
        end = w->tile_count;
    }
    const size_t blocks = tn_cpu_divide_up(end - begin, w->block_tiles);
    const size_t tiles = tn_cpu_round_up(tn_cpu_divide_up(end - begin, blocks), 4);
    for (; begin < end; begin += tiles)
        run_block(&s, begin, tn_cpu_min(tiles, end - begin));
}

/* ---- Planning ---- */

static size_t lay_out_scratch(tn_cpu_winograd *w) {
    const tn_cpu_matrix *m = &w->layout.matrix;
    w->outputs_at = w->layout.points * point_pitch(w->block_tiles, w->input_pitch);
    w->tiles_at = w->outputs_at + w->layout.points * point_pitch(w->group_tiles, w->output_pitch);
    w->padding_at = tn_cpu_round_up(w->tiles_at + w->block_tiles * sizeof(tile), TN_ALIGNMENT);
    w->weights_at = w->padding_at + tn_cpu_round_up(4 * w->layer.form.sizes.inputs, TN_ALIGNMENT);
    if (!m->is_integer)
        return tn_cpu_winograd_lay_out_guard(w);
    w->lists_at = w->weights_at + w->layout.points * panel_pitch(m);
    w->rest_at = w->lists_at + 16 * w->group_tiles * sizeof(size_t);
    return w->rest_at + (16 * w->group_tiles + TN_CPU_SPARE_ROWS + 1) * w->output_pitch;
}

static tn_status list_offsets(tn_cpu_plan *plan, tn_cpu_winograd *w) {
    const tn_cpu_winograd_layout *layout = &w->layout;
    const tn_cpu_geometry *g = &w->layer.form.sizes;
    const size_t pieces = layout->pieces_y * layout->pieces_x,
                 width = tn_cpu_winograd_side(layout->variant->x);
    if (!(w->offsets = tn_cpu_plan_allocate(plan, pieces, TN_CPU_WINOGRAD_POINTS * sizeof(size_t))))
        return TN_ERROR_MEMORY;
    for (size_t piece = 0; piece < pieces; piece++) {
        for (size_t i = 0; i < layout->points; i++) {
            const size_t y = (tn_cpu_winograd_piece_y(layout, g, piece / layout->pieces_x) +
                              i / width * g->y.stride) *
                             g->y.dilation;
            const size_t x = (tn_cpu_winograd_piece_x(layout, g, piece % layout->pieces_x) +
                              i % width * g->x.stride) *
                             g->x.dilation;
            w->offsets[piece * TN_CPU_WINOGRAD_POINTS + i] =
                (y * g->x.input + x) * g->inputs * w->layer.staging.stored_size;
            w->reach_y = tn_cpu_max(w->reach_y, y);
            w->reach_x = tn_cpu_max(w->reach_x, x);
        }
    }
    return TN_OK;
}

static tn_status plan_layer(tn_cpu_plan *plan, tn_cpu_stage *stage) {
    tn_cpu_winograd *w = (tn_cpu_winograd *)stage->layer;
    const tn_cpu_form *f = &w->layer.form;
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_matrix *m = &w->layout.matrix;
    const size_t l2 = plan->target->l2,
                 vector = f->tile->lanes * f->tile->step * tn_dtype_size(f->tile->input);
    w->layout = tn_cpu_winograd_layout_of(f);
    w->tiles_y = tn_cpu_comb_count(g->y.output, w->layout.variant->y.outputs, g->y.dilation);
    w->tiles_x = tn_cpu_comb_count(g->x.output, w->layout.variant->x.outputs, g->x.dilation);
    w->tile_count = g->batch * w->tiles_y * w->tiles_x;
    w->input_pitch = tn_cpu_round_up(m->column_bytes, vector);
    w->output_pitch =
        m->is_integer ? 4 * tn_cpu_panel_width(m, 0) : tn_cpu_round_up(4 * g->outputs, vector);
    const size_t tile_bytes =
        w->layout.points * (w->input_pitch + (m->is_integer ? 0 : w->output_pitch));
    /* Each block reads all the weights, so the further away they are, the larger it should be. */
    const size_t weight_bytes = tn_cpu_winograd_packed_bytes(f);
    const size_t least = weight_bytes <= l2 / 4 ? 12 : weight_bytes <= 2 * l2 ? 16 : 64;
    w->block_tiles = tn_cpu_min(tn_cpu_max(l2 / 8 * 3 / tile_bytes, least), w->tile_count);
    w->block_tiles = tn_cpu_round_up(tn_cpu_min(w->block_tiles, 64), 4);
    w->group_tiles = m->is_integer ? f->tile->rows : w->block_tiles;
    TN_TRY(list_offsets(plan, w));
    w->by_columns = tn_cpu_prefers_columns(m, w->layout.points, w->tile_count, plan->threads);
    stage->step = (tn_cpu_step){
        .kernel = w->layout.variant->name,
        .task = run,
        .count = w->by_columns ? tn_cpu_panel_count(m) : w->tile_count,
        .cycles = tn_cpu_winograd_variant_cycles(f),
        .scratch = lay_out_scratch(w),
        .costly_start = true,
    };
    return TN_OK;
}

const tn_cpu_method tn_cpu_winograd_method = {.cycles = tn_cpu_winograd_cycles,
                                              .packed_bytes = tn_cpu_winograd_packed_bytes,
                                              .pack = tn_cpu_winograd_pack,
                                              .plan = plan_layer,
                                              .size = sizeof(tn_cpu_winograd)};
