/* Runs If, While, CallOnce and the variables. Values pass between graphs as slots, so nothing is
 * copied unless it must outlive memory that it only borrowed. */
#include "runtime/frame.h"

#include "base/error.h"
#include "base/number.h"
#include "graph/value.h"
#include "ops/infer.h"
#include "runtime/device.h"

tn_status tn_read_single(const tn_value *slot, const char *what, int64_t *number, tn_error *err) {
    if (tn_shape_count(&slot->shape) != 1)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%s is %pV, and must have one element", what, slot);
    TN_TRY(tn_slot_fetch(slot, err));
    *number = tn_value_integer(slot, 0);
    return TN_OK;
}

static tn_status hold_result(tn_unit_instance *instance, const tn_node *node, size_t index,
                             const tn_value *result, tn_error *err) {
    tn_value *output = tn_call_output(&instance->call, node, index);
    if (output->use_count || tn_program_is_observed(instance->unit->plan->program))
        return tn_slot_hold(instance->blobs, output, result, err);
    output->shape = result->shape; /* a Shape node may read this, and counts as no use */
    return TN_OK;
}

static tn_status run_if(tn_unit_instance *instance, const tn_node *node, tn_error *err) {
    int64_t condition;
    TN_TRY(
        tn_read_single(tn_call_input(&instance->call, node, 0), "the condition", &condition, err));
    tn_frame *branch = instance->subframes[condition ? 0 : 1];
    for (size_t i = 1; i < node->input_count; i++)
        tn_slot_borrow(tn_frame_input(branch, i - 1), tn_call_input(&instance->call, node, i));
    tn_status status = tn_frame_run(branch, err);
    for (size_t i = 0; status == TN_OK && i < node->output_count; i++)
        status = hold_result(instance, node, i, tn_frame_output(branch, i), err);
    tn_frame_finish(branch);
    return status;
}

static void pass_loop_values(const tn_unit_instance *instance, tn_frame *frame) {
    for (size_t i = 0; i < frame->plan->graph->input_count; i++)
        tn_slot_borrow(tn_frame_input(frame, i), &instance->slots[i]);
}

static tn_status test_condition(const tn_unit_instance *instance, int64_t *holds, tn_error *err) {
    tn_frame *condition = instance->subframes[0];
    pass_loop_values(instance, condition);
    tn_status status = tn_frame_run(condition, err);
    if (status == TN_OK)
        status = tn_read_single(tn_frame_output(condition, 0), "the condition", holds, err);
    tn_frame_finish(condition);
    return status;
}

/* A stack of no items, whose unknown dimensions count as 0. */
static tn_shape empty_stack(const tn_shape *item) {
    tn_shape stack = {item->rank < 0 ? 1 : item->rank + 1};
    for (int32_t axis = 1; axis < stack.rank; axis++)
        stack.dims[axis] = item->dims[axis - 1] < 0 ? 0 : item->dims[axis - 1];
    return stack;
}

static tn_status push(tn_blob_pool *blobs, tn_value *stack, const tn_value *item, tn_error *err) {
    const int64_t height = stack->shape.dims[0];
    if (tn_slot_is_empty(item) || item->shape.rank == TN_MAX_RANK)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%pV cannot be stacked", item);
    tn_shape shape = empty_stack(&item->shape);
    shape.dims[0] = height;
    if (height && !tn_shape_equal(&shape, &stack->shape))
        return tn_fail(err, TN_ERROR_ARGUMENT, "%pV cannot be stacked on %pV", item, stack);
    const size_t size = tn_value_bytes(item), used = (size_t)height * size;
    if (stack->storage->capacity - used < size) {
        tn_blob *grown = tn_blob_create(blobs, (uint64_t)used + size, err);
        if (!grown)
            return TN_ERROR_MEMORY;
        stack->data = memcpy(grown->data, stack->data, used);
        tn_blob_release(stack->storage);
        stack->storage = grown;
    }
    TN_TRY(tn_slot_fetch(item, err));
    if (size)
        memcpy((char *)stack->data + used, item->data, size);
    shape.dims[0]++;
    stack->shape = shape;
    return TN_OK;
}

static tn_status run_trip(tn_unit_instance *instance, const tn_node *node, size_t carried,
                          tn_error *err) {
    tn_frame *body = instance->subframes[1];
    pass_loop_values(instance, body);
    for (size_t i = 0; i < carried; i++) /* so that the body may update them in place */
        tn_slot_clear(&instance->slots[i]);
    tn_status status = tn_frame_run(body, err);
    for (size_t i = 0; status == TN_OK && i < node->output_count; i++) {
        if (i < carried)
            tn_slot_borrow(&instance->slots[i], tn_frame_output(body, i));
        else
            status = push(instance->blobs, tn_call_output(&instance->call, node, i),
                          tn_frame_output(body, i), err);
    }
    tn_frame_finish(body);
    return status;
}

static tn_status run_trips(tn_unit_instance *instance, const tn_node *node, size_t carried,
                           tn_error *err) {
    const tn_graph *body = instance->subframes[1]->plan->graph;
    for (size_t i = carried; i < node->output_count; i++) {
        tn_value *stack = tn_call_output(&instance->call, node, i);
        stack->shape = empty_stack(&body->outputs[i]->shape);
        TN_TRY(tn_slot_provide(instance->blobs, stack, err));
    }
    for (;;) {
        int64_t holds;
        TN_TRY(tn_runner_poll(instance->frame->runner, err));
        TN_TRY(test_condition(instance, &holds, err));
        if (!holds)
            break;
        TN_TRY(run_trip(instance, node, carried, err));
    }
    for (size_t i = 0; i < carried; i++)
        TN_TRY(hold_result(instance, node, i, &instance->slots[i], err));
    return TN_OK;
}

static tn_status run_while(tn_unit_instance *instance, const tn_node *node, tn_error *err) {
    const size_t carried = node->input_count - (size_t)((const tn_while_attrs *)node->attrs)->fixed;
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *input = tn_call_input(&instance->call, node, i);
        tn_value *slot = &instance->slots[i];
        *slot = (tn_value){.dtype = input->dtype, .kind = input->kind, .name = input->name};
        tn_slot_borrow(slot, input);
        if (i >= carried && !slot->version) /* so that weights are packed once for the whole loop */
            slot->version = tn_state_new_version(instance->frame->runner->state);
    }
    const tn_status status = run_trips(instance, node, carried, err);
    for (size_t i = 0; i < node->input_count; i++)
        tn_slot_clear(&instance->slots[i]);
    return status;
}

static tn_status write_variable(tn_state *state, int64_t index, const tn_value *value,
                                tn_error *err) {
    const tn_value *declared = state->model->variables[index];
    if (tn_slot_is_empty(value) || !tn_shape_fits(&value->shape, &declared->shape))
        return tn_fail(err, TN_ERROR_ARGUMENT, "%pV does not fit variable \"%s\", which is %pV",
                       value, declared->name, declared);
    if (tn_is_string(declared->dtype))
        return tn_state_write_strings(state, (size_t)index, value, err);
    TN_TRY(tn_slot_hold(&state->blobs, &state->variables[index], value, err));
    state->variables[index].version = tn_state_new_version(state);
    return TN_OK;
}

static tn_status read_variable(const tn_frame *frame, int64_t index, tn_value *value,
                               tn_error *err) {
    const tn_state *state = frame->runner->state;
    if (tn_slot_is_empty(&state->variables[index]))
        return tn_fail(err, TN_ERROR_ARGUMENT, "variable \"%s\" is read before it is written",
                       state->variables[index].name);
#if TN_BUILD_OS
    if (value->dtype == TN_STRING)
        return tn_state_read_strings(frame->runner->state, (size_t)index, &frame->runner->text,
                                     value, err);
#endif
    tn_slot_borrow(value, &state->variables[index]);
    return TN_OK;
}

static tn_status run_once(tn_unit_instance *instance, const tn_node *node, tn_error *err) {
    tn_state *state = instance->frame->runner->state;
    const int64_t index = ((const tn_call_once_attrs *)node->attrs)->variable;
    const tn_value *declared = state->model->variables[index];
    if (!tn_slot_is_empty(&state->variables[index]) &&
        tn_value_integer(&state->variables[index], 0))
        return TN_OK;
    const tn_status status = tn_frame_run(instance->subframes[0], err);
    tn_frame_finish(instance->subframes[0]);
    TN_TRY(status);
    int32_t one;
    tn_store_integer(declared->dtype, &one, 0, 1);
    return write_variable(
        state, index, &(tn_value){.shape = declared->shape, .dtype = declared->dtype, .data = &one},
        err);
}

static tn_status count_tokens(tn_unit_instance *instance, const tn_node *node, tn_error *err) {
    TN_TRY(tn_node_configure(instance->unit->plan->graph->model, node, instance->call.values, err));
    return tn_unit_evaluate(instance, err);
}

static tn_status dispatch(tn_unit_instance *instance, const tn_node *node, tn_error *err) {
    tn_state *state = instance->frame->runner->state;
    const tn_variable_attrs *attrs = node->attrs;
    if (TN_BUILD_OP_IF && node->op == TN_OP_IF)
        return run_if(instance, node, err);
    if (TN_BUILD_OP_WHILE && node->op == TN_OP_WHILE)
        return run_while(instance, node, err);
    if (TN_BUILD_OP_CALL_ONCE && node->op == TN_OP_CALL_ONCE)
        return run_once(instance, node, err);
    if (TN_BUILD_OP_READ_VARIABLE && node->op == TN_OP_READ_VARIABLE)
        return read_variable(instance->frame, attrs->variable,
                             tn_call_output(&instance->call, node, 0), err);
    if (TN_BUILD_OP_WRITE_VARIABLE && node->op == TN_OP_WRITE_VARIABLE)
        return write_variable(state, attrs->variable, tn_call_input(&instance->call, node, 0), err);
    TN_TRY(tn_fetch_inputs(instance, err));
    if (tn_counts_tokens(node))
        return count_tokens(instance, node, err);
    return tn_sequence_node_run(instance, err);
}

tn_status tn_host_node_run(tn_unit_instance *instance, tn_error *err) {
    const tn_node *node = instance->unit->region.nodes[0];
    const tn_status status = dispatch(instance, node, err);
    return status == TN_OK ? TN_OK : tn_node_blame(err, status, node);
}
