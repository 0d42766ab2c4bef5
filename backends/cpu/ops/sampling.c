/* GridSample and RoiAlign on f32 images. Each output pixel is a weighted sum over some of the
 * input's rows and columns, with the channels in the lanes. */
#include "common/grid.h"
#include "common/regions.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/blend.h"

#include <math.h>

enum {
    MOST_SAMPLES = 16, /* along each axis of a bin, if their number is fixed */
    BATCH_POINTS = 128,
};

typedef struct sampling {
    const tn_cpu_blend_kernels *kernels;
    const float *input, *places; /* a grid, or regions */
    const void *entries;
    float *output;
    const void *attrs;
    tn_dtype entry_type;
    size_t batch, height, width, channels;
    size_t items;
} sampling;

static void blend(const sampling *s, size_t entry, tn_cpu_tap_list rows, tn_cpu_tap_list columns,
                  size_t pixel) {
    float *output = s->output + pixel * s->channels;
    if (rows.count == 0 || columns.count == 0)
        memset(output, 0, s->channels * sizeof *output);
    else
        s->kernels->blend_area(rows, columns, output,
                               s->input + entry * s->height * s->width * s->channels, s->channels);
}

static sampling *add_step(tn_cpu_plan *plan, const tn_node *node, const tn_cpu_step *step) {
    const int64_t *dims = tn_cpu_input(plan, node, 0)->shape.dims;
    sampling *s = tn_cpu_add_step(plan, step, sizeof *s);
    if (!s)
        return NULL;
    *s = (sampling){.kernels = plan->kernels->blend,
                    .attrs = node->attrs,
                    .batch = (size_t)dims[0],
                    .height = (size_t)dims[1],
                    .width = (size_t)dims[2],
                    .channels = (size_t)dims[3],
                    .items = step->count};
    tn_cpu_bind(plan, &s->input, node->inputs[0]);
    tn_cpu_bind(plan, &s->places, node->inputs[1]);
    tn_cpu_bind(plan, &s->output, node->outputs[0]);
    return s;
}

/* ---- GridSample ---- */

static inline tn_cpu_tap_list find_grid_taps(const tn_grid_sample_attrs *attrs, double coordinate,
                                             size_t length, size_t stride, tn_cpu_tap *room) {
    tn_grid_tap taps[TN_MOST_GRID_TAPS];
    const size_t count = tn_grid_taps(attrs, coordinate, (int64_t)length, taps);
    for (size_t i = 0; i < count; i++)
        room[i] =
            (tn_cpu_tap){.offset = (size_t)taps[i].place * stride, .weight = (float)taps[i].weight};
    return (tn_cpu_tap_list){.items = room, .count = count};
}

static void sample_anywhere(const sampling *s, size_t entry, size_t point) {
    tn_cpu_tap y[TN_MOST_GRID_TAPS], x[TN_MOST_GRID_TAPS];
    blend(s, entry,
          find_grid_taps(s->attrs, s->places[2 * point + 1], s->height, s->width * s->channels, y),
          find_grid_taps(s->attrs, s->places[2 * point], s->width, s->channels, x), point);
}

/* Bilinear points that lie well inside the image are the most usual, and go in batches. */
static void sample_image(const sampling *s, size_t entry, size_t begin, size_t end) {
    const tn_grid_sample_attrs *attrs = s->attrs;
    const size_t channels = s->channels, row = s->width * channels;
    const double last_y = (double)s->height - 1, last_x = (double)s->width - 1;
    const double scale_y = (last_y + !attrs->align_corners) / 2,
                 scale_x = (last_x + !attrs->align_corners) / 2;
    const bool linear = attrs->mode == TN_RESIZE_LINEAR;
    tn_cpu_bilinear_point points[BATCH_POINTS];
    size_t count = 0;
    for (size_t point = begin; point < end; point++) {
        const double y = s->places[2 * point + 1] * scale_y + last_y / 2;
        const double x = s->places[2 * point] * scale_x + last_x / 2;
        if (!(linear && y > 0 && y < last_y && x > 0 && x < last_x)) {
            sample_anywhere(s, entry, point);
            continue;
        }
        const int64_t top = (int64_t)y, left = (int64_t)x;
        points[count++] =
            (tn_cpu_bilinear_point){.to = point * channels,
                                    .from = (size_t)top * row + (size_t)left * channels,
                                    .down = (float)(y - (double)top),
                                    .across = (float)(x - (double)left)};
    }
    if (count > 0)
        s->kernels->blend_points(points, count, s->output, s->input + entry * s->height * row,
                                 channels, row);
}

static void sample_grid(const void *arguments, size_t begin, size_t end, void *scratch) {
    const sampling *s = arguments;
    const size_t points = s->items / s->batch;
    (void)scratch;
    for (size_t stop; begin < end; begin = stop) {
        const size_t entry = begin / points;
        stop = tn_cpu_min(tn_cpu_min(end, begin + BATCH_POINTS), (entry + 1) * points);
        sample_image(s, entry, begin, stop);
    }
}

static bool accepts_grid(const tn_node *node) {
    return tn_cpu_is_f32(node->inputs[0]) && tn_cpu_is_f32(node->inputs[1]) &&
           node->outputs[0]->shape.rank == 4;
}

static tn_status reshape_grid(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const size_t points = tn_value_count(tn_cpu_input(plan, node, 1)) / 2;
    const size_t outputs = tn_value_count(tn_cpu_resolved(plan, node->outputs[0]));
    const tn_cpu_step step = {.kernel = "grid_sample",
                              .task = sample_grid,
                              .count = points,
                              .cycles = 30 * points + outputs};
    return add_step(plan, node, &step) ? TN_OK : TN_ERROR_MEMORY;
}

const tn_cpu_operator tn_cpu_grid_sample_operator = {
    .op = TN_OP_GRID_SAMPLE,
    .accepts = accepts_grid,
    .reshape = reshape_grid,
};

/* ---- RoiAlign ---- */

/* Samples that are not fixed in number lie at least half an element apart. */
static size_t most_taps(size_t length) {
    return tn_cpu_product(length + MOST_SAMPLES, 4);
}

/* Neighbouring samples mostly share their elements. */
static void add_tap(tn_cpu_tap_list *list, size_t offset, double weight) {
    for (size_t back = 1; back <= 2 && back <= list->count; back++) {
        if (list->items[list->count - back].offset == offset) {
            list->items[list->count - back].weight += (float)weight;
            return;
        }
    }
    list->items[list->count++] = (tn_cpu_tap){.offset = offset, .weight = (float)weight};
}

static tn_cpu_tap_list find_bin_taps(const tn_roi_attrs *attrs, tn_extent bin, size_t stride,
                                     tn_cpu_tap *room) {
    const int64_t samples = tn_roi_sample_count(attrs, bin);
    tn_cpu_tap_list list = {.items = room};
    /* A region can reach far beyond the image. */
    const bool starts_outside = !attrs->samples && samples > 0 && bin.start < -2;
    const double skipped = starts_outside ? fmin((-2 - bin.start) / bin.size, 1) : 0;
    for (int64_t sample = (int64_t)(skipped * (double)samples); sample < samples; sample++) {
        const tn_neighbours near = tn_roi_sample(bin, sample, samples);
        if (near.weights[0] != 0)
            for (size_t i = 0; i < 2; i++)
                add_tap(&list, (size_t)near.places[i] * stride, near.weights[i] / (double)samples);
        else if (!attrs->samples && (list.count > 0 || bin.start > (double)bin.length))
            break;
    }
    return list;
}

/* Scales a region's edges, and returns its batch entry. */
static int64_t read_region(const sampling *s, size_t region, float edges[4]) {
    for (size_t i = 0; i < 4; i++)
        edges[i] = s->places[4 * region + i] * ((const tn_roi_attrs *)s->attrs)->scale;
    return tn_load_integer(s->entry_type, s->entries, region);
}

static void align_regions(const void *arguments, size_t begin, size_t end, void *scratch) {
    const sampling *s = arguments;
    const tn_roi_attrs *attrs = s->attrs;
    for (size_t line = begin; line < end; line++) {
        const size_t region = line / (size_t)attrs->height;
        float edges[4];
        const int64_t entry = read_region(s, region, edges);
        const tn_extent y = tn_roi_bin(attrs, edges[1], edges[3], (int64_t)line % attrs->height,
                                       attrs->height, (int64_t)s->height);
        const tn_cpu_tap_list rows = find_bin_taps(attrs, y, s->width * s->channels, scratch);
        for (int64_t i = 0; i < attrs->width; i++) {
            const tn_extent x =
                tn_roi_bin(attrs, edges[0], edges[2], i, attrs->width, (int64_t)s->width);
            blend(s, (size_t)entry, rows,
                  find_bin_taps(attrs, x, s->channels, rows.items + rows.count),
                  line * (size_t)attrs->width + (size_t)i);
        }
    }
}

static tn_status check_regions(const void *arguments, const tn_host *host, tn_error *err) {
    const sampling *s = arguments;
    const tn_roi_attrs *attrs = s->attrs;
    const tn_shape shape = {
        4, {(int64_t)s->batch, (int64_t)s->height, (int64_t)s->width, (int64_t)s->channels}};
    for (size_t region = 0; region < s->items / (size_t)attrs->height; region++) {
        float edges[4];
        const int64_t entry = read_region(s, region, edges);
        TN_TRY(tn_roi_check(host, &shape, region, entry, edges, err));
    }
    return TN_OK;
}

static bool accepts_regions(const tn_node *node) {
    const tn_roi_attrs *attrs = node->attrs;
    return tn_cpu_is_f32(node->inputs[0]) && tn_cpu_is_f32(node->inputs[1]) &&
           attrs->kind == TN_POOL_AVERAGE && attrs->samples <= MOST_SAMPLES;
}

static tn_status reshape_regions(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *x = tn_cpu_input(plan, node, 0), *y = tn_cpu_resolved(plan, node->outputs[0]);
    const size_t room = most_taps((size_t)(x->shape.dims[1] + x->shape.dims[2]) + MOST_SAMPLES);
    /* The regions' sizes come with the run, so suppose that each covers a tenth of the image. */
    const size_t read = tn_cpu_product(tn_value_count(x) / 10, (size_t)y->shape.dims[0]);
    const tn_cpu_step step = {.kernel = "roi_align",
                              .task = align_regions,
                              .count = (size_t)(y->shape.dims[0] * y->shape.dims[1]),
                              .cycles = read / plan->kernels->lanes +
                                        tn_cpu_product(tn_value_count(y), 2),
                              .scratch = tn_cpu_product(room, sizeof(tn_cpu_tap)),
                              .check = check_regions};
    sampling *s = add_step(plan, node, &step);
    if (!s)
        return TN_ERROR_MEMORY;
    s->entry_type = node->inputs[2]->dtype;
    tn_cpu_bind(plan, &s->entries, node->inputs[2]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_roi_align_operator = {
    .op = TN_OP_ROI_ALIGN,
    .accepts = accepts_regions,
    .reshape = reshape_regions,
};
