/* A Flex operator's options are a vector of its name and its NodeDef, which is a protobuf. */
#include "formats/onnx/proto.h"
#include "formats/tflite/flexbuffer.h"
#include "tenon/half.h"

enum {
    NODE_ATTRIBUTES = 5,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
    VALUE_INTEGER = 3,
    VALUE_FLOAT = 4,
    VALUE_BOOL = 5
};

bool tn_node_def_number(tn_bytes options, const char *key, double *number) {
    const tn_bytes node = tn_flex_text(options, 1);
    bool damaged = false;
    tn_proto rest = {node.data, node.size, &damaged};
    for (tn_proto entry; tn_proto_next_child(&rest, NODE_ATTRIBUTES, &entry);) {
        tn_proto value = tn_proto_child(entry, ENTRY_VALUE);
        tn_proto_field field;
        if (!tn_proto_is(tn_proto_child(entry, ENTRY_KEY), key) || !tn_proto_next(&value, &field))
            continue;
        *number = field.number == VALUE_FLOAT ? (double)tn_f32_from_bits((uint32_t)field.bits)
                                              : (double)(int64_t)field.bits;
        return field.number >= VALUE_INTEGER && field.number <= VALUE_BOOL;
    }
    return false;
}
