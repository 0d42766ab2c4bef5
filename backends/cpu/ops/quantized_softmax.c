/* Softmax and LogSoftmax of 8-bit numbers, with each distance's weight in a table. */
#include "common/quant/softmax.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/quantized_window.h"
#include "cpu/ops/lines.h"

enum {
    MOST_LINES = 16, /* in a group */
    SHORT_LINES = 64 /* in a group of short lines */
};

typedef struct softmax_formula {
    tn_cpu_softmax_table table;
    const tn_node *node;
    bool is_fixed_point;
    tn_softmax fixed_point;
    tn_cpu_storage output;
} softmax_formula;

typedef struct softmax {
    const tn_cpu_kernels *kernels;
    const softmax_formula *formula;
    const char *input;
    char *output;
    tn_cpu_lines lines;
    size_t group_lines;
} softmax;

static void write_row(const softmax *s, const tn_cpu_softmax_rows *rows, size_t row, char *to) {
    const tn_cpu_quantized_window_kernels *kernels = s->kernels->quantized_window;
    const softmax_formula *f = s->formula;
    const size_t count = rows->length;
    const int32_t *weights = rows->weights + row * count;
    const int64_t total = rows->totals[row];
    if (!f->is_fixed_point) {
        kernels->scale_weights(&f->output, to, weights, count,
                               tn_real_softmax_factor(&f->output.affine, total), f->node->rounding);
    } else if (f->node->op == TN_OP_SOFTMAX) {
        const tn_multiplier m = tn_softmax_normalizer(&f->fixed_point, total);
        const bool vanishes = m.shift < -31; /* every share rounds to nothing */
        kernels->rescale_weights(&f->output, to, weights, count, vanishes ? (tn_multiplier){0} : m);
    } else {
        const int32_t log_total = tn_fixed_log(tn_saturate(total, 0, INT32_MAX));
        for (size_t i = 0; i < count; i++)
            to[i] = (char)tn_log_softmax_result(&f->fixed_point, log_total,
                                                rows->distances[row * count + i]);
    }
}

/* The elements of each array in scratch. */
static size_t scratch_count(const softmax *s) {
    return tn_cpu_round_up(s->group_lines * s->lines.length + TN_CPU_SPARE_ELEMENTS, TN_ALIGNMENT);
}

static void normalize(const softmax *s, char *to, const char *from, size_t count, void *scratch) {
    int64_t totals[MOST_LINES];
    const tn_cpu_softmax_rows rows = {
        .input = (const uint8_t *)from,
        .rows = count,
        .length = s->lines.length,
        .weights = scratch,
        .distances = (uint8_t *)scratch + scratch_count(s) * sizeof(int32_t),
        .totals = totals,
    };
    s->kernels->quantized_window->weigh(&s->formula->table, &rows);
    for (size_t row = 0; row < count; row++)
        write_row(s, &rows, row, to + row * rows.length * s->formula->output.size);
}

/* An item is a row. */
static void run_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    for (size_t row = begin; row < end; row += s->group_lines) {
        const size_t first = row * s->lines.length;
        normalize(s, s->output + first * s->formula->output.size, s->input + first,
                  tn_cpu_min(end - row, s->group_lines), scratch);
    }
}

static void transpose(const softmax *s, char *to, size_t to_stride, const char *from,
                      size_t from_stride, size_t rows, size_t columns, size_t size) {
    const tn_cpu_copy_tile tile = {
        .rows = (ptrdiff_t)rows,
        .to_row = (ptrdiff_t)(to_stride * size),
        .from_row = (ptrdiff_t)size,
        .columns = (ptrdiff_t)columns,
        .to_column = (ptrdiff_t)size,
        .from_column = (ptrdiff_t)(from_stride * size),
        .unit = size,
    };
    s->kernels->copy->transpose(&tile, to, from);
}

/* An item is a group of neighbouring lines, which become rows in scratch. */
static void run_columns(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    const size_t length = s->lines.length, stride = s->lines.inner, size = s->formula->output.size;
    char *rows = (char *)scratch + scratch_count(s) * (sizeof(int32_t) + 1);
    for (size_t index = begin; index < end; index++) {
        const tn_cpu_line_group group = tn_cpu_line_group_at(&s->lines, s->group_lines, index);
        transpose(s, rows, length, s->input + group.start, stride, group.count, length, 1);
        normalize(s, rows, rows, group.count, scratch);
        transpose(s, s->output + group.start * size, stride, rows, length, length, group.count,
                  size);
    }
}

/* An item is a group of short lines. Rows are first turned, so that they lie side by side. */
static void run_lanes(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    const tn_cpu_quantized_window_kernels *kernels = s->kernels->quantized_window;
    const size_t length = s->lines.length, size = s->formula->output.size;
    const tn_cpu_softmax_lanes lanes = {.table = &s->formula->table,
                                        .output = &s->formula->output,
                                        .is_fixed_point = s->formula->is_fixed_point,
                                        .rounding = s->formula->node->rounding,
                                        .length = length,
                                        .stride =
                                            s->lines.inner > 1 ? s->lines.inner : SHORT_LINES};
    char *turned = scratch, *results = turned + length * SHORT_LINES;
    for (size_t index = begin; index < end; index++) {
        if (s->lines.inner > 1) {
            const tn_cpu_line_group group = tn_cpu_line_group_at(&s->lines, SHORT_LINES, index);
            kernels->softmax_lanes(&lanes, s->output + group.start * size, s->input + group.start,
                                   group.count);
        } else {
            const size_t start = index * SHORT_LINES * length;
            const size_t count = tn_cpu_min(s->lines.outer - index * SHORT_LINES, SHORT_LINES);
            transpose(s, turned, SHORT_LINES, s->input + start, length, length, count, 1);
            kernels->softmax_lanes(&lanes, results, turned, count);
            transpose(s, s->output + start * size, length, results, SHORT_LINES, count, length,
                      size);
        }
    }
}

static bool accepts(const tn_node *node) {
    tn_softmax formula;
    return (node->op == TN_OP_SOFTMAX || node->op == TN_OP_LOG_SOFTMAX) &&
           tn_cpu_is_quantized_8_bits(node->inputs[0]) && tn_is_per_tensor(node->outputs[0]) &&
           (tn_softmax_prepare(node, &formula) || tn_real_softmax_accepts(node));
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    softmax_formula *f = operation->data;
    const tn_node *node = f->node = operation->nodes[0];
    (void)compiler;
    f->is_fixed_point = tn_softmax_prepare(node, &f->fixed_point);
    f->output = tn_cpu_storage_of(node->outputs[0]);
    f->table.dtype = node->inputs[0]->dtype;
    f->table.term_shift = f->is_fixed_point ? TN_SOFTMAX_TERM_SHIFT : 0;
    for (int32_t distance = 0; distance < 256; distance++)
        f->table.weights[distance] = f->is_fixed_point
                                         ? tn_softmax_weight(&f->fixed_point, distance)
                                         : tn_real_softmax_weight(node, distance);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_softmax_attrs *attrs = node->attrs;
    const int32_t axis = tn_axis_resolve(attrs->axis, input->shape.rank);
    const tn_cpu_lines lines = tn_cpu_lines_of(&input->shape, axis, axis + 1);
    const size_t fitting = plan->target->l1 / 4 / sizeof(int32_t) / lines.length;
    const softmax sizes = {
        .kernels = plan->kernels,
        .formula = operation->data,
        .lines = lines,
        .group_lines = lines.inner > 1 ? MOST_LINES : tn_cpu_min(fitting + 1, MOST_LINES),
    };
    tn_cpu_step step = {
        .kernel = "int8_softmax",
        .task = lines.inner > 1 ? run_columns : run_rows,
        .count = tn_cpu_line_group_count(&lines, sizes.group_lines),
        .cycles = tn_cpu_product(lines.outer * lines.inner, lines.length + 80),
        /* The weights, the distances, and the rows. */
        .scratch = tn_cpu_product(scratch_count(&sizes), sizeof(int32_t) + 1 + sizeof(int16_t)),
    };
    const size_t neighbours = lines.inner > 1 ? lines.inner : lines.outer;
    if (node->op == TN_OP_SOFTMAX && lines.length <= TN_CPU_SOFTMAX_SHORT &&
        neighbours >= MOST_LINES) {
        step.task = run_lanes;
        step.count = lines.inner > 1 ? tn_cpu_line_group_count(&lines, SHORT_LINES)
                                     : tn_cpu_divide_up(lines.outer, SHORT_LINES);
        step.cycles = tn_cpu_product(lines.outer * lines.inner, 2 * lines.length);
        step.scratch = lines.length * SHORT_LINES * (1 + sizeof(int16_t));
    }
    tn_cpu_in_place(plan, node->outputs[0], input);
    softmax *s = tn_cpu_add_step(plan, &step, sizeof *s);
    if (!s)
        return TN_ERROR_MEMORY;
    *s = sizes;
    tn_cpu_bind(plan, &s->input, input);
    tn_cpu_bind(plan, &s->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_quantized_softmax_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(softmax_formula),
};
