#include "compat.h"

#include <stdarg.h>
#include <stdio.h>

static OrtStatus out_of_memory = {ORT_FAIL, "out of memory", .is_static = true};

OrtStatus *ort_out_of_memory(void) {
    return &out_of_memory;
}

OrtStatus *ort_CreateStatus(OrtErrorCode code, const char *message) {
    const char *text = message ? message : "";
    const size_t size = strlen(text) + 1;
    OrtStatus *status = malloc(sizeof *status + size);
    if (!status)
        return &out_of_memory;
    *status = (OrtStatus){code, memcpy(status + 1, text, size)};
    return status;
}

OrtStatus *ort_fail(OrtErrorCode code, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return ort_CreateStatus(code, message);
}

OrtStatus *ort_status(tn_status status, const tn_error *err) {
    static const OrtErrorCode codes[] = {
        [TN_ERROR_ARGUMENT] = ORT_INVALID_ARGUMENT,   [TN_ERROR_IO] = ORT_NO_SUCHFILE,
        [TN_ERROR_FORMAT] = ORT_INVALID_PROTOBUF,     [TN_ERROR_MODEL] = ORT_INVALID_GRAPH,
        [TN_ERROR_UNSUPPORTED] = ORT_NOT_IMPLEMENTED, [TN_ERROR_NOT_FOUND] = ORT_INVALID_ARGUMENT,
    };
    if (status == TN_OK)
        return NULL;
    const bool has_code = status < ORT_LENGTH(codes) && codes[status] != ORT_OK;
    return ort_CreateStatus(has_code ? codes[status] : ORT_FAIL, err->message);
}

OrtErrorCode ort_GetErrorCode(const OrtStatus *status) {
    return status ? status->code : ORT_OK;
}

const char *ort_GetErrorMessage(const OrtStatus *status) {
    return status ? status->message : "";
}

void ort_ReleaseStatus(OrtStatus *status) {
    if (status && !status->is_static)
        free(status);
}
