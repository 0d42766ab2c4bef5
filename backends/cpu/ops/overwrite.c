/* UpdateSlice, OneHot, Triangle and ReverseSequence, which write a background and then some
 * elements over it. */
#include "cpu/ops/move.h"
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
    const tn_cpu_step step = {
        .kernel = "update", .task = write_update, .count = tn_value_count(update) > 0};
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

const tn_cpu_operator tn_cpu_update_operator = {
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
            memcpy(a->output +
                       ((i / a->inner * a->depth + (size_t)index) * a->inner + i % a->inner) *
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
    const tn_cpu_step step = {.kernel = "one_hot",
                              .task = write_ones,
                              .count = tn_value_count(indices),
                              .cycles = tn_value_count(indices) * 20};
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

const tn_cpu_operator tn_cpu_one_hot_operator = {
    .op = TN_OP_ONE_HOT,
    .accepts = accepts_one_hot,
    .reshape = reshape_one_hot,
    .reads_unaligned = true,
};

/* ---- Triangle ---- */

typedef struct triangle_arguments {
    const tn_cpu_copy_kernels *kernels;
    char *output;
    const void *diagonal; /* NULL for the main one */
    tn_dtype diagonal_type;
    bool upper;
    int64_t rows, columns;
    size_t element;
    tn_cpu_element zero;
} triangle_arguments;

static int64_t clamp(int64_t number, int64_t low, int64_t high) {
    return number < low ? low : number > high ? high : number;
}

static void clear_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const triangle_arguments *a = arguments;
    const int64_t given = a->diagonal ? tn_load_integer(a->diagonal_type, a->diagonal, 0) : 0;
    const int64_t diagonal = clamp(given, -a->rows, a->columns) + !a->upper;
    const size_t size = (size_t)a->columns * a->element;
    (void)scratch;
    for (size_t row = begin; row < end; row++) {
        const size_t border =
            (size_t)clamp((int64_t)row % a->rows + diagonal, 0, a->columns) * a->element;
        a->kernels->fill(a->output + row * size + (a->upper ? 0 : border),
                         a->upper ? border : size - border, &a->zero, a->element);
    }
}

static tn_status reshape_triangle(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]),
                   *diagonal = tn_node_input(node, 1);
    const int64_t *sides = &output->shape.dims[output->shape.rank - 2];
    TN_TRY(tn_cpu_start_from_input(plan, node));
    const tn_cpu_step step = {.kernel = "triangle",
                              .task = clear_rows,
                              .count = tn_value_count(output) / (size_t)sides[1],
                              .cycles = tn_value_bytes(output) / 32};
    triangle_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (triangle_arguments){
        .kernels = plan->kernels->copy,
        .diagonal_type = diagonal ? diagonal->dtype : TN_DTYPE_NONE,
        .upper = ((const tn_triangle_attrs *)node->attrs)->upper,
        .rows = sides[0],
        .columns = sides[1],
        .element = tn_dtype_size(output->dtype),
        .zero = tn_cpu_zero_of(output),
    };
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->diagonal, diagonal);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_triangle_operator = {
    .op = TN_OP_TRIANGLE,
    .accepts = tn_cpu_only_moves,
    .reshape = reshape_triangle,
    .reads_unaligned = true,
};

/* ---- ReverseSequence ---- */

typedef struct reverse_arguments {
    char *output;
    const char *input;
    const void *lengths;
    tn_dtype length_type;
    const tn_shape *shape;
    int32_t batch_axis, time_axis;
    size_t element;
} reverse_arguments;

static tn_status check_lengths(const void *arguments, const tn_host *host, tn_error *err) {
    const reverse_arguments *a = arguments;
    const int64_t steps = a->shape->dims[a->time_axis];
    for (size_t entry = 0; entry < (size_t)a->shape->dims[a->batch_axis]; entry++) {
        const int64_t length = tn_load_integer(a->length_type, a->lengths, entry);
        if (length < 0 || length > steps)
            return host->fail(err, TN_ERROR_ARGUMENT, "length %lld is out of range for %lld steps",
                              (long long)length, (long long)steps);
    }
    return TN_OK;
}

static void reverse_entries(const void *arguments, size_t begin, size_t end, void *scratch) {
    const reverse_arguments *a = arguments;
    const ptrdiff_t element = (ptrdiff_t)a->element;
    ptrdiff_t strides[TN_MAX_RANK];
    (void)scratch;
    tn_dense_strides(a->shape, strides);
    for (size_t entry = begin; entry < end; entry++) {
        const ptrdiff_t length = (ptrdiff_t)tn_load_integer(a->length_type, a->lengths, entry);
        if (length < 2)
            continue;
        tn_loops loops;
        tn_loops_init(&loops);
        for (int32_t axis = 0; axis < a->shape->rank; axis++) {
            const ptrdiff_t stride = strides[axis], count = (ptrdiff_t)a->shape->dims[axis];
            if (axis == a->time_axis)
                tn_loops_add(&loops, (tn_loop){.count = length, .strides = {stride, -stride}});
            else if (axis != a->batch_axis)
                tn_loops_add(&loops, (tn_loop){.count = count, .strides = {stride, stride}});
        }
        const ptrdiff_t first = (ptrdiff_t)entry * strides[a->batch_axis];
        tn_loops_copy(&loops, a->output + first * element,
                      a->input + (first + (length - 1) * strides[a->time_axis]) * element,
                      a->element);
    }
}

static tn_status reshape_reverse(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_reverse_sequence_attrs *attrs = node->attrs;
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const int32_t batch_axis = tn_axis_resolve(attrs->batch_axis, input->shape.rank);
    TN_TRY(tn_cpu_add_copy(plan, node->outputs[0], input, 0));
    const tn_cpu_step step = {.kernel = "reverse",
                              .task = reverse_entries,
                              .count = (size_t)input->shape.dims[batch_axis],
                              .cycles = tn_value_bytes(input) / 8,
                              .check = check_lengths};
    reverse_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (reverse_arguments){
        .length_type = node->inputs[1]->dtype,
        .shape = &input->shape,
        .batch_axis = batch_axis,
        .time_axis = tn_axis_resolve(attrs->time_axis, input->shape.rank),
        .element = tn_dtype_size(input->dtype),
    };
    tn_cpu_bind(plan, &a->output, node->outputs[0]);
    tn_cpu_bind(plan, &a->input, input);
    tn_cpu_bind(plan, &a->lengths, node->inputs[1]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_reverse_sequence_operator = {
    .op = TN_OP_REVERSE_SEQUENCE,
    .accepts = tn_cpu_only_moves,
    .reshape = reshape_reverse,
    .reads_unaligned = true,
};
