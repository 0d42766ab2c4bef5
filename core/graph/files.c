#include "graph/files.h"

#include "base/error.h"
#include "base/platform/loan.h"
#include "base/text.h"
#include "graph/spans.h"

typedef struct tn_file_name {
    struct tn_file_name *next;
    size_t length;
    char text[];
} tn_file_name;

static tn_status open_file(tn_model *model, const char *path, tn_error *err) {
    TN_TRY(TN_RESERVE(model->heap, model->files, model->file_count + 1, err));
    tn_model_file file = {.path = tn_arena_string(&model->arena, path, strlen(path), err),
                          .mapped = model->maps_files};
    if (!file.path)
        return TN_ERROR_MEMORY;
    if (TN_BUILD_OS && model->is_single_use &&
        (file.loan = tn_loan_begin(model->heap, path, &file.bytes)))
        file.mapped = true;
    else
        TN_TRY(TN_BUILD_OS && !file.mapped ? tn_kept_file_open(model->heap, &file, err)
                                           : tn_map_file(path, &file.bytes, err));
    model->files[model->file_count++] = file;
    return TN_OK;
}

tn_status tn_model_add_file(tn_model *model, const char *path, tn_bytes name, tn_mapping *bytes,
                            tn_error *err) {
    size_t index = TN_BUILD_OS && model->file_count && !model->files[0].path; /* in memory */
    while (index < model->file_count && strcmp(model->files[index].path, path) != 0)
        index++;
    if (index == model->file_count)
        TN_TRY(open_file(model, path, err));
    tn_model_file *file = &model->files[index];
    *bytes = file->bytes;
    if (name.size == 0)
        return TN_OK;
    tn_file_name *known = tn_arena_alloc(&model->arena, 1, sizeof *known + name.size, err);
    if (!known)
        return TN_ERROR_MEMORY;
    known->next = file->names;
    known->length = name.size;
    memcpy(known->text, name.data, name.size);
    file->names = known;
    return TN_OK;
}

void tn_model_release_files(tn_model *model) {
    for (size_t i = 0; i < model->file_count; i++) {
        if (TN_BUILD_OS && model->files[i].loan)
            tn_loan_end(model->heap, model->files[i].loan);
        if (TN_BUILD_OS && model->files[i].mapped)
            tn_unmap_file(&model->files[i].bytes);
        if (TN_BUILD_OS && model->files[i].kept)
            tn_kept_file_close(model->heap, model->files[i].kept);
    }
    tn_free(model->heap, model->files);
}

size_t tn_model_file_named(const tn_model *model, tn_bytes name) {
    for (size_t i = 1; i < model->file_count; i++)
        for (const tn_file_name *known = model->files[i].names; known; known = known->next)
            if (known->length == name.size && memcmp(known->text, name.data, name.size) == 0)
                return i;
    return 0;
}

static tn_status path_beside(tn_heap *heap, const char *file, tn_bytes name, char **path,
                             tn_error *err) {
    const size_t length = tn_folder_length(file);
    if (!(*path = tn_alloc(heap, length + name.size + 1, 1, err)))
        return TN_ERROR_MEMORY;
    memcpy(*path, file, length);
    memcpy(*path + length, name.data, name.size);
    return TN_OK;
}

const tn_model_file *tn_model_file_at(const tn_model *model, size_t first, const char *path) {
    while (model && model->original)
        model = model->original;
    for (size_t i = first; model && i < model->file_count; i++)
        if (TN_BUILD_OS && model->files[i].path && tn_is_same_file(model->files[i].path, path))
            return &model->files[i];
    return NULL;
}

tn_status tn_model_path_for(const tn_model *model, tn_bytes name, char **path, tn_error *err) {
    char *target;
    TN_TRY(path_beside(model->heap, model->files[0].path, name, path, err));
    if (tn_path_is_taken(*path))
        return TN_OK;
    tn_free(model->heap, *path);
    *path = NULL;
    TN_TRY(tn_resolve_path(model->heap, model->files[0].path, &target, err));
    const tn_status status = path_beside(model->heap, target, name, path, err);
    tn_free(model->heap, target);
    return status;
}
