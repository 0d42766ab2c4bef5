/* TopK on f32. A heap holds the best so far, with the worst of them on top, and whole vectors that
 * cannot beat that one are passed over. */
#include "common/loops.h"
#include "common/ranking.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/vector.h"
#include "tenon/geometry.h"

typedef struct top_k_arguments {
    const float *input;
    float *values;
    void *indices;
    bool wide, smallest;
    size_t length, kept, inner; /* the input is [outer, length, inner] */
} top_k_arguments;

/* The better of two has the smaller key. */
static uint64_t key_of(const top_k_arguments *a, const float *line, size_t index) {
    const uint32_t order = tn_score_order(line[index * a->inner]);
    return (uint64_t)(a->smallest ? order : ~order) << 32 | index;
}

/* The first index from `index` on whose vector may hold something better than `worst`. */
static size_t pass_over(const top_k_arguments *a, const float *line, size_t index, float worst) {
    const float sign = a->smallest ? -1.0F : 1.0F;
    const vf32 bar = vf32_splat(worst * sign);
    while (index + TN_LANES <= a->length && !vi32_any(~(vf32_load(line + index) * sign <= bar)))
        index += TN_LANES;
    return index;
}

static void find_best(const top_k_arguments *a, const float *line, uint64_t *heap) {
    for (size_t i = 0; i < a->kept; i++)
        heap[i] = key_of(a, line, i);
    tn_heap_arrange(heap, a->kept);
    for (size_t i = a->kept; i < a->length;) {
        if (a->inner == 1)
            i = pass_over(a, line, i, line[(uint32_t)heap[0]]);
        for (const size_t end = tn_cpu_min(i + TN_LANES, a->length); i < end; i++) {
            const uint64_t key = key_of(a, line, i);
            if (key < heap[0])
                tn_heap_sink(heap, a->kept, 0, key);
        }
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const top_k_arguments *a = arguments;
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % a->inner;
        const float *line = a->input + (item - column) * a->length + column;
        find_best(a, line, scratch);
        for (size_t left = a->kept; left > 0; left--) {
            const uint32_t index = (uint32_t)tn_heap_pop(scratch, left);
            const size_t to = (item - column) * a->kept + (left - 1) * a->inner + column;
            a->values[to] = line[index * a->inner];
            if (a->wide)
                ((int64_t *)a->indices)[to] = index;
            else
                ((int32_t *)a->indices)[to] = (int32_t)index;
        }
    }
}

static bool accepts(const tn_node *node) {
    const tn_dtype to = node->outputs[1]->dtype;
    return tn_cpu_is_f32(node->inputs[0]) && (to == TN_I32 || to == TN_I64);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_top_k_attrs *attrs = node->attrs;
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_value *values = tn_cpu_resolved(plan, node->outputs[0]);
    const int32_t axis = tn_axis_resolve(attrs->axis, input->shape.rank);
    const size_t length = (size_t)input->shape.dims[axis], kept = (size_t)values->shape.dims[axis];
    if (length > INT32_MAX)
        return plan->host->fail(plan->err, TN_ERROR_UNSUPPORTED, "the axis has over 2^31 elements");
    const tn_cpu_step step = {"top_k", run, tn_value_count(values) / kept,
                              tn_value_count(input) + tn_cpu_product(tn_value_count(values), 200),
                              tn_cpu_product(kept, sizeof(uint64_t))};
    top_k_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (top_k_arguments){
        .wide = node->outputs[1]->dtype == TN_I64,
        .smallest = attrs->smallest,
        .length = length,
        .kept = kept,
        .inner = tn_dims_product(&input->shape, axis + 1, input->shape.rank),
    };
    tn_cpu_bind(plan, &a->input, input);
    tn_cpu_bind(plan, &a->values, values);
    tn_cpu_bind(plan, &a->indices, node->outputs[1]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_top_k_operator) = {
    .op = TN_OP_TOP_K,
    .accepts = accepts,
    .reshape = reshape,
};
