/* Mutators that know a format's framing. The two for trees keep a clipboard of what they have seen
 * at each kind of place, which carries operators and attributes from one file to another. */
#include "fuzz/fuzz.h"

#include "base/hash.h"
#include "formats/onnx/proto.h"

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PLACES = 1021,
    CLIPS_PER_PLACE = 64,
    LONGEST_CLIP = 400
};

typedef struct clip {
    size_t size;
    uint8_t data[LONGEST_CLIP];
} clip;

static clip *some_clip(uint64_t place) {
    static clip clipboard[PLACES][CLIPS_PER_PLACE];
    return &clipboard[place % PLACES][fuzz_below(CLIPS_PER_PLACE)];
}

static void copy_to_clipboard(uint64_t place, const void *data, size_t size) {
    clip *slot = some_clip(place);
    if (size <= LONGEST_CLIP)
        memcpy(slot->data, data, slot->size = size);
}

/* ---- FlatBuffers ---- */

static uint32_t telling_float(void) {
    static const uint32_t bits[] = {0,          1,          0x7f800000, 0xff800000, 0x7fc00000,
                                    0x7f7fffff, 0xbf800000, 0x3f800000, 0x4f000000, 0x0d000000};
    return bits[fuzz_below(LENGTH(bits))];
}

/* Words that are small are mostly dimensions, indices and options. */
size_t fuzz_mutate_words(uint8_t *data, size_t size, size_t capacity) {
    (void)capacity;
    if (size < 8)
        return 0;
    size_t at = 0;
    for (size_t tries = 1 + fuzz_below(8); tries > 0; tries--) {
        at = fuzz_below(size / 4);
        if ((uint64_t)tn_load_integer(TN_I32, data, at) + 1 < 8)
            break;
    }
    const uint32_t word = fuzz_below(8) ? (uint32_t)fuzz_telling_integer() : telling_float();
    if (fuzz_below(4))
        memcpy(data + 4 * at, &word, sizeof word);
    else
        data[fuzz_below(size)] = (uint8_t)(fuzz_below(2) ? word : fuzz_below(210));
    return size;
}

/* ---- Protobuf ---- */

typedef struct output {
    uint8_t *data;
    size_t size, capacity; /* the size goes on counting beyond the capacity */
} output;

static void put(output *out, const void *data, size_t size) {
    if (size && out->size + size <= out->capacity)
        memcpy(out->data + out->size, data, size);
    out->size += size;
}

static void put_varint(output *out, uint64_t number) {
    for (; number > 127; number >>= 7)
        put(out, &(uint8_t){(uint8_t)(number | 128)}, 1);
    put(out, &(uint8_t){(uint8_t)number}, 1);
}

/* 0 if the bytes are no message. */
static size_t count_fields(tn_proto message) {
    bool damaged = false;
    size_t count = 0;
    message.damaged = &damaged;
    for (tn_proto_field field; tn_proto_next(&message, &field);)
        count++;
    return damaged ? 0 : count;
}

static void mutate_message(tn_proto message, uint64_t place, output *out);

/* Raw data and packed lists keep their length, which other fields describe. */
static void mutate_leaf(tn_proto bytes, output *out) {
    const size_t width = (size_t[]){1, 4, 8, 8}[fuzz_below(4)];
    const int64_t number = width == 4 && fuzz_below(2) ? telling_float() : fuzz_telling_integer();
    put(out, bytes.data, bytes.size);
    if (bytes.size >= width && fuzz_below(4))
        memcpy(out->data + fuzz_below(bytes.size / width) * width, &number, width);
    else
        out->size = LLVMFuzzerMutate(out->data, out->size,
                                     out->size + 8 < out->capacity ? out->size + 8 : out->capacity);
}

static void mutate_field(const tn_proto_field *field, uint64_t place, output *out) {
    put_varint(out, field->number << 3 | field->wire);
    if (field->wire == TN_WIRE_VARINT) {
        put_varint(out, fuzz_below(4) ? (uint64_t)fuzz_telling_integer() : fuzz_below(28));
    } else if (field->wire != TN_WIRE_BYTES) {
        put(out, &(uint64_t){telling_float()}, field->wire == TN_WIRE_32_BITS ? 4 : 8);
    } else {
        output inner = {cli_alloc(out->capacity, 1), 0, out->capacity};
        if (count_fields(field->bytes) && fuzz_below(32))
            mutate_message(field->bytes, place, &inner);
        else
            mutate_leaf(field->bytes, &inner);
        put_varint(out, inner.size);
        put(out, inner.data, inner.size);
        free(inner.data);
    }
}

/* Picks a field by its size, so that graphs get more changes than the names beside them. */
static void mutate_message(tn_proto message, uint64_t place, output *out) {
    const uint8_t *aim = message.data + fuzz_below(message.size), *start = message.data;
    for (tn_proto_field field; tn_proto_next(&message, &field); start = message.data) {
        const size_t size = (size_t)(message.data - start);
        const uint64_t here = tn_hash(place, &field.number, sizeof field.number);
        const bool is_large = field.wire == TN_WIRE_BYTES && size > 24;
        if (aim < start || aim >= message.data) {
            put(out, start, size);
            continue;
        }
        copy_to_clipboard(here, start, size);
        copy_to_clipboard(place + 1, start, size);
        const clip *same = some_clip(here), *sibling = some_clip(place + 1);
        switch (fuzz_below(is_large ? 48 : 8)) {
        case 0:
            break;
        case 1:
            put(out, start, size);
            put(out, start, size);
            break;
        case 2:
            put(out, start, size);
            put(out, sibling->data, sibling->size);
            break;
        case 3:
        case 4:
            put(out, same->data, same->size);
            break;
        default:
            mutate_field(&field, here, out);
        }
    }
}

size_t fuzz_mutate_protobuf(uint8_t *data, size_t size, size_t capacity) {
    const tn_proto message = {data, size, &(bool){false}};
    if (!count_fields(message))
        return 0;
    output out = {cli_alloc(capacity, 1), 0, capacity};
    mutate_message(message, TN_HASH_START, &out);
    size = out.size <= capacity ? out.size : 0;
    memcpy(data, out.data, size);
    free(out.data);
    return size;
}

/* ---- JSON ---- */

static uint64_t place_of(uint64_t parent, const cJSON *item) {
    return item->string ? tn_hash(TN_HASH_START, item->string, strlen(item->string)) : parent + 1;
}

static void copy_item(uint64_t place, const cJSON *item) {
    cJSON *holder = cJSON_CreateObject();
    cJSON_AddItemReferenceToObject(holder, item->string ? item->string : "", (cJSON *)item);
    char *text = cJSON_PrintUnformatted(holder);
    copy_to_clipboard(place, text, strlen(text));
    cJSON_free(text);
    cJSON_Delete(holder);
}

/* It keeps its key. A number, if the clipboard has nothing. */
static cJSON *pasted_item(uint64_t place) {
    const clip *slot = some_clip(place);
    cJSON *holder = cJSON_ParseWithLength((const char *)slot->data, slot->size);
    cJSON *item =
        holder ? cJSON_DetachItemViaPointer(holder, holder->child) : cJSON_CreateNumber(1);
    cJSON_Delete(holder);
    return item;
}

static cJSON *telling_item(const cJSON *instead_of) {
    static const char *const others[] = {"null",  "true",    "false",  "[]",    "{}",
                                         "\"\"",  "0.5",     "1e38",   "-1e38", "1e-44",
                                         "1e999", "\"nan\"", "\"inf\""};
    const tn_op_info *op = tn_op_describe((tn_op)fuzz_below(TN_OP_LIMIT));
    const char *key = instead_of->string ? instead_of->string : "";
    char text[32];
    if (op && strcmp(key, "op") == 0)
        return cJSON_CreateString(op->name);
    if (strcmp(key, "type") == 0 || strcmp(key, "to") == 0)
        return cJSON_CreateString(tn_dtype_name((tn_dtype)(1 + fuzz_below(TN_C128))));
    if (fuzz_below(8) == 0)
        return cJSON_CreateRaw(others[fuzz_below(LENGTH(others))]);
    const long long number = fuzz_telling_integer();
    const char *quote = number > 1LL << 53 || number < -(1LL << 53) ? "\"" : "";
    snprintf(text, sizeof text, "%s%lld%s", quote, number, quote);
    return cJSON_CreateRaw(text);
}

static void add_item(cJSON *parent, const char *key, cJSON *item) {
    if (cJSON_IsObject(parent))
        cJSON_AddItemToObject(parent, key ? key : "", item);
    else
        cJSON_AddItemToArray(parent, item);
}

static void replace_item(cJSON *parent, cJSON *item, cJSON *replacement) {
    char *key = replacement->string;
    replacement->string = item->string;
    item->string = key;
    cJSON_ReplaceItemViaPointer(parent, item, replacement);
}

static void mutate_container(cJSON *parent, uint64_t place) {
    cJSON *item = cJSON_GetArrayItem(parent, (int)fuzz_below((size_t)cJSON_GetArraySize(parent)));
    const uint64_t here = place_of(place, item);
    if (item->child && fuzz_below(6)) {
        mutate_container(item, here);
        return;
    }
    copy_item(here, item);
    copy_item(~place, item);
    cJSON *other;
    switch (fuzz_below(item->child ? 4 : 8)) {
    case 0:
        cJSON_Delete(cJSON_DetachItemViaPointer(parent, item));
        break;
    case 1:
        add_item(parent, item->string, cJSON_Duplicate(item, true));
        break;
    case 2:
        other = pasted_item(~place);
        add_item(parent, other->string, other);
        break;
    case 3:
        replace_item(parent, item, pasted_item(here));
        break;
    default:
        replace_item(parent, item,
                     cJSON_IsString(item) && fuzz_below(2) ? pasted_item(here)
                                                           : telling_item(item));
    }
}

size_t fuzz_mutate_json(uint8_t *data, size_t size, size_t capacity) {
    cJSON *root = cJSON_ParseWithLength((const char *)data, size);
    size = 0;
    if (root && root->child) {
        mutate_container(root, 0);
        char *text = cJSON_PrintUnformatted(root);
        size = strlen(text) < capacity ? strlen(text) : 0;
        if (size)
            memcpy(data, text, size + 1);
        cJSON_free(text);
    }
    cJSON_Delete(root);
    return size;
}

/* The file is the header's length, the header, and the data. */
size_t fuzz_mutate_safetensors(uint8_t *data, size_t size, size_t capacity) {
    uint64_t length = size > 8 ? (uint64_t)tn_load_integer(TN_U64, data, 0) : UINT64_MAX;
    if (size <= 8 || length > size - 8)
        return 0;
    const size_t rest = size - 8 - (size_t)length;
    if (fuzz_below(3) == 0)
        return fuzz_mutate_words(data + size - rest, rest, rest) ? size : 0;
    memmove(data + capacity - rest, data + size - rest, rest);
    const size_t changed = fuzz_mutate_json(data + 8, (size_t)length, capacity - rest - 8);
    length = changed ? changed : length;
    memcpy(data, &length, sizeof length);
    memmove(data + 8 + length, data + capacity - rest, rest);
    return 8 + (size_t)length + rest;
}
