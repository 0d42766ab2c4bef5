#include "train/training.h"

#include "cli/tool.h"

#include <stdlib.h>

const tn_value *named_constant(tn_builder *builder, const char *name, const char *tensor) {
    const tn_tensor *made = test_tensor(tensor);
    return tn_builder_constant(builder, name, tn_tensor_type(made), tn_tensor_data(made),
                               tn_tensor_bytes(made));
}

tn_model *small_classifier(const char *input_type) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, input_type);
    const tn_value *w1 = named_constant(b, "w1", "f32[4,2] .5 -.25 .125 .75 -.5 .25 .375 .625");
    const tn_value *w2 = named_constant(b, "w2", "f32[2,3] .25 -.5 .75 -.125 .5 .375");
    x = TEST_NODE(b, MAT_MUL, &(tn_mat_mul_attrs){TN_ACTIVATION_RELU}, x, w1,
                  named_constant(b, "b1", "f32[2] .25 .5"));
    x = TEST_NODE(b, MAT_MUL, NULL, x, w2, named_constant(b, "b2", "f32[3] 0"));
    return test_finish(b, TEST_NODE(b, SOFTMAX, NULL, x));
}

static void release_trainer(void *trainer) {
    tn_trainer_release(trainer);
}

tn_status try_trainer(const tn_model *model, const char *backend, tn_train_options options,
                      tn_trainer **trainer) {
    tn_backend *chosen = test_backend(backend);
    options.size = sizeof options;
    options.compile = &(tn_compile_options){sizeof(tn_compile_options), &chosen, 1};
    const tn_status status = tn_trainer_create(model, &options, trainer, &test_error);
    test_keep(*trainer, release_trainer);
    return status;
}

tn_trainer *make_trainer(const tn_model *model, const char *backend, tn_train_options options) {
    tn_trainer *trainer;
    ASSERT_OK(try_trainer(model, backend, options, &trainer));
    return trainer;
}

const tn_examples *examples_from(const tn_tensor *x, const tn_tensor *y) {
    struct {
        tn_examples examples;
        const tn_tensor *input;
    } *kept = test_keep(malloc(sizeof *kept), free);
    kept->input = x;
    kept->examples = (tn_examples){&kept->input, 1, y};
    return &kept->examples;
}

const tn_examples *examples_of(const char *x, const char *y) {
    const tn_tensor *input = test_tensor(x);
    return examples_from(input, test_tensor(y));
}

const char *weight_names(const tn_trainer *trainer) {
    const char *names = tn_trainer_weight(trainer, 0)->name;
    for (size_t i = 1; tn_trainer_weight(trainer, i); i++)
        names = test_format("%s %s", names, tn_trainer_weight(trainer, i)->name);
    return names;
}

static const tn_tensor *joined(const tn_trainer *trainer, bool gradients) {
    const tn_weight *weight;
    long long total = 0;
    for (size_t i = 0; (weight = tn_trainer_weight(trainer, i)); i++)
        total += tn_shape_count(&weight->shape);
    const tn_tensor *all = test_tensor(test_format("f32[%lld] 0", total));
    float *next = tn_tensor_data(all);
    for (size_t i = 0; (weight = tn_trainer_weight(trainer, i)); i++) {
        const size_t count = (size_t)tn_shape_count(&weight->shape);
        memcpy(next, gradients ? weight->gradient : weight->values, count * sizeof *next);
        next += count;
    }
    return all;
}

const tn_tensor *weights_of(const tn_trainer *trainer) {
    return joined(trainer, false);
}

const tn_tensor *gradients_of(const tn_trainer *trainer) {
    return joined(trainer, true);
}

const tn_tensor *load_tensor(const char *path) {
    tn_tensor *tensor;
    ASSERT_OK(tn_tensor_load(test_runtime, path, TN_KIND_TENSOR, &tensor, &test_error));
    return TEST_KEEP(tensor, tensor);
}

tn_model *load_model(const char *path) {
    tn_model *model;
    ASSERT_OK(tn_model_load(test_runtime, path, &model, &test_error));
    return TEST_KEEP(model, model);
}

void assert_same_bytes(file_bytes a, file_bytes b) {
    ck_assert_uint_eq(a.size, b.size);
    ck_assert(memcmp(a.data, b.data, a.size) == 0);
}
