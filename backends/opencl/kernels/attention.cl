/* Attention, with a work-group for each query. It takes a key for each work-item at a time, and
 * rescales what it has gathered whenever the largest score so far rises. */

typedef global const tn_cl_attention *layout;

/* Where an operand's part for this query starts. */
int start_of(layout p, global const tn_cl_attention_operand *operand, int query) {
    int start = 0;
    for (int axis = p->rank - 2; axis >= 0; query /= p->lengths[axis--]) {
        const int index = query % p->lengths[axis];
        start += (axis == p->rank - 3 ? index / operand->sharers : index) * operand->strides[axis];
    }
    return start;
}

/* A query's part of an operand. */
typedef struct part {
    global const char *data;
    int type, start, key_stride;
} part;

#define PART(operand, name) part_of(p, &p->operand, INPUT(char, name))

part part_of(layout p, global const tn_cl_attention_operand *operand, global const char *data) {
    const part made = {data, operand->type, start_of(p, operand, get_group_id(0)),
                       operand->strides[p->rank - 1]};
    return made;
}

float real_at(const part *x, int key, int feature) {
    return load_real(x->type, x->data, x->start + key * x->key_stride + feature);
}

int band_edge(const part *edges, int otherwise, int most) {
    return edges->type ? clamp(load_integer(edges->type, edges->data, edges->start), 0L, (long)most)
                       : otherwise;
}

KERNEL {
    local float scores[TN_CL_GROUP], weights[TN_CL_GROUP];
    layout p = ARGUMENTS(tn_cl_attention);
    const part q = PART(q, a), k = PART(k, b), v = PART(v, c), mask = PART(mask, d);
    const part starts = PART(starts, e), ends = PART(ends, f), sinks = PART(sinks, g);
    const part cap = PART(cap, h), bias = PART(bias, i);
    global float *y = OUTPUT(float) + start_of(p, &p->y, get_group_id(0));
    const int lane = get_local_id(0), time = get_group_id(0) % p->lengths[p->rank - 2];
    const int keys = p->lengths[p->rank - 1], most = p->causal ? min(time + 1, keys) : keys;
    const int band_end = band_edge(&ends, most, most), band_start = band_edge(&starts, 0, band_end);
    const int first = p->masks_outside ? 0 : band_start, end = p->masks_outside ? most : band_end;

    float peak = sinks.type ? real_at(&sinks, 0, 0) : -INFINITY;
    float sum = peak == -INFINITY ? 0 : exp(peak - peak);
    for (int i = lane; i < p->value_depth; i += TN_CL_GROUP)
        y[i] = 0;
    for (int base = first; base < end; base += TN_CL_GROUP) {
        const int key = base + lane, count = min(end - base, TN_CL_GROUP);
        float score = -INFINITY;
        if (key < end) {
            score = 0;
            for (int i = 0; i < p->key_depth; i++)
                score += real_at(&q, 0, i) * real_at(&k, key, i);
            score *= p->scale;
            if (cap.type)
                score = real_at(&cap, 0, 0) * tanh(score / real_at(&cap, 0, 0));
            if (mask.type && !(p->masks_outside && key >= band_start && key < band_end)) {
                const float element = real_at(&mask, key, 0);
                score = p->selects && element <= TN_CL_HIDING_MASK ? element : score + element;
            }
            if (bias.type)
                score += real_at(&bias, key, 0);
        }
        scores[lane] = score;
        barrier(CLK_LOCAL_MEM_FENCE);
        const float last_peak = peak;
        for (int i = 0; i < count; i++)
            peak = fmax(peak, scores[i]);
        const float shift = peak == -INFINITY ? 0 : peak, decay = exp(last_peak - shift);
        weights[lane] = exp(score - shift);
        barrier(CLK_LOCAL_MEM_FENCE);
        sum *= decay;
        for (int i = 0; i < count; i++)
            sum += weights[i];
        for (int feature = lane; feature < p->value_depth; feature += TN_CL_GROUP) {
            float gathered = y[feature] * decay;
            for (int i = 0; i < count; i++)
                gathered += weights[i] * real_at(&v, base + i, feature);
            y[feature] = gathered;
        }
    }

    const bool has_no_weights = sum == 0 && (p->guards || p->clears_nan);
    for (int feature = lane; feature < p->value_depth && first < end; feature += TN_CL_GROUP) {
        float result = has_no_weights ? y[feature] : y[feature] / sum;
        if (p->clears_nan && isnan(sum)) {
            result = 0;
            for (int key = first; key < end; key++)
                result += 0 * real_at(&v, key, feature);
        }
        y[feature] = result;
    }
}
