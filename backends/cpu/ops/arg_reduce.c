/* ArgReduce. The input is [outer, length, inner], and an item is one line along its length. */
#include "common/loops.h"
#include "cpu/kernels/search.h"
#include "cpu/ops/formulas.h"
#include "cpu/ops/order.h"
#include "cpu/ops/reduce.h"
#include "tenon/geometry.h"

enum {
    LEAST_ALONG = 8, /* shorter rows are searched side by side */
    MOST_ROWS = 64,  /* in a block */
};

typedef struct search_arguments {
    const tn_cpu_search_kernels *kernels;
    tn_cpu_reducer *reduce;
    tn_cpu_map *widen; /* from a narrower type to f32 */
    void *output;
    const void *input;
    tn_dtype dtype;
    bool wide, smallest, last;
    size_t length, inner;
    size_t extremes_at;  /* in the scratch, after any widened rows */
    size_t lanes, block; /* the lines that go side by side, and the rows in a block */
} search_arguments;

/* Searches `count` lines whose first is line `first`, and starts at `from`. */
static void search_side_by_side(const search_arguments *a, const float *from, size_t first,
                                size_t count) {
    tn_cpu_search_lines lines = {.line_step = a->inner == 1 ? a->length : 1,
                                 .length = a->length,
                                 .step = a->inner,
                                 .smallest = a->smallest,
                                 .last = a->last};
    for (size_t done = 0; done < count; done += lines.lines) {
        int32_t indices[TN_CPU_MOST_LANES];
        lines.lines = tn_cpu_min(count - done, a->lanes);
        a->kernels->find_extremes(&lines, from + done * lines.line_step, indices);
        for (size_t i = 0; i < lines.lines; i++)
            tn_cpu_store_index(a->output, a->wide, first + done + i, (size_t)indices[i]);
    }
}

static void search_columns(const void *arguments, size_t begin, size_t end, void *scratch) {
    const search_arguments *a = arguments;
    (void)scratch;
    for (size_t line = begin, count; line < end; line += count) {
        const size_t column = line % a->inner;
        count = tn_cpu_min(end - line, a->inner - column);
        search_side_by_side(a, (const float *)a->input + (line - column) * a->length + column, line,
                            count);
    }
}

TN_TEMPLATE size_t find_equal(const search_arguments *a, tn_dtype dtype, const void *rows,
                              const void *extremes, size_t row) {
    const uint64_t wanted = tn_cpu_order_of(dtype, extremes, row);
    const size_t first = row * a->length, step = a->last ? SIZE_MAX : 1;
    size_t index = a->last ? a->length - 1 : 0;
    while (tn_cpu_order_of(dtype, rows, first + index) != wanted)
        index += step;
    return index;
}

static size_t find_extreme(const search_arguments *a, const void *rows, const void *extremes,
                           size_t row) {
    switch (a->dtype) {
    case TN_F64:
        return find_equal(a, TN_F64, rows, extremes, row);
    case TN_I64:
        return find_equal(a, TN_I64, rows, extremes, row);
    case TN_I32:
        return find_equal(a, TN_I32, rows, extremes, row);
    default:
        return a->kernels->find_number((const float *)rows + row * a->length, a->length,
                                       tn_cpu_load_f32(extremes, row), a->last);
    }
}

/* Finds the extremes of a block of rows, and then where each is. */
static void search_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const search_arguments *a = arguments;
    for (size_t first = begin; first < end; first += a->block) {
        const size_t count = tn_cpu_min(end - first, a->block);
        const void *stored = (const char *)a->input + first * a->length * tn_dtype_size(a->dtype);
        const void *rows = a->widen ? scratch : stored;
        if (a->widen)
            a->widen(scratch, stored, stored, NULL, count * a->length);
        if (a->length < LEAST_ALONG) {
            search_side_by_side(a, rows, first, count);
            continue;
        }
        void *extremes = (char *)scratch + a->extremes_at;
        a->reduce(&(tn_cpu_reduction){.groups = count,
                                      .to_step = 1,
                                      .from_step = a->length,
                                      .terms = a->length,
                                      .term_step = 1,
                                      .width = 1},
                  extremes, rows);
        for (size_t i = 0; i < count; i++)
            tn_cpu_store_index(a->output, a->wide, first + i, find_extreme(a, rows, extremes, i));
    }
}

TN_TEMPLATE size_t search_line(const search_arguments *a, tn_dtype dtype, size_t first) {
    const uint64_t flip = a->smallest ? UINT64_MAX : 0;
    const uint64_t nan = dtype == TN_F64 ? UINT64_MAX : UINT32_MAX;
    const bool real = tn_dtype_is_float(dtype);
    uint64_t best = 0;
    size_t found = 0;
    for (size_t i = 0; i < a->length; i++) {
        const uint64_t order = tn_cpu_order_of(dtype, a->input, first + i * a->inner);
        const uint64_t rank = real && order == nan ? UINT64_MAX : order ^ flip;
        const bool wins = a->last ? rank >= best : rank > best;
        found = wins ? i : found;
        best = wins ? rank : best;
    }
    return found;
}

static void search_any_type(const void *arguments, size_t begin, size_t end, void *scratch) {
    const search_arguments a = *(const search_arguments *)arguments;
    (void)scratch;
    for (size_t line = begin; line < end; line++) {
        const size_t column = line % a.inner, first = (line - column) * a.length + column;
        tn_cpu_store_index(a.output, a.wide, line,
                           a.dtype == TN_F64 ? search_line(&a, TN_F64, first)
                                             : search_line(&a, a.dtype, first));
    }
}

static bool accepts(const tn_node *node) {
    const tn_dtype to = node->outputs[0]->dtype;
    return (tn_cpu_is_ordered(node->inputs[0]) || node->inputs[0]->dtype == TN_BOOL) &&
           (to == TN_I32 || to == TN_I64);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_arg_reduce_attrs *attrs = node->attrs;
    const tn_value *input = tn_cpu_input(plan, node, 0),
                   *output = tn_cpu_resolved(plan, node->outputs[0]);
    const int32_t axis =
        tn_axis_resolve(tn_value_integer(tn_cpu_input(plan, node, 1), 0), input->shape.rank);
    const size_t length = (size_t)input->shape.dims[axis];
    const size_t inner = tn_dims_product(&input->shape, axis + 1, input->shape.rank);
    if (length > INT32_MAX)
        return plan->host->fail(plan->err, TN_ERROR_UNSUPPORTED, "the axis has over 2^31 elements");
    const tn_cpu_map_row *widening =
        tn_dtype_size(input->dtype) <= 2 && inner == 1
            ? tn_cpu_find_map(plan->kernels, TN_OP_CAST,
                              input->dtype == TN_BOOL ? TN_U8 : input->dtype, TN_F32)
            : NULL;
    const size_t block =
        tn_cpu_max(tn_cpu_min(plan->target->l1 / 2 / sizeof(float) / length, MOST_ROWS), 1);
    const bool as_f32 = input->dtype == TN_F32 || widening;
    const size_t extremes_at =
        widening ? tn_cpu_round_up(tn_cpu_product(block * length, sizeof(float)), sizeof(double))
                 : 0;
    const tn_cpu_step step = {
        .kernel = "search",
        .task = !as_f32 && (inner > 1 || length < LEAST_ALONG) ? search_any_type
                : inner == 1                                   ? search_rows
                                                               : search_columns,
        .count = tn_value_count(output),
        .cycles = tn_value_count(input),
        .scratch = extremes_at + block * sizeof(double),
    };
    search_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (search_arguments){
        .kernels = plan->kernels->search,
        .reduce = tn_cpu_find_reducer(plan->kernels, as_f32 ? TN_F32 : input->dtype,
                                      attrs->smallest ? TN_REDUCE_MIN : TN_REDUCE_MAX),
        .widen = widening ? widening->map : NULL,
        .dtype = input->dtype,
        .wide = output->dtype == TN_I64,
        .smallest = attrs->smallest,
        .last = attrs->last,
        .length = length,
        .inner = inner,
        .lanes = plan->kernels->lanes,
        .extremes_at = extremes_at,
        .block = block,
    };
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->input, input);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_arg_reduce_operator = {
    .op = TN_OP_ARG_REDUCE,
    .accepts = accepts,
    .reshape = reshape,
};
