/* Which of a file's arrays or columns goes to which input. */
#include "data/source.h"
#include "data/text.h"

#include <stdlib.h>

void cli_parts_add(cli_parts *parts, size_t part) {
    parts->items = cli_resize(parts->items, parts->count + 1, sizeof *parts->items);
    parts->items[parts->count++] = part;
}

void cli_parts_remove(cli_parts *parts, size_t part) {
    size_t kept = 0;
    for (size_t i = 0; i < parts->count; i++)
        if (parts->items[i] != part)
            parts->items[kept++] = parts->items[i];
    parts->count = kept;
}

size_t cli_find_part(const cli_source *source, const char *name) {
    size_t alike = SIZE_MAX;
    for (size_t i = 0; *name && i < source->offered.count; i++) {
        const size_t part = source->offered.items[i];
        if (strcmp(source->names.items[part], name) == 0)
            return part;
        if (alike == SIZE_MAX && cli_same_name(source->names.items[part], name))
            alike = part;
    }
    return alike;
}

cli_text cli_parts_text(const cli_source *source, const cli_parts *parts) {
    const size_t room = 100, longest_name = 40;
    cli_text result = {""};
    size_t length = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const size_t part = parts->items[i];
        const char *name = source->names.items[part], *comma = i ? ", " : "";
        char *end = result.text + length;
        const size_t left = sizeof result.text - length;
        if (length > room && i + 1 < parts->count) { /* the last is often the one that matters */
            length += (size_t)snprintf(end, left, ", ...");
            i = parts->count - 2;
        } else if (*name) {
            length += (size_t)snprintf(end, left, "%s%.*s", comma, (int)longest_name, name);
        } else {
            length += (size_t)snprintf(end, left, "%s%zu", comma, part + 1);
        }
    }
    return result;
}

/* Adds "7" or "2-65". */
static bool add_numbered(const cli_source *source, char *item, cli_parts *parts) {
    char *dash = strchr(item, '-');
    size_t first, last;
    if (dash)
        *dash = '\0';
    const bool valid = cli_parse_index(item, &first) &&
                       cli_parse_index(dash ? dash + 1 : item, &last) && first >= 1 &&
                       first <= last && last <= source->names.count;
    if (dash)
        *dash = '-';
    for (; valid && first <= last; first++)
        cli_parts_add(parts, first - 1);
    return valid;
}

tn_status cli_parse_parts(const cli_source *source, const char *list, cli_parts *parts,
                          tn_error *err) {
    if (source->names.count == 0)
        return cli_fail(err, "only a table or a .npz file has parts such as '%s'", list);
    const char *commas = cli_find_part(source, list) == SIZE_MAX ? "," : "";
    tn_status status = TN_OK;
    do {
        const size_t length = strcspn(list, commas);
        char *copy = cli_format("%.*s", (int)length, list), *item = cli_trim(copy);
        const size_t part = cli_find_part(source, item);
        if (part != SIZE_MAX)
            cli_parts_add(parts, part);
        else if (!add_numbered(source, item, parts))
            status = cli_fail(err, "there is no %s '%s' among %s",
                              source->table.rows ? "column" : "array", item,
                              cli_parts_text(source, &source->offered).text);
        free(copy);
        list += length;
    } while (status == TN_OK && *list++);
    return status;
}

/* ---- Inputs ---- */

static tn_status read_parts(const cli_source *source, const cli_parts *parts, cli_input *input,
                            tn_error *err) {
    return cli_context(err, cli_source_read(source, parts, input, err), "input '%s'", input->name);
}

/* So that the columns x, y and z all go to an input that is called x. */
static bool takes_one_column(const cli_model *model, const cli_input *input) {
    const tn_shape *shape = &input->type.shape;
    bool is_open = shape->rank == TN_UNKNOWN;
    for (int32_t axis = 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] > 1)
            return false;
        is_open |= shape->dims[axis] == TN_UNKNOWN;
    }
    return !is_open || model->input_count > 1;
}

/* NULL if the part is not named after an input. */
static cli_input *namesake(const cli_source *source, const cli_model *model, size_t part) {
    const char *name = source->names.items[part];
    cli_input *input = NULL;
    tn_error ignored;
    if (!*name || cli_is_number(name))
        return NULL;
    cli_find_input(model, name, strlen(name), &input, &ignored);
    for (size_t i = 0; !input && i < model->input_count; i++)
        if (cli_same_name(name, model->inputs[i].name) &&
            cli_find_part(source, model->inputs[i].name) == part)
            input = &model->inputs[i];
    return input && (!source->table.rows || takes_one_column(model, input)) ? input : NULL;
}

static tn_status fill_by_name(const cli_source *source, const cli_model *model,
                              const cli_input *only, size_t *filled, tn_error *err) {
    for (size_t i = 0; i < source->offered.count; i++) {
        size_t part = source->offered.items[i];
        cli_input *input = namesake(source, model, part);
        if (input && cli_find_part(source, source->names.items[part]) != part)
            return cli_fail(err, "%s: two columns are called '%s'", source->path,
                            source->names.items[part]);
        if (!input || input->tensor || (only && input != only))
            continue;
        TRY(read_parts(source, &(cli_parts){&part, 1}, input, err));
        ++*filled;
    }
    return TN_OK;
}

static cli_input *first_empty_input(const cli_model *model) {
    for (size_t i = 0; i < model->input_count; i++)
        if (!model->inputs[i].tensor)
            return &model->inputs[i];
    return NULL;
}

/* numpy.savez calls the arrays that it was given without names arr_0, arr_1 and so on. */
static bool goes_in_order(const cli_source *source, const cli_model *model) {
    size_t empty = 0;
    for (size_t i = 0; i < model->input_count; i++)
        empty += !model->inputs[i].tensor;
    return !source->table.rows && source->offered.count > 1 && source->offered.count <= empty &&
           (source->is_chosen || cli_find_part(source, "arr_0") == source->offered.items[0]);
}

tn_status cli_source_fill(cli_source *source, cli_model *model, cli_input *only, tn_error *err) {
    size_t filled = 0;
    TRY(fill_by_name(source, model, only, &filled, err));
    if (filled > 0)
        return TN_OK;
    if (!only && goes_in_order(source, model)) {
        for (size_t i = 0; i < source->offered.count; i++)
            TRY(read_parts(source, &(cli_parts){&source->offered.items[i], 1},
                           first_empty_input(model), err));
        return TN_OK;
    }
    cli_input *input = only ? only : first_empty_input(model);
    if (!input)
        return cli_fail(err, "%s: one file too many: the model has %zu input%s", source->path,
                        model->input_count, model->input_count == 1 ? "" : "s");
    return read_parts(source, &source->offered, input, err);
}
