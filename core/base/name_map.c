#include "base/name_map.h"

#include "base/hash.h"

typedef struct tn_name_entry {
    const char *name; /* NULL if the entry is free */
    size_t length;
    void *item;
} entry;

/* The name's entry, or the free one where it belongs. */
static entry *find(const tn_name_map *map, const char *name, size_t length) {
    const uint64_t hash = tn_hash(TN_HASH_START, name, length);
    for (size_t i = (size_t)(hash ^ (hash >> 32));; i++) {
        entry *candidate = &map->entries[i & (map->capacity - 1)];
        if (!candidate->name ||
            (candidate->length == length && memcmp(candidate->name, name, length) == 0))
            return candidate;
    }
}

static tn_status grow(tn_name_map *map, tn_error *err) {
    tn_name_map grown = *map;
    grown.capacity = map->capacity ? 2 * map->capacity : 16;
    grown.entries = tn_alloc(map->heap, grown.capacity, sizeof(entry), err);
    if (!grown.entries)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].name)
            *find(&grown, map->entries[i].name, map->entries[i].length) = map->entries[i];
    tn_free(map->heap, map->entries);
    *map = grown;
    return TN_OK;
}

tn_status tn_name_map_put(tn_name_map *map, const char *name, size_t length, void *item,
                          tn_error *err) {
    if (2 * map->count >= map->capacity && grow(map, err) != TN_OK)
        return TN_ERROR_MEMORY;
    name = length ? name : "";
    entry *place = find(map, name, length);
    map->count += !place->name;
    *place = (entry){name, length, item};
    return TN_OK;
}

void *tn_name_map_get(const tn_name_map *map, const char *name, size_t length) {
    return map->count ? find(map, length ? name : "", length)->item : NULL;
}

void tn_name_map_clear(tn_name_map *map) {
    tn_free(map->heap, map->entries);
    *map = (tn_name_map){map->heap};
}
