/* Making a trainer, and taking steps. */
#include "train/trainer.h"

#include "graph/spans.h"
#include "runtime/program.h"

#include <float.h>
#include <math.h>

/* ---- Making one ---- */

static tn_status choose_graph(tn_trainer *t, const char *key, tn_error *err) {
    const tn_signature *signature = NULL;
    if (key)
        TN_TRY(tn_model_find_signature(t->model, key, &signature, err));
    t->graph = signature ? signature->graph : t->model->main;
    if (t->options.output >= t->graph->output_count)
        return tn_fail(err, TN_ERROR_ARGUMENT, "there is no output %zu; the model has %u",
                       t->options.output, (unsigned)t->graph->output_count);
    return TN_OK;
}

static tn_status keep_shapes(tn_trainer *t, const tn_compile_options *given, tn_error *err) {
    const size_t count = t->graph->input_count;
    t->declared = tn_arena_alloc(&t->arena, count, 3 * sizeof(tn_shape), err);
    if (!t->declared)
        return TN_ERROR_MEMORY;
    t->sizing.inputs = t->declared + count;
    for (size_t i = 0; i < count; i++) {
        const tn_shape *shape =
            given->input_shapes && i < given->input_shape_count ? given->input_shapes[i] : NULL;
        t->declared[i] = shape ? *shape : t->graph->inputs[i]->shape;
        TN_TRY(tn_type_check(&(tn_type){TN_F32, .shape = t->declared[i]}, TN_ERROR_ARGUMENT, err));
    }
    return TN_OK;
}

static tn_status keep_text(tn_trainer *t, const char **text, tn_error *err) {
    if (*text && !(*text = tn_arena_string(&t->arena, *text, strlen(*text), err)))
        return TN_ERROR_MEMORY;
    return TN_OK;
}

/* Objectives are compiled when they are needed, which may be long after this call. */
static tn_status keep_compile_options(tn_trainer *t, tn_error *err) {
    tn_compile_options given;
    TN_TRY(tn_read_options(&given, sizeof given, t->options.compile, err));
    TN_TRY(choose_graph(t, given.signature, err));
    TN_TRY(keep_shapes(t, &given, err));
    tn_backend **backends = tn_arena_alloc(&t->arena, given.backend_count, sizeof *backends, err);
    if (!backends)
        return TN_ERROR_MEMORY;
    t->compile = given;
    t->compile.size = sizeof given;
    t->compile.signature = NULL;
    t->compile.input_shapes = NULL;
    t->compile.input_shape_count = t->compile.backend_count = 0;
    t->compile.backends = backends;
    for (size_t i = 0; i < given.backend_count; i++) {
        if (!given.backends || !given.backends[i])
            return tn_fail(err, TN_ERROR_ARGUMENT, "backend %zu is NULL", i);
        backends[t->compile.backend_count++] = tn_backend_retain(given.backends[i]);
    }
    TN_TRY(keep_text(t, &t->compile.placement, err));
    return keep_text(t, &t->compile.disabled_passes, err);
}

static tn_status set_up(tn_trainer *t, const tn_train_options *options, tn_error *err) {
    tn_file_choices choices;
    TN_TRY(tn_read_options(&t->options, sizeof t->options, options, err));
    TN_TRY(tn_complete_options(t->model, &t->options, &choices, err));
    TN_TRY(keep_compile_options(t, err));
    TN_TRY(tn_choose_weights(t, &choices, err));
    t->sums_losses = choices.sums_losses;
    t->options.compile = NULL;
    t->options.weights = NULL;
    t->options.weight_count = 0;
    TN_TRY(tn_size_for(t, NULL, err));
    if (t->sizing.rows && t->options.loss)
        TN_TRY(tn_objective_provide(t, &t->with_gradients, err));
    return tn_optimizer_start(t, err);
}

tn_status tn_trainer_create(const tn_model *model, const tn_train_options *options,
                            tn_trainer **trainer, tn_error *err) {
    tn_error unwanted;
    *trainer = NULL;
    TN_TRY(tn_model_hold_files(model, err));
    tn_trainer *made = tn_alloc(model->heap, 1, sizeof *made, err);
    if (!made) {
        tn_model_let_go_of_files(model);
        return TN_ERROR_MEMORY;
    }
    made->model = tn_model_retain(model);
    made->heap = made->arena.heap = model->heap;
    const tn_status status = set_up(made, options, err ? err : &unwanted);
    if (status == TN_OK)
        *trainer = made;
    else
        tn_trainer_release(made);
    return status;
}

void tn_trainer_release(tn_trainer *trainer) {
    if (!trainer)
        return;
    tn_model *model = trainer->model;
    tn_objective_clear(&trainer->with_gradients);
    tn_objective_clear(&trainer->without_gradients);
    for (size_t i = 0; i < trainer->compile.backend_count; i++)
        tn_backend_release(trainer->compile.backends[i]);
    tn_arena_clear(&trainer->arena);
    void *const owned[] = {
        trainer->weights,    trainer->values,     trainer->gradients, trainer->earlier_values,
        trainer->moments[0], trainer->moments[1], trainer->epochs,    trainer};
    for (size_t i = 0; i < TN_LENGTH(owned); i++)
        tn_free(model->heap, owned[i]);
    tn_model_let_go_of_files(model);
    tn_model_release(model);
}

const tn_train_options *tn_trainer_options(const tn_trainer *trainer) {
    return &trainer->options;
}

tn_status tn_trainer_set_learning_rate(tn_trainer *trainer, double rate, tn_error *err) {
    if (!(rate >= 0 && rate < INFINITY))
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "the learning rate must be 0 or more and finite, not %g", rate);
    trainer->options.learning_rate = rate;
    return TN_OK;
}

/* ---- Steps ---- */

static void collect_gradients(tn_trainer *t, bool first) {
    for (size_t i = 0; i < t->weight_count; i++) {
        const tn_tensor *output =
            tn_executable_output(t->with_gradients.executable, TN_OBJECTIVE_GRADIENTS + i);
        const float *part = tn_tensor_data(output);
        float *sum = t->gradients + t->weights[i].offset;
        if (first)
            memcpy(sum, part, tn_tensor_bytes(output));
        for (size_t k = 0; !first && k < t->weights[i].count; k++)
            sum[k] += part[k];
    }
}

static tn_status run_batch(tn_trainer *t, tn_objective *objective, const tn_batch *batch,
                           tn_metrics *metrics, tn_error *err) {
    const size_t rows = t->sizing.rows;
    TN_TRY(tn_objective_provide(t, objective, err));
    *metrics = (tn_metrics){0};
    for (size_t start = 0; start < batch->count; start += rows) {
        tn_feed_rows(t, objective->executable, batch, start);
        TN_TRY(tn_objective_run(t, objective, err));
        const size_t left = batch->count - start;
        const tn_metrics part =
            tn_measure_rows(t, objective->executable, left < rows ? left : rows);
        tn_metrics_merge(metrics, &part);
        if (objective == &t->with_gradients)
            collect_gradients(t, start == 0);
    }
    return TN_OK;
}

static void swap_with_earlier_values(tn_trainer *t) {
    for (size_t i = 0; i < t->length; i++) {
        const float value = t->values[i];
        t->values[i] = t->earlier_values[i];
        t->earlier_values[i] = value;
    }
    t->weights_version++;
}

/* Adam squares the gradients, so that must be finite too. */
static bool is_sound(const tn_metrics *metrics, double gradient_norm) {
    return isfinite(metrics->loss) && gradient_norm * gradient_norm < FLT_MAX;
}

/* If the batch does well with the weights from before the latest update, that update is undone.
 * Otherwise the batch is to blame, and the weights stay. */
static tn_status diverge(tn_trainer *t, const tn_batch *batch, double loss, tn_error *err) {
    if (t->has_earlier_values) {
        tn_metrics earlier;
        swap_with_earlier_values(t);
        if (run_batch(t, &t->with_gradients, batch, &earlier, err) == TN_OK &&
            is_sound(&earlier, tn_gradient_norm(t)))
            t->has_earlier_values = false;
        else
            swap_with_earlier_values(t);
    }
    return tn_fail(err, TN_ERROR_DIVERGED,
                   "training diverged at step %llu: %s; the last good weights are kept",
                   (unsigned long long)t->progress.steps + 1,
                   isnan(loss)   ? "the loss is NaN"
                   : isinf(loss) ? "the loss is infinite"
                                 : "the update would be NaN or infinite");
}

tn_status tn_step_batch(tn_trainer *t, const tn_batch *batch, tn_metrics *metrics, tn_error *err) {
    TN_TRY(run_batch(t, &t->with_gradients, batch, metrics, err));
    const double norm = tn_gradient_norm(t);
    if (!is_sound(metrics, norm) || !tn_optimizer_update(t, norm))
        return diverge(t, batch, metrics->loss, err);
    t->progress.steps++;
    return TN_OK;
}

/* Runs an objective on all the examples, or with none takes a step. */
static tn_status serve(tn_trainer *t, tn_objective *objective, const tn_examples *examples,
                       tn_metrics *metrics, tn_error *err) {
    tn_error unwanted_error;
    tn_metrics unwanted_metrics;
    tn_batch all;
    err = err ? err : &unwanted_error;
    metrics = metrics ? metrics : &unwanted_metrics;
    TN_TRY(tn_accept_examples(t, examples, &all, err));
    return objective ? run_batch(t, objective, &all, metrics, err)
                     : tn_step_batch(t, &all, metrics, err);
}

tn_status tn_trainer_step(tn_trainer *trainer, const tn_examples *batch, tn_metrics *metrics,
                          tn_error *err) {
    return serve(trainer, NULL, batch, metrics, err);
}

tn_status tn_trainer_differentiate(tn_trainer *trainer, const tn_examples *batch,
                                   tn_metrics *metrics, tn_error *err) {
    return serve(trainer, &trainer->with_gradients, batch, metrics, err);
}

tn_status tn_trainer_evaluate(tn_trainer *trainer, const tn_examples *examples, tn_metrics *metrics,
                              tn_error *err) {
    return serve(trainer, &trainer->without_gradients, examples, metrics, err);
}
