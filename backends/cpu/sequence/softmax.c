/* Softmax and LogSoftmax. A long row is taken along its length. Otherwise each lane has a line of
 * its own, which for short rows takes a transposition. */
#include "cpu/kernels/portable/elementary.h"
#include "cpu/sequence/rows.h"

enum {
    SHORT_ROW = 3 * TN_LANES
};

typedef struct softmax {
    const float *x;
    float *y;
    tn_cpu_lines lines;
    float beta;
    bool logarithm;
} softmax;

static void run_long_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    const size_t length = s->lines.length;
    for (size_t row = begin; row < end; row++) {
        const float *x = s->x + row * length;
        float *y = s->y + row * length;
        if (s->beta != 1) {
            tn_cpu_row_rescale(y, x, length, 0, s->beta);
            x = y;
        }
        const float peak = tn_cpu_row_peak(x, length);
        const float sum = tn_cpu_row_exp(s->logarithm ? scratch : y, x, length, peak);
        if (s->logarithm) {
            /* In two steps, since a large peak would swallow the logarithm. */
            tn_cpu_row_rescale(y, x, length, peak, 1);
            tn_cpu_row_rescale(y, y, length, logf(sum), 1);
        } else {
            tn_cpu_row_rescale(y, y, length, 0, 1 / sum);
        }
    }
}

/* In place, with a line in each lane. */
static void normalize_lanes(const softmax *s, vf32 *line) {
    const size_t length = s->lines.length;
    const float beta = s->beta;
    const bool logarithm = s->logarithm;
    vf32 peak = vf32_splat(-INFINITY), sum = vf32_zero();
    for (size_t i = 0; i < length; i++)
        peak = vf32_at_least(peak, line[i] * beta);
    for (size_t i = 0; i < length; i++) {
        const vf32 shifted = line[i] * beta - peak, power = vf32_weight(shifted);
        line[i] = logarithm ? shifted : power;
        sum += power;
    }
    const vf32 correction = logarithm ? vf32_log(sum) : 1 / sum;
    for (size_t i = 0; i < length; i++)
        line[i] = logarithm ? line[i] - correction : line[i] * correction;
}

static void run_short_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    const size_t length = s->lines.length;
    vf32 *line = scratch;
    for (size_t first = begin; first < end; first += TN_LANES) {
        const size_t rows = tn_cpu_min(end - first, TN_LANES);
        for (size_t i = 0; i < length; i += TN_LANES) {
            for (size_t r = 0; r < TN_LANES; r++)
                line[i + r] = r < rows ? vf32_load_upto(s->x + (first + r) * length + i, length - i)
                                       : vf32_zero();
            vf32_transpose(line + i);
        }
        normalize_lanes(s, line);
        for (size_t i = 0; i < length; i += TN_LANES) {
            vf32_transpose(line + i);
            for (size_t r = 0; r < rows; r++)
                vf32_store_upto(s->y + (first + r) * length + i, line[i + r], length - i);
        }
    }
}

static void run_bundles(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    const tn_cpu_lines lines = s->lines;
    vf32 *line = scratch;
    for (size_t index = begin; index < end; index++) {
        const tn_cpu_bundle bundle = tn_cpu_bundle_at(&lines, index);
        for (size_t i = 0; i < lines.length; i++)
            line[i] = vf32_load_upto(s->x + bundle.start + i * lines.inner, bundle.lanes);
        normalize_lanes(s, line);
        for (size_t i = 0; i < lines.length; i++)
            vf32_store_upto(s->y + bundle.start + i * lines.inner, line[i], bundle.lanes);
    }
}

static bool accepts(const tn_node *node) {
    return (node->op == TN_OP_SOFTMAX || node->op == TN_OP_LOG_SOFTMAX) && tn_cpu_all_f32(node);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_softmax_attrs *attrs = node->attrs;
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const int32_t axis = tn_axis_resolve(attrs->axis, x->shape.rank);
    const tn_cpu_lines lines = tn_cpu_lines_of(&x->shape, axis, axis + 1);
    const bool logarithm = node->op == TN_OP_LOG_SOFTMAX;
    tn_cpu_step step = {"softmax", run_long_rows, lines.outer, tn_value_count(x),
                        logarithm ? lines.length * sizeof(float) : 0};
    if (lines.inner > 1) {
        step.task = run_bundles;
        step.count = tn_cpu_bundle_count(&lines);
        step.scratch = tn_cpu_product(lines.length, sizeof(vf32));
    } else if (lines.length <= SHORT_ROW && lines.outer >= TN_LANES / 2) {
        step.task = run_short_rows;
        step.scratch = SHORT_ROW * sizeof(vf32);
    }
    tn_cpu_in_place(plan, node->outputs[0], x);
    softmax *s = tn_cpu_add_step(plan, &step, sizeof *s);
    if (!s)
        return TN_ERROR_MEMORY;
    *s = (softmax){.lines = lines, .beta = attrs->beta, .logarithm = logarithm};
    tn_cpu_bind(plan, &s->x, x);
    tn_cpu_bind(plan, &s->y, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_softmax_operator) = {.accepts = accepts, .reshape = reshape};
