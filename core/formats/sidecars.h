/* Saving a model's file together with its sidecars: the files beside it that it refers to by name.
 * The promises of base/save.h hold for the set as a whole. */
#ifndef TENON_FORMATS_SIDECARS_H
#define TENON_FORMATS_SIDECARS_H

#include "graph/model.h"

typedef struct tn_sidecar {
    const char *extension; /* such as ".safetensors" */
    tn_pieces contents;
} tn_sidecar;

typedef struct tn_file_set {
    const tn_sidecar *sidecars;
    size_t sidecar_count;
    const char *own_extension; /* the main file's, to leave out of the sidecars' names; or NULL */
    /* Gives the main file's contents for these names of the sidecars. They must last until the next
     * call, or the end of the save. */
    tn_status (*spell)(void *context, const char *const *names, tn_pieces *contents, tn_error *err);
    void *context;
} tn_file_set;

/* A sidecar is named after the main file. A file of that name is replaced only if it belongs to the
 * model that is being replaced. Otherwise the sidecar gets a number: "model.2.safetensors". */
tn_status tn_write_file_set(const tn_model *model, const char *path, const tn_file_set *set,
                            tn_error *err);

#endif
