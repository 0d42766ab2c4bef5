/* Checkpoints, version 1: a safetensors file.
 *
 *     metadata    "format" and "version"; "optimizer"; "model", a hash of the model's file; and
 *                 "checksum", a hash of the tensors
 *     "position"  u64[6]: steps, complete epochs, the epoch's rows so far and in all, the seed,
 *                 and whether the rows keep their order
 *     "metrics"   f64[2 * epochs + 1, 5]: each epoch's training and validation, then the epoch
 *                 under way, as rows, loss, accuracy, MSE and MAE
 *     "weight/NAME", "moment1/NAME", "moment2/NAME"   f32, for each weight that trains
 *
 * In NAME, '_' replaces what is not printable ASCII, and a repeat gets "#2", "#3" and so on. */
#include "base/hash.h"
#include "base/number.h"
#include "base/text.h"
#include "formats/tensor/safetensors.h"
#include "graph/files.h"
#include "train/trainer.h"

#define FORMAT "tenon-checkpoint"
#define VERSION "1"

enum {
    STEPS,
    EPOCHS,
    ROWS_DONE,
    ROWS,
    SEED,
    IN_ORDER,
    POSITION_LENGTH
};
enum {
    POSITION,
    METRICS,
    FIRST_ARRAY
};
enum {
    METRIC_COUNT = 5,
    HASH_TEXT = 17,
    SUFFIX_ROOM = 32
};

/* The tensors that a trainer's checkpoint has. */
typedef struct contents {
    tn_arena arena;
    tn_named_tensor *tensors;
    size_t count;
} contents;

static const char *optimizer_name(const tn_trainer *t) {
    return t->options.optimizer == TN_OPTIMIZER_SGD    ? "sgd"
           : t->options.optimizer == TN_OPTIMIZER_ADAM ? "adam"
                                                       : "adamw";
}

/* A model whose weights are not all in its files is known by its constants too. */
static void hash_model(const tn_model *model, char text[HASH_TEXT]) {
    uint64_t hash = TN_HASH_START;
    for (size_t i = 0; i < model->file_count; i++)
        hash = tn_hash(hash, model->files[i].bytes.data, model->files[i].bytes.size);
    const bool is_in_files = model->file_count && !model->given_bytes;
    for (uint32_t i = 0; !is_in_files && i < model->main->value_count; i++) {
        const tn_value *value = model->main->values[i];
        if (tn_is_constant(value) && !tn_is_string(value->dtype))
            hash = tn_hash(hash, value->data, tn_value_bytes(value));
    }
    tn_format(text, HASH_TEXT, "%llx", (unsigned long long)hash);
}

/* A sum, so that the order of the tensors does not matter. */
static void hash_tensors(const tn_named_tensor *tensors, size_t count, char text[HASH_TEXT]) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += tn_hash(TN_HASH_START, tensors[i].data,
                       (size_t)tn_shape_bytes(&tensors[i].shape, tensors[i].dtype));
    tn_format(text, HASH_TEXT, "%llx", (unsigned long long)sum);
}

static tn_status add_array(contents *c, tn_name_map *taken, const char *prefix,
                           const tn_trained *weight, const float *array, tn_error *err) {
    const size_t length = strlen(prefix) + 1 + strlen(weight->shown.name);
    char *name = tn_arena_alloc(&c->arena, length + SUFFIX_ROOM, 1, err);
    if (!name)
        return TN_ERROR_MEMORY;
    tn_format(name, length + 1, "%s/%s", prefix, weight->shown.name);
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(name[i] >= ' ' && name[i] <= '~' ? name[i] : '_');
    for (size_t repeat = 2; tn_name_map_get(taken, name, strlen(name)); repeat++)
        tn_format(name + length, SUFFIX_ROOM, "#%zu", repeat);
    c->tensors[c->count++] =
        (tn_named_tensor){name, TN_F32, weight->shown.shape, array + weight->offset};
    return tn_name_map_put(taken, name, strlen(name), name, err);
}

/* Lists the arrays, whose data is the trainer's own, and leaves room for the first two tensors. */
static tn_status list_arrays(const tn_trainer *t, contents *c, tn_error *err) {
    static const char *const prefixes[] = {"weight", "moment1", "moment2"};
    const float *const arrays[] = {t->values, t->moments[0], t->moments[1]};
    c->tensors = tn_arena_alloc(&c->arena, FIRST_ARRAY + TN_LENGTH(arrays) * t->weight_count,
                                sizeof *c->tensors, err);
    c->count = FIRST_ARRAY;
    tn_status status = c->tensors ? TN_OK : TN_ERROR_MEMORY;
    tn_name_map taken = {t->heap};
    for (size_t a = 0; a < TN_LENGTH(arrays) && arrays[a]; a++)
        for (size_t i = 0; status == TN_OK && i < t->weight_count; i++)
            status = add_array(c, &taken, prefixes[a], &t->weights[i], arrays[a], err);
    tn_name_map_clear(&taken);
    return status;
}

/* ---- Writing ---- */

static void put_metrics(double *row, const tn_metrics *m) {
    const double numbers[METRIC_COUNT] = {(double)m->rows, m->loss, m->accuracy, m->mse, m->mae};
    memcpy(row, numbers, sizeof numbers);
}

static tn_status write_checkpoint(const tn_trainer *t, contents *c, const char *path,
                                  tn_error *err) {
    const tn_progress *progress = &t->progress;
    const size_t rows = 2 * (size_t)progress->epochs + 1;
    double(*metrics)[METRIC_COUNT] = tn_arena_alloc(&c->arena, rows, sizeof *metrics, err);
    if (!metrics)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < progress->epochs; i++) {
        put_metrics(metrics[2 * i], &t->epochs[i].training);
        put_metrics(metrics[2 * i + 1], &t->epochs[i].validation);
    }
    put_metrics(metrics[rows - 1], &progress->current);
    const uint64_t position[POSITION_LENGTH] = {progress->steps,        progress->epochs,
                                                progress->current.rows, t->epoch_rows,
                                                t->options.seed,        t->options.no_shuffle};
    TN_TRY(list_arrays(t, c, err));
    c->tensors[POSITION] = (tn_named_tensor){"position", TN_U64, {1, {POSITION_LENGTH}}, position};
    c->tensors[METRICS] =
        (tn_named_tensor){"metrics", TN_F64, {2, {(int64_t)rows, METRIC_COUNT}}, metrics};

    char model[HASH_TEXT], checksum[HASH_TEXT];
    hash_model(t->model, model);
    hash_tensors(c->tensors, c->count, checksum);
    const tn_metadata metadata[] = {{"format", FORMAT},
                                    {"version", VERSION},
                                    {"optimizer", optimizer_name(t)},
                                    {"model", model},
                                    {"checksum", checksum}};
    return tn_safetensors_write(t->heap, path, c->tensors, c->count, metadata, TN_LENGTH(metadata),
                                err);
}

tn_status tn_trainer_checkpoint(const tn_trainer *trainer, const char *path, tn_error *err) {
    if (!path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the path is NULL");
    if (tn_model_file_at(trainer->model, 0, path))
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "%s: a checkpoint cannot replace one of the model's own files", path);
    contents c = {{trainer->heap}};
    const tn_status status = write_checkpoint(trainer, &c, path, err);
    tn_arena_clear(&c.arena);
    return status;
}

/* ---- Restoring ---- */

static bool says(const tn_safetensors *file, const char *key, const char *text) {
    const char *found = tn_safetensors_metadata(file, key);
    return found && strcmp(found, text) == 0;
}

/* Whether the model's own weights are the checkpoint's, as they are once a run has been saved over
 * its input. */
static bool was_saved_from(const tn_trainer *t, const contents *c, const tn_safetensors *file) {
    for (size_t i = 0; i < t->weight_count; i++) {
        const tn_trained *weight = &t->weights[i];
        const tn_named_tensor *found = tn_safetensors_find(file, c->tensors[FIRST_ARRAY + i].name);
        if (!found || !tn_safetensors_holds(found, TN_F32, &weight->shown.shape) ||
            memcmp(found->data, weight->original, weight->count * sizeof(float)) != 0)
            return false;
    }
    return true;
}

static tn_status check_metadata(const tn_trainer *t, const contents *c, const tn_safetensors *file,
                                tn_error *err) {
    char hash[HASH_TEXT];
    if (!says(file, "format", FORMAT))
        return tn_fail(err, TN_ERROR_FORMAT, "this is not a checkpoint that Tenon wrote");
    if (!says(file, "version", VERSION))
        return tn_fail(err, TN_ERROR_UNSUPPORTED,
                       "the checkpoint is of a version from a later Tenon");
    hash_tensors(file->tensors, file->count, hash);
    if (!says(file, "checksum", hash))
        return tn_fail(err, TN_ERROR_FORMAT, "the checkpoint is damaged");
    hash_model(t->model, hash);
    if (!says(file, "model", hash) && !was_saved_from(t, c, file))
        return tn_fail(err, TN_ERROR_ARGUMENT, "the checkpoint is another model's");
    if (!says(file, "optimizer", optimizer_name(t)))
        return tn_fail(err, TN_ERROR_ARGUMENT, "the checkpoint is of another optimizer than %s",
                       optimizer_name(t));
    return TN_OK;
}

static tn_status check_arrays(const contents *c, const tn_safetensors *file, tn_error *err) {
    for (size_t i = FIRST_ARRAY; i < c->count; i++) {
        const tn_named_tensor *wanted = &c->tensors[i],
                              *found = tn_safetensors_find(file, wanted->name);
        if (!found || !tn_safetensors_holds(found, TN_F32, &wanted->shape))
            return tn_fail(err, TN_ERROR_ARGUMENT,
                           "the checkpoint is of a run with other settings: it lacks \"%s\"",
                           wanted->name);
    }
    if (file->count != c->count)
        return tn_fail(
            err, TN_ERROR_ARGUMENT,
            "the checkpoint is of a run with other settings: it has %zu tensors, not %zu",
            file->count, c->count);
    return TN_OK;
}

static tn_metrics take_metrics(const tn_named_tensor *metrics, size_t row) {
    double numbers[METRIC_COUNT];
    memcpy(numbers, (const char *)metrics->data + row * sizeof numbers, sizeof numbers);
    tn_metrics taken = {0, numbers[1], numbers[2], numbers[3], numbers[4]};
    tn_store_number(TN_U64, &taken.rows, 0, numbers[0]);
    return taken;
}

/* Changes nothing if it fails. */
static tn_status restore_progress(tn_trainer *t, const tn_safetensors *file, tn_error *err) {
    const tn_named_tensor *place = tn_safetensors_find(file, "position");
    const tn_named_tensor *metrics = tn_safetensors_find(file, "metrics");
    uint64_t position[POSITION_LENGTH] = {[EPOCHS] = UINT64_MAX};
    if (place && tn_safetensors_holds(place, TN_U64, &(tn_shape){1, {POSITION_LENGTH}}))
        memcpy(position, place->data, sizeof position);
    if (position[EPOCHS] > UINT32_MAX || position[ROWS_DONE] > position[ROWS] || !metrics ||
        !tn_safetensors_holds(metrics, TN_F64,
                              &(tn_shape){2, {2 * (int64_t)position[EPOCHS] + 1, METRIC_COUNT}}))
        return tn_fail(err, TN_ERROR_FORMAT, "the checkpoint's place in the data is damaged");

    const size_t epochs = (size_t)position[EPOCHS];
    TN_TRY(TN_RESERVE(t->heap, t->epochs, epochs, err));
    for (size_t i = 0; i < epochs; i++)
        t->epochs[i] = (tn_epoch){take_metrics(metrics, 2 * i), take_metrics(metrics, 2 * i + 1)};
    t->progress = (tn_progress){position[STEPS], epochs, take_metrics(metrics, 2 * epochs)};
    t->progress.current.rows = position[ROWS_DONE];
    t->epoch_rows = position[ROWS];
    t->options.seed = position[SEED];
    t->options.no_shuffle = position[IN_ORDER] != 0;
    return TN_OK;
}

static tn_status restore(tn_trainer *t, contents *c, const tn_safetensors *file, tn_error *err) {
    TN_TRY(list_arrays(t, c, err));
    TN_TRY(check_metadata(t, c, file, err));
    TN_TRY(check_arrays(c, file, err));
    TN_TRY(restore_progress(t, file, err));
    for (const tn_named_tensor *array = c->tensors + FIRST_ARRAY; array < c->tensors + c->count;
         array++)
        memcpy((void *)array->data, tn_safetensors_find(file, array->name)->data,
               (size_t)tn_shape_bytes(&array->shape, TN_F32));
    t->has_earlier_values = false;
    t->weights_version++;
    return TN_OK;
}

tn_status tn_trainer_restore(tn_trainer *trainer, const char *path, tn_error *err) {
    tn_mapping bytes;
    if (!path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the path is NULL");
    TN_TRY(tn_context(err, tn_map_file(path, &bytes, err), "%s", path));
    contents c = {{trainer->heap}};
    tn_safetensors file;
    tn_status status = tn_safetensors_open(trainer->heap, bytes, &file, err);
    if (status == TN_OK) {
        status = restore(trainer, &c, &file, err);
        tn_safetensors_close(&file);
    }
    tn_arena_clear(&c.arena);
    tn_unmap_file(&bytes);
    return tn_context(err, status, "%s", path);
}
