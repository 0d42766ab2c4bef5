/* The targets for tensor files. What a file holds goes on into a model. */
#include "fuzz/fuzz.h"

#include "compare.h"
#include "formats/formats.h"
#include "formats/tensor/npy.h"
#include "formats/tensor/safetensors.h"

/* A tensor is transposed and cast, and a sequence is joined. */
static tn_model *model_for(const tn_type *type) {
    tn_builder *builder;
    tn_model *model = NULL;
    if (!fuzz_succeeds(tn_builder_create(fuzz_runtime, &builder, &fuzz_error)))
        return NULL;
    const tn_op steps[] = {type->kind & TN_KIND_OPTIONAL ? TN_OP_OPTIONAL_GET : TN_OP_NONE,
                           type->kind & TN_KIND_SEQUENCE ? TN_OP_SEQUENCE_CONCAT : TN_OP_NONE,
                           TN_OP_TRANSPOSE, TN_OP_CAST};
    const tn_value *value = tn_builder_input(builder, NULL, type);
    for (size_t i = 0; i < LENGTH(steps); i++)
        if (steps[i] != TN_OP_NONE)
            value = tn_builder_node(builder, &(tn_node_spec){sizeof(tn_node_spec), steps[i],
                                                             .inputs = &value, .input_count = 1});
    tn_builder_output(builder, NULL, value);
    fuzz_succeeds(tn_builder_finish(builder, &model, &fuzz_error));
    tn_builder_release(builder);
    return model;
}

static void run_on(const tn_tensor *tensor) {
    const tn_compile_options options = {sizeof options, .threads = 1, .timeout = FUZZ_TIMEOUT};
    tn_model *model = model_for(tn_tensor_type(tensor));
    tn_executable *exe = NULL;
    fuzz_touch_tensor(tensor);
    if (model && fuzz_succeeds(tn_compile(model, &options, &exe, &fuzz_error)) &&
        fuzz_succeeds(tn_tensor_copy(tn_executable_input(exe, 0), tensor, &fuzz_error)) &&
        fuzz_succeeds(tn_executable_run(exe, &fuzz_error)))
        fuzz_touch_tensor(tn_executable_output(exe, 0));
    tn_executable_release(exe);
    tn_model_release(model);
}

void fuzz_npy(tn_bytes input) {
    tn_tensor *tensor = NULL, *again;
    if (!fuzz_succeeds(
            tn_npy_read(fuzz_runtime, (tn_mapping){input.data, input.size}, &tensor, &fuzz_error)))
        return;
    run_on(tensor);
    FUZZ_REQUIRE(tn_tensor_save(tensor, fuzz_path("saved.npy"), &fuzz_error));
    FUZZ_REQUIRE(
        tn_tensor_load(fuzz_runtime, fuzz_path("saved.npy"), TN_KIND_TENSOR, &again, &fuzz_error));
    FUZZ_REQUIRE(cli_compare(again, tensor, (cli_tolerance){0, 0}, &fuzz_error));
    tn_tensor_release(again);
    tn_tensor_release(tensor);
}

void fuzz_pb(tn_bytes input) {
    for (tn_kind kind = TN_KIND_TENSOR; kind <= TN_KIND_OPTIONAL_SEQUENCE; kind++) {
        tn_tensor *tensor = NULL;
        if (fuzz_succeeds(tn_onnx_read_tensor(fuzz_runtime, (tn_mapping){input.data, input.size},
                                              kind, &tensor, &fuzz_error)))
            run_on(tensor);
        tn_tensor_release(tensor);
    }
}

static void use_as_weights(tn_bytes input) {
    tn_mapping text;
    tn_model *model;
    fuzz_write("version_1.safetensors", input);
    FUZZ_REQUIRE(tn_map_file(SOURCE_DIR "/tests/json/data/version_1.json", &text, &fuzz_error));
    const char *path = fuzz_write("model.json", (tn_bytes){text.data, text.size});
    if (fuzz_succeeds(tn_model_load(fuzz_runtime, path, &model, &fuzz_error)))
        fuzz_run(model, fuzz_cpu());
    tn_model_release(model);
    tn_unmap_file(&text);
}

static void use_as_checkpoint(tn_bytes input) {
    const tn_compile_options compile = {sizeof compile, .threads = 1};
    const tn_train_options options = {sizeof options, &compile};
    tn_model *model;
    tn_trainer *trainer;
    FUZZ_REQUIRE(
        tn_model_load(fuzz_runtime, SOURCE_DIR "/tests/train/data/line.json", &model, &fuzz_error));
    FUZZ_REQUIRE(tn_trainer_create(model, &options, &trainer, &fuzz_error));
    if (fuzz_succeeds(tn_trainer_restore(trainer, fuzz_write("checkpoint", input), &fuzz_error)))
        fuzz_train(trainer, model);
    tn_trainer_release(trainer);
    tn_model_release(model);
}

void fuzz_safetensors(tn_bytes input) {
    tn_safetensors file;
    if (!fuzz_succeeds(tn_safetensors_open(
            &fuzz_runtime->heap, (tn_mapping){input.data, input.size}, &file, &fuzz_error)))
        return;
    for (const tn_named_tensor *tensor = file.tensors; tensor < file.tensors + file.count; tensor++)
        if (tensor->dtype != TN_DTYPE_NONE)
            fuzz_touch(tensor->data, (size_t)tn_shape_bytes(&tensor->shape, tensor->dtype));
    const bool is_checkpoint = tn_safetensors_find(&file, "position");
    tn_safetensors_close(&file);
    (is_checkpoint ? use_as_checkpoint : use_as_weights)(input);
}
