#include "data/table.h"
#include "data/text.h"

#include <csv.h>

typedef struct splitter {
    cli_table *table;
    char *free_storage;
    size_t cell_count, cell_capacity, row_capacity;
    size_t line;
    cli_row row; /* the one under way */
} splitter;

static void *grow(void *items, size_t count, size_t *capacity, size_t item_size) {
    return count < *capacity ? items : cli_resize(items, *capacity = 2 * count + 64, item_size);
}

static void end_cell(void *bytes, size_t size, void *context) {
    splitter *s = context;
    cli_table *table = s->table;
    if (size == 0 && table->separator == ' ') /* a run of spaces is one separator */
        return;
    char *cell = memcpy(s->free_storage, size ? bytes : "", size);
    s->free_storage += size + 1;
    for (size_t i = 0; i < size; i++)
        s->line += cell[i] == '\n';
    table->cells = grow(table->cells, s->cell_count, &s->cell_capacity, sizeof *table->cells);
    table->cells[s->cell_count++] = cell = cli_trim(cell);
    if (*cell)
        s->row.count = s->cell_count - s->row.first_cell;
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    splitter *s = context;
    cli_table *table = s->table;
    if (s->row.count > 0) {
        table->rows = grow(table->rows, table->row_count, &s->row_capacity, sizeof *table->rows);
        table->rows[table->row_count++] = s->row;
    }
    s->row = (cli_row){.first_cell = s->cell_count, .line = ++s->line};
}

/* libcsv would take a space that follows a quoted cell for padding, even if it is the separator. */
static int is_tab(unsigned char letter) {
    return letter == '\t';
}

tn_status cli_split_csv(cli_table *table, const char *text, size_t size, tn_error *err) {
    table->storage = cli_alloc(size + 1, 1); /* a cell's terminator takes its separator's place */
    splitter s = {table, table->storage, .line = 1, .row.line = 1};
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)table->separator);
    csv_set_space_func(&parser, table->separator == ' ' ? is_tab : NULL);
    const bool whole = csv_parse(&parser, text, size, end_cell, end_row, &s) == size &&
                       csv_fini(&parser, end_cell, end_row, &s) == 0;
    const int error = csv_error(&parser);
    csv_free(&parser);
    return whole ? TN_OK
                 : cli_fail(err, "line %zu: %s", s.line,
                            error == CSV_EPARSE ? "a quotation mark is out of place, or not closed"
                                                : csv_strerror(error));
}
