/* Reads Tenon's JSON form: the model as a whole, with its variables and signatures. */
#include "base/error.h"
#include "formats/formats.h"
#include "formats/json/form.h"
#include "formats/json/import_graph.h"
#include "graph/allowance.h"
#include "graph/value.h"

static tn_status read_variable(tn_json_importer *in, const tn_json *object) {
    static const char *const keys[] = {"name", "type", "shape", "quantization", "data", NULL};
    const tn_json label = tn_json_member(object, "name"), data = tn_json_member(object, "data");
    const char *name;
    const void *initial = NULL;
    tn_type type;
    TN_TRY(tn_json_check_object(object, tn_names_in(keys)));
    TN_TRY(tn_json_keep_text(in, &label, true, &name));
    TN_TRY(tn_json_type(&in->source, object, &type));
    if (data.item)
        TN_TRY(tn_json_contents(&in->source, &data, &type, &initial));
    TN_TRY(tn_json_blame(object, tn_variable_type_check(&type, TN_ERROR_MODEL, in->err)));
    int64_t *index = tn_arena_alloc(&in->scratch, 1, sizeof *index, in->err);
    if (!index)
        return TN_ERROR_MEMORY;
    TN_TRY(tn_json_blame(object,
                         tn_model_add_variable(in->model, name, &type, initial, index, in->err)));
    return tn_json_define(&in->variables, &label, index);
}

/* Without a list, the values keep their own names. */
static tn_status read_signature_names(tn_json_importer *in, const tn_json *object, const char *key,
                                      tn_value *const *values, size_t count,
                                      const char *const **kept) {
    const tn_json list = tn_json_member(object, key);
    TN_TRY(tn_json_check_list(&list));
    if (list.item && tn_json_count(&list) != count)
        return tn_json_fail(&list, "there are %zu names, and the graph has %zu %s",
                            tn_json_count(&list), count, key);
    const char **names = tn_arena_alloc(&in->model->arena, count, sizeof *names, in->err);
    if (!names)
        return TN_ERROR_MEMORY;
    *kept = names;
    for (size_t i = 0; i < count; i++)
        names[i] = values[i]->name;
    TN_JSON_EACH (name, &list) {
        TN_TRY(tn_json_keep_text(in, &name, false, &names[name.index]));
    }
    return TN_OK;
}

static tn_status read_signature(tn_json_importer *in, const tn_json *object) {
    static const char *const keys[] = {"key", "graph", "inputs", "outputs", NULL};
    const tn_json key = tn_json_member(object, "key"), label = tn_json_member(object, "graph");
    tn_signature signature = {.graph = in->model->main};
    TN_TRY(tn_json_check_object(object, tn_names_in(keys)));
    TN_TRY(tn_json_keep_text(in, &key, false, &signature.key));
    if (label.item)
        TN_TRY(tn_json_find_graph(in, &label, false, &signature.graph));
    const tn_graph *graph = signature.graph;
    TN_TRY(read_signature_names(in, object, "inputs", graph->inputs, graph->input_count,
                                &signature.input_names));
    TN_TRY(read_signature_names(in, object, "outputs", graph->outputs, graph->output_count,
                                &signature.output_names));
    return tn_json_blame(object, tn_model_add_signature(in->model, &signature, in->err));
}

static tn_status read_metadata(tn_json_importer *in, const tn_json *object) {
    static const char *const keys[] = {"name", "text", NULL};
    const tn_json label = tn_json_member(object, "name"), contents = tn_json_member(object, "text");
    const char *name, *text;
    TN_TRY(tn_json_check_object(object, tn_names_in(keys)));
    TN_TRY(tn_json_string(&label, &name));
    TN_TRY(tn_json_string(&contents, &text));
    return tn_model_add_metadata(in->model, name, (tn_bytes){0}, (tn_bytes){text, strlen(text)},
                                 in->err);
}

/* A graph that nothing uses is read too, so that its mistakes show. */
static tn_status check_graph(tn_json_importer *in, const tn_json *object) {
    const tn_json name = tn_json_member(object, "name");
    const tn_graph *graph;
    return tn_json_find_graph(in, &name, true, &graph);
}

static tn_status read_each(tn_json_importer *in, const tn_json *list,
                           tn_status (*read)(tn_json_importer *in, const tn_json *entry)) {
    TN_TRY(tn_json_check_list(list));
    TN_JSON_EACH (entry, list) {
        TN_TRY(read(in, &entry));
        TN_TRY(tn_model_spend(in->model, in->model, 0, in->err));
    }
    return TN_OK;
}

static tn_status check_version(const tn_json *root) {
    const tn_json version = tn_json_member(root, "tenon");
    int64_t number;
    if (!version.item)
        return tn_json_fail(root, "this JSON is no Tenon model: it lacks \"tenon\": %d",
                            TN_JSON_VERSION);
    TN_TRY(tn_json_integer(&version, &number));
    if (number < 1 || number > TN_JSON_VERSION)
        return tn_fail(root->err, TN_ERROR_UNSUPPORTED,
                       "this is version %lld of the JSON form, and Tenon %s reads up to version %d",
                       (long long)number, TN_VERSION, TN_JSON_VERSION);
    return TN_OK;
}

static tn_status read_model(tn_json_importer *in, const tn_json *root) {
    static const char *const keys[] = {"tenon",     "name",       "weights",  "inputs",
                                       "constants", "nodes",      "outputs",  "variables",
                                       "graphs",    "signatures", "metadata", NULL};
    const tn_json weights = tn_json_member(root, "weights"),
                  graphs = tn_json_member(root, "graphs");
    const tn_json variables = tn_json_member(root, "variables");
    const tn_json signatures = tn_json_member(root, "signatures");
    const tn_json metadata = tn_json_member(root, "metadata");
    TN_TRY(check_version(root));
    TN_TRY(tn_json_check_object(root, tn_names_in(keys)));
    tn_status status = TN_OK;
    tn_json_find_unknown_operators(root, &status);
    TN_JSON_EACH (graph, &graphs) {
        tn_json_find_unknown_operators(&graph, &status);
    }
    TN_TRY(status);

    TN_TRY(tn_json_open_weights(&in->source, &weights));
    TN_TRY(read_each(in, &variables, read_variable));
    TN_TRY(read_each(in, &graphs, tn_json_declare_graph));
    TN_TRY(tn_json_read_graph(in, root, false, &in->model->main));
    TN_TRY(read_each(in, &signatures, read_signature));
    TN_TRY(read_each(in, &metadata, read_metadata));
    return read_each(in, &graphs, check_graph);
}

/* An object, after any byte-order mark. UTF-16 and a comment are recognized so that they can be
 * refused by name. */
bool tn_json_recognize(tn_mapping bytes) {
    const bool wide = bytes.size > 0 && bytes.data[0] >= 0xfe;
    size_t start = 0;
    while (start < bytes.size && start < 3 && bytes.data[start] >= 0xbb)
        start++;
    while (start < bytes.size && memchr(" \t\r\n", bytes.data[start], wide ? 5 : 4))
        start++;
    const bool commented = start + 1 < bytes.size && memcmp(bytes.data + start, "//", 2) == 0;
    return commented || (start < bytes.size && bytes.data[start] == '{');
}

tn_status tn_json_import(tn_model *model, tn_error *err) {
    cJSON *tree;
    TN_TRY(tn_json_parse(model->files[0].bytes, &tree, err));
    tn_json_importer in = {
        {model}, model, err, {model->heap}, {"graph", {model->heap}}, {"variable", {model->heap}}};
    model->format = "json";
    const tn_status status = read_model(&in, &(tn_json){tree, .err = err});
    tn_json_clear_labels(&in.graphs);
    tn_json_clear_labels(&in.variables);
    tn_arena_clear(&in.scratch);
    tn_json_close_weights(&in.source);
    cJSON_Delete(tree);
    return status;
}
