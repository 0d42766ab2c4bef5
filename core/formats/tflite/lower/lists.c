/* TensorFlow's lists of tensors, as sequences. A converter leaves them as Flex operators when a
 * recurrent layer's batch is open. Their options repeat what the tensors declare. */
#include "formats/tflite/lowering.h"

static tn_value *position(const tfl_operator *op) {
    return tn_tfl_cast(op->e, tn_tfl_input(op, 1), TN_I64);
}

static tn_value *unstack(tn_emitter *e, tn_value *x) {
    return TN_EMIT(e, SEQUENCE_SPLIT, (&(tn_sequence_axis_attrs){0, true}), x);
}

/* (the items' shape, their number). They start as zeros, which are empty if a length is open. */
static tn_value *lower_reserve(const tfl_operator *op) {
    tn_emitter *e = op->e;
    const tn_dtype dtype =
        tn_tfl_item_dtype(tn_flat_child_at(op->scope->tensors, tn_flat_integer_at(op->outputs, 0)));
    if (dtype == TN_DTYPE_NONE)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED,
                           "the file gives no supported type for its items");
    tn_value *dims =
        TN_EMIT(e, RESHAPE, NULL, tn_tfl_cast(e, tn_tfl_input(op, 0), TN_I64), TFL_INTS(e, -1));
    tn_value *count = TN_EMIT(e, RESHAPE, NULL, position(op), TFL_INTS(e, 1));
    return unstack(e, tn_tfl_fill(e, dtype, 0,
                                  TN_EMIT(e, CONCAT, NULL, count, TFL_BY_NUMBER(e, MAX, dims, 0))));
}

/* (x, the items' shape) */
static tn_value *lower_from_tensor(const tfl_operator *op) {
    tn_tfl_dismiss_input(op, 1);
    return unstack(op->e, tn_tfl_input(op, 0));
}

/* (list, position, item) */
static tn_value *lower_set_item(const tfl_operator *op) {
    tn_value *place = position(op);
    tn_value *rest = TN_EMIT(op->e, SEQUENCE_ERASE, NULL, tn_tfl_input(op, 0), place);
    return TN_EMIT(op->e, SEQUENCE_INSERT, NULL, rest, tn_tfl_input(op, 2), place);
}

/* (list, position, the item's shape) */
static tn_value *lower_get_item(const tfl_operator *op) {
    tn_tfl_dismiss_input(op, 2);
    tn_value *list = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, SEQUENCE_AT, NULL, list, position(op));
}

static tn_value *lower_length(const tfl_operator *op) {
    return tn_tfl_cast(op->e, TN_EMIT(op->e, SEQUENCE_LENGTH, NULL, tn_tfl_input(op, 0)), TN_I32);
}

/* (list, the items' shape) */
static tn_value *lower_stack(const tfl_operator *op) {
    tn_tfl_dismiss_input(op, 1);
    return TN_EMIT(op->e, SEQUENCE_CONCAT, (&(tn_sequence_axis_attrs){0, true}),
                   tn_tfl_input(op, 0));
}

const tfl_builtin tn_tfl_lists[] = {
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexTensorListReserve, lower_reserve, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexTensorListFromTensor, lower_from_tensor, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexTensorListSetItem, lower_set_item, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexTensorListGetItem, lower_get_item, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexTensorListLength, lower_length, 0),
    TFL_BUILTIN(BUILTIN_CUSTOM, FlexTensorListStack, lower_stack, 0),
    {0},
};
