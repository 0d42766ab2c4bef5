/* A table of text, as spreadsheets and scripts save one. */
#ifndef TENON_CLI_DATA_TABLE_H
#define TENON_CLI_DATA_TABLE_H

#include "support.h"

/* A row that is not empty. Empty cells at its end are not counted. */
typedef struct cli_row {
    size_t first_cell, count;
    size_t line;
} cli_row;

typedef struct cli_table {
    char *storage;
    const char **cells; /* trimmed */
    cli_row *rows;
    size_t row_count;
    size_t first; /* the first row of data; titles and the header are above it */
    size_t width;
    bool has_header;
    char separator;
    char decimal; /* settles a number such as 1,234; 0 if nothing does */
} cli_table;

/* What people call the columns that are not a model's input, the likeliest first. */
extern const char *const cli_target_names[], *const cli_row_id_names[];

/* Finds the separator, the header, and the decimal mark unless `decimal` gives it. Clear the table
 * even if this fails. */
tn_status cli_table_parse(cli_table *table, const char *text, char decimal, tn_error *err);
void cli_table_clear(cli_table *table);

/* Where all cells are words, only the caller can tell that the first row is no header. */
void cli_table_header_is_data(cli_table *table);

/* The rows of data, which the functions below count from 0. */
static inline size_t cli_table_height(const cli_table *table) {
    return table->row_count - table->first;
}

/* These give "" where there is nothing. */
const char *cli_table_cell(const cli_table *table, size_t row, size_t column);
const char *cli_table_heading(const cli_table *table, size_t column);

size_t cli_table_count_numbers(const cli_table *table, size_t column);

/* A cell's number, as strtod reads it. */
tn_status cli_table_number(const cli_table *table, size_t row, size_t column, cli_text *plain,
                           tn_error *err);

/* If `status` is a failure, puts the cell's line and column in front of its message. */
tn_status cli_table_blame(const cli_table *table, size_t row, size_t column, tn_status status,
                          tn_error *err);

/* ---- csv.c ---- */

/* Sets the table's storage, cells and rows. If it fails, they hold what came before the fault. */
tn_status cli_split_csv(cli_table *table, const char *text, size_t size, tn_error *err);

#endif
