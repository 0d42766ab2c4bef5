/* Winograd's transforms spread the rounding of each f32 input over a whole tile of outputs, and an
 * infinity or a NaN too. That is harmless while every window of the tile holds inputs about as
 * large as any in the tile, which a quick test shows for ordinary data. In any other tile, an
 * output whose window is all zeros, or holds a NaN, is written as such; one whose window is far
 * smaller than the tile, or holds an infinity, is computed directly; and the transforms never see
 * what is not finite.
 */
#include "cpu/product/winograd.h"

typedef tn_cpu_winograd_tile tile;
typedef tn_cpu_winograd_share share;

/* Magnitudes are the bits of an f32, which compare as it does. */
enum {
    INFINITE = 0x7f800000,
    TOO_LARGE = INFINITE - (24 << 23), /* the transforms and sums could overflow */
    FAR_SMALLER = 4 << 23,             /* by 2^4 */
    MOST_OUTPUTS = 16,
};

#define LEAST_SHARE 0x1p-14F /* of the tile's energy, in a pixel that each window holds */

/* Along an axis, each window of a tile holds the last tap of the first or the first tap of the
 * last. That still holds when these anchors are moved out of the padding. They count dilations. */
static void clip_anchors(const tn_cpu_axis *axis, ptrdiff_t start, size_t anchors[2]) {
    const tn_cpu_range inside =
        tn_cpu_clip(start, axis->dilation, anchors[1] + axis->kernel, axis->input);
    anchors[0] = tn_cpu_min(axis->kernel, inside.end) - 1;
    anchors[1] = tn_cpu_max(anchors[1], inside.begin);
}

/* The inputs that a tile's pieces reach along an axis, in dilations. */
static size_t reach_of(const tn_cpu_axis *axis, tn_cpu_winograd_axis variant) {
    return axis->kernel + tn_cpu_winograd_side(variant) * axis->stride;
}

/* Fills the table of magnitudes, and returns the largest that the transforms can take. */
static uint32_t measure(const share *s, const tile *t, uint32_t *magnitudes, size_t pitch) {
    const tn_cpu_form *f = &s->w->layer.form;
    const tn_cpu_geometry *g = &f->sizes;
    uint32_t most = 0;
    memset(magnitudes, 0, reach_of(&g->y, s->w->layout.variant->y) * pitch * sizeof *magnitudes);
    for (size_t y = 0; y < (t->rows - 1) * g->y.stride + g->y.kernel; y++) {
        for (size_t x = 0; x < (t->pixels - 1) * g->x.stride + g->x.kernel; x++) {
            const uint32_t magnitude = magnitudes[y * pitch + x] =
                f->tile->winograd->largest(tn_cpu_winograd_pixel(s, t, y, x), g->inputs);
            most = magnitude > most && magnitude < TOO_LARGE ? magnitude : most;
        }
    }
    return most;
}

static void mark_outputs(const tn_cpu_geometry *g, tile *t, const uint32_t *magnitudes,
                         size_t pitch, uint32_t most) {
    for (uint32_t i = 0, width = (uint32_t)t->pixels; i < t->rows * width; i++) {
        const uint32_t *window =
            magnitudes + i / width * g->y.stride * pitch + i % width * g->x.stride;
        uint32_t largest = 0;
        for (size_t y = 0; y < g->y.kernel; y++)
            for (size_t x = 0; x < g->x.kernel; x++)
                largest = (uint32_t)tn_cpu_max(largest, window[y * pitch + x]);
        if (largest == 0)
            t->zeros |= 1 << i;
        else if (largest > INFINITE)
            t->nans |= 1 << i;
        else if (largest >= TOO_LARGE || largest + FAR_SMALLER < most)
            t->redone |= 1 << i;
    }
}

void tn_cpu_winograd_inspect(share *s, tile *t, char *points) {
    const tn_cpu_winograd_layout *layout = &s->w->layout;
    const tn_cpu_geometry *g = &s->w->layer.form.sizes;
    size_t ys[] = {g->y.kernel - 1, (t->rows - 1) * g->y.stride};
    size_t xs[] = {g->x.kernel - 1, (t->pixels - 1) * g->x.stride};
    if (!t->inside) {
        clip_anchors(&g->y, t->y, ys);
        clip_anchors(&g->x, t->x, xs);
    }
    const char *anchors[] = {
        tn_cpu_winograd_pixel(s, t, ys[0], xs[0]), tn_cpu_winograd_pixel(s, t, ys[0], xs[1]),
        tn_cpu_winograd_pixel(s, t, ys[1], xs[0]), tn_cpu_winograd_pixel(s, t, ys[1], xs[1])};
    if (layout->matrix.tile->winograd->have_share(anchors, &s->input, LEAST_SHARE))
        return;
    uint32_t *magnitudes = (uint32_t *)(s->scratch + s->w->lists_at);
    const size_t pitch = reach_of(&g->x, layout->variant->x);
    const size_t width = tn_cpu_winograd_side(layout->variant->x);
    mark_outputs(g, t, magnitudes, pitch, measure(s, t, magnitudes, pitch));
    s->input.points = points;
    for (size_t piece = 0; piece < layout->pieces_y * layout->pieces_x; piece++) {
        size_t y = tn_cpu_winograd_piece_y(layout, g, piece / layout->pieces_x);
        const size_t left = tn_cpu_winograd_piece_x(layout, g, piece % layout->pieces_x);
        for (size_t i = 0; i < layout->points; y += g->y.stride) {
            for (size_t x = left, end = i + width; i < end; i++, x += g->x.stride)
                s->input.pixels[i] = magnitudes[y * pitch + x] - 1 < TOO_LARGE - 1
                                         ? tn_cpu_winograd_pixel(s, t, y, x)
                                         : s->padding;
        }
        layout->variant->transform_input(&s->input);
        s->input.points += g->inputs * sizeof(float);
    }
}

/* The plain filter, whose depth is [tap of a piece][piece][channel]. */
static tn_cpu_matrix plain_matrix(const tn_cpu_winograd *w) {
    return tn_cpu_matrix_of(&w->layer.form.operands, w->layer.form.tile, w->layout.taps,
                            w->layout.matrix.segment_depth, w->layout.matrix.columns);
}

size_t tn_cpu_winograd_lay_out_guard(tn_cpu_winograd *w) {
    const tn_cpu_geometry *g = &w->layer.form.sizes;
    const tn_cpu_matrix plain = plain_matrix(w);
    const size_t table = tn_cpu_product(reach_of(&g->y, w->layout.variant->y),
                                        reach_of(&g->x, w->layout.variant->x) * sizeof(uint32_t));
    w->lists_at = w->weights_at + plain.bytes; /* the table, or else windows */
    w->rest_at = tn_cpu_round_up(w->lists_at + tn_cpu_max(table, MOST_OUTPUTS * plain.column_bytes),
                                 TN_ALIGNMENT);
    return w->rest_at + tn_cpu_gemm_scratch(&plain, MOST_OUTPUTS);
}

static void recover_filter(share *s, const tn_cpu_matrix *plain) {
    const tn_cpu_winograd_layout *layout = &s->w->layout;
    const tn_cpu_winograd_map y = tn_cpu_winograd_recovery(layout->variant->y);
    const tn_cpu_winograd_map x = tn_cpu_winograd_recovery(layout->variant->x);
    for (size_t column = s->columns.begin, width; column < s->columns.end; column += width) {
        width = tn_cpu_panel_width(plain, column);
        plain->tile->winograd->transform_filter(&(tn_cpu_winograd_filter){
            .from = s->w->layer.weights + column * layout->matrix.column_bytes,
            .to = s->scratch + s->w->weights_at + column * plain->column_bytes,
            .from_pitch = layout->weight_pitch,
            .to_pitch = width * layout->matrix.column_bytes,
            .count = width * plain->segment_depth,
            .y = &y,
            .x = &x});
    }
    s->has_recovered_filter = true;
}

static char *gather_window(const share *s, const tile *t, size_t y, size_t x, char *to) {
    const tn_cpu_winograd_layout *layout = &s->w->layout;
    const tn_cpu_geometry *g = &s->w->layer.form.sizes;
    const size_t pieces = layout->pieces_y * layout->pieces_x, bytes = g->inputs * sizeof(float);
    for (size_t i = 0; i < layout->taps * pieces; i++, to += bytes) {
        const size_t tap = tn_cpu_winograd_tap(g, layout, i % pieces, i / pieces);
        memcpy(to,
               tap == SIZE_MAX ? s->padding
                               : tn_cpu_winograd_pixel(s, t, y * g->y.stride + tap / g->x.kernel,
                                                       x * g->x.stride + tap % g->x.kernel),
               bytes);
    }
    return to;
}

void tn_cpu_winograd_mend(share *s, const tile *t) {
    const tn_cpu_layer *layer = &s->w->layer;
    const tn_cpu_geometry *g = &layer->form.sizes;
    const size_t columns = s->columns.end - s->columns.begin;
    size_t pixels[MOST_OUTPUTS], count = 0;
    char *window = s->scratch + s->w->lists_at;
    for (unsigned left = t->zeros | t->nans | t->redone; left; left &= left - 1) {
        const unsigned i = (unsigned)__builtin_ctz(left), y = i / (unsigned)t->pixels;
        const size_t x = i - y * t->pixels;
        pixels[count] = t->first + y * g->y.dilation * g->x.output + x * g->x.dilation;
        if (t->redone >> i & 1) {
            window = gather_window(s, t, y, x, window);
            count++;
            continue;
        }
        const tn_cpu_output to =
            tn_cpu_output_at(&layer->output, sizeof(float), pixels[count], s->columns.begin);
        if (t->zeros >> i & 1 && layer->epilogue.bias)
            memcpy(to.data, layer->epilogue.bias + to.column, columns * sizeof(float));
        else
            layer->form.operands.target->isa->kernels->staging->fill(
                to.data, t->nans >> i & 1 ? INFINITE | 1 << 22 : 0, columns * sizeof(float));
        tn_cpu_finish_results(layer->form.operands.target, &layer->epilogue, &to, 1, columns);
    }
    if (count == 0)
        return;
    const tn_cpu_matrix plain = plain_matrix(s->w);
    if (!s->has_recovered_filter)
        recover_filter(s, &plain);
    tn_cpu_gemm_run(&(tn_cpu_gemm){
        .matrix = &plain,
        .b = s->scratch + s->w->weights_at,
        .rows = count,
        .columns = s->columns,
        .a = s->scratch + s->w->lists_at,
        .a_stride = plain.column_bytes,
        .c = {.data = layer->output.data, .stride = layer->output.stride, .pixels = pixels},
        .epilogue = &layer->epilogue,
        .scratch = s->scratch + s->w->rest_at,
    });
}
