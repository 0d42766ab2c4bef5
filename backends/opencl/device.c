/* Finding and opening a device, and its memory. */
#include "opencl/device.h"

#include "opencl/cache.h"
#include "opencl/kernels/arguments.h"

enum {
    MOST_PLATFORMS = 16,
    MOST_DEVICES = 64,
    NAME_SIZE = 256
};

tn_status tn_cl_check(const tn_cl_device *device, cl_int result, const char *action,
                      tn_error *err) {
    if (result == CL_SUCCESS)
        return TN_OK;
    if (result == CL_OUT_OF_HOST_MEMORY || result == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
        result == CL_INVALID_BUFFER_SIZE)
        return device->host->fail(err, TN_ERROR_MEMORY, "cannot %s: too little memory", action);
    return device->host->fail(err, TN_ERROR_BACKEND, "cannot %s: OpenCL error %d", action,
                              (int)result);
}

/* Empty if the driver does not tell. */
static const char *describe(cl_device_id id, cl_device_info what, char text[NAME_SIZE]) {
    if (clGetDeviceInfo(id, what, NAME_SIZE, text, NULL) != CL_SUCCESS)
        text[0] = '\0';
    return text;
}

/* 0 if the driver does not tell. */
static cl_bitfield flags_of(cl_device_id id, cl_device_info what) {
    cl_bitfield flags = 0;
    clGetDeviceInfo(id, what, sizeof flags, &flags, NULL);
    return flags;
}

/* Those of all platforms, in the loader's order. */
static tn_status list_devices(const tn_host *host, cl_device_id *ids, int *count, tn_error *err) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS ||
        platform_count == 0)
        return host->fail(err, TN_ERROR_BACKEND, "no OpenCL driver is installed");
    for (cl_uint i = 0; i < platform_count && i < MOST_PLATFORMS && *count < MOST_DEVICES; i++) {
        const cl_uint room = MOST_DEVICES - *count;
        cl_uint found = 0;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, ids + *count, &found) ==
            CL_SUCCESS)
            *count += (int)(found < room ? found : room);
    }
    return *count ? TN_OK : host->fail(err, TN_ERROR_BACKEND, "no OpenCL driver has a device");
}

static tn_status refuse_choice(const tn_cl_device *device, const cl_device_id *ids, int count,
                               tn_error *err) {
    const tn_host *host = device->host;
    host->fail(err, TN_ERROR_ARGUMENT, "there is no device %d; the devices are", device->wanted);
    for (int i = 0; i < count; i++) {
        const tn_error so_far = *err;
        char name[NAME_SIZE];
        host->fail(err, TN_ERROR_ARGUMENT, "%s%s %d (%s)", so_far.message, i ? "," : "", i,
                   describe(ids[i], CL_DEVICE_NAME, name));
    }
    return TN_ERROR_ARGUMENT;
}

static tn_status choose(tn_cl_device *device, tn_error *err) {
    cl_device_id ids[MOST_DEVICES] = {0};
    int count = 0, chosen = device->wanted;
    TN_TRY(list_devices(device->host, ids, &count, err));
    if (chosen >= count)
        return refuse_choice(device, ids, count, err);
    for (int i = 0; chosen < 0 && i < count; i++)
        if (flags_of(ids[i], CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU)
            chosen = i;
    device->id = ids[chosen < 0 ? 0 : chosen];
    return TN_OK;
}

tn_status tn_cl_open(tn_cl_device *device, tn_error *err) {
    static const cl_device_info identity[] = {CL_DEVICE_VENDOR, CL_DEVICE_VERSION,
                                              CL_DRIVER_VERSION, CL_DEVICE_NAME};
    const tn_host *host = device->host;
    char text[NAME_SIZE];
    size_t group_size = 0;
    TN_TRY(choose(device, err));
    device->identity = TN_CL_HASH_START;
    for (size_t i = 0; i < TN_LENGTH(identity); i++)
        device->identity =
            tn_cl_hash_text(device->identity, describe(device->id, identity[i], text));
    clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group_size, &group_size,
                    NULL);
    if (group_size < TN_CL_GROUP)
        return host->fail(err, TN_ERROR_BACKEND, "%s cannot run work-groups of %d", text,
                          TN_CL_GROUP);
    host->log(host, TN_LOG_INFO, "opencl: using %s", text);
    device->divides_exactly =
        flags_of(device->id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    cl_int result = clGetDeviceInfo(device->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE,
                                    sizeof device->largest_buffer, &device->largest_buffer, NULL);
    TN_TRY(tn_cl_check(device, result, "ask for the device's largest allocation", err));

    device->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &result);
    TN_TRY(tn_cl_check(device, result, "open the device", err));
    device->queue = clCreateCommandQueue(device->context, device->id, 0, &result);
    return tn_cl_check(device, result, "make a queue", err);
}

void tn_cl_close(tn_cl_device *device) {
    if (device->queue) {
        clFinish(device->queue);
        clReleaseCommandQueue(device->queue);
    }
    for (size_t i = 0; i < TN_CL_KERNEL_COUNT; i++)
        if (device->programs[i])
            clReleaseProgram(device->programs[i]);
    if (device->context)
        clReleaseContext(device->context);
}

/* ---- Memory ---- */

tn_status tn_cl_create_buffer(const tn_cl_device *device, const void *contents, size_t size,
                              cl_mem *buffer, tn_error *err) {
    /* Some drivers grant a larger one, and fail only when a kernel uses it. */
    if (size > device->largest_buffer)
        return device->host->fail(err, TN_ERROR_MEMORY,
                                  "%zu bytes exceed the device's largest allocation, %llu bytes",
                                  size, (unsigned long long)device->largest_buffer);
    const cl_mem_flags flags =
        contents ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    cl_int result;
    *buffer = clCreateBuffer(device->context, flags, size, (void *)contents, &result);
    return tn_cl_check(device, result, "make a buffer on the device", err);
}

void tn_cl_release_buffer(cl_mem buffer) {
    if (buffer)
        clReleaseMemObject(buffer);
}

static tn_status allocate(void *state, size_t size, void **handle, tn_error *err) {
    cl_mem buffer = NULL;
    TN_TRY(tn_cl_create_buffer(state, NULL, size, &buffer, err));
    *handle = buffer;
    return TN_OK;
}

static void release(void *state, void *handle) {
    (void)state;
    tn_cl_release_buffer(handle);
}

static tn_status upload(void *state, const tn_buffer *to, const void *from, tn_error *err) {
    const tn_cl_device *device = state;
    const cl_int result = clEnqueueWriteBuffer(device->queue, to->handle, CL_TRUE, to->offset,
                                               to->size, from, 0, NULL, NULL);
    return tn_cl_check(device, result, "copy to the device", err);
}

static tn_status download(void *state, void *to, const tn_buffer *from, tn_error *err) {
    const tn_cl_device *device = state;
    const cl_int result = clEnqueueReadBuffer(device->queue, from->handle, CL_TRUE, from->offset,
                                              from->size, to, 0, NULL, NULL);
    return tn_cl_check(device, result, "copy from the device", err);
}

static tn_status copy(void *state, const tn_buffer *to, const tn_buffer *from, tn_error *err) {
    const tn_cl_device *device = state;
    if (to->handle == from->handle && to->offset == from->offset)
        return TN_OK;
    const cl_int result = clEnqueueCopyBuffer(device->queue, from->handle, to->handle, from->offset,
                                              to->offset, to->size, 0, NULL, NULL);
    return tn_cl_check(device, result, "copy within the device", err);
}

static tn_status finish(void *state, tn_error *err) {
    const tn_cl_device *device = state;
    return tn_cl_check(device, clFinish(device->queue), "finish the device's work", err);
}

const tn_device_api tn_cl_device_api = {allocate, release, upload, download, copy, finish};
