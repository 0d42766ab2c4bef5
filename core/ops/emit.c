#include "ops/emit.h"

#include "base/error.h"
#include "base/number.h"
#include "ops/infer.h"

void tn_emitter_init(tn_emitter *e, tn_model *model, tn_graph *graph, tn_error *err) {
    *e = (tn_emitter){.model = model, .graph = graph, .err = err};
}

tn_value *tn_emit_placeholder(tn_emitter *e) {
    e->placeholder = (tn_value){.shape = {TN_UNKNOWN}, .dtype = TN_F32, .name = ""};
    return &e->placeholder;
}

tn_value *tn_emit_fail(tn_emitter *e, tn_status code, const char *format, ...) {
    if (e->status == TN_OK) {
        va_list args;
        va_start(args, format);
        e->status = tn_vfail(e->err, code, format, args);
        va_end(args);
    }
    return tn_emit_placeholder(e);
}

bool tn_emit_check(tn_emitter *e, tn_status status) {
    if (e->status == TN_OK)
        e->status = status;
    return e->status == TN_OK;
}

/* Records the outcome of an allocation. */
static void *allocated(tn_emitter *e, void *memory) {
    tn_emit_check(e, memory ? TN_OK : TN_ERROR_MEMORY);
    return memory;
}

void *tn_emit_alloc(tn_emitter *e, size_t count, size_t item_size) {
    if (e->status != TN_OK || !tn_emit_spend(e, 0))
        return NULL;
    return allocated(e, tn_arena_alloc(&e->model->arena, count, item_size, e->err));
}

static bool check_type(tn_emitter *e, const char *name, const tn_type *type, bool of_constant) {
    if (e->status != TN_OK || !tn_emit_spend(e, type->quant ? type->quant->count : 0))
        return false;
    const tn_status status =
        (of_constant ? tn_constant_type_check : tn_type_check)(type, TN_ERROR_MODEL, e->err);
    return tn_emit_check(e, name && name[0] ? tn_context(e->err, status, "\"%s\"", name) : status);
}

static tn_value *add_value(tn_emitter *e, const char *name, const tn_type *type) {
    return allocated(e, tn_graph_add_value(e->graph, name, type, e->err));
}

static bool check_owned(tn_emitter *e, const tn_value *value) {
    if (!value || value->id >= e->graph->value_count || e->graph->values[value->id] != value)
        tn_emit_fail(e, TN_ERROR_MODEL, "value \"%s\" does not belong to this graph",
                     value ? value->name : "");
    return e->status == TN_OK;
}

tn_value *tn_emit_input(tn_emitter *e, const char *name, const tn_type *type) {
    tn_value *value = check_type(e, name, type, false) ? add_value(e, name, type) : NULL;
    if (!value || !tn_emit_check(e, tn_graph_add_input(e->graph, value, e->err)))
        return tn_emit_placeholder(e);
    return value;
}

void tn_emit_output(tn_emitter *e, const char *name, tn_value *value) {
    if (value && tn_dtype_is_block(value->dtype))
        tn_emit_fail(e, TN_ERROR_MODEL, "an output cannot be %s", tn_dtype_name(value->dtype));
    if (!check_owned(e, value))
        return;
    if (name && name[0] && strcmp(name, value->name) != 0) {
        const tn_type type = tn_value_type(value);
        if (value->name[0] || !value->producer)
            value = tn_emit(e, value->kind == TN_KIND_TENSOR ? TN_OP_IDENTITY : TN_OP_FORWARD, NULL,
                            &type, &value, 1);
        value->name = name;
    }
    if (e->status == TN_OK)
        e->status = tn_graph_add_output(e->graph, value, e->err);
}

/* A constant that has no data yet; NULL on failure. */
static tn_value *add_constant(tn_emitter *e, const char *name, const tn_type *type) {
    if (!check_type(e, name, type, true))
        return NULL;
    if (type->kind != TN_KIND_TENSOR || tn_shape_count(&type->shape) < 0) {
        tn_emit_fail(e, TN_ERROR_MODEL, "constant \"%s\" must be a tensor with a full shape", name);
        return NULL;
    }
    tn_value *value = add_value(e, name, type);
    if (value)
        value->known = TN_KNOWN_CONSTANT;
    return value;
}

tn_value *tn_emit_constant(tn_emitter *e, const char *name, const tn_type *type, const void *data,
                           size_t size) {
    static const uint64_t nothing;
    tn_value *value = add_constant(e, name, type);
    if (!value)
        return tn_emit_placeholder(e);
    if (size != tn_value_bytes(value) || (size && !data))
        return tn_emit_fail(e, TN_ERROR_MODEL, "constant \"%s\" has %zu bytes, and %pV needs %zu",
                            name, data ? size : 0, value, tn_value_bytes(value));
    value->data = (void *)(size ? data : &nothing);
    return value;
}

tn_value *tn_emit_new_constant(tn_emitter *e, const tn_type *type) {
    const size_t largest_in_arena = 256; /* larger ones get storage, which can be freed early */
    tn_value *value = add_constant(e, NULL, type);
    if (!value)
        return tn_emit_placeholder(e);
    const size_t size = tn_value_bytes(value);
    if (size <= largest_in_arena) {
        value->data = tn_emit_alloc(e, size, 1);
    } else if (tn_emit_spend(e, size)) {
        value->storage = allocated(e, tn_blob_create(&e->model->blobs, size, e->err));
        value->data = value->storage ? memset(value->storage->data, 0, size) : NULL;
    }
    return value->data ? value : tn_emit_placeholder(e);
}

tn_value *tn_emit_ints(tn_emitter *e, const int64_t *items, size_t count) {
    const tn_type type = {TN_I64, .shape = {1, {(int64_t)count}}};
    tn_value *value = tn_emit_new_constant(e, &type);
    if (e->status == TN_OK && count)
        memcpy(value->data, items, count * sizeof *items);
    return value;
}

tn_value *tn_emit_scalar(tn_emitter *e, tn_dtype dtype, double number) {
    tn_value *value = tn_emit_new_constant(e, &(tn_type){dtype});
    if (e->status == TN_OK)
        tn_store_number(dtype, value->data, 0, number);
    return value;
}

static const void *copy_items(tn_emitter *e, const void *items, size_t count, size_t item_size) {
    if (count && !items)
        tn_emit_fail(e, TN_ERROR_ARGUMENT, "an attribute has a length but no contents");
    void *copy = count ? tn_emit_alloc(e, count, item_size) : NULL;
    return copy ? memcpy(copy, items, count * item_size) : NULL;
}

static const void *copy_attrs(tn_emitter *e, tn_op op, const void *attrs) {
    const tn_op_info *info = tn_op_describe(op);
    char *copy = info->attrs_size ? tn_emit_alloc(e, 1, info->attrs_size) : NULL;
    if (!copy)
        return NULL;
    if (attrs)
        memcpy(copy, attrs, info->attrs_size);
    else
        tn_op_default_attrs(op, copy, info->attrs_size);
    for (const tn_attr_info *attr = info->attrs; attr->name; attr++) {
        void *field = copy + attr->offset;
        if (attr->type == TN_ATTR_INTS) {
            tn_ints *list = field;
            list->items = copy_items(e, list->items, list->count, sizeof *list->items);
        } else if (TN_BUILD_OS && attr->type == TN_ATTR_FLOATS) {
            tn_floats *list = field;
            list->items = copy_items(e, list->items, list->count, sizeof *list->items);
        } else if (attr->type == TN_ATTR_BYTES) {
            tn_bytes *bytes = field;
            bytes->data = copy_items(e, bytes->data, bytes->size, 1);
        } else if (attr->type == TN_ATTR_TEXT) {
            const char **text = field;
            *text = *text ? copy_items(e, *text, strlen(*text) + 1, 1) : NULL;
        }
    }
    return copy;
}

/* A node with its inputs and attributes, but no outputs yet; NULL on failure. */
static tn_node *start_node(tn_emitter *e, tn_op op, const void *attrs, tn_value *const *inputs,
                           size_t input_count, size_t output_count) {
    const tn_op_info *info = tn_op_describe(op);
    if (!info && tn_op_name(op))
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "this build has no %s; add it to -Doperators",
                     tn_op_name(op));
    else if (!info)
        tn_emit_fail(e, TN_ERROR_UNSUPPORTED, "there is no operator number %d", (int)op);
    else if (input_count > TN_MANY || output_count > TN_MANY)
        tn_emit_fail(e, TN_ERROR_LIMIT, "%s has more than %d operands", info->name, TN_MANY);
    if (e->status != TN_OK || !tn_emit_check(e, tn_model_check_size(e->model, e->err)))
        return NULL;
    while (info->max_inputs != TN_MANY && input_count > info->min_inputs &&
           !inputs[input_count - 1])
        input_count--;
    tn_node *node = allocated(e, tn_node_create(e->model, op, input_count, output_count, e->err));
    if (!node)
        return NULL;
    node->name = e->name ? e->name : "";
    node->source_index = e->source_index;
    node->rounding = e->rounding;
    node->attrs = copy_attrs(e, op, attrs);
    for (size_t i = 0; i < input_count; i++)
        if (inputs[i] && check_owned(e, inputs[i]))
            node->inputs[i] = inputs[i];
    if (TN_BUILD_OS)
        tn_emit_spend(e, tn_node_scanned_bytes(node));
    return node;
}

static tn_value *add_output(tn_emitter *e, const tn_type *declared) {
    tn_type type = {.shape = {TN_UNKNOWN}};
    if (declared && declared->dtype != TN_DTYPE_NONE) {
        type.dtype = declared->dtype;
        type.quant = declared->quant;
        check_type(e, NULL, &type, false);
    }
    return e->status == TN_OK ? add_value(e, NULL, &type) : NULL;
}

/* What is only moved keeps its meaning. Indices that come out beside it have none. */
static void inherit_quantization(tn_node *node, size_t output) {
    const tn_value *input = tn_node_input(node, 0);
    if ((tn_op_describe(node->op)->traits & TN_TRAIT_MOVES) && input->quant &&
        input->quant->count == 1 && node->outputs[output]->dtype == input->dtype &&
        (output == 0 || node->op == TN_OP_SPLIT))
        node->outputs[output]->quant = input->quant;
}

/* `declared` covers the first `declared_count` outputs. NULL on failure. */
static tn_node *emit_node(tn_emitter *e, tn_op op, const void *attrs, tn_value *const *inputs,
                          size_t input_count, size_t output_count, const tn_type *declared,
                          size_t declared_count) {
    tn_node *node = start_node(e, op, attrs, inputs, input_count, output_count);
    if (!node)
        return NULL;
    for (size_t i = 0; i < output_count; i++)
        node->outputs[i] = add_output(e, i < declared_count ? &declared[i] : NULL);
    if (tn_node_blame(e->err, e->status, node) != TN_OK ||
        !tn_emit_check(e, tn_node_infer(e->model, node, e->in_subgraph, e->err)))
        return NULL;
    for (size_t i = 0; i < output_count; i++)
        if (i >= declared_count || declared[i].dtype == TN_DTYPE_NONE)
            inherit_quantization(node, i);
    return tn_emit_check(e, tn_graph_append(e->graph, node, e->err)) ? node : NULL;
}

void tn_emit_node(tn_emitter *e, tn_op op, const void *attrs, tn_value *const *inputs,
                  size_t input_count, tn_value **outputs, size_t output_count,
                  const tn_type *declared) {
    const tn_node *node = emit_node(e, op, attrs, inputs, input_count, output_count, declared,
                                    declared ? output_count : 0);
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = node ? node->outputs[i] : tn_emit_placeholder(e);
}

tn_value *tn_emit(tn_emitter *e, tn_op op, const void *attrs, const tn_type *declared,
                  tn_value *const *inputs, size_t input_count) {
    const tn_op_info *info = tn_op_describe(op);
    const size_t output_count = !info || info->max_outputs == 0 ? 0
                                : info->min_outputs             ? info->min_outputs
                                                                : 1;
    const tn_node *node =
        emit_node(e, op, attrs, inputs, input_count, output_count, declared, declared ? 1 : 0);
    return node && output_count ? node->outputs[0] : tn_emit_placeholder(e);
}
