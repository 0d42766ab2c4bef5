/* The softmaxes and the norms, in three passes over a set: its centre (the largest or the mean),
 * its spread about that, and the results. With QUANTIZED, only Softmax: the table then holds
 * tn_softmax_weight for each distance below the largest. */

typedef global const tn_cl_normalize *layout;

int member(layout p, int i) {
    const int stride = p->groups * p->width;
    return p->width == 1 ? i * stride : i / p->width * stride + i % p->width;
}

#ifdef QUANTIZED

/* The multiplier and the shift of tn_softmax_normalizer. */
int2 normalizer_of(long sum) {
    int integer_bits = 12;
    for (; sum > INT_MAX; sum /= 2)
        integer_bits++;
    const int zeros = clz((int)sum);
    const int halved = ((uint)sum << zeros) >> 1;
    int x = 1515870810 + high_multiply(halved, -1010580540); /* 48/17 - 32/17 * halved, in Q2 */
    for (int step = 0; step < 3; step++) {
        const int error = (1 << 29) - high_multiply(halved, x);
        x = add_sat(x, convert_int_sat(4L * high_multiply(x, error)));
    }
    return (int2)(add_sat(x, x), clamp(zeros - integer_bits + 8 - 31, -62, 0));
}

KERNEL {
    local total largests[TN_CL_GROUP], sums[TN_CL_GROUP];
    layout p = ARGUMENTS(tn_cl_normalize);
    const int set = get_global_id(0) / p->lanes, lane = get_local_id(0) % p->lanes;
    const int size = set < p->sets ? p->length : 0;
    const int first = size ? set / p->groups * p->groups * size + set % p->groups : 0;
    global const uchar *x = INPUT(uchar, a) + first;

    int largest = LOWEST;
    for (int i = lane; i < size; i += p->lanes)
        largest = max(largest, number_of(x[member(p, i)], &p->input));
    largest = fold_lanes(TN_CL_FOLD_MAX, largest, p->lanes, largests);

    long sum = 0;
    for (int i = lane; i < size; i += p->lanes)
        sum += shift_rounding(TABLE(int)[largest - number_of(x[member(p, i)], &p->input)], 12);
    const int2 normalizer = normalizer_of(fold_lanes(TN_CL_FOLD_SUM, sum, p->lanes, sums));

    for (int i = lane; i < size; i += p->lanes) {
        const int weight = TABLE(int)[largest - number_of(x[member(p, i)], &p->input)];
        OUTPUT(uchar)
        [first + member(p, i)] =
            store_steps(&p->output, rescale(weight, normalizer.s0, normalizer.s1));
    }
}

#else

float divisor_of(layout p, float spread, int size) {
    if (p->kind == TN_CL_SOFTMAX)
        return spread;
    if (p->kind == TN_CL_L2_NORM)
        return larger(sqrt(spread), p->epsilon);
    return sqrt(spread / size + p->epsilon);
}

KERNEL {
    local total centres[TN_CL_GROUP], spreads[TN_CL_GROUP], peak_counts[TN_CL_GROUP];
    layout p = ARGUMENTS(tn_cl_normalize);
    const int set = get_global_id(0) / p->lanes, lane = get_local_id(0) % p->lanes;
    const int size = set < p->sets ? p->length * p->width : 0;
    const int first = size ? set / p->groups * p->groups * size + set % p->groups * p->width : 0;
    const bool is_softmax = p->kind == TN_CL_SOFTMAX || p->kind == TN_CL_LOG_SOFTMAX;
    const int kind = is_softmax ? TN_CL_FOLD_MAX : TN_CL_FOLD_SUM;
    global const float *x = INPUT(float, a) + first;

    /* A mean is taken about the first element, which keeps its digits if all are far from 0. */
    const float pivot = p->kind == TN_CL_STANDARDIZE && size ? x[0] : 0;
    float centre = fold_start(kind);
    for (int i = lane; i < size && (is_softmax || p->kind == TN_CL_STANDARDIZE); i += p->lanes)
        centre = fold(kind, centre, p->beta * x[member(p, i)] - pivot);
    centre = fold_lanes(kind, centre, p->lanes, centres) / (is_softmax ? 1 : size);

    /* A logarithm counts the largest's own 1 apart, since it would swallow small terms. */
    float spread = 0, peaks = 0;
    for (int i = lane; i < size; i += p->lanes) {
        const float deviation = p->beta * x[member(p, i)] - pivot - centre;
        if (p->kind == TN_CL_LOG_SOFTMAX && deviation == 0)
            peaks++;
        else
            spread += is_softmax ? exp(deviation) : deviation * deviation;
    }
    spread = fold_lanes(TN_CL_FOLD_SUM, spread, p->lanes, spreads);
    if (p->kind == TN_CL_LOG_SOFTMAX)
        peaks = fold_lanes(TN_CL_FOLD_SUM, peaks, p->lanes, peak_counts);

    const float divisor =
        p->kind == TN_CL_LOG_SOFTMAX ? log1p(peaks - 1 + spread) : divisor_of(p, spread, size);
    for (int i = lane; i < size; i += p->lanes) {
        const float deviation = p->beta * x[member(p, i)] - pivot - centre;
        OUTPUT(float)
        [first + member(p, i)] = p->kind == TN_CL_LOG_SOFTMAX
                                     ? deviation - divisor
                                     : (is_softmax ? exp(deviation) : deviation) / divisor;
    }
}

#endif
