/* Cumulate, Range, and Reduce on integers and bools. Models use them on masks and positions, which
 * are small, so the kernels are plain: they are here so that a region need not end at them. */
#include "common/loops.h"
#include "cpu/tensor/fold.h"
#include "tenon/geometry.h"

typedef struct counting_arguments {
    void *output;
    const void *input;
    const char *setting; /* Cumulate's axis, or Range's step */
    const tn_node *node;
    const tn_shape *shape; /* of the input */
    tn_dtype dtype;
    tn_loops kept, folded; /* by Reduce */
} counting_arguments;

static bool is_plain(const tn_value *value, bool or_real, bool or_bool) {
    return !value->quant &&
           (value->dtype == TN_I32 || value->dtype == TN_I64 ||
            (or_real && value->dtype == TN_F32) || (or_bool && value->dtype == TN_BOOL));
}

static inline int64_t load(tn_dtype dtype, const void *data, size_t index) {
    return dtype == TN_I64   ? ((const int64_t *)data)[index]
           : dtype == TN_I32 ? ((const int32_t *)data)[index]
                             : ((const uint8_t *)data)[index];
}

static inline void store(tn_dtype dtype, void *data, size_t index, int64_t number) {
    if (dtype == TN_I64)
        ((int64_t *)data)[index] = number;
    else if (dtype == TN_I32)
        ((int32_t *)data)[index] = (int32_t)number;
    else
        ((uint8_t *)data)[index] = number != 0;
}

static inline int64_t combine(int32_t kind, int64_t a, int64_t b) {
    if (kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN)
        return (a > b) == (kind == TN_REDUCE_MAX) ? a : b;
    return (int64_t)(kind == TN_REDUCE_PRODUCT ? (uint64_t)a * (uint64_t)b
                                               : (uint64_t)a + (uint64_t)b);
}

static int64_t neutral(int32_t kind, tn_dtype dtype) {
    const int64_t highest = dtype == TN_I64 ? INT64_MAX : INT32_MAX;
    if (kind == TN_REDUCE_MAX)
        return dtype == TN_BOOL ? 0 : -highest - 1;
    return kind == TN_REDUCE_MIN ? highest : kind == TN_REDUCE_PRODUCT;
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

static int64_t fold_terms(const counting_arguments *a, ptrdiff_t first) {
    const int32_t kind = ((const tn_reduce_attrs *)a->node->attrs)->kind;
    const tn_loop *row = tn_loops_row(&a->folded);
    int64_t total = neutral(kind, a->dtype), terms = 0;
    tn_cursor at;
    for (tn_cursor_start(&at, &a->folded, 0); at.rows_left > 0; tn_cursor_next(&at, &a->folded))
        for (ptrdiff_t i = 0; i < row->count; i++, terms++)
            total = combine(
                kind, total,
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
                  fold_terms(a, at.offsets[0] + i * row->strides[0]));
}

static bool accepts_reduce(const tn_node *node) {
    const int32_t kind = ((const tn_reduce_attrs *)node->attrs)->kind;
    const bool takes_bool = kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN;
    return is_plain(node->inputs[0], false, takes_bool) &&
           is_plain(node->outputs[0], false, takes_bool);
}

static tn_status reshape_reduce(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const unsigned axes = tn_cpu_reduced_axes(plan, node);
    ptrdiff_t strides[TN_MAX_RANK];
    tn_loops kept, folded;
    tn_dense_strides(&input->shape, strides);
    tn_loops_init(&kept);
    tn_loops_init(&folded);
    for (int32_t axis = 0; axis < input->shape.rank; axis++)
        tn_loops_add(axes >> axis & 1 ? &folded : &kept,
                     (tn_loop){(ptrdiff_t)input->shape.dims[axis], {strides[axis]}});
    const tn_cpu_step step = {"reduce_integers", reduce_rows, tn_loops_row_count(&kept),
                              tn_value_count(input) * 3};
    counting_arguments *a = add_step(plan, node, &step, NULL);
    if (!a)
        return TN_ERROR_MEMORY;
    a->kept = kept;
    a->folded = folded;
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_reduce_integers_operator) = {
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

static void cumulate_line(const counting_arguments *a, size_t first, size_t step, size_t length) {
    const tn_cumulate_attrs *attrs = a->node->attrs;
    int64_t total = neutral(attrs->kind, a->dtype);
    double real_total = (double)total;
    for (size_t i = 0; i < length; i++) {
        const size_t at = first + (attrs->reverse ? length - 1 - i : i) * step;
        if (a->dtype == TN_F32) {
            const double before = real_total, term = ((const float *)a->input)[at];
            real_total = attrs->kind == TN_REDUCE_SUM ? before + term : before * term;
            ((float *)a->output)[at] = (float)(attrs->exclusive ? before : real_total);
        } else {
            const int64_t before = total;
            total = combine(attrs->kind, total, load(a->dtype, a->input, at));
            store(a->dtype, a->output, at, attrs->exclusive ? before : total);
        }
    }
}

/* One item, since the axis may not be known until the run. */
static void cumulate(const void *arguments, size_t begin, size_t end, void *scratch) {
    const counting_arguments *a = arguments;
    const int32_t axis = tn_axis_resolve(given_axis(a), a->shape->rank);
    const size_t length = (size_t)a->shape->dims[axis], outer = tn_dims_product(a->shape, 0, axis);
    const size_t inner = tn_dims_product(a->shape, axis + 1, a->shape->rank);
    (void)begin, (void)end, (void)scratch;
    for (size_t slab = 0; slab < outer; slab++)
        for (size_t column = 0; column < inner; column++)
            cumulate_line(a, slab * length * inner + column, inner, length);
}

static bool accepts_cumulate(const tn_node *node) {
    const int32_t kind = ((const tn_cumulate_attrs *)node->attrs)->kind;
    return is_plain(node->inputs[0], true, false) &&
           (kind == TN_REDUCE_SUM || kind == TN_REDUCE_PRODUCT);
}

static tn_status reshape_cumulate(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_cpu_step step = {"cumulate", cumulate, 1, .check = check_axis};
    return add_step(plan, node, &step, node->inputs[1]) ? TN_OK : TN_ERROR_MEMORY;
}

const tn_cpu_operator TN_ISA(tn_cpu_cumulate_operator) = {
    .op = TN_OP_CUMULATE,
    .accepts = accepts_cumulate,
    .reshape = reshape_cumulate,
};

/* ---- Range ---- */

static void count_up(const void *arguments, size_t begin, size_t end, void *scratch) {
    const counting_arguments *a = arguments;
    (void)scratch;
    for (size_t i = begin; i < end; i++) {
        if (a->dtype == TN_F32)
            ((float *)a->output)[i] =
                (float)(tn_cpu_load_f32(a->input, 0) + (double)i * tn_cpu_load_f32(a->setting, 0));
        else
            store(a->dtype, a->output, i,
                  (int64_t)((uint64_t)load(a->dtype, a->input, 0) +
                            i * (uint64_t)load(a->dtype, a->setting, 0)));
    }
}

static bool accepts_range(const tn_node *node) {
    return is_plain(node->outputs[0], true, false) &&
           node->inputs[0]->dtype == node->outputs[0]->dtype &&
           node->inputs[2]->dtype == node->outputs[0]->dtype;
}

static tn_status reshape_range(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const size_t count = tn_value_count(tn_cpu_resolved(plan, node->outputs[0]));
    const tn_cpu_step step = {"range", count_up, count, count * 2};
    return add_step(plan, node, &step, node->inputs[2]) ? TN_OK : TN_ERROR_MEMORY;
}

const tn_cpu_operator TN_ISA(tn_cpu_range_operator) = {
    .op = TN_OP_RANGE,
    .accepts = accepts_range,
    .reshape = reshape_range,
};
