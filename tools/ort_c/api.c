/* The two exported functions, and the table. */
#include "compat.h"

/* Serves entries of any parameters and of any result that fits a register, as the C calling
 * conventions allow. */
static void *inert(void) {
    return NULL;
}

#define SERVED(result, name, parameters)
#define INERT(name)
#define ABSENT(name)                                                                               \
    static OrtStatus *ort_##name(void) {                                                           \
        return ort_fail(ORT_NOT_IMPLEMENTED, "%s is not implemented in Tenon", #name);             \
    }
#define PROVIDER(name)                                                                             \
    static OrtStatus *ort_##name(void) {                                                           \
        return ort_fail(ORT_FAIL,                                                                  \
                        "%s is not implemented: the execution provider is not enabled in this "    \
                        "build",                                                                   \
                        #name);                                                                    \
    }
#include "entries.def"

static const OrtApi api = {
#define SERVED(result, name, parameters) ort_##name,
#define INERT(name) inert,
#define ABSENT(name) ort_##name,
#define PROVIDER(name) ort_##name,
#include "entries.def"
};

static const OrtApi *get_api(uint32_t version) {
    return version >= 1 && version <= ORT_API_VERSION ? &api : NULL;
}

static const char *get_version(void) {
    return ORT_RELEASE;
}

const OrtApiBase *OrtGetApiBase(void) {
    static const OrtApiBase base = {get_api, get_version};
    return &base;
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options, int use_arena) {
    (void)options, (void)use_arena;
    return NULL;
}

const char *ort_GetBuildInfoString(void) {
    return "Tenon " TN_VERSION ", standing in for ONNX Runtime " ORT_RELEASE;
}

OrtStatus *ort_GetAvailableProviders(char ***names, int *count) {
    static char cpu[] = ORT_CPU_PROVIDER, *providers[] = {cpu};
    *names = providers;
    *count = 1;
    return NULL;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider(OrtSessionOptions *options, const char *name,
                                                     const char *const *keys,
                                                     const char *const *values, size_t count) {
    (void)options, (void)keys, (void)values, (void)count;
    if (name && (!strcmp(name, "CPU") || !strcmp(name, ORT_CPU_PROVIDER)))
        return NULL;
    return ort_fail(ORT_INVALID_ARGUMENT, "%s execution provider is not supported in this build",
                    name ? name : "a nameless");
}
