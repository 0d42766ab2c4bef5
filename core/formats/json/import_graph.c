/* Operators are read by their descriptions, with no code for any one. */
#include "formats/json/import_graph.h"

#include "base/error.h"
#include "formats/json/form.h"
#include "ops/emit.h"

/* An entry of "graphs". It is read when it is first needed, so their order is free. */
typedef struct graph_entry {
    tn_json json;
    tn_graph *graph;
    bool finished;
} graph_entry;

typedef struct graph_reader {
    tn_json_importer *importer;
    tn_emitter e;
    tn_json_labels values;
} graph_reader;

/* ---- Labels ---- */

static const char *label_at(const void *list, size_t index) {
    const tn_json_labels *table = list;
    return index < table->count ? table->labels[index] : NULL;
}

void tn_json_clear_labels(tn_json_labels *table) {
    tn_free(table->map.heap, table->labels);
    tn_name_map_clear(&table->map);
}

tn_status tn_json_define(tn_json_labels *table, const tn_json *at, void *thing) {
    const char *label;
    TN_TRY(tn_json_string(at, &label));
    if (tn_name_map_get(&table->map, label, strlen(label)))
        return tn_json_fail(at, "there is already a %s \"%s\"", table->what, label);
    TN_TRY(TN_RESERVE(table->map.heap, table->labels, table->count + 1, at->err));
    table->labels[table->count++] = label;
    return tn_name_map_put(&table->map, label, strlen(label), thing, at->err);
}

static tn_status look_up(const tn_json_labels *table, const tn_json *at, void **thing) {
    const char *label;
    TN_TRY(tn_json_string(at, &label));
    *thing = tn_name_map_get(&table->map, label, strlen(label));
    return *thing ? TN_OK : tn_json_unknown(at, table->what, label, (tn_names){label_at, table});
}

tn_status tn_json_keep_text(tn_json_importer *in, const tn_json *at, bool is_label,
                            const char **kept) {
    const char *text;
    TN_TRY(tn_json_string(at, &text));
    const size_t length = is_label ? tn_label_name_length(text) : strlen(text);
    *kept = tn_arena_string(&in->model->arena, text, length, in->err);
    return *kept ? TN_OK : TN_ERROR_MEMORY;
}

static tn_status define_value(graph_reader *reader, const tn_json *label, tn_value *value) {
    TN_TRY(tn_json_keep_text(reader->importer, label, true, &value->name));
    return tn_json_define(&reader->values, label, value);
}

/* ---- Attributes ---- */

static tn_status read_ints(tn_json_importer *in, const tn_json *at, tn_ints *list) {
    TN_TRY(tn_json_check_list(at));
    int64_t *items = tn_arena_alloc(&in->scratch, tn_json_count(at), sizeof *items, in->err);
    if (!items)
        return TN_ERROR_MEMORY;
    *list = (tn_ints){items, tn_json_count(at)};
    TN_JSON_EACH (item, at) {
        TN_TRY(tn_json_integer(&item, &items[item.index]));
    }
    return TN_OK;
}

static tn_status read_floats(tn_json_importer *in, const tn_json *at, tn_floats *list) {
    TN_TRY(tn_json_check_list(at));
    float *items = tn_arena_alloc(&in->scratch, tn_json_count(at), sizeof *items, in->err);
    if (!items)
        return TN_ERROR_MEMORY;
    *list = (tn_floats){items, tn_json_count(at)};
    TN_JSON_EACH (item, at) {
        TN_TRY(tn_json_element(&item, TN_F32, items, item.index));
    }
    return TN_OK;
}

static tn_status read_hexadecimal(tn_json_importer *in, const tn_json *at, tn_bytes *bytes) {
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    const char *text;
    TN_TRY(tn_json_string(at, &text));
    const size_t length = strlen(text);
    if (length % 2 != 0 || strspn(text, digits) != length)
        return tn_json_expected(at, "pairs of hexadecimal digits");
    uint8_t *data = tn_arena_alloc(&in->scratch, length / 2, 1, in->err);
    for (size_t i = 0; data && i < length; i++)
        data[i / 2] = (uint8_t)(data[i / 2] << 4 | (strchr(digits, text[i]) - digits) % 16);
    *bytes = (tn_bytes){data, length / 2};
    return data ? TN_OK : TN_ERROR_MEMORY;
}

static tn_status read_variable_index(tn_json_importer *in, const tn_json *at, int64_t *index) {
    void *found;
    TN_TRY(look_up(&in->variables, at, &found));
    *index = *(const int64_t *)found;
    return TN_OK;
}

static tn_status read_attribute(tn_json_importer *in, const tn_json *at, const tn_attr_info *attr,
                                void *field) {
    switch ((tn_attr_type)attr->type) {
    case TN_ATTR_INT:
        return tn_attr_names_variable(attr) ? read_variable_index(in, at, field)
                                            : tn_json_integer(at, field);
    case TN_ATTR_FLOAT:
        return tn_json_element(at, TN_F32, field, 0);
    case TN_ATTR_FLAG:
        return tn_json_element(at, TN_BOOL, field, 0);
    case TN_ATTR_ONE_OF:
        return tn_json_choice(at, "choice", tn_names_in(attr->choices), field);
    case TN_ATTR_DTYPE:
        return tn_json_dtype(at, field);
    case TN_ATTR_INTS:
        return read_ints(in, at, field);
    case TN_ATTR_FLOATS:
        return read_floats(in, at, field);
    case TN_ATTR_TEXT:
        return tn_json_string(at, field);
    case TN_ATTR_BYTES:
        return read_hexadecimal(in, at, field);
    case TN_ATTR_GRAPH:
        return tn_json_find_graph(in, at, true, field);
    }
    return tn_json_fail(at, "this attribute has no JSON form");
}

static const char *attribute_name(const void *list, size_t index) {
    return ((const tn_attr_info *)list)[index].name;
}

static tn_status read_attributes(tn_json_importer *in, const tn_json *node, tn_op op,
                                 char **attrs) {
    const tn_op_info *info = tn_op_describe(op);
    const tn_json object = tn_json_member(node, "attributes");
    if (!object.item)
        return TN_OK;
    TN_TRY(tn_json_check_object(&object, (tn_names){attribute_name, info->attrs}));
    *attrs = tn_arena_alloc(&in->scratch, 1, info->attrs_size, in->err);
    if (!*attrs)
        return TN_ERROR_MEMORY;
    tn_op_default_attrs(op, *attrs, info->attrs_size);
    for (const tn_attr_info *attr = info->attrs; attr->name; attr++) {
        const tn_json member = tn_json_member(&object, attr->name);
        if (member.item)
            TN_TRY(read_attribute(in, &member, attr, *attrs + attr->offset));
    }
    return TN_OK;
}

/* ---- Nodes ---- */

static tn_status emit_constant(graph_reader *reader, const tn_json *contents, tn_type type,
                               tn_value **value) {
    const void *data = NULL;
    TN_TRY(tn_json_contents(&reader->importer->source, contents, &type, &data));
    *value = tn_emit_constant(&reader->e, NULL, &type, data,
                              (size_t)tn_shape_bytes(&type.shape, type.dtype));
    return tn_json_blame(contents->parent, reader->e.status);
}

/* It needs no name where it is written in place. */
static tn_status read_constant(graph_reader *reader, const tn_json *object, bool in_place,
                               tn_value **value) {
    static const char *const keys[] = {"name", "type", "shape", "quantization", "data", NULL};
    const tn_json name = tn_json_member(object, "name"), data = tn_json_member(object, "data");
    tn_type type;
    TN_TRY(tn_json_check_object(object, tn_names_in(keys)));
    TN_TRY(tn_json_type(&reader->importer->source, object, &type));
    TN_TRY(emit_constant(reader, &data, type, value));
    return name.item || !in_place ? define_value(reader, &name, *value) : TN_OK;
}

static bool is_bare(const tn_json *input) {
    return cJSON_IsNumber(input->item) || cJSON_IsArray(input->item);
}

/* Bare numbers are shapes, axes or indices, unless the operator is element-wise. There they take
 * the type of the last other input, which is Select's values and not its condition. */
static tn_status read_node_inputs(graph_reader *reader, const tn_json *list, tn_op op,
                                  tn_value **inputs) {
    tn_type bare = {TN_I64, .shape = {TN_UNKNOWN}};
    bool quantized = false;
    TN_JSON_EACH (input, list) {
        tn_value **value = &inputs[input.index];
        if (cJSON_IsObject(input.item)) {
            TN_TRY(read_constant(reader, &input, true, value));
        } else if (!is_bare(&input) && !cJSON_IsNull(input.item)) {
            void *found;
            TN_TRY(look_up(&reader->values, &input, &found));
            *value = found;
        }
        if (*value && (tn_op_describe(op)->traits & TN_TRAIT_ELEMENTWISE)) {
            bare.dtype = (*value)->dtype;
            quantized = (*value)->quant != NULL;
        }
    }
    TN_JSON_EACH (input, list) {
        if (is_bare(&input) && quantized)
            return tn_json_expected(&input, "a constant with its own quantization");
        if (is_bare(&input))
            TN_TRY(emit_constant(reader, &input, bare, &inputs[input.index]));
    }
    return TN_OK;
}

static tn_status read_declared_types(tn_json_importer *in, const tn_json *list, tn_type *declared) {
    static const char *const keys[] = {"name", "type", "quantization", NULL};
    TN_JSON_EACH (output, list) {
        if (cJSON_IsObject(output.item)) {
            TN_TRY(tn_json_check_object(&output, tn_names_in(keys)));
            TN_TRY(tn_json_type(&in->source, &output, &declared[output.index]));
        }
    }
    return TN_OK;
}

static const char *operator_name(const void *list, size_t index) {
    (void)list;
    const tn_op_info *info = index < TN_OP_LIMIT ? tn_op_describe((tn_op)index) : NULL;
    return info ? info->name : index < TN_OP_LIMIT ? "" : NULL;
}

static tn_status stamp_node(graph_reader *reader, const tn_json *node) {
    const tn_json name = tn_json_member(node, "name"), rounding = tn_json_member(node, "rounding");
    int32_t rule = TN_ROUNDING_FIXED_POINT;
    if (rounding.item)
        TN_TRY(tn_json_choice(&rounding, "rounding", tn_names_in(TN_JSON_ROUNDINGS), &rule));
    reader->e.rounding = (tn_rounding)rule;
    reader->e.source_index = (int32_t)node->index;
    reader->e.name = NULL;
    return name.item ? tn_json_keep_text(reader->importer, &name, false, &reader->e.name) : TN_OK;
}

static tn_status read_node(graph_reader *reader, const tn_json *node) {
    static const char *const keys[] = {"op",         "name",     "inputs", "outputs",
                                       "attributes", "rounding", NULL};
    tn_json_importer *in = reader->importer;
    const tn_json op_name = tn_json_member(node, "op");
    const tn_json inputs = tn_json_member(node, "inputs"),
                  outputs = tn_json_member(node, "outputs");
    int32_t op;
    char *attrs = NULL;
    TN_TRY(tn_json_check_object(node, tn_names_in(keys)));
    TN_TRY(tn_json_choice(&op_name, "operator", (tn_names){operator_name}, &op));
    TN_TRY(tn_json_check_list(&inputs));
    TN_TRY(tn_json_check_list(&outputs));
    TN_TRY(read_attributes(in, node, (tn_op)op, &attrs));
    TN_TRY(stamp_node(reader, node));

    const size_t input_count = tn_json_count(&inputs), output_count = tn_json_count(&outputs);
    tn_value **operands =
        tn_arena_alloc(&in->scratch, input_count + output_count, sizeof *operands, in->err);
    tn_type *declared =
        operands ? tn_arena_alloc(&in->scratch, output_count, sizeof *declared, in->err) : NULL;
    if (!declared)
        return TN_ERROR_MEMORY;
    TN_TRY(read_node_inputs(reader, &inputs, (tn_op)op, operands));
    TN_TRY(read_declared_types(in, &outputs, declared));
    tn_value **results = operands + input_count;
    tn_emit_node(&reader->e, (tn_op)op, attrs, operands, input_count, results, output_count,
                 declared);
    TN_TRY(tn_json_blame(node, reader->e.status));
    TN_JSON_EACH (output, &outputs) {
        const tn_json name = tn_json_member(&output, "name");
        if (!cJSON_IsNull(output.item))
            TN_TRY(define_value(reader, cJSON_IsObject(output.item) ? &name : &output,
                                results[output.index]));
    }
    return TN_OK;
}

/* ---- Graphs ---- */

static tn_status read_input(graph_reader *reader, const tn_json *object) {
    static const char *const keys[] = {"name", "type", "kind", "shape", "quantization", NULL};
    const tn_json name = tn_json_member(object, "name");
    tn_type type;
    TN_TRY(tn_json_check_object(object, tn_names_in(keys)));
    TN_TRY(tn_json_type(&reader->importer->source, object, &type));
    tn_value *value = tn_emit_input(&reader->e, NULL, &type);
    TN_TRY(tn_json_blame(object, reader->e.status));
    return define_value(reader, &name, value);
}

static tn_status read_named_constant(graph_reader *reader, const tn_json *object) {
    tn_value *value;
    return read_constant(reader, object, false, &value);
}

static tn_status read_output(graph_reader *reader, const tn_json *label) {
    void *value;
    TN_TRY(look_up(&reader->values, label, &value));
    tn_emit_output(&reader->e, NULL, value);
    return reader->e.status;
}

static tn_status read_sections(graph_reader *reader, const tn_json *object) {
    static const struct {
        const char *key;
        tn_status (*read)(graph_reader *reader, const tn_json *entry);
    } sections[] = {{"inputs", read_input},
                    {"constants", read_named_constant},
                    {"nodes", read_node},
                    {"outputs", read_output}};
    for (size_t i = 0; i < TN_LENGTH(sections); i++) {
        const tn_json list = tn_json_member(object, sections[i].key);
        TN_TRY(tn_json_check_list(&list));
        TN_JSON_EACH (entry, &list) {
            TN_TRY(sections[i].read(reader, &entry));
        }
    }
    return TN_OK;
}

tn_status tn_json_read_graph(tn_json_importer *in, const tn_json *object, bool is_subgraph,
                             tn_graph **graph) {
    const tn_json label = tn_json_member(object, "name");
    const char *name = NULL;
    if (label.item)
        TN_TRY(tn_json_keep_text(in, &label, true, &name));
    *graph = tn_graph_create(in->model, name, in->err);
    if (!*graph)
        return TN_ERROR_MEMORY;
    graph_reader reader = {in, .values = {"value", {in->model->heap}}};
    tn_emitter_init(&reader.e, in->model, *graph, in->err);
    reader.e.in_subgraph = is_subgraph;
    const tn_status status = read_sections(&reader, object);
    tn_json_clear_labels(&reader.values);
    return status;
}

tn_status tn_json_find_graph(tn_json_importer *in, const tn_json *label, bool is_subgraph,
                             const tn_graph **graph) {
    void *found;
    TN_TRY(look_up(&in->graphs, label, &found));
    graph_entry *entry = found;
    if (entry->graph && !entry->finished)
        return tn_json_fail(label, "graph \"%s\" would contain itself", entry->graph->name);
    if (!entry->finished) {
        const uint32_t limit = in->model->runtime->options.max_nesting;
        if (in->depth >= limit)
            return tn_json_blame(label, tn_fail(in->err, TN_ERROR_LIMIT,
                                                "graphs are nested over %u deep", (unsigned)limit));
        in->depth += is_subgraph;
        TN_TRY(tn_json_read_graph(in, &entry->json, is_subgraph, &entry->graph));
        in->depth -= is_subgraph;
        entry->finished = true;
    }
    *graph = entry->graph;
    return TN_OK;
}

tn_status tn_json_declare_graph(tn_json_importer *in, const tn_json *object) {
    static const char *const keys[] = {"name", "inputs", "constants", "nodes", "outputs", NULL};
    const tn_json name = tn_json_member(object, "name");
    TN_TRY(tn_json_check_object(object, tn_names_in(keys)));
    graph_entry *entry =
        tn_arena_copy(&in->scratch, &(graph_entry){*object}, sizeof *entry, in->err);
    return entry ? tn_json_define(&in->graphs, &name, entry) : TN_ERROR_MEMORY;
}

void tn_json_find_unknown_operators(const tn_json *graph, tn_status *status) {
    const tn_json nodes = tn_json_member(graph, "nodes");
    TN_JSON_EACH (node, &nodes) {
        const tn_json op = tn_json_member(&node, "op");
        const char *name = cJSON_GetStringValue(op.item);
        if (!name || tn_op_find(name) != TN_OP_NONE)
            continue;
        if (*status == TN_OK)
            *status = tn_json_unknown(&op, "operator", name, (tn_names){operator_name});
        else if (graph->err && !strstr(graph->err->message, name))
            tn_error_append(graph->err, " (\"%s\" is unknown too)", name);
    }
}
