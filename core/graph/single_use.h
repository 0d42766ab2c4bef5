/* A model that will be compiled once needs no way back to its weights. So its files are borrowed
 * rather than read, and the compile owns its constants, which go as they are packed. What is left
 * of the files by the end of it is read then. Only a build with an operating system has this. */
#ifndef TENON_GRAPH_SINGLE_USE_H
#define TENON_GRAPH_SINGLE_USE_H

#include "graph/model.h"

/* Fails if a compile has taken the model's constants. */
tn_status tn_model_check_unused(const tn_model *model, tn_error *err);

/* These start and end the compile of a fresh copy. They do nothing unless its original is for a
 * single use. */
tn_status tn_model_take_constants(tn_model *copy, tn_error *err);
tn_status tn_model_return_files(tn_model *copy, tn_error *err);

#endif
