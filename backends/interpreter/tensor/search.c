/* Operators that sort or look for elements. */
#include "interpreter/tensor/kernels.h"
#include "interpreter/tensor/lines.h"
#include "interpreter/tensor/numbers.h"
#include "interpreter/tensor/view.h"

/* Orders the indices along an axis by the elements that they have in a range of lines. */
typedef struct ordering {
    const tn_value *x;
    tn_lines lines;
    ptrdiff_t first_line, end_line;
    bool descending;
} ordering;

static int compare_elements(const tn_value *x, ptrdiff_t a, ptrdiff_t b) {
    const tn_string *strings = x->data;
    if (TN_BUILD_OS && x->dtype == TN_STRING)
        return tn_key_order(TN_STRING, strings + a, strings + b, 1);
    return tn_number_order(tn_class_of(x->dtype), tn_number_at(x, a), tn_number_at(x, b));
}

static int compare(const ordering *by, ptrdiff_t a, ptrdiff_t b) {
    for (ptrdiff_t line = by->first_line; line < by->end_line; line++) {
        const ptrdiff_t start = tn_line_element(&by->lines, line, 0);
        const int order =
            compare_elements(by->x, start + a * by->lines.stride, start + b * by->lines.stride);
        if (order != 0)
            return by->descending ? -order : order;
    }
    return 0;
}

static bool precedes(const ordering *by, ptrdiff_t a, ptrdiff_t b) {
    const int order = compare(by, a, b);
    return order != 0 ? order < 0 : a < b;
}

/* Puts `index` in the heap's hole at `place`, and lets it sink. The top is the last in order. */
static void sink(const ordering *by, ptrdiff_t *heap, ptrdiff_t size, ptrdiff_t place,
                 ptrdiff_t index) {
    for (ptrdiff_t child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
        child += child + 1 < size && precedes(by, heap[child], heap[child + 1]);
        if (!precedes(by, index, heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = index;
}

/* Lists the `count` indices that come first, in order: a stable partial heap sort. */
static void sort_first(const ordering *by, ptrdiff_t *sorted, ptrdiff_t count) {
    for (ptrdiff_t i = count - 1; i >= 0; i--)
        sink(by, sorted, count, i, i);
    for (ptrdiff_t i = count; i < by->lines.length; i++)
        if (precedes(by, i, sorted[0]))
            sink(by, sorted, count, 0, i);
    for (ptrdiff_t size = count - 1; size > 0; size--) {
        const ptrdiff_t displaced = sorted[size];
        sorted[size] = sorted[0];
        sink(by, sorted, size, 0, displaced);
    }
}

static size_t index_list_bytes(uint64_t count) {
    return count > SIZE_MAX / sizeof(ptrdiff_t) ? SIZE_MAX : (size_t)count * sizeof(ptrdiff_t);
}

size_t tn_top_k_scratch(const tn_kernel_call *k) {
    return index_list_bytes((uint64_t)tn_value_integer(k->inputs[1], 0));
}

tn_status tn_tensor_run_top_k(const tn_kernel_call *k) {
    const tn_top_k_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0];
    const tn_lines results = tn_lines_along(&k->outputs[0]->shape, attrs->axis);
    ordering by = {x, tn_lines_along(&x->shape, attrs->axis), .descending = !attrs->smallest};
    ptrdiff_t *best = k->scratch;
    for (ptrdiff_t line = 0; line < results.count; line++) {
        by.first_line = line;
        by.end_line = line + 1;
        sort_first(&by, best, results.length);
        for (ptrdiff_t i = 0; i < results.length; i++) {
            const ptrdiff_t at = tn_line_element(&results, line, i);
            tn_copy_run(k->outputs[0], at, x, tn_line_element(&by.lines, line, best[i]), 1);
            tn_number_set(k->outputs[1], at, (tn_number){.i = best[i]});
        }
    }
    return TN_OK;
}

static tn_status resize(const tn_kernel_call *k, size_t output, const tn_shape *shape) {
    return k->call->host->resize_output(k->call, k->outputs[output], shape, k->err);
}

static bool is_zero(const tn_value *x, ptrdiff_t index) {
    if (x->dtype == TN_BOOL) /* as it nearly always is */
        return ((const uint8_t *)x->data)[index] == 0;
    return tn_number_order(tn_class_of(x->dtype), tn_number_at(x, index), (tn_number){.u = 0}) == 0;
}

tn_status tn_tensor_run_non_zero(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    const ptrdiff_t count = tn_value_count(x);
    tn_shape shape = {2, {0, x->shape.rank}};
    for (ptrdiff_t i = 0; i < count; i++)
        shape.dims[0] += !is_zero(x, i);
    TN_TRY(resize(k, 0, &shape));

    int64_t *coordinates = k->outputs[0]->data;
    for (ptrdiff_t i = 0, found = 0; i < count; i++) {
        if (is_zero(x, i))
            continue;
        int64_t rest = i;
        for (int32_t axis = x->shape.rank - 1; axis >= 0; rest /= x->shape.dims[axis--])
            coordinates[found * x->shape.rank + axis] = rest % x->shape.dims[axis];
        found++;
    }
    return TN_OK;
}

static int32_t unique_axis(const tn_kernel_call *k) {
    return tn_axis_resolve(((const tn_unique_attrs *)k->attrs)->axis, k->inputs[0]->shape.rank);
}

size_t tn_unique_scratch(const tn_kernel_call *k) {
    return index_list_bytes(2 * (uint64_t)k->inputs[0]->shape.dims[unique_axis(k)]);
}

/* Sorts the slices, finds for each the first one that equals it, and counts those first ones. */
static ptrdiff_t find_leaders(const ordering *by, ptrdiff_t *sorted, ptrdiff_t *leaders) {
    ptrdiff_t groups = 0;
    sort_first(by, sorted, by->lines.length);
    for (ptrdiff_t i = 0; i < by->lines.length; i++) {
        const bool leads = i == 0 || compare(by, sorted[i - 1], sorted[i]) != 0;
        leaders[sorted[i]] = leads ? sorted[i] : leaders[sorted[i - 1]];
        groups += leads;
    }
    return groups;
}

static tn_status resize_unique(const tn_kernel_call *k, int32_t axis, ptrdiff_t groups) {
    const tn_shape per_group = {1, {groups}}, per_slice = {1, {k->inputs[0]->shape.dims[axis]}};
    tn_shape shape = k->inputs[0]->shape;
    shape.dims[axis] = groups;
    TN_TRY(resize(k, 0, &shape));
    TN_TRY(resize(k, 1, &per_group));
    TN_TRY(resize(k, 2, &per_slice));
    return resize(k, 3, &per_group);
}

tn_status tn_tensor_run_unique(const tn_kernel_call *k) {
    const bool in_order = ((const tn_unique_attrs *)k->attrs)->sorted;
    const tn_value *x = k->inputs[0];
    const int32_t axis = unique_axis(k);
    const tn_lines lines = tn_lines_along(&x->shape, axis);
    if (lines.length == 0)
        return resize_unique(k, axis, 0);
    ptrdiff_t *sorted = k->scratch, *leaders = sorted + lines.length;
    TN_TRY(resize_unique(k, axis,
                         find_leaders(&(ordering){x, lines, 0, lines.count}, sorted, leaders)));

    const tn_lines results = tn_lines_along(&k->outputs[0]->shape, axis);
    int64_t *firsts = k->outputs[1]->data, *groups = k->outputs[2]->data;
    int64_t *counts = k->outputs[3]->data;
    for (ptrdiff_t i = 0, found = 0; i < lines.length; i++) {
        const ptrdiff_t slice = in_order ? sorted[i] : i;
        if (leaders[slice] != slice) { /* either way, its leader came before it */
            groups[slice] = groups[leaders[slice]];
            counts[groups[slice]]++;
            continue;
        }
        for (ptrdiff_t line = 0; line < lines.count; line++)
            tn_copy_run(k->outputs[0], tn_line_element(&results, line, found), x,
                        tn_line_element(&lines, line, slice), 1);
        firsts[found] = slice;
        counts[found] = 1;
        groups[slice] = found++;
    }
    return TN_OK;
}
