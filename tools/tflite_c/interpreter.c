/* Models and interpreters. */
#include "compat.h"

#include <stdlib.h>

const char *TfLiteVersion(void) {
    return "2.17.0+tenon." TN_VERSION;
}

const char *TfLiteExtensionApisVersion(void) {
    return TfLiteVersion();
}

int TfLiteSchemaVersion(void) {
    return 3;
}

/* From `path`, or from memory if that is NULL. */
static TfLiteModel *load(const char *path, const void *data, size_t size,
                         const compat_reporter *reporter) {
    TfLiteModel *model = calloc(1, sizeof *model);
    tn_runtime *runtime = NULL;
    tn_error err = {TN_ERROR_MEMORY, "out of memory"};
    const bool loaded =
        model && tn_runtime_create(NULL, &runtime, &err) == TN_OK &&
        (path ? tn_model_load(runtime, path, &model->model, &err)
              : tn_model_load_memory(runtime, data, size, TN_BORROW, &model->model, &err)) == TN_OK;
    tn_runtime_release(runtime);
    if (!loaded) {
        compat_report(reporter, "%s", err.message);
        free(model);
        return NULL;
    }
    atomic_init(&model->references, 1);
    return model;
}

TfLiteModel *TfLiteModelCreate(const void *data, size_t size) {
    return load(NULL, data, size, NULL);
}

TfLiteModel *TfLiteModelCreateFromFile(const char *path) {
    return load(path ? path : "", NULL, 0, NULL);
}

TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *data, size_t size,
                                                TfLiteReporter *reporter, void *user_data) {
    return load(NULL, data, size, &(compat_reporter){reporter, user_data});
}

TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *path, TfLiteReporter *reporter,
                                                        void *user_data) {
    return load(path ? path : "", NULL, 0, &(compat_reporter){reporter, user_data});
}

void TfLiteModelDelete(TfLiteModel *model) {
    if (model && atomic_fetch_sub(&model->references, 1) == 1) {
        tn_model_release(model->model);
        free(model);
    }
}

/* One thread unless more are asked for, since programs often run an interpreter on each core. */
static uint32_t threads_of(const TfLiteInterpreterOptions *options) {
    const int32_t most =
        options->threads > options->delegate_threads ? options->threads : options->delegate_threads;
    return most > 1 ? (uint32_t)most : 1;
}

static size_t tensor_count(const TfLiteModel *model) {
    const tn_graph *graph = tn_model_graph(model->model);
    return graph->input_count + (size_t)graph->output_count;
}

TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model,
                                           const TfLiteInterpreterOptions *options) {
    static const TfLiteInterpreterOptions defaults;
    options = options ? options : &defaults;
    TfLiteInterpreter *interpreter =
        model ? malloc(sizeof *interpreter + tensor_count(model) * sizeof(int)) : NULL;
    if (!interpreter) {
        compat_report(&options->reporter, "%s", model ? "out of memory" : "the model is NULL");
        return NULL;
    }
    if (options->ignored[0])
        compat_report(&options->reporter, "Tenon runs the model on its own kernels, without %s",
                      options->ignored);
    *interpreter = (TfLiteInterpreter){.model = (TfLiteModel *)model,
                                       .threads = threads_of(options),
                                       .reporter = options->reporter,
                                       .cancellable = options->cancellable,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < tensor_count(model); i++)
        interpreter->tensor_indices[i] = (int)i;
    atomic_fetch_add(&interpreter->model->references, 1);
    if (compat_graph_open(interpreter, NULL))
        return interpreter;
    TfLiteInterpreterDelete(interpreter);
    return NULL;
}

void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter) {
    if (!interpreter)
        return;
    for (compat_graph *graph = interpreter->main, *next; graph; graph = next) {
        next = graph->next;
        compat_graph_destroy(graph);
    }
    TfLiteModelDelete(interpreter->model);
    pthread_mutex_destroy(&interpreter->lock);
    free(interpreter);
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter) {
    return compat_graph_allocate(interpreter->main);
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter) {
    return compat_graph_invoke(interpreter->main);
}

/* Returns what was running before. */
static tn_executable *set_running(TfLiteInterpreter *interpreter, tn_executable *executable) {
    pthread_mutex_lock(&interpreter->lock);
    tn_executable *before = interpreter->running;
    interpreter->running = executable;
    pthread_mutex_unlock(&interpreter->lock);
    return before;
}

tn_status compat_run(TfLiteInterpreter *interpreter, tn_executable *executable, tn_error *err) {
    if (!interpreter->cancellable)
        return tn_executable_run(executable, err);
    set_running(interpreter, executable);
    const tn_status status = tn_executable_run(executable, err);
    /* A cancellation that came too late would end the next run. Spend it on one that does nothing.
     */
    if (!set_running(interpreter, NULL) && status != TN_ERROR_CANCELLED)
        tn_executable_run(executable, NULL);
    return status;
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter) {
    TfLiteInterpreter *shared = (TfLiteInterpreter *)interpreter;
    if (!shared->cancellable)
        return kTfLiteError;
    pthread_mutex_lock(&shared->lock);
    if (shared->running)
        tn_executable_cancel(shared->running);
    shared->running = NULL;
    pthread_mutex_unlock(&shared->lock);
    return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *interpreter, int32_t index,
                                                const int *dims, int32_t rank) {
    return compat_graph_resize(interpreter->main, index, dims, rank);
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter) {
    return (int32_t)interpreter->main->graph->input_count;
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter) {
    return (int32_t)interpreter->main->graph->output_count;
}

/* Tensors are numbered as compat_graph has them, and not as the model's file does. */
int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter, int32_t index) {
    return index >= 0 && index < TfLiteInterpreterGetInputTensorCount(interpreter) ? index : -1;
}

const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter) {
    return interpreter->tensor_indices;
}

const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter) {
    return interpreter->tensor_indices + interpreter->main->graph->input_count;
}

TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index) {
    if (index < 0 || (size_t)index >= tensor_count(interpreter->model))
        return NULL;
    return &interpreter->main->tensors[index].visible;
}

TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter, int32_t index) {
    if (TfLiteInterpreterGetInputTensorIndex(interpreter, index) < 0)
        return NULL;
    return &interpreter->main->tensors[index].visible;
}

const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter,
                                                     int32_t index) {
    if (index < 0 || index >= TfLiteInterpreterGetOutputTensorCount(interpreter))
        return NULL;
    return &interpreter->main->tensors[interpreter->main->graph->input_count + index].visible;
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter) {
    tn_error err;
    if (tn_executable_reset_state(interpreter->main->executable, &err) != TN_OK)
        return compat_report(&interpreter->reporter, "%s", err.message);
    return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter *interpreter,
                                                           int index,
                                                           const TfLiteCustomAllocation *allocation,
                                                           int64_t flags) {
    (void)flags; /* they only relax an alignment that Tenon does not need */
    if (TfLiteInterpreterGetInputTensorIndex(interpreter, index) < 0)
        return compat_report(&interpreter->reporter,
                             "tensor %d is not from TfLiteInterpreterGetInputTensorIndex", index);
    compat_tensor *tensor = &interpreter->main->tensors[index];
    if (tensor->dtype == TN_STRING)
        return compat_report(&interpreter->reporter,
                             "tensor %d holds strings, so it cannot have a custom allocation",
                             index);
    const tn_shape shape = compat_tensor_shape(tensor);
    tensor->custom = allocation ? *allocation : (TfLiteCustomAllocation){0};
    /* Frames often arrive this way, a buffer each, so do no more than need be. */
    tn_tensor *real = tn_executable_input(interpreter->main->executable, (size_t)index);
    interpreter->main->allocated =
        interpreter->main->allocated &&
        tn_tensor_attach(real, tensor->custom.data, tensor->custom.bytes, NULL) == TN_OK;
    compat_tensor_show(tensor, &shape,
                       interpreter->main->allocated ? tn_tensor_data(real) : tensor->custom.data);
    return kTfLiteOk;
}
