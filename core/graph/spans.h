/* How a model outlives changes to its files, without keeping its weights twice.
 *
 * A model keeps a snapshot of each file, in which the large constants are counted as spans. Whoever
 * reads a span holds it: each constant of a copy of the model does, through its `storage`, and a
 * save or a trainer holds them all. Once compiling has packed or folded a span and nobody holds it,
 * its pages go. The next holder reads them from the file again, and fails if they have changed.
 *
 * Any thread may hold and let go. Only a build with an operating system has these functions. */
#ifndef TENON_GRAPH_SPANS_H
#define TENON_GRAPH_SPANS_H

#include "graph/model.h"

typedef struct tn_kept_file tn_kept_file;

/* Reads the file at `file->path`, and sets its `kept` and `bytes`. */
tn_status tn_kept_file_open(tn_heap *heap, tn_model_file *file, tn_error *err);
void tn_kept_file_close(tn_heap *heap, tn_kept_file *file);

/* Ends the loading of a model whose files are kept. Also checks that they belong together. */
tn_status tn_model_find_spans(tn_model *model, tn_error *err);

/* If a constant of this copy of a model lies in a span, gives it storage that holds the span. */
tn_status tn_constant_hold(tn_model *copy, tn_value *constant, tn_error *err);

/* Makes every byte of the model's own files safe to read, until the second call. */
tn_status tn_model_hold_files(const tn_model *model, tn_error *err);
void tn_model_let_go_of_files(const tn_model *model);

#endif
