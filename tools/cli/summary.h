/* What `tenon run` says of an output. */
#ifndef TENON_CLI_SUMMARY_H
#define TENON_CLI_SUMMARY_H

#include "data/labels.h"
#include "report.h"

typedef struct cli_naming {
    size_t top; /* how many elements to rank; 0 for none, or a few if there are labels */
    const cli_labels *labels, *value_labels; /* of the elements, and of the numbers in them */
    bool labels_are_given;                   /* by the user, not by the model */
} cli_naming;

/* Adds a row to `outputs`. A sequence gets a row for each item. */
void cli_summarize(cJSON *outputs, const char *name, const tn_tensor *tensor,
                   const cli_naming *naming);

void cli_print_summary(const cJSON *row);

#endif
