/* The rotary embedding. Each output is one feature. */

KERNEL {
    global const tn_cl_rotary *p = ARGUMENTS(tn_cl_rotary);
    global const float *x = INPUT(float, a);
    FOR_EACH_OUTPUT(index, p->size) {
        const int feature = index % p->depth;
        float result = x[index];
        if (feature < 2 * p->pairs) {
            const int distance = p->interleaved ? 1 : p->pairs;
            const int pair = p->interleaved ? feature / 2 : feature % p->pairs;
            const int angle =
                locate(&p->rows, index / p->depth).s0 + (p->per_feature ? feature : pair);
            const bool is_second = feature / distance % 2;
            const float partner = is_second ? x[index - distance] : -x[index + distance];
            result = result * INPUT(float, b)[angle] + partner * INPUT(float, c)[angle];
        }
        OUTPUT(float)[index] = result;
    }
}
