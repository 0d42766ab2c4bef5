/* Where a compiled model's nodes run, summed up and drawn. */
#ifndef TENON_CLI_REGIONS_H
#define TENON_CLI_REGIONS_H

#include "report.h"

/* All the placements, without their reasons. The caller frees the list. */
tn_placement *cli_placements(const tn_executable *executable, size_t *count);

/* Adds "regions" to each row of the report's "backends", and a list "device_regions". */
void cli_describe_regions(const tn_executable *executable, cJSON *report);

/* Writes DOT, or whatever Graphviz makes of it for a path that ends in ".svg". */
tn_status cli_draw(const tn_executable *executable, const char *path, tn_error *err);

/* Whether a node reads the input where it runs. Constants are uploaded once, and shape inputs are
 * read on the host. */
static inline bool cli_input_is_carried(const tn_node *node, size_t index) {
    return node->inputs[index] && node->inputs[index]->known != TN_KNOWN_CONSTANT &&
           !(index < 16 && (tn_op_describe(node->op)->shape_inputs >> index & 1));
}

#endif
