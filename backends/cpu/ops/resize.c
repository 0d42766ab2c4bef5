/* Linear and cubic f32 Resize. A pass takes two neighbouring axes. It blends each input row along
 * its length once, into a ring of rows in the scratch, and blends those into the output rows. */
#include "cpu/ops/resize.h"

#include "common/loops.h"
#include "cpu/ops/fusion.h"

/* Takes [outer, down, along, inner] to the same. */
typedef struct pass {
    const tn_cpu_kernels *kernels;
    float *output;
    const float *input;
    tn_cpu_blend_axis down, along;
    size_t inner;
    size_t block, ring; /* outputs along a row of the ring, and its rows */
    size_t ring_bytes;  /* after which the scratch has the taps of an output row */
    tn_cpu_epilogue epilogue;
    size_t columns; /* of the result as that sees it: all in one row, unless it has slopes */
} pass;

/* Writes the outputs from `first` up to `stop` of the rows from `begin` up to `end`. */
static void resize_block(const pass *p, size_t begin, size_t end, size_t first, size_t stop,
                         float *ring) {
    const tn_cpu_blend_kernels *blend = p->kernels->blend;
    const tn_cpu_kernels *by_pixel =
        p->inner <= p->kernels->lanes / 2 ? p->kernels->narrower : p->kernels;
    tn_cpu_tap *list = (tn_cpu_tap *)((char *)ring + p->ring_bytes);
    const size_t width = (stop - first) * p->inner;
    size_t held_first = 0, held_end = 0; /* the input rows that are in the ring */
    for (size_t row = begin; row < end; row++) {
        const size_t index = row % p->down.output, taps = (size_t)p->down.spans[index].count;
        const size_t top =
            row / p->down.output * p->down.input + (size_t)p->down.spans[index].first;
        const float *weights = p->down.weights + index * p->down.most;
        if (top < held_first || top > held_end)
            held_end = top;
        for (held_first = top; held_end < top + taps; held_end++)
            by_pixel->blend->blend_along(&p->along, ring + held_end % p->ring * width,
                                         p->input + held_end * p->along.input * p->inner, first,
                                         stop, p->inner);
        const size_t offset = (row * p->along.output + first) * p->inner;
        float *to = p->output + offset;
        for (size_t tap = 0; tap < taps; tap++)
            list[tap] =
                (tn_cpu_tap){.offset = (top + tap) % p->ring * width, .weight = weights[tap]};
        blend->blend_runs((tn_cpu_tap_list){.items = list, .count = taps}, to, ring, width);
        const size_t columns = tn_cpu_min(width, p->columns);
        p->kernels->activation->finish(&p->epilogue, &(tn_cpu_patch){.data = to,
                                                                     .stride = columns,
                                                                     .row = offset / p->columns,
                                                                     .column = offset % p->columns,
                                                                     .rows = width / columns,
                                                                     .columns = columns});
    }
}

static void resize_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pass *p = arguments;
    for (size_t first = 0; first < p->along.output; first += p->block)
        resize_block(p, begin, end, first, tn_cpu_min(first + p->block, p->along.output), scratch);
}

void tn_cpu_resolve_resize(const tn_cpu_plan *plan, const tn_node *node, tn_resize_axis *maps) {
    const tn_shape *shape = &tn_cpu_resolved(plan, node->outputs[0])->shape;
    const tn_value *inputs[4];
    for (size_t i = 0; i < TN_LENGTH(inputs); i++)
        inputs[i] = tn_cpu_input(plan, node, i);
    for (int32_t axis = 0; axis < shape->rank; axis++)
        maps[axis] = tn_resize_resolve(node, inputs, shape, axis);
}

typedef struct axis_taps {
    tn_resize_axis map;
    tn_cpu_blend_axis taps;
} axis_taps;

static void list_taps(const void *arguments) {
    const axis_taps *a = arguments;
    memset(a->taps.weights, 0, a->taps.output * a->taps.most * sizeof(float));
    for (size_t i = 0; i < a->taps.output; i++)
        a->taps.spans[i] = tn_resize_taps(&a->map, (int64_t)i, a->taps.weights + i * a->taps.most);
}

tn_status tn_cpu_plan_resize_taps(tn_cpu_plan *plan, const tn_resize_axis *map,
                                  tn_cpu_blend_axis *taps) {
    const size_t most = tn_cpu_min((size_t)tn_resize_max_taps(map), (size_t)map->input);
    *taps = (tn_cpu_blend_axis){
        .input = (size_t)map->input, .output = (size_t)map->output, .most = most};
    taps->spans = tn_cpu_plan_reserve(plan, taps->output, sizeof *taps->spans);
    taps->weights = tn_cpu_plan_reserve(plan, tn_cpu_product(taps->output, most), sizeof(float));
    axis_taps *a =
        taps->spans && taps->weights ? tn_cpu_add_setup(plan, list_taps, sizeof *a) : NULL;
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (axis_taps){*map, *taps};
    return TN_OK;
}

/* Resizes along `maps[1]` and down `maps[0]`, into `count` elements. The caller binds the values.
 */
static pass *add_pass(tn_cpu_plan *plan, const tn_resize_axis *maps, size_t count, size_t inner) {
    pass *p = tn_cpu_plan_allocate(plan, 1, sizeof *p);
    if (!p || tn_cpu_plan_resize_taps(plan, &maps[0], &p->down) != TN_OK ||
        tn_cpu_plan_resize_taps(plan, &maps[1], &p->along) != TN_OK)
        return NULL;
    p->inner = inner;
    p->columns = count;
    p->kernels = plan->kernels;
    /* A row of the ring takes a quarter of the first-level cache. */
    p->block =
        tn_cpu_min(tn_cpu_divide_up(plan->target->l1 / 4 / sizeof(float), inner), p->along.output);
    p->ring = p->down.most;
    p->ring_bytes =
        tn_cpu_round_up(tn_cpu_product(p->block * inner, p->ring * sizeof(float)), TN_ALIGNMENT);
    const tn_cpu_step step = {
        .kernel = "resize",
        .task = resize_rows,
        .count = count / inner / p->along.output,
        .cycles = inner < 8 ? count * 2 : count / 2,
        .scratch = p->ring_bytes + tn_cpu_product(p->ring, sizeof(tn_cpu_tap)),
        .arguments = p,
    };
    return tn_cpu_add_step(plan, &step, 0);
}

static void bind_epilogue(tn_cpu_plan *plan, pass *p, const tn_cpu_fusion *fusion,
                          const tn_shape *shape) {
    tn_cpu_bind_epilogue(plan, &p->epilogue, fusion, NULL);
    if (fusion->before.slopes || fusion->after.slopes)
        p->columns = (size_t)shape->dims[shape->rank - 1];
}

/* The last of the maps before `end` that changes anything; 0 if there is none. */
static int32_t last_changed(const tn_resize_axis *maps, int32_t end) {
    int32_t level = end - 1;
    while (level > 0 && maps[level].unchanged)
        level--;
    return level > 0 ? level : 0;
}

static bool accepts(const tn_node *node) {
    return tn_cpu_resize_blends(node) && tn_cpu_is_f32(node->inputs[0]) &&
           tn_cpu_is_f32(node->outputs[0]);
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    tn_cpu_fuse_epilogue(compiler, operation, operation->data);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *output = tn_cpu_resolved(plan, tn_cpu_result(operation));
    /* Axis i is at level i + 2, after two of length 1, so that every level has one before it. */
    const tn_resize_axis single = {
        .attrs = node->attrs, .input = 1, .output = 1, .unchanged = true};
    tn_resize_axis maps[TN_MAX_RANK + 2] = {single, single};
    const int32_t rank = output->shape.rank;
    tn_cpu_resolve_resize(plan, node, maps + 2);
    const tn_value *from = tn_cpu_input(plan, node, 0);
    size_t count = tn_value_count(from);
    int32_t level = last_changed(maps, rank + 2);
    for (level = level ? level : rank + 1; level > 0;) {
        for (int32_t i = level - 1; i <= level; i++)
            count = tn_cpu_product(count / (size_t)maps[i].input, (size_t)maps[i].output);
        const int32_t next = last_changed(maps, level - 1);
        const tn_value *to =
            next ? tn_cpu_temporary(plan, tn_cpu_product(count, sizeof(float))) : output;
        pass *p = to ? add_pass(plan, &maps[level - 1], count,
                                tn_dims_product(&output->shape, level - 1, rank))
                     : NULL;
        if (!p)
            return TN_ERROR_MEMORY;
        tn_cpu_bind(plan, &p->output, to);
        tn_cpu_bind(plan, &p->input, from);
        if (!next)
            bind_epilogue(plan, p, operation->data, &output->shape);
        from = to;
        level = next;
    }
    return TN_OK;
}

const tn_cpu_operator tn_cpu_resize_operator = {
    .op = TN_OP_RESIZE,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(tn_cpu_fusion),
};
