/* Several files cannot be replaced at once, so a set takes four steps, and is whole after each:
 *
 *   1. The new sidecars get interim names, which the old main file does not use.
 *   2. A main file that refers to those replaces the old one. From here on the set is the new one.
 *   3. The sidecars get their lasting names too, in the place of the old ones.
 *   4. A main file that refers to those replaces the interim one, and the interim names go.
 *
 * A process may die with the set on its interim names. So there are two of those to choose from,
 * and a main file that uses one owns the lasting name too. */
#include "formats/sidecars.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/save.h"
#include "base/text.h"
#include "graph/files.h"

enum {
    MOST_NUMBERS = 100
};

static const char *const interim_endings[] = {".saving-a", ".saving-b"};

typedef struct place {
    const char *lasting;
    const char *interims[2]; /* the first is the one that this save uses */
} place;

typedef struct saving {
    const tn_model *model;
    const tn_file_set *set;
    const char *path;
    tn_arena arena;
    tn_model *earlier;         /* what is at `path` now; NULL if that is no model */
    char target[TN_PATH_ROOM]; /* where `path` leads */
    place *places;             /* by sidecar */
    size_t placed;             /* those with interim names that are to be removed at the end */
    tn_draft draft, main;
    tn_turn turn;
} saving;

/* ---- Choosing the names ---- */

static const char *name_in(const char *path) {
    return path + tn_folder_length(path);
}

/* The first `length` bytes of `start`, and two more texts. */
static const char *join(saving *s, const char *start, size_t length, const char *middle,
                        const char *end, tn_error *err) {
    const size_t middle_length = strlen(middle), end_length = strlen(end);
    char *text = tn_arena_alloc(&s->arena, length + middle_length + end_length + 1, 1, err);
    if (!text)
        return NULL;
    memcpy(text, start, length);
    memcpy(text + length, middle, middle_length + 1);
    memcpy(text + length + middle_length, end, end_length + 1);
    return text;
}

/* NULL unless the model, which may be NULL too, took weights from the file at this path. */
static const tn_model_file *sidecar_at(const tn_model *model, const char *path) {
    return tn_model_file_at(model, 1, path);
}

/* Whether replacing the file would lose only the earlier model's weights. The model that is being
 * saved may have come from another main file that shares them. */
static bool is_earlier_sidecar(const saving *s, const place *p) {
    const tn_model *source = s->model;
    while (source->original)
        source = source->original;
    if (sidecar_at(source, p->lasting) &&
        !(source->files[0].path && tn_is_same_file(source->files[0].path, s->path)))
        return false;
    const tn_model_file *file = sidecar_at(s->earlier, p->lasting);
    return file ? !file->holds_more
                : sidecar_at(s->earlier, p->interims[0]) || sidecar_at(s->earlier, p->interims[1]);
}

/* The paths for a sidecar that is named after `main_path`, and lies beside that. Its interim names
 * are beside the main file itself, so that they serve through a link and without. */
static tn_status name_place(saving *s, const char *main_path, const char *extension,
                            unsigned number, place *p, tn_error *err) {
    const char *dot = strrchr(name_in(main_path), '.'), *own = s->set->own_extension;
    const size_t stem = dot && own && tn_equal_ignoring_case(dot, own) ? (size_t)(dot - main_path)
                                                                       : strlen(main_path);
    char numeral[16] = "";
    if (number > 1)
        tn_format(numeral, sizeof numeral, ".%u", number);
    p->lasting = join(s, main_path, stem, numeral, extension, err);
    for (size_t i = 0; i < TN_LENGTH(p->interims); i++)
        if (!p->lasting || !(p->interims[i] = join(s, s->target, tn_folder_length(s->target),
                                                   name_in(p->lasting), interim_endings[i], err)))
            return TN_ERROR_MEMORY;
    return TN_OK;
}

/* A loader looks beside a link to the main file first, so no other file may be in the way there. */
static tn_status is_usable(saving *s, const place *p, bool reuses, bool *usable, tn_error *err) {
    const char *nearest = join(s, s->path, tn_folder_length(s->path), name_in(p->lasting), "", err);
    if (!nearest)
        return TN_ERROR_MEMORY;
    *usable = tn_path_is_taken(p->lasting) == reuses && (!reuses || is_earlier_sidecar(s, p)) &&
              (!tn_path_is_taken(nearest) || tn_is_same_file(nearest, p->lasting));
    return TN_OK;
}

static tn_status choose_place(saving *s, const char *extension, place *p, tn_error *err) {
    const struct {
        const char *main_path;
        bool reuses;
    } ways[] = {{s->path, true}, {s->target, true}, {s->target, false}};
    for (size_t w = s->earlier ? 0 : TN_LENGTH(ways) - 1; w < TN_LENGTH(ways); w++) {
        for (unsigned number = 1; number <= MOST_NUMBERS; number++) {
            bool usable;
            TN_TRY(name_place(s, ways[w].main_path, extension, number, p, err));
            TN_TRY(is_usable(s, p, ways[w].reuses, &usable, err));
            if (usable && !ways[w].reuses && number > 1)
                tn_log(s->model->runtime, TN_LOG_WARNING,
                       "the weights go to %s, since their usual name is another file's",
                       p->lasting);
            if (usable)
                return tn_context(err, tn_check_writable(p->lasting, err), "%s", p->lasting);
        }
    }
    return tn_fail(err, TN_ERROR_IO, "other files have every name for its %s file", extension);
}

/* A free name, or else the one that the earlier main file does not use. */
static void choose_interim(const saving *s, place *p) {
    const char *first = p->interims[0], *second = p->interims[1];
    if (tn_path_is_taken(first) && (!tn_path_is_taken(second) || sidecar_at(s->earlier, first)))
        *p = (place){p->lasting, {second, first}};
}

/* ---- The four steps ---- */

static tn_status draft_main(saving *s, tn_draft *draft, bool interim, tn_error *err) {
    const char **names = tn_arena_alloc(&s->arena, s->set->sidecar_count, sizeof *names, err);
    tn_pieces contents;
    if (!names)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < s->set->sidecar_count; i++)
        names[i] = name_in(interim ? s->places[i].interims[0] : s->places[i].lasting);
    TN_TRY(s->set->spell(s->set->context, names, &contents, err));
    tn_draft_close(draft);
    return tn_draft_write(draft, s->target, NULL, contents, err);
}

static tn_status take_interim_name(saving *s, size_t index, tn_error *err) {
    place *p = &s->places[index];
    const char *like = tn_path_is_taken(p->lasting) ? p->lasting : s->target;
    tn_draft_close(&s->draft);
    TN_TRY(tn_draft_write(&s->draft, p->interims[0], like, s->set->sidecars[index].contents, err));
    if (index == 0)
        tn_turn_begin(&s->turn, s->target);
    choose_interim(s, p);
    TN_TRY(tn_draft_publish_as(&s->draft, p->interims[0], err));
    s->placed++;
    return TN_OK;
}

/* A file system without hard links gets the contents a second time. */
static tn_status take_lasting_names(saving *s, tn_error *err) {
    for (size_t i = 0; i < s->set->sidecar_count; i++) {
        const place *p = &s->places[i];
        tn_draft_close(&s->draft);
        if (tn_draft_link(&s->draft, p->lasting, p->interims[0], NULL) != TN_OK) {
            tn_draft_close(&s->draft);
            TN_TRY(tn_draft_write(&s->draft, p->lasting, p->interims[0],
                                  s->set->sidecars[i].contents, err));
        }
        TN_TRY(tn_draft_publish(&s->draft, err));
    }
    return tn_draft_publish(&s->main, err);
}

static tn_status replace_set(saving *s, tn_error *err) {
    const size_t count = s->set->sidecar_count;
    TN_TRY(draft_main(s, &s->main, false, err));
    for (size_t i = 0; i < count; i++)
        TN_TRY(tn_context(err, take_interim_name(s, i, err), "%s", s->places[i].lasting));
    TN_TRY(draft_main(s, &s->draft, true, err));
    TN_TRY(tn_draft_publish(&s->draft, err));

    tn_error problem;
    if (take_lasting_names(s, &problem) != TN_OK) {
        tn_log(s->model->runtime, TN_LOG_WARNING, "%s is saved, but its weights stay in %s: %s",
               s->path, s->places[0].interims[0], problem.message);
        s->placed = 0;
    }
    for (size_t i = 0; i < count; i++)
        tn_remove_file(s->places[i].interims[1]);
    return TN_OK;
}

static tn_status save_set(saving *s, tn_error *err) {
    const size_t count = s->set->sidecar_count;
    bool is_stream;
    tn_error unwanted;
    TN_TRY(tn_find_target(s->path, s->target, &is_stream, err));
    if (strcmp(s->target, TN_NULL_FILE) == 0)
        return TN_OK;
    if (is_stream)
        return tn_fail(err, TN_ERROR_IO, "is not a regular file, so no weights can go beside it");
    if (tn_model_load_mapped(s->model->runtime, s->path, &s->earlier, &unwanted) == TN_ERROR_MEMORY)
        return tn_fail(err, TN_ERROR_MEMORY, "out of memory for the model that is there");
    /* Only its paths are needed, and some systems replace no file that is mapped. */
    for (size_t i = 0; s->earlier && i < s->earlier->file_count; i++)
        if (s->earlier->files[i].mapped)
            tn_unmap_file(&s->earlier->files[i].bytes);
    if (!(s->places = tn_arena_alloc(&s->arena, count, sizeof *s->places, err)))
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        TN_TRY(choose_place(s, s->set->sidecars[i].extension, &s->places[i], err));
    return replace_set(s, err);
}

tn_status tn_write_file_set(const tn_model *model, const char *path, const tn_file_set *set,
                            tn_error *err) {
    if (sidecar_at(model, path))
        return tn_fail(err, TN_ERROR_ARGUMENT, "%s: this file holds the model's weights", path);
    if (set->sidecar_count == 0) {
        tn_pieces contents;
        TN_TRY(set->spell(set->context, NULL, &contents, err));
        return tn_write_file(path, contents, err);
    }
    saving *s = tn_alloc(model->heap, 1, sizeof *s, err);
    if (!s)
        return TN_ERROR_MEMORY;
    *s = (saving){model, set, path, {model->heap}, .draft = {.file = -1}, .main = {.file = -1}};
    const tn_status status = save_set(s, err);
    for (size_t i = 0; i < s->placed; i++)
        tn_remove_file(s->places[i].interims[0]);
    tn_draft_close(&s->draft);
    tn_draft_close(&s->main);
    tn_turn_end(&s->turn);
    tn_model_release(s->earlier);
    tn_arena_clear(&s->arena);
    tn_free(model->heap, s);
    return tn_context(err, status, "%s", path);
}
