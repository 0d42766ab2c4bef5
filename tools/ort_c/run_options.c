/* A run's options, through which any thread can end the runs that use them. */
#include "compat.h"

typedef struct active_run {
    tn_executable *executable;
    bool is_cancelled;
    struct active_run *next;
} active_run;

struct OrtRunOptions {
    int verbosity, severity;
    char *tag;
    OrtKeyValuePairs config;
    pthread_mutex_t lock; /* over the rest */
    bool terminates;
    active_run *runs;
};

OrtStatus *ort_CreateRunOptions(OrtRunOptions **out) {
    ORT_TRY(ort_made(*out = calloc(1, sizeof **out)));
    (*out)->severity = -1;
    pthread_mutex_init(&(*out)->lock, NULL);
    return NULL;
}

void ort_ReleaseRunOptions(OrtRunOptions *options) {
    if (!options)
        return;
    pthread_mutex_destroy(&options->lock);
    ort_pairs_clear(&options->config);
    free(options->tag);
    free(options);
}

OrtStatus *ort_RunOptionsSetRunLogVerbosityLevel(OrtRunOptions *options, int level) {
    options->verbosity = level;
    return NULL;
}

OrtStatus *ort_RunOptionsGetRunLogVerbosityLevel(const OrtRunOptions *options, int *out) {
    *out = options->verbosity;
    return NULL;
}

OrtStatus *ort_RunOptionsSetRunLogSeverityLevel(OrtRunOptions *options, int level) {
    options->severity = level;
    return NULL;
}

OrtStatus *ort_RunOptionsGetRunLogSeverityLevel(const OrtRunOptions *options, int *out) {
    *out = options->severity;
    return NULL;
}

OrtStatus *ort_RunOptionsSetRunTag(OrtRunOptions *options, const char *tag) {
    char *copy = strdup(tag ? tag : "");
    ORT_TRY(ort_made(copy));
    free(options->tag);
    options->tag = copy;
    return NULL;
}

OrtStatus *ort_RunOptionsGetRunTag(const OrtRunOptions *options, const char **out) {
    *out = options->tag ? options->tag : "";
    return NULL;
}

OrtStatus *ort_AddRunConfigEntry(OrtRunOptions *options, const char *key, const char *value) {
    return ort_pairs_put(&options->config, key, value);
}

const char *ort_GetRunConfigEntry(const OrtRunOptions *options, const char *key) {
    return ort_GetKeyValue(&options->config, key);
}

/* ---- Terminating ---- */

static void cancel_once(active_run *run) {
    if (!run->is_cancelled)
        tn_executable_cancel(run->executable);
    run->is_cancelled = true;
}

OrtStatus *ort_RunOptionsSetTerminate(OrtRunOptions *options) {
    pthread_mutex_lock(&options->lock);
    options->terminates = true;
    for (active_run *run = options->runs; run; run = run->next)
        cancel_once(run);
    pthread_mutex_unlock(&options->lock);
    return NULL;
}

OrtStatus *ort_RunOptionsUnsetTerminate(OrtRunOptions *options) {
    pthread_mutex_lock(&options->lock);
    options->terminates = false;
    pthread_mutex_unlock(&options->lock);
    return NULL;
}

static void enter(OrtRunOptions *options, active_run *run) {
    pthread_mutex_lock(&options->lock);
    run->next = options->runs;
    options->runs = run;
    if (options->terminates)
        cancel_once(run);
    pthread_mutex_unlock(&options->lock);
}

static void leave(OrtRunOptions *options, const active_run *run) {
    pthread_mutex_lock(&options->lock);
    active_run **place = &options->runs;
    while (*place != run)
        place = &(*place)->next;
    *place = run->next;
    pthread_mutex_unlock(&options->lock);
}

OrtStatus *ort_run_terminably(const OrtRunOptions *options, tn_executable *executable) {
    active_run run = {executable};
    tn_error err;
    if (options)
        enter((OrtRunOptions *)options, &run);
    const tn_status status = tn_executable_run(executable, &err);
    if (options)
        leave((OrtRunOptions *)options, &run);
    if (status == TN_ERROR_CANCELLED)
        return ort_fail(ORT_FAIL, "the run was ended, as the terminate flag is set");
    if (run.is_cancelled) /* too late for this run: spend it, or it would end another's */
        tn_executable_run(executable, NULL);
    return ort_status(status, &err);
}
