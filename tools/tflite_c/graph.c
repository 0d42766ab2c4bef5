/* Keeps an executable in step with the shapes and the memory that the caller has asked for. */
#include "compat.h"

#include <stdlib.h>

static TfLiteStatus reported(const compat_graph *graph, tn_status status, const tn_error *err) {
    return status == TN_OK ? kTfLiteOk
                           : compat_report(&graph->interpreter->reporter, "%s", err->message);
}

static size_t tensor_count(const compat_graph *graph) {
    return graph->graph->input_count + (size_t)graph->graph->output_count;
}

static tn_tensor *real_tensor(const compat_graph *graph, size_t index) {
    const size_t inputs = graph->graph->input_count;
    return index < inputs ? tn_executable_input(graph->executable, index)
                          : tn_executable_output(graph->executable, index - inputs);
}

static void show_tensors(compat_graph *graph, size_t first) {
    for (size_t i = first; i < tensor_count(graph); i++) {
        const tn_tensor *real = real_tensor(graph, i);
        compat_tensor_show(&graph->tensors[i], &tn_tensor_type(real)->shape, tn_tensor_data(real));
    }
}

/* Makes `partial` fit `shape` too, and tells whether it had to change. */
static bool loosen(tn_shape *partial, const tn_shape *shape) {
    const tn_shape before = *partial;
    if (partial->rank != TN_UNKNOWN && partial->rank != shape->rank)
        *partial = *shape;
    for (int32_t i = 0; i < partial->rank; i++)
        if (partial->dims[i] != shape->dims[i])
            partial->dims[i] = TN_UNKNOWN;
    return !tn_shape_equal(partial, &before);
}

/* Replaces the executable, keeping its variables and the contents of inputs that stay as they are.
 */
static tn_status compile(compat_graph *graph, tn_error *err) {
    const TfLiteInterpreter *interpreter = graph->interpreter;
    const size_t inputs = graph->graph->input_count;
    const tn_shape **shapes = calloc(inputs + 1, sizeof *shapes);
    const tn_compile_options options = {
        sizeof options,
        .signature = graph->key,
        .input_shapes = shapes,
        .input_shape_count = inputs,
        .threads = interpreter->threads,
        .share_state = interpreter->main ? interpreter->main->executable : NULL};
    tn_executable *compiled;
    if (!shapes)
        return (*err = (tn_error){TN_ERROR_MEMORY, "out of memory"}).code;
    for (size_t i = 0; i < inputs; i++)
        shapes[i] = &graph->compiled_for[i];
    const tn_status status = tn_compile(interpreter->model->model, &options, &compiled, err);
    free(shapes);
    if (status != TN_OK)
        return status;
    for (size_t i = 0; graph->executable && i < inputs; i++)
        if (graph->tensors[i].visible.data && !graph->tensors[i].custom.data)
            tn_tensor_copy(tn_executable_input(compiled, i), real_tensor(graph, i), NULL);
    tn_executable_release(graph->executable);
    graph->executable = compiled;
    graph->stale = false;
    return TN_OK;
}

/* TensorFlow Lite lets any input be resized, whatever the model declares. A dimension that has been
 * is compiled as unknown, so that resizing it again costs no further compile. */
static tn_status allocate(compat_graph *graph, tn_error *err) {
    const size_t inputs = graph->graph->input_count;
    for (size_t i = 0; i < inputs; i++) {
        const tn_shape shape = compat_tensor_shape(&graph->tensors[i]);
        graph->stale |= loosen(&graph->compiled_for[i], &shape);
    }
    tn_status status = graph->stale ? compile(graph, err) : TN_OK;
    for (size_t i = 0; status == TN_OK && i < tensor_count(graph); i++)
        status = tn_tensor_attach(real_tensor(graph, i), NULL, 0, err);
    for (size_t i = 0; status == TN_OK && i < inputs; i++) {
        const tn_shape shape = compat_tensor_shape(&graph->tensors[i]);
        status = tn_tensor_resize(real_tensor(graph, i), &shape, err);
    }
    if (status == TN_OK)
        status = tn_executable_prepare(graph->executable, err);
    for (size_t i = 0; status == TN_OK && i < tensor_count(graph); i++) {
        const TfLiteCustomAllocation *custom = &graph->tensors[i].custom;
        status = tn_tensor_attach(real_tensor(graph, i), custom->data, custom->bytes, err);
    }
    return status;
}

TfLiteStatus compat_graph_allocate(compat_graph *graph) {
    tn_error err;
    if (graph->allocated)
        return kTfLiteOk;
    const tn_status status = allocate(graph, &err);
    graph->allocated = status == TN_OK;
    if (graph->allocated)
        show_tensors(graph, 0);
    for (size_t i = 0; !graph->allocated && i < tensor_count(graph); i++)
        graph->tensors[i].visible.data = NULL;
    return reported(graph, status, &err);
}

TfLiteStatus compat_graph_resize(compat_graph *graph, int32_t input, const int *dims,
                                 int32_t rank) {
    const compat_reporter *reporter = &graph->interpreter->reporter;
    tn_shape shape = {rank};
    if (input < 0 || (uint32_t)input >= graph->graph->input_count)
        return compat_report(reporter, "there is no input %d", (int)input);
    compat_tensor *tensor = &graph->tensors[input];
    for (int32_t i = 0; i < rank && i < TN_MAX_RANK; i++)
        shape.dims[i] = dims ? dims[i] : TN_UNKNOWN;
    if (tn_shape_count(&shape) < 0)
        return compat_report(reporter,
                             "input \"%s\": a shape needs up to %d dimensions, none negative",
                             tensor->visible.name, TN_MAX_RANK);
    const tn_shape present = compat_tensor_shape(tensor);
    if (!tn_shape_equal(&shape, &present)) {
        compat_tensor_show(tensor, &shape, NULL);
        graph->allocated = false;
    }
    return kTfLiteOk;
}

TfLiteStatus compat_graph_invoke(compat_graph *graph) {
    tn_error err;
    for (size_t i = 0; !graph->allocated && i < graph->graph->input_count; i++)
        if (!graph->tensors[i].visible.data && graph->tensors[i].dtype != TN_STRING)
            return compat_report(&graph->interpreter->reporter,
                                 "input \"%s\" has no memory; call AllocateTensors first",
                                 graph->tensors[i].visible.name);
    if (compat_graph_allocate(graph) != kTfLiteOk)
        return kTfLiteError;
    const size_t inputs = graph->graph->input_count;
    for (size_t i = 0; i < inputs; i++)
        if (graph->tensors[i].dtype == TN_STRING &&
            compat_strings_write(&graph->tensors[i], real_tensor(graph, i)) != kTfLiteOk)
            return kTfLiteError;
    const tn_status status = compat_run(graph->interpreter, graph->executable, &err);
    show_tensors(graph, inputs);
    for (size_t i = inputs; status == TN_OK && i < tensor_count(graph); i++)
        if (graph->tensors[i].dtype == TN_STRING &&
            compat_strings_read(&graph->tensors[i], real_tensor(graph, i)) != kTfLiteOk)
            return kTfLiteError;
    return status == TN_ERROR_CANCELLED ? kTfLiteCancelled : reported(graph, status, &err);
}

static compat_graph *create(TfLiteInterpreter *interpreter, const tn_graph *source) {
    const size_t inputs = source->input_count, count = inputs + source->output_count;
    compat_graph *graph = calloc(1, sizeof *graph + count * sizeof *graph->tensors);
    if (!graph)
        return NULL;
    graph->interpreter = interpreter;
    graph->graph = source;
    bool whole = (graph->compiled_for = calloc(inputs + 1, sizeof *graph->compiled_for)) != NULL;
    for (size_t i = 0; whole && i < count; i++) {
        const tn_value *value = i < inputs ? source->inputs[i] : source->outputs[i - inputs];
        whole = compat_tensor_init(&graph->tensors[i], value, &interpreter->reporter);
        if (i < inputs)
            graph->compiled_for[i] = value->shape;
    }
    if (!whole)
        compat_graph_destroy(graph);
    return whole ? graph : NULL;
}

compat_graph *compat_graph_open(TfLiteInterpreter *interpreter, const tn_signature *signature) {
    const tn_graph *source =
        signature ? signature->graph : tn_model_graph(interpreter->model->model);
    compat_graph **place = &interpreter->main;
    tn_error err = {TN_ERROR_MEMORY, "out of memory"};
    while (*place && (*place)->graph != source)
        place = &(*place)->next;
    if (*place)
        return *place;
    compat_graph *graph = create(interpreter, source);
    if (graph)
        graph->key = signature ? signature->key : NULL;
    if (!graph || compile(graph, &err) != TN_OK) {
        compat_report(&interpreter->reporter, "%s", err.message);
        compat_graph_destroy(graph);
        return NULL;
    }
    return *place = graph;
}

void compat_graph_destroy(compat_graph *graph) {
    if (!graph)
        return;
    tn_executable_release(graph->executable);
    for (size_t i = 0; i < tensor_count(graph); i++)
        compat_tensor_clear(&graph->tensors[i]);
    free(graph->compiled_for);
    free(graph);
}
