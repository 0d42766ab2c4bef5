#include "cpu/ops/indices.h"

#include "cpu/kernels/search.h"
#include "tenon/geometry.h"

static inline int64_t given_index(const tn_cpu_indices *indices, size_t position) {
    int64_t index;
    int32_t narrow;
    if (indices->wide) {
        memcpy(&index, indices->data + position * sizeof index, sizeof index);
        return index;
    }
    memcpy(&narrow, indices->data + position * sizeof narrow, sizeof narrow);
    return narrow;
}

bool tn_cpu_has_usual_indices(const tn_node *node) {
    return node->inputs[1]->dtype == TN_I32 || node->inputs[1]->dtype == TN_I64;
}

tn_status tn_cpu_check_indices(const void *arguments, const tn_host *host, tn_error *err) {
    const tn_cpu_indices *a = arguments;
    if (a->depth == 1 &&
        a->kernels->search->indices_fit(a->data, a->wide, a->count, a->dims[a->axis]))
        return TN_OK;
    for (size_t level = 0; level < a->depth; level++) {
        const int64_t length = a->dims[a->axis + level];
        for (size_t i = level; i < a->count; i += a->depth) {
            const int64_t index = given_index(a, i);
            if (index < -length || index >= length)
                return host->fail(err, TN_ERROR_ARGUMENT,
                                  "index %lld is out of range for axis %d, of length %lld",
                                  (long long)index, (int)(a->axis + level), (long long)length);
        }
    }
    return TN_OK;
}

/* For `count` tuples of one index, from `first` on. */
static bool place_run(const tn_cpu_indices *a, size_t first, size_t count, tn_cpu_index_run run,
                      size_t *places) {
    run.indices = a->data + first * (a->wide ? sizeof(int64_t) : sizeof(int32_t));
    run.wide = a->wide;
    run.length = a->dims[a->axis];
    return a->kernels->search->place_indices(&run, count, places);
}

static bool list_elements(const tn_cpu_indices *a, size_t first, size_t count, size_t *places) {
    const tn_loop *row = tn_loops_row(&a->loops);
    const size_t width = (size_t)row->count, step = (size_t)row->strides[0];
    bool fit = true;
    tn_cursor at;
    tn_cursor_start(&at, &a->loops, first / width);
    for (size_t done = 0, column = first % width; done < count; column = 0) {
        const size_t length = tn_cpu_min(width - column, count - done);
        fit &= place_run(a, first + done, length,
                         (tn_cpu_index_run){.stride = a->axis_stride,
                                            .start = (size_t)at.offsets[0] + column * step,
                                            .step = step},
                         places + done);
        done += length;
        tn_cursor_next(&at, &a->loops);
    }
    return fit;
}

bool tn_cpu_list_places(const tn_cpu_indices *indices, size_t first, size_t count, size_t *places) {
    if (indices->by_element)
        return list_elements(indices, first, count, places);
    if (indices->depth == 1)
        return place_run(indices, first, count, (tn_cpu_index_run){.stride = 1}, places);
    bool fit = true;
    memset(places, 0, count * sizeof *places);
    for (size_t level = 0; level < indices->depth; level++) {
        const uint64_t length = (uint64_t)indices->dims[indices->axis + level];
        for (size_t i = 0; i < count; i++) {
            const int64_t given = given_index(indices, (first + i) * indices->depth + level);
            const uint64_t index = (uint64_t)given + (given < 0 ? length : 0);
            fit &= index < length;
            places[i] = (size_t)(places[i] * length + (index < length ? index : 0));
        }
    }
    return fit;
}

static void describe_slabs(tn_cpu_indices *a, const tn_node *node, const tn_shape *input,
                           const tn_shape *indices) {
    int32_t batch_dims, axis, depth = 1, listed = indices->rank;
    if (node->op == TN_OP_GATHER) {
        const tn_gather_attrs *attrs = node->attrs;
        batch_dims = tn_axis_resolve(attrs->batch_dims, indices->rank);
        axis = tn_axis_resolve(attrs->axis, input->rank);
    } else {
        const tn_gather_nd_attrs *attrs = node->attrs;
        axis = batch_dims = node->op == TN_OP_GATHER_ND ? (int32_t)attrs->batch_dims : 0;
        depth = (int32_t)indices->dims[--listed];
    }
    a->axis = (size_t)axis;
    a->depth = (size_t)depth;
    a->unit *= tn_dims_product(input, axis + depth, input->rank);
    a->tuples = tn_dims_product(indices, batch_dims, listed);
    a->slab = tn_dims_product(input, axis, axis + depth);
    a->slabs_per_batch = tn_dims_product(input, batch_dims, axis);
}

static void describe_elements(tn_cpu_indices *a, int64_t given_axis, const tn_shape *input,
                              const tn_shape *indices) {
    const int32_t axis = tn_axis_resolve(given_axis, input->rank);
    ptrdiff_t strides[TN_MAX_RANK];
    tn_dense_strides(input, strides);
    a->by_element = true;
    a->axis = (size_t)axis;
    a->depth = a->slabs_per_batch = 1;
    a->tuples = a->count;
    a->axis_stride = (size_t)strides[axis];
    strides[axis] = 0;
    tn_loops_init(&a->loops);
    for (int32_t i = 0; i < indices->rank; i++)
        tn_loops_add(&a->loops,
                     (tn_loop){.count = (ptrdiff_t)indices->dims[i], .strides = {strides[i]}});
}

void tn_cpu_describe_indices(const tn_cpu_plan *plan, const tn_node *node, size_t element,
                             tn_cpu_indices *indices) {
    const tn_shape *input = &tn_cpu_input(plan, node, 0)->shape;
    const tn_value *given = tn_cpu_input(plan, node, 1);
    *indices = (tn_cpu_indices){.kernels = plan->kernels,
                                .wide = given->dtype == TN_I64,
                                .count = tn_value_count(given),
                                .dims = input->dims,
                                .unit = element};
    if (node->op == TN_OP_GATHER_ELEMENTS)
        describe_elements(indices, ((const tn_axis_attrs *)node->attrs)->axis, input,
                          &given->shape);
    else if (node->op == TN_OP_SCATTER_ELEMENTS)
        describe_elements(indices, ((const tn_scatter_elements_attrs *)node->attrs)->axis, input,
                          &given->shape);
    else
        describe_slabs(indices, node, input, &given->shape);
}
