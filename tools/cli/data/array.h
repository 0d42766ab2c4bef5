/* Arrays and raw bytes as inputs. */
#ifndef TENON_CLI_DATA_ARRAY_H
#define TENON_CLI_DATA_ARRAY_H

#include "session.h"

#include <stdio.h>

/* Replaces a tensor that was saved with another type, or without its batch dimension, by one that
 * suits `wanted`. Refuses a conversion that could hide a mistake, and then leaves NULL. */
tn_status cli_adapt_tensor(tn_runtime *runtime, const tn_type *wanted, tn_tensor **tensor,
                           tn_error *err);

/* The elements as they lie in memory. The file's size settles one unknown dimension, the last; any
 * before it are 1. */
tn_status cli_read_raw(tn_runtime *runtime, FILE *file, cli_input *input, tn_error *err);

#endif
