/* Reduce. Each run of neighbouring axes is reduced by its own pass. A long run is first reduced in
 * chunks, which threads can share, and which keeps the error of a long sum small. */
#include "cpu/ops/reduce.h"

#include "common/loops.h"
#include "cpu/kernels/other_types.h"
#include "cpu/ops/move.h"
#include "cpu/ops/order.h"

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
    tn_fused_loop *source;        /* instead of the input; or NULL */
    size_t most_groups, terms_at; /* that it makes at a time, and where in the scratch */
} pass;

static void reduce_items(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pass *p = arguments;
    tn_cpu_reduction part = {.scale = p->scale,
                             .to_step = p->inner,
                             .from_step = p->chunk * p->inner,
                             .term_step = p->inner};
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
        const char *terms = p->length && !p->source ? p->input + first * p->element : NULL;
        if (p->source) {
            char *made = (char *)scratch + p->terms_at;
            part.groups = tn_cpu_min(part.groups, p->most_groups);
            tn_cpu_run_fused_loop(p->source, first, first + part.groups * part.terms * p->inner,
                                  made, scratch);
            terms = made;
        }
        p->reduce(&part, p->output + (group * p->inner + column) * p->element, terms);
    }
}

static tn_status add_pass(tn_cpu_plan *plan, pass wanted, const tn_value *output,
                          const tn_value *input, const tn_cpu_step *source) {
    const size_t elements = wanted.outer * wanted.length * wanted.inner;
    tn_cpu_step step = {.kernel = source ? "elementwise_reduce" : "reduce",
                        .task = reduce_items,
                        .count = wanted.outer * wanted.chunks * wanted.strips,
                        .cycles = elements / 4};
    if (source) {
        const size_t group = wanted.chunk * wanted.inner;
        wanted.source = source->arguments;
        wanted.most_groups = tn_cpu_divide_up(CHUNK_ELEMENTS, group);
        wanted.terms_at = source->scratch;
        step.scratch = source->scratch + wanted.most_groups * group * wanted.element;
        step.cycles += source->cycles;
    }
    pass *p = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = wanted;
    tn_cpu_bind(plan, &p->output, output);
    if (source)
        tn_cpu_bind_fused_loop(plan, p->source);
    else if (elements)
        tn_cpu_bind(plan, &p->input, input);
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

static tn_reduction kind_of(const tn_node *node) {
    if (node->op == TN_OP_REDUCE)
        return (tn_reduction)((const tn_reduce_attrs *)node->attrs)->kind;
    return ((const tn_pool_attrs *)node->attrs)->kind == TN_POOL_MAX ? TN_REDUCE_MAX
                                                                     : TN_REDUCE_MEAN;
}

bool tn_cpu_reduction_streams(const tn_cpu_plan *plan, const tn_node *node) {
    const tn_value *input = tn_cpu_input(plan, node, 0);
    tn_shape shape = input->shape;
    return tn_value_count(input) > tn_value_count(tn_cpu_resolved(plan, node->outputs[0])) &&
           next_pass(&shape, tn_cpu_reduced_axes(plan, node)).strips == 1;
}

tn_status tn_cpu_add_reduction(tn_cpu_plan *plan, const tn_node *node, const tn_cpu_step *source) {
    const tn_value *input = node->inputs[0], *output = node->outputs[0];
    tn_shape shape = tn_cpu_resolved(plan, input)->shape;
    const unsigned axes = tn_cpu_reduced_axes(plan, node);
    const size_t results = tn_value_count(tn_cpu_resolved(plan, output));
    if (results == 0)
        return TN_OK;
    const size_t terms = (size_t)tn_shape_count(&shape) / results;
    if (terms == 1)
        return tn_cpu_share(plan, output, input, 0);
    const pass of_nothing = {.outer = results, .inner = 1, .chunks = 1, .strips = 1};
    for (; input != output; source = NULL) {
        pass p = terms ? next_pass(&shape, axes) : of_nothing;
        const size_t left = terms ? (size_t)tn_shape_count(&shape) : results;
        p.element = tn_dtype_size(output->dtype);
        p.reduce = tn_cpu_find_reducer(plan->kernels, output->dtype, kind_of(node));
        p.scale = kind_of(node) != TN_REDUCE_MEAN || left != results ? 1
                  : terms                                            ? 1 / (double)terms
                                                                     : NAN;
        const tn_value *to = left == results ? output : tn_cpu_temporary(plan, left * p.element);
        if (!to)
            return TN_ERROR_MEMORY;
        TN_TRY(add_pass(plan, p, to, input, source));
        input = to;
    }
    return TN_OK;
}

unsigned tn_cpu_reduced_axes(const tn_cpu_plan *plan, const tn_node *node) {
    const tn_value *input = tn_cpu_input(plan, node, 0), *listed = tn_cpu_input(plan, node, 1);
    if (node->op == TN_OP_POOL)
        return (1U << (input->shape.rank - 1)) - 2;
    unsigned axes = listed ? 0 : ~0U;
    for (size_t i = 0; listed && i < tn_value_count(listed); i++)
        axes |= 1U << tn_axis_resolve(tn_value_integer(listed, i), input->shape.rank);
    return axes;
}

tn_cpu_reducer *tn_cpu_find_reducer(const tn_cpu_kernels *kernels, tn_dtype dtype,
                                    tn_reduction kind) {
    if (dtype != TN_F32 || kind == TN_REDUCE_PRODUCT)
        return dtype <= TN_BOOL ? kernels->other_types->reducers[dtype][kind] : NULL;
    return kind == TN_REDUCE_MAX   ? kernels->reduce->maximum
           : kind == TN_REDUCE_MIN ? kernels->reduce->minimum
                                   : kernels->reduce->sum;
}

bool tn_cpu_window_is_global(const tn_window *window) {
    for (size_t i = 0; i < TN_MAX_SPATIAL; i++) {
        const tn_window_axis *axis = &window->axes[i];
        if (axis->output != 1 || axis->before != 0 || axis->kernel != axis->input ||
            axis->dilation != 1)
            return false;
    }
    return true;
}

static bool is_global_pool(const tn_node *node) {
    const tn_shape *input = &node->inputs[0]->shape, *output = &node->outputs[0]->shape;
    if (node->output_count != 1 || !tn_cpu_is_f32(node->inputs[0]) ||
        !tn_cpu_is_f32(node->outputs[0]) || tn_node_activation(node) || input->rank < 3 ||
        output->rank != input->rank)
        return false;
    for (int32_t axis = 1; axis < input->rank - 1; axis++)
        if (input->dims[axis] < 1 || output->dims[axis] != 1)
            return false;
    const tn_window window = tn_window_resolve(node, input, NULL, output);
    return tn_cpu_window_is_global(&window);
}

/* Any set can tell which kernels there are. */
bool tn_cpu_is_reduction(const tn_node *node) {
    if (node->op != TN_OP_REDUCE)
        return node->op == TN_OP_POOL && is_global_pool(node);
    const tn_reduction kind = kind_of(node);
    const bool picks = kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN;
    return (!tn_node_is_quantized(node) ||
            (picks && tn_cpu_only_moves(node) && tn_cpu_is_ordered(node->inputs[0]))) &&
           tn_cpu_find_reducer(tn_cpu_isas[0].kernels, node->inputs[0]->dtype, kind);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    return tn_cpu_add_reduction(plan, operation->nodes[0], NULL);
}

const tn_cpu_operator tn_cpu_reduce_operator = {
    .op = TN_OP_REDUCE,
    .accepts = tn_cpu_is_reduction,
    .reshape = reshape,
};
