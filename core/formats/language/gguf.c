/* A file is a header, the settings, the tensors' descriptions and then, aligned, their bytes. */
#include "formats/language/gguf.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/formats.h"
#include "tenon/half.h"

enum {
    MOST_SETTINGS = 1 << 16,
    MOST_TENSORS = 1 << 16,
    MOST_NAME = 1 << 16,
    STRING_TYPE = 8,
    ARRAY_TYPE = 9,
};

/* Both are indexed by the file's numbers. */
static const uint8_t setting_types[] = {TN_U8,   TN_I8, TN_U16, TN_I16, TN_U32, TN_I32, TN_F32,
                                        TN_BOOL, 0,     0,      TN_U64, TN_I64, TN_F64};
static const struct {
    uint8_t dtype;
    char unsupported[8];
} tensor_types[] = {
    {TN_F32},        {TN_F16},
    {TN_Q4_0},       {TN_Q4_1},
    [6] = {TN_Q5_0}, {TN_Q5_1},
    {TN_Q8_0},       {TN_Q8_1},
    {TN_Q2_K},       {TN_Q3_K},
    {TN_Q4_K},       {TN_Q5_K},
    {TN_Q6_K},       {0, "Q8_K"},
    {0, "IQ2_XXS"},  {0, "IQ2_XS"},
    {0, "IQ3_XXS"},  {0, "IQ1_S"},
    {TN_IQ4_NL},     {0, "IQ3_S"},
    {0, "IQ2_S"},    {0, "IQ4_XS"},
    {TN_I8},         {TN_I16},
    {TN_I32},        {TN_I64},
    {TN_F64},        {0, "IQ1_M"},
    {TN_BF16},       [34] = {0, "TQ1_0"},
    {0, "TQ2_0"},    [39] = {0, "MXFP4"},
};

/* What lies beyond the end reads as zeros, and sets `ran_out`. */
typedef struct cursor {
    tn_mapping file;
    size_t at;
    bool ran_out;
} cursor;

static tn_bytes take(cursor *c, uint64_t count, size_t item_size) {
    c->ran_out |= count > (c->file.size - c->at) / item_size;
    const tn_bytes bytes = {c->file.data + c->at, c->ran_out ? 0 : (size_t)count * item_size};
    c->at += bytes.size;
    return bytes;
}

static uint64_t take_bits(cursor *c, tn_dtype dtype) {
    const tn_bytes bytes = take(c, 1, tn_dtype_size(dtype));
    return c->ran_out ? 0 : (uint64_t)tn_load_integer(dtype, bytes.data, 0);
}

static tn_bytes take_text(cursor *c) {
    return take(c, take_bits(c, TN_U64), 1);
}

static double take_number(cursor *c, tn_dtype dtype) {
    if (dtype == TN_F32)
        return tn_f32_from_bits((uint32_t)take_bits(c, TN_U32));
    const uint64_t bits = take_bits(c, dtype == TN_F64 ? TN_U64 : dtype);
    double number = dtype == TN_U64 ? (double)bits : (double)(int64_t)bits;
    if (dtype == TN_F64)
        memcpy(&number, &bits, sizeof number);
    return number;
}

static tn_status truncated(const char *where, tn_error *err) {
    return tn_fail(err, TN_ERROR_FORMAT, "the file is truncated or damaged in its %s", where);
}

static tn_status read_setting(cursor *c, tn_gguf_setting *setting, tn_error *err) {
    setting->key = take_text(c);
    uint64_t type = take_bits(c, TN_U32);
    setting->kind = type == ARRAY_TYPE    ? TN_GGUF_ARRAY
                    : type == STRING_TYPE ? TN_GGUF_TEXT
                                          : TN_GGUF_NUMBER;
    if (setting->kind == TN_GGUF_ARRAY)
        type = take_bits(c, TN_U32);
    if (setting->key.size > MOST_NAME || type >= TN_LENGTH(setting_types) || type == ARRAY_TYPE)
        return truncated("settings", err);
    if (setting->kind == TN_GGUF_NUMBER) {
        setting->number = take_number(c, setting_types[type]);
    } else if (setting->kind == TN_GGUF_TEXT) {
        setting->bytes = take_text(c);
    } else if (type != STRING_TYPE) {
        setting->bytes = take(c, take_bits(c, TN_U64), tn_dtype_size(setting_types[type]));
    } else {
        uint64_t count = take_bits(c, TN_U64);
        const size_t start = c->at;
        for (; count && !c->ran_out; count--)
            take_text(c);
        setting->bytes = (tn_bytes){c->file.data + start, c->at - start};
    }
    return c->ran_out ? truncated("settings", err) : TN_OK;
}

typedef struct tensor_entry {
    tn_bytes name;
    tn_shape shape;
    uint64_t type, offset;
} tensor_entry;

static tn_status read_tensor_entry(cursor *c, tensor_entry *entry, tn_error *err) {
    *entry = (tensor_entry){take_text(c)};
    const uint64_t rank = take_bits(c, TN_U32);
    if (rank > TN_MAX_RANK || entry->name.size > MOST_NAME)
        return truncated("list of tensors", err);
    entry->shape.rank = (int32_t)rank;
    for (size_t i = (size_t)rank; i-- > 0;) /* the file has the fastest first */
        entry->shape.dims[i] = (int64_t)take_bits(c, TN_U64);
    entry->type = take_bits(c, TN_U32);
    entry->offset = take_bits(c, TN_U64);
    return c->ran_out ? truncated("list of tensors", err) : TN_OK;
}

static tn_status add_tensor(const tensor_entry *entry, tn_mapping data, tn_weights *weights,
                            tn_error *err) {
    const bool is_listed = entry->type < TN_LENGTH(tensor_types);
    tn_stored_weight weight = {NULL, is_listed ? tensor_types[entry->type].dtype : 0, entry->shape};
    if (!weight.dtype && is_listed && *tensor_types[entry->type].unsupported)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "the type %s is not supported",
                       tensor_types[entry->type].unsupported);
    if (!weight.dtype)
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "the type %u is unknown", (unsigned)entry->type);
    const int64_t size = tn_shape_bytes(&weight.shape, weight.dtype);
    const int64_t block = tn_dtype_describe(weight.dtype)->block_elements;
    if (size < 0 ||
        (block && (!weight.shape.rank || weight.shape.dims[weight.shape.rank - 1] % block != 0)))
        return tn_fail(err, TN_ERROR_FORMAT, "%s cannot have the shape %pS",
                       tn_dtype_name(weight.dtype), (const void *)&weight.shape);
    if (!tn_range_fits(entry->offset, (uint64_t)size, data.size))
        return tn_fail(err, TN_ERROR_FORMAT, "the file is truncated before this tensor's end");
    weight.data = data.data + entry->offset;
    return tn_weights_add(weights, entry->name, &weight, err);
}

static tn_status read_tensors(cursor list, uint64_t count, const tn_gguf *file, tn_weights *weights,
                              tn_error *err) {
    const tn_gguf_setting *setting = tn_gguf_find(file, "general.alignment");
    const double wanted = setting ? setting->number : 32;
    const size_t alignment = wanted >= 1 && wanted <= 1 << 30 ? (size_t)wanted : 0;
    if (!alignment || (alignment & (alignment - 1)))
        return tn_fail(err, TN_ERROR_FORMAT, "general.alignment is not a power of two");
    tensor_entry entry;
    cursor end = list;
    for (uint64_t i = 0; i < count; i++)
        TN_TRY(read_tensor_entry(&end, &entry, err));
    take(&end, tn_align_up(end.at, alignment) - end.at, 1);
    const tn_mapping data = {end.file.data + end.at, end.ran_out ? 0 : end.file.size - end.at};
    for (uint64_t i = 0; i < count; i++) {
        TN_TRY(read_tensor_entry(&list, &entry, err));
        TN_TRY(tn_context(err, add_tensor(&entry, data, weights, err), "tensor \"%.*s\"",
                          (int)(entry.name.size < 80 ? entry.name.size : 80),
                          (const char *)entry.name.data));
    }
    return TN_OK;
}

bool tn_gguf_recognize(tn_mapping bytes) {
    return bytes.size >= 4 && memcmp(bytes.data, "GGUF", 4) == 0;
}

tn_status tn_gguf_read(tn_mapping bytes, tn_gguf *file, tn_weights *weights, tn_error *err) {
    if (!tn_gguf_recognize(bytes))
        return tn_fail(err, TN_ERROR_FORMAT,
                       "is not a GGUF file; for a language model of another kind, name its folder");
    cursor c = {bytes, 4};
    const uint64_t version = take_bits(&c, TN_U32);
    const uint64_t tensor_count = take_bits(&c, TN_U64);
    const uint64_t setting_count = take_bits(&c, TN_U64);
    if (!c.ran_out && version != 2 && version != 3)
        return tn_fail(err, TN_ERROR_UNSUPPORTED,
                       "this GGUF file has version %u; Tenon reads 2 and 3, little-endian",
                       (unsigned)version);
    if (c.ran_out || tensor_count > MOST_TENSORS || setting_count > MOST_SETTINGS)
        return truncated("header", err);
    file->setting_count = (size_t)setting_count;
    file->settings =
        tn_arena_alloc(&weights->model->arena, file->setting_count, sizeof *file->settings, err);
    if (!file->settings)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < file->setting_count; i++)
        TN_TRY(read_setting(&c, &file->settings[i], err));
    return read_tensors(c, tensor_count, file, weights, err);
}

const tn_gguf_setting *tn_gguf_find(const tn_gguf *file, const char *key) {
    for (size_t i = 0; i < file->setting_count; i++)
        if (tn_item_is(file->settings[i].key.data, file->settings[i].key.size, key))
            return &file->settings[i];
    return NULL;
}
