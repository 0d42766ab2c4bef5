/* The one place that knows the machine. Block sizes everywhere derive from its caches. */
#ifndef TENON_CPU_ENGINE_MACHINE_H
#define TENON_CPU_ENGINE_MACHINE_H

#include "cpu/kernels/kernels.h"

/* What a program is compiled for. */
typedef struct tn_cpu_target {
    uint32_t features; /* TN_CPU_HAS_ bits */
    size_t l1, l2;     /* the bytes of a core's first two data caches */
    const tn_cpu_isa *isa;
    bool allows_bf16; /* for the operands of f32 products */
    bool trains;      /* the program computes the gradients of filters */
} tn_cpu_target;

/* This machine, with the best instruction set that it can run. */
tn_cpu_target tn_cpu_detect_target(void);

/* Fails, listing the choices, if `name` is unknown or the machine cannot run it. */
tn_status tn_cpu_select_isa(const tn_host *host, const char *name, tn_cpu_target *target,
                            tn_error *err);

#endif
