#include "formats/onnx/node.h"

#include "base/text.h"
#include "formats/onnx/formula.h"
#include "tenon/half.h"

static void name_the_node(const tn_onnx_node *n) {
    char type[128];
    tn_onnx_operator_name(n->proto, type, sizeof type);
    const tn_proto name = tn_proto_child(n->proto, NODE_NAME);
    const int index = (int)n->e->source_index;
    if (name.size)
        tn_context(n->e->err, n->e->status, "node %d (%s \"%.*s\")", index, type,
                   TN_PROTO_TEXT(name));
    else
        tn_context(n->e->err, n->e->status, "node %d (%s)", index, type);
}

static tn_value *fail(const tn_onnx_node *n, tn_status code, const char *format, va_list args) {
    if (tn_onnx_ok(n->reader)) {
        tn_emit_check(n->e, tn_vfail(n->e->err, code, format, args));
        name_the_node(n);
    }
    return &n->e->placeholder;
}

tn_value *tn_onnx_invalid(const tn_onnx_node *n, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tn_value *placeholder = fail(n, TN_ERROR_MODEL, format, args);
    va_end(args);
    return placeholder;
}

tn_value *tn_onnx_unsupported(const tn_onnx_node *n, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tn_value *placeholder = fail(n, TN_ERROR_UNSUPPORTED, format, args);
    va_end(args);
    return placeholder;
}

tn_value *tn_onnx_required(const tn_onnx_node *n, size_t index) {
    if (index < n->input_count && n->in[index])
        return n->in[index];
    return tn_onnx_invalid(n, "input %zu is missing", index);
}

bool tn_onnx_wants(const tn_onnx_node *n, size_t index) {
    tn_proto rest = n->proto;
    for (tn_proto name; tn_proto_next_child(&rest, NODE_OUTPUT, &name); index--)
        if (index == 0)
            return name.size > 0;
    return false;
}

int32_t tn_onnx_rank(const tn_onnx_node *n, const tn_value *value) {
    if (value->shape.rank >= 0)
        return value->shape.rank;
    tn_onnx_unsupported(n, "an operand's rank is not known; declare it in the graph's value_info");
    return 0;
}

static tn_proto find_attribute(tn_proto message, uint32_t field, tn_proto name) {
    tn_proto attribute;
    while (tn_proto_next_child(&message, field, &attribute))
        if (tn_proto_equal(tn_proto_child(attribute, ATTRIBUTE_NAME), name))
            break;
    return attribute;
}

/* Recurses once for each enclosing call of a function, and their depth is limited. */
static tn_proto resolve_attribute(const tn_onnx_node *n, tn_proto name) {
    const tn_proto attribute = find_attribute(n->proto, NODE_ATTRIBUTE, name);
    if (!n->scope->caller)
        return attribute;
    const tn_proto reference = tn_proto_child(attribute, ATTRIBUTE_REFERENCE);
    if (reference.size == 0)
        return attribute;
    tn_proto given = resolve_attribute(n->scope->caller, reference);
    if (!given.data)
        given = find_attribute(n->scope->function, FUNCTION_DEFAULT_ATTRIBUTE, reference);
    tn_emit_spend(n->e, given.size); /* it is read again for each reference */
    return given;
}

tn_proto tn_onnx_attribute(const tn_onnx_node *n, const char *name) {
    return resolve_attribute(n, (tn_proto){(const uint8_t *)name, strlen(name)});
}

bool tn_onnx_has(const tn_onnx_node *n, const char *name) {
    return tn_onnx_attribute(n, name).data != NULL;
}

int64_t tn_onnx_int(const tn_onnx_node *n, const char *name, int64_t fallback) {
    const tn_proto attribute = tn_onnx_attribute(n, name);
    return attribute.data ? tn_proto_integer(attribute, ATTRIBUTE_INT, 0) : fallback;
}

bool tn_onnx_flag(const tn_onnx_node *n, const char *name, bool fallback) {
    return tn_onnx_int(n, name, fallback) != 0;
}

float tn_onnx_float(const tn_onnx_node *n, const char *name, float fallback) {
    tn_proto_numbers numbers = {tn_onnx_attribute(n, name), ATTRIBUTE_FLOAT, TN_WIRE_32_BITS};
    uint64_t bits = 0;
    if (!numbers.rest.data)
        return fallback;
    return tn_proto_next_number(&numbers, &bits) ? tn_f32_from_bits((uint32_t)bits) : 0;
}

tn_dtype tn_onnx_dtype_attribute(const tn_onnx_node *n, const char *name, tn_dtype fallback) {
    const int64_t number = tn_onnx_int(n, name, 0);
    tn_dtype dtype = fallback;
    if ((number != 0 || fallback == TN_DTYPE_NONE) && tn_onnx_ok(n->reader) &&
        !tn_emit_check(n->e, tn_onnx_dtype(number, &dtype, n->e->err)))
        name_the_node(n);
    return dtype;
}

int64_t tn_onnx_axis(const tn_onnx_node *n, const char *name, int64_t fallback) {
    const int64_t axis = tn_onnx_int(n, name, fallback);
    if (axis >= -TN_MAX_RANK && axis <= TN_MAX_RANK)
        return axis;
    tn_onnx_invalid(n, "%s %lld is out of range", name, (long long)axis);
    return 0;
}

int64_t tn_onnx_size(const tn_onnx_node *n, const char *name) {
    const int64_t size = tn_onnx_int(n, name, 0);
    if (size >= 1 && size <= INT32_MAX)
        return size;
    tn_onnx_invalid(n, "attribute %s is missing or out of range", name);
    return 1;
}

tn_ints tn_onnx_ints(const tn_onnx_node *n, const char *name) {
    tn_proto_numbers numbers = {tn_onnx_attribute(n, name), ATTRIBUTE_INTS, TN_WIRE_VARINT};
    const size_t count = tn_proto_count_numbers(numbers);
    int64_t *items = count ? tn_onnx_scratch(n->reader, count, sizeof *items) : NULL;
    if (!items)
        return (tn_ints){0};
    uint64_t bits = 0;
    for (size_t i = 0; i < count && tn_proto_next_number(&numbers, &bits); i++)
        items[i] = (int64_t)bits;
    return (tn_ints){items, count};
}

tn_value *tn_onnx_float_vector(const tn_onnx_node *n, const char *name) {
    tn_proto_numbers numbers = {tn_onnx_attribute(n, name), ATTRIBUTE_FLOATS, TN_WIRE_32_BITS};
    if (!numbers.rest.data)
        return NULL;
    const size_t count = tn_proto_count_numbers(numbers);
    tn_value *vector =
        tn_emit_new_constant(n->e, &(tn_type){TN_F32, .shape = {1, {(int64_t)count}}});
    uint64_t bits = 0;
    for (size_t i = 0; tn_onnx_ok(n->reader) && i < count && tn_proto_next_number(&numbers, &bits);
         i++)
        ((float *)vector->data)[i] = tn_f32_from_bits((uint32_t)bits);
    return vector;
}

int32_t tn_onnx_choice(const tn_onnx_node *n, const char *name, const char *choices) {
    const tn_proto text = tn_proto_child(tn_onnx_attribute(n, name), ATTRIBUTE_STRING);
    if (text.size == 0)
        return 0;
    const char *rest = choices;
    const char *choice = NULL;
    size_t length = 0;
    for (int32_t index = 0; tn_next_item(&rest, ',', &choice, &length); index++)
        if (tn_proto_equal(text, (tn_proto){(const uint8_t *)choice, length}))
            return index;
    tn_onnx_unsupported(n, "%s \"%.*s\" is not one of %s", name, TN_PROTO_TEXT(text), choices);
    return 0;
}

tn_value *tn_onnx_list(const tn_onnx_node *n, size_t index, const char *name) {
    return n->in[index] ? as_vector(n->e, n->in[index]) : tn_onnx_int_vector(n, name);
}

tn_value *tn_onnx_int_vector(const tn_onnx_node *n, const char *name) {
    if (!tn_onnx_has(n, name))
        return NULL;
    const tn_ints list = tn_onnx_ints(n, name);
    return tn_emit_ints(n->e, list.items, list.count);
}
