/* Hash tables. The converter fills each from constants before anything reads it, so a table is
 * resolved on import, and is no state. */
#include "base/text.h"
#include "formats/tflite/lowering.h"
#include "ops/lookup.h"

static tn_value *lower_table(const tfl_operator *op) {
    enum {
        ID,
        KEY_TYPE,
        VALUE_TYPE
    };
    tn_tfl_dismiss(op, KEY_TYPE); /* its contents have them too */
    tn_tfl_dismiss(op, VALUE_TYPE);
    const int64_t handle = op->outputs.count == 1 ? tn_flat_integer_at(op->outputs, 0) : -1;
    if (handle < 0 || !tn_tfl_is_resource(op->scope, handle))
        return tn_tfl_fail(op, TN_ERROR_MODEL, "it must have one output, which is a resource");
    const size_t room = 16;
    char *name = tn_emit_alloc(op->e, room, 1);
    if (!name)
        return NULL;
    tn_format(name, room, "%d", (int)tn_tfl_int(op, ID, 0));
    tn_tfl_slot(op->scope, handle)->variable =
        tn_tfl_resource(op->scope->reader, "hash tables", name);
    return NULL;
}

/* NULL on failure. */
static tfl_variable *table_of(const tfl_operator *op, bool filled) {
    const int64_t handle = tn_tfl_input_tensor(op, 0);
    tfl_variable *table = handle != -1 && tn_tfl_is_resource(op->scope, handle)
                              ? tn_tfl_slot(op->scope, handle)->variable
                              : NULL;
    if (!table)
        tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "input 0 must be a handle from HASHTABLE");
    else if (filled && !table->keys)
        tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "no earlier HASHTABLE_IMPORT fills its table");
    return op->e->status == TN_OK ? table : NULL;
}

/* Only the first import counts. */
static tn_value *lower_import(const tfl_operator *op) {
    const tn_value *keys = tn_tfl_input(op, 1), *values = tn_tfl_input(op, 2);
    tfl_variable *table = table_of(op, false);
    if (!table || table->keys)
        return NULL;
    if (!tn_is_constant(keys) || !tn_is_constant(values) || keys->storage || values->storage)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "its keys and values must be constants");
    table->keys = keys;
    table->values = values;
    return NULL;
}

static tn_value *lower_find(const tfl_operator *op) {
    tn_value *x = tn_tfl_input(op, 1), *fallback = tn_tfl_input(op, 2);
    const tfl_variable *table = table_of(op, true);
    if (!table)
        return NULL;
    const tn_type type = tn_value_type(table->values);
    tn_value *values = tn_emit_constant(op->e, table->values->name, &type, table->values->data,
                                        tn_value_bytes(table->values));
    return tn_emit_mapping(op->e, x, table->keys, values, fallback);
}

static tn_value *lower_size(const tfl_operator *op) {
    const tfl_variable *table = table_of(op, true);
    return table ? TFL_INTS(op->e, (int64_t)tn_value_count(table->keys)) : NULL;
}

const tfl_builtin tn_tfl_tables[] = {
    TFL_BUILTIN(136, HASHTABLE, lower_table, 0),
    TFL_BUILTIN(137, HASHTABLE_FIND, lower_find, 0),
    TFL_BUILTIN(138, HASHTABLE_IMPORT, lower_import, 0),
    TFL_BUILTIN(139, HASHTABLE_SIZE, lower_size, 0),
    {0},
};
