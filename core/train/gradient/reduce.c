/* Gradients of the reductions and the softmaxes. */
#include "train/gradient/rule.h"

/* For each element, the product of the others. Dividing by it would fail at 0. */
static tn_value *product_of_others(tn_emitter *e, tn_value *x, unsigned axes) {
    tn_value *is_zero = as_f32(e, APPLY(e, EQUAL, x, number(e, 0)));
    tn_value *nonzero = add(e, x, is_zero);
    tn_value *product = divide(e, tn_reduce_over(e, TN_REDUCE_PRODUCT, nonzero, axes), nonzero);
    tn_value *zeros = tn_reduce_over(e, TN_REDUCE_SUM, is_zero, axes);
    return only_if(e, APPLY(e, EQUAL, zeros, is_zero), product);
}

static tn_value *of_reduce(const tn_backward *b, size_t input) {
    const int32_t kind = ((const tn_reduce_attrs *)b->node->attrs)->kind;
    tn_emitter *e = b->e;
    tn_shape kept = b->x->shape;
    unsigned axes = 0;
    (void)input;
    if (!tn_reduced_axes(b->node, &axes))
        return NULL;
    for (int32_t axis = 0; axis < kept.rank; axis++)
        kept.dims[axis] = axes >> axis & 1 ? 1 : kept.dims[axis];
    tn_value *dy = tn_reshape_to(e, b->dy, &kept);
    if (kind == TN_REDUCE_PRODUCT)
        return multiply(e, dy, product_of_others(e, b->x, axes));
    if (kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN) { /* equals share it */
        tn_value *won = as_f32(e, APPLY(e, EQUAL, b->x, tn_reshape_to(e, b->y, &kept)));
        return multiply(e, won, divide(e, dy, tn_reduce_over(e, TN_REDUCE_SUM, won, axes)));
    }
    if (kind == TN_REDUCE_MEAN)
        dy = scale(e, dy, (double)tn_value_count(b->y) / (double)tn_value_count(b->x));
    return APPLY(e, EXPAND, dy, dims_of(e, &b->x->shape));
}

static tn_value *of_cumulate(const tn_backward *b, size_t input) {
    tn_cumulate_attrs attrs = *(const tn_cumulate_attrs *)b->node->attrs;
    (void)input;
    attrs.reverse = !attrs.reverse;
    return attrs.kind == TN_REDUCE_SUM ? TN_EMIT(b->e, CUMULATE, &attrs, b->dy, b->node->inputs[1])
                                       : NULL;
}

static tn_value *of_softmax(const tn_backward *b, size_t input) {
    const tn_softmax_attrs *attrs = b->node->attrs;
    const unsigned axes = 1U << tn_axis_resolve(attrs->axis, b->x->shape.rank);
    const bool logarithmic = b->node->op == TN_OP_LOG_SOFTMAX;
    tn_emitter *e = b->e;
    (void)input;
    tn_value *of_logarithm = logarithmic ? b->dy : multiply(e, b->dy, b->y);
    tn_value *probabilities = logarithmic ? APPLY(e, EXP, b->y) : b->y;
    tn_value *total = tn_reduce_over(e, TN_REDUCE_SUM, of_logarithm, axes);
    return scale(e, subtract(e, of_logarithm, multiply(e, probabilities, total)), attrs->beta);
}

const tn_gradient_row tn_reduce_gradients[] = {
    TN_GRADIENT(REDUCE, of_reduce),
    TN_GRADIENT(CUMULATE, of_cumulate),
    TN_GRADIENT(SOFTMAX, of_softmax),
    TN_GRADIENT(LOG_SOFTMAX, of_softmax),
    {0},
};
