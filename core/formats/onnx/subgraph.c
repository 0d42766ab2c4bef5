#include "formats/onnx/subgraph.h"

#include "formats/onnx/formula.h"

typedef struct capture {
    tn_value *outer;
    tn_value *inner[2];
} capture;

static void turn_to(tn_onnx_reader *reader, tn_onnx_frame *frame, size_t side) {
    frame->side = side;
    reader->frame = frame;
    reader->e.graph = frame->graphs[side];
    reader->e.in_subgraph = true;
}

static bool open_frame(tn_onnx_reader *reader, tn_onnx_frame *frame, const char *first,
                       const char *second) {
    tn_emitter *e = &reader->e;
    *frame = (tn_onnx_frame){reader->frame, e->graph, .captures = {e->model->heap}};
    for (size_t side = 0; side < 2 && tn_onnx_ok(reader); side++) {
        frame->graphs[side] = tn_graph_create(e->model, side ? second : first, e->err);
        tn_emit_check(e, frame->graphs[side] ? TN_OK : TN_ERROR_MEMORY);
    }
    return tn_onnx_ok(reader);
}

/* Returns to the outer graph, and puts the frame's node there. */
static void close_frame(tn_onnx_reader *reader, tn_onnx_frame *frame, tn_op op, const void *attrs,
                        tn_value **outputs, size_t output_count) {
    tn_emitter *e = &reader->e;
    reader->frame = frame->outer;
    e->graph = frame->outer_graph;
    e->in_subgraph = frame->outer != NULL;
    tn_emit_node(e, op, attrs, frame->operands, frame->operand_count, outputs, output_count, NULL);
    tn_free(e->model->heap, frame->operands);
    tn_name_map_clear(&frame->captures);
}

static void add_operand(tn_emitter *e, tn_onnx_frame *frame, tn_value *value) {
    if (e->status == TN_OK && tn_emit_check(e, TN_RESERVE(e->model->heap, frame->operands,
                                                          frame->operand_count + 1, e->err)))
        frame->operands[frame->operand_count++] = value;
}

/* Passes a value to both graphs, which see it as `inner`. */
static void add_argument(tn_emitter *e, tn_onnx_frame *frame, tn_value *value, const tn_type *type,
                         tn_value *inner[2]) {
    tn_graph *present = e->graph;
    add_operand(e, frame, value);
    for (size_t side = 0; side < 2; side++) {
        e->graph = frame->graphs[side];
        inner[side] = tn_emit_input(e, value->name, type);
    }
    e->graph = present;
}

static bool belongs_to(const tn_value *value, const tn_graph *graph) {
    return value->id < graph->value_count && graph->values[value->id] == value;
}

static tn_value *capture_in(tn_onnx_reader *reader, tn_onnx_frame *frame, tn_value *value) {
    tn_emitter *e = &reader->e;
    if (!frame || belongs_to(value, frame->graphs[frame->side]))
        return value;
    capture *found = tn_name_map_get(&frame->captures, (const char *)&value, sizeof value);
    if (!found) {
        found = tn_onnx_scratch(reader, 1, sizeof *found);
        if (!found)
            return &e->placeholder;
        found->outer = value;
        tn_emit_check(e, tn_name_map_put(&frame->captures, (const char *)&found->outer,
                                         sizeof value, found, e->err));
    }
    const tn_type type = tn_value_type(value);
    if (!found->inner[frame->side] && tn_is_constant(value))
        found->inner[frame->side] = tn_onnx_view_constant(e, value, &type, 0);
    else if (!found->inner[frame->side])
        add_argument(e, frame, capture_in(reader, frame->outer, value), &type, found->inner);
    return found->inner[frame->side];
}

tn_value *tn_onnx_capture(tn_onnx_reader *reader, tn_value *value) {
    if (!tn_onnx_ok(reader))
        return &reader->e.placeholder;
    if (reader->frame || belongs_to(value, reader->e.graph))
        return capture_in(reader, reader->frame, value);
    /* An initializer of the main graph that a subgraph was the first to use. */
    const tn_type type = tn_value_type(value);
    return tn_onnx_view_constant(&reader->e, value, &type, 0);
}

void tn_onnx_emit_if(tn_onnx_node *n, tn_value *condition, tn_proto then_branch,
                     tn_proto else_branch) {
    const size_t count = n->output_count;
    tn_onnx_frame frame;
    if (!open_frame(n->reader, &frame, "then", "else"))
        return;
    add_operand(n->e, &frame, condition);
    for (size_t side = 0; side < 2; side++) {
        turn_to(n->reader, &frame, side);
        tn_onnx_inline_graph(n, side ? else_branch : then_branch, NULL, 0, n->out, count);
        for (size_t i = 0; i < count; i++)
            tn_emit_output(n->e, NULL, n->out[i]);
    }
    const tn_if_attrs attrs = {frame.graphs[0], frame.graphs[1]};
    close_frame(n->reader, &frame, TN_OP_IF, &attrs, n->out, count);
}

bool tn_onnx_begin_loop(tn_onnx_reader *reader, tn_onnx_loop *loop, tn_value *trips,
                        tn_value *condition, tn_value *const *carried, size_t carried_count) {
    tn_emitter *e = &reader->e;
    tn_value *const counters[TN_LOOP_CARRIED] = {
        integer(e, 0), condition ? as_scalar(e, condition) : tn_emit_scalar(e, TN_BOOL, 1)};
    trips = as_scalar(e, trips);
    loop->carried_count = carried_count;
    loop->has_condition = condition != NULL;
    loop->inputs = tn_onnx_scratch(reader, TN_LOOP_CARRIED + carried_count, sizeof *loop->inputs);
    if (!open_frame(reader, &loop->frame, "condition", "body"))
        return false;
    tn_value *seen_by_condition[TN_LOOP_CARRIED];
    for (size_t i = 0; i < TN_LOOP_CARRIED + carried_count; i++) {
        tn_value *first = i < TN_LOOP_CARRIED ? counters[i] : carried[i - TN_LOOP_CARRIED];
        const tn_type type = {first->dtype, first->kind, tn_shape_unknown(first->shape.rank)};
        tn_value *inner[2];
        add_argument(e, &loop->frame, first, &type, inner);
        loop->inputs[i] = inner[1];
        if (i < TN_LOOP_CARRIED)
            seen_by_condition[i] = inner[0];
    }
    turn_to(reader, &loop->frame, 0);
    tn_value *goes_on = seen_by_condition[TN_LOOP_CONDITION];
    if (trips) {
        tn_value *below =
            BINARY(e, LESS, seen_by_condition[TN_LOOP_TRIP], tn_onnx_capture(reader, trips));
        goes_on = condition ? BINARY(e, AND, goes_on, below) : below;
    }
    tn_emit_output(e, NULL, goes_on);
    turn_to(reader, &loop->frame, 1);
    return true;
}

void tn_onnx_end_loop(tn_onnx_reader *reader, tn_onnx_loop *loop, tn_value *condition,
                      tn_value **results, size_t count) {
    tn_emitter *e = &reader->e;
    tn_emit_output(e, NULL, BY_NUMBER(e, ADD, loop->inputs[TN_LOOP_TRIP], 1));
    tn_emit_output(e, NULL,
                   loop->has_condition ? as_scalar(e, condition) : loop->inputs[TN_LOOP_CONDITION]);
    for (size_t i = 0; i < count; i++)
        tn_emit_output(e, NULL, results[i]);
    tn_onnx_frame *frame = &loop->frame;
    const size_t fixed = frame->operand_count - TN_LOOP_CARRIED - loop->carried_count;
    const tn_while_attrs attrs = {frame->graphs[0], frame->graphs[1], (int64_t)fixed};
    tn_value **outputs = tn_onnx_scratch(reader, TN_LOOP_CARRIED + count, sizeof *outputs);
    close_frame(reader, frame, TN_OP_WHILE, &attrs, outputs, outputs ? TN_LOOP_CARRIED + count : 0);
    for (size_t i = 0; outputs && i < count; i++) {
        tn_value *output = outputs[TN_LOOP_CARRIED + i];
        /* Only the first value was optional, and the loop's result has the type of the body's. */
        const bool present = output->kind & ~results[i]->kind & TN_KIND_OPTIONAL;
        results[i] = present ? UNARY(e, OPTIONAL_GET, output) : output;
    }
}
