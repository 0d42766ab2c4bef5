/* tenon diff: finds the first node at which two backends part. */
#include "compare.h"
#include "inputs.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>

/* The first backend's run records each value, and the second's is compared with the record. Every
 * backend gets the same graph, so the values come in the same order until one differs. */
typedef struct comparison {
    cli_model *model;
    tn_tensor **recorded;
    size_t recorded_count, compared_count;
    bool recording;
    cJSON *report; /* gets a "difference" when one is found */
} comparison;

static cli_tolerance tolerance_for(const cli_array *array, double share) {
    double largest = 0;
    for (size_t i = 0, count = cli_number_count(array); i < count; i++)
        if (isfinite(cli_stored(array, i)))
            largest = fmax(largest, fabs(cli_stored(array, i)));
    return (cli_tolerance){.absolute = share * largest};
}

static tn_status take_value(comparison *state, const cli_array *array, tn_error *err) {
    const cli_session *session = state->model->session;
    if (state->recording) {
        const size_t count = state->recorded_count++;
        if ((count & (count - 1)) == 0)
            state->recorded = cli_resize(state->recorded, 2 * count + 1, sizeof *state->recorded);
        return cli_copy_array(session->runtime, array, &state->recorded[count], err);
    }
    tn_status status;
    if (state->compared_count < state->recorded_count) {
        const cli_array first = cli_tensor_array(state->recorded[state->compared_count++]);
        status =
            cli_compare_arrays(array, &first, tolerance_for(&first, session->args->tolerance), err);
    } else {
        status = cli_fail(err, "the first backend had finished by then");
    }
    if (status != TN_OK)
        cli_add_text(state->report, "difference", err->message);
    return status;
}

static tn_status take_node(void *context, const tn_observation *seen, tn_error *err) {
    comparison *state = context;
    for (size_t i = 0; i < seen->node->output_count; i++) {
        if (!seen->outputs[i] || seen->outputs[i]->kind != TN_KIND_TENSOR)
            continue;
        const cli_array array = cli_value_array(seen->outputs[i]);
        const tn_status status = take_value(state, &array, err);
        if (status != TN_OK) {
            cli_add_node(state->report, seen->node);
            cli_add_number(state->report, "output", (double)i);
            return status;
        }
    }
    return TN_OK;
}

static tn_status run_backend(comparison *state, size_t which, bool observed, tn_error *err) {
    cli_model *model = state->model;
    tn_compile_options options = cli_compile_options(model->session);
    options.backends += which;
    options.backend_count = 1;
    options.after_node = observed ? take_node : NULL;
    options.observer_context = state;
    state->recording = which == 0;
    TRY(cli_model_compile(model, &options, err));
    TRY(tn_executable_run(model->executable, err));
    for (size_t i = 0; !observed && i < model->graph->output_count; i++) {
        const cli_array array = cli_tensor_array(tn_executable_output(model->executable, i));
        const tn_status status =
            array.type.kind == TN_KIND_TENSOR ? take_value(state, &array, err) : TN_OK;
        if (status != TN_OK) {
            cli_add_number(state->report, "output", (double)i);
            return status;
        }
    }
    return TN_OK;
}

static tn_status compare_backends(cli_model *model, bool observed, cJSON *report, tn_error *err) {
    comparison state = {model, .report = report};
    tn_status status = TN_OK;
    for (size_t which = 0; status == TN_OK && which < 2; which++)
        status = cli_context(err, run_backend(&state, which, observed, err), "%s on %s",
                             model->path, model->session->args->backends.items[which]);
    cli_accumulate(report, "values_compared", (double)state.compared_count);
    for (size_t i = 0; i < state.recorded_count; i++)
        tn_tensor_release(state.recorded[i]);
    free(state.recorded);
    return status;
}

static void print_report(const cli_args *args, const cJSON *report) {
    const char *first = args->backends.items[0], *second = args->backends.items[1];
    if (!cJSON_HasObjectItem(report, "difference")) {
        cli_print_line("%s and %s agree on all %.0f values", first, second,
                       cli_number(report, "values_compared"));
        return;
    }
    if (cJSON_HasObjectItem(report, "op")) {
        cli_print_line("%s parts from %s at node %.0f (%s \"%s\"), output %.0f", second, first,
                       cli_number(report, "node"), cli_string(report, "op"),
                       cli_string(report, "name"), cli_number(report, "output"));
        cli_print_line("  %s -> %s", cli_string(report, "inputs"), cli_string(report, "outputs"));
    } else {
        cli_print_line("%s parts from %s at the model's output %.0f, but only when nodes are fused",
                       second, first, cli_number(report, "output"));
    }
    cli_print_line("  %s", cli_string(report, "difference"));
}

static tn_status diff(cli_model *model, tn_error *err) {
    TRY(cli_load_inputs(model, err));
    TRY(cli_generate_inputs(model, err));
    cJSON *report = cJSON_CreateObject();
    tn_status status = compare_backends(model, true, report, err);
    if (status == TN_OK) /* watching keeps nodes apart, so the fused steps have not run yet */
        status = compare_backends(model, false, report, err);
    if (status == TN_OK || cJSON_HasObjectItem(report, "difference")) {
        cJSON_AddBoolToObject(report, "agree", status == TN_OK);
        if (model->session->args->json)
            cli_print_json(report);
        else
            print_report(model->session->args, report);
        status = status == TN_OK ? TN_OK : cli_fail_quietly(err);
    }
    cJSON_Delete(report);
    return status;
}

tn_status cli_diff(const cli_args *args, tn_error *err) {
    if (args->backends.count != 2)
        cli_wrong_call("diff needs two backends: -b A -b B");
    return cli_with_model(args, diff, err);
}
