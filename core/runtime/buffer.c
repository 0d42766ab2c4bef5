/* A device's memory, through its backend. Devices are never asked to move zero bytes. */
#include "runtime/device.h"

#include "base/error.h"

/* Gives a plugin an error to write to, whatever the caller gave. */
static tn_error *either(tn_error *err, tn_error *spare) {
    return tn_blank(err ? err : spare);
}

tn_status tn_buffer_create(tn_backend *space, size_t size, tn_buffer *buffer, tn_error *err) {
    tn_error unwanted;
    void *handle;
    err = either(err, &unwanted);
    *buffer = (tn_buffer){0};
    TN_TRY(tn_backend_result(
        space, space->api->device->allocate(space->state, size ? size : 1, &handle, err), err));
    *buffer = (tn_buffer){tn_backend_retain(space), handle, 0, size};
    return TN_OK;
}

void tn_buffer_release(tn_buffer *buffer) {
    if (buffer->space)
        buffer->space->api->device->release(buffer->space->state, buffer->handle);
    tn_backend_release(buffer->space);
    *buffer = (tn_buffer){0};
}

static void release_when_idle(tn_buffer *buffer) {
    if (buffer->space)
        tn_device_wait(buffer->space, NULL);
    tn_buffer_release(buffer);
}

tn_status tn_buffer_reserve(tn_backend *space, size_t size, tn_buffer *buffer, tn_error *err) {
    tn_buffer grown;
    if (buffer->space == space && size <= buffer->size)
        return TN_OK;
    TN_TRY(tn_device_wait(buffer->space ? buffer->space : space, err));
    TN_TRY(tn_buffer_create(space, size, &grown, err));
    tn_buffer_release(buffer);
    *buffer = grown;
    return TN_OK;
}

tn_status tn_buffer_write(const tn_buffer *to, const void *from, tn_error *err) {
    tn_error unwanted;
    const tn_backend *space = to->space;
    err = either(err, &unwanted);
    return tn_backend_result(
        space, to->size ? space->api->device->upload(space->state, to, from, err) : TN_OK, err);
}

tn_status tn_buffer_read(const tn_buffer *from, void *to, tn_error *err) {
    tn_error unwanted;
    const tn_backend *space = from->space;
    err = either(err, &unwanted);
    return tn_backend_result(
        space, from->size ? space->api->device->download(space->state, to, from, err) : TN_OK, err);
}

tn_status tn_buffer_copy(const tn_buffer *to, const tn_buffer *from, tn_error *err) {
    tn_error unwanted;
    const tn_backend *space = to->space;
    err = either(err, &unwanted);
    if (space == from->space)
        return tn_backend_result(
            space, to->size ? space->api->device->copy(space->state, to, from, err) : TN_OK, err);
    void *staged = tn_alloc_aligned(&space->runtime->heap, to->size, err);
    tn_status status = staged ? tn_buffer_read(from, staged, err) : TN_ERROR_MEMORY;
    if (status == TN_OK)
        status = tn_buffer_write(to, staged, err);
    tn_free(&space->runtime->heap, staged);
    return status;
}

tn_status tn_device_wait(tn_backend *space, tn_error *err) {
    tn_error unwanted;
    err = either(err, &unwanted);
    return tn_backend_result(space, space->api->device->wait(space->state, err), err);
}

/* ---- Slots on a device ---- */

tn_status tn_slot_download(const tn_value *slot, tn_error *err) {
    tn_mirror *mirror = slot->storage->mirror;
    if (!mirror || !mirror->is_current || !mirror->is_alone)
        return TN_OK;
    const tn_buffer contents = {mirror->buffer.space, mirror->buffer.handle, 0,
                                tn_value_bytes(slot)};
    TN_TRY(tn_buffer_read(&contents, slot->data, err));
    mirror->is_alone = false;
    return TN_OK;
}

static tn_status reserve_mirror(tn_backend *space, const tn_value *slot, tn_buffer *buffer,
                                tn_error *err) {
    tn_blob *blob = slot->storage;
    TN_TRY(TN_RESERVE(blob->pool->heap, blob->mirror, 1, err));
    blob->mirror->release = release_when_idle;
    TN_TRY(tn_buffer_reserve(space, tn_value_bytes(slot), &blob->mirror->buffer, err));
    *buffer = (tn_buffer){space, blob->mirror->buffer.handle, 0, tn_value_bytes(slot)};
    return TN_OK;
}

tn_status tn_slot_send(tn_backend *space, const tn_value *slot, tn_buffer *buffer, tn_error *err) {
    tn_blob *blob = slot->storage;
    if (blob->mirror && blob->mirror->buffer.space != space) {
        TN_TRY(tn_slot_download(slot, err));
        blob->mirror->is_current = false;
    }
    TN_TRY(reserve_mirror(space, slot, buffer, err));
    if (blob->mirror->is_current)
        return TN_OK;
    TN_TRY(tn_buffer_write(buffer, slot->data, err));
    blob->mirror->is_current = true;
    blob->mirror->is_alone = false;
    return TN_OK;
}

tn_status tn_slot_claim(tn_backend *space, const tn_value *slot, tn_buffer *buffer, tn_error *err) {
    TN_TRY(reserve_mirror(space, slot, buffer, err));
    slot->storage->mirror->is_current = slot->storage->mirror->is_alone = true;
    return TN_OK;
}
