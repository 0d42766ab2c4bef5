/* The importers. Each fills an empty model from `model->files[0]`, trusting none of its bytes, and
 * sets `main` and `format`. The caller adds the file's name to an error, and releases the model. */
#ifndef TENON_FORMATS_FORMATS_H
#define TENON_FORMATS_FORMATS_H

#include "graph/model.h"
#include "tenon/language.h"

/* TFLite and Circle. */
bool tn_tflite_recognize(tn_mapping bytes);
tn_status tn_tflite_import(tn_model *model, tn_error *err);

bool tn_onnx_recognize(tn_mapping bytes);
tn_status tn_onnx_import(tn_model *model, tn_error *err);

/* ONNX Runtime's .ort files. */
bool tn_ort_recognize(tn_mapping bytes);
tn_status tn_ort_import(tn_model *model, tn_error *err);

bool tn_json_recognize(tn_mapping bytes);
tn_status tn_json_import(tn_model *model, tn_error *err);

/* Language models. A Hugging Face model's first file is its config.json. */
bool tn_gguf_recognize(tn_mapping bytes);
tn_status tn_gguf_import(tn_model *model, const tn_language_options *options, tn_error *err);
tn_status tn_hugging_face_import(tn_model *model, const tn_language_options *options,
                                 tn_error *err);

/* The path of the model in an nnpackage folder, on the heap. */
tn_status tn_nnpackage_model_path(tn_heap *heap, const char *folder, char **path, tn_error *err);

/* The length of the start of a path that names a MediaPipe bundle; 0 if none does. */
size_t tn_bundle_path_length(const char *path);

/* As tn_model_list_bundle, for a path that is a bundle's own. */
tn_status tn_bundle_list(const char *path, void (*visit)(void *context, const char *name),
                         void *context, tn_error *err);

/* Copies the model that the rest of such a path names, or the only one, into the model's arena. */
tn_status tn_bundle_read(tn_model *model, const char *path, tn_bytes *bytes, tn_error *err);

/* Reads the contents of an ONNX .pb file into a new tensor. */
tn_status tn_onnx_read_tensor(tn_runtime *runtime, tn_mapping bytes, tn_kind kind,
                              tn_tensor **tensor, tn_error *err);

#endif
