/* From a model to a program: copy, infer, rewrite, partition, compile. */
#include "runtime/program.h"

#include "base/error.h"
#include "graph/single_use.h"
#include "graph/value.h"
#include "ops/infer.h"
#include "passes/passes.h"

/* Versions with this bit belong to constants; a running model gives out the others. */
#define CONSTANT_VERSION 0x80000000U

tn_program *tn_program_retain(tn_program *program) {
    atomic_fetch_add(&program->references, 1);
    return program;
}

void tn_program_release(tn_program *program) {
    if (!program || atomic_fetch_sub(&program->references, 1) != 1)
        return;
    tn_runtime *runtime = program->runtime;
    for (tn_plan *plan = program->plans; plan; plan = plan->next) {
        for (size_t i = 0; i < plan->unit_count; i++)
            tn_unit_release(&plan->units[i]);
        tn_free(program->heap, plan->units);
        tn_free(program->heap, plan->stages);
        tn_free(program->heap, plan->watches);
        tn_free(program->heap, plan->updates);
    }
    for (size_t i = 0; i < program->options.backend_count; i++)
        tn_backend_release(program->options.backends[i]);
    tn_name_map_clear(&program->ports_by_name[0]);
    tn_name_map_clear(&program->ports_by_name[1]);
    tn_backend_release(program->interpreter);
    tn_backend_release(program->custom);
    tn_model_release(program->model);
    tn_free(program->heap, program);
    tn_runtime_release(runtime);
}

tn_status tn_program_interpreter(tn_program *program, tn_backend **interpreter, tn_error *err) {
    if (!program->interpreter)
        TN_TRY(tn_backend_open_named(program->runtime, "interpreter:threads=1",
                                     &program->interpreter, err));
    *interpreter = program->interpreter;
    return TN_OK;
}

tn_status tn_program_poll(const tn_program *program, tn_error *err) {
    const double limit = program->options.timeout;
    if (limit > 0 && (double)(tn_clock() - program->compile_start) > limit * 1e9)
        return tn_fail(err, TN_ERROR_TIMEOUT, "compiling passed its time limit of %g seconds",
                       limit);
    return TN_OK;
}

tn_status tn_model_find_signature(const tn_model *model, const char *key,
                                  const tn_signature **signature, tn_error *err) {
    for (size_t i = 0; (*signature = tn_model_signature(model, i)); i++)
        if (strcmp((*signature)->key, key) == 0)
            return TN_OK;
    tn_fail(err, TN_ERROR_NOT_FOUND, "no signature is called \"%s\"; the model has%s", key,
            model->signature_count ? "" : " none");
    for (size_t i = 0; i < model->signature_count; i++)
        tn_error_append(err, "%s \"%s\"", i ? "," : "", model->signatures[i]->key);
    return TN_ERROR_NOT_FOUND;
}

static tn_status keep_text(tn_program *program, const char **kept, const char *text,
                           tn_error *err) {
    *kept = text ? tn_arena_string(&program->model->arena, text, strlen(text), err) : NULL;
    return text && !*kept ? TN_ERROR_MEMORY : TN_OK;
}

static tn_status keep_backends(tn_program *program, const tn_compile_options *options,
                               tn_error *err) {
    tn_backend **kept =
        tn_arena_alloc(&program->model->arena, options->backend_count + 1, sizeof *kept, err);
    if (!kept)
        return TN_ERROR_MEMORY;
    program->options.backends = kept;
    for (size_t i = 0; i < options->backend_count; i++) {
        if (!options->backends || !options->backends[i] ||
            options->backends[i]->runtime != program->runtime)
            return tn_fail(err, TN_ERROR_ARGUMENT, "backend %zu is not of the model's runtime", i);
        kept[program->options.backend_count++] = tn_backend_retain(options->backends[i]);
    }
    const bool could_find_cpu = TN_BUILD_OS + TN_BUILD_CPU > 0;
    if (options->backend_count || !could_find_cpu)
        return TN_OK;
    const tn_status status = tn_backend_open_named(program->runtime, "cpu", kept, err);
    program->options.backend_count = status == TN_OK;
    if (status != TN_ERROR_NOT_FOUND || options->no_fallback)
        return status;
    tn_log(program->runtime, TN_LOG_WARNING, "using the interpreter: %s", err->message);
    return TN_OK;
}

static tn_status keep_options(tn_program *program, const tn_compile_options *options,
                              tn_error *err) {
    tn_compile_options *kept = &program->options;
    if (options->threads > TN_MAX_THREADS)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%u threads are more than the limit of %d",
                       (unsigned)options->threads, TN_MAX_THREADS);
    *kept = *options;
    kept->size = sizeof *kept;
    kept->signature = NULL;
    kept->share_state = NULL;
    kept->input_shapes = NULL;
    kept->input_shape_count = kept->backend_count = 0;
    TN_TRY(keep_text(program, &kept->placement, options->placement, err));
    TN_TRY(keep_text(program, &kept->disabled_passes, options->disabled_passes, err));
    return keep_backends(program, options, err);
}

static tn_status set_input_shapes(tn_graph *graph, const tn_compile_options *options,
                                  tn_error *err) {
    if (options->input_shape_count > graph->input_count)
        return tn_fail(err, TN_ERROR_ARGUMENT, "%zu input shapes were given, for %u inputs",
                       options->input_shape_count, (unsigned)graph->input_count);
    for (size_t i = 0; options->input_shapes && i < options->input_shape_count; i++) {
        tn_value *input = graph->inputs[i];
        if (!options->input_shapes[i])
            continue;
        input->shape = *options->input_shapes[i];
        const tn_type type = tn_value_type(input);
        TN_TRY(tn_context(err, tn_type_check(&type, TN_ERROR_ARGUMENT, err), "input \"%s\"",
                          input->name));
    }
    return TN_OK;
}

/* Shape inputs are small, and are read by the host and by any backend. */
static tn_status align_constants(const tn_unit *unit, tn_error *err) {
    const bool spared = unit->backend && (unit->backend->api->flags & TN_BACKEND_READS_UNALIGNED) &&
                        !tn_program_is_observed(unit->plan->program);
    for (size_t n = 0; n < unit->region.node_count; n++) {
        const tn_node *node = unit->region.nodes[n];
        for (size_t i = 0; i < node->input_count; i++)
            if (tn_is_constant(node->inputs[i]) && (!spared || tn_is_shape_input(node, i)))
                TN_TRY(tn_constant_align(unit->plan->graph->model, node->inputs[i], err));
    }
    return TN_OK;
}

static tn_status compile_plan(tn_plan *plan, tn_error *err) {
    tn_program *program = plan->program;
    tn_graph *graph = plan->graph;
    for (size_t i = 0; i < plan->first_made; i++)
        if (tn_is_constant(graph->values[i]))
            graph->values[i]->version = CONSTANT_VERSION | ++program->last_version;
    for (size_t i = 0; i < graph->output_count; i++)
        if (tn_is_constant(graph->outputs[i]))
            TN_TRY(tn_constant_align(graph->model, graph->outputs[i], err));
    for (size_t i = 0; i < plan->unit_count; i++)
        TN_TRY(align_constants(&plan->units[i], err));

    plan->packed_uses = tn_alloc(program->heap, plan->first_made, sizeof *plan->packed_uses, err);
    tn_status status = plan->packed_uses ? TN_OK : TN_ERROR_MEMORY;
    for (size_t i = 0; status == TN_OK && i < plan->unit_count; i++)
        if (plan->units[i].backend)
            status = tn_unit_compile(&plan->units[i], err);
    tn_free(program->heap, plan->packed_uses);
    plan->packed_uses = NULL;
    return status;
}

#if TN_BUILD_PASSES
/* Whether the backend would leave arithmetic in f16 or bf16 to the interpreter. */
static bool declines_halves(tn_backend *backend, const tn_graph *graph, tn_error *reason) {
    for (size_t n = 0; n < graph->node_count; n++) {
        const tn_node *node = graph->nodes[n];
        if (tn_computes_in_halves(node) && !(node->flags & TN_NODE_DOUBTFUL) &&
            tn_backend_ask(backend, node, reason) != TN_OK)
            return true;
        const tn_graph *subgraph;
        for (size_t i = 0; (subgraph = tn_node_subgraph(node, i)); i++)
            if (declines_halves(backend, subgraph, reason))
                return true;
    }
    return false;
}

static tn_status rewrite(tn_program *program, tn_graph *graph, tn_error *err) {
    const tn_compile_options *options = &program->options;
    tn_error reason;
    tn_backend *first = options->backend_count > 0 ? options->backends[0] : NULL;
    const tn_pass_options passes = {options->disabled_passes, tn_fold_node, program,
                                    first && declines_halves(first, graph, &reason),
                                    first && first->api->minor > 0};
    return tn_passes_run(graph, &passes, err);
}
#endif

static tn_status build(tn_program *program, const tn_model *model,
                       const tn_compile_options *options, tn_error *err) {
    if (options->signature)
        TN_TRY(tn_model_find_signature(model, options->signature, &program->signature, err));
    program->source = program->signature ? program->signature->graph : model->main;
    TN_TRY(tn_model_copy(model, program->source, &program->model, err));
    if (TN_BUILD_OS)
        TN_TRY(tn_model_take_constants(program->model, err));
    tn_graph *graph = program->model->main;
    TN_TRY(keep_options(program, options, err));
    TN_TRY(set_input_shapes(graph, options, err));
    TN_TRY(tn_program_index_ports(program, err));
    TN_TRY(tn_graph_infer(graph, err));
#if TN_BUILD_PASSES
    TN_TRY(rewrite(program, graph, err));
#endif
    TN_TRY(tn_partition(program, graph, &program->main, err));
    for (tn_plan *plan = program->plans; plan; plan = plan->next)
        TN_TRY(compile_plan(plan, err));
    return TN_BUILD_OS ? tn_model_return_files(program->model, err) : TN_OK;
}

tn_status tn_program_create(const tn_model *model, const tn_compile_options *options,
                            tn_program **program, tn_error *err) {
    tn_program *made = tn_alloc(model->heap, 1, sizeof *made, err);
    *program = NULL;
    if (!made)
        return TN_ERROR_MEMORY;
    atomic_init(&made->references, 1);
    made->runtime = tn_runtime_retain(model->runtime);
    made->heap = model->heap;
    made->compile_start = tn_clock();
    const tn_status status = build(made, model, options, err);
    if (status == TN_OK)
        *program = made;
    else
        tn_program_release(made);
    return status;
}
