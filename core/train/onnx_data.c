#include "train/onnx_data.h"

#include "base/checked.h"
#include "base/error.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/schema.h"
#include "graph/files.h"

enum {
    MODEL,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    ENTRY,
    LOCATION,
    OTHER
};
enum {
    LONGEST_VARINT = 10
};

/* The ways from the model down to where a tensor says that its data is. */
static const struct {
    uint8_t parent, field, child;
} ways[] = {
    {MODEL, MODEL_GRAPH, GRAPH},           {MODEL, MODEL_FUNCTION, FUNCTION},
    {FUNCTION, FUNCTION_NODE, NODE},       {GRAPH, GRAPH_NODE, NODE},
    {GRAPH, GRAPH_INITIALIZER, TENSOR},    {NODE, NODE_ATTRIBUTE, ATTRIBUTE},
    {ATTRIBUTE, ATTRIBUTE_GRAPH, GRAPH},   {ATTRIBUTE, ATTRIBUTE_TENSOR, TENSOR},
    {TENSOR, TENSOR_EXTERNAL_DATA, ENTRY}, {ENTRY, ENTRY_VALUE, LOCATION},
};

typedef struct rewriter {
    const tn_model *model;
    const char *const *names;
    tn_arena *arena;
    tn_bytes *pieces;
    size_t count;
    size_t size; /* of all the pieces */
    tn_error *err;
} rewriter;

static tn_status put(rewriter *r, const void *data, size_t size) {
    TN_TRY(TN_RESERVE(r->model->heap, r->pieces, r->count + 1, r->err));
    r->pieces[r->count++] = (tn_bytes){data, size};
    r->size += size;
    return TN_OK;
}

static size_t encode_varint(uint8_t *bytes, uint64_t number) {
    size_t size = 0;
    for (; number > 0x7f; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size] = (uint8_t)number;
    return size + 1;
}

/* A file that the model never read keeps its name. */
static tn_status put_location(rewriter *r, tn_proto location) {
    const size_t index = tn_model_file_named(r->model, (tn_bytes){location.data, location.size});
    return index ? put(r, r->names[index - 1], strlen(r->names[index - 1]))
                 : put(r, location.data, location.size);
}

static int kind_of(int parent, tn_proto message, const tn_proto_field *field) {
    if (field->wire != TN_WIRE_BYTES ||
        (parent == ENTRY && !tn_proto_is(tn_proto_child(message, ENTRY_KEY), "location")))
        return OTHER;
    for (size_t i = 0; i < TN_LENGTH(ways); i++)
        if (ways[i].parent == parent && ways[i].field == field->number)
            return ways[i].child;
    return OTHER;
}

/* A subgraph is three messages down from its graph, which bounds the recursion. */
static tn_status put_message(rewriter *r, int kind, tn_proto message, uint64_t depth) {
    const uint8_t *unwritten = message.data, *start = message.data;
    tn_proto_field field;
    if (depth > 3 * (uint64_t)r->model->runtime->options.max_nesting + LOCATION)
        return tn_fail(r->err, TN_ERROR_LIMIT, "the model's messages nest too deeply");
    for (tn_proto rest = message; tn_proto_next(&rest, &field); start = rest.data) {
        const int child = kind_of(kind, message, &field);
        if (child == OTHER)
            continue;
        uint8_t *header = tn_arena_alloc(r->arena, 2, LONGEST_VARINT, r->err);
        if (!header)
            return TN_ERROR_MEMORY;
        TN_TRY(put(r, unwritten, (size_t)(start - unwritten)));
        const size_t header_piece = r->count, size_before = r->size;
        TN_TRY(put(r, header, 0));
        TN_TRY(child == LOCATION ? put_location(r, field.bytes)
                                 : put_message(r, child, field.bytes, depth + 1));
        size_t size = encode_varint(header, field.number << 3 | TN_WIRE_BYTES);
        size += encode_varint(header + size, r->size - size_before);
        r->size += r->pieces[header_piece].size = size;
        unwritten = rest.data;
    }
    return put(r, unwritten, (size_t)(message.data + message.size - unwritten));
}

tn_status tn_onnx_relocate_data(const tn_model *model, const char *const *names, tn_arena *arena,
                                tn_bytes **pieces, size_t *count, tn_error *err) {
    const tn_mapping *file = &model->files[0].bytes;
    rewriter r = {model, names, arena, .err = err};
    bool damaged = false;
    const tn_status status =
        put_message(&r, MODEL, (tn_proto){file->data, file->size, &damaged}, 0);
    *pieces = r.pieces;
    *count = r.count;
    return status;
}
