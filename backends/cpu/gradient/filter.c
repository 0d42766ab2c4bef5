/* FilterGradient, as a matrix product whose rows are (tap, input channel), whose columns are the
 * output channels, and whose depth is the pixels of dy.
 *
 * The pixels are taken in bands. For each line of a band, the lines of x under it are staged with
 * their padding, so that the product can read them as windows. Bands are grouped into slabs, each
 * with sums of its own, which a second step adds up. The cuts depend on the shapes alone, so the
 * bits do not depend on the threads. */
#include "cpu/linear/gemm.h"
#include "tenon/geometry.h"

enum {
    BAND_PIXELS = 256,
    MOST_SLABS = 8,
    MOST_SLAB_FLOATS = 1 << 18, /* in all the slabs' sums */
    LEAST_BLOCK_ROWS = 16 * TN_CPU_GEMM_ROWS,
    SUM_BLOCK = 1024, /* elements in one item of the second step */
};

typedef struct gradient_arguments {
    tn_window window;
    size_t groups, inputs, outputs; /* a depthwise filter is one group, with `per_channel` */
    bool per_channel;
    size_t taps, rows, filter_count;
    size_t lines, width;           /* of dy, over the whole batch */
    size_t band_lines, band_width; /* a band is whole lines, or a piece of one */
    size_t bands, slabs, block_rows, blocks;
    size_t pitch;                      /* floats from one staged pixel to the next */
    size_t staged_width, staged_lines; /* the latter for each line of dy */
    size_t staged_count;
    size_t *row_offsets, *line_offsets; /* among the staged floats */
    const float *x, *dy;
    float *sums; /* of each slab */
} gradient_arguments;

typedef struct band {
    size_t first_line, lines, first_x, width;
} band;

static band band_at(const gradient_arguments *a, size_t index) {
    const size_t pieces = tn_cpu_divide_up(a->width, a->band_width);
    const size_t line = index / pieces * a->band_lines, x = index % pieces * a->band_width;
    return (band){line, tn_cpu_min(a->band_lines, a->lines - line), x,
                  tn_cpu_min(a->band_width, a->width - x)};
}

/* Stages one group's channels of a line, from pixel `start` on. A NULL line is all padding. */
static void stage_line(const gradient_arguments *a, float *to, const float *line, int64_t start) {
    const int64_t width = (int64_t)a->staged_width, length = line ? a->window.axes[2].input : 0;
    const int64_t before = start >= 0 ? 0 : -start < width ? -start : width;
    const int64_t end = length - start < before  ? before
                        : length - start < width ? length - start
                                                 : width;
    const size_t stride = a->groups * a->inputs;
    memset(to, 0, (size_t)before * a->pitch * sizeof *to);
    memset(to + (size_t)end * a->pitch, 0, (size_t)(width - end) * a->pitch * sizeof *to);
    if (!line || end == before)
        return;
    const float *from = line + (size_t)(start + before) * stride;
    to += (size_t)before * a->pitch;
    if (stride == a->pitch && a->groups == 1) {
        memcpy(to, from, (size_t)(end - before) * stride * sizeof *to);
        return;
    }
    for (int64_t pixel = before; pixel < end; pixel++, to += a->pitch, from += stride)
        for (size_t i = 0; i < a->inputs; i += TN_LANES)
            vf32_store_upto(to + i, vf32_load_upto(from + i, a->inputs - i), a->inputs - i);
}

static void stage_band(const gradient_arguments *a, band b, size_t group, float *to) {
    const tn_window_axis *z = &a->window.axes[0], *y = z + 1, *x = z + 2;
    for (int64_t line = (int64_t)b.first_line; line < (int64_t)(b.first_line + b.lines); line++) {
        const int64_t plane = line / y->output, image = plane / z->output;
        for (int64_t tap = 0; tap < (int64_t)a->staged_lines;
             tap++, to += a->staged_width * a->pitch) {
            const int64_t at_z =
                plane % z->output * z->stride + tap / y->kernel * z->dilation - z->before;
            const int64_t at_y =
                line % y->output * y->stride + tap % y->kernel * y->dilation - y->before;
            const float *from = NULL;
            if (at_z >= 0 && at_z < z->input && at_y >= 0 && at_y < y->input && x->input > 0)
                from = a->x + ((size_t)(((image * z->input + at_z) * y->input + at_y) * x->input) *
                                   a->groups +
                               group) *
                                  a->inputs;
            stage_line(a, to, from, (int64_t)b.first_x * x->stride - x->before);
        }
    }
}

static void add_channel_products(const gradient_arguments *a, band b, const float *staged,
                                 const float *dy, float *sums) {
    const size_t channels = a->inputs, step = (size_t)a->window.axes[2].stride * a->pitch;
    for (size_t tap = 0; tap < a->taps; tap++, sums += channels) {
        for (size_t channel = 0; channel < channels; channel += TN_LANES) {
            const size_t left = channels - channel;
            vf32 total = vf32_load_upto(sums + channel, left);
            for (size_t line = 0; line < b.lines; line++) {
                const float *x = staged + a->line_offsets[line] + a->row_offsets[tap] + channel;
                const float *factor = dy + line * b.width * channels + channel;
                vf32 sum = vf32_zero();
                for (size_t i = 0; i < b.width; i++)
                    sum = vf32_fma(vf32_load_upto(x + i * step, left),
                                   vf32_load_upto(factor + i * channels, left), sum);
                total += sum;
            }
            vf32_store_upto(sums + channel, total, left);
        }
    }
}

static void sum_slab(const gradient_arguments *a, size_t slab, size_t group, size_t row,
                     float *staged) {
    const size_t columns = a->groups * a->outputs, first = slab * a->bands / a->slabs;
    float *packed = staged + a->staged_count, *sums = a->sums + slab * a->filter_count;
    float *block = sums + row * columns + group * a->outputs;
    const tn_cpu_epilogue accumulate = {.residual = block, .residual_stride = columns};
    if (a->per_channel)
        memset(sums, 0, a->filter_count * sizeof *sums);
    for (size_t index = first; index < (slab + 1) * a->bands / a->slabs; index++) {
        const band b = band_at(a, index);
        const float *dy =
            a->dy + (b.first_line * a->width + b.first_x) * columns + group * a->outputs;
        stage_band(a, b, group, staged);
        if (a->per_channel) {
            add_channel_products(a, b, staged, dy, sums);
            continue;
        }
        const bool is_packed = columns == tn_cpu_gemm_panel_width(a->outputs) && a->groups == 1;
        if (!is_packed)
            tn_cpu_gemm_pack(packed, dy, b.lines * b.width, a->outputs, columns, 1);
        const tn_cpu_gemm_windows windows = {a->row_offsets + row, a->line_offsets, b.lines,
                                             b.width};
        tn_cpu_gemm_run(&(tn_cpu_gemm){
            .a = staged,
            .packed = is_packed ? dy : packed,
            .c = block,
            .c_stride = columns,
            .rows = tn_cpu_min(a->block_rows, a->rows - row),
            .columns = a->outputs,
            .depth = b.lines * b.width,
            .epilogue = index > first ? &accumulate : NULL,
            .windows = &windows,
            .a_step = (size_t)a->window.axes[2].stride * a->pitch,
        });
    }
}

static void sum_slabs(const void *arguments, size_t begin, size_t end, void *scratch) {
    const gradient_arguments *a = arguments;
    for (size_t item = begin; item < end; item++)
        sum_slab(a, item / a->blocks / a->groups, item / a->blocks % a->groups,
                 item % a->blocks * a->block_rows, scratch);
}

typedef struct total_arguments {
    const float *sums;
    float *total;
    size_t count, slabs;
} total_arguments;

static void add_slabs(const void *arguments, size_t begin, size_t end, void *scratch) {
    const total_arguments *a = arguments;
    const size_t stop = tn_cpu_min(end * SUM_BLOCK, a->count);
    (void)scratch;
    for (size_t i = begin * SUM_BLOCK; i < stop; i += TN_LANES) {
        vf32 total = vf32_zero();
        for (size_t slab = 0; slab < a->slabs; slab++)
            total += vf32_load_upto(a->sums + slab * a->count + i, stop - i);
        vf32_store_upto(a->total + i, total, stop - i);
    }
}

/* ---- Planning ---- */

/* dy must not be empty. */
static void lay_out(gradient_arguments *a, const tn_filter *f, size_t pixels) {
    const tn_window_axis *x = &a->window.axes[2];
    a->per_channel = f->inputs == 1 && f->outputs == 1 && f->groups > 1;
    a->groups = a->per_channel ? 1 : (size_t)f->groups;
    a->inputs = (size_t)(a->per_channel ? f->groups : f->inputs);
    a->outputs = (size_t)(a->per_channel ? f->groups : f->outputs);
    a->taps = (size_t)f->taps;
    a->rows = a->taps * (size_t)f->inputs;
    a->width = (size_t)x->output;
    a->lines = pixels / a->width;
    a->band_width = tn_cpu_min(a->width, BAND_PIXELS);
    a->band_lines = tn_cpu_min(a->lines, BAND_PIXELS / a->band_width);
    a->bands =
        tn_cpu_divide_up(a->lines, a->band_lines) * tn_cpu_divide_up(a->width, a->band_width);
    a->slabs = tn_cpu_min(tn_cpu_min(a->bands, MOST_SLABS),
                          tn_cpu_max(MOST_SLAB_FLOATS / a->filter_count, 1));
    const size_t blocks = a->per_channel ? 1
                                         : tn_cpu_min(MOST_SLABS / a->slabs,
                                                      tn_cpu_max(a->rows / LEAST_BLOCK_ROWS, 1));
    a->block_rows = tn_cpu_round_up(tn_cpu_divide_up(a->rows, blocks), TN_CPU_GEMM_ROWS);
    a->blocks = tn_cpu_divide_up(a->rows, a->block_rows);
    /* Pixels a power of two apart would crowd into a few sets of the cache. */
    a->pitch = a->inputs % 64 == 0 ? a->inputs + 16 : a->inputs;
    a->staged_width = tn_cpu_product(a->band_width - 1, (size_t)x->stride) +
                      tn_cpu_product((size_t)x->kernel - 1, (size_t)x->dilation) + 1;
    a->staged_lines = a->taps / (size_t)x->kernel;
    const size_t staged_pixels =
        tn_cpu_product(tn_cpu_product(a->band_lines, a->staged_lines), a->staged_width);
    a->staged_count = tn_cpu_round_up(tn_cpu_product(staged_pixels, a->pitch), TN_LANES);
}

static tn_status list_offsets(tn_cpu_plan *plan, gradient_arguments *a) {
    const tn_window_axis *x = &a->window.axes[2];
    const size_t line = a->staged_width * a->pitch, rows_per_tap = a->rows / a->taps;
    a->row_offsets = tn_cpu_plan_allocate(plan, a->rows + a->band_lines, sizeof(size_t));
    if (!a->row_offsets)
        return TN_ERROR_MEMORY;
    a->line_offsets = a->row_offsets + a->rows;
    for (size_t row = 0; row < a->rows; row++) {
        const size_t tap = row / rows_per_tap,
                     across = tap % (size_t)x->kernel * (size_t)x->dilation;
        a->row_offsets[row] =
            tap / (size_t)x->kernel * line + across * a->pitch + row % rows_per_tap;
    }
    for (size_t i = 0; i < a->band_lines; i++)
        a->line_offsets[i] = i * a->staged_lines * line;
    return TN_OK;
}

static tn_status add_products_step(tn_cpu_plan *plan, const tn_node *node, gradient_arguments *a,
                                   const tn_value *sums) {
    const size_t packed_count = tn_cpu_gemm_packed_count(a->band_lines * a->band_width, a->outputs);
    const tn_cpu_step step = {
        .kernel = "filter_gradient",
        .task = sum_slabs,
        .count = a->slabs * a->groups * a->blocks,
        .cycles = tn_cpu_gemm_cycles(a->rows * a->groups, a->outputs, a->lines * a->width),
        .scratch = tn_cpu_product(a->staged_count + packed_count, sizeof(float)),
        .arguments = a,
    };
    TN_TRY(list_offsets(plan, a));
    if (!tn_cpu_add_step(plan, &step, sizeof *a))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->x, node->inputs[0]);
    tn_cpu_bind(plan, &a->dy, node->inputs[1]);
    tn_cpu_bind(plan, &a->sums, sums);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *x = tn_cpu_input(plan, node, 0), *dy = tn_cpu_input(plan, node, 1);
    const tn_value *result = tn_cpu_resolved(plan, node->outputs[0]), *sums = NULL;
    const tn_filter f = tn_filter_resolve(node->attrs, &result->shape);
    gradient_arguments *a = tn_cpu_plan_allocate(plan, 1, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->window = tn_window_resolve(node, &x->shape, &result->shape, &dy->shape);
    a->filter_count = tn_value_count(result);
    if (tn_value_count(dy) > 0) { /* otherwise there are no slabs, and their total is zeros */
        lay_out(a, &f, tn_value_count(dy) / (size_t)(f.groups * f.outputs));
        if (a->slabs == 1)
            return add_products_step(plan, node, a, result);
        sums = tn_cpu_temporary(plan, a->slabs * a->filter_count * sizeof(float));
        TN_TRY(sums ? add_products_step(plan, node, a, sums) : TN_ERROR_MEMORY);
    }
    const tn_cpu_step step = {"filter_gradient_total", add_slabs,
                              tn_cpu_divide_up(a->filter_count, SUM_BLOCK),
                              a->slabs * a->filter_count / 4};
    total_arguments *total = tn_cpu_add_step(plan, &step, sizeof *total);
    if (!total)
        return TN_ERROR_MEMORY;
    *total = (total_arguments){.count = a->filter_count, .slabs = a->slabs};
    tn_cpu_bind(plan, &total->sums, sums);
    tn_cpu_bind(plan, &total->total, result);
    return TN_OK;
}

static bool accepts(const tn_node *node) {
    return !tn_node_is_quantized(node);
}

const tn_cpu_operator TN_ISA(tn_cpu_filter_gradient_operator) = {
    .op = TN_OP_FILTER_GRADIENT,
    .accepts = accepts,
    .reshape = reshape,
};
