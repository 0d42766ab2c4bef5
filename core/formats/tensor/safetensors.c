/* A file is the header's length as a u64, the header as JSON, and then the tensors' bytes. */
#include "formats/tensor/safetensors.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/number.h"
#include "base/save.h"
#include "formats/json/reader.h"
#include "formats/json/writer.h"

#define METADATA_KEY "__metadata__"
enum {
    LENGTH_SIZE = 8,
    DATA_ALIGNMENT = 64,
};

/* By tn_dtype. */
static const char *const type_names[] = {"",    "F32", "F16", "BF16", "F64", "I8",  "I16",
                                         "I32", "I64", "U8",  "U16",  "U32", "U64", "BOOL",
                                         "",    "",    "C64", "",     NULL};

static tn_named_tensor as_stored(tn_named_tensor tensor) {
    if (tn_dtype_is_block(tensor.dtype) || !*type_names[tensor.dtype]) {
        tensor.shape = (tn_shape){1, {tn_shape_bytes(&tensor.shape, tensor.dtype)}};
        tensor.dtype = TN_U8;
    }
    return tensor;
}

bool tn_safetensors_holds(const tn_named_tensor *tensor, tn_dtype dtype, const tn_shape *shape) {
    const tn_named_tensor stored = as_stored((tn_named_tensor){NULL, dtype, *shape});
    return tensor->dtype == stored.dtype && tn_shape_equal(&tensor->shape, &stored.shape);
}

static void put_entry(tn_json_writer *w, const tn_named_tensor *tensor, int64_t start,
                      int64_t end) {
    tn_json_put_key(w, tensor->name);
    tn_json_put(w, "{\"dtype\": ");
    tn_json_put_string(w, type_names[tensor->dtype]);
    tn_json_put_key(w, "shape");
    tn_json_put_shape(w, &tensor->shape);
    tn_json_put_key(w, "data_offsets");
    tn_json_put_shape(w, &(tn_shape){2, {start, end}});
    tn_json_put(w, "}");
}

static void put_metadata(tn_json_writer *w, const tn_metadata *metadata, size_t count) {
    tn_json_put_key(w, METADATA_KEY);
    tn_json_put(w, "{");
    for (size_t i = 0; i < count; i++) {
        tn_json_put_key(w, metadata[i].key);
        tn_json_put_string(w, metadata[i].text);
    }
    tn_json_put(w, "}");
}

tn_status tn_safetensors_spell(tn_arena *arena, const tn_named_tensor *tensors, size_t count,
                               const tn_metadata *metadata, size_t metadata_count,
                               tn_pieces *contents, tn_error *err) {
    tn_bytes *pieces = tn_arena_alloc(arena, count + 1, sizeof *pieces, err);
    if (!pieces)
        return TN_ERROR_MEMORY;
    tn_json_writer w = {arena->heap, err};
    tn_json_put(&w, "{");
    if (metadata_count > 0)
        put_metadata(&w, metadata, metadata_count);

    /* The format allows no gaps, so wider elements go first to keep them all aligned. */
    size_t piece_count = 1;
    int64_t offset = 0;
    for (size_t width = 16; width > 0; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            const size_t own_width = tn_dtype_size(tensors[i].dtype);
            if ((own_width ? own_width : 1) != width)
                continue;
            const tn_named_tensor stored = as_stored(tensors[i]);
            const int64_t size = tn_shape_bytes(&stored.shape, stored.dtype);
            put_entry(&w, &stored, offset, offset + size);
            pieces[piece_count++] = (tn_bytes){stored.data, (size_t)size};
            offset += size;
        }
    }
    tn_json_put(&w, "}");
    while (w.status == TN_OK && (LENGTH_SIZE + w.length) % DATA_ALIGNMENT != 0)
        tn_json_put(&w, " ");

    uint8_t *header =
        w.status == TN_OK ? tn_arena_alloc(arena, LENGTH_SIZE + w.length, 1, err) : NULL;
    if (header) {
        tn_store_integer(TN_U64, header, 0, (int64_t)w.length);
        memcpy(header + LENGTH_SIZE, w.text, w.length);
        pieces[0] = (tn_bytes){header, LENGTH_SIZE + w.length};
        *contents = (tn_pieces){pieces, piece_count};
    }
    tn_free(arena->heap, w.text);
    return header ? TN_OK : TN_ERROR_MEMORY;
}

tn_status tn_safetensors_write(tn_heap *heap, const char *path, const tn_named_tensor *tensors,
                               size_t count, const tn_metadata *metadata, size_t metadata_count,
                               tn_error *err) {
    tn_arena arena = {heap};
    tn_pieces contents;
    tn_status status =
        tn_safetensors_spell(&arena, tensors, count, metadata, metadata_count, &contents, err);
    if (status == TN_OK)
        status = tn_write_file(path, contents, err);
    tn_arena_clear(&arena);
    return status;
}

static tn_status read_entry(const tn_json *entry, tn_mapping data, tn_named_tensor *tensor) {
    const tn_json type = tn_json_member(entry, "dtype"), shape = tn_json_member(entry, "shape");
    const tn_json offsets = tn_json_member(entry, "data_offsets");
    int32_t dtype;
    tn_shape range;
    TN_TRY(tn_json_choice(&type, "type", tn_names_in(type_names), &dtype));
    *tensor = (tn_named_tensor){entry->key, (tn_dtype)dtype};
    TN_TRY(tn_json_shape(&shape, &tensor->shape));
    TN_TRY(tn_json_shape(&offsets, &range));
    const int64_t size = tn_shape_bytes(&tensor->shape, tensor->dtype);
    if (size < 0 || range.rank != 2 || range.dims[0] < 0 || range.dims[1] < 0 ||
        range.dims[1] - range.dims[0] != size)
        return tn_json_fail(&offsets, "%pS is not the place of %s%pS", (const void *)&range,
                            tn_dtype_name(tensor->dtype), (const void *)&tensor->shape);
    if (!tn_range_fits((uint64_t)range.dims[0], (uint64_t)size, data.size))
        return tn_json_fail(entry, "the file is truncated before this tensor's end");
    const uint8_t *bytes = tensor->data = data.data + range.dims[0];
    for (int64_t i = 0; tensor->dtype == TN_BOOL && i < size; i++)
        if (bytes[i] > 1)
            return tn_json_fail(entry, "a bool is neither 0 nor 1");
    return TN_OK;
}

static tn_status read_index(tn_mapping bytes, tn_safetensors *file, tn_error *err) {
    if (bytes.size <= LENGTH_SIZE || bytes.data[LENGTH_SIZE] != '{')
        return tn_fail(err, TN_ERROR_FORMAT, "not a safetensors file");
    const uint64_t length = (uint64_t)tn_load_integer(TN_U64, bytes.data, 0);
    if (!tn_range_fits(LENGTH_SIZE, length, bytes.size))
        return tn_fail(err, TN_ERROR_FORMAT, "the file is truncated in its header");
    const tn_mapping text = {bytes.data + LENGTH_SIZE, (size_t)length};
    const tn_mapping data = {text.data + text.size, bytes.size - LENGTH_SIZE - text.size};
    TN_TRY(tn_json_parse(text, &file->header, err));

    const tn_json root = {file->header, .err = err};
    file->tensors = tn_alloc(file->by_name.heap, tn_json_count(&root), sizeof *file->tensors, err);
    if (!file->tensors)
        return TN_ERROR_MEMORY;
    TN_JSON_EACH (entry, &root) {
        if (strcmp(entry.key, METADATA_KEY) == 0)
            continue;
        if (tn_safetensors_find(file, entry.key))
            return tn_json_fail(&entry, "this tensor appears twice");
        tn_named_tensor *tensor = &file->tensors[file->count++];
        TN_TRY(read_entry(&entry, data, tensor));
        TN_TRY(tn_name_map_put(&file->by_name, entry.key, strlen(entry.key), tensor, err));
    }
    return TN_OK;
}

tn_status tn_safetensors_open(tn_heap *heap, tn_mapping bytes, tn_safetensors *file,
                              tn_error *err) {
    *file = (tn_safetensors){.by_name = {heap}};
    const tn_status status = read_index(bytes, file, err);
    if (status != TN_OK)
        tn_safetensors_close(file);
    return status;
}

void tn_safetensors_close(tn_safetensors *file) {
    if (file->by_name.heap) {
        tn_free(file->by_name.heap, file->tensors);
        tn_name_map_clear(&file->by_name);
    }
    cJSON_Delete(file->header);
    *file = (tn_safetensors){0};
}

const tn_named_tensor *tn_safetensors_find(const tn_safetensors *file, const char *name) {
    return tn_name_map_get(&file->by_name, name, strlen(name));
}

const char *tn_safetensors_metadata(const tn_safetensors *file, const char *key) {
    const cJSON *metadata = cJSON_GetObjectItemCaseSensitive(file->header, METADATA_KEY);
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(metadata, key));
}
