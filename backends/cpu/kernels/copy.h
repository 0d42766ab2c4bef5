/* Loops that move elements of any type. Nothing need be aligned, and sizes count bytes. */
#ifndef TENON_CPU_KERNELS_COPY_H
#define TENON_CPU_KERNELS_COPY_H

#include "cpu/kernels/sizes.h"

/* Rows by columns of units. A unit is a run of bytes that lie together on both sides. */
typedef struct tn_cpu_copy_tile {
    ptrdiff_t rows, to_row, from_row;
    ptrdiff_t columns, to_column, from_column;
    size_t unit;
} tn_cpu_copy_tile;

typedef void tn_cpu_copier(const tn_cpu_copy_tile *tile, char *to, const char *from);

/* Rows that lie end to end in the result, each with a filler on both sides. */
typedef struct tn_cpu_padded_rows {
    size_t rows, from_row;
    size_t before, middle, after;
    const void *filler;
    size_t element;
} tn_cpu_padded_rows;

enum {
    TN_CPU_MOST_PLANES = 8
};

/* Copies `count` elements of each plane, to or from `pixels`, which has them interleaved. */
typedef void tn_cpu_interleaver(char *pixels, char *const *planes, size_t count);

typedef struct tn_cpu_copy_kernels {
    tn_cpu_copier *copy;
    /* Each row of `to` is dense, and repeats one element. */
    tn_cpu_copier *broadcast;
    /* The rows of `to` are dense, and so are the columns of `from`. Units have 1, 2 or 4 bytes. */
    tn_cpu_copier *transpose;
    /* For elements of `size` bytes. NULL if there is none. */
    tn_cpu_interleaver *(*find_interleaver)(size_t planes, size_t size, bool separates);
    void (*fill)(char *to, size_t size, const void *filler, size_t element);
    /* If `from` is NULL, the middles are left as they are. */
    void (*pad)(const tn_cpu_padded_rows *rows, char *to, const char *from);
    /* Unit i of `to` is unit places[i] of `from`, and for `scatter` the other way round. */
    void (*gather)(char *to, const char *from, const size_t *places, size_t count, size_t unit);
    void (*scatter)(char *to, const char *from, const size_t *places, size_t count, size_t unit);
} tn_cpu_copy_kernels;

#endif
