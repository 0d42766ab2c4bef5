/* What stands behind TensorFlow Lite's handles. */
#ifndef TENON_TFLITE_C_COMPAT_H
#define TENON_TFLITE_C_COMPAT_H

#include "abi.h"
#include "tenon/tenon.h"

#include <pthread.h>
#include <stdatomic.h>

/* Callers often ignore statuses, so without a function errors go to stderr. */
typedef struct compat_reporter {
    TfLiteReporter *function;
    void *user_data;
} compat_reporter;

/* `reporter` may be NULL. Returns kTfLiteError. */
TfLiteStatus compat_report(const compat_reporter *reporter, const char *format, ...) TN_PRINTF(2);

struct TfLiteModel {
    atomic_uint references;
    tn_model *model;
};

struct TfLiteInterpreterOptions {
    int32_t threads, delegate_threads;
    compat_reporter reporter;
    bool cancellable;
    char ignored[256]; /* what was asked for and cannot be done, reported when it is used */
};

typedef struct compat_tensor {
    TfLiteTensor visible; /* first, so that a caller's pointer leads here */
    const compat_reporter *reporter;
    tn_dtype dtype;
    TfLiteCustomAllocation custom;
    TfLiteAffineQuantization affine;
    /* Strings, which TensorFlow Lite packs into memory of the tensor's own. */
    char *packed;
    size_t packed_size;
} compat_tensor;

/* Describes an input or output of the model. False if there is no memory. */
bool compat_tensor_init(compat_tensor *tensor, const tn_value *value,
                        const compat_reporter *reporter);
void compat_tensor_clear(compat_tensor *tensor);

/* Shows a shape, with unknown dimensions as 1, and the memory that goes with it, if any. */
void compat_tensor_show(compat_tensor *tensor, const tn_shape *shape, void *data);
tn_shape compat_tensor_shape(const compat_tensor *tensor);

/* These move strings between a tensor's packed form and the executable, and report failures. */
TfLiteStatus compat_strings_write(const compat_tensor *from, tn_tensor *to);
TfLiteStatus compat_strings_read(compat_tensor *to, const tn_tensor *from);

/* A graph in use. The interpreter and every runner that leads to the graph share its tensors. */
typedef struct compat_graph {
    TfLiteInterpreter *interpreter;
    const tn_graph *graph;
    const char *key; /* of a signature that leads to it; NULL for the main graph */
    tn_executable *executable;
    tn_shape *compiled_for; /* each input's shape, which may be partial */
    bool stale;             /* the executable was compiled for tighter shapes than those */
    bool allocated;         /* the executable has the shapes and memory that the caller asked for */
    struct compat_graph *next;
    compat_tensor tensors[]; /* the inputs, then the outputs */
} compat_graph;

struct TfLiteInterpreter {
    TfLiteModel *model;
    uint32_t threads;
    compat_reporter reporter;
    compat_graph *main; /* the head of the list */
    bool cancellable;
    pthread_mutex_t lock;   /* over `running` */
    tn_executable *running; /* until its run ends or is cancelled */
    int tensor_indices[];   /* 0, 1, 2 and so on, for the main graph's tensors */
};

/* Runs one of the interpreter's executables within reach of TfLiteInterpreterCancel. */
tn_status compat_run(TfLiteInterpreter *interpreter, tn_executable *executable, tn_error *err);

/* Compiles the signature's graph, or with NULL the main one, unless that has been done. All of
 * these report their failures. */
compat_graph *compat_graph_open(TfLiteInterpreter *interpreter, const tn_signature *signature);
void compat_graph_destroy(compat_graph *graph);
TfLiteStatus compat_graph_resize(compat_graph *graph, int32_t input, const int *dims, int32_t rank);
TfLiteStatus compat_graph_allocate(compat_graph *graph);
TfLiteStatus compat_graph_invoke(compat_graph *graph);

#endif
