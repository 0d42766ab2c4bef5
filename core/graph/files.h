/* The files that a model's constants point into. Errors leave the path to the caller. */
#ifndef TENON_GRAPH_FILES_H
#define TENON_GRAPH_FILES_H

#include "graph/model.h"

/* Keeps a file's bytes for as long as the model lives. A path is read only once. `name` is what the
 * model's own file calls it; empty for that file itself. */
tn_status tn_model_add_file(tn_model *model, const char *path, tn_bytes name, tn_mapping *bytes,
                            tn_error *err);
void tn_model_release_files(tn_model *model);

/* The index of the file that was added under this name; 0 if none was. */
size_t tn_model_file_named(const tn_model *model, tn_bytes name);

/* The file at this path among those of the model or its original, from index `first` on; NULL if it
 * is none of them, or if the model is NULL. */
const tn_model_file *tn_model_file_at(const tn_model *model, size_t first, const char *path);

/* The path for a name in the model's own file, on the heap: beside that file or, if it is a link
 * with nothing of that name beside it, beside the file that it leads to. */
tn_status tn_model_path_for(const tn_model *model, tn_bytes name, char **path, tn_error *err);

#endif
