#include "train_guard.h"

#include <float.h>
#include <stdlib.h>

/* A loss that is this many times the first one, plus 1, is no stage of learning. */
#define MOST_GROWTH 100

static tn_status wrap_first_rows(tn_runtime *runtime, const tn_tensor *all, int64_t most,
                                 tn_tensor **first, tn_error *err) {
    tn_type type = *tn_tensor_type(all);
    if (type.shape.rank > 0 && type.shape.dims[0] > most)
        type.shape.dims[0] = most;
    return tn_tensor_wrap(runtime, &type, tn_tensor_data(all), tn_tensor_bytes(all), first, err);
}

tn_status cli_guard_start(cli_guard *guard, tn_runtime *runtime, tn_trainer *trainer,
                          const tn_examples *rows, bool replaces_model, tn_error *err) {
    const size_t count = rows->input_count;
    tn_tensor **tensors = cli_alloc(count + 1, sizeof *tensors);
    *guard = (cli_guard){tensors, {(const tn_tensor *const *)tensors, count}, DBL_MAX};
    for (size_t i = 0; i <= count; i++)
        TRY(wrap_first_rows(runtime, i < count ? rows->inputs[i] : rows->targets,
                            tn_trainer_options(trainer)->batch_size, &tensors[i], err));
    guard->sample.targets = tensors[count];
    if (replaces_model) {
        tn_metrics first;
        TRY(tn_trainer_evaluate(trainer, rows, &first, err));
        if (first.loss < DBL_MAX / MOST_GROWTH)
            guard->most_loss = MOST_GROWTH * (first.loss + 1);
    }
    return TN_OK;
}

tn_status cli_guard_check(const cli_guard *guard, tn_trainer *trainer, tn_error *err) {
    tn_metrics now;
    TRY(tn_trainer_evaluate(trainer, &guard->sample, &now, err));
    if (now.loss <= guard->most_loss)
        return TN_OK;
    cli_fail(err, "training diverged: after step %llu the loss is %g",
             (unsigned long long)tn_trainer_progress(trainer)->steps, now.loss);
    return err->code = TN_ERROR_DIVERGED;
}

void cli_guard_clear(cli_guard *guard) {
    for (size_t i = 0; guard->tensors && i <= guard->sample.input_count; i++)
        tn_tensor_release(guard->tensors[i]);
    free(guard->tensors);
}
