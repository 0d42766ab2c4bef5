#include "report.h"

#include "files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

/* The length of the UTF-8 character at `text`; 0 if there is no valid one. */
static size_t decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    const size_t length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    return *code >= least[length] && *code <= 0x10ffff && *code >> 11 != 0x1b ? length : 0;
}

/* Terminal controls, the marks that turn the direction of text, and two codes that XML forbids. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static void mend(char *text, bool keep_controls) {
    char *end = text;
    while (*text) {
        uint32_t code;
        const size_t length = decode(text, &code);
        if (length && (keep_controls || !is_control(code))) {
            memmove(end, text, length);
            end += length;
        } else {
            *end++ = '?';
        }
        text += length ? length : 1;
    }
    *end = '\0';
}

void cli_make_printable(char *text) {
    mend(text, false);
}

void cli_print_line(const char *format, ...) {
    char line[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    cli_make_printable(line);
    puts(line);
}

cJSON *cli_add_row(cJSON *rows) {
    cJSON *row = cJSON_CreateObject();
    cJSON_AddItemToArray(rows, row);
    return row;
}

void cli_add_text(cJSON *object, const char *key, const char *text) {
    cJSON *item = cJSON_AddStringToObject(object, key, text);
    if (item)
        mend(item->valuestring, true);
}

void cli_append_text(cJSON *array, const char *text) {
    cJSON *item = cJSON_CreateString(text);
    if (cJSON_AddItemToArray(array, item))
        mend(item->valuestring, true);
}

void cli_add_number(cJSON *object, const char *key, double number) {
    cJSON_AddNumberToObject(object, key, number);
}

void cli_add_type(cJSON *object, const tn_type *type) {
    static const char *const kinds[] = {"tensor", "sequence", "optional", "optional_sequence"};
    cli_add_text(object, "text", cli_type_text(type).text);
    cli_add_text(object, "type", tn_dtype_name(type->dtype));
    if (type->kind != TN_KIND_TENSOR)
        cli_add_text(object, "kind", kinds[type->kind]);
    cJSON *dims = type->shape.rank < 0 ? cJSON_CreateNull() : cJSON_CreateArray();
    for (int32_t i = 0; i < type->shape.rank; i++)
        cJSON_AddItemToArray(dims, type->shape.dims[i] < 0
                                       ? cJSON_CreateNull()
                                       : cJSON_CreateNumber((double)type->shape.dims[i]));
    cJSON_AddItemToObject(object, "shape", dims);
    if (type->quant && type->quant->count == 1) {
        cli_add_number(object, "scale", type->quant->scales[0]);
        cli_add_number(object, "zero_point", tn_zero_point(type->quant, 0));
    }
}

static void add_operands(cJSON *object, const char *key, tn_value *const *values, size_t count) {
    const size_t most = 8;
    char *text = cli_format("%s", "");
    for (size_t i = 0; i < count && i < most; i++) {
        const tn_type type = values[i] ? cli_value_type(values[i]) : (tn_type){0};
        cli_join(&text, " ", values[i] ? cli_type_text(&type).text : "-");
    }
    if (count > most)
        cli_join(&text, " ", "...");
    cli_add_text(object, key, text);
    free(text);
}

void cli_add_node(cJSON *object, const tn_node *node) {
    cli_add_number(object, "node", node->source_index);
    cli_add_text(object, "op", tn_op_describe(node->op)->name);
    cli_add_text(object, "name", node->name);
    add_operands(object, "inputs", node->inputs, node->input_count);
    add_operands(object, "outputs", node->outputs, node->output_count);
}

double cli_number(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNumber(item) ? item->valuedouble : 0;
}

const char *cli_string(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsString(item) ? item->valuestring : "";
}

cJSON *cli_find_row(cJSON *rows, const char *key, const char *text) {
    cJSON *row;
    cJSON_ArrayForEach(row, rows) {
        if (strcmp(cli_string(row, key), text) == 0)
            return row;
    }
    row = cli_add_row(rows);
    cli_add_text(row, key, text);
    return row;
}

void cli_accumulate(cJSON *object, const char *key, double amount) {
    cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    if (item)
        cJSON_SetNumberHelper(item, item->valuedouble + amount);
    else
        cli_add_number(object, key, amount);
}

void cli_sort_rows(cJSON *rows, const char *key) {
    for (int unsorted = cJSON_GetArraySize(rows); unsorted > 0; unsorted--) {
        cJSON *largest = rows->child, *row = rows->child;
        for (int i = 0; i < unsorted; i++, row = row->next)
            if (cli_number(row, key) > cli_number(largest, key))
                largest = row;
        cJSON_AddItemToArray(rows, cJSON_DetachItemViaPointer(rows, largest));
    }
}

static char *cell_text(const cJSON *row, const cli_column *column) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(row, column->key);
    if (cJSON_IsNumber(item))
        return column->decimals == CLI_BYTES
                   ? cli_format("%s", cli_bytes_text(item->valuedouble).text)
                   : cli_format("%.*f", column->decimals, item->valuedouble);
    char *text = cli_format("%s", cli_string(row, column->key));
    cli_make_printable(text);
    return text;
}

static int text_width(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

typedef struct column_layout {
    int width; /* 0 hides a column that is empty in every row */
    bool numeric;
} column_layout;

/* A NULL row prints the titles. */
static void print_row(const cJSON *row, const cli_column *columns, const column_layout *layout) {
    int blanks = 0; /* held back, so that no line ends in them */
    for (size_t i = 0; columns[i].key; i++) {
        if (layout[i].width == 0)
            continue;
        char *text = row ? cell_text(row, &columns[i]) : cli_format("%s", columns[i].title);
        const int padding = layout[i].width - text_width(text);
        blanks += 2 + (layout[i].numeric ? padding : 0);
        if (*text) {
            printf("%*s%s", blanks, "", text);
            blanks = 0;
        }
        blanks += layout[i].numeric ? 0 : padding;
        free(text);
    }
    putchar('\n');
}

void cli_print_table(const cJSON *rows, const cli_column *columns) {
    size_t count = 0;
    while (columns[count].key)
        count++;
    column_layout *layout = cli_alloc(count, sizeof *layout);
    const cJSON *row;
    for (size_t i = 0; i < count; i++) {
        cJSON_ArrayForEach(row, rows) {
            char *text = cell_text(row, &columns[i]);
            if (text_width(text) > layout[i].width)
                layout[i].width = text_width(text);
            free(text);
            layout[i].numeric |=
                cJSON_IsNumber(cJSON_GetObjectItemCaseSensitive(row, columns[i].key)) != 0;
        }
        if (layout[i].width > 0 && layout[i].width < text_width(columns[i].title))
            layout[i].width = text_width(columns[i].title);
    }
    if (rows && rows->child)
        print_row(NULL, columns, layout);
    cJSON_ArrayForEach(row, rows) {
        print_row(row, columns, layout);
    }
    free(layout);
}

void cli_print_csv_heading(const cli_column *columns) {
    for (const cli_column *column = columns; column->key; column++)
        printf("%s%c", column->key, column[1].key ? ',' : '\n');
}

void cli_put_csv_text(FILE *file, const char *text) {
    /* A spreadsheet takes a cell that starts with one of these for a formula. */
    const bool formula = *text && strchr("=+-@\t\r", text[strspn(text, " \n")]);
    const char *quote = formula || strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    fprintf(file, "%s%s", quote, formula ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', file);
        fputc(*text, file);
    }
    fputs(quote, file);
}

void cli_print_csv_row(const cJSON *row, const cli_column *columns) {
    for (const cli_column *column = columns; column->key; column++) {
        const cJSON *item = cJSON_GetObjectItemCaseSensitive(row, column->key);
        if (cJSON_IsNumber(item)) {
            printf("%.*f", column->decimals > 0 ? 6 : 0, item->valuedouble);
        } else {
            char *text = cell_text(row, column);
            cli_put_csv_text(stdout, text);
            free(text);
        }
        putchar(column[1].key ? ',' : '\n');
    }
}

/* Frees the text. */
static void put_json(FILE *stream, char *text) {
    if (!text) {
        cli_complain("out of memory");
        exit(1);
    }
    /* cJSON escapes the ASCII controls, but a terminal may obey the others too. */
    for (const char *next = text; *next;) {
        uint32_t code;
        const size_t length = decode(next, &code);
        if (length && code >= 0x7f && is_control(code))
            fprintf(stream, "\\u%04x", (unsigned)code);
        else
            fwrite(next, 1, length, stream);
        next += length ? length : 1;
    }
    fputc('\n', stream);
    cJSON_free(text);
}

void cli_print_json(const cJSON *document) {
    put_json(stdout, cJSON_Print(document));
}

tn_status cli_write_json(const cJSON *document, const char *path, tn_error *err) {
    cli_draft draft;
    cli_draft_open(&draft);
    put_json(draft.stream, cJSON_PrintUnformatted(document));
    return cli_draft_save(&draft, path, err);
}
