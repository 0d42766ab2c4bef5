/* Attention and BandedAttention: their operands, and the choice of a method. */
#include "cpu/ops/attention.h"

#include "common/cache.h"

#include <math.h>

enum {
    MASK = 3,
    STARTS,
    ENDS,
    SINKS,
    CAP,
    BIAS
};

static size_t batch_start(const tn_cpu_attention *a, const size_t *strides, size_t batch) {
    size_t start = 0;
    for (int32_t axis = a->shape->rank - 4; axis > 0; batch /= (size_t)a->shape->dims[axis--])
        start += batch % (size_t)a->shape->dims[axis] * strides[axis];
    return start + batch * strides[0];
}

static size_t bytes_of(const tn_cpu_sequence *s, size_t elements) {
    if (s->type == TN_Q8_0)
        return elements / TN_CACHE_BLOCK * sizeof(tn_cache_block);
    return elements * tn_dtype_size(s->type);
}

static void *matrix_of(const tn_cpu_attention *a, const tn_cpu_sequence *s, size_t batch,
                       size_t head) {
    if (!s->data) /* it is empty */
        return NULL;
    const size_t group = s->heads == a->y.heads ? head : head / (a->y.heads / s->heads);
    return s->data + bytes_of(s, batch_start(a, s->batch_strides, batch) + group * s->head_stride);
}

static const void *part_of(const tn_cpu_attention *a, const tn_cpu_score_operand *operand,
                           size_t element_size, size_t batch, size_t head) {
    if (!operand->data)
        return NULL;
    const size_t start =
        batch_start(a, operand->strides, batch) + head * operand->strides[a->shape->rank - 3];
    return (const char *)operand->data + start * element_size;
}

static tn_cpu_cache_rows rows_of(const tn_cpu_attention *a, const tn_cpu_sequence *s, size_t batch,
                                 size_t head) {
    return (tn_cpu_cache_rows){matrix_of(a, s, batch, head), bytes_of(s, s->time_stride), s->length,
                               s->depth, s->type};
}

static tn_cpu_attention_operand terms_of(const tn_cpu_attention *a,
                                         const tn_cpu_score_operand *operand, size_t batch,
                                         size_t head) {
    return (tn_cpu_attention_operand){.data = part_of(a, operand, sizeof(float), batch, head),
                                      .row_stride = operand->strides[a->shape->rank - 2],
                                      .column_stride = operand->strides[a->shape->rank - 1]};
}

tn_cpu_head tn_cpu_head_at(const tn_cpu_attention *a, size_t index) {
    const size_t batch = index / a->y.heads, head = index % a->y.heads;
    return (tn_cpu_head){
        .q = matrix_of(a, &a->q, batch, head),
        .y = matrix_of(a, &a->y, batch, head),
        .k = rows_of(a, &a->k, batch, head),
        .v = rows_of(a, &a->v, batch, head),
        .mask = terms_of(a, &a->mask, batch, head),
        .bias = terms_of(a, &a->bias, batch, head),
        .starts = part_of(a, &a->starts, sizeof(int64_t), batch, head),
        .ends = part_of(a, &a->ends, sizeof(int64_t), batch, head),
        .sinks = part_of(a, &a->sinks, sizeof(float), batch, head),
    };
}

tn_cpu_cache_rows tn_cpu_take_rows(const tn_cpu_attention *a, tn_cpu_cache_rows rows, size_t first,
                                   size_t count, float *room) {
    rows.data += first * rows.stride;
    rows.count = count;
    if (rows.type == TN_F32 || !room)
        return rows;
    a->kernels->cache->widen(room, &rows);
    return (tn_cpu_cache_rows){(char *)room, rows.depth * sizeof *room, count, rows.depth, TN_F32};
}

void tn_cpu_clear_query(const tn_cpu_attention *a, const tn_cpu_head *head, size_t query,
                        float *y) {
    const tn_cpu_key_range keys = tn_cpu_keys_read(a, head, query);
    memset(y, 0, a->v.depth * sizeof *y);
    for (size_t key = keys.start; key < keys.end; key++) {
        const void *row = head->v.data + key * head->v.stride;
        for (size_t i = 0; i < a->v.depth; i++)
            y[i] += 0 * (a->v.type == TN_F32 ? ((const float *)row)[i]
                                             : tn_cache_load(a->v.type, row, i));
    }
}

/* ---- Planning ---- */

static tn_cpu_sequence sequence_of(const tn_attention_attrs *attrs, const tn_value *value) {
    const int64_t *dims = value->shape.dims + value->shape.rank - 3;
    const size_t outer = (size_t)dims[0], inner = (size_t)dims[1], depth = (size_t)dims[2];
    tn_cpu_sequence s = {
        .type = value->dtype,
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

static tn_cpu_score_operand score_operand_of(const tn_value *value, int32_t rank) {
    tn_cpu_score_operand operand = {0};
    size_t stride = 1;
    for (int32_t back = 1; value && back <= value->shape.rank; back++) {
        const size_t length = (size_t)value->shape.dims[value->shape.rank - back];
        operand.strides[rank - back] = length == 1 ? 0 : stride;
        stride *= length;
    }
    return operand;
}

void tn_cpu_bind_attention(tn_cpu_plan *plan, const tn_node *node, tn_cpu_attention *a) {
    void *const pointers[] = {&a->q.data,     &a->k.data,      &a->v.data,
                              &a->mask.data,  &a->starts.data, &a->ends.data,
                              &a->sinks.data, &a->cap,         &a->bias.data};
    for (size_t i = 0; i < node->input_count; i++)
        tn_cpu_bind(plan, pointers[i], node->inputs[i]);
    tn_cpu_bind(plan, &a->y.data, node->outputs[0]);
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

/* With f32 queries, the other operands have types that both methods read. */
static bool accepts(const tn_node *node) {
    return (node->op == TN_OP_ATTENTION || node->op == TN_OP_BANDED_ATTENTION) &&
           node->inputs[0]->dtype == TN_F32 && !tn_node_is_quantized(node);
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
        .mask = score_operand_of(tn_cpu_input(plan, node, MASK), y->shape.rank),
        .starts = score_operand_of(tn_cpu_input(plan, node, STARTS), y->shape.rank),
        .ends = score_operand_of(tn_cpu_input(plan, node, ENDS), y->shape.rank),
        .sinks = score_operand_of(tn_cpu_input(plan, node, SINKS), y->shape.rank),
        .bias = score_operand_of(tn_cpu_input(plan, node, BIAS), y->shape.rank),
        .shape = &y->shape,
        .block_keys = block_keys(plan),
        .scale = attrs->scale,
        .causal = attrs->causal,
        .clears_nan = attrs->clears_nan,
        .masks_outside = attrs->masking != TN_MASKING_GUARDED &&
                         (tn_node_input(node, STARTS) || tn_node_input(node, ENDS)),
        .masking = (tn_masking)attrs->masking,
    };
    if (tn_cpu_attention_widens(&sizes)) /* the widened rows take the other half */
        sizes.block_keys = tn_cpu_round_up(sizes.block_keys / 2, TN_CPU_MOST_LANES);
    repeat_to(&sizes.q, sizes.y.length);
    repeat_to(&sizes.k, sizes.v.length);
    if (sizes.scale == 0 && sizes.q.depth > 0)
        sizes.scale = (float)(1 / sqrt((double)sizes.q.depth));
    const size_t queries = tn_value_count(y) / sizes.y.depth;
    if (sizes.q.length > tn_cpu_max(plan->kernels->lanes / 3, 2) && sizes.k.length > 0 &&
        sizes.k.depth > 0)
        return tn_cpu_attend_by_panels(plan, node, &sizes, queries);
    return tn_cpu_attend_by_bundles(plan, node, &sizes, queries);
}

const tn_cpu_operator tn_cpu_attention_operator = {.accepts = accepts, .reshape = reshape};
