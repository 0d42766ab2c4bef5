/* The plugin's table, and its settings. */
#include "opencl/engine.h"
#include "opencl/operators/operator.h"

static tn_status create(const tn_host *host, void **state, tn_error *err) {
    tn_cl_device *device = host->allocate(host, sizeof *device, err);
    if (!device)
        return TN_ERROR_MEMORY;
    *device = (tn_cl_device){.host = host, .wanted = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    *state = device;
    return TN_OK;
}

static void destroy(void *state) {
    tn_cl_device *device = state;
    tn_cl_close(device);
    pthread_mutex_destroy(&device->lock);
    device->host->release(device->host, device);
}

static tn_status set_config(void *state, const char *key, const char *value, tn_error *err) {
    tn_cl_device *device = state;
    const tn_host *host = device->host;
    const size_t digits = strspn(value, "0123456789");
    if (strcmp(key, "device") != 0)
        return host->fail(err, TN_ERROR_ARGUMENT, "unknown setting \"%s\"; there is device", key);
    if (device->context)
        return host->fail(err, TN_ERROR_ARGUMENT, "the device cannot change once it is open");
    if (digits == 0 || digits > 9 || value[digits])
        return host->fail(err, TN_ERROR_ARGUMENT, "device must be a number from 0, not \"%s\"",
                          value);
    device->wanted = 0;
    for (size_t i = 0; i < digits; i++)
        device->wanted = 10 * device->wanted + (value[i] - '0');
    return TN_OK;
}

static tn_status open_device(void *state, tn_error *err) {
    return tn_cl_open(state, err);
}

static tn_status supports(void *state, const tn_node *node, tn_error *reason) {
    const tn_cl_device *device = state;
    const tn_cl_operator *found = tn_cl_find_operator(node);
    const tn_value *first = tn_node_input(node, 0);
    if (!found)
        return device->host->fail(reason, TN_ERROR_UNSUPPORTED, "no kernel for this form on %s%s",
                                  tn_node_is_quantized(node) ? "quantized " : "",
                                  tn_dtype_name(first ? first->dtype : TN_DTYPE_NONE));
    return tn_cl_check_sizes(device, found, node, NULL, reason);
}

TN_API tn_plugin_entry tn_register_opencl_backend;

tn_status tn_register_opencl_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api api = {
        TN_BACKEND_API_HEADER,
        .name = "opencl",
        .version = TN_VERSION,
        .description = "f32 and exact 8-bit kernels on an OpenCL 1.2 device",
        .flags = TN_BACKEND_UPDATES_IN_PLACE,
        .create = create,
        .destroy = destroy,
        .set_config = set_config,
        .open = open_device,
        .supports = supports,
        .compile = tn_cl_compile,
        .release_program = tn_cl_release_program,
        .instantiate = tn_cl_instantiate,
        .release_instance = tn_cl_release_instance,
        .reshape = tn_cl_reshape,
        .run = tn_cl_run,
        .device = &tn_cl_device_api,
    };
    return tn_plugin_register(host, &api, err);
}
