/* Writes Tenon's JSON form, with a line for each value and node. */
#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/json/form.h"
#include "formats/json/writer.h"
#include "formats/sidecars.h"
#include "formats/tensor/safetensors.h"
#include "graph/graph.h"
#include "graph/spans.h"
#include "tenon/half.h"

enum {
    MOST_INLINE_NUMBERS = 16,
};

/* Gives things labels that are distinct within one scope. */
typedef struct label_scope {
    tn_name_map by_thing, taken;
    size_t count;
} label_scope;

typedef struct exporter {
    tn_json_writer w;
    const tn_model *model;
    tn_arena scratch;
    label_scope values, graphs, variables, tensors;
    const tn_graph **graph_list; /* those that are referred to, but for the main one */
    tn_named_tensor *tensor_list;
    const char *indent; /* a line break, and the blanks before a member of the present graph */
    size_t body_length;
    tn_bytes text;
} exporter;

/* Gives the thing the label that it has, or else makes one of `name`. A thing is known by the
 * `size` bytes at `identity`. Returns "" after a failure. */
static const char *label_for(exporter *out, label_scope *scope, const void *identity, size_t size,
                             const char *name) {
    tn_status *status = &out->w.status;
    char *label = tn_name_map_get(&scope->by_thing, identity, size);
    if (label || *status != TN_OK)
        return label ? label : "";
    const size_t length = strlen(name), suffix_size = 24;
    char *key = tn_arena_alloc(&out->scratch, size + length + suffix_size, 1, out->w.err);
    if (!key) {
        *status = TN_ERROR_MEMORY;
        return "";
    }
    memcpy(key, identity, size);
    label = memcpy(key + size, name, length + 1);
    if (length == 0 || tn_label_name_length(name) < length || !tn_is_utf8(name) ||
        strcmp(name, "__metadata__") == 0 || tn_name_map_get(&scope->taken, name, length))
        tn_format(label + length, suffix_size, "#%zu", scope->count);
    *status = tn_name_map_put(&scope->by_thing, key, size, label, out->w.err);
    if (*status == TN_OK)
        *status = tn_name_map_put(&scope->taken, label, strlen(label), label, out->w.err);
    scope->count += *status == TN_OK;
    return label;
}

static void clear_scope(label_scope *scope) {
    tn_heap *heap = scope->taken.heap;
    tn_name_map_clear(&scope->by_thing);
    tn_name_map_clear(&scope->taken);
    *scope = (label_scope){{heap}, {heap}};
}

static void put_label(exporter *out, label_scope *scope, const tn_value *value) {
    tn_json_put_string(&out->w, label_for(out, scope, &value, sizeof value, value->name));
}

static void put_graph_label(exporter *out, const tn_graph *graph) {
    const size_t count = out->graphs.count;
    if (out->w.status == TN_OK)
        out->w.status = TN_RESERVE(out->w.heap, out->graph_list, count + 1, out->w.err);
    tn_json_put_string(&out->w, label_for(out, &out->graphs, &graph, sizeof graph, graph->name));
    if (out->graphs.count > count)
        out->graph_list[count] = graph;
}

static void put_text(exporter *out, const char *key, const char *text) {
    tn_json_put_key(&out->w, key);
    tn_json_put_string(&out->w, text);
}

/* ---- Values ---- */

static void put_numbers(exporter *out, tn_dtype dtype, const void *data, size_t count) {
    tn_json_put(&out->w, "[");
    for (size_t i = 0; i < count; i++) {
        tn_json_next(&out->w, ", ");
        tn_json_put_element(&out->w, dtype, data, i);
    }
    tn_json_put(&out->w, "]");
}

/* Contents that the model shares are stored once, and so stay shared. */
static void put_reference(exporter *out, tn_named_tensor tensor) {
    int64_t identity[3 + TN_MAX_RANK] = {(int64_t)(uintptr_t)tensor.data, tensor.dtype,
                                         tensor.shape.rank};
    memcpy(identity + 3, tensor.shape.dims, (size_t)tensor.shape.rank * sizeof *identity);
    const size_t count = out->tensors.count;
    if (out->w.status == TN_OK)
        out->w.status = TN_RESERVE(out->w.heap, out->tensor_list, count + 1, out->w.err);
    tensor.name = label_for(out, &out->tensors, identity, sizeof identity, tensor.name);
    if (out->tensors.count > count)
        out->tensor_list[count] = tensor;
    tn_json_put(&out->w, "{");
    put_text(out, "tensor", tensor.name);
    tn_json_put(&out->w, "}");
}

static void put_contents(exporter *out, const char *key, tn_named_tensor tensor) {
    const size_t count = tn_part_count(tensor.dtype, &tensor.shape);
    tn_json_put_key(&out->w, key);
    if ((count > MOST_INLINE_NUMBERS && tensor.dtype != TN_STRING) ||
        tn_dtype_is_block(tensor.dtype))
        put_reference(out, tensor);
    else if (count == 1 && tensor.shape.rank == 0)
        tn_json_put_element(&out->w, tensor.dtype, tensor.data, 0);
    else
        put_numbers(out, tn_part_type(tensor.dtype), tensor.data, count);
}

/* They are written as i32, since the weights file has no 4-bit types. NULL if all are 0. */
static const int32_t *widen_zero_points(exporter *out, const tn_quantization *quant) {
    size_t zeros = 0;
    while (zeros < quant->count && tn_zero_point(quant, zeros) == 0)
        zeros++;
    if (zeros == quant->count || out->w.status != TN_OK)
        return NULL;
    int32_t *points = tn_arena_alloc(&out->scratch, quant->count, sizeof *points, out->w.err);
    out->w.status = points ? TN_OK : TN_ERROR_MEMORY;
    for (size_t i = 0; points && i < quant->count; i++)
        points[i] = tn_zero_point(quant, i);
    return points;
}

static void put_quantization(exporter *out, const tn_quantization *quant) {
    const tn_shape shape = {quant->count != 1, {(int64_t)quant->count}};
    const int32_t *zero_points = widen_zero_points(out, quant);
    tn_json_put_key(&out->w, "quantization");
    tn_json_put(&out->w, "{");
    put_contents(out, "scale", (tn_named_tensor){"scale", TN_F32, shape, quant->scales});
    if (zero_points)
        put_contents(out, "zero_point",
                     (tn_named_tensor){"zero_point", TN_I32, shape, zero_points});
    if (quant->count != 1 || quant->block_size) {
        tn_json_put_key(&out->w, "axis");
        tn_json_put_integer(&out->w, quant->axis);
    }
    if (quant->block_size) {
        tn_json_put_key(&out->w, "block_size");
        tn_json_put_integer(&out->w, quant->block_size);
    }
    tn_json_put(&out->w, "}");
}

/* A node's output has only what inference cannot find. */
static void put_value(exporter *out, label_scope *scope, const tn_value *value) {
    tn_json_put(&out->w, "{\"name\": ");
    put_label(out, scope, value);
    put_text(out, "type", tn_dtype_name(value->dtype));
    if (!value->producer && value->kind != TN_KIND_TENSOR)
        put_text(out, "kind", TN_JSON_KINDS[value->kind]);
    if (!value->producer && value->shape.rank != TN_UNKNOWN) {
        tn_json_put_key(&out->w, "shape");
        tn_json_put_shape(&out->w, &value->shape);
    }
    if (value->quant)
        put_quantization(out, value->quant);
    if (value->data)
        put_contents(out, "data",
                     (tn_named_tensor){value->name, value->dtype, value->shape, value->data});
    tn_json_put(&out->w, "}");
}

/* ---- Nodes ---- */

static bool is_default(const tn_attr_info *attr, const void *field) {
    switch ((tn_attr_type)attr->type) {
    case TN_ATTR_INT:
        return *(const int64_t *)field == (int64_t)attr->fallback && !tn_attr_names_variable(attr);
    case TN_ATTR_FLOAT:
        return tn_f32_to_bits(*(const float *)field) == tn_f32_to_bits(attr->fallback);
    case TN_ATTR_FLAG:
        return !*(const bool *)field;
    case TN_ATTR_ONE_OF:
    case TN_ATTR_DTYPE:
        return *(const int32_t *)field == (int32_t)attr->fallback;
    case TN_ATTR_INTS:
        return ((const tn_ints *)field)->count == 0;
    case TN_ATTR_FLOATS:
        return ((const tn_floats *)field)->count == 0;
    case TN_ATTR_TEXT:
        return !*(const char *const *)field;
    case TN_ATTR_BYTES:
        return ((const tn_bytes *)field)->size == 0;
    case TN_ATTR_GRAPH:
        break;
    }
    return false;
}

static void put_hexadecimal(exporter *out, const tn_bytes *bytes) {
    static const char digits[] = "0123456789abcdef";
    const uint8_t *data = bytes->data;
    tn_json_put(&out->w, "\"");
    for (size_t i = 0; i < bytes->size; i++)
        tn_json_put(&out->w, (char[]){digits[data[i] >> 4], digits[data[i] & 15], '\0'});
    tn_json_put(&out->w, "\"");
}

static void put_attribute(exporter *out, const tn_attr_info *attr, const void *field) {
    tn_json_put_key(&out->w, attr->name);
    switch ((tn_attr_type)attr->type) {
    case TN_ATTR_INT:
        if (tn_attr_names_variable(attr))
            put_label(out, &out->variables, out->model->variables[*(const int64_t *)field]);
        else
            tn_json_put_element(&out->w, TN_I64, field, 0);
        break;
    case TN_ATTR_FLOAT:
    case TN_ATTR_FLAG:
        tn_json_put_element(&out->w, attr->type == TN_ATTR_FLAG ? TN_BOOL : TN_F32, field, 0);
        break;
    case TN_ATTR_ONE_OF:
        tn_json_put_string(&out->w, attr->choices[*(const int32_t *)field]);
        break;
    case TN_ATTR_DTYPE:
        tn_json_put_string(&out->w, tn_dtype_name(*(const int32_t *)field));
        break;
    case TN_ATTR_INTS:
        put_numbers(out, TN_I64, ((const tn_ints *)field)->items, ((const tn_ints *)field)->count);
        break;
    case TN_ATTR_FLOATS:
        put_numbers(out, TN_F32, ((const tn_floats *)field)->items,
                    ((const tn_floats *)field)->count);
        break;
    case TN_ATTR_TEXT:
        tn_json_put_string(&out->w, *(const char *const *)field);
        break;
    case TN_ATTR_BYTES:
        put_hexadecimal(out, field);
        break;
    case TN_ATTR_GRAPH:
        put_graph_label(out, *(const tn_graph *const *)field);
        break;
    }
}

static void put_attributes(exporter *out, const tn_node *node) {
    bool any = false;
    for (const tn_attr_info *attr = tn_op_describe(node->op)->attrs; attr->name; attr++) {
        const void *field = (const char *)node->attrs + attr->offset;
        if (!is_default(attr, field)) {
            tn_json_put(&out->w, any ? "" : ", \"attributes\": {");
            put_attribute(out, attr, field);
            any = true;
        }
    }
    tn_json_put(&out->w, any ? "}" : "");
}

/* Whether an output plainly has its input's type, so that its name says enough. */
static bool is_implied(const tn_node *node, const tn_value *output) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->quant)
            return false;
    const tn_value *first = tn_node_input(node, 0);
    return first && first->dtype == output->dtype && !output->quant && node->op != TN_OP_CUSTOM;
}

/* `producer` is the node whose outputs these are, if they are being defined. */
static void put_operands(exporter *out, tn_value *const *values, size_t count,
                         const tn_node *producer) {
    tn_json_put(&out->w, "[");
    for (size_t i = 0; i < count; i++) {
        tn_json_next(&out->w, ", ");
        if (!values[i])
            tn_json_put(&out->w, "null");
        else if (producer && !is_implied(producer, values[i]))
            put_value(out, &out->values, values[i]);
        else
            put_label(out, &out->values, values[i]);
    }
    tn_json_put(&out->w, "]");
}

static void put_node(exporter *out, const tn_node *node) {
    tn_json_put(&out->w, "{");
    put_text(out, "op", tn_op_describe(node->op)->name);
    if (node->name[0])
        put_text(out, "name", node->name);
    tn_json_put_key(&out->w, "inputs");
    put_operands(out, node->inputs, node->input_count, NULL);
    tn_json_put_key(&out->w, "outputs");
    put_operands(out, node->outputs, node->output_count, node);
    put_attributes(out, node);
    if (node->rounding != TN_ROUNDING_FIXED_POINT)
        put_text(out, "rounding", TN_JSON_ROUNDINGS[node->rounding]);
    tn_json_put(&out->w, "}");
}

/* ---- Graphs and the model ---- */

static void start_member(exporter *out, const char *key) {
    tn_json_next(&out->w, ",");
    tn_json_put(&out->w, out->indent);
    tn_json_put_string(&out->w, key);
    tn_json_put(&out->w, ": ");
}

/* Starts a line in the list `key`, and the list itself if this is its first: an empty list is left
 * out. `lines` counts them. */
static void start_line(exporter *out, const char *key, size_t *lines) {
    if ((*lines)++ == 0)
        start_member(out, key);
    tn_json_put(&out->w, *lines == 1 ? "[" : ",");
    tn_json_put(&out->w, out->indent);
    tn_json_put(&out->w, "  ");
}

static void end_lines(exporter *out, size_t *lines) {
    if (*lines > 0) {
        tn_json_put(&out->w, out->indent);
        tn_json_put(&out->w, "]");
    }
    *lines = 0;
}

static void put_graph(exporter *out, const tn_graph *graph) {
    size_t lines = 0;
    clear_scope(&out->values);
    for (size_t i = 0; i < graph->input_count; i++) {
        start_line(out, "inputs", &lines);
        put_value(out, &out->values, graph->inputs[i]);
    }
    end_lines(out, &lines);
    for (size_t i = 0; i < graph->value_count; i++) {
        if (graph->values[i]->known == TN_KNOWN_CONSTANT && graph->values[i]->use_count > 0) {
            start_line(out, "constants", &lines);
            put_value(out, &out->values, graph->values[i]);
        }
    }
    end_lines(out, &lines);
    for (size_t i = 0; i < graph->node_count; i++) {
        start_line(out, "nodes", &lines);
        put_node(out, graph->nodes[i]);
    }
    end_lines(out, &lines);
    start_member(out, "outputs");
    put_operands(out, graph->outputs, graph->output_count, NULL);
}

static void put_names(exporter *out, const char *key, const char *const *names, size_t count) {
    tn_json_put_key(&out->w, key);
    tn_json_put(&out->w, "[");
    for (size_t i = 0; i < count; i++) {
        tn_json_next(&out->w, ", ");
        tn_json_put_string(&out->w, names[i]);
    }
    tn_json_put(&out->w, "]");
}

static void put_signature(exporter *out, const tn_signature *signature) {
    tn_json_put(&out->w, "{");
    put_text(out, "key", signature->key);
    if (signature->graph != out->model->main) {
        tn_json_put_key(&out->w, "graph");
        put_graph_label(out, signature->graph);
    }
    put_names(out, "inputs", signature->input_names, signature->graph->input_count);
    put_names(out, "outputs", signature->output_names, signature->graph->output_count);
    tn_json_put(&out->w, "}");
}

/* The form holds only the entries that are text. */
static void put_metadata(exporter *out) {
    size_t lines = 0;
    for (size_t i = 0; i < out->model->metadata_count; i++) {
        const tn_model_entry *entry = out->model->metadata[i];
        if (strlen(entry->data) != entry->size || !tn_is_utf8(entry->data))
            continue;
        start_line(out, "metadata", &lines);
        tn_json_put(&out->w, "{");
        put_text(out, "name", entry->name);
        put_text(out, "text", entry->data);
        tn_json_put(&out->w, "}");
    }
    end_lines(out, &lines);
}

/* All but the end, which names the weights' file. */
static void put_model(exporter *out) {
    static const char outer[] = "\n  ", inner[] = "\n      ";
    const tn_model *model = out->model;
    size_t lines = 0;
    out->indent = outer;
    tn_json_put(&out->w, "{");
    start_member(out, "tenon");
    tn_json_put_integer(&out->w, TN_JSON_VERSION);
    for (size_t i = 0; i < model->variable_count; i++) {
        start_line(out, "variables", &lines);
        put_value(out, &out->variables, model->variables[i]);
    }
    end_lines(out, &lines);
    put_graph(out, model->main);
    for (size_t i = 0; i < model->signature_count; i++) {
        start_line(out, "signatures", &lines);
        put_signature(out, model->signatures[i]);
    }
    end_lines(out, &lines);
    for (size_t i = 0; i < out->graphs.count; i++) { /* writing one may add more */
        start_line(out, "graphs", &lines);
        out->indent = inner;
        tn_json_put(&out->w, "{");
        start_member(out, "name");
        put_graph_label(out, out->graph_list[i]);
        put_graph(out, out->graph_list[i]);
        tn_json_put(&out->w, "\n    }");
        out->indent = outer;
    }
    end_lines(out, &lines);
    put_metadata(out);
    out->body_length = out->w.length;
}

static tn_status put_end(void *context, const char *const *names, tn_pieces *contents,
                         tn_error *err) {
    exporter *out = context;
    out->w.length = out->body_length;
    if (out->tensors.count > 0) {
        if (!tn_is_utf8(names[0]) || strchr(names[0], '\\'))
            return tn_fail(err, TN_ERROR_ARGUMENT, "the name must be UTF-8, with no backslash");
        start_member(out, "weights");
        tn_json_put_string(&out->w, names[0]);
    }
    tn_json_put(&out->w, "\n}\n");
    out->text = (tn_bytes){out->w.text, out->w.length};
    *contents = (tn_pieces){&out->text, 1};
    return out->w.status;
}

static tn_status write_files(exporter *out, const char *path) {
    tn_sidecar weights = {".safetensors"};
    put_model(out);
    TN_TRY(out->w.status);
    TN_TRY(tn_safetensors_spell(&out->scratch, out->tensor_list, out->tensors.count, NULL, 0,
                                &weights.contents, out->w.err));
    const tn_file_set set = {&weights, out->tensors.count > 0, ".json", put_end, out};
    return tn_write_file_set(out->model, path, &set, out->w.err);
}

tn_status tn_model_save(const tn_model *model, const char *path, tn_error *err) {
    if (!model || !path)
        return tn_fail(err, TN_ERROR_ARGUMENT, "tn_model_save: an argument is NULL");
    tn_heap *heap = model->heap;
    const label_scope empty = {{heap}, {heap}};
    exporter out = {{heap, err}, model, {heap}, empty, empty, empty, empty};
    TN_TRY(tn_model_hold_files(model, err));
    const tn_status status = write_files(&out, path);
    tn_model_let_go_of_files(model);
    label_scope *scopes[] = {&out.values, &out.graphs, &out.variables, &out.tensors};
    for (size_t i = 0; i < TN_LENGTH(scopes); i++)
        clear_scope(scopes[i]);
    tn_free(heap, out.graph_list);
    tn_free(heap, out.tensor_list);
    tn_free(heap, out.w.text);
    tn_arena_clear(&out.scratch);
    return status;
}
