#include "common/loops.h"

void tn_loops_init(tn_loops *loops) {
    loops->depth = 1;
    loops->loops[0] = (tn_loop){1};
}

static bool continues(const tn_loop *outer, const tn_loop *inner) {
    for (size_t i = 0; i < TN_LOOP_OPERANDS; i++)
        if (outer->strides[i] != inner->count * inner->strides[i])
            return false;
    return true;
}

void tn_loops_add(tn_loops *loops, tn_loop inner) {
    tn_loop *outer = &loops->loops[loops->depth - 1];
    if (inner.count == 1)
        return;
    if (inner.count == 0 || outer->count == 0) {
        loops->depth = 1;
        loops->loops[0] = (tn_loop){0};
    } else if (outer->count == 1 || continues(outer, &inner)) {
        inner.count *= outer->count;
        *outer = inner;
    } else {
        loops->loops[loops->depth++] = inner;
    }
}

void tn_loops_broadcast(tn_loops *loops, const tn_shape *shape, const tn_shape *const *operands,
                        size_t operand_count) {
    tn_loops_init(loops);
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        tn_loop loop = {(ptrdiff_t)shape->dims[axis]};
        for (size_t i = 0; i < operand_count; i++) {
            const tn_shape *operand = operands[i];
            const int32_t own_axis = axis - (shape->rank - operand->rank);
            if (own_axis >= 0 && operand->dims[own_axis] != 1)
                loop.strides[i] = (ptrdiff_t)tn_dims_product(operand, own_axis + 1, operand->rank);
        }
        tn_loops_add(loops, loop);
    }
}

size_t tn_loops_row_count(const tn_loops *loops) {
    size_t count = tn_loops_row(loops)->count > 0;
    for (int32_t level = 0; level < loops->depth - 1; level++)
        count *= (size_t)loops->loops[level].count;
    return count;
}

void tn_cursor_start(tn_cursor *cursor, const tn_loops *loops, size_t first_row) {
    cursor->rows_left = tn_loops_row_count(loops) - first_row;
    memset(cursor->offsets, 0, sizeof cursor->offsets);
    for (int32_t level = loops->depth - 2; level >= 0; level--) {
        const tn_loop *loop = &loops->loops[level];
        cursor->index[level] = (ptrdiff_t)(first_row % (size_t)loop->count);
        first_row /= (size_t)loop->count;
        for (size_t i = 0; i < TN_LOOP_OPERANDS; i++)
            cursor->offsets[i] += cursor->index[level] * loop->strides[i];
    }
}

void tn_dense_strides(const tn_shape *shape, ptrdiff_t strides[TN_MAX_RANK]) {
    size_t stride = 1;
    for (int32_t axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = (ptrdiff_t)stride;
        stride *= (size_t)shape->dims[axis];
    }
}

size_t tn_dims_product(const tn_shape *shape, int32_t first, int32_t end) {
    size_t product = 1;
    for (int32_t axis = first; axis < end; axis++)
        product *= (size_t)shape->dims[axis];
    return product;
}

/* Called with a constant size, this compiles to plain loads and stores. */
static inline void copy_elements(const tn_loop *row, char *to, const char *from, ptrdiff_t size) {
    const ptrdiff_t to_step = row->strides[0] * size, from_step = row->strides[1] * size;
    for (ptrdiff_t i = 0, count = row->count; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

static void copy_row(const tn_loop *row, char *to, const char *from, ptrdiff_t size) {
    if (row->strides[0] == 1 && row->strides[1] == 1)
        memcpy(to, from, (size_t)(row->count * size));
    else if (size == 1)
        copy_elements(row, to, from, 1);
    else if (size == 2)
        copy_elements(row, to, from, 2);
    else if (size == 4)
        copy_elements(row, to, from, 4);
    else if (size == 8)
        copy_elements(row, to, from, 8);
    else
        copy_elements(row, to, from, size);
}

void tn_loops_copy(const tn_loops *loops, void *to, const void *from, size_t size) {
    /* A row that reads far-apart elements goes in strips, so that the cache lines that one strip
     * fetches are still there for the next rows. */
    enum {
        STRIP = 32,
        CACHE_LINE = 64
    };
    const ptrdiff_t bytes = (ptrdiff_t)size;
    const tn_loop *row = tn_loops_row(loops);
    const ptrdiff_t width = row->strides[1] * bytes >= CACHE_LINE ? STRIP : row->count;
    tn_loop strip = *row;
    tn_cursor at;
    for (ptrdiff_t first = 0; first < row->count; first += width) {
        strip.count = row->count - first < width ? row->count - first : width;
        for (tn_cursor_start(&at, loops, 0); at.rows_left > 0; tn_cursor_next(&at, loops))
            copy_row(&strip, (char *)to + (at.offsets[0] + first * row->strides[0]) * bytes,
                     (const char *)from + (at.offsets[1] + first * row->strides[1]) * bytes, bytes);
    }
}
