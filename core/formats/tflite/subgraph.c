/* Reading a subgraph: as a way into the model, as the body of an operator, or inline. */
#include "formats/tflite/reader.h"

tfl_slot *tn_tfl_slot(tfl_scope *scope, int64_t index) {
    if (index >= 0 && index < scope->tensors.count)
        return &scope->slots[index];
    scope->reader->file.damaged = true;
    return &scope->slots[scope->tensors.count];
}

bool tn_tfl_is_resource(const tfl_scope *scope, int64_t index) {
    return tn_flat_integer(tn_flat_child_at(scope->tensors, index), TENSOR_TYPE, TN_I8, 0) ==
           TYPE_RESOURCE;
}

tn_value *tn_tfl_value(tfl_scope *scope, int64_t index) {
    tn_emitter *e = &scope->reader->e;
    tfl_slot *slot = tn_tfl_slot(scope, index);
    if (slot->value)
        return slot->value;
    const tn_flat_table tensor = tn_flat_child_at(scope->tensors, index);
    if (tn_flat_integer(tensor, TENSOR_IS_VARIABLE, TN_BOOL, 0))
        tn_tfl_tensor_variable(scope, index);
    slot->value = slot->variable && !tn_tfl_is_resource(scope, index)
                      ? tn_tfl_read_variable(e, slot->variable)
                      : tn_tfl_as_stored(scope, index, tn_tfl_constant(scope, index, NULL));
    if (slot->value)
        return slot->value;
    return tn_emit_fail(e, TN_ERROR_FORMAT,
                        "tensor %lld (\"%s\") has no contents, and is read before any operator "
                        "writes it",
                        (long long)index, tn_flat_string(tensor, TENSOR_NAME));
}

/* Notes that nesting goes this many levels below the present one. */
static bool descend(tfl_reader *reader, uint32_t levels) {
    const uint32_t limit = reader->e.model->runtime->options.max_nesting;
    const uint32_t reached = reader->depth + levels;
    if (reached - 1 > limit)
        tn_emit_fail(&reader->e, TN_ERROR_LIMIT, "subgraphs are nested more than %u deep",
                     (unsigned)limit);
    if (reached > reader->deepest)
        reader->deepest = reached;
    return tn_tfl_ok(reader);
}

/* NULL on failure. */
static tfl_subgraph *find_state(tfl_reader *reader, int64_t index) {
    if (index < 0 || index >= reader->subgraphs.count)
        tn_emit_fail(&reader->e, TN_ERROR_FORMAT, "there is no subgraph %lld", (long long)index);
    else if (reader->states[index].open)
        tn_emit_fail(&reader->e, TN_ERROR_FORMAT, "subgraph %lld calls itself", (long long)index);
    return tn_tfl_ok(reader) ? &reader->states[index] : NULL;
}

static bool open_scope(tfl_reader *reader, int64_t index, tfl_scope *scope) {
    tn_emitter *e = &reader->e;
    *scope = (tfl_scope){reader, find_state(reader, index)};
    if (!scope->state || !descend(reader, 1))
        return false;
    scope->table = tn_flat_child_at(reader->subgraphs, index);
    if (reader->circle && tn_flat_integer(scope->table, SUBGRAPH_CHANNELS_FIRST, TN_I8, 0))
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "not supported: %s", "channels-first data_format");
    scope->tensors = tn_flat_children(scope->table, SUBGRAPH_TENSORS);
    scope->inputs = tn_flat_list(scope->table, SUBGRAPH_INPUTS, TN_I32);
    scope->outputs = tn_flat_list(scope->table, SUBGRAPH_OUTPUTS, TN_I32);
    if (!tn_tfl_spend(reader,
                      (uint64_t)scope->tensors.count + scope->inputs.count + scope->outputs.count))
        return false;
    scope->slots = tn_alloc(e->model->heap, scope->tensors.count + 1, sizeof(tfl_slot), e->err);
    if (!scope->slots)
        return tn_emit_check(e, TN_ERROR_MEMORY);
    scope->state->open = true;
    reader->depth++;
    return true;
}

static void close_scope(tfl_scope *scope) {
    tfl_reader *reader = scope->reader;
    const long long index = scope->state - reader->states;
    if (index != 0)
        tn_context(reader->e.err, reader->e.status, "subgraph %lld", index);
    scope->state->open = false;
    reader->depth--;
    tn_free(reader->e.model->heap, scope->slots);
}

/* Nodes that are inlined keep the index of the operator that called for them. */
static void read_operators(tfl_scope *scope, bool inlined) {
    tn_emitter *e = &scope->reader->e;
    const tn_flat_vector operators = tn_flat_children(scope->table, SUBGRAPH_OPERATORS);
    for (uint32_t i = 0; i < operators.count && tn_tfl_spend(scope->reader, 1); i++) {
        if (!inlined)
            e->source_index = (int32_t)i;
        tn_tfl_lower(scope, tn_flat_child_at(operators, i));
    }
}

static tn_graph *start_graph(const tfl_scope *scope) {
    tn_emitter *e = &scope->reader->e;
    e->graph = tn_graph_create(e->model, tn_flat_string(scope->table, SUBGRAPH_NAME), e->err);
    if (!e->graph)
        tn_emit_check(e, TN_ERROR_MEMORY);
    return e->graph;
}

static void add_input(tfl_scope *scope, int64_t index, const tn_type *type) {
    const char *name = tn_flat_string(tn_flat_child_at(scope->tensors, index), TENSOR_NAME);
    tn_tfl_slot(scope, index)->value = tn_emit_input(&scope->reader->e, name, type);
}

bool tn_tfl_lacks_rank(const tfl_scope *scope, int64_t index) {
    const tn_flat_table tensor = tn_flat_child_at(scope->tensors, index);
    if (tn_flat_list(tensor, TENSOR_SHAPE, TN_I32).count ||
        tn_flat_integer(tensor, TENSOR_HAS_RANK, TN_BOOL, 0))
        return false;
    for (uint32_t i = 0; i < scope->tensors.count && tn_tfl_spend(scope->reader, 1); i++)
        if (tn_flat_integer(tn_flat_child_at(scope->tensors, i), TENSOR_HAS_RANK, TN_BOOL, 0))
            return true;
    return false;
}

/* Circle's ATTENTION writes into two of its inputs, so those become variables. */
static void claim_caches(tfl_scope *scope) {
    enum {
        KEY_CACHE = 8,
        VALUE_CACHE = 9
    };
    const tn_flat_vector operators = tn_flat_children(scope->table, SUBGRAPH_OPERATORS);
    for (uint32_t i = 0; i < operators.count && tn_tfl_spend(scope->reader, 1); i++) {
        const tn_flat_table table = tn_flat_child_at(operators, i);
        const tn_flat_vector inputs = tn_flat_list(table, OPERATOR_INPUTS, TN_I32);
        const char *custom_name;
        if (tn_tfl_code(scope->reader, table, &custom_name) != BUILTIN_CIRCLE_ATTENTION)
            continue;
        for (uint32_t cache = KEY_CACHE; cache <= VALUE_CACHE && cache < inputs.count; cache++)
            tn_tfl_tensor_variable(scope, tn_flat_integer_at(inputs, cache));
    }
}

tn_graph *tn_tfl_read_entry(tfl_reader *reader, int64_t index) {
    tn_emitter *e = &reader->e;
    tfl_subgraph *state = find_state(reader, index);
    tfl_scope scope;
    if (!state || state->entry || !open_scope(reader, index, &scope))
        return state ? state->entry : NULL;
    state->entry = start_graph(&scope);
    if (reader->circle)
        claim_caches(&scope);
    for (uint32_t i = 0; i < scope.inputs.count && tn_tfl_ok(reader); i++) {
        const int64_t tensor = tn_flat_integer_at(scope.inputs, i);
        if (tn_tfl_slot(&scope, tensor)->variable)
            continue;
        tn_type type = tn_tfl_lasting_type(&scope, tensor, true);
        if (tn_tfl_lacks_rank(&scope, tensor))
            type.shape.rank = TN_UNKNOWN;
        add_input(&scope, tensor, &type);
        if (TN_BUILD_OS) {
            tfl_slot *slot = tn_tfl_slot(&scope, tensor);
            slot->value = tn_tfl_as_stored(&scope, tensor, slot->value);
        }
    }
    read_operators(&scope, false);
    for (uint32_t i = 0; i < scope.outputs.count && tn_tfl_spend(reader, 0); i++) {
        const int64_t tensor = tn_flat_integer_at(scope.outputs, i);
        tn_emit_output(e, tn_flat_string(tn_flat_child_at(scope.tensors, tensor), TENSOR_NAME),
                       tn_tfl_value(&scope, tensor));
    }
    close_scope(&scope);
    return tn_tfl_ok(reader) ? state->entry : NULL;
}

static bool takes_arguments(const tfl_scope *scope, size_t count) {
    if (scope->inputs.count != count)
        tn_emit_fail(&scope->reader->e, TN_ERROR_MODEL, "it takes %u inputs, and is given %zu",
                     (unsigned)scope->inputs.count, count);
    return tn_tfl_ok(scope->reader);
}

/* Loop values may change shape whatever the file declares, so a body's inputs keep only their
 * rank. The compiler finds the rest from the operands. */
static void fill_body(tfl_scope *scope, const tfl_slot *arguments, size_t count) {
    tn_emitter *e = &scope->reader->e;
    for (uint32_t i = 0; takes_arguments(scope, count) && i < count; i++) {
        const int64_t tensor = tn_flat_integer_at(scope->inputs, i);
        if (!arguments[i].value) {
            *tn_tfl_slot(scope, tensor) = arguments[i];
            continue;
        }
        if (TN_BUILD_OS && arguments[i].value->kind == TN_KIND_SEQUENCE) {
            add_input(scope, tensor,
                      &(tn_type){arguments[i].value->dtype, TN_KIND_SEQUENCE, {TN_UNKNOWN}});
            continue;
        }
        tn_type type = tn_tfl_lasting_type(scope, tensor, true);
        const bool agreed =
            type.shape.rank == arguments[i].value->shape.rank && !tn_tfl_lacks_rank(scope, tensor);
        type.shape = tn_shape_unknown(agreed ? type.shape.rank : TN_UNKNOWN);
        add_input(scope, tensor, &type);
    }
    read_operators(scope, false);
    for (uint32_t i = 0; i < scope->outputs.count && tn_tfl_ok(scope->reader); i++) {
        const int64_t tensor = tn_flat_integer_at(scope->outputs, i);
        tn_value *value = tn_tfl_is_resource(scope, tensor) ? NULL : tn_tfl_value(scope, tensor);
        if (value && tn_tfl_ok(scope->reader))
            tn_emit_check(e, tn_graph_add_output(e->graph, value, e->err));
    }
}

tn_graph *tn_tfl_read_body(tfl_reader *reader, int64_t index, const tfl_slot *arguments,
                           size_t count) {
    tn_emitter *e = &reader->e;
    tfl_subgraph *state = find_state(reader, index);
    bool binds_resources = false;
    for (size_t i = 0; i < count; i++)
        binds_resources |= !arguments[i].value;
    if (state && state->body && !binds_resources)
        return descend(reader, state->height) ? state->body : NULL;

    const uint32_t deepest = reader->deepest;
    reader->deepest = 0;
    tfl_scope scope;
    if (!open_scope(reader, index, &scope))
        return NULL;
    tn_graph *const caller = e->graph;
    const char *const name = e->name;
    const int32_t source_index = e->source_index;
    const bool in_subgraph = e->in_subgraph;
    tn_graph *body = start_graph(&scope);
    e->in_subgraph = true;
    fill_body(&scope, arguments, count);
    close_scope(&scope);
    e->graph = caller;
    e->name = name;
    e->source_index = source_index;
    e->in_subgraph = in_subgraph;

    scope.state->body = binds_resources ? NULL : body;
    scope.state->height = reader->deepest - reader->depth;
    if (deepest > reader->deepest)
        reader->deepest = deepest;
    return tn_tfl_ok(reader) ? body : NULL;
}

void tn_tfl_read_inline(tfl_reader *reader, int64_t index, const tfl_slot *arguments,
                        size_t argument_count, tfl_slot *results, size_t result_count) {
    tfl_scope scope;
    if (!open_scope(reader, index, &scope))
        return;
    for (uint32_t i = 0; takes_arguments(&scope, argument_count) && i < argument_count; i++)
        *tn_tfl_slot(&scope, tn_flat_integer_at(scope.inputs, i)) = arguments[i];
    if (scope.outputs.count != result_count)
        tn_emit_fail(&reader->e, TN_ERROR_MODEL, "it gives %u outputs, and %zu are wanted",
                     (unsigned)scope.outputs.count, result_count);
    read_operators(&scope, true);
    for (uint32_t i = 0; i < result_count && tn_tfl_ok(reader); i++) {
        const int64_t tensor = tn_flat_integer_at(scope.outputs, i);
        results[i] = tn_tfl_is_resource(&scope, tensor) ? *tn_tfl_slot(&scope, tensor)
                                                        : (tfl_slot){tn_tfl_value(&scope, tensor)};
    }
    close_scope(&scope);
}
