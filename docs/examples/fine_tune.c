/* Fine-tunes the last layer of a classifier on rows from two .npy files, and writes it back.
 *
 *     ./fine_tune MODEL X.npy Y.npy OUT */
#include <tenon/tenon.h>

#include <stdio.h>

static tn_status print_epoch(void *context, tn_trainer *trainer, tn_error *err) {
    const tn_progress *progress = tn_trainer_progress(trainer);
    (void)context;
    (void)err;
    if (progress->current.rows == 0) { /* an epoch has just ended */
        const tn_metrics *metrics = &tn_trainer_epoch(trainer, progress->epochs - 1)->training;
        printf("loss %.3f, accuracy %.3f\n", metrics->loss, metrics->accuracy);
    }
    return TN_OK;
}

int main(int argc, char **argv) {
    const tn_train_options options = {
        .size = sizeof options,
        .loss = TN_LOSS_SPARSE_CROSS_ENTROPY,
        .learning_rate = 0.01,
        .last_layers = 1,
    };
    tn_error err;
    tn_runtime *runtime = NULL;
    tn_model *model = NULL;
    tn_tensor *x = NULL, *y = NULL;
    tn_trainer *trainer = NULL;
    if (argc != 5)
        return fprintf(stderr, "usage: %s MODEL X.npy Y.npy OUT\n", argv[0]), 2;

    tn_status status = tn_runtime_create(NULL, &runtime, &err);
    status = status ? status : tn_model_load(runtime, argv[1], &model, &err);
    status = status ? status : tn_tensor_load(runtime, argv[2], TN_KIND_TENSOR, &x, &err);
    status = status ? status : tn_tensor_load(runtime, argv[3], TN_KIND_TENSOR, &y, &err);
    status = status ? status : tn_trainer_create(model, &options, &trainer, &err);

    const tn_tensor *inputs[] = {x};
    const tn_examples rows = {inputs, 1, y};
    status = status ? status : tn_trainer_fit(trainer, &rows, NULL, 5, print_epoch, NULL, &err);
    status = status ? status : tn_trainer_save(trainer, argv[4], &err);
    if (status != TN_OK)
        fprintf(stderr, "%s\n", err.message);

    tn_trainer_release(trainer);
    tn_tensor_release(x);
    tn_tensor_release(y);
    tn_model_release(model);
    tn_runtime_release(runtime);
    return status != TN_OK;
}
