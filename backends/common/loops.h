/* Broadcasts and strided views as a nest of as few loops as will do. The innermost loop is a row,
 * which the caller walks itself; a cursor goes from row to row:
 *
 *     tn_loops loops;
 *     tn_loops_broadcast(&loops, &y->shape, (const tn_shape *[]){&y->shape, &x->shape}, 2);
 *     const tn_loop *row = tn_loops_row(&loops);
 *     tn_cursor at;
 *     for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops))
 *         for (ptrdiff_t i = 0; i < row->count; i++)
 *             to[at.offsets[0] + i * row->strides[0]] = from[at.offsets[1] + i * row->strides[1]];
 *
 * Strides and offsets count elements. */
#ifndef TENON_COMMON_LOOPS_H
#define TENON_COMMON_LOOPS_H

#include "tenon/base.h"

#define TN_LOOP_OPERANDS 4
#define TN_LOOP_DEPTH (2 * TN_MAX_RANK) /* Tile makes two loops of each axis */

typedef struct tn_loop {
    ptrdiff_t count;
    ptrdiff_t strides[TN_LOOP_OPERANDS];
} tn_loop;

typedef struct tn_loops {
    int32_t depth;                /* at least 1 */
    tn_loop loops[TN_LOOP_DEPTH]; /* the outermost first */
} tn_loops;

/* A nest that visits one element. */
void tn_loops_init(tn_loops *loops);

/* Adds a loop inside the others. It merges with its neighbour where the strides allow. */
void tn_loops_add(tn_loops *loops, tn_loop inner);

/* A nest that walks `shape` in order, over dense operands whose shapes broadcast to it. Along a
 * row, each operand's stride is 1 or 0. */
void tn_loops_broadcast(tn_loops *loops, const tn_shape *shape, const tn_shape *const *operands,
                        size_t operand_count);

static inline const tn_loop *tn_loops_row(const tn_loops *loops) {
    return &loops->loops[loops->depth - 1];
}

/* 0 if the nest visits nothing. */
size_t tn_loops_row_count(const tn_loops *loops);

typedef struct tn_cursor {
    size_t rows_left;                    /* this one included */
    ptrdiff_t offsets[TN_LOOP_OPERANDS]; /* of the row's first element */
    ptrdiff_t index[TN_LOOP_DEPTH];
} tn_cursor;

/* Any row can be the first, so threads can share a nest. */
void tn_cursor_start(tn_cursor *cursor, const tn_loops *loops, size_t first_row);

static inline void tn_cursor_next(tn_cursor *cursor, const tn_loops *loops) {
    cursor->rows_left--;
    for (int32_t level = loops->depth - 2; level >= 0; level--) {
        const tn_loop *loop = &loops->loops[level];
        const ptrdiff_t move = cursor->index[level] + 1 < loop->count ? 1 : 1 - loop->count;
        cursor->index[level] += move;
        for (size_t i = 0; i < TN_LOOP_OPERANDS; i++)
            cursor->offsets[i] += move * loop->strides[i];
        if (move > 0)
            return;
    }
}

/* The strides of a dense tensor with a full shape. */
void tn_dense_strides(const tn_shape *shape, ptrdiff_t strides[TN_MAX_RANK]);

/* The product of the dimensions from axis `first` up to, but not including, `end`. */
size_t tn_dims_product(const tn_shape *shape, int32_t first, int32_t end);

/* Copies elements of `size` bytes, which need not be aligned, from operand 1 of the nest to
 * operand 0. No element may be both read and written. */
void tn_loops_copy(const tn_loops *loops, void *to, const void *from, size_t size);

#endif
