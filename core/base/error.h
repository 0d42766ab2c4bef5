/* Reporting failures. Throughout the core `err` may be NULL, so pass statuses on, and do not read
 * them back from it. Formats are those of text.h. */
#ifndef TENON_BASE_ERROR_H
#define TENON_BASE_ERROR_H

#include "tenon/base.h"

#include <stdarg.h>

/* Fills `err` and returns `code`. */
tn_status tn_fail(tn_error *err, tn_status code, const char *format, ...) TN_PRINTF(3);
tn_status tn_vfail(tn_error *err, tn_status code, const char *format, va_list args);

/* If `status` is a failure, puts the text and ": " in front of its message. Returns `status`. */
tn_status tn_context(tn_error *err, tn_status status, const char *format, ...) TN_PRINTF(3);

/* Adds to the end of the message, ending in "..." if it does not fit. */
void tn_error_append(tn_error *err, const char *format, ...) TN_PRINTF(2);

#define TN_TRY(call)                                                                               \
    do {                                                                                           \
        const tn_status tried = (call);                                                            \
        if (tried != TN_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

#endif
