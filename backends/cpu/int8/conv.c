/* An integer Conv: the choice between kernels. */
#include "cpu/int8/direct.h"
#include "cpu/int8/dot.h"
#include "cpu/int8/winograd.h"

typedef struct conv {
    tn_cpu_int8_layer layer;
    size_t run_taps;
    bool allows_winograd;
} conv;

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_shape *shape = &node->inputs[1]->shape;
    const tn_filter filter = tn_filter_resolve(node->attrs, shape);
    const tn_window_axis x = tn_window_axis_declared(node, shape, (size_t)shape->rank - 3);
    conv *c = operation->data;
    tn_cpu_weight_source source = tn_cpu_int8_layer_source(node, filter);
    /* With few channels, as in a first layer, a pair may then straddle two pixels. */
    c->run_taps = source.run_taps = filter.groups == 1 && x.dilation == 1 ? (size_t)x.kernel : 1;
    const bool fits_winograd = tn_cpu_int8_winograd_fits(node);
    /* Few channels suggest a picture, whose numbers fill their range; and gathering windows pays
     * only if several panels read them. */
    source.prefers_quads = !fits_winograd && !tn_cpu_needs_wide_sums(node) && filter.inputs >= 8 &&
                           (filter.taps == 1 || filter.outputs > (int64_t)TN_PANEL);
    if (tn_cpu_has_native_dots(compiler))
        source.prefers_quads = !tn_cpu_needs_wide_sums(node);
    TN_TRY(tn_cpu_int8_layer_compile(compiler, node, &source, &c->layer));
    c->allows_winograd = fits_winograd && tn_cpu_int8_winograd_is_exact(node, &c->layer);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const conv *c = operation->data;
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const tn_window window =
        tn_window_resolve(node, &input->shape, &node->inputs[1]->shape, &output->shape);
    const tn_cpu_layer_shape shape = {
        .images = (size_t)input->shape.dims[0],
        .channels = (size_t)input->shape.dims[input->shape.rank - 1],
        .y = window.axes[1],
        .x = window.axes[2],
        .run_taps = c->run_taps,
    };
    if (c->allows_winograd && tn_cpu_int8_winograd_pays(&c->layer, &shape))
        return tn_cpu_int8_winograd_add_step(plan, &c->layer, &shape, input, output);
    tn_cpu_int8_operands *d =
        c->layer.weights.form == TN_CPU_WEIGHTS_QUADS
            ? tn_cpu_narrow_add_step(plan, &c->layer, input, &shape)
            : tn_cpu_direct_add_step(plan, "int8_conv", &c->layer, input, shape);
    if (!d)
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &d->input, input);
    tn_cpu_bind_rows(plan, &d->output, &d->output_stride, output);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_conv_operator) = {
    .op = TN_OP_CONV,
    .accepts = tn_cpu_int8_window_accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(conv),
};
