/* The order in which nodes are lowered. ONNX asks for them to be sorted, but converters and graph
 * editors do not always comply. So a node that reads a name which is not bound yet waits for it. */
#include "formats/onnx/reader.h"

typedef struct waiting_node {
    tn_proto proto;
    uint32_t index;
    bool lowered;
    struct waiting_node *next;    /* in its queue */
    struct waiting_node *earlier; /* among all that ever waited */
} waiting_node;

typedef struct queue {
    waiting_node *first, *last;
} queue;

typedef struct schedule {
    tn_onnx_scope *scope;
    tn_name_map queues; /* by the name that they wait for */
    queue woken;
    waiting_node *latest;
} schedule;

/* Names that count as bound, beside those of the scope. */
typedef struct local_names {
    tn_name_map names;
    const struct local_names *outer;
    uint32_t depth;
} local_names;

static void add_name(tn_onnx_reader *reader, local_names *locals, tn_proto name) {
    if (name.size && tn_onnx_ok(reader))
        tn_emit_check(&reader->e, tn_name_map_put(&locals->names, tn_proto_chars(name), name.size,
                                                  locals, reader->e.err));
}

static void add_outputs(tn_onnx_reader *reader, local_names *locals, tn_proto node) {
    for (tn_proto name; tn_proto_next_child(&node, NODE_OUTPUT, &name);)
        add_name(reader, locals, name);
}

static bool is_missing(const tn_onnx_scope *scope, const local_names *locals, tn_proto name) {
    for (; locals; locals = locals->outer)
        if (tn_name_map_get(&locals->names, tn_proto_chars(name), name.size))
            return false;
    return name.size && !tn_onnx_is_bound(scope, name);
}

static tn_proto missing_from_node(const tn_onnx_scope *scope, const local_names *locals,
                                  tn_proto node);

static tn_proto missing_from_graph(const tn_onnx_scope *scope, const local_names *outer,
                                   tn_proto graph) {
    tn_onnx_reader *reader = scope->reader;
    local_names locals = {{reader->e.model->heap}, outer, outer ? outer->depth + 1 : 0};
    tn_proto missing = {0};
    /* Lowering will refuse a graph that is nested deeper. */
    if (locals.depth > reader->e.model->runtime->options.max_nesting)
        return missing;
    tn_proto rest = graph;
    for (tn_proto_field field; tn_proto_next(&rest, &field);) {
        if (field.number == GRAPH_NODE)
            add_outputs(reader, &locals, field.bytes);
        else if (field.number == GRAPH_INPUT)
            add_name(reader, &locals, tn_proto_child(field.bytes, VALUE_INFO_NAME));
        else
            add_name(reader, &locals, tn_onnx_initializer_name(field));
    }
    for (tn_proto_field field; !missing.size && tn_proto_next(&graph, &field);) {
        if (field.number == GRAPH_NODE)
            missing = missing_from_node(scope, &locals, field.bytes);
        else if (field.number == GRAPH_OUTPUT &&
                 is_missing(scope, &locals, tn_proto_child(field.bytes, VALUE_INFO_NAME)))
            missing = tn_proto_child(field.bytes, VALUE_INFO_NAME);
    }
    tn_name_map_clear(&locals.names);
    return missing;
}

/* The first name that the node or its subgraphs read, and that is not bound; empty if none is. */
static tn_proto missing_from_node(const tn_onnx_scope *scope, const local_names *locals,
                                  tn_proto node) {
    tn_proto missing = {0};
    for (tn_proto_field field; !missing.size && tn_proto_next(&node, &field);) {
        if (field.number == NODE_INPUT && is_missing(scope, locals, field.bytes))
            missing = field.bytes;
        const tn_proto graph = field.number == NODE_ATTRIBUTE
                                   ? tn_proto_child(field.bytes, ATTRIBUTE_GRAPH)
                                   : (tn_proto){0};
        if (graph.size && tn_emit_spend(&scope->reader->e, 0))
            missing = missing_from_graph(scope, locals, graph);
    }
    return missing;
}

/* Moves the nodes of `from` to the end of `to`. */
static void append(queue *to, queue *from) {
    if (!from->first)
        return;
    *(to->first ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    *from = (queue){0};
}

static void wait_for(schedule *s, tn_proto name, waiting_node *node) {
    tn_onnx_reader *reader = s->scope->reader;
    queue *waiting = tn_name_map_get(&s->queues, tn_proto_chars(name), name.size);
    if (!waiting) {
        waiting = tn_onnx_scratch(reader, 1, sizeof *waiting);
        if (!waiting)
            return;
        tn_emit_check(&reader->e, tn_name_map_put(&s->queues, tn_proto_chars(name), name.size,
                                                  waiting, reader->e.err));
    }
    node->next = NULL;
    append(waiting, &(queue){node, node});
}

static void lower_and_wake(schedule *s, tn_proto node, uint32_t index) {
    tn_onnx_read_node(s->scope, node, index);
    for (tn_proto name; s->latest && tn_proto_next_child(&node, NODE_OUTPUT, &name);) {
        queue *waiting = tn_name_map_get(&s->queues, tn_proto_chars(name), name.size);
        if (waiting)
            append(&s->woken, waiting);
    }
}

static void retry_woken(schedule *s) {
    tn_onnx_reader *reader = s->scope->reader;
    while (s->woken.first && tn_emit_spend(&reader->e, 0) && tn_onnx_ok(reader)) {
        waiting_node *node = s->woken.first;
        s->woken.first = node->next;
        const tn_proto missing = missing_from_node(s->scope, NULL, node->proto);
        node->lowered = missing.size == 0;
        if (node->lowered)
            lower_and_wake(s, node->proto, node->index);
        else
            wait_for(s, missing, node);
    }
}

/* Fails if any node still waits. One that waits only for others is not the cause, unless all do. */
static void refuse_stranded(const schedule *s) {
    tn_onnx_reader *reader = s->scope->reader;
    local_names promised = {{reader->e.model->heap}};
    const waiting_node *culprit = NULL;
    tn_proto unmade = {0};
    for (const waiting_node *node = s->latest; node; node = node->earlier)
        add_outputs(reader, &promised, node->proto);
    for (const waiting_node *node = s->latest; node; node = node->earlier) {
        if (node->lowered)
            continue;
        const tn_proto missing = missing_from_node(s->scope, &promised, node->proto);
        if (missing.size || !unmade.size) {
            culprit = node;
            unmade = missing;
        }
    }
    tn_name_map_clear(&promised.names);
    if (!culprit)
        return;
    char type[128];
    tn_onnx_operator_name(culprit->proto, type, sizeof type);
    const tn_proto name = unmade.size ? unmade : missing_from_node(s->scope, NULL, culprit->proto);
    tn_emit_fail(&reader->e, TN_ERROR_MODEL, "node %u (%s): it reads \"%.*s\", which %s",
                 (unsigned)culprit->index, type, TN_PROTO_TEXT(name),
                 unmade.size ? "nothing makes" : "depends on a cycle of nodes");
}

void tn_onnx_read_nodes(tn_onnx_scope *scope, tn_proto message, uint32_t field) {
    tn_onnx_reader *reader = scope->reader;
    schedule s = {scope, {reader->e.model->heap}};
    tn_proto proto;
    for (uint32_t index = 0; tn_onnx_ok(reader) && tn_proto_next_child(&message, field, &proto);
         index++) {
        const tn_proto missing = missing_from_node(scope, NULL, proto);
        waiting_node *node = missing.size ? tn_onnx_scratch(reader, 1, sizeof *node) : NULL;
        if (node) {
            *node = (waiting_node){proto, index, .earlier = s.latest};
            s.latest = node;
            wait_for(&s, missing, node);
        } else {
            lower_and_wake(&s, proto, index);
            retry_woken(&s);
        }
    }
    if (tn_onnx_ok(reader))
        refuse_stranded(&s);
    tn_name_map_clear(&s.queues);
}
