/* A session's options. Those that only tune ONNX Runtime are inert entries of the table. */
#include "compat.h"

#include <inttypes.h>
#include <stdio.h>

const OrtSessionOptions ort_default_options = {
    .logger.severity = -1,
    .has_memory_pattern = true,
    .optimization = ORT_ENABLE_ALL,
};

static OrtStatus *copy_contents(OrtSessionOptions *to, const OrtSessionOptions *from) {
    if (from->optimized_path)
        ORT_TRY(ort_made(to->optimized_path = strdup(from->optimized_path)));
    ORT_TRY(ort_parts_add_all(&to->parts, from->parts, NULL));
    ORT_TRY(ort_pairs_put_all(&to->config, &from->config));
    return ort_pairs_put_all(&to->dimensions, &from->dimensions);
}

OrtStatus *ort_CloneSessionOptions(const OrtSessionOptions *options, OrtSessionOptions **out) {
    OrtSessionOptions *made = malloc(sizeof *made);
    ORT_TRY(ort_made(made));
    *made = *options;
    made->optimized_path = NULL;
    made->parts = NULL;
    made->config = made->dimensions = (OrtKeyValuePairs){0};
    OrtStatus *status = copy_contents(made, options);
    if (status)
        ort_ReleaseSessionOptions(made);
    *out = status ? NULL : made;
    return status;
}

OrtStatus *ort_CreateSessionOptions(OrtSessionOptions **out) {
    return ort_CloneSessionOptions(&ort_default_options, out);
}

void ort_ReleaseSessionOptions(OrtSessionOptions *options) {
    if (!options)
        return;
    free(options->optimized_path);
    ort_pairs_clear(&options->config);
    ort_pairs_clear(&options->dimensions);
    ort_parts_release(options->parts);
    free(options);
}

OrtStatus *ort_SetOptimizedModelFilePath(OrtSessionOptions *options, const os_char *path) {
    free(options->optimized_path);
    options->optimized_path = NULL;
    return path && path[0] ? ort_made(options->optimized_path = os_to_utf8(path)) : NULL;
}

OrtStatus *ort_SetSessionGraphOptimizationLevel(OrtSessionOptions *options,
                                                GraphOptimizationLevel level) {
    if (level > ORT_ENABLE_LAYOUT && level != ORT_ENABLE_ALL)
        return ort_fail(ORT_INVALID_ARGUMENT, "%d is not a level of optimization", (int)level);
    options->optimization = level;
    return NULL;
}

OrtStatus *ort_SetIntraOpNumThreads(OrtSessionOptions *options, int threads) {
    options->threads = threads > 0 ? (uint32_t)threads : 0;
    return NULL;
}

OrtStatus *ort_DisablePerSessionThreads(OrtSessionOptions *options) {
    options->uses_env_threads = true;
    return NULL;
}

OrtStatus *ort_SetSessionExecutionMode(OrtSessionOptions *options, ExecutionMode mode) {
    options->mode = mode;
    return NULL;
}

OrtStatus *ort_GetSessionExecutionMode(const OrtSessionOptions *options, ExecutionMode *out) {
    *out = options->mode;
    return NULL;
}

OrtStatus *ort_EnableMemPattern(OrtSessionOptions *options) {
    options->has_memory_pattern = true;
    return NULL;
}

OrtStatus *ort_DisableMemPattern(OrtSessionOptions *options) {
    options->has_memory_pattern = false;
    return NULL;
}

OrtStatus *ort_GetMemPatternEnabled(const OrtSessionOptions *options, int *out) {
    *out = options->has_memory_pattern;
    return NULL;
}

OrtStatus *ort_SessionOptionsSetLoadCancellationFlag(OrtSessionOptions *options, bool cancel) {
    atomic_store(&options->is_load_cancelled, cancel);
    return NULL;
}

OrtStatus *ort_AddFreeDimensionOverrideByName(OrtSessionOptions *options, const char *name,
                                              int64_t size) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, size);
    return ort_pairs_put(&options->dimensions, name, text);
}

/* ---- Logging ---- */

OrtStatus *ort_SetSessionLogId(OrtSessionOptions *options, const char *id) {
    ort_logger_name(&options->logger, id);
    return NULL;
}

OrtStatus *ort_SetSessionLogSeverityLevel(OrtSessionOptions *options, int severity) {
    options->logger.severity = severity;
    return NULL;
}

OrtStatus *ort_SetUserLoggingFunction(OrtSessionOptions *options, OrtLoggingFunction log,
                                      void *context) {
    options->logger.function = log;
    options->logger.context = context;
    return NULL;
}

/* ---- Configuration entries ---- */

OrtStatus *ort_AddSessionConfigEntry(OrtSessionOptions *options, const char *key,
                                     const char *value) {
    return ort_pairs_put(&options->config, key, value);
}

OrtStatus *ort_HasSessionConfigEntry(const OrtSessionOptions *options, const char *key, int *out) {
    *out = ort_GetKeyValue(&options->config, key) != NULL;
    return NULL;
}

OrtStatus *ort_GetSessionConfigEntry(const OrtSessionOptions *options, const char *key, char *out,
                                     size_t *size) {
    const char *value = ort_GetKeyValue(&options->config, key);
    if (!value)
        return ort_fail(ORT_INVALID_ARGUMENT, "there is no entry \"%s\"", key ? key : "");
    const size_t room = *size;
    *size = strlen(value) + 1;
    if (out && room < *size)
        return ort_fail(ORT_INVALID_ARGUMENT, "\"%s\" needs %zu bytes, not %zu", key, *size, room);
    if (out)
        memcpy(out, value, *size);
    return NULL;
}

OrtStatus *ort_GetSessionOptionsConfigEntries(const OrtSessionOptions *options,
                                              OrtKeyValuePairs **out) {
    OrtKeyValuePairs *made;
    ort_CreateKeyValuePairs(&made);
    ORT_TRY(ort_made(made));
    OrtStatus *status = ort_pairs_put_all(made, &options->config);
    if (status)
        ort_ReleaseKeyValuePairs(made);
    *out = status ? NULL : made;
    return status;
}

bool ort_options_enable(const OrtSessionOptions *options, const char *key) {
    const char *value = ort_GetKeyValue(&options->config, key);
    return value && !strcmp(value, "1");
}

OrtStatus *ort_options_check(const OrtSessionOptions *options) {
    static const char *const refused[] = {
        "session.set_denormal_as_zero",
        "optimization.enable_gelu_approximation",
        "mlas.enable_gemm_fastmath_arm64_bfloat16",
    };
    for (size_t i = 0; i < ORT_LENGTH(refused); i++)
        if (ort_options_enable(options, refused[i]))
            return ort_fail(ORT_NOT_IMPLEMENTED,
                            "\"%s\" changes results, and Tenon has no such setting", refused[i]);
    if (ort_options_enable(options, "session.disable_cpu_ep_fallback"))
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "\"session.disable_cpu_ep_fallback\" leaves no provider to run on");
    if (options->optimized_path && options->parts)
        return ort_fail(ORT_NOT_IMPLEMENTED,
                        "Tenon cannot write an optimized model with the weights that were added");
    return NULL;
}
