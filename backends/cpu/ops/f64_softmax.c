/* Softmax and LogSoftmax along rows of f64, as classifiers from scikit-learn have. A block of rows
 * goes through the element-wise and reducing loops. */
#include "cpu/kernels/copy.h"
#include "cpu/ops/formulas.h"
#include "cpu/ops/reduce.h"

#include <math.h>

typedef struct softmax_arguments {
    const tn_cpu_copy_kernels *copy;
    tn_cpu_reducer *maximum, *sum;
    tn_cpu_map *subtract, *exponential, *divide;
    bool logarithm;
    double *output;
    const double *input;
    size_t length, block;
} softmax_arguments;

static void reduce_rows(const softmax_arguments *a, tn_cpu_reducer *reduce, double *to,
                        const double *from, size_t rows) {
    reduce(&(tn_cpu_reduction){.scale = 1,
                               .groups = rows,
                               .to_step = 1,
                               .from_step = a->length,
                               .terms = a->length,
                               .term_step = 1,
                               .width = 1},
           to, from);
}

/* Fills each row with a number of its own. */
static void fill_rows(const softmax_arguments *a, double *to, const double *numbers, size_t rows) {
    a->copy->broadcast(&(tn_cpu_copy_tile){.rows = (ptrdiff_t)rows,
                                           .to_row = (ptrdiff_t)(a->length * sizeof *to),
                                           .from_row = sizeof *to,
                                           .columns = (ptrdiff_t)a->length,
                                           .unit = sizeof *to},
                       (char *)to, (const char *)numbers);
}

/* The largest's own 1 is kept apart, since it would swallow small terms. */
static double log_of_sum(const double *powers, size_t count) {
    double ones = 0, rest = 0;
    for (size_t i = 0; i < count; i++) {
        ones += powers[i] == 1;
        rest += powers[i] == 1 ? 0 : powers[i];
    }
    return log1p(ones - 1 + rest);
}

static void normalize_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax_arguments *a = arguments;
    double *work = scratch, *by_row = work + a->block * a->length;
    for (size_t first = begin; first < end; first += a->block) {
        const size_t rows = tn_cpu_min(end - first, a->block), count = rows * a->length;
        const double *x = a->input + first * a->length;
        double *y = a->output + first * a->length, *powers = a->logarithm ? work : y;
        reduce_rows(a, a->maximum, by_row, x, rows);
        fill_rows(a, work, by_row, rows);
        a->subtract(y, x, work, NULL, count);
        a->exponential(powers, y, y, NULL, count);
        if (!a->logarithm)
            reduce_rows(a, a->sum, by_row, powers, rows);
        for (size_t row = 0; a->logarithm && row < rows; row++)
            by_row[row] = log_of_sum(powers + row * a->length, a->length);
        fill_rows(a, work, by_row, rows);
        (a->logarithm ? a->subtract : a->divide)(y, y, work, NULL, count);
    }
}

static bool accepts(const tn_node *node) {
    if (node->op != TN_OP_SOFTMAX && node->op != TN_OP_LOG_SOFTMAX)
        return false;
    const tn_softmax_attrs *attrs = node->attrs;
    const tn_value *x = node->inputs[0];
    return x->dtype == TN_F64 && attrs->beta == 1 &&
           (attrs->axis == -1 || (x->shape.rank > 0 && attrs->axis == x->shape.rank - 1));
}

static tn_cpu_map *map_of(const tn_cpu_plan *plan, tn_op op) {
    return tn_cpu_find_map(plan->kernels, op, TN_F64, TN_DTYPE_NONE)->map;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const size_t length = (size_t)x->shape.dims[x->shape.rank - 1];
    const size_t block = tn_cpu_divide_up(plan->target->l1 / 4 / sizeof(double), length);
    const tn_cpu_step step = {.kernel = "f64_softmax",
                              .task = normalize_rows,
                              .count = tn_value_count(x) / length,
                              .cycles = tn_cpu_product(tn_value_count(x), 10),
                              .scratch = tn_cpu_product(block * (length + 1), sizeof(double))};
    softmax_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (softmax_arguments){
        .copy = plan->kernels->copy,
        .maximum = tn_cpu_find_reducer(plan->kernels, TN_F64, TN_REDUCE_MAX),
        .sum = tn_cpu_find_reducer(plan->kernels, TN_F64, TN_REDUCE_SUM),
        .subtract = map_of(plan, TN_OP_SUB),
        .exponential = map_of(plan, TN_OP_EXP),
        .divide = map_of(plan, TN_OP_DIV),
        .logarithm = node->op == TN_OP_LOG_SOFTMAX,
        .length = length,
        .block = block,
    };
    tn_cpu_bind(plan, &a->input, x);
    tn_cpu_bind(plan, &a->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_f64_softmax_operator = {.accepts = accepts, .reshape = reshape};
