/* A bounds-checked reader of FlatBuffers. Whatever lies outside the file marks it as damaged and
 * reads as absent, so a caller can follow a chain of fields and check once, at the end. */
#ifndef TENON_FORMATS_FLATBUFFER_H
#define TENON_FORMATS_FLATBUFFER_H

#include "tenon/base.h"

typedef struct tn_flat_file {
    const uint8_t *data;
    size_t size;
    bool damaged;
    uint64_t text_read; /* the lengths of the strings that were handed out */
} tn_flat_file;

/* An absent table has a `start` of 0, and all its fields are absent. */
typedef struct tn_flat_table {
    tn_flat_file *file;
    size_t start, vtable;
    uint32_t slot_count;
} tn_flat_table;

/* An absent vector is empty. The items need not be aligned. */
typedef struct tn_flat_vector {
    tn_flat_file *file;
    const uint8_t *items;
    uint32_t count;
    tn_dtype type;
} tn_flat_vector;

tn_flat_table tn_flat_root(tn_flat_file *file);

/* The first slot that is present and has no bit in `known`; -1 if there is none. A table that
 * is wider than the mask counts as having one. */
int32_t tn_flat_other_slot(tn_flat_table table, uint32_t known);

/* A table's fields, by slot. */
int64_t tn_flat_integer(tn_flat_table table, uint32_t slot, tn_dtype type, int64_t fallback);
float tn_flat_float(tn_flat_table table, uint32_t slot, float fallback);
tn_flat_table tn_flat_child(tn_flat_table table, uint32_t slot);
tn_flat_vector tn_flat_list(tn_flat_table table, uint32_t slot, tn_dtype type);
/* Empty if it is absent. */
const char *tn_flat_string(tn_flat_table table, uint32_t slot);

/* A vector of tables. */
static inline tn_flat_vector tn_flat_children(tn_flat_table table, uint32_t slot) {
    return tn_flat_list(table, slot, TN_U32);
}

/* A vector's items. An index beyond the end is damage. */
int64_t tn_flat_integer_at(tn_flat_vector vector, int64_t index);
tn_flat_table tn_flat_child_at(tn_flat_vector vector, int64_t index);
tn_flat_vector tn_flat_bytes_at(tn_flat_vector vector, int64_t index); /* of a vector of strings */

#endif
