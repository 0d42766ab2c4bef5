/* tenon info: describes a model, and where its nodes would run. */
#include "graphs.h"
#include "regions.h"
#include "report.h"
#include "session.h"

#include <stdlib.h>

static void add_value(cJSON *rows, const char *name, const tn_type *type) {
    cJSON *row = cli_add_row(rows);
    cli_add_text(row, "name", name);
    cli_add_type(row, type);
}

static void add_names(cJSON *row, const char *key, const char *const *names, size_t count) {
    char *text = cli_format("%s", "");
    for (size_t i = 0; i < count; i++)
        cli_join(&text, ", ", names[i]);
    cli_add_text(row, key, text);
    free(text);
}

static void describe_interface(const cli_model *model, cJSON *report) {
    cJSON *inputs = cJSON_AddArrayToObject(report, "inputs");
    for (size_t i = 0; i < model->input_count; i++)
        add_value(inputs, model->inputs[i].name, &model->inputs[i].type);

    cJSON *outputs = cJSON_AddArrayToObject(report, "outputs");
    for (size_t i = 0; i < model->graph->output_count; i++) {
        const tn_type declared = cli_value_type(model->graph->outputs[i]);
        add_value(outputs, cli_output_name(model, i),
                  model->executable ? tn_tensor_type(tn_executable_output(model->executable, i))
                                    : &declared);
    }

    cJSON *variables = cJSON_AddArrayToObject(report, "variables");
    for (size_t i = 0; tn_model_variable(model->model, i); i++) {
        const tn_value *variable = tn_model_variable(model->model, i);
        const tn_type type = cli_value_type(variable);
        add_value(variables, variable->name, &type);
    }

    cJSON *signatures = cJSON_AddArrayToObject(report, "signatures");
    for (size_t i = 0; tn_model_signature(model->model, i); i++) {
        const tn_signature *signature = tn_model_signature(model->model, i);
        cJSON *row = cli_add_row(signatures);
        cli_add_text(row, "key", signature->key);
        add_names(row, "inputs", signature->input_names, signature->graph->input_count);
        add_names(row, "outputs", signature->output_names, signature->graph->output_count);
    }
}

/* An entry that is not text has only its size. */
static void describe_metadata(const cli_model *model, cJSON *report) {
    const size_t longest = 60;
    cJSON *rows = cJSON_AddArrayToObject(report, "metadata");
    const tn_model_entry *entry;
    for (size_t i = 0; (entry = tn_model_metadata(model->model, i)); i++) {
        cJSON *row = cli_add_row(rows);
        cli_add_text(row, "name", entry->name);
        cli_add_number(row, "bytes", (double)entry->size);
        if (strlen(entry->data) != entry->size)
            continue;
        const size_t line = strcspn(entry->data, "\r\n"), shown = line < longest ? line : longest;
        char *start =
            cli_format("%.*s%s", (int)shown, entry->data, shown < entry->size ? " ..." : "");
        cli_add_text(row, "text", model->session->args->json ? entry->data : start);
        free(start);
    }
}

static void describe_contents(const cli_model *model, cJSON *report) {
    cJSON *operators = cJSON_AddArrayToObject(report, "operators");
    cJSON *memory = cJSON_AddObjectToObject(report, "memory");
    cli_add_number(memory, "constant_bytes", 0);
    cli_graphs graphs = {0};
    cli_graphs_add(&graphs, model->graph);
    for (size_t g = 0; g < graphs.count; g++) {
        const tn_graph *graph = graphs.items[g];
        for (size_t i = 0; i < graph->node_count; i++) {
            const char *name = tn_op_describe(graph->nodes[i]->op)->name;
            cli_accumulate(cli_find_row(operators, "op", name), "loaded", 1);
        }
        for (size_t i = 0; i < graph->value_count; i++)
            if (graph->values[i]->known == TN_KNOWN_CONSTANT)
                cli_accumulate(memory, "constant_bytes", (double)tn_value_bytes(graph->values[i]));
    }
    free(graphs.items);
}

static void add_placement(void *context, const tn_placement *placement) {
    cJSON *report = context;
    cJSON *row = cli_add_row(cJSON_GetObjectItemCaseSensitive(report, "nodes"));
    cli_add_node(row, placement->node);
    cli_add_text(row, "graph", placement->graph->name ? placement->graph->name : "");
    cli_add_text(row, "backend", placement->backend);
    if (placement->region >= 0)
        cli_add_number(row, "region", placement->region);
    cli_add_text(row, "reason", placement->reason);

    cJSON *operators = cJSON_GetObjectItemCaseSensitive(report, "operators");
    cli_accumulate(cli_find_row(operators, "op", cli_string(row, "op")), "compiled", 1);
    cJSON *backends = cJSON_GetObjectItemCaseSensitive(report, "backends");
    cli_accumulate(cli_find_row(backends, "name", placement->backend), "nodes", 1);
    if (*placement->reason) {
        char *text = cli_format("%s on %s: %s", cli_string(row, "op"), placement->backend,
                                cli_string(row, "reason"));
        cJSON *fallbacks = cJSON_GetObjectItemCaseSensitive(report, "fallbacks");
        cli_accumulate(cli_find_row(fallbacks, "reason", text), "nodes", 1);
        free(text);
    }
}

static const struct {
    tn_memory_use use;
    const char *key, *title;
} memory_uses[] = {
    {TN_MEMORY_ARENA, "arena_bytes", "arena"},
    {TN_MEMORY_WORKSPACE, "workspace_bytes", "workspace"},
    {TN_MEMORY_TENSORS, "tensor_bytes", "inputs and outputs"},
    {TN_MEMORY_DYNAMIC, "dynamic_bytes", "variables and unplanned"},
};

static bool shapes_are_full(const cli_model *model) {
    for (size_t i = 0; i < model->input_count; i++)
        if (model->inputs[i].type.kind != TN_KIND_TENSOR ||
            tn_shape_count(&model->inputs[i].type.shape) < 0)
            return false;
    return true;
}

static tn_status compile(cli_model *model, tn_error *err) {
    TRY(cli_model_compile(model, NULL, err));
    return shapes_are_full(model) ? tn_executable_prepare(model->executable, err) : TN_OK;
}

/* Memory depends on shapes, so it is planned with 1 for each unknown dimension, if that works. */
static bool plan_smallest(const cli_model *model) {
    for (size_t i = 0; i < model->input_count; i++) {
        const tn_shape shape = cli_smallest_shape(&model->inputs[i].type.shape);
        if (tn_tensor_resize(tn_executable_input(model->executable, i), &shape, NULL) != TN_OK)
            return false;
    }
    return tn_executable_prepare(model->executable, NULL) == TN_OK;
}

static void describe_executable(const cli_model *model, cJSON *report) {
    cJSON *memory = cJSON_GetObjectItemCaseSensitive(report, "memory");
    const bool planned = plan_smallest(model);
    for (size_t i = 0; planned && i < LENGTH(memory_uses); i++)
        cli_add_number(memory, memory_uses[i].key,
                       (double)tn_executable_memory(model->executable, memory_uses[i].use));
    cJSON_AddArrayToObject(report, "backends");
    cJSON_AddArrayToObject(report, "fallbacks");
    cJSON_AddArrayToObject(report, "nodes");
    tn_executable_list_placements(model->executable, add_placement, report);
    cli_describe_regions(model->executable, report);
}

static void print_section(const cJSON *report, const char *key, const char *title,
                          const cli_column *columns) {
    const cJSON *rows = cJSON_GetObjectItemCaseSensitive(report, key);
    if (cJSON_GetArraySize(rows) > 0) {
        printf("\n%s\n", title);
        cli_print_table(rows, columns);
    }
}

static void print_memory(const cli_model *model, const cJSON *memory) {
    printf("\nMemory\n  %-24s %10s\n", "constants",
           cli_bytes_text(cli_number(memory, "constant_bytes")).text);
    for (size_t i = 0; i < LENGTH(memory_uses); i++)
        if (cJSON_HasObjectItem(memory, memory_uses[i].key))
            printf("  %-24s %10s\n", memory_uses[i].title,
                   cli_bytes_text(cli_number(memory, memory_uses[i].key)).text);
    if (!shapes_are_full(model))
        puts(cJSON_GetArraySize(memory) > 1
                 ? "  That is with 1 for each unknown dimension; --shape sets others."
                 : "  The rest depends on the inputs' shapes, which --shape sets.");
}

static void print_report(const cli_model *model, const cJSON *report) {
    static const cli_column values[] = {{"name", "name"},
                                        {"text", "type"},
                                        {"scale", "scale", 8},
                                        {"zero_point", "zero point"},
                                        {NULL}};
    static const cli_column signatures[] = {
        {"key", "key"}, {"inputs", "inputs"}, {"outputs", "outputs"}, {NULL}};
    static const cli_column metadata[] = {
        {"name", "name"}, {"bytes", "size", CLI_BYTES}, {"text", "text"}, {NULL}};
    static const cli_column operators[] = {
        {"op", "operator"}, {"loaded", "as loaded"}, {"compiled", "compiled"}, {NULL}};
    static const cli_column backends[] = {
        {"name", "backend"}, {"nodes", "nodes"}, {"regions", "regions"}, {NULL}};
    static const cli_column regions[] = {{"region", "region"},
                                         {"backend", "backend"},
                                         {"nodes", "nodes"},
                                         {"copies_in", "copies in"},
                                         {"bytes_in", "size", CLI_BYTES},
                                         {"copies_out", "copies out"},
                                         {"bytes_out", "size", CLI_BYTES},
                                         {NULL}};
    static const cli_column fallbacks[] = {{"nodes", "nodes"}, {"reason", "reason"}, {NULL}};
    static const cli_column nodes[] = {
        {"graph", "graph"},     {"node", "node"},
        {"op", "operator"},     {"backend", "backend"},
        {"region", "region"},   {"inputs", "inputs"},
        {"outputs", "outputs"}, {"reason", "reason"},
        {"name", "name"},       {NULL},
    };
    cli_print_line("%s: %s", model->path, tn_model_format(model->model));
    print_section(report, "inputs", "Inputs", values);
    print_section(report, "outputs", "Outputs", values);
    print_section(report, "variables", "Variables", values);
    print_section(report, "signatures", "Signatures", signatures);
    print_section(report, "metadata", "Metadata", metadata);
    print_section(report, "operators", "Operators", operators);
    print_memory(model, cJSON_GetObjectItemCaseSensitive(report, "memory"));
    print_section(report, "backends", "Backends", backends);
    print_section(report, "device_regions", "Regions on a device", regions);
    print_section(report, "fallbacks", "Not on the first backend", fallbacks);
    if (model->session->args->nodes)
        print_section(report, "nodes", "Nodes", nodes);
}

/* A model that does not compile is still described, as far as it can be. */
static tn_status describe(cli_model *model, tn_error *err) {
    const tn_status status = cli_context(err, compile(model, err), "%s", model->path);
    cJSON *report = cJSON_CreateObject();
    cli_add_text(report, "model", model->path);
    cli_add_text(report, "format", tn_model_format(model->model));
    describe_interface(model, report);
    describe_metadata(model, report);
    describe_contents(model, report);
    if (status == TN_OK)
        describe_executable(model, report);
    else
        cli_add_text(report, "error", err->message);
    cli_sort_rows(cJSON_GetObjectItemCaseSensitive(report, "operators"), "loaded");
    if (model->session->args->json)
        cli_print_json(report);
    else
        print_report(model, report);
    cJSON_Delete(report);
    const char *drawing = model->session->args->graph;
    return status == TN_OK && drawing ? cli_draw(model->executable, drawing, err) : status;
}

static void add_member(void *context, const char *name) {
    cli_add_text(cli_add_row(context), "name", name);
}

/* A bundle with only one model stands for that model. */
static tn_status describe_file(const cli_args *args, tn_error *err) {
    static const cli_column columns[] = {{"name", "name"}, {NULL}};
    const char *path = args->operands.items[0];
    cJSON *report = cJSON_CreateObject();
    cli_add_text(report, "model", path);
    cli_add_text(report, "format", "bundle");
    cJSON *models = cJSON_AddArrayToObject(report, "models");
    tn_status status = tn_model_list_bundle(path, add_member, models, err);
    if (status == TN_OK && cJSON_GetArraySize(models) < 2) {
        status = cli_with_model(args, describe, err);
    } else if (status == TN_OK && args->json) {
        cli_print_json(report);
    } else if (status == TN_OK) {
        cli_print_line("%s: bundle", path);
        print_section(report, "models", "Models", columns);
        cli_print_line("  Name one after a slash, as in %s/%s", path,
                       cli_string(models->child, "name"));
    }
    cJSON_Delete(report);
    return status;
}

tn_status cli_info(const cli_args *args, tn_error *err) {
    if (args->build_config)
        return cli_build_config(args, err);
    if (args->operands.count > 1)
        cli_wrong_call("info takes one model, unless --build-config is given");
    return describe_file(args, err);
}
