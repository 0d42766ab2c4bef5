/* tenon run: runs a model once. */
#include "elements.h"
#include "files.h"
#include "inputs.h"
#include "predictions.h"
#include "summary.h"

#include <stdlib.h>

typedef struct dump_state {
    const cli_session *session;
    size_t nodes_seen;
} dump_state;

/* Keeps a name from leaving its folder, or from being too long for a file system. */
static cli_text file_name_part(const char *name) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
    cli_text result;
    snprintf(result.text, 80, "%s", name);
    for (char *letter = result.text; *letter; letter++)
        if (!strchr(safe, *letter))
            *letter = '_';
    return result;
}

static tn_status dump_node(void *context, const tn_observation *seen, tn_error *err) {
    dump_state *state = context;
    const size_t order = state->nodes_seen++;
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < seen->node->output_count; i++) {
        const tn_value *value = seen->outputs[i];
        if (!value || value->kind != TN_KIND_TENSOR)
            continue;
        const char *name = *value->name ? value->name : seen->node->name;
        char *path = cli_format("%s/%04zu_%s_%zu%s%s.npy", state->session->args->dump, order,
                                tn_op_describe(seen->node->op)->name, i, *name ? "_" : "",
                                file_name_part(name).text);
        const cli_array array = cli_value_array(value);
        tn_tensor *copy = NULL;
        status = cli_copy_array(state->session->runtime, &array, &copy, err);
        if (status == TN_OK)
            status = tn_tensor_save(copy, path, err);
        tn_tensor_release(copy);
        free(path);
    }
    return status;
}

/* Writes STEM.npy, or STEM_I.npy for each item of a sequence. Frees `stem`. */
static tn_status save_output(const tn_tensor *tensor, char *stem, tn_error *err) {
    tn_status status = TN_OK;
    if (tn_tensor_type(tensor)->kind & TN_KIND_SEQUENCE) {
        for (size_t i = 0; status == TN_OK && i < tn_tensor_item_count(tensor); i++)
            status = save_output(tn_tensor_item(tensor, i), cli_format("%s_%zu", stem, i), err);
    } else if (tn_tensor_is_present(tensor)) {
        cli_join(&stem, ".", "npy");
        status = tn_tensor_save(tensor, stem, err);
    }
    free(stem);
    return status;
}

static tn_status require_inputs(const cli_model *model, tn_error *err) {
    char *missing = NULL;
    for (size_t i = 0; i < model->input_count; i++) {
        const cli_input *input = &model->inputs[i];
        if (!input->tensor && !(input->type.kind & TN_KIND_OPTIONAL)) {
            char *text = cli_format("'%s' (%s)", input->name, cli_type_text(&input->type).text);
            cli_join(&missing, ", ", text);
            free(text);
        }
    }
    const tn_status status =
        missing ? cli_fail(err, "%s needs -i FILE for %s", model->path, missing) : TN_OK;
    free(missing);
    return status;
}

/* The user's labels take the place of the model's, of whichever kind those are. */
static void add_output(cJSON *outputs, const cli_model *model, size_t index,
                       const cli_labels *given) {
    const cli_args *args = model->session->args;
    cli_labels labels = {0}, value_labels = {0};
    cli_model_labels(model, index, "labels", &labels);
    cli_model_labels(model, index, "value_labels", &value_labels);
    cli_naming naming = {(size_t)args->top, &labels, &value_labels};
    cJSON *keys = cli_output_keys(model, index);
    for (const cJSON *key = keys ? keys->child : NULL; key; key = key->next)
        cli_strings_take(&labels.names, cli_format("%s", key->valuestring));
    cJSON_Delete(keys);
    if (args->labels && value_labels.names.count > 0)
        naming.value_labels = given;
    else if (args->labels)
        naming = (cli_naming){naming.top, given, &value_labels, .labels_are_given = true};
    cli_summarize(outputs, cli_output_name(model, index),
                  tn_executable_output(model->executable, index), &naming);
    cli_strings_clear(&labels.names);
    cli_strings_clear(&value_labels.names);
}

static void add_recordings(cJSON *report, const cli_model *model) {
    cJSON *rows = NULL;
    for (size_t i = 0; i < model->input_count; i++) {
        const cli_input *input = &model->inputs[i];
        if (!input->sample_rate)
            continue;
        rows = rows ? rows : cJSON_AddArrayToObject(report, "recordings");
        cJSON *row = cli_add_row(rows);
        cli_add_text(row, "input", input->name);
        cli_add_number(row, "sample_rate", input->sample_rate);
        cli_add_number(row, "recorded_rate", input->recorded_rate);
    }
}

static void print_outputs(const cli_model *model, const cli_labels *labels) {
    const cli_args *args = model->session->args;
    cJSON *report = cJSON_CreateObject(), *outputs = cJSON_AddArrayToObject(report, "outputs");
    for (size_t i = 0; i < model->graph->output_count; i++)
        add_output(outputs, model, i, labels);
    add_recordings(report, model);
    if (args->json)
        cli_print_json(report);
    for (const cJSON *row = outputs->child; !args->json && row; row = row->next)
        cli_print_summary(row);
    cJSON_Delete(report);
}

static bool writes_table(const cli_args *args) {
    return args->output && cli_has_extension(args->output, ".csv");
}

static tn_status run_once(cli_model *model, tn_error *err) {
    const cli_args *args = model->session->args;
    for (size_t i = 0; writes_table(args) && i < args->inputs.count; i++)
        if (cli_argument_reads(args->inputs.items[i], args->output))
            return cli_fail(err, "%s is an input, so the predictions cannot go there",
                            args->output);
    TRY(cli_load_inputs(model, err));
    TRY(require_inputs(model, err));

    tn_compile_options options = cli_compile_options(model->session);
    dump_state dump = {model->session};
    if (args->dump) {
        TRY(cli_make_folder(args->dump, err));
        options.after_node = dump_node;
        options.observer_context = &dump;
    }
    if (args->output && !writes_table(args))
        TRY(cli_make_folder(args->output, err));
    TRY(cli_context(err, cli_model_compile(model, &options, err), "%s", model->path));
    TRY(cli_context(err, tn_executable_run(model->executable, err), "%s", model->path));
    if (writes_table(args))
        return cli_write_predictions(model, args->output, err);
    for (size_t i = 0; args->output && i < model->graph->output_count; i++)
        TRY(save_output(tn_executable_output(model->executable, i),
                        cli_format("%s/output_%zu", args->output, i), err));
    return TN_OK;
}

static tn_status run(cli_model *model, tn_error *err) {
    const cli_args *args = model->session->args;
    const char *path = args->labels;
    const bool wants_summary = args->output || args->json || args->top || args->labels;
    cli_labels labels = {0};
    tn_status status = path ? cli_read_labels(path, &labels, err) : TN_OK;
    if (status == TN_OK)
        status = run_once(model, err);
    if (status == TN_OK && !wants_summary && cli_has_predictions(model))
        status = cli_write_predictions(model, NULL, err);
    else if (status == TN_OK && (args->json || args->top || !writes_table(args)))
        print_outputs(model, &labels);
    cli_strings_clear(&labels.names);
    return status;
}

tn_status cli_run(const cli_args *args, tn_error *err) {
    return cli_with_model(args, run, err);
}
