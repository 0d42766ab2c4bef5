/* Cumulate, Range, and the products and means of integers. Their loops are plain, since each turn
 * waits on the last, or since models use them only on what is small. */
#include "common/loops.h"
#include "cpu/ops/reduce.h"
#include "tenon/geometry.h"

enum {
    MOST_LINES = 256 /* that Cumulate follows side by side */
};

typedef struct counting_arguments {
    void *output;
    const void *input;
    const char *setting; /* Cumulate's axis, or Range's step */
    const tn_node *node;
    const tn_shape *shape; /* of the input */
    tn_dtype dtype;
    tn_loops kept, reduced; /* by Reduce */
} counting_arguments;

static bool is_plain(const tn_value *value, bool or_real) {
    return !value->quant && (value->dtype == TN_I32 || value->dtype == TN_I64 ||
                             (or_real && (value->dtype == TN_F32 || value->dtype == TN_F64)));
}

static inline int64_t load(tn_dtype dtype, const void *data, size_t index) {
    return dtype == TN_I64 ? ((const int64_t *)data)[index] : ((const int32_t *)data)[index];
}

static inline void store(tn_dtype dtype, void *data, size_t index, int64_t number) {
    if (dtype == TN_I64)
        ((int64_t *)data)[index] = number;
    else
        ((int32_t *)data)[index] = (int32_t)number;
}

static inline double load_real(tn_dtype dtype, const void *data, size_t index) {
    return dtype == TN_F64 ? ((const double *)data)[index] : ((const float *)data)[index];
}

static inline void store_real(tn_dtype dtype, void *data, size_t index, double number) {
    if (dtype == TN_F64)
        ((double *)data)[index] = number;
    else
        ((float *)data)[index] = (float)number;
}

static inline int64_t combine(bool multiplies, int64_t a, int64_t b) {
    return (int64_t)(multiplies ? (uint64_t)a * (uint64_t)b : (uint64_t)a + (uint64_t)b);
}

static counting_arguments *add_step(tn_cpu_plan *plan, const tn_node *node, const tn_cpu_step *step,
                                    const tn_value *setting) {
    counting_arguments *a = tn_cpu_add_step(plan, step, sizeof *a);
    if (!a)
        return NULL;
    a->node = node;
    a->shape = &tn_cpu_input(plan, node, 0)->shape;
    a->dtype = node->outputs[0]->dtype;
    tn_cpu_bind(plan, &a->output, node->outputs[0]);
    tn_cpu_bind(plan, &a->input, node->inputs[0]);
    tn_cpu_bind(plan, &a->setting, setting);
    return a;
}

/* ---- Reduce ---- */

static int64_t reduce_terms(const counting_arguments *a, ptrdiff_t first) {
    const int32_t kind = ((const tn_reduce_attrs *)a->node->attrs)->kind;
    const tn_loop *row = tn_loops_row(&a->reduced);
    int64_t total = kind == TN_REDUCE_PRODUCT, terms = 0;
    tn_cursor at;
    for (tn_cursor_start(&at, &a->reduced, 0); at.rows_left > 0; tn_cursor_next(&at, &a->reduced))
        for (ptrdiff_t i = 0; i < row->count; i++, terms++)
            total = combine(
                kind == TN_REDUCE_PRODUCT, total,
                load(a->dtype, a->input, (size_t)(first + at.offsets[0] + i * row->strides[0])));
    return kind == TN_REDUCE_MEAN && terms > 0 ? total / terms : total;
}

static void reduce_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const counting_arguments *a = arguments;
    const tn_loop *row = tn_loops_row(&a->kept);
    size_t written = begin * (size_t)row->count;
    tn_cursor at;
    (void)scratch;
    for (tn_cursor_start(&at, &a->kept, begin); begin < end; begin++, tn_cursor_next(&at, &a->kept))
        for (ptrdiff_t i = 0; i < row->count; i++)
            store(a->dtype, a->output, written++,
                  reduce_terms(a, at.offsets[0] + i * row->strides[0]));
}

static bool accepts_reduce(const tn_node *node) {
    const int32_t kind = ((const tn_reduce_attrs *)node->attrs)->kind;
    return is_plain(node->inputs[0], false) &&
           (kind == TN_REDUCE_PRODUCT || kind == TN_REDUCE_MEAN);
}

static tn_status reshape_reduce(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const unsigned axes = tn_cpu_reduced_axes(plan, node);
    ptrdiff_t strides[TN_MAX_RANK];
    tn_loops kept, reduced;
    tn_dense_strides(&input->shape, strides);
    tn_loops_init(&kept);
    tn_loops_init(&reduced);
    for (int32_t axis = 0; axis < input->shape.rank; axis++)
        tn_loops_add(axes >> axis & 1 ? &reduced : &kept,
                     (tn_loop){(ptrdiff_t)input->shape.dims[axis], {strides[axis]}});
    const tn_cpu_step step = {.kernel = "reduce_integers",
                              .task = reduce_rows,
                              .count = tn_loops_row_count(&kept),
                              .cycles = tn_value_count(input) * 3};
    counting_arguments *a = add_step(plan, node, &step, NULL);
    if (!a)
        return TN_ERROR_MEMORY;
    a->kept = kept;
    a->reduced = reduced;
    return TN_OK;
}

const tn_cpu_operator tn_cpu_reduce_integers_operator = {
    .op = TN_OP_REDUCE,
    .accepts = accepts_reduce,
    .reshape = reshape_reduce,
};

/* ---- Cumulate ---- */

static int64_t given_axis(const counting_arguments *a) {
    return tn_load_integer(a->node->inputs[1]->dtype, a->setting, 0);
}

static tn_status check_axis(const void *arguments, const tn_host *host, tn_error *err) {
    const counting_arguments *a = arguments;
    const int64_t axis = given_axis(a);
    if (axis >= -a->shape->rank && axis < a->shape->rank)
        return TN_OK;
    return host->fail(err, TN_ERROR_ARGUMENT, "axis %lld is out of range for rank %d",
                      (long long)axis, (int)a->shape->rank);
}

typedef union running_total {
    double real;
    int64_t integer;
} running_total;

/* Adds element `at` to a total, and writes its result. */
static inline void accumulate(const counting_arguments *a, tn_dtype dtype, tn_cumulate_attrs attrs,
                              running_total *total, size_t at) {
    const running_total before = *total;
    const bool multiplies = attrs.kind == TN_REDUCE_PRODUCT;
    if (dtype == TN_F32 || dtype == TN_F64) {
        const double term = load_real(dtype, a->input, at);
        total->real = multiplies ? before.real * term : before.real + term;
        store_real(dtype, a->output, at, attrs.exclusive ? before.real : total->real);
    } else {
        total->integer = combine(multiplies, before.integer, load(dtype, a->input, at));
        store(dtype, a->output, at, attrs.exclusive ? before.integer : total->integer);
    }
}

/* Follows `width` neighbouring lines side by side. */
static inline void cumulate_lines(const counting_arguments *a, tn_dtype dtype, size_t first,
                                  size_t step, size_t length, size_t width) {
    const tn_cumulate_attrs attrs = *(const tn_cumulate_attrs *)a->node->attrs;
    const bool multiplies = attrs.kind == TN_REDUCE_PRODUCT;
    running_total start = {.integer = multiplies}, totals[MOST_LINES];
    if (tn_dtype_is_float(dtype))
        start.real = multiplies;
    for (size_t i = 0; width == 1 && i < length; i++)
        accumulate(a, dtype, attrs, &start, first + (attrs.reverse ? length - 1 - i : i) * step);
    for (size_t line = 0; line < width; line++)
        totals[line] = start;
    for (size_t i = 0; width > 1 && i < length; i++)
        for (size_t line = 0; line < width; line++)
            accumulate(a, dtype, attrs, &totals[line],
                       first + (attrs.reverse ? length - 1 - i : i) * step + line);
}

/* One item, since the axis may not be known until the run. */
static void cumulate(const void *arguments, size_t begin, size_t end, void *scratch) {
    const counting_arguments *a = arguments;
    const int32_t axis = tn_axis_resolve(given_axis(a), a->shape->rank);
    const size_t length = (size_t)a->shape->dims[axis], outer = tn_dims_product(a->shape, 0, axis);
    const size_t inner = tn_dims_product(a->shape, axis + 1, a->shape->rank);
    (void)begin, (void)end, (void)scratch;
    for (size_t slab = 0; slab < outer; slab++) {
        for (size_t column = 0; column < inner; column += MOST_LINES) {
            const size_t first = slab * length * inner + column;
            const size_t width = tn_cpu_min(inner - column, MOST_LINES);
            if (a->dtype == TN_F32)
                cumulate_lines(a, TN_F32, first, inner, length, width);
            else
                cumulate_lines(a, a->dtype, first, inner, length, width);
        }
    }
}

static bool accepts_cumulate(const tn_node *node) {
    const int32_t kind = ((const tn_cumulate_attrs *)node->attrs)->kind;
    return is_plain(node->inputs[0], true) && (kind == TN_REDUCE_SUM || kind == TN_REDUCE_PRODUCT);
}

static tn_status reshape_cumulate(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_cpu_step step = {
        .kernel = "cumulate", .task = cumulate, .count = 1, .check = check_axis};
    return add_step(plan, node, &step, node->inputs[1]) ? TN_OK : TN_ERROR_MEMORY;
}

const tn_cpu_operator tn_cpu_cumulate_operator = {
    .op = TN_OP_CUMULATE,
    .accepts = accepts_cumulate,
    .reshape = reshape_cumulate,
};

/* ---- Range ---- */

static void count_up(const void *arguments, size_t begin, size_t end, void *scratch) {
    const counting_arguments *a = arguments;
    (void)scratch;
    for (size_t i = begin; i < end; i++) {
        if (tn_dtype_is_float(a->dtype))
            store_real(a->dtype, a->output, i,
                       load_real(a->dtype, a->input, 0) +
                           (double)i * load_real(a->dtype, a->setting, 0));
        else
            store(a->dtype, a->output, i,
                  (int64_t)((uint64_t)load(a->dtype, a->input, 0) +
                            i * (uint64_t)load(a->dtype, a->setting, 0)));
    }
}

static bool accepts_range(const tn_node *node) {
    return is_plain(node->outputs[0], true) && node->inputs[0]->dtype == node->outputs[0]->dtype &&
           node->inputs[2]->dtype == node->outputs[0]->dtype;
}

static tn_status reshape_range(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const size_t count = tn_value_count(tn_cpu_resolved(plan, node->outputs[0]));
    const tn_cpu_step step = {
        .kernel = "range", .task = count_up, .count = count, .cycles = count * 2};
    return add_step(plan, node, &step, node->inputs[2]) ? TN_OK : TN_ERROR_MEMORY;
}

const tn_cpu_operator tn_cpu_range_operator = {
    .op = TN_OP_RANGE,
    .accepts = accepts_range,
    .reshape = reshape_range,
};
