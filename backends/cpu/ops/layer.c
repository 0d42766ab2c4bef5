/* The operator for convolutions and for products with one matrix, in any type: describes the layer,
 * has its method chosen, and sees to its weights and its epilogue. */
#include "cpu/product/layer.h"

#include "cpu/ops/fusion.h"
#include "cpu/ops/packing.h"
#include "cpu/product/rounding.h"

enum {
    MOST_LAYERS = 3 /* in one operation: those that might form a chain */
};

typedef struct compiled_layer {
    uint32_t first_node, node_count; /* among the operation's */
    const tn_cpu_form *form;         /* NULL unless the weights are constant */
    const char *weights;
    tn_cpu_requantization *requantization;
    const tn_value *bias, *scales; /* those that are read in each run */
    tn_cpu_fusion fusion;
} compiled_layer;

typedef struct compiled_layers {
    size_t count;
    compiled_layer items[MOST_LAYERS];
} compiled_layers;

/* ---- Compiling ---- */

/* The other operand of a node that takes the result and one f32 number for each column, or a
 * single one if `allows_one`. NULL if the next node is anything else. */
static const tn_value *absorb_by_column(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                                        tn_op op, int64_t columns, bool allows_one) {
    const tn_value *result = tn_cpu_result(operation);
    const tn_node *next = tn_cpu_sole_consumer(compiler, result);
    const tn_node *last = operation->nodes[operation->node_count - 1];
    if (!next || next->op != op || tn_node_activation(last) != TN_ACTIVATION_NONE)
        return NULL;
    const tn_value *other = next->inputs[next->inputs[0] == result];
    const int32_t rank = other->shape.rank;
    const int64_t count = tn_shape_count(&other->shape);
    if (!tn_cpu_is_f32(other) || count < 1 || (rank > 1 && rank > result->shape.rank) ||
        (count == 1 ? !allows_one : count != columns || other->shape.dims[rank - 1] != count))
        return NULL;
    tn_cpu_absorb(compiler, operation, next);
    return other;
}

/* Dynamic quantization goes on from the sums: Cast, Mul by the scales, Add the bias. */
static void absorb_real_steps(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                              compiled_layer *layer) {
    tn_cpu_requantization *q = layer->requantization;
    const tn_node *cast = tn_cpu_sole_consumer(compiler, tn_cpu_result(operation));
    if (!cast || cast->op != TN_OP_CAST || !tn_cpu_is_f32(cast->outputs[0]))
        return;
    tn_cpu_absorb(compiler, operation, cast);
    layer->scales = absorb_by_column(compiler, operation, TN_OP_MUL, (int64_t)q->columns, true);
    layer->bias = absorb_by_column(compiler, operation, TN_OP_ADD, (int64_t)q->columns, false);
    q->method = TN_CPU_RESCALE_REAL;
    q->dtype = TN_F32;
    q->has_one_scale = layer->scales && tn_value_count(layer->scales) == 1;
}

static tn_status compile_epilogue(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                                  compiled_layer *layer) {
    const tn_node *node = operation->nodes[layer->first_node];
    const bool is_float = tn_dtype_is_float(node->inputs[0]->dtype);
    const tn_cpu_geometry *g = layer->form ? &layer->form->sizes : NULL;
    const size_t columns = g ? g->groups * g->outputs : 0;
    void *memory = NULL;
    if (g && tn_cpu_is_integer(&layer->form->operands) &&
        !(memory = tn_cpu_allocate(compiler, 1, tn_cpu_requantization_bytes(columns))))
        return TN_ERROR_MEMORY;
    if (is_float) {
        layer->bias = tn_node_input(node, 2);
        layer->requantization = memory ? tn_cpu_rounded_requantization(layer->form, memory) : NULL;
    } else if (memory) {
        layer->requantization = tn_cpu_requantization_of(node, &layer->form->operands, columns,
                                                         g->taps * g->inputs, memory);
        if (tn_cpu_takes_zero_points(node))
            absorb_real_steps(compiler, operation, layer);
        else if (tn_node_input(node, 2))
            tn_cpu_packed(compiler, node->inputs[2]);
    }
    if (tn_cpu_result(operation)->dtype == TN_F32)
        tn_cpu_fuse_hopefully(compiler, operation, &layer->fusion);
    layer->node_count = operation->node_count - layer->first_node;
    return TN_OK;
}

/* Compiles the operation's last node. */
static tn_status compile_layer(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                               compiled_layer *layer) {
    layer->first_node = operation->node_count - 1;
    const tn_node *node = operation->nodes[layer->first_node];
    const tn_value *filter = node->inputs[1];
    if (!tn_cpu_is_constant(filter))
        return compile_epilogue(compiler, operation, layer);
    const tn_cpu_packing *shared = tn_cpu_shared_packing(compiler, node);
    const tn_cpu_packing *packing = shared ? shared : tn_cpu_pack_layer(compiler, node);
    if (!packing)
        return TN_ERROR_MEMORY;
    layer->form = &packing->form;
    layer->weights = packing->weights;
    TN_TRY(compile_epilogue(compiler, operation, layer));
    if (!shared)
        tn_cpu_packed(compiler, filter);
    return TN_OK;
}

typedef enum role {
    NO_ROLE,
    DEPTHWISE,
    NEIGHBOUR
} role;

/* What a node could be in a chain. */
static role role_of(const tn_node *node) {
    if (!node || node->op != TN_OP_CONV || !tn_cpu_is_layer(node) ||
        !tn_cpu_is_constant(node->inputs[1]))
        return NO_ROLE;
    const tn_filter filter = tn_filter_resolve(node->attrs, &node->inputs[1]->shape);
    if (filter.groups == 1)
        return NEIGHBOUR;
    return filter.inputs == 1 && filter.outputs == 1 ? DEPTHWISE : NO_ROLE;
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    compiled_layers *layers = operation->data;
    for (role last = role_of(operation->nodes[0]);;) {
        TN_TRY(compile_layer(compiler, operation, &layers->items[layers->count++]));
        const tn_node *next = tn_cpu_sole_consumer(compiler, tn_cpu_result(operation));
        const role wanted = last == DEPTHWISE ? NEIGHBOUR : DEPTHWISE;
        if (last == NO_ROLE || (last == NEIGHBOUR && layers->count > 1) ||
            role_of(next) != wanted || next->inputs[0] != tn_cpu_result(operation))
            return TN_OK;
        tn_cpu_absorb(compiler, operation, next);
        last = wanted;
    }
}

/* ---- Reshaping ---- */

/* What a stage is bound to, beside its input. */
typedef struct bindings {
    const compiled_layer *compiled;
    const tn_value *zero_point, *result;
    const tn_value *output; /* the result, unless the residual is late */
    tn_cpu_fusion fusion;
    const tn_cpu_requantization *requantization;
    const tn_value *packed; /* holds the weights, if they are packed in each run */
} bindings;

typedef struct packing_step {
    const tn_cpu_form *form;
    tn_value filter;
    char *packed;
} packing_step;

static void pack_weights(const void *arguments, size_t begin, size_t end, void *scratch) {
    const packing_step *p = arguments;
    (void)begin, (void)end;
    tn_cpu_pack_filter(*p->form, &p->filter, scratch, p->packed);
}

/* Weights from outside the region may keep their version, so their packed form is kept too. */
static tn_status plan_packing(tn_cpu_plan *plan, tn_cpu_layer *layer, const tn_value *filter,
                              bindings *b) {
    const tn_region *region = plan->call->region;
    const bool kept = filter->id - region->first_value_id >= region->value_count;
    const size_t bytes = layer->form.method->packed_bytes(&layer->form);
    const tn_cpu_step step = {.kernel = "pack",
                              .task = pack_weights,
                              .count = 1,
                              .scratch = tn_cpu_widened_bytes(&layer->form, filter),
                              .watched = kept ? filter : NULL};
    packing_step *p = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = (packing_step){.form = &layer->form, .filter = *filter};
    if (kept)
        layer->weights = p->packed = tn_cpu_plan_reserve(plan, bytes, 1);
    else
        b->packed = tn_cpu_temporary(plan, bytes);
    tn_cpu_bind(plan, &p->filter.data, filter);
    tn_cpu_bind(plan, &p->packed, b->packed);
    return layer->weights || b->packed ? TN_OK : TN_ERROR_MEMORY;
}

static tn_status plan_stage(tn_cpu_plan *plan, const tn_cpu_operation *operation,
                            const compiled_layer *layer, tn_cpu_stage *stage, bindings *b) {
    const tn_node *node = operation->nodes[layer->first_node];
    const tn_value *filter = tn_cpu_input(plan, node, 1);
    const tn_value *result =
        operation->nodes[layer->first_node + layer->node_count - 1]->outputs[0];
    *stage = (tn_cpu_stage){.input = tn_cpu_input(plan, node, 0)};
    *b = (bindings){.compiled = layer,
                    .zero_point = tn_cpu_takes_zero_points(node) ? tn_node_input(node, 2) : NULL,
                    .result = result,
                    .output = result,
                    .fusion = layer->fusion,
                    .requantization = layer->requantization};
    if (tn_cpu_residual_is_late(plan, &layer->fusion)) {
        b->output = layer->fusion.addend;
        b->fusion = (tn_cpu_fusion){.after = layer->fusion.before};
    }
    const tn_cpu_geometry sizes =
        tn_cpu_geometry_of(node, stage->input, filter, tn_cpu_resolved(plan, node->outputs[0]),
                           layer->form ? &layer->form->sizes : NULL);
    const tn_cpu_form form = layer->form ? *layer->form : tn_cpu_form_of(plan->target, node, sizes);
    if (!(stage->layer = tn_cpu_plan_allocate(plan, 1, form.method->size)))
        return TN_ERROR_MEMORY;
    *stage->layer = (tn_cpu_layer){.form = form,
                                   .weights = layer->weights,
                                   .staging = tn_cpu_staging_of(&form.operands, form.tile, NULL)};
    stage->layer->form.sizes = sizes;
    if (!layer->form)
        TN_TRY(plan_packing(plan, stage->layer, filter, b));
    TN_TRY(form.method->plan(plan, stage));
    stage->step.arguments = stage->layer;
    return TN_OK;
}

static bool is_late(const bindings *b) {
    return b->output != b->result;
}

/* Adds one step for one stage, or for a chain of them. */
static tn_status add_stages(tn_cpu_plan *plan, const tn_cpu_stage *stages, const bindings *b,
                            size_t count, bool ends_operation) {
    const bindings *last = &b[count - 1];
    const tn_value *residual = last->fusion.residual;
    tn_cpu_step step = stages[0].step;
    if (count > 1)
        TN_TRY(tn_cpu_plan_chain(plan, stages, count, &step));
    else if (ends_operation && stages->adds_in_place && residual && !b->fusion.before.function &&
             residual->id != stages->input->id && residual != b->compiled->bias)
        tn_cpu_in_place(plan, b->output, residual);
    step.first_node = b->compiled->first_node;
    step.node_count = last->compiled->first_node + last->compiled->node_count - step.first_node;
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_output *output = &stages[count - 1].layer->output;
    tn_cpu_bind(plan, &stages->layer->input, stages->input);
    tn_cpu_bind_rows(plan, &output->data, &output->stride, last->output);
    for (size_t i = 0; i < count; i++) {
        tn_cpu_layer *layer = stages[i].layer;
        tn_cpu_bind_epilogue(plan, &layer->epilogue, &b[i].fusion, b[i].compiled->bias);
        layer->epilogue.requantization = b[i].requantization;
        tn_cpu_bind(plan, &layer->epilogue.scales, b[i].compiled->scales);
        tn_cpu_bind(plan, &layer->weights, b[i].packed);
        tn_cpu_bind(plan, &layer->zero_point, b[i].zero_point);
    }
    return is_late(last) ? tn_cpu_add_late_residual(plan, &last->compiled->fusion, last->result)
                         : TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const compiled_layers *layers = operation->data;
    tn_cpu_stage stages[MOST_LAYERS];
    bindings b[MOST_LAYERS];
    size_t count = 0;
    bool separate = false;
    for (const compiled_layer *layer = layers->items; layer < layers->items + layers->count;
         layer++) {
        const tn_value *result = operation->nodes[layer->first_node]->outputs[0];
        if (tn_value_count(tn_cpu_resolved(plan, result)) == 0) {
            separate = true;
            continue;
        }
        TN_TRY(plan_stage(plan, operation, layer, &stages[count], &b[count]));
        separate |= is_late(&b[count++]);
    }
    const tn_cpu_range chain =
        separate ? (tn_cpu_range){count, count} : tn_cpu_find_chain(stages, count, plan->threads);
    for (size_t i = 0, length; i < count; i += length) {
        length = i == chain.begin ? chain.end - chain.begin : 1;
        if (stages[i].layer->form.rounds_input)
            TN_TRY(tn_cpu_add_rounding(plan, &stages[i], b[i].compiled->first_node,
                                       &b[i].requantization));
        TN_TRY(add_stages(plan, stages + i, b + i, length, i + length == count));
    }
    return TN_OK;
}

const tn_cpu_operator tn_cpu_layer_operator = {
    .accepts = tn_cpu_is_layer,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(compiled_layers),
};
