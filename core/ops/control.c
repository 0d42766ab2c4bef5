/* Control flow, variables and custom operators. */
#include "ops/configure.h"

#include "ops/custom.h"

/* A plain value may stand where an optional one is expected, and the other way round. */
static tn_status check_passes(const tn_configure *c, const char *what, size_t index,
                              const tn_value *given, const tn_value *taken) {
    if (given->dtype != taken->dtype)
        return tn_invalid(c, "%s %zu is %s in one place and %s in another", what, index,
                          tn_dtype_name(given->dtype), tn_dtype_name(taken->dtype));
    if ((given->kind ^ taken->kind) & TN_KIND_SEQUENCE)
        return tn_invalid(c, "%s %zu is a sequence in only one place", what, index);
    return TN_OK;
}

/* The graph takes the node's inputs from `first` on, and gives `results` values. */
static tn_status check_call(const tn_configure *c, const char *role, const tn_graph *graph,
                            size_t first, size_t results) {
    const size_t arguments = c->node->input_count - first;
    if (graph->input_count != arguments || graph->output_count != results)
        return tn_invalid(c, "the %s has %u inputs and %u outputs, and needs %zu and %zu", role,
                          (unsigned)graph->input_count, (unsigned)graph->output_count, arguments,
                          results);
    for (size_t i = 0; i < arguments; i++)
        TN_TRY(check_passes(c, "argument", i, tn_in(c, first + i), graph->inputs[i]));
    return TN_OK;
}

static tn_status check_condition(const tn_configure *c, const tn_value *condition) {
    if (condition->kind != TN_KIND_TENSOR ||
        (condition->dtype != TN_BOOL && !tn_dtype_is_integer(condition->dtype)))
        return tn_invalid(c, "the condition is %pV, and must be a bool tensor", condition);
    return tn_check_count(c, "the condition", condition, 1);
}

/* An output that may come from either of two values. */
static tn_status set_either(const tn_configure *c, size_t index, const tn_value *a,
                            const tn_value *b) {
    TN_TRY(check_passes(c, "result", index, a, b));
    const tn_shape shape = tn_shape_common(&a->shape, &b->shape);
    tn_value *output = tn_out(c, index);
    output->kind = (tn_kind)(a->kind | b->kind);
    output->quant = output->quant ? output->quant : a->quant;
    return tn_set_output(c, index, a->dtype, &shape);
}

static tn_status configure_if(const tn_configure *c) {
    const tn_if_attrs *attrs = c->node->attrs;
    const size_t results = c->node->output_count;
    TN_TRY(check_condition(c, tn_in(c, 0)));
    TN_TRY(check_call(c, "then branch", attrs->then_branch, 1, results));
    TN_TRY(check_call(c, "else branch", attrs->else_branch, 1, results));
    for (size_t i = 0; i < results; i++)
        TN_TRY(set_either(c, i, attrs->then_branch->outputs[i], attrs->else_branch->outputs[i]));
    return TN_OK;
}

static tn_status set_stack(const tn_configure *c, size_t index, const tn_value *item) {
    if (item->kind != TN_KIND_TENSOR || item->shape.rank == TN_MAX_RANK ||
        tn_dtype_size(item->dtype) == 0)
        return tn_invalid(c, "result %zu cannot be stacked", index);
    tn_shape shape = tn_shape_unknown(tn_has_rank(item) ? item->shape.rank + 1 : TN_UNKNOWN);
    for (int32_t axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = item->shape.dims[axis - 1];
    return tn_set_output(c, index, item->dtype, &shape);
}

static tn_status configure_while(const tn_configure *c) {
    const tn_while_attrs *attrs = c->node->attrs;
    const size_t inputs = c->node->input_count, results = c->node->output_count;
    if (attrs->fixed < 0 || (uint64_t)attrs->fixed > inputs || inputs - attrs->fixed > results)
        return tn_invalid(c, "%zu inputs, of which %lld are fixed, do not fit %zu outputs", inputs,
                          (long long)attrs->fixed, results);
    TN_TRY(check_call(c, "condition", attrs->condition, 0, 1));
    TN_TRY(check_condition(c, attrs->condition->outputs[0]));
    TN_TRY(check_call(c, "body", attrs->body, 0, results));
    for (size_t i = 0; i < results; i++)
        TN_TRY(i < inputs - attrs->fixed ? set_either(c, i, tn_in(c, i), attrs->body->outputs[i])
                                         : set_stack(c, i, attrs->body->outputs[i]));
    return TN_OK;
}

static tn_status find_variable(const tn_configure *c, int64_t index, const tn_value **variable) {
    *variable = (uint64_t)index < c->model->variable_count ? c->model->variables[index] : NULL;
    return *variable ? TN_OK : tn_invalid(c, "the model has no variable %lld", (long long)index);
}

static tn_status configure_call_once(const tn_configure *c) {
    const tn_call_once_attrs *attrs = c->node->attrs;
    const tn_value *flag;
    TN_TRY(find_variable(c, attrs->variable, &flag));
    if (tn_shape_count(&flag->shape) != 1 || (flag->dtype != TN_BOOL && flag->dtype != TN_I32))
        return tn_invalid(c, "its variable is %pV, and must be one bool or i32", flag);
    return check_call(c, "body", attrs->body, 0, 0);
}

static tn_status configure_read(const tn_configure *c) {
    const tn_value *variable;
    TN_TRY(find_variable(c, ((const tn_variable_attrs *)c->node->attrs)->variable, &variable));
    if (!tn_out(c, 0)->quant)
        tn_out(c, 0)->quant = variable->quant;
    return tn_set_output(c, 0, variable->dtype, &variable->shape);
}

static tn_status configure_write(const tn_configure *c) {
    const tn_value *variable, *value = tn_in(c, 0);
    TN_TRY(find_variable(c, ((const tn_variable_attrs *)c->node->attrs)->variable, &variable));
    const bool full = tn_shape_count(&value->shape) >= 0;
    if (value->kind != TN_KIND_TENSOR || value->dtype != variable->dtype ||
        (full && !tn_shape_fits(&value->shape, &variable->shape)))
        return tn_invalid(c, "%pV does not fit variable \"%s\", which is %pV", value,
                          variable->name, variable);
    return TN_OK;
}

tn_status tn_custom_invoke(const tn_custom_op *op, tn_custom_callback *callback,
                           const tn_node *node, tn_value *const *values, tn_error *err) {
    const tn_configure c = {NULL, node, values, err};
    const tn_value *inputs[TN_CUSTOM_MAX_OPERANDS];
    tn_value *outputs[TN_CUSTOM_MAX_OPERANDS];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = tn_in(&c, i);
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = tn_out(&c, i);
    const tn_custom_call call = {op->context,
                                 ((const tn_custom_attrs *)node->attrs)->options,
                                 inputs,
                                 outputs,
                                 node->input_count,
                                 node->output_count};
    tn_error reason = {TN_OK};
    const tn_status status = callback(&call, &reason);
    if (status == TN_OK)
        return TN_OK;
    return tn_fail(err, status, "%s: %.*s", op->name, (int)sizeof reason.message,
                   reason.message[0] ? reason.message : "failed");
}

static tn_status configure_custom(const tn_configure *c) {
    const tn_node *node = c->node;
    const char *name = ((const tn_custom_attrs *)node->attrs)->name;
    const tn_custom_op *op = tn_find_custom_op(c->model->runtime, name);
    const tn_value *first = tn_in(c, 0);
    if (!op)
        return tn_fail(c->err, TN_ERROR_UNSUPPORTED, "custom operator %s is not registered", name);
    if (node->input_count > TN_CUSTOM_MAX_OPERANDS || node->output_count > TN_CUSTOM_MAX_OPERANDS)
        return tn_invalid(c, "a custom operator has at most %d inputs and as many outputs",
                          TN_CUSTOM_MAX_OPERANDS);
    for (size_t i = 0; first && i < node->output_count; i++) {
        const tn_dtype declared = tn_out(c, i)->dtype;
        TN_TRY(tn_set_output(c, i, declared ? declared : first->dtype,
                             op->shape ? NULL : &first->shape));
    }
    for (size_t i = 0; i < node->input_count; i++)
        if (tn_in(c, i) && tn_shape_count(&tn_in(c, i)->shape) < 0)
            return TN_OK;
    return op->shape ? tn_custom_invoke(op, op->shape, node, c->values, c->err) : TN_OK;
}

const tn_configure_row tn_control_rows[] = {
    TN_CONFIGURE(IF, configure_if),
    TN_CONFIGURE(WHILE, configure_while),
    TN_CONFIGURE(CALL_ONCE, configure_call_once),
    TN_CONFIGURE(READ_VARIABLE, configure_read),
    TN_CONFIGURE(WRITE_VARIABLE, configure_write),
    TN_CONFIGURE(CUSTOM, configure_custom),
    {0},
};
