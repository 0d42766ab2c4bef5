/* A pool treats each channel alone. So one that still stands between transposes from and to
 * channels first can take the channels as a spatial axis that it leaves as it is, and pixels of one
 * element. That pays if a row is long enough to fill vectors, or if a pixel would not. */
#include "passes/rules.h"

enum {
    LONG_ROW = 128,
    FEW_CHANNELS = 4,
    WIDE_KERNEL = 32, /* whose lines would crowd the cache, with all the channels in them */
};

/* An empty list stands for the defaults, and stays empty. */
static tn_ints with_leading(tn_ints list, int64_t leading, size_t count, int64_t *room) {
    if (list.count == 0)
        return list;
    for (size_t i = 0; i < count + list.count; i++)
        room[i] = i < count ? leading : list.items[i - count];
    return (tn_ints){room, count + list.count};
}

static bool planes_pay(const tn_shape *shape, tn_ints kernel) {
    const int64_t channels = shape->dims[1], row = shape->dims[shape->rank - 1];
    const bool is_wide = kernel.count > 0 && kernel.items[0] >= WIDE_KERNEL;
    return (is_wide && row >= WIDE_KERNEL) || (channels >= 1 && channels <= FEW_CHANNELS) ||
           row >= LONG_ROW || (row == TN_UNKNOWN && shape->rank == 3);
}

bool tn_pool_by_planes(tn_rewriter *r, tn_node *node) {
    tn_permutation to_first, to_last;
    if (!tn_read_permutation(node, &to_first))
        return false;
    const tn_node *pool = tn_source_if(node->inputs[0], TN_OP_POOL);
    tn_value *x = pool ? tn_untransposed(pool->inputs[0], &to_last) : NULL;
    if (!x || !tn_is_f32(x) || !tn_is_f32(node->inputs[0]) || pool->output_count > 1 ||
        node->inputs[0]->use_count > 1 || to_last.rank > TN_MAX_SPATIAL + 1 ||
        x->shape.rank != to_last.rank ||
        !planes_pay(&x->shape, ((const tn_pool_attrs *)pool->attrs)->kernel))
        return false;
    const int32_t rank = to_last.rank;
    const tn_permutation back = tn_permutation_inverse(&to_last);
    for (int32_t axis = 0; axis < rank; axis++)
        if (to_last.axes[axis] != (axis == 0 ? 0 : axis == rank - 1 ? 1 : axis + 1))
            return false;
    if (!tn_permutation_equal(&back, &to_first))
        return false;
    tn_pool_attrs attrs = *(const tn_pool_attrs *)pool->attrs;
    int64_t room[4][2 * TN_MAX_SPATIAL];
    attrs.kernel = with_leading(attrs.kernel, 1, 1, room[0]);
    attrs.strides = with_leading(attrs.strides, 1, 1, room[1]);
    attrs.dilations = with_leading(attrs.dilations, 1, 1, room[2]);
    attrs.pads = with_leading(attrs.pads, 0, 2, room[3]);
    tn_stamp(r, pool);
    tn_value *last = TN_EMIT_INTS(&r->e, rank);
    tn_value *pooled = TN_EMIT(&r->e, POOL, &attrs, TN_EMIT(&r->e, UNSQUEEZE, NULL, x, last));
    return tn_replace(r, node, TN_EMIT(&r->e, SQUEEZE, NULL, pooled, last));
}
