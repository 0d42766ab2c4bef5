/* Files and folders. Errors name the path. */
#ifndef TENON_CLI_FILES_H
#define TENON_CLI_FILES_H

#include "support.h"

#include <stdio.h>

bool cli_exists(const char *path);
bool cli_is_folder(const char *path);
bool cli_is_regular_file(const char *path);
bool cli_is_same_file(const char *a, const char *b);

/* `extension` includes its dot. Letter case is ignored. */
bool cli_has_extension(const char *path, const char *extension);

/* "folder/name", on the heap. */
char *cli_path(const char *folder, const char *name);

/* Adds the path of each entry that is not hidden, sorted with numbers in numeric order. */
tn_status cli_list_folder(const char *folder, cli_strings *paths, tn_error *err);

/* Adds `path` and everything under it for which `wanted` holds. Follows links, but not in loops. */
tn_status cli_find(const char *path, bool (*wanted)(const char *path), cli_strings *found,
                   tn_error *err);

/* The contents are on the heap, with a terminator after them. */
tn_status cli_read_file(const char *path, char **contents, size_t *size, tn_error *err);
tn_status cli_read_stream(FILE *file, char **contents, size_t *size, tn_error *err);

/* Collects a file's contents, which tn_save_bytes then writes whole. Either call ends it. */
typedef os_memory_stream cli_draft;

void cli_draft_open(cli_draft *draft);
tn_status cli_draft_save(cli_draft *draft, const char *path, tn_error *err);
void cli_draft_discard(cli_draft *draft);

/* Makes the folders above it too. */
tn_status cli_make_folder(const char *path, tn_error *err);

/* Makes the folder that a file is to go in. */
tn_status cli_make_parent_folder(const char *file, tn_error *err);

#endif
