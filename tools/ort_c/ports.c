/* The names and types of a session's inputs and outputs. */
#include "compat.h"

#include <stdio.h>

static const char *find_entry(const tn_model *model, const char *name) {
    const tn_model_entry *entry = tn_model_find_metadata(model, name);
    return entry ? entry->data : NULL;
}

/* Fills what is unknown in `shape` from a list such as "-1,5". */
static void add_declared(const char *list, tn_shape *shape) {
    tn_shape declared = {0};
    for (const char *at = list; at && declared.rank < TN_MAX_RANK; at = strchr(at, ',')) {
        at += *at == ',';
        declared.dims[declared.rank++] = strtoll(at, NULL, 10);
    }
    if (list && shape->rank == TN_UNKNOWN)
        *shape = declared;
    for (int32_t i = 0; shape->rank == declared.rank && i < shape->rank; i++)
        if (shape->dims[i] == TN_UNKNOWN)
            shape->dims[i] = declared.dims[i];
}

/* `prefix` is such as "input.0". */
static void name_dimensions(const tn_model *model, const char *prefix,
                            const OrtSessionOptions *options, OrtTensorTypeAndShapeInfo *tensor) {
    for (int32_t i = 0; i < tensor->shape.rank; i++) {
        char key[80];
        snprintf(key, sizeof key, "%s.dimension.%d", prefix, (int)i);
        const char *name = tensor->shape.dims[i] == TN_UNKNOWN ? find_entry(model, key) : NULL;
        const char *size = ort_GetKeyValue(&options->dimensions, name);
        if (size)
            tensor->shape.dims[i] = strtoll(size, NULL, 10);
        else
            tensor->names[i] = (char *)name;
    }
}

static OrtStatus *describe(const tn_model *model, bool is_output, size_t index,
                           const OrtSessionOptions *options, ort_port *port) {
    const tn_graph *graph = tn_model_graph(model);
    const tn_value *value = port->value = (is_output ? graph->outputs : graph->inputs)[index];
    ONNXType *layer = port->type.layers;
    char prefix[40], key[80];
    snprintf(prefix, sizeof prefix, "%s.%zu", is_output ? "output" : "input", index);
    snprintf(key, sizeof key, "%s.keys", prefix);
    const char *keys = find_entry(model, key);
    port->type.tensor = (OrtTensorTypeAndShapeInfo){ort_element_type(value->dtype), value->shape};
    snprintf(key, sizeof key, "%s.shape", prefix);
    add_declared(find_entry(model, key), &port->type.tensor.shape);
    if (value->kind & TN_KIND_OPTIONAL)
        *layer++ = ONNX_TYPE_OPTIONAL;
    if (value->kind & TN_KIND_SEQUENCE || (keys && is_output))
        *layer++ = ONNX_TYPE_SEQUENCE;
    if (keys && value->kind == TN_KIND_TENSOR) {
        ORT_TRY(ort_keys_parse(keys, &port->keys));
        *layer++ = ONNX_TYPE_MAP;
        port->type.key = ort_element_type(port->keys->dtype);
        port->type.tensor.shape.rank = TN_UNKNOWN;
    }
    *layer = ONNX_TYPE_TENSOR;
    name_dimensions(model, prefix, options, &port->type.tensor);
    return NULL;
}

OrtStatus *ort_ports_describe(OrtSession *session, const OrtSessionOptions *options) {
    const tn_graph *graph = tn_model_graph(session->model);
    const size_t inputs = graph->input_count, outputs = graph->output_count;
    ORT_TRY(ort_made(session->inputs = calloc(inputs + outputs + 1, sizeof(ort_port))));
    session->outputs = session->inputs + inputs;
    session->input_count = inputs;
    session->output_count = outputs;
    for (size_t i = 0; i < inputs; i++)
        ORT_TRY(describe(session->model, false, i, options, &session->inputs[i]));
    for (size_t i = 0; i < outputs; i++)
        ORT_TRY(describe(session->model, true, i, options, &session->outputs[i]));
    return NULL;
}

void ort_ports_release(OrtSession *session) {
    for (size_t i = 0; i < session->input_count + session->output_count; i++)
        ort_ReleaseValue(session->inputs[i].keys);
    free(session->inputs);
}

static OrtStatus *check_index(const char *role, size_t index, size_t count) {
    return index < count
               ? NULL
               : ort_fail(ORT_INVALID_ARGUMENT, "there is no %s %zu among %zu", role, index, count);
}

OrtStatus *ort_SessionGetInputCount(const OrtSession *session, size_t *out) {
    *out = session->input_count;
    return NULL;
}

OrtStatus *ort_SessionGetInputName(const OrtSession *session, size_t index, OrtAllocator *allocator,
                                   char **out) {
    ORT_TRY(check_index("input", index, session->input_count));
    return ort_give_string(allocator, session->inputs[index].value->name, out);
}

OrtStatus *ort_SessionGetInputTypeInfo(const OrtSession *session, size_t index, OrtTypeInfo **out) {
    ORT_TRY(check_index("input", index, session->input_count));
    return ort_type_copy(&session->inputs[index].type, out);
}

OrtStatus *ort_SessionGetOutputCount(const OrtSession *session, size_t *out) {
    *out = session->output_count;
    return NULL;
}

OrtStatus *ort_SessionGetOutputName(const OrtSession *session, size_t index,
                                    OrtAllocator *allocator, char **out) {
    ORT_TRY(check_index("output", index, session->output_count));
    return ort_give_string(allocator, session->outputs[index].value->name, out);
}

OrtStatus *ort_SessionGetOutputTypeInfo(const OrtSession *session, size_t index,
                                        OrtTypeInfo **out) {
    ORT_TRY(check_index("output", index, session->output_count));
    return ort_type_copy(&session->outputs[index].type, out);
}

/* An input that has an initializer is a constant, so no initializer can be overridden. */
OrtStatus *ort_SessionGetOverridableInitializerCount(const OrtSession *session, size_t *out) {
    (void)session;
    *out = 0;
    return NULL;
}

static OrtStatus *list_memory(const OrtMemoryInfo **out, size_t room, size_t count) {
    if (room != count)
        return ort_fail(ORT_INVALID_ARGUMENT, "the list needs %zu entries, not %zu", count, room);
    for (size_t i = 0; i < count; i++)
        out[i] = &ort_cpu_memory;
    return NULL;
}

OrtStatus *ort_SessionGetMemoryInfoForInputs(const OrtSession *session, const OrtMemoryInfo **out,
                                             size_t count) {
    return list_memory(out, count, session->input_count);
}

OrtStatus *ort_SessionGetMemoryInfoForOutputs(const OrtSession *session, const OrtMemoryInfo **out,
                                              size_t count) {
    return list_memory(out, count, session->output_count);
}
