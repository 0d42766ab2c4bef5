/* What a model is made of. An importer or the builder fills one; compiling rewrites a copy. */
#ifndef TENON_GRAPH_MODEL_H
#define TENON_GRAPH_MODEL_H

#include "base/arena.h"
#include "base/blob.h"
#include "base/platform/platform.h"
#include "base/runtime.h"
#include "tenon/model.h"

/* Bytes that constants may point into. That is how a weight finds its place in its file again. */
typedef struct tn_model_file {
    tn_mapping bytes;
    const char *path;           /* NULL for memory */
    struct tn_file_name *names; /* by which the model's own file refers to it */
    struct tn_kept_file *kept;  /* see graph/spans.h; NULL if it is mapped, or memory */
    struct tn_loan *loan;       /* see graph/single_use.h; or NULL */
    bool mapped;
    bool has_own_pages; /* within its mapping, which must not be evicted */
    bool holds_more;    /* than the model takes from it */
} tn_model_file;

struct tn_model {
    atomic_uint references;
    tn_runtime *runtime;
    tn_heap *heap;
    tn_arena arena;     /* graphs, nodes, values, attributes, names */
    tn_blob_pool blobs; /* constants that are not in a file */
    tn_model *original; /* of a copy, which borrows its names, attributes and constants */
    const char *format;
    tn_graph *main;
    tn_graph **graphs; /* all of them */
    tn_signature **signatures;
    tn_value **variables;
    tn_model_file *files; /* the model's own first */
    tn_model_entry **metadata;
    const char **source_operators;
    size_t metadata_count, source_operator_count;
    size_t graph_count, signature_count, variable_count, file_count;
    size_t nodes_made;
    uint64_t work; /* of loading or copying; see graph/allowance.h */
    /* Of weights and files that came from the application, and those themselves while loading. */
    uint64_t given_bytes;
    struct tn_onnx_given *given;
    bool maps_files;
    bool is_single_use, is_used_up; /* see graph/single_use.h */
    tn_bytes training_defaults;     /* a Circle file's CIRCLE_TRAINING metadata */
};

/* An empty model, with no graph yet. */
tn_status tn_model_create(tn_runtime *runtime, tn_model **model, tn_error *err);
tn_model *tn_model_retain(const tn_model *model);

/* A model that may be rewritten, whose main graph is a copy of one of `model`'s graphs. */
tn_status tn_model_copy(const tn_model *model, const tn_graph *graph, tn_model **copy,
                        tn_error *err);

/* The file of this model or its original that holds `data`; NULL if none does. */
const tn_model_file *tn_model_file_of(const tn_model *model, const void *data);

/* Does nothing if this very pointer was added before. The name must be static. */
tn_status tn_model_add_source_operator(tn_model *model, const char *name, tn_error *err);

/* Keeps a file's own keys apart from the names that importers give. */
#define TN_CUSTOM_METADATA "custom."

/* Copies the contents, as an entry whose name is `prefix` and then `name`. */
tn_status tn_model_add_metadata(tn_model *model, const char *prefix, tn_bytes name,
                                tn_bytes contents, tn_error *err);

/* The signature's strings and arrays must live as long as the model. */
tn_status tn_model_add_signature(tn_model *model, const tn_signature *signature, tn_error *err);

/* The name, the quantization and `initial` (NULL for zeros) must live as long as the model. */
tn_status tn_model_add_variable(tn_model *model, const char *name, const tn_type *type,
                                const void *initial, int64_t *index, tn_error *err);

#endif
