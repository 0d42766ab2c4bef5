/* A model: graphs, signatures, variables and constants. It is immutable, and threads may share it.
 */
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include "tenon/graph.h"

TN_BEGIN_DECLS

/* Loads a .tflite, .circle, .onnx, .ort, .gguf or Tenon JSON file, told apart by their contents, an
 * nnpackage folder, or a Hugging Face folder with config.json and safetensors. language.h has
 * settings for language models. If operators are unsupported, the error names them all.
 *
 * The file is read, and nothing that is compiled from the model depends on it. Weights that a
 * compile has packed are not kept twice, though: a later compile, save or trainer reads them again,
 * as does reading their `data`. If the file has been written over by then, the first three fail
 * with TN_ERROR_IO. Deleting the file, or renaming another over it, does no harm. */
TN_API tn_status tn_model_load(tn_runtime *runtime, const char *path, tn_model **model,
                               tn_error *err);

/* The same, but maps the files, so only the parts in use take memory, and processes share them. The
 * files must not change while the model or anything compiled from it lives. */
TN_API tn_status tn_model_load_mapped(tn_runtime *runtime, const char *path, tn_model **model,
                                      tn_error *err);

/* Tells `visit` the name of each model in a MediaPipe .task bundle, and of none if the path is
 * anything else. A name lasts until `visit` returns. The bundle's path, a slash and that name load
 * the model. */
TN_API tn_status tn_model_list_bundle(const char *path,
                                      void (*visit)(void *context, const char *name), void *context,
                                      tn_error *err);

typedef enum tn_ownership {
    TN_BORROW = 0, /* the bytes stay as they are while the model or anything made from it lives */
    TN_COPY = 1,
} tn_ownership;

/* Loads a model from memory. One that refers to other files is refused. */
TN_API tn_status tn_model_load_memory(tn_runtime *runtime, const void *data, size_t size,
                                      tn_ownership ownership, tn_model **model, tn_error *err);

TN_API void tn_model_release(tn_model *model);

/* Writes the model in Tenon's JSON form. Large constants go beside it, with the extension
 * .safetensors, and with a number before that if the name is an unrelated file's. The two are
 * replaced together, with the promises of tn_save_bytes. */
TN_API tn_status tn_model_save(const tn_model *model, const char *path, tn_error *err);

/* "tflite", "circle", "onnx", "ort", "gguf", "safetensors", "json" or "builder". */
TN_API const char *tn_model_format(const tn_model *model);

/* The kinds of TFLite or Circle operator that the file held, such as "CONV_2D"; NULL beyond the
 * last, and for other formats. */
TN_API const char *tn_model_source_operator(const tn_model *model, size_t index);

/* The graph that runs when no signature is asked for. */
TN_API const tn_graph *tn_model_graph(const tn_model *model);

/* A named way into a model. The names are in the order of the graph's inputs and outputs. */
typedef struct tn_signature {
    const char *key;
    const tn_graph *graph;
    const char *const *input_names;
    const char *const *output_names;
} tn_signature;

/* These two give NULL beyond the last. */
TN_API const tn_signature *tn_model_signature(const tn_model *model, size_t index);
/* A variable has a name and a type. Its `data` is its first value, or NULL for zeros. */
TN_API const tn_value *tn_model_variable(const tn_model *model, size_t index);

/* A named piece of a model's description, which has no part in running it. It lasts as long as the
 * model. A zero byte follows the `size` bytes, so an entry that is text is also a C string. */
typedef struct tn_model_entry {
    const char *name;
    const char *data;
    size_t size;
} tn_model_entry;

/* NULL beyond the last. docs/c-api.md lists the names, such as "producer", "input.0.mean" and, for
 * the file's own key KEY, "custom.KEY". A build without an operating system keeps none. */
TN_API const tn_model_entry *tn_model_metadata(const tn_model *model, size_t index);
/* The first entry of this name; NULL if there is none. */
TN_API const tn_model_entry *tn_model_find_metadata(const tn_model *model, const char *name);

TN_END_DECLS

#endif
