/* MediaPipe's .task files: archives of models, and of further bundles. A path goes on into one as
 * into a folder. */
#include "base/error.h"
#include "base/text.h"
#include "formats/formats.h"
#include "formats/tflite/archive.h"

enum {
    DEEPEST_BUNDLE = 4,
    MOST_ENTRIES = 4096
};

typedef struct search {
    const char *wanted;                             /* empty for any */
    void (*visit)(void *context, const char *name); /* optional */
    void *context;
    tn_bytes found;
    size_t models, entries;
    char names[512];
    size_t length;
} search;

static bool names_a_bundle(const char *name, size_t length) {
    static const char extension[] = ".task";
    const size_t size = strlen(extension);
    bool matches = length >= size && name[length - size] == '.';
    for (size_t i = 1; matches && i < size; i++)
        matches = (name[length - size + i] | ('a' - 'A')) == extension[i];
    return matches;
}

static void search_bundle(search *s, tn_bytes bundle, const char *folder, int depth) {
    tn_archive archive = tn_archive_open(bundle);
    for (tn_bytes name, contents;
         s->entries++ < MOST_ENTRIES && tn_archive_next(&archive, &name, &contents);) {
        const bool is_bundle = names_a_bundle(name.data, name.size);
        char path[256];
        tn_format(path, sizeof path, "%s%.*s%s", folder, (int)name.size, (const char *)name.data,
                  is_bundle ? "/" : "");
        if (is_bundle && depth < DEEPEST_BUNDLE)
            search_bundle(s, contents, path, depth + 1);
        /* Bundles of language models give them no extension. */
        if (contents.size < 8 || memcmp((const char *)contents.data + 4, "TFL3", 4) != 0)
            continue;
        if (s->length < sizeof s->names)
            s->length += tn_format(s->names + s->length, sizeof s->names - s->length, "%s%s",
                                   s->models ? ", " : "", path);
        s->models++;
        if (s->visit)
            s->visit(s->context, path);
        if (!s->wanted[0] || strcmp(s->wanted, path) == 0)
            s->found = contents;
    }
}

size_t tn_bundle_path_length(const char *path) {
    char bundle[TN_PATH_ROOM];
    for (size_t length = 1; path[length - 1]; length++)
        if ((tn_is_separator(path[length]) || path[length] == '\0') &&
            names_a_bundle(path, length) &&
            tn_format(bundle, sizeof bundle, "%.*s", (int)length, path) < sizeof bundle &&
            !tn_is_folder(bundle))
            return length;
    return 0;
}

tn_status tn_bundle_list(const char *path, void (*visit)(void *context, const char *name),
                         void *context, tn_error *err) {
    tn_mapping bundle;
    TN_TRY(tn_map_file(path, &bundle, err));
    if (!tn_tflite_recognize(bundle))
        search_bundle(&(search){"", visit, context}, (tn_bytes){bundle.data, bundle.size}, "", 0);
    tn_unmap_file(&bundle);
    return TN_OK;
}

static tn_status choose_model(tn_mapping bundle, const char *wanted, tn_bytes *model,
                              tn_error *err) {
    search s = {wanted};
    *model = (tn_bytes){bundle.data, bundle.size};
    if (!wanted[0] && tn_tflite_recognize(bundle))
        return TN_OK;
    search_bundle(&s, *model, "", 0);
    *model = s.found;
    if (s.models == 0)
        return tn_fail(err, TN_ERROR_FORMAT, "is no bundle of uncompressed TFLite models");
    if (!wanted[0] && s.models > 1)
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "is a bundle; add a slash and the name of one of its models: %s", s.names);
    return s.found.data ? TN_OK
                        : tn_fail(err, TN_ERROR_ARGUMENT,
                                  "the bundle has no such model, but only: %s", s.names);
}

tn_status tn_bundle_read(tn_model *model, const char *path, tn_bytes *bytes, tn_error *err) {
    const size_t length = tn_bundle_path_length(path);
    const char *file = tn_arena_string(&model->arena, path, length, err);
    tn_mapping bundle;
    if (!file)
        return TN_ERROR_MEMORY;
    TN_TRY(tn_map_file(file, &bundle, err));
    tn_status status =
        choose_model(bundle, path + length + tn_is_separator(path[length]), bytes, err);
    if (status == TN_OK &&
        !(bytes->data = tn_arena_copy(&model->arena, bytes->data, bytes->size, err)))
        status = TN_ERROR_MEMORY;
    tn_unmap_file(&bundle);
    return status;
}
