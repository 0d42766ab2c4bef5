/* A file of data, of any kind, and how it becomes a model's inputs. */
#ifndef TENON_CLI_DATA_SOURCE_H
#define TENON_CLI_DATA_SOURCE_H

#include "data/table.h"
#include "session.h"

#include <stdio.h>

/* Indexes of an archive's arrays, or of a table's columns. */
typedef struct cli_parts {
    size_t *items;
    size_t count;
} cli_parts;

void cli_parts_add(cli_parts *parts, size_t part);
void cli_parts_remove(cli_parts *parts, size_t part);

typedef struct cli_source {
    const cli_session *session;
    char *path;
    FILE *file;   /* can seek */
    bool is_copy; /* of what came through a pipe */
    const struct cli_file_kind *kind;
    cli_table table;   /* no rows, unless this is one */
    cli_strings names; /* of the parts; none if the file has no parts */
    cli_parts offered; /* those that are still to be read */
    bool is_chosen;    /* the user listed them */
} cli_source;

/* `text` is FILE or FILE:PART,... and "-" is standard input. Errors name the file. Close the source
 * even if this fails. */
tn_status cli_source_open(cli_source *source, const cli_session *session, const char *text,
                          tn_error *err);
void cli_source_close(cli_source *source);

/* The length of FILE in such a text; 0 if there is no such file. */
size_t cli_source_path_length(const char *text);

/* Whether a file in a folder of examples is one, by its name. */
bool cli_is_media_file(const char *path);

/* Sets `input->tensor` from these parts, or from the whole of a file that has none. */
tn_status cli_source_read(const cli_source *source, const cli_parts *parts, cli_input *input,
                          tn_error *err);

/* ---- parts.c ---- */

/* The first offered part with a name like this; SIZE_MAX if there is none. */
size_t cli_find_part(const cli_source *source, const char *name);

/* Adds the parts that a list gives by name, by number from 1, or by a range of numbers. */
tn_status cli_parse_parts(const cli_source *source, const char *list, cli_parts *parts,
                          tn_error *err);

/* The first few names, for a message. */
cli_text cli_parts_text(const cli_source *source, const cli_parts *parts);

/* Gives the offered parts to the inputs that they are named after, or else the whole source to the
 * first input that is still empty. If `only` is not NULL, no other input is considered. */
tn_status cli_source_fill(cli_source *source, cli_model *model, cli_input *only, tn_error *err);

/* ---- columns.c ---- */

/* Leaves out the columns that the input has no place for, unless the user chose them. */
tn_status cli_read_columns(const cli_source *source, const cli_parts *columns, cli_input *input,
                           tn_error *err);

/* Takes the column of row numbers that pandas and R write, and any blank ones, off offer. */
void cli_withdraw_padding(cli_source *source);

/* ---- zip.c ---- */

/* The names of a .npz file's arrays. */
tn_status cli_list_archive(FILE *file, cli_strings *names, tn_error *err);
tn_status cli_load_from_archive(FILE *file, const char *name, tn_runtime *runtime,
                                tn_tensor **tensor, tn_error *err);

#endif
