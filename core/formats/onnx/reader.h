/* The state of one import, and the parts of it that walk graphs.
 *
 * Failures are kept in the emitter, so functions here return no status: after one they do nothing,
 * and give its placeholder in place of a value. */
#ifndef TENON_ONNX_READER_H
#define TENON_ONNX_READER_H

#include "base/error.h"
#include "base/name_map.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/tensor.h"
#include "ops/emit.h"

typedef struct tn_onnx_node tn_onnx_node;
typedef struct tn_onnx_operator tn_onnx_operator;

typedef struct tn_onnx_domain {
    const char *name;
    const tn_onnx_operator *const *families; /* ends with NULL */
    int newest_opset;
} tn_onnx_domain;

enum {
    TN_ONNX_DEFAULT_DOMAIN = 0,
    TN_ONNX_DOMAINS = 3 + 2 * TN_BUILD_OS /* firmware lacks ai.onnx.ml and training */
};

extern const tn_onnx_domain tn_onnx_domains[TN_ONNX_DOMAINS];

typedef struct tn_onnx_function {
    tn_proto proto;
    bool surveyed;
} tn_onnx_function;

typedef struct tn_onnx_reader {
    tn_emitter e;
    tn_arena scratch; /* lasts until the import ends */
    tn_name_map operators[TN_ONNX_DOMAINS];
    int64_t versions[TN_ONNX_DOMAINS]; /* that the model imports */
    tn_name_map functions;
    tn_name_map data_files;      /* their mappings, by the location that tensors give */
    struct tn_onnx_frame *frame; /* the subgraph being made; NULL in the main graph */
    struct tn_onnx_map *maps;
    uint32_t depth; /* of subgraphs and function calls */
    size_t nodes_read;

} tn_onnx_reader;

/* The names of one graph, or of one call of a function. */
typedef struct tn_onnx_scope {
    tn_onnx_reader *reader;
    struct tn_onnx_scope *outer; /* whose names are visible too */
    const tn_onnx_node *caller;  /* within a function, the node that calls it */
    tn_proto function;           /* and the function */
    tn_proto graph;
    int64_t opset;
    tn_name_map values;
    tn_name_map declarations; /* filled when first needed */
    bool has_declarations;
} tn_onnx_scope;

static inline bool tn_onnx_ok(const tn_onnx_reader *reader) {
    return reader->e.status == TN_OK;
}

/* Zeroed scratch memory; NULL after any failure. */
void *tn_onnx_scratch(tn_onnx_reader *reader, size_t count, size_t item_size);

/* A terminated copy in the model's arena; "" after any failure. */
const char *tn_onnx_string(tn_onnx_reader *reader, tn_proto string);

/* ---- import.c ---- */

/* Imports a ModelProto. If that is not the model's file itself, it must hold no tensor's bytes:
 * external data without a location is then in the model's file. */
tn_status tn_onnx_import_message(tn_model *model, tn_bytes message, const char *format,
                                 tn_error *err);

/* The version of the default domain among a model's or a function's opsets. Fails if it is newer
 * than Tenon knows. */
int64_t tn_onnx_opset(tn_onnx_reader *reader, tn_proto message, uint32_t field, int64_t fallback);

/* What a NodeProto calls. At most one is set. */
typedef struct tn_onnx_callee {
    const tn_onnx_operator *row;
    tn_onnx_function *function;
    const tn_custom_op *custom;
    size_t domain; /* of the row */
} tn_onnx_callee;

tn_onnx_callee tn_onnx_find_callee(tn_onnx_reader *reader, tn_proto node);

/* Writes "Type" for the default domain, and "domain.Type" for the others. */
void tn_onnx_operator_name(tn_proto node, char *name, size_t capacity);

/* ---- metadata.c ---- */

/* Gives the model its metadata, once it has its main graph. */
void tn_onnx_read_metadata(tn_onnx_reader *reader, tn_proto file);

/* ---- maps.c ---- */

/* Says that each row of a value stands for a map with these keys. */
void tn_onnx_note_keys(tn_onnx_reader *reader, const tn_value *rows, const tn_value *keys);

/* An input of the main graph with a map's type. The node that reads it gives it its keys. */
tn_value *tn_onnx_map_input(tn_onnx_reader *reader, const char *name, tn_proto type);
tn_value *tn_onnx_open_map(const tn_onnx_node *n, const tn_value *keys);

/* If the value stands for maps, lists their keys in the metadata of that input or output. */
void tn_onnx_describe_map(tn_onnx_reader *reader, const char *side, size_t index,
                          const tn_value *rows);

/* ---- graph.c ---- */

void tn_onnx_read_main_graph(tn_onnx_reader *reader, tn_proto graph, int64_t opset);

/* Lowers a GraphProto of the node into the emitter's present graph. Fails unless it has exactly
 * this many inputs and outputs. The inputs have the narrow types of the node's last ones, and
 * the node's first outputs get those of the graph's. */
void tn_onnx_inline_graph(tn_onnx_node *n, tn_proto graph, tn_value *const *inputs,
                          size_t input_count, tn_value **outputs, size_t output_count);

/* Absent unless this field of a GraphProto is an initializer. */
tn_proto tn_onnx_initializer_name(tn_proto_field field);

bool tn_onnx_is_bound(const tn_onnx_scope *scope, tn_proto name);

/* Lowers a NodeProto, which is number `index` of its graph or function. */
void tn_onnx_read_node(tn_onnx_scope *scope, tn_proto proto, uint32_t index);

/* ---- order.c ---- */

/* Lowers the nodes in that field of a graph or a function, each after those whose results it reads.
 */
void tn_onnx_read_nodes(tn_onnx_scope *scope, tn_proto message, uint32_t field);

/* ---- constants.c ---- */

/* A TensorProto or a SparseTensorProto as a value of the present graph. */
tn_value *tn_onnx_constant(tn_onnx_reader *reader, tn_proto tensor, const char *name);
tn_value *tn_onnx_sparse_constant(tn_onnx_reader *reader, tn_proto sparse, const char *name);

/* The type of the dense tensor that a SparseTensorProto stands for. */
tn_status tn_onnx_sparse_type(tn_proto sparse, tn_type *type, tn_error *err);

/* Another constant over the bytes of this one from `offset` on, in the present graph. */
tn_value *tn_onnx_view_constant(tn_emitter *e, const tn_value *constant, const tn_type *type,
                                size_t offset);

/* ---- subgraph.c ---- */

/* A value of an enclosing graph, or of the present one, as the present one sees it. */
tn_value *tn_onnx_capture(tn_onnx_reader *reader, tn_value *value);

/* ---- survey.c ---- */

/* If the graph uses operators or types that Tenon lacks, names them all in the emitter's error,
 * in place of the failure that it holds. */
void tn_onnx_explain_unsupported(tn_onnx_reader *reader, tn_proto graph);

#endif
