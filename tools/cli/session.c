#include "session.h"

#include "cases.h"
#include "language.h"

#include <stdio.h>
#include <stdlib.h>

static void log_message(void *context, tn_log_level level, const char *message) {
    const cli_session *session = context;
    if (level == TN_LOG_WARNING || session->args->verbose)
        cli_complain("%s%s", level == TN_LOG_WARNING ? "warning: " : "", message);
}

tn_status cli_session_open(cli_session *session, const cli_args *args, tn_error *err) {
    *session = (cli_session){args, NULL, cli_alloc(args->backends.count, sizeof(tn_backend *))};
    const tn_runtime_options options = {.size = sizeof options,
                                        .log = log_message,
                                        .log_context = session,
                                        .max_memory = args->max_memory};
    TRY(tn_runtime_create(&options, &session->runtime, err));
    for (size_t i = 0; i < args->backends.count; i++, session->backend_count++)
        TRY(tn_backend_create(session->runtime, args->backends.items[i], &session->backends[i],
                              err));
    return TN_OK;
}

void cli_session_close(cli_session *session) {
    for (size_t i = 0; i < session->backend_count; i++)
        tn_backend_release(session->backends[i]);
    free(session->backends);
    tn_runtime_release(session->runtime);
}

static tn_status choose_graph(cli_model *model, const char *key, tn_error *err) {
    model->graph = tn_model_graph(model->model);
    if (!key)
        return TN_OK;
    char *keys = NULL;
    for (size_t i = 0; !model->signature && tn_model_signature(model->model, i); i++) {
        const tn_signature *signature = tn_model_signature(model->model, i);
        cli_join(&keys, ", ", signature->key);
        if (strcmp(signature->key, key) == 0) {
            model->signature = signature;
            model->graph = signature->graph;
        }
    }
    if (!model->signature)
        cli_fail(err, "%s has no signature '%s'; it has %s", model->path, key,
                 keys ? keys : "none");
    free(keys);
    return model->signature ? TN_OK : err->code;
}

static tn_status apply_shape(cli_model *model, const char *text, tn_error *err) {
    const char *equals = strrchr(text, '=');
    cli_input *input = model->inputs;
    if (equals)
        TRY(cli_find_input(model, text, (size_t)(equals - text), &input, err));
    else if (model->input_count != 1)
        return cli_fail(err, "the model has %zu inputs, so --shape needs NAME=%s",
                        model->input_count, text);
    cli_parse_shape(equals ? equals + 1 : text, &input->type.shape);
    return TN_OK;
}

/* Trees have a branch for NaN, and an imputer finds it by comparing a value with itself. */
static bool handles_gaps(const tn_graph *graph) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        if (node->op == TN_OP_TREES ||
            (node->op == TN_OP_NOT_EQUAL && node->inputs[0] == node->inputs[1]))
            return true;
    }
    return false;
}

tn_status cli_model_open(cli_model *model, const cli_session *session, const char *path,
                         tn_error *err) {
    *model = (cli_model){session, path};
    char *in_case = cli_case_model(path);
    model->file = in_case ? in_case : cli_format("%s", path);
    const tn_language_options language = cli_language_options(session->args);
    if (language.context || language.cache || language.quantize)
        TRY(tn_model_load_language(session->runtime, model->file, &language, &model->model, err));
    else
        TRY((language.mapped ? tn_model_load_mapped : tn_model_load)(session->runtime, model->file,
                                                                     &model->model, err));
    TRY(choose_graph(model, session->args->signature, err));

    const bool allows_gaps = handles_gaps(model->graph);
    model->input_count = model->graph->input_count;
    model->inputs = cli_alloc(model->input_count, sizeof *model->inputs);
    for (size_t i = 0; i < model->input_count; i++) {
        const tn_value *value = model->graph->inputs[i];
        model->inputs[i] = (cli_input){
            .name = model->signature ? model->signature->input_names[i] : value->name,
            .type = cli_value_type(value),
            .allows_gaps = allows_gaps && tn_dtype_is_float(value->dtype),
            .described = {cli_port_metadata(model, "input", i, "mean"),
                          cli_port_metadata(model, "input", i, "std"),
                          cli_port_metadata(model, "input", i, "sample_rate"),
                          cli_port_metadata(model, "input", i, "channels"),
                          cli_port_metadata(model, "input", i, "keys")},
        };
    }
    for (size_t i = 0; i < session->args->shapes.count; i++)
        TRY(apply_shape(model, session->args->shapes.items[i], err));
    return TN_OK;
}

void cli_model_close(cli_model *model) {
    tn_executable_release(model->executable);
    for (size_t i = 0; i < model->input_count; i++)
        tn_tensor_release(model->inputs[i].tensor);
    free(model->inputs);
    free(model->file);
    tn_model_release(model->model);
}

tn_status cli_with_model(const cli_args *args, tn_status (*work)(cli_model *, tn_error *),
                         tn_error *err) {
    cli_session session;
    cli_model model = {0};
    tn_status status = cli_session_open(&session, args, err);
    if (status == TN_OK)
        status = cli_model_open(&model, &session, args->operands.items[0], err);
    if (status == TN_OK)
        status = work(&model, err);
    cli_model_close(&model);
    cli_session_close(&session);
    return status;
}

const char *cli_output_name(const cli_model *model, size_t index) {
    return model->signature ? model->signature->output_names[index]
                            : model->graph->outputs[index]->name;
}

const tn_model_entry *cli_port_metadata(const cli_model *model, const char *side, size_t index,
                                        const char *fact) {
    cli_text name;
    snprintf(name.text, sizeof name.text, "%s.%zu.%s", side, index, fact);
    return model->graph == tn_model_graph(model->model)
               ? tn_model_find_metadata(model->model, name.text)
               : NULL;
}

cJSON *cli_map_keys(const tn_model_entry *entry, const tn_shape *shape) {
    cJSON *given = entry ? cJSON_Parse(entry->data) : NULL, *keys = NULL;
    if (cJSON_IsArray(given) && shape->rank == 2 && shape->dims[1] == cJSON_GetArraySize(given)) {
        keys = cJSON_CreateArray();
        for (const cJSON *key = given->child; key; key = key->next) {
            cli_text number;
            snprintf(number.text, sizeof number.text, "%.0f", key->valuedouble);
            cJSON_AddItemToArray(
                keys, cJSON_CreateString(cJSON_IsString(key) ? key->valuestring : number.text));
        }
    }
    cJSON_Delete(given);
    return keys;
}

static bool spells(const char *text, const char *name, size_t length) {
    return strlen(text) == length && memcmp(text, name, length) == 0;
}

static bool has_other_name(const cli_model *model, size_t index, const char *name, size_t length) {
    for (size_t i = 0; tn_model_signature(model->model, i); i++) {
        const tn_signature *signature = tn_model_signature(model->model, i);
        if (signature->graph == model->graph && spells(signature->input_names[index], name, length))
            return true;
    }
    char position[24];
    snprintf(position, sizeof position, "%zu", index);
    return spells(model->graph->inputs[index]->name, name, length) ||
           spells(position, name, length);
}

tn_status cli_find_input(const cli_model *model, const char *name, size_t length, cli_input **input,
                         tn_error *err) {
    *input = NULL;
    for (size_t i = 0; !*input && i < model->input_count; i++)
        if (spells(model->inputs[i].name, name, length))
            *input = &model->inputs[i];
    for (size_t i = 0; !*input && i < model->input_count; i++)
        if (has_other_name(model, i, name, length))
            *input = &model->inputs[i];
    if (*input)
        return TN_OK;
    char *names = NULL;
    for (size_t i = 0; i < model->input_count; i++)
        cli_join(&names, ", ", model->inputs[i].name);
    cli_fail(err, "%s has no input '%.*s'; it has %s", model->path, (int)length, name,
             names ? names : "none");
    free(names);
    return err->code;
}

tn_compile_options cli_compile_options(const cli_session *session) {
    const cli_args *args = session->args;
    return (tn_compile_options){.size = sizeof(tn_compile_options),
                                .backends = session->backends,
                                .backend_count = session->backend_count,
                                .signature = args->signature,
                                .placement = args->placement,
                                .disabled_passes = args->disabled_passes,
                                .threads = (uint32_t)args->threads,
                                .no_fallback = args->no_fallback,
                                .timeout = args->timeout};
}

tn_status cli_model_compile(cli_model *model, const tn_compile_options *options, tn_error *err) {
    tn_compile_options all = options ? *options : cli_compile_options(model->session);
    const tn_shape **shapes = cli_alloc(model->input_count, sizeof *shapes);
    for (size_t i = 0; i < model->input_count; i++) {
        const cli_input *input = &model->inputs[i];
        const tn_type *type = input->tensor ? tn_tensor_type(input->tensor) : &input->type;
        if (input->type.kind == TN_KIND_TENSOR &&
            !tn_shape_equal(&type->shape, &model->graph->inputs[i]->shape))
            shapes[i] = &type->shape;
    }
    all.input_shapes = shapes;
    all.input_shape_count = model->input_count;
    tn_executable_release(model->executable);
    const tn_status status = tn_compile(model->model, &all, &model->executable, err);
    free(shapes);
    TRY(status);

    for (size_t i = 0; i < model->input_count; i++)
        if (model->inputs[i].tensor)
            TRY(tn_tensor_copy(tn_executable_input(model->executable, i), model->inputs[i].tensor,
                               err));
    return TN_OK;
}
