/* Branches, loops, sequences and optionals. */
#include "formats/onnx/formula.h"
#include "formats/onnx/subgraph.h"
#include "tenon/geometry.h"

static tn_proto subgraph(const tn_onnx_node *n, const char *name) {
    const tn_proto graph = tn_proto_child(tn_onnx_attribute(n, name), ATTRIBUTE_GRAPH);
    if (!graph.data)
        tn_onnx_invalid(n, "attribute %s is missing", name);
    return graph;
}

static bool has_inputs_from(const tn_onnx_node *n, size_t first) {
    for (size_t i = first; i < n->input_count; i++)
        tn_onnx_required(n, i);
    return tn_onnx_ok(n->reader);
}

static void lower_if(tn_onnx_node *n) {
    const tn_proto then_branch = subgraph(n, "then_branch");
    tn_onnx_emit_if(n, n->in[0], then_branch, subgraph(n, "else_branch"));
}

/* Takes the next input off a graph. */
static int32_t next_declared_rank(tn_proto *graph) {
    tn_proto info;
    tn_type type;
    tn_proto_next_child(graph, GRAPH_INPUT, &info);
    const bool declared =
        tn_onnx_read_type(tn_proto_child(info, VALUE_INFO_TYPE), &type, NULL) == TN_OK;
    return declared ? type.shape.rank : TN_UNKNOWN;
}

/* A carried value may change its rank. A body that declares another than the first value has says
 * so, and then neither can be relied on. */
static void trust_declared_ranks(tn_onnx_loop *loop, tn_proto body) {
    for (size_t i = 0; i < TN_LOOP_CARRIED + loop->carried_count; i++) {
        tn_shape *shape = &loop->inputs[i]->shape;
        const int32_t rank = next_declared_rank(&body);
        if (i >= TN_LOOP_CARRIED && rank >= 0 && rank != shape->rank)
            *shape = tn_shape_unknown(TN_UNKNOWN);
    }
}

/* The body's arguments. It gets the trip's number and the condition as vectors if it declares so.
 */
static tn_value **body_arguments(const tn_onnx_node *n, const tn_onnx_loop *loop, tn_proto body) {
    const size_t count = TN_LOOP_CARRIED + loop->carried_count;
    tn_value **arguments = tn_onnx_scratch(n->reader, count, sizeof *arguments);
    if (!arguments)
        return loop->inputs;
    memcpy(arguments, loop->inputs, count * sizeof *arguments);
    for (size_t i = 0; i < TN_LOOP_CARRIED; i++)
        if (next_declared_rank(&body) == 1)
            arguments[i] = as_vector(n->e, arguments[i]);
    return arguments;
}

static void lower_loop(tn_onnx_node *n) {
    const tn_proto body = subgraph(n, "body");
    const size_t carried = n->input_count > 2 ? n->input_count - 2 : 0;
    const size_t count = tn_proto_count_children(body, GRAPH_OUTPUT);
    if (count <= carried || count <= n->output_count)
        tn_onnx_invalid(n, "its body has only %zu outputs", count);
    tn_value **results = tn_onnx_scratch(n->reader, count, sizeof *results);
    tn_value *trips = tn_onnx_optional(n, 0);
    tn_value *condition = tn_onnx_optional(n, 1);
    if (!condition && !trips)
        condition = tn_emit_scalar(n->e, TN_BOOL, 1);
    tn_onnx_loop loop;
    if (!has_inputs_from(n, 2) ||
        !tn_onnx_begin_loop(n->reader, &loop, trips, condition, n->in + 2, carried))
        return;
    trust_declared_ranks(&loop, body);
    tn_onnx_inline_graph(n, body, body_arguments(n, &loop, body), TN_LOOP_CARRIED + carried,
                         results, count);
    tn_onnx_end_loop(n->reader, &loop, results[0], results + 1, count - 1);
    memcpy(n->out, results + 1, n->output_count * sizeof *results);
    for (size_t i = 0; i < TN_ONNX_OPERANDS; i++) /* the body's first output is the condition */
        n->narrow_out[i] = i + 1 < TN_ONNX_OPERANDS ? n->narrow_out[i + 1] : NULL;
}

/* Moves the first axis to `axis`. */
static tn_value *move_first_axis(const tn_onnx_node *n, tn_value *x, int64_t axis) {
    if (axis == 0)
        return x;
    const int32_t rank = tn_onnx_rank(n, x);
    if (axis < -rank || axis >= rank)
        return tn_onnx_invalid(n, "axis %lld is out of range", (long long)axis);
    const int32_t place = tn_axis_resolve(axis, rank);
    int64_t order[TN_MAX_RANK];
    for (int32_t i = 0; i < rank; i++)
        order[i] = i < place ? i + 1 : i == place ? 0 : i;
    return BINARY(n->e, TRANSPOSE, x, tn_emit_ints(n->e, order, (size_t)rank));
}

/* `operands` are the states and then the tensors to scan. Fills the node's outputs. */
static void scan(tn_onnx_node *n, tn_value *const *operands, size_t count, size_t states) {
    tn_emitter *e = n->e;
    const tn_ints axes = tn_onnx_ints(n, "scan_input_axes");
    const tn_ints backwards =
        tn_onnx_ints(n, n->opset < 9 ? "directions" : "scan_input_directions");
    tn_value *length = length_of(e, operands[states], tn_ints_at(axes, 0, 0));
    tn_value **inputs = tn_onnx_scratch(n->reader, count, sizeof *inputs);
    tn_onnx_loop loop;
    if (!tn_onnx_begin_loop(n->reader, &loop, length, NULL, operands, states))
        return;
    memcpy(inputs, loop.inputs + TN_LOOP_CARRIED, states * sizeof *inputs);
    for (size_t i = states; i < count; i++) {
        tn_value *step = loop.inputs[TN_LOOP_TRIP];
        if (tn_ints_at(backwards, i - states, 0))
            step = BINARY(e, SUB, integer(e, -1), step);
        inputs[i] = gather(e, tn_onnx_capture(n->reader, operands[i]), step,
                           tn_ints_at(axes, i - states, 0));
    }
    tn_onnx_inline_graph(n, subgraph(n, "body"), inputs, count, n->out, n->output_count);
    tn_onnx_end_loop(n->reader, &loop, NULL, n->out, n->output_count);

    const tn_ints output_axes = tn_onnx_ints(n, "scan_output_axes");
    const tn_ints prepends = tn_onnx_ints(n, "scan_output_directions");
    for (size_t i = states; i < n->output_count; i++) {
        if (tn_ints_at(prepends, i - states, 0))
            n->out[i] =
                TN_EMIT(e, SLICE, NULL, n->out[i], TN_EMIT_INTS(e, -1), TN_EMIT_INTS(e, INT64_MIN),
                        TN_EMIT_INTS(e, 0), TN_EMIT_INTS(e, -1));
        n->out[i] = move_first_axis(n, n->out[i], tn_ints_at(output_axes, i - states, 0));
    }
}

/* In opset 8 every operand has a batch axis, and the first input holds lengths. */
static void scan_batches(tn_onnx_node *n, size_t count, size_t states) {
    if (n->in[0])
        tn_onnx_unsupported(n, "sequence_lens is not supported");
    tn_value **operands = tn_onnx_scratch(n->reader, count, sizeof *operands);
    tn_onnx_loop loop;
    if (!tn_onnx_begin_loop(n->reader, &loop, length_of(n->e, n->in[1], 0), NULL, NULL, 0))
        return;
    for (size_t i = 0; i < count; i++)
        operands[i] =
            gather(n->e, tn_onnx_capture(n->reader, n->in[1 + i]), loop.inputs[TN_LOOP_TRIP], 0);
    scan(n, operands, count, states);
    tn_onnx_end_loop(n->reader, &loop, NULL, n->out, tn_onnx_ok(n->reader) ? n->output_count : 0);
}

static void lower_scan(tn_onnx_node *n) {
    const size_t first = n->opset < 9;
    const size_t scanned = (size_t)tn_onnx_size(n, "num_scan_inputs");
    if (first + scanned > n->input_count || n->input_count - first - scanned > n->output_count)
        tn_onnx_invalid(n, "num_scan_inputs does not fit its inputs and outputs");
    if (!has_inputs_from(n, first))
        return;
    const size_t count = n->input_count - first;
    if (first)
        scan_batches(n, count, count - scanned);
    else
        scan(n, n->in, count, count - scanned);
}

static tn_value *empty_sequence(tn_emitter *e, tn_dtype dtype) {
    return tn_emit(e, TN_OP_SEQUENCE_MAKE, &(tn_cast_attrs){dtype}, NULL, NULL, 0);
}

static void lower_sequence_map(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_proto body = subgraph(n, "body");
    tn_value **inputs = tn_onnx_scratch(n->reader, n->input_count, sizeof *inputs);
    tn_proto rest = body;
    for (size_t i = 0; i < n->output_count; i++) {
        tn_proto info;
        tn_type type;
        tn_proto_next_child(&rest, GRAPH_OUTPUT, &info);
        if (tn_onnx_read_type(tn_proto_child(info, VALUE_INFO_TYPE), &type, NULL) != TN_OK)
            type.dtype = n->in[0]->dtype;
        n->out[i] = empty_sequence(e, type.dtype);
    }
    tn_onnx_loop loop;
    if (!has_inputs_from(n, 0) ||
        !tn_onnx_begin_loop(n->reader, &loop, UNARY(e, SEQUENCE_LENGTH, n->in[0]), NULL, n->out,
                            n->output_count))
        return;
    for (size_t i = 0; i < n->input_count; i++) {
        inputs[i] = tn_onnx_capture(n->reader, n->in[i]);
        if (inputs[i]->kind == TN_KIND_SEQUENCE)
            inputs[i] = BINARY(e, SEQUENCE_AT, inputs[i], loop.inputs[TN_LOOP_TRIP]);
    }
    tn_onnx_inline_graph(n, body, inputs, n->input_count, n->out, n->output_count);
    for (size_t i = 0; i < n->output_count; i++)
        n->out[i] = BINARY(e, SEQUENCE_INSERT, loop.inputs[TN_LOOP_CARRIED + i], n->out[i]);
    tn_onnx_end_loop(n->reader, &loop, NULL, n->out, n->output_count);
}

static void lower_container(tn_onnx_node *n) {
    n->out[0] = tn_emit(n->e, (tn_op)n->variant, NULL, NULL, tn_onnx_inputs(n, n->input_count),
                        n->input_count);
}

static void lower_has_element(tn_onnx_node *n) {
    lower_container(n);
    n->narrow_out[0] = NULL;
}

static void lower_sequence_make(tn_onnx_node *n) {
    const tn_cast_attrs attrs = {n->in[0] ? n->in[0]->dtype
                                          : tn_onnx_dtype_attribute(n, "dtype", TN_F32)};
    n->out[0] = tn_emit(n->e, TN_OP_SEQUENCE_MAKE, &attrs, NULL, tn_onnx_inputs(n, n->input_count),
                        n->input_count);
}

static void lower_concat_from_sequence(tn_onnx_node *n) {
    const tn_sequence_axis_attrs attrs = {tn_onnx_axis(n, "axis", 0),
                                          tn_onnx_flag(n, "new_axis", false)};
    n->out[0] = TN_EMIT(n->e, SEQUENCE_CONCAT, &attrs, n->in[0]);
}

static void lower_split_to_sequence(tn_onnx_node *n) {
    const tn_sequence_axis_attrs attrs = {tn_onnx_axis(n, "axis", 0),
                                          !tn_onnx_flag(n, "keepdims", true) && !n->in[1]};
    n->out[0] = TN_EMIT(n->e, SEQUENCE_SPLIT, &attrs, n->in[0], tn_onnx_optional(n, 1));
}

static void lower_optional(tn_onnx_node *n) {
    const tn_proto declared = tn_proto_child(tn_onnx_attribute(n, "type"), ATTRIBUTE_TYPE_PROTO);
    tn_type type;
    if (tn_onnx_optional(n, 0))
        type = tn_value_type(n->in[0]);
    else if (tn_onnx_read_type(declared, &type, NULL) != TN_OK)
        tn_onnx_unsupported(n, "its type is missing or not supported");
    if (!n->in[0])
        n->narrow_out[0] = tn_onnx_narrow_of_type(declared);
    const tn_optional_attrs attrs = {type.dtype, type.kind & TN_KIND_SEQUENCE};
    n->out[0] = tn_emit(n->e, TN_OP_OPTIONAL_MAKE, &attrs, NULL, n->in, n->in[0] != NULL);
}

const tn_onnx_operator tn_onnx_control_operators[] = {
    {"ConcatFromSequence", lower_concat_from_sequence, 1},
    {"If", lower_if, 1, 0, TN_ONNX_KEEPS_CODES},
    {"Loop", lower_loop, 0, 0, TN_ONNX_KEEPS_CODES},
    {"Optional", lower_optional, 0, 0, TN_ONNX_KEEPS_CODES},
    {"OptionalGetElement", lower_container, 1, TN_OP_OPTIONAL_GET, TN_ONNX_KEEPS_CODES},
    {"OptionalHasElement", lower_has_element, 0, TN_OP_OPTIONAL_HAS, TN_ONNX_KEEPS_CODES},
    {"Scan", lower_scan, 0, 0, TN_ONNX_KEEPS_CODES},
    {"SequenceAt", lower_container, 2, TN_OP_SEQUENCE_AT},
    {"SequenceConstruct", lower_sequence_make, 1},
    {"SequenceEmpty", lower_sequence_make},
    {"SequenceErase", lower_container, 1, TN_OP_SEQUENCE_ERASE},
    {"SequenceInsert", lower_container, 2, TN_OP_SEQUENCE_INSERT},
    {"SequenceLength", lower_container, 1, TN_OP_SEQUENCE_LENGTH},
    {"SequenceMap", lower_sequence_map, 1},
    {"SplitToSequence", lower_split_to_sequence, 1},
    {0},
};
