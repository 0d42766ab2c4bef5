/* The fixed-point Add and Sub of bytes, which every residual network is full of. */
#ifndef TENON_CPU_INT8_SUM_H
#define TENON_CPU_INT8_SUM_H

#include "common/quant/binary.h"
#include "cpu/kernels/portable/integers.h"

#define tn_cpu_fixed_sum_init TN_ISA(tn_cpu_fixed_sum_init)
#define tn_cpu_fixed_sum_run TN_ISA(tn_cpu_fixed_sum_run)

/* The operand with the larger scale, the coarse one, has a multiplier of exactly 1/2. */
typedef struct tn_cpu_fixed_sum {
    size_t coarse;                  /* which operand that is */
    uint8_t coarse_flip, fine_flip; /* make the bytes unsigned, and turn them round to subtract */
    bool subtracts_fine;
    tn_cpu_fast_rescale fine_fold, total_fold; /* whose `raise` also takes the zero points off */
    tn_dtype dtype;
    tn_affine output;
} tn_cpu_fixed_sum;

/* False if the scales are too far apart for this kernel. */
bool tn_cpu_fixed_sum_init(tn_cpu_fixed_sum *sum, const tn_binary *binary);

/* An operand with a stride of 0 must hold a whole vector of the same byte. */
void tn_cpu_fixed_sum_run(const tn_cpu_fixed_sum *sum, const uint8_t *const operands[2],
                          const size_t strides[2], uint8_t *to, size_t count);

#endif
