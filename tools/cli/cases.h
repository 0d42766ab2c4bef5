/* Test cases: a folder with a model, its inputs, and the outputs expected of it.
 *
 *     model.tflite | model.circle | model.onnx | model.ort | model.json
 *     test_data_set_K/input_I.npy, output_I.npy       or .pb
 *     data.json                                       optional: rtol, and atol or a list of them
 */
#ifndef TENON_CLI_CASES_H
#define TENON_CLI_CASES_H

#include "session.h"

/* The path of a case's model, on the heap; NULL if `folder` is not a case. */
char *cli_case_model(const char *folder);
bool cli_is_case(const char *folder);

/* Also true of a folder that has data sets and lacks a model. Running that fails. */
bool cli_looks_like_case(const char *folder);

#define CLI_CASE_MODELS "model.tflite, model.circle, model.onnx, model.ort or model.json"

/* Runs the data sets in numeric order on one executable. Fails at the first that does not match. */
tn_status cli_run_case(const cli_session *session, const char *folder, tn_error *err);

/* Gives the model's inputs that have no contents those of the case's first data set, if any. */
tn_status cli_load_case_inputs(cli_model *model, const char *folder, tn_error *err);

#endif
