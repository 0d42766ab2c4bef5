#include "base/save.h"

#include "base/error.h"

tn_status tn_write_file(const char *path, tn_pieces contents, tn_error *err) {
    tn_draft draft;
    tn_status status = tn_draft_write(&draft, path, NULL, contents, err);
    if (status == TN_OK)
        status = tn_draft_publish(&draft, err);
    tn_draft_close(&draft);
    return tn_context(err, status, "%s", path);
}

tn_status tn_save_bytes(const char *path, const void *data, size_t size, tn_error *err) {
    if (!path || (size && !data))
        return tn_fail(err, TN_ERROR_ARGUMENT, "tn_save_bytes: an argument is NULL");
    return tn_write_file(path, (tn_pieces){&(tn_bytes){data, size}, 1}, err);
}
