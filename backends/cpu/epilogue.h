/* For the operators that are still compiled once for each instruction set. */
#ifndef TENON_CPU_EPILOGUE_H
#define TENON_CPU_EPILOGUE_H

#include "cpu/kernels/portable/vector.h"
#include "cpu/ops/fusion.h"

#include <math.h>

extern const tn_cpu_activation_kernels TN_ISA(tn_cpu_activation);
#define tn_cpu_activate TN_ISA(tn_cpu_activation).activate
#define tn_cpu_finish TN_ISA(tn_cpu_activation).finish

/* An epilogue, divided between what a kernel does in registers and what is left for
 * tn_cpu_finish: result = rest(clamp(sum + bias + addend)). */
typedef struct tn_cpu_split {
    const float *addend; /* the residual, or NULL */
    bool clamps_low, clamps_high;
    float low, high;
    bool has_rest;
    tn_cpu_epilogue rest;
} tn_cpu_split;

/* `adds` says whether the kernel can take an addend. */
static inline tn_cpu_split tn_cpu_split_epilogue(const tn_cpu_epilogue *epilogue, bool adds) {
    tn_cpu_split split = {.low = -INFINITY, .high = INFINITY, .rest = *epilogue};
    tn_cpu_epilogue *rest = &split.rest;
    if (adds && !rest->before.function) {
        split.addend = rest->residual;
        rest->residual = NULL;
    }
    tn_cpu_activation *next = rest->residual ? &rest->before : &rest->after;
    if (next->function == TN_CPU_CLAMP) {
        next->function = TN_CPU_IDENTITY;
        split.low = next->alpha;
        split.high = next->beta;
        split.clamps_low = split.low != -INFINITY;
        split.clamps_high = split.high != INFINITY;
    }
    split.has_rest = rest->residual || rest->after.function;
    return split;
}

#endif
