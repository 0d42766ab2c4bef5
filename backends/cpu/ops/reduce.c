/* Reduce. Each run of neighbouring axes is reduced by its own pass. A long run is first reduced in
 * chunks, which threads can share, and which keeps the error of a long sum small. */
#include "cpu/ops/reduce.h"

#include "common/loops.h"
#include "cpu/ops/move.h"
#include "cpu/ops/order.h"
#include "tenon/geometry.h"

#include <math.h>

enum {
    CHUNK_ELEMENTS = 4096,
    LEAST_CHUNK_TERMS = 32,
    STRIP = 512, /* the most columns in one item */
};

/* Takes [outer, length, inner] to [outer, chunks, inner]. */
typedef struct pass {
    tn_cpu_reducer *reduce;
    char *output;
    const char *input;
    size_t element;
    double scale;
    size_t outer, length, inner;
    size_t chunk, chunks, strips;
} pass;

static void reduce_items(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pass *p = arguments;
    tn_cpu_reduction part = {.scale = p->scale,
                             .to_step = p->inner,
                             .from_step = p->chunk * p->inner,
                             .term_step = p->inner};
    (void)scratch;
    for (size_t item = begin; item < end; item += part.groups) {
        const size_t group = item / p->strips, column = item % p->strips * STRIP;
        const size_t start = group % p->chunks * p->chunk;
        part.terms = tn_cpu_min(p->chunk, p->length - start);
        part.width = tn_cpu_min(STRIP, p->inner - column);
        part.groups = 1;
        if (p->strips == 1 && p->chunks == 1)
            part.groups = end - item;
        else if (p->strips == 1 && part.terms == p->chunk)
            part.groups = tn_cpu_min(end - item, (p->length - start) / p->chunk);
        const size_t first = (group / p->chunks * p->length + start) * p->inner + column;
        p->reduce(&part, p->output + (group * p->inner + column) * p->element,
                  p->length ? p->input + first * p->element : NULL);
    }
}

static tn_status add_pass(tn_cpu_plan *plan, const pass *wanted, tn_reduction kind, tn_dtype dtype,
                          const tn_value *output, const tn_value *input) {
    const size_t elements = wanted->outer * wanted->length * wanted->inner;
    const tn_cpu_step step = {.kernel = "reduce",
                              .task = reduce_items,
                              .count = wanted->outer * wanted->chunks * wanted->strips,
                              .cycles = elements / 4};
    pass *p = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = *wanted;
    p->reduce = tn_cpu_find_reducer(plan->kernels->reduce, dtype, kind);
    p->element = tn_dtype_size(dtype);
    tn_cpu_bind(plan, &p->output, output);
    tn_cpu_bind(plan, &p->input, elements ? input : NULL);
    return TN_OK;
}

/* Shortens the last run of axes that have yet to be reduced. */
static pass next_pass(tn_shape *shape, unsigned axes) {
    int32_t end = shape->rank;
    while (end > 0 && (!(axes >> (end - 1) & 1) || shape->dims[end - 1] == 1))
        end--;
    int32_t first = end;
    while (first > 0 && (axes >> (first - 1) & 1 || shape->dims[first - 1] == 1))
        first--;
    pass p = {
        .outer = tn_dims_product(shape, 0, first),
        .length = tn_dims_product(shape, first, end),
        .inner = tn_dims_product(shape, end, shape->rank),
    };
    p.chunk = tn_cpu_max(CHUNK_ELEMENTS / p.inner, LEAST_CHUNK_TERMS);
    p.chunk = p.length > 2 * p.chunk ? p.chunk : p.length;
    p.chunks = tn_cpu_divide_up(p.length, p.chunk);
    p.strips = tn_cpu_divide_up(p.inner, STRIP);
    for (int32_t axis = first; axis < end; axis++)
        shape->dims[axis] = axis == end - 1 ? (int64_t)p.chunks : 1;
    return p;
}

tn_status tn_cpu_add_reduction(tn_cpu_plan *plan, tn_reduction kind, const tn_value *output,
                               const tn_value *input, unsigned axes) {
    tn_shape shape = tn_cpu_resolved(plan, input)->shape;
    const size_t results = tn_value_count(tn_cpu_resolved(plan, output));
    const size_t terms = (size_t)tn_shape_count(&shape) / results;
    const bool mean = kind == TN_REDUCE_MEAN;
    if (terms == 0) {
        const pass nothing = {
            .scale = mean ? NAN : 1, .outer = results, .inner = 1, .chunks = 1, .strips = 1};
        return add_pass(plan, &nothing, kind, output->dtype, output, input);
    }
    if (terms == 1)
        return tn_cpu_share(plan, output, input, 0);
    while (input != output) {
        pass p = next_pass(&shape, axes);
        const size_t left = (size_t)tn_shape_count(&shape);
        const tn_value *to =
            left == results ? output : tn_cpu_temporary(plan, left * tn_dtype_size(output->dtype));
        if (!to)
            return TN_ERROR_MEMORY;
        p.scale = mean && to == output ? 1 / (double)terms : 1;
        TN_TRY(add_pass(plan, &p, kind, output->dtype, to, input));
        input = to;
    }
    return TN_OK;
}

unsigned tn_cpu_reduced_axes(const tn_cpu_plan *plan, const tn_node *node) {
    const tn_value *input = tn_cpu_input(plan, node, 0), *listed = tn_cpu_input(plan, node, 1);
    unsigned axes = listed ? 0 : ~0U;
    for (size_t i = 0; listed && i < tn_value_count(listed); i++)
        axes |= 1U << tn_axis_resolve(tn_value_integer(listed, i), input->shape.rank);
    return axes;
}

/* Any set can tell which kernels there are. */
static bool accepts(const tn_node *node) {
    const tn_reduction kind = (tn_reduction)((const tn_reduce_attrs *)node->attrs)->kind;
    const bool picks = kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN;
    return (!tn_node_is_quantized(node) ||
            (picks && tn_cpu_only_moves(node) && tn_cpu_is_ordered(node->inputs[0]))) &&
           tn_cpu_find_reducer(tn_cpu_isas[0].kernels->reduce, node->inputs[0]->dtype, kind);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_reduce_attrs *attrs = node->attrs;
    return tn_cpu_add_reduction(plan, (tn_reduction)attrs->kind, node->outputs[0], node->inputs[0],
                                tn_cpu_reduced_axes(plan, node));
}

const tn_cpu_operator tn_cpu_reduce_operator = {
    .op = TN_OP_REDUCE,
    .accepts = accepts,
    .reshape = reshape,
};
