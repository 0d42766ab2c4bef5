#include "cpu/tensor/sweep.h"

#include "cpu/tensor/bytes.h"

enum {
    SCRATCH_BYTES = 12288, /* what the slots should fit in */
    LEAST_TILE = 256,
    MOST_TILE = 1024,
};

/* Writes a tile of an input that broadcasts. */
static void spread(const tn_sweep_operand *operand, char *to, const char *from, size_t rows,
                   size_t columns) {
    const size_t size = operand->size, row_stride = operand->strides[1], width = columns * size;
    if (operand->strides[0] != 0) {
        for (size_t row = 0; row < rows; row++)
            tn_copy_bytes(to + row * width, from + row * row_stride, width);
    } else if (row_stride == 0) {
        const tn_pattern pattern = tn_pattern_of(from, size);
        tn_fill_bytes(to, &pattern, rows * width);
    } else if (size == 4 && width <= TN_VECTOR_BYTES) {
        for (size_t row = 0; row < rows; row++) /* a slot has room for the last one's excess */
            tn_copy_vector(to + row * width, tn_pattern_of(from + row * row_stride, 4).bytes);
    } else {
        for (size_t row = 0; row < rows; row++) {
            const tn_pattern pattern = tn_pattern_of(from + row * row_stride, size);
            tn_fill_bytes(to + row * width, &pattern, width);
        }
    }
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

static char *locate_broadcast(const tn_sweep *sweep, const tn_sweep_operand *operand,
                              const position *at, char *scratch, contents *held) {
    char *source = operand->data;
    for (size_t loop = 0; loop < sweep->depth; loop++)
        source += at->index[loop] * operand->strides[loop];
    if (operand->strides[0] != 0 && (at->rows == 1 || operand->strides[1] != 0))
        return source;
    if (held->source != source || held->count < at->rows * at->columns) {
        spread(operand, scratch + operand->slot, source, at->rows, at->columns);
        *held = (contents){source, at->rows * at->columns};
    }
    return scratch + operand->slot;
}

static position position_of(const tn_sweep *sweep, size_t tile) {
    position at = {{0}};
    if (tile == 0)
        return at;
    at.index[0] = tile % sweep->tiles_across * sweep->tile_columns;
    tile /= sweep->tiles_across;
    at.index[1] = tile % sweep->tiles_down * sweep->tile_rows;
    tile /= sweep->tiles_down;
    at.flat = (tile * sweep->counts[1] + at.index[1]) * sweep->counts[0] + at.index[0];
    for (size_t loop = 2; loop < sweep->depth; loop++) {
        at.index[loop] = tile % sweep->counts[loop];
        tile /= sweep->counts[loop];
    }
    return at;
}

static void advance(const tn_sweep *sweep, position *at) {
    at->flat += at->rows * at->columns;
    for (size_t loop = 0; loop < sweep->depth; loop++) {
        at->index[loop] += loop == 0 ? at->columns : loop == 1 ? at->rows : 1;
        if (at->index[loop] < sweep->counts[loop])
            return;
        at->index[loop] = 0;
    }
}

static void run_program(const tn_sweep *sweep, void *const *places, size_t count) {
    for (size_t i = 0; i < sweep->instruction_count; i++) {
        const tn_sweep_instruction *instruction = &sweep->instructions[i];
        void *result = places[instruction->result];
        const void *first = places[instruction->operands[0]];
        if (instruction->kernel)
            instruction->kernel(result, first, places[instruction->operands[1]],
                                places[instruction->operands[2]], count);
        if (instruction->activation.function)
            tn_cpu_activate(&instruction->activation, result, instruction->kernel ? result : first,
                            0, count);
    }
}

static void sweep_tiles(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_sweep *sweep = arguments;
    void *places[TN_SWEEP_OPERANDS];
    contents held[TN_SWEEP_OPERANDS];
    memset(held, 0, sweep->operand_count * sizeof *held);
    for (position at = position_of(sweep, begin); begin < end; begin++, advance(sweep, &at)) {
        at.columns = tn_cpu_min(sweep->tile_columns, sweep->counts[0] - at.index[0]);
        at.rows = tn_cpu_min(sweep->tile_rows, sweep->counts[1] - at.index[1]);
        for (size_t i = 0; i < sweep->operand_count; i++) {
            const tn_sweep_operand *operand = &sweep->operands[i];
            if (operand->kind == TN_OPERAND_WHOLE)
                places[i] = operand->data + at.flat * operand->size;
            else if (operand->kind == TN_OPERAND_LOCAL)
                places[i] = (char *)scratch + operand->slot;
            else
                places[i] = locate_broadcast(sweep, operand, &at, scratch, &held[i]);
        }
        run_program(sweep, places, at.rows * at.columns);
    }
}

/* Which operands stand still along an axis, counted from the last. */
static uint64_t still_operands(const tn_sweep *sweep, int32_t from_last) {
    uint64_t still = 0;
    for (size_t i = 0; i < sweep->operand_count; i++) {
        if (sweep->operands[i].kind != TN_OPERAND_BROADCAST)
            continue;
        const tn_shape *shape = &sweep->operands[i].value->shape;
        if (from_last >= shape->rank || shape->dims[shape->rank - 1 - from_last] == 1)
            still |= (uint64_t)1 << i;
    }
    return still;
}

/* Neighbouring axes along which the same operands stand still make one loop. */
static tn_status make_loops(tn_cpu_plan *plan, tn_sweep *sweep, const tn_shape *shape) {
    uint64_t still[TN_MAX_RANK];
    for (int32_t from_last = 0; from_last < shape->rank; from_last++) {
        const size_t length = (size_t)shape->dims[shape->rank - 1 - from_last];
        const uint64_t operands = still_operands(sweep, from_last);
        if (sweep->depth > 0 && (length == 1 || still[sweep->depth - 1] == operands)) {
            sweep->counts[sweep->depth - 1] *= length;
        } else if (length > 1) {
            still[sweep->depth] = operands;
            sweep->counts[sweep->depth++] = length;
        }
    }
    for (; sweep->depth < 2; sweep->depth++) {
        still[sweep->depth] = UINT64_MAX;
        sweep->counts[sweep->depth] = 1;
    }
    for (size_t i = 0; i < sweep->operand_count; i++) {
        tn_sweep_operand *operand = &sweep->operands[i];
        if (operand->kind != TN_OPERAND_BROADCAST)
            continue;
        if (!(operand->strides = tn_cpu_plan_allocate(plan, sweep->depth, sizeof(size_t))))
            return TN_ERROR_MEMORY;
        for (size_t loop = 0, stride = operand->size; loop < sweep->depth; loop++) {
            if (still[loop] >> i & 1)
                continue;
            operand->strides[loop] = stride;
            stride *= sweep->counts[loop];
        }
    }
    return TN_OK;
}

tn_status tn_cpu_lay_out_sweep(tn_cpu_plan *plan, tn_sweep *sweep, const tn_shape *shape,
                               tn_cpu_step *step) {
    TN_TRY(make_loops(plan, sweep, shape));
    size_t widest = 1, tile = MOST_TILE;
    for (size_t i = 0; i < sweep->operand_count; i++)
        widest = tn_cpu_max(widest, sweep->operands[i].size);
    while (tile > LEAST_TILE && tile * widest * sweep->slot_count > SCRATCH_BYTES)
        tile /= 2;
    sweep->tile_columns = tn_cpu_min(sweep->counts[0], tile);
    sweep->tile_rows = tile / sweep->tile_columns;
    if (sweep->tile_rows > TN_LANES) /* whole vectors keep every tile as aligned as the first */
        sweep->tile_rows -= sweep->tile_rows % TN_LANES;
    sweep->tile_rows = tn_cpu_min(sweep->tile_rows, sweep->counts[1]);
    sweep->tiles_across = tn_cpu_divide_up(sweep->counts[0], sweep->tile_columns);
    sweep->tiles_down = tn_cpu_divide_up(sweep->counts[1], sweep->tile_rows);
    const size_t slot_bytes = tn_cpu_round_up(
        sweep->tile_rows * sweep->tile_columns * widest + TN_VECTOR_BYTES, TN_ALIGNMENT);
    for (size_t i = 0; i < sweep->operand_count; i++)
        sweep->operands[i].slot *= slot_bytes;
    step->task = sweep_tiles;
    step->scratch = sweep->slot_count * slot_bytes;
    step->count = sweep->tiles_across * sweep->tiles_down;
    for (size_t loop = 2; loop < sweep->depth; loop++)
        step->count *= sweep->counts[loop];
    return TN_OK;
}
