#include "base/string_store.h"

#include "base/checked.h"
#include "base/error.h"

static tn_status measure(const tn_string *strings, size_t count, size_t *total, tn_error *err) {
    *total = count;
    for (size_t i = 0; i < count; i++)
        if ((strings[i].size && !strings[i].data) ||
            __builtin_add_overflow(*total, strings[i].size, total))
            return tn_fail(err, TN_ERROR_ARGUMENT, "string %zu does not have its %zu bytes", i,
                           strings[i].size);
    return TN_OK;
}

static tn_status copy(char *bytes, tn_string *to, const tn_string *from, size_t count) {
    if (!bytes)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const size_t size = from[i].size;
        to[i] = (tn_string){memcpy(bytes, size ? from[i].data : "", size), size};
        bytes[size] = '\0';
        bytes += size + 1;
    }
    return TN_OK;
}

tn_status tn_strings_keep(tn_arena *arena, tn_string *strings, size_t count, tn_error *err) {
    size_t total;
    TN_TRY(measure(strings, count, &total, err));
    return copy(tn_arena_alloc(arena, total, 1, err), strings, strings, count);
}

char *tn_string_store_take(tn_string_store *store, tn_heap *heap, size_t size, tn_error *err) {
    store->overflow.heap = heap;
    char *bytes = store->bytes && tn_range_fits(store->taken, size, tn_allocated_size(store->bytes))
                      ? store->bytes + store->taken
                      : tn_arena_alloc(&store->overflow, size, 1, err);
    store->taken += bytes ? size : 0;
    return bytes;
}

void tn_string_store_rewind(tn_string_store *store, tn_heap *heap) {
    tn_arena_clear(&store->overflow);
    if (store->taken) /* if this fails, the overflow serves again */
        TN_RESERVE(heap, store->bytes, store->taken, NULL);
    store->taken = 0;
}

void tn_string_store_clear(tn_string_store *store, tn_heap *heap) {
    tn_arena_clear(&store->overflow);
    tn_free(heap, store->bytes);
}

tn_status tn_string_store_copy(tn_string_store *store, tn_heap *heap, tn_string *to,
                               const tn_string *from, size_t count, tn_error *err) {
    size_t total;
    TN_TRY(measure(from, count, &total, err));
    store->taken = total;
    tn_string_store_rewind(store, heap);
    return copy(tn_string_store_take(store, heap, total, err), to, from, count);
}
