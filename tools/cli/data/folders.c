/* Examples that are sorted into a folder for each class. */
#include "data/examples.h"
#include "data/source.h"
#include "files.h"

#include <stdlib.h>

static bool is_example(const char *path) {
    return cli_is_media_file(path) && !cli_is_folder(path);
}

static bool holds_folders(const char *folder) {
    cli_strings entries = {0};
    tn_error ignored;
    bool found = false;
    cli_list_folder(folder, &entries, &ignored);
    for (size_t i = 0; i < entries.count; i++)
        found |= cli_is_folder(entries.items[i]);
    cli_strings_clear(&entries);
    return found;
}

/* Adds the files under an entry of the top folder, and its name for each of them. */
static tn_status list_class(const char *path, bool may_be_empty, cli_strings *files,
                            cli_strings *names, tn_error *err) {
    const char *name = path + os_folder_length(path);
    if (is_example(path))
        return cli_fail(err, "%s has no class; put it in a folder that is named after one", path);
    if (!cli_is_folder(path) || strcmp(name, "__MACOSX") == 0)
        return TN_OK;
    if (strcmp(name, "train") == 0 && holds_folders(path))
        return cli_fail(err, "%s seems to hold the classes; give that folder instead", path);
    TRY(cli_find(path, is_example, files, err));
    if (files->count == names->count && !may_be_empty)
        return cli_fail(err, "%s holds no pictures or recordings", path);
    while (names->count < files->count)
        cli_strings_take(names, cli_format("%s", name));
    return TN_OK;
}

static tn_status list_examples(const char *folder, bool classes_are_known, cli_strings *files,
                               cli_strings *names, tn_error *err) {
    cli_strings entries = {0};
    tn_status status = cli_list_folder(folder, &entries, err);
    for (size_t i = 0; status == TN_OK && i < entries.count; i++)
        status = list_class(entries.items[i], classes_are_known, files, names, err);
    cli_strings_clear(&entries);
    if (status == TN_OK && files->count == 0)
        return cli_fail(err, "%s needs a folder of pictures or recordings for each class", folder);
    return status;
}

/* The first example settles the shape of all. */
static tn_status add_row(tn_runtime *runtime, const tn_tensor *example, size_t row, size_t rows,
                         tn_tensor **all, tn_error *err) {
    tn_type type = *tn_tensor_type(example);
    if (type.shape.dims[0] != 1)
        return cli_fail(err, "the model takes %s, with no axis for the rows",
                        cli_type_text(&type).text);
    type.shape.dims[0] = (int64_t)rows;
    if (row == 0)
        TRY(tn_tensor_create(runtime, &type, all, err));
    if (!tn_shape_equal(&type.shape, &tn_tensor_type(*all)->shape))
        return cli_fail(err,
                        "it gives %s, unlike the files before it; --shape sets one size for all "
                        "pictures",
                        cli_type_text(tn_tensor_type(example)).text);
    const size_t bytes = tn_tensor_bytes(example);
    return tn_tensor_read(example, (char *)tn_tensor_data(*all) + row * bytes, bytes, err);
}

static tn_status read_examples(const cli_session *session, const cli_strings *files,
                               cli_input *input, tn_error *err) {
    tn_status status = TN_OK;
    for (size_t row = 0; status == TN_OK && row < files->count; row++) {
        const char *path = files->items[row];
        cli_input one = *input;
        one.tensor = NULL;
        one.type.shape.dims[0] = 1;
        cli_source source;
        status = cli_source_open(&source, session, path, err);
        if (status == TN_OK)
            status = cli_source_read(&source, &source.offered, &one, err);
        if (status == TN_OK && row > 0 && one.sample_rate != input->sample_rate)
            status = cli_fail(err, "%s is at %u Hz, unlike the files before it; give --sample-rate",
                              path, (unsigned)one.sample_rate);
        if (status == TN_OK)
            status = cli_context(
                err, add_row(session->runtime, one.tensor, row, files->count, &input->tensor, err),
                "%s", path);
        input->sample_rate = one.sample_rate;
        input->was_warned = one.was_warned;
        tn_tensor_release(one.tensor);
        cli_source_close(&source);
    }
    return status;
}

tn_status cli_load_class_folders(const char *folder, cli_strings *classes, cli_data_set *set,
                                 tn_error *err) {
    const cli_model *model = &set->model;
    if (model->input_count != 1)
        return cli_fail(err, "%s: folders of classes suit a model with one input, not %zu", folder,
                        model->input_count);
    cli_strings files = {0}, names = {0};
    tn_status status = list_examples(folder, classes->count > 0 || model->session->args->labels,
                                     &files, &names, err);
    if (status == TN_OK)
        status = cli_context(err, cli_number_classes(model, &names, classes, &set->targets, err),
                             "%s", folder);
    if (status == TN_OK)
        status = read_examples(model->session, &files, model->inputs, err);
    cli_strings_clear(&files);
    cli_strings_clear(&names);
    return status;
}
