/* Loading a model: telling its format from its first bytes, and handing it to that importer. */
#include "base/checked.h"
#include "base/error.h"
#include "formats/formats.h"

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
    {tn_onnx_recognize, tn_onnx_import}, /* last, since protobuf has no magic number */
#endif
    {NULL},
};

/* What people give by mistake. */
static const struct {
    size_t offset;
    const char *magic;
    const char *description;
} other_files[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {0, "<!DOCTYPE html", "an HTML page; the download gave a web page instead of the file"},
    {0, "<!doctype html", "an HTML page; the download gave a web page instead of the file"},
    {0, "<html", "an HTML page; the download gave a web page instead of the file"},
    {30, "metadata.json", "a Keras model; convert it to .tflite or .onnx"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras .h5 model; convert it to .tflite or .onnx"},
    {0, "\x80\x02\x8a\x0a", "a PyTorch file; export the model to .onnx"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {8, "WAVE", "a WAV recording"},
    {8, "{\"", "a safetensors file, which holds weights but no graph"},
};

static bool has_text(tn_mapping bytes, size_t offset, const char *text) {
    return tn_range_fits(offset, strlen(text), bytes.size) &&
           memcmp(bytes.data + offset, text, strlen(text)) == 0;
}

/* NULL if it is nothing that we know. */
static const char *describe_other_file(tn_mapping bytes) {
    const size_t first_zip_name = 30, longest_zip_name = 256;
    size_t blanks = 0;
    while (blanks < bytes.size && bytes.data[blanks] && strchr(" \t\r\n", bytes.data[blanks]))
        blanks++;
    for (size_t i = 0; i < TN_LENGTH(other_files); i++)
        if (has_text(bytes, other_files[i].magic[0] == '<' ? blanks : other_files[i].offset,
                     other_files[i].magic))
            return other_files[i].description;
    if (!has_text(bytes, 0, "PK\x03\x04"))
        return NULL;
    for (size_t i = 0; i < longest_zip_name; i++)
        if (has_text(bytes, first_zip_name + i, "/data.pkl"))
            return "a PyTorch file; export the model to .onnx";
    return "a zip archive; unpack it first";
}

static tn_status import(tn_model *model, tn_error *err) {
    const tn_mapping bytes = model->files[0].bytes;
    if (bytes.size == 0)
        return tn_fail(err, TN_ERROR_FORMAT, "is empty");
    for (size_t i = 0; importers[i].recognize; i++)
        if (importers[i].recognize(bytes))
            return importers[i].import(model, err);
    const char *description = TN_BUILD_OS ? describe_other_file(bytes) : NULL;
    if (description)
        return tn_fail(err, TN_ERROR_FORMAT, "is not a model that Tenon reads, but %s",
                       description);
    if (TN_BUILD_TFLITE + TN_BUILD_JSON + TN_BUILD_ONNX < 3)
        return tn_fail(err, TN_ERROR_FORMAT, "is in no format that this build has; see -Dformats");
    return tn_fail(err, TN_ERROR_FORMAT, "is not a TFLite, Circle, ONNX or Tenon JSON model");
}

static tn_status import_path(tn_model *model, const char *path, tn_error *err) {
    char *within = NULL;
    tn_mapping bytes;
#if TN_BUILD_TFLITE && TN_BUILD_JSON
    if (tn_is_folder(path))
        TN_TRY(tn_nnpackage_model_path(model->heap, path, &within, err));
#endif
    tn_status status = tn_model_map_file(model, within ? within : path, &bytes, err);
    if (within)
        tn_context(err, status, "%s", within);
    tn_free(model->heap, within);
    return status == TN_OK ? import(model, err) : status;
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

static tn_status finish(tn_status status, tn_model **model) {
    if (status != TN_OK) {
        tn_model_release(*model);
        *model = NULL;
    }
    return status;
}

tn_status tn_model_load(tn_runtime *runtime, const char *path, tn_model **model, tn_error *err) {
    *model = NULL;
    if (!path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the model's path is NULL");
    TN_TRY(tn_model_create(runtime, model, err));
    return finish(tn_context(err, import_path(*model, path, err), "%s", path), model);
}

tn_status tn_model_load_memory(tn_runtime *runtime, const void *data, size_t size,
                               tn_ownership ownership, tn_model **model, tn_error *err) {
    TN_TRY(tn_model_create(runtime, model, err));
    return finish(tn_context(err, import_memory(*model, data, size, ownership, err), "the model"),
                  model);
}
