/* Loading a model: telling its format from its first bytes, and handing it to that importer. */
#include "base/error.h"
#include "base/text.h"
#include "formats/formats.h"
#include "formats/onnx/given.h"
#include "formats/tensor/other_file.h"
#include "graph/files.h"
#include "graph/spans.h"

#ifdef TN_WITHOUT_LANGUAGE
#define READS_LANGUAGE_MODELS 0
#else
#define READS_LANGUAGE_MODELS (TN_BUILD_OS && TN_BUILD_JSON)
#endif

#if READS_LANGUAGE_MODELS
static const tn_language_options language_defaults = {sizeof language_defaults};
#endif

static const struct {
    bool (*recognize)(tn_mapping bytes);
    tn_status (*import)(tn_model *model, tn_error *err);
} importers[] = {
#if TN_BUILD_TFLITE
    {tn_tflite_recognize, tn_tflite_import},
#endif
#if TN_BUILD_JSON
    {tn_json_recognize, tn_json_import},
#endif
#if TN_BUILD_ONNX
    {tn_ort_recognize, tn_ort_import},
    {tn_onnx_recognize, tn_onnx_import}, /* last, since protobuf has no magic number */
#endif
    {NULL},
};

static tn_status refuse(const char *description, tn_error *err) {
    return tn_fail(err, TN_ERROR_FORMAT, "is not a model that Tenon reads, but %s", description);
}

static tn_status import(tn_model *model, tn_error *err) {
    const tn_mapping bytes = model->files[0].bytes;
    if (bytes.size == 0)
        return tn_fail(err, TN_ERROR_FORMAT, "is empty");
#if READS_LANGUAGE_MODELS
    if (tn_gguf_recognize(bytes))
        return tn_gguf_import(model, &language_defaults, err);
#endif
    for (size_t i = 0; importers[i].recognize; i++)
        if (importers[i].recognize(bytes))
            return importers[i].import(model, err);
    const char *description = TN_BUILD_OS ? tn_describe_other_file(bytes) : NULL;
    if (description)
        return refuse(description, err);
    if (TN_BUILD_TFLITE + TN_BUILD_JSON + TN_BUILD_ONNX < 3)
        return tn_fail(err, TN_ERROR_FORMAT, "is in no format that this build has; see -Dformats");
    return tn_fail(err, TN_ERROR_FORMAT, "is not a TFLite, Circle, ONNX or Tenon JSON model");
}

static tn_status import_memory(tn_model *model, const void *data, size_t size,
                               tn_ownership ownership, tn_error *err) {
    if (size && !data)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the model's data is NULL");
    if (ownership == TN_COPY && !(data = tn_arena_copy(&model->arena, data, size, err)))
        return TN_ERROR_MEMORY;
    TN_TRY(TN_RESERVE(model->heap, model->files, 1, err));
    model->files[model->file_count++] = (tn_model_file){{data, size}};
    return import(model, err);
}

#if READS_LANGUAGE_MODELS
static bool find_within(const char *folder, const char *name, char path[TN_PATH_ROOM]) {
    return tn_format(path, TN_PATH_ROOM, "%s/%s", folder, name) < TN_PATH_ROOM &&
           tn_path_is_taken(path);
}

static bool is_language_folder(const char *path) {
    char within[TN_PATH_ROOM];
    return find_within(path, "model.gguf", within) || find_within(path, "config.json", within);
}

static tn_status import_language(tn_model *model, const char *path,
                                 const tn_language_options *options, tn_error *err) {
    char within[TN_PATH_ROOM];
    const bool is_folder = tn_is_folder(path);
    const bool is_gguf = !is_folder || find_within(path, "model.gguf", within);
    if (!is_gguf && !find_within(path, "config.json", within))
        return tn_fail(err, TN_ERROR_FORMAT, "is a folder with no config.json");
    tn_mapping bytes;
    TN_TRY(tn_model_add_file(model, is_folder ? within : path, (tn_bytes){0}, &bytes, err));
    TN_TRY((is_gguf ? tn_gguf_import : tn_hugging_face_import)(model, options, err));
    return model->maps_files ? TN_OK : tn_model_find_spans(model, err);
}
#endif

static tn_status import_path(tn_model *model, const char *path, tn_error *err) {
#if READS_LANGUAGE_MODELS
    if (is_language_folder(path))
        return import_language(model, path, &language_defaults, err);
#endif
#if TN_BUILD_TFLITE && TN_BUILD_OS
    if (tn_bundle_path_length(path)) {
        tn_bytes member;
        TN_TRY(tn_bundle_read(model, path, &member, err));
        return import_memory(model, member.data, member.size, TN_BORROW, err);
    }
#endif

    char *within = NULL;
    tn_mapping bytes;
#if TN_BUILD_TFLITE && TN_BUILD_JSON
    if (tn_is_folder(path))
        TN_TRY(tn_nnpackage_model_path(model->heap, path, &within, err));
#endif
    tn_status status = tn_model_add_file(model, within ? within : path, (tn_bytes){0}, &bytes, err);
    if (within)
        tn_context(err, status, "%s", within);
    tn_free(model->heap, within);
    TN_TRY(status);
    TN_TRY(import(model, err));
    return TN_BUILD_OS && !model->maps_files ? tn_model_find_spans(model, err) : TN_OK;
}

/* Its graph file starts as an ONNX model does, so only the name tells it. */
static bool is_saved_model(const char *path) {
    static const char graph[] = "saved_model.pb";
    char within[4096];
    tn_error unwanted;
    tn_mapping bytes;
    if (!tn_is_folder(path))
        return strcmp(path + tn_folder_length(path), graph) == 0;
    if (tn_format(within, sizeof within, "%s/%s", path, graph) >= sizeof within ||
        tn_map_file(within, &bytes, &unwanted) != TN_OK)
        return false;
    tn_unmap_file(&bytes);
    return true;
}

static tn_status finish(tn_status status, tn_model **model) {
    if (status != TN_OK) {
        tn_model_release(*model);
        *model = NULL;
    }
    return status;
}

static tn_status load_path(tn_model *model, const char *path, tn_error *err) {
    tn_status status = import_path(model, path, err);
    if (TN_BUILD_OS && (status == TN_ERROR_FORMAT || (status != TN_OK && tn_is_folder(path))) &&
        is_saved_model(path))
        status = refuse("a TensorFlow SavedModel; convert it to .tflite or .onnx", err);
    return tn_context(err, status, "%s", path);
}

static tn_status load(tn_runtime *runtime, const char *path, bool maps_files, tn_model **model,
                      tn_error *err) {
    *model = NULL;
    if (!path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the model's path is NULL");
    TN_TRY(tn_model_create(runtime, model, err));
    (*model)->maps_files = maps_files;
    return finish(load_path(*model, path, err), model);
}

tn_status tn_model_load(tn_runtime *runtime, const char *path, tn_model **model, tn_error *err) {
    return load(runtime, path, false, model, err);
}

tn_status tn_model_load_mapped(tn_runtime *runtime, const char *path, tn_model **model,
                               tn_error *err) {
    return load(runtime, path, true, model, err);
}

tn_status tn_model_list_bundle(const char *path, void (*visit)(void *context, const char *name),
                               void *context, tn_error *err) {
    if (!path || !visit)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the path or the function to visit with is NULL");
#if TN_BUILD_TFLITE && TN_BUILD_OS
    const size_t length = tn_bundle_path_length(path);
    if (length && !path[length])
        return tn_context(err, tn_bundle_list(path, visit, context, err), "%s", path);
#endif
    (void)context;
    return TN_OK;
}

#if READS_LANGUAGE_MODELS
tn_status tn_model_load_language(tn_runtime *runtime, const char *path,
                                 const tn_language_options *options, tn_model **model,
                                 tn_error *err) {
    tn_language_options chosen;
    *model = NULL;
    if (!path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the model's path is NULL");
    TN_TRY(tn_read_options(&chosen, sizeof chosen, options, err));
    TN_TRY(tn_model_create(runtime, model, err));
    /* Weights that are rounded leave the file, so a snapshot of it would only take room. */
    (*model)->maps_files = chosen.mapped || chosen.quantize;
    (*model)->is_single_use = chosen.single_use && (!chosen.mapped || chosen.quantize);
    return finish(tn_context(err, import_language(*model, path, &chosen, err), "%s", path), model);
}
#endif

tn_status tn_model_load_memory(tn_runtime *runtime, const void *data, size_t size,
                               tn_ownership ownership, tn_model **model, tn_error *err) {
    TN_TRY(tn_model_create(runtime, model, err));
    return finish(tn_context(err, import_memory(*model, data, size, ownership, err), "the model"),
                  model);
}

#if TN_BUILD_OS
tn_status tn_model_load_onnx(tn_runtime *runtime, const tn_onnx_options *options, tn_model **model,
                             tn_error *err) {
    tn_onnx_given given;
    const tn_onnx_options *chosen = &given.options;
    *model = NULL;
    TN_TRY(tn_read_options(&given.options, sizeof given.options, options, err));
    TN_TRY(tn_model_create(runtime, model, err));
    tn_status status = TN_BUILD_ONNX ? tn_onnx_given_begin(*model, &given, err) : TN_OK;
    if (status == TN_OK)
        status = chosen->path
                     ? load_path(*model, chosen->path, err)
                     : tn_context(err,
                                  import_memory(*model, chosen->contents.data,
                                                chosen->contents.size, chosen->ownership, err),
                                  "the model");
    return finish(TN_BUILD_ONNX ? tn_onnx_given_end(*model, status, err) : status, model);
}
#endif
