/* The losses, as nodes. A row's loss is the mean over its positions, and for all but the two
 * categorical cross-entropies over its classes too. */
#include "passes/match.h"
#include "train/formula.h"
#include "train/trainer.h"

/* Keeps the logarithm of a probability finite. */
#define LEAST_PROBABILITY 1e-7F

enum {
    POSITIONS = 1 << 1,
    CLASSES = 1 << 2
}; /* as sets of axes */

/* The node that made the output's elements. */
static const tn_node *last_step(const tn_value *output) {
    while (tn_has_trait(output->producer, TN_TRAIT_VIEW))
        output = output->producer->inputs[0];
    return output->producer;
}

bool tn_is_probabilities(const tn_value *output) {
    while (tn_has_trait(output->producer, TN_TRAIT_VIEW) || tn_made_by(output, TN_OP_TRANSPOSE))
        output = output->producer->inputs[0];
    return tn_made_by(output, TN_OP_SOFTMAX) || tn_made_by(output, TN_OP_SIGMOID);
}

/* What the output is a softmax of, over its classes, or a sigmoid of; NULL if it is not. Working
 * from that keeps the gradient alive where the probability has rounded to 0 or 1. */
static tn_value *logits_of(const tn_trainer *t, tn_emitter *e, tn_value *output, tn_op squash) {
    const tn_node *node = last_step(output);
    if (t->sizing.gives_logits)
        return output;
    if (!node || node->op != squash)
        return NULL;
    if (squash == TN_OP_SIGMOID)
        return node->inputs[0];
    const tn_softmax_attrs *attrs = node->attrs;
    const tn_shape *shape = &node->inputs[0]->shape;
    const int32_t axis = tn_axis_resolve(attrs->axis, shape->rank);
    if (axis < 0 || shape->dims[axis] != (int64_t)t->sizing.classes ||
        count_between(shape, axis + 1, shape->rank) != 1)
        return NULL;
    return scale(e, node->inputs[0], attrs->beta);
}

static tn_value *safe_logarithm(tn_emitter *e, tn_value *probability) {
    return APPLY(e, LOG,
                 shift(e, clamp(e, probability, -LEAST_PROBABILITY / 2, 2), LEAST_PROBABILITY));
}

static tn_value *log_probabilities(const tn_trainer *t, tn_emitter *e, tn_value *output,
                                   const tn_shape *shape) {
    tn_value *logits = logits_of(t, e, output, TN_OP_SOFTMAX);
    return logits ? APPLY(e, LOG_SOFTMAX, tn_reshape_to(e, logits, shape))
                  : safe_logarithm(e, tn_reshape_to(e, output, shape));
}

static tn_value *binary_cross_entropy(const tn_trainer *t, tn_emitter *e, tn_value *output,
                                      tn_value *targets) {
    tn_value *logits = logits_of(t, e, output, TN_OP_SIGMOID);
    tn_value *x = tn_reshape_to(e, logits ? logits : output, &targets->shape);
    if (logits)
        return subtract(e, APPLY(e, SOFTPLUS, x), multiply(e, x, targets));
    tn_value *if_true = multiply(e, targets, safe_logarithm(e, x));
    tn_value *if_false = multiply(e, one_minus(e, targets), safe_logarithm(e, one_minus(e, x)));
    return APPLY(e, NEG, add(e, if_true, if_false));
}

tn_value *tn_emit_losses(const tn_trainer *t, tn_emitter *e, tn_value *output) {
    const tn_sizing *sizing = &t->sizing;
    const tn_loss loss = t->options.loss;
    const tn_shape shape = {
        3, {(int64_t)sizing->rows, (int64_t)sizing->positions, (int64_t)sizing->classes}};
    const tn_type labels = {TN_I32, .shape = {3, {shape.dims[0], shape.dims[1], 1}}};
    const tn_type dense = {TN_F32, .shape = shape};
    tn_value *targets =
        tn_emit_input(e, "targets", loss == TN_LOSS_SPARSE_CROSS_ENTROPY ? &labels : &dense);
    double factor = 1 / (double)(sizing->positions * sizing->classes);
    tn_value *terms;
    if (loss == TN_LOSS_MSE || loss == TN_LOSS_MAE) {
        terms = subtract(e, tn_reshape_to(e, output, &shape), targets);
        terms = loss == TN_LOSS_MSE ? square(e, terms) : APPLY(e, ABS, terms);
    } else if (loss == TN_LOSS_BINARY_CROSS_ENTROPY) {
        terms = binary_cross_entropy(t, e, output, targets);
    } else {
        terms = log_probabilities(t, e, output, &shape);
        terms = loss == TN_LOSS_CROSS_ENTROPY
                    ? multiply(e, terms, targets)
                    : TN_EMIT(e, GATHER_ELEMENTS, &(tn_axis_attrs){2}, terms, targets);
        factor = -1 / (double)sizing->positions;
    }
    return RESHAPE(
        e, scale(e, tn_reduce_over(e, TN_REDUCE_SUM, terms, POSITIONS | CLASSES), factor), -1);
}
