/* One pass of fused element-wise work. The result is cut into tiles that fit the first-level cache,
 * and a short program runs on each: intermediate results never leave the thread's scratch, and an
 * input that broadcasts is spread out there, so that every kernel sees flat runs. */
#ifndef TENON_CPU_TENSOR_SWEEP_H
#define TENON_CPU_TENSOR_SWEEP_H

#include "cpu/epilogue.h"
#include "cpu/tensor/formulas.h"

#define tn_cpu_lay_out_sweep TN_ISA(tn_cpu_lay_out_sweep)

enum {
    TN_SWEEP_OPERANDS = 64
};

typedef enum tn_operand_kind {
    TN_OPERAND_WHOLE,     /* a value with an element for each of the result's */
    TN_OPERAND_BROADCAST, /* a smaller input, which is spread into its slot */
    TN_OPERAND_LOCAL,     /* it exists only in its slot */
} tn_operand_kind;

typedef struct tn_sweep_operand {
    char *data;
    const tn_value *value; /* the twin; NULL for a partial sum */
    tn_operand_kind kind;
    uint32_t size;   /* of an element */
    size_t slot;     /* an index at first, and then an offset into the scratch */
    size_t *strides; /* of a broadcast: for each loop, in bytes */
} tn_sweep_operand;

typedef struct tn_sweep_instruction {
    tn_cpu_kernel *kernel;        /* NULL to activate the first operand */
    tn_cpu_activation activation; /* otherwise, of the kernel's result */
    uint8_t result, operands[3];
} tn_sweep_instruction;

typedef struct tn_sweep {
    tn_sweep_operand *operands;
    tn_sweep_instruction *instructions;
    size_t operand_count, instruction_count, slot_count;
    /* The loops over the result, innermost first. A tile is some whole rows, or part of one. */
    size_t counts[TN_MAX_RANK], depth;
    size_t tile_rows, tile_columns;
    size_t tiles_down, tiles_across;
} tn_sweep;

/* Given the operands, the instructions and the count of slots, works out the rest of the sweep, and
 * the task, count and scratch of its step. */
tn_status tn_cpu_lay_out_sweep(tn_cpu_plan *plan, tn_sweep *sweep, const tn_shape *shape,
                               tn_cpu_step *step);

#endif
