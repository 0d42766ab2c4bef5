/* An executable's inputs and outputs. A position counts the inputs first, and then the outputs. */
#include "runtime/executable.h"

#include "base/error.h"
#include "graph/value.h"
#include "runtime/device.h"
#include "runtime/in_place.h"

enum {
    MOST_TO_SEARCH = 16 /* more inputs or outputs than this get an index of their names */
};

/* The outputs, in the order of their addresses. */
typedef struct tn_output_rank {
    uint32_t output;
    uint32_t furthest; /* of this output and those before it, the one that ends last */
} output_rank;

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
    TN_TRY(TN_RESERVE(program->heap, exe->by_address, graph->output_count, err));
    for (uint32_t i = 0; i < graph->output_count; i++)
        exe->by_address[i].output = i;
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
    for (size_t i = 0; exe->residents && i < count; i++) {
        tn_tensor_release(exe->residents[i].tensor);
        tn_buffer_release(&exe->residents[i].aside);
    }
    tn_free(exe->runner.program->heap, exe->own);
    tn_free(exe->runner.program->heap, exe->residents);
    tn_free(exe->runner.program->heap, exe->by_address);
}

size_t tn_executable_input_count(const tn_executable *executable) {
    return executable->input_count;
}

size_t tn_executable_output_count(const tn_executable *executable) {
    return executable->output_count;
}

static tn_resident *resident_at(const tn_executable *exe, size_t position) {
    return exe->residents && exe->residents[position].tensor ? &exe->residents[position] : NULL;
}

static tn_tensor *tensor_at(const tn_executable *exe, size_t position) {
    return resident_at(exe, position) ? exe->residents[position].tensor : exe->tensors[position];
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

static tn_value **side_of(const tn_graph *graph, bool output) {
    return output ? graph->outputs : graph->inputs;
}

/* A later name replaces an earlier one, so this goes against find_port's order of preference. */
static tn_status index_side(tn_program *program, bool output, tn_error *err) {
    const tn_graph *graph = program->source;
    const tn_signature *namings[] = {NULL, naming_signature(program)};
    const size_t first = output ? graph->input_count : 0;
    const size_t count = output ? graph->output_count : graph->input_count;
    tn_name_map *map = &program->ports_by_name[output];
    map->heap = program->heap;
    for (size_t n = 0; TN_BUILD_OS && count > MOST_TO_SEARCH && n < (namings[1] ? 2 : 1); n++) {
        for (size_t i = count; i-- > 0;) {
            const char *name = port_name(graph, namings[n], first + i);
            TN_TRY(tn_name_map_put(map, name, strlen(name), side_of(graph, output) + i, err));
        }
    }
    return TN_OK;
}

tn_status tn_program_index_ports(tn_program *program, tn_error *err) {
    TN_TRY(index_side(program, false, err));
    return index_side(program, true, err);
}

static tn_status find_port(const tn_executable *exe, bool output, const char *name, size_t *index,
                           tn_error *err) {
    const tn_graph *graph = exe->runner.program->source;
    const tn_name_map *map = &exe->runner.program->ports_by_name[output];
    tn_value **found = TN_BUILD_OS && name ? tn_name_map_get(map, name, strlen(name)) : NULL;
    if (found) {
        *index = (size_t)(found - side_of(graph, output));
        return TN_OK;
    }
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

static tn_status set_tensor(tn_executable *exe, size_t position, tn_tensor *tensor, tn_error *err) {
    const tn_program *program = exe->runner.program;
    const tn_backend *space = tensor->buffer.space;
    if (space) {
        TN_TRY(
            TN_RESERVE(program->heap, exe->residents, exe->input_count + exe->output_count, err));
        TN_TRY(tn_tensor_resize(exe->own[position], &tensor->type.shape, err));
        exe->frame->residents = exe->residents;
        exe->residents[position].stays =
            tn_stays_on_device(program->main, port(program->main->graph, position), space);
    }
    if (exe->residents)
        replace_tensor(&exe->residents[position].tensor, space ? tensor : NULL);
    replace_tensor(&exe->tensors[position], space ? exe->own[position] : tensor);
    return TN_OK;
}

static tn_status bind(tn_executable *exe, bool output, size_t index, tn_tensor *tensor,
                      tn_error *err) {
    const char *role = output ? "output" : "input";
    if (index >= (output ? exe->output_count : exe->input_count))
        return tn_fail(err, TN_ERROR_ARGUMENT, "there is no %s %zu", role, index);
    const size_t position = index + (output ? exe->input_count : 0);
    const tn_tensor *own = exe->own[position];
    tensor = tensor ? tensor : exe->own[position];
    if (tensor->type.dtype != own->type.dtype || tensor->type.kind != own->type.kind)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%s \"%s\" is %s, and the tensor is %s%s", role,
                       own->name, tn_dtype_name(own->type.dtype), tn_dtype_name(tensor->type.dtype),
                       tensor->type.kind != own->type.kind ? " of another kind" : "");
    const bool may_be_bound =
        tensor != own && tensor != tensor_at(exe, position) && atomic_load(&tensor->references) > 1;
    for (size_t i = output ? 0 : exe->input_count;
         may_be_bound && i < exe->input_count + exe->output_count; i++) {
        if (tensor_at(exe, i) == tensor && output && i >= exe->input_count)
            return tn_fail(err, TN_ERROR_ARGUMENT, "two outputs cannot share a tensor");
        exe->has_shared |= tensor_at(exe, i) == tensor;
    }
    return set_tensor(exe, position, tensor, err);
}

tn_status tn_executable_bind_input(tn_executable *executable, size_t index, tn_tensor *tensor,
                                   tn_error *err) {
    return bind(executable, false, index, tensor, err);
}

tn_status tn_executable_bind_output(tn_executable *executable, size_t index, tn_tensor *tensor,
                                    tn_error *err) {
    return bind(executable, true, index, tensor, err);
}

/* 1 + the index of the output whose tensor is this input's too; 0 for none. */
static size_t output_sharing(const tn_executable *exe, size_t input) {
    for (size_t i = 0; exe->has_shared && i < exe->output_count; i++)
        if (tensor_at(exe, exe->input_count + i) == tensor_at(exe, input))
            return i + 1;
    return 0;
}

bool tn_ports_share_a_tensor(const tn_executable *exe) {
    for (size_t i = 0; i < exe->input_count; i++)
        if (output_sharing(exe, i))
            return true;
    return false;
}

/* ---- Around a run ---- */

static uintptr_t output_start(const tn_executable *exe, uint32_t output) {
    return (uintptr_t)exe->tensors[exe->input_count + output]->data;
}

/* 0 if it has no memory. */
static uintptr_t output_end(const tn_executable *exe, uint32_t output) {
    const size_t capacity = exe->tensors[exe->input_count + output]->capacity;
    const uintptr_t start = output_start(exe, output);
    return !capacity ? 0 : capacity < UINTPTR_MAX - start ? start + capacity : UINTPTR_MAX;
}

/* Shell's sort, which needs no memory. Outputs seldom move, and then one pass finds that. */
static void rank_outputs(const tn_executable *exe) {
    output_rank *ranks = exe->by_address;
    size_t gap = 0;
    for (size_t i = 1; !gap && i < exe->output_count; i++)
        if (output_start(exe, ranks[i - 1].output) > output_start(exe, ranks[i].output))
            gap = exe->output_count / 3 + 1;
    for (; gap; gap = gap > 1 ? gap / 3 + 1 : 0) {
        for (size_t i = gap; i < exe->output_count; i++) {
            const output_rank moved = ranks[i];
            const uintptr_t start = output_start(exe, moved.output);
            size_t j = i;
            for (; j >= gap && output_start(exe, ranks[j - gap].output) > start; j -= gap)
                ranks[j] = ranks[j - gap];
            ranks[j] = moved;
        }
    }
    for (size_t i = 0; i < exe->output_count; i++) {
        const uint32_t own = ranks[i].output, before = i ? ranks[i - 1].furthest : own;
        ranks[i].furthest = output_end(exe, own) > output_end(exe, before) ? own : before;
    }
}

/* An input whose memory is an output's is copied aside, unless the run updates it in place. */
static tn_status keep_apart(const tn_executable *exe, size_t input, tn_error *err) {
    const uintptr_t start = (uintptr_t)exe->tensors[input]->data;
    const uintptr_t end = start + tn_tensor_bytes(exe->tensors[input]);
    size_t below = 0; /* how many outputs start before the input ends */
    for (size_t above = start && start != end ? exe->output_count : 0; below < above;) {
        const size_t middle = below + (above - below) / 2;
        if (output_start(exe, exe->by_address[middle].output) < end)
            below = middle + 1;
        else
            above = middle;
    }
    const uint32_t output = below ? exe->by_address[below - 1].furthest : 0;
    if (!below || output_end(exe, output) <= start)
        return TN_OK;
    if (output_start(exe, output) != start)
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "input %zu and output %u share memory, but do not start together", input,
                       (unsigned)output);
    if (TN_BUILD_UPDATES && tn_updates_input(exe->frame->plan, output, input))
        return TN_OK;
    tn_value *running = tn_frame_input(exe->frame, input);
    return tn_slot_hold(&exe->runner.state->blobs, running, running, err);
}

tn_status tn_ports_pass_inputs(tn_executable *exe, tn_error *err) {
    rank_outputs(exe);
    for (size_t i = 0; i < exe->input_count; i++) {
        const tn_tensor *own = exe->own[i], *tensor = exe->tensors[i];
        tn_value *running = tn_frame_input(exe->frame, i);
        TN_TRY(tn_context(err, tn_tensor_to_slot(tensor, &exe->runner.state->blobs, running, err),
                          "input %zu", i));
        if (tensor != own && running->kind == TN_KIND_TENSOR &&
            !tn_shape_fits(&running->shape, &own->declared))
            return tn_fail(err, TN_ERROR_ARGUMENT, "input \"%s\": shape %pS does not fit %pS",
                           own->name, &running->shape, &own->declared);
        TN_TRY(keep_apart(exe, i, err));
    }
    return TN_OK;
}

static tn_status copy_aside(tn_resident *resident, tn_error *err) {
    const tn_buffer *from = &resident->tensor->buffer;
    TN_TRY(tn_buffer_reserve(from->space, from->size, &resident->aside, err));
    const tn_buffer to = {from->space, resident->aside.handle, 0, from->size};
    return tn_buffer_copy(&to, from, err);
}

/* Only the last of several updates would be given the tensor's buffer. */
static bool is_one_update(const tn_plan *plan, size_t output, size_t input) {
    return TN_BUILD_UPDATES && tn_updates_input(plan, output, input) &&
           plan->graph->outputs[output]->producer->inputs[0] == plan->graph->inputs[input];
}

/* Brings the contents of device tensors to the host, where it needs them. */
tn_status tn_ports_fetch_residents(tn_executable *exe, tn_error *err) {
    for (size_t i = 0; exe->residents && i < exe->input_count + exe->output_count; i++) {
        tn_resident *resident = &exe->residents[i];
        resident->written = false;
        if (i >= exe->input_count || !resident->tensor)
            continue;
        TN_TRY(resident->stays ? tn_tensor_resize(exe->own[i], &resident->tensor->type.shape, err)
                               : tn_tensor_copy(exe->own[i], resident->tensor, err));
        const size_t output = output_sharing(exe, i);
        resident->is_set_aside = output && !is_one_update(exe->frame->plan, output - 1, i);
        if (resident->is_set_aside)
            TN_TRY(copy_aside(resident, err));
    }
    return TN_OK;
}

tn_status tn_ports_deliver_output(tn_executable *exe, size_t index, tn_error *err) {
    const tn_resident *resident = resident_at(exe, exe->input_count + index);
    if (resident && resident->written)
        return TN_OK;
    TN_TRY(tn_slot_fetch(tn_frame_output(exe->frame, index), err));
    return tn_tensor_from_slot(tensor_at(exe, exe->input_count + index),
                               tn_frame_output(exe->frame, index), err);
}
