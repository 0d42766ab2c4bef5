/* ONNX Runtime's C interface, as far as its callers' compiled code depends on it. Programs include
 * ONNX Runtime's own header, never this one. */
#ifndef TENON_ORT_C_ABI_H
#define TENON_ORT_C_ABI_H

#include "platform/files.h" /* os_char is ONNX Runtime's ORTCHAR_T */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The release that we stand in for. Every earlier table is a prefix of its table. */
#define ORT_API_VERSION 32
#define ORT_RELEASE "1.32.0"

typedef struct OrtAllocator OrtAllocator;
typedef struct OrtArenaCfg OrtArenaCfg;
typedef struct OrtEnv OrtEnv;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtIoBinding OrtIoBinding;
typedef struct OrtKeyValuePairs OrtKeyValuePairs;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtModelMetadata OrtModelMetadata;
typedef struct OrtPrepackedWeightsContainer OrtPrepackedWeightsContainer;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus;
typedef struct OrtSyncStream OrtSyncStream;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtThreadingOptions OrtThreadingOptions;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;

/* Further tables, in which every entry fails. */
typedef struct OrtAbsentApi {
    OrtStatus *(*entries[256])(void); /* more than any of them has */
} OrtCompileApi, OrtEpApi, OrtInteropApi, OrtModelEditorApi, OrtModelPackageApi;

/* Views of a type, which are the type itself here. */
typedef OrtTypeInfo OrtMapTypeInfo, OrtOptionalTypeInfo, OrtSequenceTypeInfo;

typedef enum OrtErrorCode {
    ORT_OK = 0,
    ORT_FAIL = 1,
    ORT_INVALID_ARGUMENT = 2,
    ORT_NO_SUCHFILE = 3,
    ORT_INVALID_PROTOBUF = 7,
    ORT_NOT_IMPLEMENTED = 9,
    ORT_INVALID_GRAPH = 10,
    ORT_MODEL_LOAD_CANCELED = 12,
} OrtErrorCode;

typedef enum ONNXType {
    ONNX_TYPE_UNKNOWN = 0,
    ONNX_TYPE_TENSOR = 1,
    ONNX_TYPE_SEQUENCE = 2,
    ONNX_TYPE_MAP = 3,
    ONNX_TYPE_OPTIONAL = 6,
} ONNXType;

/* The numbers of onnx.proto's TensorProto.DataType. */
typedef unsigned ONNXTensorElementDataType;

typedef enum OrtLoggingLevel {
    ORT_LOGGING_LEVEL_VERBOSE = 0,
    ORT_LOGGING_LEVEL_INFO = 1,
    ORT_LOGGING_LEVEL_WARNING = 2,
} OrtLoggingLevel;

typedef enum GraphOptimizationLevel {
    ORT_DISABLE_ALL = 0,
    ORT_ENABLE_EXTENDED = 2,
    ORT_ENABLE_LAYOUT = 3,
    ORT_ENABLE_ALL = 99,
} GraphOptimizationLevel;

typedef unsigned ExecutionMode;
typedef unsigned OrtDeviceMemoryType;
typedef int OrtMemType;

typedef enum OrtAllocatorType {
    OrtInvalidAllocator = -1,
    OrtDeviceAllocator = 0,
    OrtArenaAllocator = 1,
} OrtAllocatorType;

typedef enum OrtMemoryInfoDeviceType {
    OrtMemoryInfoDeviceType_CPU = 0,
    OrtMemoryInfoDeviceType_GPU = 1,
} OrtMemoryInfoDeviceType;

typedef void (*OrtLoggingFunction)(void *context, OrtLoggingLevel severity, const char *category,
                                   const char *log_id, const char *location, const char *message);
typedef void (*RunAsyncCallbackFn)(void *context, OrtValue **outputs, size_t count,
                                   OrtStatus *status);

/* Callers make these too. Theirs has only the members that its version had. */
struct OrtAllocator {
    uint32_t version;
    void *(*Alloc)(OrtAllocator *allocator, size_t size);
    void (*Free)(OrtAllocator *allocator, void *memory);
    const OrtMemoryInfo *(*Info)(const OrtAllocator *allocator);
    void *(*Reserve)(OrtAllocator *allocator, size_t size);                        /* since 18 */
    OrtStatus *(*GetStats)(const OrtAllocator *allocator, OrtKeyValuePairs **out); /* since 23 */
    void *later[4]; /* optional functions, which may be NULL */
};

typedef struct OrtEnvCreationOptions {
    uint32_t version;
    int32_t severity;
    const char *log_id;
    OrtLoggingFunction log;
    void *log_context;
    const OrtThreadingOptions *threading;
    const OrtKeyValuePairs *config;
} OrtEnvCreationOptions;

typedef struct OrtApi {
#define SERVED(result, name, parameters) result(*name) parameters;
#define INERT(name) void *(*name)(void);
#define ABSENT(name) OrtStatus *(*name)(void);
#define PROVIDER(name) ABSENT(name)
#include "entries.def"
} OrtApi;

typedef struct OrtApiBase {
    const OrtApi *(*GetApi)(uint32_t version);
    const char *(*GetVersionString)(void);
} OrtApiBase;

#define ORT_EXPORT __attribute__((visibility("default")))

ORT_EXPORT const OrtApiBase *OrtGetApiBase(void);
ORT_EXPORT OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options,
                                                                   int use_arena);

#endif
