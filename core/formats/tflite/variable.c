/* State: resources and variable tensors, which both become the model's variables. */
#include "formats/tflite/lowering.h"

static tfl_variable *new_variable(tfl_reader *reader, const char *container, const char *name) {
    tfl_variable *variable = NULL;
    if (tn_tfl_ok(reader))
        variable = tn_arena_alloc(&reader->scratch, 1, sizeof *variable, reader->e.err);
    if (variable)
        *variable = (tfl_variable){name, container};
    else
        tn_emit_check(&reader->e, TN_ERROR_MEMORY);
    return variable;
}

tfl_variable *tn_tfl_resource(tfl_reader *reader, const char *container, const char *name) {
    const size_t length = strlen(name);
    tfl_variable *first = tn_name_map_get(&reader->resources, name, length);
    for (tfl_variable *known = first; known; known = known->namesake)
        if (tn_tfl_spend(reader, 1) && strcmp(known->container, container) == 0)
            return known;
    tfl_variable *variable = new_variable(reader, container, name);
    if (!variable)
        return NULL;
    variable->namesake = first;
    tn_emit_check(&reader->e,
                  tn_name_map_put(&reader->resources, name, length, variable, reader->e.err));
    return variable;
}

void tn_tfl_define_variable(tfl_reader *reader, tfl_variable *variable, const tn_type *type,
                            const void *initial) {
    tn_emitter *e = &reader->e;
    if (!tn_tfl_ok(reader))
        return;
    if (variable->value)
        variable->value->shape = tn_shape_common(&variable->value->shape, &type->shape);
    else if (tn_emit_check(e, tn_model_add_variable(e->model, variable->name, type, initial,
                                                    &variable->index, e->err)))
        variable->value = e->model->variables[variable->index];
}

/* A variable tensor starts at real zero, unless the file gives it contents. */
static const void *first_value(tfl_reader *reader, tn_flat_table tensor, const tn_type *type) {
    const int64_t size = tn_shape_bytes(&type->shape, type->dtype);
    const tn_bytes stored =
        tn_tfl_buffer(reader, tn_flat_integer(tensor, TENSOR_BUFFER, TN_U32, 0));
    if (tn_is_string(type->dtype))
        return size > 0 && stored.size ? tn_tfl_unpack_strings(reader, type, stored) : NULL;
    if (size > 0 && stored.size == (uint64_t)size)
        return stored.data;
    if (type->dtype != TN_I8 || !type->quant || tn_zero_point(type->quant, 0) == 0)
        return NULL;
    void *zeros = tn_tfl_unpack_space(reader, size);
    return zeros ? memset(zeros, tn_zero_point(type->quant, 0), (size_t)size) : NULL;
}

tfl_variable *tn_tfl_tensor_variable(tfl_scope *scope, int64_t index) {
    tfl_slot *slot = tn_tfl_slot(scope, index);
    if (slot->variable)
        return slot->variable;
    const tn_flat_table tensor = tn_flat_child_at(scope->tensors, index);
    const tn_type type = tn_tfl_lasting_type(scope, index, false);
    slot->variable = new_variable(scope->reader, "", tn_flat_string(tensor, TENSOR_NAME));
    if (slot->variable)
        tn_tfl_define_variable(scope->reader, slot->variable, &type,
                               first_value(scope->reader, tensor, &type));
    return slot->variable;
}

tn_value *tn_tfl_read_variable(tn_emitter *e, const tfl_variable *variable) {
    if (!variable || !variable->value)
        return &e->placeholder;
    const tn_type type = tn_value_type(variable->value);
    return tn_emit(e, TN_OP_READ_VARIABLE, &(tn_variable_attrs){variable->index}, &type, NULL, 0);
}

void tn_tfl_write_variable(tn_emitter *e, const tfl_variable *variable, tn_value *value) {
    if (!variable || !variable->value)
        return;
    value = tn_tfl_relabel(e, value, variable->value->quant);
    tn_emit_node(e, TN_OP_WRITE_VARIABLE, &(tn_variable_attrs){variable->index}, &value, 1, NULL, 0,
                 NULL);
}
