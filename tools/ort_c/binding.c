/* I/O binding: the arguments of a run, kept from one run to the next. */
#include "compat.h"

/* In the order of binding, with room for all of the model's ports. The names are the model's. */
typedef struct bound_values {
    const char **names;
    OrtValue **values;
    bool *is_open; /* each run makes a new value, of whatever shape */
    size_t count;
} bound_values;

struct OrtIoBinding {
    OrtSession *session;
    bound_values inputs, outputs;
};

static bool reserve(bound_values *list, size_t room) {
    list->names = calloc(room + 1, sizeof *list->names);
    list->values = calloc(room + 1, sizeof *list->values);
    list->is_open = calloc(room + 1, sizeof *list->is_open);
    return list->names && list->values && list->is_open;
}

static void clear(bound_values *list) {
    while (list->count) {
        ort_ReleaseValue(list->values[--list->count]);
        list->values[list->count] = NULL;
    }
}

static void destroy(bound_values *list) {
    clear(list);
    free(list->names);
    free(list->values);
    free(list->is_open);
}

static void put(bound_values *list, const ort_port *port, const OrtValue *value) {
    size_t i = 0;
    while (i < list->count && list->names[i] != port->value->name)
        i++;
    list->count += i == list->count;
    OrtValue *before = list->values[i];
    list->names[i] = port->value->name;
    list->values[i] = value ? ort_value_retain(value) : NULL;
    list->is_open[i] = !value;
    ort_ReleaseValue(before);
}

OrtStatus *ort_CreateIoBinding(OrtSession *session, OrtIoBinding **out) {
    OrtIoBinding *made = calloc(1, sizeof *made);
    *out = NULL;
    ORT_TRY(ort_made(made));
    made->session = ort_session_retain(session);
    if (reserve(&made->inputs, session->feed_count) &&
        reserve(&made->outputs, session->output_count))
        *out = made;
    else
        ort_ReleaseIoBinding(made);
    return ort_made(*out);
}

void ort_ReleaseIoBinding(OrtIoBinding *binding) {
    if (!binding)
        return;
    destroy(&binding->inputs);
    destroy(&binding->outputs);
    ort_ReleaseSession(binding->session);
    free(binding);
}

OrtStatus *ort_BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    const OrtSession *session = binding->session;
    size_t index;
    ORT_TRY(ort_find_input(session, name, &index));
    put(&binding->inputs, &session->inputs[index], value);
    return NULL;
}

OrtStatus *ort_BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    const OrtSession *session = binding->session;
    size_t index;
    ORT_TRY(ort_find_output(session, name, &index));
    put(&binding->outputs, &session->outputs[index], value);
    return NULL;
}

OrtStatus *ort_BindOutputToDevice(OrtIoBinding *binding, const char *name,
                                  const OrtMemoryInfo *memory) {
    if (memory && memory->device_type != OrtMemoryInfoDeviceType_CPU)
        return ort_fail(ORT_INVALID_ARGUMENT, "an output cannot go to \"%s\", but only to the CPU",
                        memory->name);
    return ort_BindOutput(binding, name, NULL);
}

void ort_ClearBoundInputs(OrtIoBinding *binding) {
    clear(&binding->inputs);
}

void ort_ClearBoundOutputs(OrtIoBinding *binding) {
    clear(&binding->outputs);
}

OrtStatus *ort_RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                              const OrtIoBinding *binding) {
    if (!binding)
        return ort_fail(ORT_INVALID_ARGUMENT, "the binding is NULL");
    const bound_values *inputs = &binding->inputs, *outputs = &binding->outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        if (outputs->is_open[i]) {
            ort_ReleaseValue(outputs->values[i]);
            outputs->values[i] = NULL;
        }
    }
    return ort_Run(session, options, inputs->names, (const OrtValue *const *)inputs->values,
                   inputs->count, outputs->names, outputs->count, outputs->values);
}

/* The names follow each other with no terminators. */
OrtStatus *ort_GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator,
                                   char **names, size_t **lengths, size_t *count) {
    const bound_values *outputs = &binding->outputs;
    size_t size = 0;
    void *text, *sizes;
    for (size_t i = 0; i < outputs->count; i++)
        size += strlen(outputs->names[i]);
    ORT_TRY(ort_AllocatorAlloc(allocator, size, &text));
    OrtStatus *status = ort_AllocatorAlloc(allocator, outputs->count * sizeof(size_t), &sizes);
    if (status) {
        ort_AllocatorFree(allocator, text);
        return status;
    }
    *names = text;
    *lengths = sizes;
    *count = outputs->count;
    for (size_t i = 0, offset = 0; i < outputs->count; offset += (*lengths)[i++]) {
        (*lengths)[i] = strlen(outputs->names[i]);
        if ((*lengths)[i])
            memcpy(*names + offset, outputs->names[i], (*lengths)[i]);
    }
    return NULL;
}

/* An output that no run has made yet is a value that is absent. */
OrtStatus *ort_GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                    OrtValue ***out, size_t *count) {
    const bound_values *outputs = &binding->outputs;
    void *memory;
    for (size_t i = 0; i < outputs->count; i++)
        if (!outputs->values[i])
            ORT_TRY(ort_value_create(ONNX_TYPE_UNKNOWN, 0, &outputs->values[i]));
    ORT_TRY(ort_AllocatorAlloc(allocator, outputs->count * sizeof(OrtValue *), &memory));
    *out = memory;
    *count = outputs->count;
    for (size_t i = 0; i < outputs->count; i++)
        (*out)[i] = ort_value_retain(outputs->values[i]);
    return NULL;
}
