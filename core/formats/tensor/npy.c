#include "formats/tensor/npy.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/number.h"
#include "base/runtime.h"
#include "base/save.h"
#include "base/string_store.h"
#include "base/text.h"
#include "formats/tensor/npy_strings.h"

#define MAGIC "\x93NUMPY"
enum {
    MAGIC_SIZE = 6,
    HEADER_ALIGNMENT = 64,
};

typedef struct npy_header {
    tn_type type;
    bool big_endian, fortran_order;
    int64_t width;      /* of a string */
    size_t letter_size; /* 4 for code points, and 1 for bytes */
} npy_header;

/* The header is the text of a Python dictionary. */
typedef struct cursor {
    const char *next, *end;
} cursor;

static bool take(cursor *text, const char *word) {
    while (text->next < text->end && (*text->next == ' ' || *text->next == '\n'))
        text->next++;
    const size_t length = strlen(word);
    if ((size_t)(text->end - text->next) < length || memcmp(text->next, word, length) != 0)
        return false;
    text->next += length;
    return true;
}

static bool take_string(cursor *text, cursor *contents) {
    if (!take(text, "'") && !take(text, "\""))
        return false;
    contents->next = text->next;
    contents->end = memchr(text->next, text->next[-1], (size_t)(text->end - text->next));
    if (contents->end)
        text->next = contents->end + 1;
    return contents->end != NULL;
}

static bool take_count(cursor *text, int64_t *count) {
    take(text, "");
    const char *start = text->next;
    for (*count = 0; text->next < text->end && *text->next >= '0' && *text->next <= '9';)
        if (!tn_checked_mul(*count, 10, count) ||
            !tn_checked_add(*count, *text->next++ - '0', count))
            return false;
    return text->next > start;
}

static tn_status damaged(tn_error *err) {
    return tn_fail(err, TN_ERROR_FORMAT, "the .npy header is damaged");
}

/* The type that NumPy stores `dtype` as. */
static tn_dtype stored_type(tn_dtype dtype) {
    return dtype == TN_BF16 ? TN_F32 : dtype == TN_I4 ? TN_I8 : dtype == TN_U4 ? TN_U8 : dtype;
}

static tn_status read_type(cursor *text, npy_header *header, tn_error *err) {
    cursor name;
    if (take(text, "["))
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "the array holds records, not numbers");
    if (!take_string(text, &name))
        return damaged(err);
    cursor rest = name;
    header->big_endian = take(&rest, ">");
    if (!header->big_endian && !take(&rest, "<") && !take(&rest, "|"))
        take(&rest, "=");
    const char family = rest.next < rest.end ? *rest.next++ : 0;
    int64_t size = 0;
    const bool is_sized = take_count(&rest, &size) && rest.next == rest.end;
    if (TN_BUILD_OS && is_sized && (family == 'U' || family == 'S')) {
        header->type.dtype = TN_STRING;
        header->width = size;
        header->letter_size = family == 'U' ? 4 : 1;
        return TN_OK;
    }
    if (is_sized)
        for (tn_dtype dtype = TN_F32; tn_dtype_describe(dtype)->bits; dtype++)
            if (stored_type(dtype) == dtype && tn_dtype_describe(dtype)->family == family &&
                (int64_t)tn_dtype_size(dtype) == size) {
                header->type.dtype = dtype;
                return TN_OK;
            }
    const char *kind = family == 'O' ? " (Python objects; save text with astype(str))" : "";
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "NumPy type '%.*s'%s is not supported",
                   (int)(name.end - name.next > 32 ? 32 : name.end - name.next), name.next, kind);
}

static tn_status read_shape(cursor *text, tn_shape *shape, tn_error *err) {
    if (!take(text, "("))
        return damaged(err);
    for (shape->rank = 0; !take(text, ")"); take(text, ",")) {
        if (shape->rank == TN_MAX_RANK)
            return tn_fail(err, TN_ERROR_LIMIT, "the array has over %d dimensions", TN_MAX_RANK);
        if (!take_count(text, &shape->dims[shape->rank++]))
            return damaged(err);
        take(text, "L"); /* Python 2 */
    }
    return TN_OK;
}

static tn_status read_header(cursor text, npy_header *header, tn_error *err) {
    *header = (npy_header){.type.shape.rank = TN_UNKNOWN};
    if (!take(&text, "{"))
        return damaged(err);
    for (cursor key; !take(&text, "}"); take(&text, ",")) {
        if (!take_string(&text, &key) || !take(&text, ":"))
            return damaged(err);
        if (take(&key, "descr"))
            TN_TRY(read_type(&text, header, err));
        else if (take(&key, "shape"))
            TN_TRY(read_shape(&text, &header->type.shape, err));
        else if (!take(&key, "fortran_order"))
            return damaged(err);
        else if (!take(&text, "False"))
            header->fortran_order = take(&text, "True");
    }
    return header->type.dtype && tn_shape_count(&header->type.shape) >= 0 ? TN_OK : damaged(err);
}

/* Walks the file in its order, in which the first axis moves fastest. */
static void copy_from_fortran(uint8_t *to, const uint8_t *from, const tn_shape *shape,
                              size_t size) {
    int64_t index[TN_MAX_RANK] = {0};
    for (int64_t left = tn_shape_count(shape); left > 0; left--, from += size) {
        int64_t place = 0;
        for (int32_t axis = 0; axis < shape->rank; axis++)
            place = place * shape->dims[axis] + index[axis];
        memcpy(to + (size_t)place * size, from, size);
        for (int32_t axis = 0; axis < shape->rank && ++index[axis] == shape->dims[axis]; axis++)
            index[axis] = 0;
    }
}

static void swap_bytes(uint8_t *data, size_t size, size_t width) {
    for (uint8_t *word = data; word < data + size; word += width)
        for (size_t i = 0; i < width / 2; i++) {
            const uint8_t byte = word[i];
            word[i] = word[width - 1 - i];
            word[width - 1 - i] = byte;
        }
}

static void copy_contents(uint8_t *to, const uint8_t *from, size_t size, const npy_header *header) {
    const tn_dtype_info *type = tn_dtype_describe(header->type.dtype);
    if (header->fortran_order)
        copy_from_fortran(to, from, &header->type.shape, tn_dtype_size(header->type.dtype));
    else
        memcpy(to, from, size);
    if (header->big_endian)
        swap_bytes(to, size, type->bits / (type->family == 'c' ? 16U : 8U));
    for (size_t i = 0; type->family == 'b' && i < size; i++)
        to[i] = to[i] != 0;
}

static tn_status parse_strings(tn_arena *arena, const npy_header *header, tn_bytes data,
                               tn_string **strings, tn_error *err) {
    const int64_t count = tn_shape_count(&header->type.shape);
    int64_t each = 0, total = 0;
    if (!tn_checked_mul(header->width, (int64_t)header->letter_size, &each) ||
        !tn_checked_mul(each, count, &total) || (uint64_t)total > data.size)
        return tn_fail(err, TN_ERROR_FORMAT, "the file is truncated in its strings");
    uint8_t *letters = tn_arena_copy(arena, data.data, (size_t)total, err);
    if (!letters || !(*strings = tn_arena_alloc(arena, (size_t)count, sizeof **strings, err)))
        return TN_ERROR_MEMORY;
    if (header->fortran_order)
        copy_from_fortran(letters, data.data, &header->type.shape, (size_t)each);
    if (header->big_endian)
        swap_bytes(letters, (size_t)total, header->letter_size);
    for (tn_string *string = *strings; string < *strings + count; string++, letters += each) {
        *string = (tn_string){(const char *)letters, (size_t)header->width};
        if (header->letter_size == 4)
            TN_TRY(tn_npy_encode_string(arena, (const void *)letters, string->size, string, err));
        while (string->size > 0 && !string->data[string->size - 1])
            string->size--;
    }
    return TN_OK;
}

static tn_status read_strings(tn_runtime *runtime, const npy_header *header, tn_bytes data,
                              tn_tensor **tensor, tn_error *err) {
    tn_arena arena = {&runtime->heap};
    tn_string *strings = NULL;
    tn_status status = parse_strings(&arena, header, data, &strings, err);
    if (status == TN_OK)
        status = tn_tensor_create(runtime, &header->type, tensor, err);
    if (status == TN_OK)
        status = tn_tensor_write(*tensor, strings, tn_tensor_bytes(*tensor), err);
    if (status != TN_OK) {
        tn_tensor_release(*tensor);
        *tensor = NULL;
    }
    tn_arena_clear(&arena);
    return status;
}

bool tn_npy_recognize(tn_mapping bytes) {
    return bytes.size >= MAGIC_SIZE && memcmp(bytes.data, MAGIC, MAGIC_SIZE) == 0;
}

tn_status tn_npy_read(tn_runtime *runtime, tn_mapping bytes, tn_tensor **tensor, tn_error *err) {
    *tensor = NULL;
    if (!tn_npy_recognize(bytes))
        return tn_fail(err, TN_ERROR_FORMAT, "not a .npy file");
    if (bytes.size < MAGIC_SIZE + 6)
        return tn_fail(err, TN_ERROR_FORMAT, "the file is truncated in its header");
    const int version = bytes.data[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, ".npy version %d is not supported", version);
    const tn_dtype length_type = version == 1 ? TN_U16 : TN_U32;
    const size_t start = MAGIC_SIZE + 2 + tn_dtype_size(length_type);
    const size_t length = (size_t)tn_load_integer(length_type, bytes.data + MAGIC_SIZE + 2, 0);
    if (!tn_range_fits(start, length, bytes.size))
        return tn_fail(err, TN_ERROR_FORMAT, "the file is truncated in its header");

    npy_header header;
    const char *text = (const char *)bytes.data + start;
    TN_TRY(read_header((cursor){text, text + length}, &header, err));
    if (tn_is_string(header.type.dtype))
        return read_strings(runtime, &header,
                            (tn_bytes){text + length, bytes.size - start - length}, tensor, err);
    const int64_t size = tn_shape_bytes(&header.type.shape, header.type.dtype);
    if (!tn_range_fits(start + length, (uint64_t)size, bytes.size))
        return tn_fail(err, TN_ERROR_FORMAT,
                       "the file is truncated: %s%pS needs %lld bytes, and it holds %zu",
                       tn_dtype_name(header.type.dtype), (const void *)&header.type.shape,
                       (long long)size, bytes.size - start - length);
    TN_TRY(tn_tensor_create(runtime, &header.type, tensor, err));
    if (size > 0)
        copy_contents(tn_tensor_data(*tensor), bytes.data + start + length, (size_t)size, &header);
    return TN_OK;
}

/* Room for the longest header, which has eight dimensions of 17 digits. */
typedef char header_text[5 * HEADER_ALIGNMENT];

static size_t write_header(header_text text, char family, size_t size, const tn_shape *shape) {
    const size_t start = MAGIC_SIZE + 4;
    size_t end = start;
    end += tn_format(text + end, sizeof(header_text) - end,
                     "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                     size == 1 && family != 'U' ? '|' : '<', family, size);
    for (int32_t i = 0; i < shape->rank; i++)
        end += tn_format(text + end, sizeof(header_text) - end, "%s%lld", i ? ", " : "",
                         (long long)shape->dims[i]);
    end += tn_format(text + end, sizeof(header_text) - end, "%s), }", shape->rank == 1 ? "," : "");
    const size_t total = tn_align_up(end + 1, HEADER_ALIGNMENT);
    memset(text + end, ' ', total - end);
    text[total - 1] = '\n';
    memcpy(text, MAGIC "\1", MAGIC_SIZE + 2);
    tn_store_integer(TN_U16, text + MAGIC_SIZE + 2, 0, (int64_t)(total - start));
    return total;
}

/* As code points, unless some string is not UTF-8. */
static tn_status write_strings(tn_heap *heap, const tn_tensor *tensor, const char *path,
                               tn_error *err) {
    const tn_string *strings = tn_tensor_data(tensor);
    const size_t count = tn_tensor_bytes(tensor) / sizeof *strings;
    size_t most_points = 1, most_bytes = 1;
    for (size_t i = 0; i < count; i++) {
        const size_t points = tn_npy_decode_string(strings[i], NULL);
        most_points = points > most_points ? points : most_points;
        most_bytes = strings[i].size > most_bytes ? strings[i].size : most_bytes;
    }
    const bool is_text = most_points != SIZE_MAX;
    const size_t width = is_text ? most_points : most_bytes, each = is_text ? 4 * width : width;
    char *letters = tn_alloc(heap, count, each, err);
    if (!letters)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        if (is_text)
            tn_npy_decode_string(strings[i], (void *)(letters + i * each));
        else if (strings[i].size)
            memcpy(letters + i * each, strings[i].data, strings[i].size);
    }
    header_text header;
    const tn_bytes pieces[] = {
        {header, write_header(header, is_text ? 'U' : 'S', width, &tn_tensor_type(tensor)->shape)},
        {letters, count * each}};
    const tn_status status = tn_write_file(path, (tn_pieces){pieces, 2}, err);
    tn_free(heap, letters);
    return status;
}

tn_status tn_npy_write(tn_heap *heap, const tn_tensor *tensor, const char *path, tn_error *err) {
    const tn_type *type = tn_tensor_type(tensor);
    if ((type->kind & TN_KIND_SEQUENCE) || !tn_tensor_is_present(tensor))
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "%s: a .npy file cannot hold a sequence or an absent value", path);
    const int64_t count = tn_shape_count(&type->shape);
    if (count < 0)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%s: the tensor's shape %pS is not resolved yet",
                       path, (const void *)&type->shape);

    if (tn_is_string(type->dtype))
        return write_strings(heap, tensor, path, err);
    const tn_dtype stored = stored_type(type->dtype);
    header_text header;
    tn_bytes pieces[] = {{header, write_header(header, tn_dtype_describe(stored)->family,
                                               tn_dtype_size(stored), &type->shape)},
                         {tn_tensor_data(tensor), (size_t)tn_shape_bytes(&type->shape, stored)}};
    if (count == 0 || (pieces[1].data && stored == type->dtype))
        return tn_write_file(path, (tn_pieces){pieces, count ? 2 : 1}, err);

    /* The contents are on a device or need widening. They are read in behind the file's. */
    const size_t size = tn_tensor_bytes(tensor);
    uint8_t *copy = tn_alloc_aligned(heap, (uint64_t)pieces[1].size + size, err);
    if (!copy)
        return TN_ERROR_MEMORY;
    uint8_t *original = copy + pieces[1].size;
    tn_status status = tn_tensor_read(tensor, original, size, err);
    pieces[1].data = stored == type->dtype ? original : copy;
    for (size_t i = 0; status == TN_OK && stored != type->dtype && i < (size_t)count; i++)
        tn_store_number(stored, copy, i, tn_load_number(type->dtype, original, i));
    if (status == TN_OK)
        status = tn_write_file(path, (tn_pieces){pieces, 2}, err);
    tn_free(heap, copy);
    return status;
}
