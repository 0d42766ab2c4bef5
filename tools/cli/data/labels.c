#include "data/labels.h"

#include "data/table.h"
#include "data/text.h"
#include "files.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    MOST_CLASSES = 1 << 22,
};

const char *const cli_label_name_keys[] = {"display_name", "name",  "class_name", "label_name",
                                           "label",        "class", "category",   NULL};
const char *const cli_label_index_keys[] = {"index",    "id",          "idx",   "class_id",
                                            "label_id", "class_index", "label", NULL};

tn_status cli_set_label(cli_labels *labels, size_t index, const char *name, tn_error *err) {
    cli_strings *names = &labels->names;
    if (index >= MOST_CLASSES)
        return cli_fail(err, "'%s' has the number %zu, which is too large for a class", name,
                        index);
    while (names->count <= index)
        cli_strings_take(names, cli_alloc(1, 1));
    if (*names->items[index])
        return cli_fail(err, "class %zu is both '%s' and '%s'", index, names->items[index], name);
    free(names->items[index]);
    names->items[index] = cli_format("%s", name);
    return TN_OK;
}

/* ---- Lines ---- */

/* Splits "7 cat", "7: cat" or "7,cat". NULL if the line is not like that. */
static const char *after_number(const char *line, size_t *number) {
    char *end;
    *number = strtoul(line, &end, 10);
    const char *name = end + strspn(end, " \t:,;");
    return isdigit((unsigned char)*line) && name > end && *name ? name : NULL;
}

/* The numbers start as a count does and then rise, and are not a part of the names, as they are in
 * "0 stars" to "5 stars". */
static bool is_numbered(const cli_strings *lines) {
    const char *names[3] = {0}; /* the first, the second and the last */
    size_t seen = 0, previous = 0, number;
    for (size_t i = 0; i < lines->count; i++) {
        if (!*lines->items[i])
            continue;
        const char *name = after_number(lines->items[i], &number);
        if (!name || (seen == 0 ? number > 1 : number <= previous) ||
            (seen == 1 && number != previous + 1))
            return false;
        names[2] = names[seen < 2 ? seen : 2] = name;
        previous = number;
        seen++;
    }
    return seen >= 2 && strcmp(names[0], names[2]) != 0 &&
           (seen == 2 || strcmp(names[1], names[2]) != 0);
}

static tn_status read_lines(const char *text, cli_labels *labels, tn_error *err) {
    cli_strings lines = {0};
    while (*text) {
        const size_t length = strcspn(text, "\n");
        char *line = cli_format("%.*s", (int)length, text);
        cli_strings_take(&lines, cli_format("%s", cli_trim(line)));
        free(line);
        text += length + (text[length] == '\n');
    }
    const bool numbered = is_numbered(&lines);
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < lines.count; i++) {
        size_t index = i;
        const char *name = numbered ? after_number(lines.items[i], &index) : lines.items[i];
        if (name && *name)
            status = cli_set_label(labels, index, name, err);
    }
    cli_strings_clear(&lines);
    return status;
}

/* ---- Tables ---- */

/* The column with the best of these headings that holds only indexes, or that does not. Failing
 * that, the only such column. SIZE_MAX if there is none. */
static size_t find_column(const cli_table *table, const char *const *headings, bool of_indexes) {
    size_t found = SIZE_MAX, candidates = 0, best = SIZE_MAX, index;
    for (size_t column = 0; column < table->width; column++) {
        size_t indexes = 0, filled = 0, rank = 0;
        for (size_t row = 0; row < cli_table_height(table); row++) {
            indexes += cli_parse_index(cli_table_cell(table, row, column), &index);
            filled += *cli_table_cell(table, row, column) != '\0';
        }
        if (filled == 0 || (2 * indexes > filled) != of_indexes)
            continue;
        while (headings[rank] && !cli_same_name(headings[rank], cli_table_heading(table, column)))
            rank++;
        if (headings[rank] ? rank < best : best == SIZE_MAX)
            found = column;
        best = headings[rank] && rank < best ? rank : best;
        candidates++;
    }
    return best != SIZE_MAX || candidates == 1 ? found : SIZE_MAX;
}

static tn_status read_label_row(const cli_table *table, size_t row, size_t names, size_t indexes,
                                cli_labels *labels, tn_error *err) {
    size_t index = row;
    if (indexes != SIZE_MAX && !cli_parse_index(cli_table_cell(table, row, indexes), &index))
        return cli_table_blame(table, row, indexes,
                               cli_fail(err, "'%.60s' is not the number of a class",
                                        cli_table_cell(table, row, indexes)),
                               err);
    return cli_table_blame(table, row, names,
                           cli_set_label(labels, index, cli_table_cell(table, row, names), err),
                           err);
}

static tn_status read_columns(cli_table *table, cli_labels *labels, tn_error *err) {
    if (table->row_count == 1) { /* all on one line */
        cli_table_header_is_data(table);
        for (size_t column = 0; column < table->width; column++)
            TRY(cli_set_label(labels, column, cli_table_cell(table, 0, column), err));
        return TN_OK;
    }
    if (table->width == 1 && !cli_is_one_of(cli_table_heading(table, 0), cli_label_name_keys)) {
        labels->first_may_be_title = table->has_header;
        cli_table_header_is_data(table);
    }
    const size_t names = table->width == 1 ? 0 : find_column(table, cli_label_name_keys, false);
    const size_t indexes =
        table->width == 1 ? SIZE_MAX : find_column(table, cli_label_index_keys, true);
    if (names == SIZE_MAX)
        return cli_fail(err,
                        "it is not clear which of the %zu columns holds the labels; head that "
                        "one 'name'",
                        table->width);
    for (size_t row = 0; row < cli_table_height(table); row++)
        TRY(read_label_row(table, row, names, indexes, labels, err));
    return TN_OK;
}

static tn_status read_table(const char *text, cli_labels *labels, tn_error *err) {
    cli_table table;
    tn_status status = cli_table_parse(&table, text, '.', err);
    if (status == TN_OK)
        status = read_columns(&table, labels, err);
    cli_table_clear(&table);
    return status;
}

/* ---- Files ---- */

static tn_status parse_json(const char *text, cJSON **document, tn_error *err) {
    const char *end = text;
    *document = cJSON_ParseWithOpts(text, &end, true);
    return *document ? TN_OK
                     : cli_fail(err, "line %zu is not valid JSON",
                                cli_line_of(text, (size_t)(end - text)));
}

typedef tn_status document_parser(const char *text, cJSON **document, tn_error *err);

/* NULL for lines. A .txt file often holds another form, such as a Python dictionary, which is YAML
 * too; but a vocabulary may start with "[PAD]". */
static document_parser *choose_parser(const char *path, const char *text) {
    const char *start = text + strspn(text, " \t\n");
    const char *second = *start ? start + 1 + strspn(start + 1, " \t\n") : start;
    if (cli_has_extension(path, ".json"))
        return parse_json;
    if (cli_has_extension(path, ".yaml") || cli_has_extension(path, ".yml"))
        return cli_parse_yaml;
    if (cli_has_extension(path, ".pbtxt") || strstr(text, "item {") || strstr(text, "item{"))
        return cli_parse_pbtxt;
    if ((*start == '{' && *second == '"') || (*start == '[' && *second && strchr("\"{", *second)))
        return parse_json;
    if ((*start == '{' && (*second == '\'' || isdigit((unsigned char)*second))) ||
        (*start == '[' && *second == '\'') || strncmp(start, "names:", strlen("names:")) == 0 ||
        strstr(text, "\nnames:"))
        return cli_parse_yaml;
    return NULL;
}

static tn_status read_text(const char *path, const char *text, cli_labels *labels, tn_error *err) {
    TRY(cli_require_utf8(text, err));
    if (!text[strspn(text, " \t\n")])
        return TN_OK;
    if (strstr(text, "version https://git-lfs") == text)
        return cli_fail(err, "this is a Git LFS pointer; fetch the real file with `git lfs pull`");
    if (strstr(text, "</html>") || strstr(text, "<?xml") == text)
        return cli_fail(err, "this is a web page or XML, not a list of labels");
    if (cli_has_extension(path, ".csv") || cli_has_extension(path, ".tsv"))
        return read_table(text, labels, err);
    document_parser *parse = choose_parser(path, text);
    if (!parse)
        return read_lines(text, labels, err);
    cJSON *document = NULL;
    tn_status status = parse(text, &document, err);
    if (status == TN_OK)
        status = cli_labels_from_document(document, labels, err);
    cJSON_Delete(document);
    return status;
}

tn_status cli_read_labels(const char *path, cli_labels *labels, tn_error *err) {
    char *bytes, *text;
    size_t size;
    TRY(cli_read_file(path, &bytes, &size, err));
    tn_status status = cli_decode_text(bytes, size, &text, err);
    if (status == TN_OK)
        status = read_text(path, text, labels, err);
    if (status == TN_OK && labels->names.count == 0)
        status = cli_fail(err, "the file holds no labels");
    free(bytes);
    free(text);
    return cli_context(err, status, "%s", path);
}

void cli_model_labels(const cli_model *model, size_t output, const char *fact, cli_labels *labels) {
    const tn_model_entry *entry = cli_port_metadata(model, "output", output, fact);
    char *text = NULL;
    tn_error err;
    if (entry && (cli_decode_text(entry->data, entry->size, &text, &err) != TN_OK ||
                  read_lines(text, labels, &err) != TN_OK)) {
        cli_complain("warning: the labels in %s: %s", model->path, err.message);
        cli_strings_clear(&labels->names);
    }
    free(text);
}

cli_strings cli_fit_labels(const cli_labels *labels, size_t classes) {
    static const char *const no_class[] = {"background", "__background__", "???", "dummy", NULL};
    const cli_strings *names = &labels->names;
    size_t named = 0;
    for (size_t i = 0; i < names->count; i++)
        named += *names->items[i] != '\0';
    const bool differs = names->count != classes;
    const bool drops_first =
        differs && named == classes + 1 &&
        (labels->first_may_be_title || cli_is_one_of(names->items[0], no_class));
    const bool drops_gaps = differs && named - drops_first == classes;
    cli_strings fitted = {0};
    for (size_t i = drops_first; i < names->count; i++)
        if (*names->items[i] || !drops_gaps)
            cli_strings_take(&fitted, cli_format("%s", names->items[i]));
    return fitted;
}
