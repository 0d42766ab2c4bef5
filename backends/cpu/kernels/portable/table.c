/* Gathers one instruction set's tables of loops. */
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/portable/vector.h"

#define DECLARE(name) extern const struct tn_cpu_##name##_kernels TN_ISA(tn_cpu_##name);
#define LIST(name) .name = &TN_ISA(tn_cpu_##name),

TN_CPU_KERNEL_TABLES(DECLARE)

const tn_cpu_kernels TN_ISA(tn_cpu_kernels) = {.lanes = TN_LANES, TN_CPU_KERNEL_TABLES(LIST)};
