/* TopK. Each line is ranked as a dense row of f32. A heap holds the best so far, with the worst of
 * them on top, and whole vectors that cannot beat that one are passed over. Where f32 cannot tell
 * all the type's numbers apart, those that might be among the best are then sorted exactly. */
#include "common/loops.h"
#include "cpu/kernels/search.h"
#include "cpu/ops/formulas.h"
#include "cpu/ops/move.h"
#include "cpu/ops/order.h"
#include "tenon/geometry.h"

enum {
    RIVALS = 8,      /* that are gathered before the bar is raised */
    FEW_STEPS = 256, /* up to this, a search for each result beats a heap's mispredictions */
};

typedef struct top_k_arguments {
    const tn_cpu_kernels *kernels;
    tn_cpu_map *to_f32; /* NULL for f32 */
    const char *input;
    char *values;
    void *indices;
    tn_dtype dtype;
    bool wide, smallest, rounds;
    size_t length, kept, inner;                   /* the input is [outer, length, inner] */
    size_t dense_at, row_at, rivals_at, exact_at; /* in the scratch, which starts with the heap */
} top_k_arguments;

/* The better of two has the smaller key. */
static inline uint64_t key_of(const float *row, size_t index, bool smallest) {
    const uint32_t order = tn_score_order(row[index]);
    return (uint64_t)(smallest ? order : ~order) << 32 | index;
}

/* These two leave the keys of the best in `best`, in order. */
static void rank_few(const top_k_arguments *a, const float *row, uint64_t *best) {
    uint64_t keys[FEW_STEPS], next = 0;
    const size_t length = a->length;
    for (size_t i = 0; i < length; i++)
        keys[i] = key_of(row, i, a->smallest);
    for (size_t rank = 0; rank < a->kept; rank++) {
        uint64_t gap = UINT64_MAX; /* keys that are taken wrap round to a large one */
        for (size_t i = 0; i < length; i++)
            gap = keys[i] - next < gap ? keys[i] - next : gap;
        best[rank] = next + gap;
        next += gap + 1;
    }
}

static void rank_many(const top_k_arguments *a, const float *row, uint64_t *best) {
    const size_t kept = a->kept;
    size_t next = 0;
    for (; next < kept; next++)
        best[next] = key_of(row, next, a->smallest);
    tn_heap_arrange(best, kept);
    while (next < a->length) {
        uint32_t rivals[RIVALS + TN_CPU_MOST_LANES];
        const size_t count = a->kernels->search->list_beyond(
            row, &next, a->length, a->smallest, row[(uint32_t)best[0]], rivals, RIVALS);
        for (size_t i = 0; i < count; i++) {
            const uint64_t key = key_of(row, rivals[i], a->smallest);
            if (key < best[0])
                tn_heap_sink(best, kept, 0, key);
        }
    }
    for (size_t left = kept; left > 0; left--)
        best[left - 1] = tn_heap_pop(best, left);
}

static void rank_exactly(const top_k_arguments *a, const void *line, const float *row,
                         char *scratch) {
    uint64_t *best = (uint64_t *)scratch;
    uint32_t *rivals = (uint32_t *)(scratch + a->rivals_at);
    tn_cpu_ranked *exact = (tn_cpu_ranked *)(scratch + a->exact_at);
    const float worst = row[(uint32_t)best[a->kept - 1]];
    const float bar = isinf(worst) ? NAN : nextafterf(worst, a->smallest ? INFINITY : -INFINITY);
    size_t next = 0;
    const size_t count =
        a->kernels->search->list_beyond(row, &next, a->length, a->smallest, bar, rivals, SIZE_MAX);
    for (size_t i = 0; i < count; i++) {
        const uint64_t order = tn_cpu_order_of(a->dtype, line, rivals[i]);
        exact[i] = (tn_cpu_ranked){.order = a->smallest ? order : ~order, .index = rivals[i]};
    }
    qsort(exact, count, sizeof *exact, tn_cpu_compare_ranked);
    for (size_t i = 0; i < a->kept; i++)
        best[i] = exact[i].index;
}

static void run(const void *arguments, size_t begin, size_t end, void *memory) {
    const top_k_arguments *a = arguments;
    const size_t size = tn_dtype_size(a->dtype);
    const tn_cpu_copy_tile column_to_row = {.rows = 1,
                                            .columns = (ptrdiff_t)a->length,
                                            .to_column = (ptrdiff_t)size,
                                            .from_column = (ptrdiff_t)(a->inner * size),
                                            .unit = size};
    char *scratch = memory;
    uint64_t *best = memory;
    for (size_t item = begin; item < end; item++) {
        const size_t column = a->inner > 1 ? item % a->inner : 0;
        const char *line = a->input + ((item - column) * a->length + column) * size;
        if (a->inner > 1) {
            a->kernels->copy->copy(&column_to_row, scratch + a->dense_at, line);
            line = scratch + a->dense_at;
        }
        const float *row = (const float *)(a->to_f32 ? scratch + a->row_at : line);
        if (a->to_f32)
            a->to_f32(scratch + a->row_at, line, line, NULL, a->length);
        (a->length <= FEW_STEPS / a->kept ? rank_few : rank_many)(a, row, best);
        if (a->rounds)
            rank_exactly(a, line, row, scratch);
        for (size_t i = 0; i < a->kept; i++) {
            const size_t index = (uint32_t)best[i];
            const size_t to = (item - column) * a->kept + i * a->inner + column;
            if (size == sizeof(float))
                memcpy(a->values + to * size, line + index * size, sizeof(float));
            else
                memcpy(a->values + to * size, line + index * size, size);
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

/* Adds a part to the scratch, if it is needed, and returns where that starts. */
static size_t reserve(size_t *bytes, bool needed, size_t count, size_t size) {
    const size_t start = *bytes;
    if (needed)
        *bytes =
            tn_cpu_product(start + tn_cpu_round_up(tn_cpu_product(count, size), TN_ALIGNMENT), 1);
    return start;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_top_k_attrs *attrs = node->attrs;
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_value *values = tn_cpu_resolved(plan, node->outputs[0]);
    const int32_t axis = tn_axis_resolve(attrs->axis, input->shape.rank);
    const size_t length = (size_t)input->shape.dims[axis], kept = (size_t)values->shape.dims[axis];
    const size_t size = tn_dtype_size(input->dtype);
    if (length > INT32_MAX)
        return plan->host->fail(plan->err, TN_ERROR_UNSUPPORTED, "the axis has over 2^31 elements");
    top_k_arguments wanted = {
        .kernels = plan->kernels,
        .dtype = input->dtype,
        .wide = node->outputs[1]->dtype == TN_I64,
        .smallest = attrs->smallest,
        .rounds = input->dtype != TN_F32 && size >= sizeof(float),
        .length = length,
        .kept = kept,
        .inner = tn_dims_product(&input->shape, axis + 1, input->shape.rank),
    };
    if (input->dtype != TN_F32)
        wanted.to_f32 = tn_cpu_find_map(plan->kernels, TN_OP_CAST, input->dtype, TN_F32)->map;
    tn_cpu_step step = {
        .kernel = "top_k",
        .task = run,
        .count = tn_value_count(values) / kept,
        .cycles = tn_value_count(input) + tn_cpu_product(tn_value_count(values), 200),
    };
    reserve(&step.scratch, true, kept, sizeof(uint64_t));
    wanted.dense_at = reserve(&step.scratch, wanted.inner > 1, length, size);
    wanted.row_at = reserve(&step.scratch, wanted.to_f32 != NULL, length, sizeof(float));
    wanted.rivals_at = reserve(&step.scratch, wanted.rounds, length, sizeof(uint32_t));
    wanted.exact_at = reserve(&step.scratch, wanted.rounds, length, sizeof(tn_cpu_ranked));
    top_k_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = wanted;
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
