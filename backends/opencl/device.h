/* The backend's state: one device, its queue, and the kernels built for it so far. */
#ifndef TENON_OPENCL_DEVICE_H
#define TENON_OPENCL_DEVICE_H

#include "common/support.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>

/* A kernel for 8-bit elements comes right after its f32 form. */
typedef enum tn_cl_kernel {
    TN_CL_KERNEL_TILED,
    TN_CL_KERNEL_TILED_8,
    TN_CL_KERNEL_DIRECT,
    TN_CL_KERNEL_DIRECT_8,
    TN_CL_KERNEL_POOL,
    TN_CL_KERNEL_POOL_8,
    TN_CL_KERNEL_REDUCE,
    TN_CL_KERNEL_REDUCE_8,
    TN_CL_KERNEL_NORMALIZE,
    TN_CL_KERNEL_NORMALIZE_8,
    TN_CL_KERNEL_ARITHMETIC,
    TN_CL_KERNEL_FUNCTION,
    TN_CL_KERNEL_LOOKUP,
    TN_CL_KERNEL_QUANTIZE,
    TN_CL_KERNEL_MOVE,
    TN_CL_KERNEL_REMAP,
    TN_CL_KERNEL_INTERPOLATE,
    TN_CL_KERNEL_BILINEAR,
    TN_CL_KERNEL_PLAIN,
    TN_CL_KERNEL_ROTARY,
    /* The rest are wide: they take more inputs, and can report a fault. */
    TN_CL_KERNEL_GATHER,
    TN_CL_KERNEL_UPDATE,
    TN_CL_KERNEL_ATTENTION,
    TN_CL_KERNEL_COUNT
} tn_cl_kernel;

typedef struct tn_cl_device {
    const tn_host *host;
    int wanted; /* the setting `device`; -1 for the first GPU, or else the first of any kind */
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    bool divides_exactly;
    cl_ulong largest_buffer; /* in bytes */
    uint64_t identity;       /* a hash of the device's and the driver's names and versions */
    pthread_mutex_t lock;    /* over `programs` */
    cl_program programs[TN_CL_KERNEL_COUNT];
} tn_cl_device;

extern const tn_device_api tn_cl_device_api;

tn_status tn_cl_open(tn_cl_device *device, tn_error *err);
/* Also after a failed open, or none. */
void tn_cl_close(tn_cl_device *device);

/* Turns OpenCL's result into a status. `action` completes "cannot ...". */
tn_status tn_cl_check(const tn_cl_device *device, cl_int result, const char *action, tn_error *err);

/* With a copy of `contents`, unless that is NULL. The size is not 0. */
tn_status tn_cl_create_buffer(const tn_cl_device *device, const void *contents, size_t size,
                              cl_mem *buffer, tn_error *err);
/* Takes NULL too. */
void tn_cl_release_buffer(cl_mem buffer);

/* Makes a kernel object, for one thread's use. The first call for a kernel builds its program. */
tn_status tn_cl_create_kernel(tn_cl_device *device, tn_cl_kernel which, cl_kernel *kernel,
                              tn_error *err);
const char *tn_cl_kernel_name(tn_cl_kernel which);

#endif
