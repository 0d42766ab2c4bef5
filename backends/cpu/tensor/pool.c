/* f32 Pool. An item is a block of pixels in one output row: the input rows under it are folded into
 * one, and then that row is folded along its length. */
#include "common/taps.h"
#include "cpu/epilogue.h"
#include "cpu/tensor/fold.h"

enum {
    BLOCK_ELEMENTS = 2048, /* of an input row */
    BLOCK_TERMS = 1 << 24, /* at most, since a run cannot be stopped within a block */
};

typedef struct pool_arguments {
    float *output;
    const float *input;
    size_t output_stride;
    tn_window window;
    tn_reduction kind;
    bool count_pads;
    tn_cpu_activation activation;
    size_t channels;
    size_t block, blocks;           /* pixels in each, and how many make a row */
    size_t line;                    /* the most input elements under a block */
    int64_t whole_first, whole_end; /* the columns whose windows lie inside the input */
} pool_arguments;

static int64_t clamp(int64_t number, int64_t low, int64_t high) {
    return number < low ? low : number > high ? high : number;
}

/* Folds `width` elements from `from`, over the taps of the two outer axes. */
static const float *fold_down(const pool_arguments *a, const tn_taps *taps, const float *from,
                              size_t width, float *scratch) {
    const tn_window_axis *axes = a->window.axes;
    const size_t row = (size_t)axes[2].input * a->channels, plane = (size_t)axes[1].input * row;
    if (taps[0].count == 1 && taps[1].count == 1)
        return from;
    const tn_cpu_fold rows = {a->kind,
                              1,
                              (size_t)taps[0].count,
                              width,
                              (size_t)axes[0].dilation * plane,
                              (size_t)taps[1].count,
                              (size_t)axes[1].dilation * row,
                              width};
    tn_cpu_run_fold(&rows, scratch, from);
    if (rows.groups == 1)
        return scratch;
    float *result = scratch + rows.groups * width;
    tn_cpu_run_fold(&(tn_cpu_fold){a->kind, 1, 1, width, 0, rows.groups, width, width}, result,
                    scratch);
    return result;
}

/* `line` starts at input column `origin`, and is NULL if the windows miss the input. */
static void fold_along(const pool_arguments *a, tn_taps *taps, float *row, const float *line,
                       int64_t origin, int64_t first, int64_t end) {
    const tn_window_axis *axis = &a->window.axes[2];
    for (int64_t x = first, count; x < end; x += count) {
        const bool whole = x >= a->whole_first && x < a->whole_end;
        count = whole ? clamp(a->whole_end, x, end) - x : 1;
        taps[2] = tn_taps_of(axis, x);
        const size_t terms = line ? (size_t)taps[2].count : 0;
        tn_cpu_fold fold = {
            .kind = a->kind,
            .scale = terms ? 1 / (float)tn_taps_divisor(taps, a->count_pads) : 1,
            .groups = (size_t)count,
            .to_step = a->output_stride,
            .from_step = (size_t)axis->stride * a->channels,
            .terms = terms,
            .term_step = (size_t)axis->dilation * a->channels,
            .width = a->channels,
        };
        if (fold.to_step == fold.width && fold.from_step == fold.width) {
            fold.width *= fold.groups;
            fold.groups = 1;
        }
        tn_cpu_run_fold(&fold, row + (size_t)x * a->output_stride,
                        terms ? line + (size_t)(taps[2].first - origin) * a->channels : NULL);
    }
}

static void pool_blocks(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const tn_window_axis *axes = a->window.axes, *along = &axes[2];
    for (size_t item = begin; item < end; item++) {
        const size_t pixel = item / a->blocks * (size_t)along->output;
        const int64_t first = (int64_t)(item % a->blocks * a->block);
        const int64_t stop = clamp(first + (int64_t)a->block, first, along->output);
        const int64_t origin = clamp(first * along->stride - along->before, 0, along->input);
        const int64_t reach =
            clamp((stop - 1) * along->stride - along->before + tn_window_span(along), origin,
                  along->input);
        tn_taps taps[TN_MAX_SPATIAL];
        const int64_t image = (int64_t)tn_taps_of_pixel(&a->window, pixel, taps);
        const float *line = NULL;
        if (taps[0].count > 0 && taps[1].count > 0 && reach > origin) {
            const int64_t top =
                (image * axes[0].input + taps[0].first) * axes[1].input + taps[1].first;
            line =
                fold_down(a, taps, a->input + (size_t)(top * along->input + origin) * a->channels,
                          (size_t)(reach - origin) * a->channels, scratch);
        }
        float *row = a->output + pixel * a->output_stride;
        fold_along(a, taps, row, line, origin, first, stop);
        if (a->activation.function)
            tn_cpu_finish(&(tn_cpu_epilogue){.after = a->activation},
                          &(tn_cpu_patch){row + (size_t)first * a->output_stride, a->output_stride,
                                          0, 0, (size_t)(stop - first), a->channels});
    }
}

TN_INLINE void halve_row(bool maximum, const pool_arguments *a, float *to, const float *top) {
    const size_t channels = a->channels, last = channels - TN_LANES, stride = a->output_stride;
    const float *bottom = top + (size_t)a->window.axes[2].input * channels;
    for (int64_t left = a->window.axes[2].output; left > 0; left--) {
        for (size_t start = 0; start < channels; start += TN_LANES) {
            const size_t i = tn_cpu_min(start, last);
            const vf32 p = vf32_load(top + i), q = vf32_load(top + channels + i);
            const vf32 r = vf32_load(bottom + i), s = vf32_load(bottom + channels + i);
            vf32_store(to + i, maximum ? vf32_max(vf32_max(p, q), vf32_max(r, s))
                                       : ((p + q) + (r + s)) * 0.25F);
        }
        to += stride;
        top += 2 * channels;
        bottom += 2 * channels;
    }
}

/* Windows of 2 by 2 that tile the input share nothing, so one pass is quicker than two. */
static void halve_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const tn_window_axis *along = &a->window.axes[2];
    (void)scratch;
    for (size_t row = begin; row < end; row++) {
        float *to = a->output + row * (size_t)along->output * a->output_stride;
        const float *top = a->input + 2 * row * (size_t)along->input * a->channels;
        if (a->kind == TN_REDUCE_MAX)
            halve_row(true, a, to, top);
        else
            halve_row(false, a, to, top);
    }
}

static bool halves(const tn_window_axis *axis) {
    return axis->kernel == 2 && axis->stride == 2 && axis->dilation == 1 && axis->before == 0 &&
           axis->input == 2 * axis->output;
}

static bool is_global(const tn_window *window) {
    for (size_t i = 0; i < TN_MAX_SPATIAL; i++) {
        const tn_window_axis *axis = &window->axes[i];
        if (axis->output != 1 || axis->before != 0 || axis->kernel != axis->input ||
            axis->dilation != 1)
            return false;
    }
    return true;
}

static void choose_blocks(pool_arguments *a) {
    const tn_window_axis *along = &a->window.axes[2];
    const size_t span = (size_t)tn_window_span(along), stride = (size_t)along->stride;
    const size_t columns = tn_cpu_max(BLOCK_ELEMENTS / a->channels, tn_cpu_product(span, 4));
    const size_t most = BLOCK_TERMS / tn_cpu_product((size_t)along->kernel, a->channels);
    a->blocks =
        tn_cpu_divide_up((size_t)along->output, tn_cpu_max(tn_cpu_min(columns / stride, most), 1));
    a->block = tn_cpu_divide_up((size_t)along->output, a->blocks);
    a->line = tn_cpu_min((a->block - 1) * stride + span, (size_t)along->input) * a->channels;
    const int64_t room = along->input + along->before - (int64_t)span;
    a->whole_first = (along->before + along->stride - 1) / along->stride;
    a->whole_end = room < 0 ? 0 : room / along->stride + 1;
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
    pool_arguments wanted = {
        .window = tn_window_resolve(node, &input->shape, NULL, &output->shape),
        .kind = attrs->kind == TN_POOL_MAX ? TN_REDUCE_MAX : TN_REDUCE_MEAN,
        .count_pads = attrs->count_pads,
        .activation = tn_cpu_own_activation(node),
        .channels = (size_t)input->shape.dims[rank - 1],
    };
    if (is_global(&wanted.window) && !wanted.activation.function)
        return tn_cpu_add_reduction(plan, wanted.kind, output, input, (1U << (rank - 1)) - 2);
    choose_blocks(&wanted);
    const tn_window_axis *axes = wanted.window.axes;
    const size_t planes = tn_cpu_min((size_t)axes[0].kernel, (size_t)axes[0].input);
    const size_t items =
        tn_value_count(output) / wanted.channels / (size_t)axes[2].output * wanted.blocks;
    const size_t passes = tn_cpu_product(planes, (size_t)axes[1].kernel) + (size_t)axes[2].kernel;
    tn_cpu_step step = {
        .kernel = "pool",
        .task = pool_blocks,
        .count = items,
        .cycles = tn_cpu_product(tn_cpu_product(items, wanted.line), passes) / TN_LANES,
        .scratch = tn_cpu_product(wanted.line, (planes + 1) * sizeof(float)),
    };
    if (rank == 4 && halves(&axes[1]) && halves(&axes[2]) && wanted.channels >= TN_LANES &&
        !wanted.activation.function)
        step = (tn_cpu_step){"pool", halve_rows, items / wanted.blocks, tn_value_count(input) / 4};
    pool_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = wanted;
    tn_cpu_bind(plan, &a->input, input);
    tn_cpu_bind_rows(plan, &a->output, &a->output_stride, output);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_pool_operator) = {
    .op = TN_OP_POOL,
    .accepts = accepts,
    .reshape = reshape,
};
