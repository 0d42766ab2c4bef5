/* What the commands share for language models. */
#ifndef TENON_CLI_LANGUAGE_H
#define TENON_CLI_LANGUAGE_H

#include "report.h"
#include "session.h"
#include "tenon/text.h"

/* A .gguf file, or a folder with a model of one of the three kinds. */
bool cli_is_language_model(const char *path);

tn_language_options cli_language_options(const cli_args *args);

tn_status cli_generator_open(const cli_session *session, const char *path, tn_generator **generator,
                             tn_error *err);

/* The part of bench for language models. `events` gets the trace. */
tn_status cli_bench_language(const cli_session *session, const char *path, cJSON *result,
                             cJSON *events, tn_error *err);

#endif
