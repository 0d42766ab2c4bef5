/* Reads the sizes of a layer from its node, and chooses its method. */
#include "cpu/product/layer.h"

static const tn_cpu_axis unit_axis = {
    .input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};

static size_t known(int64_t length) {
    return length < 0 ? 0 : (size_t)length;
}

static tn_cpu_geometry of_convolution(const tn_node *node, tn_shape input, const tn_shape *filter,
                                      tn_shape output) {
    const tn_filter f = tn_filter_resolve(node->attrs, filter);
    tn_cpu_geometry g = {
        .batch = known(input.dims[0]),
        .z = unit_axis,
        .y = unit_axis,
        .groups = (size_t)f.groups,
        .outputs = (size_t)f.outputs,
        .inputs = (size_t)f.inputs,
        .taps = (size_t)f.taps,
        .group_stride = (size_t)f.group_stride,
        .output_stride = (size_t)f.output_stride,
        .input_stride = (size_t)f.input_stride,
        .tap_stride = (size_t)f.tap_stride,
        .input_step = 1,
        .is_transposed = node->op == TN_OP_CONV_TRANSPOSE,
    };
    input.dims[0] = output.dims[0] = 1;
    const bool is_full = tn_shape_count(&input) >= 0 && tn_shape_count(&output) >= 0;
    tn_cpu_axis *const axes[] = {&g.z, &g.y, &g.x};
    for (size_t i = 0, spatial = (size_t)filter->rank - 2; i < spatial; i++) {
        const size_t index = TN_MAX_SPATIAL - spatial + i;
        const tn_window_axis axis =
            is_full ? tn_window_resolve(node, &input, filter, &output).axes[index]
                    : tn_window_axis_declared(node, filter, i);
        *axes[index] = (tn_cpu_axis){.input = known(input.dims[1 + i]),
                                     .output = known(output.dims[1 + i]),
                                     .kernel = (size_t)axis.kernel,
                                     .stride = (size_t)axis.stride,
                                     .dilation = (size_t)axis.dilation,
                                     .before = (ptrdiff_t)axis.before};
    }
    return g;
}

static tn_cpu_geometry of_product(const tn_node *node, const tn_shape *b, const tn_shape *output) {
    const tn_mat_mul_attrs attrs =
        node->op == TN_OP_MAT_MUL ? *(const tn_mat_mul_attrs *)node->attrs : (tn_mat_mul_attrs){0};
    tn_cpu_geometry g = {.batch = 1, .z = unit_axis, .y = unit_axis, .x = unit_axis};
    g.groups = g.taps = g.input_step = 1;
    g.inputs = (size_t)b->dims[attrs.transpose_b];
    g.outputs = (size_t)b->dims[!attrs.transpose_b];
    g.input_stride = attrs.transpose_b ? 1 : g.outputs;
    g.output_stride = attrs.transpose_b ? g.inputs : 1;
    const int64_t count = tn_shape_count(output);
    g.x.input = g.x.output = count > 0 ? (size_t)count / g.outputs : 0;
    if (attrs.transpose_a)
        g.input_step = g.x.input ? g.x.input : SIZE_MAX;
    return g;
}

tn_cpu_geometry tn_cpu_geometry_of(const tn_node *node, const tn_value *input,
                                   const tn_value *filter, const tn_value *output,
                                   const tn_cpu_geometry *earlier) {
    if (filter->shape.rank == 2)
        return of_product(node, &filter->shape, &output->shape);
    tn_cpu_geometry g = of_convolution(node, input->shape, &filter->shape, output->shape);
    /* Kernels are quickest along x, so a column of pixels is turned into a line. */
    for (; earlier ? g.turns < earlier->turns
                   : g.turns < 2 && !g.is_transposed && tn_cpu_axis_is_unit(&g.x);
         g.turns++) {
        g.x = g.y;
        g.y = g.z;
        g.z = unit_axis;
    }
    return g;
}

int64_t tn_cpu_largest_column(const tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_operands *o = &f->operands;
    if (tn_dtype_size(o->weights) != 1)
        return INT64_MAX;
    const uint8_t *weights = o->constant->data, flip = o->weights == TN_U8 ? 128 : 0;
    int64_t largest = 0;
    for (size_t column = 0; column < g->groups * g->outputs; column++) {
        const size_t first =
            column / g->outputs * g->group_stride + column % g->outputs * g->output_stride;
        const int32_t zero_point = tn_cpu_weight_zero_point(o, column);
        int64_t total = 0;
        for (size_t tap = 0; tap < g->taps; tap++)
            for (size_t i = 0, at = first + tap * g->tap_stride; i < g->inputs;
                 i++, at += g->input_stride)
                total += __builtin_abs((int8_t)(weights[at] ^ flip) - zero_point);
        largest = total > largest ? total : largest;
    }
    return largest;
}

void tn_cpu_choose_method(tn_cpu_form *form) {
    static const tn_cpu_method *const methods[] = {
        &tn_cpu_direct_method,   &tn_cpu_depthwise_method,  &tn_cpu_integer_depthwise_method,
        &tn_cpu_winograd_method, &tn_cpu_transposed_method,
    };
    const tn_cpu_form layer = *form;
    const size_t method_count = layer.rounds_input ? 1 : TN_LENGTH(methods);
    form->cycles = SIZE_MAX;
    for (const tn_cpu_tile *const *tile = layer.operands.target->isa->tiles; *tile; tile++) {
        const bool takes = tn_cpu_tile_takes(*tile, &layer.operands);
        for (size_t i = 0; takes && i < method_count; i++) {
            tn_cpu_form way = layer;
            way.method = methods[i];
            way.tile = *tile;
            if (way.method != &tn_cpu_direct_method || way.sizes.input_step != 1)
                way.operands.coding = TN_CPU_UNCODED;
            way.cycles = way.method->cycles(&way);
            if (way.cycles < form->cycles)
                *form = way;
        }
    }
}

/* ---- Repeating a depthwise layer's inputs ---- */

typedef struct repetition {
    const char *input;
    char *output;
    size_t times, size;
} repetition;

static void repeat(const void *arguments, size_t begin, size_t end, void *scratch) {
    const repetition r = *(const repetition *)arguments;
    (void)scratch;
    for (size_t copy = 0; copy < r.times; copy++) {
        for (size_t i = begin; r.size == 4 && i < end; i++)
            memcpy(r.output + (i * r.times + copy) * 4, r.input + i * 4, 4);
        for (size_t byte = 0; r.size < 4 && byte < r.size; byte++)
            for (size_t i = begin; i < end; i++)
                r.output[(i * r.times + copy) * r.size + byte] = r.input[i * r.size + byte];
    }
}

tn_status tn_cpu_plan_repetition(tn_cpu_plan *plan, tn_cpu_stage *stage) {
    const size_t count = tn_value_count(stage->input), times = stage->layer->form.sizes.outputs;
    if (times == 1)
        return TN_OK;
    const size_t size = tn_dtype_size(stage->input->dtype);
    const tn_value *repeated = tn_cpu_temporary(plan, tn_cpu_product(count, times * size));
    const tn_cpu_step step = {
        .kernel = "repeat", .task = repeat, .count = count, .cycles = count * times};
    repetition *r = repeated ? tn_cpu_add_step(plan, &step, sizeof *r) : NULL;
    if (!r)
        return TN_ERROR_MEMORY;
    *r = (repetition){.times = times, .size = size};
    tn_cpu_bind(plan, &r->input, stage->input);
    tn_cpu_bind(plan, &r->output, repeated);
    stage->input = repeated;
    return TN_OK;
}
