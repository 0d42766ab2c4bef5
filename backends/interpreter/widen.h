/* Lets an f32 kernel serve f16 and bf16, by giving it f32 stand-ins for those operands. Operands
 * are listed inputs first, then outputs. */
#ifndef TENON_INTERPRETER_WIDEN_H
#define TENON_INTERPRETER_WIDEN_H

#include "interpreter/kernel.h"

/* How many stand-ins the kernel needs for this node. */
size_t tn_stand_in_count(const tn_kernel *kernel, const tn_node *node);

/* Swaps the operands for stand-ins without contents, and returns the memory that they will need.
 * The shape inputs stay as they are, for `scratch_bytes` to read. */
uint64_t tn_stand_ins_measure(const tn_node *node, tn_value **operands, tn_value *stand_ins,
                              unsigned shape_inputs);

/* Swaps the operands for stand-ins in `memory`, converts the inputs, and returns the memory that
 * is left. */
void *tn_stand_ins_enter(const tn_node *node, tn_value **operands, tn_value *stand_ins,
                         void *memory);

/* Converts the results into the node's true outputs. */
void tn_stand_ins_leave(const tn_kernel_call *k);

#endif
