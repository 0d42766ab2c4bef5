/* Epochs. The order of the rows follows from the seed and the epoch's number alone, so a place in
 * the data is two counts. */
#include "train/trainer.h"

typedef struct fit {
    tn_trainer *t;
    tn_batch training; /* all of it */
    const tn_examples *validation;
    size_t *order; /* NULL without a shuffle */
    tn_progress_fn *report;
    void *context;
    tn_error *err;
} fit;

/* SplitMix64. Checkpoints depend on it, so it must never change. */
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static void shuffle(size_t *order, size_t count, uint64_t seed, uint64_t epoch) {
    uint64_t state = next_random(&seed) ^ next_random(&epoch) << 1;
    for (size_t i = 0; i < count; i++) {
        const size_t place = (size_t)(next_random(&state) % (i + 1));
        order[i] = order[place];
        order[place] = i;
    }
}

static tn_status take_step(const fit *f) {
    tn_trainer *t = f->t;
    const size_t done = (size_t)t->progress.current.rows, left = f->training.count - done;
    const tn_batch batch = {f->training.examples, f->order, done,
                            left < t->options.batch_size ? left : t->options.batch_size};
    tn_metrics metrics;
    TN_TRY(tn_size_for(t, batch.examples, f->err)); /* other data may have had other shapes */
    TN_TRY(tn_step_batch(t, &batch, &metrics, f->err));
    tn_metrics_merge(&t->progress.current, &metrics);
    t->epoch_rows = f->training.count;
    return TN_OK;
}

static tn_status finish_epoch(const fit *f) {
    tn_trainer *t = f->t;
    tn_epoch epoch = {t->progress.current};
    if (f->validation)
        TN_TRY(tn_trainer_evaluate(t, f->validation, &epoch.validation, f->err));
    TN_TRY(TN_RESERVE(t->heap, t->epochs, (size_t)t->progress.epochs + 1, f->err));
    t->epochs[t->progress.epochs++] = epoch;
    t->progress.current = (tn_metrics){0};
    return TN_OK;
}

static tn_status run_epoch(const fit *f) {
    tn_trainer *t = f->t;
    const tn_progress *progress = &t->progress;
    if (progress->current.rows && t->epoch_rows != f->training.count)
        return tn_fail(f->err, TN_ERROR_ARGUMENT,
                       "the epoch under way is over %llu rows, and the data has %zu",
                       (unsigned long long)t->epoch_rows, f->training.count);
    if (f->order)
        shuffle(f->order, f->training.count, t->options.seed, progress->epochs);
    for (const uint64_t epoch = progress->epochs; progress->epochs == epoch;) {
        if (progress->current.rows < f->training.count)
            TN_TRY(take_step(f));
        if (progress->current.rows >= f->training.count)
            TN_TRY(finish_epoch(f));
        f->err->message[0] = '\0';
        const tn_status status = f->report ? f->report(f->context, t, f->err) : TN_OK;
        if (status != TN_OK)
            return f->err->code = status;
    }
    return TN_OK;
}

tn_status tn_trainer_fit(tn_trainer *trainer, const tn_examples *training,
                         const tn_examples *validation, uint32_t epochs, tn_progress_fn *report,
                         void *context, tn_error *err) {
    tn_error unwanted;
    fit f = {trainer, .validation = validation, .report = report, .context = context,
             .err = err ? err : &unwanted};
    tn_batch checked;
    TN_TRY(tn_accept_examples(trainer, training, &f.training, f.err));
    if (validation)
        TN_TRY(tn_context(f.err, tn_accept_examples(trainer, validation, &checked, f.err),
                          "the validation data"));
    if (!trainer->options.no_shuffle &&
        !(f.order = tn_alloc(trainer->heap, f.training.count, sizeof *f.order, f.err)))
        return TN_ERROR_MEMORY;
    tn_status status = TN_OK;
    while (status == TN_OK &&
           trainer->progress.epochs < (epochs ? epochs : trainer->options.epochs))
        status = run_epoch(&f);
    tn_free(trainer->heap, f.order);
    return status;
}

const tn_progress *tn_trainer_progress(const tn_trainer *trainer) {
    return &trainer->progress;
}

const tn_epoch *tn_trainer_epoch(const tn_trainer *trainer, size_t index) {
    return index < trainer->progress.epochs ? &trainer->epochs[index] : NULL;
}
