#include "cpu/int8/sum.h"

enum {
    HEADROOM = 20,
    REACH = 255 << HEADROOM, /* of a shifted operand, and so of the total */
};

bool tn_cpu_fixed_sum_init(tn_cpu_fixed_sum *sum, const tn_binary *binary) {
    const tn_node *node = binary->node;
    const size_t coarse = binary->b.scale > binary->a.scale;
    tn_cpu_widening widenings[2] = {
        tn_cpu_widening_of(node->inputs[0]->dtype, binary->a.zero_point),
        tn_cpu_widening_of(node->inputs[1]->dtype, binary->b.zero_point),
    };
    if (node->op == TN_OP_SUB && coarse == 1)
        widenings[1] = (tn_cpu_widening){widenings[1].flip ^ 255, 255 - widenings[1].zero_point};
    *sum = (tn_cpu_fixed_sum){
        .coarse = coarse,
        .coarse_flip = (uint8_t)widenings[coarse].flip,
        .fine_flip = (uint8_t)widenings[!coarse].flip,
        .subtracts_fine = node->op == TN_OP_SUB && coarse == 0,
        .dtype = node->outputs[0]->dtype,
        .output = binary->output,
    };
    if (!tn_cpu_fast_rescale_of(coarse ? binary->a_multiplier : binary->b_multiplier, 0, REACH,
                                &sum->fine_fold) ||
        !tn_cpu_fast_rescale_of(binary->output_multiplier, 0, REACH, &sum->total_fold))
        return false;
    sum->fine_fold.raise -= (uint32_t)widenings[!coarse].zero_point << HEADROOM;
    sum->total_fold.raise -= (uint32_t)widenings[coarse].zero_point << (HEADROOM - 1);
    return true;
}

/* The fine operand's lanes are crossed by its multiplication, so the coarse one is crossed to meet
 * it, and the second multiplication restores the order. */
TN_INLINE void sum_row(bool subtracts_fine, bool is_signed, const tn_cpu_fixed_sum *shared,
                       const uint8_t *const operands[2], const size_t strides[2], uint8_t *to,
                       size_t count) {
    const tn_cpu_fixed_sum s = *shared;
    const tn_cpu_fast_rescales fine_folds = tn_cpu_fast_rescales_splat(&s.fine_fold),
                               total_folds = tn_cpu_fast_rescales_splat(&s.total_fold);
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(s.dtype, &s.output);
    const uint8_t *coarse = operands[s.coarse], *fine = operands[!s.coarse];
    const size_t coarse_stride = strides[s.coarse], fine_stride = strides[!s.coarse];
    for (size_t i = 0; i < count; i += TN_VECTOR_BYTES) {
        vu32 x[4], y[4];
        vi32 steps[4];
        vu32_spread(vi8_uncross(vi8_load_upto(coarse + i * coarse_stride, count - i)) ^
                        vi8_splat(s.coarse_flip),
                    x);
        vu32_spread(vi8_load_upto(fine + i * fine_stride, count - i) ^ vi8_splat(s.fine_flip), y);
        TN_UNROLL
        for (size_t v = 0; v < 4; v++) {
            const vu32 raised = (y[v] << HEADROOM) + s.fine_fold.raise;
            const vu32 term = (vu32)vi32_finish_rescale(
                vu32_multiply_high(raised, fine_folds.multiplier), &fine_folds, true);
            const vu32 total =
                (x[v] << (HEADROOM - 1)) + s.total_fold.raise + (subtracts_fine ? -term : term);
            steps[v] = vi32_finish_rescale(vu32_multiply_high(total, total_folds.multiplier),
                                           &total_folds, is_signed);
        }
        vi8_store_upto(to + i,
                       vi8_bound(vi8_narrow_spread(steps, narrowing.zero_point), &narrowing),
                       count - i);
    }
}

void tn_cpu_fixed_sum_run(const tn_cpu_fixed_sum *sum, const uint8_t *const operands[2],
                          const size_t strides[2], uint8_t *to, size_t count) {
    if (sum->subtracts_fine)
        sum_row(true, true, sum, operands, strides, to, count);
    else if (sum->output.min < sum->output.zero_point)
        sum_row(false, true, sum, operands, strides, to, count);
    else
        sum_row(false, false, sum, operands, strides, to, count);
}
