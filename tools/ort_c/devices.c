/* Execution providers and devices, of which there is one: the CPU. */
#include "compat.h"

struct OrtHardwareDevice {
    const char *vendor;
};

struct OrtEpDevice {
    const char *name, *vendor;
    OrtHardwareDevice hardware;
};

static const OrtEpDevice cpu = {ORT_CPU_PROVIDER, "Tenon", {""}};
static const OrtKeyValuePairs no_pairs;

OrtStatus *ort_GetAvailableProviders(char ***names, int *count) {
    static char name[] = ORT_CPU_PROVIDER, *providers[] = {name};
    *names = providers;
    *count = 1;
    return NULL;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider(OrtSessionOptions *options, const char *name,
                                                     const char *const *keys,
                                                     const char *const *values, size_t count) {
    (void)options, (void)keys, (void)values, (void)count;
    if (name && (!strcmp(name, "CPU") || !strcmp(name, ORT_CPU_PROVIDER)))
        return NULL;
    return ort_fail(ORT_INVALID_ARGUMENT, "%s execution provider is not supported in this build",
                    name ? name : "a nameless");
}

/* ---- The provider's device ---- */

OrtStatus *ort_GetEpDevices(const OrtEnv *env, const OrtEpDevice *const **devices, size_t *count) {
    static const OrtEpDevice *const all[] = {&cpu};
    (void)env;
    *devices = all;
    *count = ORT_LENGTH(all);
    return NULL;
}

const char *ort_EpDevice_EpName(const OrtEpDevice *device) {
    return device->name;
}

const char *ort_EpDevice_EpVendor(const OrtEpDevice *device) {
    return device->vendor;
}

const OrtKeyValuePairs *ort_EpDevice_EpMetadata(const OrtEpDevice *device) {
    (void)device;
    return &no_pairs;
}

const OrtKeyValuePairs *ort_EpDevice_EpOptions(const OrtEpDevice *device) {
    return ort_EpDevice_EpMetadata(device);
}

const OrtMemoryInfo *ort_EpDevice_MemoryInfo(const OrtEpDevice *device, OrtDeviceMemoryType type) {
    (void)device;
    return type == 0 ? &ort_cpu_memory : NULL;
}

OrtStatus *ort_CreateSharedAllocator(OrtEnv *env, const OrtEpDevice *device,
                                     OrtDeviceMemoryType memory_type, OrtAllocatorType type,
                                     const OrtKeyValuePairs *settings, OrtAllocator **out) {
    (void)type, (void)settings;
    ORT_TRY(
        ort_CreateAndRegisterAllocator(env, ort_EpDevice_MemoryInfo(device, memory_type), NULL));
    return out ? ort_GetAllocatorWithDefaultOptions(out) : NULL;
}

/* ---- The hardware. Its type, the CPU, and its numbers are 0, which inert entries give. ---- */

const OrtHardwareDevice *ort_EpDevice_Device(const OrtEpDevice *device) {
    return &device->hardware;
}

OrtStatus *ort_GetNumHardwareDevices(const OrtEnv *env, size_t *count) {
    (void)env;
    *count = 1;
    return NULL;
}

OrtStatus *ort_GetHardwareDevices(const OrtEnv *env, const OrtHardwareDevice **out, size_t room) {
    (void)env;
    if (room == 0)
        return ort_fail(ORT_INVALID_ARGUMENT, "the list needs room for one device");
    *out = &cpu.hardware;
    return NULL;
}

const char *ort_HardwareDevice_Vendor(const OrtHardwareDevice *device) {
    return device->vendor;
}

const OrtKeyValuePairs *ort_HardwareDevice_Metadata(const OrtHardwareDevice *device) {
    (void)device;
    return &no_pairs;
}

/* ---- Where a session's inputs and outputs are ---- */

static OrtStatus *check_room(size_t room, size_t count) {
    return room == count
               ? NULL
               : ort_fail(ORT_INVALID_ARGUMENT, "the list needs %zu entries, not %zu", count, room);
}

static OrtStatus *list_memory(const OrtMemoryInfo **out, size_t room, size_t count) {
    ORT_TRY(check_room(room, count));
    while (count)
        out[--count] = &ort_cpu_memory;
    return NULL;
}

static OrtStatus *list_devices(const OrtEpDevice **out, size_t room, size_t count) {
    ORT_TRY(check_room(room, count));
    while (count)
        out[--count] = &cpu;
    return NULL;
}

OrtStatus *ort_SessionGetMemoryInfoForInputs(const OrtSession *session, const OrtMemoryInfo **out,
                                             size_t room) {
    return list_memory(out, room, session->input_count);
}

OrtStatus *ort_SessionGetMemoryInfoForOutputs(const OrtSession *session, const OrtMemoryInfo **out,
                                              size_t room) {
    return list_memory(out, room, session->output_count);
}

OrtStatus *ort_SessionGetEpDeviceForInputs(const OrtSession *session, const OrtEpDevice **out,
                                           size_t room) {
    return list_devices(out, room, session->input_count);
}

OrtStatus *ort_SessionGetEpDeviceForOutputs(const OrtSession *session, const OrtEpDevice **out,
                                            size_t room) {
    return list_devices(out, room, session->output_count);
}
