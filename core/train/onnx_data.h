/* An ONNX model whose tensors lie in other files gets copies of those, named after it, so that
 * saving it beside the original leaves that whole. */
#ifndef TENON_TRAIN_ONNX_DATA_H
#define TENON_TRAIN_ONNX_DATA_H

#include "graph/model.h"

/* The model's own file as pieces, with these names for its other files. The list is on the heap
 * even after a failure, and the pieces are in the file, the names or the arena. */
tn_status tn_onnx_relocate_data(const tn_model *model, const char *const *names, tn_arena *arena,
                                tn_bytes **pieces, size_t *count, tn_error *err);

#endif
