/* The targets for model files. */
#include "fuzz/fuzz.h"

#include "formats/formats.h"

/* What was saved must load again. */
static void save_and_load(const tn_model *model) {
    tn_model *again;
    if (!fuzz_succeeds(tn_model_save(model, fuzz_path("saved.json"), &fuzz_error)))
        return;
    const tn_status status =
        tn_model_load(fuzz_runtime, fuzz_path("saved.json"), &again, &fuzz_error);
    if (status != TN_ERROR_MEMORY)
        FUZZ_REQUIRE(status);
    tn_model_release(again);
}

static void train_and_save(const tn_model *model) {
    const tn_compile_options compile = {sizeof compile, .threads = 1, .timeout = FUZZ_TIMEOUT};
    const tn_train_options options = {sizeof options, &compile};
    tn_trainer *trainer;
    if (!fuzz_succeeds(tn_trainer_create(model, &options, &trainer, &fuzz_error)))
        return;
    fuzz_train(trainer, model);
    fuzz_succeeds(tn_trainer_save(trainer, fuzz_path("trained"), &fuzz_error));
    tn_trainer_release(trainer);
}

/* From memory if it can be, since a mapping would hide a read past the end. */
static void try_model(tn_bytes input, bool (*recognize)(tn_mapping bytes)) {
    tn_model *model;
    const tn_status status =
        tn_model_load_memory(fuzz_runtime, input.data, input.size, TN_BORROW, &model, &fuzz_error);
    if (!fuzz_succeeds(status) && strstr(fuzz_error.message, "in memory"))
        fuzz_succeeds(tn_model_load(fuzz_runtime, fuzz_write("model", input), &model, &fuzz_error));
    if (model && recognize((tn_mapping){input.data, input.size})) {
        fuzz_run(model, fuzz_cpu());
        if (fuzz_below(2))
            fuzz_run(model, "interpreter");
        else
            (fuzz_below(2) ? save_and_load : train_and_save)(model);
    }
    tn_model_release(model);
}

void fuzz_tflite(tn_bytes input) {
    try_model(input, tn_tflite_recognize);
}

void fuzz_onnx(tn_bytes input) {
    try_model(input, tn_onnx_recognize);
}

void fuzz_json(tn_bytes input) {
    try_model(input, tn_json_recognize);
}
