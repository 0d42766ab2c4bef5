#include "base/error.h"
#include "formats/formats.h"

bool tn_json_recognize(tn_mapping bytes) {
    (void)bytes;
    return false;
}

tn_status tn_json_import(tn_model *model, tn_error *err) {
    (void)model;
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "not built yet");
}
