#include "cpu/kernels/pairwise.h"

#include "cpu/kernels/portable/vector.h"

static void multiply_add(float *to, const float *a, const float *b, const float *addend,
                         size_t count) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const size_t rest = count - i;
        const vf32 sum = addend ? vf32_load_upto(addend + i, rest) : vf32_zero();
        vf32_store_upto(
            to + i, vf32_fma(vf32_load_upto(a + i, rest), vf32_load_upto(b + i, rest), sum), rest);
    }
}

static void mix(float *state, const float *keep, const float *take, const float *candidate,
                size_t count) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const size_t rest = count - i;
        const vf32 kept = vf32_load_upto(keep + i, rest);
        const vf32 taken = take ? vf32_load_upto(take + i, rest) : 1 - kept;
        const vf32 fresh = taken * vf32_load_upto(candidate + i, rest);
        vf32_store_upto(state + i, vf32_fma(kept, vf32_load_upto(state + i, rest), fresh), rest);
    }
}

static void sum_products(float *sums, const float *a, size_t stride, const float *b, size_t runs,
                         size_t count) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const size_t rest = count - i;
        vf32 sum = vf32_zero();
        for (size_t run = 0; run < runs; run++)
            sum = vf32_fma(vf32_load_upto(a + run * stride + i, rest),
                           vf32_load_upto(b + run * count + i, rest), sum);
        vf32_store_upto(sums + i, vf32_load_upto(sums + i, rest) + sum, rest);
    }
}

const tn_cpu_pairwise_kernels TN_ISA(tn_cpu_pairwise) = {
    .multiply_add = multiply_add, .mix = mix, .sum_products = sum_products};
