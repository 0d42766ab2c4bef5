/* Signatures and their runners. */
#include "compat.h"

#include <stdlib.h>

typedef struct named_tensor {
    const char *name;
    int32_t index; /* among the graph's tensors */
} named_tensor;

struct TfLiteSignatureRunner {
    compat_graph *graph;
    const tn_signature *signature;
    /* The inputs and then the outputs, each in alphabetical order, as TensorFlow Lite lists them.
     */
    named_tensor names[];
};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const named_tensor *)a)->name, ((const named_tensor *)b)->name);
}

static TfLiteSignatureRunner *create_runner(compat_graph *graph, const tn_signature *signature) {
    const size_t inputs = graph->graph->input_count, count = inputs + graph->graph->output_count;
    TfLiteSignatureRunner *runner = malloc(sizeof *runner + count * sizeof *runner->names);
    if (!runner)
        return NULL;
    *runner = (TfLiteSignatureRunner){graph, signature};
    for (size_t i = 0; i < count; i++)
        runner->names[i] = (named_tensor){i < inputs ? signature->input_names[i]
                                                     : signature->output_names[i - inputs],
                                          (int32_t)i};
    qsort(runner->names, inputs, sizeof *runner->names, compare_names);
    qsort(runner->names + inputs, count - inputs, sizeof *runner->names, compare_names);
    return runner;
}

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
    return graph ? create_runner(graph, signature) : NULL;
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

const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner, int32_t index) {
    return (uint32_t)index < runner->graph->graph->input_count ? runner->names[index].name : NULL;
}

const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner, int32_t index) {
    const tn_graph *graph = runner->graph->graph;
    return (uint32_t)index < graph->output_count ? runner->names[graph->input_count + index].name
                                                 : NULL;
}

/* An index among the graph's tensors; -1, with a report, if there is none of that name. */
static int32_t find(const TfLiteSignatureRunner *runner, bool output, const char *name) {
    const tn_graph *graph = runner->graph->graph;
    const named_tensor wanted = {name}, *side = runner->names + (output ? graph->input_count : 0);
    const size_t count = output ? graph->output_count : graph->input_count;
    const named_tensor *found =
        name ? bsearch(&wanted, side, count, sizeof *side, compare_names) : NULL;
    if (found)
        return found->index;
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
