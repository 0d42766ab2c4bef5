#include "cpu/int8/gemm.h"

enum {
    WIDE_PAIRS = 128 /* the sums of so many pairs of 16-bit steps and weights fit in 32 bits */
};

/* The sums of some rows, for one panel. */
typedef struct tile_column {
    tn_cpu_weight_form form;
    const int16_t *input;
    const uint32_t *rows, *offsets;
    size_t row_count, pairs, columns;
    const int8_t *panel, *weights;
    const uint32_t *start;
    uint32_t *sums;
} tile_column;

TN_INLINE void multiply_tile(tn_cpu_weight_form form, size_t height, size_t vectors,
                             const tile_column *t, size_t first_row) {
    tn_cpu_tile tile = {.offsets = t->offsets,
                        .pairs = t->pairs,
                        .panel = t->panel,
                        .weights = t->weights,
                        .start = t->start,
                        .sums = t->sums + first_row * TN_PANEL};
    TN_UNROLL
    for (size_t r = 0; r < height; r++)
        tile.rows[r] = t->input + t->rows[first_row + r];
    tn_cpu_multiply_tile(form, height, vectors, &tile);
}

/* The last rows go in tiles of 4, 3 and so on, avoiding the shortest where two can share. */
TN_INLINE void multiply_rows(tn_cpu_weight_form form, size_t vectors, const tile_column *t) {
    const size_t count = t->row_count;
    size_t row = 0;
    for (; count - row == TN_CPU_TILE_ROWS || count - row > 8; row += TN_CPU_TILE_ROWS)
        multiply_tile(form, TN_CPU_TILE_ROWS, vectors, t, row);
    for (; count - row == 4 || count - row > 5; row += 4)
        multiply_tile(form, 4, vectors, t, row);
    if (count - row >= 3) {
        multiply_tile(form, 3, vectors, t, row);
        row += 3;
    }
    if (count - row == 2)
        multiply_tile(form, 2, vectors, t, row);
    else if (count - row == 1)
        multiply_tile(form, 1, vectors, t, row);
}

TN_INLINE void multiply_form(tn_cpu_weight_form form, const tile_column *t) {
    if (t->columns > TN_LANES)
        multiply_rows(form, 2, t);
    else
        multiply_rows(form, 1, t);
}

static void multiply_tiles(const tile_column *tiles) {
    switch (tiles->form) {
    case TN_CPU_WEIGHTS_BYTES:
        multiply_form(TN_CPU_WEIGHTS_BYTES, tiles);
        break;
    case TN_CPU_WEIGHTS_OFFSET:
        multiply_form(TN_CPU_WEIGHTS_OFFSET, tiles);
        break;
    default:
        multiply_form(TN_CPU_WEIGHTS_NIBBLES, tiles);
    }
}

static void multiply_wide(tile_column tiles, int64_t *totals) {
    memset(totals, 0, tiles.row_count * TN_PANEL * sizeof *totals);
    for (size_t left = tiles.pairs; left > 0; left -= tiles.pairs) {
        tiles.pairs = tn_cpu_min(left, WIDE_PAIRS);
        multiply_tiles(&tiles);
        for (size_t row = 0; row < tiles.row_count; row++)
            for (size_t i = 0; i < TN_PANEL; i++)
                totals[row * TN_PANEL + i] += (int32_t)tiles.sums[row * TN_PANEL + i];
        tiles.offsets += tiles.pairs;
        tiles.weights += tiles.pairs * tn_cpu_pair_bytes(tiles.form);
    }
}

void tn_cpu_multiply_panels(const tn_cpu_panels *work) {
    const tn_cpu_int8_weights *weights = work->weights;
    const size_t skipped =
        tn_cpu_header_bytes(weights->form) + work->pairs.begin * tn_cpu_pair_bytes(weights->form);
    tile_column tiles = {
        .form = weights->form,
        .offsets = work->offsets + work->pairs.begin,
        .pairs = work->pairs.end - work->pairs.begin,
        .sums = work->scratch,
    };
    int64_t *totals = (int64_t *)(tiles.sums + (TN_CPU_SUM_ROWS + TN_CPU_SPARE_ROWS) * TN_PANEL);
    tn_cpu_results results = work->results;
    for (size_t panel = work->panels.begin; panel < work->panels.end; panel++) {
        const size_t group = weights->groups > 1 ? panel / weights->group_panels : 0;
        const size_t column = (panel - group * weights->group_panels) * TN_PANEL;
        tiles.input = work->input + group * work->group_inputs;
        tiles.columns = results.columns = tn_cpu_min(weights->columns - column, TN_PANEL);
        tiles.panel = weights->data + panel * weights->panel_bytes;
        tiles.weights = tiles.panel + skipped;
        tiles.start = work->finisher->panels[panel].start;
        for (size_t row = 0; row < work->results.rows; row += TN_CPU_SUM_ROWS) {
            tiles.rows = work->rows + row;
            tiles.row_count = results.rows = tn_cpu_min(work->results.rows - row, TN_CPU_SUM_ROWS);
            results.first =
                work->results.first + row * results.stride + group * weights->columns + column;
            if (work->finisher->method == TN_CPU_FINISH_WIDE) {
                multiply_wide(tiles, totals);
                tn_cpu_finish_wide_sums(work->finisher, panel, totals, &results);
            } else {
                multiply_tiles(&tiles);
                tn_cpu_finish_sums(work->finisher, panel, tiles.sums, &results);
            }
        }
    }
}
