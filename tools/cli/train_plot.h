/* A training run's curves, as SVG. */
#ifndef TENON_CLI_TRAIN_PLOT_H
#define TENON_CLI_TRAIN_PLOT_H

#include "support.h"

/* Whether the loss is one for classes, so that accuracy means something. */
static inline bool cli_classifies(const tn_trainer *trainer) {
    const tn_loss loss = tn_trainer_options(trainer)->loss;
    return loss != TN_LOSS_MSE && loss != TN_LOSS_MAE;
}

/* Draws each epoch's loss, and beside it the accuracy or else the mean absolute error. */
tn_status cli_plot_training(const tn_trainer *trainer, const char *path, tn_error *err);

#endif
