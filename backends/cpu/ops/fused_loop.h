/* One pass of fused element-wise work. The result is divided into tiles that fit the first-level
 * cache, and a short program runs on each: intermediate results never leave the thread's scratch,
 * and an input that broadcasts is expanded there, so that every kernel sees flat runs. */
#ifndef TENON_CPU_OPS_FUSED_LOOP_H
#define TENON_CPU_OPS_FUSED_LOOP_H

#include "cpu/engine/plan.h"
#include "cpu/ops/formulas.h"

enum {
    TN_FUSED_OPERANDS = 64,
    TN_NO_OPERAND = UINT8_MAX,
};

typedef enum tn_operand_kind {
    TN_OPERAND_WHOLE,     /* a value with an element for each of the result's */
    TN_OPERAND_BROADCAST, /* a smaller input, which is expanded into its slot */
    TN_OPERAND_LOCAL,     /* it exists only in its slot */
    TN_OPERAND_STREAMED,  /* a result that goes, piece by piece, to whoever runs the loop */
} tn_operand_kind;

typedef struct tn_fused_operand {
    char *data;
    const tn_value *value; /* resolved; NULL for a partial result */
    tn_operand_kind kind;
    uint32_t size;   /* of an element */
    size_t slot;     /* an index at first, and then an offset into the scratch */
    size_t *strides; /* of a broadcast: for each loop, in bytes */
} tn_fused_operand;

typedef struct tn_fused_instruction {
    tn_cpu_term term;
    uint8_t result, operands[3]; /* without a third operand, the loop gets the term's parameters */
} tn_fused_instruction;

typedef struct tn_fused_loop {
    const tn_cpu_kernels *kernels;
    tn_fused_operand *operands;
    tn_fused_instruction *instructions;
    size_t operand_count, instruction_count, slot_count;
    const tn_fused_operand *divisor; /* an input that must hold no 0, or NULL */
    /* The loops over the result, innermost first. A tile is some whole rows, or part of one. */
    size_t counts[TN_MAX_RANK], depth;
    size_t tile_rows, tile_columns;
    size_t tiles_down, tiles_across;
    size_t tile_count, element_count;
} tn_fused_loop;

/* Given the operands, the instructions and the count of slots, works out the rest of the loop, and
 * the task, count and scratch of its step. */
tn_status tn_cpu_lay_out_fused_loop(tn_cpu_plan *plan, tn_fused_loop *fused, const tn_shape *shape,
                                    tn_cpu_step *step);

/* Binds the operands to the latest step. */
void tn_cpu_bind_fused_loop(tn_cpu_plan *plan, tn_fused_loop *fused);

/* Does the elements from `first` up to `end`. A streamed result's go to `streamed`. */
void tn_cpu_run_fused_loop(const tn_fused_loop *fused, size_t first, size_t end, void *streamed,
                           void *scratch);

#endif
