/* Gathers one instruction set's tables of loops. */
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/portable/vector.h"

#ifndef TN_CPU_NARROWER_ISA
#define TN_CPU_NARROWER_ISA TN_CPU_ISA
#endif
#define NARROWER(name) TN_ISA_EXPAND(name, TN_CPU_NARROWER_ISA)

#define DECLARE(name) extern const struct tn_cpu_##name##_kernels TN_ISA(tn_cpu_##name);
#define LIST(name) .name = &TN_ISA(tn_cpu_##name),
#define DECLARE_NARROW(name) extern const struct tn_cpu_##name##_kernels NARROWER(tn_cpu_##name);
#define LIST_NARROW(name) .name = &NARROWER(tn_cpu_##name),

TN_CPU_KERNEL_TABLES(DECLARE)
TN_CPU_NARROW_KERNEL_TABLES(DECLARE_NARROW)
extern const tn_cpu_kernels NARROWER(tn_cpu_kernels);

const tn_cpu_kernels TN_ISA(tn_cpu_kernels) = {.lanes = TN_LANES,
                                               .narrower = &NARROWER(tn_cpu_kernels),
                                               TN_CPU_KERNEL_TABLES(LIST)
                                                   TN_CPU_NARROW_KERNEL_TABLES(LIST_NARROW)};
