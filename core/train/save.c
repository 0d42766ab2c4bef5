/* Writes a trained model back. A TFLite, Circle or ONNX file keeps every byte but its weights'. */
#include "base/text.h"
#include "formats/sidecars.h"
#include "train/onnx_data.h"
#include "train/trainer.h"

bool tn_saves_in_place(const tn_model *model) {
    return strcmp(model->format, "json") != 0 && strcmp(model->format, "builder") != 0 &&
           model->given_bytes == 0;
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

typedef struct writer {
    const tn_trainer *t;
    tn_arena arena;
} writer;

/* Gives pieces of the model's files, with the trained weights in the place of the old. Each old
 * weight must lie within a piece, and in one only. */
static tn_status splice(writer *w, const tn_bytes *pieces, size_t count, tn_pieces *contents,
                        tn_error *err) {
    const tn_trainer *t = w->t;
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
    *contents = (tn_pieces){tn_arena_copy(&w->arena, spliced, made * sizeof *spliced, err), made};
    tn_free(t->heap, spliced);
    return contents->items ? TN_OK : TN_ERROR_MEMORY;
}

static tn_status splice_file(writer *w, size_t index, tn_pieces *contents, tn_error *err) {
    const tn_mapping *file = &w->t->model->files[index].bytes;
    return splice(w, &(tn_bytes){file->data, file->size}, 1, contents, err);
}

static tn_status spell_own_file(void *context, const char *const *names, tn_pieces *contents,
                                tn_error *err) {
    writer *w = context;
    tn_bytes *pieces;
    size_t count;
    if (w->t->model->file_count == 1)
        return splice_file(w, 0, contents, err);
    tn_status status = tn_onnx_relocate_data(w->t->model, names, &w->arena, &pieces, &count, err);
    if (status == TN_OK)
        status = splice(w, pieces, count, contents, err);
    tn_free(w->t->heap, pieces);
    return status;
}

/* An ONNX model's external data goes to "m.onnx.data", "m.onnx.data2" and so on. */
static tn_status save_in_place(writer *w, const char *path, tn_error *err) {
    const size_t count = w->t->model->file_count - 1, room = 32;
    tn_sidecar *sidecars = tn_arena_alloc(&w->arena, count, sizeof *sidecars, err);
    if (!sidecars)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        char *extension = tn_arena_alloc(&w->arena, room, 1, err);
        if (!extension)
            return TN_ERROR_MEMORY;
        tn_format(extension, room, i ? ".data%zu" : ".data", i + 1);
        sidecars[i].extension = extension;
        TN_TRY(splice_file(w, i + 1, &sidecars[i].contents, err));
    }
    const tn_file_set set = {sidecars, count, NULL, spell_own_file, w};
    return tn_write_file_set(w->t->model, path, &set, err);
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
    if (tn_saves_in_place(model)) {
        writer w = {trainer, {trainer->heap}};
        const tn_status status = save_in_place(&w, path, err);
        tn_arena_clear(&w.arena);
        return status;
    }
    tn_model *copy;
    TN_TRY(tn_model_copy(model, model->main, &copy, err));
    const tn_status status = save_copy(trainer, copy, path, err);
    tn_model_release(copy);
    return status;
}
