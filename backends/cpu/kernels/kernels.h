/* An instruction set: what it needs of the CPU, and its loops. This is all that the code which is
 * compiled once knows of one. */
#ifndef TENON_CPU_KERNELS_KERNELS_H
#define TENON_CPU_KERNELS_KERNELS_H

#include "cpu/kernels/sizes.h"

/* For each NAME here, kernels/NAME.h describes a table of loops, tn_cpu_NAME_kernels, and
 * kernels/portable/NAME.c fills it in as TN_ISA(tn_cpu_NAME). */
/* clang-format off */
#define TN_CPU_KERNEL_TABLES(X) \
    X(activation) \
    X(attention) \
    X(blend) \
    X(cache) \
    X(elementwise) \
    X(fft) \
    X(integer_gates) \
    X(norm) \
    X(pairwise) \
    X(quantized_map) \
    X(quantized_window) \
    X(reduce) \
    X(requantize) \
    X(search) \
    X(softmax) \
    X(staging) \
    /* end of the list */

/* As that, for loops that gain nothing from the widest vectors, and are not compiled for them. */
#define TN_CPU_NARROW_KERNEL_TABLES(X) \
    X(copy) \
    X(other_types) \
    /* end of the list */
/* clang-format on */

typedef struct tn_cpu_kernels {
    size_t lanes;                          /* of 32 bits, in a vector */
    const struct tn_cpu_kernels *narrower; /* for short runs; these again if there are none */
#define TN_CPU_TABLE_FIELD(name) const struct tn_cpu_##name##_kernels *name;
    TN_CPU_KERNEL_TABLES(TN_CPU_TABLE_FIELD)
    TN_CPU_NARROW_KERNEL_TABLES(TN_CPU_TABLE_FIELD)
#undef TN_CPU_TABLE_FIELD
} tn_cpu_kernels;

enum {
    TN_CPU_MOST_LANES = 16, /* in any set */
};

enum {
    TN_CPU_HAS_AVX2 = 1 << 0,   /* with FMA and F16C */
    TN_CPU_HAS_AVX512 = 1 << 1, /* F, BW, DQ and VL */
    TN_CPU_HAS_AVX_VNNI = 1 << 2,
    TN_CPU_HAS_AVX512_VNNI = 1 << 3,
    TN_CPU_HAS_AVX512_BF16 = 1 << 4,
    TN_CPU_HAS_NEON_DOT = 1 << 5,
    TN_CPU_HAS_NEON_I8MM = 1 << 6,
};

typedef struct tn_cpu_isa {
    const char *name;
    uint32_t needs; /* TN_CPU_HAS_ bits */
    const tn_cpu_kernels *kernels;
    const struct tn_cpu_block_kernels *blocks;
    const struct tn_cpu_tile *tiles[16];            /* up to the first NULL; see kernels/tile.h */
    const struct tn_cpu_word_decoder *word_decoder; /* optional */
} tn_cpu_isa;

/* The target's sets, best first, from its folder's sets.c. The last one has no name, and the one
 * before it needs nothing. */
extern const tn_cpu_isa tn_cpu_isas[];

#endif
