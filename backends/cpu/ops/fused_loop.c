#include "cpu/ops/fused_loop.h"

#include "cpu/kernels/copy.h"

enum {
    LEAST_TILE = 256,
    MOST_TILE = 1024,
};

/* Writes a tile of an input that broadcasts. */
static void expand(const tn_cpu_copy_kernels *kernels, const tn_fused_operand *operand, char *to,
                   const char *from, size_t rows, size_t columns) {
    const size_t width = columns * operand->size;
    const ptrdiff_t from_row = (ptrdiff_t)operand->strides[1];
    if (operand->strides[0] != 0)
        kernels->copy(&(tn_cpu_copy_tile){.rows = 1,
                                          .columns = (ptrdiff_t)rows,
                                          .to_column = (ptrdiff_t)width,
                                          .from_column = from_row,
                                          .unit = width},
                      to, from);
    else if (from_row == 0)
        kernels->fill(to, rows * width, from, operand->size);
    else
        kernels->broadcast(&(tn_cpu_copy_tile){.rows = (ptrdiff_t)rows,
                                               .to_row = (ptrdiff_t)width,
                                               .from_row = from_row,
                                               .columns = (ptrdiff_t)columns,
                                               .unit = operand->size},
                           to, from);
}

typedef struct position {
    size_t index[TN_MAX_RANK]; /* of the tile's first element, by loop */
    size_t flat;
    size_t rows, columns;
} position;

/* What an operand's slot holds. */
typedef struct contents {
    const char *source;
    size_t count;
} contents;

static char *locate_broadcast(const tn_fused_loop *fused, const tn_fused_operand *operand,
                              const position *at, char *scratch, contents *held) {
    char *source = operand->data;
    for (size_t loop = 0; loop < fused->depth; loop++)
        source += at->index[loop] * operand->strides[loop];
    if (operand->strides[0] != 0 && (at->rows == 1 || operand->strides[1] != 0))
        return source;
    if (held->source != source || held->count < at->rows * at->columns) {
        expand(fused->kernels->copy, operand, scratch + operand->slot, source, at->rows,
               at->columns);
        *held = (contents){.source = source, .count = at->rows * at->columns};
    }
    return scratch + operand->slot;
}

static position position_of(const tn_fused_loop *fused, size_t flat) {
    position at = {.flat = flat};
    for (size_t loop = 0; flat > 0; loop++) {
        at.index[loop] = flat % fused->counts[loop];
        flat /= fused->counts[loop];
    }
    return at;
}

static void advance(const tn_fused_loop *fused, position *at) {
    at->flat += at->rows * at->columns;
    for (size_t loop = 0; loop < fused->depth; loop++) {
        at->index[loop] += loop == 0 ? at->columns : loop == 1 ? at->rows : 1;
        if (at->index[loop] < fused->counts[loop])
            return;
        at->index[loop] = 0;
    }
}

static void run_program(const tn_fused_loop *fused, void *const *places, size_t count) {
    for (size_t i = 0; i < fused->instruction_count; i++) {
        const tn_fused_instruction *instruction = &fused->instructions[i];
        void *result = places[instruction->result];
        const void *first = places[instruction->operands[0]];
        const tn_cpu_term *term = &instruction->term;
        const uint8_t third = instruction->operands[2];
        if (term->map)
            term->map(result, first, places[instruction->operands[1]],
                      third == TN_NO_OPERAND ? (const void *)term->parameters : places[third],
                      count);
        if (term->activation.function)
            fused->kernels->activation->activate(&term->activation, result,
                                                 term->map ? result : first, 0, count);
    }
}

void tn_cpu_run_fused_loop(const tn_fused_loop *fused, size_t first, size_t end, void *streamed,
                           void *scratch) {
    void *places[TN_FUSED_OPERANDS];
    contents held[TN_FUSED_OPERANDS];
    memset(held, 0, fused->operand_count * sizeof *held);
    for (position at = position_of(fused, first); at.flat < end; advance(fused, &at)) {
        const size_t left = end - at.flat;
        at.columns =
            tn_cpu_min(tn_cpu_min(fused->tile_columns, fused->counts[0] - at.index[0]), left);
        at.rows = at.columns < fused->counts[0]
                      ? 1
                      : tn_cpu_min(fused->tile_rows, fused->counts[1] - at.index[1]);
        if (at.rows * at.columns > left)
            at.rows = left / at.columns;
        for (size_t i = 0; i < fused->operand_count; i++) {
            const tn_fused_operand *operand = &fused->operands[i];
            if (operand->kind == TN_OPERAND_WHOLE)
                places[i] = operand->data + at.flat * operand->size;
            else if (operand->kind == TN_OPERAND_LOCAL)
                places[i] = (char *)scratch + operand->slot;
            else if (operand->kind == TN_OPERAND_STREAMED)
                places[i] = (char *)streamed + (at.flat - first) * operand->size;
            else
                places[i] = locate_broadcast(fused, operand, &at, scratch, &held[i]);
        }
        run_program(fused, places, at.rows * at.columns);
    }
}

/* The first element of a tile, or the end of them all. */
static size_t tile_start(const tn_fused_loop *fused, size_t tile) {
    if (tile == 0 || tile == fused->tile_count)
        return tile ? fused->element_count : 0;
    const size_t line = tile / fused->tiles_across, plane = line / fused->tiles_down;
    const size_t row = plane * fused->counts[1] + line % fused->tiles_down * fused->tile_rows;
    return row * fused->counts[0] + tile % fused->tiles_across * fused->tile_columns;
}

static void run_tiles(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_fused_loop *fused = arguments;
    tn_cpu_run_fused_loop(fused, tile_start(fused, begin), tile_start(fused, end), NULL, scratch);
}

void tn_cpu_bind_fused_loop(tn_cpu_plan *plan, tn_fused_loop *fused) {
    for (size_t i = 0; i < fused->operand_count; i++) {
        tn_fused_operand *operand = &fused->operands[i];
        if (operand->kind == TN_OPERAND_WHOLE || operand->kind == TN_OPERAND_BROADCAST)
            tn_cpu_bind(plan, &operand->data, operand->value);
    }
}

/* Which operands stand still along an axis, counted from the last. */
static uint64_t still_operands(const tn_fused_loop *fused, int32_t from_last) {
    uint64_t still = 0;
    for (size_t i = 0; i < fused->operand_count; i++) {
        if (fused->operands[i].kind != TN_OPERAND_BROADCAST)
            continue;
        const tn_shape *shape = &fused->operands[i].value->shape;
        if (from_last >= shape->rank || shape->dims[shape->rank - 1 - from_last] == 1)
            still |= (uint64_t)1 << i;
    }
    return still;
}

/* Neighbouring axes along which the same operands stand still make one loop. */
static tn_status make_loops(tn_cpu_plan *plan, tn_fused_loop *fused, const tn_shape *shape) {
    uint64_t still[TN_MAX_RANK];
    for (int32_t from_last = 0; from_last < shape->rank; from_last++) {
        const size_t length = (size_t)shape->dims[shape->rank - 1 - from_last];
        const uint64_t operands = still_operands(fused, from_last);
        if (fused->depth > 0 && (length == 1 || still[fused->depth - 1] == operands)) {
            fused->counts[fused->depth - 1] *= length;
        } else if (length > 1) {
            still[fused->depth] = operands;
            fused->counts[fused->depth++] = length;
        }
    }
    for (; fused->depth < 2; fused->depth++) {
        still[fused->depth] = UINT64_MAX;
        fused->counts[fused->depth] = 1;
    }
    for (size_t i = 0; i < fused->operand_count; i++) {
        tn_fused_operand *operand = &fused->operands[i];
        if (operand->kind != TN_OPERAND_BROADCAST)
            continue;
        if (!(operand->strides = tn_cpu_plan_allocate(plan, fused->depth, sizeof(size_t))))
            return TN_ERROR_MEMORY;
        for (size_t loop = 0, stride = operand->size; loop < fused->depth; loop++) {
            if (still[loop] >> i & 1)
                continue;
            operand->strides[loop] = stride;
            stride *= fused->counts[loop];
        }
    }
    return TN_OK;
}

tn_status tn_cpu_lay_out_fused_loop(tn_cpu_plan *plan, tn_fused_loop *fused, const tn_shape *shape,
                                    tn_cpu_step *step) {
    TN_TRY(make_loops(plan, fused, shape));
    size_t widest = 1, tile = MOST_TILE;
    for (size_t i = 0; i < fused->operand_count; i++)
        widest = tn_cpu_max(widest, fused->operands[i].size);
    while (tile > LEAST_TILE && tile * widest * fused->slot_count > plan->target->l1 * 3 / 8)
        tile /= 2;
    fused->tile_columns = tn_cpu_min(fused->counts[0], tile);
    fused->tile_rows = tile / fused->tile_columns;
    if (fused->tile_rows >
        plan->kernels->lanes) /* whole vectors keep every tile as aligned as the first */
        fused->tile_rows -= fused->tile_rows % plan->kernels->lanes;
    fused->tile_rows = tn_cpu_min(fused->tile_rows, fused->counts[1]);
    fused->tiles_across = tn_cpu_divide_up(fused->counts[0], fused->tile_columns);
    fused->tiles_down = tn_cpu_divide_up(fused->counts[1], fused->tile_rows);
    const size_t slot_bytes =
        tn_cpu_round_up(fused->tile_rows * fused->tile_columns * widest, TN_ALIGNMENT);
    for (size_t i = 0; i < fused->operand_count; i++)
        fused->operands[i].slot *= slot_bytes;
    fused->kernels = plan->kernels;
    step->task = run_tiles;
    step->scratch = fused->slot_count * slot_bytes;
    step->count = fused->tiles_across * fused->tiles_down;
    for (size_t loop = 2; loop < fused->depth; loop++)
        step->count *= fused->counts[loop];
    fused->tile_count = step->count;
    fused->element_count = (size_t)tn_shape_count(shape);
    return TN_OK;
}
