/* Reads the protobuf wire format in place. A read that would leave its message sets the flag that
 * all the messages of a file share, and then behaves as the message's end does. */
#ifndef TENON_ONNX_PROTO_H
#define TENON_ONNX_PROTO_H

#include "tenon/base.h"

/* The bytes of a message or a string. `data` is NULL for one that is absent. */
typedef struct tn_proto {
    const uint8_t *data;
    size_t size;
    bool *damaged;
    uint64_t *numbers_read; /* shared likewise, since each look-up scans its message; may be NULL */
} tn_proto;

typedef enum tn_wire {
    TN_WIRE_VARINT = 0,
    TN_WIRE_64_BITS = 1,
    TN_WIRE_BYTES = 2,
    TN_WIRE_32_BITS = 5,
} tn_wire;

typedef struct tn_proto_field {
    uint64_t number;
    tn_wire wire;
    uint64_t bits;  /* of a number */
    tn_proto bytes; /* of anything else */
} tn_proto_field;

/* Takes the next field off the front of `rest`; false at the end. */
bool tn_proto_next(tn_proto *rest, tn_proto_field *field);

/* Takes fields off `rest` up to the next message or string with this field number. */
bool tn_proto_next_child(tn_proto *rest, uint32_t number, tn_proto *child);

tn_proto tn_proto_child(tn_proto message, uint32_t number);
size_t tn_proto_count_children(tn_proto message, uint32_t number);
int64_t tn_proto_integer(tn_proto message, uint32_t number, int64_t fallback);

/* Steps through a repeated number field, packed or not. Start one as `{message, number, wire}`. */
typedef struct tn_proto_numbers {
    tn_proto rest;
    uint32_t number;
    tn_wire wire;
    tn_proto packed;
} tn_proto_numbers;

bool tn_proto_next_number(tn_proto_numbers *numbers, uint64_t *bits);
size_t tn_proto_count_numbers(tn_proto_numbers numbers);

bool tn_proto_equal(tn_proto a, tn_proto b);
bool tn_proto_is(tn_proto string, const char *text);

static inline const char *tn_proto_chars(tn_proto string) {
    return string.data ? (const char *)string.data : "";
}

/* The arguments for "%.*s". A long name is cut, to leave room for the rest of a message. */
#define TN_PROTO_TEXT(string)                                                                      \
    (int)((string).size < 200 ? (string).size : 200), tn_proto_chars(string)

#endif
