/* The instruction sets that the kernels were compiled for. */
#ifndef TENON_CPU_ENGINE_ISA_H
#define TENON_CPU_ENGINE_ISA_H

#include "cpu/operator.h"

typedef struct tn_cpu_isa {
    const char *name;
    bool (*available)(void);
    /* The families' tables, in the order in which they are asked. Both levels end with NULL. */
    const tn_cpu_operator *const *const *families;
    const struct tn_cpu_dot_tiles *dot_tiles; /* on Arm: see int8/dot_tiles.h */
} tn_cpu_isa;

/* The best one that this CPU can run. */
const tn_cpu_isa *tn_cpu_best_isa(void);

/* Fails, listing the choices, if `name` is unknown or this CPU cannot run it. */
tn_status tn_cpu_find_isa(const tn_host *host, const char *name, const tn_cpu_isa **isa,
                          tn_error *err);

/* The first operator that accepts the node, or NULL. */
const tn_cpu_operator *tn_cpu_find_operator(const tn_cpu_isa *isa, const tn_node *node);

#endif
