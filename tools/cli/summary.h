/* What `tenon run` says of an output. */
#ifndef TENON_CLI_SUMMARY_H
#define TENON_CLI_SUMMARY_H

#include "report.h"

/* Reads a UTF-8 file with a label on each line. */
tn_status cli_read_labels(const char *path, cli_strings *labels, tn_error *err);

/* Adds a row to `outputs`, with the `top` largest elements. A sequence gets a row for each item. */
void cli_summarize(cJSON *outputs, const char *name, const tn_tensor *tensor, size_t top,
                   const cli_strings *labels);

void cli_print_summary(const cJSON *row);

#endif
