/* Reads the sizes of a layer from its node. */
#include "cpu/linear/layer.h"

static const tn_cpu_axis unit_axis = {1, 1, 1, 1, 1, 0};

static tn_cpu_axis axis_from(const tn_window_axis *axis) {
    return (tn_cpu_axis){axis->input < 0 ? 0 : (size_t)axis->input,
                         axis->output < 0 ? 0 : (size_t)axis->output,
                         (size_t)axis->kernel,
                         (size_t)axis->stride,
                         (size_t)axis->dilation,
                         (ptrdiff_t)axis->before};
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

tn_cpu_form tn_cpu_form_of(const tn_node *node, const tn_value *input, const tn_value *filter,
                           const tn_value *output) {
    if (node->op == TN_OP_MAT_MUL)
        return product_form(node, &filter->shape, &output->shape);
    /* The size of an image says much about the best method, even if the batch is unknown. */
    tn_shape from = input->shape, to = output->shape;
    if (from.dims[0] == TN_UNKNOWN)
        from.dims[0] = to.dims[0] = 1;
    tn_cpu_form form = conv_form(node, &from, &filter->shape, &to);
    /* Kernels are quickest along x, so a column of pixels is turned into a line. */
    for (int i = 0; i < 2 && !form.transposed && tn_cpu_axis_is_unit(&form.x); i++) {
        form.x = form.y;
        form.y = form.z;
        form.z = unit_axis;
    }
    return form;
}
