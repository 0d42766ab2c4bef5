#include "graph/model.h"

#include "base/error.h"
#include "graph/files.h"
#include "graph/graph.h"
#include "graph/single_use.h"
#include "graph/value.h"

tn_status tn_model_create(tn_runtime *runtime, tn_model **model, tn_error *err) {
    tn_heap *heap = &runtime->heap;
    *model = tn_alloc(heap, 1, sizeof **model, err);
    if (!*model)
        return TN_ERROR_MEMORY;
    atomic_init(&(*model)->references, 1);
    (*model)->runtime = tn_runtime_retain(runtime);
    (*model)->heap = (*model)->arena.heap = (*model)->blobs.heap = heap;
    return TN_OK;
}

tn_model *tn_model_retain(const tn_model *model) {
    tn_model *shared = (tn_model *)model;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

static void release_graph(tn_heap *heap, tn_graph *graph) {
    for (size_t i = 0; i < graph->value_count; i++)
        tn_blob_release(graph->values[i]->storage);
    tn_free(heap, graph->nodes);
    tn_free(heap, graph->values);
    tn_free(heap, graph->inputs);
    tn_free(heap, graph->outputs);
}

void tn_model_release(tn_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) != 1)
        return;
    tn_runtime *runtime = model->runtime;
    tn_heap *heap = model->heap;
    for (size_t i = 0; i < model->graph_count; i++)
        release_graph(heap, model->graphs[i]);
    tn_model_release_files(model);
    tn_free(heap, model->graphs);
    tn_free(heap, model->metadata);
    tn_free(heap, model->source_operators);
    tn_free(heap, model->signatures);
    tn_free(heap, model->variables);
    tn_arena_clear(&model->arena);
    tn_model_release(model->original);
    tn_free(heap, model);
    tn_runtime_release(runtime);
}

tn_status tn_model_copy(const tn_model *model, const tn_graph *graph, tn_model **copy,
                        tn_error *err) {
    if (TN_BUILD_OS)
        TN_TRY(tn_model_check_unused(model, err));
    TN_TRY(tn_model_create(model->runtime, copy, err));
    tn_model *made = *copy;
    made->original = tn_model_retain(model);
    made->format = model->format;
    tn_status status = TN_RESERVE(made->heap, made->variables, model->variable_count, err);
    for (size_t i = 0; status == TN_OK && i < model->variable_count; i++)
        made->variables[made->variable_count++] = model->variables[i];
    if (status == TN_OK)
        status = tn_graph_copy(made, graph, &made->main, err);
    if (status != TN_OK) {
        tn_model_release(made);
        *copy = NULL;
    }
    return status;
}

const tn_model_file *tn_model_file_of(const tn_model *model, const void *data) {
    for (; model; model = model->original)
        for (size_t i = 0; i < model->file_count; i++)
            if ((uintptr_t)data - (uintptr_t)model->files[i].bytes.data <
                model->files[i].bytes.size)
                return &model->files[i];
    return NULL;
}

tn_status tn_model_add_source_operator(tn_model *model, const char *name, tn_error *err) {
    for (size_t i = 0; i < model->source_operator_count; i++)
        if (model->source_operators[i] == name)
            return TN_OK;
    TN_TRY(TN_RESERVE(model->heap, model->source_operators, model->source_operator_count + 1, err));
    model->source_operators[model->source_operator_count++] = name;
    return TN_OK;
}

const char *tn_model_source_operator(const tn_model *model, size_t index) {
    return index < model->source_operator_count ? model->source_operators[index] : NULL;
}

tn_status tn_model_add_metadata(tn_model *model, const char *prefix, tn_bytes name,
                                tn_bytes contents, tn_error *err) {
    TN_TRY(TN_RESERVE(model->heap, model->metadata, model->metadata_count + 1, err));
    const size_t prefix_length = strlen(prefix);
    char *whole_name = tn_arena_alloc(&model->arena, prefix_length + name.size + 1, 1, err);
    const char *data =
        tn_arena_string(&model->arena, contents.size ? contents.data : "", contents.size, err);
    tn_model_entry *entry = tn_arena_alloc(&model->arena, 1, sizeof *entry, err);
    if (!whole_name || !data || !entry)
        return TN_ERROR_MEMORY;
    memcpy(whole_name, prefix, prefix_length + 1);
    memcpy(whole_name + prefix_length, name.size ? name.data : "", name.size);
    *entry = (tn_model_entry){whole_name, data, contents.size};
    model->metadata[model->metadata_count++] = entry;
    return TN_OK;
}

const tn_model_entry *tn_model_metadata(const tn_model *model, size_t index) {
    return index < model->metadata_count ? model->metadata[index] : NULL;
}

const tn_model_entry *tn_model_find_metadata(const tn_model *model, const char *name) {
    for (size_t i = 0; name && i < model->metadata_count; i++)
        if (strcmp(model->metadata[i]->name, name) == 0)
            return model->metadata[i];
    return NULL;
}

tn_status tn_model_add_signature(tn_model *model, const tn_signature *signature, tn_error *err) {
    TN_TRY(TN_RESERVE(model->heap, model->signatures, model->signature_count + 1, err));
    tn_signature *kept = tn_arena_copy(&model->arena, signature, sizeof *signature, err);
    if (!kept)
        return TN_ERROR_MEMORY;
    model->signatures[model->signature_count++] = kept;
    return TN_OK;
}

tn_status tn_model_add_variable(tn_model *model, const char *name, const tn_type *type,
                                const void *initial, int64_t *index, tn_error *err) {
    name = name ? name : "";
    TN_TRY(tn_context(err, tn_variable_type_check(type, TN_ERROR_MODEL, err), "variable \"%s\"",
                      name));
    if (type->kind != TN_KIND_TENSOR || (initial && tn_shape_count(&type->shape) < 0))
        return tn_fail(
            err, TN_ERROR_MODEL,
            "variable \"%s\" must be a tensor, with a full shape if it has a first value", name);
    TN_TRY(TN_RESERVE(model->heap, model->variables, model->variable_count + 1, err));
    tn_value *variable = tn_arena_alloc(&model->arena, 1, sizeof *variable, err);
    if (!variable)
        return TN_ERROR_MEMORY;
    *variable = (tn_value){.shape = type->shape,
                           .dtype = type->dtype,
                           .quant = type->quant,
                           .id = (uint32_t)model->variable_count,
                           .data = (void *)initial,
                           .name = name};
    *index = (int64_t)model->variable_count;
    model->variables[model->variable_count++] = variable;
    return TN_OK;
}

const char *tn_model_format(const tn_model *model) {
    return model->format;
}

const tn_graph *tn_model_graph(const tn_model *model) {
    return model->main;
}

const tn_signature *tn_model_signature(const tn_model *model, size_t index) {
    return index < model->signature_count ? model->signatures[index] : NULL;
}

const tn_value *tn_model_variable(const tn_model *model, size_t index) {
    return index < model->variable_count ? model->variables[index] : NULL;
}
