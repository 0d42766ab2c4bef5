/* Gives a model's inputs their contents, from the user's files or from a seeded generator. */
#ifndef TENON_CLI_INPUTS_H
#define TENON_CLI_INPUTS_H

#include "data/source.h"

/* Loads each -i file, converted to suit its input. If the model is a test case and --shape is not
 * given, the other inputs come from its first data set. */
tn_status cli_load_inputs(cli_model *model, tn_error *err);

/* Makes up the inputs that have no contents yet. Unknown dimensions become 1. */
tn_status cli_generate_inputs(cli_model *model, tn_error *err);

/* Whether `path` is the file in a [NAME=]FILE[:PARTS]. */
bool cli_argument_reads(const char *argument, const char *path);

/* ---- The steps of loading, between which training takes its targets out ---- */

typedef struct cli_input_files {
    cli_source *sources;
    cli_input **named; /* for each source, the input that the user gave it to, or NULL */
    size_t count;
} cli_input_files;

/* Opens each [NAME=]FILE. Close the files even if this fails. */
tn_status cli_open_input_files(cli_input_files *files, const cli_model *model,
                               const cli_strings *arguments, tn_error *err);
void cli_close_input_files(cli_input_files *files);

/* The files with names go first, and the others fill the inputs that are left. */
tn_status cli_fill_inputs(const cli_input_files *files, cli_model *model, tn_error *err);

/* Says at what rate each recording went in. */
void cli_report_sample_rates(const cli_model *model);

#endif
