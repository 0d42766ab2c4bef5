#include "runtime/executable.h"

#include "base/error.h"
#include "runtime/device.h"
#include "runtime/in_place.h"

static void start_clock(tn_runner *runner) {
    if (runner->timeout || runner->program->options.profile)
        runner->run_start = tn_clock();
}

/* A model that updates state in place tends to go back and forth between long inputs and one short
 * one, as a prompt and a token are. So its smallest inputs keep a frame, with its plans, and all
 * others take turns in a second. */
static tn_status choose_frame(tn_executable *exe, tn_error *err) {
    tn_frame *last = exe->frame, *other = exe->idle_frame;
    if (!TN_BUILD_UPDATES || last->plan->update_count == 0)
        return TN_OK;
    uint64_t bytes = 1; /* 0 is for a frame that has not been used */
    for (size_t i = 0; i < exe->input_count; i++)
        bytes += tn_tensor_bytes(tn_executable_input(exe, i));
    bool stays = last->input_bytes == 0 || last->input_bytes == bytes;
    if (!stays && other && other->input_bytes != bytes) {
        const bool is_smallest = bytes < last->input_bytes && bytes < other->input_bytes;
        stays = is_smallest == (last->input_bytes < other->input_bytes);
    }
    if (!stays) {
        const tn_status status =
            other ? TN_OK : tn_frame_create(&exe->runner, last->plan, &other, err);
        if (status != TN_OK) {
            tn_frame_destroy(other);
            return status;
        }
        other->outputs = last->outputs;
        other->residents = last->residents;
        tn_frame_pass_arena(other, last);
        exe->frame = other;
        exe->idle_frame = last;
    }
    exe->frame->input_bytes = bytes;
    return TN_OK;
}

static tn_status prepare(tn_executable *exe, tn_error *err) {
    if (tn_ports_share_a_tensor(exe)) /* resizing that output would spoil the input */
        return TN_OK;
    start_clock(&exe->runner);
    TN_TRY(choose_frame(exe, err));
    tn_status status = tn_ports_pass_inputs(exe, err);
    if (status == TN_OK)
        status = tn_frame_prepare(exe->frame, err);
    tn_frame_finish(exe->frame);
    return status;
}

static tn_status set_up(tn_executable *exe, tn_state *shared, tn_error *err) {
    tn_runner *runner = &exe->runner;
    tn_executable_set_timeout(exe, runner->program->options.timeout);
    if (shared)
        runner->state = tn_state_retain(shared);
    else
        TN_TRY(tn_state_create(runner->program->model->original, &runner->state, err));
    TN_TRY(tn_ports_create(exe, err));
    TN_TRY(tn_frame_create(runner, runner->program->main, &exe->frame, err));
    exe->frame->outputs = exe->tensors + exe->input_count;
    for (size_t i = 0; i < exe->input_count; i++)
        if (!tn_tensor_data(exe->tensors[i]))
            return TN_OK;
    return prepare(exe, err);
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
    tn_frame_destroy(executable->idle_frame);
    tn_device_release_arenas(runner);
    tn_ports_release(executable);
    for (size_t i = 0; i < runner->counter_count; i++)
        tn_free(program->heap, runner->counters[i]);
    tn_free(program->heap, runner->counters);
#if TN_BUILD_OS
    tn_string_store_clear(&runner->text, program->heap);
#endif
    tn_state_release(runner->state);
    tn_free(program->heap, executable);
    tn_program_release(program);
}

tn_status tn_executable_prepare(tn_executable *executable, tn_error *err) {
    tn_error unwanted;
    return prepare(executable, err ? err : &unwanted);
}

static tn_status run(tn_executable *exe, tn_error *err) {
    tn_runner *runner = &exe->runner;
    start_clock(runner);
    TN_TRY(tn_runner_poll(runner, err));
    TN_TRY(choose_frame(exe, err));
    TN_TRY(tn_ports_fetch_residents(exe, err));
    TN_TRY(tn_ports_pass_inputs(exe, err));
    TN_TRY(tn_frame_run(exe->frame, err));
    for (size_t i = 0; i < exe->output_count; i++)
        TN_TRY(tn_ports_deliver_output(exe, i, err));
    return TN_OK;
}

#if TN_BUILD_OS
/* After a failure, outputs may point at text that they do not own, or at nothing. */
static void let_go_of_text(tn_executable *exe, tn_status status) {
    for (size_t i = 0; status != TN_OK && i < exe->output_count; i++) {
        const tn_tensor *output = exe->tensors[exe->input_count + i];
        if (output->type.dtype == TN_STRING && tn_tensor_data(output))
            memset(output->data, 0, tn_tensor_bytes(output));
    }
    tn_string_store_rewind(&exe->runner.text, exe->runner.program->heap);
}
#endif

tn_status tn_executable_run(tn_executable *executable, tn_error *err) {
    tn_error unwanted;
    const tn_status status = run(executable, err ? err : &unwanted);
    tn_frame_finish(executable->frame);
#if TN_BUILD_OS
    let_go_of_text(executable, status);
#endif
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
