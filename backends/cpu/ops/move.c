/* A move is divided into tiles (kernels/copy.h) that fit the first-level cache. */
#include "cpu/ops/move.h"

enum {
    TO = 0,
    FROM = 1,
    SHORT_LOOP = 8,
    COLUMN_STEP = 32,  /* a tile's sides are multiples of these where they can be, */
    ROW_STEP = 16,     /* which suits every kernel */
    FILL_BYTES = 8192, /* in one item */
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

tn_status tn_cpu_start_from_input(tn_cpu_plan *plan, const tn_node *node) {
    const tn_value *input = node->inputs[0], *output = node->outputs[0];
    bool read_again = false;
    for (size_t i = 1; i < node->input_count; i++)
        read_again |= node->inputs[i] == input;
    if (!read_again && tn_cpu_in_place(plan, output, input))
        return TN_OK;
    return tn_cpu_add_copy(plan, output, input, 0);
}

/* ---- Strided copies ---- */

typedef struct move_arguments {
    char *to;
    const char *from;
    ptrdiff_t to_offset, from_offset;
    tn_cpu_copier *kernel;
    tn_cpu_interleaver *interleaver; /* instead, if each row is one of a few planes */
    tn_cpu_copy_tile plane;
    ptrdiff_t tile_rows, tile_columns;
    size_t tiles_down, tiles_across;
    tn_loops planes; /* a cursor's row is a plane */
} move_arguments;

static void move_tile(const move_arguments *a, const tn_cpu_copy_tile *t, char *to,
                      const char *from) {
    if (!a->interleaver) {
        a->kernel(t, to, from);
        return;
    }
    const bool separates = t->to_column == (ptrdiff_t)t->unit;
    char *source = (char *)from, *planes[TN_CPU_MOST_PLANES];
    for (ptrdiff_t row = 0; row < t->rows; row++)
        planes[row] = separates ? to + row * t->to_row : source + row * t->from_row;
    a->interleaver(separates ? source : to, planes, (size_t)t->columns);
}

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
    tn_cpu_copy_tile t = a->plane;
    tn_cursor at;
    tn_cursor_start(&at, &a->planes, plane);
    for (size_t item = begin; item < end; item++) {
        t.rows = smaller(a->tile_rows, a->plane.rows - row);
        t.columns = smaller(a->tile_columns, a->plane.columns - column);
        move_tile(a, &t,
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
        return (tn_loop){.count = 1};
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
    loops->loops[loops->depth++] = (tn_loop){.count = 1};
    a->plane = (tn_cpu_copy_tile){
        .rows = rows.count,
        .to_row = rows.strides[TO],
        .from_row = rows.strides[FROM],
        .columns = columns.count,
        .to_column = columns.strides[TO],
        .from_column = columns.strides[FROM],
        .unit = unit,
    };
}

static tn_cpu_interleaver *interleaver_for(const tn_cpu_copy_kernels *kernels,
                                           const tn_cpu_copy_tile *t) {
    const ptrdiff_t unit = (ptrdiff_t)t->unit, pixel = t->rows * unit;
    const bool joins = t->to_row == unit && t->to_column == pixel && t->from_column == unit;
    const bool separates = t->from_row == unit && t->from_column == pixel && t->to_column == unit;
    return joins || separates ? kernels->find_interleaver((size_t)t->rows, t->unit, separates)
                              : NULL;
}

static void choose_tiles(const tn_cpu_plan *plan, move_arguments *a, size_t element) {
    const tn_cpu_copy_kernels *kernels = plan->kernels->copy;
    const tn_cpu_copy_tile *plane = &a->plane;
    const ptrdiff_t unit = (ptrdiff_t)plane->unit, room = (ptrdiff_t)plan->target->l1 / 4;
    const ptrdiff_t units = unit < room ? room / unit : 1;
    const bool writes_along = plane->to_column == unit;
    const bool crosses = plane->from_row == unit && unit < TN_ALIGNMENT && plane->from_column != 0;
    a->interleaver = interleaver_for(kernels, plane);
    if (a->interleaver)
        a->kernel = NULL;
    else if (writes_along && plane->from_column == 0 && plane->unit == element)
        a->kernel = kernels->broadcast;
    else if (writes_along && crosses && (unit <= 2 || unit == 4))
        a->kernel = kernels->transpose;
    else
        a->kernel = kernels->copy;
    /* Where rows share cache lines, a tile takes enough of them to use up each line. */
    const ptrdiff_t least_rows =
        crosses || !writes_along ? smaller(plane->rows, (TN_ALIGNMENT + unit - 1) / unit) : 1;
    a->tile_columns = smaller(plane->columns, units / least_rows / COLUMN_STEP * COLUMN_STEP);
    a->tile_columns = a->tile_columns ? a->tile_columns : smaller(plane->columns, units);
    a->tile_rows = units / a->tile_columns;
    if (a->tile_rows > ROW_STEP)
        a->tile_rows -= a->tile_rows % ROW_STEP;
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
    choose_tiles(plan, a, element);
    const size_t bytes = count * element;
    const tn_cpu_step step = {
        .kernel = a->kernel == plan->kernels->copy->transpose ? "transpose"
                  : a->interleaver                            ? "interleave"
                                                              : "move",
        .task = move_tiles,
        .count = tn_loops_row_count(&a->planes) * a->tiles_down * a->tiles_across,
        .cycles = bytes / 16 + (a->kernel == plan->kernels->copy->copy ? bytes / a->plane.unit : 0),
        .arguments = a,
    };
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &a->to, move->to);
    tn_cpu_bind(plan, &a->from, move->from);
    return TN_OK;
}

/* ---- Interleaving ---- */

typedef struct interleave_arguments {
    tn_cpu_interleaver *interleaver;
    char *pixels, *planes[TN_CPU_MOST_PLANES];
    size_t count, size;
} interleave_arguments;

static void interleave_pixels(const void *arguments, size_t begin, size_t end, void *scratch) {
    const interleave_arguments *a = arguments;
    char *planes[TN_CPU_MOST_PLANES];
    (void)scratch;
    for (size_t p = 0; p < a->count; p++)
        planes[p] = a->planes[p] + begin * a->size;
    a->interleaver(a->pixels + begin * a->count * a->size, planes, end - begin);
}

tn_status tn_cpu_add_interleaving(tn_cpu_plan *plan, tn_cpu_interleaver *interleaver,
                                  const tn_value *pixels, tn_value *const *planes, size_t count,
                                  size_t size) {
    const size_t bytes = tn_value_bytes(tn_cpu_resolved(plan, pixels));
    const tn_cpu_step step = {.kernel = "interleave",
                              .task = interleave_pixels,
                              .count = bytes / count / size,
                              .cycles = bytes / 8};
    interleave_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (interleave_arguments){.interleaver = interleaver, .count = count, .size = size};
    tn_cpu_bind(plan, &a->pixels, pixels);
    for (size_t p = 0; p < count; p++)
        tn_cpu_bind(plan, &a->planes[p], planes[p]);
    return TN_OK;
}

/* ---- Filling ---- */

typedef struct fill_arguments {
    const tn_cpu_copy_kernels *kernels;
    char *to;
    const void *element; /* NULL for `zero` */
    size_t element_size, size;
    tn_cpu_element zero;
} fill_arguments;

static void fill_blocks(const void *arguments, size_t begin, size_t end, void *scratch) {
    const fill_arguments *a = arguments;
    const size_t start = begin * FILL_BYTES;
    (void)scratch;
    a->kernels->fill(a->to + start, tn_cpu_min(end * FILL_BYTES, a->size) - start,
                     a->element ? a->element : &a->zero, a->element_size);
}

tn_status tn_cpu_add_fill(tn_cpu_plan *plan, const tn_value *value, const tn_value *element) {
    const size_t size = tn_value_bytes(tn_cpu_resolved(plan, value));
    const tn_cpu_step step = {.kernel = "fill",
                              .task = fill_blocks,
                              .count = tn_cpu_divide_up(size, FILL_BYTES),
                              .cycles = size / 32};
    fill_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (fill_arguments){.kernels = plan->kernels->copy,
                          .element_size = tn_dtype_size(value->dtype),
                          .size = size,
                          .zero = tn_cpu_zero_of(value)};
    tn_cpu_bind(plan, &a->to, value);
    tn_cpu_bind(plan, &a->element, element);
    return TN_OK;
}
