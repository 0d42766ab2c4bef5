/* What the application gives in place of parts of an ONNX file; see tenon/onnx.h. Only a build with
 * an operating system has these functions. */
#ifndef TENON_ONNX_GIVEN_H
#define TENON_ONNX_GIVEN_H

#include "formats/onnx/reader.h"
#include "tenon/onnx.h"

/* A model points to one while it is loaded by tn_model_load_onnx. */
typedef struct tn_onnx_given {
    tn_onnx_options options;
    bool *was_found; /* for each of the weights */
} tn_onnx_given;

/* These two come before and after the import. The second takes its status, and gives the load's. */
tn_status tn_onnx_given_begin(tn_model *model, tn_onnx_given *given, tn_error *err);
tn_status tn_onnx_given_end(tn_model *model, tn_status status, tn_error *err);

/* The weights for an initializer or a Constant node of this name; NULL if there are none. */
const tn_onnx_weights *tn_onnx_find_weights(tn_onnx_reader *reader, tn_proto name);

/* Fails unless the weights have the type that the file has for them. */
tn_value *tn_onnx_given_constant(tn_onnx_reader *reader, const tn_onnx_weights *weights,
                                 const tn_type *declared);

/* Whether the file at this location was given. After a failure, too. */
bool tn_onnx_given_file(tn_onnx_reader *reader, tn_proto location, tn_mapping *bytes);

#endif
