/* An ONNX model whose tensors lie in other files gets copies of those, named after it, so that
 * saving it beside the original leaves that whole. */
#ifndef TENON_TRAIN_ONNX_DATA_H
#define TENON_TRAIN_ONNX_DATA_H

#include "graph/model.h"

/* The path for file `index` of a model that is saved at `path`: "m.onnx.data", "m.onnx.data2" and
 * so on. NULL if there is no memory. */
const char *tn_onnx_data_path(tn_arena *arena, const char *path, size_t index, tn_error *err);

/* The model's own file as pieces, referring to those paths. The list is on the heap even after a
 * failure, and the pieces are in the file or the arena. */
tn_status tn_onnx_relocate_data(const tn_model *model, const char *path, tn_arena *arena,
                                tn_bytes **pieces, size_t *count, tn_error *err);

#endif
