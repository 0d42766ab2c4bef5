#include "data/table.h"

#include "data/text.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    SAMPLE_BYTES = 1 << 16, /* that the separator is chosen by */
};

const char *const cli_target_names[] = {"label", "labels", "target", "targets", "class", "y", NULL};
const char *const cli_row_id_names[] = {"id", "index", NULL};

static const char *cell_in(const cli_table *table, const cli_row *row, size_t column) {
    return column < row->count ? table->cells[row->first_cell + column] : "";
}

static const cli_row *last_row(const cli_table *table) {
    return &table->rows[table->row_count - 1];
}

/* ---- The separator ---- */

typedef struct split_quality {
    size_t numbers, split_rows;
    bool parts_numbers; /* some row is split into cells that are mostly numbers */
} split_quality;

static split_quality try_separator(const char *text, char separator) {
    cli_table table = {.separator = separator};
    tn_error ignored; /* the sample may end within quotes */
    cli_split_csv(&table, text, strnlen(text, SAMPLE_BYTES), &ignored);
    split_quality quality = {0};
    for (size_t i = 0; i < table.row_count; i++) {
        const cli_row *row = &table.rows[i];
        size_t numbers = 0;
        for (size_t column = 0; column < row->count; column++)
            numbers += cli_is_number(cell_in(&table, row, column));
        quality.numbers += numbers;
        quality.split_rows += row->count > 1;
        quality.parts_numbers |= row->count > 1 && 2 * numbers > row->count;
    }
    cli_table_clear(&table);
    return quality;
}

/* The one that yields the most numbers. Commas and spaces also occur within cells, so they come
 * last, and spaces part only numbers. */
static char choose_separator(const char *text, char decimal) {
    char chosen = '\t';
    split_quality best = try_separator(text, chosen);
    for (const char *other = decimal == ',' && !strchr(text, '"') ? ";|" : ";|,"; *other; other++) {
        const split_quality quality = try_separator(text, *other);
        if (quality.numbers != best.numbers ? quality.numbers > best.numbers
                                            : quality.split_rows > best.split_rows) {
            chosen = *other;
            best = quality;
        }
    }
    const split_quality spaced = try_separator(text, ' ');
    return (char)(spaced.parts_numbers && spaced.numbers > best.numbers ? ' ' : chosen);
}

/* ---- The header ---- */

/* Not a number, nor a damaged or missing one. */
static bool is_name(const char *cell) {
    static const char *const gaps[] = {"n/a", "na", "null", "none", "#n/a", "#value!", NULL};
    const char *start = cell + strspn(cell, "+-.($? ");
    return *start && !isdigit((unsigned char)*start) && !cli_is_number(cell) &&
           !cli_is_one_of(cell, gaps) && strncmp(cell, "#DIV/", strlen("#DIV/")) != 0;
}

/* pandas heads unnamed columns 0, 1, 2 and so on. That could be data too, so something else must
 * set it apart: the gap above the row numbers, its length, or fractions in all the cells below. */
static bool is_numbered_header(const cli_table *table, const cli_row *row) {
    const size_t gap = *cell_in(table, row, 0) == '\0', long_row = 16;
    bool fractions = row->count > 2;
    size_t number;
    for (size_t column = gap; column < row->count; column++) {
        if (!cli_parse_index(cell_in(table, row, column), &number) || number != column - gap)
            return false;
        fractions &= strpbrk(cell_in(table, row + 1, column), ".,e") != NULL;
    }
    const bool counts_on = cli_parse_index(cell_in(table, row + 1, 0), &number) && number > 0 &&
                           (number == 1 || number == row->count);
    return gap || fractions || (row->count >= long_row && !counts_on);
}

/* A header has names above most of the columns of numbers. A row with fewer is data, so that a
 * damaged cell is reported, and its row is not lost. */
static bool is_header(const cli_table *table, const cli_row *row) {
    size_t numbers = 0, numbers_below = 0, names = 0;
    for (size_t column = 0; column < row->count; column++) {
        const char *cell = cell_in(table, row, column);
        numbers += cli_is_number(cell);
        if (!cli_is_number(cell_in(table, last_row(table), column)))
            continue;
        if (cli_is_one_of(cell, cli_target_names) || cli_is_one_of(cell, cli_row_id_names))
            return true;
        numbers_below += *cell != '\0';
        names += is_name(cell);
    }
    if (numbers_below == 0)
        return numbers == 0;
    return 2 * names > numbers_below || (row != last_row(table) && is_numbered_header(table, row));
}

static bool is_comment(const cli_table *table, const cli_row *row) {
    const char *cell = cell_in(table, row, 0);
    return cell[0] == '#' && (cell[1] == ' ' || !cell[1]);
}

static bool is_title(const cli_table *table, const cli_row *row, size_t widest) {
    const size_t width = last_row(table)->count;
    if (is_comment(table, row))
        return row->count != width || is_comment(table, row + 1);
    return row->count < width && row->count <= widest && !cli_is_number(cell_in(table, row, 0));
}

static const cli_row *skip_titles(const cli_table *table, size_t widest) {
    const cli_row *row = table->rows;
    while (row < last_row(table) && is_title(table, row, widest))
        row++;
    return row;
}

static tn_status find_data(cli_table *table, tn_error *err) {
    const cli_row *top = skip_titles(table, SIZE_MAX);
    if (!is_header(table, top)) /* then wider titles could be rows that lack cells */
        top = skip_titles(table, 1);
    table->has_header = is_header(table, top);
    table->first = (size_t)(top - table->rows) + table->has_header;
    table->width = top->count;
    if (table->has_header && is_comment(table, top)) /* as numpy.savetxt writes a header */
        table->cells[top->first_cell] += strspn(table->cells[top->first_cell], "# ");
    for (const cli_row *row = top; row <= last_row(table); row++)
        if (row->count > table->width)
            return cli_fail(err, "line %zu has %zu cells, and line %zu has only %zu%s", row->line,
                            row->count, top->line, top->count,
                            table->separator == ',' ? "; a cell with a comma in it needs quotes"
                                                    : "");
    return TN_OK;
}

/* ---- Numbers ---- */

/* By the numbers that can be read in one way only. Semicolons are usual where the comma is the
 * decimal mark, so with those a point is not taken for granted. */
static char find_decimal_mark(const cli_table *table) {
    bool points = false, commas = false, any_comma = false;
    for (size_t row = 0; row < cli_table_height(table); row++) {
        for (size_t column = 0; column < table->width; column++) {
            const char *cell = cli_table_cell(table, row, column);
            cli_text plain;
            if (!strpbrk(cell, ".,"))
                continue;
            const bool by_point = cli_plain_number(cell, '.', &plain);
            const bool by_comma = cli_plain_number(cell, ',', &plain);
            points |= by_point && !by_comma;
            commas |= by_comma && !by_point;
            any_comma |= by_comma && strchr(cell, ',');
        }
    }
    if (points != commas)
        return points ? '.' : ',';
    return any_comma || table->separator == ';' ? '\0' : '.';
}

static tn_status read_number(const char *cell, char decimal, cli_text *plain, tn_error *err) {
    if (cli_plain_number(cell, (char)(decimal ? decimal : '.'), plain)) {
        cli_text other;
        if (decimal || !cli_plain_number(cell, ',', &other) || strcmp(other.text, plain->text) == 0)
            return TN_OK;
        return cli_fail(err, "'%s' may be %s or %s; say which with --decimal point or comma", cell,
                        plain->text, other.text);
    }
    if (!decimal && cli_plain_number(cell, ',', plain))
        return TN_OK;
    if (!*cell)
        return cli_fail(err, "the cell is empty");
    if (cli_is_number(cell))
        return cli_fail(err, "'%s' is not a number where '%c' is the decimal mark", cell, decimal);
    return cli_fail(err, "'%.60s' is not a number", cell);
}

tn_status cli_table_number(const cli_table *table, size_t row, size_t column, cli_text *plain,
                           tn_error *err) {
    const char *cell = cli_table_cell(table, row, column);
    return cli_table_blame(table, row, column, read_number(cell, table->decimal, plain, err), err);
}

size_t cli_table_count_numbers(const cli_table *table, size_t column) {
    size_t count = 0;
    for (size_t row = 0; row < cli_table_height(table); row++)
        count += cli_is_number(cli_table_cell(table, row, column));
    return count;
}

/* ---- The table ---- */

tn_status cli_table_parse(cli_table *table, const char *text, char decimal, tn_error *err) {
    *table = (cli_table){.separator = choose_separator(text, decimal)};
    TRY(cli_split_csv(table, text, strlen(text), err));
    if (table->row_count == 0)
        return cli_fail(err, "the file is empty");
    TRY(find_data(table, err));
    table->decimal = (char)(decimal ? decimal : find_decimal_mark(table));
    return TN_OK;
}

void cli_table_clear(cli_table *table) {
    free(table->storage);
    free(table->cells);
    free(table->rows);
    *table = (cli_table){0};
}

void cli_table_header_is_data(cli_table *table) {
    table->first -= table->has_header;
    table->has_header = false;
}

const char *cli_table_cell(const cli_table *table, size_t row, size_t column) {
    return cell_in(table, &table->rows[table->first + row], column);
}

const char *cli_table_heading(const cli_table *table, size_t column) {
    return table->has_header ? cell_in(table, &table->rows[table->first - 1], column) : "";
}

tn_status cli_table_blame(const cli_table *table, size_t row, size_t column, tn_status status,
                          tn_error *err) {
    if (status == TN_OK)
        return status;
    const char *heading = cli_table_heading(table, column);
    return cli_context(err, status, "line %zu, column %zu%s%.60s%s",
                       table->rows[table->first + row].line, column + 1, *heading ? " (" : "",
                       heading, *heading ? ")" : "");
}
