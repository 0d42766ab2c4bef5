#include "formats/onnx/proto.h"

static bool give_up(tn_proto *rest) {
    *rest->damaged = true;
    rest->size = 0;
    return false;
}

static void skip(tn_proto *rest, size_t size) {
    rest->data += size;
    rest->size -= size;
}

static bool read_varint(tn_proto *rest, uint64_t *bits) {
    *bits = 0;
    if (rest->numbers_read)
        ++*rest->numbers_read;
    for (size_t i = 0; i < rest->size && i < 10; i++) {
        *bits |= (uint64_t)(rest->data[i] & 0x7fU) << (7 * i);
        if (rest->data[i] < 0x80) {
            skip(rest, i + 1);
            return true;
        }
    }
    return give_up(rest);
}

static bool read_number(tn_proto *rest, tn_wire wire, uint64_t *bits) {
    if (wire == TN_WIRE_VARINT)
        return read_varint(rest, bits);
    const tn_dtype dtype = wire == TN_WIRE_32_BITS ? TN_U32 : TN_U64;
    if ((wire != TN_WIRE_32_BITS && wire != TN_WIRE_64_BITS) || rest->size < tn_dtype_size(dtype))
        return give_up(rest);
    *bits = (uint64_t)tn_load_integer(dtype, rest->data, 0);
    skip(rest, tn_dtype_size(dtype));
    return true;
}

bool tn_proto_next(tn_proto *rest, tn_proto_field *field) {
    uint64_t tag = 0;
    if (rest->size == 0 || !read_varint(rest, &tag))
        return false;
    *field = (tn_proto_field){
        tag >> 3, (tn_wire)(tag & 7), 0, {NULL, 0, rest->damaged, rest->numbers_read}};
    if (field->number == 0)
        return give_up(rest);
    if (field->wire != TN_WIRE_BYTES)
        return read_number(rest, field->wire, &field->bits);
    uint64_t size = 0;
    if (!read_varint(rest, &size) || size > rest->size)
        return give_up(rest);
    field->bytes.data = rest->data;
    field->bytes.size = (size_t)size;
    skip(rest, (size_t)size);
    return true;
}

bool tn_proto_next_child(tn_proto *rest, uint32_t number, tn_proto *child) {
    for (tn_proto_field field; tn_proto_next(rest, &field);) {
        if (field.number != number)
            continue;
        *child = field.bytes;
        return field.wire == TN_WIRE_BYTES || give_up(rest);
    }
    *child = (tn_proto){NULL, 0, rest->damaged};
    return false;
}

tn_proto tn_proto_child(tn_proto message, uint32_t number) {
    tn_proto child;
    tn_proto_next_child(&message, number, &child);
    return child;
}

size_t tn_proto_count_children(tn_proto message, uint32_t number) {
    size_t count = 0;
    for (tn_proto child; tn_proto_next_child(&message, number, &child);)
        count++;
    return count;
}

int64_t tn_proto_integer(tn_proto message, uint32_t number, int64_t fallback) {
    tn_proto_numbers numbers = {message, number, TN_WIRE_VARINT};
    uint64_t bits = 0;
    return tn_proto_next_number(&numbers, &bits) ? (int64_t)bits : fallback;
}

bool tn_proto_next_number(tn_proto_numbers *numbers, uint64_t *bits) {
    while (numbers->packed.size == 0) {
        tn_proto_field field;
        if (!tn_proto_next(&numbers->rest, &field))
            return false;
        if (field.number != numbers->number)
            continue;
        if (field.wire == numbers->wire) {
            *bits = field.bits;
            return true;
        }
        if (field.wire != TN_WIRE_BYTES)
            return give_up(&numbers->rest);
        numbers->packed = field.bytes;
    }
    return read_number(&numbers->packed, numbers->wire, bits);
}

size_t tn_proto_count_numbers(tn_proto_numbers numbers) {
    size_t count = 0;
    for (uint64_t bits; tn_proto_next_number(&numbers, &bits);)
        count++;
    return count;
}

bool tn_proto_equal(tn_proto a, tn_proto b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool tn_proto_is(tn_proto string, const char *text) {
    return tn_proto_equal(string, (tn_proto){(const uint8_t *)text, strlen(text)});
}
