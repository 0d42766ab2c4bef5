/* Loading an ONNX or .ort model whose weights come partly from the application. */
#ifndef TENON_ONNX_H
#define TENON_ONNX_H

#include "tenon/model.h"

TN_BEGIN_DECLS

/* Takes the place of each initializer or Constant node of this name, in any graph of the model. The
 * element type and the shape must be those in the file, and strings cannot be replaced. */
typedef struct tn_onnx_weights {
    const char *name;
    tn_dtype dtype;
    tn_shape shape;
    tn_bytes contents;
    bool is_optional; /* otherwise it is an error if the model has no such name */
} tn_onnx_weights;

/* The contents of a file of external data, under the location that the model gives for it. */
typedef struct tn_onnx_file {
    const char *name;
    tn_bytes contents;
} tn_onnx_file;

typedef struct tn_onnx_options {
    size_t size;
    const char *path; /* of the model; if NULL, the model is `contents` */
    tn_bytes contents;
    tn_ownership ownership; /* of all the contents here, but not of the names or the arrays */
    const tn_onnx_weights *weights;
    size_t weight_count;
    const tn_onnx_file *files;
    size_t file_count;
    const char *folder; /* of the external data that is not among `files`; default: the model's */
    /* An input that has an initializer is a constant, unless it is named here. These follow the
     * other inputs, in this order. The metadata lists the choices, as "initializer.I.name". */
    const char *const *fed;
    size_t fed_count;
} tn_onnx_options;

/* Otherwise as tn_model_load or tn_model_load_memory. A model of another format loads too, unless
 * there are `weights` or `fed` names. A trainer saves a model with `weights` or `files` as JSON. */
TN_API tn_status tn_model_load_onnx(tn_runtime *runtime, const tn_onnx_options *options,
                                    tn_model **model, tn_error *err);

TN_END_DECLS

#endif
