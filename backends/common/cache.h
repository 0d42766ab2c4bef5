/* The types that a cache is stored in, and UpdateCache. */
#ifndef TENON_COMMON_CACHE_H
#define TENON_COMMON_CACHE_H

#include "tenon/half.h"
#include "tenon/plugin.h"

enum {
    TN_CACHE_BLOCK = 32
};

/* A block of TN_Q8_0. */
typedef struct tn_cache_block {
    uint8_t scale[2]; /* f16 */
    int8_t steps[TN_CACHE_BLOCK];
} tn_cache_block;

static inline float tn_cache_block_scale(const void *block) {
    uint16_t half;
    memcpy(&half, block, sizeof half);
    return tn_f16_to_f32(half);
}

/* These two are for f16, bf16, TN_Q8_0, and plain i8, which rounds to even and saturates. */
float tn_cache_load(tn_dtype type, const void *data, size_t index);
void tn_cache_narrow(tn_dtype type, void *to, const float *from, size_t count);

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
    /* tn_cache_narrow, or a quicker one. NULL if the update has the cache's type. */
    void (*narrow)(tn_dtype type, void *to, const float *from, size_t count);
} tn_cache_update;

bool tn_can_update_cache(const tn_node *node);

/* Fills all but the addresses. The output must not be empty. */
tn_cache_update tn_cache_update_of(const tn_call *call, const tn_node *node);

/* Fails unless every step lies within the output. */
tn_status tn_cache_update_check(const tn_cache_update *u, const tn_host *host, tn_error *err);

void tn_cache_update_line(const tn_cache_update *u, size_t line);

#endif
