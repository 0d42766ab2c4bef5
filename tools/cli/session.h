/* The steps that most commands share: open a runtime and backends, load a model, compile it. */
#ifndef TENON_CLI_SESSION_H
#define TENON_CLI_SESSION_H

#include "options.h"

#include <cJSON.h>

typedef struct cli_session {
    const cli_args *args;
    tn_runtime *runtime;
    tn_backend **backends; /* one for each -b */
    size_t backend_count;
} cli_session;

/* Close the session even if this fails. */
tn_status cli_session_open(cli_session *session, const cli_args *args, tn_error *err);
void cli_session_close(cli_session *session);

typedef struct cli_input {
    const char *name;
    tn_type type;      /* as the model declares it, but for --shape */
    tn_tensor *tensor; /* its contents, once it has been given some */
    struct {
        const tn_model_entry *mean, *std, *sample_rate, *channels, *keys;
    } described;                         /* by the model's metadata; NULL where that is silent */
    uint32_t sample_rate, recorded_rate; /* 0 unless it holds a recording */
    size_t table_rows; /* 0 unless it holds a table, with a row along its first axis */
    bool allows_gaps;  /* the model knows what to do with NaN, for a missing number */
    bool takes_rows;   /* to train on, along its first axis */
    bool was_warned;   /* of its pixels' range */
} cli_input;

/* A metadata entry's keys of a map, as a list of strings to delete. NULL unless the entry, which
 * may be NULL, has one for each column of the shape. */
cJSON *cli_map_keys(const tn_model_entry *entry, const tn_shape *shape);

typedef struct cli_model {
    const cli_session *session;
    const char *path; /* as it was given */
    char *file;       /* that, or the model within a test case */
    tn_model *model;
    const tn_graph *graph;         /* the main one, or that of --signature */
    const tn_signature *signature; /* NULL without --signature */
    cli_input *inputs;
    size_t input_count;
    tn_executable *executable;
} cli_model;

/* `path` is a model, or the folder of a test case. Close the model even if this fails. */
tn_status cli_model_open(cli_model *model, const cli_session *session, const char *path,
                         tn_error *err);
void cli_model_close(cli_model *model);

/* Opens a session and the command's one model, calls `work`, and closes them. */
tn_status cli_with_model(const cli_args *args, tn_status (*work)(cli_model *, tn_error *),
                         tn_error *err);

const char *cli_output_name(const cli_model *model, size_t index);

/* The entry such as "input.0.mean", if the model has it and the main graph is in use. */
const tn_model_entry *cli_port_metadata(const cli_model *model, const char *side, size_t index,
                                        const char *fact);

/* Finds an input by its name in the graph or in a signature, or by its position. */
tn_status cli_find_input(const cli_model *model, const char *name, size_t length, cli_input **input,
                         tn_error *err);

/* What the command line asks for, for the caller to add to. */
tn_compile_options cli_compile_options(const cli_session *session);

/* Sets `executable`, compiled for the shapes of the inputs' contents and holding a copy of them.
 * `options` may be NULL. */
tn_status cli_model_compile(cli_model *model, const tn_compile_options *options, tn_error *err);

#endif
