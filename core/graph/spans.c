#include "graph/spans.h"

#include "base/error.h"
#include "graph/single_use.h"
#include "graph/value.h"

#include <stdlib.h>

enum {
    WORTH_A_SYSTEM_CALL = 32768,
    MOST_SPANS = 8192, /* in a file; each may take two of the mappings that a process can have */
};

/* Constants that overlap are one span. */
typedef struct tn_span {
    tn_mapping bytes;
    size_t holders;
    uint64_t digest; /* while it is dropped */
    bool stays;      /* something that holds no span reads these bytes */
    bool spent;      /* a compile has had enough of it */
    bool dropped;
} tn_span;

struct tn_kept_file {
    tn_file_snapshot snapshot;
    const char *path;
    tn_mutex *lock; /* of the spans */
    tn_span *spans; /* by address */
    size_t span_count;
};

/* What the storage of a constant in a span contains. */
typedef struct hold {
    const tn_model *copy;
    const tn_kept_file *file;
    tn_span *span;
} hold;

tn_status tn_kept_file_open(tn_heap *heap, tn_model_file *file, tn_error *err) {
    if (!(file->kept = tn_alloc(heap, 1, sizeof *file->kept, err)))
        return TN_ERROR_MEMORY;
    const tn_status status = tn_snapshot_take(file->path, &file->kept->snapshot, err);
    file->bytes = file->kept->snapshot.bytes;
    file->kept->path = file->path;
    if (status != TN_OK)
        tn_free(heap, file->kept);
    return status;
}

void tn_kept_file_close(tn_heap *heap, tn_kept_file *file) {
    tn_snapshot_release(&file->snapshot);
    if (file->lock)
        tn_mutex_destroy(heap, file->lock);
    tn_free(heap, file->spans);
    tn_free(heap, file);
}

static bool contains(tn_mapping bytes, const void *data) {
    return (uintptr_t)data - (uintptr_t)bytes.data < bytes.size;
}

static tn_kept_file *kept_file_of(const tn_model *model, const void *data) {
    const tn_model_file *file = tn_model_file_of(model, data);
    return file ? file->kept : NULL;
}

/* ---- Finding the spans ---- */

static tn_status note_bytes(tn_model *model, const void *data, size_t size, bool stays,
                            tn_error *err) {
    tn_kept_file *file = kept_file_of(model, data);
    if (!size || !file || !file->snapshot.can_drop)
        return TN_OK;
    TN_TRY(TN_RESERVE(model->heap, file->spans, file->span_count + 1, err));
    file->spans[file->span_count++] = (tn_span){{data, size}, .stays = stays};
    return TN_OK;
}

/* Scales, zero points and a variable's first value are read for as long as the model lives. */
static tn_status note_value(tn_model *model, const tn_value *value, bool is_variable,
                            tn_error *err) {
    const tn_quantization *quant = value->quant;
    TN_TRY(note_bytes(model, value->data, tn_value_bytes(value), is_variable, err));
    if (!quant)
        return TN_OK;
    const tn_value points = {{1, {(int64_t)quant->count}}, quant->zero_point_type};
    if (quant->zero_points)
        TN_TRY(note_bytes(model, quant->zero_points, tn_value_bytes(&points), true, err));
    return note_bytes(model, quant->scales, quant->count * sizeof *quant->scales, true, err);
}

static int by_address(const void *first, const void *second) {
    const uint8_t *a = ((const tn_span *)first)->bytes.data;
    const uint8_t *b = ((const tn_span *)second)->bytes.data;
    return (a > b) - (a < b);
}

/* Joins those that overlap, and keeps the ones that may be dropped. */
static void join_spans(tn_kept_file *file) {
    size_t kept = 0;
    qsort(file->spans, file->span_count, sizeof *file->spans, by_address);
    for (size_t i = 0; i < file->span_count && kept < MOST_SPANS;) {
        tn_span joined = file->spans[i++];
        for (; i < file->span_count && contains(joined.bytes, file->spans[i].bytes.data); i++) {
            const tn_mapping next = file->spans[i].bytes;
            const size_t reach = (size_t)(next.data - joined.bytes.data) + next.size;
            joined.bytes.size = reach > joined.bytes.size ? reach : joined.bytes.size;
            joined.stays |= file->spans[i].stays;
        }
        if (!joined.stays && joined.bytes.size >= WORTH_A_SYSTEM_CALL)
            file->spans[kept++] = joined;
    }
    file->span_count = kept;
}

tn_status tn_model_find_spans(tn_model *model, tn_error *err) {
    /* A save replaces the model's own file before the others. */
    if (model->file_count > 1 && model->files[0].kept &&
        !tn_snapshot_is_of(&model->files[0].kept->snapshot, model->files[0].path))
        return tn_fail(err, TN_ERROR_IO, "changed while it was being read");
    for (size_t g = 0; g < model->graph_count; g++)
        for (size_t i = 0; i < model->graphs[g]->value_count; i++)
            TN_TRY(note_value(model, model->graphs[g]->values[i], false, err));
    for (size_t i = 0; i < model->variable_count; i++)
        TN_TRY(note_value(model, model->variables[i], true, err));
    for (size_t i = 0; i < model->file_count; i++) {
        tn_kept_file *file = model->files[i].kept;
        if (file && file->span_count) {
            join_spans(file);
            TN_TRY(tn_mutex_create(model->heap, &file->lock, err));
        }
    }
    return TN_OK;
}

/* ---- Holding them ---- */

static tn_status take_hold(const tn_kept_file *file, tn_span *span, tn_error *err) {
    tn_mutex_lock(file->lock);
    const tn_status status =
        span->dropped ? tn_snapshot_restore(&file->snapshot, span->bytes, span->digest, err)
                      : TN_OK;
    span->dropped = status != TN_OK;
    span->holders += status == TN_OK;
    tn_mutex_unlock(file->lock);
    return tn_context(err, status, "%s", file->path);
}

static void let_go(const tn_kept_file *file, tn_span *span, bool spent) {
    tn_mutex_lock(file->lock);
    span->spent |= spent;
    if (--span->holders == 0 && span->spent)
        span->dropped = tn_snapshot_drop(&file->snapshot, span->bytes, &span->digest);
    tn_mutex_unlock(file->lock);
}

/* A constant that lasted as long as its copy was read in place, and is likely to be again. */
static void end_hold(tn_blob *storage) {
    const hold *held = storage->data;
    let_go(held->file, held->span, atomic_load(&held->copy->references) > 0);
}

static int against_span(const void *data, const void *span) {
    const tn_mapping bytes = ((const tn_span *)span)->bytes;
    return contains(bytes, data) ? 0 : (const uint8_t *)data < bytes.data ? -1 : 1;
}

tn_status tn_constant_hold(tn_model *copy, tn_value *constant, tn_error *err) {
    const tn_kept_file *file = kept_file_of(copy, constant->data);
    tn_span *span = file && file->span_count ? bsearch(constant->data, file->spans,
                                                       file->span_count, sizeof *span, against_span)
                                             : NULL;
    if (!span)
        return TN_OK;
    constant->storage = tn_blob_create(&copy->blobs, sizeof(hold), err);
    if (!constant->storage)
        return TN_ERROR_MEMORY;
    TN_TRY(take_hold(file, span, err));
    *(hold *)constant->storage->data = (hold){copy, file, span};
    constant->storage->on_release = end_hold;
    return TN_OK;
}

static void let_go_of_first(const tn_model *model, size_t count) {
    for (size_t f = 0; f < model->file_count; f++) {
        const tn_kept_file *file = model->files[f].kept;
        for (size_t i = 0; count && file && i < file->span_count; i++, count--)
            let_go(file, &file->spans[i], false);
    }
}

tn_status tn_model_hold_files(const tn_model *model, tn_error *err) {
    size_t held = 0;
    TN_TRY(tn_model_check_unused(model, err));
    for (size_t f = 0; f < model->file_count; f++) {
        const tn_kept_file *file = model->files[f].kept;
        for (size_t i = 0; file && i < file->span_count; i++, held++) {
            const tn_status status = take_hold(file, &file->spans[i], err);
            if (status != TN_OK) {
                let_go_of_first(model, held);
                return status;
            }
        }
    }
    return TN_OK;
}

void tn_model_let_go_of_files(const tn_model *model) {
    let_go_of_first(model, SIZE_MAX);
}
