/* Trains the f32 weights of an ordinary model, and writes it back in the format that it came in.
 * A trainer works on its own copy of the weights: the model stays as it is. */
#ifndef TENON_TRAIN_H
#define TENON_TRAIN_H

#include "tenon/executable.h"

TN_BEGIN_DECLS

typedef struct tn_trainer tn_trainer;

/* Classes lie along the axis of the model's final softmax. Without one they are its last layer's
 * channels, or else the output's last axis, unless only another axis fits the labels. */
typedef enum tn_loss {
    TN_LOSS_DEFAULT = 0, /* by how the model ends, and by the first targets; see docs/training.md */
    TN_LOSS_MSE = 1,
    TN_LOSS_MAE = 2,
    TN_LOSS_CROSS_ENTROPY = 3,
    TN_LOSS_SPARSE_CROSS_ENTROPY = 4, /* the targets are the classes' indices */
    TN_LOSS_BINARY_CROSS_ENTROPY = 5,
} tn_loss;

/* What a cross-entropy takes the model's output for. */
typedef enum tn_scores {
    TN_SCORES_DEFAULT = 0, /* probabilities if a softmax or a sigmoid made it, or else logits */
    TN_SCORES_PROBABILITIES = 1,
    TN_SCORES_LOGITS = 2,
} tn_scores;

typedef enum tn_optimizer {
    TN_OPTIMIZER_DEFAULT = 0, /* Adam */
    TN_OPTIMIZER_SGD = 1,
    TN_OPTIMIZER_ADAM = 2,
    TN_OPTIMIZER_ADAMW = 3,
} tn_optimizer;

/* Options that have a default other than 0, as bits of `given`. */
enum {
    TN_GIVEN_LEARNING_RATE = 1,
    TN_GIVEN_WEIGHT_DECAY = 2,
    TN_GIVEN_BETA1 = 4,
    TN_GIVEN_BETA2 = 8,
    TN_GIVEN_EPSILON = 16,
};

/* A field left at 0 takes the value in the model's CIRCLE_TRAINING metadata, or else its default,
 * unless `given` says that the 0 is meant. */
typedef struct tn_train_options {
    size_t size;
    const tn_compile_options *compile; /* backends, threads, signature and so on; may be NULL */
    size_t output;                     /* the index of the output that the loss is taken of */
    tn_loss loss;
    tn_scores scores;

    tn_optimizer optimizer;
    double learning_rate; /* default: 0.01 for SGD, otherwise 0.001 */
    double momentum;      /* SGD's */
    double weight_decay;  /* default: 0.01 for AdamW, otherwise none */
    double beta1, beta2;  /* default: 0.9 and 0.999 */
    double epsilon;       /* default: 1e-8 */
    double clip_norm;     /* the most that the length of all the gradients together may be */

    /* What trains: every layer's weights and biases, unless these narrow it. `weights` names any
     * f32 constants instead, with '*' for any run of characters. */
    const char *const *weights;
    size_t weight_count;
    uint32_t last_layers; /* counting only those with weights */
    bool biases_only;

    uint32_t batch_size; /* default: 32 */
    uint32_t epochs;     /* default: 1 */
    uint64_t seed;       /* of the shuffle */
    bool no_shuffle;

    uint64_t given; /* TN_GIVEN_ bits: these options are taken as they are, even if they are 0 */
} tn_train_options;

/* `options` may be NULL, and is copied. */
TN_API tn_status tn_trainer_create(const tn_model *model, const tn_train_options *options,
                                   tn_trainer **trainer, tn_error *err);
TN_API void tn_trainer_release(tn_trainer *trainer);

/* The options in force, with the defaults filled in. `compile` and `weights` are NULL. */
TN_API const tn_train_options *tn_trainer_options(const tn_trainer *trainer);

/* For schedules: applies from the next step on. */
TN_API tn_status tn_trainer_set_learning_rate(tn_trainer *trainer, double rate, tn_error *err);

/* ---- Steps ---- */

/* Any number of rows, along the first axis of each tensor. Numbers are converted to the type that
 * the model takes. Wrong shapes and labels are refused before anything changes. */
typedef struct tn_examples {
    const tn_tensor *const *inputs; /* one for each of the model's */
    size_t input_count;
    const tn_tensor *targets;
} tn_examples;

/* Means over the rows. */
typedef struct tn_metrics {
    uint64_t rows;
    double loss, accuracy, mse, mae;
} tn_metrics;

/* Updates the weights once, taking all the rows as one batch. `metrics`, which may be NULL in each
 * of these, is from before the update. If the loss or a gradient is not finite, fails with
 * TN_ERROR_DIVERGED and keeps the last good weights. */
TN_API tn_status tn_trainer_step(tn_trainer *trainer, const tn_examples *batch, tn_metrics *metrics,
                                 tn_error *err);

/* Finds the gradients as a step would, and updates nothing. */
TN_API tn_status tn_trainer_differentiate(tn_trainer *trainer, const tn_examples *batch,
                                          tn_metrics *metrics, tn_error *err);

TN_API tn_status tn_trainer_evaluate(tn_trainer *trainer, const tn_examples *examples,
                                     tn_metrics *metrics, tn_error *err);

/* A tensor that trains, in the layout of the model's file. */
typedef struct tn_weight {
    const char *name;
    tn_shape shape;
    const float *values;
    const float *gradient; /* of the latest batch's loss, before clipping and decay */
} tn_weight;

/* NULL beyond the last. A weight and its arrays last as long as the trainer. */
TN_API const tn_weight *tn_trainer_weight(const tn_trainer *trainer, size_t index);

/* ---- Epochs ---- */

typedef struct tn_progress {
    uint64_t steps;     /* the updates so far */
    uint64_t epochs;    /* that are complete */
    tn_metrics current; /* over the rows of the epoch under way; none between epochs */
} tn_progress;

typedef struct tn_epoch {
    tn_metrics training;   /* each row as it was before its update */
    tn_metrics validation; /* after the epoch; no rows if there were none */
} tn_epoch;

/* Called after each batch. It may evaluate, checkpoint, save, and set the learning rate. Anything
 * but TN_OK ends the fit with that status, and the message in err->message. */
typedef tn_status tn_progress_fn(void *context, tn_trainer *trainer, tn_error *err);

/* Goes on from the trainer's place in the data until `epochs` are complete, counting earlier ones.
 * 0 means those of the options. `validation` and `report` may be NULL. */
TN_API tn_status tn_trainer_fit(tn_trainer *trainer, const tn_examples *training,
                                const tn_examples *validation, uint32_t epochs,
                                tn_progress_fn *report, void *context, tn_error *err);

TN_API const tn_progress *tn_trainer_progress(const tn_trainer *trainer);

/* A complete epoch; NULL beyond the last. It lasts until the trainer next fits or restores. */
TN_API const tn_epoch *tn_trainer_epoch(const tn_trainer *trainer, size_t index);

/* ---- Files ----
 * They are written with the promises of tn_save_bytes. */

/* Writes the weights, the optimizer's state, the progress and the epochs, as safetensors. */
TN_API tn_status tn_trainer_checkpoint(const tn_trainer *trainer, const char *path, tn_error *err);

/* Changes nothing if the file is damaged, or is of another model, optimizer or set of weights. The
 * model may also be one that was saved with the checkpoint's weights. */
TN_API tn_status tn_trainer_restore(tn_trainer *trainer, const char *path, tn_error *err);

/* Writes the model with its present weights: in its file's format, or JSON if it was built. */
TN_API tn_status tn_trainer_save(const tn_trainer *trainer, const char *path, tn_error *err);

TN_END_DECLS

#endif
