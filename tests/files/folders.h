/* Models in files, for the tests of loading and saving. Names are within the test's folder, and
 * everything returned lasts until the test ends. */
#ifndef TENON_TESTS_FILES_FOLDERS_H
#define TENON_TESTS_FILES_FOLDERS_H

#include "cli/tool.h"
#include "train/training.h"

#define AT(name) test_temporary_path(name)

/* Writes y = x w as ONNX, where w is f32[width,width] and all `weight`. With a `data_name`, w goes
 * to that file beside the model. */
const char *write_product(const char *name, const char *data_name, int width, float weight);

/* A product of width 8 in Tenon's JSON form, saved by the library. */
const char *save_product(const char *name, float weight);

tn_trainer *trainer_at(const char *path);

/* The first element of the output, when all of the input is 1. */
float answer(tn_executable *executable);
float answer_at(const char *path);

/* All the names in a folder, in order, with spaces between. */
const char *listing(const char *folder);

#endif
