/* Walks graphs and functions: binds names to values, and hands each node to its lowering. */
#include "formats/onnx/formula.h"
#include "formats/onnx/given.h"
#include "formats/onnx/node.h"

/* An initializer becomes a value when it is first used, so one that is not costs nothing. */
typedef struct binding {
    tn_value *value;
    tn_proto initializer;
    bool sparse;
    tn_proto withheld_by; /* a NodeProto that names this output, which its lowering does not give */
    const tn_onnx_narrow *narrow;
    const tn_onnx_weights *given; /* in place of the initializer's contents */
} binding;

static tn_onnx_scope open_scope(tn_onnx_reader *reader, tn_onnx_scope *outer) {
    tn_onnx_scope scope = outer ? *outer : (tn_onnx_scope){reader};
    scope.outer = outer;
    scope.values = scope.declarations = (tn_name_map){reader->e.model->heap};
    scope.has_declarations = false;
    const uint32_t limit = reader->e.model->runtime->options.max_nesting;
    if (reader->depth++ > limit)
        tn_emit_fail(&reader->e, TN_ERROR_LIMIT,
                     "subgraphs and functions are nested more than %u deep", (unsigned)limit);
    return scope;
}

static void close_scope(tn_onnx_scope *scope) {
    scope->reader->depth--;
    tn_name_map_clear(&scope->values);
    tn_name_map_clear(&scope->declarations);
}

static void remember(tn_onnx_reader *reader, tn_name_map *map, tn_proto name, const void *item,
                     size_t size) {
    void *copy = tn_onnx_scratch(reader, 1, size);
    if (copy)
        tn_emit_check(&reader->e, tn_name_map_put(map, tn_proto_chars(name), name.size,
                                                  memcpy(copy, item, size), reader->e.err));
}

static void bind(tn_onnx_scope *scope, tn_proto name, binding bound) {
    remember(scope->reader, &scope->values, name, &bound, sizeof bound);
}

static binding *find_binding(const tn_onnx_scope *scope, tn_proto name) {
    binding *found = NULL;
    for (; scope && !found; scope = scope->outer)
        found = tn_name_map_get(&scope->values, tn_proto_chars(name), name.size);
    return found;
}

bool tn_onnx_is_bound(const tn_onnx_scope *scope, tn_proto name) {
    return find_binding(scope, name) != NULL;
}

static tn_value *read_initializer(tn_onnx_reader *reader, const binding *bound, tn_proto name) {
    if (TN_BUILD_OS && bound->given) {
        tn_type type = {0};
        tn_error *err = reader->e.err;
        tn_emit_check(&reader->e, bound->sparse
                                      ? tn_onnx_sparse_type(bound->initializer, &type, err)
                                      : tn_onnx_tensor_type(bound->initializer, &type, err));
        return tn_onnx_given_constant(reader, bound->given, &type);
    }
    const char *text = tn_onnx_string(reader, name);
    return bound->sparse ? tn_onnx_sparse_constant(reader, bound->initializer, text)
                         : tn_onnx_constant(reader, bound->initializer, text);
}

/* NULL for an input of a function that its caller left out. */
static tn_value *value_of(tn_onnx_reader *reader, binding *bound, tn_proto name) {
    if (bound->withheld_by.data) {
        char type[128];
        tn_onnx_operator_name(bound->withheld_by, type, sizeof type);
        return tn_emit_fail(&reader->e, TN_ERROR_UNSUPPORTED,
                            "output \"%.*s\" of %s is not supported", TN_PROTO_TEXT(name), type);
    }
    if (!bound->value && bound->initializer.data) {
        tn_value *value = read_initializer(reader, bound, name);
        if (!tn_is_constant(value))
            return value; /* its nodes serve this graph alone */
        bound->value = value;
    }
    return bound->value ? tn_onnx_capture(reader, bound->value) : NULL;
}

static const tn_onnx_narrow *narrow_of(const tn_onnx_scope *scope, tn_proto name) {
    const binding *bound = find_binding(scope, name);
    return bound ? bound->narrow : NULL;
}

static tn_value *graph_result(const tn_onnx_scope *scope, tn_proto name) {
    binding *bound = find_binding(scope, name);
    tn_value *value = bound ? value_of(scope->reader, bound, name) : NULL;
    return value ? value
                 : tn_emit_fail(&scope->reader->e, TN_ERROR_MODEL, "nothing makes output \"%.*s\"",
                                TN_PROTO_TEXT(name));
}

/* What the graph declares of a value; false if nothing that Tenon can use. */
static bool declared_type(tn_onnx_scope *scope, tn_proto name, tn_type *type) {
    tn_proto rest = scope->graph;
    for (tn_proto_field field; !scope->has_declarations && tn_proto_next(&rest, &field);)
        if (field.number == GRAPH_VALUE_INFO || field.number == GRAPH_OUTPUT)
            remember(scope->reader, &scope->declarations,
                     tn_proto_child(field.bytes, VALUE_INFO_NAME), &field.bytes,
                     sizeof field.bytes);
    scope->has_declarations = true;
    const tn_proto *info = tn_name_map_get(&scope->declarations, tn_proto_chars(name), name.size);
    return info && tn_onnx_read_type(tn_proto_child(*info, VALUE_INFO_TYPE), type, NULL) == TN_OK;
}

static void refuse_narrow(const tn_onnx_node *n, const tn_onnx_narrow *type) {
    if (type)
        tn_onnx_unsupported(n, "element type %s is not supported here", type->name);
}

static void read_inputs(tn_onnx_node *n) {
    tn_proto rest = n->proto;
    tn_proto name;
    for (size_t i = 0; i < n->input_count && tn_proto_next_child(&rest, NODE_INPUT, &name); i++) {
        if (name.size == 0)
            continue;
        binding *bound = find_binding(n->scope, name);
        n->in[i] = bound ? value_of(n->reader, bound, name) : NULL;
        if (bound && bound->narrow && i < TN_ONNX_OPERANDS)
            n->narrow_in[i] = bound->narrow;
        else if (bound && bound->narrow)
            refuse_narrow(n, bound->narrow);
    }
}

static void bind_outputs(tn_onnx_node *n) {
    tn_proto rest = n->proto;
    tn_proto name;
    for (size_t i = 0; tn_onnx_ok(n->reader) && i < n->output_count &&
                       tn_proto_next_child(&rest, NODE_OUTPUT, &name);
         i++) {
        tn_value *value = n->out[i];
        if (name.size == 0)
            continue;
        if (!value) { /* which matters only if something reads it */
            bind(n->scope, name, (binding){.withheld_by = n->proto});
            continue;
        }
        /* Names within a function would repeat, so its results take their caller's. */
        if (!value->name[0] && !n->scope->caller)
            value->name = tn_onnx_string(n->reader, name);
        /* A declared rank helps later lowerings. Compiling infers every shape again. */
        tn_type declared;
        if (value->shape.rank < 0 && value->kind == TN_KIND_TENSOR && value->producer &&
            declared_type(n->scope, name, &declared) && declared.shape.rank > 0)
            value->shape = tn_shape_unknown(declared.shape.rank);
        bind(n->scope, name,
             (binding){value, .narrow = i < TN_ONNX_OPERANDS ? n->narrow_out[i] : NULL});
    }
}

static void follow_row(tn_onnx_node *n, const tn_onnx_operator *row) {
    for (size_t i = 0; i < row->required_inputs; i++)
        tn_onnx_required(n, i);
    for (size_t i = 0; i < n->input_count && !(row->flags & TN_ONNX_SEES_QUANTIZATION); i++) {
        const tn_quantization *quant = n->in[i] ? n->in[i]->quant : NULL;
        if (quant && !(row->flags & TN_ONNX_MOVES && quant->count == 1 && !quant->block_size))
            n->in[i] = tn_onnx_plain(n->e, n->in[i]);
    }
    for (size_t i = 0; i < TN_ONNX_OPERANDS && !(row->flags & TN_ONNX_KEEPS_CODES); i++) {
        if (!(row->flags & TN_ONNX_DECODES))
            refuse_narrow(n, n->narrow_in[i]);
        else if (n->narrow_in[i])
            n->in[i] = tn_onnx_decode(n->e, n->in[i], n->narrow_in[i]);
    }
    n->narrow_out[0] = row->flags & TN_ONNX_KEEPS_CODES ? n->narrow_in[0] : NULL;
    n->variant = row->variant;
    n->flags = row->flags;
    if (tn_onnx_ok(n->reader))
        row->lower(n);
}

void tn_onnx_lower_as(tn_onnx_node *n, const char *name) {
    follow_row(n,
               tn_name_map_get(&n->reader->operators[TN_ONNX_DEFAULT_DOMAIN], name, strlen(name)));
}

static void lower_operator(tn_onnx_node *n, const tn_onnx_operator *row, size_t domain) {
    const int64_t version = n->reader->versions[domain];
    if (version > tn_onnx_domains[domain].newest_opset)
        tn_onnx_unsupported(
            n, "opset %lld of its domain is not supported: the newest that Tenon knows is %d",
            (long long)version, tn_onnx_domains[domain].newest_opset);
    follow_row(n, row);
    tn_onnx_refuse_the_rest(n);
}

/* The operator gets the NodeProto as its options. An output that the graph does not declare has
 * the type of input 0. */
static void lower_custom(tn_onnx_node *n, const tn_custom_op *op) {
    tn_type *types = tn_onnx_scratch(n->reader, n->output_count, sizeof *types);
    tn_proto rest = n->proto;
    tn_proto name;
    for (size_t i = 0;
         types && i < n->output_count && tn_proto_next_child(&rest, NODE_OUTPUT, &name); i++)
        if (!declared_type(n->scope, name, &types[i]))
            types[i] = (tn_type){n->in[0] ? n->in[0]->dtype : TN_F32, .shape.rank = TN_UNKNOWN};
    for (size_t i = 0; i < n->input_count; i++)
        n->in[i] = tn_onnx_plain(n->e, n->in[i]);
    const tn_custom_attrs attrs = {op->name, {n->proto.data, n->proto.size}};
    tn_emit_node(n->e, TN_OP_CUSTOM, &attrs, n->in, n->input_count, n->out, n->output_count, types);
}

static void inline_function(tn_onnx_node *n, tn_proto function) {
    if (!tn_emit_spend(n->e, function.size))
        return;
    tn_onnx_scope scope = open_scope(n->reader, NULL);
    scope.caller = n;
    scope.function = function;
    scope.opset = tn_onnx_opset(n->reader, function, FUNCTION_OPSET, n->opset);
    tn_proto rest = function;
    tn_proto name;
    for (size_t i = 0; tn_proto_next_child(&rest, FUNCTION_INPUT, &name); i++)
        bind(&scope, name,
             (binding){tn_onnx_optional(n, i),
                       .narrow = i < TN_ONNX_OPERANDS ? n->narrow_in[i] : NULL});
    tn_onnx_read_nodes(&scope, function, FUNCTION_NODE);
    rest = function;
    for (size_t i = 0; i < n->output_count && tn_proto_next_child(&rest, FUNCTION_OUTPUT, &name);
         i++) {
        n->out[i] = graph_result(&scope, name);
        if (i < TN_ONNX_OPERANDS)
            n->narrow_out[i] = narrow_of(&scope, name);
        else
            refuse_narrow(n, narrow_of(&scope, name));
    }
    close_scope(&scope);
    tn_onnx_dismiss_declared(n, function);
    tn_onnx_refuse_the_rest(n);
}

/* ONNX Runtime counts Constant nodes among the initializers. */
static void replace_constant(tn_onnx_node *n) {
    if (!n->e->model->given || !tn_onnx_ok(n->reader) || n->scope->caller || !n->out[0] ||
        !tn_proto_is(tn_proto_child(n->proto, NODE_OP_TYPE), "Constant"))
        return;
    const tn_onnx_weights *given =
        tn_onnx_find_weights(n->reader, tn_proto_child(n->proto, NODE_OUTPUT));
    if (given)
        n->out[0] = tn_onnx_given_constant(n->reader, given,
                                           &(tn_type){n->out[0]->dtype, .shape = n->out[0]->shape});
}

static void lower_node(tn_onnx_scope *scope, tn_proto proto) {
    tn_onnx_reader *reader = scope->reader;
    tn_onnx_node n = {&reader->e, reader,       scope,
                      proto,      scope->opset, .consumed = &(tn_onnx_consumed){0}};
    n.input_count = tn_proto_count_children(proto, NODE_INPUT);
    n.output_count = tn_proto_count_children(proto, NODE_OUTPUT);
    tn_value *few_inputs[TN_ONNX_OPERANDS] = {0};
    tn_value *few_outputs[TN_ONNX_OPERANDS] = {0};
    n.in = n.input_count <= TN_ONNX_OPERANDS ? few_inputs
                                             : tn_onnx_scratch(reader, n.input_count, sizeof *n.in);
    n.out = n.output_count <= TN_ONNX_OPERANDS
                ? few_outputs
                : tn_onnx_scratch(reader, n.output_count, sizeof *n.out);
    if (!tn_emit_spend(n.e, 0) || !tn_onnx_ok(reader))
        return;
    read_inputs(&n);
    const tn_onnx_callee callee = tn_onnx_find_callee(reader, proto);
    if (callee.row)
        lower_operator(&n, callee.row, callee.domain);
    else if (callee.function)
        inline_function(&n, callee.function->proto);
    else if (callee.custom)
        lower_custom(&n, callee.custom);
    else
        tn_onnx_unsupported(&n, "the operator is not supported");
    if (TN_BUILD_OS)
        replace_constant(&n);
    bind_outputs(&n);
}

void tn_onnx_read_node(tn_onnx_scope *scope, tn_proto proto, uint32_t index) {
    tn_onnx_reader *reader = scope->reader;
    tn_emitter *e = &reader->e;
    const char *outer_name = e->name;
    const int32_t outer_index = e->source_index;
    const uint32_t limit = e->model->runtime->options.max_nodes;
    /* Counted here too, since functions can multiply nodes that emit nothing. */
    if (++reader->nodes_read > limit)
        tn_emit_fail(e, TN_ERROR_LIMIT, "the model has more than %u nodes", (unsigned)limit);
    if (!scope->caller) {
        e->name = tn_onnx_string(reader, tn_proto_child(proto, NODE_NAME));
        e->source_index = (int32_t)index;
    }
    lower_node(scope, proto);
    e->name = outer_name;
    e->source_index = outer_index;
}

tn_proto tn_onnx_initializer_name(tn_proto_field field) {
    if (field.number == GRAPH_SPARSE_INITIALIZER)
        return tn_proto_child(tn_proto_child(field.bytes, SPARSE_VALUES), TENSOR_NAME);
    return field.number == GRAPH_INITIALIZER ? tn_proto_child(field.bytes, TENSOR_NAME)
                                             : (tn_proto){0};
}

static void bind_initializers(tn_onnx_scope *scope) {
    tn_proto rest = scope->graph;
    for (tn_proto_field field; tn_proto_next(&rest, &field);) {
        const tn_proto name = tn_onnx_initializer_name(field);
        if (name.data)
            bind(
                scope, name,
                (binding){NULL, field.bytes, field.number == GRAPH_SPARSE_INITIALIZER,
                          .narrow = field.number == GRAPH_INITIALIZER
                                        ? tn_onnx_narrow_of_tensor(field.bytes)
                                        : NULL,
                          .given = TN_BUILD_OS ? tn_onnx_find_weights(scope->reader, name) : NULL});
    }
}

static bool has_initializer(const tn_onnx_scope *scope, tn_proto info) {
    const tn_proto name = tn_proto_child(info, VALUE_INFO_NAME);
    const binding *bound = tn_name_map_get(&scope->values, tn_proto_chars(name), name.size);
    return bound && bound->initializer.data;
}

/* Steps through the graph's inputs, leaving out those that have an initializer. */
static bool next_input(const tn_onnx_scope *scope, tn_proto *rest, tn_proto *info) {
    while (tn_onnx_ok(scope->reader) && tn_proto_next_child(rest, GRAPH_INPUT, info))
        if (!has_initializer(scope, *info))
            return true;
    return false;
}

static const tn_onnx_narrow *narrow_input(const tn_onnx_node *n, size_t index) {
    return index < TN_ONNX_OPERANDS ? n->narrow_in[index] : NULL;
}

void tn_onnx_inline_graph(tn_onnx_node *n, tn_proto graph, tn_value *const *inputs,
                          size_t input_count, tn_value **outputs, size_t output_count) {
    tn_onnx_scope scope = open_scope(n->reader, n->scope);
    scope.graph = graph;
    bind_initializers(&scope);
    tn_proto rest = graph;
    tn_proto info;
    size_t count = 0;
    for (; next_input(&scope, &rest, &info); count++)
        if (count < input_count)
            bind(&scope, tn_proto_child(info, VALUE_INFO_NAME),
                 (binding){inputs[count],
                           .narrow = narrow_input(n, n->input_count - input_count + count)});
    const size_t result_count = tn_proto_count_children(graph, GRAPH_OUTPUT);
    if (count != input_count || result_count != output_count)
        tn_onnx_invalid(n, "its subgraph has %zu inputs and %zu outputs, but needs %zu and %zu",
                        count, result_count, input_count, output_count);
    tn_onnx_read_nodes(&scope, graph, GRAPH_NODE);
    rest = graph;
    for (size_t i = 0; i < output_count; i++) {
        tn_proto_next_child(&rest, GRAPH_OUTPUT, &info);
        const tn_onnx_narrow *narrow = narrow_of(&scope, tn_proto_child(info, VALUE_INFO_NAME));
        if (i < TN_ONNX_OPERANDS && n->flags & TN_ONNX_KEEPS_CODES)
            n->narrow_out[i] = narrow;
        else
            refuse_narrow(n, narrow);
        outputs[i] =
            tn_onnx_plain(n->e, graph_result(&scope, tn_proto_child(info, VALUE_INFO_NAME)));
    }
    close_scope(&scope);
}

static void add_input(tn_onnx_scope *scope, tn_proto info) {
    tn_onnx_reader *reader = scope->reader;
    tn_emitter *e = &reader->e;
    const tn_proto name = tn_proto_child(info, VALUE_INFO_NAME);
    const tn_proto declared = tn_proto_child(info, VALUE_INFO_TYPE);
    const tn_proto map = tn_proto_child(declared, TYPE_MAP);
    if (TN_BUILD_OS && map.data) {
        bind(scope, name, (binding){tn_onnx_map_input(reader, tn_onnx_string(reader, name), map)});
        return;
    }
    tn_type type;
    const tn_status status = tn_onnx_read_type(declared, &type, e->err);
    tn_emit_check(e, tn_context(e->err, status, "input \"%.*s\"", TN_PROTO_TEXT(name)));
    bind(scope, name,
         (binding){tn_emit_input(e, tn_onnx_string(reader, name), &type),
                   .narrow = tn_onnx_narrow_of_type(declared)});
}

static void add_fed_input(tn_onnx_scope *scope, const char *name) {
    for (tn_proto rest = scope->graph, info; tn_proto_next_child(&rest, GRAPH_INPUT, &info);) {
        if (tn_proto_is(tn_proto_child(info, VALUE_INFO_NAME), name) &&
            has_initializer(scope, info)) {
            add_input(scope, info);
            return;
        }
    }
    tn_emit_fail(&scope->reader->e, TN_ERROR_NOT_FOUND,
                 "no input with an initializer is called \"%s\"", name);
}

void tn_onnx_read_main_graph(tn_onnx_reader *reader, tn_proto graph, int64_t opset) {
    tn_emitter *e = &reader->e;
    tn_onnx_scope scope = open_scope(reader, NULL);
    scope.graph = graph;
    scope.opset = opset;
    bind_initializers(&scope);
    tn_proto rest = graph;
    for (tn_proto info; next_input(&scope, &rest, &info);)
        add_input(&scope, info);
    const tn_onnx_given *given = TN_BUILD_OS ? e->model->given : NULL;
    for (size_t i = 0; given && tn_onnx_ok(reader) && i < given->options.fed_count; i++)
        add_fed_input(&scope, given->options.fed[i]);
    tn_onnx_read_nodes(&scope, graph, GRAPH_NODE);
    rest = graph;
    for (tn_proto info; tn_proto_next_child(&rest, GRAPH_OUTPUT, &info);) {
        const tn_proto name = tn_proto_child(info, VALUE_INFO_NAME);
        tn_value *result = graph_result(&scope, name);
        if (TN_BUILD_OS)
            tn_onnx_describe_map(reader, "output", e->graph->output_count, result);
        tn_emit_output(e, tn_onnx_string(reader, name), tn_onnx_plain(e, result));
    }
    for (size_t i = 0; TN_BUILD_OS && i < e->graph->input_count; i++)
        tn_onnx_describe_map(reader, "input", i, e->graph->inputs[i]);
    close_scope(&scope);
}
