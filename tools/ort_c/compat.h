/* What stands behind ONNX Runtime's handles. A function that gives an OrtStatus gives NULL on
 * success. The table's entry NAME is the function ort_NAME. */
#ifndef TENON_ORT_C_COMPAT_H
#define TENON_ORT_C_COMPAT_H

#include "abi.h"
#include "tenon/tenon.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define SERVED(result, name, parameters) result ort_##name parameters;
#define INERT(name)
#define ABSENT(name)
#define PROVIDER(name)
#include "entries.def"

#define ORT_LENGTH(array) (sizeof(array) / sizeof *(array))
#define ORT_CPU_PROVIDER "CPUExecutionProvider"

/* ---- status.c ---- */

struct OrtStatus {
    OrtErrorCode code;
    const char *message;
    bool is_static; /* otherwise the message follows the struct, on the heap */
};

#define ORT_TRY(call)                                                                              \
    do {                                                                                           \
        OrtStatus *const failure = (call);                                                         \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)

#define ORT_NEVER_NULL __attribute__((returns_nonnull))

ORT_NEVER_NULL OrtStatus *ort_fail(OrtErrorCode code, const char *format, ...) TN_PRINTF(2);
ORT_NEVER_NULL OrtStatus *ort_out_of_memory(void);
OrtStatus *ort_status(tn_status status, const tn_error *err);

/* For `return ort_made(*out = malloc(...))`. */
static inline OrtStatus *ort_made(void *memory) {
    return memory ? NULL : ort_out_of_memory();
}

/* A copy of a caller's path, on the heap. NULL stays NULL. */
static inline OrtStatus *ort_to_utf8(const os_char *path, char **copy) {
    *copy = NULL;
    return path ? ort_made(*copy = os_to_utf8(path)) : NULL;
}

/* ---- pairs.c ---- */

/* In the order of adding. It owns the strings. */
struct OrtKeyValuePairs {
    char **keys, **values;
    size_t count;
};

OrtStatus *ort_pairs_put(OrtKeyValuePairs *pairs, const char *key, const char *value);
OrtStatus *ort_pairs_put_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *from);
void ort_pairs_clear(OrtKeyValuePairs *pairs);

/* ---- memory.c ---- */

struct OrtMemoryInfo {
    char name[64];
    OrtAllocatorType allocator_type;
    OrtMemType memory_type;
    OrtMemoryInfoDeviceType device_type;
    OrtDeviceMemoryType device_memory_type;
    uint32_t vendor;
    int id;
};

extern const OrtMemoryInfo ort_cpu_memory;
OrtAllocator *ort_default_allocator(void);

/* One that frees what `allocator` gave, and that outlives it if it is one of ours. */
OrtAllocator *ort_lasting_allocator(OrtAllocator *allocator);

/* Results that the caller frees with its own allocator. */
OrtStatus *ort_give_string(OrtAllocator *allocator, const char *text, char **out);

/* ---- env.c ---- */

typedef struct ort_logger {
    OrtLoggingFunction function; /* if NULL, nothing is logged */
    void *context;
    int severity; /* the least that is passed on; negative if not set */
    char id[128];
} ort_logger;

/* What sessions take from the environment when they are made. */
typedef struct ort_defaults {
    ort_logger logger;
    uint32_t threads;
    OrtAllocator *allocator; /* NULL unless one is registered */
} ort_defaults;

ort_defaults ort_env_defaults(const OrtEnv *env);
void ort_logger_name(ort_logger *logger, const char *id);

/* ---- parts.c ---- */

typedef enum ort_part_kind {
    ORT_PART_MODEL,
    ORT_PART_FILE, /* of external data */
    ORT_PART_INITIALIZER,
    ORT_PART_SHARED_INITIALIZER, /* which the model need not have */
} ort_part_kind;

/* A list of what a program gives in memory for a session to be made of. Files are tensors of u8. */
typedef struct ort_part {
    struct ort_part *next;
    ort_part_kind kind;
    OrtValue *tensor;
    char name[];
} ort_part;

/* These share the contents, unless there is an allocator for copies. */
OrtStatus *ort_parts_add(ort_part **parts, ort_part_kind kind, const char *name,
                         const OrtValue *tensor);
OrtStatus *ort_parts_add_bytes(ort_part **parts, ort_part_kind kind, const char *name,
                               const void *data, size_t size);
OrtStatus *ort_parts_add_all(ort_part **parts, const ort_part *from, OrtAllocator *allocator);
void ort_parts_release(ort_part *parts);

/* The model borrows the session's parts, and has the initializers that are `fed` as inputs. */
OrtStatus *ort_session_load(const OrtSession *session, const char *const *fed, size_t fed_count,
                            tn_model **model);

/* ---- options.c ---- */

struct OrtSessionOptions {
    ort_logger logger;
    uint32_t threads;
    bool uses_env_threads, has_memory_pattern;
    atomic_bool is_load_cancelled;
    GraphOptimizationLevel optimization;
    ExecutionMode mode;
    char *optimized_path;
    OrtKeyValuePairs config;
    OrtKeyValuePairs dimensions; /* sizes in decimal, by the names of free dimensions */
    ort_part *parts;
};

extern const OrtSessionOptions ort_default_options;
bool ort_options_enable(const OrtSessionOptions *options, const char *key);

/* Refuses the settings that change results in a way that Tenon does not follow. */
OrtStatus *ort_options_check(const OrtSessionOptions *options);

/* ---- run_options.c ---- */

/* Runs within reach of RunOptionsSetTerminate. `options` may be NULL. */
OrtStatus *ort_run_terminably(const OrtRunOptions *options, tn_executable *executable);

/* ---- types.c ---- */

struct OrtTensorTypeAndShapeInfo {
    ONNXTensorElementDataType element;
    tn_shape shape;
    char *names[TN_MAX_RANK]; /* of the dimensions; NULL for one that has none */
};

/* optional(seq(tensor)) has those three layers, and then ONNX_TYPE_UNKNOWN. */
struct OrtTypeInfo {
    ONNXType layers[4];
    ONNXTensorElementDataType key; /* of the layer that is a map */
    OrtTensorTypeAndShapeInfo tensor;
};

ONNXTensorElementDataType ort_element_type(tn_dtype dtype);
tn_dtype ort_dtype_named(const char *name);
OrtStatus *ort_read_dtype(ONNXTensorElementDataType element, tn_dtype *dtype);
OrtStatus *ort_read_shape(const int64_t *dims, size_t rank, tn_shape *shape);
OrtStatus *ort_type_copy(const OrtTypeInfo *type, OrtTypeInfo **out);

/* ---- value.c ---- */

/* Each holds the memory of one output that the caller has released, for a later run to fill. */
typedef struct ort_spares {
    atomic_uint references;
    size_t count;
    _Atomic(tn_tensor *) tensors[];
} ort_spares;

void ort_spares_release(ort_spares *spares);

/* A tensor, a sequence or a map; or with ONNX_TYPE_UNKNOWN, an optional that is absent. */
struct OrtValue {
    atomic_uint references;
    ONNXType type;
    tn_dtype dtype; /* of a tensor, or of the tensors in a sequence */
    tn_shape shape;
    void *data; /* for strings, tn_strings whose bytes are from malloc */
    OrtMemoryInfo memory;
    OrtAllocator *allocator; /* frees `data`; NULL if that is the caller's or a result's */
    tn_tensor *result;       /* holds `data`, and goes back to `spares` at `output` */
    ort_spares *spares;
    size_t output;
    OrtValue **items; /* a sequence's; or a map's keys, which ascend, and its values */
    size_t item_count;
};

/* With room for the items, which start as NULL. */
OrtStatus *ort_value_create(ONNXType type, size_t item_count, OrtValue **out);
OrtValue *ort_value_retain(const OrtValue *value);

/* Gives `status`, and if that is a failure releases the value and leaves NULL. */
OrtStatus *ort_value_finish(OrtStatus *status, OrtValue **value);

/* A tensor from the allocator, with a copy of `data` unless that is NULL. */
OrtStatus *ort_tensor_create(OrtAllocator *allocator, tn_dtype dtype, const tn_shape *shape,
                             const void *data, OrtValue **out);
OrtStatus *ort_tensor_check(const OrtValue *value);

/* Both must be tensors, of one type and shape. */
OrtStatus *ort_tensor_assign(OrtValue *to, const OrtValue *from);

static inline size_t ort_tensor_count(const OrtValue *tensor) {
    return (size_t)tn_shape_count(&tensor->shape);
}

static inline size_t ort_tensor_bytes(const OrtValue *tensor) {
    return (size_t)tn_shape_bytes(&tensor->shape, tensor->dtype);
}

/* ---- string_tensors.c ---- */

/* Copies `count` elements of the tensor's type into it, from index `first` on. */
OrtStatus *ort_tensor_write(OrtValue *tensor, size_t first, const void *elements, size_t count);

/* ---- maps.c ---- */

/* Tenon holds maps as rows, with a column for each of the model's keys. */
OrtStatus *ort_keys_parse(const char *json, OrtValue **keys);
OrtStatus *ort_map_create(const OrtValue *keys, const OrtValue *values, OrtValue **out);
OrtStatus *ort_map_to_row(const OrtValue *map, const OrtValue *keys, OrtValue **row);
OrtStatus *ort_maps_from_rows(const tn_tensor *rows, const OrtValue *keys, OrtValue **maps);

/* ---- session.c ---- */

/* An input, an output, or an initializer that may be fed. */
typedef struct ort_port {
    const tn_value *value;
    OrtTypeInfo type; /* its names belong to the model */
    OrtValue *keys;   /* NULL unless it is a map, or a sequence of maps */
} ort_port;

struct OrtSession {
    atomic_uint references;
    ort_logger logger;
    tn_runtime *runtime;
    char *path, *data_folder; /* either may be NULL */
    ort_part *parts;
    tn_model *model;
    uint32_t threads;
    bool fuses_quantization;
    pthread_mutex_t lock;         /* over the programs */
    struct ort_program *programs; /* the declared one first */
    ort_spares *spares;
    size_t input_count, output_count;
    size_t feed_count; /* the inputs, and the initializers that follow them in `inputs` */
    ort_port *inputs, *outputs;
    tn_value *initializers; /* only names and types, for their ports */
};

OrtSession *ort_session_retain(OrtSession *session);

/* ---- ports.c ---- */

/* Fills in the session's ports from its model. */
OrtStatus *ort_ports_describe(OrtSession *session, const OrtSessionOptions *options);
void ort_ports_release(OrtSession *session);

/* The first finds initializers too. */
OrtStatus *ort_find_input(const OrtSession *session, const char *name, size_t *index);
OrtStatus *ort_find_output(const OrtSession *session, const char *name, size_t *index);

/* ---- programs.c ---- */

/* How a run gives an input or an initializer. ONNX Runtime lets a scalar have any shape. */
typedef uint8_t ort_form;
enum {
    ORT_FORM_DECLARED, /* which for an initializer means that it is not given */
    ORT_FORM_FED,
    ORT_FORM_ANY_SHAPE, /* and this plus a rank is one element of that rank */
};

/* An executable serves one run at a time, so a program has as many as have ever run at once. */
typedef struct ort_lane {
    tn_executable *executable;
    struct ort_lane *next;
    const OrtValue **inputs; /* of the run in progress, in the order of the session's ports */
    OrtValue **outputs;
} ort_lane;

typedef struct ort_program {
    struct ort_program *next;
    struct ort_program *server; /* runs these forms: itself, or another; NULL until it is known */
    const tn_executable *original; /* the first lane's, to clone and to find names in */
    ort_lane *idle;
    bool shapes_scalars;
    int8_t *ranks;    /* of the outputs, as compiled */
    ort_form forms[]; /* for each input and initializer */
} ort_program;

/* Whether the port is among the inputs of the program's executables, which keep the ports' order.
 */
static inline bool ort_program_takes(const OrtSession *session, const ort_program *program,
                                     size_t index) {
    return index < session->input_count || program->forms[index] != ORT_FORM_DECLARED;
}

ort_form ort_form_of(const OrtSession *session, size_t index, const OrtValue *value);

/* Compiles the program for these forms if there is none yet, and may then change them. */
OrtStatus *ort_program_find(OrtSession *session, ort_form *forms, ort_program **out);
void ort_programs_release(OrtSession *session);

OrtStatus *ort_lane_take(OrtSession *session, ort_program *program, ort_lane **lane);
void ort_lane_return(OrtSession *session, ort_program *program, ort_lane *lane);

#endif
