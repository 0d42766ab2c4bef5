/* tenon info --build-config: the options for the smallest library that runs some models. */
#include "graphs.h"
#include "report.h"
#include "session.h"

#include <stdlib.h>

typedef struct needs {
    cli_strings formats, types, operators, tflite_operators;
} needs;

static void need(cli_strings *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return;
    cli_strings_take(list, cli_format("%s", name));
}

static void note_node(needs *n, const tn_node *node) {
    const bool is_layer = node->op >= TN_OP_CONV && node->op < TN_OP_INTEGER_LSTM;
    const bool is_integer = node->op == TN_OP_MAT_MUL_INTEGER || node->op == TN_OP_CONV_INTEGER ||
                            node->op == TN_OP_DYNAMIC_QUANTIZE;
    need(&n->operators, tn_op_describe(node->op)->name);
    if (is_layer && !is_integer && !node->inputs[0]->quant)
        need(&n->types, "float");
    if (is_integer)
        need(&n->types, "quantized");
}

static void note_model(needs *n, const tn_model *model) {
    const char *format = tn_model_format(model);
    cli_graphs graphs = {0};
    need(&n->formats, strcmp(format, "circle") == 0 ? "tflite"
                      : strcmp(format, "ort") == 0  ? "onnx"
                                                    : format);
    for (size_t i = 0; tn_model_source_operator(model, i); i++)
        need(&n->tflite_operators, tn_model_source_operator(model, i));
    cli_graphs_add(&graphs, tn_model_graph(model));
    for (size_t i = 0; tn_model_signature(model, i); i++)
        cli_graphs_add(&graphs, tn_model_signature(model, i)->graph);
    for (size_t g = 0; g < graphs.count; g++) {
        for (size_t i = 0; i < graphs.items[g]->node_count; i++)
            note_node(n, graphs.items[g]->nodes[i]);
        for (size_t i = 0; i < graphs.items[g]->value_count; i++)
            if (graphs.items[g]->values[i]->quant)
                need(&n->types, "quantized");
    }
    free(graphs.items);
}

static void add_list(cJSON *options, const char *key, cli_strings *list) {
    char *joined = NULL;
    for (size_t i = 0; i < list->count; i++)
        cli_join(&joined, ",", list->items[i]);
    cli_add_text(options, key, joined ? joined : "");
    free(joined);
    cli_strings_clear(list);
}

tn_status cli_build_config(const cli_args *args, tn_error *err) {
    cli_session session;
    needs n = {0};
    tn_status status = cli_session_open(&session, args, err);
    for (size_t i = 0; status == TN_OK && i < args->operands.count; i++) {
        cli_model model;
        status = cli_model_open(&model, &session, args->operands.items[i], err);
        if (status == TN_OK)
            note_model(&n, model.model);
        cli_model_close(&model);
    }
    cli_session_close(&session);

    cJSON *options = cJSON_CreateObject();
    add_list(options, "formats", &n.formats);
    add_list(options, "types", &n.types);
    add_list(options, "operators", &n.operators);
    add_list(options, "tflite_operators", &n.tflite_operators);
    cli_add_text(options, "passes", "false");
    cli_add_text(options, "cpu", "false");
    cli_add_text(options, "training", "false");
    if (status == TN_OK && args->json)
        cli_print_json(options);
    for (const cJSON *item = options->child; status == TN_OK && !args->json && item;
         item = item->next)
        printf("-D%s=%s%c", item->string, item->valuestring, item->next ? ' ' : '\n');
    cJSON_Delete(options);
    return status;
}
