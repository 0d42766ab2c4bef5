/* FilterGradient, as a matrix product whose rows are (tap, input channel), whose columns are the
 * output channels, and whose depth is the pixels of dy.
 *
 * The pixels are taken in bands. For each line of a band, the lines of x under it are staged with
 * their padding, so that the product can read them as windows. Bands are grouped into slabs, each
 * with sums of its own, which a second step adds up. The parts depend on the shapes alone, so the
 * bits do not depend on the threads. */
#include "cpu/engine/plan.h"
#include "cpu/kernels/pairwise.h"
#include "cpu/product/gemm.h"
#include "tenon/geometry.h"

enum {
    BAND_PIXELS = 256,
    MOST_SLABS = 8,
    MOST_SLAB_FLOATS = 1 << 18, /* in all the slabs' sums */
    LEAST_BLOCK_ROWS = 192,
    SUM_BLOCK = 1024, /* elements in one item of the second step */
};

typedef struct gradient_arguments {
    const tn_cpu_kernels *kernels;
    tn_cpu_operands operands;
    const tn_cpu_tile *tile;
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
    size_t *row_offsets, *line_offsets; /* in bytes, among the staged floats */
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
    a->kernels->staging->copy(&(tn_cpu_runs){.to = (char *)to,
                                             .from = (const char *)from,
                                             .to_stride = a->pitch * sizeof *to,
                                             .from_stride = stride * sizeof *to,
                                             .rows = (size_t)(end - before),
                                             .bytes = a->inputs * sizeof *to});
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
    for (size_t tap = 0; tap < a->taps; tap++, sums += channels)
        for (size_t line = 0; line < b.lines; line++)
            a->kernels->pairwise->sum_products(
                sums, staged + (a->line_offsets[line] + a->row_offsets[tap]) / sizeof(float), step,
                dy + line * b.width * channels, b.width, channels);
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
        const tn_cpu_matrix m =
            tn_cpu_matrix_of(&a->operands, a->tile, b.lines, b.width, a->outputs);
        const bool is_packed = columns == tn_cpu_panel_width(&m, 0) && a->groups == 1;
        if (!is_packed)
            tn_cpu_pack(&m, &a->operands,
                        &(tn_cpu_source){.data = dy,
                                         .inputs = b.width,
                                         .outputs = a->outputs,
                                         .tap_stride = b.width * columns,
                                         .input_stride = columns,
                                         .output_stride = 1},
                        packed);
        tn_cpu_gemm_run(&(tn_cpu_gemm){
            .matrix = &m,
            .b = (const char *)(is_packed ? dy : packed),
            .rows = tn_cpu_min(a->block_rows, a->rows - row),
            .columns = {0, a->outputs},
            .a = (const char *)staged,
            .a_step = (size_t)a->window.axes[2].stride * a->pitch * sizeof(float),
            .windows = &(tn_cpu_windows){.rows = a->row_offsets + row,
                                         .segments = a->line_offsets,
                                         .count = b.lines},
            .c = {.data = (char *)block, .stride = columns},
            .epilogue = index > first ? &accumulate : NULL,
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
    tn_cpu_runs_fn *add;
    const float *sums;
    float *total;
    size_t count, slabs;
} total_arguments;

static void add_slabs(const void *arguments, size_t begin, size_t end, void *scratch) {
    const total_arguments *a = arguments;
    const size_t first = begin * SUM_BLOCK;
    const size_t bytes = (tn_cpu_min(end * SUM_BLOCK, a->count) - first) * sizeof(float);
    (void)scratch;
    memset(a->total + first, 0, bytes);
    if (a->slabs > 0)
        a->add(&(tn_cpu_runs){.to = (char *)(a->total + first),
                              .from = (const char *)(a->sums + first),
                              .from_stride = a->count * sizeof(float),
                              .rows = a->slabs,
                              .bytes = bytes});
}

/* ---- Planning ---- */

/* dy must not be empty. */
static void lay_out(gradient_arguments *a, const tn_filter *f, size_t pixels) {
    const tn_window_axis *x = &a->window.axes[2];
    a->per_channel = f->inputs == 1 && f->outputs == 1 && f->groups > 1;
    a->groups = a->per_channel ? 1 : (size_t)f->groups;
    a->inputs = (size_t)(a->per_channel ? f->groups : f->inputs);
    a->outputs = (size_t)(a->per_channel ? f->groups : f->outputs);
    a->tile = tn_cpu_choose_matrix(&a->operands, 1, 1, a->outputs, true).tile;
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
    a->block_rows = tn_cpu_round_up(tn_cpu_divide_up(a->rows, blocks), a->tile->rows);
    a->blocks = tn_cpu_divide_up(a->rows, a->block_rows);
    /* Pixels a power of two apart would crowd into a few sets of the cache. */
    a->pitch = a->inputs % 64 == 0 ? a->inputs + 16 : a->inputs;
    a->staged_width = tn_cpu_product(a->band_width - 1, (size_t)x->stride) +
                      tn_cpu_product((size_t)x->kernel - 1, (size_t)x->dilation) + 1;
    a->staged_lines = a->taps / (size_t)x->kernel;
    const size_t staged_pixels =
        tn_cpu_product(tn_cpu_product(a->band_lines, a->staged_lines), a->staged_width);
    a->staged_count = tn_cpu_round_up(tn_cpu_product(staged_pixels, a->pitch), TN_CPU_MOST_LANES);
}

static void list_offsets(const void *arguments) {
    const gradient_arguments *a = *(const void *const *)arguments;
    const tn_window_axis *x = &a->window.axes[2];
    const size_t line = a->staged_width * a->pitch, rows_per_tap = a->rows / a->taps;
    for (size_t row = 0; row < a->rows; row++) {
        const size_t tap = row / rows_per_tap,
                     across = tap % (size_t)x->kernel * (size_t)x->dilation;
        a->row_offsets[row] =
            (tap / (size_t)x->kernel * line + across * a->pitch + row % rows_per_tap) *
            sizeof(float);
    }
    for (size_t i = 0; i < a->band_lines; i++)
        a->line_offsets[i] = i * a->staged_lines * line * sizeof(float);
}

static tn_status plan_offsets(tn_cpu_plan *plan, gradient_arguments *a) {
    a->row_offsets = tn_cpu_plan_reserve(plan, a->rows + a->band_lines, sizeof(size_t));
    const void **arguments =
        a->row_offsets ? tn_cpu_add_setup(plan, list_offsets, sizeof *arguments) : NULL;
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = a;
    a->line_offsets = a->row_offsets + a->rows;
    return TN_OK;
}

static tn_status add_products_step(tn_cpu_plan *plan, const tn_node *node, gradient_arguments *a,
                                   const tn_value *sums) {
    const tn_cpu_matrix dy =
        tn_cpu_matrix_of(&a->operands, a->tile, a->band_lines, a->band_width, a->outputs);
    const tn_cpu_step step = {
        .kernel = "filter_gradient",
        .task = sum_slabs,
        .count = a->slabs * a->groups * a->blocks,
        .cycles = tn_cpu_product(tn_cpu_matrix_cycles(&dy, a->rows * a->groups, true), a->bands),
        .scratch = tn_cpu_product(a->staged_count, sizeof(float)) + dy.bytes,
        .arguments = a,
    };
    TN_TRY(plan_offsets(plan, a));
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
    a->kernels = plan->kernels;
    a->operands = (tn_cpu_operands){.target = plan->target, .input = TN_F32, .weights = TN_F32};
    if (tn_value_count(dy) > 0) { /* otherwise there are no slabs, and their total is zeros */
        lay_out(a, &f, tn_value_count(dy) / (size_t)(f.groups * f.outputs));
        if (a->slabs == 1)
            return add_products_step(plan, node, a, result);
        sums = tn_cpu_temporary(plan, a->slabs * a->filter_count * sizeof(float));
        TN_TRY(sums ? add_products_step(plan, node, a, sums) : TN_ERROR_MEMORY);
    }
    const tn_cpu_step step = {.kernel = "filter_gradient_total",
                              .task = add_slabs,
                              .count = tn_cpu_divide_up(a->filter_count, SUM_BLOCK),
                              .cycles = a->slabs * a->filter_count / 4};
    total_arguments *total = tn_cpu_add_step(plan, &step, sizeof *total);
    if (!total)
        return TN_ERROR_MEMORY;
    *total = (total_arguments){
        .add = plan->kernels->staging->add_f32, .count = a->filter_count, .slabs = a->slabs};
    tn_cpu_bind(plan, &total->sums, sums);
    tn_cpu_bind(plan, &total->total, result);
    return TN_OK;
}

static bool accepts(const tn_node *node) {
    return !tn_node_is_quantized(node);
}

const tn_cpu_operator tn_cpu_filter_gradient_operator = {
    .op = TN_OP_FILTER_GRADIENT,
    .accepts = accepts,
    .reshape = reshape,
};
