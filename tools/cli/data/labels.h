/* The names of a model's classes. */
#ifndef TENON_CLI_DATA_LABELS_H
#define TENON_CLI_DATA_LABELS_H

#include "session.h"

#include <cJSON.h>

/* Start one as `{0}`, and clear `names` even if reading fails. */
typedef struct cli_labels {
    cli_strings names;       /* by class; "" for one that has none */
    bool first_may_be_title; /* of a table's only column */
} cli_labels;

/* Reads lines, JSON, YAML, CSV or a label map in protobuf's text form. Errors name the file. */
tn_status cli_read_labels(const char *path, cli_labels *labels, tn_error *err);

/* The labels in the model's metadata, if there are any. `fact` is "labels" or "value_labels". */
void cli_model_labels(const cli_model *model, size_t output, const char *fact, cli_labels *labels);

/* Copies the names for a model with this many classes. It leaves out gaps, a title or a background
 * class, if that makes the count right. */
cli_strings cli_fit_labels(const cli_labels *labels, size_t classes);

/* ---- For the readers of each form ---- */

/* Gives a class its name. */
tn_status cli_set_label(cli_labels *labels, size_t index, const char *name, tn_error *err);

/* What a class's name and its index are called in a record or a header, the best first. */
extern const char *const cli_label_name_keys[], *const cli_label_index_keys[];

/* Finds the labels in a document, which these parsers make of other forms than JSON. */
tn_status cli_labels_from_document(const cJSON *document, cli_labels *labels, tn_error *err);
tn_status cli_parse_yaml(const char *text, cJSON **document, tn_error *err);
tn_status cli_parse_pbtxt(const char *text, cJSON **document, tn_error *err);

#endif
