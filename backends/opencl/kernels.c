/* Building the kernels. Each is a program of its own, so a model pays only for those it uses. */
#include "opencl/cache.h"
#include "opencl/device.h"
#include "opencl/texts.h"

static const struct {
    const char *name, *defines, *text;
} recipes[TN_CL_KERNEL_COUNT] = {
#define QUANTIZED "#define QUANTIZED\n"
#define TILED "#define TILED\n"
#define WIDE "#define WIDE\n"
    [TN_CL_KERNEL_TILED] = {"tiled_f32", TILED, TN_CL_TEXT_PRODUCT},
    [TN_CL_KERNEL_TILED_8] = {"tiled_8", TILED QUANTIZED, TN_CL_TEXT_PRODUCT},
    [TN_CL_KERNEL_DIRECT] = {"direct_f32", "\n", TN_CL_TEXT_PRODUCT},
    [TN_CL_KERNEL_DIRECT_8] = {"direct_8", QUANTIZED, TN_CL_TEXT_PRODUCT},
    [TN_CL_KERNEL_POOL] = {"pool_f32", "\n", TN_CL_TEXT_POOL},
    [TN_CL_KERNEL_POOL_8] = {"pool_8", QUANTIZED, TN_CL_TEXT_POOL},
    [TN_CL_KERNEL_REDUCE] = {"reduce_f32", "\n", TN_CL_TEXT_REDUCE},
    [TN_CL_KERNEL_REDUCE_8] = {"reduce_8", QUANTIZED, TN_CL_TEXT_REDUCE},
    [TN_CL_KERNEL_NORMALIZE] = {"normalize_f32", "\n", TN_CL_TEXT_NORMALIZE},
    [TN_CL_KERNEL_NORMALIZE_8] = {"softmax_8", QUANTIZED, TN_CL_TEXT_NORMALIZE},
    [TN_CL_KERNEL_ARITHMETIC] = {"arithmetic", "#define FORMULAS TN_CL_ARITHMETIC\n",
                                 TN_CL_TEXT_FORMULA},
    [TN_CL_KERNEL_FUNCTION] = {"function", "#define FORMULAS TN_CL_FUNCTIONS\n",
                               TN_CL_TEXT_FORMULA},
    [TN_CL_KERNEL_LOOKUP] = {"lookup", "\n", TN_CL_TEXT_LOOKUP},
    [TN_CL_KERNEL_QUANTIZE] = {"quantize", "\n", TN_CL_TEXT_QUANTIZE},
    [TN_CL_KERNEL_MOVE] = {"move", "\n", TN_CL_TEXT_MOVE},
    [TN_CL_KERNEL_REMAP] = {"remap", "\n", TN_CL_TEXT_REMAP},
    [TN_CL_KERNEL_INTERPOLATE] = {"interpolate", "\n", TN_CL_TEXT_INTERPOLATE},
    [TN_CL_KERNEL_BILINEAR] = {"bilinear_8", "\n", TN_CL_TEXT_BILINEAR},
    [TN_CL_KERNEL_PLAIN] = {"plain", "\n", TN_CL_TEXT_PLAIN},
    [TN_CL_KERNEL_ROTARY] = {"rotary", "\n", TN_CL_TEXT_ROTARY},
    [TN_CL_KERNEL_GATHER] = {"gather", WIDE, TN_CL_TEXT_GATHER},
    [TN_CL_KERNEL_UPDATE] = {"update", WIDE, TN_CL_TEXT_UPDATE},
    [TN_CL_KERNEL_ATTENTION] = {"attention", WIDE, TN_CL_TEXT_ATTENTION},
};

const char *tn_cl_kernel_name(tn_cl_kernel which) {
    return recipes[which].name;
}

/* -w, because some drivers print their warnings. */
static const char *options_for(const tn_cl_device *device) {
    return device->divides_exactly
               ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -DDIVIDES_EXACTLY"
               : "-cl-std=CL1.2 -w";
}

static cl_int build(const tn_cl_device *device, cl_program program) {
    return clBuildProgram(program, 1, &device->id, options_for(device), NULL, NULL);
}

/* NULL if the cache has nothing that the driver takes. */
static cl_program load_binary(const tn_cl_device *device, uint64_t key) {
    size_t size;
    unsigned char *binary = tn_cl_cache_read(device->host, key, &size);
    if (!binary)
        return NULL;
    cl_program program = clCreateProgramWithBinary(device->context, 1, &device->id, &size,
                                                   (const unsigned char **)&binary, NULL, NULL);
    device->host->release(device->host, binary);
    if (!program || build(device, program) == CL_SUCCESS)
        return program;
    clReleaseProgram(program);
    return NULL;
}

static void save_binary(const tn_host *host, cl_program program, uint64_t key) {
    size_t size = 0;
    tn_error unwanted;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *binary = size ? host->allocate(host, size, &unwanted) : NULL;
    if (!binary)
        return;
    if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        tn_cl_cache_write(key, binary, size);
    host->release(host, binary);
}

/* Quotes the first line of the compiler's log. */
static tn_status report_failure(const tn_cl_device *device, cl_program program, const char *name,
                                cl_int result, tn_error *err) {
    const tn_host *host = device->host;
    size_t size = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = host->allocate(host, size + 1, err);
    if (!log)
        return TN_ERROR_MEMORY;
    memset(log, 0, size + 1);
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    host->fail(err, TN_ERROR_BACKEND, "cannot build the kernel %s: OpenCL error %d: %.*s", name,
               (int)result, (int)strcspn(log, "\n"), log);
    host->release(host, log);
    return TN_ERROR_BACKEND;
}

static tn_status provide_program(tn_cl_device *device, tn_cl_kernel which, tn_error *err) {
    const tn_host *host = device->host;
    const char *name = recipes[which].name;
    const char *texts[] = {recipes[which].defines, TN_CL_TEXT_ARGUMENTS, TN_CL_TEXT_COMMON,
                           recipes[which].text};
    uint64_t key = tn_cl_hash_text(device->identity, options_for(device));
    for (size_t i = 0; i < TN_LENGTH(texts); i++)
        key = tn_cl_hash_text(key, texts[i]);
    device->programs[which] = load_binary(device, key);
    host->log(host, TN_LOG_INFO, "opencl: %s the kernel %s",
              device->programs[which] ? "loaded" : "building", name);
    if (device->programs[which])
        return TN_OK;

    cl_int result;
    cl_program program =
        clCreateProgramWithSource(device->context, TN_LENGTH(texts), texts, NULL, &result);
    TN_TRY(tn_cl_check(device, result, "make a program", err));
    result = build(device, program);
    if (result != CL_SUCCESS) {
        const tn_status status = report_failure(device, program, name, result, err);
        clReleaseProgram(program);
        return status;
    }
    save_binary(host, program, key);
    device->programs[which] = program;
    return TN_OK;
}

tn_status tn_cl_create_kernel(tn_cl_device *device, tn_cl_kernel which, cl_kernel *kernel,
                              tn_error *err) {
    pthread_mutex_lock(&device->lock);
    const tn_status status = device->programs[which] ? TN_OK : provide_program(device, which, err);
    pthread_mutex_unlock(&device->lock);
    TN_TRY(status);
    cl_int result;
    *kernel = clCreateKernel(device->programs[which], "run", &result);
    return tn_cl_check(device, result, "make a kernel", err);
}
