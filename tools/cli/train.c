/* tenon train: fits a model to examples, and writes it back. */
#include "data/examples.h"
#include "files.h"
#include "inputs.h"
#include "report.h"
#include "session.h"
#include "train_guard.h"
#include "train_plot.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>

#define CHECKPOINT_SECONDS 60.0
#define REDRAW_SECONDS 0.1

/* In the order of their enums, after the default. */
static const char *const losses[] = {
    "mse", "mae", "cross_entropy", "sparse_cross_entropy", "binary_cross_entropy", NULL};
static const char *const optimizers[] = {"sgd", "adam", "adamw", NULL};
static const char *const scores[] = {"probabilities", "logits", NULL};

static volatile sig_atomic_t interrupted;

typedef struct run {
    const cli_args *args;
    const cli_model *model;
    tn_trainer *trainer;
    cli_training_data data;
    cli_guard guard;
    char *checkpoint;
    bool draws_bar;
    double start, last_checkpoint, last_drawn;
} run;

/* 0 if there is no text. A name that is not listed ends the program. */
static int choose(const char *option, const char *text, const char *const *names) {
    char *list = NULL;
    for (int i = 0; text && names[i]; i++)
        if (strcmp(text, names[i]) == 0)
            return i + 1;
    for (int i = 0; text && names[i]; i++)
        cli_join(&list, names[i + 1] ? ", " : " or ", names[i]);
    if (text)
        cli_wrong_call("--%s takes %s, not '%s'", option, list, text);
    return 0;
}

static tn_train_options options_from(const cli_args *args) {
    return (tn_train_options){
        .size = sizeof(tn_train_options),
        .output = (size_t)args->output_index,
        .loss = (tn_loss)choose("loss", args->loss, losses),
        .scores = (tn_scores)choose("from", args->scores, scores),
        .optimizer = (tn_optimizer)choose("optimizer", args->optimizer, optimizers),
        .learning_rate = args->learning_rate.value,
        .momentum = args->momentum,
        .weight_decay = args->weight_decay.value,
        .beta1 = args->beta1.value,
        .beta2 = args->beta2.value,
        .epsilon = args->epsilon.value,
        .clip_norm = args->clip_norm,
        .weights = (const char *const *)args->weights.items,
        .weight_count = args->weights.count,
        .last_layers = (uint32_t)args->last,
        .biases_only = args->biases_only,
        .batch_size = (uint32_t)args->batch,
        .epochs = (uint32_t)args->epochs,
        .seed = args->seed,
        .no_shuffle = args->no_shuffle,
        .given = (args->learning_rate.given ? TN_GIVEN_LEARNING_RATE : 0) |
                 (args->weight_decay.given ? TN_GIVEN_WEIGHT_DECAY : 0) |
                 (args->beta1.given ? TN_GIVEN_BETA1 : 0) |
                 (args->beta2.given ? TN_GIVEN_BETA2 : 0) |
                 (args->epsilon.given ? TN_GIVEN_EPSILON : 0),
    };
}

/* ---- Progress ---- */

static void print_metrics(FILE *stream, const run *r, const char *prefix,
                          const tn_metrics *metrics) {
    const bool classifies = cli_classifies(r->trainer);
    fprintf(stream, "  %sloss %.4f  %s%s %.4f", prefix, metrics->loss, prefix,
            classifies ? "accuracy" : "mae", classifies ? metrics->accuracy : metrics->mae);
}

static void print_epoch(FILE *stream, const run *r, uint64_t number) {
    fprintf(stream, "epoch %llu/%u", (unsigned long long)number,
            (unsigned)tn_trainer_options(r->trainer)->epochs);
}

static void erase_bar(const run *r) {
    if (r->draws_bar)
        fputs("\r\033[K", stderr);
}

static void draw_bar(run *r, const tn_progress *progress) {
    static const char full[] = "########################";
    const uint64_t rows = (uint64_t)tn_tensor_type(r->data.training.targets)->shape.dims[0];
    const int width = (int)sizeof full - 1;
    if (!r->draws_bar || cli_clock() - r->last_drawn < REDRAW_SECONDS)
        return;
    r->last_drawn = cli_clock();
    erase_bar(r);
    print_epoch(stderr, r, progress->epochs + 1);
    fprintf(stderr, " [%-*.*s]", width, (int)(progress->current.rows * (uint64_t)width / rows),
            full);
    print_metrics(stderr, r, "", &progress->current);
}

static void report_epoch(const run *r, uint64_t number) {
    const tn_epoch *epoch = tn_trainer_epoch(r->trainer, (size_t)number - 1);
    erase_bar(r);
    if (r->args->json)
        return;
    print_epoch(stdout, r, number);
    print_metrics(stdout, r, "", &epoch->training);
    if (epoch->validation.rows)
        print_metrics(stdout, r, "val_", &epoch->validation);
    putchar('\n');
    fflush(stdout);
}

/* A checkpoint has the output's weights, so a new one is for nobody who may not read that. */
static tn_status write_checkpoint(const run *r, tn_error *err) {
    const unsigned usual = os_mask_files_like(r->args->output);
    const tn_status status = tn_trainer_checkpoint(r->trainer, r->checkpoint, err);
    os_restore_file_mask(usual);
    return status;
}

static tn_status after_step(void *context, tn_trainer *trainer, tn_error *err) {
    run *r = context;
    const tn_progress *progress = tn_trainer_progress(trainer);
    const uint64_t every = r->args->checkpoint_every;
    const bool epoch_ended = progress->current.rows == 0, stops = interrupted;
    const bool due = every ? progress->steps % every == 0
                           : cli_clock() - r->last_checkpoint > CHECKPOINT_SECONDS;
    if (r->checkpoint && (epoch_ended || due || stops)) {
        const tn_status soundness = cli_guard_check(&r->guard, trainer, err);
        if (soundness != TN_ERROR_DIVERGED) {
            TRY(soundness);
            TRY(write_checkpoint(r, err));
        }
        r->last_checkpoint = cli_clock();
    }
    if (epoch_ended)
        report_epoch(r, progress->epochs);
    else
        draw_bar(r, progress);
    return stops ? cli_fail(err, "interrupted after step %llu; go on with --resume",
                            (unsigned long long)progress->steps)
                 : TN_OK;
}

/* The first signal ends the run after a checkpoint, and a second at once. */
static void note_interrupt(int number) {
    (void)number;
    interrupted = 1;
}

/* ---- Results ---- */

static void add_curves(cJSON *report, const tn_trainer *trainer, bool validation) {
    static const char *const keys[][4] = {{"loss", "accuracy", "mse", "mae"},
                                          {"val_loss", "val_accuracy", "val_mse", "val_mae"}};
    for (size_t k = 0; k < LENGTH(keys[0]); k++) {
        cJSON *curve = cJSON_AddArrayToObject(report, keys[validation][k]);
        const tn_epoch *epoch;
        for (size_t i = 0; (epoch = tn_trainer_epoch(trainer, i)); i++) {
            const tn_metrics *m = validation ? &epoch->validation : &epoch->training;
            const double numbers[] = {m->loss, m->accuracy, m->mse, m->mae};
            cJSON_AddItemToArray(curve,
                                 m->rows ? cJSON_CreateNumber(numbers[k]) : cJSON_CreateNull());
        }
    }
}

/* Whoever runs the model will need to know which class has which index. */
static void report_classes(const run *r, cJSON *report) {
    const cli_strings *classes = &r->data.classes;
    cJSON *list = classes->count > 0 ? cJSON_AddArrayToObject(report, "classes") : NULL;
    for (size_t i = 0; i < classes->count; i++) {
        cli_append_text(list, classes->items[i]);
        if (!r->args->json && *classes->items[i])
            cli_print_line("class %zu: %s", i, classes->items[i]);
    }
}

static void report_run(const run *r) {
    cJSON *report = cJSON_CreateObject();
    cli_add_text(report, "model", r->model->path);
    cli_add_text(report, "output", r->args->output);
    report_classes(r, report);
    add_curves(report, r->trainer, false);
    if (r->data.validation.targets)
        add_curves(report, r->trainer, true);
    cJSON *weights = cJSON_AddArrayToObject(report, "weights");
    const tn_weight *weight;
    for (size_t i = 0; (weight = tn_trainer_weight(r->trainer, i)); i++) {
        cJSON *row = cli_add_row(weights);
        cli_add_text(row, "name", weight->name);
        cli_add_type(row, &(tn_type){TN_F32, .shape = weight->shape});
        cli_accumulate(report, "parameters", (double)tn_shape_count(&weight->shape));
    }
    cli_add_number(report, "steps", (double)tn_trainer_progress(r->trainer)->steps);
    cli_add_number(report, "seconds", cli_clock() - r->start);
    if (r->args->json)
        cli_print_json(report);
    else
        cli_print_line("wrote %s: %.0f parameters in %d tensors trained, in %.1f s",
                       r->args->output, cli_number(report, "parameters"),
                       cJSON_GetArraySize(weights), cli_number(report, "seconds"));
    cJSON_Delete(report);
}

/* ---- The run ---- */

static bool is_among(const char *path, const char *const *others, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (others[i] && (cli_is_same_file(path, others[i]) || cli_argument_reads(others[i], path)))
            return true;
    return false;
}

/* Only the output may be a file that the run has another use for, and only if that is the model. */
static tn_status check_paths(const run *r, tn_error *err) {
    const cli_args *args = r->args;
    const char *const written[] = {args->output, r->checkpoint, args->plot};
    const char *const targets[] = {args->y, args->validation_y, args->labels};
    for (size_t i = 0; i < LENGTH(written); i++) {
        const char *path = written[i];
        if (path && strcasecmp(path, OS_NULL_FILE) != 0 &&
            (is_among(path, written, i) || is_among(path, targets, LENGTH(targets)) ||
             is_among(path, (const char *const *)args->x.items, args->x.count) ||
             is_among(path, (const char *const *)args->validation_x.items,
                      args->validation_x.count) ||
             (i > 0 && cli_is_same_file(path, r->model->file))))
            return cli_fail(err, "%s: the run would write over one of its own files", path);
    }
    return TN_OK;
}

static tn_status prepare(run *r, tn_error *err) {
    const cli_args *args = r->args;
    const tn_compile_options compile = cli_compile_options(r->model->session);
    tn_train_options options = options_from(args);
    options.compile = &compile;
    TRY(check_paths(r, err));
    TRY(cli_context(err, tn_trainer_create(r->model->model, &options, &r->trainer, err), "%s",
                    r->model->path));
    TRY(cli_load_training_data(r->model, &r->data, err));
    TRY(cli_guard_start(&r->guard, r->model->session->runtime, r->trainer,
                        &r->data.training.examples, cli_is_same_file(args->output, r->model->file),
                        err));
    if (args->resume && r->checkpoint && cli_exists(r->checkpoint))
        TRY(tn_trainer_restore(r->trainer, r->checkpoint, err));
    else if (args->resume)
        cli_complain("there is no checkpoint yet, so the run starts from the beginning");
    if (args->plot)
        TRY(cli_make_parent_folder(args->plot, err));
    if (args->checkpoint)
        TRY(cli_make_parent_folder(args->checkpoint, err));
    return cli_make_parent_folder(args->output, err);
}

static tn_status fit_and_save(run *r, tn_error *err) {
    const cli_args *args = r->args;
    os_catch_interrupt(note_interrupt);
    r->start = r->last_checkpoint = r->last_drawn = cli_clock();
    const tn_examples *validation =
        r->data.validation.targets ? &r->data.validation.examples : NULL;
    tn_status status =
        tn_trainer_fit(r->trainer, &r->data.training.examples, validation, 0, after_step, r, err);
    erase_bar(r);
    /* The trainer's last good weights may be poor ones, so they replace nothing. */
    const bool keeps_last_good = status == TN_ERROR_DIVERGED && !cli_exists(args->output);
    if (status == TN_OK)
        status = cli_guard_check(&r->guard, r->trainer, err);
    if (status != TN_OK && status != TN_ERROR_DIVERGED)
        return status;
    if (status == TN_OK || keeps_last_good)
        TRY(tn_trainer_save(r->trainer, args->output, err));
    else
        cli_context(err, status, "%s was not written", args->output);
    if (args->plot)
        TRY(cli_plot_training(r->trainer, args->plot, err));
    if (status == TN_OK)
        report_run(r);
    return status;
}

static tn_status train(cli_model *model, tn_error *err) {
    const cli_args *args = model->session->args;
    run r = {args, model, .draws_bar = os_is_terminal(stderr)};
    if (args->checkpoint)
        r.checkpoint = cli_format("%s", args->checkpoint);
    else if (!os_is_device(args->output))
        r.checkpoint = cli_format("%s.checkpoint", args->output);
    tn_status status = prepare(&r, err);
    if (status == TN_OK)
        status = fit_and_save(&r, err);
    tn_trainer_release(r.trainer);
    cli_guard_clear(&r.guard);
    cli_training_data_clear(&r.data);
    free(r.checkpoint);
    return status;
}

tn_status cli_train(const cli_args *args, tn_error *err) {
    options_from(args);
    if (!args->x.count || !args->output)
        cli_wrong_call("train needs --x DATA and -o OUT");
    if (args->validation_y && !args->validation_x.count)
        cli_wrong_call("--val-y needs --val-x");
    if (args->weights.count && (args->last || args->biases_only))
        cli_wrong_call("--weights does not go with --last or --biases-only");
    return cli_with_model(args, train, err);
}
