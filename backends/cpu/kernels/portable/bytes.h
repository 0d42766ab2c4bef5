/* Copies and fills that are too short to be worth a call to memcpy, and loops that the compiler
 * vectorizes. Nothing need be aligned. */
#ifndef TENON_CPU_KERNELS_PORTABLE_BYTES_H
#define TENON_CPU_KERNELS_PORTABLE_BYTES_H

#include "cpu/kernels/portable/vector.h"

/* Loops of a fixed length, whose turns are known to be independent, are ones that compilers turn
 * into vector code at any level of optimization. */
enum {
    TN_BLOCK = 32
};
#ifdef __clang__
#define TN_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TN_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Picks from the lanes of two vectors of integers. GCC has Clang's builtin only from version 12. */
#ifdef __clang__
#define TN_SHUFFLE __builtin_shufflevector
#else
#define TN_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

TN_INLINE void tn_store_vector(char *to, vf32 vector) {
    memcpy(to, &vector, sizeof vector);
}

/* `size` is from `piece` to twice that. */
TN_INLINE void tn_copy_ends(char *to, const char *from, size_t size, size_t piece, bool advances) {
    memcpy(to, from, piece);
    memcpy(to + size - piece, advances ? from + size - piece : from, piece);
}

/* Less than a vector. */
TN_INLINE void tn_copy_short(char *to, const char *from, size_t size, bool advances) {
    if (TN_VECTOR_BYTES > 32 && size >= 32)
        tn_copy_ends(to, from, size, TN_VECTOR_BYTES / 2, advances);
    else if (size >= 16)
        tn_copy_ends(to, from, size, 16, advances);
    else if (size >= 8)
        tn_copy_ends(to, from, size, 8, advances);
    else if (size >= 4)
        tn_copy_ends(to, from, size, 4, advances);
    else if (size >= 2)
        tn_copy_ends(to, from, size, 2, advances);
    else if (size == 1)
        *to = *from;
}

TN_INLINE void tn_copy_bytes(char *to, const char *from, size_t size) {
    if (size < TN_VECTOR_BYTES) {
        tn_copy_short(to, from, size, true);
    } else if (size > 1024) {
        memcpy(to, from, size);
    } else {
        const size_t last = size - TN_VECTOR_BYTES;
        for (size_t i = 0; i < last; i += TN_VECTOR_BYTES)
            tn_store_vector(to + i, vf32_load(from + i));
        tn_store_vector(to + last, vf32_load(from + last));
    }
}

/* One element, over and over. `size` is that of an element type: a power of two up to 16. */
TN_INLINE vf32 tn_repeat_element(const void *element, size_t size) {
    typedef uint64_t pairs __attribute__((vector_size(TN_VECTOR_BYTES)));
    uint64_t pair;
    uint32_t word;
    uint16_t half;
    vf32 repeated;
    switch (size) {
    case 1:
        return (vf32)((vu32){0} + *(const uint8_t *)element * 0x01010101U);
    case 2:
        memcpy(&half, element, sizeof half);
        return (vf32)((vu32){0} + half * 0x00010001U);
    case 4:
        memcpy(&word, element, sizeof word);
        return (vf32)((vu32){0} + word);
    case 8:
        memcpy(&pair, element, sizeof pair);
        return (vf32)((pairs){0} + pair);
    default:
        for (size_t i = 0; i < sizeof repeated; i += 16)
            memcpy((char *)&repeated + i, element, 16);
        return repeated;
    }
}

/* `size` bytes, which are a whole number of the elements that `repeated` holds. */
TN_INLINE void tn_fill_bytes(char *to, vf32 repeated, size_t size) {
    if (size < TN_VECTOR_BYTES) {
        const vf32 copy = repeated;
        tn_copy_short(to, (const char *)&copy, size, false);
        return;
    }
    const size_t last = size - TN_VECTOR_BYTES;
    for (size_t i = 0; i < last; i += TN_VECTOR_BYTES)
        tn_store_vector(to + i, repeated);
    tn_store_vector(to + last, repeated);
}

#endif
