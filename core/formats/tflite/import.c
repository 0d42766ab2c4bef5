#include "base/error.h"
#include "formats/formats.h"

bool tn_tflite_recognize(tn_mapping bytes) {
    (void)bytes;
    return false;
}

tn_status tn_tflite_import(tn_model *model, tn_error *err) {
    (void)model;
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "not built yet");
}

tn_status tn_nnpackage_model_path(tn_heap *heap, const char *folder, char **path, tn_error *err) {
    (void)heap, (void)folder, (void)path;
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "not built yet");
}
