/* Windowed layers absorb the padding and the dilation that were spelled round them. Both are exact
 * for quantized layers too. */
#include "passes/rules.h"

enum {
    MOST_PADS = 2 * TN_MAX_SPATIAL
};

static bool pads_with_zero(const tn_node *pad) {
    const tn_value *x = pad->inputs[0], *filling = tn_node_input(pad, 2);
    double number;
    if (((const tn_pad_attrs *)pad->attrs)->mode != TN_PAD_CONSTANT || tn_has_many_scales(x) ||
        !tn_same_elements(x, pad->outputs[0]) || !tn_has_constant_parameters(pad))
        return false;
    if (!filling)
        return true;
    return x->quant ? tn_value_integer(filling, 0) == tn_zero_point(x->quant, 0)
                    : tn_read_scalar(filling, &number) && number == 0;
}

/* A maximum ignores its own pads, which is the same as zeros only if nothing is negative. */
static bool pool_takes_zeros(const tn_node *node, const tn_value *x) {
    const tn_pool_attrs *attrs = node->attrs;
    const tn_activation activation = tn_activation_of(tn_source(x));
    for (size_t i = 0; i < attrs->dilations.count; i++)
        if (attrs->dilations.items[i] != 1)
            return false;
    for (int32_t axis = 1; axis < x->shape.rank - 1; axis++)
        if (x->shape.dims[axis] <= 0)
            return false;
    return attrs->kind == TN_POOL_MAX && !attrs->ceil_mode && node->output_count == 1 &&
           (activation == TN_ACTIVATION_RELU || activation == TN_ACTIVATION_RELU6 ||
            tn_plain_source(x, TN_OP_RELU));
}

/* The node's own pads; false if they depend on lengths that are not known. */
static bool read_own_pads(const tn_node *node, tn_window_axis *axes, size_t spatial) {
    const tn_shape *input = &node->inputs[0]->shape, *output = &node->outputs[0]->shape;
    const tn_shape *filter = node->op == TN_OP_CONV ? &node->inputs[1]->shape : NULL;
    const int32_t padding = filter ? ((const tn_conv_attrs *)node->attrs)->padding
                                   : ((const tn_pool_attrs *)node->attrs)->padding;
    if (filter && tn_shape_count(filter) < 0)
        return false;
    for (size_t i = 0; i < spatial; i++) {
        axes[i] = tn_window_axis_declared(node, filter, i);
        if (padding != TN_PADDING_EXPLICIT && (input->dims[1 + i] < 0 || output->dims[1 + i] < 0))
            return false;
    }
    if (padding != TN_PADDING_EXPLICIT) {
        const tn_window window = tn_window_resolve(node, input, filter, output);
        memcpy(axes, &window.axes[TN_MAX_SPATIAL - spatial], spatial * sizeof *axes);
    }
    return true;
}

/* The Pad that made x, and its pads along x's axes. One node that reorders axes, or adds or removes
 * axes of length 1, may lie between. */
static const tn_node *find_pad(const tn_value *x, int64_t pads[2 * TN_MAX_RANK]) {
    tn_permutation order = tn_permutation_identity(x->shape.rank);
    const tn_node *view = tn_is_reshaping(tn_source(x)) && tn_has_constant_parameters(x->producer)
                              ? x->producer
                              : NULL;
    const tn_value *padded = view ? view->inputs[0] : tn_untransposed(x, &order);
    const tn_node *pad = tn_source_if(padded ? padded : x, TN_OP_PAD);
    int64_t given[2 * TN_MAX_RANK];
    size_t count;
    if (!pad || (padded && padded->use_count > 1) || !pads_with_zero(pad) ||
        !tn_read_ints(pad->inputs[1], given, TN_LENGTH(given), &count) ||
        (int32_t)count != 2 * pad->outputs[0]->shape.rank)
        return NULL;
    memset(pads, 0, 2 * (size_t)x->shape.rank * sizeof *pads);
    for (int32_t axis = 0; !view && axis < x->shape.rank; axis++)
        memcpy(pads + 2 * axis, given + 2 * order.axes[axis], 2 * sizeof *pads);
    for (int32_t from = 0, axis = 0; view && from < padded->shape.rank; from++) {
        if (padded->shape.dims[from] == 1 && given[2 * from] == 0 && given[2 * from + 1] == 0)
            continue;
        while (axis < x->shape.rank && x->shape.dims[axis] == 1)
            axis++;
        if (axis == x->shape.rank || x->shape.dims[axis] != padded->shape.dims[from] ||
            (x->shape.dims[axis] < 0 && (given[2 * from] | given[2 * from + 1]) != 0 &&
             view->op == TN_OP_RESHAPE))
            return NULL;
        memcpy(pads + 2 * axis++, given + 2 * from, 2 * sizeof *pads);
    }
    return pad;
}

static tn_value *emit_unpadded(tn_rewriter *r, const tn_value *x, const tn_node *pad,
                               const int64_t *pads) {
    if (x->producer == pad)
        return pad->inputs[0];
    if (x->producer->op != TN_OP_RESHAPE)
        return tn_emit_again(r, x->producer, NULL, pad->inputs[0]);
    tn_shape shape = x->shape;
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] -= pads[2 * axis] + pads[2 * axis + 1];
    return tn_emit_reshape(r, pad->inputs[0], &shape);
}

static bool absorb_pad(tn_rewriter *r, tn_node *node) {
    const int32_t rank = node->inputs[0]->shape.rank;
    int64_t given[2 * TN_MAX_RANK], pads[MOST_PADS];
    const tn_node *pad = rank >= 3 ? find_pad(node->inputs[0], given) : NULL;
    const size_t count = 2 * (size_t)rank;
    tn_window_axis axes[TN_MAX_SPATIAL];
    if (!pad || (given[0] | given[1] | given[count - 2] | given[count - 1]) != 0 ||
        (node->op == TN_OP_POOL &&
         (pad != node->inputs[0]->producer || !pool_takes_zeros(node, pad->inputs[0]))) ||
        !read_own_pads(node, axes, (size_t)rank - 2))
        return false;
    for (size_t i = 0; i < count - 4; i++) {
        const int64_t own = i % 2 ? axes[i / 2].after : axes[i / 2].before;
        /* No window may lie wholly in the padding. */
        if (given[2 + i] < 0 || given[2 + i] >= tn_window_span(&axes[i / 2]) - own)
            return false;
        pads[i] = given[2 + i] + own;
    }
    void *attrs = tn_copy_attrs(r, node);
    if (attrs && node->op == TN_OP_CONV) {
        ((tn_conv_attrs *)attrs)->padding = TN_PADDING_EXPLICIT;
        ((tn_conv_attrs *)attrs)->pads = (tn_ints){pads, count - 4};
    } else if (attrs) {
        ((tn_pool_attrs *)attrs)->padding = TN_PADDING_EXPLICIT;
        ((tn_pool_attrs *)attrs)->pads = (tn_ints){pads, count - 4};
    }
    tn_value *x = emit_unpadded(r, node->inputs[0], pad, given);
    return x && tn_replace(r, node, tn_emit_again(r, node, attrs, x));
}

/* The block and the pads or crops of a SpaceToBatch or BatchToSpace over all spatial axes. */
static bool read_blocks(const tn_node *node, int64_t *block, int64_t *edges) {
    size_t count, edge_count;
    return node && tn_same_elements(node->inputs[0], node->outputs[0]) &&
           tn_read_ints(node->inputs[1], block, TN_MAX_SPATIAL, &count) &&
           tn_read_ints(node->inputs[2], edges, MOST_PADS, &edge_count) &&
           (int32_t)count == node->inputs[0]->shape.rank - 2;
}

static bool restore_dilation(tn_rewriter *r, tn_node *node) {
    const tn_node *conv = tn_source_if(node->inputs[0], TN_OP_CONV);
    const tn_node *spread = conv ? tn_source_if(conv->inputs[0], TN_OP_SPACE_TO_BATCH) : NULL;
    int64_t block[TN_MAX_SPATIAL], same_block[TN_MAX_SPATIAL], pads[MOST_PADS], crops[MOST_PADS];
    tn_window_axis axes[TN_MAX_SPATIAL];
    if (!read_blocks(spread, block, pads) || !read_blocks(node, same_block, crops) ||
        node->inputs[0]->use_count > 1)
        return false;
    const size_t spatial = (size_t)node->inputs[0]->shape.rank - 2;
    if (!read_own_pads(conv, axes, spatial))
        return false;
    for (size_t i = 0; i < 2 * spatial; i++) {
        const tn_window_axis *axis = &axes[i / 2];
        if (block[i / 2] != same_block[i / 2] || axis->stride != 1 || axis->dilation != 1 ||
            axis->before != 0 || axis->after != 0 || crops[i] < 0 || pads[i] < crops[i])
            return false;
        pads[i] -= crops[i];
    }
    tn_conv_attrs attrs = *(const tn_conv_attrs *)conv->attrs;
    attrs.padding = TN_PADDING_EXPLICIT;
    attrs.pads = (tn_ints){pads, 2 * spatial};
    attrs.dilations = (tn_ints){block, spatial};
    tn_stamp(r, conv);
    return tn_replace(r, node, tn_emit_again(r, conv, &attrs, spread->inputs[0]));
}

bool tn_fuse_windows(tn_rewriter *r, tn_node *node) {
    if (node->op == TN_OP_BATCH_TO_SPACE)
        return restore_dilation(r, node);
    return (node->op == TN_OP_CONV || node->op == TN_OP_POOL) && absorb_pad(r, node);
}
