/* The operator for layers: describes one, picks its method, and sees to its weights. */
#include "cpu/linear/layer.h"

#include "cpu/linear/widen.h"

/* The first that suits is taken. */
static const tn_cpu_method *const methods[] = {
    &tn_cpu_transposed_method, &tn_cpu_depthwise_method, &tn_cpu_narrow_method,
    &tn_cpu_winograd_method,   &tn_cpu_direct_method,
};

enum {
    MOST_LAYERS = 3 /* in one operation: those that might form a chain */
};

typedef struct compiled_layer {
    uint32_t first_node, node_count; /* among the operation's */
    const tn_cpu_method *method;     /* NULL unless the weights are constant */
    unsigned variant;
    const float *weights;
    tn_cpu_fusion fusion;
} compiled_layer;

typedef struct compiled_layers {
    size_t count;
    compiled_layer items[MOST_LAYERS];
} compiled_layers;

static const tn_cpu_method *choose_method(tn_cpu_form *form) {
    for (const tn_cpu_method *const *method = methods;; method++) {
        form->variant = (*method)->choose(form);
        if (form->variant)
            return *method;
    }
}

/* ---- Compiling ---- */

static bool accepts(const tn_node *node) {
    if (node->op == TN_OP_MAT_MUL) {
        const bool transposed = ((const tn_mat_mul_attrs *)node->attrs)->transpose_a;
        if (node->inputs[1]->shape.rank != 2 || (transposed && node->inputs[0]->shape.rank != 2))
            return false;
    } else if (node->op != TN_OP_CONV && node->op != TN_OP_CONV_TRANSPOSE) {
        return false;
    }
    const tn_value *bias = tn_node_input(node, 2);
    return tn_cpu_is_f32(node->inputs[0]) &&
           (tn_cpu_is_f32(node->inputs[1]) || node->inputs[1]->quant) &&
           tn_cpu_is_f32(node->outputs[0]) && (!bias || tn_cpu_is_f32(bias));
}

/* Quantized weights stay small, and are widened and packed in each run. */
static bool is_packed_once(const tn_value *filter) {
    return tn_cpu_is_constant(filter) && !filter->quant;
}

typedef struct tn_cpu_packing {
    const tn_value *filter;
    tn_cpu_form form;
    const float *weights;
} tn_cpu_packing;

static bool is_same_form(const tn_cpu_form *a, const tn_cpu_form *b) {
    const size_t sizes = offsetof(tn_cpu_form, variant) - offsetof(tn_cpu_form, batch);
    return a->transposed == b->transposed && memcmp(&a->batch, &b->batch, sizes) == 0;
}

/* Layers of one form share the result, as those of an unrolled loop do. NULL without memory. */
static const float *pack_once(tn_cpu_compiler *compiler, const tn_cpu_method *method,
                              const tn_cpu_form *form, const tn_value *filter) {
    const size_t slots = sizeof compiler->packings / sizeof(tn_cpu_packing *);
    const tn_cpu_packing **earlier = &compiler->packings[filter->id % slots];
    if (*earlier && (*earlier)->filter == filter && is_same_form(&(*earlier)->form, form))
        return (*earlier)->weights;
    float *packed = tn_cpu_allocate_raw(compiler, method->packed_count(form), sizeof *packed);
    if (!packed)
        return NULL;
    method->pack(form, filter->data, packed);
    if (filter->use_count > 1) {
        tn_cpu_packing *kept = tn_cpu_allocate(compiler, 1, sizeof *kept);
        if (!kept)
            return NULL;
        *kept = (tn_cpu_packing){filter, *form, packed};
        *earlier = kept;
    }
    return packed;
}

/* Compiles the operation's last node. */
static tn_status compile_layer(tn_cpu_compiler *compiler, tn_cpu_operation *operation,
                               compiled_layer *layer) {
    layer->first_node = operation->node_count - 1;
    const tn_node *node = operation->nodes[layer->first_node];
    const tn_value *filter = node->inputs[1];
    tn_cpu_fuse_hopefully(compiler, operation, &layer->fusion);
    layer->node_count = operation->node_count - layer->first_node;
    if (!is_packed_once(filter))
        return TN_OK;
    tn_cpu_form form = tn_cpu_form_of(node, node->inputs[0], filter, node->outputs[0]);
    layer->method = choose_method(&form);
    layer->variant = form.variant;
    layer->weights = pack_once(compiler, layer->method, &form, filter);
    if (!layer->weights)
        return TN_ERROR_MEMORY;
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
    if (!node || node->op != TN_OP_CONV || !accepts(node) || !is_packed_once(node->inputs[1]))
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

/* ---- Weights that are not constant ---- */

typedef struct packing {
    tn_cpu_form form;
    const tn_cpu_method *method;
    const void *filter;
    float *packed;
} packing;

static void pack_weights(const void *arguments, size_t begin, size_t end, void *scratch) {
    const packing *p = arguments;
    (void)begin, (void)end, (void)scratch;
    p->method->pack(&p->form, p->filter, p->packed);
}

/* What a stage is bound to, beside its input. */
typedef struct operands {
    const compiled_layer *compiled;
    const tn_value *bias, *result;
    const tn_value *output; /* the result, unless the residual is late */
    tn_cpu_fusion fusion;
    const float *weights;
    const tn_value *packed; /* holds the weights instead, if they are packed in each run */
} operands;

/* Weights from outside the region may keep their version, so their packed form is kept too. */
static tn_status plan_packing(tn_cpu_plan *plan, const packing *wanted, const tn_value *filter,
                              operands *o) {
    const tn_region *region = plan->call->region;
    const bool kept = !filter->quant && filter->id - region->first_value_id >= region->value_count;
    if (filter->quant && !(filter = tn_cpu_plan_widening(plan, filter)))
        return TN_ERROR_MEMORY;
    const size_t count = wanted->method->packed_count(&wanted->form);
    const tn_cpu_step step = {"pack", pack_weights, 1, .watched = kept ? filter : NULL};
    packing *p = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = *wanted;
    if (kept)
        o->weights = p->packed = tn_cpu_plan_allocate(plan, count, sizeof(float));
    else
        o->packed = tn_cpu_temporary(plan, tn_cpu_product(count, sizeof(float)));
    tn_cpu_bind(plan, &p->filter, filter);
    tn_cpu_bind(plan, &p->packed, o->packed);
    return o->weights || o->packed ? TN_OK : TN_ERROR_MEMORY;
}

/* ---- Reshaping ---- */

static tn_status plan_stage(tn_cpu_plan *plan, const tn_cpu_operation *operation,
                            const compiled_layer *layer, tn_cpu_stage *stage, operands *o) {
    const tn_node *const *nodes = operation->nodes + layer->first_node;
    const tn_value *filter = tn_cpu_input(plan, nodes[0], 1);
    *stage = (tn_cpu_stage){tn_cpu_input(plan, nodes[0], 0)};
    const tn_value *result = nodes[layer->node_count - 1]->outputs[0];
    *o = (operands){layer,         tn_node_input(nodes[0], 2), result, result, layer->fusion,
                    layer->weights};
    if (tn_cpu_residual_is_late(plan, &layer->fusion)) {
        o->output = layer->fusion.addend;
        o->fusion = (tn_cpu_fusion){.after = layer->fusion.before};
    }
    tn_cpu_form form =
        tn_cpu_form_of(nodes[0], stage->input, filter, tn_cpu_resolved(plan, nodes[0]->outputs[0]));
    form.variant = layer->variant;
    const tn_cpu_method *method = layer->method ? layer->method : choose_method(&form);
    if (!layer->method)
        TN_TRY(plan_packing(plan, &(packing){form, method}, filter, o));
    TN_TRY(method->plan(plan, &form, stage));
    stage->layer->form = form;
    stage->step.arguments = stage->layer;
    return TN_OK;
}

static bool is_late(const operands *o) {
    return o->output != o->result;
}

/* Adds one step for one stage, or for a chain of them. */
static tn_status add_stages(tn_cpu_plan *plan, const tn_cpu_stage *stages, const operands *o,
                            size_t count, bool ends_operation) {
    const compiled_layer *last = o[count - 1].compiled;
    const tn_value *residual = o[count - 1].fusion.residual;
    tn_cpu_step step = stages[0].step;
    if (count > 1)
        TN_TRY(tn_cpu_plan_chain(plan, stages, count, &step));
    else if (ends_operation && stages->adds_in_place && residual && !o->fusion.before.function &&
             residual->id != stages->input->id && residual != o->bias)
        tn_cpu_in_place(plan, o->output, residual);
    step.first_node = o->compiled->first_node;
    step.node_count = last->first_node + last->node_count - step.first_node;
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_layer *end = stages[count - 1].layer;
    tn_cpu_bind(plan, &stages->layer->input, stages->input);
    tn_cpu_bind_rows(plan, &end->output, &end->output_stride, o[count - 1].output);
    for (size_t i = 0; i < count; i++) {
        tn_cpu_layer *layer = stages[i].layer;
        layer->weights = o[i].weights;
        tn_cpu_bind(plan, &layer->weights, o[i].packed);
        tn_cpu_bind_epilogue(plan, &layer->epilogue, &o[i].fusion, o[i].bias);
    }
    const operands *final = &o[count - 1];
    return is_late(final) ? tn_cpu_add_late_residual(plan, &last->fusion, final->result) : TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const compiled_layers *layers = operation->data;
    tn_cpu_stage stages[MOST_LAYERS];
    operands o[MOST_LAYERS];
    size_t count = 0;
    bool separate = false;
    for (const compiled_layer *layer = layers->items; layer < layers->items + layers->count;
         layer++) {
        const tn_value *result = operation->nodes[layer->first_node]->outputs[0];
        if (tn_value_count(tn_cpu_resolved(plan, result)) == 0) {
            separate = true;
            continue;
        }
        TN_TRY(plan_stage(plan, operation, layer, &stages[count], &o[count]));
        separate |= is_late(&o[count++]);
    }
    const tn_cpu_range chain =
        separate ? (tn_cpu_range){count, count} : tn_cpu_find_chain(stages, count, plan->threads);
    for (size_t i = 0, length; i < count; i += length) {
        length = i == chain.begin ? chain.end - chain.begin : 1;
        TN_TRY(add_stages(plan, stages + i, o + i, length, i + length == count));
    }
    return TN_OK;
}

const tn_cpu_operator tn_cpu_layer_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(compiled_layers),
};
