/* Linear and cubic Resize of plain bytes and of f64. It sums in f64, the last axis first, so that a
 * pixel which lies near a tie is rounded as the interpreter rounds it. Each axis that changes has a
 * pass of its own. */
#include "common/loops.h"
#include "cpu/ops/resize.h"

/* Takes [outer, the axis, inner] to the same. An item is one index along the first two. */
typedef struct pass {
    void *output;
    const void *input;
    tn_dtype to, from;
    tn_cpu_blend_axis axis;
    size_t inner;
} pass;

TN_TEMPLATE double load(tn_dtype dtype, const void *data, size_t index) {
    return dtype == TN_F64  ? ((const double *)data)[index]
           : dtype == TN_U8 ? ((const uint8_t *)data)[index]
                            : ((const int8_t *)data)[index];
}

/* A byte saturates, and halves go to even. */
TN_TEMPLATE void store(tn_dtype dtype, void *data, size_t index, double number) {
    if (dtype == TN_F64) {
        ((double *)data)[index] = number;
        return;
    }
    const int32_t lowest = dtype == TN_U8 ? 0 : INT8_MIN;
    const int32_t whole = (int32_t)((number + 0x1.8p52) - 0x1.8p52);
    const int32_t raised = whole < lowest ? lowest : whole;
    ((uint8_t *)data)[index] = (uint8_t)(raised > lowest + 255 ? lowest + 255 : raised);
}

TN_TEMPLATE void blend_as(const pass *given, tn_dtype to, tn_dtype from, size_t begin, size_t end) {
    const pass p = *given;
    size_t outer = begin / p.axis.output, index = begin % p.axis.output;
    for (size_t item = begin; item < end; item++) {
        const tn_resize_span span = p.axis.spans[index];
        const float *weights = p.axis.weights + index * p.axis.most;
        const size_t first = (outer * p.axis.input + (size_t)span.first) * p.inner;
        for (size_t i = 0; span.count == 2 && i < p.inner; i++)
            store(to, p.output, item * p.inner + i,
                  0.0 + weights[0] * load(from, p.input, first + i) +
                      weights[1] * load(from, p.input, first + p.inner + i));
        for (size_t i = 0; span.count != 2 && i < p.inner; i++) {
            double sum = 0;
            for (size_t tap = 0; tap < (size_t)span.count; tap++)
                sum += weights[tap] * load(from, p.input, first + tap * p.inner + i);
            store(to, p.output, item * p.inner + i, sum);
        }
        if (++index == p.axis.output) {
            index = 0;
            outer++;
        }
    }
}

static void blend(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pass *p = arguments;
    (void)scratch;
    if (p->from == TN_U8 && p->to == TN_F64)
        blend_as(p, TN_F64, TN_U8, begin, end);
    else if (p->from == TN_F64 && p->to == TN_U8)
        blend_as(p, TN_U8, TN_F64, begin, end);
    else
        blend_as(p, p->to, p->from, begin, end);
}

static bool accepts(const tn_node *node) {
    const tn_dtype dtype = node->inputs[0]->dtype;
    return tn_cpu_resize_blends(node) && !tn_node_is_quantized(node) &&
           (dtype == TN_U8 || dtype == TN_I8 || dtype == TN_F64);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *from = tn_cpu_input(plan, node, 0);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    tn_resize_axis maps[TN_MAX_RANK];
    tn_cpu_resolve_resize(plan, node, maps);
    int32_t first = 0;
    while (first < output->shape.rank && maps[first].unchanged)
        first++;
    if (first == output->shape.rank)
        return tn_cpu_share(plan, output, from, 0);
    size_t count = tn_value_count(from);
    tn_dtype from_type = output->dtype;
    for (int32_t axis = output->shape.rank - 1; axis >= first; axis--) {
        if (maps[axis].unchanged)
            continue;
        count = tn_cpu_product(count / (size_t)maps[axis].input, (size_t)maps[axis].output);
        const size_t inner = tn_dims_product(&output->shape, axis + 1, output->shape.rank);
        const tn_value *to =
            axis == first ? output : tn_cpu_temporary(plan, tn_cpu_product(count, sizeof(double)));
        const tn_cpu_step step = {.kernel = "exact_resize",
                                  .task = blend,
                                  .count = count / inner,
                                  .cycles = tn_cpu_product(count, 6)};
        pass *p = to ? tn_cpu_add_step(plan, &step, sizeof *p) : NULL;
        if (!p)
            return TN_ERROR_MEMORY;
        *p = (pass){.to = to == output ? output->dtype : TN_F64, .from = from_type, .inner = inner};
        TN_TRY(tn_cpu_plan_resize_taps(plan, &maps[axis], &p->axis));
        tn_cpu_bind(plan, &p->output, to);
        tn_cpu_bind(plan, &p->input, from);
        from = to;
        from_type = TN_F64;
    }
    return TN_OK;
}

const tn_cpu_operator tn_cpu_exact_resize_operator = {
    .op = TN_OP_RESIZE,
    .accepts = accepts,
    .reshape = reshape,
};
