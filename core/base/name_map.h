/* A hash map from names to pointers. Start one as `{heap}`. Names are borrowed, and need no
 * terminator. */
#ifndef TENON_BASE_NAME_MAP_H
#define TENON_BASE_NAME_MAP_H

#include "base/heap.h"

typedef struct tn_name_map {
    tn_heap *heap;
    struct tn_name_entry *entries;
    size_t capacity, count;
} tn_name_map;

/* Replaces what the name had before. */
tn_status tn_name_map_put(tn_name_map *map, const char *name, size_t length, void *item,
                          tn_error *err);
/* NULL if the name is not there. */
void *tn_name_map_get(const tn_name_map *map, const char *name, size_t length);
void tn_name_map_clear(tn_name_map *map);

#endif
