#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static tn_status system_failure(const char *path, tn_error *err) {
    return cli_fail(err, "%s: %s", path, strerror(errno));
}

bool cli_exists(const char *path) {
    return os_describe_path(path, &(os_file_facts){0});
}

bool cli_is_folder(const char *path) {
    os_file_facts facts;
    return os_describe_path(path, &facts) && facts.is_folder;
}

bool cli_is_regular_file(const char *path) {
    os_file_facts facts;
    return os_describe_path(path, &facts) && facts.is_regular;
}

static bool is_same(const os_file_facts *a, const os_file_facts *b) {
    return a->number != 0 && a->device == b->device && a->number == b->number;
}

bool cli_is_same_file(const char *a, const char *b) {
    os_file_facts first, second;
    return strcmp(a, b) == 0 || (os_describe_path(a, &first) && os_describe_path(b, &second) &&
                                 is_same(&first, &second));
}

bool cli_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

char *cli_path(const char *folder, const char *name) {
    const bool has_slash = *folder && !folder[os_folder_length(folder)];
    return cli_format("%s%s%s", folder, has_slash ? "" : "/", name);
}

/* At the first difference, the longer run of digits comes later: set_9, then set_10. */
static int compare_names(const void *first, const void *second) {
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    for (; *a && *a == *b; a++)
        b++;
    const size_t a_digits = strspn(a, "0123456789"), b_digits = strspn(b, "0123456789");
    return a_digits != b_digits ? (a_digits < b_digits ? -1 : 1) : strcmp(a, b);
}

typedef struct listing {
    const char *folder;
    cli_strings *paths;
} listing;

static void add_entry(void *context, const char *name) {
    const listing *l = context;
    if (name[0] != '.')
        cli_strings_take(l->paths, cli_path(l->folder, name));
}

tn_status cli_list_folder(const char *folder, cli_strings *paths, tn_error *err) {
    if (!os_list_folder(folder, add_entry, &(listing){folder, paths}))
        return system_failure(folder, err);
    if (paths->count > 1)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_names);
    return TN_OK;
}

typedef struct ancestor {
    os_file_facts facts;
    const struct ancestor *parent;
} ancestor;

static tn_status find_under(const char *path, const ancestor *parent,
                            bool (*wanted)(const char *path), cli_strings *found, tn_error *err) {
    ancestor self = {.parent = parent};
    if (!os_describe_path(path, &self.facts)) /* below the top, that is a dangling link */
        return parent ? TN_OK : system_failure(path, err);
    for (; parent; parent = parent->parent)
        if (is_same(&parent->facts, &self.facts))
            return TN_OK;
    if (wanted(path))
        cli_strings_take(found, cli_format("%s", path));
    cli_strings entries = {0};
    tn_status status = self.facts.is_folder ? cli_list_folder(path, &entries, err) : TN_OK;
    for (size_t i = 0; status == TN_OK && i < entries.count; i++)
        status = find_under(entries.items[i], &self, wanted, found, err);
    cli_strings_clear(&entries);
    return status;
}

tn_status cli_find(const char *path, bool (*wanted)(const char *path), cli_strings *found,
                   tn_error *err) {
    return find_under(path, NULL, wanted, found, err);
}

tn_status cli_read_stream(FILE *file, char **contents, size_t *size, tn_error *err) {
    *contents = NULL;
    *size = 0;
    for (size_t capacity = 1 << 16; !*contents || !(feof(file) || ferror(file)); capacity *= 2) {
        *contents = cli_resize(*contents, capacity + 1, 1);
        *size += fread(*contents + *size, 1, capacity - *size, file);
        (*contents)[*size] = '\0';
    }
    if (!ferror(file))
        return TN_OK;
    cli_fail(err, "%s", strerror(errno));
    free(*contents);
    *contents = NULL;
    return TN_ERROR_ARGUMENT;
}

tn_status cli_read_file(const char *path, char **contents, size_t *size, tn_error *err) {
    *contents = NULL;
    *size = 0;
    FILE *file = os_open(path);
    if (!file)
        return system_failure(path, err);
    const tn_status status = cli_read_stream(file, contents, size, err);
    fclose(file);
    return cli_context(err, status, "%s", path);
}

void cli_draft_open(cli_draft *draft) {
    if (!os_memory_stream_open(draft)) {
        cli_complain("no room to collect the output: %s", strerror(errno));
        exit(1);
    }
}

tn_status cli_draft_save(cli_draft *draft, const char *path, tn_error *err) {
    const tn_status status = !os_memory_stream_flush(draft)
                                 ? cli_fail(err, "%s: out of memory", path)
                                 : tn_save_bytes(path, draft->text, draft->size, err);
    cli_draft_discard(draft);
    return status;
}

void cli_draft_discard(cli_draft *draft) {
    fclose(draft->stream);
    free(draft->text);
}

tn_status cli_make_folder(const char *path, tn_error *err) {
    if (!*path || cli_is_folder(path))
        return TN_OK;
    const size_t length = strlen(path), above = os_folder_length(path);
    char *parent = cli_format("%.*s", (int)(above < length ? above : length - 1), path);
    tn_status status = cli_make_folder(parent, err);
    free(parent);
    if (status == TN_OK && !os_make_folder(path)) {
        const int cause = errno;
        if (!cli_is_folder(path))
            status = cli_fail(err, "cannot make a folder: %s: %s", path, strerror(cause));
    }
    return status;
}

tn_status cli_make_parent_folder(const char *file, tn_error *err) {
    char *folder = cli_format("%.*s", (int)os_folder_length(file), file);
    const tn_status status = os_is_device(file) ? TN_OK : cli_make_folder(folder, err);
    free(folder);
    return status;
}
