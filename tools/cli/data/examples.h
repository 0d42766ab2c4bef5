/* The rows that `tenon train` learns from. */
#ifndef TENON_CLI_DATA_EXAMPLES_H
#define TENON_CLI_DATA_EXAMPLES_H

#include "session.h"

typedef struct cli_data_set {
    cli_model model; /* a copy, whose inputs are its own and take any number of rows */
    const tn_tensor **inputs;
    tn_tensor *targets;
    tn_examples examples;
} cli_data_set;

/* The validation rows are read as the training rows were. */
typedef struct cli_training_data {
    cli_data_set training, validation; /* the second has no targets without --val-x */
    cli_strings classes;               /* by index, if the targets are names */
    cli_strings columns;               /* the header of the training rows' table */
} cli_training_data;

/* Reads what --x, --y, --val-x and --val-y name. Start `data` as `{0}`, and clear it even if this
 * fails. */
tn_status cli_load_training_data(const cli_model *model, cli_training_data *data, tn_error *err);
void cli_training_data_clear(cli_training_data *data);

/* ---- classes.c ---- */

/* The shape of the output that the loss is taken of, without its first axis. */
tn_shape cli_output_row_shape(const cli_model *model);

/* Makes a tensor of the rows' classes, from their names. If `classes` is still empty, it is filled
 * from --labels, the model's own labels, or the names in order. */
tn_status cli_number_classes(const cli_model *model, const cli_strings *names, cli_strings *classes,
                             tn_tensor **targets, tn_error *err);

/* ---- folders.c ---- */

/* Reads a folder that has a folder of pictures or recordings for each class. */
tn_status cli_load_class_folders(const char *folder, cli_strings *classes, cli_data_set *set,
                                 tn_error *err);

#endif
