/* Regions and tensors in a device's memory.
 *
 * To the rest of the host, a device region is one that plans its own values: what crosses its edge
 * has host memory as usual. Its inputs are uploaded just before it runs and its outputs downloaded
 * just after, unless the caller has bound tensors that are on that device already. A value in a
 * blob, such as a variable's or a loop's, is the exception. It stays in the blob's mirror, and
 * whoever reads it on the host fetches it first. Nothing else stays between regions, so all of one
 * backend's regions share one arena there. */
#ifndef TENON_RUNTIME_DEVICE_H
#define TENON_RUNTIME_DEVICE_H

#include "base/error.h"
#include "runtime/in_place.h"

static inline bool tn_unit_is_on_device(const tn_unit *unit) {
    return unit->backend && unit->backend->api->device;
}

/* These stand in for tn_unit_reshape and tn_unit_run. The second also provides the outputs. */
tn_status tn_device_reshape(tn_unit_instance *instance, tn_error *err);
tn_status tn_device_run(tn_unit_instance *instance, tn_error *err);

void tn_device_release_layout(tn_unit_instance *instance);
void tn_device_release_arenas(tn_runner *runner);

/* Whether an input or output of the plan's graph is touched only by `space`'s regions, and so needs
 * no host memory when a tensor on that device is bound to it. */
bool tn_stays_on_device(const tn_plan *plan, const tn_value *value, const tn_backend *space);

/* A build with no state leaves mirrors out. */
#define TN_BUILD_MIRRORS (TN_BUILD_OP_WRITE_VARIABLE + TN_BUILD_OP_WHILE + TN_BUILD_UPDATES > 0)

/* Brings a slot's contents to the host, if only a device has them. */
tn_status tn_slot_download(const tn_value *slot, tn_error *err);

static inline tn_status tn_slot_fetch(const tn_value *slot, tn_error *err) {
    return TN_BUILD_MIRRORS && slot->storage ? tn_slot_download(slot, err) : TN_OK;
}

static inline tn_status tn_fetch_inputs(const tn_unit_instance *instance, tn_error *err) {
    const tn_region *region = &instance->unit->region;
    for (size_t i = 0; TN_BUILD_MIRRORS && i < region->input_count; i++)
        TN_TRY(tn_slot_fetch(instance->call.values[region->inputs[i]->id], err));
    return TN_OK;
}

/* Both give the place of a slot, which has a blob, on a device. The first brings its contents
 * there. The second is for a slot that the device is about to write. */
tn_status tn_slot_send(tn_backend *space, const tn_value *slot, tn_buffer *buffer, tn_error *err);
tn_status tn_slot_claim(tn_backend *space, const tn_value *slot, tn_buffer *buffer, tn_error *err);

/* In these `err` may be NULL. The buffer holds a reference to its backend. */
tn_status tn_buffer_create(tn_backend *space, size_t size, tn_buffer *buffer, tn_error *err);
/* Replaces a buffer that is too small or elsewhere, and loses its contents. */
tn_status tn_buffer_reserve(tn_backend *space, size_t size, tn_buffer *buffer, tn_error *err);
void tn_buffer_release(tn_buffer *buffer);
tn_status tn_buffer_write(const tn_buffer *to, const void *from, tn_error *err);
tn_status tn_buffer_read(const tn_buffer *from, void *to, tn_error *err);
tn_status tn_buffer_copy(const tn_buffer *to, const tn_buffer *from, tn_error *err);
tn_status tn_device_wait(tn_backend *space, tn_error *err);

#endif
