/* Saved state, version 1. Every number is 8 bytes, little-endian:
 *
 *     "TENSTATE", the version, the number of variables
 *     for each: its name's length, the name, its tn_dtype, its rank (-1 if it has no value yet),
 *               its dimensions, its elements, of which a string is its length and its bytes
 *     the FNV-1a hash of all that came before
 */
#include "runtime/state.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/number.h"
#include "graph/value.h"
#include "runtime/device.h"

#define MAGIC "TENSTATE"

enum {
    FORMAT_VERSION = 1,
    NUMBER_SIZE = 8,
    MAGIC_SIZE = sizeof MAGIC - 1
};

uint32_t tn_state_new_version(tn_state *state) {
    return state->last_version = state->last_version % INT32_MAX + 1;
}

/* A variable's text follows its elements, in the same blob. `strings` may be the slot's own. */
static tn_status fill_with_strings(tn_state *state, tn_value *slot, const tn_shape *shape,
                                   const tn_string *strings, tn_error *err) {
    const size_t count = (size_t)tn_shape_count(shape);
    uint64_t size = (uint64_t)count * sizeof *strings;
    for (size_t i = 0; i < count && size < INT64_MAX; i++)
        size += (uint64_t)strings[i].size + 1;
    tn_blob *blob = tn_blob_create(&state->blobs, size, err);
    if (!blob)
        return TN_ERROR_MEMORY;
    tn_string *copies = blob->data;
    char *text = (char *)(copies + count);
    for (size_t i = 0; i < count; text += strings[i++].size + 1) {
        if (strings[i].size)
            memcpy(text, strings[i].data, strings[i].size);
        text[strings[i].size] = '\0';
        copies[i] = (tn_string){text, strings[i].size};
    }
    tn_blob_release(slot->storage);
    slot->shape = *shape;
    slot->storage = blob;
    slot->data = copies;
    slot->version = tn_state_new_version(state);
    return TN_OK;
}

#if TN_BUILD_OS
tn_status tn_state_write_strings(tn_state *state, size_t index, const tn_value *value,
                                 tn_error *err) {
    return fill_with_strings(state, &state->variables[index], &value->shape, value->data, err);
}

tn_status tn_state_read_strings(tn_state *state, size_t index, tn_string_store *store,
                                tn_value *value, tn_error *err) {
    const tn_value *variable = &state->variables[index];
    const tn_string *strings = variable->data;
    value->shape = variable->shape;
    TN_TRY(tn_slot_provide(&state->blobs, value, err));
    for (size_t i = 0; i < tn_value_count(variable); i++) {
        char *text = tn_string_store_take(store, state->model->heap, strings[i].size + 1, err);
        if (!text)
            return TN_ERROR_MEMORY;
        memcpy(text, strings[i].size ? strings[i].data : "", strings[i].size + 1);
        ((tn_string *)value->data)[i] = (tn_string){text, strings[i].size};
    }
    return TN_OK;
}
#endif

/* Gives a slot this shape and these contents: zeros if they are NULL, nothing if it is partial. */
static tn_status fill(tn_state *state, tn_value *slot, const tn_shape *shape, const void *contents,
                      tn_error *err) {
    if (tn_shape_count(shape) < 0) {
        tn_slot_clear(slot);
        return TN_OK;
    }
    if (tn_is_string(slot->dtype) && contents)
        return fill_with_strings(state, slot, shape, contents, err);
    slot->shape = *shape;
    if (tn_slot_provide(&state->blobs, slot, err) != TN_OK) {
        tn_slot_clear(slot);
        return TN_ERROR_MEMORY;
    }
    if (contents) {
        memcpy(slot->data, contents, tn_value_bytes(slot));
    } else {
        tn_expect_sparse_use(state->blobs.heap, slot->data, tn_value_bytes(slot));
        tn_zero_lazily(state->blobs.heap, slot->data, tn_value_bytes(slot));
    }
    slot->version = tn_state_new_version(state);
    return TN_OK;
}

tn_status tn_state_reset_first(tn_state *state, size_t count, tn_error *err) {
    for (size_t i = 0; i < count; i++) {
        const tn_value *declared = state->model->variables[i];
        TN_TRY(fill(state, &state->variables[i], &declared->shape, declared->data, err));
    }
    return TN_OK;
}

tn_status tn_state_reset(tn_state *state, tn_error *err) {
    return tn_state_reset_first(state, state->model->variable_count, err);
}

tn_status tn_state_create(const tn_model *model, tn_state **state, tn_error *err) {
    tn_state *made =
        tn_alloc(model->heap, 1, sizeof *made + model->variable_count * sizeof(tn_value), err);
    *state = NULL;
    if (!made)
        return TN_ERROR_MEMORY;
    atomic_init(&made->references, 1);
    made->model = tn_model_retain(model);
    made->blobs = (tn_blob_pool){model->heap, .recycles = true};
    for (size_t i = 0; i < model->variable_count; i++)
        made->variables[i] = *model->variables[i];
    const tn_status status = tn_state_reset(made, err);
    if (status == TN_OK)
        *state = made;
    else
        tn_state_release(made);
    return status;
}

tn_state *tn_state_retain(tn_state *state) {
    atomic_fetch_add(&state->references, 1);
    return state;
}

void tn_state_release(tn_state *state) {
    if (!state || atomic_fetch_sub(&state->references, 1) != 1)
        return;
    tn_model *model = state->model;
    for (size_t i = 0; i < model->variable_count; i++)
        tn_slot_clear(&state->variables[i]);
    tn_blob_pool_clear(&state->blobs);
    tn_free(model->heap, state);
    tn_model_release(model);
}

/* ---- Saving ---- */

/* Only counts if `data` is NULL. */
typedef struct writer {
    uint8_t *data;
    size_t size;
} writer;

static void put_bytes(writer *w, const void *bytes, size_t size) {
    if (w->data && size)
        memcpy(w->data + w->size, bytes, size);
    w->size += size;
}

static void put_number(writer *w, int64_t number) {
    uint8_t bytes[NUMBER_SIZE];
    tn_store_integer(TN_I64, bytes, 0, number);
    put_bytes(w, bytes, sizeof bytes);
}

static void put_elements(writer *w, const tn_value *slot) {
    if (!tn_is_string(slot->dtype) || tn_slot_is_empty(slot)) {
        put_bytes(w, slot->data, tn_slot_is_empty(slot) ? 0 : tn_value_bytes(slot));
        return;
    }
    const tn_string *strings = slot->data;
    for (size_t i = 0; i < tn_value_count(slot); i++) {
        put_number(w, (int64_t)strings[i].size);
        put_bytes(w, strings[i].data, strings[i].size);
    }
}

static size_t write_state(const tn_state *state, void *data) {
    writer w = {data, 0};
    put_bytes(&w, MAGIC, MAGIC_SIZE);
    put_number(&w, FORMAT_VERSION);
    put_number(&w, (int64_t)state->model->variable_count);
    for (size_t i = 0; i < state->model->variable_count; i++) {
        const tn_value *slot = &state->variables[i];
        put_number(&w, (int64_t)strlen(slot->name));
        put_bytes(&w, slot->name, strlen(slot->name));
        put_number(&w, slot->dtype);
        put_number(&w, slot->shape.rank);
        for (int32_t axis = 0; axis < slot->shape.rank; axis++)
            put_number(&w, slot->shape.dims[axis]);
        put_elements(&w, slot);
    }
    put_number(&w, data ? (int64_t)tn_hash(TN_HASH_START, data, w.size) : 0);
    return w.size;
}

tn_status tn_state_save(const tn_state *state, void *data, size_t capacity, size_t *size,
                        tn_error *err) {
    const size_t needed = write_state(state, NULL);
    if (size)
        *size = needed;
    if (data && capacity < needed)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the state takes %zu bytes, and the buffer has %zu",
                       needed, capacity);
    for (size_t i = 0; data && i < state->model->variable_count; i++)
        TN_TRY(tn_slot_fetch(&state->variables[i], err));
    if (data)
        write_state(state, data);
    return TN_OK;
}

/* ---- Restoring ---- */

typedef struct reader {
    const uint8_t *next;
    size_t left;
    bool overran;
} reader;

static const void *take_bytes(reader *r, uint64_t size) {
    r->overran |= size > r->left;
    if (r->overran)
        return NULL;
    r->next += size;
    r->left -= (size_t)size;
    return r->next - size;
}

static int64_t take_number(reader *r) {
    const void *bytes = take_bytes(r, NUMBER_SIZE);
    return bytes ? tn_load_integer(TN_I64, bytes, 0) : 0;
}

static tn_status read_header(reader *r, size_t variable_count, tn_error *err) {
    const uint8_t *start = take_bytes(r, MAGIC_SIZE);
    if (!start || memcmp(start, MAGIC, MAGIC_SIZE) != 0)
        return tn_fail(err, TN_ERROR_FORMAT, "this is not state that Tenon saved");
    const int64_t version = take_number(r), count = take_number(r);
    if (version > FORMAT_VERSION)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "the state has version %lld, from a later Tenon",
                       (long long)version);
    const uint8_t *hash = r->next + r->left - NUMBER_SIZE;
    if (r->overran || r->left < NUMBER_SIZE ||
        (uint64_t)tn_load_integer(TN_I64, hash, 0) !=
            tn_hash(TN_HASH_START, start, (size_t)(hash - start)))
        return tn_fail(err, TN_ERROR_FORMAT, "the saved state is damaged or cut short");
    if ((uint64_t)count != variable_count)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the state has %lld variables, and the model %zu",
                       (long long)count, variable_count);
    return TN_OK;
}

/* Steps over that many strings, and points `to` at them unless it is NULL. */
static void take_strings(reader *r, int64_t count, tn_string *to) {
    r->overran |= count < 0;
    for (int64_t i = 0; i < count && !r->overran; i++) {
        const uint64_t size = (uint64_t)take_number(r);
        const char *text = take_bytes(r, size);
        if (to)
            to[i] = (tn_string){text, (size_t)size};
    }
}

static tn_status read_variable(tn_state *state, reader *r, const tn_value *declared, tn_value *slot,
                               tn_error *err) {
    const uint64_t name_length = (uint64_t)take_number(r);
    const char *name = take_bytes(r, name_length);
    const int64_t dtype = take_number(r), rank = take_number(r);
    tn_shape shape = {rank >= 0 && rank <= TN_MAX_RANK ? (int32_t)rank : TN_UNKNOWN};
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = take_number(r);
    const bool has_strings = tn_is_string(declared->dtype) && rank != TN_UNKNOWN;
    reader elements = *r;
    const void *contents = NULL;
    if (has_strings)
        take_strings(r, tn_shape_count(&shape), NULL);
    else
        contents = take_bytes(
            r, rank == TN_UNKNOWN ? 0 : (uint64_t)tn_shape_bytes(&shape, declared->dtype));
    if (r->overran || name_length != strlen(declared->name) ||
        memcmp(name, declared->name, (size_t)name_length) != 0 || dtype != declared->dtype ||
        (rank != TN_UNKNOWN && !tn_shape_fits(&shape, &declared->shape)))
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "the state is another model's: it does not fit variable \"%s\", %pV",
                       declared->name, declared);
    slot->dtype = declared->dtype;
    if (has_strings) {
        TN_TRY(fill(state, slot, &shape, NULL, err));
        take_strings(&elements, tn_shape_count(&shape), slot->data);
        contents = slot->data;
    }
    return fill(state, slot, &shape, contents, err);
}

tn_status tn_state_restore(tn_state *state, const void *data, size_t size, tn_error *err) {
    const tn_model *model = state->model;
    reader r = {data, data ? size : 0, false};
    TN_TRY(read_header(&r, model->variable_count, err));
    tn_value *slots = tn_alloc(model->heap, model->variable_count, sizeof *slots, err);
    if (!slots)
        return TN_ERROR_MEMORY;
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < model->variable_count; i++)
        status = read_variable(state, &r, model->variables[i], &slots[i], err);
    for (size_t i = 0; i < model->variable_count; i++) {
        if (status == TN_OK)
            tn_slot_borrow(&state->variables[i], &slots[i]);
        tn_slot_clear(&slots[i]);
    }
    tn_free(model->heap, slots);
    return status;
}
