#include "base/error.h"
#include "formats/formats.h"

bool tn_onnx_recognize(tn_mapping bytes) {
    (void)bytes;
    return false;
}

tn_status tn_onnx_import(tn_model *model, tn_error *err) {
    (void)model;
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "not built yet");
}

tn_status tn_onnx_read_tensor(tn_runtime *runtime, tn_mapping bytes, tn_kind kind,
                              tn_tensor **tensor, tn_error *err) {
    (void)runtime, (void)bytes, (void)kind, (void)tensor;
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "not built yet");
}
