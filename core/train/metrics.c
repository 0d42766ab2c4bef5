/* Loss, accuracy, MSE and MAE. The last two compare the model's output as it is with the targets,
 * taking a sparse label as a 1 among zeros. */
#include "train/trainer.h"

#include <math.h>

static size_t largest_at(const float *numbers, tn_class_axis classes) {
    size_t best = 0;
    for (size_t i = 1; i < classes.count; i++)
        best = numbers[i * classes.stride] > numbers[best * classes.stride] ? i : best;
    return best;
}

/* Adds those of one position. `dense` is NULL for a sparse label. */
static void measure(const tn_trainer *t, const float *scores, const float *dense, size_t label,
                    tn_metrics *sums) {
    const tn_class_axis axis = t->sizing.classes;
    const size_t classes = axis.count;
    const bool binary = t->options.loss == TN_LOSS_BINARY_CROSS_ENTROPY;
    const float threshold = binary && t->sizing.gives_logits ? 0 : 0.5F;
    double agreeing = 0;
    for (size_t i = 0; i < classes; i++) {
        const float score = scores[i * axis.stride];
        const double target = dense ? dense[i * axis.stride] : (float)(i == label);
        const double error = score - target;
        sums->mse += error * error / (double)classes;
        sums->mae += fabs(error) / (double)classes;
        agreeing += (score > threshold) == (target > 0.5);
    }
    if (binary || classes == 1)
        sums->accuracy += agreeing / (double)classes;
    else
        sums->accuracy += largest_at(scores, axis) == (dense ? largest_at(dense, axis) : label);
}

tn_metrics tn_measure_rows(const tn_trainer *t, tn_executable *objective, size_t rows) {
    const float *losses = tn_tensor_data(tn_executable_output(objective, TN_OBJECTIVE_LOSSES));
    const float *scores = tn_tensor_data(tn_executable_output(objective, TN_OBJECTIVE_PREDICTION));
    const void *targets = tn_tensor_data(tn_executable_input(objective, t->graph->input_count));
    const size_t positions = rows * tn_position_count(&t->sizing);
    tn_metrics sums = {0};
    for (size_t row = 0; row < rows; row++)
        sums.loss += losses[row];
    for (size_t i = 0; i < positions; i++) {
        const size_t first = tn_first_class(t->sizing.classes, i);
        if (t->options.loss == TN_LOSS_SPARSE_CROSS_ENTROPY)
            measure(t, scores + first, NULL, (size_t)((const int32_t *)targets)[i], &sums);
        else
            measure(t, scores + first, (const float *)targets + first, 0, &sums);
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
