/* Memory for the bytes that string elements point to. */
#ifndef TENON_BASE_STRING_STORE_H
#define TENON_BASE_STRING_STORE_H

#include "base/arena.h"
#include "build_config.h"

/* A constant false in firmware, which drops the code that it guards. */
static inline bool tn_is_string(tn_dtype dtype) {
    return TN_BUILD_OS && dtype == TN_STRING;
}

/* Points each string at a terminated copy of its bytes in the arena. */
tn_status tn_strings_keep(tn_arena *arena, tn_string *strings, size_t count, tn_error *err);

/* Bytes that are given up all at once. It allocates only when they outgrow their earlier total.
 * Start one as zeros. */
typedef struct tn_string_store {
    char *bytes;
    size_t taken; /* what did not fit in `bytes` included */
    tn_arena overflow;
} tn_string_store;

char *tn_string_store_take(tn_string_store *store, tn_heap *heap, size_t size, tn_error *err);
void tn_string_store_rewind(tn_string_store *store, tn_heap *heap);
void tn_string_store_clear(tn_string_store *store, tn_heap *heap);

/* Rewinds the store, and fills `to` with terminated copies in it. `to` may be `from`, and is left
 * as it was on failure. */
tn_status tn_string_store_copy(tn_string_store *store, tn_heap *heap, tn_string *to,
                               const tn_string *from, size_t count, tn_error *err);

#endif
