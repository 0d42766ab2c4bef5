/* Writes a trained model back. A TFLite, Circle or ONNX file keeps every byte but its weights'. */
#include "train/onnx_data.h"
#include "train/trainer.h"

bool tn_saves_in_place(const tn_model *model) {
    return strcmp(model->format, "json") != 0 && strcmp(model->format, "builder") != 0;
}

/* ---- In place ---- */

/* The first weight whose bytes lie from `from` up to `end`; NULL if there is none. */
static const tn_trained *next_weight(const tn_trainer *t, uintptr_t from, uintptr_t end) {
    const tn_trained *next = NULL;
    for (const tn_trained *weight = t->weights; weight < t->weights + t->weight_count; weight++) {
        if ((uintptr_t)weight->original >= from && (uintptr_t)weight->original < end) {
            next = weight;
            end = (uintptr_t)weight->original;
        }
    }
    return next;
}

/* Writes pieces of the model's files, with the trained weights in the place of the old. Each old
 * weight must lie within a piece, and in one only. */
static tn_status write_with_weights(const tn_trainer *t, const char *path, const tn_bytes *pieces,
                                    size_t count, tn_error *err) {
    tn_bytes *spliced = tn_alloc(t->heap, count + 2 * t->weight_count, sizeof *spliced, err);
    if (!spliced)
        return TN_ERROR_MEMORY;
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        const char *from = pieces[i].data, *end = from + pieces[i].size;
        for (const tn_trained *weight;
             (weight = next_weight(t, (uintptr_t)from, (uintptr_t)end));) {
            spliced[made++] = (tn_bytes){from, (size_t)((const char *)weight->original - from)};
            spliced[made++] = (tn_bytes){weight->shown.values, weight->count * sizeof(float)};
            from = (const char *)weight->original + weight->count * sizeof(float);
        }
        spliced[made++] = (tn_bytes){from, (size_t)(end - from)};
    }
    const tn_status status = tn_write_file(t->heap, path, spliced, made, err);
    tn_free(t->heap, spliced);
    return status;
}

static tn_status write_file(const tn_trainer *t, size_t index, const char *path, tn_error *err) {
    const tn_mapping *file = &t->model->files[index].bytes;
    return write_with_weights(t, path, &(tn_bytes){file->data, file->size}, 1, err);
}

static tn_status write_onnx_with_data(const tn_trainer *t, const char *path, tn_error *err) {
    tn_arena arena = {t->heap};
    tn_bytes *pieces;
    size_t count;
    tn_status status = tn_onnx_relocate_data(t->model, path, &arena, &pieces, &count, err);
    for (size_t i = 1; status == TN_OK && i < t->model->file_count; i++) {
        const char *data_path = tn_onnx_data_path(&arena, path, i, err);
        status = data_path ? write_file(t, i, data_path, err) : TN_ERROR_MEMORY;
    }
    if (status == TN_OK)
        status = write_with_weights(t, path, pieces, count, err);
    tn_free(t->heap, pieces);
    tn_arena_clear(&arena);
    return status;
}

/* ---- As JSON ---- */

static tn_status save_copy(const tn_trainer *t, tn_model *copy, const char *path, tn_error *err) {
    for (size_t i = 0; i < t->model->signature_count; i++) {
        tn_signature signature = *t->model->signatures[i];
        tn_graph *graph = copy->main;
        if (signature.graph != t->model->main)
            TN_TRY(tn_graph_copy(copy, signature.graph, &graph, err));
        signature.graph = graph;
        TN_TRY(tn_model_add_signature(copy, &signature, err));
    }
    for (size_t g = 0; g < copy->graph_count; g++) {
        for (uint32_t i = 0; i < copy->graphs[g]->value_count; i++) {
            tn_value *value = copy->graphs[g]->values[i];
            const tn_trained *weight = tn_weight_of(t, value);
            value->data = weight ? t->values + weight->offset : value->data;
        }
    }
    return tn_model_save(copy, path, err);
}

tn_status tn_trainer_save(const tn_trainer *trainer, const char *path, tn_error *err) {
    const tn_model *model = trainer->model;
    if (!path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the path is NULL");
    if (tn_saves_in_place(model))
        return model->file_count > 1 ? write_onnx_with_data(trainer, path, err)
                                     : write_file(trainer, 0, path, err);
    tn_model *copy;
    TN_TRY(tn_model_copy(model, model->main, &copy, err));
    const tn_status status = save_copy(trainer, copy, path, err);
    tn_model_release(copy);
    return status;
}
