/* The target that makes valid graphs, and requires `cpu` to agree with `interpreter`. The first
 * bytes choose between one of `tenon conform`'s recipes and a grown graph, which meets the passes.
 */
#include "fuzz/fuzz.h"

#include "conform/trial.h"
#include "fuzz/grow.h"

#include <math.h>

enum {
    HEADER_BYTES = 8,
    NOISY_RUNS = 8
};

/* What one node's float results may be off by, as a share of the largest of them. */
#define NODE_ERROR 2e-5

static tn_backend *open_backend(const char *spec) {
    tn_backend *backend;
    FUZZ_REQUIRE(tn_backend_create(fuzz_runtime, spec, &backend, &fuzz_error));
    return backend;
}

static const conform_row *row_at(const conform_row *table, size_t index) {
    size_t count = 1;
    while (table[count].recipe)
        count++;
    return &table[index % count];
}

static void try_recipe(const uint8_t *header, tn_backend *interpreter, tn_backend *cpu) {
    const conform_row *row =
        row_at(header[0] % 8 ? conform_layer_rows : conform_tensor_rows, header[2]);
    const conform_flavor *flavor = &conform_flavors[header[1] % CONFORM_FLAVORS];
    conform_trial trial;
    if (conform_trial_draw(&trial, fuzz_runtime, interpreter, row, flavor,
                           (uint64_t)tn_load_integer(TN_U32, header, 1), header[3]) &&
        conform_trial_is_claimed(&trial, cpu)) {
        const tn_status status = conform_trial_run(&trial, cpu, &fuzz_error);
        if (status != TN_ERROR_MEMORY && !fuzz_succeeds(status))
            fuzz_report("%s in %s: %s", tn_op_describe(row->op)->name, flavor->name,
                        fuzz_error.message);
    }
    conform_trial_clear(&trial);
}

/* ---- Grown graphs ---- */

static double largest_of(const cli_array *array) {
    double largest = 0;
    for (size_t i = 0, count = cli_number_count(array); i < count; i++)
        largest =
            fmax(largest, isnan(cli_stored(array, i)) ? INFINITY : fabs(cli_stored(array, i)));
    return largest;
}

static tn_status add_noise(void *context, const tn_observation *seen, tn_error *err) {
    (void)context, (void)err;
    double size = 1; /* approximations such as tanh's have an absolute error too */
    for (size_t i = 0; i < seen->node->input_count; i++)
        if (seen->inputs[i] && seen->inputs[i]->dtype == TN_F32) {
            const cli_array input = cli_value_array(seen->inputs[i]);
            size = fmax(size, largest_of(&input));
        }
    for (size_t i = 0; i < seen->node->output_count; i++) {
        const cli_array array = cli_value_array(seen->outputs[i]);
        const double noise = NODE_ERROR * fmax(size, largest_of(&array));
        for (size_t j = 0, count = cli_number_count(&array); j < count; j++)
            cli_set_stored(&array, j,
                           cli_stored(&array, j) + noise * ((double)fuzz_below(201) / 100 - 1));
    }
    return TN_OK;
}

static tn_status run(tn_executable *exe, const tn_tensor *input) {
    TRY(tn_tensor_copy(tn_executable_input(exe, 0), input, &fuzz_error));
    return tn_executable_run(exe, &fuzz_error);
}

/* A graph can magnify rounding errors without bound, so the error allowed is measured: it is how
 * far the reference moves when each of its nodes is off by NODE_ERROR. */
static double error_allowed(const tn_model *model, tn_backend *interpreter, const tn_tensor *input,
                            size_t output, const tn_tensor *expected) {
    const tn_compile_options options = {sizeof options, &interpreter, 1, .disabled_passes = "all",
                                        .after_node = add_noise};
    const cli_array wanted = cli_tensor_array(expected);
    tn_executable *noisy;
    double allowed = tn_compile(model, &options, &noisy, NULL) == TN_OK ? 0 : INFINITY;
    for (int round = 0; round < NOISY_RUNS && isfinite(allowed); round++) {
        const bool ran = run(noisy, input) == TN_OK;
        const cli_array got = cli_tensor_array(tn_executable_output(noisy, output));
        if (!ran || !isfinite(largest_of(&got) + largest_of(&wanted)))
            allowed = INFINITY;
        for (size_t i = 0; isfinite(allowed) && i < cli_number_count(&got); i++)
            allowed = fmax(allowed, fabs(cli_stored(&got, i) - cli_stored(&wanted, i)));
    }
    tn_executable_release(noisy);
    return allowed;
}

static void compare_outputs(const tn_model *model, tn_backend *interpreter, const tn_tensor *input,
                            tn_executable *tuned, tn_executable *reference) {
    for (size_t i = 0; i < tn_executable_output_count(tuned); i++) {
        const tn_tensor *got = tn_executable_output(tuned, i),
                        *expected = tn_executable_output(reference, i);
        const cli_array wanted = cli_tensor_array(expected);
        cli_tolerance tolerance = {0, NODE_ERROR * largest_of(&wanted)};
        if (cli_compare(got, expected, tolerance, &fuzz_error) == TN_OK)
            continue;
        if (wanted.type.dtype == TN_F32)
            tolerance.absolute = error_allowed(model, interpreter, input, i, expected);
        if (isinf(tolerance.absolute) ||
            cli_compare(got, expected, tolerance, &fuzz_error) == TN_OK)
            continue;
        tn_model_save(model, "finding.json", NULL);
        tn_tensor_save(input, "finding.npy", NULL);
        fuzz_report("output %zu of finding.json: %s", i, fuzz_error.message);
    }
}

/* Some dimensions are hidden until the run, which changes what is folded and fused. */
static void compare_backends(const tn_model *model, const tn_tensor *input, uint8_t hidden,
                             tn_backend *interpreter, tn_backend *cpu) {
    tn_shape shape = tn_tensor_type(input)->shape;
    for (int32_t axis = 0; hidden >= 128 && axis < shape.rank; axis++)
        shape.dims[axis] = hidden >> axis & 1 ? TN_UNKNOWN : shape.dims[axis];
    const tn_compile_options plain = {sizeof plain, &interpreter, 1, .disabled_passes = "all"};
    const tn_compile_options options = {
        sizeof options, &cpu, 1, NULL, &(const tn_shape *){&shape}, 1};
    tn_executable *reference, *tuned = NULL;
    if (tn_compile(model, &plain, &reference, NULL) == TN_OK && run(reference, input) == TN_OK) {
        tn_status status = tn_compile(model, &options, &tuned, &fuzz_error);
        for (int round = 0; round < 2 && status == TN_OK; round++)
            if ((status = run(tuned, input)) == TN_OK)
                compare_outputs(model, interpreter, input, tuned, reference);
        if (status != TN_ERROR_MEMORY)
            FUZZ_REQUIRE(status);
    }
    tn_executable_release(tuned);
    tn_executable_release(reference);
}

static void try_grown(tn_bytes input, tn_backend *interpreter, tn_backend *cpu) {
    static const char *const flavors[] = {"f32",   "f32",   "f32",   "int8",   "int8",
                                          "uint8", "onnx8", "int16", "hybrid8"};
    const uint8_t *header = input.data;
    conform_draw d = {fuzz_runtime, .flavor = conform_flavors,
                      .fixed = (uint64_t)tn_load_integer(TN_U32, header, 1)};
    while (strcmp(d.flavor->name, flavors[header[1] % LENGTH(flavors)]) != 0)
        d.flavor++;
    tn_model *model;
    FUZZ_REQUIRE(tn_builder_create(fuzz_runtime, &d.builder, &fuzz_error));
    grow_graph(&d, (tn_bytes){header + HEADER_BYTES, input.size - HEADER_BYTES});
    if (tn_builder_finish(d.builder, &model, NULL) == TN_OK)
        compare_backends(model, d.inputs[0], header[2], interpreter, cpu);
    tn_model_release(model);
    tn_builder_release(d.builder);
    tn_tensor_release(d.inputs[0]);
}

void fuzz_graphs(tn_bytes input) {
    if (input.size < HEADER_BYTES)
        return;
    tn_backend *interpreter = open_backend("interpreter"), *cpu = open_backend(fuzz_cpu());
    if (*(const uint8_t *)input.data % 4 == 0)
        try_recipe(input.data, interpreter, cpu);
    else
        try_grown(input, interpreter, cpu);
    tn_backend_release(cpu);
    tn_backend_release(interpreter);
}
