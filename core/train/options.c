/* The defaults of tn_train_options: a Circle file's, then ours. */
#include "formats/flatbuffer.h"
#include "train/trainer.h"

#include <math.h>

/* The slots of CIRCLE_TRAINING's root table, and of the tables that it holds. */
enum {
    OPTIMIZER = 1,
    OPTIMIZER_OPTIONS = 3,
    LOSS,
    LOSS_OPTIONS = 6,
    EPOCHS,
    BATCH_SIZE,
    REDUCTION,
    TRAINABLE_OPS
};
enum {
    RATE,
    BETA1,
    BETA2,
    EPSILON
};
enum {
    FROM_LOGITS
};

enum {
    ALL_GIVEN = 2 * TN_GIVEN_EPSILON - 1
};

/* `bit` is the option's in `given`. */
static void fill(const tn_train_options *o, uint64_t bit, double *option, double fallback) {
    *option = *option != 0 || (o->given & bit) ? *option : fallback;
}

static void fill_count(uint32_t *option, int64_t fallback) {
    *option = *option != 0 || fallback < 0 ? *option : (uint32_t)fallback;
}

/* A file's settings for its optimizer, or its loss, do not apply to another. */
static tn_status read_circle(tn_bytes metadata, tn_train_options *o, tn_file_choices *choices,
                             tn_error *err) {
    static const tn_optimizer optimizers[] = {TN_OPTIMIZER_SGD, TN_OPTIMIZER_ADAM};
    static const tn_loss losses[] = {TN_LOSS_SPARSE_CROSS_ENTROPY, TN_LOSS_CROSS_ENTROPY,
                                     TN_LOSS_MSE};
    tn_flat_file file = {metadata.data, metadata.size};
    const tn_flat_table root = tn_flat_root(&file);
    const size_t optimizer = (size_t)tn_flat_integer(root, OPTIMIZER, TN_U8, 0);
    const size_t loss = (size_t)tn_flat_integer(root, LOSS, TN_U8, 0);
    if (optimizer >= TN_LENGTH(optimizers) || loss >= TN_LENGTH(losses))
        return tn_fail(err, TN_ERROR_UNSUPPORTED, "it names an unknown optimizer or loss");

    o->optimizer = o->optimizer ? o->optimizer : optimizers[optimizer];
    if (o->optimizer == optimizers[optimizer]) {
        const tn_flat_table settings = tn_flat_child(root, OPTIMIZER_OPTIONS);
        fill(o, TN_GIVEN_LEARNING_RATE, &o->learning_rate, tn_flat_float(settings, RATE, 0));
        fill(o, TN_GIVEN_BETA1, &o->beta1, tn_flat_float(settings, BETA1, 0));
        fill(o, TN_GIVEN_BETA2, &o->beta2, tn_flat_float(settings, BETA2, 0));
        fill(o, TN_GIVEN_EPSILON, &o->epsilon, tn_flat_float(settings, EPSILON, 0));
    }
    o->loss = o->loss ? o->loss : losses[loss];
    if (o->loss == losses[loss] && !o->scores &&
        tn_flat_integer(tn_flat_child(root, LOSS_OPTIONS), FROM_LOGITS, TN_U8, 0))
        o->scores = TN_SCORES_LOGITS;
    fill_count(&o->epochs, tn_flat_integer(root, EPOCHS, TN_I32, 0));
    fill_count(&o->batch_size, tn_flat_integer(root, BATCH_SIZE, TN_I32, 0));
    const tn_flat_vector layers = tn_flat_list(root, TRAINABLE_OPS, TN_I32);
    *choices = (tn_file_choices){layers.items, layers.count,
                                 tn_flat_integer(root, REDUCTION, TN_U8, 0) == 1};
    return file.damaged ? tn_fail(err, TN_ERROR_FORMAT, "it is damaged") : TN_OK;
}

static tn_status check(const tn_train_options *o, tn_error *err) {
    const struct {
        const char *name;
        double value, limit;
    } amounts[] = {
        {"the learning rate", o->learning_rate, INFINITY},
        {"momentum", o->momentum, 1},
        {"weight decay", o->weight_decay, INFINITY},
        {"beta1", o->beta1, 1},
        {"beta2", o->beta2, 1},
        {"epsilon", o->epsilon, INFINITY},
        {"the clipping norm", o->clip_norm, INFINITY},
    };
    for (size_t i = 0; i < TN_LENGTH(amounts); i++)
        if (!(amounts[i].value >= 0 && amounts[i].value < amounts[i].limit))
            return tn_fail(err, TN_ERROR_ARGUMENT, "%s must be 0 or more and %s, not %g",
                           amounts[i].name, amounts[i].limit == 1 ? "less than 1" : "finite",
                           amounts[i].value);
    if ((unsigned)o->loss > TN_LOSS_BINARY_CROSS_ENTROPY ||
        (unsigned)o->scores > TN_SCORES_LOGITS || (unsigned)o->optimizer > TN_OPTIMIZER_ADAMW)
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "there is no such loss, optimizer or kind of scores");
    if (o->given != ALL_GIVEN)
        return tn_fail(err, TN_ERROR_ARGUMENT, "`given` has a bit that stands for no option");
    if (o->momentum != 0 && o->optimizer != TN_OPTIMIZER_SGD)
        return tn_fail(err, TN_ERROR_ARGUMENT, "only SGD takes momentum");
    if (o->weight_count && (o->last_layers || o->biases_only))
        return tn_fail(err, TN_ERROR_ARGUMENT, "choose what trains by name or by layer, not both");
    return TN_OK;
}

tn_status tn_complete_options(const tn_model *model, tn_train_options *options,
                              tn_file_choices *choices, tn_error *err) {
    *choices = (tn_file_choices){0};
    if (model->training_defaults.size)
        TN_TRY(tn_context(err, read_circle(model->training_defaults, options, choices, err),
                          "the CIRCLE_TRAINING metadata"));
    options->size = sizeof *options;
    options->optimizer = options->optimizer ? options->optimizer : TN_OPTIMIZER_ADAM;
    fill(options, TN_GIVEN_LEARNING_RATE, &options->learning_rate,
         options->optimizer == TN_OPTIMIZER_SGD ? 0.01 : 0.001);
    fill(options, TN_GIVEN_WEIGHT_DECAY, &options->weight_decay,
         options->optimizer == TN_OPTIMIZER_ADAMW ? 0.01 : 0);
    fill(options, TN_GIVEN_BETA1, &options->beta1, 0.9);
    fill(options, TN_GIVEN_BETA2, &options->beta2, 0.999);
    fill(options, TN_GIVEN_EPSILON, &options->epsilon, 1e-8);
    options->given |= ALL_GIVEN;
    fill_count(&options->batch_size, 32);
    fill_count(&options->epochs, 1);
    return check(options, err);
}
