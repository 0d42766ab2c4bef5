/* Turns the names of classes into their indexes. */
#include "data/examples.h"
#include "data/labels.h"
#include "data/text.h"

#include <stdlib.h>
#include <strings.h>

tn_shape cli_output_row_shape(const cli_model *model) {
    const uint64_t index = model->session->args->output_index;
    if (index >= model->graph->output_count) /* which the trainer refuses */
        return (tn_shape){TN_UNKNOWN};
    const tn_shape *shape = &model->graph->outputs[index]->shape;
    tn_shape row = {shape->rank > 0 ? shape->rank - 1 : shape->rank};
    for (int32_t axis = 0; axis < row.rank; axis++)
        row.dims[axis] = shape->dims[axis + 1];
    return row;
}

/* One score tells two classes apart. SIZE_MAX if the model does not say. */
static size_t class_count(const cli_model *model) {
    const tn_shape row = cli_output_row_shape(model);
    const int64_t scores = tn_shape_count(&row);
    return scores < 0 ? SIZE_MAX : scores == 1 ? 2 : (size_t)scores;
}

/* A name that is spelled the same comes before one that is only like it. */
static size_t find_class(const cli_strings *classes, const char *name,
                         bool (*is_like)(const char *, const char *)) {
    for (int exact = 1; exact >= 0; exact--)
        for (size_t i = 0; i < classes->count; i++)
            if (exact ? strcmp(classes->items[i], name) == 0 : is_like(classes->items[i], name))
                return i;
    return SIZE_MAX;
}

static bool same_but_for_case(const char *a, const char *b) {
    return strcasecmp(a, b) == 0;
}

static bool never(const char *a, const char *b) {
    (void)a, (void)b;
    return false;
}

/* Stops once there are more than `most`. */
static cli_strings distinct(const cli_strings *names, size_t most,
                            bool (*is_like)(const char *, const char *)) {
    cli_strings found = {0};
    for (size_t i = 0; i < names->count && found.count <= most; i++)
        if (find_class(&found, names->items[i], is_like) == SIZE_MAX)
            cli_strings_take(&found, cli_format("%s", names->items[i]));
    return found;
}

static int compare_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool covers(const cli_strings *classes, const cli_strings *names) {
    for (size_t i = 0; i < names->count; i++)
        if (find_class(classes, names->items[i], cli_same_name) == SIZE_MAX)
            return false;
    return true;
}

/* Names that are all indexes stand for themselves. Others are sorted as Keras, torchvision and
 * scikit-learn sort them. */
static void put_in_order(const cli_strings *names, size_t most, cli_strings *classes) {
    cli_labels labels = {0};
    tn_error ignored;
    bool numbered = true;
    for (size_t i = 0, index; numbered && i < names->count; i++)
        numbered = cli_parse_index(names->items[i], &index) && index < most &&
                   cli_set_label(&labels, index, names->items[i], &ignored) == TN_OK;
    const cli_strings *chosen = numbered ? &labels.names : names;
    for (size_t i = 0; i < chosen->count; i++)
        cli_strings_take(classes, cli_format("%s", chosen->items[i]));
    if (!numbered)
        qsort(classes->items, classes->count, sizeof *classes->items, compare_bytes);
    cli_strings_clear(&labels.names);
}

static tn_status refuse_count(const cli_strings *found, size_t most, tn_error *err) {
    const size_t shown = 12;
    char *list = NULL;
    for (size_t i = 0; i < found->count && i < shown; i++)
        cli_join(&list, ", ", found->items[i]);
    cli_fail(err, "the model tells %zu classes apart, and there are more: %s%s", most, list,
             found->count > shown ? ", ..." : "");
    free(list);
    return err->code;
}

static tn_status choose_classes(const cli_model *model, const cli_strings *names,
                                cli_strings *classes, tn_error *err) {
    const cli_args *args = model->session->args;
    const size_t most = class_count(model);
    /* "A" and "a" are two classes only if that makes the count the model's. */
    cli_strings found = distinct(names, most, never);
    if (found.count != most) {
        cli_strings_clear(&found);
        found = distinct(names, most, same_but_for_case);
    }
    cli_labels labels = {0};
    tn_status status = TN_OK;
    if (args->labels)
        status = cli_read_labels(args->labels, &labels, err);
    else if (found.count > most)
        status = refuse_count(&found, most, err);
    else
        cli_model_labels(model, (size_t)args->output_index, "labels", &labels);
    *classes = cli_fit_labels(&labels, most);
    if (status == TN_OK && !args->labels && !covers(classes, &found)) {
        cli_strings_clear(classes);
        put_in_order(&found, most, classes);
    }
    cli_strings_clear(&labels.names);
    cli_strings_clear(&found);
    return status;
}

tn_status cli_number_classes(const cli_model *model, const cli_strings *names, cli_strings *classes,
                             tn_tensor **targets, tn_error *err) {
    if (classes->count == 0)
        TRY(choose_classes(model, names, classes, err));
    const tn_type type = {TN_I64, .shape = {1, {(int64_t)names->count}}};
    TRY(tn_tensor_create(model->session->runtime, &type, targets, err));
    int64_t *indexes = tn_tensor_data(*targets);
    const char *labels = model->session->args->labels;
    for (size_t row = 0; row < names->count; row++) {
        const size_t index = find_class(classes, names->items[row], cli_same_name);
        if (index == SIZE_MAX)
            return cli_fail(err, "the class '%s' is not among %s%s", names->items[row],
                            labels ? "the labels in " : "those of the training rows",
                            labels ? labels : "");
        indexes[row] = (int64_t)index;
    }
    return TN_OK;
}
