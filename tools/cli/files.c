#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

static tn_status system_failure(const char *path, tn_error *err) {
    return cli_fail(err, "%s: %s", path, strerror(errno));
}

bool cli_exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0;
}

bool cli_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool cli_is_regular_file(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

bool cli_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

bool cli_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

char *cli_path(const char *folder, const char *name) {
    const bool has_slash = *folder && folder[strlen(folder) - 1] == '/';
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

tn_status cli_list_folder(const char *folder, cli_strings *paths, tn_error *err) {
    DIR *stream = opendir(folder);
    if (!stream)
        return system_failure(folder, err);
    for (const struct dirent *entry = readdir(stream); entry; entry = readdir(stream))
        if (entry->d_name[0] != '.')
            cli_strings_take(paths, cli_path(folder, entry->d_name));
    closedir(stream);
    if (paths->count > 1)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_names);
    return TN_OK;
}

typedef struct ancestor {
    struct stat status;
    const struct ancestor *parent;
} ancestor;

static tn_status find_under(const char *path, const ancestor *parent,
                            bool (*wanted)(const char *path), cli_strings *found, tn_error *err) {
    ancestor self = {.parent = parent};
    if (stat(path, &self.status) != 0) /* below the top, that is a dangling link */
        return parent ? TN_OK : system_failure(path, err);
    for (; parent; parent = parent->parent)
        if (parent->status.st_dev == self.status.st_dev &&
            parent->status.st_ino == self.status.st_ino)
            return TN_OK;
    if (wanted(path))
        cli_strings_take(found, cli_format("%s", path));
    cli_strings entries = {0};
    tn_status status = S_ISDIR(self.status.st_mode) ? cli_list_folder(path, &entries, err) : TN_OK;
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
    FILE *file = fopen(path, "rb");
    if (!file)
        return system_failure(path, err);
    const tn_status status = cli_read_stream(file, contents, size, err);
    fclose(file);
    return cli_context(err, status, "%s", path);
}

void cli_draft_open(cli_draft *draft) {
    *draft = (cli_draft){0};
    if (!(draft->stream = open_memstream(&draft->text, &draft->size))) {
        cli_complain("out of memory");
        exit(1);
    }
}

tn_status cli_draft_save(cli_draft *draft, const char *path, tn_error *err) {
    const tn_status status = fflush(draft->stream) != 0 || ferror(draft->stream)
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
    char *partial = cli_format("%s/", path);
    tn_status status = TN_OK;
    for (char *slash = strchr(partial + 1, '/'); slash && !status; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && !cli_is_folder(partial))
            status = cli_context(err, system_failure(partial, err), "cannot make a folder");
        *slash = '/';
    }
    free(partial);
    return status;
}

tn_status cli_make_parent_folder(const char *file, tn_error *err) {
    char *folder = cli_format("%s", file), *slash = strrchr(folder, '/');
    if (slash)
        slash[1] = '\0';
    const tn_status status = slash ? cli_make_folder(folder, err) : TN_OK;
    free(folder);
    return status;
}
