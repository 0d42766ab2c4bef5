/* Turns the library's warnings into Python's. The library logs without the GIL, and at times with a
 * lock of its own, so a warning waits until the call has returned. */
#include "binding.h"

#include <stdlib.h>

typedef struct warning {
    struct warning *next;
    char message[];
} warning;

static _Thread_local warning *waiting; /* newest first */

void tn_py_log(void *context, tn_log_level level, const char *message) {
    (void)context;
    const size_t size = strlen(message) + 1;
    warning *added = level <= TN_LOG_WARNING ? malloc(sizeof *added + size) : NULL;
    if (!added)
        return;
    added->next = waiting;
    memcpy(added->message, message, size);
    waiting = added;
}

static warning *take_oldest_first(void) {
    warning *taken = NULL;
    for (warning *newest; (newest = waiting); taken = newest) {
        waiting = newest->next;
        newest->next = taken;
    }
    return taken;
}

static bool warn(const char *message) {
    PyObject *function = tn_py_import("tenon._errors", "warn");
    PyObject *result = function ? PyObject_CallFunction(function, "N", tn_py_text(message)) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(result);
    return result != NULL;
}

PyObject *tn_py_with_warnings(PyObject *result) {
    for (warning *first = take_oldest_first(), *next; first; first = next) {
        next = first->next;
        if (result && !warn(first->message))
            Py_CLEAR(result);
        free(first);
    }
    return result;
}
