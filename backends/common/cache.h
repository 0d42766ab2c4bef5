/* UpdateCache, but for the rounding of its elements. */
#ifndef TENON_COMMON_CACHE_H
#define TENON_COMMON_CACHE_H

#include "tenon/plugin.h"

/* The operands as [lines, steps, width]. */
typedef struct tn_cache_update {
    void *output;
    const void *cache, *update; /* the cache may be the output */
    const int64_t *starts;
    size_t lines, lines_per_start;
    size_t old_steps, new_steps, steps; /* of the cache, the update and the output */
    size_t width;
    size_t step_bytes; /* in the cache */
    tn_dtype type;     /* of the cache */
    /* Stores `count` floats as `type`. NULL if the update has that type already. */
    void (*narrow)(tn_dtype type, void *to, const float *from, size_t count);
} tn_cache_update;

bool tn_can_update_cache(const tn_node *node);

/* Fills all but the addresses and `narrow`. The output must not be empty. */
tn_cache_update tn_cache_update_of(const tn_call *call, const tn_node *node);

/* Fails unless every step lies within the output. */
tn_status tn_cache_update_check(const tn_cache_update *u, const tn_host *host, tn_error *err);

void tn_cache_update_line(const tn_cache_update *u, size_t line);

#endif
