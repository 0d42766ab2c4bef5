#include "data/examples.h"

#include "data/source.h"
#include "data/text.h"
#include "elements.h"
#include "files.h"
#include "inputs.h"

#include <stdlib.h>

typedef struct loader {
    cli_training_data *data;
    cli_data_set *set;
    cli_input_files files;
    cli_source target_file; /* if the targets have a file of their own */
    cli_source *targets;    /* that, or one of `files` */
    cli_parts target_parts;
} loader;

/* ---- Where the targets are ---- */

static bool take_usual_target(loader *l, cli_source *source) {
    for (const char *const *name = cli_target_names; *name; name++) {
        const size_t part = cli_find_part(source, *name);
        if (part != SIZE_MAX) {
            l->targets = source;
            cli_parts_add(&l->target_parts, part);
            return true;
        }
    }
    return false;
}

static tn_status open_target_file(loader *l, const char *y, tn_error *err) {
    cli_source *source = l->targets = &l->target_file;
    TRY(cli_source_open(source, l->set->model.session, y, err));
    const tn_shape row = cli_output_row_shape(&l->set->model);
    const bool has_all = source->table.rows &&
                         tn_shape_count(&row) == (int64_t)source->offered.count &&
                         cli_find_part(source, cli_row_id_names[0]) == SIZE_MAX;
    if (source->is_chosen || has_all || !take_usual_target(l, source))
        for (size_t i = 0; i < source->offered.count; i++)
            cli_parts_add(&l->target_parts, source->offered.items[i]);
    return TN_OK;
}

static tn_status ask_for_targets(const cli_source *source, const char *option, tn_error *err) {
    if (source->names.count == 0)
        return cli_fail(err, "%s has no targets, so %s must give their file", source->path, option);
    return cli_fail(err, "%s: %s must say which of %s holds the targets, or give their file",
                    source->path, option, cli_parts_text(source, &source->offered).text);
}

/* `y` is a file, a list of parts of the first input's file, or NULL. */
static tn_status find_targets(loader *l, const char *y, const char *option, tn_error *err) {
    cli_source *first = &l->files.sources[0];
    const size_t length = y ? cli_source_path_length(y) : 0;
    if (!y)
        return take_usual_target(l, first) ? TN_OK : ask_for_targets(first, option, err);
    const bool is_first = length == strlen(first->path) && strncmp(y, first->path, length) == 0;
    if (first->names.count == 0 || (length > 0 && (!is_first || !y[length])))
        return open_target_file(l, y, err);

    cli_source whole = *first; /* the user may have chosen other parts as the inputs */
    whole.offered = (cli_parts){0};
    for (size_t part = 0; part < first->names.count; part++)
        cli_parts_add(&whole.offered, part);
    l->targets = first;
    const tn_status status =
        cli_parse_parts(&whole, length ? y + length + 1 : y, &l->target_parts, err);
    free(whole.offered.items);
    return length ? cli_context(err, status, "%s", first->path)
                  : cli_context(err, status, "%s is no file, and in %s", y, first->path);
}

/* ---- Targets in a table ---- */

static tn_status read_class_names(loader *l, tn_error *err) {
    const cli_table *table = &l->targets->table;
    const size_t column = l->target_parts.items[0];
    cli_strings names = {0};
    tn_status status = TN_OK;
    for (size_t row = 0; status == TN_OK && row < cli_table_height(table); row++) {
        cli_strings_take(&names, cli_format("%s", cli_table_cell(table, row, column)));
        if (!*names.items[row])
            status = cli_table_blame(table, row, column, cli_fail(err, "the cell is empty"), err);
    }
    if (status == TN_OK)
        status =
            cli_number_classes(&l->set->model, &names, &l->data->classes, &l->set->targets, err);
    cli_strings_clear(&names);
    return cli_context(err, status, "%s", l->targets->path);
}

/* Text has no types, and the default loss takes integers that are all 0 or 1 for classes. */
static bool are_binary(const tn_tensor *targets) {
    const cli_array array = cli_tensor_array(targets);
    for (size_t i = 0, count = cli_number_count(&array); i < count; i++)
        if (cli_stored(&array, i) != 0 && cli_stored(&array, i) != 1)
            return false;
    return true;
}

static tn_status read_target_numbers(loader *l, cli_input *targets, tn_error *err) {
    const tn_shape row = cli_output_row_shape(&l->set->model);
    const int64_t columns = (int64_t)l->target_parts.count, scores = tn_shape_count(&row);
    targets->type.shape = (tn_shape){2, {TN_UNKNOWN, columns}};
    if (columns == scores) {
        targets->type.shape.rank = row.rank + 1;
        memcpy(targets->type.shape.dims + 1, row.dims, (size_t)row.rank * sizeof *row.dims);
    }
    TRY(cli_source_read(l->targets, &l->target_parts, targets, err));
    if (!are_binary(targets->tensor))
        return TN_OK;
    tn_tensor_release(targets->tensor);
    targets->tensor = NULL;
    targets->type.dtype = TN_I64;
    return cli_source_read(l->targets, &l->target_parts, targets, err);
}

static tn_status read_targets(loader *l, tn_error *err) {
    cli_table *table = &l->targets->table;
    const int64_t rows = tn_tensor_type(l->set->inputs[0])->shape.dims[0];
    if (table->rows && l->target_parts.count == 1 &&
        2 * cli_table_count_numbers(table, l->target_parts.items[0]) < cli_table_height(table)) {
        if (table->width == 1 && (int64_t)cli_table_height(table) + 1 == rows &&
            !cli_is_one_of(cli_table_heading(table, 0), cli_target_names))
            cli_table_header_is_data(table);
        return read_class_names(l, err);
    }
    if (table->width == 1 && !table->has_header && (int64_t)cli_table_height(table) == rows + 1)
        return cli_fail(err,
                        "%s has one row more than the inputs; if its first is a heading, such as "
                        "the 0 that pandas writes, make that a word",
                        l->targets->path);
    cli_input targets = {"targets", {TN_F64, .shape = {1, {TN_UNKNOWN}}}, .takes_rows = true};
    const tn_status status = table->rows
                                 ? read_target_numbers(l, &targets, err)
                                 : cli_source_read(l->targets, &l->target_parts, &targets, err);
    l->set->targets = targets.tensor;
    return status;
}

/* ---- A data set ---- */

/* Gives the validation table's columns the order of the training table's. */
static void align_columns(cli_source *source, cli_strings *header) {
    if (!source->table.has_header || source->is_chosen)
        return;
    const bool is_training = header->count == 0;
    for (size_t i = 0; is_training && i < source->names.count; i++)
        cli_strings_take(header, cli_format("%s", source->names.items[i]));
    for (size_t i = 0; !is_training && i < header->count; i++) {
        const size_t part = cli_find_part(source, header->items[i]);
        if (part != SIZE_MAX) {
            cli_parts_remove(&source->offered, part);
            cli_parts_add(&source->offered, part);
        }
    }
}

static tn_status gather_inputs(cli_data_set *set, tn_error *err) {
    for (size_t i = 0; i < set->model.input_count; i++) {
        set->inputs[i] = set->model.inputs[i].tensor;
        if (!set->inputs[i])
            return cli_fail(err, "the model has %zu inputs, and there are no rows for '%s'",
                            set->model.input_count, set->model.inputs[i].name);
    }
    return TN_OK;
}

static tn_status read_files(loader *l, const cli_strings *x, const char *y, const char *option,
                            tn_error *err) {
    TRY(cli_open_input_files(&l->files, &l->set->model, x, err));
    TRY(find_targets(l, y, option, err));
    cli_source *first = &l->files.sources[0];
    for (size_t i = 0; l->targets == first && i < l->target_parts.count; i++)
        cli_parts_remove(&first->offered, l->target_parts.items[i]);
    align_columns(first, &l->data->columns);
    TRY(cli_fill_inputs(&l->files, &l->set->model, err));
    TRY(gather_inputs(l->set, err));
    return read_targets(l, err);
}

static void start_set(cli_data_set *set, const cli_model *model) {
    set->model = *model;
    set->model.inputs = cli_alloc(model->input_count, sizeof *model->inputs);
    set->inputs = cli_alloc(model->input_count, sizeof *set->inputs);
    for (size_t i = 0; i < model->input_count; i++) {
        cli_input *input = &set->model.inputs[i];
        *input = model->inputs[i];
        input->type.shape.dims[0] = TN_UNKNOWN;
        input->takes_rows = true;
    }
}

static tn_status load_set(cli_training_data *data, cli_data_set *set, const cli_strings *x,
                          const char *y, const char *option, tn_error *err) {
    const char *folder = x->count == 1 && cli_is_folder(x->items[0]) ? x->items[0] : NULL;
    if (folder && y)
        return cli_fail(err, "%s: its folders are the classes, so it takes no %s", folder, option);
    if (folder) {
        TRY(cli_load_class_folders(folder, &data->classes, set, err));
        TRY(gather_inputs(set, err));
    } else {
        loader l = {data, set};
        const tn_status status = read_files(&l, x, y, option, err);
        cli_close_input_files(&l.files);
        cli_source_close(&l.target_file);
        free(l.target_parts.items);
        TRY(status);
    }
    set->examples = (tn_examples){set->inputs, set->model.input_count, set->targets};
    return TN_OK;
}

tn_status cli_load_training_data(const cli_model *model, cli_training_data *data, tn_error *err) {
    const cli_args *args = model->session->args;
    start_set(&data->training, model);
    TRY(load_set(data, &data->training, &args->x, args->y, "--y", err));
    cli_report_sample_rates(&data->training.model);
    if (args->validation_x.count == 0)
        return TN_OK;
    const bool y_names_parts = args->y && cli_source_path_length(args->y) == 0;
    const char *y = args->validation_y ? args->validation_y : y_names_parts ? args->y : NULL;
    start_set(&data->validation, model);
    return load_set(data, &data->validation, &args->validation_x, y, "--val-y", err);
}

static void clear_set(cli_data_set *set) {
    for (size_t i = 0; i < set->model.input_count; i++)
        tn_tensor_release(set->model.inputs[i].tensor);
    free(set->model.inputs);
    free(set->inputs);
    tn_tensor_release(set->targets);
}

void cli_training_data_clear(cli_training_data *data) {
    clear_set(&data->training);
    clear_set(&data->validation);
    cli_strings_clear(&data->classes);
    cli_strings_clear(&data->columns);
}
