/* The operator for attention, and its kernel for few queries, as in decoding. */
#include "cpu/sequence/attention.h"

enum {
    FEW_QUERIES = 2, /* for each head */
    MIX_VECTORS = 4,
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

tn_cpu_head tn_cpu_head_at(const tn_cpu_attention *a, size_t index) {
    const size_t batch = index / a->y.heads, head = index % a->y.heads;
    const int32_t rank = a->shape->rank;
    const size_t mask_start =
        batch_start(a, a->mask_strides, batch) + head * a->mask_strides[rank - 3];
    return (tn_cpu_head){
        .q = matrix_of(a, &a->q, batch, head),
        .k = matrix_of(a, &a->k, batch, head),
        .v = matrix_of(a, &a->v, batch, head),
        .mask = a->mask ? a->mask + mask_start : NULL,
        .y = matrix_of(a, &a->y, batch, head),
        .k_stride = a->k.time_stride,
        .v_stride = a->v.time_stride,
        .mask_query_stride = a->mask_strides[rank - 2],
        .mask_key_stride = a->mask_strides[rank - 1],
    };
}

/* ---- One query at a time ---- */

/* Scales a query's scores, and applies its mask. */
static void adjust(const tn_cpu_attention *a, float *scores, size_t keys, const float *mask,
                   bool varies) {
    const vf32 uniform = vf32_splat(mask ? *mask : 0);
    for (size_t i = 0; i < keys; i += TN_LANES) {
        const size_t rest = keys - i;
        const vf32 addend = mask && varies ? vf32_load_upto(mask + i, rest) : uniform;
        const vf32 scaled = vf32_load_upto(scores + i, rest) * a->scale;
        vf32_store_upto(scores + i, vf32_masked(scaled, addend, a->masking), rest);
    }
}

/* Adds up weighted rows of the values, over some vectors of `lanes` columns. */
TN_INLINE void mix(float *y, const float *weights, const float *v, size_t stride, size_t keys,
                   size_t vectors, size_t lanes) {
    vf32 sums[MIX_VECTORS] = {0};
    for (size_t t = 0; t < keys; t++) {
        TN_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[i] = vf32_fma(vf32_splat(weights[t]),
                               vf32_load_upto(v + t * stride + i * TN_LANES, lanes), sums[i]);
    }
    TN_UNROLL
    for (size_t i = 0; i < vectors; i++)
        vf32_store_upto(y + i * TN_LANES, sums[i], lanes);
}

static void attend(const tn_cpu_attention *a, const tn_cpu_head *h, size_t query, float *scores) {
    const size_t keys = a->causal ? tn_cpu_min(query + 1, a->k.length) : a->k.length;
    const size_t depth = a->v.depth, wide = MIX_VECTORS * TN_LANES;
    float *y = h->y + query * a->y.time_stride;
    if (keys == 0) {
        memset(y, 0, depth * sizeof *y);
        return;
    }
    if (a->q.depth == 0)
        memset(scores, 0, keys * sizeof *scores);
    else
        tn_cpu_gemm_run_narrow(&(tn_cpu_gemm){h->k, h->k_stride, h->q + query * a->q.time_stride,
                                              scores, 1, keys, 1, a->q.depth});
    adjust(a, scores, keys, h->mask ? h->mask + query * h->mask_query_stride : NULL,
           h->mask_key_stride);
    const float peak = tn_cpu_row_peak(scores, keys);
    const float sum = tn_cpu_row_exp(scores, scores, keys, peak == -INFINITY ? 0 : peak);
    size_t i = 0;
    for (; i + wide <= depth; i += wide)
        mix(y + i, scores, h->v + i, h->v_stride, keys, MIX_VECTORS, TN_LANES);
    for (; i < depth; i += TN_LANES)
        mix(y + i, scores, h->v + i, h->v_stride, keys, 1, depth - i);
    tn_cpu_row_rescale(y, y, depth, 0, vf32_normalizer(vf32_splat(sum), a->masking)[0]);
}

static void run_queries(const void *arguments, size_t begin, size_t end, void *scratch) {
    const tn_cpu_attention *a = arguments;
    for (size_t item = begin; item < end; item++) {
        const tn_cpu_head head = tn_cpu_head_at(a, item / a->q.length);
        attend(a, &head, item % a->q.length, scratch);
    }
}

/* ---- Planning ---- */

static tn_cpu_sequence sequence_of(const tn_attention_attrs *attrs, const tn_value *value) {
    const int64_t *dims = value->shape.dims + value->shape.rank - 3;
    const size_t outer = (size_t)dims[0], inner = (size_t)dims[1], depth = (size_t)dims[2];
    tn_cpu_sequence s = attrs->heads_inside
                            ? (tn_cpu_sequence){NULL, inner, outer, depth, depth, inner * depth}
                            : (tn_cpu_sequence){NULL, outer, inner, depth, inner * depth, depth};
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

static tn_cpu_step choose_step(const tn_cpu_attention *a, size_t queries) {
    if (a->q.length > FEW_QUERIES && a->k.length > 0 && a->k.depth > 0)
        return tn_cpu_attend_by_panels(a, queries / a->q.length);
    const size_t cycles = tn_cpu_product(a->k.length + 8, (a->k.depth + a->v.depth) / 4 + 2);
    return (tn_cpu_step){"attention_by_query", run_queries, queries,
                         tn_cpu_product(queries, cycles),
                         tn_cpu_product(a->k.length, sizeof(float))};
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_attention_attrs *attrs = node->attrs;
    const tn_value *y = tn_cpu_resolved(plan, node->outputs[0]),
                   *mask = tn_cpu_input(plan, node, 3);
    tn_cpu_attention sizes = {
        sequence_of(attrs, tn_cpu_input(plan, node, 0)),
        sequence_of(attrs, tn_cpu_input(plan, node, 1)),
        sequence_of(attrs, tn_cpu_input(plan, node, 2)),
        sequence_of(attrs, y),
        .shape = &y->shape,
        .scale = attrs->scale,
        .causal = attrs->causal,
        .masking = (tn_masking)attrs->masking,
    };
    repeat_to(&sizes.q, sizes.y.length);
    repeat_to(&sizes.k, sizes.v.length);
    if (sizes.scale == 0 && sizes.q.depth > 0)
        sizes.scale = (float)(1 / sqrt((double)sizes.q.depth));
    size_t stride = 1;
    for (int32_t back = 1; mask && back <= mask->shape.rank; back++) {
        const size_t length = (size_t)mask->shape.dims[mask->shape.rank - back];
        sizes.mask_strides[y->shape.rank - back] = length == 1 ? 0 : stride;
        stride *= length;
    }
    const tn_cpu_step step = choose_step(&sizes, tn_value_count(y) / sizes.y.depth);
    tn_cpu_attention *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = sizes;
    tn_cpu_bind(plan, &a->q.data, node->inputs[0]);
    tn_cpu_bind(plan, &a->k.data, node->inputs[1]);
    tn_cpu_bind(plan, &a->v.data, node->inputs[2]);
    tn_cpu_bind(plan, &a->mask, mask);
    tn_cpu_bind(plan, &a->y.data, y);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_attention_operator) = {
    .op = TN_OP_ATTENTION,
    .accepts = tn_cpu_all_f32,
    .reshape = reshape,
};
