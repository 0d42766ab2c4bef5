#include "formats/flatbuffer.h"

#include "base/checked.h"
#include "build_config.h"
#include "tenon/half.h"

enum {
    OFFSET_SIZE = 4,
    VTABLE_HEADER_SIZE = 4,
    SLOT_SIZE = 2
};

static bool holds(tn_flat_file *file, uint64_t start, uint64_t size) {
    if (tn_range_fits(start, size, file->size))
        return true;
    file->damaged = true;
    return false;
}

static int64_t load(tn_flat_file *file, uint64_t start, tn_dtype type) {
    return holds(file, start, tn_dtype_size(type)) ? tn_load_integer(type, file->data + start, 0)
                                                   : 0;
}

/* Where the offset at `start` leads; 0 if nowhere. */
static size_t follow(tn_flat_file *file, size_t start) {
    const uint64_t target = start + (uint64_t)load(file, start, TN_U32);
    return holds(file, target, OFFSET_SIZE) ? (size_t)target : 0;
}

static tn_flat_table table_at(tn_flat_file *file, size_t start) {
    if (start == 0)
        return (tn_flat_table){file};
    const uint64_t vtable = start - (uint64_t)load(file, start, TN_I32);
    const uint32_t size = (uint32_t)load(file, vtable, TN_U16);
    if (size < VTABLE_HEADER_SIZE || !holds(file, vtable, size)) {
        file->damaged = true;
        return (tn_flat_table){file};
    }
    return (tn_flat_table){file, start, (size_t)vtable, (size - VTABLE_HEADER_SIZE) / SLOT_SIZE};
}

/* Where a field is; 0 if it is absent. */
static size_t locate(tn_flat_table table, uint32_t slot) {
    if (slot >= table.slot_count)
        return 0;
    const uint64_t offset =
        (uint64_t)load(table.file, table.vtable + VTABLE_HEADER_SIZE + slot * SLOT_SIZE, TN_U16);
    return offset && holds(table.file, table.start + offset, 1) ? table.start + (size_t)offset : 0;
}

int32_t tn_flat_other_slot(tn_flat_table table, uint32_t known) {
    for (uint32_t slot = 0; slot < table.slot_count; slot++)
        if (slot == 32 || (!(known >> slot & 1) && locate(table, slot)))
            return (int32_t)slot;
    return -1;
}

static size_t follow_field(tn_flat_table table, uint32_t slot) {
    const size_t field = locate(table, slot);
    return field ? follow(table.file, field) : 0;
}

tn_flat_table tn_flat_root(tn_flat_file *file) {
    return table_at(file, follow(file, 0));
}

int64_t tn_flat_integer(tn_flat_table table, uint32_t slot, tn_dtype type, int64_t fallback) {
    const size_t field = locate(table, slot);
    return field ? load(table.file, field, type) : fallback;
}

float tn_flat_float(tn_flat_table table, uint32_t slot, float fallback) {
    return tn_f32_from_bits(
        (uint32_t)tn_flat_integer(table, slot, TN_U32, tn_f32_to_bits(fallback)));
}

tn_flat_table tn_flat_child(tn_flat_table table, uint32_t slot) {
    return table_at(table.file, follow_field(table, slot));
}

static tn_flat_vector vector_at(tn_flat_file *file, size_t start, tn_dtype type) {
    const uint64_t count = start ? (uint64_t)load(file, start, TN_U32) : 0;
    if (!start || !holds(file, start + OFFSET_SIZE, count * tn_dtype_size(type)))
        return (tn_flat_vector){file, NULL, 0, type};
    return (tn_flat_vector){file, file->data + start + OFFSET_SIZE, (uint32_t)count, type};
}

tn_flat_vector tn_flat_list(tn_flat_table table, uint32_t slot, tn_dtype type) {
    return vector_at(table.file, follow_field(table, slot), type);
}

const char *tn_flat_string(tn_flat_table table, uint32_t slot) {
    const tn_flat_vector text = tn_flat_list(table, slot, TN_U8);
    if (!text.items)
        return "";
    if (TN_BUILD_OS)
        table.file->text_read += text.count;
    const size_t end = (size_t)(text.items - table.file->data) + text.count;
    if (end < table.file->size && text.items[text.count] == '\0')
        return (const char *)text.items;
    table.file->damaged = true;
    return "";
}

static bool has_item(tn_flat_vector vector, int64_t index) {
    if (index >= 0 && index < vector.count)
        return true;
    vector.file->damaged = true;
    return false;
}

int64_t tn_flat_integer_at(tn_flat_vector vector, int64_t index) {
    return has_item(vector, index) ? tn_load_integer(vector.type, vector.items, (size_t)index) : 0;
}

static size_t follow_item(tn_flat_vector vector, int64_t index) {
    if (!has_item(vector, index))
        return 0;
    return follow(vector.file,
                  (size_t)(vector.items - vector.file->data) + (size_t)index * OFFSET_SIZE);
}

tn_flat_table tn_flat_child_at(tn_flat_vector vector, int64_t index) {
    return table_at(vector.file, follow_item(vector, index));
}

tn_flat_vector tn_flat_bytes_at(tn_flat_vector vector, int64_t index) {
    return vector_at(vector.file, follow_item(vector, index), TN_U8);
}
