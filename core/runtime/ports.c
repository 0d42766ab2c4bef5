/* An executable's inputs and outputs. A slot counts the inputs first, and then the outputs. */
#include "runtime/executable.h"

#include "base/error.h"
#include "graph/value.h"
#include "runtime/device.h"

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

tn_status tn_ports_create(tn_executable *exe, tn_error *err) {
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
        TN_TRY(tn_tensor_create_for(program->model->original,
                                    port_name(program->source, program->signature, i), &value,
                                    &exe->own[i], err));
        exe->tensors[i] = tn_tensor_retain(exe->own[i]);
    }
    return TN_OK;
}

void tn_ports_release(tn_executable *exe) {
    const size_t count = exe->input_count + exe->output_count;
    for (size_t i = 0; i < 2 * count; i++)
        tn_tensor_release(exe->own[i]);
    for (size_t i = 0; exe->residents && i < count; i++)
        tn_tensor_release(exe->residents[i].tensor);
    tn_free(exe->runner.program->heap, exe->own);
    tn_free(exe->runner.program->heap, exe->residents);
}

size_t tn_executable_input_count(const tn_executable *executable) {
    return executable->input_count;
}

size_t tn_executable_output_count(const tn_executable *executable) {
    return executable->output_count;
}

static tn_resident *resident_at(const tn_executable *exe, size_t slot) {
    return exe->residents && exe->residents[slot].tensor ? &exe->residents[slot] : NULL;
}

static tn_tensor *tensor_at(const tn_executable *exe, size_t slot) {
    return resident_at(exe, slot) ? exe->residents[slot].tensor : exe->tensors[slot];
}

tn_tensor *tn_executable_input(tn_executable *executable, size_t index) {
    return index < executable->input_count ? tensor_at(executable, index) : NULL;
}

tn_tensor *tn_executable_output(tn_executable *executable, size_t index) {
    return index < executable->output_count ? tensor_at(executable, executable->input_count + index)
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

static void replace_tensor(tn_tensor **place, tn_tensor *tensor) {
    tn_tensor *before = *place;
    *place = tensor ? tn_tensor_retain(tensor) : NULL;
    tn_tensor_release(before);
}

static tn_status set_tensor(tn_executable *exe, size_t slot, tn_tensor *tensor, tn_error *err) {
    const tn_program *program = exe->runner.program;
    const tn_backend *space = tensor->buffer.space;
    if (space) {
        TN_TRY(
            TN_RESERVE(program->heap, exe->residents, exe->input_count + exe->output_count, err));
        TN_TRY(tn_tensor_resize(exe->own[slot], &tensor->type.shape, err));
        exe->frame->residents = exe->residents;
        exe->residents[slot].stays =
            tn_stays_on_device(program->main, port(program->main->graph, slot), space);
    }
    if (exe->residents)
        replace_tensor(&exe->residents[slot].tensor, space ? tensor : NULL);
    replace_tensor(&exe->tensors[slot], space ? exe->own[slot] : tensor);
    return TN_OK;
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
        if (i != slot && tensor_at(exe, i) == tensor && (output || i >= exe->input_count))
            return tn_fail(err, TN_ERROR_ARGUMENT, "an output cannot share its tensor");
    return set_tensor(exe, slot, tensor, err);
}

tn_status tn_executable_bind_input(tn_executable *executable, size_t index, tn_tensor *tensor,
                                   tn_error *err) {
    return bind(executable, false, index, tensor, err);
}

tn_status tn_executable_bind_output(tn_executable *executable, size_t index, tn_tensor *tensor,
                                    tn_error *err) {
    return bind(executable, true, index, tensor, err);
}

/* ---- Around a run ---- */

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

tn_status tn_ports_pass_inputs(tn_executable *exe, tn_error *err) {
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

/* Brings the contents of device tensors to the host, where it needs them. */
tn_status tn_ports_fetch_residents(tn_executable *exe, tn_error *err) {
    for (size_t i = 0; exe->residents && i < exe->input_count + exe->output_count; i++) {
        tn_resident *resident = &exe->residents[i];
        resident->written = false;
        if (i < exe->input_count && resident->tensor)
            TN_TRY(resident->stays
                       ? tn_tensor_resize(exe->own[i], &resident->tensor->type.shape, err)
                       : tn_tensor_copy(exe->own[i], resident->tensor, err));
    }
    return TN_OK;
}

tn_status tn_ports_deliver_output(tn_executable *exe, size_t index, tn_error *err) {
    const tn_resident *resident = resident_at(exe, exe->input_count + index);
    if (resident && resident->written)
        return TN_OK;
    return tn_tensor_from_cell(tensor_at(exe, exe->input_count + index),
                               tn_frame_output(exe->frame, index), err);
}
