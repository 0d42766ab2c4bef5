/* f32 layers absorb what follows them: a scale or a bias for each channel, and a clamp. */
#include "base/number.h"
#include "passes/rules.h"

#include <math.h>

/* The maker of a value that has no other reader, perhaps behind a change of shape. */
typedef struct layer {
    const tn_node *node, *view;
} layer;

static layer layer_behind(const tn_value *value) {
    layer found = {value->use_count == 1 ? tn_source(value) : NULL, NULL};
    if (tn_is_reshaping(found.node)) {
        found.view = found.node;
        value = found.view->inputs[0];
        found.node = value->use_count == 1 ? tn_source(value) : NULL;
    }
    if (found.node && (found.node->output_count != 1 || !tn_is_f32(value) ||
                       !tn_activation_field(found.node->op, found.node->attrs)))
        found.node = NULL;
    return found;
}

/* Applies an element-wise operator before the change of shape that parts it from a layer, so that
 * a backend can fuse the two. */
static bool move_next_to_layer(tn_rewriter *r, tn_node *node) {
    for (uint32_t side = 0; side < node->input_count && node->input_count <= 2; side++) {
        const layer l = layer_behind(node->inputs[side]);
        if (!l.node || !l.view || !tn_has_trait(l.node, TN_TRAIT_HEAVY) ||
            !tn_is_f32(node->outputs[0]) || !tn_has_constant_parameters(l.view))
            continue;
        tn_value *inputs[2], *other = tn_node_input(node, 1 - side);
        inputs[side] = l.view->inputs[0];
        if (other && (tn_is_constant(other) || !tn_same_shape(r, other, node->inputs[side])))
            return false;
        inputs[1 - side] = tn_emit_reshape(r, other, &inputs[side]->shape);
        if (other && !inputs[1 - side])
            return false;
        tn_value *result = tn_emit_like(r, node, NULL, inputs, node->input_count);
        tn_stamp(r, l.view);
        return tn_replace(r, node, tn_emit_again(r, l.view, NULL, result));
    }
    return false;
}

/* Replaces `node` by the layer, with these inputs and this activation. */
static bool rebuild(tn_rewriter *r, tn_node *node, const layer *l, tn_value *const *inputs,
                    size_t input_count, tn_activation activation) {
    void *attrs = tn_copy_attrs(r, l->node);
    if (!attrs)
        return false;
    *tn_activation_field(l->node->op, attrs) = (int32_t)activation;
    tn_stamp(r, l->node);
    tn_value *result = tn_emit_like(r, l->node, attrs, inputs, input_count);
    if (l->view) {
        tn_stamp(r, l->view);
        result = tn_emit_again(r, l->view, NULL, result);
    }
    return tn_replace(r, node, result);
}

bool tn_fuse_activation(tn_rewriter *r, tn_node *node) {
    tn_clip_attrs range;
    if (!tn_has_trait(node, TN_TRAIT_ELEMENTWISE))
        return false;
    if (move_next_to_layer(r, node))
        return true;
    if (!tn_read_clamp(node, &range))
        return false;
    const layer l = layer_behind(node->inputs[0]);
    const tn_activation activation = tn_activation_for(&range);
    return l.node && activation != TN_ACTIVATION_NONE &&
           tn_activation_of(l.node) == TN_ACTIVATION_NONE &&
           rebuild(r, node, &l, l.node->inputs, l.node->input_count, activation);
}

/* y = x * scale + shift, where one of the two comes from a constant. */
typedef struct affine {
    tn_op op;
    const tn_value *constant;
    bool constant_first;
} affine;

static double constant_at(const affine *a, int64_t channel) {
    return tn_load_number(TN_F32, a->constant->data,
                          tn_value_count(a->constant) == 1 ? 0 : (size_t)channel);
}

static double scale_at(const affine *a, int64_t channel) {
    if (a->op == TN_OP_MUL || a->op == TN_OP_DIV)
        return a->op == TN_OP_MUL ? constant_at(a, channel) : 1 / constant_at(a, channel);
    return a->op == TN_OP_SUB && a->constant_first ? -1 : 1;
}

static double shift_at(const affine *a, int64_t channel) {
    if (a->op == TN_OP_MUL || a->op == TN_OP_DIV)
        return 0;
    return a->op == TN_OP_SUB && !a->constant_first ? -constant_at(a, channel)
                                                    : constant_at(a, channel);
}

/* The other operand, if this one of an Add, Sub, Mul or Div is moderate and has one number for all,
 * or one for each entry of the last axis. */
static tn_value *read_affine(const tn_rewriter *r, const tn_node *node, affine *a) {
    if (node->op != TN_OP_ADD && node->op != TN_OP_SUB && node->op != TN_OP_MUL &&
        node->op != TN_OP_DIV)
        return NULL;
    const bool constant_first = tn_is_constant(node->inputs[0]);
    tn_value *x = node->inputs[constant_first];
    *a = (affine){node->op, node->inputs[!constant_first], constant_first};
    if (!tn_is_f32(x) || !tn_is_constant(a->constant) || !tn_is_along_last_axis(a->constant) ||
        !tn_broadcasts_into(r, a->constant, x) || (constant_first && node->op == TN_OP_DIV))
        return NULL;
    /* Training leaves a few channels with tiny scales, which do no harm beside the others. */
    double largest = 0;
    for (int64_t i = 0; i < (int64_t)tn_value_count(a->constant); i++) {
        if (isnan(scale_at(a, i)) || !tn_is_moderate_term(shift_at(a, i)))
            return NULL;
        largest = fmax(largest, fabs(scale_at(a, i)));
    }
    return largest == 0 || tn_is_moderate_factor(largest) ? x : NULL;
}

/* NULL if a weight would overflow. */
static tn_value *emit_scaled_weights(tn_rewriter *r, const tn_node *node, const affine *a,
                                     int64_t channels) {
    const tn_value *weights = node->inputs[1];
    const tn_type type = tn_value_type(weights);
    tn_value *scaled = tn_emit_new_constant(&r->e, &type);
    float *scales =
        r->e.status ? NULL : tn_alloc(r->e.model->heap, (size_t)channels, sizeof *scales, r->e.err);
    if (!tn_emit_check(&r->e, scales ? TN_OK : TN_ERROR_MEMORY) || !scales)
        return NULL;
    for (int64_t channel = 0; channel < channels; channel++)
        scales[channel] = (float)scale_at(a, channel);
    const tn_channel_map map = tn_map_channels(node, &weights->shape);
    const int64_t count = (int64_t)tn_value_count(weights);
    float *at = memcpy(scaled->data, weights->data, tn_value_bytes(weights));
    bool finite = true;
    for (int64_t first = 0; first < count; first += map.stride * map.count) {
        const float *group = scales + first / map.group_stride * map.count;
        for (int64_t channel = 0; channel < map.count; channel++)
            for (int64_t i = 0; i < map.stride; i++, at++) {
                *at *= group[channel];
                finite &= isfinite(*at) != 0;
            }
    }
    tn_free(r->e.model->heap, scales);
    scaled->name = weights->name;
    return finite ? scaled : NULL;
}

/* NULL if the bias is too large to join another number. */
static tn_value *emit_new_bias(tn_rewriter *r, const tn_value *bias, const affine *a,
                               int64_t channels) {
    const tn_type type = {.dtype = TN_F32, .shape = {1, {channels}}};
    tn_value *result = tn_emit_new_constant(&r->e, &type);
    for (int64_t i = 0; i < channels && r->e.status == TN_OK; i++) {
        const double old = bias ? tn_load_number(TN_F32, bias->data, (size_t)i) : 0;
        if (!tn_is_moderate_term(old))
            return NULL;
        tn_store_number(TN_F32, result->data, (size_t)i, old * scale_at(a, i) + shift_at(a, i));
    }
    return result;
}

/* The layer's output channels, if it has them and they are still the last axis of x; else 0. */
static int64_t channels_of(const layer *l, const tn_value *x, const affine *a) {
    const tn_op op = l->node->op;
    if ((op != TN_OP_CONV && op != TN_OP_CONV_TRANSPOSE && op != TN_OP_MAT_MUL) ||
        l->node->inputs[1]->shape.rank < 2 || l->node->outputs[0]->shape.rank < 1)
        return 0;
    const tn_shape *shape = &l->node->outputs[0]->shape;
    const int64_t channels = shape->dims[shape->rank - 1];
    const int64_t given = (int64_t)tn_value_count(a->constant);
    return given == 1 || (given == channels && x->shape.rank > 0) ? channels : 0;
}

static bool fold_into_layer(tn_rewriter *r, tn_node *node, const tn_value *x, const affine *a) {
    const layer l = layer_behind(x);
    const int64_t channels = l.node ? channels_of(&l, x, a) : 0;
    if (channels <= 0 || tn_activation_of(l.node) != TN_ACTIVATION_NONE)
        return false;
    /* Weights that are empty or not constant can claim any number of channels. */
    const tn_value *weights = l.node->inputs[1];
    if ((!tn_is_constant(weights) || tn_value_count(weights) == 0) &&
        (int64_t)tn_value_count(a->constant) != channels)
        return false;
    tn_value *inputs[] = {l.node->inputs[0], l.node->inputs[1], tn_node_input(l.node, 2),
                          tn_node_input(l.node, 3)};
    const bool shifts = a->op == TN_OP_ADD || a->op == TN_OP_SUB;
    if (inputs[2] && (!tn_is_constant(inputs[2]) || tn_shape_count(&inputs[2]->shape) != channels))
        return false;
    if (!shifts || scale_at(a, 0) != 1) {
        /* Shared weights would be held twice. */
        if (!tn_is_constant(inputs[1]) || !tn_is_f32(inputs[1]) || inputs[1]->use_count > 1)
            return false;
        inputs[1] = emit_scaled_weights(r, l.node, a, channels);
    }
    if ((inputs[2] || shifts) && !(inputs[2] = emit_new_bias(r, inputs[2], a, channels)))
        return false;
    return inputs[1] && rebuild(r, node, &l, inputs,
                                inputs[3]   ? 4
                                : inputs[2] ? 3
                                            : 2,
                                tn_activation_of(node));
}

/* (x * a + b) * c and (x * a + b) + c need only two operators, once their constants fold. */
static bool merge_with_affine(tn_rewriter *r, tn_node *node, const tn_value *x, const affine *a) {
    affine shift, scale;
    const tn_node *sum = x->use_count == 1 ? tn_plain_source(x, TN_OP_ADD) : NULL;
    tn_value *scaled = sum ? read_affine(r, sum, &shift) : NULL;
    const tn_node *product = tn_plain_source(scaled, TN_OP_MUL);
    tn_value *input = product ? read_affine(r, product, &scale) : NULL;
    if (!input || scaled->use_count > 1 || (a->op != TN_OP_MUL && a->op != TN_OP_ADD))
        return false;
    tn_emitter *e = &r->e;
    tn_value *constant = node->inputs[!a->constant_first];
    if (a->op == TN_OP_MUL)
        scaled = TN_EMIT(e, MUL, NULL, input,
                         TN_EMIT(e, MUL, NULL, product->inputs[!scale.constant_first], constant));
    tn_value *offset = tn_emit(e, a->op, NULL, NULL,
                               TN_LIST(tn_value *, sum->inputs[!shift.constant_first], constant));
    return tn_replace(r, node, TN_EMIT(e, ADD, node->attrs, scaled, offset));
}

/* (layer + z) + bias: the bias goes to the layer. */
static bool add_bias_first(tn_rewriter *r, tn_node *node, const tn_value *x, const affine *a) {
    const tn_node *sum = x->use_count == 1 ? tn_plain_source(x, TN_OP_ADD) : NULL;
    for (size_t side = 0; sum && a->op == TN_OP_ADD && side < 2; side++) {
        const layer l = layer_behind(sum->inputs[side]);
        if (!l.node || channels_of(&l, sum->inputs[side], a) <= 0 ||
            tn_activation_of(l.node) != TN_ACTIVATION_NONE || tn_node_input(l.node, 2) ||
            tn_is_constant(sum->inputs[1 - side]))
            continue;
        tn_value *biased =
            TN_EMIT(&r->e, ADD, NULL, sum->inputs[side], node->inputs[!a->constant_first]);
        return tn_replace(r, node, TN_EMIT(&r->e, ADD, node->attrs, biased, sum->inputs[1 - side]));
    }
    return false;
}

bool tn_fuse_affine(tn_rewriter *r, tn_node *node) {
    affine a;
    if (node->op == TN_OP_NEG && tn_is_f32(node->inputs[0]) && layer_behind(node->inputs[0]).node) {
        a = (affine){TN_OP_MUL, tn_emit_scalar(&r->e, TN_F32, -1)};
        return r->e.status == TN_OK && fold_into_layer(r, node, node->inputs[0], &a);
    }
    const tn_value *x = read_affine(r, node, &a);
    return x && (fold_into_layer(r, node, x, &a) || merge_with_affine(r, node, x, &a) ||
                 add_bias_first(r, node, x, &a));
}
