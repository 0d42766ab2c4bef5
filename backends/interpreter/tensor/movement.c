/* Operators that move elements in a pattern that follows from the shapes. */
#include "common/pad.h"
#include "interpreter/tensor/kernels.h"
#include "interpreter/tensor/numbers.h"
#include "interpreter/tensor/view.h"

tn_status tn_tensor_run_shape(const tn_kernel_call *k) {
    const tn_shape *shape = &k->inputs[0]->shape;
    for (int32_t axis = 0; axis < shape->rank; axis++)
        tn_number_set(k->outputs[0], axis, (tn_number){.i = shape->dims[axis]});
    return TN_OK;
}

tn_status tn_tensor_run_view(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0], *y = k->outputs[0];
    if (y->data != x->data)
        memcpy(y->data, x->data, tn_value_bytes(y));
    return TN_OK;
}

/* Writes all of an output from a view. */
static tn_status read_view(const tn_value *y, const tn_view *from) {
    const tn_view to = tn_view_of(y);
    tn_view_copy(&to, from, &y->shape);
    return TN_OK;
}

tn_status tn_tensor_run_transpose(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0], *permutation = tn_kernel_input(k, 1);
    const tn_view dense = tn_view_of(x);
    tn_view from = {x};
    for (int32_t axis = 0; axis < x->shape.rank; axis++) {
        const int64_t source = permutation ? tn_value_integer(permutation, axis) : -1 - axis;
        from.strides[axis] = dense.strides[tn_axis_resolve(source, x->shape.rank)];
    }
    return read_view(k->outputs[0], &from);
}

static int32_t axis_attribute(const tn_kernel_call *k) {
    return tn_axis_resolve(((const tn_axis_attrs *)k->attrs)->axis, k->inputs[0]->shape.rank);
}

tn_status tn_tensor_run_concat(const tn_kernel_call *k) {
    const int32_t axis = axis_attribute(k);
    tn_view to = tn_view_of(k->outputs[0]);
    for (size_t i = 0; i < k->node->input_count; i++) {
        const tn_view part = tn_view_of(k->inputs[i]);
        tn_view_copy(&to, &part, &part.value->shape);
        tn_view_slice(&to, axis, part.value->shape.dims[axis], 1);
    }
    return TN_OK;
}

tn_status tn_tensor_run_split(const tn_kernel_call *k) {
    const int32_t axis = axis_attribute(k);
    tn_view from = tn_view_of(k->inputs[0]);
    for (size_t i = 0; i < k->node->output_count; i++) {
        read_view(k->outputs[i], &from);
        tn_view_slice(&from, axis, k->outputs[i]->shape.dims[axis], 1);
    }
    return TN_OK;
}

tn_status tn_tensor_run_slice(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    const tn_slice slice = tn_slice_resolve(&x->shape, k->inputs[1], k->inputs[2],
                                            tn_kernel_input(k, 3), tn_kernel_input(k, 4));
    tn_view from = tn_view_of(x);
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        tn_view_slice(&from, axis, slice.start[axis], slice.step[axis]);
    return read_view(k->outputs[0], &from);
}

tn_status tn_tensor_run_update_slice(const tn_kernel_call *k) {
    const tn_value *update = k->inputs[1], *y = k->outputs[0];
    const tn_view from = tn_view_of(update);
    tn_view to = tn_view_of(y);
    for (int32_t axis = 0; axis < y->shape.rank; axis++) {
        const int64_t start = tn_value_integer(k->inputs[2], axis);
        const int64_t last = y->shape.dims[axis] - update->shape.dims[axis];
        tn_view_slice(&to, axis, start < 0 ? 0 : start > last ? last : start, 1);
    }
    tn_tensor_run_view(k);
    tn_view_copy(&to, &from, &update->shape);
    return TN_OK;
}

/* Widens `box`, the part of the output that `filled` views, to the whole of one axis. */
static void extend_axis(tn_view *filled, tn_shape *box, int32_t axis, int64_t before,
                        int32_t mode) {
    const int64_t length = box->dims[axis], total = filled->value->shape.dims[axis];
    box->dims[axis] = 1;
    for (int64_t index = -before; index < total - before; index++) {
        if (index >= 0 && index < length)
            continue;
        tn_view to = *filled, from = *filled;
        tn_view_slice(&to, axis, index, 1);
        tn_view_slice(&from, axis, tn_pad_source(mode, index, length), 1);
        tn_view_copy(&to, &from, box);
    }
    box->dims[axis] = total;
    tn_view_slice(filled, axis, -before, 1);
}

static int64_t positive_part(int64_t number) {
    return number > 0 ? number : 0;
}

tn_status tn_tensor_run_pad(const tn_kernel_call *k) {
    const int32_t mode = ((const tn_pad_attrs *)k->attrs)->mode;
    const tn_value *x = k->inputs[0], *pads = k->inputs[1], *y = k->outputs[0];
    tn_view to = tn_view_of(y), from = tn_view_of(x);
    tn_shape box = x->shape;
    for (int32_t axis = 0; axis < box.rank; axis++) {
        const int64_t before = tn_value_integer(pads, 2 * axis);
        const int64_t after = tn_value_integer(pads, 2 * axis + 1);
        box.dims[axis] =
            positive_part(box.dims[axis] - positive_part(-before) - positive_part(-after));
        tn_view_slice(&to, axis, positive_part(before), 1);
        tn_view_slice(&from, axis, positive_part(-before), 1);
    }
    if (mode == TN_PAD_CONSTANT && tn_kernel_input(k, 2))
        tn_fill(y, k->inputs[2]);
    else if (mode == TN_PAD_CONSTANT)
        tn_fill_with_zero(y, x->quant);
    tn_view_copy(&to, &from, &box);
    for (int32_t axis = box.rank - 1; mode != TN_PAD_CONSTANT && axis >= 0; axis--)
        extend_axis(&to, &box, axis, positive_part(tn_value_integer(pads, 2 * axis)), mode);
    return TN_OK;
}

tn_status tn_tensor_run_tile(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0], *y = k->outputs[0];
    const tn_view to = tn_view_of(y), from = tn_view_of(x);
    tn_loops loops;
    tn_loops_init(&loops);
    for (int32_t axis = 0; axis < x->shape.rank; axis++) {
        const ptrdiff_t length = x->shape.dims[axis];
        tn_loops_add(&loops, (tn_loop){y->shape.dims[axis] / length, {length * to.strides[axis]}});
        tn_loops_add(&loops, (tn_loop){length, {to.strides[axis], from.strides[axis]}});
    }
    tn_copy_loops(&loops, y, 0, x, 0);
    return TN_OK;
}

tn_status tn_tensor_run_expand(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0], *y = k->outputs[0];
    tn_loops loops;
    tn_loops_broadcast(&loops, &y->shape, (const tn_shape *[]){&y->shape, &x->shape}, 2);
    tn_copy_loops(&loops, y, 0, x, 0);
    return TN_OK;
}

/* Both sides are viewed as [batch, row, row in block, column, column in block, channel]. */
tn_status tn_tensor_run_depth(const tn_kernel_call *k) {
    const tn_depth_attrs *attrs = k->attrs;
    const bool to_space = k->node->op == TN_OP_DEPTH_TO_SPACE;
    tn_view deep = {to_space ? k->inputs[0] : k->outputs[0]};
    tn_view wide = {to_space ? k->outputs[0] : k->inputs[0]};
    const int64_t *dims = deep.value->shape.dims;
    const int64_t block = attrs->block, channels = wide.value->shape.dims[3];
    const tn_shape box = {6, {dims[0], dims[1], block, dims[2], block, channels}};
    tn_dense_strides(&box, wide.strides);
    deep.strides[5] = attrs->channel_major ? block * block : 1;
    deep.strides[4] = attrs->channel_major ? 1 : channels;
    deep.strides[3] = dims[3];
    deep.strides[2] = deep.strides[4] * block;
    deep.strides[1] = deep.strides[3] * dims[2];
    deep.strides[0] = deep.strides[1] * dims[1];
    tn_view_copy(to_space ? &wide : &deep, to_space ? &deep : &wide, &box);
    return TN_OK;
}

/* How many of 0, step, 2 * step and so on are below `end`. */
static int64_t steps_below(int64_t end, int64_t step) {
    return end > 0 ? (end - 1) / step + 1 : 0;
}

/* Copies the batch entries that hold one place within the blocks, leaving out the margins. */
static void copy_block_place(const tn_kernel_call *k, const tn_value *batched,
                             const tn_value *spatial, int64_t place) {
    tn_view batch = tn_view_of(batched), space = tn_view_of(spatial);
    tn_shape box = spatial->shape;
    tn_view_slice(&batch, 0, place * box.dims[0], 1);
    for (int32_t axis = (int32_t)tn_value_count(k->inputs[1]); axis >= 1; axis--) {
        const int64_t block = tn_value_integer(k->inputs[1], axis - 1);
        const int64_t margin = tn_value_integer(k->inputs[2], 2 * (axis - 1)) - place % block;
        const int64_t first = steps_below(margin, block);
        box.dims[axis] = steps_below(margin + box.dims[axis], block) - first;
        if (box.dims[axis] == 0)
            return;
        tn_view_slice(&batch, axis, first, 1);
        tn_view_slice(&space, axis, first * block - margin, box.dims[axis] > 1 ? block : 1);
        place /= block;
    }
    const bool to_space = spatial == k->outputs[0];
    tn_view_copy(to_space ? &space : &batch, to_space ? &batch : &space, &box);
}

tn_status tn_tensor_run_batch(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0], *y = k->outputs[0];
    const bool to_space = k->node->op == TN_OP_BATCH_TO_SPACE;
    const tn_value *batched = to_space ? x : y, *spatial = to_space ? y : x;
    if (!to_space)
        tn_fill_with_zero(y, x->quant);
    for (int64_t place = 0; place < batched->shape.dims[0] / spatial->shape.dims[0]; place++)
        copy_block_place(k, batched, spatial, place);
    return TN_OK;
}
