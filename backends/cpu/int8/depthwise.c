/* A panel of channels at a time, each pixel of a band is zipped with its neighbour to the right, so
 * that one multiplication covers two taps. Bytes keep their zero point, which the bias makes up
 * for. */
#include "cpu/int8/depthwise.h"

enum {
    MOST_TAPS = 4096,       /* since a run cannot be stopped within a band */
    PIXELS = 4,             /* at once, in the kernel for any window */
    BAND_BYTES = 24 * 1024, /* of pairs and sums, which should stay in L1 */
    PAIR = 2 * TN_PANEL,    /* the numbers in a zipped pixel, or in a pair of taps */
    PIXEL_BYTES = 2 * PAIR,
    MOST_WIDE_TAPS = 256, /* whose products with 16-bit inputs can be summed in 32 bits */
};

/* ---- Zipping ---- */

typedef struct pixel_reader {
    const uint8_t *row;
    size_t width, pixel_bytes, element_size;
    size_t bytes_left; /* in a pixel, from this panel on */
    vi16 flip, padding;
} pixel_reader;

TN_INLINE vi16 read_pixel(bool carefully, const pixel_reader *r, size_t x) {
    if (x >= r->width)
        return r->padding;
    if (!carefully)
        return vi16_load_for_zip(r->row + x * r->pixel_bytes) ^ r->flip;
    const vi8 few = vi8_load_upto(r->row + x * r->pixel_bytes, r->bytes_left);
    return r->element_size == 2 ? vi16_order_for_zip((vi16)few) : vi16_load_for_zip(&few) ^ r->flip;
}

TN_INLINE void store_zipped(int16_t *to, vi16 left, vi16 right) {
    vi16 pairs[2];
    vi16_zip(left, right, pairs);
    vi16_store(to, pairs[0]);
    vi16_store(to + TN_PANEL, pairs[1]);
}

TN_INLINE void zip_row(bool carefully, const tn_cpu_int8_depthwise *a, const pixel_reader *r,
                       int16_t *to) {
    const size_t step = a->column_step, dilation = (size_t)a->x.dilation;
    const int16_t *end = to + a->columns * PAIR;
    size_t x = (size_t)-a->x.before;
    if (step != dilation) {
        for (; to < end; to += PAIR, x += step)
            store_zipped(to, read_pixel(carefully, r, x), read_pixel(carefully, r, x + dilation));
        return;
    }
    for (vi16 left = read_pixel(carefully, r, x); to < end; to += PAIR) {
        const vi16 right = read_pixel(carefully, r, x += step);
        store_zipped(to, left, right);
        left = right;
    }
}

/* For 16-bit inputs, and where a whole vector at the last pixel would reach beyond the input. */
static TN_NOINLINE void zip_row_carefully(const tn_cpu_int8_depthwise *a, pixel_reader r,
                                          int16_t *to) {
    zip_row(true, a, &r, to);
}

static void zip_band(const tn_cpu_int8_depthwise *a, size_t image, tn_cpu_span rows, size_t channel,
                     int16_t *to) {
    const tn_cpu_int8_depthwise_layer *layer = a->layer;
    const size_t height = (size_t)a->y.input, width = (size_t)a->x.input;
    const size_t top = rows.begin * (size_t)a->y.stride - (size_t)a->y.before;
    const size_t count = tn_cpu_window_reach(&a->y, rows.end - rows.begin);
    pixel_reader r = {
        .pixel_bytes = layer->channels * layer->element_size,
        .element_size = layer->element_size,
        .bytes_left = (layer->channels - channel) * layer->element_size,
        .flip = vi16_splat(layer->widening.flip),
        .padding = vi16_splat(layer->widening.zero_point),
    };
    for (size_t i = 0; i < count; i++, to += a->columns * PAIR) {
        const size_t first =
            (image * height + top + i) * width * r.pixel_bytes + channel * r.element_size;
        r.width = top + i < height ? width : 0;
        r.row = r.width ? a->input + first : NULL;
        if (r.width &&
            (r.element_size == 2 || first + (width - 1) * r.pixel_bytes + TN_PANEL > a->input_size))
            zip_row_carefully(a, r, to);
        else
            zip_row(false, a, &r, to);
    }
}

/* ---- Summing ---- */

typedef struct band_work {
    const int16_t *band, *weights;
    const uint32_t *start;
    uint32_t *sums;
    size_t rows;
} band_work;

/* Three rows of two pairs: all the weights stay in registers. */
TN_INLINE void sum_3x3(size_t vectors, size_t pair_step, const tn_cpu_int8_depthwise *a,
                       const band_work *work) {
    const size_t pitch = a->columns * PAIR, width = (size_t)a->x.output;
    const size_t tap_pitch = (size_t)a->y.dilation * pitch, row_pitch = (size_t)a->y.stride * pitch;
    const uint32_t *start = work->start;
    uint32_t *to = work->sums;
    vi16 weights[6][2];
    TN_UNROLL
    for (size_t i = 0; i < 6 * vectors; i++)
        weights[i % 6][i / 6] = vi16_load(work->weights + i % 6 * PAIR + i / 6 * TN_PANEL);
    for (size_t y = 0, rows = work->rows; y < rows; y++) {
        const int16_t *from = work->band + y * row_pitch;
        for (size_t x = 0; x < width; x++, from += PAIR, to += TN_PANEL) {
            const int16_t *lines[3] = {from, from + tap_pitch, from + 2 * tap_pitch};
            __asm__("" : "+r"(lines[1]), "+r"(lines[2])); /* or each load gets an index register */
            TN_UNROLL
            for (size_t v = 0; v < vectors; v++) {
                vu32 sum = vu32_load(start + v * TN_LANES);
                TN_UNROLL
                for (size_t i = 0; i < 6; i++) {
                    const int16_t *pair = lines[i / 2] + i % 2 * pair_step * PAIR + v * TN_PANEL;
                    sum = vu32_add_pair_products(sum, vi16_load(pair), weights[i][v]);
                }
                vu32_store(to + v * TN_LANES, sum);
            }
        }
    }
}

TN_INLINE void sum_pixels(size_t pixels, const tn_cpu_int8_depthwise *a, const band_work *work,
                          const int16_t *from, uint32_t *to) {
    const size_t tap_pitch = (size_t)a->y.dilation * a->columns * PAIR;
    const size_t pixel_step = a->pixel_step * PAIR, pair_step = a->pair_step * PAIR;
    const int16_t *weights = work->weights;
    vu32 sums[2 * PIXELS];
    TN_UNROLL
    for (size_t i = 0; i < 2 * pixels; i++)
        sums[i] = vu32_load(work->start + i % 2 * TN_LANES);
    for (size_t row = 0; row < a->layer->kernel_rows; row++) {
        const int16_t *pair = from + row * tap_pitch;
        for (size_t p = 0; p < a->layer->row_pairs; p++, pair += pair_step, weights += PAIR) {
            const vi16 taps[2] = {vi16_load(weights), vi16_load(weights + TN_PANEL)};
            TN_UNROLL
            for (size_t i = 0; i < 2 * pixels; i++)
                sums[i] = vu32_add_pair_products(
                    sums[i], vi16_load(pair + i / 2 * pixel_step + i % 2 * TN_PANEL), taps[i % 2]);
        }
    }
    TN_UNROLL
    for (size_t i = 0; i < 2 * pixels; i++)
        vu32_store(to + i * TN_LANES, sums[i]);
}

static void sum_any(const tn_cpu_int8_depthwise *a, const band_work *work) {
    const size_t width = (size_t)a->x.output, step = a->pixel_step * PAIR;
    for (size_t y = 0; y < work->rows; y++) {
        const int16_t *from = work->band + y * (size_t)a->y.stride * a->columns * PAIR;
        uint32_t *to = work->sums + y * width * TN_PANEL;
        size_t x = 0;
        for (; x + PIXELS <= width; x += PIXELS)
            sum_pixels(PIXELS, a, work, from + x * step, to + x * TN_PANEL);
        TN_UNROLL
        for (size_t rest = 1; rest < PIXELS; rest++)
            if (width - x == rest)
                sum_pixels(rest, a, work, from + x * step, to + x * TN_PANEL);
    }
}

static void finish_wide(const tn_cpu_int8_depthwise *a, size_t panel, const tn_cpu_results *results,
                        void *scratch) {
    const int32_t *sums = (const int32_t *)((char *)scratch + a->sums_at);
    int64_t *wide = (int64_t *)((char *)scratch + a->wide_sums_at);
    for (size_t i = 0; i < results->rows * TN_PANEL; i++)
        wide[i] = sums[i];
    tn_cpu_finish_wide_sums(&a->layer->finisher, panel, wide, results);
}

void tn_cpu_int8_depthwise_rows(const tn_cpu_int8_depthwise *a, size_t image, tn_cpu_span rows,
                                tn_cpu_span panels, tn_cpu_results to, void *scratch) {
    const tn_cpu_int8_depthwise_layer *layer = a->layer;
    const bool is_3x3 =
        layer->kernel_rows == 3 && layer->row_pairs == 2 && a->pixel_step == 1 && a->pair_step <= 2;
    band_work work = {scratch, .sums = (uint32_t *)((char *)scratch + a->sums_at),
                      .rows = rows.end - rows.begin};
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
        const size_t channel = panel * TN_PANEL;
        const tn_cpu_results results = {to.data, to.first + channel, to.stride,
                                        work.rows * (size_t)a->x.output,
                                        tn_cpu_min(layer->channels - channel, TN_PANEL)};
        work.weights = layer->weights + panel * layer->kernel_rows * layer->row_pairs * PAIR;
        work.start = layer->finisher.panels[panel].start;
        zip_band(a, image, rows, channel, scratch);
        if (is_3x3 && a->pair_step == 1)
            sum_3x3(2, 1, a, &work);
        else if (is_3x3 && results.columns > TN_LANES)
            sum_3x3(2, 2, a, &work);
        else if (is_3x3)
            sum_3x3(1, 2, a, &work);
        else
            sum_any(a, &work);
        if (layer->finisher.method == TN_CPU_FINISH_WIDE)
            finish_wide(a, panel, &results, scratch);
        else
            tn_cpu_finish_sums(&layer->finisher, panel, work.sums, &results);
    }
}

static void convolve_band(const void *arguments, size_t image, tn_cpu_span rows, tn_cpu_span panels,
                          void *scratch) {
    const tn_cpu_int8_depthwise *a = arguments;
    const size_t pixel = (image * a->split.rows + rows.begin) * (size_t)a->x.output;
    tn_cpu_int8_depthwise_rows(
        a, image, rows, panels,
        (tn_cpu_results){a->output, pixel * a->output_stride, a->output_stride}, scratch);
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_cpu_int8_depthwise *a = arguments;
    tn_cpu_split_run(&a->split, (tn_cpu_span){begin, end}, convolve_band, a, scratch);
}

/* ---- Preparing ---- */

bool tn_cpu_int8_depthwise_accepts(const tn_node *node) {
    if (!tn_cpu_int8_window_accepts(node))
        return false;
    const tn_filter filter = tn_filter_resolve(node->attrs, &node->inputs[1]->shape);
    return filter.inputs == 1 && filter.outputs == 1 && filter.groups > 1 &&
           filter.taps <= (tn_cpu_needs_wide_sums(node) ? MOST_WIDE_TAPS : MOST_TAPS);
}

tn_status tn_cpu_int8_depthwise_pack(tn_cpu_compiler *compiler, const tn_node *node,
                                     tn_cpu_int8_depthwise_layer *layer) {
    const tn_value *stored = node->inputs[1];
    const tn_filter filter = tn_filter_resolve(node->attrs, &stored->shape);
    const size_t width =
        (size_t)tn_window_axis_declared(node, &stored->shape, (size_t)stored->shape.rank - 3)
            .kernel;
    layer->element_size = tn_dtype_size(node->inputs[0]->dtype);
    layer->channels = (size_t)filter.groups;
    layer->kernel_rows = (size_t)filter.taps / width;
    layer->row_pairs = tn_cpu_divide_up(width, 2);
    const size_t panel_size = layer->kernel_rows * layer->row_pairs * PAIR;
    int16_t *weights = tn_cpu_allocate(compiler, tn_cpu_divide_up(layer->channels, TN_PANEL),
                                       panel_size * sizeof *weights);
    void *scales = tn_cpu_allocate(compiler, 1, tn_cpu_finisher_bytes(node, 1, layer->channels));
    if (!weights || !scales)
        return TN_ERROR_MEMORY;
    tn_cpu_finisher_init(&layer->finisher, node, 1, layer->channels, (size_t)filter.taps, scales);
    layer->widening =
        tn_cpu_widening_of(node->inputs[0]->dtype, layer->finisher.requantizer.input.zero_point);
    layer->weights = weights;
    for (size_t c = 0; c < layer->channels; c++) {
        const int32_t zero_point =
            stored->quant ? tn_zero_point(stored->quant, c % stored->quant->count) : 0;
        int16_t *to = weights + c / TN_PANEL * panel_size + c % TN_PANEL * 2;
        uint32_t *start = &layer->finisher.panels[c / TN_PANEL].start[c % TN_PANEL];
        size_t at = c * (size_t)filter.group_stride;
        for (size_t y = 0; y < layer->kernel_rows; y++, to += layer->row_pairs * PAIR)
            for (size_t x = 0; x < width; x++, at += (size_t)filter.tap_stride) {
                const int32_t weight = tn_stored_get(stored->dtype, stored->data, at) - zero_point;
                to[x / 2 * PAIR + x % 2] = (int16_t)weight;
                *start -= (uint32_t)(weight * layer->widening.zero_point);
            }
    }
    tn_cpu_int8_layer_packed(compiler, node);
    return TN_OK;
}

tn_cpu_step tn_cpu_int8_depthwise_plan(tn_cpu_int8_depthwise *a, const tn_cpu_plan *plan,
                                       const tn_node *node,
                                       const tn_cpu_int8_depthwise_layer *layer) {
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const tn_window window =
        tn_window_resolve(node, &input->shape, &node->inputs[1]->shape, &output->shape);
    *a = (tn_cpu_int8_depthwise){.input_size = tn_value_bytes(input),
                                 .layer = layer,
                                 .y = window.axes[1],
                                 .x = window.axes[2]};
    const size_t width = (size_t)a->x.output, height = (size_t)a->y.output;
    a->column_step = 2 * a->x.dilation % a->x.stride == 0 ? (size_t)a->x.stride : 1;
    a->pixel_step = (size_t)a->x.stride / a->column_step;
    a->pair_step = 2 * (size_t)a->x.dilation / a->column_step;
    a->columns = (width - 1) * a->pixel_step + (layer->row_pairs - 1) * a->pair_step + 1;

    const size_t row_bytes = tn_cpu_product(a->columns, PIXEL_BYTES);
    const size_t fitting = BAND_BYTES / tn_cpu_product(row_bytes, (size_t)a->y.stride + 1);
    const size_t bands =
        tn_cpu_divide_up(height, tn_cpu_max(fitting, (size_t)tn_window_span(&a->y) + 1));
    a->split = (tn_cpu_split){(size_t)input->shape.dims[0], height,
                              tn_cpu_divide_up(layer->channels, TN_PANEL),
                              tn_cpu_divide_up(height, bands), 1};
    a->sums_at = tn_cpu_product(tn_cpu_window_reach(&a->y, a->split.band_rows), row_bytes);
    const size_t pixels = a->split.images * height * width;
    const size_t sum_bytes = (a->split.band_rows * width + TN_CPU_SPARE_ROWS) * PIXEL_BYTES;
    const bool is_wide = layer->finisher.method == TN_CPU_FINISH_WIDE;
    a->wide_sums_at = a->sums_at + sum_bytes;
    return (tn_cpu_step){
        .kernel = "int8_depthwise",
        .task = run,
        .count = tn_cpu_split_plan(&a->split, plan->threads, false),
        .cycles = tn_cpu_product(pixels * a->split.panels,
                                 layer->kernel_rows * layer->row_pairs + (is_wide ? 100 : 12)),
        .scratch = a->wide_sums_at + (is_wide ? 2 * sum_bytes : 0),
    };
}
