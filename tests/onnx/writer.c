#include "onnx/writer.h"

#include "base/text.h"
#include "formats/onnx/tensor.h"

#include <ctype.h>
#include <stdlib.h>

fields join(const fields *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    char *bytes = test_keep(malloc(size ? size : 1), free);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].size)
        if (parts[i].size)
            memcpy(bytes + at, parts[i].data, parts[i].size);
    return (fields){bytes, size};
}

fields varint(uint64_t number) {
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    return JOIN({bytes, size});
}

fields number_field(uint32_t field, int64_t number) {
    return JOIN(varint(field << 3), varint((uint64_t)number));
}

fields child_field(uint32_t field, fields contents) {
    return JOIN(varint(field << 3 | TN_WIRE_BYTES), varint(contents.size), contents);
}

fields text_field(uint32_t field, const char *text) {
    return child_field(field, (fields){text, strlen(text)});
}

static const char *next_word(const char **rest) {
    const char *word = NULL;
    size_t length = 0;
    return tn_next_item(rest, ' ', &word, &length) ? test_format("%.*s", (int)length, word) : NULL;
}

static int64_t dtype_number(tn_dtype dtype) {
    int64_t number = 1;
    for (tn_dtype found; tn_onnx_dtype(number, &found, NULL) != TN_OK || found != dtype;)
        number++;
    return number;
}

fields tensor_header(const char *type) {
    const tn_type parsed = test_type(type);
    fields header = NO_FIELDS;
    for (int32_t i = 0; i < parsed.shape.rank; i++)
        header = JOIN(header, number_field(TENSOR_DIMS, parsed.shape.dims[i]));
    return JOIN(header, number_field(TENSOR_DATA_TYPE, dtype_number(parsed.dtype)));
}

fields tensor_proto(const char *tensor) {
    const tn_tensor *parsed = test_tensor(tensor);
    const fields data = {tn_tensor_data(parsed), tn_tensor_bytes(parsed)};
    return JOIN(tensor_header(tensor), child_field(TENSOR_RAW_DATA, data));
}

fields declared(uint32_t field, const char *name, const char *type) {
    enum {
        DIM_PARAM = 2
    };
    const tn_type parsed = test_type(type);
    fields dims = NO_FIELDS;
    for (int32_t i = 0; i < parsed.shape.rank; i++) {
        const int64_t length = parsed.shape.dims[i];
        dims = JOIN(dims, child_field(SHAPE_DIM, length < 0 ? text_field(DIM_PARAM, "n")
                                                            : number_field(DIM_VALUE, length)));
    }
    const fields tensor = JOIN(number_field(TYPE_ELEMENT, dtype_number(parsed.dtype)),
                               parsed.shape.rank < 0 ? NO_FIELDS : child_field(TYPE_SHAPE, dims));
    return child_field(field, JOIN(text_field(VALUE_INFO_NAME, name),
                                   child_field(VALUE_INFO_TYPE, child_field(TYPE_TENSOR, tensor))));
}

fields input(const char *name, const char *type) {
    return declared(GRAPH_INPUT, name, type);
}

fields outputs(const char *names) {
    fields all = NO_FIELDS;
    for (const char *name; (name = next_word(&names));)
        all = JOIN(all, child_field(GRAPH_OUTPUT, text_field(VALUE_INFO_NAME, name)));
    return all;
}

fields initializer(const char *name, fields tensor) {
    return child_field(GRAPH_INITIALIZER, JOIN(text_field(TENSOR_NAME, name), tensor));
}

static fields attribute_item(const char *text, bool listed) {
    if (!isdigit(text[text[0] == '-']))
        return text_field(listed ? ATTRIBUTE_STRINGS : ATTRIBUTE_STRING, text);
    if (!strchr(text, '.'))
        return number_field(listed ? ATTRIBUTE_INTS : ATTRIBUTE_INT, strtoll(text, NULL, 10));
    const float number = strtof(text, NULL);
    return JOIN(varint((listed ? ATTRIBUTE_FLOATS : ATTRIBUTE_FLOAT) << 3 | TN_WIRE_32_BITS),
                {&number, sizeof number});
}

static fields attribute_value(const char *name, const char *text) {
    if (text[0] == '@')
        return text_field(ATTRIBUTE_REFERENCE, text + 1);
    if (strcmp(name, "equation") == 0)
        return text_field(ATTRIBUTE_STRING, text);
    const bool listed = strchr(text, ',');
    fields items = NO_FIELDS;
    const char *item = NULL;
    for (size_t length = 0; tn_next_item(&text, ',', &item, &length);)
        items = JOIN(items, attribute_item(test_format("%.*s", (int)length, item), listed));
    return items;
}

static fields operand_or_attribute(const char *word, uint32_t field) {
    const char *equals = strchr(word, '=');
    if (!equals)
        return text_field(field, strcmp(word, "_") == 0 ? "" : word);
    const char *name = test_format("%.*s", (int)(equals - word), word);
    return child_field(NODE_ATTRIBUTE,
                       JOIN(text_field(ATTRIBUTE_NAME, name), attribute_value(name, equals + 1)));
}

fields node_proto(const char *text) {
    fields all = NO_FIELDS;
    const char *word = NULL;
    while (strcmp(word = next_word(&text), "=") != 0)
        all = JOIN(all, operand_or_attribute(word, NODE_OUTPUT));
    word = next_word(&text);
    const char *colon = strchr(word, ':');
    if (colon)
        all = JOIN(all, child_field(NODE_DOMAIN, (fields){word, (size_t)(colon - word)}));
    all = JOIN(all, text_field(NODE_OP_TYPE, colon ? colon + 1 : word));
    while ((word = next_word(&text)))
        all = JOIN(all, operand_or_attribute(word, NODE_INPUT));
    return all;
}

fields node(const char *text) {
    return node_with(text, NO_FIELDS);
}

fields node_with(const char *text, fields attributes) {
    return child_field(GRAPH_NODE, JOIN(node_proto(text), attributes));
}

fields graph_attribute(const char *name, fields graph) {
    return child_field(NODE_ATTRIBUTE,
                       JOIN(text_field(ATTRIBUTE_NAME, name), child_field(ATTRIBUTE_GRAPH, graph)));
}

fields model_file(int opset, fields graph) {
    return JOIN(number_field(MODEL_IR_VERSION, 10), child_field(MODEL_GRAPH, graph),
                child_field(MODEL_OPSET, number_field(OPSET_VERSION, opset)));
}

fields function(const char *name, const char *input_names, const char *output_names, fields rest) {
    fields all = JOIN(text_field(FUNCTION_NAME, name), text_field(FUNCTION_DOMAIN, "local"), rest);
    for (const char *word; (word = next_word(&input_names));)
        all = JOIN(all, text_field(FUNCTION_INPUT, word));
    for (const char *word; (word = next_word(&output_names));)
        all = JOIN(all, text_field(FUNCTION_OUTPUT, word));
    return child_field(MODEL_FUNCTION, all);
}

tn_status try_load(fields file, tn_model **model) {
    test_leave_seed(".onnx", file);
    const tn_status status =
        tn_model_load_memory(test_runtime, file.data, file.size, TN_BORROW, model, &test_error);
    if (status == TN_OK)
        TEST_KEEP(model, *model);
    return status;
}

tn_executable *compile_file(fields file, const char *backend) {
    tn_model *model = NULL;
    ASSERT_OK(try_load(file, &model));
    return test_compile(model, backend, NULL);
}
