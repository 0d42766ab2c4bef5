/* What a trainer is made of.
 *
 * The weights, their gradients and the optimizer's state are flat arrays with one layout. The loss
 * and its gradients come from an objective: an ordinary model, generated from the user's and
 * compiled for a fixed number of rows, whose variables point into the array of weights. A batch
 * takes as many runs of it as it needs, and their gradients are added up. */
#ifndef TENON_TRAIN_TRAINER_H
#define TENON_TRAIN_TRAINER_H

#include "base/error.h"
#include "ops/emit.h"
#include "tenon/tensor.h"
#include "tenon/train.h"

typedef struct tn_trained {
    tn_weight shown;
    const void *original; /* the constant's bytes in the model */
    size_t offset, count; /* within the flat arrays */
} tn_trained;

/* Its inputs are the model's, the targets, and each row's share of the loss. Its outputs are: */
enum {
    TN_OBJECTIVE_LOSSES,     /* of each row */
    TN_OBJECTIVE_PREDICTION, /* the model's output */
    TN_OBJECTIVE_GRADIENTS,  /* and on: one for each weight, if it has gradients */
};

typedef struct tn_objective {
    tn_executable *executable; /* NULL until it is needed */
    uint64_t weights_seen;     /* the trainer's `weights_version` at its last run */
} tn_objective;

/* What a model's last steps make of its output. */
typedef enum tn_ending {
    TN_ENDING_OPEN,        /* any numbers */
    TN_ENDING_SIGMOID,     /* probabilities, each on its own */
    TN_ENDING_SOFTMAX,     /* probabilities that the classes share */
    TN_ENDING_LOG_SOFTMAX, /* the logarithms of those */
} tn_ending;

/* Each position of an output has `count` scores, which are `stride` elements apart. */
typedef struct tn_class_axis {
    size_t count, stride;
} tn_class_axis;

/* The index of a position's first score. */
static inline size_t tn_first_class(tn_class_axis classes, size_t position) {
    return position / classes.stride * classes.stride * classes.count + position % classes.stride;
}

/* How the rows of the data meet the model. */
typedef struct tn_sizing {
    tn_shape *inputs;  /* the model's for `least_rows` rows, then as many spare ones */
    size_t least_rows; /* 0 until the shapes are known */
    bool may_resize;   /* their first axes hold the rows, and might hold more */
    size_t rows;       /* in a run; 0 until that has been chosen */
    tn_shape output;   /* of one row */
    tn_class_axis classes;
    tn_ending ending;
    bool gives_logits;
} tn_sizing;

struct tn_trainer {
    tn_model *model;
    const tn_graph *graph;
    tn_heap *heap;
    tn_arena arena;
    tn_train_options options;
    tn_compile_options compile; /* with its own copies of the lists */
    tn_shape *declared;         /* the inputs' shapes, which may be partial */
    bool sums_losses;           /* over a batch, rather than taking their mean */

    tn_trained *weights;
    size_t weight_count;
    size_t length; /* of each flat array */
    float *values, *gradients;
    float *earlier_values; /* from before the latest update */
    float *moments[2];     /* the optimizer's; NULL if it needs none */
    bool has_earlier_values;
    uint64_t weights_version;

    tn_sizing sizing;
    bool has_had_targets;
    int32_t class_axis_from_end; /* 1 for the last; 0 unless the first targets chose one */
    tn_objective with_gradients, without_gradients;

    tn_progress progress;
    uint64_t epoch_rows; /* in all of the epoch under way */
    tn_epoch *epochs;
};

/* In all of these `err` must not be NULL. */

/* ---- options.c ---- */

/* What a model's metadata adds to the options. */
typedef struct tn_file_choices {
    const void *layers; /* i32 indices of the file's nodes that train; all if there are none */
    size_t layer_count;
    bool sums_losses;
} tn_file_choices;

/* Checks the options, and fills in their defaults. */
tn_status tn_complete_options(const tn_model *model, tn_train_options *options,
                              tn_file_choices *choices, tn_error *err);

/* ---- roles.c ---- */

/* What a constant is to the network. */
typedef struct tn_role {
    uint32_t layer; /* counted from 1; 0 if it is no weight and no bias */
    int32_t source_index;
    bool is_bias;
    bool is_statistic; /* a norm's stored mean or variance, whatever else it is */
} tn_role;

bool tn_can_train(const tn_model *model, const tn_value *constant);

/* Fills a role for each value of the trainer's graph, by id, and counts the layers. */
tn_status tn_find_roles(const tn_trainer *t, tn_role *roles, uint32_t *layer_count, tn_error *err);

/* ---- weights.c ---- */

/* Chooses what trains, and makes `values` and `gradients`. */
tn_status tn_choose_weights(tn_trainer *t, const tn_file_choices *choices, tn_error *err);

/* The weight whose bytes these are; NULL if there is none. */
const tn_trained *tn_weight_of(const tn_trainer *t, const tn_value *value);

/* A flat array of zeros, on the heap. */
tn_status tn_make_flat_array(tn_trainer *t, float **array, tn_error *err);

/* ---- sizing.c ---- */

/* Makes the sizing fit these inputs, dropping objectives that no longer do. With NULL, takes the
 * shapes that the model declares, if they tell enough. */
tn_status tn_size_for(tn_trainer *t, const tn_examples *examples, tn_error *err);

/* Whether they are equal but for dimensions of 1. */
bool tn_shapes_alike(const tn_shape *a, const tn_shape *b);

/* The places in a row of the output that have a score for each class. */
static inline size_t tn_position_count(const tn_sizing *sizing) {
    return (size_t)tn_shape_count(&sizing->output) / sizing->classes.count;
}

static inline tn_shape tn_row_shape(const tn_shape *rows) {
    tn_shape row = {rows->rank - 1};
    for (int32_t axis = 0; axis < row.rank; axis++)
        row.dims[axis] = rows->dims[axis + 1];
    return row;
}

/* ---- objective.c ---- */

/* The model for `rows` rows: simplified, with its weights as variables and one output. */
tn_status tn_forward_model(const tn_trainer *t, size_t rows, tn_model **forward, tn_error *err);

/* Compiles a model that started as that. */
tn_status tn_objective_compile(const tn_trainer *t, const tn_model *model, tn_objective *objective,
                               tn_error *err);

/* Makes one of the trainer's two objectives, if it has not been made. */
tn_status tn_objective_provide(tn_trainer *t, tn_objective *objective, tn_error *err);

tn_status tn_objective_run(const tn_trainer *t, tn_objective *objective, tn_error *err);
void tn_objective_clear(tn_objective *objective);

/* ---- ending.c ---- */

/* Also gives the likeliest place of the classes in a row of the output. */
tn_ending tn_find_ending(const tn_value *output, const tn_shape *row, tn_class_axis *classes);

/* An axis of -1 gives one class, and stands for classes that are no axis of the shape. */
tn_class_axis tn_classes_along(const tn_shape *shape, int32_t axis);
int32_t tn_axis_of_classes(const tn_shape *shape, tn_class_axis classes);

/* ---- targets.c ---- */

/* For a trainer that is sized. Changes nothing if it fails. */
tn_status tn_accept_targets(tn_trainer *t, const tn_tensor *targets, tn_error *err);

/* ---- loss.c ---- */

/* Adds the input for the targets, and gives the loss of each row. */
tn_value *tn_emit_losses(const tn_trainer *t, tn_emitter *e, tn_value *output);

/* ---- examples.c ---- */

/* Some rows of the examples. */
typedef struct tn_batch {
    const tn_examples *examples;
    const size_t *order; /* of all the rows; NULL for their own */
    size_t first, count;
} tn_batch;

/* Sizes the trainer for the examples and checks them. Gives all their rows. */
tn_status tn_accept_examples(tn_trainer *t, const tn_examples *examples, tn_batch *all,
                             tn_error *err);

/* Sets an objective's inputs to as many rows as it takes, from the batch's row `start` on. */
void tn_feed_rows(const tn_trainer *t, tn_executable *objective, const tn_batch *batch,
                  size_t start);

/* ---- metrics.c ---- */

/* Those of the first `rows` rows of an objective that has run. */
tn_metrics tn_measure_rows(const tn_trainer *t, tn_executable *objective, size_t rows);

void tn_metrics_merge(tn_metrics *total, const tn_metrics *part);

/* ---- optimizer.c ---- */

tn_status tn_optimizer_start(tn_trainer *t, tn_error *err);

/* The length of all the gradients together. */
double tn_gradient_norm(const tn_trainer *t);

/* Updates the weights. False, with the weights as they were, if one would not be finite. */
bool tn_optimizer_update(tn_trainer *t, double gradient_norm);

/* ---- save.c ---- */

/* Whether the model is saved by writing the weights over their bytes in a copy of its file. */
bool tn_saves_in_place(const tn_model *model);

/* ---- trainer.c ---- */

/* Takes rows that have been accepted. */
tn_status tn_step_batch(tn_trainer *t, const tn_batch *batch, tn_metrics *metrics, tn_error *err);

#endif
