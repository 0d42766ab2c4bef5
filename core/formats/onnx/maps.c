/* Maps are rows of a matrix with a column for each key. The keys of one that is an input or an
 * output go into the model's metadata, as a JSON list. */
#include "base/text.h"
#include "formats/onnx/node.h"

typedef struct tn_onnx_map {
    const tn_value *rows;
    const tn_value *keys; /* NULL for an input that no node has opened yet */
    struct tn_onnx_map *next;
} map;

static map *find_map(tn_onnx_reader *reader, const tn_value *rows) {
    map *known = reader->maps;
    while (known && tn_emit_spend(&reader->e, 1) && known->rows != rows)
        known = known->next;
    return tn_onnx_ok(reader) ? known : NULL;
}

void tn_onnx_note_keys(tn_onnx_reader *reader, const tn_value *rows, const tn_value *keys) {
    map *added = tn_onnx_scratch(reader, 1, sizeof *added);
    if (added) {
        *added = (map){rows, keys, reader->maps};
        reader->maps = added;
    }
}

tn_value *tn_onnx_map_input(tn_onnx_reader *reader, const char *name, tn_proto type) {
    tn_emitter *e = &reader->e;
    tn_type rows;
    const tn_status status = tn_onnx_read_type(tn_proto_child(type, MAP_VALUE), &rows, e->err);
    tn_emit_check(e, tn_context(e->err, status, "input \"%s\"", name));
    tn_value *input = tn_emit_input(e, name, &(tn_type){rows.dtype, .shape = tn_shape_unknown(2)});
    tn_onnx_note_keys(reader, input, NULL);
    return input;
}

tn_value *tn_onnx_open_map(const tn_onnx_node *n, const tn_value *keys) {
    map *input = find_map(n->reader, n->in[0]);
    if (!input || input->keys)
        return tn_onnx_unsupported(n, "its map must be an input that no other node reads");
    input->keys = keys;
    n->in[0]->shape.dims[1] = tn_value_count(keys) ? (int64_t)tn_value_count(keys) : TN_UNKNOWN;
    return n->in[0];
}

/* Gives the length, and writes the text unless that is NULL. */
static size_t put_key(char *text, const tn_value *keys, size_t index) {
    char piece[24];
    if (keys->dtype != TN_STRING) {
        const size_t size =
            tn_format(piece, sizeof piece, "%lld", (long long)tn_value_integer(keys, index));
        if (text)
            memcpy(text, piece, size);
        return size;
    }
    const tn_string key = ((const tn_string *)keys->data)[index];
    size_t length = 1;
    for (size_t i = 0; i < key.size; i++) {
        const unsigned byte = (uint8_t)key.data[i];
        size_t size = 1;
        piece[0] = key.data[i];
        if (byte < ' ' || byte == '"' || byte == '\\')
            size = tn_format(piece, sizeof piece, "\\u00%x%x", byte >> 4, byte & 15);
        if (text)
            memcpy(text + length, piece, size);
        length += size;
    }
    if (text)
        text[0] = text[length] = '"';
    return length + 1;
}

void tn_onnx_describe_map(tn_onnx_reader *reader, const char *side, size_t index,
                          const tn_value *rows) {
    tn_emitter *e = &reader->e;
    const map *known = find_map(reader, rows);
    if (known && !known->keys)
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "\"%s\" is a map, which no node reads as one",
                     rows->name);
    if (!known || !known->keys)
        return;
    const size_t count = tn_value_count(known->keys);
    size_t size = count + 2;
    for (size_t i = 0; i < count; i++)
        size += put_key(NULL, known->keys, i);
    char *text = tn_emit_spend(e, size) ? tn_onnx_scratch(reader, size, 1) : NULL, name[48];
    if (!text)
        return;
    text[0] = '[';
    size = 1;
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            text[size++] = ',';
        size += put_key(text + size, known->keys, i);
    }
    text[size++] = ']';
    tn_format(name, sizeof name, "%s.%zu.keys", side, index);
    tn_emit_check(
        e, tn_model_add_metadata(e->model, name, (tn_bytes){0}, (tn_bytes){text, size}, e->err));
}
