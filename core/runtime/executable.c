#include "runtime/executable.h"

#include "base/error.h"
#include "graph/value.h"

static const tn_value *port(const tn_graph *graph, size_t index) {
    return index < graph->input_count ? graph->inputs[index]
                                      : graph->outputs[index - graph->input_count];
}

static const char *port_name(const tn_graph *graph, const tn_signature *signature, size_t index) {
    if (!signature)
        return port(graph, index)->name;
    return index < graph->input_count ? signature->input_names[index]
                                      : signature->output_names[index - graph->input_count];
}

static tn_status make_tensors(tn_executable *exe, tn_error *err) {
    const tn_program *program = exe->runner.program;
    const tn_graph *graph = program->main->graph;
    const size_t count = graph->input_count + (size_t)graph->output_count;
    exe->own = tn_alloc(program->heap, 2 * count, sizeof *exe->own, err);
    if (!exe->own)
        return TN_ERROR_MEMORY;
    exe->tensors = exe->own + count;
    exe->input_count = graph->input_count;
    exe->output_count = graph->output_count;
    for (size_t i = 0; i < count; i++) {
        /* Passes may have put another value in an output's place, so ask the original. */
        tn_value value = *port(graph, i);
        value.quant = port(program->source, i)->quant;
        value.kind = port(program->source, i)->kind;
        TN_TRY(tn_tensor_create_for(program->runtime,
                                    port_name(program->source, program->signature, i), &value,
                                    &exe->own[i], err));
        exe->tensors[i] = tn_tensor_retain(exe->own[i]);
    }
    return TN_OK;
}

static tn_status set_up(tn_executable *exe, tn_state *shared, tn_error *err) {
    tn_runner *runner = &exe->runner;
    if (shared)
        runner->state = tn_state_retain(shared);
    else
        TN_TRY(tn_state_create(runner->program->model->original, &runner->state, err));
    TN_TRY(make_tensors(exe, err));
    TN_TRY(tn_frame_create(runner, runner->program->main, &exe->frame, err));
    exe->frame->outputs = exe->tensors + exe->input_count;
    for (size_t i = 0; i < exe->input_count; i++)
        if (!tn_tensor_data(exe->tensors[i]))
            return TN_OK;
    return tn_executable_prepare(exe, err);
}

tn_status tn_executable_create(tn_program *program, tn_state *shared, tn_executable **executable,
                               tn_error *err) {
    tn_executable *made = tn_alloc(program->heap, 1, sizeof *made, err);
    *executable = NULL;
    if (!made)
        return TN_ERROR_MEMORY;
    made->runner.program = tn_program_retain(program);
    const tn_status status = set_up(made, shared, err);
    if (status == TN_OK)
        *executable = made;
    else
        tn_executable_release(made);
    return status;
}

tn_status tn_compile(const tn_model *model, const tn_compile_options *options,
                     tn_executable **executable, tn_error *err) {
    tn_error unwanted;
    tn_compile_options settings;
    tn_program *program;
    err = err ? err : &unwanted;
    *executable = NULL;
    TN_TRY(tn_read_options(&settings, sizeof settings, options, err));
    tn_state *shared = settings.share_state ? settings.share_state->runner.state : NULL;
    if (shared && shared->model != model)
        return tn_fail(err, TN_ERROR_ARGUMENT, "share_state is an executable of another model");
    TN_TRY(tn_program_create(model, &settings, &program, err));
    const tn_status status = tn_executable_create(program, shared, executable, err);
    tn_program_release(program);
    return status;
}

tn_status tn_executable_clone(const tn_executable *executable, tn_executable **clone,
                              tn_error *err) {
    tn_error unwanted;
    return tn_executable_create(executable->runner.program, NULL, clone, err ? err : &unwanted);
}

tn_status tn_executable_open_signature(tn_executable *executable, const char *key,
                                       tn_executable **sibling, tn_error *err) {
    const tn_program *program = executable->runner.program;
    tn_compile_options options = program->options;
    options.signature = key;
    options.share_state = executable;
    return tn_compile(program->model->original, &options, sibling, err);
}

void tn_executable_release(tn_executable *executable) {
    if (!executable)
        return;
    tn_runner *runner = &executable->runner;
    tn_program *program = runner->program;
    tn_frame_destroy(executable->frame);
    for (size_t i = 0; i < 2 * (executable->input_count + executable->output_count); i++)
        tn_tensor_release(executable->own[i]);
    for (size_t i = 0; i < runner->counter_count; i++)
        tn_free(program->heap, runner->counters[i]);
    tn_free(program->heap, runner->counters);
    tn_free(program->heap, executable->own);
    tn_state_release(runner->state);
    tn_free(program->heap, executable);
    tn_program_release(program);
}

/* ---- Inputs and outputs ---- */

size_t tn_executable_input_count(const tn_executable *executable) {
    return executable->input_count;
}

size_t tn_executable_output_count(const tn_executable *executable) {
    return executable->output_count;
}

tn_tensor *tn_executable_input(tn_executable *executable, size_t index) {
    return index < executable->input_count ? executable->tensors[index] : NULL;
}

tn_tensor *tn_executable_output(tn_executable *executable, size_t index) {
    return index < executable->output_count ? executable->tensors[executable->input_count + index]
                                            : NULL;
}

/* The signature that was asked for, or else the first that leads to the compiled graph. */
static const tn_signature *naming_signature(const tn_program *program) {
    const tn_model *model = program->model->original;
    for (size_t i = 0; !program->signature && i < model->signature_count; i++)
        if (model->signatures[i]->graph == program->source)
            return model->signatures[i];
    return program->signature;
}

static tn_status find_port(const tn_executable *exe, bool output, const char *name, size_t *index,
                           tn_error *err) {
    const tn_graph *graph = exe->runner.program->source;
    const tn_signature *signature = naming_signature(exe->runner.program);
    const size_t first = output ? exe->input_count : 0;
    const size_t count = output ? exe->output_count : exe->input_count;
    for (int by_signature = 1; name && by_signature >= 0; by_signature--)
        for (*index = 0; *index < count; ++*index)
            if (!strcmp(port_name(graph, by_signature ? signature : NULL, first + *index), name))
                return TN_OK;
    tn_fail(err, TN_ERROR_NOT_FOUND, "no %s is called \"%s\"; the model has%s",
            output ? "output" : "input", name, count ? "" : " none");
    for (size_t i = 0; i < count; i++)
        tn_error_append(err, "%s \"%s\"", i ? "," : "", port_name(graph, signature, first + i));
    return TN_ERROR_NOT_FOUND;
}

tn_status tn_executable_find_input(const tn_executable *executable, const char *name, size_t *index,
                                   tn_error *err) {
    return find_port(executable, false, name, index, err);
}

tn_status tn_executable_find_output(const tn_executable *executable, const char *name,
                                    size_t *index, tn_error *err) {
    return find_port(executable, true, name, index, err);
}

static tn_status bind(tn_executable *exe, bool output, size_t index, tn_tensor *tensor,
                      tn_error *err) {
    const char *role = output ? "output" : "input";
    if (index >= (output ? exe->output_count : exe->input_count))
        return tn_fail(err, TN_ERROR_ARGUMENT, "there is no %s %zu", role, index);
    const size_t slot = index + (output ? exe->input_count : 0);
    const tn_tensor *own = exe->own[slot];
    tensor = tensor ? tensor : exe->own[slot];
    if (tensor->type.dtype != own->type.dtype || tensor->type.kind != own->type.kind)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%s \"%s\" is %s, and the tensor is %s%s", role,
                       own->name, tn_dtype_name(own->type.dtype), tn_dtype_name(tensor->type.dtype),
                       tensor->type.kind != own->type.kind ? " of another kind" : "");
    for (size_t i = 0; tensor != own && i < exe->input_count + exe->output_count; i++)
        if (i != slot && exe->tensors[i] == tensor && (output || i >= exe->input_count))
            return tn_fail(err, TN_ERROR_ARGUMENT, "an output cannot share its tensor");
    tn_tensor *before = exe->tensors[slot];
    exe->tensors[slot] = tn_tensor_retain(tensor);
    tn_tensor_release(before);
    return TN_OK;
}

tn_status tn_executable_bind_input(tn_executable *executable, size_t index, tn_tensor *tensor,
                                   tn_error *err) {
    return bind(executable, false, index, tensor, err);
}

tn_status tn_executable_bind_output(tn_executable *executable, size_t index, tn_tensor *tensor,
                                    tn_error *err) {
    return bind(executable, true, index, tensor, err);
}

/* ---- Running ---- */

static tn_status check_apart(const tn_executable *exe, size_t input, tn_error *err) {
    const tn_tensor *in = exe->tensors[input];
    for (size_t i = 0; i < exe->output_count; i++) {
        const tn_tensor *out = exe->tensors[exe->input_count + i];
        const uintptr_t from = (uintptr_t)in->data, to = (uintptr_t)out->data;
        if ((in->attached || out->attached) && tn_tensor_bytes(in) && out->capacity &&
            (to - from < tn_tensor_bytes(in) || from - to < out->capacity))
            return tn_fail(err, TN_ERROR_ARGUMENT, "input %zu and output %zu share memory", input,
                           i);
    }
    return TN_OK;
}

static tn_status pass_inputs(tn_executable *exe, tn_error *err) {
    for (size_t i = 0; i < exe->input_count; i++) {
        const tn_tensor *own = exe->own[i], *tensor = exe->tensors[i];
        tn_value *twin = tn_frame_input(exe->frame, i);
        TN_TRY(tn_context(err, tn_tensor_to_cell(tensor, &exe->runner.state->blobs, twin, err),
                          "input %zu", i));
        if (tensor != own && twin->kind == TN_KIND_TENSOR &&
            !tn_shape_fits(&twin->shape, &own->declared))
            return tn_fail(err, TN_ERROR_ARGUMENT, "input \"%s\": shape %pS does not fit %pS",
                           own->name, &twin->shape, &own->declared);
        TN_TRY(check_apart(exe, i, err));
    }
    return TN_OK;
}

tn_status tn_executable_prepare(tn_executable *executable, tn_error *err) {
    tn_error unwanted;
    err = err ? err : &unwanted;
    tn_status status = pass_inputs(executable, err);
    if (status == TN_OK)
        status = tn_frame_prepare(executable->frame, err);
    tn_frame_finish(executable->frame);
    return status;
}

static tn_status run(tn_executable *exe, tn_error *err) {
    tn_runner *runner = &exe->runner;
    if (runner->timeout || runner->program->options.profile)
        runner->run_start = tn_clock();
    TN_TRY(tn_runner_poll(runner, err));
    TN_TRY(pass_inputs(exe, err));
    TN_TRY(tn_frame_run(exe->frame, err));
    for (size_t i = 0; i < exe->output_count; i++)
        TN_TRY(tn_tensor_from_cell(exe->frame->outputs[i], tn_frame_output(exe->frame, i), err));
    return TN_OK;
}

tn_status tn_executable_run(tn_executable *executable, tn_error *err) {
    tn_error unwanted;
    const tn_status status = run(executable, err ? err : &unwanted);
    tn_frame_finish(executable->frame);
    if (status == TN_ERROR_CANCELLED)
        atomic_store(&executable->runner.cancelled, false);
    return status;
}

void tn_executable_cancel(tn_executable *executable) {
    atomic_store(&executable->runner.cancelled, true);
}

void tn_executable_set_timeout(tn_executable *executable, double seconds) {
    const double a_century = 3e9;
    executable->runner.timeout =
        seconds > 0 && seconds < a_century ? (uint64_t)(seconds * 1e9) + 1 : 0;
}

tn_status tn_executable_reset_state(tn_executable *executable, tn_error *err) {
    return tn_state_reset(executable->runner.state, err);
}

tn_status tn_executable_save_state(const tn_executable *executable, void *data, size_t capacity,
                                   size_t *size, tn_error *err) {
    return tn_state_save(executable->runner.state, data, capacity, size, err);
}

tn_status tn_executable_restore_state(tn_executable *executable, const void *data, size_t size,
                                      tn_error *err) {
    return tn_state_restore(executable->runner.state, data, size, err);
}
