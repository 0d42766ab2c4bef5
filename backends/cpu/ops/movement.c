/* The operators that are strided copies. */
#include "cpu/ops/move.h"
#include "tenon/geometry.h"

/* Where the elements of a box lie within a value. */
typedef struct view {
    const tn_value *value;
    ptrdiff_t offset;
    ptrdiff_t strides[TN_MAX_RANK];
} view;

static view view_of(const tn_cpu_plan *plan, const tn_value *value) {
    view dense = {.value = tn_cpu_resolved(plan, value)};
    tn_dense_strides(&dense.value->shape, dense.strides);
    return dense;
}

static void narrow(view *v, int32_t axis, int64_t start, int64_t step) {
    v->offset += (ptrdiff_t)start * v->strides[axis];
    v->strides[axis] *= (ptrdiff_t)step;
}

static tn_status move_box(tn_cpu_plan *plan, const view *to, const view *from,
                          const tn_shape *box) {
    tn_cpu_move move = {
        .to = to->value, .from = from->value, .to_offset = to->offset, .from_offset = from->offset};
    tn_loops_init(&move.loops);
    for (int32_t axis = 0; axis < box->rank; axis++)
        tn_loops_add(&move.loops, (tn_loop){(ptrdiff_t)box->dims[axis],
                                            {to->strides[axis], from->strides[axis]}});
    return tn_cpu_add_move(plan, &move);
}

static tn_status read_view(tn_cpu_plan *plan, const tn_value *output, const view *from) {
    const view to = view_of(plan, output);
    return move_box(plan, &to, from, &to.value->shape);
}

static tn_status transpose(tn_cpu_plan *plan, const tn_node *node) {
    const tn_value *permutation = tn_cpu_input(plan, node, 1);
    const view dense = view_of(plan, node->inputs[0]);
    const int32_t rank = dense.value->shape.rank;
    view from = {.value = dense.value};
    for (int32_t axis = 0; axis < rank; axis++) {
        const int64_t source =
            permutation ? tn_value_integer(permutation, (size_t)axis) : -1 - axis;
        from.strides[axis] = dense.strides[tn_axis_resolve(source, rank)];
    }
    return read_view(plan, node->outputs[0], &from);
}

static tn_status slice(tn_cpu_plan *plan, const tn_node *node) {
    view from = view_of(plan, node->inputs[0]);
    const tn_slice part = tn_slice_resolve(&from.value->shape, tn_cpu_input(plan, node, 1),
                                           tn_cpu_input(plan, node, 2), tn_cpu_input(plan, node, 3),
                                           tn_cpu_input(plan, node, 4));
    for (int32_t axis = 0; axis < from.value->shape.rank; axis++)
        narrow(&from, axis, part.start[axis], part.step[axis]);
    return read_view(plan, node->outputs[0], &from);
}

static int32_t axis_of(const tn_node *node, const view *whole) {
    return tn_axis_resolve(((const tn_axis_attrs *)node->attrs)->axis, whole->value->shape.rank);
}

/* The bytes that each part has from `axis` on; 0 if they differ, or if that is all of them. */
static size_t part_size(const tn_cpu_plan *plan, tn_value *const *parts, size_t count,
                        int32_t axis) {
    const tn_shape *shape = &tn_cpu_resolved(plan, parts[0])->shape;
    for (size_t i = 1; i < count; i++)
        if (!tn_shape_equal(&tn_cpu_resolved(plan, parts[i])->shape, shape))
            return 0;
    if (tn_dims_product(shape, 0, axis) == 1)
        return 0;
    return tn_dims_product(shape, axis, shape->rank) * tn_dtype_size(parts[0]->dtype);
}

static tn_status split(tn_cpu_plan *plan, const tn_node *node) {
    view from = view_of(plan, node->inputs[0]);
    const int32_t axis = axis_of(node, &from);
    const size_t size = part_size(plan, node->outputs, node->output_count, axis);
    tn_cpu_interleaver *interleaver =
        plan->kernels->copy->find_interleaver(node->output_count, size, true);
    if (interleaver)
        return tn_cpu_add_interleaving(plan, interleaver, from.value, node->outputs,
                                       node->output_count, size);
    for (size_t i = 0; i < node->output_count; i++) {
        TN_TRY(read_view(plan, node->outputs[i], &from));
        narrow(&from, axis, tn_cpu_resolved(plan, node->outputs[i])->shape.dims[axis], 1);
    }
    return TN_OK;
}

/* Tries to have the steps that made a part write it straight into the whole. */
static bool embed(tn_cpu_plan *plan, const tn_value *part, const view *whole, int32_t axis) {
    const tn_shape *shape = &whole->value->shape;
    const size_t offset = (size_t)whole->offset * tn_dtype_size(part->dtype);
    if (tn_dims_product(shape, 0, axis) == 1)
        return tn_cpu_embed(plan, part, whole->value, offset, 0);
    return axis == shape->rank - 1 &&
           tn_cpu_embed(plan, part, whole->value, offset, (size_t)shape->dims[axis]);
}

static tn_status concat(tn_cpu_plan *plan, const tn_node *node) {
    view to = view_of(plan, node->outputs[0]);
    const int32_t axis = axis_of(node, &to);
    const size_t size = part_size(plan, node->inputs, node->input_count, axis);
    tn_cpu_interleaver *interleaver =
        plan->kernels->copy->find_interleaver(node->input_count, size, false);
    if (interleaver)
        return tn_cpu_add_interleaving(plan, interleaver, to.value, node->inputs, node->input_count,
                                       size);
    for (size_t i = 0; i < node->input_count; i++) {
        const view part = view_of(plan, node->inputs[i]);
        if (tn_value_count(part.value) > 0 && !embed(plan, part.value, &to, axis))
            TN_TRY(move_box(plan, &to, &part, &part.value->shape));
        narrow(&to, axis, part.value->shape.dims[axis], 1);
    }
    return TN_OK;
}

static tn_status tile(tn_cpu_plan *plan, const tn_node *node) {
    const view to = view_of(plan, node->outputs[0]), from = view_of(plan, node->inputs[0]);
    tn_cpu_move move = {.to = to.value, .from = from.value};
    tn_loops_init(&move.loops);
    for (int32_t axis = 0; axis < to.value->shape.rank; axis++) {
        const ptrdiff_t length = (ptrdiff_t)from.value->shape.dims[axis];
        const ptrdiff_t repeats = (ptrdiff_t)to.value->shape.dims[axis] / length;
        tn_loops_add(&move.loops, (tn_loop){repeats, {length * to.strides[axis]}});
        tn_loops_add(&move.loops, (tn_loop){length, {to.strides[axis], from.strides[axis]}});
    }
    return tn_cpu_add_move(plan, &move);
}

static tn_status expand(tn_cpu_plan *plan, const tn_node *node) {
    tn_cpu_move move = {.to = tn_cpu_resolved(plan, node->outputs[0]),
                        .from = tn_cpu_input(plan, node, 0)};
    const tn_shape *shapes[] = {&move.to->shape, &move.from->shape};
    tn_loops_broadcast(&move.loops, shapes[0], shapes, 2);
    return tn_cpu_add_move(plan, &move);
}

/* Both sides are seen as [batch, row, row in block, column, column in block, channel]. */
static tn_status exchange_depth(tn_cpu_plan *plan, const tn_node *node) {
    const tn_depth_attrs *attrs = node->attrs;
    const bool to_space = node->op == TN_OP_DEPTH_TO_SPACE;
    const view pixels = view_of(plan, to_space ? node->inputs[0] : node->outputs[0]);
    view wide = {.value = tn_cpu_resolved(plan, to_space ? node->outputs[0] : node->inputs[0])};
    const int64_t *dims = pixels.value->shape.dims;
    const ptrdiff_t block = (ptrdiff_t)attrs->block,
                    channels = (ptrdiff_t)wide.value->shape.dims[3];
    const tn_shape box = {6, {dims[0], dims[1], block, dims[2], block, channels}};
    const ptrdiff_t place = attrs->channel_major ? 1 : channels;
    const view deep = {.value = pixels.value,
                       .strides = {pixels.strides[0], pixels.strides[1], place * block,
                                   pixels.strides[2], place,
                                   attrs->channel_major ? block * block : 1}};
    tn_dense_strides(&box, wide.strides);
    return move_box(plan, to_space ? &wide : &deep, to_space ? &deep : &wide, &box);
}

/* How many multiples of `step`, from 0 up, are below `end`. */
static int64_t multiples_below(int64_t end, int64_t step) {
    return end > 0 ? (end - 1) / step + 1 : 0;
}

/* Moves the batch entries that hold one place within the blocks. */
static tn_status move_block_place(tn_cpu_plan *plan, const tn_node *node, view batch, view space,
                                  int64_t place) {
    const tn_value *blocks = tn_cpu_input(plan, node, 1), *margins = tn_cpu_input(plan, node, 2);
    tn_shape box = space.value->shape;
    narrow(&batch, 0, place * box.dims[0], 1);
    for (size_t i = tn_value_count(blocks); i-- > 0;) {
        const int32_t axis = (int32_t)i + 1;
        const int64_t block = tn_value_integer(blocks, i);
        const int64_t margin = tn_value_integer(margins, 2 * i) - place % block;
        const int64_t first = multiples_below(margin, block);
        box.dims[axis] = multiples_below(margin + box.dims[axis], block) - first;
        if (box.dims[axis] == 0)
            return TN_OK;
        narrow(&batch, axis, first, 1);
        narrow(&space, axis, first * block - margin, box.dims[axis] > 1 ? block : 1);
        place /= block;
    }
    return node->op == TN_OP_BATCH_TO_SPACE ? move_box(plan, &space, &batch, &box)
                                            : move_box(plan, &batch, &space, &box);
}

static tn_status exchange_batch(tn_cpu_plan *plan, const tn_node *node) {
    const bool to_space = node->op == TN_OP_BATCH_TO_SPACE;
    const view batch = view_of(plan, to_space ? node->inputs[0] : node->outputs[0]);
    const view space = view_of(plan, to_space ? node->outputs[0] : node->inputs[0]);
    if (!to_space && tn_value_count(batch.value) != tn_value_count(space.value))
        TN_TRY(tn_cpu_add_fill(plan, batch.value, NULL));
    const int64_t places = batch.value->shape.dims[0] / space.value->shape.dims[0];
    for (int64_t place = 0; place < places; place++)
        TN_TRY(move_block_place(plan, node, batch, space, place));
    return TN_OK;
}

typedef tn_status planner(tn_cpu_plan *plan, const tn_node *node);

static planner *planner_of(tn_op op) {
    switch (op) {
    case TN_OP_TRANSPOSE:
        return transpose;
    case TN_OP_SLICE:
        return slice;
    case TN_OP_SPLIT:
        return split;
    case TN_OP_CONCAT:
        return concat;
    case TN_OP_TILE:
        return tile;
    case TN_OP_EXPAND:
        return expand;
    case TN_OP_DEPTH_TO_SPACE:
    case TN_OP_SPACE_TO_DEPTH:
        return exchange_depth;
    case TN_OP_SPACE_TO_BATCH:
    case TN_OP_BATCH_TO_SPACE:
        return exchange_batch;
    default:
        return NULL;
    }
}

static bool accepts(const tn_node *node) {
    for (size_t i = 1; node->op == TN_OP_CONCAT && i < node->input_count; i++)
        if (!tn_cpu_same_encoding(node->inputs[i], node->outputs[0]))
            return false;
    return planner_of(node->op) && tn_cpu_only_moves(node);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    return planner_of(operation->nodes[0]->op)(plan, operation->nodes[0]);
}

const tn_cpu_operator tn_cpu_movement_operator = {
    .accepts = accepts,
    .reshape = reshape,
    .reads_unaligned = true,
};
