/* Copies and fills that are too short to be worth a call to memcpy. Nothing need be aligned. */
#ifndef TENON_CPU_TENSOR_BYTES_H
#define TENON_CPU_TENSOR_BYTES_H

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

/* `size` is from `piece` to twice that. */
TN_INLINE void tn_copy_ends(char *to, const char *from, size_t size, size_t piece, bool advances) {
    memcpy(to, from, piece);
    memcpy(to + size - piece, advances ? from + size - piece : from, piece);
}

TN_INLINE void tn_copy_vector(char *to, const char *from) {
    const vf32 vector = vf32_load(from);
    memcpy(to, &vector, sizeof vector);
}

TN_INLINE void tn_copy_pieces(char *to, const char *from, size_t size, bool advances) {
    if (size >= TN_VECTOR_BYTES) {
        const size_t last = size - TN_VECTOR_BYTES;
        for (size_t i = 0; i < last; i += TN_VECTOR_BYTES)
            tn_copy_vector(to + i, advances ? from + i : from);
        tn_copy_vector(to + last, advances ? from + last : from);
    } else if (size >= 16) {
        tn_copy_ends(to, from, size, 16, advances);
    } else if (size >= 8) {
        tn_copy_ends(to, from, size, 8, advances);
    } else if (size >= 4) {
        tn_copy_ends(to, from, size, 4, advances);
    } else if (size >= 2) {
        tn_copy_ends(to, from, size, 2, advances);
    } else if (size == 1) {
        *to = *from;
    }
}

TN_INLINE void tn_copy_bytes(char *to, const char *from, size_t size) {
    if (size > 1024)
        memcpy(to, from, size);
    else
        tn_copy_pieces(to, from, size, true);
}

/* One element, over and over. */
typedef struct tn_pattern {
    char bytes[TN_VECTOR_BYTES];
} tn_pattern;

TN_INLINE tn_pattern tn_pattern_repeat(const void *element, size_t size) {
    tn_pattern pattern;
    TN_UNROLL
    for (size_t i = 0; i < sizeof pattern; i += size)
        memcpy(pattern.bytes + i, element, size);
    return pattern;
}

/* `size` is that of an element type: a power of two up to 16. */
TN_INLINE tn_pattern tn_pattern_of(const void *element, size_t size) {
    if (size == 4) {
        tn_pattern pattern;
        int32_t bits;
        memcpy(&bits, element, sizeof bits);
        const vi32 vector = (vi32){0} + bits;
        memcpy(&pattern, &vector, sizeof pattern);
        return pattern;
    }
    return size == 1   ? tn_pattern_repeat(element, 1)
           : size == 2 ? tn_pattern_repeat(element, 2)
           : size == 8 ? tn_pattern_repeat(element, 8)
                       : tn_pattern_repeat(element, 16);
}

/* `size` bytes, which are a whole number of elements. */
TN_INLINE void tn_fill_bytes(char *to, const tn_pattern *pattern, size_t size) {
    tn_copy_pieces(to, pattern->bytes, size, false);
}

#endif
