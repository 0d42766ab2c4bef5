/* Keeps ruined weights from replacing a file. The trainer finds that an update was ruinous only at
 * the next step, and never if the loss stays finite. */
#ifndef TENON_CLI_TRAIN_GUARD_H
#define TENON_CLI_TRAIN_GUARD_H

#include "support.h"

typedef struct cli_guard {
    tn_tensor **tensors; /* the first rows of each input, then of the targets */
    tn_examples sample;
    double most_loss;
} cli_guard;

/* Call it while the trainer has the model's own weights. The rows must outlive the guard. Any
 * finite loss is sound, unless the run `replaces_model` that it started from. */
tn_status cli_guard_start(cli_guard *guard, tn_runtime *runtime, tn_trainer *trainer,
                          const tn_examples *rows, bool replaces_model, tn_error *err);

/* Fails with TN_ERROR_DIVERGED if the trainer's weights are ruined. */
tn_status cli_guard_check(const cli_guard *guard, tn_trainer *trainer, tn_error *err);

/* Also accepts one that is all zeros. */
void cli_guard_clear(cli_guard *guard);

#endif
