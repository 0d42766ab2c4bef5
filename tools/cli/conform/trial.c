#include "trial.h"

#include "files.h"
#include "guard.h"

#include <math.h>
#include <stdlib.h>

static void release_tensors(tn_tensor **tensors) {
    for (size_t i = 0; i < CONFORM_MOST_INPUTS; i++)
        tn_tensor_release(tensors[i]);
}

/* Follows the recipe. Gives the inputs that it drew, and its model, or NULL if that is not valid.
 */
static tn_model *follow(const conform_row *row, conform_draw d, tn_tensor **inputs) {
    tn_model *model = NULL;
    if (tn_builder_create(d.runtime, &d.builder, NULL) != TN_OK)
        return NULL;
    const tn_node *last = row->recipe(&d)->producer;
    for (size_t i = 0; last && i < last->output_count; i++)
        tn_builder_output(d.builder, NULL, last->outputs[i]);
    tn_builder_finish(d.builder, &model, NULL);
    tn_builder_release(d.builder);
    memcpy(inputs, d.inputs, sizeof d.inputs);
    return model;
}

/* The backend must see the very nodes that were drawn. */
static tn_status compile(const tn_model *model, tn_backend *backend, tn_executable **exe,
                         tn_error *err) {
    const tn_compile_options options = {sizeof options, &backend, 1, .disabled_passes = "all",
                                        .no_fallback = true};
    return tn_compile(model, &options, exe, err);
}

static tn_status run_reference(tn_runtime *runtime, tn_executable *exe, conform_data *set) {
    for (size_t i = 0; i < tn_executable_input_count(exe); i++)
        TRY(tn_tensor_copy(tn_executable_input(exe, i), set->inputs[i], NULL));
    TRY(tn_executable_run(exe, NULL));
    for (size_t i = 0; i < tn_executable_output_count(exe); i++) {
        const cli_array output = cli_tensor_array(tn_executable_output(exe, i));
        TRY(cli_copy_array(runtime, &output, &set->outputs[i], NULL));
    }
    return TN_OK;
}

/* Sums may be taken in any order, so the error allowed follows the largest result. */
static void widen_tolerance(cli_tolerance *tolerance, const conform_data *set) {
    for (size_t i = 0; i < CONFORM_MOST_INPUTS && set->outputs[i]; i++) {
        const cli_array output = cli_tensor_array(set->outputs[i]);
        const double precision = tn_dtype_size(output.type.dtype) == 2 ? 4e-3 : 1e-4;
        for (size_t j = 0; tn_dtype_is_float(output.type.dtype) && j < cli_number_count(&output);
             j++)
            if (isfinite(cli_stored(&output, j)))
                tolerance->absolute =
                    fmax(tolerance->absolute, precision * fmax(0.1, fabs(cli_stored(&output, j))));
    }
}

/* Each set's outputs come from a fresh executable of a model with just that set's shapes. */
static bool draw_set(conform_trial *trial, const conform_row *row, const conform_draw *d,
                     tn_backend *interpreter, conform_data *set) {
    tn_executable *exe = NULL;
    tn_model_release(trial->model);
    trial->model = follow(row, *d, set->inputs);
    const bool ran = trial->model && compile(trial->model, interpreter, &exe, NULL) == TN_OK &&
                     run_reference(d->runtime, exe, set) == TN_OK;
    tn_executable_release(exe);
    widen_tolerance(&trial->tolerance, set);
    return ran;
}

bool conform_trial_draw(conform_trial *trial, tn_runtime *runtime, tn_backend *interpreter,
                        const conform_row *row, const conform_flavor *flavor, uint64_t seed,
                        unsigned number) {
    const unsigned one_in_so_many_is_empty = 8;
    conform_draw d = {runtime, .flavor = flavor, .op = row->op, .reshapes = number % 2};
    *trial = (conform_trial){.set_count = 1 + d.reshapes, .tolerance = {1e-3, 0}};
    seed += number;
    d.fixed = cli_random(&seed);
    for (size_t s = 0; s < trial->set_count; s++) {
        d.varying = cli_random(&seed);
        d.grown = s > 0;
        d.empty = s > 0 && number % one_in_so_many_is_empty == 3;
        if (!draw_set(trial, row, &d, interpreter, &trial->sets[s]))
            return false;
    }
    if (trial->set_count == 1)
        return true;

    tn_shape open[CONFORM_MOST_INPUTS];
    tn_tensor *unused[CONFORM_MOST_INPUTS] = {0};
    for (size_t i = 0; i < CONFORM_MOST_INPUTS && trial->sets[0].inputs[i]; i++) {
        open[i] = tn_tensor_type(trial->sets[0].inputs[i])->shape;
        for (int32_t axis = 0; axis < open[i].rank; axis++)
            if (open[i].dims[axis] != tn_tensor_type(trial->sets[1].inputs[i])->shape.dims[axis])
                open[i].dims[axis] = TN_UNKNOWN;
    }
    d.declared = open;
    tn_model_release(trial->model);
    trial->model = follow(row, d, unused);
    release_tensors(unused);
    return trial->model != NULL;
}

void conform_trial_clear(conform_trial *trial) {
    for (size_t s = 0; s < CONFORM_SHAPES; s++) {
        release_tensors(trial->sets[s].inputs);
        release_tensors(trial->sets[s].outputs);
    }
    tn_model_release(trial->model);
}

bool conform_trial_is_claimed(const conform_trial *trial, tn_backend *backend) {
    const tn_graph *graph = tn_model_graph(trial->model);
    for (size_t i = 0; i < graph->node_count; i++)
        if (tn_backend_supports(backend, graph->nodes[i], NULL) != TN_OK)
            return false;
    return true;
}

/* Gives a tensor guarded memory of just the size that `like` has. */
static tn_status guard_tensor(tn_tensor *tensor, const tn_tensor *like, void **memory,
                              tn_error *err) {
    *memory = guard_allocate(tn_tensor_bytes(like));
    if (!*memory)
        return cli_fail(err, "out of memory");
    TRY(tn_tensor_attach(tensor, NULL, 0, err));
    TRY(tn_tensor_resize(tensor, &tn_tensor_type(like)->shape, err));
    return tn_tensor_attach(tensor, *memory, tn_tensor_bytes(like), err);
}

static tn_status check_buffer(const char *role, size_t index, const tn_tensor *got,
                              const tn_tensor *expected, const void *memory,
                              cli_tolerance tolerance, tn_error *err) {
    const tn_status status = guard_is_whole(memory)
                                 ? cli_compare(got, expected, tolerance, err)
                                 : cli_fail(err, "something was written outside its buffer");
    return cli_context(err, status, "%s %zu", role, index);
}

static tn_status run_guarded(tn_executable *exe, const conform_data *set, cli_tolerance tolerance,
                             void *memory[2][CONFORM_MOST_INPUTS], tn_error *err) {
    const size_t inputs = tn_executable_input_count(exe), outputs = tn_executable_output_count(exe);
    for (size_t i = 0; i < inputs; i++) {
        TRY(guard_tensor(tn_executable_input(exe, i), set->inputs[i], &memory[0][i], err));
        TRY(tn_tensor_copy(tn_executable_input(exe, i), set->inputs[i], err));
    }
    for (size_t i = 0; i < outputs; i++)
        TRY(guard_tensor(tn_executable_output(exe, i), set->outputs[i], &memory[1][i], err));
    TRY(tn_executable_run(exe, err));
    for (size_t i = 0; i < outputs; i++)
        TRY(check_buffer("output", i, tn_executable_output(exe, i), set->outputs[i], memory[1][i],
                         tolerance, err));
    for (size_t i = 0; i < inputs; i++)
        TRY(check_buffer("the run changed input", i, tn_executable_input(exe, i), set->inputs[i],
                         memory[0][i], (cli_tolerance){0, 0}, err));
    return TN_OK;
}

static size_t run_count(const conform_trial *trial) {
    return trial->set_count + 1;
}

tn_status conform_trial_run(const conform_trial *trial, tn_backend *backend, tn_error *err) {
    tn_executable *exe;
    tn_status status = compile(trial->model, backend, &exe, err);
    for (size_t run = 0; status == TN_OK && run < run_count(trial); run++) {
        void *memory[2][CONFORM_MOST_INPUTS] = {{0}};
        status =
            run_guarded(exe, &trial->sets[run % trial->set_count], trial->tolerance, memory, err);
        cli_context(err, status, "run %zu", run);
        for (size_t i = 0; i < CONFORM_MOST_INPUTS; i++) {
            guard_release(memory[0][i]);
            guard_release(memory[1][i]);
        }
    }
    tn_executable_release(exe);
    return status;
}

static tn_status save_tensors(tn_tensor *const *tensors, const char *folder, const char *role,
                              tn_error *err) {
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < CONFORM_MOST_INPUTS && tensors[i]; i++) {
        char *path = cli_format("%s/%s_%zu.npy", folder, role, i);
        status = tn_tensor_save(tensors[i], path, err);
        free(path);
    }
    return status;
}

static tn_status save_set(const conform_data *set, const char *folder, tn_error *err) {
    TRY(cli_make_folder(folder, err));
    TRY(save_tensors(set->inputs, folder, "input", err));
    return save_tensors(set->outputs, folder, "output", err);
}

tn_status conform_trial_save(const conform_trial *trial, const char *folder, tn_error *err) {
    tn_status status = TN_OK;
    for (size_t run = 0; status == TN_OK && run < run_count(trial); run++) {
        char *path = cli_format("%s/test_data_set_%zu", folder, run);
        status = save_set(&trial->sets[run % trial->set_count], path, err);
        free(path);
    }
    char *model = cli_path(folder, "model.json"), *data = cli_path(folder, "data.json");
    char *limits = cli_format("{\"rtol\": %g, \"atol\": %g}\n", trial->tolerance.relative,
                              trial->tolerance.absolute);
    if (status == TN_OK)
        status = tn_model_save(trial->model, model, err);
    if (status == TN_OK)
        status = tn_save_bytes(data, limits, strlen(limits), err);
    free(model);
    free(data);
    free(limits);
    return status;
}
