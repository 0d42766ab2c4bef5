/* UpdateSlice and OneHot, which write a background and then some elements over it. */
#include "cpu/tensor/move.h"
#include "tenon/geometry.h"

/* ---- UpdateSlice ---- */

typedef struct update_arguments {
    char *output;
    const char *update;
    const void *starts;
    tn_dtype start_type;
    const tn_shape *shape, *update_shape;
    size_t element;
    ptrdiff_t strides[TN_MAX_RANK];
    tn_loops loops;
} update_arguments;

static void write_update(const void *arguments, size_t begin, size_t end, void *scratch) {
    const update_arguments *a = arguments;
    size_t offset = 0;
    (void)begin, (void)end, (void)scratch;
    for (int32_t axis = 0; axis < a->shape->rank; axis++) {
        const int64_t start = tn_load_integer(a->start_type, a->starts, (size_t)axis);
        const int64_t last = a->shape->dims[axis] - a->update_shape->dims[axis];
        offset += (size_t)((start < 0 ? 0 : start > last ? last : start) * a->strides[axis]);
    }
    tn_loops_copy(&a->loops, a->output + offset * a->element, a->update, a->element);
}

static bool accepts_update(const tn_node *node) {
    return tn_cpu_only_moves(node) && tn_cpu_same_encoding(node->inputs[1], node->outputs[0]);
}

static tn_status reshape_update(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *update = tn_cpu_input(plan, node, 1),
                   *output = tn_cpu_resolved(plan, node->outputs[0]);
    TN_TRY(tn_cpu_start_from_input(plan, node));
    const tn_cpu_step step = {"update", write_update, tn_value_count(update) > 0};
    update_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->start_type = node->inputs[2]->dtype;
    a->shape = &output->shape;
    a->update_shape = &update->shape;
    a->element = tn_dtype_size(output->dtype);
    ptrdiff_t strides[TN_MAX_RANK];
    tn_dense_strides(a->shape, a->strides);
    tn_dense_strides(a->update_shape, strides);
    tn_loops_init(&a->loops);
    for (int32_t axis = 0; axis < a->shape->rank; axis++)
        tn_loops_add(&a->loops, (tn_loop){(ptrdiff_t)update->shape.dims[axis],
                                          {a->strides[axis], strides[axis]}});
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->update, update);
    tn_cpu_bind(plan, &a->starts, node->inputs[2]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_update_operator) = {
    .op = TN_OP_UPDATE_SLICE,
    .accepts = accepts_update,
    .reshape = reshape_update,
    .reads_unaligned = true,
};

/* ---- OneHot ---- */

typedef struct one_hot_arguments {
    char *output;
    const void *indices;
    const char *on;
    tn_dtype index_type;
    size_t element, depth, inner;
} one_hot_arguments;

static void write_ones(const void *arguments, size_t begin, size_t end, void *scratch) {
    const one_hot_arguments *a = arguments;
    (void)scratch;
    for (size_t i = begin; i < end; i++) {
        const uint64_t index = (uint64_t)tn_load_integer(a->index_type, a->indices, i);
        if (index < a->depth)
            tn_copy_bytes(
                a->output + ((i / a->inner * a->depth + (size_t)index) * a->inner + i % a->inner) *
                                a->element,
                a->on, a->element);
    }
}

static bool accepts_one_hot(const tn_node *node) {
    return tn_dtype_is_integer(node->inputs[0]->dtype) &&
           tn_cpu_same_encoding(node->inputs[2], node->outputs[0]) &&
           tn_cpu_same_encoding(node->inputs[3], node->outputs[0]);
}

static tn_status reshape_one_hot(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *indices = tn_cpu_input(plan, node, 0),
                   *output = tn_cpu_resolved(plan, node->outputs[0]);
    const int32_t axis =
        tn_axis_resolve(((const tn_one_hot_attrs *)node->attrs)->axis, output->shape.rank);
    TN_TRY(tn_cpu_add_fill(plan, output, node->inputs[3]));
    const tn_cpu_step step = {"one_hot", write_ones, tn_value_count(indices),
                              tn_value_count(indices) * 20};
    one_hot_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->index_type = indices->dtype;
    a->element = tn_dtype_size(output->dtype);
    a->depth = (size_t)output->shape.dims[axis];
    a->inner = tn_dims_product(&output->shape, axis + 1, output->shape.rank);
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->indices, indices);
    tn_cpu_bind(plan, &a->on, node->inputs[2]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_one_hot_operator) = {
    .op = TN_OP_ONE_HOT,
    .accepts = accepts_one_hot,
    .reshape = reshape_one_hot,
    .reads_unaligned = true,
};
