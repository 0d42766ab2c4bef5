/* Loss, accuracy, MSE and MAE. The last two compare the model's output as it is with the targets,
 * taking a sparse label as a 1 among zeros. */
#include "train/trainer.h"

#include <math.h>

static size_t largest_at(const float *numbers, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = numbers[i] > numbers[best] ? i : best;
    return best;
}

/* Adds those of one position. `dense` is NULL for a sparse label. */
static void measure(const tn_trainer *t, const float *scores, const float *dense, size_t label,
                    tn_metrics *sums) {
    const size_t classes = t->sizing.classes;
    const bool binary = t->options.loss == TN_LOSS_BINARY_CROSS_ENTROPY;
    const float threshold = binary && t->sizing.gives_logits ? 0 : 0.5F;
    double agreeing = 0;
    for (size_t i = 0; i < classes; i++) {
        const double target = dense ? dense[i] : (float)(i == label), error = scores[i] - target;
        sums->mse += error * error / (double)classes;
        sums->mae += fabs(error) / (double)classes;
        agreeing += (scores[i] > threshold) == (target > 0.5);
    }
    if (binary || classes == 1)
        sums->accuracy += agreeing / (double)classes;
    else
        sums->accuracy +=
            largest_at(scores, classes) == (dense ? largest_at(dense, classes) : label);
}

tn_metrics tn_measure_rows(const tn_trainer *t, tn_executable *objective, size_t rows) {
    const float *losses = tn_tensor_data(tn_executable_output(objective, TN_OBJECTIVE_LOSSES));
    const float *scores = tn_tensor_data(tn_executable_output(objective, TN_OBJECTIVE_PREDICTION));
    const void *targets = tn_tensor_data(tn_executable_input(objective, t->graph->input_count));
    const size_t classes = t->sizing.classes, positions = rows * t->sizing.positions;
    tn_metrics sums = {0};
    for (size_t row = 0; row < rows; row++)
        sums.loss += losses[row];
    for (size_t i = 0; i < positions; i++) {
        if (t->options.loss == TN_LOSS_SPARSE_CROSS_ENTROPY)
            measure(t, scores + i * classes, NULL, (size_t)((const int32_t *)targets)[i], &sums);
        else
            measure(t, scores + i * classes, (const float *)targets + i * classes, 0, &sums);
    }
    const double count = (double)positions;
    return (tn_metrics){rows, sums.loss / (double)rows, sums.accuracy / count, sums.mse / count,
                        sums.mae / count};
}

void tn_metrics_merge(tn_metrics *total, const tn_metrics *part) {
    const double before = (double)total->rows, added = (double)part->rows, all = before + added;
    total->rows += part->rows;
    total->loss = (total->loss * before + part->loss * added) / all;
    total->accuracy = (total->accuracy * before + part->accuracy * added) / all;
    total->mse = (total->mse * before + part->mse * added) / all;
    total->mae = (total->mae * before + part->mae * added) / all;
}
