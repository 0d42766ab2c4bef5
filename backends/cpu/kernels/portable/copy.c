#include "cpu/kernels/copy.h"

#include "cpu/kernels/portable/bytes.h"

/* Calls a template with the size of a unit as a constant, or with 0 if it is not a usual one. */
#define BY_UNIT(unit, template, ...)                                                               \
    ((unit) == 1   ? template(__VA_ARGS__, 1)                                                      \
     : (unit) == 2 ? template(__VA_ARGS__, 2)                                                      \
     : (unit) == 4 ? template(__VA_ARGS__, 4)                                                      \
     : (unit) == 8 ? template(__VA_ARGS__, 8)                                                      \
                   : template(__VA_ARGS__, 0))

TN_INLINE void copy_unit(char *to, const char *from, size_t size, size_t fixed) {
    if (fixed)
        memcpy(to, from, fixed);
    else
        tn_copy_bytes(to, from, size);
}

TN_INLINE void copy_as(const tn_cpu_copy_tile *tile, char *to, const char *from, size_t fixed) {
    const tn_cpu_copy_tile t = *tile;
    for (ptrdiff_t row = 0; row < t.rows; row++) {
        char *out = to + row * t.to_row;
        const char *in = from + row * t.from_row;
        ptrdiff_t i = 0;
        for (; fixed && i + 4 <= t.columns; i += 4) {
            TN_UNROLL
            for (ptrdiff_t j = 0; j < 4; j++)
                memcpy(out + (i + j) * t.to_column, in + (i + j) * t.from_column, fixed);
        }
        for (; i < t.columns; i++)
            copy_unit(out + i * t.to_column, in + i * t.from_column, t.unit, fixed);
    }
}

static void copy(const tn_cpu_copy_tile *tile, char *to, const char *from) {
    BY_UNIT(tile->unit, copy_as, tile, to, from);
}

TN_INLINE void broadcast_as(const tn_cpu_copy_tile *tile, char *to, const char *from, size_t unit) {
    const tn_cpu_copy_tile t = *tile;
    const ptrdiff_t width = t.columns * (ptrdiff_t)unit;
    ptrdiff_t row = 0;
    /* A short row may run over into those that are written after it. */
    if (width < TN_VECTOR_BYTES && t.to_row == width)
        for (; (t.rows - row) * width >= TN_VECTOR_BYTES; row++)
            tn_store_vector(to + row * width, tn_repeat_element(from + row * t.from_row, unit));
    for (; row < t.rows; row++)
        tn_fill_bytes(to + row * t.to_row, tn_repeat_element(from + row * t.from_row, unit),
                      (size_t)width);
}

static void broadcast(const tn_cpu_copy_tile *tile, char *to, const char *from) {
    if (tile->unit == 4)
        broadcast_as(tile, to, from, 4);
    else
        broadcast_as(tile, to, from, tile->unit);
}

/* ---- Transposing ---- */

TN_INLINE void transpose_vectors(char *to, ptrdiff_t to_row, const char *from, ptrdiff_t from_row) {
    vf32 square[TN_LANES];
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++) {
        square[i] = vf32_load(from);
        from += i + 1 < TN_LANES ? from_row : 0;
        TN_OPAQUE(from);
    }
    vf32_transpose(square);
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++) {
        tn_store_vector(to, square[i]);
        to += i + 1 < TN_LANES ? to_row : 0;
        TN_OPAQUE(to);
    }
}

typedef uint8_t line __attribute__((vector_size(16)));
typedef uint16_t line_of_halves __attribute__((vector_size(16)));
typedef uint32_t line_of_words __attribute__((vector_size(16)));

/* Takes units from a and b by turns. */
TN_INLINE void zip(line a, line b, size_t unit, line zipped[2]) {
    if (unit == 1) {
        zipped[0] = TN_SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        zipped[1] = TN_SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (unit == 2) {
        const line_of_halves x = (line_of_halves)a, y = (line_of_halves)b;
        zipped[0] = (line)TN_SHUFFLE(x, y, 0, 8, 1, 9, 2, 10, 3, 11);
        zipped[1] = (line)TN_SHUFFLE(x, y, 4, 12, 5, 13, 6, 14, 7, 15);
    } else {
        const line_of_words x = (line_of_words)a, y = (line_of_words)b;
        zipped[0] = (line)TN_SHUFFLE(x, y, 0, 4, 1, 5);
        zipped[1] = (line)TN_SHUFFLE(x, y, 2, 6, 3, 7);
    }
}

/* A square with 16 bytes in each row: a few perfect shuffles take a unit to its mirror image. */
TN_INLINE void transpose_lines(char *to, ptrdiff_t to_row, const char *from, ptrdiff_t from_row,
                               size_t unit) {
    const ptrdiff_t side = 16 / (ptrdiff_t)unit, rounds = unit == 1 ? 4 : unit == 2 ? 3 : 2;
    line square[16], next[16];
    TN_UNROLL
    for (ptrdiff_t i = 0; i < side; i++)
        memcpy(&square[i], from + i * from_row, sizeof(line));
    TN_UNROLL
    for (ptrdiff_t round = 0; round < rounds; round++) {
        TN_UNROLL
        for (ptrdiff_t i = 0; i < side / 2; i++)
            zip(square[i], square[i + side / 2], unit, &next[2 * i]);
        TN_UNROLL
        for (ptrdiff_t i = 0; i < side; i++)
            square[i] = next[i];
    }
    TN_UNROLL
    for (ptrdiff_t i = 0; i < side; i++)
        memcpy(to + i * to_row, &square[i], sizeof(line));
}

/* The last square in each direction moves back to overlap the one before. */
TN_INLINE void transpose_squares(const tn_cpu_copy_tile *tile, char *to, const char *from,
                                 ptrdiff_t unit, ptrdiff_t side) {
    const tn_cpu_copy_tile t = *tile;
    for (ptrdiff_t r = 0; r < t.rows; r += side) {
        const ptrdiff_t row = r + side > t.rows ? t.rows - side : r;
        for (ptrdiff_t c = 0; c < t.columns; c += side) {
            const ptrdiff_t column = c + side > t.columns ? t.columns - side : c;
            char *out = to + row * t.to_row + column * unit;
            const char *in = from + column * t.from_column + row * unit;
            if (side * unit == 16)
                transpose_lines(out, t.to_row, in, t.from_column, (size_t)unit);
            else
                transpose_vectors(out, t.to_row, in, t.from_column);
        }
    }
}

static void transpose(const tn_cpu_copy_tile *tile, char *to, const char *from) {
    const size_t side = tn_cpu_min((size_t)tile->rows, (size_t)tile->columns);
    if (side * tile->unit < 16)
        copy(tile, to, from);
    else if (tile->unit == 1)
        transpose_squares(tile, to, from, 1, 16);
    else if (tile->unit == 2)
        transpose_squares(tile, to, from, 2, 8);
    else if (TN_LANES > 4 && side >= TN_LANES)
        transpose_squares(tile, to, from, 4, TN_LANES);
    else
        transpose_squares(tile, to, from, 4, 4);
}

/* ---- Interleaving ---- */

typedef uint32_t word __attribute__((may_alias, aligned(1)));

TN_INLINE void exchange_pixel(char *pixels, char *const *planes, size_t i, size_t ways, size_t size,
                              bool separates) {
    TN_UNROLL
    for (size_t p = 0; p < ways; p++) {
        char *in_pixel = pixels + (i * ways + p) * size, *in_plane = planes[p] + i * size;
        char *to = separates ? in_plane : in_pixel;
        const char *from = separates ? in_pixel : in_plane;
        if (size == 1)
            *to = *from;
        else
            *(word *)to = *(const word *)from;
    }
}

TN_INLINE void interleave(char *pixels, char *const *given, size_t count, size_t ways, size_t size,
                          bool separates) {
    char *planes[TN_CPU_MOST_PLANES];
    TN_UNROLL
    for (size_t p = 0; p < ways; p++)
        planes[p] = given[p];
    for (size_t start = 0; count >= TN_BLOCK && start < count; start += TN_BLOCK) {
        const size_t i = tn_cpu_min(start, count - TN_BLOCK); /* the last block overlaps */
        TN_INDEPENDENT
        for (size_t j = 0; j < TN_BLOCK; j++)
            exchange_pixel(pixels, planes, i + j, ways, size, separates);
    }
    for (size_t i = 0; count < TN_BLOCK && i < count; i++)
        exchange_pixel(pixels, planes, i, ways, size, separates);
}

/* By the number of planes, and the size of an element. */
#define INTERLEAVERS(X) X(2, 1) X(3, 1) X(4, 1) X(2, 4) X(3, 4) X(4, 4) X(8, 4)

#define DEFINE(ways, size)                                                                         \
    static void join_##ways##_##size(char *pixels, char *const *planes, size_t count) {            \
        interleave(pixels, planes, count, ways, size, false);                                      \
    }                                                                                              \
    static void separate_##ways##_##size(char *pixels, char *const *planes, size_t count) {        \
        interleave(pixels, planes, count, ways, size, true);                                       \
    }
INTERLEAVERS(DEFINE)

static tn_cpu_interleaver *find_interleaver(size_t planes, size_t element, bool separates) {
#define MATCH(ways, size)                                                                          \
    if (planes == (ways) && element == (size))                                                     \
        return separates ? separate_##ways##_##size : join_##ways##_##size;
    INTERLEAVERS(MATCH)
    return NULL;
}

/* ---- Filling and indexing ---- */

static void fill(char *to, size_t size, const void *filler, size_t element) {
    tn_fill_bytes(to, tn_repeat_element(filler, element), size);
}

static void pad(const tn_cpu_padded_rows *rows, char *to, const char *from) {
    const tn_cpu_padded_rows r = *rows;
    const vf32 filler = tn_repeat_element(r.filler, r.element);
    for (size_t row = 0; row < r.rows; row++, to += r.before + r.middle + r.after) {
        if (r.before)
            tn_fill_bytes(to, filler, r.before);
        if (from)
            tn_copy_bytes(to + r.before, from + row * r.from_row, r.middle);
        tn_fill_bytes(to + r.before + r.middle, filler, r.after);
    }
}

TN_INLINE void index_as(char *to, const char *from, const size_t *places, size_t count, size_t unit,
                        bool scatters, size_t fixed) {
    const size_t size = fixed ? fixed : unit;
    size_t i = 0;
    for (; fixed == 4 && i + 4 <= count; i += 4) {
        TN_UNROLL
        for (size_t j = 0; j < 4; j++)
            memcpy(to + (scatters ? places[i + j] : i + j) * 4,
                   from + (scatters ? i + j : places[i + j]) * 4, 4);
    }
    for (; i < count; i++)
        copy_unit(to + (scatters ? places[i] : i) * size, from + (scatters ? i : places[i]) * size,
                  size, fixed);
}

static void gather(char *to, const char *from, const size_t *places, size_t count, size_t unit) {
    BY_UNIT(unit, index_as, to, from, places, count, unit, false);
}

static void scatter(char *to, const char *from, const size_t *places, size_t count, size_t unit) {
    BY_UNIT(unit, index_as, to, from, places, count, unit, true);
}

const tn_cpu_copy_kernels TN_ISA(tn_cpu_copy) = {
    .copy = copy,
    .broadcast = broadcast,
    .transpose = transpose,
    .find_interleaver = find_interleaver,
    .fill = fill,
    .pad = pad,
    .gather = gather,
    .scatter = scatter,
};
