/* The C API in the form that JavaScript can call: with numbers alone, so that it needs no struct's
 * layout. src/wasm.d.ts gives the same functions their types, and src/session.js uses them.
 *
 * A module has one runtime. After a status other than TN_OK, `failure` gives the message. */
#include "tenon/tenon.h"

#include <stdlib.h>

#define EXPORT(type, name, ...)                                                                    \
    __attribute__((export_name(#name))) type js_##name(__VA_ARGS__);                               \
    type js_##name(__VA_ARGS__)

static tn_runtime *runtime;
static tn_error error;

EXPORT(const char *, failure, void) {
    return error.message;
}

EXPORT(void *, allocate, size_t size) {
    return calloc(size, 1);
}

EXPORT(void, release, void *memory) {
    free(memory);
}

/* ---- Models ---- */

EXPORT(tn_status, model_load, const char *name, tn_model **model) {
    const tn_status status = runtime ? TN_OK : tn_runtime_create(NULL, &runtime, &error);
    return status == TN_OK ? tn_model_load(runtime, name, model, &error) : status;
}

EXPORT(void, model_release, tn_model *model) {
    tn_model_release(model);
}

EXPORT(const char *, model_format, const tn_model *model) {
    return tn_model_format(model);
}

EXPORT(const tn_model_entry *, model_entry, const tn_model *model, size_t index) {
    return tn_model_metadata(model, index);
}

EXPORT(const char *, entry_name, const tn_model_entry *entry) {
    return entry->name;
}

/* NULL unless it is text. */
EXPORT(const char *, entry_text, const tn_model_entry *entry) {
    return strlen(entry->data) == entry->size ? entry->data : NULL;
}

/* NULL beyond the last. */
EXPORT(const char *, model_signature, const tn_model *model, size_t index) {
    const tn_signature *signature = tn_model_signature(model, index);
    return signature ? signature->key : NULL;
}

/* Of a signature, or with -1 of the main graph. NULL beyond the last. */
EXPORT(const char *, model_input_name, const tn_model *model, int signature_index, size_t index) {
    const tn_signature *signature = tn_model_signature(model, (size_t)signature_index);
    const tn_graph *graph = signature ? signature->graph : tn_model_graph(model);
    if (index >= graph->input_count)
        return NULL;
    return signature ? signature->input_names[index] : graph->inputs[index]->name;
}

/* A shape comes as its rank and then its dimensions. `release` frees the result. */
EXPORT(tn_shape *, shape_create, const double *numbers) {
    tn_shape *shape = calloc(1, sizeof *shape);
    for (int32_t i = 0; shape && i < numbers[0] && i < TN_MAX_RANK; i++)
        shape->dims[shape->rank++] = (int64_t)numbers[1 + i];
    return shape;
}

/* ---- Executables ---- */

EXPORT(tn_status, compile, const tn_model *model, const char *signature,
       const tn_shape *const *shapes, size_t shape_count, uint32_t threads, bool profile,
       double timeout, tn_executable **executable) {
    const tn_compile_options options = {.size = sizeof options,
                                        .signature = signature,
                                        .input_shapes = shapes,
                                        .input_shape_count = shape_count,
                                        .threads = threads,
                                        .profile = profile,
                                        .timeout = timeout};
    return tn_compile(model, &options, executable, &error);
}

EXPORT(void, executable_release, tn_executable *executable) {
    tn_executable_release(executable);
}

EXPORT(tn_tensor *, input, tn_executable *executable, size_t index) {
    return tn_executable_input(executable, index);
}

EXPORT(tn_tensor *, output, tn_executable *executable, size_t index) {
    return tn_executable_output(executable, index);
}

EXPORT(tn_status, run, tn_executable *executable) {
    return tn_executable_run(executable, &error);
}

EXPORT(tn_status, reset_state, tn_executable *executable) {
    return tn_executable_reset_state(executable, &error);
}

/* ---- The profile ---- */

EXPORT(const tn_counter *, counter, const tn_executable *executable, size_t index) {
    return tn_executable_counter(executable, index);
}

EXPORT(void, reset_counters, tn_executable *executable) {
    tn_executable_reset_counters(executable);
}

/* The backend, the kernel and the main node's name, and then each node's operator up to a NULL. */
EXPORT(const char *, counter_text, const tn_counter *counter, size_t index) {
    const char *const texts[] = {counter->backend, counter->kernel,
                                 counter->node_count ? counter->nodes[0]->name : ""};
    const size_t node = index - sizeof texts / sizeof *texts;
    return index < sizeof texts / sizeof *texts ? texts[index]
           : node < counter->node_count         ? tn_op_describe(counter->nodes[node]->op)->name
                                                : NULL;
}

EXPORT(double, counter_calls, const tn_counter *counter) {
    return (double)counter->calls;
}

EXPORT(double, counter_nanoseconds, const tn_counter *counter) {
    return (double)counter->nanoseconds;
}

EXPORT(double, counter_multiply_adds, const tn_counter *counter) {
    return (double)counter->multiply_adds;
}

/* ---- Tensors ---- */

EXPORT(const char *, tensor_name, const tn_tensor *tensor) {
    return tn_tensor_name(tensor);
}

EXPORT(const char *, tensor_dtype, const tn_tensor *tensor) {
    return tn_dtype_name(tn_tensor_type(tensor)->dtype);
}

EXPORT(tn_kind, tensor_kind, const tn_tensor *tensor) {
    return tn_tensor_type(tensor)->kind;
}

EXPORT(int32_t, tensor_rank, const tn_tensor *tensor) {
    return tn_tensor_type(tensor)->shape.rank;
}

EXPORT(double, tensor_dim, const tn_tensor *tensor, size_t axis) {
    return (double)tn_tensor_type(tensor)->shape.dims[axis];
}

EXPORT(size_t, tensor_scale_count, const tn_tensor *tensor) {
    const tn_quantization *quant = tn_tensor_type(tensor)->quant;
    return quant ? quant->count : 0;
}

EXPORT(float, tensor_scale, const tn_tensor *tensor, size_t index) {
    return tn_tensor_type(tensor)->quant->scales[index];
}

EXPORT(int32_t, tensor_zero_point, const tn_tensor *tensor, size_t index) {
    return tn_zero_point(tn_tensor_type(tensor)->quant, index);
}

EXPORT(int32_t, tensor_scale_axis, const tn_tensor *tensor) {
    return tn_tensor_type(tensor)->quant->axis;
}

EXPORT(void *, tensor_data, const tn_tensor *tensor) {
    return tn_tensor_data(tensor);
}

EXPORT(size_t, tensor_bytes, const tn_tensor *tensor) {
    return tn_tensor_bytes(tensor);
}

EXPORT(tn_status, tensor_resize, tn_tensor *tensor, const tn_shape *shape) {
    return tn_tensor_resize(tensor, shape, &error);
}

/* Strings are pairs of an address and a size, and the tensor takes a copy of their bytes. */
EXPORT(tn_status, tensor_write_strings, tn_tensor *tensor, const tn_string *strings) {
    return tn_tensor_write(tensor, strings, tn_tensor_bytes(tensor), &error);
}

/* ---- Sequences and optionals ---- */

EXPORT(bool, tensor_is_present, const tn_tensor *tensor) {
    return tn_tensor_is_present(tensor);
}

EXPORT(void, tensor_clear, tn_tensor *tensor) {
    tn_tensor_clear(tensor);
}

EXPORT(const tn_tensor *, tensor_item, const tn_tensor *sequence, size_t index) {
    return tn_tensor_item(sequence, index);
}

/* A tensor that can take any item of the sequence. */
EXPORT(tn_status, item_create, const tn_tensor *sequence, tn_tensor **item) {
    const tn_type type = {tn_tensor_type(sequence)->dtype, .shape = {TN_UNKNOWN}};
    return tn_tensor_create(runtime, &type, item, &error);
}

EXPORT(void, item_release, tn_tensor *item) {
    tn_tensor_release(item);
}

EXPORT(tn_status, tensor_append, tn_tensor *sequence, const tn_tensor *item) {
    return tn_tensor_append(sequence, item, &error);
}
