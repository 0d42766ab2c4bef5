#include "cpu/int8/direct.h"

enum {
    BAND_BYTES = 128 * 1024,
    PRODUCTS_PER_CYCLE = 3 * TN_LANES,
};

typedef struct direct {
    tn_cpu_int8_operands operands;
    tn_cpu_band band;
    const tn_product *batches; /* NULL if all images have the same weights */
    tn_cpu_split split;
    tn_window_axis y; /* in rows of the band */
    size_t width, group_inputs;
    const uint32_t *rows, *offsets;
} direct;

static void multiply_band(const void *arguments, size_t image, tn_cpu_span rows, tn_cpu_span panels,
                          void *scratch) {
    const direct *d = arguments;
    const size_t count = rows.end - rows.begin;
    int16_t *steps = (int16_t *)((char *)scratch + TN_CPU_SUM_BYTES);
    tn_cpu_band band = d->band;
    tn_cpu_int8_weights weights = d->operands.layer.weights;
    size_t first = image * band.height * band.width * band.channels;
    band.widening.zero_point = tn_cpu_int8_input_zero_point(&d->operands, band.widening);
    if (d->batches && band.channels > 0) {
        const size_t matrix = (size_t)tn_product_b_offset(d->batches, (int64_t)image) /
                              (band.channels * weights.columns);
        weights.data += matrix * weights.group_panels * weights.panel_bytes;
        first = (size_t)tn_product_a_offset(d->batches, (int64_t)image);
    }
    const ptrdiff_t top = (ptrdiff_t)(rows.begin * band.row_step) * d->y.stride - d->y.before;
    tn_cpu_band_fill(&band, d->operands.input, first, top, tn_cpu_window_reach(&d->y, count),
                     steps);
    const size_t first_pixel = (image * d->split.rows + rows.begin) * d->width;
    const tn_cpu_panels work = {
        .weights = &weights,
        .finisher = &d->operands.layer.finisher,
        .input = steps,
        .group_inputs = d->group_inputs,
        .rows = d->rows,
        .offsets = d->offsets,
        .pairs = {0, weights.pairs},
        .panels = panels,
        .results = {d->operands.output, first_pixel * d->operands.output_stride,
                    d->operands.output_stride, count * d->width},
        .scratch = scratch,
    };
    tn_cpu_multiply_panels(&work);
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const direct *d = arguments;
    tn_cpu_split_run(&d->split, (tn_cpu_span){begin, end}, multiply_band, d, scratch);
}

/* Bands and items are rows, so the more and the shorter those are, the better. */
static void simplify(tn_cpu_layer_shape *shape) {
    if (tn_cpu_is_pointwise(shape)) {
        shape->y = tn_cpu_unit_axis(shape->y.input * shape->x.input);
        shape->x = tn_cpu_unit_axis(1);
    } else if (tn_cpu_is_plain_axis(&shape->y)) {
        shape->images *= (size_t)shape->y.input;
        shape->y = shape->x;
        shape->x = tn_cpu_unit_axis(1);
    }
}

/* A band leaves out what a window of one tap strides over. Returns its step. */
static size_t skip_unread(tn_window_axis *axis) {
    const int64_t step = axis->kernel == 1 ? axis->stride : 1;
    axis->stride /= step;
    return (size_t)step;
}

static tn_cpu_split split_of(const tn_cpu_layer_shape *shape, const tn_cpu_band *band,
                             size_t panels) {
    const size_t width = (size_t)shape->x.output;
    size_t whole_tiles = 1; /* the fewest rows that hold no part of a tile */
    while (whole_tiles * width % TN_CPU_TILE_ROWS != 0)
        whole_tiles++;
    size_t rows = tn_cpu_max(TN_CPU_SUM_ROWS / width, 2 * (size_t)tn_window_span(&shape->y) - 1);
    rows = tn_cpu_round_up(rows, whole_tiles);
    while (rows > whole_tiles &&
           tn_cpu_band_bytes(band, tn_cpu_window_reach(&shape->y, rows)) > BAND_BYTES &&
           rows * width > TN_CPU_SUM_ROWS / 2)
        rows -= whole_tiles;
    return (tn_cpu_split){
        .images = shape->images,
        .rows = (size_t)shape->y.output,
        .panels = panels,
        .band_rows = tn_cpu_min(rows, (size_t)shape->y.output),
        .item_rows = width == 1 ? TN_CPU_TILE_ROWS : 1,
    };
}

static tn_status plan_offsets(tn_cpu_plan *plan, direct *d, const tn_cpu_layer_shape *shape,
                              size_t band_bytes) {
    const tn_cpu_int8_weights *weights = &d->operands.layer.weights;
    const size_t pitch = tn_cpu_band_pitch(&d->band), pixels = d->split.band_rows * d->width;
    uint32_t *rows = tn_cpu_plan_offsets(plan, pixels + weights->pairs, band_bytes);
    if (!rows)
        return TN_ERROR_MEMORY;
    d->rows = rows;
    for (size_t y = 0; y < d->split.band_rows; y++)
        for (size_t x = 0; x < d->width; x++)
            *rows++ =
                (uint32_t)(y * shape->y.stride * pitch + x * shape->x.stride * shape->channels);
    d->offsets = rows;
    for (size_t tap = 0; tap < (size_t)(shape->y.kernel * shape->x.kernel);
         tap += shape->run_taps) {
        const size_t start = tap / (size_t)shape->x.kernel * shape->y.dilation * pitch +
                             tap % (size_t)shape->x.kernel * shape->x.dilation * shape->channels;
        for (size_t pair = 0; pair < weights->run_pairs; pair++)
            *rows++ = (uint32_t)(start + 2 * pair);
    }
    return TN_OK;
}

tn_cpu_int8_operands *tn_cpu_direct_add_step(tn_cpu_plan *plan, const char *kernel,
                                             const tn_cpu_int8_layer *layer, const tn_value *input,
                                             tn_cpu_layer_shape shape) {
    simplify(&shape);
    direct d = {
        .operands = {.layer = *layer},
        .batches = shape.product && shape.product->batches > 1 ? shape.product : NULL,
        .band = tn_cpu_band_of(input, shape.y.input, shape.x.input, (int64_t)shape.channels),
        .width = (size_t)shape.x.output,
        .group_inputs = shape.channels / layer->weights.groups,
    };
    d.band.transposed = shape.product && shape.product->a_depth_stride != 1;
    d.band.row_step = skip_unread(&shape.y);
    d.band.column_step = skip_unread(&shape.x);
    d.band.left = (ptrdiff_t)shape.x.before;
    d.band.columns = tn_cpu_window_reach(&shape.x, d.width);
    d.y = shape.y;
    d.split = split_of(&shape, &d.band, tn_cpu_panel_count(&layer->weights));
    const size_t band_bytes =
        tn_cpu_band_bytes(&d.band, tn_cpu_window_reach(&d.y, d.split.band_rows));
    if (plan_offsets(plan, &d, &shape, band_bytes) != TN_OK)
        return NULL;

    const size_t pixels = shape.images * d.split.rows * d.width;
    const size_t columns = d.split.panels * TN_PANEL;
    const tn_cpu_step step = {
        .kernel = kernel,
        .task = run,
        .count = tn_cpu_split_plan(&d.split, plan->threads,
                                   tn_cpu_prefers_panels(&layer->weights, pixels, shape.channels)),
        .cycles = tn_cpu_product((pixels + 1) * columns, 2 * layer->weights.pairs + 10) /
                  PRODUCTS_PER_CYCLE,
        .scratch = TN_CPU_SUM_BYTES + band_bytes,
    };
    direct *arguments = tn_cpu_add_step(plan, &step, sizeof d);
    if (!arguments)
        return NULL;
    *arguments = d;
    return &arguments->operands;
}
