/* What the tests of training share. Everything returned here lasts until the test ends. */
#ifndef TENON_TESTS_TRAIN_TRAINING_H
#define TENON_TESTS_TRAIN_TRAINING_H

#include "cli/tool.h"
#include "support/models.h"

const tn_value *named_constant(tn_builder *builder, const char *name, const char *tensor);

/* softmax(relu(x w1 + b1) w2 + b2), from 4 numbers to 3 classes, with the same weights each time.
 */
tn_model *small_classifier(const char *input_type);

/* `options` needs no size. */
tn_status try_trainer(const tn_model *model, const char *backend, tn_train_options options,
                      tn_trainer **trainer);
tn_trainer *make_trainer(const tn_model *model, const char *backend, tn_train_options options);

/* For a model with one input. */
const tn_examples *examples_from(const tn_tensor *x, const tn_tensor *y);
const tn_examples *examples_of(const char *x, const char *y);

/* The names of what trains, separated by spaces. */
const char *weight_names(const tn_trainer *trainer);

/* All the weights, or their gradients, as one vector. */
const tn_tensor *weights_of(const tn_trainer *trainer);
const tn_tensor *gradients_of(const tn_trainer *trainer);

const tn_tensor *load_tensor(const char *path);
tn_model *load_model(const char *path);

void assert_same_bytes(file_bytes a, file_bytes b);

#endif
