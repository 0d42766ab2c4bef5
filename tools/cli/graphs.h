/* Listing a model's graphs. */
#ifndef TENON_CLI_GRAPHS_H
#define TENON_CLI_GRAPHS_H

#include "support.h"

/* Start one as `{0}`, and free its items. */
typedef struct cli_graphs {
    const tn_graph **items;
    size_t count;
} cli_graphs;

/* Adds a graph and all its subgraphs, each unless it is there already. */
void cli_graphs_add(cli_graphs *graphs, const tn_graph *graph);

#endif
