/* One generated case: a model, inputs at two shapes, and the interpreter's outputs for them. */
#ifndef TENON_CLI_CONFORM_TRIAL_H
#define TENON_CLI_CONFORM_TRIAL_H

#include "compare.h"
#include "draw.h"

enum {
    CONFORM_SHAPES = 2
};

typedef struct conform_data {
    tn_tensor *inputs[CONFORM_MOST_INPUTS], *outputs[CONFORM_MOST_INPUTS];
} conform_data;

typedef struct conform_trial {
    tn_model *model;
    conform_data sets[CONFORM_SHAPES];
    size_t set_count;
    cli_tolerance tolerance;
} conform_trial;

/* Odd numbers get a model with open dimensions and two sets. False if the draw is no valid model
 * that the interpreter runs. Clear the trial either way. */
bool conform_trial_draw(conform_trial *trial, tn_runtime *runtime, tn_backend *interpreter,
                        const conform_row *row, const conform_flavor *flavor, uint64_t seed,
                        unsigned number);
void conform_trial_clear(conform_trial *trial);

bool conform_trial_is_claimed(const conform_trial *trial, tn_backend *backend);

/* Runs each set and then the first again, on one executable, with guard bytes round its buffers. */
tn_status conform_trial_run(const conform_trial *trial, tn_backend *backend, tn_error *err);

/* Writes a case for `tenon check`. */
tn_status conform_trial_save(const conform_trial *trial, const char *folder, tn_error *err);

#endif
