/* The services that the host gives to plugins. See plugin.h. */
#include "runtime/frame.h"

#include "base/error.h"
#include "graph/value.h"
#include "runtime/device.h"
#include "runtime/planner.h"

static void host_log(const tn_host *host, tn_log_level level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tn_vlog(tn_host_runtime(host), level, format, args);
    va_end(args);
}

static tn_status blame(tn_error *err, const tn_node *node) {
    return tn_node_blame(err, err->code, node);
}

/* Blocks of up to this size are mostly packed weights. Larger ones get huge pages, or are room that
 * may never be used. */
enum {
    MOST_FILLED_AT_ONCE = 2 << 20
};

static void *allocate(const tn_host *host, size_t size, tn_error *err) {
    void *memory = tn_alloc_aligned(&tn_host_runtime(host)->heap, size, err);
    if (TN_BUILD_OS && memory && size < MOST_FILLED_AT_ONCE)
        tn_expect_writes(memory, size);
    return memory;
}

static void release(const tn_host *host, void *memory) {
    tn_free(&tn_host_runtime(host)->heap, memory);
}

static void parallel_for(const tn_call *call, size_t count, tn_task_fn *task, void *context) {
    tn_pool_run(((const tn_unit_instance *)call)->unit->pool, count, task, context);
}

static tn_status step_done(const tn_call *call, const tn_step *step, tn_error *err) {
    tn_unit_instance *instance = (tn_unit_instance *)call;
    if (!instance->frame)
        return tn_program_poll(instance->unit->plan->program, err);
    const tn_runner *runner = instance->frame->runner;
    if (instance->unit->kind != TN_UNIT_REGION) /* perhaps outside a run, and so not cancelled */
        return tn_runner_check_time(runner, err);
    if (runner->program->options.profile && step) {
        if (tn_unit_is_on_device(instance->unit))
            TN_TRY(tn_device_wait(instance->unit->backend, err));
        TN_TRY(tn_count_step(instance, step, err));
    }
    return tn_runner_poll(runner, err);
}

static tn_status resize_output(const tn_call *call, tn_value *output, const tn_shape *shape,
                               tn_error *err) {
    const tn_unit_instance *instance = (const tn_unit_instance *)call;
    const tn_node *last = call->region->nodes[call->region->node_count - 1];
    const tn_shape *expected = &instance->unit->plan->graph->values[output->id]->shape;
    if (output->producer != last || !(tn_op_describe(last->op)->traits & TN_TRAIT_SIZES_ITSELF))
        return tn_fail(err, TN_ERROR_BACKEND, "resized an output whose shape was settled");
    TN_TRY(tn_shape_check(shape, output->dtype, TN_ERROR_MEMORY, err));
    if (tn_shape_count(shape) < 0 || !tn_shape_fits(shape, expected))
        return tn_fail(err, TN_ERROR_BACKEND, "resized an output of shape %pS to %pS", expected,
                       shape);
    output->shape = *shape;
    return instance->frame ? tn_frame_provide(instance->frame, output, err)
                           : tn_slot_provide(instance->blobs, output, err);
}

#if TN_BUILD_OS
static char *allocate_text(const tn_call *call, size_t size, tn_error *err) {
    const tn_frame *frame = ((const tn_unit_instance *)call)->frame;
    if (frame)
        return tn_string_store_take(&frame->runner->text, frame->runner->program->heap, size, err);
    tn_fail(err, TN_ERROR_BACKEND, "only a run can make text");
    return NULL;
}
#endif

void tn_host_init(tn_host *host) {
    *host = (tn_host) {
        .size = sizeof *host, .major = TN_PLUGIN_MAJOR, .minor = TN_PLUGIN_MINOR,
        .register_backend = tn_manager_register, .fail = tn_fail, .log = host_log,
        .describe_op = tn_op_describe, .blame = blame, .allocate = allocate, .release = release,
        .plan = tn_plan_blocks, .constant_packed = tn_unit_constant_packed,
        .parallel_for = parallel_for, .step_done = step_done, .resize_output = resize_output,
#if TN_BUILD_OS
        .allocate_text = allocate_text,
#endif
    };
}
