/* Gather, GatherND, GatherElements, and a ScatterND that replaces, with i32 or i64 indices. */
#include "cpu/linear/widen.h"
#include "cpu/tensor/move.h"
#include "tenon/geometry.h"

typedef struct gather_arguments {
    char *output;
    const char *input, *indices;
    bool wide; /* the indices are i64 */
    size_t index_count;
    const int64_t *dims; /* of the input */
    size_t axis, depth;  /* each `depth` indices are for the axes from `axis` on */
    size_t unit;         /* the bytes that they pick */
    size_t picks;        /* from each slab */
    size_t slab;         /* its size in units */
    size_t slabs_per_batch;
    const tn_value *table; /* the input, if what is picked gets dequantized */
    tn_loops loops;        /* GatherElements: over the input, but for the axis */
} gather_arguments;

TN_INLINE int64_t given_index(const char *indices, bool wide, size_t position) {
    int64_t index;
    int32_t narrow;
    if (wide) {
        memcpy(&index, indices + position * sizeof index, sizeof index);
        return index;
    }
    memcpy(&narrow, indices + position * sizeof narrow, sizeof narrow);
    return narrow;
}

TN_INLINE size_t index_at(const char *indices, bool wide, size_t position, int64_t length) {
    const int64_t index = given_index(indices, wide, position);
    return (size_t)(index < 0 ? index + length : index);
}

static tn_status check_indices(const void *arguments, const tn_host *host, tn_error *err) {
    const gather_arguments *a = arguments;
    for (size_t level = 0; level < a->depth; level++) {
        const int64_t length = a->dims[a->axis + level];
        for (size_t i = level; i < a->index_count; i += a->depth) {
            const int64_t index = given_index(a->indices, a->wide, i);
            if (index < -length || index >= length)
                return host->fail(err, TN_ERROR_ARGUMENT,
                                  "index %lld is out of range for axis %d, of length %lld",
                                  (long long)index, (int)(a->axis + level), (long long)length);
        }
    }
    return TN_OK;
}

TN_INLINE void pick_units(const gather_arguments *a, char *to, const char *from, size_t first,
                          size_t count, size_t unit) {
    const char *indices = a->indices;
    const bool wide = a->wide;
    const int64_t length = a->dims[a->axis];
    for (size_t i = 0; i < count; i++)
        tn_copy_bytes(to + i * unit, from + index_at(indices, wide, first + i, length) * unit,
                      unit);
}

/* The unit within a slab that a tuple of indices names. */
static size_t unit_named(const gather_arguments *a, size_t tuple) {
    size_t unit = 0;
    for (size_t level = 0; level < a->depth; level++) {
        const int64_t length = a->dims[a->axis + level];
        unit =
            unit * (size_t)length + index_at(a->indices, a->wide, tuple * a->depth + level, length);
    }
    return unit;
}

static void pick_by_tuples(const gather_arguments *a, char *to, const char *from, size_t first,
                           size_t count) {
    for (size_t i = 0; i < count; i++)
        tn_copy_bytes(to + i * a->unit, from + unit_named(a, first + i) * a->unit, a->unit);
}

static void pick_and_widen(const gather_arguments *a, float *to, size_t slab, size_t first,
                           size_t count) {
    const size_t length = a->unit / sizeof *to;
    for (size_t i = 0; i < count; i++)
        tn_cpu_widen(a->table, a->input, (slab * a->slab + unit_named(a, first + i)) * length,
                     length, to + i * length);
}

/* One item, since the last of two updates to one place must win. `input` has the updates. */
static void scatter_units(const void *arguments, size_t begin, size_t end, void *scratch) {
    const gather_arguments *a = arguments;
    (void)begin, (void)end, (void)scratch;
    for (size_t i = 0; i < a->picks; i++)
        tn_copy_bytes(a->output + unit_named(a, i) * a->unit, a->input + i * a->unit, a->unit);
}

static void gather_units(const void *arguments, size_t begin, size_t end, void *scratch) {
    const gather_arguments *a = arguments;
    (void)scratch;
    for (size_t slab = begin / a->picks, pick = begin % a->picks; begin < end; slab++, pick = 0) {
        const size_t count = tn_cpu_min(end - begin, a->picks - pick);
        const size_t first = slab / a->slabs_per_batch * a->picks + pick;
        char *to = a->output + begin * a->unit;
        const char *from = a->table ? NULL : a->input + slab * a->slab * a->unit;
        if (a->table)
            pick_and_widen(a, (float *)to, slab, first, count);
        else if (a->depth != 1)
            pick_by_tuples(a, to, from, first, count);
        else if (a->unit == 4)
            pick_units(a, to, from, first, count, 4);
        else
            pick_units(a, to, from, first, count, a->unit);
        begin += count;
    }
}

static void gather_elements(const void *arguments, size_t begin, size_t end, void *scratch) {
    const gather_arguments *a = arguments;
    const tn_loop row = *tn_loops_row(&a->loops);
    const int64_t length = a->dims[a->axis];
    size_t position = begin * (size_t)row.count;
    tn_cursor at;
    (void)scratch;
    for (tn_cursor_start(&at, &a->loops, begin); begin < end;
         begin++, tn_cursor_next(&at, &a->loops)) {
        for (ptrdiff_t i = 0; i < row.count; i++, position++) {
            const size_t source = (size_t)(at.offsets[0] + i * row.strides[0]) +
                                  index_at(a->indices, a->wide, position, length) * a->slab;
            tn_copy_bytes(a->output + position * a->unit, a->input + source * a->unit, a->unit);
        }
    }
}

static void describe_slabs(gather_arguments *a, const tn_node *node, const tn_shape *input,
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
    a->picks = tn_dims_product(indices, batch_dims, listed);
    a->slab = tn_dims_product(input, axis, axis + depth);
    a->slabs_per_batch = tn_dims_product(input, batch_dims, axis);
}

static void describe_elements(gather_arguments *a, const tn_node *node, const tn_shape *input,
                              const tn_shape *indices) {
    const int32_t axis = tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis, input->rank);
    ptrdiff_t strides[TN_MAX_RANK];
    tn_dense_strides(input, strides);
    a->axis = (size_t)axis;
    a->depth = 1;
    a->slab = (size_t)strides[axis];
    strides[axis] = 0;
    tn_loops_init(&a->loops);
    for (int32_t i = 0; i < indices->rank; i++)
        tn_loops_add(&a->loops, (tn_loop){(ptrdiff_t)indices->dims[i], {strides[i]}});
}

/* One index that is known already and in range makes a slice, which may need no copy. */
static bool as_slice(const gather_arguments *a, const tn_value *indices, tn_cpu_move *move) {
    if (a->index_count != 1 || a->depth != 1 || indices->known == TN_KNOWN_AT_RUN)
        return false;
    const int64_t index = tn_value_integer(indices, 0), length = a->dims[a->axis];
    if (index < -length || index >= length)
        return false;
    const ptrdiff_t inner = (ptrdiff_t)(a->unit / tn_dtype_size(move->to->dtype));
    move->from_offset = (ptrdiff_t)(index < 0 ? index + length : index) * inner;
    tn_loops_init(&move->loops);
    tn_loops_add(&move->loops,
                 (tn_loop){(ptrdiff_t)a->slabs_per_batch, {inner, inner * (ptrdiff_t)length}});
    tn_loops_add(&move->loops, (tn_loop){inner, {1, 1}});
    return true;
}

static bool dequantizes(const tn_node *node) {
    return node->op == TN_OP_GATHER && node->inputs[0]->quant && tn_cpu_is_f32(node->outputs[0]);
}

static bool accepts(const tn_node *node) {
    const tn_scatter_nd_attrs *scatter = node->attrs;
    const bool gathers = node->op == TN_OP_GATHER || node->op == TN_OP_GATHER_ND ||
                         node->op == TN_OP_GATHER_ELEMENTS;
    const bool replaces = node->op == TN_OP_SCATTER_ND && scatter->mode == TN_SCATTER_REPLACE &&
                          tn_cpu_same_encoding(node->inputs[2], node->outputs[0]);
    if (!gathers && !replaces)
        return false;
    const tn_dtype index_type = node->inputs[1]->dtype;
    return (index_type == TN_I32 || index_type == TN_I64) &&
           (tn_cpu_only_moves(node) || dequantizes(node));
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0), *indices = tn_cpu_input(plan, node, 1);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    gather_arguments *a = tn_cpu_plan_allocate(plan, 1, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->wide = indices->dtype == TN_I64;
    a->index_count = tn_value_count(indices);
    a->dims = input->shape.dims;
    a->unit = tn_dtype_size(output->dtype);
    tn_cpu_step step = {"gather", gather_units, .check = check_indices, .arguments = a};
    if (node->op == TN_OP_GATHER_ELEMENTS) {
        describe_elements(a, node, &input->shape, &indices->shape);
        step.task = gather_elements;
        step.count = tn_loops_row_count(&a->loops);
    } else if (node->op == TN_OP_SCATTER_ND) {
        describe_slabs(a, node, &input->shape, &indices->shape);
        TN_TRY(tn_cpu_start_from_input(plan, node));
        step = (tn_cpu_step){"scatter", scatter_units, 1, .check = check_indices, .arguments = a};
        input = node->inputs[2];
    } else {
        describe_slabs(a, node, &input->shape, &indices->shape);
        tn_cpu_move move = {output, input};
        a->table = dequantizes(node) ? input : NULL;
        if (!a->table && as_slice(a, indices, &move))
            return tn_cpu_add_move(plan, &move);
        step.count = tn_value_bytes(output) / a->unit;
    }
    step.cycles = tn_value_bytes(output) / 16 + tn_value_bytes(output) / a->unit * 3;
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->input, input);
    tn_cpu_bind(plan, &a->indices, indices);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_gather_operator) = {
    .accepts = accepts,
    .reshape = reshape,
    .reads_unaligned = true,
};
