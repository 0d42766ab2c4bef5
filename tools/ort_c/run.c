/* A run. Tensors of numbers go in and come out with no copy, and other values are converted. */
#include "compat.h"

typedef struct run_request {
    OrtSession *session;
    const OrtRunOptions *options;
    const char *const *input_names, *const *output_names;
    const OrtValue *const *inputs;
    OrtValue **outputs;
    size_t input_count, output_count;
    ort_program *program; /* once it is chosen */
} run_request;

static OrtStatus *about(const char *role, const ort_port *port, OrtStatus *status) {
    if (!status)
        return NULL;
    OrtStatus *named = ort_fail(ort_GetErrorCode(status), "%s \"%s\": %s", role, port->value->name,
                                ort_GetErrorMessage(status));
    ort_ReleaseStatus(status);
    return named;
}

static bool is_aligned(const OrtValue *tensor) {
    const size_t size = tn_dtype_size(tensor->dtype);
    return size == 0 || (uintptr_t)tensor->data % size == 0;
}

/* With `squeezes`, one element of any rank serves where the model has a scalar. */
static OrtStatus *wrap(const OrtSession *session, const ort_port *port, const OrtValue *value,
                       bool squeezes, tn_tensor **out) {
    tn_type type = {value->dtype, .shape = value->shape};
    const size_t size = ort_tensor_bytes(value);
    tn_error err;
    if (value->type != ONNX_TYPE_TENSOR || value->dtype != port->value->dtype)
        return ort_fail(ORT_INVALID_ARGUMENT, "expected a tensor of %s, and got %s",
                        tn_dtype_name(port->value->dtype),
                        value->type == ONNX_TYPE_TENSOR ? tn_dtype_name(value->dtype)
                                                        : "another kind of value");
    if (value->memory.device_type != OrtMemoryInfoDeviceType_CPU)
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "its memory is \"%s\", and only the CPU's can be used", value->memory.name);
    if (squeezes && port->value->shape.rank == 0 && ort_tensor_count(value) == 1)
        type.shape.rank = 0;
    if (is_aligned(value))
        return ort_status(tn_tensor_wrap(session->runtime, &type, value->data, size, out, &err),
                          &err);
    ORT_TRY(ort_status(tn_tensor_create(session->runtime, &type, out, &err), &err));
    return ort_status(tn_tensor_write(*out, value->data, size, &err), &err);
}

/* ---- Inputs. After a failure the caller still releases the tensor. ---- */

static OrtStatus *convert_sequence(const OrtSession *session, const ort_port *port,
                                   const OrtValue *sequence, tn_tensor **out) {
    const tn_type type = {port->value->dtype, TN_KIND_SEQUENCE, {TN_UNKNOWN}};
    tn_error err;
    if (sequence->type != ONNX_TYPE_SEQUENCE)
        return ort_fail(ORT_INVALID_ARGUMENT, "expected a sequence");
    OrtStatus *status = ort_status(tn_tensor_create(session->runtime, &type, out, &err), &err);
    for (size_t i = 0; !status && i < sequence->item_count; i++) {
        tn_tensor *item = NULL;
        status = wrap(session, port, sequence->items[i], false, &item);
        if (!status)
            status = ort_status(tn_tensor_append(*out, item, &err), &err);
        tn_tensor_release(item);
    }
    return status;
}

/* `row` holds the memory of a map's tensor. */
static OrtStatus *convert_input(const OrtSession *session, const ort_port *port,
                                const OrtValue *value, bool squeezes, OrtValue **row,
                                tn_tensor **out) {
    if (port->value->kind & TN_KIND_SEQUENCE)
        return convert_sequence(session, port, value, out);
    if (!port->keys)
        return wrap(session, port, value, squeezes, out);
    if (value->type != ONNX_TYPE_MAP)
        return ort_fail(ORT_INVALID_ARGUMENT, "expected a map");
    ORT_TRY(ort_map_to_row(value, port->keys, row));
    return wrap(session, port, *row, false, out);
}

/* An input may be left out if it is optional, or if nothing reads it. */
static OrtStatus *feed_nothing(const ort_port *port, tn_tensor *own) {
    tn_shape shape = tn_tensor_type(own)->shape;
    tn_error err;
    if (port->value->use_count && !(port->value->kind & TN_KIND_OPTIONAL))
        return ort_fail(ORT_INVALID_ARGUMENT, "it is missing");
    tn_tensor_clear(own);
    if (port->value->kind != TN_KIND_TENSOR)
        return NULL;
    shape.rank = shape.rank < 0 ? 0 : shape.rank;
    for (int32_t i = 0; i < shape.rank; i++)
        shape.dims[i] = shape.dims[i] < 0 ? 1 : shape.dims[i];
    return ort_status(tn_tensor_resize(own, &shape, &err), &err);
}

/* `index` is the executable's for the session's input at `place`. */
static OrtStatus *feed(const run_request *request, const ort_lane *lane, size_t place,
                       size_t index) {
    const ort_port *port = &request->session->inputs[place];
    const OrtValue *value = lane->inputs[place];
    const bool squeezes = request->program->forms[place] < ORT_FORM_ANY_SHAPE;
    const bool is_given = value && value->type != ONNX_TYPE_UNKNOWN;
    const bool is_copied = port->keys || port->value->kind & TN_KIND_OPTIONAL;
    tn_executable *executable = lane->executable;
    tn_tensor *tensor = NULL;
    OrtValue *row = NULL;
    tn_error err;
    if (!is_given) {
        tn_executable_bind_input(executable, index, NULL, NULL);
        return feed_nothing(port, tn_executable_input(executable, index));
    }
    OrtStatus *status = convert_input(request->session, port, value, squeezes, &row, &tensor);
    if (!status)
        status = ort_status(
            is_copied ? tn_tensor_copy(tn_executable_input(executable, index), tensor, &err)
                      : tn_executable_bind_input(executable, index, tensor, &err),
            &err);
    tn_tensor_release(tensor);
    ort_ReleaseValue(row);
    return status;
}

/* ---- Outputs ---- */

static bool holds_numbers(const ort_port *port) {
    return port->value->kind == TN_KIND_TENSOR && port->value->dtype != TN_STRING && !port->keys;
}

/* Has the run write into the caller's value, if there is one, or else into a new one. */
static OrtStatus *bind_output(const run_request *request, ort_lane *lane, size_t index,
                              const OrtValue *given) {
    const OrtSession *session = request->session;
    const ort_port *port = &session->outputs[index];
    const tn_type any_shape = {port->value->dtype, .shape.rank = TN_UNKNOWN};
    tn_tensor *tensor = NULL;
    tn_error err;
    if (lane->outputs[index] || !holds_numbers(port))
        return NULL;
    if (given && is_aligned(given)) {
        lane->outputs[index] = ort_value_retain(given);
        OrtStatus *status = wrap(session, port, given, !request->program->shapes_scalars, &tensor);
        if (!status)
            status =
                ort_status(tn_executable_bind_output(lane->executable, index, tensor, &err), &err);
        tn_tensor_release(tensor);
        return status;
    }
    ORT_TRY(ort_value_create(ONNX_TYPE_UNKNOWN, 0, &lane->outputs[index]));
    OrtValue *made = lane->outputs[index];
    atomic_fetch_add(&session->spares->references, 1);
    made->spares = session->spares;
    made->output = index;
    made->result = atomic_exchange(&session->spares->tensors[index], NULL);
    if (!made->result)
        ORT_TRY(
            ort_status(tn_tensor_create(session->runtime, &any_shape, &made->result, &err), &err));
    return ort_status(tn_executable_bind_output(lane->executable, index, made->result, &err), &err);
}

static OrtStatus *copy_tensor(const tn_tensor *tensor, OrtValue **out) {
    const tn_type *type = tn_tensor_type(tensor);
    return ort_tensor_create(ort_default_allocator(), type->dtype, &type->shape,
                             tn_tensor_data(tensor), out);
}

/* Completes the lane's value for an output, or makes it. */
static OrtStatus *fetch(const OrtSession *session, ort_lane *lane, size_t index) {
    const ort_port *port = &session->outputs[index];
    const tn_tensor *tensor = tn_executable_output(lane->executable, index);
    OrtValue **out = &lane->outputs[index], *value = *out;
    if (value && value->result == tensor) {
        value->type = ONNX_TYPE_TENSOR;
        value->dtype = port->value->dtype;
        value->shape = tn_tensor_type(tensor)->shape;
        value->data = tn_tensor_data(tensor);
    }
    if (value)
        return NULL;
    if (!tn_tensor_is_present(tensor))
        return ort_value_create(ONNX_TYPE_UNKNOWN, 0, out);
    if (port->keys)
        return ort_maps_from_rows(tensor, port->keys, out);
    if (!(port->value->kind & TN_KIND_SEQUENCE))
        return copy_tensor(tensor, out);
    ORT_TRY(ort_value_create(ONNX_TYPE_SEQUENCE, tn_tensor_item_count(tensor), out));
    (*out)->dtype = port->value->dtype;
    for (size_t i = 0; i < (*out)->item_count; i++)
        ORT_TRY(copy_tensor(tn_tensor_item(tensor, i), &(*out)->items[i]));
    return NULL;
}

/* Puts a result into a value of the caller's that the run could not write into. */
static OrtStatus *overwrite(OrtValue *given, const OrtValue *result) {
    if (given->type != ONNX_TYPE_SEQUENCE || result->type != ONNX_TYPE_SEQUENCE)
        return ort_tensor_assign(given, result);
    OrtValue **items = calloc(result->item_count + 1, sizeof *items);
    ORT_TRY(ort_made(items));
    for (size_t i = 0; i < result->item_count; i++)
        items[i] = ort_value_retain(result->items[i]);
    for (size_t i = 0; i < given->item_count; i++)
        ort_ReleaseValue(given->items[i]);
    free(given->items);
    given->items = items;
    given->item_count = result->item_count;
    given->dtype = result->dtype;
    return NULL;
}

/* ---- Running ---- */

static OrtStatus *find_output(const run_request *request, size_t position, size_t *index) {
    return ort_find_output(request->session, request->output_names[position], index);
}

static OrtStatus *pass_values(const run_request *request, ort_lane *lane) {
    const OrtSession *session = request->session;
    size_t index;
    for (size_t i = 0; i < request->input_count; i++) {
        ORT_TRY(ort_find_input(session, request->input_names[i], &index));
        lane->inputs[index] = request->inputs[i];
    }
    for (size_t i = 0, taken = 0; i < session->feed_count; i++)
        if (ort_program_takes(session, request->program, i))
            ORT_TRY(about("input", &session->inputs[i], feed(request, lane, i, taken++)));
    for (size_t i = 0; i < request->output_count; i++) {
        ORT_TRY(find_output(request, i, &index));
        ORT_TRY(about("output", &session->outputs[index],
                      bind_output(request, lane, index, request->outputs[i])));
    }
    return NULL;
}

/* The caller's empty places are filled last, so that a failure leaves them empty. */
static OrtStatus *run_on(const run_request *request, ort_lane *lane) {
    const OrtSession *session = request->session;
    size_t index;
    ORT_TRY(pass_values(request, lane));
    ORT_TRY(ort_run_terminably(request->options, lane->executable));
    for (size_t i = 0; i < request->output_count; i++) {
        OrtValue *given = request->outputs[i];
        ORT_TRY(find_output(request, i, &index));
        ORT_TRY(fetch(session, lane, index));
        if (given && given != lane->outputs[index])
            ORT_TRY(
                about("output", &session->outputs[index], overwrite(given, lane->outputs[index])));
    }
    for (size_t i = 0; i < request->output_count; i++) {
        ORT_TRY(find_output(request, i, &index));
        if (!request->outputs[i])
            request->outputs[i] = ort_value_retain(lane->outputs[index]);
    }
    return NULL;
}

/* Leaves `forms` NULL, and allocates nothing, if all are as declared. The caller frees them. */
static OrtStatus *read_forms(const run_request *request, ort_form **forms) {
    const OrtSession *session = request->session;
    for (size_t i = 0, index; i < request->input_count; i++) {
        ORT_TRY(ort_find_input(session, request->input_names[i], &index));
        const ort_form form = ort_form_of(session, index, request->inputs[i]);
        if (form != ORT_FORM_DECLARED && !*forms)
            ORT_TRY(ort_made(*forms = calloc(session->feed_count, sizeof **forms)));
        if (*forms)
            (*forms)[index] = form;
    }
    return NULL;
}

static OrtStatus *choose_program(run_request *request) {
    ort_form *forms = NULL;
    OrtStatus *status = read_forms(request, &forms);
    request->program = request->session->programs;
    if (!status && forms)
        status = ort_program_find(request->session, forms, &request->program);
    free(forms);
    return status;
}

static OrtStatus *run(run_request *request) {
    OrtSession *session = request->session;
    ort_lane *lane;
    if (!session || !request->output_count || !request->output_names || !request->outputs)
        return ort_fail(ORT_INVALID_ARGUMENT, "a run needs a session, and at least one output");
    ORT_TRY(choose_program(request));
    ORT_TRY(ort_lane_take(session, request->program, &lane));
    OrtStatus *status = run_on(request, lane);
    for (size_t i = 0; i < session->feed_count; i++)
        lane->inputs[i] = NULL;
    for (size_t i = 0; i < session->output_count; i++) {
        tn_executable_bind_output(lane->executable, i, NULL, NULL);
        ort_ReleaseValue(lane->outputs[i]);
        lane->outputs[i] = NULL;
    }
    ort_lane_return(session, request->program, lane);
    return status;
}

OrtStatus *ort_Run(OrtSession *session, const OrtRunOptions *options,
                   const char *const *input_names, const OrtValue *const *inputs,
                   size_t input_count, const char *const *output_names, size_t output_count,
                   OrtValue **outputs) {
    return run(&(run_request){session, options, input_names, output_names, inputs, outputs,
                              input_count, output_count});
}

typedef struct background_run {
    run_request request;
    RunAsyncCallbackFn callback;
    void *context;
} background_run;

static void *run_in_background(void *argument) {
    background_run job = *(background_run *)argument;
    free(argument);
    OrtStatus *status = run(&job.request);
    ort_ReleaseSession(job.request.session);
    job.callback(job.context, job.request.outputs, status ? 0 : job.request.output_count, status);
    return NULL;
}

/* The caller keeps the options, the names and the values until the callback. */
OrtStatus *ort_RunAsync(OrtSession *session, const OrtRunOptions *options,
                        const char *const *input_names, const OrtValue *const *inputs,
                        size_t input_count, const char *const *output_names, size_t output_count,
                        OrtValue **outputs, RunAsyncCallbackFn callback, void *context) {
    pthread_t thread;
    if (!session || !callback)
        return ort_fail(ORT_INVALID_ARGUMENT, "RunAsync needs a session and a callback");
    background_run *job = malloc(sizeof *job);
    ORT_TRY(ort_made(job));
    *job = (background_run){{ort_session_retain(session), options, input_names, output_names,
                             inputs, outputs, input_count, output_count},
                            callback,
                            context};
    const int error = pthread_create(&thread, NULL, run_in_background, job);
    if (!error) {
        pthread_detach(thread);
        return NULL;
    }
    ort_ReleaseSession(session);
    free(job);
    return ort_fail(ORT_FAIL, "cannot start a thread: %s", strerror(error));
}
