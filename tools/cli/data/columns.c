/* Makes a tensor of a table's columns. */
#include "data/source.h"
#include "data/text.h"
#include "elements.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* ---- The shape ---- */

/* Makes some axes hold `count` elements. An unknown one grows only if the others are 1. */
static bool fit_axes(int64_t *dims, int32_t rank, size_t count) {
    int64_t *unknown = NULL;
    double known = 1;
    for (int32_t axis = 0; axis < rank; axis++) {
        if (dims[axis] == TN_UNKNOWN)
            *(unknown = &dims[axis]) = 1;
        known *= (double)dims[axis];
    }
    if (known != 1 || !unknown)
        return known == (double)count;
    *unknown = (int64_t)count;
    return true;
}

/* The rows fill the first axes and the columns the others, so a table is a batch of examples or
 * one example, but is never turned. Rows to train on fill just the first axis. */
static bool fit_shape(const cli_input *input, size_t rows, size_t columns, tn_shape *shape) {
    const tn_shape *wanted = &input->type.shape;
    *shape = (tn_shape){2, {(int64_t)rows, (int64_t)columns}};
    if (wanted->rank == TN_UNKNOWN)
        return true;
    for (int32_t tried = 0; tried <= wanted->rank; tried++) {
        const int32_t split = tried < wanted->rank ? wanted->rank - 1 - tried : wanted->rank;
        *shape = *wanted;
        if ((split == 1 || !input->takes_rows) && fit_axes(shape->dims, split, rows) &&
            fit_axes(shape->dims + split, shape->rank - split, columns))
            return true;
    }
    return false;
}

static bool fits_some_batch(const cli_input *input, size_t rows, size_t columns, tn_shape *shape) {
    cli_input batch = *input;
    batch.type.shape.dims[0] = TN_UNKNOWN;
    return fit_shape(input, rows, columns, shape) ||
           (input->type.shape.rank > 1 && fit_shape(&batch, rows, columns, shape));
}

static tn_status refuse_shape(const cli_source *source, const cli_parts *columns,
                              const cli_input *input, tn_error *err) {
    const size_t rows = cli_table_height(&source->table);
    tn_shape batch;
    char *advice;
    if (fits_some_batch(input, rows, columns->count, &batch)) {
        cli_text dims = cli_shape_text(&batch);
        *strchr(dims.text, ']') = '\0';
        advice =
            cli_format("to run the rows as a batch, add --shape %s=%s", input->name, dims.text + 1);
    } else {
        advice = cli_format("the columns are %s, and %s:NAME,... chooses among them%s",
                            cli_parts_text(source, columns).text, source->path,
                            source->table.separator == ',' && columns->count == 2
                                ? "; if the comma is a decimal mark, add --decimal comma"
                                : "");
    }
    cli_fail(err, "the table has %zu row%s of %zu column%s, and the model takes %s; %s", rows,
             rows == 1 ? "" : "s", columns->count, columns->count == 1 ? "" : "s",
             cli_type_text(&input->type).text, advice);
    free(advice);
    return err->code;
}

/* ---- The columns ---- */

static bool is_blank(const cli_table *table, size_t column) {
    for (size_t row = 0; row < cli_table_height(table); row++)
        if (*cli_table_cell(table, row, column))
            return false;
    return !*cli_table_heading(table, column);
}

void cli_withdraw_padding(cli_source *source) {
    const cli_table *table = &source->table;
    const char *first = cli_table_heading(table, 0);
    if (table->has_header && table->width > 1 && (!*first || strcmp(first, "Unnamed: 0") == 0))
        cli_parts_remove(&source->offered, 0);
    /* With no header, a blank column between others may be missing numbers. */
    for (size_t column = 0; column < table->width; column++) {
        if (is_blank(table, column))
            cli_parts_remove(&source->offered, column);
        else if (!table->has_header)
            break;
    }
}

typedef struct column_choice {
    const cli_source *source;
    const cli_input *input;
    cli_parts kept, spare;
} column_choice;

static bool has_place_for(const column_choice *choice) {
    tn_shape shape;
    return choice->kept.count > 0 &&
           fits_some_batch(choice->input, cli_table_height(&choice->source->table),
                           choice->kept.count, &shape);
}

static void set_aside(column_choice *choice, size_t column) {
    cli_parts_remove(&choice->kept, column);
    cli_parts_add(&choice->spare, column);
}

static void set_aside_named(column_choice *choice, const char *name) {
    const size_t column = cli_find_part(choice->source, name);
    if (column != SIZE_MAX && !has_place_for(choice))
        set_aside(choice, column);
}

/* Words, if the input takes numbers, and numbers if it takes strings. */
static void set_aside_other_kind(column_choice *choice) {
    const cli_table *table = &choice->source->table;
    const size_t unwanted = choice->input->type.dtype == TN_STRING ? cli_table_height(table) : 0;
    if (has_place_for(choice) || table->row_count == 1)
        return;
    for (size_t i = choice->kept.count; i-- > 0;)
        if (cli_table_count_numbers(table, choice->kept.items[i]) == unwanted)
            set_aside(choice, choice->kept.items[i]);
}

/* The surest first: y may well be a coordinate. */
static void set_aside_spare_columns(column_choice *choice) {
    for (const char *const *name = cli_row_id_names; *name; name++)
        set_aside_named(choice, *name);
    for (const char *const *name = cli_target_names; *name; name++)
        if (strcmp(*name, "y") != 0)
            set_aside_named(choice, *name);
    set_aside_other_kind(choice);
    set_aside_named(choice, "y");
}

/* A map's keys name its columns. If the table knows none of them, its own order holds. */
static tn_status choose_by_keys(column_choice *choice, tn_error *err) {
    const cli_source *source = choice->source;
    cJSON *keys = cli_map_keys(choice->input->described.keys, &choice->input->type.shape);
    const char *missing = NULL;
    cli_parts found = {0};
    for (const cJSON *key = keys && source->table.has_header ? keys->child : NULL; key;
         key = key->next) {
        const size_t column = cli_find_part(source, key->valuestring);
        if (column != SIZE_MAX)
            cli_parts_add(&found, column);
        else if (!missing)
            missing = key->valuestring;
    }
    tn_status status = TN_OK;
    if (found.count > 0 && missing)
        status =
            cli_fail(err, "no column is called '%.60s', which is one of the model's keys", missing);
    if (found.count > 0)
        choice->kept.count = 0;
    for (size_t i = 0; i < found.count; i++)
        cli_parts_add(&choice->kept, found.items[i]);
    free(found.items);
    cJSON_Delete(keys);
    return status;
}

/* ---- The numbers ---- */

static tn_status store_integer(const char *plain, const cli_array *array, size_t index,
                               tn_error *err) {
    const tn_dtype dtype = array->type.dtype;
    const double number = strtod(plain, NULL);
    if (number != floor(number))
        return cli_fail(err, "%s is not a whole number, and the model takes %s", plain,
                        tn_dtype_name(dtype));
    char *end;
    errno = 0;
    const int64_t exact =
        dtype == TN_U64 ? (int64_t)strtoull(plain, &end, 10) : strtoll(plain, &end, 10);
    if (*end || errno || dtype == TN_BOOL)
        cli_set_stored(array, index, number);
    else
        cli_set_integer(array, index, exact);
    return cli_stored(array, index) == number && !errno
               ? TN_OK
               : cli_fail(err, "%s does not fit the model's %s", plain, tn_dtype_name(dtype));
}

/* A quantized input saturates. But a number that it could store, and that is far from any that it
 * stands for, is most likely a stored value. */
static bool seems_stored(const cli_array *array, size_t index, double number) {
    double least, greatest;
    cli_integer_range(array->type.dtype, &least, &greatest);
    const double span = (greatest - least) * array->type.quant->scales[0];
    return number == floor(number) && number >= least && number <= greatest &&
           fabs(cli_real(array, index) - number) > span;
}

static tn_status store(const char *plain, const cli_input *input, const cli_array *array,
                       size_t index, tn_error *err) {
    const tn_type *type = &array->type;
    if (!type->quant && !tn_dtype_is_float(type->dtype))
        return store_integer(plain, array, index, err);
    const double number = strtod(plain, NULL);
    cli_set_real(array, index, number);
    if (input->takes_rows && !isfinite(number))
        return cli_fail(err, "a model cannot be trained on %s", plain);
    if (type->quant && seems_stored(array, index, number))
        return cli_fail(err,
                        "%s is far beyond the quantized input's limit of %g; a table holds real "
                        "values, so give stored ones as .npy",
                        plain, cli_real(array, index));
    if (type->quant ? isnan(number) : isinf(cli_stored(array, index)) && !strstr(plain, "inf"))
        return cli_fail(err, "%s does not fit the model's %s", plain, tn_dtype_name(type->dtype));
    return TN_OK;
}

/* As pandas, R and spreadsheets write a number that is missing. */
static bool is_gap(const char *cell) {
    static const char *const gaps[] = {"na", "n/a", "#n/a", "null", "none", NULL};
    return !*cell || cli_is_one_of(cell, gaps);
}

static tn_status read_cell(const cli_table *table, size_t row, size_t column,
                           const cli_input *input, const cli_array *array, size_t index,
                           tn_error *err) {
    const char *cell = cli_table_cell(table, row, column);
    if (array->type.dtype == TN_STRING) {
        ((tn_string *)array->data)[index] = (tn_string){cell, strlen(cell)};
        return TN_OK;
    }
    cli_text plain = {"nan"};
    if (!input->allows_gaps || !is_gap(cell))
        TRY(cli_table_number(table, row, column, &plain, err));
    return cli_table_blame(table, row, column, store(plain.text, input, array, index, err), err);
}

/* A lone heading above text with commas passes for a title. And where all cells are words, nothing
 * tells a header from a first row but the input's name. */
static tn_status check_heading(const cli_source *source, const cli_parts *columns,
                               const cli_input *input, tn_error *err) {
    const cli_table *table = &source->table;
    const char *heading = cli_table_heading(table, columns->items[0]);
    for (size_t row = 0; row + table->has_header < table->first; row++)
        if (table->rows[row].count == 1 &&
            cli_same_name(table->cells[table->rows[row].first_cell], input->name))
            return cli_fail(err,
                            "line %zu heads one column, and line %zu has more; text with a '%c' in "
                            "it needs quotes",
                            table->rows[row].line, table->rows[table->row_count - 1].line,
                            table->separator);
    for (size_t column = 0; column < table->width; column++)
        if (cli_table_count_numbers(table, column) > 0)
            return TN_OK;
    if (!table->has_header || source->is_chosen || cli_same_name(heading, input->name))
        return TN_OK;
    return cli_fail(err,
                    "'%.60s' may be a heading or the first text; head the column '%s', or name it "
                    "as in %s:HEADING",
                    heading, input->name, source->path);
}

static tn_status read_cells(const cli_source *source, const cli_parts *columns, cli_input *input,
                            tn_error *err) {
    const cli_table *table = &source->table;
    tn_type type = {input->type.dtype, TN_KIND_TENSOR, .quant = input->type.quant};
    if (!fit_shape(input, cli_table_height(table), columns->count, &type.shape))
        return refuse_shape(source, columns, input, err);
    TRY(tn_tensor_create(source->session->runtime, &type, &input->tensor, err));
    const cli_array array = cli_tensor_array(input->tensor);
    for (size_t row = 0, index = 0; row < cli_table_height(table); row++)
        for (size_t i = 0; i < columns->count; i++, index++)
            TRY(read_cell(table, row, columns->items[i], input, &array, index, err));
    if (type.shape.rank > 0 && (size_t)type.shape.dims[0] == cli_table_height(table))
        input->table_rows = cli_table_height(table);
    /* Strings still point into the table. */
    return tn_tensor_write(input->tensor, array.data, tn_tensor_bytes(input->tensor), err);
}

tn_status cli_read_columns(const cli_source *source, const cli_parts *columns, cli_input *input,
                           tn_error *err) {
    if (input->type.dtype == TN_STRING && columns->count > 0)
        TRY(check_heading(source, columns, input, err));
    if (cli_table_height(&source->table) == 0 || columns->count == 0)
        return cli_fail(err, "this text holds no rows of numbers");
    if (tn_dtype_describe(input->type.dtype)->family == 'c' || input->type.kind & TN_KIND_SEQUENCE)
        return cli_fail(err, "the model takes %s, which a table cannot hold",
                        cli_type_text(&input->type).text);
    column_choice choice = {source, input};
    for (size_t i = 0; i < columns->count; i++)
        cli_parts_add(&choice.kept, columns->items[i]);
    tn_status status = source->is_chosen ? TN_OK : choose_by_keys(&choice, err);
    if (!source->is_chosen && columns->count > 1)
        set_aside_spare_columns(&choice);
    if (status == TN_OK)
        status = read_cells(source, has_place_for(&choice) ? &choice.kept : columns, input, err);
    if (status == TN_OK && choice.spare.count > 0)
        cli_complain("%s: input '%s' has no place for the column%s %s", source->path, input->name,
                     choice.spare.count == 1 ? "" : "s",
                     cli_parts_text(source, &choice.spare).text);
    free(choice.kept.items);
    free(choice.spare.items);
    return status;
}
