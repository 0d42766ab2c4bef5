/* f32 Pool. An item is a block of pixels in one output row: the input rows under it are reduced to
 * one line, and then that line is reduced along its length. That is done window by window or, where
 * windows are wide or pixels small, by doubling: the windows of 2, 4, 8... taps at every place each
 * take one flat pass, and the binary digits of the kernel's size say which of them to combine. */
#include "common/taps.h"
#include "cpu/kernels/copy.h"
#include "cpu/ops/formulas.h"
#include "cpu/ops/fusion.h"
#include "cpu/ops/reduce.h"

#include <math.h>

enum {
    BLOCK_TERMS = 1 << 24, /* at most, since a run cannot be stopped within a block */
    CALL_CYCLES = 50,      /* what a kernel costs before its loop starts */
    TALL_KERNEL = 16,
};

typedef struct pool_arguments {
    const tn_cpu_kernels *kernels;
    tn_cpu_reducer *reduce;
    tn_cpu_map *combine; /* for doubling; NULL to go window by window */
    float *output;
    const float *input;
    size_t output_stride;
    tn_window window;
    bool maximum, count_pads;
    tn_cpu_activation activation;
    size_t channels;
    size_t block, blocks;           /* pixels in each, and how many make a row */
    size_t line;                    /* the most input elements under a block */
    size_t padded_line;             /* as that, with the padding that doubling needs */
    int64_t whole_first, whole_end; /* the columns whose windows lie inside the input */
} pool_arguments;

/* One item. */
typedef struct block {
    tn_taps taps[TN_MAX_SPATIAL];
    float *row;            /* of the output */
    int64_t first, end;    /* its columns */
    const float *line;     /* NULL if the windows miss the input */
    int64_t origin, reach; /* the input columns of the line */
} block;

static int64_t clamp(int64_t number, int64_t low, int64_t high) {
    return number < low ? low : number > high ? high : number;
}

/* Reduces `width` elements from `from`, over the taps of the two outer axes. */
static const float *reduce_down(const pool_arguments *a, const tn_taps *taps, const float *from,
                                size_t width, float *scratch) {
    const tn_window_axis *axes = a->window.axes;
    const size_t row = (size_t)axes[2].input * a->channels, plane = (size_t)axes[1].input * row;
    if (taps[0].count == 1 && taps[1].count == 1)
        return from;
    const tn_cpu_reduction rows = {.scale = 1,
                                   .groups = (size_t)taps[0].count,
                                   .to_step = width,
                                   .from_step = (size_t)axes[0].dilation * plane,
                                   .terms = (size_t)taps[1].count,
                                   .term_step = (size_t)axes[1].dilation * row,
                                   .width = width};
    a->reduce(&rows, scratch, from);
    if (rows.groups == 1)
        return scratch;
    float *result = scratch + rows.groups * width;
    a->reduce(
        &(tn_cpu_reduction){
            .scale = 1, .groups = 1, .terms = rows.groups, .term_step = width, .width = width},
        result, scratch);
    return result;
}

/* Writes `count` pixels from column `x` on, each from `terms` taps. */
static void write_pixels(const pool_arguments *a, const block *b, int64_t x, int64_t count,
                         const float *from, size_t terms) {
    const tn_window_axis *along = &a->window.axes[2];
    const int64_t divisor = a->maximum ? 0 : tn_taps_divisor(b->taps, a->count_pads);
    tn_cpu_reduction pixels = {
        .scale = divisor ? 1 / (float)divisor : 1,
        .groups = (size_t)count,
        .to_step = a->output_stride,
        .from_step = (size_t)along->stride * a->channels,
        .terms = terms,
        .term_step = (size_t)along->dilation * a->channels,
        .width = a->channels,
    };
    float *to = b->row + (size_t)x * a->output_stride;
    if (pixels.to_step == pixels.width && pixels.from_step == pixels.width) {
        pixels.width *= pixels.groups;
        pixels.groups = 1;
    }
    if (pixels.groups * pixels.width * terms == 1)
        *to = *from * (float)pixels.scale;
    else
        a->reduce(&pixels, to, from);
}

/* How many windows from column `x` on have the same number of taps, as far as is known. */
static int64_t alike_from(const pool_arguments *a, int64_t x, int64_t end) {
    return x >= a->whole_first && x < a->whole_end ? clamp(a->whole_end, x, end) - x : 1;
}

static void reduce_by_window(const pool_arguments *a, block *b) {
    for (int64_t x = b->first, count; x < b->end; x += count) {
        count = alike_from(a, x, b->end);
        b->taps[2] = tn_taps_of(&a->window.axes[2], x);
        const size_t terms = b->line ? (size_t)b->taps[2].count : 0;
        write_pixels(a, b, x, count,
                     terms ? b->line + (size_t)(b->taps[2].first - b->origin) * a->channels : NULL,
                     terms);
    }
}

/* `level` has `length` elements, and starts as the taps themselves. Returns the first `count`
 * windows of `taps` that lie `step` apart. There is room for two more lines after `level`. */
static const float *double_windows(const pool_arguments *a, float *level, size_t length,
                                   size_t count, size_t taps, size_t step) {
    float *next = level + a->padded_line, *total = next + a->padded_line;
    size_t covered = 0;
    for (;; taps /= 2, step *= 2) {
        if (taps == 1 && !covered)
            return level;
        if (taps % 2) {
            if (covered)
                a->combine(total, total, level + covered, NULL, count);
            else
                memcpy(total, level, count * sizeof *total);
            covered += step;
        }
        if (taps == 1)
            return total;
        length -= step;
        a->combine(next, level, level + step, NULL, length);
        float *finished = level;
        level = next;
        next = finished;
    }
}

/* Taps that no window of the block has inside the input are left out. */
static void reduce_by_doubling(const pool_arguments *a, block *b, float *padded) {
    const tn_window_axis *along = &a->window.axes[2];
    const int64_t places = (b->end - 1 - b->first) * along->stride + 1;
    int64_t start = b->first * along->stride - along->before;
    const int64_t skipped = tn_taps_within(along, -(start + places - 1));
    const int64_t taps = tn_taps_within(along, along->input - start) - skipped;
    if (!b->line || taps <= 0) {
        reduce_by_window(a, b);
        return;
    }
    start += skipped * along->dilation;
    const int64_t end = start + places + (taps - 1) * along->dilation;
    const int64_t first = clamp(0, start, end), last = clamp(along->input, first, end);
    const size_t pixel = a->channels * sizeof(float);
    const float neutral = a->maximum ? -INFINITY : 0;
    a->kernels->copy->pad(&(tn_cpu_padded_rows){.rows = 1,
                                                .before = (size_t)(first - start) * pixel,
                                                .middle = (size_t)(last - first) * pixel,
                                                .after = (size_t)(end - last) * pixel,
                                                .filler = &neutral,
                                                .element = sizeof neutral},
                          (char *)padded, (const char *)b->line + (first - b->origin) * pixel);
    const float *totals =
        double_windows(a, padded, (size_t)(end - start) * a->channels, (size_t)places * a->channels,
                       (size_t)taps, (size_t)along->dilation * a->channels);
    for (int64_t x = b->first, count; x < b->end; x += count) {
        b->taps[2] = tn_taps_of(along, x);
        const bool even =
            a->maximum || (a->count_pads &&
                           tn_taps_of(along, b->end - 1).padded_count == b->taps[2].padded_count);
        count = even ? b->end - x : alike_from(a, x, b->end);
        write_pixels(a, b, x, count, totals + (x - b->first) * along->stride * a->channels, 1);
    }
}

static void pool_blocks(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const tn_window_axis *axes = a->window.axes, *along = &axes[2];
    for (size_t item = begin; item < end; item++) {
        const size_t pixel = item / a->blocks * (size_t)along->output;
        block b = {.row = a->output + pixel * a->output_stride,
                   .first = (int64_t)(item % a->blocks * a->block)};
        b.end = clamp(b.first + (int64_t)a->block, b.first, along->output);
        b.origin = clamp(b.first * along->stride - along->before, 0, along->input);
        b.reach = clamp((b.end - 1) * along->stride - along->before + tn_window_span(along),
                        b.origin, along->input);
        const int64_t image = (int64_t)tn_taps_of_pixel(&a->window, pixel, b.taps);
        if (b.taps[0].count > 0 && b.taps[1].count > 0 && b.reach > b.origin) {
            const int64_t top =
                (image * axes[0].input + b.taps[0].first) * axes[1].input + b.taps[1].first;
            b.line = reduce_down(
                a, b.taps, a->input + (size_t)(top * along->input + b.origin) * a->channels,
                (size_t)(b.reach - b.origin) * a->channels, (float *)scratch + 3 * a->padded_line);
        }
        if (a->combine)
            reduce_by_doubling(a, &b, scratch);
        else
            reduce_by_window(a, &b);
        if (a->activation.function)
            a->kernels->activation->finish(
                &(tn_cpu_epilogue){.after = a->activation},
                &(tn_cpu_patch){.data = b.row + (size_t)b.first * a->output_stride,
                                .stride = a->output_stride,
                                .rows = (size_t)(b.end - b.first),
                                .columns = a->channels});
    }
}

/* Windows of 2 by 2 that tile the input share nothing, so one pass is quicker than two. */
static void halve_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const tn_cpu_halving halving = {.maximum = a->maximum,
                                    .pixels = (size_t)a->window.axes[2].output,
                                    .channels = a->channels,
                                    .to_step = a->output_stride};
    (void)scratch;
    for (size_t row = begin; row < end; row++)
        a->kernels->reduce->halve(&halving, a->output + row * halving.pixels * a->output_stride,
                                  a->input + 4 * row * halving.pixels * a->channels);
}

/* ---- Planning ---- */

static bool halves(const tn_window_axis *axis) {
    return axis->kernel == 2 && axis->stride == 2 && axis->dilation == 1 && axis->before == 0 &&
           axis->input == 2 * axis->output;
}

static bool is_untouched(const tn_window_axis *axis) {
    return axis->kernel == 1 && axis->stride == 1 && axis->before == 0 &&
           axis->input == axis->output;
}

/* Windows of one column go along their own axis, with a whole row as their pixel. */
static bool join_columns(pool_arguments *a) {
    tn_window_axis *axes = a->window.axes;
    if (!is_untouched(&axes[2]) || axes[1].kernel < TALL_KERNEL)
        return false;
    tn_window_axis single = axes[2];
    a->channels *= (size_t)single.input;
    single.input = single.output = 1;
    axes[2] = axes[1];
    axes[1] = single;
    return true;
}

static void choose_blocks(const tn_cpu_plan *plan, pool_arguments *a) {
    const tn_window_axis *along = &a->window.axes[2];
    const size_t span = (size_t)tn_window_span(along), stride = (size_t)along->stride;
    const size_t columns =
        tn_cpu_max(plan->target->l1 / 4 / sizeof(float) / a->channels, tn_cpu_product(span, 4));
    const size_t most =
        a->combine ? SIZE_MAX : BLOCK_TERMS / tn_cpu_product((size_t)along->kernel, a->channels);
    a->blocks =
        tn_cpu_divide_up((size_t)along->output, tn_cpu_max(tn_cpu_min(columns / stride, most), 1));
    a->block = tn_cpu_divide_up((size_t)along->output, a->blocks);
    a->blocks = tn_cpu_divide_up((size_t)along->output, a->block);
    const size_t places = (a->block - 1) * stride + 1, input = (size_t)along->input;
    a->line = tn_cpu_min(places - 1 + span, input) * a->channels;
    if (a->combine)
        a->padded_line =
            tn_cpu_round_up(tn_cpu_product(places + tn_cpu_min(span, input + places), a->channels),
                            TN_CPU_MOST_LANES);
}

/* Picks the cheaper way along a row, and returns its rough cost. */
static double choose_method(const tn_cpu_plan *plan, pool_arguments *a) {
    const tn_window_axis *along = &a->window.axes[2];
    const int64_t room = along->input + along->before - tn_window_span(along);
    a->whole_first = (along->before + along->stride - 1) / along->stride;
    a->whole_end = room < 0 ? 0 : room / along->stride + 1;
    const double lanes = (double)plan->kernels->lanes, outputs = (double)along->output;
    const double whole = (double)clamp(a->whole_end - a->whole_first, 0, along->output);
    const double kernel = (double)along->kernel, input = (double)along->input;
    const double taps = fmin(kernel, ceil(input / (double)along->dilation));
    const double flat = (double)a->channels / lanes, vectors = ceil(flat);
    const double window =
        a->channels == 1 && along->dilation == 1 ? taps / lanes + 6 : taps * vectors;
    const double by_window = whole * (along->stride == 1 ? kernel * flat : window) +
                             (outputs - whole) * (window + CALL_CYCLES);
    const double places = outputs * (double)along->stride;
    const double length = places + fmin((double)tn_window_span(along), input + places);
    const double by_doubling = (1.5 * log2(kernel) + 2) * (1.5 * length * flat + CALL_CYCLES) +
                               (along->stride == 1 ? 0 : outputs * vectors) +
                               (a->maximum ? 0 : (outputs - whole) * CALL_CYCLES);
    if (by_doubling < by_window)
        a->combine = tn_cpu_find_map(plan->kernels, a->maximum ? TN_OP_MAX : TN_OP_ADD, TN_F32,
                                     TN_DTYPE_NONE)
                         ->map;
    return fmin(by_doubling, by_window);
}

static tn_cpu_step step_by_blocks(const tn_cpu_plan *plan, pool_arguments *a, size_t rows) {
    const tn_window_axis *axes = a->window.axes;
    const double along = choose_method(plan, a);
    choose_blocks(plan, a);
    const size_t planes = tn_cpu_min((size_t)axes[0].kernel, (size_t)axes[0].input);
    const size_t lines = planes * tn_cpu_min((size_t)axes[1].kernel, (size_t)axes[1].input);
    const double down =
        (double)lines * (double)a->line * (double)a->blocks / (double)plan->kernels->lanes;
    return (tn_cpu_step){
        .kernel = a->combine ? "pool_by_doubling" : "pool",
        .task = pool_blocks,
        .count = rows * a->blocks,
        .cycles = (size_t)fmin((down + along) * (double)rows, (double)(SIZE_MAX / 4)),
        .scratch =
            tn_cpu_product(tn_cpu_product(a->line, planes + 1) + 3 * a->padded_line, sizeof(float)),
    };
}

static bool accepts(const tn_node *node) {
    return node->output_count == 1 && tn_cpu_is_f32(node->inputs[0]) &&
           tn_cpu_is_f32(node->outputs[0]);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_pool_attrs *attrs = node->attrs;
    const tn_value *input = tn_cpu_input(plan, node, 0),
                   *output = tn_cpu_resolved(plan, node->outputs[0]);
    const int32_t rank = input->shape.rank;
    const tn_reduction kind = attrs->kind == TN_POOL_MAX ? TN_REDUCE_MAX : TN_REDUCE_MEAN;
    pool_arguments wanted = {
        .kernels = plan->kernels,
        .reduce = tn_cpu_find_reducer(plan->kernels, TN_F32, kind),
        .window = tn_window_resolve(node, &input->shape, NULL, &output->shape),
        .maximum = kind == TN_REDUCE_MAX,
        .count_pads = attrs->count_pads,
        .activation = tn_cpu_own_activation(node),
        .channels = (size_t)input->shape.dims[rank - 1],
    };
    if (tn_cpu_window_is_global(&wanted.window) && !wanted.activation.function)
        return tn_cpu_add_reduction(plan, node, NULL);
    const bool joined = join_columns(&wanted);
    const tn_window_axis *axes = wanted.window.axes;
    const size_t rows = tn_value_count(output) / wanted.channels / (size_t)axes[2].output;
    tn_cpu_step step = {
        .kernel = "pool", .task = halve_rows, .count = rows, .cycles = tn_value_count(input) / 4};
    if (rank != 4 || !halves(&axes[1]) || !halves(&axes[2]) || wanted.channels < 4 ||
        wanted.activation.function)
        step = step_by_blocks(plan, &wanted, rows);
    pool_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = wanted;
    a->output_stride = a->channels;
    tn_cpu_bind(plan, &a->input, input);
    if (joined)
        tn_cpu_bind(plan, &a->output, output);
    else
        tn_cpu_bind_rows(plan, &a->output, &a->output_stride, output);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_pool_operator = {
    .op = TN_OP_POOL,
    .accepts = accepts,
    .reshape = reshape,
};
