/* The fixed-point Softmax of 16 bits, with its curves in tables. An item is a line. */
#include "common/quant/softmax.h"
#include "cpu/ops/lines.h"

typedef struct formula {
    tn_wide_softmax softmax;
    int32_t knots[2][TN_CURVE_KNOTS];
} formula;

typedef struct wide_softmax {
    const formula *formula;
    const int16_t *input;
    int16_t *output;
    tn_cpu_lines lines;
} wide_softmax;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const wide_softmax *s = arguments;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const size_t start = tn_cpu_line_group_at(&s->lines, 1, index).start;
        tn_wide_softmax_line(&s->formula->softmax, s->output + start, s->input + start,
                             s->lines.length, s->lines.inner);
    }
}

static bool accepts(const tn_node *node) {
    tn_wide_softmax softmax;
    return tn_is_per_tensor(node->inputs[0]) && tn_is_per_tensor(node->outputs[0]) &&
           tn_wide_softmax_prepare(node, &softmax);
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    formula *f = operation->data;
    (void)compiler;
    tn_wide_softmax_prepare(operation->nodes[0], &f->softmax);
    tn_wide_softmax_tabulate(&f->softmax, f->knots);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_softmax_attrs *attrs = node->attrs;
    const int32_t axis = tn_axis_resolve(attrs->axis, input->shape.rank);
    const tn_cpu_lines lines = tn_cpu_lines_of(&input->shape, axis, axis + 1);
    const tn_cpu_step step = {.kernel = "int8_softmax",
                              .task = run,
                              .count = lines.outer * lines.inner,
                              .cycles = tn_cpu_product(tn_value_count(input), 20)};
    tn_cpu_in_place(plan, node->outputs[0], input);
    wide_softmax *s = tn_cpu_add_step(plan, &step, sizeof *s);
    if (!s)
        return TN_ERROR_MEMORY;
    *s = (wide_softmax){.formula = operation->data, .lines = lines};
    tn_cpu_bind(plan, &s->input, input);
    tn_cpu_bind(plan, &s->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_wide_softmax_operator = {
    .op = TN_OP_SOFTMAX,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(formula),
};
