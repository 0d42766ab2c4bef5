#include "opencl/engine.h"

#include "common/weights.h"
#include "opencl/operators/operator.h"

enum {
    INPUTS = 3,
    OPERANDS = 1 + INPUTS,
    WIDE_INPUTS = 9,
    ARGUMENT_ALIGNMENT = 16
};

typedef struct step {
    const tn_cl_operator *operator;
    cl_mem table;
    cl_mem *constants; /* one for each of the node's inputs; NULL where it has none to upload */
} step;

typedef struct compiled {
    tn_cl_device *device;
    const tn_region *region;
    step steps[];
} compiled;

typedef struct launch {
    tn_cl_work work;
    size_t node_index, argument_offset;
} launch;

/* Host memory that keeps its capacity from one reshape to the next. */
typedef struct list {
    char *bytes;
    size_t size, capacity;
} list;

struct tn_cl_instance {
    const compiled *program;
    cl_kernel kernels[TN_CL_KERNEL_COUNT];
    list launches, arguments;
    cl_mem argument_buffer;
    size_t argument_capacity;
    cl_mem fault;        /* a tn_cl_fault, once a wide kernel has needed one */
    bool may_fault;      /* some launch checks indices */
    bool fault_is_clear; /* as far as is known */
};

static void *allocate_zeros(const tn_host *host, size_t size, tn_error *err) {
    void *memory = host->allocate(host, size, err);
    return memory ? memset(memory, 0, size) : NULL;
}

static void release(const tn_host *host, void *memory) {
    if (memory)
        host->release(host, memory);
}

/* ---- Programs ---- */

static tn_status upload_constant(const tn_cl_device *device, const tn_value *value, bool as_f32,
                                 cl_mem *buffer, tn_error *err) {
    const size_t count = tn_value_count(value);
    if (!as_f32 || value->dtype == TN_F32 || !tn_weights_readable(value))
        return tn_cl_create_buffer(device, value->data, tn_value_bytes(value), buffer, err);
    float *reals = device->host->allocate(device->host, count * sizeof *reals, err);
    if (!reals)
        return TN_ERROR_MEMORY;
    tn_weights_read(value, 0, 1, (int64_t)count, reals);
    const tn_status status = tn_cl_create_buffer(device, reals, count * sizeof *reals, buffer, err);
    release(device->host, reals);
    return status;
}

static tn_status upload_table(const tn_cl_device *device, const tn_node *node, step *s,
                              tn_error *err) {
    const size_t size = s->operator->tabulate ? s->operator->tabulate(node, NULL) : 0;
    if (size == 0)
        return TN_OK;
    void *table = device->host->allocate(device->host, size, err);
    if (!table)
        return TN_ERROR_MEMORY;
    s->operator->tabulate(node, table);
    const tn_status status = tn_cl_create_buffer(device, table, size, &s->table, err);
    release(device->host, table);
    return status;
}

static tn_status compile_node(compiled *program, size_t index, tn_error *err) {
    const tn_cl_device *device = program->device;
    const tn_node *node = program->region->nodes[index];
    step *s = &program->steps[index];
    s->operator= tn_cl_find_operator(node);
    s->constants = allocate_zeros(device->host, node->input_count * sizeof(cl_mem), err);
    if (!s->constants)
        return TN_ERROR_MEMORY;
    TN_TRY(upload_table(device, node, s, err));
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (!input || input->known != TN_KNOWN_CONSTANT || tn_value_count(input) == 0 ||
            (i < 32 && device->host->describe_op(node->op)->shape_inputs >> i & 1))
            continue;
        TN_TRY(
            upload_constant(device, input, s->operator->widens_constants, &s->constants[i], err));
        device->host->constant_packed(program->region, input);
    }
    return TN_OK;
}

tn_status tn_cl_compile(void *backend, const tn_region *region, void **state, tn_error *err) {
    tn_cl_device *device = backend;
    compiled *program =
        allocate_zeros(device->host, sizeof *program + region->node_count * sizeof(step), err);
    if (!program)
        return TN_ERROR_MEMORY;
    program->device = device;
    program->region = region;
    for (size_t i = 0; i < region->node_count; i++) {
        if (compile_node(program, i, err) != TN_OK) {
            tn_cl_release_program(program);
            return device->host->blame(err, region->nodes[i]);
        }
    }
    *state = program;
    return TN_OK;
}

void tn_cl_release_program(void *state) {
    compiled *program = state;
    for (size_t n = 0; n < program->region->node_count; n++) {
        const step *s = &program->steps[n];
        for (size_t i = 0; s->constants && i < program->region->nodes[n]->input_count; i++)
            tn_cl_release_buffer(s->constants[i]);
        tn_cl_release_buffer(s->table);
        release(program->device->host, s->constants);
    }
    release(program->device->host, program);
}

/* ---- Instances ---- */

tn_status tn_cl_instantiate(void *state, void **made, tn_error *err) {
    const compiled *program = state;
    tn_cl_instance *instance = allocate_zeros(program->device->host, sizeof *instance, err);
    if (!instance)
        return TN_ERROR_MEMORY;
    instance->program = program;
    *made = instance;
    return TN_OK;
}

void tn_cl_release_instance(void *state) {
    tn_cl_instance *instance = state;
    const tn_host *host = instance->program->device->host;
    for (size_t i = 0; i < TN_CL_KERNEL_COUNT; i++)
        if (instance->kernels[i])
            clReleaseKernel(instance->kernels[i]);
    tn_cl_release_buffer(instance->argument_buffer);
    tn_cl_release_buffer(instance->fault);
    release(host, instance->launches.bytes);
    release(host, instance->arguments.bytes);
    release(host, instance);
}

/* Adds zeros to the end of a list, and returns them. */
static void *extend(const tn_cl_plan *plan, list *to, size_t size) {
    const tn_host *host = plan->call->host;
    if (size > to->capacity - to->size || !to->bytes) {
        const size_t capacity = size < SIZE_MAX / 4 ? 2 * (to->size + size) + 1 : SIZE_MAX;
        char *bytes = host->allocate(host, capacity, plan->err);
        if (!bytes)
            return NULL;
        if (to->bytes)
            memcpy(bytes, to->bytes, to->size);
        release(host, to->bytes);
        *to = (list){bytes, to->size, capacity};
    }
    to->size += size;
    return memset(to->bytes + to->size - size, 0, size);
}

void *tn_cl_append(const tn_cl_plan *plan, size_t size) {
    return extend(plan, &plan->instance->arguments, size);
}

static bool is_wide(tn_cl_kernel kernel) {
    return kernel >= TN_CL_KERNEL_GATHER;
}

tn_status tn_cl_launch(const tn_cl_plan *plan, tn_cl_work work, const void *arguments,
                       size_t size) {
    tn_cl_instance *instance = plan->instance;
    if (work.groups == 0)
        return TN_OK;
    if (!instance->kernels[work.kernel])
        TN_TRY(tn_cl_create_kernel(instance->program->device, work.kernel,
                                   &instance->kernels[work.kernel], plan->err));
    if (is_wide(work.kernel) && !instance->fault)
        TN_TRY(tn_cl_create_buffer(instance->program->device, NULL, sizeof(tn_cl_fault),
                                   &instance->fault, plan->err));
    instance->may_fault |=
        instance->program->steps[plan->node_index].operator->explain_fault != NULL;
    const size_t gap = (0 - instance->arguments.size) % ARGUMENT_ALIGNMENT;
    char *place = tn_cl_append(plan, gap + size);
    launch *added = place ? extend(plan, &instance->launches, sizeof *added) : NULL;
    if (!added)
        return TN_ERROR_MEMORY;
    memcpy(place + gap, arguments, size);
    *added = (launch){work, plan->node_index, instance->arguments.size - size};
    return TN_OK;
}

static tn_status upload_arguments(tn_cl_instance *instance, tn_error *err) {
    tn_cl_device *device = instance->program->device;
    const list *arguments = &instance->arguments;
    if (arguments->size == 0)
        return TN_OK;
    if (arguments->size > instance->argument_capacity) {
        cl_mem grown;
        TN_TRY(tn_cl_create_buffer(device, NULL, arguments->capacity, &grown, err));
        tn_cl_release_buffer(instance->argument_buffer);
        instance->argument_buffer = grown;
        instance->argument_capacity = arguments->capacity;
    }
    const tn_buffer to = {.handle = instance->argument_buffer, .size = arguments->size};
    return tn_cl_device_api.upload(device, &to, arguments->bytes, err);
}

static bool makes_nothing(const tn_call *call, const tn_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (tn_value_count(tn_call_output(call, node, i)) > 0)
            return false;
    return true;
}

static tn_cl_plan plan_for(tn_cl_instance *instance, const tn_call *call, size_t index,
                           tn_error *err) {
    const tn_node *node = call->region->nodes[index];
    return (tn_cl_plan){
        .call = call,
        .node = node,
        .x = tn_call_input(call, node, 0),
        .y = tn_call_output(call, node, 0),
        .err = err,
        .instance = instance,
        .node_index = index,
    };
}

tn_status tn_cl_reshape(void *state, const tn_call *call, tn_needs *needs, tn_error *err) {
    tn_cl_instance *instance = state;
    *needs = (tn_needs){0};
    instance->launches.size = instance->arguments.size = 0;
    instance->may_fault = false;
    for (size_t i = 0; i < call->region->node_count; i++) {
        const tn_node *node = call->region->nodes[i];
        const tn_cl_plan plan = plan_for(instance, call, i, err);
        if (makes_nothing(call, node))
            continue;
        const tn_cl_operator *row = instance->program->steps[i].operator;
        if (tn_cl_check_sizes(instance->program->device, row, node, call, err) != TN_OK ||
            row->plan(&plan) != TN_OK)
            return call->host->blame(err, node);
    }
    return upload_arguments(instance, err);
}

/* ---- Running ---- */

/* No handle for an operand that is absent or an empty constant. */
static tn_buffer buffer_of(const tn_node *node, const step *s, const tn_value *value) {
    for (size_t i = 0; value && value->known == TN_KNOWN_CONSTANT && i < node->input_count; i++)
        if (s->constants[i] && node->inputs[i]->id == value->id)
            return (tn_buffer){.handle = s->constants[i]};
    return value && value->buffer ? *value->buffer : (tn_buffer){0};
}

static cl_int set_wide_parameters(const tn_cl_instance *instance, const tn_call *call,
                                  const launch *l, cl_uint next) {
    const tn_node *node = call->region->nodes[l->node_index];
    const cl_int number = (cl_int)(l - (const launch *)instance->launches.bytes) + 1;
    cl_kernel kernel = instance->kernels[l->work.kernel];
    cl_int result = clSetKernelArg(kernel, next++, sizeof(cl_mem), &instance->fault);
    if (result == CL_SUCCESS)
        result = clSetKernelArg(kernel, next++, sizeof number, &number);
    for (size_t i = INPUTS; result == CL_SUCCESS && i < WIDE_INPUTS; i++) {
        const tn_buffer buffer =
            buffer_of(node, &instance->program->steps[l->node_index], tn_call_input(call, node, i));
        const cl_ulong offset = buffer.offset;
        result = clSetKernelArg(kernel, next++, sizeof(cl_mem), &buffer.handle);
        if (result == CL_SUCCESS)
            result = clSetKernelArg(kernel, next++, sizeof offset, &offset);
    }
    return result;
}

/* In the order of KERNEL's parameters, in kernels/common.cl. */
static cl_int enqueue(const tn_cl_instance *instance, const tn_call *call, const launch *l) {
    const compiled *program = instance->program;
    const step *s = &program->steps[l->node_index];
    const tn_value *operands[OPERANDS] = {l->work.y, l->work.a, l->work.b, l->work.c};
    cl_mem buffers[OPERANDS + 2] = {[OPERANDS] = s->table, instance->argument_buffer};
    cl_ulong offsets[OPERANDS + 1] = {[OPERANDS] = l->argument_offset};
    for (size_t i = 0; i < OPERANDS; i++) {
        const tn_buffer buffer = buffer_of(program->region->nodes[l->node_index], s, operands[i]);
        buffers[i] = buffer.handle;
        offsets[i] = buffer.offset;
    }
    if (l->work.only_copies && buffers[0] == buffers[1] && offsets[0] == offsets[1] &&
        tn_value_bytes(l->work.y) == tn_value_bytes(l->work.a))
        return CL_SUCCESS;
    cl_kernel kernel = instance->kernels[l->work.kernel];
    cl_int result = CL_SUCCESS;
    for (cl_uint i = 0; result == CL_SUCCESS && i < TN_LENGTH(buffers); i++)
        result = clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]);
    for (cl_uint i = 0; result == CL_SUCCESS && i < TN_LENGTH(offsets); i++)
        result = clSetKernelArg(kernel, TN_LENGTH(buffers) + i, sizeof(cl_ulong), &offsets[i]);
    if (result == CL_SUCCESS && is_wide(l->work.kernel))
        result = set_wide_parameters(instance, call, l, TN_LENGTH(buffers) + TN_LENGTH(offsets));
    const size_t group = TN_CL_GROUP, items = l->work.groups * group;
    return result != CL_SUCCESS ? result
                                : clEnqueueNDRangeKernel(program->device->queue, kernel, 1, NULL,
                                                         &items, &group, 0, NULL, NULL);
}

/* Waits for the run's work, and fails if a kernel met an index that was out of range. */
static tn_status check_fault(tn_cl_instance *instance, const tn_call *call, tn_error *err) {
    tn_cl_fault fault;
    const tn_buffer from = {.handle = instance->fault, .size = sizeof fault};
    TN_TRY(tn_cl_device_api.download(instance->program->device, &fault, &from, err));
    instance->fault_is_clear = fault.launch == 0;
    if (instance->fault_is_clear)
        return TN_OK;
    const size_t node = ((const launch *)instance->launches.bytes)[fault.launch - 1].node_index;
    const uint64_t index = (uint64_t)(uint32_t)fault.index_high << 32 | (uint32_t)fault.index_low;
    const tn_cl_plan plan = plan_for(instance, call, node, err);
    instance->program->steps[node].operator->explain_fault(&plan, (int64_t)index);
    return call->host->blame(err, plan.node);
}

tn_status tn_cl_run(void *state, const tn_call *call, tn_error *err) {
    tn_cl_instance *instance = state;
    tn_cl_device *device = instance->program->device;
    if (instance->fault && !instance->fault_is_clear) {
        const tn_buffer to = {.handle = instance->fault, .size = sizeof(tn_cl_fault)};
        TN_TRY(tn_cl_device_api.upload(device, &to, &(tn_cl_fault){0}, err));
    }
    instance->fault_is_clear = instance->fault && !instance->may_fault;
    const launch *launches = (const launch *)instance->launches.bytes;
    for (size_t i = 0, count = instance->launches.size / sizeof *launches; i < count; i++) {
        const launch *l = &launches[i];
        const tn_step done = {tn_cl_kernel_name(l->work.kernel),
                              &call->region->nodes[l->node_index], 1};
        if (tn_cl_check(device, enqueue(instance, call, l), "launch a kernel", err) != TN_OK)
            return call->host->blame(err, done.nodes[0]);
        if (i + 1 == count || l[1].node_index != l->node_index)
            TN_TRY(call->host->step_done(call, &done, err));
    }
    if (instance->may_fault)
        return check_fault(instance, call, err);
    return tn_cl_check(device, clFlush(device->queue), "start the device's work", err);
}
