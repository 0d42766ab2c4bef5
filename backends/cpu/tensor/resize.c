/* Linear and cubic f32 Resize. A pass takes two neighbouring axes: for each output row it blends
 * the input rows into one, and then blends along that. */
#include "common/resize.h"
#include "cpu/tensor/move.h"

typedef struct axis_taps {
    size_t input, output;
    size_t most;           /* the weights that each output has room for */
    tn_resize_span *spans; /* NULL if the axis does not change */
    float *weights;
} axis_taps;

/* Takes [outer, down, along, inner] to the same. */
typedef struct pass {
    float *output;
    const float *input;
    axis_taps down, along;
    size_t inner;
} pass;

/* The weighted sum of `taps` neighbouring runs of `width` elements. */
TN_INLINE void blend(float *to, const float *from, const float *weights, size_t taps,
                     size_t width) {
    if (width < TN_LANES) {
        for (size_t i = 0; i < width; i++) {
            float sum = from[i] * weights[0];
            for (size_t tap = 1; tap < taps; tap++)
                sum += from[tap * width + i] * weights[tap];
            to[i] = sum;
        }
        return;
    }
    const vf32 first = vf32_splat(weights[0]), second = vf32_splat(taps > 1 ? weights[1] : 0);
    const size_t last = width - TN_LANES;
    for (size_t i = 0;; i = tn_cpu_min(i + TN_LANES, last)) {
        vf32 sum = vf32_load(from + i) * first;
        if (taps > 1)
            sum = vf32_fma(vf32_load(from + width + i), second, sum);
        for (size_t tap = 2; tap < taps; tap++)
            sum = vf32_fma(vf32_load(from + tap * width + i), vf32_splat(weights[tap]), sum);
        vf32_store(to + i, sum);
        if (i == last)
            return;
    }
}

/* Two taps and a width of whole pairs of vectors: the usual case. */
TN_INLINE void blend_pair(float *to, const float *from, const float *weights, size_t width) {
    const vf32 first = vf32_splat(weights[0]), second = vf32_splat(weights[1]);
    for (size_t i = 0; i < width; i += 2 * TN_LANES) {
        TN_UNROLL
        for (size_t j = 0; j < 2 * TN_LANES; j += TN_LANES)
            vf32_store(to + i + j, vf32_fma(vf32_load(from + width + i + j), second,
                                            vf32_load(from + i + j) * first));
    }
}

TN_INLINE void blend_outputs_of(const axis_taps *axis, float *to, const float *from, size_t first,
                                size_t end, size_t width) {
    const axis_taps a = *axis;
    for (size_t index = first; index < end; index++, to += width) {
        const float *in = from + (size_t)a.spans[index].first * width;
        const float *weights = a.weights + index * a.most;
        const size_t taps = (size_t)a.spans[index].count;
        if (taps != 2)
            blend(to, in, weights, taps, width);
        else if (width % (2 * TN_LANES) == 0)
            blend_pair(to, in, weights, width);
        else
            blend(to, in, weights, 2, width);
    }
}

/* Writes the outputs from `first` up to `end` of an axis, each `width` elements. */
static void blend_outputs(const axis_taps *axis, float *to, const float *from, size_t first,
                          size_t end, size_t width) {
    if (width == 1)
        blend_outputs_of(axis, to, from, first, end, 1);
    else
        blend_outputs_of(axis, to, from, first, end, width);
}

static void resize_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pass *p = arguments;
    const size_t width = p->along.input * p->inner;
    for (size_t row = begin; row < end; row++) {
        const float *line = scratch;
        const size_t plane = row / p->down.output, index = row % p->down.output;
        if (p->down.spans)
            blend_outputs(&p->down, scratch, p->input + plane * p->down.input * width, index,
                          index + 1, width);
        else
            line = p->input + row * width;
        blend_outputs(&p->along, p->output + row * p->along.output * p->inner, line, 0,
                      p->along.output, p->inner);
    }
}

static tn_status list_taps(tn_cpu_plan *plan, const tn_resize_axis *map, axis_taps *taps) {
    *taps = (axis_taps){(size_t)map->input, (size_t)map->output, (size_t)tn_resize_max_taps(map)};
    if (map->unchanged)
        return TN_OK;
    taps->spans = tn_cpu_plan_allocate(plan, taps->output, sizeof *taps->spans);
    taps->weights =
        tn_cpu_plan_allocate(plan, tn_cpu_product(taps->output, taps->most), sizeof(float));
    if (!taps->spans || !taps->weights)
        return TN_ERROR_MEMORY;
    for (size_t i = 0; i < taps->output; i++)
        taps->spans[i] = tn_resize_taps(map, (int64_t)i, taps->weights + i * taps->most);
    return TN_OK;
}

/* Resizes `axis` and the one before it. `shape` is the result's. */
static tn_status add_pass(tn_cpu_plan *plan, const tn_resize_axis *maps, int32_t axis,
                          const tn_shape *shape, const tn_value *output, const tn_value *input) {
    pass *p = tn_cpu_plan_allocate(plan, 1, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    p->down = (axis_taps){1, 1};
    if (axis > 0)
        TN_TRY(list_taps(plan, &maps[axis - 1], &p->down));
    TN_TRY(list_taps(plan, &maps[axis], &p->along));
    p->inner = tn_dims_product(shape, axis + 1, shape->rank);
    const size_t count = tn_dims_product(shape, 0, shape->rank);
    const tn_cpu_step step = {
        .kernel = "resize",
        .task = resize_rows,
        .count = tn_dims_product(shape, 0, axis),
        .cycles = p->inner < TN_LANES ? count * 3 : count / 3,
        .scratch = p->down.spans ? tn_cpu_product(p->along.input, p->inner * sizeof(float)) : 0,
        .arguments = p,
    };
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &p->output, output);
    tn_cpu_bind(plan, &p->input, input);
    return TN_OK;
}

/* The last axis before `end` that changes; -1 if there is none. */
static int32_t last_changed(const tn_resize_axis *maps, int32_t end) {
    int32_t axis = end - 1;
    while (axis >= 0 && maps[axis].unchanged)
        axis--;
    return axis;
}

static bool accepts(const tn_node *node) {
    const tn_resize_attrs *attrs = node->attrs;
    return attrs->mode != TN_RESIZE_NEAREST && attrs->coordinates != TN_COORDINATES_CROP &&
           tn_cpu_is_f32(node->inputs[0]) && tn_cpu_is_f32(node->outputs[0]);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *inputs[4], *output = tn_cpu_twin(plan, node->outputs[0]);
    for (size_t i = 0; i < TN_LENGTH(inputs); i++)
        inputs[i] = tn_cpu_input(plan, node, i);
    const tn_value *from = inputs[0];
    tn_shape shape = from->shape;
    tn_resize_axis maps[TN_MAX_RANK];
    for (int32_t axis = 0; axis < shape.rank; axis++)
        maps[axis] = tn_resize_resolve(node, inputs, &output->shape, axis);
    int32_t axis = last_changed(maps, shape.rank);
    if (axis < 0)
        return tn_cpu_share(plan, output, from, 0);
    while (axis >= 0) {
        for (int32_t i = axis > 0 ? axis - 1 : 0; i <= axis; i++)
            shape.dims[i] = maps[i].output;
        const int32_t next = last_changed(maps, axis - 1);
        const tn_value *to =
            next < 0 ? output : tn_cpu_temporary(plan, (size_t)tn_shape_bytes(&shape, TN_F32));
        if (!to)
            return TN_ERROR_MEMORY;
        TN_TRY(add_pass(plan, maps, axis, &shape, to, from));
        from = to;
        axis = next;
    }
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_resize_operator) = {
    .op = TN_OP_RESIZE,
    .accepts = accepts,
    .reshape = reshape,
};
