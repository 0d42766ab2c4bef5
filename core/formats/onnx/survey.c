/* Lists all that a model needs and Tenon lacks. It runs only once an import has failed. */
#include "base/text.h"
#include "formats/onnx/reader.h"

typedef struct findings {
    tn_name_map seen;
    char text[400];
    size_t length;
} findings;

typedef struct survey {
    tn_onnx_reader *reader;
    findings operators, types;
    bool has_blocked_layout;
} survey;

static void note(survey *s, findings *list, const char *name) {
    const size_t length = strlen(name);
    if (list->length >= sizeof list->text || tn_name_map_get(&list->seen, name, length))
        return;
    char *key = tn_arena_string(&s->reader->scratch, name, length, NULL);
    if (key)
        tn_name_map_put(&list->seen, key, length, key, NULL); /* at worst, a name repeats */
    list->length += tn_format(list->text + list->length, sizeof list->text - list->length, "%s%s",
                              list->length ? ", " : "", name);
}

static void check_dtype(survey *s, int64_t number) {
    if (tn_onnx_missing_dtype(number))
        note(s, &s->types, tn_onnx_missing_dtype(number));
}

static void check_declaration(survey *s, tn_proto info) {
    tn_kind kind;
    const tn_proto type = tn_proto_child(info, VALUE_INFO_TYPE);
    const tn_proto tensor = tn_onnx_unwrap_type(type, &kind);
    const tn_proto item = tn_proto_child(tn_proto_child(type, TYPE_SEQUENCE), TYPE_ELEMENT);
    const bool is_map = tn_proto_child(item.data ? item : type, TYPE_MAP).data != NULL;
    if (type.size && !tensor.data && !is_map)
        note(s, &s->types, "nested container");
    check_dtype(s, tn_proto_integer(tensor, TYPE_ELEMENT, 0));
}

static void survey_graph(survey *s, tn_proto graph, uint32_t depth);

static void survey_nodes(survey *s, tn_proto message, uint32_t field, uint32_t depth) {
    if (depth > s->reader->e.model->runtime->options.max_nesting)
        return;
    for (tn_proto node; tn_proto_next_child(&message, field, &node);) {
        const tn_onnx_callee callee = tn_onnx_find_callee(s->reader, node);
        if (callee.function && !callee.function->surveyed) {
            callee.function->surveyed = true;
            survey_nodes(s, callee.function->proto, FUNCTION_NODE, depth + 1);
        } else if (!callee.row && !callee.function && !callee.custom) {
            s->has_blocked_layout |=
                tn_proto_is(tn_proto_child(node, NODE_DOMAIN), "com.microsoft.nchwc");
            char name[128];
            tn_onnx_operator_name(node, name, sizeof name);
            note(s, &s->operators, name);
        }
        for (tn_proto attribute; tn_proto_next_child(&node, NODE_ATTRIBUTE, &attribute);) {
            const tn_proto name = tn_proto_child(attribute, ATTRIBUTE_NAME);
            if (tn_proto_is(name, "to") || tn_proto_is(name, "dtype") ||
                tn_proto_is(name, "output_dtype"))
                check_dtype(s, tn_proto_integer(attribute, ATTRIBUTE_INT, 0));
            check_dtype(s, tn_proto_integer(tn_proto_child(attribute, ATTRIBUTE_TENSOR),
                                            TENSOR_DATA_TYPE, 0));
            survey_graph(s, tn_proto_child(attribute, ATTRIBUTE_GRAPH), depth + 1);
        }
    }
}

static void survey_graph(survey *s, tn_proto graph, uint32_t depth) {
    tn_proto rest = graph;
    for (tn_proto_field field; tn_proto_next(&rest, &field);) {
        if (field.number == GRAPH_INITIALIZER)
            check_dtype(s, tn_proto_integer(field.bytes, TENSOR_DATA_TYPE, 0));
        if (field.number == GRAPH_INPUT || field.number == GRAPH_OUTPUT)
            check_declaration(s, field.bytes);
    }
    survey_nodes(s, graph, GRAPH_NODE, depth);
}

static void report(tn_error *err, const char *heading, const findings *list) {
    if (list->length)
        tn_error_append(err, "%s%s%s", heading, list->text,
                        list->length >= sizeof list->text ? "..." : "");
}

void tn_onnx_explain_unsupported(tn_onnx_reader *reader, tn_proto graph) {
    tn_emitter *e = &reader->e;
    survey s = {reader, {{e->model->heap}}, {{e->model->heap}}};
    e->status = TN_OK; /* so that scratch memory is handed out again */
    survey_graph(&s, graph, 0);
    if (tn_emit_check(e, TN_OK) && (s.operators.length || s.types.length)) {
        tn_fail(
            e->err, TN_ERROR_UNSUPPORTED, "%sunsupported",
            s.has_blocked_layout
                ? "ONNX Runtime shuffled its weights for one CPU, and the file does not say for "
                  "which; use the original model, or save it at the level ORT_ENABLE_EXTENDED: "
                : "");
        report(e->err, " operators: ", &s.operators);
        report(e->err, s.operators.length ? "; types: " : " types: ", &s.types);
    }
    tn_emit_check(e, TN_ERROR_UNSUPPORTED);
    tn_name_map_clear(&s.operators.seen);
    tn_name_map_clear(&s.types.seen);
}
