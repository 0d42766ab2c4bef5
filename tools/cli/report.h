/* Printing results. A command gathers them as JSON, which is then printed whole, or as tables for a
 * terminal or a spreadsheet. Names come from untrusted files, and stay plain text in all three. */
#ifndef TENON_CLI_REPORT_H
#define TENON_CLI_REPORT_H

#include "support.h"

#include <cJSON.h>
#include <stdio.h>

/* Replaces control characters, and bytes that are not UTF-8, with '?'. */
void cli_make_printable(char *text);

/* Prints one printable line to stdout. */
void cli_print_line(const char *format, ...) TN_PRINTF(1);

cJSON *cli_add_row(cJSON *rows);
void cli_add_text(cJSON *object, const char *key, const char *text);
void cli_append_text(cJSON *array, const char *text);
void cli_add_number(cJSON *object, const char *key, double number);

/* Adds "text", "type" and "shape", and "kind", "scale" and "zero_point" where they apply. */
void cli_add_type(cJSON *object, const tn_type *type);

/* Adds "node", "op", "name", and the types of its operands as text in "inputs" and "outputs". */
void cli_add_node(cJSON *object, const tn_node *node);

/* A member's value; 0 or "" if it is missing. */
double cli_number(const cJSON *object, const char *key);
const char *cli_string(const cJSON *object, const char *key);

/* The row whose `key` is `text`, which is added if there is none. */
cJSON *cli_find_row(cJSON *rows, const char *key, const char *text);

/* Adds to a member, which starts at 0. */
void cli_accumulate(cJSON *object, const char *key, double amount);

/* Puts the rows with the largest `key` first. */
void cli_sort_rows(cJSON *rows, const char *key);

/* A list of columns ends with one whose key is NULL. */
typedef struct cli_column {
    const char *key; /* in each row; also the heading in CSV */
    const char *title;
    int decimals; /* of a number; CLI_BYTES prints a size */
} cli_column;

#define CLI_BYTES (-1)

void cli_print_table(const cJSON *rows, const cli_column *columns);
void cli_print_csv_heading(const cli_column *columns);
void cli_print_csv_row(const cJSON *row, const cli_column *columns);
/* One cell, which a spreadsheet shows as text. */
void cli_put_csv_text(FILE *file, const char *text);
void cli_print_json(const cJSON *document);
tn_status cli_write_json(const cJSON *document, const char *path, tn_error *err);

#endif
