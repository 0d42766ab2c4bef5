/* Generates, compiles and runs objectives. The user's graph is simplified before it is
 * differentiated, so the gradients see full shapes, whole layers and no needless transposes. */
#include "ops/infer.h"
#include "passes/passes.h"
#include "runtime/executable.h"
#include "train/formula.h"
#include "train/gradient/tape.h"
#include "train/trainer.h"

/* Weight i is variable number i after the model's own. */
static size_t first_variable(const tn_trainer *t) {
    return t->model->variable_count;
}

static tn_status add_variables(const tn_trainer *t, tn_model *model, tn_error *err) {
    for (size_t i = 0; i < t->weight_count; i++) {
        const tn_weight *weight = &t->weights[i].shown;
        const tn_type type = {TN_F32, .shape = weight->shape};
        int64_t index;
        TN_TRY(tn_model_add_variable(model, weight->name, &type, NULL, &index, err));
    }
    return TN_OK;
}

static tn_value *replacement(const tn_value *value) {
    return value && value->link ? value->link : (tn_value *)value;
}

/* Puts a read of each weight's variable first in the graph, in the place of its constants. */
static tn_status read_weights(const tn_trainer *t, tn_model *model, tn_error *err) {
    tn_graph *graph = model->main;
    const uint32_t node_count = graph->node_count, value_count = graph->value_count;
    tn_emitter e;
    tn_emitter_init(&e, model, graph, err);
    tn_node **nodes = tn_arena_copy(&model->arena, graph->nodes, node_count * sizeof *nodes, err);
    tn_value **reads = nodes ? tn_emit_alloc(&e, t->weight_count, sizeof *reads) : NULL;
    if (!reads)
        return TN_ERROR_MEMORY;
    graph->node_count = 0;
    for (size_t i = 0; i < t->weight_count; i++) {
        const tn_variable_attrs attrs = {(int64_t)(first_variable(t) + i)};
        e.name = t->weights[i].shown.name;
        reads[i] = tn_emit(&e, TN_OP_READ_VARIABLE, &attrs, NULL, NULL, 0);
    }
    for (uint32_t i = 0; i < value_count; i++) {
        tn_value *value = graph->values[i];
        const tn_trained *weight = tn_weight_of(t, value);
        if (weight)
            value->link = tn_reshape_to(&e, reads[weight - t->weights], &value->shape);
    }
    TN_TRY(e.status);
    for (uint32_t n = 0; n < node_count; n++) {
        for (size_t i = 0; i < nodes[n]->input_count; i++)
            nodes[n]->inputs[i] = replacement(nodes[n]->inputs[i]);
        TN_TRY(tn_graph_append(graph, nodes[n], err));
    }
    graph->outputs[0] = replacement(graph->outputs[t->options.output]);
    graph->output_count = 1;
    tn_graph_tidy(graph);
    return TN_OK;
}

static tn_status simplify(const tn_trainer *t, tn_model *model, tn_error *err) {
    tn_program folder = {.runtime = model->runtime,
                         .heap = model->heap,
                         .options.timeout = t->compile.timeout,
                         .compile_start = tn_clock()};
    TN_TRY(tn_graph_infer(model->main, err));
    const tn_status status =
        tn_passes_run(model->main, &(tn_pass_options){NULL, tn_fold_node, &folder}, err);
    tn_backend_release(folder.interpreter);
    return status;
}

static tn_status make_forward(const tn_trainer *t, size_t rows, tn_model *model, tn_error *err) {
    for (uint32_t i = 0; i < model->main->input_count; i++) {
        tn_value *input = model->main->inputs[i];
        input->shape = t->sizing.inputs[i];
        if (rows != t->sizing.least_rows)
            input->shape.dims[0] = (int64_t)rows;
        const tn_type type = tn_value_type(input);
        TN_TRY(tn_context(err, tn_type_check(&type, TN_ERROR_ARGUMENT, err), "input \"%s\"",
                          input->name));
    }
    TN_TRY(add_variables(t, model, err));
    TN_TRY(read_weights(t, model, err));
    return simplify(t, model, err);
}

tn_status tn_forward_model(const tn_trainer *t, size_t rows, tn_model **forward, tn_error *err) {
    TN_TRY(tn_model_copy(t->model, t->graph, forward, err));
    const tn_status status = make_forward(t, rows, *forward, err);
    if (status != TN_OK) {
        tn_model_release(*forward);
        *forward = NULL;
    }
    return status;
}

static void emit_gradients(const tn_trainer *t, tn_emitter *e, tn_value *losses, tn_value *shares) {
    tn_value **reads = tn_emit_alloc(e, t->weight_count, sizeof *reads);
    tn_tape tape = {e};
    for (uint32_t n = 0; reads && n < e->graph->node_count; n++) {
        const tn_node *node = e->graph->nodes[n];
        const tn_variable_attrs *attrs = node->attrs;
        if (node->op == TN_OP_READ_VARIABLE && (size_t)attrs->variable >= first_variable(t)) {
            reads[(size_t)attrs->variable - first_variable(t)] = node->outputs[0];
            tn_tape_watch(&tape, node->outputs[0]);
        }
    }
    tn_tape_unwind(&tape, losses, shares);
    for (size_t i = 0; reads && i < t->weight_count; i++) {
        tn_value *gradient = reads[i] ? tn_tape_gradient(&tape, reads[i]) : NULL;
        tn_emit_output(e, NULL,
                       gradient ? gradient : tn_zeros(e, TN_F32, &t->weights[i].shown.shape));
    }
    tn_tape_clear(&tape);
}

static tn_status complete(const tn_trainer *t, tn_model *model, bool with_gradients,
                          tn_error *err) {
    tn_value *prediction = model->main->outputs[0];
    tn_emitter e;
    tn_emitter_init(&e, model, model->main, err);
    e.name = "loss";
    e.source_index = -1;
    tn_value *losses = tn_emit_losses(t, &e, prediction);
    tn_value *shares =
        tn_emit_input(&e, "shares", &(tn_type){TN_F32, .shape = {1, {(int64_t)t->sizing.rows}}});
    model->main->output_count = 0;
    tn_emit_output(&e, NULL, losses);
    tn_emit_output(&e, NULL, prediction);
    if (with_gradients)
        emit_gradients(t, &e, losses, shares);
    TN_TRY(e.status);
    tn_graph_tidy(model->main);
    return TN_OK;
}

/* Points the variables at the trainer's array, in place of memory of their own. */
static void lend_weights(const tn_trainer *t, tn_state *state) {
    for (size_t i = 0; i < t->weight_count; i++) {
        const tn_value lent = {.shape = t->weights[i].shown.shape,
                               .data = t->values + t->weights[i].offset,
                               .version = tn_state_new_version(state)};
        tn_slot_borrow(&state->variables[first_variable(t) + i], &lent);
    }
}

tn_status tn_objective_compile(const tn_trainer *t, const tn_model *model, tn_objective *objective,
                               tn_error *err) {
    TN_TRY(tn_compile(model, &t->compile, &objective->executable, err));
    tn_state *state = objective->executable->runner.state;
    lend_weights(t, state);
    tn_blob_pool_clear(&state->blobs);
    objective->weights_seen = t->weights_version;
    return TN_OK;
}

tn_status tn_objective_provide(tn_trainer *t, tn_objective *objective, tn_error *err) {
    if (objective->executable)
        return TN_OK;
    tn_model *model;
    TN_TRY(tn_forward_model(t, t->sizing.rows, &model, err));
    tn_status status = complete(t, model, objective == &t->with_gradients, err);
    if (status == TN_OK)
        status = tn_objective_compile(t, model, objective, err);
    tn_model_release(model);
    return status;
}

/* A model's own state starts afresh for each run, so that no row depends on an earlier one. */
tn_status tn_objective_run(const tn_trainer *t, tn_objective *objective, tn_error *err) {
    tn_state *state = objective->executable->runner.state;
    TN_TRY(tn_state_reset_first(state, first_variable(t), err));
    if (objective->weights_seen != t->weights_version)
        lend_weights(t, state);
    objective->weights_seen = t->weights_version;
    return tn_executable_run(objective->executable, err);
}

void tn_objective_clear(tn_objective *objective) {
    tn_executable_release(objective->executable);
    objective->executable = NULL;
}
