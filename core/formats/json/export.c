#include "base/error.h"
#include "formats/formats.h"

tn_status tn_model_save(const tn_model *model, const char *path, tn_error *err) {
    (void)model, (void)path;
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "not built yet");
}
