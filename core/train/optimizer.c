/* SGD, Adam and AdamW, over the flat arrays. They work in place, which as nodes they could not. */
#include "train/trainer.h"

#include <float.h>
#include <math.h>

tn_status tn_optimizer_start(tn_trainer *t, tn_error *err) {
    const size_t count = t->options.optimizer != TN_OPTIMIZER_SGD ? 2 : t->options.momentum != 0;
    for (size_t i = 0; i < count; i++)
        TN_TRY(tn_make_flat_array(t, &t->moments[i], err));
    return tn_make_flat_array(t, &t->earlier_values, err);
}

double tn_gradient_norm(const tn_trainer *t) {
    double sums[4] = {0}; /* several, so that no addition waits for the last */
    for (size_t i = 0; i < t->length; i += TN_LENGTH(sums))
        for (size_t k = 0; k < TN_LENGTH(sums); k++)
            sums[k] += (double)t->gradients[i + k] * t->gradients[i + k];
    return sqrt(sums[0] + sums[1] + sums[2] + sums[3]);
}

/* A moment whose gradient has died would decay through the subnormal numbers, which are slow. */
static float flushed(float moment) {
    return fabsf(moment) < FLT_MIN * 1024 ? 0 : moment;
}

static void update_sgd(tn_trainer *t, float clipping) {
    const float rate = (float)t->options.learning_rate, decay = (float)t->options.weight_decay;
    const float momentum = (float)t->options.momentum;
    float *values = t->values, *velocity = t->moments[0];
    for (size_t i = 0; i < t->length; i++) {
        float direction = clipping * t->gradients[i] + decay * values[i];
        if (velocity)
            direction = velocity[i] = flushed(momentum * velocity[i] + direction);
        values[i] -= rate * direction;
    }
}

/* Adam adds the decay to the gradient, and AdamW takes it from the weight. */
static void update_adam(tn_trainer *t, float clipping) {
    const tn_train_options *o = &t->options;
    const bool decoupled = o->optimizer == TN_OPTIMIZER_ADAMW;
    const double step = (double)t->progress.steps + 1;
    const float rate = (float)(o->learning_rate / (1 - pow(o->beta1, step)));
    const float correction = (float)(1 / sqrt(1 - pow(o->beta2, step))),
                epsilon = (float)o->epsilon;
    const float gain1 = (float)(1 - o->beta1), gain2 = (float)(1 - o->beta2);
    const float decay = decoupled ? 0 : (float)o->weight_decay;
    const float kept = decoupled ? (float)(1 - o->learning_rate * o->weight_decay) : 1;
    float *values = t->values, *means = t->moments[0], *squares = t->moments[1];
    for (size_t i = 0; i < t->length; i++) {
        const float gradient = clipping * t->gradients[i] + decay * values[i];
        means[i] = flushed(means[i] + gain1 * (gradient - means[i]));
        squares[i] = flushed(squares[i] + gain2 * (gradient * gradient - squares[i]));
        const float spread = sqrtf(squares[i]) * correction + epsilon; /* which may be 0 */
        values[i] = kept * values[i] - (spread == 0 ? 0 : rate * means[i] / spread);
    }
}

bool tn_optimizer_update(tn_trainer *t, double gradient_norm) {
    const double limit = t->options.clip_norm;
    const float clipping = limit > 0 && gradient_norm > limit ? (float)(limit / gradient_norm) : 1;
    memcpy(t->earlier_values, t->values, t->length * sizeof(float));
    if (t->options.optimizer == TN_OPTIMIZER_SGD)
        update_sgd(t, clipping);
    else
        update_adam(t, clipping);
    bool finite = true;
    for (size_t i = 0; i < t->length; i++)
        finite &= fabsf(t->values[i]) <= FLT_MAX;
    if (!finite)
        memcpy(t->values, t->earlier_values, t->length * sizeof(float));
    t->has_earlier_values = finite;
    t->weights_version++;
    return finite;
}
