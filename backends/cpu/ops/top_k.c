/* TopK. A heap holds the best so far, with the worst of them on top. In rows of f32, whole vectors
 * that cannot beat that one are passed over. */
#include "common/loops.h"
#include "cpu/kernels/search.h"
#include "cpu/ops/move.h"
#include "cpu/ops/order.h"
#include "tenon/geometry.h"

enum {
    RIVALS = 8 /* that are gathered before the bar is raised */
};

typedef struct top_k_arguments {
    const tn_cpu_search_kernels *kernels;
    const char *input;
    char *values;
    void *indices;
    tn_dtype dtype;
    bool wide, smallest;
    size_t length, kept, inner; /* the input is [outer, length, inner] */
} top_k_arguments;

/* The better of two has the smaller key. For types of up to 32 bits. */
static inline uint64_t key_of(const top_k_arguments *a, tn_dtype dtype, const void *line,
                              size_t index) {
    const uint64_t order = tn_cpu_order_of(dtype, line, index * a->inner);
    return (a->smallest ? order : ~order) << 32 | index;
}

static inline void offer(const top_k_arguments *a, uint64_t *heap, uint64_t key) {
    if (key < heap[0])
        tn_heap_sink(heap, a->kept, 0, key);
}

/* These two leave the indices of the best in `heap`, in order, each in its low 32 bits. */
static void rank_narrow(const top_k_arguments *a, const void *line, uint64_t *heap) {
    const float *numbers = line, sign = a->smallest ? -1.0F : 1.0F;
    size_t next = 0;
    for (; next < a->kept; next++)
        heap[next] = key_of(a, a->dtype, line, next);
    tn_heap_arrange(heap, a->kept);
    while (a->dtype == TN_F32 && a->inner == 1 && next < a->length) {
        uint32_t rivals[RIVALS + TN_CPU_MOST_LANES];
        const size_t count = a->kernels->list_above(
            numbers, &next, a->length, sign, numbers[(uint32_t)heap[0]] * sign, rivals, RIVALS);
        for (size_t i = 0; i < count; i++)
            offer(a, heap, key_of(a, TN_F32, line, rivals[i]));
    }
    for (; next < a->length; next++)
        offer(a, heap, key_of(a, a->dtype, line, next));
    for (size_t left = a->kept; left > 0; left--)
        heap[left - 1] = tn_heap_pop(heap, left);
}

static inline uint64_t wide_key_of(const top_k_arguments *a, const void *line, size_t index) {
    const uint64_t order = tn_cpu_order_of(a->dtype, line, index * a->inner);
    return a->smallest ? order : ~order;
}

/* A key of 64 bits leaves no room for the index. So the best keys are sorted first, and then each
 * element that has one takes the first free place among its equals. */
static void rank_wide(const top_k_arguments *a, const void *line, uint64_t *best) {
    uint64_t *keys = best + a->kept, *taken = keys + a->kept;
    for (size_t i = 0; i < a->kept; i++)
        keys[i] = wide_key_of(a, line, i);
    tn_heap_arrange(keys, a->kept);
    for (size_t i = a->kept; i < a->length; i++)
        offer(a, keys, wide_key_of(a, line, i));
    for (size_t left = a->kept; left > 0; left--)
        keys[left - 1] = tn_heap_pop(keys, left);
    memset(taken, 0, a->kept * sizeof *taken);
    for (size_t i = 0; i < a->length; i++) {
        const uint64_t key = wide_key_of(a, line, i);
        if (key > keys[a->kept - 1])
            continue;
        size_t first = 0;
        for (size_t count = a->kept; count > 1; count -= count / 2)
            first += keys[first + count / 2 - 1] < key ? count / 2 : 0;
        if (first + taken[first] < a->kept)
            best[first + taken[first]++] = i;
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const top_k_arguments *a = arguments;
    const size_t size = tn_dtype_size(a->dtype);
    const uint64_t *best = scratch;
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % a->inner;
        const char *line = a->input + ((item - column) * a->length + column) * size;
        (size > 4 ? rank_wide : rank_narrow)(a, line, scratch);
        for (size_t i = 0; i < a->kept; i++) {
            const size_t index = (uint32_t)best[i];
            const size_t to = (item - column) * a->kept + i * a->inner + column;
            memcpy(a->values + to * size, line + index * a->inner * size, size);
            tn_cpu_store_index(a->indices, a->wide, to, index);
        }
    }
}

static bool accepts(const tn_node *node) {
    const tn_dtype to = node->outputs[1]->dtype;
    return tn_cpu_is_ordered(node->inputs[0]) &&
           tn_cpu_same_encoding(node->inputs[0], node->outputs[0]) &&
           (to == TN_I32 || to == TN_I64);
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
    const tn_cpu_step step = {
        .kernel = "top_k",
        .task = run,
        .count = tn_value_count(values) / kept,
        .cycles = tn_value_count(input) + tn_cpu_product(tn_value_count(values), 200),
        .scratch =
            tn_cpu_product(kept, (tn_dtype_size(input->dtype) > 4 ? 3 : 1) * sizeof(uint64_t)),
    };
    top_k_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (top_k_arguments){
        .kernels = plan->kernels->search,
        .dtype = input->dtype,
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

const tn_cpu_operator tn_cpu_top_k_operator = {
    .op = TN_OP_TOP_K,
    .accepts = accepts,
    .reshape = reshape,
};
