#include "base/error.h"

#include "base/text.h"

/* Writes from `start` on, and marks a message that was cut short. */
static void write_message(tn_error *err, size_t start, const char *format, va_list args) {
    const size_t room = sizeof err->message - start;
    if (tn_vformat(err->message + start, room, format, args) >= room)
        memset(err->message + sizeof err->message - sizeof "...", '.', sizeof "..." - 1);
}

tn_status tn_vfail(tn_error *err, tn_status code, const char *format, va_list args) {
    if (err) {
        err->code = code;
        write_message(err, 0, format, args);
    }
    return code;
}

tn_status tn_fail(tn_error *err, tn_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tn_vfail(err, code, format, args);
    va_end(args);
    return code;
}

void tn_error_append(tn_error *err, const char *format, ...) {
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    write_message(err, strlen(err->message), format, args);
    va_end(args);
}

tn_status tn_context(tn_error *err, tn_status status, const char *format, ...) {
    if (status == TN_OK || !err)
        return status;
    const size_t longest_context = sizeof err->message / 3;
    const size_t separator = sizeof ": " - 1;
    va_list args;
    va_start(args, format);
    size_t length = tn_vformat(NULL, 0, format, args);
    va_end(args);
    length = length < longest_context ? length : longest_context;

    err->code = status;
    err->message[sizeof err->message - 1] = '\0';
    const size_t kept = strlen(err->message);
    if (length + separator + kept >= sizeof err->message)
        return status; /* the cause, at the end, matters more than the context */
    memmove(err->message + length + separator, err->message, kept);
    err->message[length + separator + kept] = '\0';
    va_start(args, format);
    tn_vformat(err->message, length + 1, format, args);
    va_end(args);
    memcpy(err->message + length, ": ", separator);
    return status;
}
