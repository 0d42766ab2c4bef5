/* STABLEHLO_SORT, which litert-torch leaves for a sort or for the smallest few values. */
#include "formats/tflite/lowering.h"

enum {
    LESS = 58,
    GREATER = 61,
    SELECT = 64,
    SELECT_V2 = 123,
    EQUAL = 71,
    NOT_EQUAL = 72,
    COMPARE = 191
};

enum {
    COMPARE_GREATER = 3,
    COMPARE_LESS = 5
};

/* JAX's comparator first replaces each -0 and NaN by a plain one, which TopK's order needs no help
 * with. It is recognized, and not run, since the converter loses its constants. Gives 1 for rising
 * order of the first operand, -1 for falling order, and 0 for anything else. */
static int direction_of(tfl_reader *reader, tn_flat_table comparator) {
    const tn_flat_vector operators = tn_flat_children(comparator, SUBGRAPH_OPERATORS);
    const tn_flat_vector arguments = tn_flat_list(comparator, SUBGRAPH_INPUTS, TN_I32);
    if (arguments.count < 2 || !tn_tfl_spend(reader, operators.count))
        return 0;
    int64_t sides[] = {tn_flat_integer_at(arguments, 0), tn_flat_integer_at(arguments, 1)};
    for (uint32_t i = 0; i < operators.count; i++) {
        const tn_flat_table step = tn_flat_child_at(operators, i);
        const tn_flat_vector inputs = tn_flat_list(step, OPERATOR_INPUTS, TN_I32);
        const char *custom_name;
        const int32_t code = tn_tfl_code(reader, step, &custom_name);
        if (code == EQUAL || code == NOT_EQUAL)
            continue;
        if (code == SELECT || code == SELECT_V2) {
            const int64_t kept = tn_flat_integer_at(inputs, 2);
            if (kept != sides[0] && kept != sides[1])
                return 0;
            sides[kept == sides[1]] =
                tn_flat_integer_at(tn_flat_list(step, OPERATOR_OUTPUTS, TN_I32), 0);
            continue;
        }
        const int64_t test =
            code == COMPARE
                ? tn_flat_integer(tn_flat_child(step, OPERATOR_LATER_OPTIONS), 0, TN_U32, 0)
                : -1;
        const int sign = code == LESS || test == COMPARE_LESS         ? 1
                         : code == GREATER || test == COMPARE_GREATER ? -1
                                                                      : 0;
        if (sign == 0 || i + 1 < operators.count)
            return 0;
        const bool swaps = tn_flat_integer_at(inputs, 0) == sides[1];
        const bool takes_both = tn_flat_integer_at(inputs, 0) == sides[swaps] &&
                                tn_flat_integer_at(inputs, 1) == sides[!swaps];
        return !takes_both ? 0 : swaps ? -sign : sign;
    }
    return 0;
}

/* (keys, other operands...) -> each in the keys' order */
tn_value *tn_tfl_lower_sort(const tfl_operator *op) {
    enum {
        AXIS,
        IS_STABLE,
        COMPARATOR
    };
    tn_emitter *e = op->e;
    tfl_reader *reader = op->scope->reader;
    tn_tfl_dismiss(op, IS_STABLE); /* it always is */
    const int64_t axis = tn_tfl_option(op, AXIS, TN_I64, 0);
    const int direction =
        direction_of(reader, tn_flat_child_at(reader->subgraphs, tn_tfl_int(op, COMPARATOR, 0)));
    if (direction == 0)
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED,
                           "its comparator must put the first operand in rising or falling order");
    tn_value *inputs[2] = {tn_tfl_input(op, 0)}, *outputs[2];
    inputs[1] = tn_tfl_length(e, inputs[0], axis);
    tn_emit_node(e, TN_OP_TOP_K, &(tn_top_k_attrs){axis, TN_I64, direction > 0}, inputs, 2, outputs,
                 2, NULL);
    for (uint32_t i = 1; i < op->inputs.count; i++)
        tn_tfl_set_output(
            op, i,
            TN_EMIT(e, GATHER_ELEMENTS, &(tn_axis_attrs){axis}, tn_tfl_input(op, i), outputs[1]));
    return outputs[0];
}

/* The kind of comparison follows from the type, unless it is a total order of floats. */
tn_value *tn_tfl_lower_compare(const tfl_operator *op) {
    enum {
        DIRECTION,
        KIND,
        TOTAL_ORDER = 2
    };
    static const tn_op tests[] = {TN_OP_EQUAL,   TN_OP_NOT_EQUAL,  TN_OP_GREATER_EQUAL,
                                  TN_OP_GREATER, TN_OP_LESS_EQUAL, TN_OP_LESS};
    const uint64_t direction = (uint64_t)tn_tfl_int(op, DIRECTION, 0);
    if (tn_tfl_int(op, KIND, 0) == TOTAL_ORDER || direction >= TN_LENGTH(tests))
        return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED,
                           "only the six usual comparisons are supported");
    tn_value *a = tn_tfl_input(op, 0);
    return tn_tfl_result(op, tests[direction], NULL, TN_LIST(tn_value *, a, tn_tfl_input(op, 1)));
}
