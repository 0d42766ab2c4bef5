/* Cumulate, Range, and the products and means of integers. Their loops are plain, since each turn
 * waits on the last, or since models use them only on what is small. */
#include "common/loops.h"
#include "cpu/ops/formulas.h"
#include "cpu/ops/reduce.h"
#include "tenon/geometry.h"

enum {
    MOST_LINES = 256, /* that Cumulate follows side by side */
    MOST_ROWS = 6,    /* as that, of lines that lie apart: the cache has few ways */
    LEAST_VECTOR_LINES = 32,
};

typedef struct counting_arguments {
    void *output;
    const void *input;
    const char *setting; /* Cumulate's axis, or Range's step */
    const tn_node *node;
    const tn_shape *shape; /* of the input */
    tn_dtype dtype;
    tn_cpu_map *widen, *combine, *narrow; /* for Cumulate */
    tn_loops kept, reduced;               /* by Reduce */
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
TN_TEMPLATE void accumulate(const counting_arguments *a, tn_dtype dtype, tn_cumulate_attrs attrs,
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

/* Lines that are followed side by side, so that their additions overlap. */
typedef struct bundle {
    size_t first, width, line_step;
    size_t length, step;
} bundle;

TN_TEMPLATE void cumulate_bundle(const counting_arguments *a, tn_dtype dtype,
                                 tn_cumulate_attrs attrs, bundle b) {
    const bool multiplies = attrs.kind == TN_REDUCE_PRODUCT;
    running_total start = {.integer = multiplies}, totals[MOST_LINES];
    if (tn_dtype_is_float(dtype))
        start.real = multiplies;
    for (size_t line = 0; line < b.width; line++)
        totals[line] = start;
    for (size_t i = 0; b.width == 1 && i < b.length; i++)
        accumulate(a, dtype, attrs, &start,
                   b.first + (attrs.reverse ? b.length - 1 - i : i) * b.step);
    for (size_t i = 0; b.width > 1 && i < b.length; i++) {
        const size_t first = b.first + (attrs.reverse ? b.length - 1 - i : i) * b.step;
        for (size_t line = 0; line < b.width; line++)
            accumulate(a, dtype, attrs, &totals[line], first + line * b.line_step);
    }
}

/* Neighbouring lines of f32, in vectors. Their totals are f64. */
static void cumulate_vectors(const counting_arguments *a, tn_cumulate_attrs attrs, bundle b) {
    double totals[MOST_LINES], terms[MOST_LINES];
    for (size_t line = 0; line < b.width; line++)
        totals[line] = attrs.kind == TN_REDUCE_PRODUCT;
    for (size_t i = 0; i < b.length; i++) {
        const size_t first = b.first + (attrs.reverse ? b.length - 1 - i : i) * b.step;
        const float *from = (const float *)a->input + first;
        a->widen(terms, from, from, NULL, b.width);
        if (!attrs.exclusive)
            a->combine(totals, totals, terms, NULL, b.width);
        a->narrow((float *)a->output + first, totals, totals, NULL, b.width);
        if (attrs.exclusive)
            a->combine(totals, totals, terms, NULL, b.width);
    }
}

/* One item, since the axis may not be known until the run. */
static void cumulate(const void *arguments, size_t begin, size_t end, void *scratch) {
    const counting_arguments *a = arguments;
    const tn_cumulate_attrs attrs = *(const tn_cumulate_attrs *)a->node->attrs;
    const bool is_usual = attrs.kind == TN_REDUCE_SUM && !attrs.exclusive && !attrs.reverse;
    const int32_t axis = tn_axis_resolve(given_axis(a), a->shape->rank);
    const size_t length = (size_t)a->shape->dims[axis];
    const size_t inner = tn_dims_product(a->shape, axis + 1, a->shape->rank);
    const size_t lines = tn_dims_product(a->shape, 0, axis) * inner;
    bundle b = {.line_step = inner == 1 ? length : 1, .length = length, .step = inner};
    (void)begin, (void)end, (void)scratch;
    for (size_t line = 0; line < lines; line += b.width) {
        const size_t column = line % inner;
        b.first = (line - column) * length + column;
        b.width = inner == 1 ? tn_cpu_min(lines - line, MOST_ROWS)
                             : tn_cpu_min(inner - column, MOST_LINES);
        if (a->dtype == TN_F32 && b.width >= LEAST_VECTOR_LINES)
            cumulate_vectors(a, attrs, b);
        else if (a->dtype == TN_F32 && is_usual)
            cumulate_bundle(a, TN_F32, (tn_cumulate_attrs){.kind = TN_REDUCE_SUM}, b);
        else
            cumulate_bundle(a, a->dtype, attrs, b);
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
    const bool multiplies = ((const tn_cumulate_attrs *)node->attrs)->kind == TN_REDUCE_PRODUCT;
    counting_arguments *a = add_step(plan, node, &step, node->inputs[1]);
    if (!a)
        return TN_ERROR_MEMORY;
    a->widen = tn_cpu_find_map(plan->kernels, TN_OP_CAST, TN_F32, TN_F64)->map;
    a->combine =
        tn_cpu_find_map(plan->kernels, multiplies ? TN_OP_MUL : TN_OP_ADD, TN_F64, TN_DTYPE_NONE)
            ->map;
    a->narrow = tn_cpu_find_map(plan->kernels, TN_OP_CAST, TN_F64, TN_F32)->map;
    return TN_OK;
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
