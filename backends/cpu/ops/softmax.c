/* Softmax and LogSoftmax in f32. A long row is taken along its length. Otherwise each lane has a
 * line of its own, which for short rows takes a transposition. */
#include "cpu/kernels/softmax.h"

#include "cpu/ops/lines.h"

typedef struct softmax {
    const tn_cpu_kernels *kernels;
    const float *x;
    float *y;
    tn_cpu_lines lines;
    tn_cpu_softmax_form form;
    bool has_short_rows;
} softmax;

static void run_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    const tn_cpu_softmax_kernels *kernels = s->kernels->softmax;
    const size_t start = begin * s->lines.length;
    (s->has_short_rows ? kernels->short_rows : kernels->long_rows)(
        &s->form, s->y + start, s->x + start, end - begin, scratch);
}

static void run_columns(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    for (size_t index = begin; index < end; index++) {
        const tn_cpu_line_group group = tn_cpu_line_group_at(&s->lines, s->kernels->lanes, index);
        s->kernels->softmax->columns(&s->form, s->y + group.start, s->x + group.start,
                                     s->lines.inner, group.count, scratch);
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
    const size_t lanes = plan->kernels->lanes, longest = plan->kernels->softmax->longest_short_row;
    const bool logarithm = node->op == TN_OP_LOG_SOFTMAX;
    const bool has_short_rows = lines.length <= longest && lines.outer >= lanes / 2;
    const size_t scratch_floats = lines.inner > 1  ? tn_cpu_product(lines.length, lanes)
                                  : has_short_rows ? longest * lanes
                                                   : logarithm * lines.length;
    const tn_cpu_step step = {
        .kernel = "softmax",
        .task = lines.inner > 1 ? run_columns : run_rows,
        .count = tn_cpu_line_group_count(&lines, lanes),
        .cycles = tn_value_count(x),
        .scratch = tn_cpu_product(scratch_floats, sizeof(float)),
    };
    tn_cpu_in_place(plan, node->outputs[0], x);
    softmax *s = tn_cpu_add_step(plan, &step, sizeof *s);
    if (!s)
        return TN_ERROR_MEMORY;
    *s = (softmax){
        .kernels = plan->kernels,
        .lines = lines,
        .form = {.length = lines.length, .beta = attrs->beta, .logarithm = logarithm},
        .has_short_rows = has_short_rows,
    };
    tn_cpu_bind(plan, &s->x, x);
    tn_cpu_bind(plan, &s->y, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_softmax_operator = {.accepts = accepts, .reshape = reshape};
