/* The environment. The interface promises one for the process: whoever creates it first sets it up,
 * and an allocator that is registered through one handle is seen through all. */
#include "compat.h"

#include <stdio.h>

struct OrtThreadingOptions {
    uint32_t threads;
};

struct OrtEnv {
    pthread_mutex_t lock;
    size_t references;
    ort_defaults defaults;
};

static OrtEnv process_env = {PTHREAD_MUTEX_INITIALIZER};

void ort_logger_name(ort_logger *logger, const char *id) {
    snprintf(logger->id, sizeof logger->id, "%s", id ? id : "");
}

OrtStatus *ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(OrtLoggingFunction log, void *context,
                                                             OrtLoggingLevel severity,
                                                             const char *id,
                                                             const OrtThreadingOptions *threading,
                                                             OrtEnv **out) {
    OrtEnv *env = *out = &process_env;
    pthread_mutex_lock(&env->lock);
    if (env->references++ == 0) {
        env->defaults =
            (ort_defaults){{log, context, (int)severity}, threading ? threading->threads : 0};
        ort_logger_name(&env->defaults.logger, id);
    }
    pthread_mutex_unlock(&env->lock);
    return NULL;
}

OrtStatus *ort_CreateEnv(OrtLoggingLevel severity, const char *id, OrtEnv **out) {
    return ort_CreateEnvWithGlobalThreadPools(severity, id, NULL, out);
}

OrtStatus *ort_CreateEnvWithCustomLogger(OrtLoggingFunction log, void *context,
                                         OrtLoggingLevel severity, const char *id, OrtEnv **out) {
    return ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(log, context, severity, id, NULL, out);
}

OrtStatus *ort_CreateEnvWithGlobalThreadPools(OrtLoggingLevel severity, const char *id,
                                              const OrtThreadingOptions *threading, OrtEnv **out) {
    return ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(NULL, NULL, severity, id, threading,
                                                             out);
}

OrtStatus *ort_CreateEnvWithOptions(const OrtEnvCreationOptions *options, OrtEnv **out) {
    if (!options)
        return ort_fail(ORT_INVALID_ARGUMENT, "the environment's options are NULL");
    return ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(
        options->log, options->log_context, (OrtLoggingLevel)options->severity, options->log_id,
        options->threading, out);
}

void ort_ReleaseEnv(OrtEnv *env) {
    if (!env)
        return;
    pthread_mutex_lock(&env->lock);
    if (env->references && --env->references == 0)
        env->defaults = (ort_defaults){0};
    pthread_mutex_unlock(&env->lock);
}

ort_defaults ort_env_defaults(const OrtEnv *env) {
    pthread_mutex_lock(&process_env.lock);
    const ort_defaults defaults = env ? env->defaults : (ort_defaults){0};
    pthread_mutex_unlock(&process_env.lock);
    return defaults;
}

OrtStatus *ort_UpdateEnvWithCustomLogLevel(OrtEnv *env, OrtLoggingLevel severity) {
    pthread_mutex_lock(&env->lock);
    env->defaults.logger.severity = (int)severity;
    pthread_mutex_unlock(&env->lock);
    return NULL;
}

/* ---- Threads ---- */

OrtStatus *ort_CreateThreadingOptions(OrtThreadingOptions **out) {
    return ort_made(*out = calloc(1, sizeof **out));
}

void ort_ReleaseThreadingOptions(OrtThreadingOptions *options) {
    free(options);
}

OrtStatus *ort_SetGlobalIntraOpNumThreads(OrtThreadingOptions *options, int threads) {
    options->threads = threads > 0 ? (uint32_t)threads : 0;
    return NULL;
}

/* ---- The registered allocator ---- */

/* With NULL, unregisters. */
static OrtStatus *set_allocator(OrtEnv *env, const OrtMemoryInfo *info, OrtAllocator *allocator) {
    if (!env || !info || info->device_type != OrtMemoryInfoDeviceType_CPU)
        return ort_fail(ORT_INVALID_ARGUMENT, "only the CPU's memory can have an allocator");
    pthread_mutex_lock(&env->lock);
    const bool had_one = env->defaults.allocator != NULL;
    env->defaults.allocator = allocator;
    pthread_mutex_unlock(&env->lock);
    return allocator || had_one ? NULL
                                : ort_fail(ORT_INVALID_ARGUMENT, "no allocator is registered");
}

OrtStatus *ort_RegisterAllocator(OrtEnv *env, OrtAllocator *allocator) {
    if (!allocator)
        return ort_fail(ORT_INVALID_ARGUMENT, "the allocator is NULL");
    return set_allocator(env, allocator->Info(allocator), ort_lasting_allocator(allocator));
}

OrtStatus *ort_UnregisterAllocator(OrtEnv *env, const OrtMemoryInfo *info) {
    return set_allocator(env, info, NULL);
}

OrtStatus *ort_CreateAndRegisterAllocator(OrtEnv *env, const OrtMemoryInfo *info,
                                          const OrtArenaCfg *settings) {
    (void)settings;
    return set_allocator(env, info, ort_default_allocator());
}

OrtStatus *ort_CreateAndRegisterAllocatorV2(OrtEnv *env, const char *provider,
                                            const OrtMemoryInfo *info, const OrtArenaCfg *settings,
                                            const char *const *keys, const char *const *values,
                                            size_t count) {
    ORT_TRY(ort_SessionOptionsAppendExecutionProvider(NULL, provider, keys, values, count));
    return ort_CreateAndRegisterAllocator(env, info, settings);
}

OrtStatus *ort_GetSharedAllocator(OrtEnv *env, const OrtMemoryInfo *info, OrtAllocator **out) {
    OrtAllocator *registered = ort_env_defaults(env).allocator;
    *out = NULL;
    if (info->device_type == OrtMemoryInfoDeviceType_CPU)
        *out = registered ? registered : ort_default_allocator();
    return NULL;
}
