/* The public builder: the emitter, with everything that the caller passes copied and checked. */
#include "tenon/builder.h"

#include "base/error.h"
#include "ops/emit.h"

struct tn_builder {
    tn_runtime *runtime;
    tn_emitter emitter;
    tn_error error;
    tn_graph **outer; /* the graphs that wait for the open one to close */
    size_t depth;
};

tn_status tn_builder_create(tn_runtime *runtime, tn_builder **builder, tn_error *err) {
    tn_builder *made = tn_alloc(&runtime->heap, 1, sizeof *made, err);
    tn_model *model = NULL;
    *builder = NULL;
    if (!made)
        return TN_ERROR_MEMORY;
    made->runtime = tn_runtime_retain(runtime);
    if (tn_model_create(runtime, &model, err) == TN_OK) {
        model->format = "builder";
        model->main = tn_graph_create(model, "main", err);
        tn_emitter_init(&made->emitter, model, model->main, &made->error);
    }
    if (!model || !model->main) {
        tn_builder_release(made);
        return TN_ERROR_MEMORY;
    }
    *builder = made;
    return TN_OK;
}

void tn_builder_release(tn_builder *builder) {
    if (!builder)
        return;
    tn_runtime *runtime = builder->runtime;
    tn_model_release(builder->emitter.model);
    tn_free(&runtime->heap, builder->outer);
    tn_free(&runtime->heap, builder);
    tn_runtime_release(runtime);
}

tn_status tn_builder_status(const tn_builder *builder, tn_error *err) {
    if (builder->emitter.status != TN_OK && err)
        *err = builder->error;
    return builder->emitter.status;
}

/* The copy is aligned for any element type. NULL after a failure, or if `data` is. */
static void *copy_bytes(tn_emitter *e, const void *data, size_t size) {
    void *copy = data ? tn_emit_alloc(e, size, 1) : NULL;
    return copy ? memcpy(copy, data, size) : NULL;
}

static const char *copy_name(tn_emitter *e, const char *name) {
    return name ? copy_bytes(e, name, strlen(name) + 1) : NULL;
}

static tn_type copy_type(tn_emitter *e, const tn_type *type) {
    tn_type copy = type ? *type : (tn_type){0};
    if (e->status == TN_OK &&
        tn_emit_check(e, tn_constant_type_check(&copy, TN_ERROR_MODEL, e->err)) && copy.quant) {
        copy.quant = tn_quantization_copy(&e->model->arena, copy.quant, e->err);
        tn_emit_check(e, copy.quant ? TN_OK : TN_ERROR_MEMORY);
    }
    return copy;
}

const tn_value *tn_builder_input(tn_builder *builder, const char *name, const tn_type *type) {
    tn_emitter *e = &builder->emitter;
    const tn_type kept = copy_type(e, type);
    return tn_emit_input(e, copy_name(e, name), &kept);
}

const tn_value *tn_builder_constant(tn_builder *builder, const char *name, const tn_type *type,
                                    const void *data, size_t size) {
    tn_emitter *e = &builder->emitter;
    const tn_type kept = copy_type(e, type);
    tn_value *value =
        tn_emit_constant(e, copy_name(e, name), &kept, copy_bytes(e, data, size), size);
    if (e->status == TN_OK && tn_is_string(value->dtype))
        tn_emit_check(
            e, tn_strings_keep(&e->model->arena, value->data, tn_value_count(value), e->err));
    return value;
}

void tn_builder_output(tn_builder *builder, const char *name, const tn_value *value) {
    tn_emitter *e = &builder->emitter;
    if (e->status == TN_OK)
        tn_emit_output(e, copy_name(e, name), (tn_value *)value);
}

static void check_closed(tn_builder *builder, const tn_graph *graph) {
    tn_emitter *e = &builder->emitter;
    bool open = graph == e->graph;
    for (size_t i = 0; i < builder->depth; i++)
        open |= graph == builder->outer[i];
    if (graph && (open || graph->model != e->model))
        tn_emit_fail(e, TN_ERROR_ARGUMENT, "graph \"%s\" is not one that this builder has closed",
                     graph->name);
}

/* The caller's attributes, with defaults for the fields that its headers did not have. */
static const void *complete_attrs(tn_builder *builder, const tn_node_spec *spec) {
    tn_emitter *e = &builder->emitter;
    const tn_op_info *info = tn_op_describe(spec->op);
    if (!spec->attrs || !info)
        return NULL;
    if (spec->attrs_size == 0 || spec->attrs_size > info->attrs_size)
        tn_emit_fail(e, TN_ERROR_ARGUMENT, "attrs_size is %zu, and %s's attributes take %u bytes",
                     spec->attrs_size, info->name, (unsigned)info->attrs_size);
    void *attrs = tn_emit_alloc(e, 1, info->attrs_size);
    if (!attrs)
        return NULL;
    tn_op_default_attrs(spec->op, attrs, info->attrs_size);
    memcpy(attrs, spec->attrs, spec->attrs_size);
    const tn_node probe = {.op = spec->op, .attrs = attrs};
    for (size_t i = 0; tn_node_subgraph_field(&probe, i); i++)
        check_closed(builder, tn_node_subgraph(&probe, i));
    return attrs;
}

static const tn_type *copy_output_types(tn_emitter *e, const tn_type *types, size_t count) {
    tn_type *copies = types ? tn_emit_alloc(e, count, sizeof *copies) : NULL;
    for (size_t i = 0; copies && i < count; i++)
        if (types[i].dtype != TN_DTYPE_NONE)
            copies[i] = copy_type(
                e, &(tn_type){types[i].dtype, .shape = {TN_UNKNOWN}, .quant = types[i].quant});
    return copies;
}

const tn_value *tn_builder_node(tn_builder *builder, const tn_node_spec *spec) {
    tn_emitter *e = &builder->emitter;
    tn_node_spec node;
    if (e->status != TN_OK || !tn_emit_check(e, tn_read_options(&node, sizeof node, spec, e->err)))
        return tn_emit_placeholder(e);
    if (node.input_count && !node.inputs)
        return tn_emit_fail(e, TN_ERROR_ARGUMENT, "input_count is set, but inputs is NULL");
    const tn_op_info *info = tn_op_describe(node.op);
    const size_t count = node.output_count || !info ? node.output_count : info->min_outputs;
    tn_value **outputs = tn_emit_alloc(e, count, sizeof(tn_value *));
    if (!outputs)
        return tn_emit_placeholder(e);
    e->name = copy_name(e, node.name);
    e->source_index = (int32_t)e->graph->node_count;
    e->rounding = node.rounding;
    const void *attrs = complete_attrs(builder, &node);
    tn_emit_node(e, node.op, attrs, (tn_value *const *)node.inputs, node.input_count, outputs,
                 count, copy_output_types(e, node.output_types, count));
    return count ? outputs[0] : tn_emit_placeholder(e);
}

void tn_builder_open_graph(tn_builder *builder, const char *name) {
    tn_emitter *e = &builder->emitter;
    name = copy_name(e, name);
    if (e->status != TN_OK ||
        !tn_emit_check(e, TN_RESERVE(e->model->heap, builder->outer, builder->depth + 1, e->err)))
        return;
    tn_graph *graph = tn_graph_create(e->model, name, e->err);
    if (tn_emit_check(e, graph ? TN_OK : TN_ERROR_MEMORY)) {
        builder->outer[builder->depth++] = e->graph;
        e->graph = graph;
        e->in_subgraph = true;
    }
}

const tn_graph *tn_builder_close_graph(tn_builder *builder) {
    tn_emitter *e = &builder->emitter;
    if (builder->depth == 0)
        tn_emit_fail(e, TN_ERROR_ARGUMENT, "no graph was opened");
    if (e->status != TN_OK)
        return NULL;
    const tn_graph *closed = e->graph;
    e->graph = builder->outer[--builder->depth];
    e->in_subgraph = builder->depth > 0;
    return closed;
}

static const char *const *names_of(tn_emitter *e, tn_value *const *values, size_t count) {
    const char **names = tn_emit_alloc(e, count, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = values[i]->name;
    return names;
}

/* Signatures are completed as the model is finished, since the main graph may still grow. */
static void name_signatures(tn_emitter *e) {
    for (size_t i = 0; e->status == TN_OK && i < e->model->signature_count; i++) {
        tn_signature *signature = e->model->signatures[i];
        const tn_graph *graph = signature->graph;
        signature->input_names = names_of(e, graph->inputs, graph->input_count);
        signature->output_names = names_of(e, graph->outputs, graph->output_count);
    }
}

void tn_builder_signature(tn_builder *builder, const char *key, const tn_graph *graph) {
    tn_emitter *e = &builder->emitter;
    if (!key)
        tn_emit_fail(e, TN_ERROR_ARGUMENT, "a signature needs a key");
    check_closed(builder, graph);
    key = copy_name(e, key);
    if (e->status == TN_OK)
        e->status = tn_model_add_signature(
            e->model, &(tn_signature){key, graph ? graph : e->model->main}, e->err);
}

int64_t tn_builder_variable(tn_builder *builder, const char *name, const tn_type *type,
                            const void *initial, size_t size) {
    tn_emitter *e = &builder->emitter;
    const tn_type kept = copy_type(e, type);
    int64_t index = 0;
    if (initial && (int64_t)size != tn_shape_bytes(&kept.shape, kept.dtype))
        tn_emit_fail(e, TN_ERROR_ARGUMENT, "variable \"%s\": %zu bytes do not make a %s%pS", name,
                     size, tn_dtype_name(kept.dtype), &kept.shape);
    name = copy_name(e, name);
    initial = copy_bytes(e, initial, size);
    if (e->status == TN_OK && initial && tn_is_string(kept.dtype))
        tn_emit_check(e, tn_strings_keep(&e->model->arena, (tn_string *)initial,
                                         size / sizeof(tn_string), e->err));
    if (e->status == TN_OK)
        e->status = tn_model_add_variable(e->model, name, &kept, initial, &index, e->err);
    return index;
}

tn_status tn_builder_finish(tn_builder *builder, tn_model **model, tn_error *err) {
    tn_emitter *e = &builder->emitter;
    *model = NULL;
    if (e->status == TN_OK && builder->depth)
        tn_emit_fail(e, TN_ERROR_ARGUMENT, "graph \"%s\" is still open", e->graph->name);
    name_signatures(e);
    TN_TRY(tn_builder_status(builder, err));
    *model = e->model;
    e->model = NULL;
    tn_emit_fail(e, TN_ERROR_ARGUMENT, "the builder has finished its model");
    return TN_OK;
}
