/* Comparing results with what was expected of them. */
#ifndef TENON_CLI_COMPARE_H
#define TENON_CLI_COMPARE_H

#include "elements.h"

/* Floats need |got - expected| <= absolute + relative * |expected|, with NaN equal to NaN.
 * Integers and booleans must be equal. */
typedef struct cli_tolerance {
    double relative, absolute;
} cli_tolerance;

/* Fails, and says where and by how much, unless type, shape and contents agree. */
tn_status cli_compare_arrays(const cli_array *got, const cli_array *expected,
                             cli_tolerance tolerance, tn_error *err);

/* The same for tensors, which may be sequences or optionals. */
tn_status cli_compare(const tn_tensor *got, const tn_tensor *expected, cli_tolerance tolerance,
                      tn_error *err);

#endif
