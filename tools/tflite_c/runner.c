/* Signatures and their runners. */
#include "compat.h"

#include <stdlib.h>

struct TfLiteSignatureRunner {
    compat_graph *graph;
    const tn_signature *signature;
};

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *interpreter) {
    int32_t count = 0;
    while (tn_model_signature(interpreter->model->model, (size_t)count))
        count++;
    return count;
}

const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *interpreter, int32_t index) {
    const tn_signature *signature = tn_model_signature(interpreter->model->model, (size_t)index);
    return signature ? signature->key : NULL;
}

TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *interpreter,
                                                           const char *key) {
    const tn_signature *signature;
    size_t index = 0;
    while ((signature = tn_model_signature(interpreter->model->model, index)) && key &&
           strcmp(signature->key, key) != 0)
        index++;
    if (!signature) {
        compat_report(&interpreter->reporter, "no signature is called \"%s\"", key ? key : "");
        return NULL;
    }
    compat_graph *graph = compat_graph_open((TfLiteInterpreter *)interpreter, signature);
    TfLiteSignatureRunner *runner = graph ? malloc(sizeof *runner) : NULL;
    if (runner)
        *runner = (TfLiteSignatureRunner){graph, signature};
    return runner;
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner) {
    free(runner);
}

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner) {
    return runner->graph->graph->input_count;
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner) {
    return runner->graph->graph->output_count;
}

/* TensorFlow Lite lists a signature's names in alphabetical order. */
static const char *sorted_name(const char *const *names, size_t count, int32_t place) {
    for (size_t i = 0; i < count; i++) {
        int32_t earlier = 0;
        for (size_t j = 0; j < count; j++) {
            const int order = strcmp(names[j], names[i]);
            earlier += order < 0 || (order == 0 && j < i);
        }
        if (earlier == place)
            return names[i];
    }
    return NULL;
}

const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner, int32_t index) {
    return sorted_name(runner->signature->input_names, runner->graph->graph->input_count, index);
}

const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner, int32_t index) {
    return sorted_name(runner->signature->output_names, runner->graph->graph->output_count, index);
}

/* An index among the graph's tensors; -1, with a report, if there is none of that name. */
static int32_t find(const TfLiteSignatureRunner *runner, bool output, const char *name) {
    const tn_graph *graph = runner->graph->graph;
    const char *const *names =
        output ? runner->signature->output_names : runner->signature->input_names;
    for (uint32_t i = 0; name && i < (output ? graph->output_count : graph->input_count); i++)
        if (strcmp(names[i], name) == 0)
            return (int32_t)(output ? graph->input_count + i : i);
    compat_report(&runner->graph->interpreter->reporter, "signature \"%s\" has no %s \"%s\"",
                  runner->signature->key, output ? "output" : "input", name ? name : "");
    return -1;
}

TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *name) {
    const int32_t index = find(runner, false, name);
    return index < 0 ? NULL : &runner->graph->tensors[index].visible;
}

const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner,
                                                         const char *name) {
    const int32_t index = find(runner, true, name);
    return index < 0 ? NULL : &runner->graph->tensors[index].visible;
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner, const char *name,
                                                    const int *dims, int32_t rank) {
    const int32_t index = find(runner, false, name);
    return index < 0 ? kTfLiteError : compat_graph_resize(runner->graph, index, dims, rank);
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner) {
    return compat_graph_allocate(runner->graph);
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner) {
    return compat_graph_invoke(runner->graph);
}
