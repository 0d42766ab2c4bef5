/* The names and types of a session's inputs and outputs. */
#include "compat.h"

#include <stdio.h>

/* The metadata's entry for a port, such as "input.0.shape"; NULL if there is none. */
static const char *find_fact(const tn_model *model, const char *side, size_t index,
                             const char *fact) {
    char name[80];
    snprintf(name, sizeof name, "%s.%zu.%s", side, index, fact);
    const tn_model_entry *entry = tn_model_find_metadata(model, name);
    return entry ? entry->data : NULL;
}

/* Fills what is unknown in `shape` from a list such as "-1,5". */
static void add_declared(const char *list, tn_shape *shape) {
    tn_shape declared = {0};
    for (const char *at = list; at && *at && declared.rank < TN_MAX_RANK; at = strchr(at, ',')) {
        at += *at == ',';
        declared.dims[declared.rank++] = strtoll(at, NULL, 10);
    }
    if (list && shape->rank == TN_UNKNOWN)
        *shape = declared;
    for (int32_t i = 0; shape->rank == declared.rank && i < shape->rank; i++)
        if (shape->dims[i] == TN_UNKNOWN)
            shape->dims[i] = declared.dims[i];
}

static void name_dimensions(const tn_model *model, const char *side, size_t index,
                            const OrtSessionOptions *options, OrtTensorTypeAndShapeInfo *tensor) {
    for (int32_t i = 0; i < tensor->shape.rank; i++) {
        char fact[32];
        snprintf(fact, sizeof fact, "dimension.%d", (int)i);
        const char *name =
            tensor->shape.dims[i] == TN_UNKNOWN ? find_fact(model, side, index, fact) : NULL;
        const char *size = ort_GetKeyValue(&options->dimensions, name);
        if (size)
            tensor->shape.dims[i] = strtoll(size, NULL, 10);
        else
            tensor->names[i] = (char *)name;
    }
}

static OrtStatus *describe(const tn_model *model, const char *side, size_t index,
                           const tn_value *value, const OrtSessionOptions *options,
                           ort_port *port) {
    const char *keys = find_fact(model, side, index, "keys");
    ONNXType *layer = port->type.layers;
    port->value = value;
    port->type.tensor = (OrtTensorTypeAndShapeInfo){ort_element_type(value->dtype), value->shape};
    add_declared(find_fact(model, side, index, "shape"), &port->type.tensor.shape);
    if (value->kind & TN_KIND_OPTIONAL)
        *layer++ = ONNX_TYPE_OPTIONAL;
    if (value->kind & TN_KIND_SEQUENCE || (keys && !strcmp(side, "output")))
        *layer++ = ONNX_TYPE_SEQUENCE;
    if (keys && value->kind == TN_KIND_TENSOR) {
        ORT_TRY(ort_keys_parse(keys, &port->keys));
        *layer++ = ONNX_TYPE_MAP;
        port->type.key = ort_element_type(port->keys->dtype);
        port->type.tensor.shape.rank = TN_UNKNOWN;
    }
    *layer = ONNX_TYPE_TENSOR;
    name_dimensions(model, side, index, options, &port->type.tensor);
    return NULL;
}

static tn_value describe_initializer(const tn_model *model, size_t index) {
    tn_value value = {{TN_UNKNOWN},
                      ort_dtype_named(find_fact(model, "initializer", index, "type")),
                      .use_count = 1,
                      .name = find_fact(model, "initializer", index, "name")};
    add_declared(find_fact(model, "initializer", index, "shape"), &value.shape);
    return value;
}

/* A model in the JSON form keeps the entries, but not the initializers. */
static size_t count_initializers(const tn_model *model) {
    size_t count = 0;
    while (strcmp(tn_model_format(model), "json") != 0 &&
           find_fact(model, "initializer", count, "name"))
        count++;
    return count;
}

OrtStatus *ort_ports_describe(OrtSession *session, const OrtSessionOptions *options) {
    const tn_model *model = session->model;
    const tn_graph *graph = tn_model_graph(model);
    const size_t inputs = graph->input_count, outputs = graph->output_count;
    const size_t initializers = count_initializers(model), feeds = inputs + initializers;
    ORT_TRY(ort_made(session->initializers = calloc(initializers + 1, sizeof(tn_value))));
    ORT_TRY(ort_made(session->inputs = calloc(feeds + outputs + 1, sizeof(ort_port))));
    session->outputs = session->inputs + feeds;
    session->input_count = inputs;
    session->feed_count = feeds;
    session->output_count = outputs;
    for (size_t i = 0; i < inputs; i++)
        ORT_TRY(describe(model, "input", i, graph->inputs[i], options, &session->inputs[i]));
    for (size_t i = 0; i < initializers; i++) {
        session->initializers[i] = describe_initializer(model, i);
        ORT_TRY(describe(model, "initializer", i, &session->initializers[i], options,
                         &session->inputs[inputs + i]));
    }
    for (size_t i = 0; i < outputs; i++)
        ORT_TRY(describe(model, "output", i, graph->outputs[i], options, &session->outputs[i]));
    return NULL;
}

void ort_ports_release(OrtSession *session) {
    for (size_t i = 0; i < session->feed_count + session->output_count; i++)
        ort_ReleaseValue(session->inputs[i].keys);
    free(session->inputs);
    free(session->initializers);
}

OrtStatus *ort_find_input(const OrtSession *session, const char *name, size_t *index) {
    tn_error err;
    const tn_status status =
        tn_executable_find_input(session->programs->original, name, index, &err);
    for (size_t i = session->input_count; status && name && i < session->feed_count; i++) {
        if (!strcmp(name, session->inputs[i].value->name)) {
            *index = i;
            return NULL;
        }
    }
    return ort_status(status, &err);
}

OrtStatus *ort_find_output(const OrtSession *session, const char *name, size_t *index) {
    tn_error err;
    return ort_status(tn_executable_find_output(session->programs->original, name, index, &err),
                      &err);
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

OrtStatus *ort_SessionGetOverridableInitializerCount(const OrtSession *session, size_t *out) {
    *out = session->feed_count - session->input_count;
    return NULL;
}

OrtStatus *ort_SessionGetOverridableInitializerName(const OrtSession *session, size_t index,
                                                    OrtAllocator *allocator, char **out) {
    ORT_TRY(check_index("initializer", index, session->feed_count - session->input_count));
    return ort_give_string(allocator, session->initializers[index].name, out);
}

OrtStatus *ort_SessionGetOverridableInitializerTypeInfo(const OrtSession *session, size_t index,
                                                        OrtTypeInfo **out) {
    ORT_TRY(check_index("initializer", index, session->feed_count - session->input_count));
    return ort_type_copy(&session->inputs[session->input_count + index].type, out);
}
