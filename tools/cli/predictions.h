/* A run's outputs as a table, with a row for each example. */
#ifndef TENON_CLI_PREDICTIONS_H
#define TENON_CLI_PREDICTIONS_H

#include "compare.h"
#include "session.h"

#include <cJSON.h>

/* The keys of an output whose rows stand for maps, as a list of strings; NULL for any other. The
 * caller deletes it. */
cJSON *cli_output_keys(const cli_model *model, size_t index);

/* Whether a table gave the inputs a batch, and each output has a row for each of its rows. */
bool cli_has_predictions(const cli_model *model);

/* Writes CSV to a file, or with NULL to stdout. */
tn_status cli_write_predictions(const cli_model *model, const char *path, tn_error *err);

/* Compares an output with a JSON file that holds a list of maps. */
tn_status cli_compare_maps(const cli_model *model, size_t index, const char *path,
                           const cli_tolerance *tolerance, tn_error *err);

#endif
