/* Options, delegates and error reports. */
#include "compat.h"

#include <stdio.h>
#include <stdlib.h>

/* Every delegate starts with a pointer of its maker's choosing, which tells ours from the rest. */
struct TfLiteDelegate {
    const void *maker;
    int32_t threads;
};

static const char our_mark;

TfLiteStatus compat_report(const compat_reporter *reporter, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (reporter && reporter->function) {
        reporter->function(reporter->user_data, format, args);
    } else {
        fputs("tenon: ", stderr);
        vfprintf(stderr, format, args);
        fputc('\n', stderr);
    }
    va_end(args);
    return kTfLiteError;
}

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void) {
    return calloc(1, sizeof(TfLiteInterpreterOptions));
}

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *from) {
    TfLiteInterpreterOptions *copy = TfLiteInterpreterOptionsCreate();
    if (copy && from)
        *copy = *from;
    return copy;
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options) {
    free(options);
}

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t threads) {
    options->threads = threads;
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options,
                                              TfLiteReporter *reporter, void *user_data) {
    options->reporter = (compat_reporter){reporter, user_data};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options,
                                                        bool enable) {
    options->cancellable = enable;
    return kTfLiteOk;
}

/* The report waits for the interpreter, since the caller may not have set a reporter yet. */
static void ignore(TfLiteInterpreterOptions *options, const char *what, const char *name) {
    const size_t length = strlen(options->ignored);
    snprintf(options->ignored + length, sizeof options->ignored - length, "%s%s%s",
             length ? ", " : "", what, name ? name : "");
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options,
                                         TfLiteDelegate *delegate) {
    if (delegate && delegate->maker == &our_mark)
        options->delegate_threads = delegate->threads;
    else
        ignore(options, "a foreign delegate", NULL);
}

void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions *options, int32_t op,
                                          const void *registration, int32_t min_version,
                                          int32_t max_version) {
    char number[16];
    (void)registration, (void)min_version, (void)max_version;
    snprintf(number, sizeof number, "%d", (int)op);
    ignore(options, "a TfLiteRegistration for builtin operator ", number);
}

void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions *options, const char *name,
                                         const void *registration, int32_t min_version,
                                         int32_t max_version) {
    (void)registration, (void)min_version, (void)max_version;
    ignore(options, "a TfLiteRegistration for ", name);
}

void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions *options,
                                         TfLiteOperator *registration) {
    (void)registration;
    ignore(options, "a TfLiteOperator", NULL);
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable) {
    if (enable)
        ignore(options, "NNAPI", NULL);
}

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void) {
    return (TfLiteXNNPackDelegateOptions){0};
}

TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *options) {
    TfLiteDelegate *delegate = malloc(sizeof *delegate);
    if (delegate)
        *delegate = (TfLiteDelegate){&our_mark, options ? options->num_threads : 0};
    return delegate;
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate *delegate) {
    free(delegate);
}
