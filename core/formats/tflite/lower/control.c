/* Control flow and resource variables. Handles are resolved on import, and so are no values. */
#include "formats/tflite/lowering.h"

/* The variable that an input is a handle to; NULL if it is a value. */
static tfl_variable *handle(const tfl_operator *op, size_t index) {
    const int64_t tensor = tn_tfl_input_tensor(op, index);
    return tensor != -1 && tn_tfl_is_resource(op->scope, tensor)
               ? tn_tfl_slot(op->scope, tensor)->variable
               : NULL;
}

/* The inputs from `first` on, for a subgraph; NULL on failure. */
static tfl_slot *arguments_from(const tfl_operator *op, uint32_t first) {
    tfl_slot *arguments = tn_tfl_scratch(op, op->inputs.count, sizeof *arguments);
    for (uint32_t i = first; arguments && i < op->inputs.count; i++) {
        tfl_variable *variable = handle(op, i);
        arguments[i - first] = (tfl_slot){variable ? NULL : tn_tfl_input(op, i), variable};
    }
    return op->e->status == TN_OK ? arguments : NULL;
}

static tfl_slot *output_slot(const tfl_operator *op, uint32_t index) {
    return tn_tfl_slot(op->scope, tn_flat_integer_at(op->outputs, index));
}

static bool gives_handle(const tfl_operator *op, uint32_t index) {
    return tn_tfl_is_resource(op->scope, tn_flat_integer_at(op->outputs, index));
}

/* Adds a node over those of the operator's operands that are values. */
static void emit_over_values(const tfl_operator *op, tn_op code, const void *attrs) {
    tn_value **inputs = tn_tfl_scratch(op, op->inputs.count, sizeof *inputs);
    tn_value **outputs = tn_tfl_scratch(op, op->outputs.count, sizeof *outputs);
    if (!outputs)
        return;
    size_t input_count = 0, output_count = 0;
    for (uint32_t i = 0; i < op->inputs.count; i++)
        if (!handle(op, i))
            inputs[input_count++] = tn_tfl_input(op, i);
    for (uint32_t i = 0; i < op->outputs.count; i++)
        output_count += !gives_handle(op, i);
    tn_emit_node(op->e, code, attrs, inputs, input_count, outputs, output_count, NULL);
    for (uint32_t i = 0; i < op->outputs.count; i++)
        if (!gives_handle(op, i))
            tn_tfl_set_output(op, i, *outputs++);
}

static tn_value *lower_if(const tfl_operator *op) {
    tfl_reader *reader = op->scope->reader;
    tn_tfl_input(op, 0);
    const tfl_slot *arguments = arguments_from(op, 1);
    if (!arguments)
        return NULL;
    const size_t count = op->inputs.count - 1;
    tn_if_attrs attrs;
    attrs.then_branch = tn_tfl_read_body(reader, tn_tfl_int(op, 0, 0), arguments, count);
    attrs.else_branch = tn_tfl_read_body(reader, tn_tfl_int(op, 1, 0), arguments, count);
    emit_over_values(op, TN_OP_IF, &attrs);
    return NULL;
}

#if TN_BUILD_OS
/* A choice among a range of a CASE's branches. Argument 0 is the index, and the rest are theirs. */
typedef struct choice {
    const tfl_operator *op;
    tn_flat_vector branches;
    uint32_t first, end;
} choice;

static void emit_choice(choice c, const tfl_slot *arguments, tn_value **results);

static tn_graph *graph_of_choice(choice c, const tfl_slot *arguments) {
    const tfl_operator *op = c.op;
    tn_emitter *e = op->e;
    tfl_slot *own = tn_tfl_scratch(op, op->inputs.count, sizeof *own);
    tn_value **results = tn_tfl_scratch(op, op->outputs.count, sizeof *results);
    tn_graph *const caller = e->graph,
                    *graph = results ? tn_graph_create(e->model, "", e->err) : NULL;
    if (!graph) {
        tn_emit_check(e, TN_ERROR_MEMORY);
        return NULL;
    }
    const bool in_subgraph = e->in_subgraph;
    e->graph = graph;
    e->in_subgraph = true;
    op->scope->reader->depth++;
    for (uint32_t i = 0; i < op->inputs.count; i++) {
        own[i] = arguments[i];
        if (own[i].value) {
            tn_type type = tn_value_type(own[i].value);
            type.shape = tn_shape_unknown(type.shape.rank);
            own[i].value = tn_emit_input(e, "", &type);
        }
    }
    emit_choice(c, own, results);
    for (uint32_t i = 0; i < op->outputs.count && e->status == TN_OK; i++)
        tn_emit_check(e, tn_graph_add_output(graph, results[i], e->err));
    op->scope->reader->depth--;
    e->graph = caller;
    e->in_subgraph = in_subgraph;
    return graph;
}

/* Each If halves the range, so that many branches need little nesting. */
static void emit_choice(choice c, const tfl_slot *arguments, tn_value **results) {
    const tfl_operator *op = c.op;
    const uint32_t middle = c.first + (c.end - c.first) / 2;
    if (middle == c.first) {
        tfl_slot *slots = tn_tfl_scratch(op, op->outputs.count, sizeof *slots);
        if (slots)
            tn_tfl_read_inline(op->scope->reader, tn_flat_integer_at(c.branches, c.first),
                               arguments + 1, op->inputs.count - 1, slots, op->outputs.count);
        for (uint32_t i = 0; i < op->outputs.count; i++)
            results[i] = slots && slots[i].value
                             ? slots[i].value
                             : tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "its results must be tensors");
        return;
    }
    tn_if_attrs attrs = {graph_of_choice((choice){op, c.branches, c.first, middle}, arguments)};
    attrs.else_branch = graph_of_choice((choice){op, c.branches, middle, c.end}, arguments);
    tn_value **inputs = tn_tfl_scratch(op, (size_t)op->inputs.count + 1, sizeof *inputs);
    size_t count = 0;
    for (uint32_t i = 0; inputs && i < op->inputs.count; i++)
        if (arguments[i].value)
            inputs[++count] = arguments[i].value;
    if (inputs)
        inputs[0] = TFL_BY_NUMBER(op->e, LESS, arguments[0].value, middle);
    tn_emit_node(op->e, TN_OP_IF, &attrs, inputs, inputs ? count + 1 : 0, results,
                 op->outputs.count, NULL);
}

/* (index, arguments...). An index that is out of range, either way, takes the last branch. */
static tn_value *lower_case(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const tn_flat_vector branches = tn_tfl_list(op, 0, TN_I32);
    tn_value *index = tn_tfl_input(op, 0);
    tfl_slot *arguments = arguments_from(op, 0);
    tn_value **results = tn_tfl_scratch(op, op->outputs.count, sizeof *results);
    if (branches.count == 0)
        return tn_tfl_fail(op, TN_ERROR_MODEL, "it has no branch");
    if (!arguments || !results)
        return NULL;
    arguments[0].value = TN_EMIT(e, SELECT, NULL, TFL_BY_NUMBER(e, LESS, index, 0),
                                 tn_emit_scalar(e, index->dtype, branches.count), index);
    emit_choice((choice){op, branches, 0, branches.count}, arguments, results);
    for (uint32_t i = 0; i < op->outputs.count; i++)
        tn_tfl_set_output(op, i, results[i]);
    return NULL;
}
#endif

static tn_value *lower_while(const tfl_operator *op) {
    tfl_reader *reader = op->scope->reader;
    const uint32_t count = op->inputs.count;
    if (op->outputs.count != count)
        return tn_tfl_fail(op, TN_ERROR_MODEL, "it has %u inputs but %u outputs", (unsigned)count,
                           (unsigned)op->outputs.count);
    const tfl_slot *arguments = arguments_from(op, 0);
    if (!arguments)
        return NULL;
    tn_while_attrs attrs = {tn_tfl_read_body(reader, tn_tfl_int(op, 0, 0), arguments, count)};
    attrs.body = tn_tfl_read_body(reader, tn_tfl_int(op, 1, 0), arguments, count);
    emit_over_values(op, TN_OP_WHILE, &attrs);
    for (uint32_t i = 0; i < count; i++)
        if (!arguments[i].value)
            *output_slot(op, i) = arguments[i];
    return NULL;
}

/* Signatures that call the same subgraph share the record of its having run. */
static tn_value *lower_call_once(const tfl_operator *op) {
    tfl_reader *reader = op->scope->reader;
    const int64_t index = tn_tfl_int(op, 0, 0);
    const tn_graph *body = tn_tfl_read_body(reader, index, NULL, 0);
    if (!body)
        return NULL;
    tfl_variable *has_run = &reader->states[index].has_run;
    has_run->name = body->name;
    tn_tfl_define_variable(reader, has_run, &(tn_type){TN_BOOL}, NULL);
    tn_emit_node(op->e, TN_OP_CALL_ONCE, &(tn_call_once_attrs){body, has_run->index}, NULL, 0, NULL,
                 0, NULL);
    return NULL;
}

enum {
    CALL_SUBGRAPH = 0,
    COMPOSITE_SUBGRAPH = 1,
    COMPOSITE_SLOTS = 5
};

/* The variant is the slot of the subgraph's index. */
static tn_value *lower_call(const tfl_operator *op) {
    /* A composite's name and attributes only describe what its subgraph does. */
    for (uint32_t slot = 0; op->variant == COMPOSITE_SUBGRAPH && slot < COMPOSITE_SLOTS; slot++)
        tn_tfl_dismiss(op, slot);
    const tfl_slot *arguments = arguments_from(op, 0);
    tfl_slot *results = tn_tfl_scratch(op, op->outputs.count, sizeof *results);
    if (!arguments || !results)
        return NULL;
    tn_tfl_read_inline(op->scope->reader, tn_tfl_int(op, (uint32_t)op->variant, 0), arguments,
                       op->inputs.count, results, op->outputs.count);
    for (uint32_t i = 0; i < op->outputs.count; i++)
        if (results[i].value)
            tn_tfl_set_output(op, i, results[i].value);
        else
            *output_slot(op, i) = results[i];
    return NULL;
}

static tn_value *lower_var_handle(const tfl_operator *op) {
    enum {
        CONTAINER,
        NAME
    };
    if (op->outputs.count != 1 || !gives_handle(op, 0))
        return tn_tfl_fail(op, TN_ERROR_MODEL, "it must have one output, which is a resource");
    output_slot(op, 0)->variable =
        tn_tfl_resource(op->scope->reader, tn_tfl_text(op, CONTAINER), tn_tfl_text(op, NAME));
    return NULL;
}

/* The variable of input 0, which holds values like `tensor`; NULL on failure. */
static tfl_variable *use_variable(const tfl_operator *op, int64_t tensor) {
    tfl_variable *variable = handle(op, 0);
    if (!variable) {
        tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "input 0 must be a handle from VAR_HANDLE");
        return NULL;
    }
    tn_type type = tn_tfl_lasting_type(op->scope, tensor, true);
    if (tn_tfl_lacks_rank(op->scope, tensor))
        type.shape.rank = TN_UNKNOWN;
    tn_tfl_define_variable(op->scope->reader, variable, &type, NULL);
    return variable;
}

static tn_value *lower_read_variable(const tfl_operator *op) {
    return tn_tfl_read_variable(op->e, use_variable(op, tn_flat_integer_at(op->outputs, 0)));
}

static tn_value *lower_assign_variable(const tfl_operator *op) {
    tn_value *value = tn_tfl_input(op, 1);
    if (op->e->status == TN_OK)
        tn_tfl_write_variable(op->e, use_variable(op, tn_tfl_input_tensor(op, 1)), value);
    return NULL;
}

const tfl_builtin tn_tfl_control[] = {
    TFL_BUILTIN(118, IF, lower_if, 0),
#if TN_BUILD_OS
    TFL_BUILTIN(209, STABLEHLO_CASE, lower_case, 0),
#endif
    TFL_BUILTIN(119, WHILE, lower_while, 0),
    TFL_BUILTIN(129, CALL_ONCE, lower_call_once, 0),
    TFL_BUILTIN(31, CALL, lower_call, CALL_SUBGRAPH),
    TFL_BUILTIN(206, STABLEHLO_COMPOSITE, lower_call, COMPOSITE_SUBGRAPH),
    TFL_BUILTIN(142, VAR_HANDLE, lower_var_handle, 0),
    TFL_BUILTIN(143, READ_VARIABLE, lower_read_variable, 0),
    TFL_BUILTIN(144, ASSIGN_VARIABLE, lower_assign_variable, 0),
    {0},
};
