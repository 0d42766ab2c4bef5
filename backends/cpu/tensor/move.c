/* A move is cut into tiles that fit the first-level cache. A tile is rows by columns of units, and
 * a unit is the longest run of bytes that lie together on both sides. */
#include "cpu/tensor/move.h"

#include "cpu/tensor/weave.h"

enum {
    TO = 0,
    FROM = 1,
    TILE_BYTES = 8192,
    SHORT_LOOP = 8,
};

bool tn_cpu_same_encoding(const tn_value *a, const tn_value *b) {
    if (a->kind != TN_KIND_TENSOR || a->dtype != b->dtype || tn_dtype_size(a->dtype) == 0)
        return false;
    if (!a->quant || !b->quant)
        return a->quant == b->quant;
    return a->quant->count == 1 && b->quant->count == 1 &&
           a->quant->scales[0] == b->quant->scales[0] &&
           tn_zero_point(a->quant, 0) == tn_zero_point(b->quant, 0);
}

bool tn_cpu_only_moves(const tn_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (!tn_cpu_same_encoding(node->inputs[0], node->outputs[i]))
            return false;
    return true;
}

tn_pattern tn_cpu_zero_pattern(const tn_value *value) {
    const int64_t little_endian[2] = {value->quant ? tn_zero_point(value->quant, 0) : 0};
    return tn_pattern_of(little_endian, tn_dtype_size(value->dtype));
}

tn_status tn_cpu_start_from_input(tn_cpu_plan *plan, const tn_node *node) {
    const tn_value *input = node->inputs[0], *output = node->outputs[0];
    bool read_again = false;
    for (size_t i = 1; i < node->input_count; i++)
        read_again |= node->inputs[i] == input;
    if (!read_again && tn_cpu_in_place(plan, output, input))
        return TN_OK;
    return tn_cpu_add_copy(plan, output, input, 0);
}

/* ---- Tiles ---- */

/* Strides count bytes. */
typedef struct tile {
    ptrdiff_t rows, to_row, from_row;
    ptrdiff_t columns, to_column, from_column;
    size_t unit;
    tn_cpu_weaver *weaver; /* if each row is a strand */
} tile;

typedef void tile_kernel(const tile *shape, char *to, const char *from);

/* `unit` is 0 if it is not a constant. */
TN_INLINE void copy_units(const tile *shape, char *to, const char *from, size_t unit) {
    const tile t = *shape;
    for (ptrdiff_t row = 0; row < t.rows; row++) {
        char *out = to + row * t.to_row;
        const char *in = from + row * t.from_row;
        ptrdiff_t i = 0;
        for (; unit && i + 4 <= t.columns; i += 4) {
            TN_UNROLL
            for (ptrdiff_t j = 0; j < 4; j++)
                memcpy(out + (i + j) * t.to_column, in + (i + j) * t.from_column, unit);
        }
        for (; i < t.columns; i++)
            tn_copy_bytes(out + i * t.to_column, in + i * t.from_column, unit ? unit : t.unit);
    }
}

static void copy_tile(const tile *t, char *to, const char *from) {
    switch (t->unit) {
    case 1:
        copy_units(t, to, from, 1);
        break;
    case 2:
        copy_units(t, to, from, 2);
        break;
    case 4:
        copy_units(t, to, from, 4);
        break;
    case 8:
        copy_units(t, to, from, 8);
        break;
    default:
        copy_units(t, to, from, 0);
    }
}

/* Each row repeats one element. */
static void spread_tile(const tile *t, char *to, const char *from) {
    for (ptrdiff_t row = 0; row < t->rows; row++) {
        const tn_pattern pattern = tn_pattern_of(from + row * t->from_row, t->unit);
        tn_fill_bytes(to + row * t->to_row, &pattern, (size_t)t->columns * t->unit);
    }
}

static void weave_tile(const tile *t, char *to, const char *from) {
    const bool unweaves = t->to_column == (ptrdiff_t)t->unit;
    char *source = (char *)from, *strands[TN_MOST_STRANDS];
    for (ptrdiff_t row = 0; row < t->rows; row++)
        strands[row] = unweaves ? to + row * t->to_row : source + row * t->from_row;
    t->weaver(unweaves ? source : to, strands, (size_t)t->columns);
}

TN_INLINE void transpose_words(char *to, ptrdiff_t to_row, const char *from, ptrdiff_t from_row) {
    vf32 square[TN_LANES];
    TN_UNROLL
    for (ptrdiff_t i = 0; i < (ptrdiff_t)TN_LANES; i++)
        square[i] = vf32_load(from + i * from_row);
    vf32_transpose(square);
    TN_UNROLL
    for (ptrdiff_t i = 0; i < (ptrdiff_t)TN_LANES; i++)
        memcpy(to + i * to_row, &square[i], sizeof square[i]);
}

/* 16 by 16: four perfect shuffles take each byte to its mirror image. */
TN_INLINE void transpose_bytes(char *to, ptrdiff_t to_row, const char *from, ptrdiff_t from_row) {
    typedef uint8_t line __attribute__((vector_size(16)));
    line square[16], next[16];
    TN_UNROLL
    for (ptrdiff_t i = 0; i < 16; i++)
        memcpy(&square[i], from + i * from_row, sizeof(line));
    TN_UNROLL
    for (size_t round = 0; round < 4; round++) {
        TN_UNROLL
        for (size_t i = 0; i < 8; i++) {
            next[2 * i] = __builtin_shufflevector(square[i], square[i + 8], 0, 16, 1, 17, 2, 18, 3,
                                                  19, 4, 20, 5, 21, 6, 22, 7, 23);
            next[2 * i + 1] = __builtin_shufflevector(square[i], square[i + 8], 8, 24, 9, 25, 10,
                                                      26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
        }
        TN_UNROLL
        for (size_t i = 0; i < 16; i++)
            square[i] = next[i];
    }
    TN_UNROLL
    for (ptrdiff_t i = 0; i < 16; i++)
        memcpy(to + i * to_row, &square[i], sizeof(line));
}

/* The last square in each direction moves back to overlap the one before. */
TN_INLINE void transpose_squares(const tile *shape, char *to, const char *from, ptrdiff_t unit) {
    const ptrdiff_t side = unit == 1 ? 16 : (ptrdiff_t)TN_LANES;
    const tile t = *shape;
    if (t.rows < side || t.columns < side) {
        copy_tile(shape, to, from);
        return;
    }
    for (ptrdiff_t r = 0; r < t.rows; r += side) {
        const ptrdiff_t row = r + side > t.rows ? t.rows - side : r;
        for (ptrdiff_t c = 0; c < t.columns; c += side) {
            const ptrdiff_t column = c + side > t.columns ? t.columns - side : c;
            char *out = to + row * t.to_row + column * unit;
            const char *in = from + column * t.from_column + row * unit;
            if (unit == 1)
                transpose_bytes(out, t.to_row, in, t.from_column);
            else
                transpose_words(out, t.to_row, in, t.from_column);
        }
    }
}

static void transpose_tile(const tile *t, char *to, const char *from) {
    if (t->unit == 1)
        transpose_squares(t, to, from, 1);
    else
        transpose_squares(t, to, from, 4);
}

/* ---- The step ---- */

typedef struct move_arguments {
    char *to;
    const char *from;
    ptrdiff_t to_offset, from_offset;
    tile_kernel *kernel;
    tile plane;
    ptrdiff_t tile_rows, tile_columns;
    size_t tiles_down, tiles_across;
    tn_loops planes; /* a cursor's row is a plane */
} move_arguments;

static ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) {
    return a < b ? a : b;
}

static void move_tiles(const void *arguments, size_t begin, size_t end, void *scratch) {
    const move_arguments *a = arguments;
    ptrdiff_t row = 0, column = 0;
    size_t plane = 0;
    (void)scratch;
    if (begin > 0) {
        column = (ptrdiff_t)(begin % a->tiles_across) * a->tile_columns;
        row = (ptrdiff_t)(begin / a->tiles_across % a->tiles_down) * a->tile_rows;
        plane = begin / a->tiles_across / a->tiles_down;
    }
    tile t = a->plane;
    tn_cursor at;
    tn_cursor_start(&at, &a->planes, plane);
    for (size_t item = begin; item < end; item++) {
        t.rows = smaller(a->tile_rows, a->plane.rows - row);
        t.columns = smaller(a->tile_columns, a->plane.columns - column);
        a->kernel(&t,
                  a->to + (a->to_offset + at.offsets[TO] + row * t.to_row + column * t.to_column),
                  a->from + (a->from_offset + at.offsets[FROM] + row * t.from_row +
                             column * t.from_column));
        if ((column += t.columns) < a->plane.columns)
            continue;
        column = 0;
        if ((row += t.rows) < a->plane.rows)
            continue;
        row = 0;
        tn_cursor_next(&at, &a->planes);
    }
}

/* Removes a loop from the nest; a level below 0 gives a loop of one turn. */
static tn_loop take_loop(tn_loops *loops, int32_t level) {
    if (level < 0)
        return (tn_loop){1};
    const tn_loop taken = loops->loops[level];
    loops->depth--;
    memmove(&loops->loops[level], &loops->loops[level + 1],
            (size_t)(loops->depth - level) * sizeof taken);
    return taken;
}

/* The loop that reads neighbouring units, or else the innermost. */
static int32_t row_level(const tn_loops *loops, size_t unit) {
    for (int32_t level = 0; unit < TN_ALIGNMENT && level < loops->depth; level++)
        if (loops->loops[level].strides[FROM] == (ptrdiff_t)unit)
            return level;
    return loops->depth - 1;
}

/* Takes the unit, the columns and the rows out of the nest, whose strides count bytes. */
static void choose_plane(move_arguments *a, size_t element) {
    tn_loops *loops = &a->planes;
    tn_loop columns = take_loop(loops, loops->depth - 1);
    size_t unit = element;
    if (columns.strides[TO] == (ptrdiff_t)unit && columns.strides[FROM] == (ptrdiff_t)unit) {
        unit *= (size_t)columns.count;
        columns = take_loop(loops, loops->depth - 1);
    }
    tn_loop rows = take_loop(loops, row_level(loops, unit));
    if (unit <= 8 && columns.count < SHORT_LOOP && rows.count < SHORT_LOOP && loops->depth > 0 &&
        tn_loops_row(loops)->count > rows.count) {
        const tn_loop longer = *tn_loops_row(loops);
        loops->loops[loops->depth - 1] = rows;
        rows = longer;
    }
    if (unit <= 8 && columns.count < SHORT_LOOP && rows.count > columns.count) {
        const tn_loop longer = rows;
        rows = columns;
        columns = longer;
    }
    loops->loops[loops->depth++] = (tn_loop){1};
    a->plane = (tile){rows.count,    rows.strides[TO],    rows.strides[FROM],
                      columns.count, columns.strides[TO], columns.strides[FROM],
                      unit};
}

static tn_cpu_weaver *weaver_for(const tile *t) {
    const ptrdiff_t unit = (ptrdiff_t)t->unit, woven = t->rows * unit;
    const bool weaves = t->to_row == unit && t->to_column == woven && t->from_column == unit;
    const bool unweaves = t->from_row == unit && t->from_column == woven && t->to_column == unit;
    return weaves || unweaves ? tn_cpu_weaver_for((size_t)t->rows, t->unit, unweaves) : NULL;
}

static void choose_tiles(move_arguments *a, size_t element) {
    tile *plane = &a->plane;
    const ptrdiff_t unit = (ptrdiff_t)plane->unit;
    const ptrdiff_t units = unit < TILE_BYTES ? TILE_BYTES / unit : 1;
    const bool writes_along = plane->to_column == unit;
    const bool crosses = plane->from_row == unit && unit < TN_ALIGNMENT && plane->from_column != 0;
    a->kernel = copy_tile;
    plane->weaver = weaver_for(plane);
    if (plane->weaver)
        a->kernel = weave_tile;
    else if (writes_along && plane->from_column == 0 && plane->unit == element)
        a->kernel = spread_tile;
    else if (writes_along && crosses && (unit == 1 || unit == 4))
        a->kernel = transpose_tile;
    /* Where rows share cache lines, a tile takes enough of them to use up each line. */
    const ptrdiff_t least_rows =
        crosses || !writes_along ? smaller(plane->rows, (TN_ALIGNMENT + unit - 1) / unit) : 1;
    a->tile_columns = smaller(plane->columns, units / least_rows / TN_BLOCK * TN_BLOCK);
    a->tile_columns = a->tile_columns ? a->tile_columns : smaller(plane->columns, units);
    a->tile_rows = units / a->tile_columns;
    if (a->tile_rows > 16)
        a->tile_rows -= a->tile_rows % 16;
    a->tiles_down = tn_cpu_divide_up((size_t)plane->rows, (size_t)a->tile_rows);
    a->tiles_across = tn_cpu_divide_up((size_t)plane->columns, (size_t)a->tile_columns);
}

static bool is_one_run(const tn_loops *loops, size_t count) {
    const tn_loop *row = tn_loops_row(loops);
    return loops->depth == 1 && (size_t)row->count == count &&
           (count == 1 || (row->strides[TO] == 1 && row->strides[FROM] == 1));
}

tn_status tn_cpu_add_move(tn_cpu_plan *plan, const tn_cpu_move *move) {
    const size_t element = tn_dtype_size(move->to->dtype);
    const size_t count =
        tn_loops_row_count(&move->loops) * (size_t)tn_loops_row(&move->loops)->count;
    if (count == 0)
        return TN_OK;
    if (is_one_run(&move->loops, tn_value_count(tn_cpu_resolved(plan, move->to)))) {
        const size_t offset = (size_t)move->from_offset * element;
        return tn_cpu_share(plan, move->to, move->from, offset);
    }
    move_arguments *a = tn_cpu_plan_allocate(plan, 1, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->to_offset = move->to_offset * (ptrdiff_t)element;
    a->from_offset = move->from_offset * (ptrdiff_t)element;
    a->planes = move->loops;
    for (int32_t level = 0; level < a->planes.depth; level++)
        for (size_t side = TO; side <= FROM; side++)
            a->planes.loops[level].strides[side] *= (ptrdiff_t)element;
    choose_plane(a, element);
    choose_tiles(a, element);
    const size_t bytes = count * element;
    const tn_cpu_step step = {
        .kernel = a->kernel == transpose_tile ? "transpose"
                  : a->kernel == weave_tile   ? "weave"
                                              : "move",
        .task = move_tiles,
        .count = tn_loops_row_count(&a->planes) * a->tiles_down * a->tiles_across,
        .cycles = bytes / 16 + (a->kernel == copy_tile ? bytes / a->plane.unit : 0),
        .arguments = a,
    };
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->to, move->to);
    tn_cpu_bind(plan, &a->from, move->from);
    return TN_OK;
}

/* ---- Filling ---- */

typedef struct fill_arguments {
    char *to;
    const char *element; /* NULL for `zero` */
    size_t element_size, size;
    tn_pattern zero;
} fill_arguments;

static void fill_tiles(const void *arguments, size_t begin, size_t end, void *scratch) {
    const fill_arguments *a = arguments;
    const tn_pattern pattern = a->element ? tn_pattern_of(a->element, a->element_size) : a->zero;
    const size_t start = begin * TILE_BYTES;
    (void)scratch;
    tn_fill_bytes(a->to + start, &pattern, tn_cpu_min(end * TILE_BYTES, a->size) - start);
}

tn_status tn_cpu_add_fill(tn_cpu_plan *plan, const tn_value *value, const tn_value *element) {
    const size_t size = tn_value_bytes(tn_cpu_resolved(plan, value));
    const tn_cpu_step step = {"fill", fill_tiles, tn_cpu_divide_up(size, TILE_BYTES), size / 32};
    fill_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->element_size = tn_dtype_size(value->dtype);
    a->size = size;
    a->zero = tn_cpu_zero_pattern(value);
    tn_cpu_bind(plan, &a->to, value);
    tn_cpu_bind(plan, &a->element, element);
    return TN_OK;
}
