/* Operators that make indices, or pick and place elements by them. */
#include "interpreter/tensor/formulas.h"
#include "interpreter/tensor/kernels.h"
#include "interpreter/tensor/view.h"

tn_status tn_tensor_run_range(const tn_kernel_call *k) {
    const tn_value *y = k->outputs[0];
    const tn_number start = tn_number_at(k->inputs[0], 0), step = tn_number_at(k->inputs[2], 0);
    for (ptrdiff_t i = 0; i < y->shape.dims[0]; i++)
        tn_number_set(y, i,
                      tn_dtype_is_float(y->dtype)
                          ? (tn_number){.f = start.f + (double)i * step.f}
                          : (tn_number){.u = start.u + (uint64_t)i * step.u});
    return TN_OK;
}

/* Reads element `position` of the indices, as an index along an axis of x. */
static tn_status read_index(const tn_kernel_call *k, ptrdiff_t position, int32_t axis,
                            ptrdiff_t *index) {
    const int64_t length = k->inputs[0]->shape.dims[axis];
    const int64_t given = tn_number_at(k->inputs[1], position).i;
    const int64_t lowest = k->inputs[1]->dtype == TN_U64 ? 0 : -length;
    *index = (ptrdiff_t)(given < 0 ? given + length : given);
    if (given < lowest || given >= length)
        return TN_KERNEL_FAIL(k, "index %lld is out of range for axis %d, of length %lld",
                              (long long)given, (int)axis, (long long)length);
    return TN_OK;
}

tn_status tn_tensor_run_gather(const tn_kernel_call *k) {
    const tn_gather_attrs *attrs = k->attrs;
    const tn_shape *shape = &k->inputs[0]->shape, *indices = &k->inputs[1]->shape;
    const int32_t axis = tn_axis_resolve(attrs->axis, shape->rank);
    const int32_t batch_dims = tn_axis_resolve(attrs->batch_dims, indices->rank);
    const ptrdiff_t outer = tn_dims_product(shape, 0, axis);
    const ptrdiff_t outer_per_batch = tn_dims_product(shape, batch_dims, axis);
    const ptrdiff_t picks = tn_dims_product(indices, batch_dims, indices->rank);
    const ptrdiff_t inner = tn_dims_product(shape, axis + 1, shape->rank);
    for (ptrdiff_t slab = 0; slab < outer; slab++) {
        for (ptrdiff_t pick = 0; pick < picks; pick++) {
            ptrdiff_t index;
            TN_TRY(read_index(k, slab / outer_per_batch * picks + pick, axis, &index));
            tn_copy_run(k->outputs[0], (slab * picks + pick) * inner, k->inputs[0],
                        (slab * shape->dims[axis] + index) * inner, inner);
        }
    }
    return TN_OK;
}

int32_t tn_scatter_mode_of(const tn_node *node) {
    if (node->op == TN_OP_SCATTER_ELEMENTS)
        return ((const tn_scatter_elements_attrs *)node->attrs)->mode;
    if (node->op == TN_OP_SCATTER_ND)
        return ((const tn_scatter_nd_attrs *)node->attrs)->mode;
    return TN_SCATTER_REPLACE;
}

/* Gathers or scatters a run of elements that is at `indexed` in x, and at `listed` in the gathered
 * output or the updates. */
static void exchange(const tn_kernel_call *k, ptrdiff_t indexed, ptrdiff_t listed,
                     ptrdiff_t count) {
    static const tn_op combiners[] = {[TN_SCATTER_ADD] = TN_OP_ADD,
                                      [TN_SCATTER_MUL] = TN_OP_MUL,
                                      [TN_SCATTER_MAX] = TN_OP_MAX,
                                      [TN_SCATTER_MIN] = TN_OP_MIN};
    const tn_value *y = k->outputs[0], *updates = tn_kernel_input(k, 2);
    const int32_t mode = tn_scatter_mode_of(k->node);
    if (!updates) {
        tn_copy_run(y, listed, k->inputs[0], indexed, count);
    } else if (mode == TN_SCATTER_REPLACE) {
        tn_copy_run(y, indexed, updates, listed, count);
    } else {
        /* A sum of bools is stored as whether it is 0, which makes it an "or". */
        tn_scalar_fn *combine =
            tn_scalar_function(combiners[mode], y->dtype == TN_BOOL ? TN_U8 : y->dtype);
        for (ptrdiff_t i = 0; i < count; i++)
            tn_number_set(y, indexed + i,
                          combine(tn_number_at(y, indexed + i), tn_number_at(updates, listed + i)));
    }
}

/* GatherElements and ScatterElements. */
tn_status tn_tensor_run_elements(const tn_kernel_call *k) {
    const bool scatters = k->node->op == TN_OP_SCATTER_ELEMENTS;
    const tn_shape *shape = &k->inputs[1]->shape;
    const tn_view x = tn_view_of(k->inputs[0]);
    const int32_t axis =
        tn_axis_resolve(scatters ? ((const tn_scatter_elements_attrs *)k->attrs)->axis
                                 : ((const tn_axis_attrs *)k->attrs)->axis,
                        shape->rank);
    ptrdiff_t listed = 0;
    tn_loops loops;
    tn_cursor at;
    if (scatters)
        tn_tensor_run_view(k);
    tn_loops_init(&loops);
    for (int32_t i = 0; i < shape->rank; i++)
        tn_loops_add(&loops, (tn_loop){shape->dims[i], {i == axis ? 0 : x.strides[i]}});
    const tn_loop *row = tn_loops_row(&loops);
    for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops)) {
        for (ptrdiff_t i = 0; i < row->count; i++, listed++) {
            ptrdiff_t index;
            TN_TRY(read_index(k, listed, axis, &index));
            exchange(k, at.offsets[0] + i * row->strides[0] + index * x.strides[axis], listed, 1);
        }
    }
    return TN_OK;
}

/* GatherND and ScatterND. */
tn_status tn_tensor_run_slices(const tn_kernel_call *k) {
    const bool scatters = k->node->op == TN_OP_SCATTER_ND;
    const tn_shape *shape = &k->inputs[0]->shape, *indices = &k->inputs[1]->shape;
    const int32_t batch_dims = scatters ? 0 : ((const tn_gather_nd_attrs *)k->attrs)->batch_dims;
    const int32_t depth = (int32_t)indices->dims[indices->rank - 1];
    const ptrdiff_t slices = tn_dims_product(indices, 0, indices->rank - 1);
    const ptrdiff_t per_batch = tn_dims_product(indices, batch_dims, indices->rank - 1);
    const ptrdiff_t inner = tn_dims_product(shape, batch_dims + depth, shape->rank);
    if (scatters)
        tn_tensor_run_view(k);
    for (ptrdiff_t slice = 0; slice < slices; slice++) {
        ptrdiff_t source = slice / per_batch, index;
        for (int32_t i = 0; i < depth; i++) {
            TN_TRY(read_index(k, slice * depth + i, batch_dims + i, &index));
            source = source * shape->dims[batch_dims + i] + index;
        }
        exchange(k, source * inner, slice * inner, inner);
    }
    return TN_OK;
}

tn_status tn_tensor_run_one_hot(const tn_kernel_call *k) {
    const tn_value *indices = k->inputs[0], *y = k->outputs[0];
    const int32_t axis = tn_axis_resolve(((const tn_one_hot_attrs *)k->attrs)->axis, y->shape.rank);
    const ptrdiff_t depth = y->shape.dims[axis], count = tn_value_count(indices);
    const ptrdiff_t inner = tn_dims_product(&y->shape, axis + 1, y->shape.rank);
    tn_fill(y, k->inputs[3]);
    for (ptrdiff_t i = 0; i < count; i++) {
        const int64_t index = tn_number_at(indices, i).i;
        if (index >= 0 && index < depth)
            tn_copy_run(y, (i / inner * depth + index) * inner + i % inner, k->inputs[2], 0, 1);
    }
    return TN_OK;
}

tn_status tn_tensor_run_reverse_sequence(const tn_kernel_call *k) {
    const tn_reverse_sequence_attrs *attrs = k->attrs;
    const tn_value *x = k->inputs[0];
    const int32_t batch_axis = tn_axis_resolve(attrs->batch_axis, x->shape.rank);
    const int32_t time_axis = tn_axis_resolve(attrs->time_axis, x->shape.rank);
    tn_shape box = x->shape;
    box.dims[batch_axis] = 1;
    tn_tensor_run_view(k);
    for (int64_t entry = 0; entry < x->shape.dims[batch_axis]; entry++) {
        const int64_t length = tn_value_integer(k->inputs[1], (size_t)entry);
        if (length < 0 || length > x->shape.dims[time_axis])
            return TN_KERNEL_FAIL(k, "length %lld is out of range for %lld steps",
                                  (long long)length, (long long)x->shape.dims[time_axis]);
        tn_view to = tn_view_of(k->outputs[0]), from = tn_view_of(x);
        tn_view_slice(&to, batch_axis, entry, 1);
        tn_view_slice(&from, batch_axis, entry, 1);
        tn_view_slice(&from, time_axis, length - 1, -1);
        box.dims[time_axis] = length;
        tn_view_copy(&to, &from, &box);
    }
    return TN_OK;
}

static int64_t clamp(int64_t number, int64_t low, int64_t high) {
    return number < low ? low : number > high ? high : number;
}

tn_status tn_tensor_run_triangle(const tn_kernel_call *k) {
    const bool upper = ((const tn_triangle_attrs *)k->attrs)->upper;
    const tn_value *x = k->inputs[0], *y = k->outputs[0], *shift = tn_kernel_input(k, 1);
    const ptrdiff_t rows = x->shape.dims[x->shape.rank - 2],
                    columns = x->shape.dims[x->shape.rank - 1];
    const ptrdiff_t all_rows = tn_dims_product(&x->shape, 0, x->shape.rank - 1);
    const int64_t diagonal = shift ? clamp(tn_value_integer(shift, 0), -rows, columns) : 0;
    tn_fill_with_zero(y, x->quant);
    for (ptrdiff_t row = 0; row < all_rows; row++) {
        const ptrdiff_t border = clamp(row % rows + diagonal + !upper, 0, columns);
        const ptrdiff_t first = row * columns + (upper ? border : 0);
        tn_copy_run(y, first, x, first, upper ? columns - border : border);
    }
    return TN_OK;
}
