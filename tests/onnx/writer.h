/* Writes small ONNX files. Each function gives protobuf fields, which JOIN puts together, and
 * everything lasts until the test ends. Tensors and types are text, as in support/models.h. */
#ifndef TENON_TESTS_ONNX_WRITER_H
#define TENON_TESTS_ONNX_WRITER_H

#include "formats/onnx/schema.h"
#include "support/models.h"

typedef tn_bytes fields;

#define NO_FIELDS ((fields){"", 0})

fields join(const fields *parts, size_t count);
#define JOIN(...) join((const fields[]){__VA_ARGS__}, TN_LENGTH(((const fields[]){__VA_ARGS__})))

fields varint(uint64_t number);
fields number_field(uint32_t field, int64_t number);
fields child_field(uint32_t field, fields contents);
fields text_field(uint32_t field, const char *text);

/* A TensorProto's type and dimensions, and the same with its raw data. */
fields tensor_header(const char *type);
fields tensor_proto(const char *tensor);

/* ---- The fields of a graph ---- */

fields input(const char *name, const char *type);
fields declared(uint32_t field, const char *name, const char *type);
fields outputs(const char *names);
fields initializer(const char *name, fields tensor);

/* A NodeProto from words: "y z = Op a _ b axis=1 alpha=0.5 pads=1,2, mode=edge to=@type". `_` is an
 * absent operand, a list has a comma, `@` refers to a function's attribute, and "domain:Op" names a
 * domain. */
fields node_proto(const char *text);
fields node(const char *text);
fields node_with(const char *text, fields attributes);
fields graph_attribute(const char *name, fields graph);

/* ---- Models ---- */

fields model_file(int opset, fields graph);

/* For the domain "local". */
fields function(const char *name, const char *input_names, const char *output_names, fields rest);

/* The model is kept until the test ends. */
tn_status try_load(fields file, tn_model **model);
tn_executable *compile_file(fields file, const char *backend);

#endif
