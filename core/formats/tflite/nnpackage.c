/* An nnpackage: a folder whose metadata/MANIFEST, in JSON, lists its models. */
#include "base/error.h"
#include "base/text.h"
#include "formats/formats.h"

#include <cJSON.h>

static tn_status join_path(tn_heap *heap, const char *folder, const char *name, char **path,
                           tn_error *err) {
    const size_t folder_length = strlen(folder), name_length = strlen(name);
    *path = tn_alloc(heap, folder_length + name_length + 2, 1, err);
    if (!*path)
        return TN_ERROR_MEMORY;
    memcpy(*path, folder, folder_length);
    (*path)[folder_length] = '/';
    memcpy(*path + folder_length + 1, name, name_length + 1);
    return TN_OK;
}

static tn_status find_model(tn_heap *heap, const char *folder, const cJSON *manifest, char **path,
                            tn_error *err) {
    if (!manifest)
        return tn_fail(err, TN_ERROR_FORMAT, "it is not JSON");
    const cJSON *models = cJSON_GetObjectItemCaseSensitive(manifest, "models");
    const char *name =
        cJSON_IsArray(models) ? cJSON_GetStringValue(cJSON_GetArrayItem(models, 0)) : NULL;
    if (!name)
        return tn_fail(err, TN_ERROR_FORMAT, "it lists no model");
    if (cJSON_GetArraySize(cJSON_GetObjectItemCaseSensitive(manifest, "model-connect")) > 0)
        return tn_fail(err, TN_ERROR_UNSUPPORTED,
                       "packages that connect several models are not supported");
    if (!tn_path_stays_inside(name, strlen(name)))
        return tn_fail(err, TN_ERROR_FORMAT, "the model \"%s\" lies outside the package", name);
    return join_path(heap, folder, name, path, err);
}

tn_status tn_nnpackage_model_path(tn_heap *heap, const char *folder, char **path, tn_error *err) {
    char *manifest_path;
    TN_TRY(join_path(heap, folder, "metadata/MANIFEST", &manifest_path, err));
    tn_mapping text;
    tn_status status = tn_map_file(manifest_path, &text, err);
    tn_free(heap, manifest_path);
    if (status != TN_OK)
        return tn_context(err, status, "it is a folder, but no nnpackage: metadata/MANIFEST");
    cJSON *manifest = cJSON_ParseWithLength((const char *)text.data, text.size);
    status = find_model(heap, folder, manifest, path, err);
    cJSON_Delete(manifest);
    tn_unmap_file(&text);
    return tn_context(err, status, "metadata/MANIFEST");
}
