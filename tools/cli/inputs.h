/* Gives a model's inputs their contents, from the user's files or from a seeded generator. */
#ifndef TENON_CLI_INPUTS_H
#define TENON_CLI_INPUTS_H

#include "session.h"

/* Loads each -i file, converted to suit its input. If the model is a test case and --shape is not
 * given, the other inputs come from its first data set. */
tn_status cli_load_inputs(cli_model *model, tn_error *err);

/* Makes up the inputs that have no contents yet. Unknown dimensions become 1. */
tn_status cli_generate_inputs(cli_model *model, tn_error *err);

/* Replaces a tensor that was saved with another type, or without its batch dimension, by one that
 * suits `wanted`. Refuses a conversion that could hide a mistake, and then leaves NULL. */
tn_status cli_adapt_tensor(tn_runtime *runtime, const tn_type *wanted, tn_tensor **tensor,
                           tn_error *err);

#endif
