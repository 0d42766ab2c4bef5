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

/* ---- Further tables. C#'s bindings read them whole as they start, so none may be NULL. ---- */

#define TIMES_4(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define TIMES_256(entry) TIMES_4(TIMES_4(TIMES_4(TIMES_4(entry))))

/* The status is static, since entries that release things are called with no thought of one. */
#define ABSENT_TABLE(name)                                                                         \
    static OrtStatus *refuse_##name(void) {                                                        \
        static OrtStatus status = {ORT_NOT_IMPLEMENTED,                                            \
                                   "Ort" #name " is not implemented in Tenon", .is_static = true}; \
        return &status;                                                                            \
    }                                                                                              \
    const Ort##name *ort_Get##name(void) {                                                         \
        static const Ort##name table = {{TIMES_256(refuse_##name)}};                               \
        return &table;                                                                             \
    }
ABSENT_TABLE(CompileApi)
ABSENT_TABLE(EpApi)
ABSENT_TABLE(InteropApi)
ABSENT_TABLE(ModelEditorApi)
ABSENT_TABLE(ModelPackageApi)
