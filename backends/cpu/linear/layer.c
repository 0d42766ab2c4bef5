/* The operator for layers: describes one, picks its method, and sees to its weights. */
#include "cpu/linear/layer.h"

/* The first that suits is taken. */
static const tn_cpu_method *const methods[] = {
    &tn_cpu_transposed_method, &tn_cpu_depthwise_method, &tn_cpu_narrow_method,
    &tn_cpu_winograd_method,   &tn_cpu_direct_method,
};

typedef struct compiled_layer {
    const tn_cpu_method *method; /* NULL unless the weights are constant */
    unsigned variant;
    const float *weights;
    tn_cpu_fusion fusion;
} compiled_layer;

/* ---- Forms ---- */

static const tn_cpu_axis unit_axis = {1, 1, 1, 1, 1, 0};

static tn_cpu_axis axis_from(const tn_window_axis *axis) {
    return (tn_cpu_axis){axis->input < 0 ? 0 : (size_t)axis->input,
                         axis->output < 0 ? 0 : (size_t)axis->output,
                         (size_t)axis->kernel,
                         (size_t)axis->stride,
                         (size_t)axis->dilation,
                         (ptrdiff_t)axis->before};
}

static bool is_unit(const tn_cpu_axis *axis) {
    return axis->input == 1 && axis->output == 1 && axis->kernel == 1 && axis->before == 0;
}

static tn_cpu_form conv_form(const tn_node *node, const tn_shape *input, const tn_shape *filter,
                             const tn_shape *output) {
    const tn_filter f = tn_filter_resolve(node->attrs, filter);
    tn_cpu_form form = {
        .transposed = node->op == TN_OP_CONV_TRANSPOSE,
        .groups = (size_t)f.groups,
        .outputs = (size_t)f.outputs,
        .inputs = (size_t)f.inputs,
        .taps = (size_t)f.taps,
        .group_stride = (size_t)f.group_stride,
        .output_stride = (size_t)f.output_stride,
        .input_stride = (size_t)f.input_stride,
        .tap_stride = (size_t)f.tap_stride,
        .input_step = 1,
    };
    tn_cpu_axis *const axes[] = {&form.z, &form.y, &form.x};
    const size_t spatial = (size_t)filter->rank - 2;
    form.z = form.y = unit_axis;
    if (tn_shape_count(input) < 0 || tn_shape_count(output) < 0) {
        for (size_t i = 0; i < spatial; i++) {
            const tn_window_axis axis = tn_window_axis_declared(node, filter, i);
            *axes[TN_MAX_SPATIAL - spatial + i] = axis_from(&axis);
        }
        return form;
    }
    const tn_window window = tn_window_resolve(node, input, filter, output);
    form.batch = (size_t)input->dims[0];
    for (size_t i = 0; i < TN_MAX_SPATIAL; i++)
        *axes[i] = axis_from(&window.axes[i]);
    return form;
}

static tn_cpu_form product_form(const tn_node *node, const tn_shape *b, const tn_shape *output) {
    const tn_mat_mul_attrs *attrs = node->attrs;
    tn_cpu_form form = {.z = unit_axis, .y = unit_axis, .x = unit_axis, .input_step = 1};
    form.batch = form.groups = form.taps = 1;
    form.inputs = (size_t)b->dims[attrs->transpose_b];
    form.outputs = (size_t)b->dims[!attrs->transpose_b];
    form.input_stride = attrs->transpose_b ? 1 : form.outputs;
    form.output_stride = attrs->transpose_b ? form.inputs : 1;
    const int64_t count = tn_shape_count(output);
    form.x.input = form.x.output = count > 0 ? (size_t)count / form.outputs : 0;
    if (attrs->transpose_a)
        form.input_step = form.x.input ? form.x.input : SIZE_MAX;
    return form;
}

static tn_cpu_form form_of(const tn_node *node, const tn_value *input, const tn_value *filter,
                           const tn_value *output) {
    if (node->op == TN_OP_MAT_MUL)
        return product_form(node, &filter->shape, &output->shape);
    /* The size of an image says much about the best method, even if the batch is unknown. */
    tn_shape from = input->shape, to = output->shape;
    if (from.dims[0] == TN_UNKNOWN)
        from.dims[0] = to.dims[0] = 1;
    return conv_form(node, &from, &filter->shape, &to);
}

/* Kernels are quickest along x, so a column of pixels is turned into a line. */
static void drop_unit_axes(tn_cpu_form *form) {
    for (int i = 0; i < 2 && !form->transposed && is_unit(&form->x); i++) {
        form->x = form->y;
        form->y = form->z;
        form->z = unit_axis;
    }
}

static const tn_cpu_method *choose_method(tn_cpu_form *form) {
    const tn_cpu_method *const *method = methods;
    while (!(form->variant = (*method)->choose(form)))
        method++;
    return *method;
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

/* Weights from outside the region may keep their version, so their packed form is kept too. */
static tn_status plan_packing(tn_cpu_plan *plan, const tn_cpu_method *method,
                              const tn_value *filter, tn_cpu_operands *operands) {
    const tn_region *region = plan->call->region;
    const bool kept = filter->id - region->first_value_id >= region->value_count;
    const size_t count = method->packed_count(&operands->form);
    const tn_cpu_step step = {"pack", pack_weights, 1, .watched = kept ? filter : NULL};
    packing *p = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = (packing){operands->form, method};
    if (kept)
        operands->weights = p->packed = tn_cpu_plan_allocate(plan, count, sizeof(float));
    else
        operands->packed = tn_cpu_temporary(plan, tn_cpu_product(count, sizeof(float)));
    tn_cpu_bind(plan, &p->filter, filter);
    tn_cpu_bind(plan, &p->packed, operands->packed);
    return operands->weights || operands->packed ? TN_OK : TN_ERROR_MEMORY;
}

/* ---- The operator ---- */

static bool accepts(const tn_node *node) {
    if (node->op == TN_OP_MAT_MUL) {
        const bool transposed = ((const tn_mat_mul_attrs *)node->attrs)->transpose_a;
        if (node->inputs[1]->shape.rank != 2 || (transposed && node->inputs[0]->shape.rank != 2))
            return false;
    } else if (node->op != TN_OP_CONV && node->op != TN_OP_CONV_TRANSPOSE) {
        return false;
    }
    const tn_value *bias = tn_node_input(node, 2);
    return tn_cpu_is_f32(node->inputs[0]) && tn_cpu_is_f32(node->inputs[1]) &&
           tn_cpu_is_f32(node->outputs[0]) && (!bias || tn_cpu_is_f32(bias));
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    compiled_layer *layer = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *filter = node->inputs[1];
    tn_cpu_fuse_epilogue(compiler, operation, &layer->fusion);
    if (!tn_cpu_is_constant(filter))
        return TN_OK;
    tn_cpu_form form = form_of(node, node->inputs[0], filter, node->outputs[0]);
    drop_unit_axes(&form);
    layer->method = choose_method(&form);
    float *packed =
        tn_cpu_allocate_raw(compiler, layer->method->packed_count(&form), sizeof *packed);
    if (!packed)
        return TN_ERROR_MEMORY;
    layer->method->pack(&form, filter->data, packed);
    layer->variant = form.variant;
    layer->weights = packed;
    tn_cpu_packed(compiler, filter);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const compiled_layer *layer = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0), *filter = tn_cpu_input(plan, node, 1);
    tn_cpu_operands operands = {
        .form = form_of(node, input, filter, tn_cpu_twin(plan, node->outputs[0])),
        .input = input,
        .bias = tn_node_input(node, 2),
        .output = tn_cpu_result(operation),
        .weights = layer->weights,
        .fusion = &layer->fusion,
    };
    drop_unit_axes(&operands.form);
    operands.form.variant = layer->variant;
    const tn_cpu_method *method = layer->method ? layer->method : choose_method(&operands.form);
    if (!layer->method)
        TN_TRY(plan_packing(plan, method, filter, &operands));
    const tn_value *residual = layer->fusion.residual;
    if (method->adds_in_place && residual && !layer->fusion.before.function &&
        residual->id != input->id && residual != operands.bias)
        tn_cpu_in_place(plan, operands.output, residual);
    return method->plan(plan, &operands);
}

void *tn_cpu_add_layer_step(tn_cpu_plan *plan, const tn_cpu_operands *operands,
                            const tn_cpu_step *step, size_t size) {
    tn_cpu_layer *layer = tn_cpu_add_step(plan, step, size);
    if (!layer)
        return NULL;
    layer->form = operands->form;
    layer->weights = operands->weights;
    tn_cpu_bind(plan, &layer->weights, operands->packed);
    tn_cpu_bind(plan, &layer->input, operands->input);
    tn_cpu_bind_rows(plan, &layer->output, &layer->output_stride, operands->output);
    tn_cpu_bind_epilogue(plan, &layer->epilogue, operands->fusion, operands->bias);
    return layer;
}

const tn_cpu_operator tn_cpu_layer_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(compiled_layer),
};
