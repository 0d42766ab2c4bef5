/* Attention and BandedAttention, and the method for few queries, as in decoding. */
#include "cpu/ops/attention.h"

#include "cpu/kernels/softmax.h"

#include <math.h>

enum {
    MASK = 3,
    STARTS,
    ENDS
};

static size_t batch_start(const tn_cpu_attention *a, const size_t *strides, size_t batch) {
    size_t start = 0;
    for (int32_t axis = a->shape->rank - 4; axis > 0; batch /= (size_t)a->shape->dims[axis--])
        start += batch % (size_t)a->shape->dims[axis] * strides[axis];
    return start + batch * strides[0];
}

static float *matrix_of(const tn_cpu_attention *a, const tn_cpu_sequence *s, size_t batch,
                        size_t head) {
    if (!s->data) /* it is empty */
        return NULL;
    const size_t group = s->heads == a->y.heads ? head : head / (a->y.heads / s->heads);
    return s->data + batch_start(a, s->batch_strides, batch) + group * s->head_stride;
}

static const void *part_of(const tn_cpu_attention *a, const tn_cpu_score_operand *operand,
                           size_t element_size, size_t batch, size_t head) {
    if (!operand->data)
        return NULL;
    const size_t start =
        batch_start(a, operand->strides, batch) + head * operand->strides[a->shape->rank - 3];
    return (const char *)operand->data + start * element_size;
}

static tn_cpu_attention_operand rows_of(const tn_cpu_attention *a, const tn_cpu_sequence *s,
                                        size_t batch, size_t head) {
    return (tn_cpu_attention_operand){
        .data = matrix_of(a, s, batch, head), .row_stride = s->time_stride, .column_stride = 1};
}

tn_cpu_head tn_cpu_head_at(const tn_cpu_attention *a, size_t index) {
    const size_t batch = index / a->y.heads, head = index % a->y.heads;
    return (tn_cpu_head){
        .q = matrix_of(a, &a->q, batch, head),
        .y = matrix_of(a, &a->y, batch, head),
        .k = rows_of(a, &a->k, batch, head),
        .v = rows_of(a, &a->v, batch, head),
        .mask = {.data = part_of(a, &a->mask, sizeof(float), batch, head),
                 .row_stride = a->mask.strides[a->shape->rank - 2],
                 .column_stride = a->mask.strides[a->shape->rank - 1]},
        .starts = part_of(a, &a->starts, sizeof(int64_t), batch, head),
        .ends = part_of(a, &a->ends, sizeof(int64_t), batch, head),
    };
}

/* ---- One query at a time ---- */

static void attend(const tn_cpu_attention *a, tn_cpu_head h, size_t query, float *scores) {
    const tn_cpu_attention_kernels *kernels = a->kernels->attention;
    const tn_cpu_key_range keys = tn_cpu_keys_of(a, &h, query);
    const size_t count = keys.end - keys.start;
    float *y = h.y + query * a->y.time_stride;
    if (count == 0) {
        memset(y, 0, a->v.depth * sizeof *y);
        return;
    }
    if (a->q.depth == 0) {
        memset(scores, 0, count * sizeof *scores);
    } else {
        h.k.data += keys.start * h.k.row_stride;
        kernels->score_query(scores, h.q + query * a->q.time_stride, &h.k, count, a->q.depth,
                             a->scale);
    }
    if (h.mask.data) {
        h.mask.data += query * h.mask.row_stride + keys.start * h.mask.column_stride;
        kernels->mask_query(scores, &h.mask, count, a->masking);
    }
    const float sum = a->kernels->softmax->weigh(scores, count);
    h.v.data += keys.start * h.v.row_stride;
    kernels->mix_query(y, scores, &h.v, count, a->v.depth, tn_cpu_normalizer(a, sum));
}

static void run_queries(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_cpu_attention *a = arguments;
    for (size_t item = begin; item < end; item++)
        attend(a, tn_cpu_head_at(a, item / a->q.length), item % a->q.length, scratch);
}

/* ---- Planning ---- */

static tn_cpu_sequence sequence_of(const tn_attention_attrs *attrs, const tn_value *value) {
    const int64_t *dims = value->shape.dims + value->shape.rank - 3;
    const size_t outer = (size_t)dims[0], inner = (size_t)dims[1], depth = (size_t)dims[2];
    tn_cpu_sequence s = {
        .heads = attrs->heads_inside ? inner : outer,
        .length = attrs->heads_inside ? outer : inner,
        .depth = depth,
        .head_stride = attrs->heads_inside ? depth : inner * depth,
        .time_stride = attrs->heads_inside ? inner * depth : depth,
    };
    size_t stride = outer * inner * depth;
    for (int32_t axis = value->shape.rank - 4; axis >= 0; axis--) {
        s.batch_strides[axis] = value->shape.dims[axis] == 1 ? 0 : stride;
        stride *= (size_t)value->shape.dims[axis];
    }
    return s;
}

/* A single query or key serves each row or column of a larger mask. */
static void repeat_to(tn_cpu_sequence *s, size_t length) {
    if (s->length != length)
        s->time_stride = 0;
    s->length = length;
}

static void bind_score_operand(tn_cpu_plan *plan, tn_cpu_score_operand *operand,
                               const tn_value *value, int32_t rank) {
    size_t stride = 1;
    for (int32_t back = 1; value && back <= value->shape.rank; back++) {
        const size_t length = (size_t)value->shape.dims[value->shape.rank - back];
        operand->strides[rank - back] = length == 1 ? 0 : stride;
        stride *= length;
    }
    tn_cpu_bind(plan, &operand->data, value);
}

/* Scores take half of the first cache. Longer blocks than the limit gain nothing. */
static size_t block_keys(const tn_cpu_plan *plan) {
    enum {
        MOST_KEYS = 128
    };
    const size_t row_size = TN_CPU_QUERY_VECTORS * plan->kernels->lanes * sizeof(float);
    return tn_cpu_min(tn_cpu_round_up(plan->target->l1 / 2 / row_size, TN_CPU_MOST_LANES),
                      MOST_KEYS);
}

static tn_cpu_step choose_step(const tn_cpu_attention *a, size_t queries) {
    const size_t lanes = a->kernels->lanes;
    if (a->q.length > tn_cpu_max(lanes / 3, 2) && a->k.length > 0 && a->k.depth > 0)
        return tn_cpu_attend_by_panels(a, queries / a->q.length);
    const size_t cycles = tn_cpu_product(a->k.length + 8, (a->k.depth + a->v.depth) / 4 + 2);
    return (tn_cpu_step){
        .kernel = "attention_by_query",
        .task = run_queries,
        .count = queries,
        .cycles = tn_cpu_product(queries, cycles),
        .scratch = tn_cpu_product(a->k.length, sizeof(float)),
    };
}

static bool accepts(const tn_node *node) {
    if (node->op != TN_OP_ATTENTION && node->op != TN_OP_BANDED_ATTENTION)
        return false;
    for (size_t i = 0; i <= MASK; i++)
        if (tn_node_input(node, i) && !tn_cpu_is_f32(node->inputs[i]))
            return false;
    return node->input_count <= ENDS + 1;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_attention_attrs *attrs = node->attrs;
    const tn_value *y = tn_cpu_resolved(plan, node->outputs[0]);
    tn_cpu_attention sizes = {
        .kernels = plan->kernels,
        .q = sequence_of(attrs, tn_cpu_input(plan, node, 0)),
        .k = sequence_of(attrs, tn_cpu_input(plan, node, 1)),
        .v = sequence_of(attrs, tn_cpu_input(plan, node, 2)),
        .y = sequence_of(attrs, y),
        .shape = &y->shape,
        .block_keys = block_keys(plan),
        .scale = attrs->scale,
        .causal = attrs->causal,
        .masking = (tn_masking)attrs->masking,
    };
    repeat_to(&sizes.q, sizes.y.length);
    repeat_to(&sizes.k, sizes.v.length);
    if (sizes.scale == 0 && sizes.q.depth > 0)
        sizes.scale = (float)(1 / sqrt((double)sizes.q.depth));
    const tn_cpu_step step = choose_step(&sizes, tn_value_count(y) / sizes.y.depth);
    tn_cpu_attention *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = sizes;
    tn_cpu_bind(plan, &a->q.data, node->inputs[0]);
    tn_cpu_bind(plan, &a->k.data, node->inputs[1]);
    tn_cpu_bind(plan, &a->v.data, node->inputs[2]);
    bind_score_operand(plan, &a->mask, tn_cpu_input(plan, node, MASK), y->shape.rank);
    bind_score_operand(plan, &a->starts, tn_cpu_input(plan, node, STARTS), y->shape.rank);
    bind_score_operand(plan, &a->ends, tn_cpu_input(plan, node, ENDS), y->shape.rank);
    tn_cpu_bind(plan, &a->y.data, y);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_attention_operator = {.accepts = accepts, .reshape = reshape};
