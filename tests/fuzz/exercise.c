/* Compiling, running and training whatever model a reader gave. */
#include "fuzz/fuzz.h"

#include "elements.h"

#include <float.h>
#include <math.h>

enum {
    MOST_TRAINED_INPUTS = 4,
    MOST_DRAWN = 1024 /* the rest of a large input repeats these */
};

const char *fuzz_cpu(void) {
    static const char *const specs[] = {"cpu:threads=1", "cpu:threads=1", "cpu:threads=3",
                                        "cpu:threads=1,isa=baseline"};
    return specs[fuzz_below(LENGTH(specs))];
}

void fuzz_touch(const void *data, size_t size) {
    static char copy[4096];
    for (size_t at = 0; at < size; at += sizeof copy)
        memcpy(copy, (const char *)data + at, size - at < sizeof copy ? size - at : sizeof copy);
    __asm__ volatile("" : : "r"(copy) : "memory");
}

void fuzz_touch_tensor(const tn_tensor *tensor) {
    fuzz_touch(tn_tensor_data(tensor), tn_tensor_bytes(tensor));
    for (size_t i = 0; i < tn_tensor_item_count(tensor); i++)
        fuzz_touch_tensor(tn_tensor_item(tensor, i));
}

static void fill(tn_tensor *tensor, bool wild) {
    static const double reals[] = {NAN,   INFINITY, -INFINITY, FLT_MAX, -FLT_MAX,
                                   1e-42, -0.0,     3e9,       -1e19};
    const cli_array array = cli_tensor_array(tensor);
    const size_t count = cli_number_count(&array), bytes = tn_tensor_bytes(tensor);
    for (size_t i = 0; i < count && i < MOST_DRAWN; i++) {
        if (array.type.dtype == TN_BOOL)
            cli_set_integer(&array, i, (int64_t)fuzz_below(2));
        else if (tn_dtype_is_integer(array.type.dtype))
            cli_set_integer(&array, i, wild ? fuzz_telling_integer() : (int64_t)fuzz_below(3));
        else if (wild && fuzz_below(4) == 0)
            cli_set_stored(&array, i, reals[fuzz_below(LENGTH(reals))]);
        else
            cli_set_stored(&array, i, (double)fuzz_below(17) / 4 - 1);
    }
    for (size_t done = count > MOST_DRAWN ? (uint64_t)bytes * MOST_DRAWN / count : bytes;
         done < bytes; done *= 2)
        memcpy((char *)array.data + done, array.data, done < bytes - done ? done : bytes - done);
}

/* Unknown dimensions mostly get one length, since a model tends to need them to agree. */
static tn_shape settle(tn_shape shape, int64_t length) {
    if (shape.rank == TN_UNKNOWN)
        shape =
            (tn_shape){(int32_t)fuzz_below(5), {TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN}};
    for (int32_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == TN_UNKNOWN)
            shape.dims[axis] = fuzz_below(8) ? length : (int64_t)fuzz_below(6);
    return shape;
}

/* NULL if it is too large. */
static tn_tensor *make_up(const tn_value *like, int64_t length, bool wild) {
    const tn_type type = {like->dtype, TN_KIND_TENSOR, settle(like->shape, length), like->quant};
    tn_tensor *tensor;
    if (fuzz_succeeds(tn_tensor_create(fuzz_runtime, &type, &tensor, &fuzz_error)))
        fill(tensor, wild);
    return tensor;
}

static void set_input(tn_tensor *input, const tn_value *declared, int64_t length, bool wild) {
    const bool is_list = declared->kind & TN_KIND_SEQUENCE;
    tn_tensor_clear(input);
    if ((declared->kind & TN_KIND_OPTIONAL) && fuzz_below(3) == 0)
        return;
    for (size_t left = is_list ? fuzz_below(4) : 1; left > 0; left--) {
        tn_tensor *made = make_up(declared, length, wild);
        if (made)
            fuzz_succeeds((is_list ? tn_tensor_append : tn_tensor_copy)(input, made, &fuzz_error));
        tn_tensor_release(made);
    }
}

/* False if it ran out of time, so that another run would only do the same. */
static bool run_once(tn_executable *exe, const tn_graph *graph, bool wild) {
    const int64_t length = 1 + (int64_t)fuzz_below(4);
    for (size_t i = 0; i < graph->input_count; i++)
        set_input(tn_executable_input(exe, i), graph->inputs[i], length, wild);
    const tn_status status = tn_executable_run(exe, &fuzz_error);
    if (fuzz_succeeds(status))
        for (size_t i = 0; i < tn_executable_output_count(exe); i++)
            fuzz_touch_tensor(tn_executable_output(exe, i));
    return status != TN_ERROR_TIMEOUT;
}

static void restore_damaged_state(tn_executable *exe) {
    uint8_t state[4096];
    size_t size;
    if (!fuzz_succeeds(tn_executable_save_state(exe, state, sizeof state, &size, &fuzz_error)))
        return;
    state[fuzz_below(size)] ^= (uint8_t)(fuzz_below(2) << fuzz_below(8));
    fuzz_succeeds(tn_executable_restore_state(exe, state, size, &fuzz_error));
}

void fuzz_run(const tn_model *model, const char *spec) {
    const tn_signature *signature = tn_model_signature(model, fuzz_below(3));
    const tn_graph *graph = signature ? signature->graph : tn_model_graph(model);
    tn_backend *backend;
    tn_executable *exe;
    if (!fuzz_succeeds(tn_backend_create(fuzz_runtime, spec, &backend, &fuzz_error)))
        return;
    tn_compile_options options = {sizeof options, &backend, 1, signature ? signature->key : NULL,
                                  .timeout = FUZZ_TIMEOUT};
    options.disabled_passes = fuzz_below(4) ? NULL : "all";
    options.profile = fuzz_below(8) == 0;
    if (fuzz_succeeds(tn_compile(model, &options, &exe, &fuzz_error)) &&
        run_once(exe, graph, false)) {
        if (tn_model_variable(model, 0))
            restore_damaged_state(exe);
        run_once(exe, graph, true);
    }
    tn_executable_release(exe);
    tn_backend_release(backend);
}

void fuzz_train(tn_trainer *trainer, const tn_model *model) {
    const tn_graph *graph = tn_model_graph(model);
    if (graph->input_count > MOST_TRAINED_INPUTS)
        return;
    tn_tensor *tensors[MOST_TRAINED_INPUTS + 1] = {0};
    bool complete = true;
    for (size_t i = 0; i <= graph->input_count; i++) {
        tensors[i] =
            make_up(i < graph->input_count ? graph->inputs[i] : graph->outputs[0], 2, false);
        complete &= tensors[i] != NULL;
    }
    const tn_examples examples = {(const tn_tensor *const *)tensors, graph->input_count,
                                  tensors[graph->input_count]};

    if (complete && fuzz_succeeds(tn_trainer_step(trainer, &examples, NULL, &fuzz_error)) &&
        tn_tensor_type(examples.targets)->shape.dims[0] < 100)
        fuzz_succeeds(tn_trainer_fit(trainer, &examples, NULL, 3, NULL, NULL, &fuzz_error));
    for (size_t i = 0; i < LENGTH(tensors); i++)
        tn_tensor_release(tensors[i]);
}
