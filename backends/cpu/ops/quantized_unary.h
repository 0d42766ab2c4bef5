/* A quantized function of one operand, made ready to run over many elements. */
#ifndef TENON_CPU_OPS_QUANTIZED_UNARY_H
#define TENON_CPU_OPS_QUANTIZED_UNARY_H

#include "common/quant/unary.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/quantized_map.h"

typedef struct tn_cpu_unary_map {
    void (*run)(const struct tn_cpu_unary_map *map, void *to, const void *from, size_t count);
    size_t cycles; /* for 16 elements */
    const tn_cpu_quantized_map_kernels *kernels;
    tn_unary function;
    tn_cpu_ramp ramp; /* its storage is filled in for every method */
    const void *table;
} tn_cpu_unary_map;

/* `input` is the function's operand; its result is the first output of its node. */
tn_status tn_cpu_unary_map_init(tn_cpu_compiler *compiler, tn_cpu_unary_map *map,
                                const tn_unary *function, const tn_value *input);

/* For a function of 8 bits to 8, given as a table that lasts as long as the map and is recoded. */
void tn_cpu_unary_map_init_table(tn_cpu_compiler *compiler, tn_cpu_unary_map *map,
                                 uint8_t table[256]);

/* Adds the step that maps all of `input` to `output`. */
tn_status tn_cpu_add_unary_map(tn_cpu_plan *plan, const tn_cpu_unary_map *map,
                               const tn_value *output, const tn_value *input);

#endif
