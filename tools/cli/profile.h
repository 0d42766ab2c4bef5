/* Turns an executable's counters into a profile and a trace. */
#ifndef TENON_CLI_PROFILE_H
#define TENON_CLI_PROFILE_H

#include "report.h"

/* Each step's time in the latest runs, so that a median can ignore the runs that were disturbed.
 * Start one as `{0}`, with the counters reset. */
typedef struct cli_profile {
    struct cli_step_times *steps;
    size_t step_count, runs;
} cli_profile;

/* Call after each run. */
void cli_profile_record(cli_profile *profile, const tn_executable *executable);

/* Adds "steps" and "operators" to `result`, and frees the profile. */
void cli_profile_finish(cli_profile *profile, const tn_executable *executable, cJSON *result);

/* Prints what cli_profile_finish added. */
void cli_print_profile(const cJSON *result);
void cli_print_profile_csv(cJSON *results);

/* Adds the latest run to a list of Trace Event Format events, as process `number`. */
void cli_add_trace(cJSON *events, const tn_executable *executable, const char *name, size_t number);

#endif
