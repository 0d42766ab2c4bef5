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

static uint64_t input_bit(size_t index) {
    return (uint64_t)1 << (index < 63 ? index : 63);
}

/* 0 beyond the last bit: no operator has that many attributes. */
static uint64_t attribute_bit(size_t index) {
    return index < 64 ? (uint64_t)1 << index : 0;
}

tn_value *tn_onnx_optional(const tn_onnx_node *n, size_t index) {
    n->consumed->inputs |= input_bit(index);
    return index < n->input_count ? n->in[index] : NULL;
}

tn_value *tn_onnx_required(const tn_onnx_node *n, size_t index) {
    tn_value *input = tn_onnx_optional(n, index);
    return input ? input : tn_onnx_invalid(n, "input %zu is missing", index);
}

tn_value **tn_onnx_inputs(const tn_onnx_node *n, size_t count) {
    for (size_t i = 0; i < count; i++)
        n->consumed->inputs |= input_bit(i);
    return n->in;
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

static tn_proto find_attribute(tn_proto message, uint32_t field, tn_proto name, size_t *index) {
    tn_proto attribute;
    for (*index = 0; tn_proto_next_child(&message, field, &attribute); ++*index)
        if (tn_proto_equal(tn_proto_child(attribute, ATTRIBUTE_NAME), name))
            break;
    return attribute;
}

/* Recurses once for each enclosing call of a function, and their depth is limited. */
static tn_proto resolve_attribute(const tn_onnx_node *n, tn_proto name, bool consume) {
    size_t index = 0;
    const tn_proto attribute = find_attribute(n->proto, NODE_ATTRIBUTE, name, &index);
    if (attribute.data && consume)
        n->consumed->attributes |= attribute_bit(index);
    if (!n->scope->caller)
        return attribute;
    const tn_proto reference = tn_proto_child(attribute, ATTRIBUTE_REFERENCE);
    if (reference.size == 0)
        return attribute;
    tn_proto given = resolve_attribute(n->scope->caller, reference, consume);
    if (!given.data)
        given = find_attribute(n->scope->function, FUNCTION_DEFAULT_ATTRIBUTE, reference, &index);
    tn_emit_spend(n->e, given.size); /* it is read again for each reference */
    return given;
}

static tn_proto as_name(const char *text) {
    return (tn_proto){(const uint8_t *)text, strlen(text)};
}

tn_proto tn_onnx_attribute(const tn_onnx_node *n, const char *name) {
    return resolve_attribute(n, as_name(name), true);
}

bool tn_onnx_has(const tn_onnx_node *n, const char *name) {
    return resolve_attribute(n, as_name(name), false).data != NULL;
}

void tn_onnx_dismiss(const tn_onnx_node *n, const char *names) {
    const char *name = NULL;
    for (size_t length = 0; tn_next_item(&names, ',', &name, &length);)
        resolve_attribute(n, (tn_proto){(const uint8_t *)name, length}, true);
}

void tn_onnx_dismiss_declared(const tn_onnx_node *n, tn_proto function) {
    for (tn_proto_field field; tn_proto_next(&function, &field) && tn_emit_spend(n->e, 0);) {
        if (field.number == FUNCTION_ATTRIBUTE)
            resolve_attribute(n, field.bytes, true);
        if (field.number == FUNCTION_DEFAULT_ATTRIBUTE)
            resolve_attribute(n, tn_proto_child(field.bytes, ATTRIBUTE_NAME), true);
    }
}

/* The first opset's hint about memory, and the names that ONNX leaves to tools for their notes. */
static bool is_annotation(tn_proto name) {
    return tn_proto_is(name, "consumed_inputs") ||
           (name.size > 2 && memcmp(name.data, "__", 2) == 0);
}

void tn_onnx_refuse_the_rest(const tn_onnx_node *n) {
    tn_proto rest = n->proto;
    tn_proto item;
    for (size_t i = 0; tn_onnx_ok(n->reader) && tn_proto_next_child(&rest, NODE_ATTRIBUTE, &item);
         i++) {
        const tn_proto name = tn_proto_child(item, ATTRIBUTE_NAME);
        if (n->consumed->attributes & attribute_bit(i) || is_annotation(name))
            continue;
        size_t first = 0;
        find_attribute(n->proto, NODE_ATTRIBUTE, name, &first);
        if (first < i)
            tn_onnx_invalid(n, "attribute %.*s is given twice", TN_PROTO_TEXT(name));
        else if (tn_emit_spend(n->e, 0) && resolve_attribute(n, name, false).data)
            tn_onnx_unsupported(n, "attribute %.*s is not supported", TN_PROTO_TEXT(name));
    }
    rest = n->proto;
    for (size_t i = 0; i < n->input_count && tn_proto_next_child(&rest, NODE_INPUT, &item); i++)
        if (n->in[i] && !(n->consumed->inputs & input_bit(i)))
            tn_onnx_unsupported(n, "input %zu (\"%.*s\") is not supported", i, TN_PROTO_TEXT(item));
}

/* Fails if the value is in another field than `wanted`. Some writers fill the rest with zeros. */
static tn_proto typed_attribute(const tn_onnx_node *n, const char *name, uint32_t wanted) {
    const tn_proto attribute = tn_onnx_attribute(n, name);
    const uint64_t declared = (uint64_t)tn_proto_integer(attribute, ATTRIBUTE_TYPE, 0) + 1;
    tn_proto rest = attribute;
    for (tn_proto_field field; tn_proto_next(&rest, &field);)
        if (field.number >= ATTRIBUTE_FLOAT && field.number <= ATTRIBUTE_STRINGS &&
            field.number != wanted && (field.bits || field.bytes.size || field.number == declared))
            tn_onnx_invalid(n, "attribute %s has the wrong type", name);
    return attribute;
}

int64_t tn_onnx_int(const tn_onnx_node *n, const char *name, int64_t fallback) {
    const tn_proto attribute = typed_attribute(n, name, ATTRIBUTE_INT);
    return attribute.data ? tn_proto_integer(attribute, ATTRIBUTE_INT, 0) : fallback;
}

void tn_onnx_allow_default(const tn_onnx_node *n, const char *name, int64_t usual) {
    const int64_t given = tn_onnx_int(n, name, usual);
    if (given != usual)
        tn_onnx_unsupported(n, "attribute %s is not supported when it is %lld", name,
                            (long long)given);
}

bool tn_onnx_flag(const tn_onnx_node *n, const char *name, bool fallback) {
    return tn_onnx_int(n, name, fallback) != 0;
}

float tn_onnx_float(const tn_onnx_node *n, const char *name, float fallback) {
    tn_proto_numbers numbers = {typed_attribute(n, name, ATTRIBUTE_FLOAT), ATTRIBUTE_FLOAT,
                                TN_WIRE_32_BITS};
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

const tn_onnx_narrow *tn_onnx_narrow_attribute(const tn_onnx_node *n, const char *name,
                                               const tn_onnx_narrow *fallback) {
    const int64_t number = tn_onnx_int(n, name, 0);
    return number ? tn_onnx_narrow_type(number) : fallback;
}

tn_onnx_rounding tn_onnx_read_rounding(const tn_onnx_node *n) {
    return (tn_onnx_rounding){tn_onnx_flag(n, "saturate", true), n->opset < 24,
                              tn_onnx_choice(n, "round_mode", "up,down,nearest")};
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
    tn_proto_numbers numbers = {typed_attribute(n, name, ATTRIBUTE_INTS), ATTRIBUTE_INTS,
                                TN_WIRE_VARINT};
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
    tn_proto_numbers numbers = {typed_attribute(n, name, ATTRIBUTE_FLOATS), ATTRIBUTE_FLOATS,
                                TN_WIRE_32_BITS};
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
    const tn_proto text =
        tn_proto_child(typed_attribute(n, name, ATTRIBUTE_STRING), ATTRIBUTE_STRING);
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
    tn_value *input = tn_onnx_optional(n, index);
    return input ? as_vector(n->e, input) : tn_onnx_int_vector(n, name);
}

tn_value *tn_onnx_int_vector(const tn_onnx_node *n, const char *name) {
    if (!tn_onnx_has(n, name))
        return NULL;
    const tn_ints list = tn_onnx_ints(n, name);
    return tn_emit_ints(n->e, list.items, list.count);
}
