#include "interpreter/sampling/sampling.h"

/* A step of the SplitMix64 generator. */
static uint64_t next_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static double next_fraction(uint64_t *state, int digits) {
    return ldexp((double)(next_bits(state) >> (64 - digits)), -digits);
}

tn_status tn_run_random(const tn_kernel_call *k) {
    const tn_random_attrs *attrs = k->attrs;
    uint64_t state = (uint64_t)attrs->seed;
    state = next_bits(&state) ^ (uint64_t)tn_value_integer(k->inputs[1], 0);
    state = next_bits(&state);
    /* No more digits than the type holds, so that nothing rounds up to 1. */
    const int digits = attrs->to == TN_F64   ? 53
                       : attrs->to == TN_F32 ? 24
                       : attrs->to == TN_F16 ? 11
                                             : 8;
    for (int64_t i = 0; i < (int64_t)tn_value_count(k->outputs[0]); i++) {
        double number = next_fraction(&state, attrs->normal ? 53 : digits);
        if (attrs->normal) /* Box and Muller's transform */
            number = sqrt(-2 * log(1 - number)) * cos(2 * TN_PI * next_fraction(&state, 53));
        tn_real_store(k->outputs[0], i, number);
    }
    return TN_OK;
}
