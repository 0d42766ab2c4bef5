#include "cases.h"

#include "compare.h"
#include "data/array.h"
#include "files.h"
#include "predictions.h"
#include "report.h"

#include <stdlib.h>

char *cli_case_model(const char *folder) {
    static const char *const names[] = {"model.tflite", "model.circle", "model.onnx", "model.ort",
                                        "model.json"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        char *path = cli_path(folder, names[i]);
        if (cli_exists(path))
            return path;
        free(path);
    }
    return NULL;
}

bool cli_is_case(const char *folder) {
    char *model = cli_case_model(folder);
    const bool found = model != NULL;
    free(model);
    return found;
}

static const char *base_name(const char *path) {
    return path + os_folder_length(path);
}

static tn_status list_data_sets(const char *folder, cli_strings *sets, tn_error *err) {
    static const char prefix[] = "test_data_set_";
    cli_strings entries = {0};
    const tn_status status = cli_list_folder(folder, &entries, err);
    for (size_t i = 0; i < entries.count; i++)
        if (strncmp(base_name(entries.items[i]), prefix, strlen(prefix)) == 0 &&
            cli_is_folder(entries.items[i]))
            cli_strings_take(sets, cli_format("%s", entries.items[i]));
    cli_strings_clear(&entries);
    return status;
}

/* `role` is "input" or "output". NULL if there is no such file. */
static char *find_tensor_file(const char *set, const char *role, size_t index) {
    static const char *const extensions[] = {"npy", "pb", "json"};
    for (size_t i = 0; i < LENGTH(extensions); i++) {
        char *path = cli_format("%s/%s_%zu.%s", set, role, index, extensions[i]);
        if (cli_exists(path))
            return path;
        free(path);
    }
    return NULL;
}

static tn_status load_tensor(const cli_model *model, const char *set, const char *role,
                             size_t index, tn_kind kind, tn_tensor **tensor, tn_error *err) {
    char *path = find_tensor_file(set, role, index);
    if (!path)
        return cli_fail(err, "there is no %s_%zu.npy or .pb", role, index);
    const tn_status status = tn_tensor_load(model->session->runtime, path, kind, tensor, err);
    free(path);
    return status;
}

/* Forgives what NumPy does unasked, and a missing batch dimension. Any other type is a mistake in
 * the case, and is left for the library to refuse. */
static bool needs_adapting(const tn_type *given, const tn_type *wanted) {
    if (given->kind != TN_KIND_TENSOR || wanted->kind != TN_KIND_TENSOR)
        return false;
    if (given->dtype == wanted->dtype)
        return given->shape.rank + 1 == wanted->shape.rank;
    return (given->dtype == TN_F64 && tn_dtype_is_float(wanted->dtype)) ||
           (given->dtype == TN_I64 && tn_dtype_is_integer(wanted->dtype));
}

static tn_status load_input(const cli_model *model, const char *set, size_t index,
                            tn_tensor **tensor, tn_error *err) {
    const tn_type *wanted = &model->inputs[index].type;
    TRY(load_tensor(model, set, "input", index, wanted->kind, tensor, err));
    return needs_adapting(tn_tensor_type(*tensor), wanted)
               ? cli_context(err, cli_adapt_tensor(model->session->runtime, wanted, tensor, err),
                             "input %zu", index)
               : TN_OK;
}

static tn_status check_no_more(const char *set, const char *role, size_t count, tn_error *err) {
    char *extra = find_tensor_file(set, role, count);
    const tn_status status =
        extra ? cli_fail(err, "the model has no %s for %s", role, base_name(extra)) : TN_OK;
    free(extra);
    return status;
}

tn_status cli_load_case_inputs(cli_model *model, const char *folder, tn_error *err) {
    cli_strings sets = {0};
    tn_status status = list_data_sets(folder, &sets, err);
    for (size_t i = 0; status == TN_OK && sets.count > 0 && i < model->input_count; i++) {
        cli_input *input = &model->inputs[i];
        if (!input->tensor)
            status = load_input(model, sets.items[0], i, &input->tensor, err);
    }
    cli_strings_clear(&sets);
    return status;
}

static tn_status read_bound(const cJSON *item, const char *key, double *bound, tn_error *err) {
    if (item && !(cJSON_IsNumber(item) && item->valuedouble >= 0))
        return cli_fail(err, "data.json: %s must be a number, 0 or more", key);
    if (item)
        *bound = item->valuedouble;
    return TN_OK;
}

static tn_status parse_tolerances(const cJSON *data, cli_tolerance *tolerances, size_t count,
                                  tn_error *err) {
    const cJSON *rtol = cJSON_GetObjectItemCaseSensitive(data, "rtol");
    const cJSON *atol = cJSON_GetObjectItemCaseSensitive(data, "atol");
    if (cJSON_IsArray(atol) && (size_t)cJSON_GetArraySize(atol) != count)
        return cli_fail(err, "data.json: atol lists %d numbers for %zu outputs",
                        cJSON_GetArraySize(atol), count);
    for (size_t i = 0; i < count; i++) {
        tolerances[i] = (cli_tolerance){.relative = 1e-3, .absolute = 1e-7};
        TRY(read_bound(rtol, "rtol", &tolerances[i].relative, err));
        TRY(read_bound(cJSON_IsArray(atol) ? cJSON_GetArrayItem(atol, (int)i) : atol, "atol",
                       &tolerances[i].absolute, err));
    }
    return TN_OK;
}

static size_t line_of(const char *text, const char *place) {
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

static tn_status read_tolerances(const char *folder, cli_tolerance *tolerances, size_t count,
                                 tn_error *err) {
    char *path = cli_path(folder, "data.json"), *text = NULL;
    size_t size;
    tn_status status = cli_exists(path) ? cli_read_file(path, &text, &size, err) : TN_OK;
    const char *end = text;
    cJSON *data = cJSON_ParseWithOpts(text ? text : "{}", &end, true);
    if (status == TN_OK && text && !data)
        status = cli_fail(err, "data.json: line %zu: invalid JSON near '%.*s'", line_of(text, end),
                          (int)strcspn(end, "\r\n"), end);
    if (status == TN_OK)
        status = cJSON_IsObject(data) ? parse_tolerances(data, tolerances, count, err)
                                      : cli_fail(err, "data.json is not a JSON object");
    cJSON_Delete(data);
    free(text);
    free(path);
    return status;
}

static tn_status check_output(const cli_model *model, const char *set, size_t index,
                              const cli_tolerance *tolerance, tn_error *err) {
    const tn_tensor *got = tn_executable_output(model->executable, index);
    char *maps = cli_format("%s/output_%zu.json", set, index);
    tn_tensor *expected = NULL;
    tn_status status =
        cli_exists(maps)
            ? cli_context(err, cli_compare_maps(model, index, maps, tolerance, err), "output %zu",
                          index)
            : load_tensor(model, set, "output", index, tn_tensor_type(got)->kind, &expected, err);
    if (status == TN_OK && expected)
        status = cli_context(err, cli_compare(got, expected, *tolerance, err), "output %zu", index);
    tn_tensor_release(expected);
    free(maps);
    return status;
}

static tn_status run_data_set(const cli_model *model, const char *set,
                              const cli_tolerance *tolerances, tn_error *err) {
    TRY(check_no_more(set, "input", model->input_count, err));
    TRY(check_no_more(set, "output", model->graph->output_count, err));
    for (size_t i = 0; i < model->input_count; i++) {
        tn_tensor *given = NULL;
        TRY(load_input(model, set, i, &given, err));
        const tn_status status =
            tn_tensor_copy(tn_executable_input(model->executable, i), given, err);
        tn_tensor_release(given);
        TRY(cli_context(err, status, "input %zu", i));
    }
    TRY(tn_executable_run(model->executable, err));
    for (size_t i = 0; i < model->graph->output_count; i++)
        TRY(check_output(model, set, i, &tolerances[i], err));
    return TN_OK;
}

static tn_status run_data_sets(cli_model *model, const cli_strings *sets, tn_error *err) {
    cli_tolerance *tolerances = cli_alloc(model->graph->output_count, sizeof *tolerances);
    tn_status status = read_tolerances(model->path, tolerances, model->graph->output_count, err);
    if (status == TN_OK)
        status = cli_model_compile(model, NULL, err);
    if (status == TN_OK && sets->count == 0)
        status = cli_fail(err, "there is no test_data_set_K folder");
    for (size_t i = 0; status == TN_OK && i < sets->count; i++)
        status = cli_context(err, run_data_set(model, sets->items[i], tolerances, err), "%s",
                             base_name(sets->items[i]));
    free(tolerances);
    return status;
}

bool cli_looks_like_case(const char *folder) {
    cli_strings sets = {0};
    tn_error unwanted;
    const bool found = cli_is_case(folder) ||
                       (list_data_sets(folder, &sets, &unwanted) == TN_OK && sets.count > 0);
    cli_strings_clear(&sets);
    return found;
}

tn_status cli_run_case(const cli_session *session, const char *folder, tn_error *err) {
    if (!cli_is_case(folder))
        return cli_fail(err, "it has data sets, but no " CLI_CASE_MODELS);
    cli_model model;
    cli_strings sets = {0};
    tn_status status = cli_model_open(&model, session, folder, err);
    if (status == TN_OK)
        status = list_data_sets(folder, &sets, err);
    if (status == TN_OK)
        status = run_data_sets(&model, &sets, err);
    cli_strings_clear(&sets);
    cli_model_close(&model);
    return status;
}
