/* Reductions and searches. */
#include "formats/tflite/lowering.h"

static tn_value *lower_reduce(const tfl_operator *op) {
    const tn_reduce_attrs attrs = {op->variant, tn_tfl_byte(op, 0)};
    tn_value *x = tn_tfl_input(op, 0);
    /* A scalar may be given any axes. */
    tn_value *axes = tn_tfl_input(op, 1);
    return TFL_RESULT(op, REDUCE, &attrs, x, x->shape.rank == 0 ? NULL : axes);
}

static tn_value *lower_arg_reduce(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* the output has the type */
    const tn_arg_reduce_attrs attrs = {tn_tfl_output_dtype(op, 0), op->variant == TN_REDUCE_MIN};
    tn_value *x = tn_tfl_input(op, 0);
    return TN_EMIT(op->e, ARG_REDUCE, &attrs, x, tn_tfl_input(op, 1));
}

static tn_value *lower_cumsum(const tfl_operator *op) {
    const tn_cumulate_attrs attrs = {TN_REDUCE_SUM, .exclusive = tn_tfl_byte(op, 0),
                                     .reverse = tn_tfl_byte(op, 1)};
    tn_value *x = tn_tfl_input(op, 0);
    return TFL_RESULT(op, CUMULATE, &attrs, x, tn_tfl_input(op, 1));
}

static tn_value *lower_top_k(const tfl_operator *op) {
    const tn_top_k_attrs attrs = {-1, tn_tfl_output_dtype(op, 1)};
    tn_value *inputs[2] = {tn_tfl_input(op, 0)}, *outputs[2];
    inputs[1] = tn_tfl_input(op, 1);
    tn_emit_node(op->e, TN_OP_TOP_K, &attrs, inputs, 2, outputs, 2, NULL);
    tn_tfl_set_output(op, 1, outputs[1]);
    return outputs[0];
}

static tn_value *lower_where(const tfl_operator *op) {
    return TN_EMIT(op->e, NON_ZERO, NULL, tn_tfl_relabel(op->e, tn_tfl_input(op, 0), NULL));
}

static tn_value *lower_unique(const tfl_operator *op) {
    tn_tfl_dismiss(op, 0); /* the output has the type */
    tn_value *x = tn_tfl_input(op, 0), *outputs[4];
    tn_emit_node(op->e, TN_OP_UNIQUE, NULL, &x, 1, outputs, 4, NULL);
    tn_tfl_set_output(op, 1, tn_tfl_cast(op->e, outputs[2], tn_tfl_output_dtype(op, 1)));
    return outputs[0];
}

/* (x, first value, sizes, strides, dilations). A box is reduced one axis at a time. */
static tn_value *lower_reduce_window(const tfl_operator *op) {
    static const struct {
        tn_reduction kind;
        tn_op combine;
    } functions[] = {
        {TN_REDUCE_SUM, TN_OP_ADD}, {TN_REDUCE_PRODUCT, TN_OP_MUL}, {TN_REDUCE_MIN, TN_OP_MIN},
        {TN_REDUCE_MAX, TN_OP_MAX}, {TN_REDUCE_MIN, TN_OP_AND},     {TN_REDUCE_MAX, TN_OP_OR},
    };
    tn_emitter *e = op->e;
    const int64_t function = tn_tfl_int(op, 0, 0) - 1;
    if (function < 0 || function >= (int64_t)TN_LENGTH(functions))
        return tn_tfl_fail(op, TN_ERROR_MODEL, "it names no known function");

    const int32_t rank = (int32_t)tn_tfl_list_length(op, 2, TN_MAX_RANK);
    tn_value *x = tn_tfl_input(op, 0);
    for (int32_t axis = 0; axis < rank; axis++) {
        tn_value *window[3];
        for (size_t i = 0; i < TN_LENGTH(window); i++)
            window[i] = tn_tfl_element(e, tn_tfl_input(op, 2 + i), axis);
        x = tn_tfl_reduce_windows(e, x, axis, functions[function].kind, window);
    }
    tn_value *first = TN_EMIT(e, SQUEEZE, NULL, tn_tfl_input(op, 1));
    return tn_emit(e, functions[function].combine, NULL, NULL, TN_LIST(tn_value *, first, x));
}

const tfl_builtin tn_tfl_reductions[] = {
    TFL_BUILTIN(74, SUM, lower_reduce, TN_REDUCE_SUM),
    TFL_BUILTIN(40, MEAN, lower_reduce, TN_REDUCE_MEAN),
    TFL_BUILTIN(81, REDUCE_PROD, lower_reduce, TN_REDUCE_PRODUCT),
    TFL_BUILTIN(82, REDUCE_MAX, lower_reduce, TN_REDUCE_MAX),
    TFL_BUILTIN(89, REDUCE_MIN, lower_reduce, TN_REDUCE_MIN),
    TFL_BUILTIN(91, REDUCE_ANY, lower_reduce, TN_REDUCE_MAX),
    TFL_BUILTIN(140, REDUCE_ALL, lower_reduce, TN_REDUCE_MIN),
    TFL_BUILTIN(56, ARG_MAX, lower_arg_reduce, TN_REDUCE_MAX),
    TFL_BUILTIN(79, ARG_MIN, lower_arg_reduce, TN_REDUCE_MIN),
    TFL_BUILTIN(128, CUMSUM, lower_cumsum, 0),
    TFL_BUILTIN(48, TOPK_V2, lower_top_k, 0),
    TFL_BUILTIN(109, WHERE, lower_where, 0),
    TFL_BUILTIN(103, UNIQUE, lower_unique, 0),
    TFL_BUILTIN(205, REDUCE_WINDOW, lower_reduce_window, 0),
    {0},
};
