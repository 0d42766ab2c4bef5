/* Regions and tensors in a device's memory.
 *
 * To the rest of the host, a device region is one that plans its own values: what crosses its edge
 * has host memory as usual. Its inputs are uploaded just before it runs and its outputs downloaded
 * just after, unless the caller has bound tensors that are on that device already. A blob that only
 * the device needs, such as a variable's, stays there in its mirror. Nothing else stays between
 * regions, so all of one backend's regions share one arena there. */
#ifndef TENON_RUNTIME_DEVICE_H
#define TENON_RUNTIME_DEVICE_H

#include "runtime/frame.h"

static inline bool tn_unit_is_on_device(const tn_unit *unit) {
    return unit->backend && unit->backend->api->device;
}

/* These stand in for tn_unit_reshape and tn_unit_run. */
tn_status tn_device_reshape(tn_unit_instance *instance, tn_error *err);
tn_status tn_device_run(tn_unit_instance *instance, tn_error *err);

void tn_device_release_layout(tn_unit_instance *instance);
void tn_device_release_arenas(tn_runner *runner);

/* Whether an input or output of the plan's graph is touched only by `space`'s regions, and so needs
 * no host memory when a tensor on that device is bound to it. */
bool tn_stays_on_device(const tn_plan *plan, const tn_value *value, const tn_backend *space);

/* A build with no variables leaves mirrors out. */
#define TN_BUILD_MIRRORS TN_BUILD_OP_WRITE_VARIABLE

/* Fills the plan's `devices`. */
tn_status tn_find_device_values(tn_plan *plan, tn_error *err);

static inline const tn_backend *tn_plan_device(const tn_plan *plan, const tn_value *value) {
    return TN_BUILD_MIRRORS && plan->devices ? plan->devices[value->id] : NULL;
}

/* Brings a slot's contents to the host, unless they are there or on `reader`, which may be NULL. */
tn_status tn_slot_fetch(const tn_value *slot, const tn_backend *reader, tn_error *err);

/* The slot's contents, if they are on a device; otherwise a buffer with no space. */
tn_buffer tn_slot_buffer(const tn_value *slot);

/* Makes a device the place where the contents of the slot's blob are to be written. */
tn_status tn_slot_provide_on(tn_backend *space, const tn_value *slot, tn_error *err);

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
