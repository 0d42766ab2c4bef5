/* The losses, as nodes. A row's loss is the mean over its positions, and for all but the two
 * categorical cross-entropies over its classes too. */
#include "passes/match.h"
#include "train/formula.h"
#include "train/trainer.h"

/* Keeps the logarithm of a probability finite. */
#define LEAST_PROBABILITY 1e-7F

/* A clip that moves a probability by no more than this only guards a logarithm. */
#define MOST_GUARD 1e-6F

/* The axes of the scores, as the losses take them. The last is left out if its length is 1. */
enum {
    ROWS,
    OUTER_POSITIONS,
    CLASSES,
    INNER_POSITIONS
};

/* What the value is a softmax or a sigmoid of, with its elements in the value's order; NULL if it
 * is not. Working from that keeps the gradient alive where a probability has rounded to 0 or 1. */
static tn_value *logits_of(tn_emitter *e, const tn_value *value, tn_op squash, int depth) {
    const int deepest = 64;
    const tn_node *node = value->producer;
    tn_clip_attrs range;
    if (!node || depth > deepest)
        return NULL;
    if (node->op == squash)
        return scale(e, node->inputs[0],
                     squash == TN_OP_SOFTMAX ? ((const tn_softmax_attrs *)node->attrs)->beta : 1);
    const bool guards =
        tn_read_clamp(node, &range) && range.min <= MOST_GUARD && range.max >= 1 - MOST_GUARD;
    if (!guards && node->op != TN_OP_TRANSPOSE && !tn_has_trait(node, TN_TRAIT_VIEW))
        return NULL;
    tn_value *logits = logits_of(e, node->inputs[0], squash, depth + 1);
    if (!logits || node->op != TN_OP_TRANSPOSE)
        return logits;
    return APPLY(e, TRANSPOSE, tn_reshape_to(e, logits, &node->inputs[0]->shape),
                 tn_node_input(node, 1));
}

static tn_value *safe_logarithm(tn_emitter *e, tn_value *probability) {
    return APPLY(e, LOG,
                 shift(e, clamp(e, probability, -LEAST_PROBABILITY / 2, 2), LEAST_PROBABILITY));
}

/* Sigmoids have to be made to compete, or the loss would be least with all of them at 1. */
static tn_value *log_probabilities(const tn_trainer *t, tn_emitter *e, tn_value *output,
                                   const tn_shape *shape) {
    const bool independent = t->sizing.ending == TN_ENDING_SIGMOID;
    tn_value *logits = t->sizing.gives_logits
                           ? output
                           : logits_of(e, output, independent ? TN_OP_SIGMOID : TN_OP_SOFTMAX, 0);
    tn_value *scores = tn_reshape_to(e, logits ? logits : output, shape);
    if (!logits)
        scores = safe_logarithm(e, scores);
    return logits || independent
               ? TN_EMIT(e, LOG_SOFTMAX, (&(tn_softmax_attrs){CLASSES, 1}), scores)
               : scores;
}

static tn_value *binary_cross_entropy(const tn_trainer *t, tn_emitter *e, tn_value *output,
                                      tn_value *targets) {
    tn_value *logits = t->sizing.gives_logits ? output : logits_of(e, output, TN_OP_SIGMOID, 0);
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
    const int64_t positions = (int64_t)tn_position_count(sizing),
                  inner = (int64_t)sizing->classes.stride;
    const tn_shape shape = {
        inner > 1 ? INNER_POSITIONS + 1 : INNER_POSITIONS,
        {(int64_t)sizing->rows, positions / inner, (int64_t)sizing->classes.count, inner}};
    tn_type labels = {TN_I32, .shape = shape};
    labels.shape.dims[CLASSES] = 1;
    const tn_type dense = {TN_F32, .shape = shape};
    tn_value *targets =
        tn_emit_input(e, "targets", loss == TN_LOSS_SPARSE_CROSS_ENTROPY ? &labels : &dense);
    double factor = 1 / (double)tn_shape_count(&sizing->output);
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
                    : TN_EMIT(e, GATHER_ELEMENTS, &(tn_axis_attrs){CLASSES}, terms, targets);
        factor = -1 / (double)positions;
    }
    return RESHAPE(e, scale(e, tn_reduce_over(e, TN_REDUCE_SUM, terms, ~(1U << ROWS)), factor), -1);
}
