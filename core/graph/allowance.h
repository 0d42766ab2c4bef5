/* Files can share tables and call subgraphs and functions from many places, so a small one can
 * describe a vast model. Loading and copying therefore count the bytes that they make or scan, and
 * stop when those are out of all proportion to the files. */
#ifndef TENON_GRAPH_ALLOWANCE_H
#define TENON_GRAPH_ALLOWANCE_H

#include "graph/model.h"

/* The size of the files behind a model or its original; 0 if the application built it. */
uint64_t tn_model_file_bytes(const tn_model *model);

/* Adds to the work of making `model`, whose arena counts too, and fails if that is too much for
 * the files of `source`. Without files of its own, a source sets no limit. */
tn_status tn_model_spend(tn_model *model, const tn_model *source, uint64_t bytes, tn_error *err);

/* The bytes that inferring a node may scan: those of the constants that set its shapes. */
uint64_t tn_node_scanned_bytes(const tn_node *node);

#endif
