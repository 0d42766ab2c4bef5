#include "ops/infer.h"

#include "ops/configure.h"

static const tn_configure_row *find_row(tn_op op) {
    static const tn_configure_row *const families[] = {
        tn_window_rows,
        tn_matrix_rows,
        tn_reshape_rows,
        tn_movement_rows,
        tn_elementwise_rows,
        tn_index_rows,
        tn_reduce_rows,
        tn_norm_rows,
        tn_resize_rows,
        tn_control_rows,
        tn_recurrent_rows,
        tn_sampling_rows,
        tn_mobile_rows,
        tn_sequence_rows,
#if TN_BUILD_OS
        tn_tabular_rows,
#endif
    };
    for (size_t i = 0; i < TN_LENGTH(families); i++)
        for (const tn_configure_row *row = families[i]; row->op != TN_OP_NONE; row++)
            if (row->op == op)
                return row;
    return NULL;
}

static tn_status verify_count(const char *what, size_t count, size_t least, size_t most,
                              tn_error *err) {
    if (count >= least && count <= most)
        return TN_OK;
    return tn_fail(err, TN_ERROR_MODEL, "the number of %s is %zu, and must be %s%zu", what, count,
                   least == most   ? ""
                   : count < least ? "at least "
                                   : "at most ",
                   count < least ? least : most);
}

static bool takes_blocks(const tn_node *node, size_t index) {
    if (node->op == TN_OP_MAT_MUL && index == 1)
        return tn_is_constant(node->inputs[index]);
    if (node->inputs[index]->dtype == TN_U2)
        return false;
    if (node->op == TN_OP_BANDED_ATTENTION)
        return index == 1 || index == 2;
    return index == 0 && (node->op == TN_OP_GATHER || node->op == TN_OP_UPDATE_CACHE ||
                          node->op == TN_OP_WRITE_VARIABLE);
}

static tn_status verify_operands(const tn_node *node, const tn_op_info *info, tn_error *err) {
    TN_TRY(verify_count("inputs", node->input_count, info->min_inputs, info->max_inputs, err));
    TN_TRY(verify_count("outputs", node->output_count, info->min_outputs, info->max_outputs, err));
    const bool all_required = info->max_inputs == TN_MANY && node->op != TN_OP_CUSTOM;
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (!input && (all_required || i < info->min_inputs))
            return tn_fail(err, TN_ERROR_MODEL, "input %zu is missing", i);
        if (input && input->kind != TN_KIND_TENSOR && !(info->traits & TN_TRAIT_HOST))
            return tn_fail(err, TN_ERROR_MODEL, "input %zu must be a plain tensor", i);
        if (input && tn_dtype_is_block(input->dtype) && !takes_blocks(node, i))
            return tn_fail(err, TN_ERROR_MODEL,
                           "input %zu is %s, which only MatMul's constant b, Gather's table "
                           "and a key/value cache can be",
                           i, tn_dtype_name(input->dtype));
    }
    return TN_OK;
}

static bool attr_is_valid(tn_op op, const tn_attr_info *attr, const void *field) {
    switch (attr->type) {
    case TN_ATTR_ONE_OF:
        for (int32_t i = 0; attr->choices[i]; i++)
            if (i == *(const int32_t *)field)
                return true;
        return false;
    case TN_ATTR_DTYPE:
        return *(const int32_t *)field == (int32_t)attr->fallback ||
               tn_dtype_describe(*(const int32_t *)field)->bits != 0 ||
               (TN_BUILD_OS && op == TN_OP_BITCAST && *(const int32_t *)field != TN_U2 &&
                tn_dtype_is_block(*(const int32_t *)field));
    case TN_ATTR_GRAPH:
        return *(const tn_graph *const *)field != NULL;
    default:
        return true;
    }
}

/* The checks that do not depend on the operator's meaning. */
static tn_status verify(const tn_node *node, tn_error *err) {
    const tn_op_info *info = tn_op_describe(node->op);
    TN_TRY(verify_operands(node, info, err));
    for (const tn_attr_info *attr = info->attrs; attr->name; attr++)
        if (!attr_is_valid(node->op, attr, (const char *)node->attrs + attr->offset))
            return tn_fail(err, TN_ERROR_MODEL, "attribute %s has no valid value", attr->name);
    if ((unsigned)node->rounding > TN_ROUNDING_HALF_EVEN)
        return tn_fail(err, TN_ERROR_MODEL, "%d is no rounding rule", (int)node->rounding);
    return TN_OK;
}

static tn_status configure(const tn_configure *c) {
    const tn_configure_row *row = find_row(c->node->op);
    if (!row)
        return tn_fail(c->err, TN_ERROR_UNSUPPORTED, "there is no shape inference for %s",
                       tn_op_describe(c->node->op)->name);
    for (size_t i = 0; i < c->node->output_count; i++)
        tn_out(c, i)->shape.rank = TN_UNKNOWN;
    TN_TRY(row->configure(c));
    if (tn_node_has_strings(c->node) && !tn_node_handles_strings(c->node))
        return tn_fail(c->err, TN_ERROR_UNSUPPORTED, "it does not work on strings");
    for (size_t i = 0; i < c->node->output_count; i++) {
        const tn_value *output = tn_out(c, i);
        if (output->dtype == TN_DTYPE_NONE)
            return tn_invalid(c, "output %zu must declare its element type", i);
        TN_TRY(tn_shape_check(&output->shape, output->dtype, TN_ERROR_MODEL, c->err));
        TN_TRY(tn_quantization_fits(output->quant, &output->shape, TN_ERROR_MODEL, c->err));
    }
    return TN_OK;
}

/* Infers only the element types, by hiding the inputs' shapes and contents. */
static tn_status configure_blind(const tn_configure *c) {
    tn_heap *heap = c->model->heap;
    tn_node node = *c->node;
    tn_value *hidden = tn_alloc(heap, node.input_count, sizeof *hidden, c->err);
    node.inputs = hidden ? tn_alloc(heap, node.input_count, sizeof(tn_value *), c->err) : NULL;
    for (size_t i = 0; node.inputs && i < node.input_count; i++) {
        const tn_value *input = c->node->inputs[i];
        if (input) {
            hidden[i] = (tn_value){.shape = {TN_UNKNOWN},
                                   .dtype = input->dtype,
                                   .kind = input->kind,
                                   .quant = input->quant,
                                   .name = input->name};
            node.inputs[i] = &hidden[i];
        }
    }
    const tn_status status =
        node.inputs ? configure(&(tn_configure){c->model, &node, NULL, c->err}) : TN_ERROR_MEMORY;
    tn_free(heap, node.inputs);
    tn_free(heap, hidden);
    return status;
}

tn_status tn_node_infer(const tn_model *model, tn_node *node, bool in_subgraph, tn_error *err) {
    const tn_configure c = {model, node, NULL, err};
    TN_TRY(tn_node_blame(err, verify(node, err), node));
    tn_status status = configure(&c);
    node->flags &= ~(uint32_t)TN_NODE_DOUBTFUL;
    if (status == TN_ERROR_MODEL && in_subgraph) {
        node->flags |= TN_NODE_DOUBTFUL;
        status = configure_blind(&c);
    }
    return tn_node_blame(err, status, node);
}

tn_status tn_node_configure(const tn_model *model, const tn_node *node, tn_value *const *values,
                            tn_error *err) {
    const tn_configure c = {model, node, values, err};
    tn_status status = configure(&c);
    const bool sizes_itself = tn_op_describe(node->op)->traits & TN_TRAIT_SIZES_ITSELF;
    for (size_t i = 0; status == TN_OK && !sizes_itself && i < node->output_count; i++) {
        const tn_shape *shape = &tn_out(&c, i)->shape;
        /* Backends compiled for the graph's shape, so they must never see another. */
        if (tn_shape_count(shape) < 0 || !tn_shape_fits(shape, &node->outputs[i]->shape))
            status = tn_invalid(&c, "output %zu came out as %pS, where a full %pS was expected", i,
                                shape, &node->outputs[i]->shape);
    }
    return tn_node_blame(err, status, node);
}

/* ---- Whole graphs ---- */

enum {
    MOST_WIDENINGS = 3,
    DEEPEST_TRACKED_LOOP = 3
};

static tn_status infer_graph(tn_graph *graph, bool in_subgraph, unsigned loops, tn_error *err);

static void pass_shapes(tn_graph *graph, tn_value *const *arguments) {
    for (size_t i = 0; i < graph->input_count; i++)
        graph->inputs[i]->shape = arguments[i]->shape;
}

/* Loosens the body's inputs until they fit both the first trip and every later one. The search is
 * cut short, since its cost multiplies in nested loops. */
static tn_status infer_loop(const tn_node *node, unsigned loops, tn_error *err) {
    const tn_while_attrs *attrs = node->attrs;
    tn_graph *condition = (tn_graph *)attrs->condition, *body = (tn_graph *)attrs->body;
    const size_t carried = node->input_count - (size_t)attrs->fixed;
    pass_shapes(body, node->inputs);
    bool settled = false;
    for (unsigned round = 0; !settled; round++) {
        if (round == MOST_WIDENINGS || loops >= DEEPEST_TRACKED_LOOP)
            for (size_t i = 0; i < carried; i++)
                body->inputs[i]->shape = tn_shape_unknown(TN_UNKNOWN);
        TN_TRY(infer_graph(body, true, loops + 1, err));
        settled = true;
        for (size_t i = 0; i < carried; i++) {
            tn_shape *shape = &body->inputs[i]->shape;
            settled &= tn_shape_fits(&body->outputs[i]->shape, shape);
            *shape = tn_shape_common(shape, &body->outputs[i]->shape);
        }
    }
    pass_shapes(condition, body->inputs);
    return infer_graph(condition, true, loops + 1, err);
}

static tn_status infer_subgraphs(const tn_node *node, unsigned loops, tn_error *err) {
    if (node->op == TN_OP_WHILE)
        return infer_loop(node, loops, err);
    tn_graph *graph;
    for (size_t i = 0; (graph = tn_node_subgraph(node, i)); i++) {
        pass_shapes(graph, node->inputs + node->input_count - graph->input_count);
        TN_TRY(infer_graph(graph, true, loops, err));
    }
    return TN_OK;
}

static tn_status infer_graph(tn_graph *graph, bool in_subgraph, unsigned loops, tn_error *err) {
    for (size_t i = 0; i < graph->node_count; i++) {
        tn_node *node = graph->nodes[i];
        TN_TRY(tn_node_blame(err, infer_subgraphs(node, loops, err), node));
        TN_TRY(tn_node_infer(graph->model, node, in_subgraph, err));
    }
    return TN_OK;
}

tn_status tn_graph_infer(tn_graph *graph, tn_error *err) {
    return infer_graph(graph, graph != graph->model->main, 0, err);
}
