/* 64-bit FNV-1a. Saved state holds such a hash, so the function must never change. */
#ifndef TENON_BASE_HASH_H
#define TENON_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define TN_HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t tn_hash(uint64_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
